//! Opens a command's files, names them in errors, and keeps an output from replacing what would be missed.

use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;
use optrec::{Class, DateOrder, Decimal, Model, Models, Monitor, Notation, Sites};
use optrec_io::{
    Encoding, Format, Header, Held, Output, Queries, QueryBlock, Rasters, ResultColumn, Separator, Table, TableOptions,
    TableWriter,
};

use crate::print;
use crate::progress::Line;

/// Adds the name of a file to an error.
pub trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: std::error::Error + Send + Sync + 'static> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.with_context(|| path.display().to_string())
    }
}

pub fn models(path: &Path) -> Result<Models> {
    optrec_io::load(path).in_file(path)
}

/// The flags that settle what a table leaves open.
#[derive(Args, Clone)]
#[command(next_help_heading = "Reading the table (seldom needed)")]
pub struct TableFlags {
    /// The column that says what each row measures: value, d:INPUT (a slope), mean (over a box) or line (along a segment)
    ///
    /// The columns INPUT_to hold the far corner or end. A query uses the column that the data had, if it has it.
    #[arg(long, value_name = "COLUMN", help_heading = None)]
    kind: Option<String>,
    /// More marks for a gap, beside an empty cell, NA and NaN
    #[arg(long, value_name = "MARK,...", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The decimal mark: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// The order of dates such as 01/02/2024: dmy, mdy or ymd
    #[arg(long, value_name = "ORDER")]
    dates: Option<DateOrder>,
    /// The line that names the columns, as 3, or as 3-4 if the data start after line 4; or none
    #[arg(long, value_name = "LINE")]
    header: Option<Header>,
    /// What stands between cells: comma, semicolon, tab, space or a punctuation mark
    #[arg(long, value_name = "MARK")]
    separator: Option<Separator>,
    /// The encoding of text, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

pub fn table(path: &Path, flags: TableFlags) -> Result<Table> {
    if optrec_io::is_model_file(path) {
        return Err(wrong_usage(format!("{} is a model, where a table should be", path.display())));
    }
    Table::open(path, &flags.options()).in_file(path)
}

impl TableFlags {
    fn options(self) -> TableOptions {
        let Self { kind, missing, decimal, dates, header, separator, encoding, sheet } = self;
        TableOptions { notation: Notation { missing, decimal, dates, kind }, separator, encoding, header, sheet }
    }

    /// Reads the tables of functions that a class names.
    pub fn load(&self, class: &mut Class) -> Result<()> {
        class.load(&mut |name| {
            optrec_io::read_functions(Path::new(name), &self.clone().options()).in_file(Path::new(name))
        })
    }
}

/// Says what was passed over in a table. That may explain a refusal, so it is said before one too.
pub fn remark_on(table: &mut Table, path: &Path) {
    table.take_remarks().iter().for_each(|remark| print::remark(format_args!("{}: {remark}", path.display())));
}

/// The rasters that `--covariates` names, if it names any.
pub fn rasters(named: &[String]) -> Result<Option<Rasters>> {
    let mut rasters = Rasters::default();
    named.iter().map(|text| Rasters::named(text)).try_for_each(|(name, path)| rasters.add(name, path).in_file(path))?;
    Ok((!named.is_empty()).then_some(rasters))
}

/// The sites of all the rows of a table, as a model reads them.
pub fn sites(path: &Path, flags: TableFlags, model: &Model) -> Result<Sites> {
    let (mut held, sites) = Held::with_sites(table(path, flags)?, model).in_file(path)?;
    remark_on(held.table(), path);
    Ok(sites)
}

/// Opens a query, and does `work` on it.
pub fn with_queries<T>(
    path: &Path,
    flags: TableFlags,
    models: &impl AsRef<[Model]>,
    work: impl FnOnce(&mut Queries) -> Result<T>,
) -> Result<T> {
    on_queries(table(path, flags)?, path, models, work)
}

/// The same for a table that is open.
pub fn on_queries<T>(
    table: Table,
    path: &Path,
    models: &impl AsRef<[Model]>,
    work: impl FnOnce(&mut Queries) -> Result<T>,
) -> Result<T> {
    let mut queries = Queries::new(table, models).in_file(path)?;
    let result = work(&mut queries);
    remark_on(queries.table(), path);
    result
}

/// Writes each row of a query with the columns that `answer` gives for its block. `inputs` are the model and the query.
pub fn write_results(
    queries: &mut Queries,
    inputs @ [_, query]: [&Path; 2],
    path: &Path,
    names: &[ResultColumn],
    mut answer: impl FnMut(&QueryBlock, Monitor) -> optrec::Result<Vec<Vec<f64>>> + Send,
) -> Result<()> {
    let format = Format::of(path)?;
    queries.keep_named_rows();
    let mut writer = TableWriter::new(results_output(path, &inputs)?, format, queries.table(), names).in_file(path)?;
    each_block(queries, query, |block, monitor| {
        let results = answer(block, monitor).map_err(|error| block.cells.locate(error)).in_file(query)?;
        writer.write(&block.cells, &results).in_file(path)
    })?;
    finish(writer, path)
}

/// Completes a file of results.
pub fn finish(writer: TableWriter<Output>, path: &Path) -> Result<()> {
    for (old, new) in writer.renamed() {
        print::remark(format_args!("the query's column {old:?} is written as {new:?}, since a result has that name"));
    }
    writer.finish().in_file(path)?.commit().in_file(path)
}

/// Does `work` on each block of a query, under a line of progress.
pub fn each_block(
    queries: &mut Queries,
    path: &Path,
    mut work: impl FnMut(&QueryBlock, Monitor) -> Result<()> + Send,
) -> Result<()> {
    let (line, mut rows) = (Line::new(), 0);
    queries.for_each(
        |error| anyhow::Error::new(error).context(path.display().to_string()),
        |block| {
            let done = line.watch_rows(rows, |monitor| Ok(work(block, monitor)));
            rows += block.cells.rows();
            done?
        },
    )
}

/// Starts a model file. It may replace only another model.
pub fn model_output(path: &Path) -> Result<Output> {
    let is_taken = path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
    if is_taken && !optrec_io::is_model_file(path) {
        return Err(wrong_usage(format!(
            "{} is not a model, so a model will not replace it: choose another name",
            path.display()
        )));
    }
    Output::create(path).in_file(path)
}

/// Starts a file of results. It may replace neither a model nor one of the command's own inputs.
pub fn results_output(path: &Path, inputs: &[&Path]) -> Result<Output> {
    let is_input = |input: &&Path| match same_file::Handle::stdin() {
        Ok(stdin) if *input == Path::new("-") => same_file::Handle::from_path(path).is_ok_and(|output| output == stdin),
        _ => input.is_file() && same_file::is_same_file(path, input).unwrap_or(false),
    };
    if path.is_file() && (optrec_io::is_model_file(path) || inputs.iter().any(is_input)) {
        return Err(wrong_usage(format!(
            "{} is an input or a model, so results will not replace it: choose another name",
            path.display()
        )));
    }
    Output::create(path).in_file(path)
}

pub fn wrong_usage(message: String) -> anyhow::Error {
    optrec::Error::Setting(message).into()
}
