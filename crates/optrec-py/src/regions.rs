//! A fit by regions, whose pieces Python hands to other processes.

use std::sync::Arc;

use optrec::{Column, Model, Piece, Sites};
use pyo3::prelude::*;
use pythonize::pythonize;

use crate::frame::{Parts, Table};
use crate::model::Models;
use crate::values::{self, Numbers};
use crate::work::{self, Threads};

/// A piece as values that can be pickled: its dimension, coordinates, target, levels and settings.
type Plain<'py> = (usize, Numbers, (String, Numbers), Option<(String, Numbers)>, Bound<'py, PyAny>, Option<usize>);

/// The samples of each target, cut into regions.
#[pyclass(frozen, module = "optrec._native")]
pub struct Regions(Arc<Vec<optrec::Regions>>);

#[pymethods]
impl Regions {
    #[new]
    fn new(table: Table, parts: Parts, settings: &Bound<PyAny>, rows: usize, threads: Threads) -> PyResult<Self> {
        let (py, settings) = (settings.py(), values::settings(settings)?);
        work::run(py, threads, move |_| {
            let each = table.0.samples(&parts.into())?.into_iter();
            Ok(Self(Arc::new(
                each.map(|samples| optrec::Regions::new(samples, &settings, rows)).collect::<Result<_, _>>()?,
            )))
        })
    }

    /// For each target, the piece of each region.
    fn pieces<'py>(&self, py: Python<'py>) -> PyResult<Vec<Vec<Plain<'py>>>> {
        let column = |Column { name, values }| (name, Numbers(values.to_vec()));
        let plain = |Piece { sites, target, levels, settings, shared_from }| {
            let coordinates = Numbers(sites.coordinates().to_vec());
            Ok((
                sites.dimension(),
                coordinates,
                column(target),
                levels.map(column),
                pythonize(py, &settings)?,
                shared_from,
            ))
        };
        let piece = |target: usize, region: usize| {
            let all = self.0.clone();
            plain(work::alone(py, move || all[target].piece(region))?)
        };
        let of_target = |target: usize| (0..self.0[target].count()).map(|region| piece(target, region)).collect();
        (0..self.0.len()).map(of_target).collect()
    }

    #[staticmethod]
    fn fit(py: Python, piece: Plain, threads: Threads) -> PyResult<Models> {
        let (dimension, coordinates, target, levels, settings, shared_from) = piece;
        let (settings, column) =
            (values::settings(&settings)?, |(name, Numbers(values)): (String, _)| Column::new(name, values));
        work::run(py, threads, move |stop| {
            let sites = Sites::new(dimension, coordinates.0)?;
            let piece = Piece { sites, target: column(target), levels: levels.map(column), settings, shared_from };
            Ok(Models(Arc::new(stop.watch(|monitor| piece.fit(monitor))?.into())))
        })
    }

    /// One model for each target, from what [`Regions::fit`] made of its pieces.
    fn join(&self, py: Python, fitted: Vec<Vec<PyRef<Models>>>, threads: Threads) -> PyResult<Models> {
        let models =
            |pieces: &Vec<PyRef<Models>>| Vec::<Model>::from_iter(pieces.iter().map(|piece| piece.0[0].clone()));
        let (regions, fitted) = (self.0.clone(), Vec::from_iter(fitted.iter().map(models)));
        work::run(py, threads, move |stop| {
            let joined = regions
                .iter()
                .zip(&fitted)
                .map(|(regions, models)| stop.watch(|monitor| regions.join(models, monitor)));
            Ok(Models(Arc::new(joined.collect::<optrec::Result<Vec<_>>>()?.try_into()?)))
        })
    }
}
