//! Proved bounds for a ball of the variation class.
//!
//! With one or two inputs each end is a convex program, whose dual weights are verified by the exact dual norm: on all
//! rows where they are few, and else on the nearest. With more inputs the weights average the nearest rows.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::averages::Around;
use super::hinges::Hinges;
use super::program::{Goal, Program};
use super::{Neurons, Scale, witness};
use crate::bounds::evidence::{Evidence, Law};
use crate::bounds::verify::{self, Band, Miss};
use crate::class::field::shortest;
use crate::class::{Aim, Prover};
use crate::numeric::rounding::{self, Enclosure, above};
use crate::numeric::tree::Tree;
use crate::space::function::{Function, Within};
use crate::space::network::NetworkSum;
use crate::{Monitor, Result, Sites, Terms};

/// The most rows for which bounds are exact. Measured: a query then takes up to about a second.
pub fn most_exact(dimension: usize) -> usize {
    match dimension {
        1 => 500,
        2 => 200,
        _ => 0,
    }
}

/// How many of the nearest rows a bound uses otherwise.
pub(super) fn neighbours(dimension: usize) -> usize {
    (16 * dimension).clamp(48, 128)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VariationBall {
    /// A fit of about the least norm, in the even scale of the data. Programs start from its neurons.
    pub flattest: NetworkSum,
}

struct VariationProver {
    evidence: Evidence,
    radius: f64,
    level: f64,
    scale: Scale,
    flattest: Neurons,
    tree: Tree,
    /// The program on all rows, if bounds are exact.
    whole: Option<Rows>,
}

/// Some rows, and the program that all queries on them start from.
struct Rows {
    data: Evidence,
    scale: Scale,
    program: Program,
    hinges: Hinges,
}

impl VariationBall {
    pub fn is_sound(&self, dimension: usize) -> bool {
        self.flattest.terms == Terms::Relu && self.flattest.is_sound(dimension)
    }

    pub fn prover(&self, evidence: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        let (scale, dimension) = (Scale::even(&evidence), evidence.sites.dimension());
        let flattest = Neurons {
            hinges: self.flattest.inner.chunks(dimension + 1).map(<[f64]>::to_vec).collect(),
            outer: self.flattest.outer.iter().map(|weight| weight / scale.unit).collect(),
            constant: scale.value(self.flattest.constant),
        };
        let whole = (evidence.len() <= most_exact(dimension)).then(|| Rows::new(evidence.clone(), radius, &flattest));
        let tree = Tree::new(&evidence.sites, &vec![1.0; dimension], 32);
        Ok(Box::new(VariationProver { evidence, radius, level, scale, flattest, tree, whole }))
    }
}

impl Rows {
    /// The weights of a confidence interval must not depend on the values, so its program sees none.
    fn new(data: Evidence, radius: f64, start: &Neurons) -> Self {
        let (mut seen, mut start) = (data.clone(), start.clone());
        if data.law == Law::Gaussian {
            (seen, start) = (data.with_values(vec![0.0; data.len()]), Neurons::default());
            seen.law = Law::Together(2.0);
        }
        let scale = Scale::even(&seen);
        let program = Program::new(&scale, &seen, Goal::Extreme(radius), &start).warmed();
        Self { hinges: program.hinges(), data, scale, program }
    }

    fn band(&self, site: &[f64], radius: f64, level: f64) -> Band {
        let probe = self.scale.sites(&Sites::from_flat(site.len(), site.to_vec()));
        let hinges = RefCell::new(self.hinges.with(&probe));
        let end = |program: &mut Program, side: f64| {
            program.aim(&probe, &[side]);
            // No monitor listens, so the solve cannot be stopped.
            let _ = program.solve(&mut hinges.borrow_mut(), Monitor::default());
            let mut weights = Vec::from_iter(program.dual().iter().map(|weight| -side * weight));
            weights[0] += 1.0 - weights.iter().sum::<f64>();
            let miss = hinges.borrow().miss(&[&weights[..], &[-1.0]].concat());
            verify::band(&self.data, &weights, Miss { norm: above(miss.norm * self.scale.length, 1), ..miss }, radius)
        };
        if self.data.law != Law::Gaussian {
            let [low, high] = [-1.0, 1.0].map(|side| end(&mut self.program.clone(), side).centre);
            return Band::certain(low.intersect(high));
        }
        let program = RefCell::new(self.program.clone());
        let at_price = |price: f64| {
            program.borrow_mut().allow(price * self.data.typical_level());
            end(&mut program.borrow_mut(), 1.0)
        };
        shortest(at_price, level)
    }
}

impl VariationProver {
    fn averaged(&self, near: Evidence, site: &[f64]) -> Band {
        let around = Around::new(near, site);
        let band = |side: f64, price: f64| {
            let weights = around.weights(side, self.radius, price);
            verify::band(&around.near, &weights, around.miss(&weights), self.radius)
        };
        let price = match self.evidence.law {
            Law::Gaussian => return shortest(|price| band(0.0, price), self.level),
            Law::Together(length) => length,
            Law::Each => 0.0,
        };
        Band::certain(band(-1.0, price).centre.intersect(band(1.0, price).centre))
    }

    fn band(&self, site: &[f64]) -> Band {
        let Self { evidence, radius, level, .. } = self;
        let mut rows =
            self.tree.nearest(site, neighbours(site.len()) * if evidence.law == Law::Gaussian { 3 } else { 1 });
        // Every hinge has a slope of 1, so the nearest row alone misses by its distance.
        let distance = rounding::length(evidence.sites.get(rows[0]).iter().zip(site).map(|(a, b)| a - b));
        let nearest = verify::band(&evidence.select(&rows[..1]), &[1.0], Miss { norm: distance, repair: 0.0 }, *radius);
        rows.sort_unstable();
        let band = match &self.whole {
            _ if distance > 1e12 * self.scale.length => nearest,
            Some(whole) => whole.band(site, *radius, *level),
            None if site.len() <= 2 => {
                Rows::new(evidence.select(&rows), *radius, &Neurons::default()).band(site, *radius, *level)
            }
            None => self.averaged(evidence.select(&rows), site),
        };
        match evidence.law {
            Law::Gaussian if band.bias.is_finite() => band,
            Law::Gaussian => nearest,
            _ => Band::certain(Enclosure::intersect(band.centre, nearest.centre)).with_own_row(evidence, site),
        }
    }
}

impl Prover for VariationProver {
    fn block_size(&self) -> usize {
        2
    }

    fn effort(&self) -> usize {
        let rows = self.evidence.len();
        match (self.evidence.sites.dimension(), &self.whole) {
            (1, Some(_)) => 100_000_000 / (5000 + 10 * rows * rows),
            (2, Some(_)) => 100_000_000 / (20_000 + 40 * rows * rows),
            (dimension, _) => 2_000_000 / (500 + dimension * dimension),
        }
        .max(100)
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        Ok(sites.iter().map(|site| self.band(site)).collect())
    }

    /// A hinge is within a quarter of a box's diagonal of its multilinear interpolant there.
    fn within(&self, cell: &[[f64; 2]]) -> Within {
        Within::Near(above(self.radius * rounding::length(cell.iter().map(|[low, high]| high - low)) / 4.0, 2))
    }

    fn witnesses(&self, aim: &Aim) -> Result<Option<[Function; 2]>> {
        witness::witnesses(&self.scale, &self.evidence, &self.flattest, self.radius, aim)
    }
}
