//! `optrec score`

use std::path::{Path, PathBuf};

use clap::Args;
use optrec::{Models, PerTarget, Scorer};

use crate::files::{self, InFile, TableFlags};
use crate::print;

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
    #[command(flatten)]
    table: TableFlags,
}

impl Score {
    pub fn run(self) -> anyhow::Result<()> {
        let models = files::models(&self.model)?;
        let scores: Result<_, _> = scorers(&models, &self.test, self.table)?.into_iter().map(Scorer::finish).collect();
        print::result(&PerTarget(scores.in_file(&self.test)?), self.json)
    }
}

/// A scorer for each target, which has seen all the rows of a table.
pub fn scorers<'a>(models: &'a Models, test: &Path, flags: TableFlags) -> anyhow::Result<Vec<Scorer<'a>>> {
    let mut scorers = Vec::from_iter(models.iter().map(Scorer::new));
    files::with_queries(test, flags, models, |queries| {
        let columns: Result<Vec<_>, _> = models.targets().iter().map(|name| queries.table().find(name)).collect();
        let columns = columns.in_file(test)?;
        files::each_block(queries, test, |block, monitor| {
            scorers.iter_mut().enumerate().try_for_each(|(target, scorer)| {
                let samples = models[target].samples();
                let known = block.cells.measured(columns[target], samples.schema(), samples.target()).in_file(test)?;
                let added = scorer.add(block.asked.query(target, None), &known, monitor);
                added.map_err(|error| block.cells.locate(error)).in_file(test)
            })
        })
    })?;
    Ok(scorers)
}
