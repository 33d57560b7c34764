mod bodies;
mod expressions;
mod memo;
mod support;
mod uses;
