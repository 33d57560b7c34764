use anyhow::{Result, bail};

use crate::tools::Tools;

pub fn run(_tools: &Tools, _args: &[String]) -> Result<()> {
    bail!("this benchmark is not written yet")
}
