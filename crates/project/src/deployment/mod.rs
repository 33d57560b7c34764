//! Root modules as deploy units of components.
