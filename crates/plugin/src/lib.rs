//! The host for provider plugins.
