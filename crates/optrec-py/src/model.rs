//! The fitted model of each target, as Python holds them.

use std::io::Cursor;
use std::path::PathBuf;
use std::sync::Arc;

use optrec::Repeats;
use optrec::{Frame, Interval, Model, PerTarget, Predictions, Query, Scorer, Sites, memory};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use pythonize::pythonize;

use crate::errors::{Raise, in_model_file};
use crate::frame::{Parts, Table};
use crate::values::{self, Numbers, Report};
use crate::work::{self, Stop, Threads};

/// What a model file holds. It never changes, so threads may share it. An answer is a list, with an entry for each target.
#[pyclass(frozen, module = "optrec._native")]
pub struct Models(pub Arc<optrec::Models>);

#[pymethods]
impl Models {
    #[staticmethod]
    fn fit(table: Table, mut parts: Parts, settings: &Bound<PyAny>, threads: Threads) -> PyResult<Self> {
        let (py, mut settings) = (settings.py(), values::settings(settings)?);
        parts.load(py, &mut settings.class, &table, threads)?;
        work::run(py, threads, move |stop| {
            settings.check()?;
            let samples = table.0.samples(&parts.into())?;
            drop(table);
            Ok(Self(stop.watch(|monitor| optrec::fit_each(samples, &settings, monitor))?.into()))
        })
    }

    /// Reads the bytes of a model file.
    #[new]
    fn new(py: Python, file: PyBackedBytes) -> PyResult<Self> {
        let models = work::alone(py, move || optrec_io::read_model(Cursor::new(file)))?;
        Ok(Self(models.map_err(|error| in_model_file(py, error, None))?.into()))
    }

    /// A pickle holds the model file.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        let (models, mut file) = (self.0.clone(), Vec::new());
        let written = work::alone(py, move || optrec_io::write_model(&models, &mut file).map(|()| file))?;
        let file = written.map_err(|error| in_model_file(py, error, None))?;
        let copy = |bytes: &mut [u8]| {
            bytes.copy_from_slice(&file);
            Ok(())
        };
        Ok((PyBytes::new_with(py, file.len(), copy)?,))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        let place = path.clone();
        let models = work::alone(py, move || optrec_io::load(place))?;
        Ok(Self(models.map_err(|error| in_model_file(py, error, Some(&path)))?.into()))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let (models, place) = (self.0.clone(), path.clone());
        work::alone(py, move || optrec_io::save(&models, place))?.map_err(|error| in_model_file(py, error, Some(&path)))
    }

    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Report<'py>> {
        let models = self.0.clone();
        let (summaries, words) = work::alone(py, move || {
            let summaries = models.summary();
            let words = models.in_words(&summaries);
            (summaries, words)
        })?;
        Ok((pythonize(py, &summaries)?, words))
    }

    /// The fields of each target's summary, but for the importance.
    fn facts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let models = self.0.clone();
        Ok(pythonize(py, &work::alone(py, move || Vec::from_iter(models.iter().map(Model::brief_summary)))?)?)
    }

    /// The models with the rows of this table too.
    fn updated(&self, py: Python, table: Table, threads: Threads) -> PyResult<Self> {
        let models = self.0.clone();
        work::run(py, threads, move |stop| Ok(Self(stop.watch(|monitor| models.updated(&table.0, monitor))?.into())))
    }

    /// The rows of each target that are outliers.
    fn outliers(&self) -> Vec<Vec<usize>> {
        self.0.iter().map(|model| model.outliers().to_vec()).collect()
    }

    /// How the columns of the data were read.
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.0[0].samples().schema())?)
    }

    /// How the columns of a query with no names lie.
    fn layout<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.0[0].samples().schema().layout())?)
    }

    /// What the bounds of this kind promise.
    fn bases(&self, py: Python, interval: Option<&str>) -> PyResult<Vec<String>> {
        let interval: Option<Interval> = values::parsed_if(py, interval)?;
        Ok(self.0.iter().map(|model| model.basis(interval.unwrap_or(model.default_interval())).to_string()).collect())
    }

    /// The same for the kinds of measurement in a query.
    fn bases_at(&self, py: Python, query: Table, interval: Option<&str>, threads: Threads) -> PyResult<Vec<String>> {
        let interval: Option<Interval> = values::parsed_if(py, interval)?;
        self.ask(py, query, threads, move |model, Asking { query, .. }| {
            Ok(model.basis_at(query.sites, interval.unwrap_or(model.default_interval())).to_string())
        })
    }

    /// For each model, how many rows of a query lie beyond anything that its bounds were checked on.
    fn unchecked(&self, py: Python, query: Table, threads: Threads) -> PyResult<Vec<usize>> {
        self.ask(py, query, threads, |model, Asking { query, .. }| model.unchecked(query.sites))
    }

    /// A remark on each input that has new labels in a query.
    fn new_labels(&self, py: Python, query: Table) -> PyResult<Vec<String>> {
        let mut reader = optrec::QueryReader::new(&*self.0);
        work::alone(py, move || reader.read(&query.0).map(|_| reader.new_labels()))?.map_err(|error| error.raise(py))
    }

    fn values(&self, py: Python, query: Table, threads: Threads) -> PyResult<Vec<Numbers>> {
        let models = self.0.clone();
        if models.modes().is_some() {
            return work::run(py, threads, move |_| {
                Ok(models.values(&models.read(&query.0)?)?.into_iter().map(Numbers).collect())
            });
        }
        self.ask(py, query, threads, |model, Asking { query, stop, .. }| {
            let mut columns = in_blocks(query.sites, stop, |block| Ok(vec![model.values(block)?]))?;
            model.exposed(&query, columns.remove(0).0).map(Numbers)
        })
    }

    /// A column for each input that has a slope.
    fn slopes(&self, py: Python, query: Table, threads: Threads) -> PyResult<Vec<Vec<Numbers>>> {
        self.ask(py, query, threads, |model, Asking { query, stop, .. }| {
            in_blocks(query.sites, stop, |block| model.slopes(block))?
                .into_iter()
                .map(|own| model.exposed(&query, own.0).map(Numbers))
                .collect()
        })
    }

    /// The value, the lower bound and the upper bound.
    fn bounds(
        &self,
        py: Python,
        query: Table,
        interval: Option<&str>,
        joint: bool,
        threads: Threads,
    ) -> PyResult<Vec<[Numbers; 3]>> {
        let (models, interval) = (self.0.clone(), values::parsed_if(py, interval)?);
        work::run(py, threads, move |stop| {
            let bound = if joint { optrec::Models::joint_predictions } else { optrec::Models::predictions };
            let all = stop.watch(|monitor| bound(&models, &models.read(&query.0)?, interval, monitor))?;
            Ok(all
                .into_iter()
                .map(|Predictions { value, lower, upper, .. }| [value, lower, upper].map(Numbers))
                .collect())
        })
    }

    /// A column for each draw.
    fn draws(
        &self,
        py: Python,
        query: Table,
        draws: (usize, u64),
        interval: Option<&str>,
        threads: Threads,
    ) -> PyResult<Vec<Vec<Numbers>>> {
        let interval = values::parsed_if(py, interval)?;
        self.ask(py, query, threads, move |model, Asking { query, stop, .. }| {
            let simulation = model.simulation(draws.0, draws.1)?;
            let all =
                stop.watch(|monitor| simulation.draws(Query { interval, ..query }, &mut Repeats::default(), monitor))?;
            Ok(all.into_iter().map(Numbers).collect())
        })
    }

    /// The correlations of the function's errors, row after row.
    fn correlations(&self, py: Python, query: Table, threads: Threads) -> PyResult<Vec<Numbers>> {
        self.ask(py, query, threads, |model, Asking { query, .. }| model.correlations(query.sites).map(Numbers))
    }

    /// The scores on a table that holds the targets too.
    fn score<'py>(&self, py: Python<'py>, table: Table, threads: Threads) -> PyResult<Report<'py>> {
        let scores = self.ask(py, table, threads, |model, asking| asking.scorer(model)?.finish())?;
        values::report(py, &PerTarget(scores))
    }

    fn certify<'py>(
        &self,
        py: Python<'py>,
        norm: &str,
        inflations: Numbers,
        measure: Option<Table>,
        threads: Threads,
    ) -> PyResult<Report<'py>> {
        let (models, norm) = (self.0.clone(), values::parsed(py, norm)?);
        let certificates = work::run(py, threads, move |stop| {
            let asked = measure.map(|table| models.read(&table.0)).transpose()?;
            let sites = |target: usize| asked.as_ref().map(|asked| asked.query(target, None).sites);
            stop.watch(|monitor| {
                models
                    .iter()
                    .zip(0..)
                    .map(|(model, target)| model.certify_over(sites(target), norm, &inflations.0, monitor))
                    .collect()
            })
        })?;
        values::report(py, &PerTarget(certificates))
    }

    fn holds_to(&self, py: Python, query: Table, threshold: f64, threads: Threads) -> PyResult<Vec<Numbers>> {
        self.ask(py, query, threads, move |model, Asking { query, stop, .. }| {
            stop.watch(|monitor| model.holds_to(query.sites, threshold, monitor)).map(Numbers)
        })
    }

    /// The lower and the higher witness.
    fn witnesses(&self, py: Python, query: Table, norm: &str, threads: Threads) -> PyResult<Vec<Vec<Numbers>>> {
        let norm = values::parsed(py, norm)?;
        self.ask(py, query, threads, move |model, Asking { query, stop, .. }| {
            let witnesses = stop.watch(|monitor| model.witnesses(norm, monitor))?;
            in_blocks(query.sites, stop, |block| witnesses.values(block).map(Vec::from))
        })
    }

    /// The weight of each row of the data, site after site.
    fn weights(&self, py: Python, query: Table, threads: Threads) -> PyResult<Vec<Numbers>> {
        self.ask(py, query, threads, |model, Asking { query, .. }| {
            let rows = model.weights(query.sites)?;
            memory::claim::<f64>(rows.iter().map(Vec::len).sum());
            Ok(Numbers(rows.concat()))
        })
    }

    /// One target's coefficients, and the coordinates of their centres if they have any.
    fn expansion(&self, py: Python, target: Option<String>) -> PyResult<(Numbers, Option<(Numbers, usize)>)> {
        let models = self.0.clone();
        work::run(py, work::ONE, move |_| {
            let model = models.of_target(target.as_deref())?;
            let centres = model.centres().map(|sites| (Numbers(sites.coordinates().to_vec()), sites.dimension()));
            Ok((Numbers(model.coefficients()), centres))
        })
    }
}

/// A table, as one target's model reads it.
pub struct Asking<'a> {
    frame: &'a Frame,
    pub query: Query<'a>,
    pub stop: &'a Stop,
}

impl Asking<'_> {
    /// A scorer that has seen the table, which holds the model's target too.
    pub fn scorer<'m>(&self, model: &'m Model) -> optrec::Result<Scorer<'m>> {
        let (samples, mut scorer) = (model.samples(), Scorer::new(model));
        let targets = samples.schema().numbers(self.frame, samples.target())?;
        self.stop.watch(|monitor| scorer.add(self.query, &targets, monitor)).map(|()| scorer)
    }
}

impl Models {
    /// Puts one question about a table to the model of each target.
    pub fn ask<T: Send + 'static>(
        &self,
        py: Python,
        Table(frame): Table,
        threads: Threads,
        question: impl Fn(&Model, Asking) -> optrec::Result<T> + Send + 'static,
    ) -> PyResult<Vec<T>> {
        let models = self.0.clone();
        work::run(py, threads, move |stop| {
            let asked = models.read(&frame)?;
            let asking = |target| Asking { frame: &frame, query: asked.query(target, None), stop };
            models.iter().enumerate().map(|(target, model)| question(model, asking(target))).collect()
        })
    }
}

/// Finds columns of results a block of sites at a time, so that work which takes no monitor can still be stopped.
fn in_blocks(
    sites: &Sites,
    stop: &Stop,
    answer: impl Fn(&Sites) -> optrec::Result<Vec<Vec<f64>>>,
) -> optrec::Result<Vec<Numbers>> {
    const BLOCK: usize = 1 << 16;
    let block = |first: usize| {
        stop.check()?;
        answer(&sites.select(first..sites.len().min(first + BLOCK))).map_err(|mut error| {
            if let optrec::Error::Cell { row, .. } = &mut error {
                *row += first;
            }
            error
        })
    };
    let mut columns = block(0)?;
    memory::claim::<f64>(columns.len() * sites.len());
    columns.iter_mut().for_each(|column| column.reserve_exact(sites.len() - column.len()));
    for first in (BLOCK..sites.len()).step_by(BLOCK) {
        columns.iter_mut().zip(block(first)?).for_each(|(column, more)| column.extend(more));
    }
    Ok(columns.into_iter().map(Numbers).collect())
}
