//! The library's refusals as the exceptions of `optrec._errors`, with their figures as attributes.

use std::fmt::Display;
use std::path::Path;

use optrec::Error;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use serde_json::{Value, json};

/// A refusal that Python can be told of.
pub trait Raise {
    fn raise(self, py: Python) -> PyErr;
}

impl Raise for Error {
    fn raise(self, py: Python) -> PyErr {
        let (class, figures) = described(&self);
        exception(py, class, self, &figures)
    }
}

/// The name of the exception, and its attributes.
fn described(error: &Error) -> (&'static str, Value) {
    match error {
        Error::Target { name, cause } => {
            let (class, mut figures) = described(cause);
            figures["target"] = json!(name);
            (class, figures)
        }
        Error::Setting(_) => ("SettingError", json!({})),
        Error::Cell { row, column, .. } | Error::Text { row, column, .. } => {
            ("CellError", json!({ "row": row, "column": column }))
        }
        Error::TooLarge { count, limit, .. } => ("TooLargeError", json!({ "count": count, "limit": limit })),
        Error::Clash { rows, values, needed } => {
            ("ClashError", json!({ "rows": rows, "values": values, "least_noise": needed }))
        }
        Error::NoiseTooSmall { row, factor, needed } => {
            ("NoiseTooSmallError", json!({ "row": row, "factor": factor, "least_noise": needed }))
        }
        Error::RadiusTooSmall { radius, least, enough } => {
            ("RadiusTooSmallError", json!({ "radius": radius, "least_radius": least, "enough_radius": enough }))
        }
        Error::BoundsCross | Error::Contradiction(_) => ("ContradictionError", json!({})),
        Error::OutOfMemory(shortage) => ("OutOfMemoryError", json!({ "needed": shortage.0 })),
        Error::Numerical(_) => ("NumericalError", json!({})),
        Error::Damaged(_) => ("ModelFileError", json!({})),
        _ => ("DataError", json!({})),
    }
}

/// A fault in a model file, or in the bytes of one if there is no path.
pub fn in_model_file(py: Python, error: optrec_io::Error, path: Option<&Path>) -> PyErr {
    match error {
        optrec_io::Error::Refused(refusal @ Error::OutOfMemory(_)) => refusal.raise(py),
        error => fault(py, error, path, "ModelFileError"),
    }
}

/// A fault in any other file, or a refusal on the way to writing one.
pub fn in_file(py: Python, error: optrec_io::Error, path: Option<&Path>) -> PyErr {
    if let optrec_io::Error::Refused(refusal) = error { refusal.raise(py) } else { fault(py, error, path, "DataError") }
}

fn fault(py: Python, error: optrec_io::Error, path: Option<&Path>, class: &str) -> PyErr {
    let named = path.map_or_else(|| error.to_string(), |path| format!("{}: {error}", path.display()));
    match error {
        optrec_io::Error::Io(cause) => match cause.raw_os_error() {
            // Given a number, `OSError` becomes the subclass that stands for it.
            Some(number) if cfg!(unix) => {
                let words = cause.to_string().replace(&format!(" (os error {number})"), "");
                PyOSError::new_err((number, words, path.map(|path| path.as_os_str().to_owned())))
            }
            _ => std::io::Error::new(cause.kind(), named).into(),
        },
        _ => exception(py, class, named, &json!({})),
    }
}

fn exception(py: Python, class: &str, message: impl Display, figures: &Value) -> PyErr {
    let build = || {
        let figures = pythonize::pythonize(py, figures)?.cast_into()?;
        py.import("optrec._errors")?.getattr(class)?.call((message.to_string(),), Some(&figures))
    };
    build().map_or_else(|failure| failure, PyErr::from_value)
}
