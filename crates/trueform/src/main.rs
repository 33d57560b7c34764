fn main() -> std::process::ExitCode {
    trueform_cli::main()
}
