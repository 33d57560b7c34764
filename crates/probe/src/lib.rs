//! The HTTP probe of readiness gates.
