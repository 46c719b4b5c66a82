//! `optrec score`

use std::path::PathBuf;

use clap::Args;
use optrec::Scorer;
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
        let model = files::model(&self.model)?;
        let mut queries = Queries::new(files::table(&self.test)?, &model).in_file(&self.test)?;
        let target = queries.table().find(model.samples().target()).in_file(&self.test)?;
        let (mut scorer, line, mut rows) = (Scorer::new(&model), Line::new(), 0);
        while let Some(block) = queries.next_block().in_file(&self.test)? {
            let targets = block.cells.numbers(&[target]).in_file(&self.test)?;
            let added = line.watch_rows(rows, |monitor| scorer.add(block.query(None), &targets, monitor));
            added.map_err(|error| block.cells.locate(error)).in_file(&self.test)?;
            rows += targets.len();
        }
        drop(line);
        print::result(&scorer.finish().in_file(&self.test)?, self.json)
    }
}
