//! `optrec._native`: the library's calls, for the estimator in `python/optrec` to build on. It holds no mathematics.
//!
//! `python/optrec/_native.pyi` gives the types, and a test holds the two together.

mod design;
mod errors;
mod frame;
mod model;
mod outputs;
mod quick;
mod regions;
mod values;
mod work;

#[global_allocator]
static ALLOCATOR: optrec::memory::Allocator = optrec::memory::Allocator;

/// The native part of optrec.
#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::io::{self, Write};

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::design::{failures, first_design, seek, study_learning, study_model, study_widths, suggest};
    #[pymodule_export]
    use crate::model::Models;
    #[pymodule_export]
    use crate::outputs::{export, grid, judge, over_zones, picture, write_grid, write_report};
    #[pymodule_export]
    use crate::quick::Quick;
    #[pymodule_export]
    use crate::regions::Regions;
    use crate::values;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const IN_MEMORY: &str = crate::frame::IN_MEMORY;

    #[pymodule_export]
    const MOST_SPLITS: usize = optrec::MOST_SPLITS;

    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        optrec::memory::reuse_blocks(4);
        Ok(())
    }

    /// Runs a command line, whose first word is the program's name, and returns the exit status.
    #[pyfunction]
    fn run(py: Python, arguments: Vec<OsString>) -> u8 {
        let status = py.detach(|| optrec_cli::run(arguments));
        // Python's exit knows nothing of Rust's buffer.
        _ = io::stdout().flush();
        status
    }

    /// Every setting as the library writes it, given those that differ from the default.
    #[pyfunction]
    fn read_settings<'py>(given: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize::pythonize(given.py(), &values::settings(given)?)?)
    }

    /// A domain as the library writes it, given GeoJSON or the name of a file of that.
    #[pyfunction]
    fn read_domain(py: Python, text: &str) -> PyResult<String> {
        let path = Some(std::path::Path::new(text)).filter(|_| !text.starts_with('{'));
        optrec_io::read_domain(text)
            .map(|domain| domain.to_string())
            .map_err(|error| crate::errors::in_file(py, error, path))
    }

    /// The column that this noise takes its levels from.
    #[pyfunction]
    fn level_column(py: Python, noise: &str) -> PyResult<Option<String>> {
        Ok(values::parsed::<optrec::Noise>(py, noise)?.column().map(String::from))
    }

    /// The place of the column with this name, as the library matches names.
    #[pyfunction]
    fn find_column(columns: Vec<String>, name: &str) -> Option<usize> {
        optrec::find_column(&columns, name).ok()
    }
}
