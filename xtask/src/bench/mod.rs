//! The benchmarks. Each prints a table.

mod engine;
mod sdk;
mod status;

use anyhow::{Result, bail};

use crate::tools::Tools;

pub fn run(tools: &Tools, name: &str, args: &[String]) -> Result<()> {
    match name {
        "engine" => engine::run(tools, args),
        "sdk" => sdk::run(tools, args),
        "status" => status::run(tools, args),
        _ => bail!("there is no benchmark {name:?}: choose engine, sdk or status"),
    }
}
