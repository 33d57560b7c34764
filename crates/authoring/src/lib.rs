//! Scaffolds, checks and packages providers. Internal to trueform: no stable API.
