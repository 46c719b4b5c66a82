//! `optrec predict`

use std::path::PathBuf;

use clap::Args;
use optrec::grid::{Covariates, Polygon};
use optrec::text::{Digits, counted};
use optrec::{Interval, Model, Models, Wanted, Zones};
use optrec_io::{Format, Held, Rasters, ResultColumn, Table, TableWriter};

use crate::files::{self, InFile, TableFlags};
use crate::print;
use crate::progress::Line;
use crate::results::{Results, Tally};

const EXAMPLES: &str = "\
Examples:
  optrec predict f.optrec new.csv                       Print each row with value, lower and upper
  optrec predict f.optrec new.csv -o out.csv --gradient Write them to a file, with the slopes
  optrec predict f.optrec new.csv --interval function   Bound the function itself, not a new measurement
  optrec predict f.optrec new.csv --threshold 50        Say where it is surely above 50, below, or undecided
  optrec predict f.optrec fields.geojson --threshold 50 The mean over each polygon, and its share above 50";

/// Add the fitted value and its bounds to each row of a table
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Predict {
    /// A model that `optrec fit` wrote
    model: PathBuf,
    /// A table with the model's inputs among its columns, or GeoJSON of zones; - for standard input
    query: PathBuf,
    /// Where to write the results, as .csv, .tsv or .parquet; - for standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// For zones, a raster whose bands give the inputs of their names. NAME=FILE names a band. Repeatable
    #[arg(long, value_name = "[NAME=]FILE")]
    covariates: Vec<String>,
    #[command(flatten)]
    results: Results,
    #[command(flatten)]
    table: TableFlags,
}

impl Predict {
    pub fn run(self) -> anyhow::Result<()> {
        let wanted = self.results.wanted()?;
        let models = files::models(&self.model)?;
        let mut table = files::table(&self.query, self.table.clone())?;
        if let Some(shapes) = table.take_zones() {
            return self.over_zones(&models, table, &shapes, wanted);
        }
        if !self.covariates.is_empty() {
            return Err(files::wrong_usage(
                "--covariates go with zones. A table has them as columns, and optrec grid maps them".into(),
            ));
        }
        let mut names = Vec::from_iter(models.headings(wanted).iter().map(ResultColumn::from));
        let judged =
            Vec::from_iter(models.iter().enumerate().filter(|own| wanted.threshold.is_some() && own.1.has_holds_to()));
        let prefix =
            |model: &Model| if models.len() > 1 { format!("{}_", model.samples().target()) } else { String::new() };
        names.extend(judged.iter().map(|own| ResultColumn::from(&*format!("{}holds_to", prefix(own.1)))));
        if let Some(column) = &models[0].samples().schema().exposure
            && optrec::find_column(table.columns(), column).is_err()
        {
            print::remark(format_args!("the query has no column {column:?}, so the results are for an exposure of 1"));
        }
        let mut tally = Tally::new(&models, wanted);
        files::on_queries(table, &self.query, &models, |queries| {
            queries.widen_rows(names.len());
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

    fn over_zones(&self, models: &Models, table: Table, shapes: &[Vec<Polygon>], wanted: Wanted) -> anyhow::Result<()> {
        if wanted.gradient || wanted.joint || !wanted.bounds || wanted.interval == Some(Interval::Measurement) {
            return Err(files::wrong_usage(
                "zones get the mean of the function with its bounds, so of these flags they take only --threshold"
                    .into(),
            ));
        }
        let (mut held, rasters) = (Held::new(table).in_file(&self.query)?, files::rasters(&self.covariates)?);
        let inputs =
            Vec::from_iter(self.covariates.iter().map(|own| Rasters::named(own).1).chain([&*self.model, &self.query]));
        let names = Vec::from_iter(
            models.zone_headings(wanted.threshold.is_some()).iter().map(|name| ResultColumn::from(&**name)),
        );
        let (format, output) = (Format::of(&self.output)?, files::results_output(&self.output, &inputs)?);
        let covariates = rasters.as_ref().map(|own| own as &dyn Covariates);
        let zones = Zones { shapes, properties: &held.frame()?, covariates, threshold: wanted.threshold };
        let results = Line::new().watch(|monitor| models.over_zones(zones, monitor)).in_file(&self.query)?;
        let mut writer = TableWriter::new(output, format, held.table(), &names).in_file(&self.output)?;
        held.write_with(&mut writer, &results).in_file(&self.output)?;
        if !models[0].settings().is_proved() {
            print::remark(
                "the bounds of zones are the model's own estimate: rows left out can check only single sites",
            );
        }
        if let empty @ 1.. = results[1].iter().filter(|own| own.is_nan()).count() {
            print::remark(format_args!(
                "no result for {} with no polygon, or with a gap in an input",
                counted(empty, "zone")
            ));
        }
        files::finish(writer, &self.output)
    }
}
