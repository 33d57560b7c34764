//! The benchmarks. Each prints a table.

mod api;
mod backend;
mod controller;
mod engine;
#[allow(dead_code, clippy::unwrap_used)]
#[path = "../../../crates/trueform/tests/e2e/support/mock.rs"]
mod mock;
mod roots;
mod sdk;
mod status;
mod timed;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::tools::Tools;

pub fn run(tools: &Tools, name: &str, args: &[String]) -> Result<()> {
    match name {
        "api" => api::run(tools, args),
        "backend" => backend::run(tools, args),
        "controller" => controller::run(tools, args),
        "engine" => engine::run(tools, args),
        "roots" => roots::run(tools, args),
        "sdk" => sdk::run(tools, args),
        "status" => status::run(tools, args),
        _ => bail!(
            "there is no benchmark {name:?}: choose api, backend, controller, engine, roots, sdk or status"
        ),
    }
}

/// The program that the arguments of the benchmark `name` give, or else a release build.
fn binary(args: &[String], name: &str) -> Result<PathBuf> {
    match args {
        [] => build(),
        [program] => fs::canonicalize(program).with_context(|| format!("cannot find {program}")),
        _ => bail!("usage: cargo xtask bench {name} [BINARY]"),
    }
}

/// What a command that succeeds has printed.
fn output(command: &mut Command) -> Result<String> {
    let line = Vec::from_iter(command.get_args().map(|word| word.to_string_lossy())).join(" ");
    let output =
        command.output().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn build() -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    ensure!(
        cargo.args(["build", "--release", "--bin", "trueform"]).current_dir(&root).status()?.success(),
        "the build failed"
    );
    let target = env::var_os("CARGO_TARGET_DIR").map_or_else(|| root.join("target"), |dir| root.join(dir));
    Ok(target.join("release/trueform"))
}
