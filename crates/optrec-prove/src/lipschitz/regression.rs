//! The values nearest to the data, in weighted least squares, that have a given Hölder constant.
//!
//! The dual variables are flows from high sites to low ones. Hildreth's method mends one pair at a time, over the pairs
//! that a search of the envelopes finds to be steepest. Any flows, converged or not, give a valid dual bound.

use std::collections::HashSet;
use std::sync::Arc;

use optrec_core::data::Array;
use optrec_core::function::envelope::{Cones, Envelope, PACKET};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{UNIT, above};
use optrec_core::spatial::tree::Tree;
use optrec_core::{Monitor, Result};

use super::reach;
use crate::evidence::Evidence;
use crate::verify::Miss;

/// Measured: going this far past each pair's own optimum converges fastest.
const OVERSHOOT: f64 = 1.7;
/// The search stops after about this many updates of a pair, or searches at 300 updates each.
const MOST_WORK: usize = 600_000_000;

struct Flow {
    from: usize,
    to: usize,
    reach: f64,
    size: f64,
}

pub struct Regression<'a> {
    data: &'a Evidence,
    exponent: f64,
    variances: Vec<f64>,
    tree: Arc<Tree>,
    flows: Vec<Flow>,
    constant: f64,
    centre: f64,
    /// The data less their centre, and less each row's variance times what flows out of it.
    values: Vec<f64>,
}

impl<'a> Regression<'a> {
    pub fn new(data: &'a Evidence, exponent: f64) -> Self {
        let (variances, centre) = (data.weights().into_iter().map(f64::recip).collect(), data.centre_and_unit(true).0);
        Self {
            data,
            exponent,
            variances,
            tree: Cones::tree(&data.sites),
            flows: Vec::new(),
            constant: 0.0,
            centre,
            values: data.values.iter().map(|value| value - centre).collect(),
        }
    }

    /// A constant at which the data's whole range is spent in crossing their box.
    pub fn gentle_constant(&self) -> f64 {
        let [lows, highs] = [0, 1].map(|end| Vec::from_iter(self.data.sites.extent().iter().map(|side| side[end])));
        let reach = reach(&lows, &highs, self.exponent);
        self.data.centre_and_unit(true).1 / if reach > 0.0 { reach } else { 1.0 }
    }

    /// Solves for a constant, starting from the last flows, until no pair is off by more than `tolerance`.
    pub fn solve(&mut self, constant: f64, tolerance: f64, monitor: Monitor) -> Result<()> {
        let (sites, mut work) = (&self.data.sites, 0);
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
            let cones = Cones::new(self.tree.clone(), &self.values, &self.values);
            let steepest = parallel::map(self.tree.order().chunks(64 * PACKET), |rows| {
                let limits = |row: usize| [self.values[row] + tolerance, self.values[row] - tolerance];
                let ends = rows
                    .chunks(PACKET)
                    .flat_map(|rows| cones.search(constant, self.exponent).beyond(sites, rows, limits));
                let pairs = rows.iter().zip(ends).flat_map(|(&row, [low, high])| {
                    [
                        (low.value > limits(row)[0]).then_some((low.site, row)),
                        (high.value < limits(row)[1]).then_some((row, high.site)),
                    ]
                });
                Vec::from_iter(pairs)
            });
            let (mut known, before) =
                (HashSet::<_>::from_iter(self.flows.iter().map(|flow| (flow.from, flow.to))), self.flows.len());
            let new = steepest.into_iter().flatten().flatten().filter(|&pair| known.insert(pair));
            self.flows.extend(new.map(|(from, to)| Flow {
                from,
                to,
                reach: reach(sites.get(from), sites.get(to), self.exponent),
                size: 0.0,
            }));
            work += 300 * sites.len() + 20_000;
            if (self.flows.len() == before && moved <= tolerance) || work > MOST_WORK {
                break;
            }
        }
        Ok(())
    }

    /// Returns the largest change of a difference.
    fn sweep(&mut self) -> f64 {
        let mut moved = 0.0;
        for Flow { from, to, reach, size } in &mut self.flows {
            let (excess, both) = (
                self.values[*from] - self.values[*to] - self.constant * *reach,
                self.variances[*from] + self.variances[*to],
            );
            let change = (OVERSHOOT * excess / both).max(-*size);
            *size += change;
            self.values[*from] -= self.variances[*from] * change;
            self.values[*to] += self.variances[*to] * change;
            moved = (change.abs() * both).max(moved);
        }
        moved
    }

    /// The function midway between the envelopes of the values. It has the constant even if they have not.
    pub fn function(&self) -> Envelope {
        let values = Array::from_iter(self.values.iter().map(|value| self.centre + value));
        Envelope::new(self.data.sites.clone(), [values.clone(), values], self.constant, self.exponent)
    }

    /// What flows out of each row, as weights, and the cost of the flows, which bounds their dual norm.
    pub fn dual(&self) -> (Vec<f64>, Miss) {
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
        (
            weights,
            Miss {
                norm: total(&|flow| flow.reach),
                repair: total(&|flow| 2.0 * UNIT * (degrees[flow.from] + degrees[flow.to])),
            },
        )
    }
}
