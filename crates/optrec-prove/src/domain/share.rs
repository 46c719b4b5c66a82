//! The L_q error on a line, for a Sobolev class of order 1 and exact data.
//!
//! The p-th power of the norm is a sum over the gaps between sites, and the data leave a spare Z of it. A function that
//! spends z of that in one gap errs there by at most g(z), in the q-th power of the norm. So for every price λ ≥ 0 its
//! whole error is at most λ·Z + Σ max (g(z) − λ·z). Integrating the half-width would spend all of Z in every gap.

use optrec_core::data::Sites;
use optrec_core::function::{Function, Within};
use optrec_core::numeric::norms::norm_above;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::numeric::search::minimise;

use super::Graph;
use crate::graph::Star;
use crate::prover::Metric;

/// Exact values on a line, and the spare Z as a share of the radius to the power p.
pub struct Line<'a> {
    pub graph: &'a dyn Graph,
    pub sites: &'a [f64],
    pub values: &'a [f64],
    pub p: f64,
    pub radius: f64,
    pub spare: f64,
}

impl Line<'_> {
    pub fn distance_bound(&self, centre: &Function, metric: &Metric) -> f64 {
        let ([low, high], count) = (metric.domain.sides()[0], self.sites.len());
        let ends = Vec::from_iter([low].into_iter().chain(self.sites.iter().copied()).chain([high]));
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
                let fitted = match variation(&cell) {
                    Within::Range(range) => range,
                    Within::Near(slack) => {
                        Enclosure { low: fitted[0].min(fitted[1]), high: fitted[0].max(fitted[1]) }.widen(slack)
                    }
                };
                let stars = self.graph.stars(&cell);
                for (parts, &spend) in parts.iter_mut().zip(&spends) {
                    let error = |star: &Star| {
                        let limit = limit(self.graph, star, self.values, self.p, self.radius, spend);
                        (star.range(self.values, limit, self.p) - fitted).magnitude()
                    };
                    parts.push(
                        (cell[0][1] - cell[0][0]).powf(metric.exponent.recip())
                            * stars.iter().map(error).fold(0.0, f64::max),
                    );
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
        let price = if middle.is_finite() {
            minimise(|x| bound(x.exp()), [middle - 25.0, middle], 1.0, 1e-3).exp()
        } else {
            0.0
        };
        above(unit * (bound(price) * (1.0 + 1e-9)).powf(metric.exponent.recip()), 64)
    }
}

/// An upper bound on the norm that a star's links may have: the spare, and what the edges that it drops had spent.
pub fn limit(graph: &dyn Graph, star: &Star, values: &[f64], p: f64, radius: f64, spare: f64) -> f64 {
    let freed: f64 = star.dropped.iter().map(|&edge| (graph.edges()[edge].stretch(values) / radius).powf(p)).sum();
    above(radius * (spare + freed * (1.0 + 1e-14 * p)).powf(p.recip()), 128 + star.dropped.len())
}
