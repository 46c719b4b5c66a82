//! `optrec report`

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use optrec_report::{Sources, Test};

use super::ending;
use super::score::scorers;
use crate::files::{self, InFile, TableFlags};
use crate::progress::Line;

const EXAMPLES: &str = "\
Examples:
  optrec report f.optrec -o report.html                   Pictures, checks and assumptions on one page
  optrec report f.optrec -o report.html --test test.csv   With scores on rows whose targets are known";

/// Write one offline page that shows the fit, how far to trust it and where to measure next
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// A model that `optrec fit` wrote
    model: PathBuf,
    /// Where to write the page; - for standard output
    #[arg(short, long, value_name = "OUT.html", value_parser = ending(&["html", "htm"]))]
    output: PathBuf,
    /// Add scores on this table, which has the model's inputs and target among its columns
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
    #[command(flatten)]
    table: TableFlags,
}

impl Report {
    pub fn run(self) -> anyhow::Result<()> {
        let Self { model, output, test, table } = self;
        let models = files::models(&model)?;
        let mut file =
            files::results_output(&output, &Vec::from_iter(test.iter().chain([&model]).map(PathBuf::as_path)))?;
        let mut tests = Vec::new();
        if let Some(path) = &test {
            for scorer in scorers(&models, path, table)? {
                tests.push(Test::of(scorer).in_file(path)?);
            }
        }
        // The page is sent to others, who need not learn the folders of this machine.
        let name = |path: &Path| path.file_name().map(|name| name.to_string_lossy().into_owned());
        let sources = Sources { model: name(&model), test: test.as_deref().and_then(name) };
        let page = Line::new().watch(|monitor| optrec_report::page(&models, &tests, &sources, monitor))?;
        file.write_all(page.as_bytes()).and_then(|()| file.commit()).in_file(&output)
    }
}
