//! `optrec score`

use std::path::PathBuf;

use clap::Args;
use optrec::{PerTarget, Scorer};
use optrec_io::Queries;

use crate::files::{self, InFile};
use crate::print;
use crate::progress::Line;

const EXAMPLES: &str = "\
Examples:
  optrec score f.optrec test.csv          Errors, and how often the bounds for a measurement hold
  optrec score f.optrec test.csv --json   The same for a program to read";

/// Measure a model's errors and bounds on rows whose targets are known
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Score {
    /// A model that `optrec fit` wrote
    model: PathBuf,
    /// A table with the model's inputs and target among its columns; - for standard input
    test: PathBuf,
    /// Print the scores as one JSON object
    #[arg(long)]
    json: bool,
}

impl Score {
    pub fn run(self) -> anyhow::Result<()> {
        let models = files::models(&self.model)?;
        let mut queries = Queries::new(files::table(&self.test)?, &models).in_file(&self.test)?;
        let columns: Result<Vec<_>, _> = models.targets().iter().map(|name| queries.table().find(name)).collect();
        let (columns, mut scorers) = (columns.in_file(&self.test)?, Vec::from_iter(models.iter().map(Scorer::new)));
        let (line, mut rows) = (Line::new(), 0);
        while let Some(block) = queries.next_block().in_file(&self.test)? {
            for (target, scorer) in scorers.iter_mut().enumerate() {
                let known = block.cells.numbers(&[columns[target]]).in_file(&self.test)?;
                let added =
                    line.watch_rows(rows, |monitor| scorer.add(block.asked.query(target, None), &known, monitor));
                added.map_err(|error| block.cells.locate(error)).in_file(&self.test)?;
            }
            rows += block.cells.rows();
        }
        drop(line);
        let scores: Result<_, _> = scorers.into_iter().map(Scorer::finish).collect();
        print::result(&PerTarget(scores.in_file(&self.test)?), self.json)
    }
}
