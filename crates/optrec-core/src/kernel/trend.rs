//! Polynomials of degree at most one, centred and scaled to the data.

use optrec_dense::Matrix;

use super::Kernel;
use crate::data::{Functional, Kind, Sites};
use crate::numeric::repair::anchors;
use crate::spec::Trend;

/// A basis of a trend: 1, then (x − centre)/reach for each input. It lies within about ±1 on the data.
///
/// An input that never varies has no reach. Its term is 0 at that one value and 1 elsewhere, so it vanishes on the
/// data and marks the queries about which they say nothing.
#[derive(Debug, Clone)]
pub struct Monomials {
    trend: Trend,
    centres: Vec<f64>,
    reaches: Vec<f64>,
}

impl Monomials {
    pub fn new(trend: Trend, extent: &[[f64; 2]]) -> Self {
        let (centres, reaches) = extent.iter().map(|&[low, high]| (low.midpoint(high), high - low)).unzip();
        Self { trend, centres, reaches }
    }

    pub fn count(&self) -> usize {
        match self.trend {
            Trend::None => 0,
            Trend::Constant => 1,
            Trend::Linear => 1 + self.centres.len(),
        }
    }

    /// One term at a site, rounded at most twice.
    pub fn term(&self, term: usize, site: &[f64]) -> f64 {
        let Some(axis) = term.checked_sub(1) else { return 1.0 };
        let offset = site[axis] - self.centres[axis];
        if self.reaches[axis] > 0.0 { 2.0 * offset / self.reaches[axis] } else { f64::from(offset != 0.0) }
    }

    /// Whether a term is zero on all the data.
    pub fn vanishes(&self, term: usize) -> bool {
        term > 0 && self.reaches[term - 1] == 0.0
    }

    /// A row for each site, a column for each term.
    pub fn at(&self, sites: &Sites) -> Matrix {
        match sites.are_points() {
            true => Matrix::from_fn(sites.len(), self.count(), |i, term| self.term(term, sites.get(i))),
            false => Matrix::from_fn(sites.len(), self.count(), |i, term| self.parts(term, &sites.functional(i)).sum()),
        }
    }

    /// Numbers that add up to what a functional gives for one term, each rounded at most four times.
    pub fn parts(&self, term: usize, functional: &Functional) -> impl Iterator<Item = f64> {
        functional.terms().iter().flat_map(move |part| {
            let ends = match part.kind {
                Kind::Slope(axis) if term != axis + 1 => [0.0; 2],
                Kind::Slope(axis) => [if self.reaches[axis] > 0.0 { 2.0 / self.reaches[axis] } else { 1.0 }; 2],
                _ => [self.term(term, &part.from), self.term(term, &part.to)],
            };
            // Marks must not cancel, as those of two values off the data would.
            let weight = if self.vanishes(term) { f64::from(part.weight != 0.0) } else { part.weight };
            ends.map(|end| weight * end / 2.0)
        })
    }

    /// The combination of the terms with these coefficients, plus a constant.
    pub fn polynomial(&self, coefficients: &[f64], constant: f64) -> Polynomial {
        let slope = |(axis, &reach): (usize, &f64)| match coefficients.get(axis + 1) {
            Some(coefficient) if reach > 0.0 => 2.0 * coefficient / reach,
            _ => 0.0,
        };
        Polynomial {
            origin: self.centres.clone(),
            constant: constant + coefficients.first().unwrap_or(&0.0),
            slopes: self.reaches.iter().enumerate().map(slope).collect(),
        }
    }
}

/// constant + slopes·(x − origin).
#[derive(Debug, Clone, PartialEq)]
pub struct Polynomial {
    pub origin: Vec<f64>,
    pub constant: f64,
    pub slopes: Vec<f64>,
}

impl Polynomial {
    /// What a functional measures of it.
    pub fn measure(&self, functional: &Functional) -> f64 {
        let each = functional.terms().iter().map(|term| match term.kind {
            Kind::Slope(axis) => term.weight * self.slopes[axis],
            _ => term.weight * self.value(&term.from).midpoint(self.value(&term.to)),
        });
        each.sum()
    }

    pub fn value(&self, site: &[f64]) -> f64 {
        let terms = site.iter().zip(&self.origin).zip(&self.slopes);
        self.constant + terms.map(|((x, origin), slope)| (x - origin) * slope).sum::<f64>()
    }
}

/// A few sites that determine a linear trend as well as any do. Other trends need none.
pub fn trend_anchors(kernel: &Kernel, sites: &Sites) -> Vec<usize> {
    if kernel.trend == Trend::Linear {
        anchors(&Monomials::new(kernel.trend, &sites.extent()).at(sites))
    } else {
        Vec::new()
    }
}

/// Some rows, and after them those anchors that they lack.
pub fn with_anchors(mut rows: Vec<usize>, anchors: &[usize]) -> Vec<usize> {
    rows.extend(Vec::from_iter(anchors.iter().filter(|anchor| !rows.contains(anchor))));
    rows
}
