//! A table and the parts of its columns, as Python hands them over.

use std::path::{Path, PathBuf};

use optrec::{Cells, Class, Error, Frame, Notation, Selection};
use optrec_io::TableOptions;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::errors::{Raise, in_file};
use crate::values::{Numbers, parsed_if};
use crate::work::{self, Threads};

/// A frame, from a dictionary of its `columns` and of how their cells are written.
pub struct Table(pub Frame);

/// What a spec calls a table of functions that is in memory.
pub const IN_MEMORY: &str = "<table>";

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Written<'py> {
    /// Each column's name, the kind of its cells, and the cells.
    columns: Vec<(String, String, Bound<'py, PyAny>)>,
    missing: Vec<String>,
    decimal: Option<String>,
    dates: Option<String>,
    #[pyo3(default)]
    kind: Option<String>,
    /// All the columns of the data of a fit.
    #[pyo3(default)]
    layout: Option<Bound<'py, PyAny>>,
}

impl FromPyObject<'_, '_> for Table {
    type Error = PyErr;

    fn extract(table: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (py, Written { columns, missing, decimal, dates, kind, layout }) = (table.py(), table.extract()?);
        let notation = Notation {
            missing,
            decimal: parsed_if(py, decimal.as_deref())?,
            dates: parsed_if(py, dates.as_deref())?,
            kind,
        };
        let columns = columns.into_iter().map(|(name, kind, cells)| Ok((name, read_cells(&kind, &cells)?)));
        let frame = Frame::new(columns.collect::<PyResult<Vec<_>>>()?, notation).map_err(|error| error.raise(py))?;
        Ok(Self(if let Some(layout) = layout { frame.with_layout(pythonize::depythonize(&layout)?) } else { frame }))
    }
}

fn read_cells(kind: &str, cells: &Bound<PyAny>) -> PyResult<Cells> {
    Ok(match kind {
        "numbers" => Cells::Numbers(cells.extract::<Numbers>()?.0.into()),
        "times" => Cells::Times(cells.extract::<Numbers>()?.0.into()),
        "durations" => Cells::Durations(cells.extract::<Numbers>()?.0.into()),
        "booleans" => Cells::Booleans(cells.extract::<Numbers>()?.0.into()),
        "text" => Cells::Text(cells.extract()?),
        "labels" => Cells::Labels(cells.extract()?),
        _ => return Err(PyTypeError::new_err(format!("cells cannot be of the kind {kind:?}"))),
    })
}

/// The fields of a [`Selection`], from a dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Parts {
    targets: Vec<String>,
    inputs: Option<Vec<String>>,
    levels: Option<String>,
    #[pyo3(default)]
    exposure: Option<String>,
    lonlat: Option<[String; 2]>,
    categories: Vec<String>,
    #[pyo3(default)]
    periodic: Vec<(String, f64)>,
    #[pyo3(default)]
    group: Vec<String>,
    #[pyo3(default)]
    forecast: Option<String>,
    #[pyo3(default)]
    splits: Vec<Numbers>,
    /// The tables of the class that are in memory, in the order of its spec.
    #[pyo3(default)]
    functions: Vec<Table>,
}

impl Parts {
    /// Gives a class its tables of functions. Their files are written as the data are.
    pub fn load(&mut self, py: Python, class: &mut Class, data: &Table, threads: Threads) -> PyResult<()> {
        let mut given = std::mem::take(&mut self.functions).into_iter();
        let options = TableOptions { notation: data.0.notation().clone(), ..TableOptions::default() };
        class.load(&mut |name| match name {
            IN_MEMORY => given.next().map(|table| table.0).ok_or_else(|| {
                Error::Setting("the class's table of functions was in memory: give it again, as in Hull(table)".into())
                    .raise(py)
            }),
            _ => {
                let (path, options) = (PathBuf::from(name), options.clone());
                let read = work::run(py, threads, move |_| Ok(optrec_io::read_functions(&path, &options)))?;
                read.map_err(|error| match error {
                    optrec_io::Error::Refused(cause @ Error::OutOfMemory(_)) => cause.raise(py),
                    optrec_io::Error::Refused(cause) => Error::Shape(format!("{name}: {cause}")).raise(py),
                    error => in_file(py, error, Some(Path::new(name))),
                })
            }
        })
    }
}

impl From<Parts> for Selection {
    fn from(
        Parts {
            targets,
            inputs,
            levels,
            exposure,
            lonlat,
            categories,
            periodic,
            group,
            forecast,
            splits,
            functions: _,
        }: Parts,
    ) -> Self {
        let splits = splits.into_iter().map(|marks| marks.0.into()).collect();
        Self { targets, inputs, levels, exposure, lonlat, categories, periodic, group, forecast, splits }
    }
}
