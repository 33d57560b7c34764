//! Graphs as JSON, DOT, Mermaid and SVG. Internal to trueform: no stable API.
