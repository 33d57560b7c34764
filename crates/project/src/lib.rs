//! One root module's directory, wired to the engine.
