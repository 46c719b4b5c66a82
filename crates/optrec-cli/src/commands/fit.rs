//! `optrec fit`

use std::path::{Path, PathBuf};

use clap::Args;
use optrec::{Samples, Selection, Settings};
use optrec_io::Table;

use crate::files::{self, InFile, TableFlags};
use crate::known::Known;
use crate::print;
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
    /// The table of samples: text, gzip, a workbook, Parquet or NPY; - for standard input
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

/// What a fit is told.
#[derive(Args)]
pub struct Problem {
    /// The column to predict; several get a fit each [default: the last]
    #[arg(long, value_name = "A[,B]", value_delimiter = ',')]
    target: Vec<String>,
    /// The columns to predict it from [default: the others, less identifiers and empty ones]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    inputs: Option<Vec<String>>,
    /// Inputs whose cells are labels, even if they look like numbers
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categories: Vec<String>,
    /// The inputs that are degrees of longitude and latitude on the globe
    #[arg(long, value_name = "LON,LAT", value_parser = two_names)]
    lonlat: Option<[String; 2]>,
    /// Choose and calibrate for new groups, which these columns name. A column that is only a name is no input
    #[arg(long, value_name = "A[,B]", value_delimiter = ',', conflicts_with = "forecast")]
    group: Vec<String>,
    /// Choose and calibrate for rows that are later in this column
    #[arg(long, value_name = "COLUMN")]
    forecast: Option<String>,
    #[command(flatten)]
    known: Known,
}

pub fn two_names(text: &str) -> Result<[String; 2], &'static str> {
    Vec::from_iter(text.split(',').map(String::from)).try_into().map_err(|_| "name two columns, longitude first")
}

impl Problem {
    pub fn split(self) -> optrec::Result<(Selection, Settings)> {
        let Self { target, inputs, categories, lonlat, group, forecast, known } = self;
        let settings = known.settings()?;
        let levels = settings.noise.column().map(String::from);
        Ok((
            Selection { targets: target, inputs, levels, lonlat, categories, group, forecast, splits: Vec::new() },
            settings,
        ))
    }
}

pub fn samples(path: &Path, flags: TableFlags, mut selection: Selection) -> anyhow::Result<Vec<Samples>> {
    let mut table = files::table(path, flags)?;
    rejoin_names(&mut selection, &table);
    let samples = optrec_io::read_samples(&mut table, &selection);
    files::remark_on(&mut table, path);
    samples.in_file(path)
}

pub fn rejoin_names(selection: &mut Selection, table: &Table) {
    for names in [&mut selection.targets, &mut selection.categories, &mut selection.group]
        .into_iter()
        .chain(&mut selection.inputs)
    {
        *names = rejoined(names, table);
    }
}

/// A list that was split at its commas, with names such as "Depth, m" put together again.
fn rejoined(mut pieces: &[String], table: &Table) -> Vec<String> {
    let mut names = Vec::new();
    while !pieces.is_empty() {
        let count = (2..=pieces.len().min(4)).rfind(|&count| table.find(&pieces[..count].join(",")).is_ok());
        let (name, rest) = pieces.split_at(count.unwrap_or(1));
        names.push(name.join(","));
        pieces = rest;
    }
    names
}

impl Fit {
    pub fn run(self) -> anyhow::Result<()> {
        let (selection, mut settings) = self.problem.split()?;
        if self.output == Path::new("-") {
            return Err(files::wrong_usage("the summary goes to standard output, so -o must name a file".into()));
        }
        // An output that cannot be written is found out before the work, not after.
        drop(files::model_output(&self.output)?);
        self.table.load(&mut settings.class)?;
        let samples = samples(&self.data, self.table, selection)?;
        let models = Line::new().watch(|monitor| optrec::fit_each(samples, &settings, monitor))?;
        optrec_io::save(&models, &self.output).in_file(&self.output)?;
        print::result(&models.summary(), self.json)
    }
}
