mod envelope;
mod harness;
mod merge;
