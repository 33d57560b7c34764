//! Steps and observers for CloudFormation, Kubernetes and Helm. Internal to trueform: no stable API.
