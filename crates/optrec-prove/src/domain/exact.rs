//! Closed forms for a Sobolev class of order 1 and exact data.
//!
//! The p-th power of the norm is at least a sum over the edges of a graph, and the data leave a spare Z of it. A query
//! may take any value that its links can reach with Z and with what the edges that they replace had used.

use std::sync::Arc;

use optrec_core::data::{Array, Sites};
use optrec_core::function::Function;
use optrec_core::numeric::norms::norm_above;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::numeric::search::minimise;

use super::Graph;
use super::sobolev::Flux;
use crate::graph::{Star, norm_below};
use crate::prover::Metric;

#[derive(Clone)]
pub struct ExactGraph {
    graph: Arc<dyn Graph>,
    values: Array,
    p: f64,
    /// What the data need of the norm.
    least: f64,
    radius: f64,
    /// Z, as a share of the radius to the power p.
    spare: f64,
}

impl ExactGraph {
    pub fn new(graph: Box<dyn Graph>, values: Array, p: f64, radius: f64) -> Self {
        Self { least: norm_below(graph.edges(), &values, p), graph: graph.into(), values, p, radius, spare: 1.0 }
            .with_radius(radius)
    }

    pub fn with_radius(&self, radius: f64) -> Self {
        let used = (self.least / radius).next_down().max(0.0);
        Self { radius, spare: (1.0 + 1e-15 - used.powf(self.p)).max(0.0), ..self.clone() }
    }

    /// The range of the values at the points of a box that each star holds for.
    pub fn ranges(&self, cell: &[[f64; 2]], flux: Option<&Flux>) -> impl Iterator<Item = Enclosure> {
        self.graph.stars(cell).into_iter().map(move |star| {
            let local = flux.zip(star.region.as_ref()).map(|(flux, region)| flux.norm_within(region, self.radius));
            star.range(&self.values, self.limit(&star, self.spare).min(local.unwrap_or(f64::INFINITY)), self.p)
        })
    }

    /// The norm that the links of a star can have with this much of the spare.
    fn limit(&self, star: &Star, spare: f64) -> f64 {
        let Self { graph, values, p, radius, .. } = self;
        let freed: f64 = star.dropped.iter().map(|&edge| (graph.edges()[edge].term(values) / radius).powf(*p)).sum();
        above(radius * (spare + freed * (1.0 + 1e-14 * p)).powf(p.recip()), 128 + star.dropped.len())
    }

    /// A bound on the L_q error on a line, by Lagrangian relaxation.
    ///
    /// A function that spends z of the spare in one gap between sites errs there by at most g(z), in the q-th power of the
    /// norm. So for every price λ ≥ 0 its whole error is at most λ·Z + Σ max (g(z) − λ·z). Integrating the half-width
    /// would spend all of Z in every gap.
    pub fn distance_bound(&self, sites: &[f64], centre: &Function, metric: &Metric) -> f64 {
        let ([low, high], count) = (metric.domain.sides()[0], sites.len());
        let ends = Vec::from_iter([low].into_iter().chain(sites.iter().copied()).chain([high]));
        let (pieces, ratio) = if count <= 200 { (64, 1.08_f64) } else { ((12_800 / count).max(6), 1.5) };
        let steps = ((100.0 * count as f64).ln() / ratio.ln()).ceil() as i32;
        let spends = Vec::from_iter((0..=steps).map(|k| self.spare * ratio.powi(k - steps)));
        let variation = centre.variation();

        // For each gap and spend, the L_q norm of the worst error there.
        let errors = parallel::map(ends.windows(2).filter(|gap| gap[0] < gap[1]), |gap| {
            let inner = (1..pieces).map(|k| (gap[0] + (gap[1] - gap[0]) * k as f64 / pieces as f64).min(gap[1]));
            let cuts = Sites::from_flat(1, [gap[0]].into_iter().chain(inner).chain([gap[1]]).collect());
            let mut parts = vec![Vec::with_capacity(pieces); spends.len()];
            for (cell, fitted) in cuts.coordinates().windows(2).zip(centre.values(&cuts).windows(2)) {
                let cell = [[cell[0], cell[1]]];
                let fitted = variation(&cell).range(|| fitted.iter().copied().map(Enclosure::exact).collect());
                let (stars, size) = (self.graph.stars(&cell), (cell[0][1] - cell[0][0]).powf(metric.exponent.recip()));
                for (parts, &spend) in parts.iter_mut().zip(&spends) {
                    let errors = stars
                        .iter()
                        .map(|star| (star.range(&self.values, self.limit(star, spend), self.p) - fitted).magnitude());
                    parts.push(size * errors.fold(0.0, f64::max));
                }
            }
            Vec::from_iter(parts.into_iter().map(|parts| norm_above(parts.into_iter(), metric.exponent)))
        });
        // Powers are taken relative to the largest, and kept from underflowing to nothing.
        let unit = errors.iter().flatten().fold(f64::MIN_POSITIVE, |unit, error| error.max(unit));
        let power = |error: &f64| (error / unit).powf(metric.exponent) + f64::MIN_POSITIVE;
        let costs = Vec::from_iter(errors.iter().map(|errors| Vec::from_iter(errors.iter().map(power))));
        // g rises, so between two spends it is at most its value at the larger, charged at the smaller.
        let bound = |price: f64| {
            let gain = |costs: &Vec<f64>| {
                costs[1..].iter().zip(&spends).map(|(cost, spend)| cost - price * spend).fold(costs[0], f64::max)
            };
            price * self.spare + costs.iter().map(gain).sum::<f64>()
        };
        let middle = (bound(0.0) / self.spare).ln().min(700.0);
        let search = || minimise(|x| bound(x.exp()), [middle - 25.0, middle], 1.0, 1e-3).exp();
        let price = if middle.is_finite() { search() } else { 0.0 };
        above(unit * (bound(price) * (1.0 + 1e-9)).powf(metric.exponent.recip()), 64)
    }
}
