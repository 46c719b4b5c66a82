//! The `optrec` command, as a function. It parses arguments and prints; the mathematics is all in the library.

mod commands;
mod exit;
mod files;
mod known;
mod print;
mod problem;
mod progress;
mod results;
mod threads;

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;

use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  optrec fit data.csv -o f.optrec           Learn the last column from the others
  optrec predict f.optrec new.csv           Add value, lower and upper to each row
  optrec score f.optrec test.csv            Check the model on rows with known targets
  optrec suggest f.optrec -n 5              Say where to measure next
  optrec report f.optrec -o report.html     See the fit, and how far to trust it

Exit status: 0 done, 1 the data or the model is refused, 2 the command line is wrong, 130 interrupted.";

/// Learn a function from samples, with bounds on how wrong the fit can be.
#[derive(Parser)]
#[command(name = "optrec", bin_name = "optrec", version, after_help = EXAMPLES, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Use at most this many threads [default: all]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    Fit(Box<commands::fit::Fit>),
    Predict(commands::predict::Predict),
    Simulate(commands::simulate::Simulate),
    Score(commands::score::Score),
    Show(commands::show::Show),
    Certify(commands::certify::Certify),
    Witness(commands::witness::Witness),
    Suggest(Box<commands::suggest::Suggest>),
    #[command(subcommand)]
    Study(commands::study::Study),
    Grid(Box<commands::grid::Grid>),
    Report(commands::report::Report),
    Export(commands::export::Export),
    Completions(commands::manual::Completions),
    Man(commands::manual::Man),
}

/// Runs a command line, whose first word is the program's name, and returns the exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match Arguments::try_parse_from(arguments) {
        Ok(arguments) => execute(arguments).map_or_else(|error| report(&error), |()| 0),
        Err(error) => {
            _ = error.print();
            if error.use_stderr() { 2 } else { 0 }
        }
    }
}

fn execute(Arguments { command, threads }: Arguments) -> anyhow::Result<()> {
    exit::on_interrupt();
    optrec::memory::set_last_resort(exit::out_of_memory);
    optrec::memory::reuse_blocks(4);
    threads::pool(threads)?
        .install(|| optrec::memory::catching(|| dispatch(command)))
        .map_err(optrec::Error::OutOfMemory)?
}

fn dispatch(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Fit(fit) => fit.run(),
        Command::Predict(predict) => predict.run(),
        Command::Simulate(simulate) => simulate.run(),
        Command::Score(score) => score.run(),
        Command::Show(show) => show.run(),
        Command::Certify(certify) => certify.run(),
        Command::Witness(witness) => witness.run(),
        Command::Suggest(suggest) => suggest.run(),
        Command::Study(study) => study.run(),
        Command::Grid(grid) => grid.run(),
        Command::Report(report) => report.run(),
        Command::Export(export) => export.run(),
        Command::Completions(completions) => completions.run(Arguments::command()),
        Command::Man(man) => man.run(Arguments::command()),
    }
}

/// Says what went wrong, and returns the exit status for it. A reader that closed its pipe is no failure.
fn report(error: &anyhow::Error) -> u8 {
    let (mut system, mut refusal) = (error.downcast_ref::<io::Error>(), error.downcast_ref::<optrec::Error>());
    match error.downcast_ref::<optrec_io::Error>() {
        Some(optrec_io::Error::Io(inner)) => system = Some(inner),
        Some(optrec_io::Error::Refused(inner)) => refusal = Some(inner),
        _ => {}
    }
    if system.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return 0;
    }
    _ = writeln!(io::stderr(), "error: {error:#}");
    match refusal {
        Some(optrec::Error::Setting(_)) => 2,
        _ => 1,
    }
}
