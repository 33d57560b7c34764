//! Development tasks, run as `cargo xtask TASK`.

#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "not part of the product")]

mod bench;
mod dist;
mod fuzz;
mod interrupt;
mod servers;
mod test;
mod tools;
mod workflows;

use std::env;
use std::process::ExitCode;

use anyhow::Result;

use crate::tools::Tools;

const USAGE: &str = "\
Usage: cargo xtask TASK

  test [ARG...]  Install the test tools, start the servers and run the tests.
                 The arguments go to `cargo test`; without --package, the whole workspace is tested.
  bench NAME     Run a benchmark: api, backend, controller, engine, roots, sdk or status. See docs/performance.md.
  fuzz PARSER SECONDS
                 Fuzz one of hcl, json, expression, state, plan and msgpack. Findings go to tests/fuzz/findings.
  install        Only install the test tools, and print where they are. `test` then needs no network.
  dist [--check] Build this platform's archive, wheel and checksums into target/dist. See docs/releases.md.
                 --check then installs each outside the checkout, and runs the quickstart with it.
  workflows      Check the release workflow and the setup action's script.

TRUEFORM_TEST_ONLY=TEXT[,TEXT...] keeps the conformance files whose path contains one of the texts.";

fn main() -> Result<ExitCode> {
    let args: Vec<String> = env::args().skip(1).collect();
    match args.split_first() {
        Some((task, args)) if task == "test" => test::run(&Tools::install()?, args),
        Some((task, [name, args @ ..])) if task == "bench" => {
            bench::run(&Tools::install()?, name, args).map(|()| ExitCode::SUCCESS)
        }
        Some((task, [parser, seconds])) if task == "fuzz" => fuzz::run(parser, seconds),
        Some((task, [])) if task == "install" => {
            println!("{}", Tools::install()?.prefix().display());
            Ok(ExitCode::SUCCESS)
        }
        Some((task, [])) if task == "dist" => dist::build().map(|_| ExitCode::SUCCESS),
        Some((task, [flag])) if task == "dist" && flag == "--check" => {
            dist::check(&dist::build()?).map(|()| ExitCode::SUCCESS)
        }
        Some((task, [])) if task == "workflows" => workflows::check().map(|()| ExitCode::SUCCESS),
        _ => {
            eprintln!("{USAGE}");
            Ok(ExitCode::FAILURE)
        }
    }
}
