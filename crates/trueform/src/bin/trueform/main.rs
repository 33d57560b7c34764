//! The command. The controller is here, outside the library, so that it can use only the library's public API.

#[cfg(feature = "controller")]
mod controller;

#[global_allocator]
static ALLOCATOR: trueform_cli::Allocator = trueform_cli::Allocator;

fn main() -> std::process::ExitCode {
    trueform_cli::main(cfg_select! {
        feature = "controller" => Some(controller::run),
        _ => None,
    })
}
