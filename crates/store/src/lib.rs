//! State backends and access to local files.
