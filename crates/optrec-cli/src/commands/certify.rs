//! `optrec certify`

use std::path::PathBuf;

use clap::Args;
use optrec::Norm;

use crate::files::{self, InFile, TableFlags};
use crate::print;
use crate::progress::Line;

const EXAMPLES: &str = "\
Examples:
  optrec certify f.optrec                         How near the model is to the best possible, in its largest error
  optrec certify f.optrec --norm l2 --json        The same for the integral of the squared error
  optrec certify f.optrec --measure runs.csv      The same over the rows of a table, in any number of inputs
  optrec certify f.optrec --inflate 0.01,0.1      Also the best possible if the data were further off by so much";

/// Prove how near a model with a radius comes to the least error that any method can have
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Certify {
    /// A model that `optrec fit` wrote, with a radius
    model: PathBuf,
    #[command(flatten)]
    measure: Measure,
    /// Take the norm as a mean over the rows of this table, such as the queries to come
    #[arg(long = "measure", value_name = "FILE")]
    rows: Option<PathBuf>,
    /// Add the optimal error for data that may be further off by each of these, in root mean square
    #[arg(long, value_name = "E1,E2", value_delimiter = ',', allow_negative_numbers = true)]
    inflate: Vec<f64>,
    /// Print the certificate as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    table: TableFlags,
}

/// Whose error to measure, and how.
#[derive(Args)]
pub struct Measure {
    /// The norm of the error over the domain: sup, l2, or lQ for Q from 1 to 100; with the gradient, h1 or w1,Q
    #[arg(long, default_value = "sup")]
    pub norm: Norm,
    /// Which target, if the model has several
    #[arg(long, value_name = "COLUMN")]
    pub target: Option<String>,
}

impl Certify {
    pub fn run(self) -> anyhow::Result<()> {
        let models = files::models(&self.model)?;
        let model = models.of_target(self.measure.target.as_deref()).in_file(&self.model)?;
        let rows = self.rows.as_ref().map(|path| files::sites(path, self.table.clone(), model)).transpose()?;
        let certificate =
            Line::new().watch(|monitor| model.certify_over(rows.as_ref(), self.measure.norm, &self.inflate, monitor));
        print::result(&certificate.in_file(&self.model)?, self.json)
    }
}
