//! The walk, the runner, the ledger and the verdicts, with no platform behind them.

// In this crate every function is part of a test.
#![allow(clippy::unwrap_used)]

mod ledger;
mod runner;
mod status;
mod units;
