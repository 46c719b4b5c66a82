//! A table and the parts of its columns, as Python hands them over.

use optrec::{Cells, Frame, Notation, Selection};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::errors::Raise;
use crate::values::{Numbers, parsed_if};

/// A frame, from a dictionary of its `columns` and of how their cells are written.
pub struct Table(pub Frame);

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
}

impl FromPyObject<'_, '_> for Table {
    type Error = PyErr;

    fn extract(table: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (py, Written { columns, missing, decimal, dates, kind }) = (table.py(), table.extract()?);
        let notation = Notation {
            missing,
            decimal: parsed_if(py, decimal.as_deref())?,
            dates: parsed_if(py, dates.as_deref())?,
            kind,
        };
        let columns = columns.into_iter().map(|(name, kind, cells)| Ok((name, read_cells(&kind, &cells)?)));
        Frame::new(columns.collect::<PyResult<Vec<_>>>()?, notation).map(Self).map_err(|error| error.raise(py))
    }
}

fn read_cells(kind: &str, cells: &Bound<PyAny>) -> PyResult<Cells> {
    Ok(match kind {
        "numbers" => Cells::Numbers(cells.extract::<Numbers>()?.0.into()),
        "times" => Cells::Times(cells.extract::<Numbers>()?.0.into()),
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
    lonlat: Option<[String; 2]>,
    categories: Vec<String>,
}

impl From<Parts> for Selection {
    fn from(Parts { targets, inputs, levels, lonlat, categories }: Parts) -> Self {
        Self { targets, inputs, levels, lonlat, categories, ..Self::default() }
    }
}
