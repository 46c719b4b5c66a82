//! `optrec predict`

use std::path::PathBuf;

use clap::Args;
use optrec_io::ResultColumn;

use crate::files::{self, TableFlags};
use crate::print;
use crate::results::{Results, Tally};
use optrec::Model;
use optrec::text::Digits;

const EXAMPLES: &str = "\
Examples:
  optrec predict f.optrec new.csv                       Print each row with value, lower and upper
  optrec predict f.optrec new.csv -o out.csv --gradient Write them to a file, with the slopes
  optrec predict f.optrec new.csv --interval function   Bound the function itself, not a new measurement
  optrec predict f.optrec new.csv --threshold 50        Say where it is surely above 50, below, or undecided";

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
    #[command(flatten)]
    results: Results,
    #[command(flatten)]
    table: TableFlags,
}

impl Predict {
    pub fn run(self) -> anyhow::Result<()> {
        let wanted = self.results.wanted()?;
        let models = files::models(&self.model)?;
        let mut names = Vec::from_iter(models.headings(wanted).iter().map(ResultColumn::from));
        let judged =
            Vec::from_iter(models.iter().enumerate().filter(|own| wanted.threshold.is_some() && own.1.has_holds_to()));
        let prefix =
            |model: &Model| if models.len() > 1 { format!("{}_", model.samples().target()) } else { String::new() };
        names.extend(judged.iter().map(|own| ResultColumn::from(&*format!("{}holds_to", prefix(own.1)))));
        let mut tally = Tally::new(&models, wanted);
        files::with_queries(&self.query, self.table, &models, |queries| {
            files::write_results(queries, [&self.model, &self.query], &self.output, &names, |block, monitor| {
                tally.add_kinds(&block.asked);
                tally.add_sites(&block.asked)?;
                let mut results =
                    models.results(&block.asked, wanted, monitor).inspect(|results| tally.add(results))?;
                for (&(target, model), threshold) in judged.iter().zip(wanted.threshold.into_iter().cycle()) {
                    results.push(model.holds_to(block.asked.query(target, None).sites, threshold, monitor)?);
                }
                Ok(results)
            })
        })?;
        tally.remark("row", Some("with a gap or a new label, which only the default fit answers"));
        for (model, least) in judged.iter().filter_map(|own| Some((own.1, own.1.summary().least_norm?))) {
            print::remark(format_args!(
                "{}holds_to is the radius up to which the function is proved to lie on the value's side. The data need at least {}",
                prefix(model),
                Digits::down(least)
            ));
        }
        Ok(())
    }
}
