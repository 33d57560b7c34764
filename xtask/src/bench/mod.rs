//! The benchmarks. Each builds what it times, and prints a table.

mod sdk;
mod status;

use anyhow::{Result, bail};

use crate::tools::Tools;

pub fn run(tools: &Tools, name: &str, args: &[String]) -> Result<()> {
    match name {
        "sdk" => sdk::run(tools, args),
        "status" => status::run(tools, args),
        _ => bail!("there is no benchmark {name:?}: choose sdk or status"),
    }
}
