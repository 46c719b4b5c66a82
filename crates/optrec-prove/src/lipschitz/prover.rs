//! Proved bounds for a Hölder ball.
//!
//! If each error is bounded, the envelopes are the exact bounds. Otherwise the weights a ≥ 0 average nearby rows, and
//! P is the cost Σ aᵢ·|x − xᵢ|^α of moving the query to them. For Gaussian errors the best weights are of that kind.
//! For `rms` errors, the noise's ball is first shrunk about the fit, and a few rows are solved exactly.

use optrec_core::data::{Domain, QUIETEST, Sites};
use optrec_core::function::envelope::{End, Envelope, Modulus, Side};
use optrec_core::function::{Function, Within};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{self, Enclosure, UNIT, above};
use optrec_core::numeric::search::bisect;
use optrec_core::spatial::grid;
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::Class;
use optrec_core::{Monitor, Result};

use super::regression::Regression;
use super::{floors_and_ceilings, through};
use crate::bumps;
use crate::evidence::{Evidence, Law};
use crate::field::{DualWeights, Field, Premises, shortest};
use crate::graph::{self, Edge, Star};
use crate::pooled::site_means;
use crate::prover::{Metric, Prover};
use crate::verify::{self, Band, Miss};
use crate::witness::{Witness, proved_pair};

/// Measured: with `rms` noise and more rows than this, the exact program takes over ten milliseconds a query.
const FEW_ROWS: usize = 60;
/// No more rows than this are averaged. More would narrow the bounds on dense, noisy data, and slow each query.
const MOST_AVERAGED: usize = 4096;

#[derive(Debug, Clone, PartialEq)]
pub struct LipschitzBall {
    pub modulus: Modulus,
    /// The box outside which nothing is known, for the Sobolev class with p = ∞.
    pub domain: Option<Domain>,
    /// Whether the radius also bounds the function itself, as that class's full norm does.
    pub is_capped: bool,
}

struct LipschitzProver {
    ball: LipschitzBall,
    radius: f64,
    level: f64,
    evidence: Evidence,
    /// The envelopes of the data, or of the fit to them if their errors are not bounded one by one.
    envelope: Envelope,
    average: Option<Average>,
}

struct Average {
    tree: Tree,
    /// Evidence that the data imply: the fit, and how far any other function that fits can be from it.
    about_fit: Evidence,
    /// The flows between all pairs of a few rows.
    exact: Option<Field>,
}

impl LipschitzBall {
    /// That of a class whose norm is the least constant for a modulus.
    pub fn of(class: &Class, domain: &Domain) -> Option<Self> {
        let is_capped = matches!(class, Class::Sobolev(sobolev) if sobolev.is_full);
        Some(Self {
            modulus: Modulus::of(class, domain)?,
            domain: class.needs_domain().then(|| domain.without_polygon()),
            is_capped,
        })
    }

    fn contains(&self, site: &[f64]) -> bool {
        self.domain.as_ref().is_none_or(|domain| domain.contains(site))
            && self.modulus.outline.as_ref().is_none_or(|outline| outline.contains([site[0], site[1]]))
    }

    /// The function midway between the bounds, if each error is bounded.
    pub fn midway(&self, evidence: &Evidence, radius: f64) -> Envelope {
        self.capped(Envelope::new(evidence.sites.clone(), floors_and_ceilings(evidence), radius, self.modulus.clone()))
    }

    pub fn capped(&self, mut envelope: Envelope) -> Envelope {
        envelope.cap = self.is_capped.then_some(envelope.constant);
        envelope
    }

    pub fn prover(&self, rows: Evidence, radius: f64, level: f64) -> Result<Box<dyn Prover>> {
        let evidence = site_means(rows);
        let (envelope, about_fit, exact) = match evidence.law {
            Law::Together(length) => {
                let regression = Regression::solved(&evidence, &self.modulus, radius, Monitor::default())?;
                let exact = (evidence.len() <= FEW_ROWS).then(|| self.all_pairs(&evidence, length, radius));
                (self.capped(regression.function()), about_fit(&evidence, length, regression.dual(), radius), exact)
            }
            _ => (self.midway(&evidence, radius), evidence.clone(), None),
        };
        let tree = || {
            Tree::new(
                &evidence.sites,
                &Vec::from_iter((0..evidence.sites.dimension()).map(|axis| self.modulus.rate(axis))),
                16,
            )
        };
        let average = (evidence.law != Law::Each).then(|| Average { tree: tree(), about_fit, exact });
        Ok(Box::new(LipschitzProver { ball: self.clone(), radius, level, evidence, envelope, average }))
    }

    /// The flows between all pairs of rows, but for those whose constraint the noise cannot make active.
    fn all_pairs(&self, Evidence { sites, values, levels, .. }: &Evidence, length: f64, radius: f64) -> Field {
        let mut edges = Vec::new();
        for (i, j) in (0..values.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let reach = self.modulus.reach(sites.get(i), sites.get(j));
            if (values[i] - values[j]).abs() + length * levels[i].hypot(levels[j]) >= radius * reach {
                edges.push(Edge { ends: [i, j], stiffness: reach.recip() });
            }
        }
        graph::field(&edges, values.len(), f64::INFINITY)
    }
}

/// For weights b with dual norm C, and g = w − L²·b, every f of the class that fits has
/// ‖(f − g)/L‖² = ‖(f − w)/L‖² − 2·b·(w − f) + ‖L·b‖² ≤ length² − 2·(b·w − R·C) + ‖L·b‖².
fn about_fit(evidence: &Evidence, length: f64, DualWeights { weights, miss }: DualWeights, radius: f64) -> Evidence {
    let (typical, exact) = (evidence.typical_level(), Enclosure::exact);
    let b = Vec::from_iter(weights.iter().map(|weight| weight / typical / typical));
    let rescaled = |size: f64| above(size / typical / typical, 4);
    let repair = above(rescaled(miss.repair) + 3.0 * UNIT * rounding::sum_of_sizes(&b), 2);
    let reached =
        above(radius * rescaled(miss.norm) + repair * (evidence.largest_value + length * evidence.largest_level), 4);
    let rows = || evidence.values.iter().zip(evidence.levels.iter()).zip(&b);
    let pulled = rounding::length(rows().map(|((_, level), b)| level * b));
    let gained = rounding::dot(&b, &evidence.values) - exact(reached);
    let square = exact(length) * exact(length) + exact(pulled) * exact(pulled) - exact(2.0) * gained;
    let rounded = rounding::length(rows().map(|((value, level), b)| {
        if *level > 0.0 { value / level + (level * b).abs().copysign(*value) } else { 0.0 }
    }));
    let mut about = evidence.with_values(rows().map(|((value, level), b)| value - level * (level * b)).collect());
    about.law = Law::Together(above(square.high.max(0.0).sqrt() + 4.0 * UNIT * rounded, 3));
    about
}

impl LipschitzProver {
    /// An upper bound on the reach from a row to any point of a box.
    fn reach_over(&self, cell: &[[f64; 2]], row: usize) -> f64 {
        self.ball.modulus.reach_over(cell, self.evidence.sites.get(row))
    }

    /// The band of the weights that minimise Σ aᵢ·(side·valueᵢ + R·reachᵢ) + price·‖L·a‖. They come by water-filling:
    /// each is in proportion to how far its cost, in the brackets, lies under a common height.
    fn averaged(&self, average: &Average, cell: &[[f64; 2]], side: f64, price: f64) -> Band {
        let (Average { tree, about_fit, .. }, centre) = (average, grid::centre_and_reaches(cell).0);
        let (unit, mut count) = (about_fit.largest_level, 64);
        loop {
            let reached = tree.nearest(&centre, count).into_iter().map(|row| (row, self.reach_over(cell, row)));
            let (rows, reaches): (Vec<_>, Vec<_>) = reached.filter(|own| own.1.is_finite()).unzip();
            if rows.is_empty() {
                return Band::certain(Enclosure::WHOLE);
            }
            let near = about_fit.select(&rows);
            let cost = |k: usize| (side * (near.values[k] - near.values[0]) + self.radius * reaches[k]) / unit;
            let costs = Vec::from_iter((0..rows.len()).map(cost));
            let precisions =
                Vec::from_iter(near.levels.iter().map(|level| (level / unit).powi(2).max(QUIETEST).recip()));
            let lowest = costs.iter().copied().fold(f64::INFINITY, f64::min);
            let depths =
                |height: f64| costs.iter().map(move |cost| (height - (cost - lowest)).max(0.0)).zip(&precisions);
            let square = |height: f64| depths(height).map(|(depth, weight)| depth * depth * weight).sum::<f64>();
            let height = bisect(|height| square(height) > price * price, [0.0, price]);
            let mut weights = Vec::from_iter(depths(height.max(1e-300)).map(|(depth, weight)| depth * weight));
            let is_cut_short = rows.len() == count && weights[count * 3 / 4..].iter().any(|&weight| weight > 0.0);
            if is_cut_short && count < MOST_AVERAGED {
                count *= 4;
                continue;
            }
            let total: f64 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= total);
            let repair = above(2.0 * UNIT * (rows.len() + 2) as f64, 1);
            let cost = rounding::dot(&weights, &reaches).high
                + repair * reaches.iter().fold(0.0, |most, reach| reach.max(most));
            return verify::band(&near, &weights, Miss { norm: above(cost, 2), repair }, self.radius);
        }
    }

    /// `ends` holds what a search of the envelopes found at each site, if they are the bounds.
    fn bands_from(&self, sites: &Sites, ends: &[[End; 2]]) -> Vec<Band> {
        let blocks = parallel::map(parallel::ranges(sites.len(), 2048), |block| {
            let mut cell = Vec::new();
            Vec::from_iter(block.map(|i| {
                cell.clear();
                cell.extend(sites.get(i).iter().map(|&x| [x, x]));
                match ends.get(i) {
                    _ if !self.ball.contains(sites.get(i)) => Band::certain(Enclosure::WHOLE),
                    Some(&ends) => Band::certain(self.envelope.outer(&cell, ends)),
                    None => self.band(&cell),
                }
            }))
        });
        blocks.concat()
    }

    /// What holds at every point of a box, which may be a point.
    fn band(&self, cell: &[[f64; 2]]) -> Band {
        let Some(average) = &self.average else {
            return Band::certain(self.envelope.outer_within(cell));
        };
        let Law::Together(length) = average.about_fit.law else {
            return shortest(|price| self.averaged(average, cell, 0.0, price), self.level);
        };
        let [low, high] = [-1.0, 1.0].map(|side| self.averaged(average, cell, side, length).centre);
        let exact = average.exact.as_ref().and_then(|field| {
            let rows = Vec::from_iter(0..self.evidence.len());
            let links = rows.iter().map(|&row| (row, self.reach_over(cell, row).recip())).collect();
            let patch = Star { links, ..Star::default() }.patch(field.variables)?;
            let premises =
                Premises { evidence: &self.evidence, aggregate: &[], radius: self.radius, level: self.level };
            Some(field.band(&patch, &rows, &premises).centre)
        });
        Band::certain(Enclosure::common(&[low, high, exact.unwrap_or(Enclosure::WHOLE)]))
    }

    /// An envelope of the fit, once that is raised or lowered as far as `rms` noise allows: by a cone at the widest site,
    /// or evenly.
    fn moved(&self, evidence: &Evidence, metric: &Metric, side: Side) -> Function {
        let (Self { envelope, radius, ball, .. }, sign) = (self, if side == Side::Low { -1.0 } else { 1.0 });
        let fitted = Function::Envelope(envelope.clone()).values(&evidence.sites);
        let falls = Vec::from_iter(evidence.sites.iter().zip(&fitted).map(|(site, fitted)| match metric.exponent {
            f64::INFINITY => sign * fitted + radius * ball.modulus.reach(site, metric.widest),
            _ => 0.0,
        }));
        let lowest = falls.iter().copied().fold(f64::INFINITY, f64::min);
        let moved = |height: f64| {
            Vec::from_iter(fitted.iter().zip(&falls).map(|(f, fall)| f + sign * (height - (fall - lowest)).max(0.0)))
        };
        let most = 2.0 * evidence.largest_level * (evidence.len() as f64).sqrt() + 10.0 * evidence.largest_level;
        let height = bisect(|height| evidence.outside(&evidence.errors_of(&moved(height))) > 0.0, [0.0, most]);
        one_side(ball.capped(through(&evidence.sites, moved(height).into(), *radius, &ball.modulus)), side)
    }
}

impl Prover for LipschitzProver {
    fn block_size(&self) -> usize {
        self.average.as_ref().map_or(1 << 15, |average| if average.exact.is_some() { 2 } else { 64 })
    }

    fn effort(&self) -> usize {
        let usual =
            self.average.as_ref().map_or(1_000_000, |average| if average.exact.is_some() { 1500 } else { 60_000 });
        self.ball
            .modulus
            .outline
            .as_ref()
            .map_or(usual, |outline| (usual / (5 + outline.corners().len() / 40)).max(1000))
    }

    fn bands_for(&self, radius: f64, sites: &Sites) -> Option<Vec<Band>> {
        self.envelope.cones();
        let (envelope, ball, evidence) =
            (Envelope { constant: radius, ..self.envelope.clone() }, self.ball.clone(), self.evidence.clone());
        let other = Self { envelope: ball.capped(envelope), ball, radius, level: self.level, evidence, average: None };
        self.average.is_none().then(|| other.bands(sites).ok())?
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        let ends = if self.average.is_none() { self.envelope.cones().all_ends(sites) } else { Vec::new() };
        Ok(self.bands_from(sites, &ends))
    }

    fn bands_beside(&self, sites: &Sites, function: &Function) -> Result<(Vec<Band>, Vec<f64>)> {
        if self.average.is_some() || !matches!(function, Function::Envelope(envelope) if *envelope == self.envelope) {
            return Ok((self.bands(sites)?, function.values(sites)));
        }
        let ends = self.envelope.cones().all_ends(sites);
        Ok((self.bands_from(sites, &ends), ends.into_iter().map(|ends| self.envelope.value(ends)).collect()))
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        let (whole, modulus) = (self.band(cell).centre, &self.ball.modulus);
        if (whole.high - whole.low).is_finite() || modulus.outline.is_none() {
            return Within::Range(whole);
        }
        // No row reaches all of a cell that spans two parts of a polygon.
        let about = |(anchor, distance): (Vec<f64>, f64)| {
            let drift = above(self.radius * modulus.raised(distance), 2);
            self.band(&Vec::from_iter(anchor.iter().map(|&x| [x, x]))).centre.widen(drift)
        };
        Within::Range(modulus.anchors(cell).into_iter().map(about).reduce(Enclosure::hull).unwrap_or(whole))
    }

    fn mean_within(&self, cell: &[[f64; 2]]) -> Result<Enclosure> {
        Ok(if self.average.is_none() { self.envelope.outer_mean(cell) } else { self.band(cell).centre })
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        let sides = [Side::Low, Side::High];
        if self.average.is_none() {
            let witness = |side| Witness::envelope(one_side(self.envelope.clone(), side), &self.evidence);
            return Ok(Some(sides.map(witness)));
        }
        let class = Class::Lipschitz { exponent: self.ball.modulus.exponent };
        let find = |evidence: &Evidence, _| Ok(Some(sides.map(|side| self.moved(evidence, metric, side))));
        proved_pair(&self.evidence, self.radius, find, |misses| bumps::correction(&class, metric.domain, misses))
    }
}

fn one_side(mut envelope: Envelope, side: Side) -> Function {
    envelope.side = side;
    Function::Envelope(envelope)
}
