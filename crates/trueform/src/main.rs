#[global_allocator]
static ALLOCATOR: trueform_cli::Allocator = trueform_cli::Allocator;

fn main() -> std::process::ExitCode {
    trueform_cli::main()
}
