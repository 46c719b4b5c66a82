//! Verdicts, grids, pictures, reports and code of a model.

use std::path::{Path, PathBuf};

use optrec::Wanted;
use optrec::Zones;
use optrec::grid::{Grid, GridSpec, Mask, Unit};
use optrec_io::Rasters;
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
    covariates: Vec<(Option<String>, PathBuf)>,
    draws: Option<(usize, u64)>,
    crs: Option<String>,
    band: Option<String>,
    target: Option<String>,
    interval: Option<String>,
    threshold: Option<f64>,
    bounds: bool,
    gradient: bool,
    joint: bool,
}

impl Request {
    /// `path` is the file that the grid is for.
    fn read(
        self,
        py: Python,
        models: &optrec::Models,
        path: &Path,
    ) -> PyResult<(optrec::Models, GridSpec, RasterOptions)> {
        let Self { axes, shape, step, at, band, draws, threshold, bounds, gradient, joint, .. } = self;
        let rasters = rasters(py, self.covariates)?;
        let mask: Option<Mask> = match (&self.mask, &self.geojson) {
            (None, None) => None,
            (path, text) => {
                let (place, text) = (path.clone(), text.clone().unwrap_or_default());
                let read =
                    move || place.map_or_else(|| optrec_io::parse_mask(&text), |path| optrec_io::read_mask(&path));
                Some(work::alone(py, read)?.map_err(|error| in_file(py, error, path.as_deref()))?)
            }
        };
        let wanted =
            Wanted { bounds, interval: values::parsed_if(py, self.interval.as_deref())?, gradient, threshold, joint };
        let options = RasterOptions { wanted, crs: values::parsed_if(py, self.crs.as_deref())?, band };
        let options = options.beside(rasters.as_ref(), path).map_err(|error| error.raise(py))?;
        let covariates = rasters.map(|own| std::sync::Arc::new(own) as _);
        Ok((
            models.narrowed(self.target.as_deref()).map_err(|error| error.raise(py))?,
            GridSpec {
                axes,
                shape,
                step,
                domain: values::parsed_if(py, self.domain.as_deref())?,
                at,
                mask,
                covariates,
                draws,
            },
            options,
        ))
    }
}

/// Some rasters, each with the name of its band if that is given.
fn rasters(py: Python, named: Vec<(Option<String>, PathBuf)>) -> PyResult<Option<Rasters>> {
    let mut all = None::<Rasters>;
    for (name, path) in named {
        py.detach(|| all.get_or_insert_default().add(name.as_deref(), &path))
            .map_err(|error| in_file(py, error, Some(&path)))?;
    }
    Ok(all)
}

/// The name and the numbers of each result for the zones of some GeoJSON.
#[pyfunction]
pub fn over_zones(
    py: Python,
    models: &Models,
    geojson: String,
    threshold: Option<f64>,
    covariates: Vec<(Option<String>, PathBuf)>,
    threads: Threads,
) -> PyResult<Vec<(String, Numbers)>> {
    let (models, rasters) = (models.0.clone(), rasters(py, covariates)?);
    let read = work::alone(py, move || {
        let mut table = optrec_io::Table::from_reader(std::io::Cursor::new(geojson), &Default::default())?;
        let shapes = table.take_zones().ok_or_else(|| optrec::Error::Shape("this GeoJSON has no polygon".into()))?;
        Ok((shapes, optrec_io::Held::new(table)?.frame()?))
    });
    let (shapes, properties) = read?.map_err(|error| in_file(py, error, None))?;
    work::run(py, threads, move |stop| {
        let zones = Zones {
            shapes: &shapes,
            properties: &properties,
            covariates: rasters.as_ref().map(|own| own as _),
            threshold,
        };
        let columns = stop.watch(|monitor| models.over_zones(zones, monitor))?;
        Ok(models.zone_headings(threshold.is_some()).into_iter().zip(columns.into_iter().map(Numbers)).collect())
    })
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
        model.check_order()?;
        let predicted = asking.stop.watch(|monitor| model.predict_with(query, monitor))?;
        Ok((
            Numbers(predicted.verdicts(threshold)),
            asking.stop.watch(|monitor| model.chances_at(query, &predicted, threshold, monitor))?.map(Numbers),
        ))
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
    let (models, spec, RasterOptions { wanted, crs, .. }) = request.read(py, &models.0, Path::new("grid.nc"))?;
    let (description, nodes, bands) = work::run(py, threads, move |stop| {
        let grid = Grid::new(&models, &spec)?;
        let description = Description::new(&grid, &grid.headings(wanted), wanted, Crs::of(&grid, crs)?);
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
    let ((models, spec, options), place) = (request.read(py, &models.0, &path)?, path.clone());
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

pub fn write_text(py: Python, path: &Path, text: &str) -> PyResult<()> {
    py.detach(|| Output::save(path, text)).map_err(|error| in_file(py, error.into(), Some(path)))
}
