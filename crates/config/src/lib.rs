//! Modules and their declarations.
