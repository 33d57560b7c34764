//! Finding and installing providers.
