//! Plans and their file format.
