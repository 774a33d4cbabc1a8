fn main() -> std::process::ExitCode {
    ticktable_cli::run(std::env::args_os()).into()
}
