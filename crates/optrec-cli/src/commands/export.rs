//! `optrec export`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::ending;
use crate::files::{self, InFile};
use crate::progress::Line;

const EXAMPLES: &str = "\
Examples:
  optrec export f.optrec -o f.c                  optrec_predict, optrec_gradient, optrec_bounds and optrec_in_domain
  optrec export f.optrec -o f.c --prefix drag    drag_predict and so on, to link several models together
  cc -std=c99 -O2 main.c f.c -lm                 Use it";

/// Write the function and its bounds as C99 that allocates nothing and needs only libm
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// A model that `optrec fit` wrote
    model: PathBuf,
    /// Where to write the code; - for standard output
    #[arg(short, long, value_name = "OUT.c", default_value = "-", value_parser = ending(&["c", "h"]))]
    output: PathBuf,
    /// What the names of the functions start with
    #[arg(long, value_name = "NAME", default_value = "optrec")]
    prefix: String,
    /// Leave out the bounds, which are most of the code
    #[arg(long)]
    no_bounds: bool,
    /// Which target, if the model has several
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,
}

impl Export {
    pub fn run(self) -> anyhow::Result<()> {
        let Self { model: path, output, prefix, no_bounds, target } = self;
        let models = files::models(&path)?;
        let model = models.of_target(target.as_deref()).in_file(&path)?;
        let mut file = files::results_output(&output, &[&path])?;
        let code = Line::new().watch(|monitor| model.to_c(&prefix, !no_bounds, monitor))?;
        file.write_all(code.as_bytes()).and_then(|()| file.commit()).in_file(&output)
    }
}
