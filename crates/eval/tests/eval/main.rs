mod bodies;
mod expressions;
mod support;
mod uses;
