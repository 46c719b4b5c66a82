//! The `optrec` program.

fn main() -> std::process::ExitCode {
    optrec_cli::run(std::env::args_os()).into()
}
