//! The values nearest to the data, in weighted least squares, that have a given Hölder constant.
//!
//! The dual variables are flows from high sites to low ones. Hildreth's method (1957), over-relaxed, updates one at a
//! time, among the pairs that a search of the envelopes finds steepest. Any flows, converged or not, give a valid bound.
//! The rows of a site count as their weighted mean.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::function::envelope::{Cones, Envelope, Modulus, PACKET};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{UNIT, above};
use optrec_core::spatial::tree::Tree;
use optrec_core::{Monitor, Result};

use super::through;
use crate::evidence::Evidence;
use crate::field::DualWeights;
use crate::verify::Miss;

/// Measured: going this far past each pair's own optimum converges fastest.
const OVERSHOOT: f64 = 1.7;
/// The budget of a solve, in updates of a pair; a search counts as 300 a site. Stopping early only loosens the fit.
const MOST_WORK: usize = 600_000_000;

struct Flow {
    from: usize,
    to: usize,
    reach: f64,
    size: f64,
}

pub struct Regression<'a> {
    data: &'a Evidence,
    modulus: &'a Modulus,
    /// The different sites, and the rows and the variance of each.
    sites: Sites,
    runs: Vec<Range<usize>>,
    variances: Vec<f64>,
    tree: Arc<Tree>,
    flows: Vec<Flow>,
    constant: f64,
    centre: f64,
    /// The means less their centre, and less each one's variance times what flows out of it.
    values: Vec<f64>,
}

impl<'a> Regression<'a> {
    pub fn new(data: &'a Evidence, modulus: &'a Modulus) -> Self {
        let (weights, centre, runs) = (data.weights(), data.centre_and_unit(true).0, Vec::from_iter(data.sites.runs()));
        let pooled = |run: &Range<usize>| {
            let variance = weights[run.clone()].iter().sum::<f64>().recip();
            let (first, rest) = (data.values[run.start], run.clone().skip(1));
            (
                variance,
                first - centre + variance * rest.map(|row| weights[row] * (data.values[row] - first)).sum::<f64>(),
            )
        };
        let ((variances, values), sites) =
            (runs.iter().map(pooled).unzip(), data.sites.select(runs.iter().map(|run| run.start)));
        let tree = Cones::tree(&sites, modulus);
        Self { data, modulus, sites, runs, variances, tree, flows: Vec::new(), constant: 0.0, centre, values }
    }

    /// The regression at one constant, solved well within the tolerance of the data.
    pub fn solved(data: &'a Evidence, modulus: &'a Modulus, constant: f64, monitor: Monitor) -> Result<Self> {
        let mut regression = Self::new(data, modulus);
        regression.solve(constant, data.tolerance() / 100.0, monitor)?;
        Ok(regression)
    }

    /// A constant at which the data's whole range is spent in crossing their box.
    pub fn gentle_constant(&self) -> f64 {
        let [lows, highs] = [0, 1].map(|end| Vec::from_iter(self.data.sites.extent().iter().map(|side| side[end])));
        let reach = Modulus { outline: None, ..self.modulus.clone() }.reach(&lows, &highs);
        self.data.centre_and_unit(true).1 / if reach > 0.0 { reach } else { 1.0 }
    }

    /// Solves for a constant, starting from the last flows, until no pair is off by more than `tolerance`.
    pub fn solve(&mut self, constant: f64, tolerance: f64, monitor: Monitor) -> Result<()> {
        let (sites, mut work) = (self.sites.clone(), 0);
        self.constant = constant;
        for round in 0.. {
            monitor.report("smoothing", round, None)?;
            let mut moved = 0.0;
            for _ in 0..30 + 2 * round {
                moved = self.sweep();
                work += self.flows.len();
                if moved <= tolerance {
                    break;
                }
            }
            self.flows.retain(|flow| flow.size > 0.0);
            let mut known = HashSet::<_>::from_iter(self.flows.iter().map(|flow| [flow.from, flow.to]));
            let before = self.flows.len();
            for [from, to] in self.violated(tolerance).filter(|&pair| known.insert(pair)) {
                self.flows.push(Flow {
                    from,
                    to,
                    reach: self.modulus.reach(sites.get(from), sites.get(to)),
                    size: 0.0,
                });
            }
            work += 300 * sites.len() + 20_000;
            if (self.flows.len() == before && moved <= tolerance) || work > MOST_WORK {
                break;
            }
        }
        Ok(())
    }

    /// For each row, the pairs with it that are steepest upwards and downwards, if they are too steep. The higher is first.
    fn violated(&self, tolerance: f64) -> impl Iterator<Item = [usize; 2]> + use<> {
        let cones = Cones::new(self.tree.clone(), &self.values, &self.values);
        let limits = |row: usize| [self.values[row] + tolerance, self.values[row] - tolerance];
        let search = |rows| cones.search(self.constant, self.modulus).beyond(&self.sites, rows, limits);
        let parts = parallel::map(self.tree.order().chunks(64 * PACKET), |rows| {
            let mut pairs = Vec::new();
            for (&row, [low, high]) in rows.iter().zip(rows.chunks(PACKET).flat_map(search)) {
                pairs.extend((low.value > limits(row)[0]).then_some([low.site, row]));
                pairs.extend((high.value < limits(row)[1]).then_some([row, high.site]));
            }
            pairs
        });
        parts.into_iter().flatten()
    }

    /// Returns the largest change of a difference.
    fn sweep(&mut self) -> f64 {
        let mut moved = 0.0;
        for Flow { from, to, reach, size } in &mut self.flows {
            let excess = self.values[*from] - self.values[*to] - self.constant * *reach;
            let both = self.variances[*from] + self.variances[*to];
            let change = (OVERSHOOT * excess / both).max(-*size);
            *size += change;
            self.values[*from] -= self.variances[*from] * change;
            self.values[*to] += self.variances[*to] * change;
            moved = (change.abs() * both).max(moved);
        }
        moved
    }

    pub fn function(&self) -> Envelope {
        let values = self.values.iter().map(|value| self.centre + value).collect();
        through(&self.sites, values, self.constant, self.modulus)
    }

    /// The data less that function.
    pub fn errors(&self) -> Vec<f64> {
        self.data.errors_of(&Function::Envelope(self.function()).values(&self.data.sites))
    }

    /// What flows out of each row, as weights, and the cost of the flows, which bounds their dual norm.
    pub fn dual(&self) -> DualWeights {
        let (mut weights, mut degrees) = (vec![0.0; self.values.len()], vec![0.0; self.values.len()]);
        for flow in &self.flows {
            weights[flow.from] += flow.size;
            weights[flow.to] -= flow.size;
            degrees[flow.from] += 1.0;
            degrees[flow.to] += 1.0;
        }
        let total = |each: &dyn Fn(&Flow) -> f64| {
            above(self.flows.iter().map(|flow| flow.size * each(flow)).sum(), self.flows.len() + 2)
        };
        let repair = total(&|flow| 2.0 * UNIT * (degrees[flow.from] + degrees[flow.to]));
        // Flows among the rows of a site cost nothing. Each row gets its misfit, and the first what is left of the site's weight.
        let (precisions, mut of_rows, mut rounding) = (self.data.weights(), vec![0.0; self.data.len()], 0.0);
        for ((run, weight), value) in self.runs.iter().zip(weights).zip(&self.values) {
            of_rows[run.start] = weight;
            for row in run.clone().skip(1) {
                of_rows[row] = precisions[row] * (self.data.values[row] - self.centre - value);
                of_rows[run.start] -= of_rows[row];
                rounding += 2.0 * UNIT * of_rows[run.start].abs();
            }
        }
        let repair = above(repair + rounding, of_rows.len() + 2);
        DualWeights { weights: of_rows, miss: Miss { norm: total(&|flow| flow.reach), repair } }
    }
}
