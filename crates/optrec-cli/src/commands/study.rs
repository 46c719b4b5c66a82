//! `optrec study`

use std::path::PathBuf;

use clap::{Args, Subcommand};
use optrec::{Class, Domain, LearningStudy, Norm, PerTarget, WidthsStudy};

use crate::files::TableFlags;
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

/// Say how many measurements are enough
#[derive(Subcommand)]
pub enum Study {
    Widths(Box<Widths>),
    Learning(Box<Learning>),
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
