//! The `optrec` program.

#[global_allocator]
static ALLOCATOR: optrec::memory::Allocator = optrec::memory::Allocator;

fn main() -> std::process::ExitCode {
    optrec_cli::run(std::env::args_os()).into()
}
