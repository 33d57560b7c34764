//! What is known about particular providers: bindings, witnesses and look-ups.
