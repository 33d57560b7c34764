//! Plans, states and diagnostics as text and JSON.
