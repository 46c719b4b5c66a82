//! Proved bounds for a ball of the variation class.
//!
//! With one or two inputs each end is a convex program, whose dual weights are verified by the exact dual norm: on all
//! rows where that is affordable, and else on those that matter most. With more inputs the weights average the nearest
//! rows.

use std::cell::RefCell;

use optrec_core::data::{Domain, Sites};
use optrec_core::function::Within;
use optrec_core::function::network::NetworkSum;
use optrec_core::numeric::quantile::folded_normal;
use optrec_core::numeric::rounding::{self, Enclosure, above};
use optrec_core::spatial::grid;
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::Class;
use optrec_core::{Monitor, Result};

use super::averages::Around;
use super::gather::Gathering;
use super::hinges::Hinges;
use super::line::Line;
use super::program::{Goal, Program};
use super::{Neurons, Scale, witness};
use crate::bumps;
use crate::evidence::{Evidence, Law};
use crate::field::shortest;
use crate::pooled::pooled;
use crate::prover::{Metric, Prover};
use crate::verify::{self, Band, Miss};
use crate::witness::{Fit, Witness, proved_pair};

/// The most sites of a program. Measured: a query then takes up to about a second.
fn most_sites(dimension: usize) -> usize {
    match dimension {
        1 => 500,
        2 => 200,
        _ => 0,
    }
}

/// On a line, errors that are not bounded one by one need a column only for each neuron. This many sites times neurons
/// take about as long.
const MOST_ENTRIES: usize = 1_000_000;
/// Random sites, of which the one at the median distance from the data counts as typical.
const TRIED: usize = 15;

/// How many of the nearest rows a bound uses otherwise.
pub(super) fn neighbours(dimension: usize) -> usize {
    (16 * dimension).clamp(48, 128)
}

/// How near proved bounds are to the narrowest that hold.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exactness {
    /// They are the narrowest, to the solver's tolerance.
    Exact,
    /// At a typical site they are this many times as far apart as two functions that fit.
    Within(f64),
    /// No two such functions were found.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub struct VariationBall {
    /// A fit of about the least norm, in the even scale of the data. Programs start from its neurons.
    pub flattest: NetworkSum,
    pub exactness: Exactness,
}

struct VariationProver {
    /// It has one row for each site, whose value may be off by `doubt`.
    evidence: Evidence,
    doubt: f64,
    radius: f64,
    level: f64,
    scale: Scale,
    flattest: Neurons,
    tree: Tree,
    method: Method,
}

enum Method {
    Line(Line),
    /// One program on all rows.
    Whole(Box<Rows>),
    /// A program on the nearest rows, on these, and on those that turn out to matter.
    Gathered(Vec<usize>),
    /// A program on the nearest rows.
    Nearest,
    Averaged,
}

/// Some rows, and the program that all queries on them start from.
struct Rows {
    data: Evidence,
    scale: Scale,
    program: Program,
    hinges: Hinges,
}

impl VariationBall {
    pub fn new(
        flattest: NetworkSum,
        evidence: &Evidence,
        radius: f64,
        level: f64,
        domain: &Domain,
        monitor: Monitor,
    ) -> Result<Self> {
        let exactness = VariationProver::new(&flattest, evidence.clone(), radius, level).exactness(domain, monitor)?;
        Ok(Self { flattest, exactness })
    }

    pub fn prover(&self, evidence: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        Ok(Box::new(VariationProver::new(&self.flattest, evidence, radius, level)))
    }
}

/// The dual weights of a program that was aimed at one probe, as weights that estimate it, with what they miss.
fn estimate(program: &Program, hinges: &Hinges, scale: &Scale, side: f64) -> (Vec<f64>, Miss) {
    let mut weights = Vec::from_iter(program.dual().iter().map(|weight| -side * weight));
    weights[0] += 1.0 - weights.iter().sum::<f64>();
    let miss = hinges.miss(&[&weights[..], &[-1.0]].concat());
    (weights, Miss { norm: above(miss.norm * scale.length, 1), ..miss })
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
}

impl VariationProver {
    fn new(flattest: &NetworkSum, rows: Evidence, radius: f64, level: f64) -> Self {
        let (scale, dimension) = (Scale::even(&rows), rows.sites.dimension());
        let (evidence, doubts) = pooled(rows);
        let doubt = doubts.into_iter().fold(0.0, f64::max);
        let flattest = Neurons {
            hinges: flattest.inner.chunks(dimension + 1).map(<[f64]>::to_vec).collect(),
            outer: flattest.outer.iter().map(|weight| weight / scale.unit).collect(),
            constant: scale.value(flattest.constant),
        };
        let tree = Tree::new(&evidence.sites, &vec![1.0; dimension], 32);
        let mut prover = Self { evidence, doubt, radius, level, scale, flattest, tree, method: Method::Nearest };
        prover.method = prover.method();
        prover
    }

    /// For Gaussian errors the choice must not depend on the values.
    fn method(&self) -> Method {
        let (data, dimension) = (&self.evidence, self.evidence.sites.dimension());
        let width = if data.law == Law::Gaussian { 1 } else { self.flattest.outer.len() };
        let is_slim = dimension == 1
            && data.law != Law::Each
            && data.len() * width <= MOST_ENTRIES
            && data.levels.iter().filter(|&&level| level == 0.0).count() <= most_sites(1);
        if let Some(line) = Line::new(data) {
            Method::Line(line)
        } else if dimension > 2 {
            Method::Averaged
        } else if data.len() <= most_sites(dimension) || is_slim {
            Method::Whole(Box::new(Rows::new(data.clone(), self.radius, &self.flattest)))
        } else if data.law == Law::Each {
            self.gathering().anchors().map_or(Method::Nearest, Method::Gathered)
        } else {
            Method::Nearest
        }
    }

    fn gathering(&self) -> Gathering<'_> {
        let (Self { scale, evidence: data, flattest: start, .. }, monitor) = (self, Monitor::default());
        Gathering { scale, data, start, most: most_sites(data.sites.dimension()), monitor }
    }

    fn verify(&self, data: &Evidence, (weights, miss): (Vec<f64>, Miss)) -> Band {
        let band = verify::band(data, &weights, miss, self.radius);
        let moved = above(self.doubt * (rounding::sum_of_sizes(&weights) + miss.repair), 2);
        Band { centre: band.centre.widen(if self.doubt == 0.0 { 0.0 } else { moved }), ..band }
    }

    fn programmed(&self, rows: &Rows, site: &Sites) -> Band {
        let probe = rows.scale.sites(site);
        let hinges = RefCell::new(rows.hinges.with(&probe));
        let end = |program: &mut Program, side: f64| {
            program.aim(&probe, &[side]);
            // No monitor listens, so the solve cannot be stopped.
            let _ = program.solve(&mut hinges.borrow_mut(), Monitor::default());
            self.verify(&rows.data, estimate(program, &hinges.borrow(), &rows.scale, side))
        };
        if rows.data.law != Law::Gaussian {
            let [low, high] = [-1.0, 1.0].map(|side| end(&mut rows.program.clone(), side).centre);
            return Band::certain(low.intersect(high));
        }
        let program = RefCell::new(rows.program.clone());
        let at_price = |price: f64| {
            program.borrow_mut().allow(price * rows.data.typical_level());
            end(&mut program.borrow_mut(), 1.0)
        };
        shortest(at_price, self.level)
    }

    fn gathered(&self, rows: Vec<usize>, site: &Sites) -> Band {
        let (probe, goal) = (self.scale.sites(site), Goal::Extreme(self.radius));
        let [low, high] = [-1.0, 1.0].map(|side| {
            self.gathering().solve(goal, rows.clone(), &probe, &[side]).map_or(Enclosure::WHOLE, |found| {
                let weights = estimate(&found.program, &found.hinges, &self.scale, side);
                self.verify(&self.evidence.select(&found.rows), weights).centre
            })
        });
        Band::certain(low.intersect(high))
    }

    fn averaged(&self, near: Evidence, site: &[f64]) -> Band {
        let around = Around::new(near, site);
        let band = |side: f64, price: f64| {
            let weights = around.weights(side, self.radius, price);
            let miss = around.miss(&weights);
            self.verify(&around.near, (weights, miss))
        };
        let price = match self.evidence.law {
            Law::Gaussian => return shortest(|price| band(0.0, price), self.level),
            Law::Together(length) => length,
            Law::Each => 0.0,
        };
        Band::certain(band(-1.0, price).centre.intersect(band(1.0, price).centre))
    }

    fn distance(&self, row: usize, site: &[f64]) -> f64 {
        rounding::length(self.evidence.sites.get(row).iter().zip(site).map(|(a, b)| a - b))
    }

    fn band(&self, site: &[f64]) -> Band {
        let (Self { evidence, radius, .. }, probe) = (self, Sites::from_flat(site.len(), site.to_vec()));
        let mut rows =
            self.tree.nearest(site, neighbours(site.len()) * if evidence.law == Law::Gaussian { 3 } else { 1 });
        // Every hinge has a slope of 1, so the nearest row alone misses by its distance.
        let distance = self.distance(rows[0], site);
        let nearest = self.verify(&evidence.select(&rows[..1]), (vec![1.0], Miss { norm: distance, repair: 0.0 }));
        rows.sort_unstable();
        let band = match &self.method {
            Method::Line(line) => Band::certain(line.narrow(site[0], nearest.centre, *radius)),
            _ if distance > 1e12 * self.scale.length => nearest,
            Method::Whole(whole) => self.programmed(whole, &probe),
            Method::Gathered(anchors) => self.gathered([&rows[..], anchors].concat(), &probe),
            Method::Nearest => {
                self.programmed(&Rows::new(evidence.select(&rows), *radius, &Neurons::default()), &probe)
            }
            Method::Averaged => self.averaged(evidence.select(&rows), site),
        };
        match evidence.law {
            Law::Gaussian if band.bias.is_finite() => band,
            Law::Gaussian => nearest,
            _ => Band::certain(Enclosure::intersect(band.centre, nearest.centre)).with_own_row(evidence, site),
        }
    }

    /// Compares the bounds at a typical site with two functions that fit.
    ///
    /// For Gaussian errors those are ±g, with g as large there as it can be if its values over their levels are no longer
    /// than the one-sided quantile z. Any weights have bias + z·spread ≥ g, and their interval is no shorter than that.
    fn exactness(&self, domain: &Domain, monitor: Monitor) -> Result<Exactness> {
        if matches!(self.method, Method::Line(_) | Method::Whole(_)) {
            return Ok(Exactness::Exact);
        }
        monitor.report("measuring the bounds", 0, None)?;
        let tried = grid::uniform(domain, TRIED, 0, "typical");
        let mut sites =
            Vec::from_iter(tried.iter().map(|site| (self.distance(self.tree.nearest(site, 1)[0], site), site)));
        sites.sort_by(|a, b| a.0.total_cmp(&b.0));
        let widest = sites[TRIED / 2].1;
        let (bounds, metric) =
            (self.band(widest).ends(0.0, self.level), Metric { exponent: f64::INFINITY, domain, widest });
        let pair = if self.evidence.law == Law::Gaussian {
            let law = Law::Together((folded_normal(40.0, 1.0, self.level) - 40.0).max(1e-6));
            let data = Evidence { law, ..self.evidence.with_values(vec![0.0; self.evidence.len()]) };
            let (scale, start) = (&Scale::even(&data), &Neurons::default());
            witness::witnesses(
                &Gathering { scale, data: &data, start, most: 0, monitor },
                self.radius,
                &metric,
                bounds,
            )?
        } else {
            witness::witnesses(&Gathering { monitor, ..self.gathering() }, self.radius, &metric, bounds)?
        };
        let site = Sites::from_flat(widest.len(), widest.to_vec());
        let ratio = pair.map(|[low, high]| (bounds.high - bounds.low) / (high.values(&site)[0] - low.values(&site)[0]));
        Ok(ratio
            .filter(|ratio| (0.0..1e12).contains(ratio))
            .map_or(Exactness::Unknown, |r| Exactness::Within(r.max(1.0))))
    }
}

impl Prover for VariationProver {
    fn block_size(&self) -> usize {
        if let Method::Line(_) = self.method { 256 } else { 2 }
    }

    fn effort(&self) -> usize {
        let rows = self.evidence.len();
        match (self.evidence.sites.dimension(), &self.method) {
            (_, Method::Line(_)) => 100_000,
            (1, Method::Gathered(_)) => 500,
            (_, Method::Gathered(_)) => 100,
            (1, Method::Whole(_)) => 100_000_000 / (5000 + 10 * rows * rows.min(500)),
            (2, Method::Whole(_)) => 100_000_000 / (20_000 + 40 * rows * rows),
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

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        // They start from the flattest fit, which needs all the noise.
        let bounds = self.band(metric.widest).centre;
        let find = |_: &Evidence, radius: f64| witness::witnesses(&self.gathering(), radius, metric, bounds);
        if let (Method::Line(line), f64::INFINITY) = (&self.method, metric.exponent)
            && let Some(pair) = find(&self.evidence, self.radius)?
        {
            let peak = Sites::from_flat(1, metric.widest.to_vec());
            if pair.iter().all(|function| line.reaches([metric.widest[0], function.values(&peak)[0]], self.radius)) {
                return Ok(Some(pair.map(|function| Witness { function, fit: Fit::Proved(0.0) })));
            }
        }
        proved_pair(&self.evidence, self.radius, find, |misses| {
            bumps::correction(&Class::Variation, metric.domain, misses)
        })
    }
}
