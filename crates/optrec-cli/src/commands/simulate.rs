//! `optrec simulate`

use std::path::PathBuf;

use clap::Args;
use optrec::text::counted;
use optrec::{Heading, Interval, Repeats};
use optrec_io::ResultColumn;

use crate::files::{self, InFile, TableFlags};
use crate::print;

const EXAMPLES: &str = "\
Examples:
  optrec simulate f.optrec sites.csv -n 100                          100 functions that the data leave possible
  optrec simulate f.optrec sites.csv -n 100 --interval measurement   What new measurements there might show
  optrec grid f.optrec -o draws.tif --draws 100                      The same as the bands of a map";

/// Add joint draws of the function to the rows of a table, as draw_1, draw_2 and so on
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Simulate {
    /// A model that `optrec fit` wrote, with no radius
    model: PathBuf,
    /// A table with the model's inputs among its columns; - for standard input
    query: PathBuf,
    /// How many draws
    #[arg(short = 'n', long, value_name = "K", default_value_t = 100)]
    number: usize,
    /// Where to write them, as .csv, .tsv or .parquet; - for standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Draw the `function`, or a new `measurement` in each row
    #[arg(long, value_name = "KIND", default_value = "function")]
    interval: Interval,
    /// Which target, if the model has several
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,
    /// The same seed gives the same functions, whatever the query
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    table: TableFlags,
}

impl Simulate {
    pub fn run(self) -> anyhow::Result<()> {
        let models = files::models(&self.model)?;
        let model = models.of_target(self.target.as_deref()).in_file(&self.model)?;
        let (simulation, mut repeats, mut empty) = (model.simulation(self.number, self.seed)?, Repeats::default(), 0);
        let names = Vec::from_iter(Heading::of_draws(self.number).iter().map(ResultColumn::from));
        files::with_queries(&self.query, self.table, model, |queries| {
            queries.widen_rows(self.number);
            files::write_results(queries, [&self.model, &self.query], &self.output, &names, |block, monitor| {
                let draws = simulation.draws(block.asked.query(0, Some(self.interval)), &mut repeats, monitor)?;
                empty += draws[0].iter().filter(|own| own.is_nan()).count();
                Ok(draws)
            })
        })?;
        if empty > 0 {
            print::remark(format_args!(
                "no draws for {} with a gap, or where the bounds are infinite",
                counted(empty, "row")
            ));
        }
        Ok(())
    }
}
