//! `optrec witness`

use std::path::PathBuf;

use clap::Args;

use super::certify::Measure;
use crate::files::{self, InFile, TableFlags};
use crate::progress::Line;

const EXAMPLES: &str = "\
Examples:
  optrec witness f.optrec grid.csv                      Two functions that fit, furthest apart at one site
  optrec witness f.optrec grid.csv --norm l2 -o w.csv   Two that lie far apart over the whole domain";

/// Add to each row two functions of the class that fit the data and lie far apart, as low and high
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Witness {
    /// A model that `optrec fit` wrote, with a radius
    model: PathBuf,
    /// A table with the model's inputs among its columns; - for standard input
    query: PathBuf,
    /// Where to write the results, as .csv, .tsv or .parquet; - for standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    measure: Measure,
    #[command(flatten)]
    table: TableFlags,
}

impl Witness {
    pub fn run(self) -> anyhow::Result<()> {
        let models = files::models(&self.model)?;
        let model = models.of_target(self.measure.target.as_deref()).in_file(&self.model)?;
        files::with_queries(&self.query, self.table, &std::slice::from_ref(model), |queries| {
            let witnesses =
                Line::new().watch(|monitor| model.witnesses(self.measure.norm, monitor)).in_file(&self.model)?;
            files::write_results(
                queries,
                [&self.model, &self.query],
                &self.output,
                &["low".into(), "high".into()],
                |block, _| Ok(witnesses.values(block.asked.query(0, None).sites)?.into()),
            )
        })
    }
}
