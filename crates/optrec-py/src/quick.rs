//! Answers for a few rows of plain numbers, as an optimiser or a sampler asks for them: on the caller's thread, with no table.

use std::sync::Arc;

use optrec::{Basis, Input, Model, Sites};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::model::Models;

/// The most rows of a query times those of the model. More are worth threads, and the time to let go of the interpreter.
const MOST_PAIRS: usize = 50_000;

/// Each method gives None for whatever needs the long way: another shape or type of array, a gap, a refusal or a warning.
#[pyclass(frozen, module = "optrec._native")]
pub struct Quick {
    models: Arc<optrec::Models>,
    /// NumPy's `empty`.
    empty: Py<PyAny>,
}

#[pymethods]
impl Quick {
    /// One for a calibrated model of one target, whose inputs are plain numbers.
    #[staticmethod]
    fn of(py: Python, models: &Models) -> PyResult<Option<Self>> {
        let [model] = &models.0[..] else { return Ok(None) };
        let (samples, schema) = (model.samples(), model.samples().schema());
        let is_number = |input: &Input| matches!(input, Input::Number { name } if !schema.is_duration(name));
        let is_plain = schema.inputs().iter().all(is_number) && schema.missing.is_empty();
        let empty = py.import("numpy")?.getattr("empty")?.unbind();
        Ok((is_plain && samples.levels().is_none() && !model.settings().is_proved())
            .then(|| Self { models: models.0.clone(), empty }))
    }

    fn values<'py>(&self, rows: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let found = self.answer(rows, |model, sites| model.values(sites).ok());
        found.map(|values| self.array(rows.py(), values.len(), &values)).transpose()
    }

    fn gradients<'py>(&self, rows: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let found =
            self.answer(rows, |model, sites| Some(((sites.len(), sites.dimension()), model.gradients(sites).ok()?)));
        found.map(|(shape, slopes)| self.array(rows.py(), shape, &slopes)).transpose()
    }

    /// The value, the lower bound and the upper bound.
    fn bounds<'py>(&self, rows: &Bound<'py, PyAny>) -> PyResult<Option<[Bound<'py, PyAny>; 3]>> {
        let bounded = |model: &Model, sites: &Sites| {
            let is_checked = model.is_quick() && model.unchecked(sites) == Ok(0);
            is_checked.then(|| model.predict(sites).ok())?.filter(|own| own.basis == Basis::Calibrated)
        };
        let Some(found) = self.answer(rows, bounded) else { return Ok(None) };
        let [value, lower, upper] =
            [found.value, found.lower, found.upper].map(|own| self.array(rows.py(), own.len(), &own));
        Ok(Some([value?, lower?, upper?]))
    }
}

impl Quick {
    fn answer<T>(&self, rows: &Bound<PyAny>, ask: impl FnOnce(&Model, &Sites) -> Option<T>) -> Option<T> {
        let (model, buffer) = (&self.models[0], PyBuffer::<f64>::get(rows).ok()?);
        let (samples, &[count, width]) = (model.samples(), buffer.shape()) else { return None };
        // The buffer takes big-endian numbers for native ones.
        let is_small = buffer.format() == c"d"
            && width == samples.sites().dimension()
            && (1..=MOST_PAIRS).contains(&(count * samples.len()));
        let numbers =
            is_small.then(|| buffer.to_vec(rows.py()).ok())?.filter(|own| own.iter().all(|x| x.is_finite()))?;
        optrec::serially(|| ask(model, &Sites::new(width, numbers).ok()?))
    }

    fn array<'py>(
        &self,
        py: Python<'py>,
        shape: impl IntoPyObject<'py>,
        numbers: &[f64],
    ) -> PyResult<Bound<'py, PyAny>> {
        let array = self.empty.bind(py).call1((shape,))?;
        PyBuffer::get(&array)?.copy_from_slice(py, numbers).map(|()| array)
    }
}
