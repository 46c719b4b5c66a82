//! `optrec predict`

use std::path::PathBuf;

use clap::Args;
use optrec::text::counted;
use optrec::{Basis, Interval, Models, Wanted};
use optrec_io::{Queries, TableWriter};

use crate::files::{self, InFile};
use crate::print;
use crate::progress::Line;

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
    /// Where to write the results; - for standard output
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
}

impl Predict {
    pub fn run(self) -> anyhow::Result<()> {
        let models = files::models(&self.model)?;
        let wanted = Wanted { bounds: !self.no_bounds, interval: self.interval, gradient: self.gradient };
        let mut queries = Queries::new(files::table(&self.query)?, &models).in_file(&self.query)?;
        let output = files::results_output(&self.output, &[&self.model, &self.query])?;
        let mut writer =
            TableWriter::new(output, queries.table().columns(), &models.result_names(wanted)).in_file(&self.output)?;
        let (line, mut rows, mut gaps, mut unbounded) = (Line::new(), 0, 0, 0);
        while let Some(block) = queries.next_block().in_file(&self.query)? {
            let results = line.watch_rows(rows, |monitor| models.results(&block.asked, wanted, monitor));
            let results = results.map_err(|error| block.cells.locate(error)).in_file(&self.query)?;
            writer.write(&block.cells, &results).in_file(&self.output)?;
            let count = |column: usize, test: fn(f64) -> bool| {
                let columns = Vec::from_iter(results.iter().skip(column).step_by(results.len() / models.len()));
                (0..block.cells.rows()).filter(|&row| columns.iter().any(|column| test(column[row]))).count()
            };
            rows += block.cells.rows();
            gaps += count(0, f64::is_nan);
            unbounded += if self.no_bounds { 0 } else { count(2, f64::is_infinite) };
        }
        drop(line);
        for (old, new) in writer.renamed() {
            print::remark(format_args!(
                "the query's column {old:?} is written as {new:?}, since a result has that name"
            ));
        }
        writer.finish().commit().in_file(&self.output)?;
        self.remark(&models, gaps, unbounded);
        Ok(())
    }

    fn remark(&self, models: &Models, gaps: usize, unbounded: usize) {
        for model in models.iter().filter(|_| !self.no_bounds) {
            let whose = format!("the bounds of {:?}", model.samples().target());
            match model.basis(self.interval.unwrap_or(model.default_interval())) {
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
            print::remark(format_args!(
                "no result for {rows} with a gap in an input, or a label that was never measured"
            ));
        }
        if unbounded > 0 {
            print::remark(format_args!(
                "infinite bounds for {}, about which the data say nothing",
                counted(unbounded, "row")
            ));
        }
    }
}
