//! Components against a real API server, Helm and moto.
