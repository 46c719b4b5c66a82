//! `optrec show`

use std::path::PathBuf;

use clap::Args;

use crate::{files, print};

const EXAMPLES: &str = "\
Examples:
  optrec show f.optrec          What was read and assumed, and what the bounds promise
  optrec show f.optrec --json   The same for a program to read, with every digit";

/// Print a model's summary again
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Show {
    /// A model that `optrec fit` wrote
    model: PathBuf,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

impl Show {
    pub fn run(self) -> anyhow::Result<()> {
        print::summary(&files::models(&self.model)?, self.json)
    }
}
