//! Verdicts, grids, pictures, reports and code of a model.

use std::path::{Path, PathBuf};

use optrec::Wanted;
use optrec::grid::{Grid, GridSpec, Mask, Unit};
use optrec_io::{Crs, Description, Output, Raster, RasterOptions};
use optrec_report::{Picture, Sources, Test};
use pyo3::prelude::*;
use pythonize::pythonize;

use crate::errors::{Raise, in_file};
use crate::frame::Table;
use crate::model::Models;
use crate::values::{self, Numbers};
use crate::work::{self, Threads};

/// The flags of `optrec grid`. A mask is the word `hull`, the text of some GeoJSON, or a path.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    axes: Vec<String>,
    shape: Vec<usize>,
    step: Vec<f64>,
    domain: Option<String>,
    at: Vec<(String, String)>,
    mask: Option<PathBuf>,
    geojson: Option<String>,
    crs: Option<String>,
    band: Option<String>,
    target: Option<String>,
    interval: Option<String>,
    threshold: Option<f64>,
    bounds: bool,
    gradient: bool,
}

impl Request {
    fn read(self, py: Python, models: &optrec::Models) -> PyResult<(optrec::Models, GridSpec, RasterOptions)> {
        let Self { axes, shape, step, at, band, threshold, bounds, gradient, .. } = self;
        let mask: Option<Mask> = match (&self.mask, &self.geojson) {
            (None, None) => None,
            (path, text) => {
                let (place, text) = (path.clone(), text.clone().unwrap_or_default());
                let read =
                    move || place.map_or_else(|| optrec_io::parse_mask(&text), |path| optrec_io::read_mask(&path));
                Some(work::alone(py, read)?.map_err(|error| in_file(py, error, path.as_deref()))?)
            }
        };
        let wanted = Wanted { bounds, interval: values::parsed_if(py, self.interval.as_deref())?, gradient, threshold };
        Ok((
            models.narrowed(self.target.as_deref()).map_err(|error| error.raise(py))?,
            GridSpec { axes, shape, step, domain: values::parsed_if(py, self.domain.as_deref())?, at, mask },
            RasterOptions { wanted, crs: values::parsed_if(py, self.crs.as_deref())?, band },
        ))
    }
}

/// The verdicts of each target as codes, and its chances if it has any.
#[pyfunction]
pub fn judge(
    py: Python,
    models: &Models,
    query: Table,
    threshold: f64,
    interval: Option<&str>,
    threads: Threads,
) -> PyResult<Vec<(Numbers, Option<Numbers>)>> {
    let interval = values::parsed_if(py, interval)?;
    models.ask(py, query, threads, move |model, asking| {
        let query = optrec::Query { interval, ..asking.query };
        let predicted = asking.stop.watch(|monitor| model.predict_with(query, monitor))?;
        Ok((Numbers(predicted.verdicts(threshold)), model.chances_above(&predicted, threshold).map(Numbers)))
    })
}

/// The nodes of an axis, and whether they are days.
type Nodes = (Numbers, bool);

/// What a grid says of itself, the nodes of each axis, and each band.
#[pyfunction]
pub fn grid<'py>(
    py: Python<'py>,
    models: &Models,
    request: Request,
    threads: Threads,
) -> PyResult<(Bound<'py, PyAny>, Vec<Nodes>, Vec<Numbers>)> {
    let (models, spec, RasterOptions { wanted, crs, .. }) = request.read(py, &models.0)?;
    let (description, nodes, bands) = work::run(py, threads, move |stop| {
        let grid = Grid::new(&models, &spec)?;
        let description = Description::new(&grid, &models.headings(wanted), wanted, Crs::of(&grid, crs)?);
        let nodes = grid.axes().iter().enumerate().map(|(axis, along)| {
            (Numbers((0..along.count).map(|index| grid.coordinate(axis, index)).collect()), along.unit == Unit::Days)
        });
        Ok((description, nodes.collect(), stop.watch(|monitor| grid.all_results(wanted, monitor))?))
    })?;
    Ok((pythonize(py, &description)?, nodes, bands.into_iter().map(Numbers).collect()))
}

/// Writes a grid, and returns the remarks on what its form could not hold.
#[pyfunction]
pub fn write_grid(
    py: Python,
    models: &Models,
    path: PathBuf,
    request: Request,
    threads: Threads,
) -> PyResult<Vec<String>> {
    let ((models, spec, options), place) = (request.read(py, &models.0)?, path.clone());
    let written = work::run(py, threads, move |stop| {
        let grid = Grid::new(&models, &spec)?;
        let raster = Raster::new(&grid, &place, &options)?;
        Ok(stop.watch(|monitor| raster.save(monitor, |_| {})))
    });
    Ok(written?.map_err(|error| in_file(py, error, Some(&path)))?.losses)
}

/// The numbers of one target's main picture.
#[pyfunction]
pub fn picture<'py>(
    py: Python<'py>,
    models: &Models,
    target: Option<String>,
    threads: Threads,
) -> PyResult<Bound<'py, PyAny>> {
    let models = models.0.clone();
    let picture = work::run(py, threads, move |stop| {
        stop.watch(|monitor| Picture::of(models.of_target(target.as_deref())?, monitor))
    });
    Ok(pythonize(py, &picture?)?)
}

/// Writes the report, with scores if there is a table that holds the targets too.
#[pyfunction]
pub fn write_report(py: Python, models: &Models, path: PathBuf, test: Option<Table>, threads: Threads) -> PyResult<()> {
    let sources = Sources { model: None, test: test.as_ref().map(|_| "TEST".into()) };
    let tests = test.map(|table| models.ask(py, table, threads, |model, asking| Test::of(asking.scorer(model)?)));
    let (tests, models) = (tests.transpose()?.unwrap_or_default(), models.0.clone());
    let page = work::run(py, threads, move |stop| {
        stop.watch(|monitor| optrec_report::page(&models, &tests, &sources, monitor))
    });
    write_text(py, &path, &page?)
}

/// Writes one target's model as C.
#[pyfunction]
pub fn export(
    py: Python,
    models: &Models,
    path: PathBuf,
    prefix: String,
    bounds: bool,
    target: Option<String>,
    threads: Threads,
) -> PyResult<()> {
    let models = models.0.clone();
    let code = work::run(py, threads, move |stop| {
        stop.watch(|monitor| models.of_target(target.as_deref())?.to_c(&prefix, bounds, monitor))
    });
    write_text(py, &path, &code?)
}

fn write_text(py: Python, path: &Path, text: &str) -> PyResult<()> {
    py.detach(|| Output::save(path, text)).map_err(|error| in_file(py, error.into(), Some(path)))
}
