//! What crosses between the two languages: numbers as buffers, settings as their specs, reports as plain values.

use std::fmt::Display;
use std::str::FromStr;

use optrec::{Error, Settings};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::errors::Raise;

/// Doubles, which are a NumPy array in Python. They are copied, row after row whatever the layout, so Python may
/// change its array while the library works.
pub struct Numbers(pub Vec<f64>);

impl FromPyObject<'_, '_> for Numbers {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let buffer = PyBuffer::get(&array)?;
        optrec::memory::check::<f64>(buffer.item_count())
            .map_err(|short| Error::OutOfMemory(short).raise(array.py()))?;
        buffer.to_vec(array.py()).map(Self)
    }
}

impl<'py> IntoPyObject<'py> for Numbers {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let bytes = PyByteArray::new_with(py, size_of_val(&self.0[..]), |bytes| {
            bytes.as_chunks_mut().0.iter_mut().zip(&self.0).for_each(|(bytes, x)| *bytes = x.to_ne_bytes());
            Ok(())
        })?;
        py.import("numpy")?.call_method1("frombuffer", (bytes,))
    }
}

/// The default settings with these fields replaced, each given as it serialises: a spec as its text.
pub fn settings(given: &Bound<PyAny>) -> PyResult<Settings> {
    let refusal = |cause: serde_json::Error| Error::Setting(cause.to_string()).raise(given.py());
    let mut fields = serde_json::to_value(Settings::default()).map_err(refusal)?;
    for (name, value) in pythonize::depythonize::<Map<String, Value>>(given)? {
        fields[name] = value;
    }
    serde_json::from_value(fields).map_err(refusal)
}

/// Reads a word or spec that is no setting of the fit.
pub fn parsed<T: FromStr<Err = Error>>(py: Python, text: &str) -> PyResult<T> {
    text.parse().map_err(|error: Error| error.raise(py))
}

/// The same, if one is given.
pub fn parsed_if<T: FromStr<Err = Error>>(py: Python, text: Option<&str>) -> PyResult<Option<T>> {
    text.map(|text| parsed(py, text)).transpose()
}

/// A result as its fields and its words.
pub type Report<'py> = (Bound<'py, PyAny>, String);

/// What a command prints with `--json`, and without.
pub fn report<'py>(py: Python<'py>, result: &(impl Serialize + Display)) -> PyResult<Report<'py>> {
    Ok((pythonize::pythonize(py, result)?, result.to_string()))
}
