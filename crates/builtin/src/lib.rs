//! The resources that need no plugin.
