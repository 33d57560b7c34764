//! The declared objects and the references between them, for drawing.
