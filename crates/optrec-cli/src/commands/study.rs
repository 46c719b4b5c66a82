//! `optrec study`

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use optrec::{Class, Domain, LearningStudy, Model, Monitor, Norm, PerTarget, Sites, WidthsStudy};
use optrec_report::Study as Picture;
use serde::Serialize;

use crate::files::{self, InFile, TableFlags};
use crate::print;
use crate::problem::Problem;
use crate::progress::Line;

const WIDTHS: &str = "\
Examples:
  optrec study widths --class lipschitz --radius 1 --domain 0:1,0:1 --sizes 4,16,64
  optrec study widths --class sobolev:order=1,p=2 --radius 1 --domain 0:1 --norm l2 --sizes 4,8 --json";

const LEARNING: &str = "\
Examples:
  optrec study learning wells.csv                       How the error falls with the number of samples
  optrec study learning wells.csv --error 0.5           How many samples give an error of 0.5
  optrec study learning wells.csv --class thin-plate --sizes 25,50,100 --repeats 40";

const VARIOGRAM: &str = "\
Examples:
  optrec study variogram f.optrec --plot variogram.html";

const SENSITIVITY: &str = "\
Examples:
  optrec study sensitivity f.optrec                        With each input uniform on the domain
  optrec study sensitivity f.optrec --measure inputs.csv   With each as in a column of a table";

const PROPAGATE: &str = "\
Examples:
  optrec study propagate f.optrec --measure inputs.csv --threshold 250 --plot law.html";

/// Study a model as a whole, or how many measurements are enough
#[derive(Subcommand)]
pub enum Study {
    Widths(Box<Widths>),
    Learning(Box<Learning>),
    /// Give the semivariance of the data by distance and direction, beside the model's nugget, sill and range
    #[command(after_help = VARIOGRAM)]
    Variogram(Subject),
    /// Give each input's share of the function's variance: Sobol's first-order and total indices, with bounds
    #[command(after_help = SENSITIVITY)]
    Sensitivity(Box<Uncertain>),
    /// Give the mean, the spread and the quantiles of the function when its inputs are uncertain, with bounds
    #[command(after_help = PROPAGATE)]
    Propagate {
        /// Add the chance that the function exceeds this
        #[arg(long, value_name = "T", allow_hyphen_values = true)]
        threshold: Option<f64>,
        #[command(flatten)]
        inputs: Box<Uncertain>,
    },
}

/// The model to study, and where the result goes.
#[derive(Args)]
pub struct Subject {
    /// A model that `optrec fit` wrote
    model: PathBuf,
    /// Which target, if the model has several
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,
    /// Also write its picture, as one HTML page
    #[arg(long, value_name = "OUT.html", value_parser = super::ending(&["html", "htm"]))]
    plot: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// The same, with the law of its inputs.
#[derive(Args)]
pub struct Uncertain {
    #[command(flatten)]
    subject: Subject,
    /// A table whose rows are draws of the inputs [default: uniform on the domain]
    #[arg(long, value_name = "FILE")]
    measure: Option<PathBuf>,
    #[command(flatten)]
    table: TableFlags,
}

impl Subject {
    fn run<T: Display + Serialize>(
        &self,
        inputs: &[&Path],
        study: impl FnOnce(&Model) -> anyhow::Result<T>,
        picture: fn(&T) -> Picture,
    ) -> anyhow::Result<()> {
        let models = files::models(&self.model)?;
        let page = self
            .plot
            .as_ref()
            .map(|path| files::results_output(path, inputs).map(|output| (path, output)))
            .transpose()?;
        let result = study(models.of_target(self.target.as_deref()).in_file(&self.model)?)?;
        if let Some((path, mut output)) = page {
            output
                .write_all(optrec_report::study_page(picture(&result)).as_bytes())
                .and_then(|()| output.commit())
                .in_file(path)?;
        }
        print::result(&result, self.json)
    }
}

impl Uncertain {
    fn run<T: Display + Serialize>(
        self,
        study: impl Fn(&Model, Option<&Sites>, Monitor) -> optrec::Result<T>,
        picture: fn(&T) -> Picture,
    ) -> anyhow::Result<()> {
        let study = |model: &Model| {
            let sites = self.measure.as_ref().map(|path| files::sites(path, self.table, model)).transpose()?;
            Ok(Line::new().watch(|monitor| study(model, sites.as_ref(), monitor))?)
        };
        self.subject.run(self.measure.as_deref().as_slice(), study, picture)
    }
}

/// Bracket the least worst-case error that so many measurements allow, for a class of functions
#[derive(Args)]
#[command(after_help = WIDTHS)]
pub struct Widths {
    /// The class, with every key that its norm depends on, as `optrec fit` takes it
    #[arg(long, value_name = "SPEC")]
    class: Class,
    /// The bound on the class's norm
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    radius: f64,
    /// The box, with a side for each input
    #[arg(long, value_name = "LO:HI,...", allow_hyphen_values = true, value_parser = optrec_io::read_domain)]
    domain: Domain,
    /// The norm of the error over the domain: sup, l2, or lQ for Q from 1 to 100
    #[arg(long, default_value = "sup")]
    norm: Norm,
    /// The numbers of measurements
    #[arg(long, value_name = "M,...", value_delimiter = ',', required = true)]
    sizes: Vec<usize>,
    /// Random designs for each average [default: up to 400]
    #[arg(long, value_name = "N")]
    repeats: Option<usize>,
    /// Seeds those designs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print one JSON object, which also holds the best sites found
    #[arg(long)]
    json: bool,
}

/// Measure how the error falls with the number of samples, on random parts of a table
#[derive(Args)]
#[command(after_help = LEARNING)]
pub struct Learning {
    /// The table of samples, as `optrec fit` takes it
    data: PathBuf,
    /// The numbers of sites to fit [default: doubling up to 80% of the table, or 2,000]
    #[arg(long, value_name = "M,...", value_delimiter = ',')]
    sizes: Vec<usize>,
    /// Fits of each size [default: 16]
    #[arg(long, value_name = "N")]
    repeats: Option<usize>,
    /// A root mean square error to aim for: adds how often it is exceeded, and the samples that it needs
    #[arg(long, value_name = "E", allow_negative_numbers = true)]
    error: Option<f64>,
    #[command(flatten)]
    problem: Problem,
    /// Print one JSON object, which also holds the error of each fit
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    table: TableFlags,
}

impl Study {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Widths(widths) => {
                let Widths { class, radius, domain, norm, sizes, repeats, seed, json } = *widths;
                let study = WidthsStudy { class, radius, domain, norm, sizes, repeats, seed };
                print::result(&Line::new().watch(|monitor| study.run(monitor))?, json)
            }
            Self::Variogram(subject) => subject.run(&[], |model| Ok(model.variogram()?), |own| Picture::Variogram(own)),
            Self::Sensitivity(inputs) => inputs.run(Model::sensitivity, |own| Picture::Sensitivity(own)),
            Self::Propagate { threshold, inputs } => inputs.run(
                |model, sites, monitor| model.propagate(sites, threshold, monitor),
                |own| Picture::Propagation(own),
            ),
            Self::Learning(learning) => {
                let Learning { data, sizes, repeats, error, problem, json, table } = *learning;
                let ((targets, settings), study) =
                    (problem.read(&data, table)?, LearningStudy { sizes, repeats, error });
                let each = Line::new()
                    .watch(|monitor| targets.iter().map(|samples| study.run(samples, &settings, monitor)).collect());
                print::result(&PerTarget(each?), json)
            }
        }
    }
}
