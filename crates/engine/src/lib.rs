//! Planning, ordering and applying.
