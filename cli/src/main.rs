fn main() -> std::process::ExitCode {
    ticktable_cli::main()
}
