//! The flags that say which columns to learn from and what is known, and the samples that they select.

use std::path::Path;

use clap::Args;
use optrec::{Samples, Selection, Settings};
use optrec_io::Table;

use crate::files::{self, InFile, TableFlags};
use crate::known::Known;

/// What a fit is told.
#[derive(Args)]
pub struct Problem {
    /// The columns to predict. They inform each other where that helps, and many make one curve [default: the last]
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
    /// Inputs or targets that wrap, such as an hour or a bearing, each with its period
    #[arg(long, value_name = "A=24,B=360", value_delimiter = ',', value_parser = name_and_period)]
    periodic: Vec<(String, f64)>,
    /// With --family, the column of each count's exposure, such as its time or area, or of its number of trials
    #[arg(long, value_name = "COLUMN", requires = "family")]
    exposure: Option<String>,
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

fn name_and_period(text: &str) -> Result<(String, f64), &'static str> {
    let found = text.rsplit_once('=').and_then(|(name, period)| Some((name.into(), period.trim().parse().ok()?)));
    found.ok_or("name a column and its period, as in hour=24")
}

impl Problem {
    /// The samples of each target in a table, and the settings to fit them with.
    pub fn read(self, path: &Path, flags: TableFlags) -> anyhow::Result<(Vec<Samples>, Settings)> {
        let Self { target, inputs, categories, lonlat, periodic, exposure, group, forecast, known } = self;
        let mut settings = known.settings()?;
        let levels = settings.noise.column().map(String::from);
        let mut selection = Selection {
            targets: target,
            inputs,
            levels,
            exposure,
            lonlat,
            categories,
            periodic,
            group,
            forecast,
            splits: Vec::new(),
        };
        flags.load(&mut settings.class)?;
        let mut table = files::table(path, flags)?;
        rejoin_names(&mut selection, &table);
        let samples = optrec_io::read_samples(&mut table, &selection);
        files::remark_on(&mut table, path);
        Ok((samples.in_file(path)?, settings))
    }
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
