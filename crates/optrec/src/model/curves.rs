//! The answers for all the points of a curve or a field, at the cost of its modes.

use std::sync::Arc;

use optrec_core::data::{Sites, is_clean};
use optrec_core::function::formula::Modes;
use optrec_core::numeric::parallel;
use optrec_core::{Monitor, Result};
use optrec_gp::QUERY_BLOCK;

use super::{Asked, Interval, Model, Models, Predictions};
use crate::validate::{Calibrated, Combined};

/// One of those points.
struct Point<'a> {
    model: &'a Model,
    function: &'a Modes,
    calibrated: &'a Calibrated,
    deviation: &'a Combined,
}

impl<'a> Point<'a> {
    fn of(model: &'a Model) -> Option<Self> {
        let (function, calibrated) = (model.fitted().predictor.modes()?, model.calibrated()?);
        Some(Self { model, function, calibrated, deviation: calibrated.scale.deviation.combined()? })
    }
}

impl Models {
    /// The number of modes that all the targets share, if they were fitted as one curve or field.
    pub fn modes(&self) -> Option<usize> {
        self.points().map(|points| points[0].function.modes.len())
    }

    fn points(&self) -> Option<Vec<Point<'_>>> {
        let points = self.iter().map(Point::of).collect::<Option<Vec<_>>>()?;
        let is_shared = |own: &Point| {
            Arc::ptr_eq(&own.function.modes, &points[0].function.modes)
                && Arc::ptr_eq(&own.deviation.parts, &points[0].deviation.parts)
        };
        points.iter().all(is_shared).then_some(points)
    }

    /// The points, unless a query needs more than their modes can say at once.
    fn points_for(&self, sites: &Sites) -> Option<Vec<Point<'_>>> {
        let is_plain = sites.are_points() && is_clean(sites.coordinates()) && !sites.is_empty();
        self.points().filter(|_| is_plain)
    }

    /// The values of each target, times any exposure.
    ///
    /// # Errors
    /// As [`Model::values`].
    pub fn values(&self, asked: &Asked) -> Result<Vec<Vec<f64>>> {
        let sites = asked.query(0, None).sites;
        let Some(points) = self.points_for(sites) else {
            let each = self.iter().enumerate().map(|(target, model)| (model, asked.query(target, None)));
            return each.map(|(model, query)| model.exposed(&query, model.values(query.sites)?)).collect();
        };
        let scores = points[0].function.scores(sites);
        Ok(parallel::map_indices(points.len(), 64, |target| {
            let Point { function, calibrated, .. } = &points[target];
            function.values(sites, &scores).into_iter().map(|value| calibrated.link.clamp(value)).collect()
        }))
    }

    /// The values and the bounds of each target.
    ///
    /// # Errors
    /// As [`Model::predict_with`].
    pub fn predictions(&self, asked: &Asked, interval: Option<Interval>, monitor: Monitor) -> Result<Vec<Predictions>> {
        let sites = asked.query(0, None).sites;
        let Some(points) = self.points_for(sites) else {
            return self
                .iter()
                .enumerate()
                .map(|(target, model)| model.predict_with(asked.query(target, interval), monitor))
                .collect();
        };
        let parts = points[0].deviation.parts.prepared(self[0].samples())?;
        let blocks = parallel::try_map(parallel::ranges(sites.len(), QUERY_BLOCK), |block| {
            monitor.report("bounding", block.start, Some(sites.len()))?;
            Combined::of_parts(&parts, &sites.select(block))
        })?;
        let deviations = Vec::from_iter(
            (0..parts.len()).map(|part| Vec::from_iter(blocks.iter().flat_map(|own| &own[part]).copied())),
        );
        let interval = interval.unwrap_or(Interval::Measurement);
        let levels = (interval == Interval::Measurement).then(|| vec![0.0; sites.len()]);
        let scores = points[0].function.scores(sites);
        Ok(parallel::map(&points, |point| {
            let (centres, link) = (point.function.values(sites, &scores), point.calibrated.link);
            let own = point.deviation.at(&deviations, levels.as_deref(), None);
            let value = centres.iter().map(|&centre| link.clamp(centre)).collect();
            let end = |side: f64| {
                let halves = own.iter().map(|&own| point.calibrated.conformal.half_width(own));
                centres.iter().zip(halves).map(|(centre, half)| link.clamp(centre + side * half)).collect()
            };
            Predictions { lower: end(-1.0), upper: end(1.0), value, basis: point.model.basis(interval) }
        }))
    }
}
