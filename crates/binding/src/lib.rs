//! Is this the right target?
//!
//! A provider configuration or a component's step leads to a *target*: an account, a cluster, a server. A
//! [`Binding`] records which. [`decide`] is the only place that compares two, for every command.
//!
//! Internal to trueform: no stable API.

mod binding;
mod decision;
mod released;
#[cfg(test)]
mod tests;

pub use binding::{Address, BUNDLE, Binding, Current, Identity, IdentityFailure, Standing};
pub use decision::{Difference, Doubt, Evidence, Mismatch, Reads, Verdict, decide};
