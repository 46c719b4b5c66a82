//! `optrec predict`

use std::path::PathBuf;

use clap::Args;
use optrec::text::counted;
use optrec::{Basis, Interval, Models, Wanted};

use crate::files::{self, TableFlags};
use crate::print;

const EXAMPLES: &str = "\
Examples:
  optrec predict f.optrec new.csv                       Print each row with value, lower and upper
  optrec predict f.optrec new.csv -o out.csv --gradient Write them to a file, with the slopes
  optrec predict f.optrec new.csv --interval function   Bound the function itself, not a new measurement";

/// Add the fitted value and its bounds to each row of a table
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Predict {
    /// A model that `optrec fit` wrote
    model: PathBuf,
    /// A table with the model's inputs among its columns; - for standard input
    query: PathBuf,
    /// Where to write the results, as .csv, .tsv or .parquet; - for standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Bound the `function` or a new `measurement` [default: the function if the model has a radius]
    #[arg(long, value_name = "KIND", conflicts_with = "no_bounds")]
    interval: Option<Interval>,
    /// Give the value only, which is quicker
    #[arg(long)]
    no_bounds: bool,
    /// Add the slope along each input, as d_INPUT
    #[arg(long)]
    gradient: bool,
    #[command(flatten)]
    table: TableFlags,
}

impl Predict {
    pub fn run(self) -> anyhow::Result<()> {
        let models = files::models(&self.model)?;
        let wanted = Wanted { bounds: !self.no_bounds, interval: self.interval, gradient: self.gradient };
        let (names, mut gaps, mut unbounded) = (models.result_names(wanted), 0, 0);
        files::with_queries(&self.query, self.table, &models, |queries| {
            files::write_results(queries, [&self.model, &self.query], &self.output, &names, |block, monitor| {
                let results = models.results(&block.asked, wanted, monitor)?;
                let count = |column: usize, test: fn(f64) -> bool| {
                    let columns = Vec::from_iter(results.iter().skip(column).step_by(names.len() / models.len()));
                    (0..block.cells.rows()).filter(|&row| columns.iter().any(|column| test(column[row]))).count()
                };
                gaps += count(0, f64::is_nan);
                unbounded += if wanted.bounds { count(2, f64::is_infinite) } else { 0 };
                Ok(results)
            })
        })?;
        remark(&models, wanted, gaps, unbounded);
        Ok(())
    }
}

fn remark(models: &Models, wanted: Wanted, gaps: usize, unbounded: usize) {
    for model in models.iter().filter(|_| wanted.bounds) {
        let whose = format!("the bounds of {:?}", model.samples().target());
        match model.basis(wanted.interval.unwrap_or(model.default_interval())) {
            Basis::Uncalibrated => print::remark(format_args!(
                "{whose} are uncalibrated: the model's own, which rows left out could not check"
            )),
            basis if basis != model.basis(model.default_interval()) => {
                print::remark(format_args!("the basis of {whose} is {basis}"))
            }
            _ => {}
        }
    }
    if gaps > 0 {
        let rows = counted(gaps, "row");
        print::remark(format_args!("no result for {rows} with a gap in an input, or a label that was never measured"));
    }
    if unbounded > 0 {
        print::remark(format_args!(
            "infinite bounds for {}, about which the data say nothing",
            counted(unbounded, "row")
        ));
    }
}
