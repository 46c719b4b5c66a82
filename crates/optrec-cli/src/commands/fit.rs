//! `optrec fit`

use std::path::{Path, PathBuf};

use clap::Args;

use crate::files::{self, InFile, TableFlags};
use crate::print;
use crate::problem::Problem;
use crate::progress::Line;

const EXAMPLES: &str = "\
Examples:
  Know nothing, and get calibrated bounds:
    optrec fit wells.csv -o depth.optrec
  Choose the columns, with each row's own error:
    optrec fit wells.csv -o depth.optrec --inputs east,north --target depth --noise sd:error
  Fit two targets over places on the globe:
    optrec fit stations.xlsx -o climate.optrec --lonlat lon,lat --target rain,heat
  Pass through every point:
    optrec fit heights.csv -o surface.optrec --class thin-plate --noise none
  Know a class, a radius and a bound on the noise, and get guaranteed bounds:
    optrec fit runs.csv -o f.optrec --class matern:nu=2.5,length=0.3,trend=constant --radius 5 --noise max:0.01";

/// Learn a function from a table, and say how far to trust it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Fit {
    /// The table of samples: text, a workbook, Parquet, NPY, a well log, a raster or GeoJSON; - for standard input
    data: PathBuf,
    /// Where to write the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    problem: Problem,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    table: TableFlags,
}

impl Fit {
    pub fn run(self) -> anyhow::Result<()> {
        if self.output == Path::new("-") {
            return Err(files::wrong_usage("the summary goes to standard output, so -o must name a file".into()));
        }
        // An output that cannot be written is found out before the work. But closing a pipe would end it for its reader.
        if self.output.metadata().ok().is_none_or(|found| found.is_file() || found.is_dir()) {
            drop(files::model_output(&self.output)?);
        }
        let (samples, settings) = self.problem.read(&self.data, self.table)?;
        let models = Line::new().watch(|monitor| optrec::fit_each(samples, &settings, monitor))?;
        optrec_io::save(&models, &self.output).in_file(&self.output)?;
        print::summary(&models, self.json)
    }
}
