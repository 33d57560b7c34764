//! Providers and modules from registries and other remote sources.
