//! Evaluation of expressions and blocks.
