//! The tfstate format.
