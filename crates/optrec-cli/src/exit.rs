//! Ends a command at once, whatever it waits for: on Ctrl-C, or when no memory is left.

use std::io::{self, IsTerminal, Write};

use optrec::Error;
use optrec::memory::Shortage;
use optrec_io::Outputs;

/// An interrupt that comes after a file was replaced is too late to leave it as it was. So the command gets to end,
/// unless a second one follows.
pub fn on_interrupt() {
    Outputs::track();
    let mut is_second = false;
    // This fails only if the process has a handler already, which then decides.
    _ = ctrlc::set_handler(move || {
        if std::mem::replace(&mut is_second, true) || !Outputs::has_committed() {
            now(&Error::Cancelled, 130);
        }
    });
}

pub fn out_of_memory(shortage: Shortage) -> ! {
    now(&Error::OutOfMemory(shortage), 1)
}

/// Removes any unfinished file and exits. It allocates nothing.
fn now(error: &Error, status: i32) -> ! {
    // The lock keeps other threads from drawing the line of progress again, and from reporting a second failure.
    let mut stderr = io::stderr().lock();
    Outputs::abandon();
    let erase_line = if stderr.is_terminal() { "\r\x1b[2K" } else { "" };
    _ = writeln!(stderr, "{erase_line}error: {error}");
    std::process::exit(status)
}
