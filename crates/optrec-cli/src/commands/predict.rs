//! `optrec predict`

use std::path::PathBuf;

use clap::Args;
use optrec::text::counted;
use optrec::{Basis, Interval, Model, Predictions};
use optrec_io::{Queries, QueryBlock, TableWriter};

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
        let model = files::model(&self.model)?;
        let mut queries = Queries::new(files::table(&self.query)?, &model).in_file(&self.query)?;
        let output = files::results_output(&self.output, &[&self.model, &self.query])?;
        let mut writer =
            TableWriter::new(output, queries.table().columns(), &self.names(&model)).in_file(&self.output)?;
        let (line, mut rows, mut gaps, mut unbounded) = (Line::new(), 0, 0, 0);
        while let Some(block) = queries.next_block().in_file(&self.query)? {
            let results = line.watch_rows(rows, |monitor| self.results(&model, &block, monitor));
            let results = results.map_err(|error| block.cells.locate(error)).in_file(&self.query)?;
            writer.write(&block.cells, &results).in_file(&self.output)?;
            rows += block.sites.len();
            gaps += results[0].iter().filter(|value| value.is_nan()).count();
            unbounded += if self.no_bounds { 0 } else { results[2].iter().filter(|upper| upper.is_infinite()).count() };
        }
        drop(line);
        for (old, new) in writer.renamed() {
            print::remark(format_args!(
                "the query's column {old:?} is written as {new:?}, since a result has that name"
            ));
        }
        writer.finish().commit().in_file(&self.output)?;
        self.remark(&model, gaps, unbounded);
        Ok(())
    }

    fn names(&self, model: &Model) -> Vec<String> {
        let bounds = ["value", "lower", "upper"].into_iter().take(if self.no_bounds { 1 } else { 3 }).map(String::from);
        bounds
            .chain(model.samples().inputs().iter().filter(|_| self.gradient).map(|name| format!("d_{name}")))
            .collect()
    }

    fn results(&self, model: &Model, block: &QueryBlock, monitor: optrec::Monitor) -> optrec::Result<Vec<Vec<f64>>> {
        let mut results = if self.no_bounds {
            vec![model.values(&block.sites)?]
        } else {
            let Predictions { value, lower, upper, .. } = model.predict_with(block.query(self.interval), monitor)?;
            vec![value, lower, upper]
        };
        if self.gradient {
            let (slopes, dimension) = (model.gradients(&block.sites)?, block.sites.dimension());
            results.extend((0..dimension).map(|axis| slopes.iter().skip(axis).step_by(dimension).copied().collect()));
        }
        Ok(results)
    }

    fn remark(&self, model: &Model, gaps: usize, unbounded: usize) {
        let basis = model.basis(self.interval.unwrap_or(model.default_interval()));
        match basis {
            _ if self.no_bounds => {}
            Basis::Uncalibrated => {
                print::remark("these bounds are uncalibrated: the model's own, which rows left out could not check")
            }
            _ if basis != model.basis(model.default_interval()) => {
                print::remark(format_args!("the basis of these bounds is {basis}"))
            }
            _ => {}
        }
        if gaps > 0 {
            print::remark(format_args!("no result for {} with a gap in an input", counted(gaps, "row")));
        }
        if unbounded > 0 {
            print::remark(format_args!(
                "infinite bounds for {}, about which the data say nothing",
                counted(unbounded, "row")
            ));
        }
    }
}
