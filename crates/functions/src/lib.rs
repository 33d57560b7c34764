//! The language's built-in functions.
