//! Proved bounds for a ball of the variation class.
//!
//! With one or two inputs each end is a convex program, whose dual weights are verified by the exact dual norm: on all
//! rows where that is affordable, and else on those that matter most. With more inputs the weights average the nearest
//! rows.

use optrec_core::data::{Domain, Sites};
use optrec_core::function::Within;
use optrec_core::function::network::NetworkSum;
use optrec_core::numeric::quantile::folded_normal;
use optrec_core::numeric::rounding::{self, Enclosure, above};
use optrec_core::spatial::grid;
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::Class;
use optrec_core::{Monitor, Result};

use super::jensen::Neighbourhood;
use super::line::Line;
use super::program::{Goal, Program};
use super::row_generation::RowGeneration;
use super::{Neurons, Scale, witness};
use crate::bumps;
use crate::evidence::{Evidence, Law};
use crate::field::{DualWeights, shortest};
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

/// On a line, errors that are not bounded one by one need a column only for each neuron. A program with this many sites
/// times neurons takes about as long as one of [`most_sites`].
const MOST_ENTRIES: usize = 1_000_000;
/// Random sites, of which the one at the median distance from the data counts as typical. A rough median is enough.
const TRIED: usize = 15;

/// How many of the nearest rows a local bound uses. More narrow it a little, at a cost in proportion or worse.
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
    /// A fit of about the least norm, in the isotropic scale of the data. Programs start from its neurons.
    pub flattest: NetworkSum,
    pub exactness: Exactness,
}

struct VariationProver {
    /// It has one row for each site, whose value may be off by `mean_error`.
    evidence: Evidence,
    mean_error: f64,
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
    Whole(Box<Program>),
    /// A program on the nearest rows, on these, and on those that turn out to matter.
    Generated(Vec<usize>),
    /// A program on the nearest rows.
    Nearest,
    Averaged,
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

/// The program that all queries on these rows start from. The weights of a confidence interval must not depend on the
/// values, so for Gaussian errors it sees none.
fn extreme_program(data: &Evidence, radius: f64, start: &Neurons) -> Program {
    if data.law == Law::Gaussian {
        let zeros = Evidence { law: Law::Together(2.0), ..data.with_values(vec![0.0; data.len()]) };
        return extreme_program(&zeros, radius, &Neurons::default());
    }
    Program::new(&Scale::isotropic(data), data, Goal::Extreme(radius), start).warmed()
}

impl VariationProver {
    fn new(flattest: &NetworkSum, rows: Evidence, radius: f64, level: f64) -> Self {
        let (scale, dimension) = (Scale::isotropic(&rows), rows.sites.dimension());
        let (evidence, mean_errors) = pooled(rows);
        let mean_error = mean_errors.into_iter().fold(0.0, f64::max);
        let flattest = Neurons {
            hinges: flattest.inner.chunks(dimension + 1).map(<[f64]>::to_vec).collect(),
            outer: flattest.outer.iter().map(|weight| weight / scale.unit).collect(),
            constant: scale.value(flattest.constant),
        };
        let tree = Tree::new(&evidence.sites, &vec![1.0; dimension], 32);
        let mut prover = Self { evidence, mean_error, radius, level, scale, flattest, tree, method: Method::Nearest };
        prover.method = prover.method();
        prover
    }

    /// For Gaussian errors the choice must not depend on the values.
    fn method(&self) -> Method {
        let (data, dimension) = (&self.evidence, self.evidence.sites.dimension());
        let width = if data.law == Law::Gaussian { 1 } else { self.flattest.width() };
        let is_narrow = dimension == 1
            && data.law != Law::Each
            && data.len() * width <= MOST_ENTRIES
            && data.levels.iter().filter(|&&level| level == 0.0).count() <= most_sites(1);
        if let Some(line) = Line::new(data) {
            Method::Line(line)
        } else if dimension > 2 {
            Method::Averaged
        } else if data.len() <= most_sites(dimension) || is_narrow {
            Method::Whole(Box::new(extreme_program(data, self.radius, &self.flattest)))
        } else if data.law == Law::Each {
            self.generation().binding_rows().map_or(Method::Nearest, Method::Generated)
        } else {
            Method::Nearest
        }
    }

    fn generation(&self) -> RowGeneration<'_> {
        let (Self { scale, evidence: data, flattest: start, .. }, monitor) = (self, Monitor::default());
        RowGeneration { scale, data, start, most: most_sites(data.sites.dimension()), monitor }
    }

    fn verify(&self, data: &Evidence, DualWeights { weights, miss }: DualWeights) -> Band {
        let band = verify::band(data, &weights, miss, self.radius);
        let moved = above(self.mean_error * (rounding::sum_of_sizes(&weights) + miss.repair), 2);
        Band { centre: band.centre.widen(if self.mean_error == 0.0 { 0.0 } else { moved }), ..band }
    }

    fn by_program(&self, data: &Evidence, start: &Program, site: &Sites) -> Band {
        let end = |program: &mut Program| {
            // No monitor listens, so the solve cannot be stopped.
            let _ = program.solve(Monitor::default());
            self.verify(data, program.estimator())
        };
        if data.law != Law::Gaussian {
            let [low, high] = [-1.0, 1.0].map(|side| end(&mut start.clone().aimed(site, &[side])).centre);
            return Band::certain(low.intersect(high));
        }
        let mut program = start.clone().aimed(site, &[1.0]);
        let at_price = |price: f64| {
            program.allow(price * data.typical_level());
            end(&mut program)
        };
        shortest(at_price, self.level)
    }

    fn by_row_generation(&self, rows: Vec<usize>, site: &Sites) -> Band {
        let [low, high] = [-1.0, 1.0].map(|side| {
            match self.generation().solve(Goal::Extreme(self.radius), rows.clone(), |start| start.aimed(site, &[side]))
            {
                Ok(found) => self.verify(&self.evidence.select(&found.rows), found.program.estimator()).centre,
                Err(_) => Enclosure::WHOLE,
            }
        });
        Band::certain(low.intersect(high))
    }

    fn by_average(&self, near: Evidence, site: &[f64]) -> Band {
        let nearby = Neighbourhood::new(near, site);
        let band = |side: f64, price: f64| {
            let weights = nearby.weights(side, self.radius, price);
            self.verify(&nearby.near, DualWeights { miss: nearby.miss(&weights), weights })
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
        let miss = Miss { norm: self.distance(rows[0], site), repair: 0.0 };
        let nearest = self.verify(&evidence.select(&rows[..1]), DualWeights { weights: vec![1.0], miss });
        rows.sort_unstable();
        let band = match &self.method {
            Method::Line(line) => Band::certain(line.narrow(site[0], nearest.centre, *radius)),
            _ if miss.norm > 1e12 * self.scale.length => nearest,
            Method::Whole(whole) => self.by_program(evidence, whole, &probe),
            Method::Generated(binding_rows) => self.by_row_generation([&rows[..], binding_rows].concat(), &probe),
            Method::Nearest => {
                let near = evidence.select(&rows);
                self.by_program(&near, &extreme_program(&near, *radius, &Neurons::default()), &probe)
            }
            Method::Averaged => self.by_average(evidence.select(&rows), site),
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
        let (bounds, metric) = (
            self.band(widest).ends(0.0, self.level),
            Metric { exponent: f64::INFINITY, domain, measure: None, widest },
        );
        let pair = if self.evidence.law == Law::Gaussian {
            let law = Law::Together((folded_normal(40.0, 1.0, self.level) - 40.0).max(1e-6));
            let data = Evidence { law, ..self.evidence.with_values(vec![0.0; self.evidence.len()]) };
            let (scale, start) = (&Scale::isotropic(&data), &Neurons::default());
            witness::witnesses(
                &RowGeneration { scale, data: &data, start, most: 0, monitor },
                self.radius,
                &metric,
                bounds,
            )?
        } else {
            witness::witnesses(&RowGeneration { monitor, ..self.generation() }, self.radius, &metric, bounds)?
        };
        let site = Sites::from_flat(widest.len(), widest.to_vec());
        let ratio = pair.map(|[low, high]| (bounds.high - bounds.low) / (high.values(&site)[0] - low.values(&site)[0]));
        let ratio = ratio.filter(|ratio| (0.0..1e12).contains(ratio));
        Ok(ratio.map_or(Exactness::Unknown, |ratio| Exactness::Within(ratio.max(1.0))))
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
            (1, Method::Generated(_)) => 500,
            (_, Method::Generated(_)) => 100,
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
        let find = |_: &Evidence, radius: f64| witness::witnesses(&self.generation(), radius, metric, bounds);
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
