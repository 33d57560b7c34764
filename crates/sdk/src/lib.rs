//! Write providers that Terraform, OpenTofu and trueform all run.
