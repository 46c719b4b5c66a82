//! The kriging system of a few neighbouring sites. Millions are solved, so it does without general routines.
//!
//! A few sites, the anchors, determine the trend; let lₐ be its Lagrange functions. The values at the other sites, less
//! the trend through the anchors, have the positive definite matrix K − Σ lₐ·hₐᵀ − Σ hₐ·lₐᵀ, where hₐ = Kₐ − Σ K_ab·l_b/2.
//! The anchors' own rows vanish, and are given a 1 on the diagonal, as are those that fill the last panel.

use std::borrow::Cow;
use std::f64::consts::PI;

use optrec_core::data::Sites;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::kernel::trend::Monomials;
use optrec_core::kernel::{Kernel, Profile, Translates};
use optrec_core::numeric::rounding::UNIT;
use optrec_core::numeric::simd::{add_scaled, dot, fused, largest, vectorised};
use optrec_core::{Error, Result};

use super::panels::{PANEL, Panels};
use crate::Marginal;
use crate::dense::projection::DEPENDENT;

pub struct Patch<'a> {
    given: &'a Kernel,
    /// A thin plate has no length of its own, so it takes the patch's size for one, or rounding would swamp it.
    kernel: Cow<'a, Kernel>,
    /// That kernel over the given one, up to a polynomial.
    ratio: f64,
    count: usize,
    translates: Translates,
    monomials: Monomials,
    anchors: Vec<Anchor>,
    /// Combinations of the trend's terms that vanish at the sites.
    vanishing: Vec<Vec<f64>>,
    factor: Panels,
    jitter: f64,
}

struct Anchor {
    place: usize,
    /// lₐ at each site, and as a combination of the trend's terms.
    lagrange: Vec<f64>,
    mix: Vec<f64>,
    /// Kₐ, noise included, and hₐ.
    column: Vec<f64>,
    half: Vec<f64>,
}

/// What kriging needs at one site.
struct Query {
    variance: f64,
    /// Each lₐ there.
    shares: Vec<f64>,
    /// L⁻¹ times its column of the matrix.
    cross: Vec<f64>,
}

impl<'a> Patch<'a> {
    /// `noise(i)` is the variance of the value at site `i` of `sites`, in the kernel's units.
    pub fn new(given: &'a Kernel, sites: &Sites, members: &[usize], noise: impl Fn(usize) -> f64) -> Result<Self> {
        let (count, size) = (members.len(), members.len().next_multiple_of(PANEL));
        let sites = sites.select((0..size).map(|k| members[k.min(count - 1)]));
        let kernel = if given.profile == Profile::ThinPlate {
            Cow::Owned(Kernel::thin_plate(&sites))
        } else {
            Cow::Borrowed(given)
        };
        let (ratio, extent) = ((given.norm_factor() / kernel.norm_factor()).powi(2), sites.extent());
        let (translates, monomials) = (kernel.at(&sites), Monomials::new(kernel.trend, &extent));
        let noises = Vec::from_iter(members.iter().map(|&i| ratio * noise(i)));
        let (mut anchors, vanishing) = anchors(&monomials, &sites, count);
        for attempt in 0..5 {
            let jitter = (count + 16) as f64 * UNIT * kernel.largest(&extent) * 30f64.powi(attempt);
            for anchor in &mut anchors {
                translates.values(sites.get(anchor.place), 0, &mut anchor.column);
                anchor.column[anchor.place] += noises[anchor.place] + jitter;
            }
            for a in 0..anchors.len() {
                let mut half = anchors[a].column.clone();
                anchors.iter().for_each(|b| add_scaled(&mut half, -anchors[a].column[b.place] / 2.0, &b.lagrange));
                anchors[a].half = half;
            }
            let block = |first: usize, columns: &mut [f64]| {
                let points = &sites.coordinates()[first * sites.dimension()..][..PANEL * sites.dimension()];
                translates.values_at_each(points, first, columns);
                vectorised!(for (column, j) in columns.chunks_exact_mut(size - first).zip(first..) {
                    if j >= count || anchors.iter().any(|anchor| anchor.place == j) {
                        column.fill(0.0);
                        column[j - first] = 1.0;
                    } else {
                        column[j - first] += noises[j] + jitter;
                        reduce(&anchors, |a| (anchors[a].lagrange[j], anchors[a].half[j]), first..count, column);
                    }
                });
            };
            if let Some(factor) = Panels::factor(size, block) {
                return Ok(Self {
                    given,
                    kernel,
                    ratio,
                    count,
                    translates,
                    monomials,
                    anchors,
                    vanishing,
                    factor,
                    jitter,
                });
            }
        }
        Err(Error::Numerical("the kernel matrix has no Cholesky factor"))
    }

    /// The first length of the kernel that it solves with.
    pub fn unit(&self) -> f64 {
        self.kernel.lengths[0]
    }

    /// A squared norm of whitened values, times this, is one in the given kernel's space.
    pub fn ratio(&self) -> f64 {
        self.ratio
    }

    /// L⁻¹ times the values less the trend through the anchors.
    pub fn whiten(&self, values: &[f64]) -> Vec<f64> {
        let mut contrasts = vec![0.0; self.count.next_multiple_of(PANEL)];
        // A constant is taken off first, so that an offset costs no digits.
        let origin = self.anchors.first().map_or(0.0, |anchor| values[anchor.place]);
        contrasts.iter_mut().zip(values).for_each(|(contrast, value)| *contrast = value - origin);
        self.anchors
            .iter()
            .for_each(|anchor| add_scaled(&mut contrasts, origin - values[anchor.place], &anchor.lagrange));
        self.factor.solve_lower(&mut contrasts);
        contrasts
    }

    /// The same for several values at each member, none of which has a large offset.
    pub fn whiten_each<const N: usize>(&self, values: &[[f64; N]]) -> Vec<[f64; N]> {
        let mut rows = Vec::with_capacity(self.count.next_multiple_of(PANEL));
        rows.extend_from_slice(values);
        rows.resize(self.count.next_multiple_of(PANEL), [0.0; N]);
        vectorised!(for anchor in &self.anchors {
            let at_anchor = values[anchor.place];
            for (row, &share) in rows.iter_mut().zip(&anchor.lagrange) {
                *row = fused(&at_anchor, &[-share; N], row);
            }
        });
        self.factor.solve_lower_each(&mut rows);
        rows
    }

    /// The coefficients of the given kernel in the fit to a value for each member.
    pub fn coefficients(&self, values: &[f64]) -> Vec<f64> {
        let mut c = self.whiten(values);
        self.factor.solve_upper(&mut c);
        c.truncate(self.count);
        self.anchors.iter().for_each(|anchor| c[anchor.place] -= dot(&c, &anchor.lagrange));
        c.iter_mut().for_each(|c| *c *= self.ratio);
        c
    }

    /// That fit, which has these centres.
    pub fn fit(&self, values: &[f64], centres: Sites) -> KernelSum {
        let (weights, mut trend) = (self.coefficients(values), vec![0.0; self.monomials.count()]);
        let origin = self.anchors.first().map_or(0.0, |anchor| values[anchor.place]);
        for Anchor { place, mix, column, .. } in &self.anchors {
            add_scaled(&mut trend, values[*place] - origin - dot(&weights, column) / self.ratio, mix);
        }
        if self.ratio != 1.0 && centres.dimension() == 2 {
            // The two kernels differ by a multiple of r², which the weights turn into a constant.
            let square = |site: &[f64]| {
                (0..2).map(|axis| ((site[axis] - centres.get(0)[axis]) / self.given.lengths[0]).powi(2)).sum::<f64>()
            };
            trend[0] += self.ratio.ln() / (16.0 * PI)
                * centres.iter().zip(&weights).map(|(site, c)| c * square(site)).sum::<f64>();
        }
        let polynomial = self.monomials.polynomial(&trend, origin);
        KernelSum { kernel: self.given.clone(), centres, weights: weights.into(), polynomial }
    }

    /// Whether the trend cannot do without this member.
    pub fn needs(&self, member: usize) -> bool {
        let is_alone =
            |lagrange: &[f64]| largest(&lagrange[..member]).max(largest(&lagrange[member + 1..])) < DEPENDENT;
        self.anchors.iter().any(|anchor| anchor.place == member && is_alone(&anchor.lagrange))
    }

    /// One over the variance of a member's value given the others, or 0 if the trend needs it.
    pub fn precision(&self, member: usize) -> f64 {
        let whitened = self.whiten(&Vec::from_iter((0..self.count).map(|k| f64::from(k == member))));
        if self.needs(member) { 0.0 } else { self.ratio * dot(&whitened, &whitened) }
    }

    /// The variance of the function at a site: infinite if the members do not determine its trend.
    pub fn variance(&self, site: &[f64]) -> f64 {
        self.query(site).variance
    }

    /// That variance, and the kriging mean there of a value for each member.
    pub fn predict(&self, site: &[f64], values: &[f64]) -> Marginal {
        let Query { variance, shares, cross } = self.query(site);
        let trend: f64 = self.anchors.iter().zip(shares).map(|(anchor, share)| share * values[anchor.place]).sum();
        Marginal { mean: trend + dot(&cross, &self.whiten(values)), variance }
    }

    /// The weight of each member in that mean.
    pub fn weights(&self, site: &[f64]) -> Vec<f64> {
        let Query { shares, cross: mut weights, .. } = self.query(site);
        self.factor.solve_upper(&mut weights);
        weights.truncate(self.count);
        for (anchor, share) in self.anchors.iter().zip(shares) {
            weights[anchor.place] += share - dot(&weights, &anchor.lagrange);
        }
        weights
    }

    fn query(&self, site: &[f64]) -> Query {
        let terms = Vec::from_iter((0..self.monomials.count()).map(|term| self.monomials.term(term, site)));
        let shares = Vec::from_iter(self.anchors.iter().map(|anchor| dot(&anchor.mix, &terms)));
        let mut cross = vec![0.0; self.count.next_multiple_of(PANEL)];
        self.translates.values(site, 0, &mut cross);
        let half = |a: &Anchor| {
            cross[a.place]
                - self.anchors.iter().zip(&shares).map(|(b, share)| a.column[b.place] * share / 2.0).sum::<f64>()
        };
        let halves = Vec::from_iter(self.anchors.iter().map(half));
        vectorised!(reduce(&self.anchors, |a| (shares[a], halves[a]), 0..self.count, &mut cross));
        self.factor.solve_lower(&mut cross);
        let variance = self.kernel.diagonal() - 2.0 * dot(&shares, &halves) - dot(&cross, &cross);
        let is_determined = self.vanishing.iter().all(|mix| dot(mix, &terms).abs() <= 1e-6 * largest(&terms));
        let variance =
            if is_determined && !variance.is_nan() { variance.max(self.jitter) / self.ratio } else { f64::INFINITY };
        Query { variance, shares, cross }
    }
}

/// Takes the trend out of some rows of a column of K, given lₐ and hₐ at that column's site. Rows past those become 0.
#[inline(always)]
fn reduce(anchors: &[Anchor], at_site: impl Fn(usize) -> (f64, f64), rows: std::ops::Range<usize>, column: &mut [f64]) {
    if let [a, b, c] = anchors {
        subtract([(a, at_site(0)), (b, at_site(1)), (c, at_site(2))], rows.start, column);
    } else {
        for (a, anchor) in anchors.iter().enumerate() {
            subtract([(anchor, at_site(a))], rows.start, column);
        }
    }
    for anchor in anchors.iter().filter(|anchor| anchor.place >= rows.start) {
        column[anchor.place - rows.start] = 0.0;
    }
    column[rows.len()..].fill(0.0);
}

/// The part of [`reduce`] that some anchors have, in one pass.
#[inline(always)]
fn subtract<const N: usize>(anchors: [(&Anchor, (f64, f64)); N], first: usize, column: &mut [f64]) {
    let column = column.as_chunks_mut::<PANEL>().0;
    let mut terms = [[(&[][..], 0.0); 2]; N];
    for (term, (anchor, (share, half))) in terms.iter_mut().zip(anchors) {
        let (lagrange, halves) = (anchor.lagrange[first..].as_chunks().0, anchor.half[first..].as_chunks().0);
        *term = [(&halves[..column.len()], -share), (&lagrange[..column.len()], -half)];
    }
    for (panel, entries) in column.iter_mut().enumerate() {
        let mut sums = *entries;
        for (vector, factor) in terms.as_flattened() {
            sums = fused(&vector[panel], &[*factor; PANEL], &sums);
        }
        *entries = sums;
    }
}

/// Gauss–Jordan elimination on the trend's terms at the first `count` sites. Also gives the mixes of terms that vanish.
fn anchors(monomials: &Monomials, sites: &Sites, count: usize) -> (Vec<Anchor>, Vec<Vec<f64>>) {
    let (mut anchors, mut vanishing) = (Vec::<Anchor>::new(), Vec::new());
    for term in 0..monomials.count() {
        let mut lagrange = Vec::from_iter(sites.iter().map(|site| monomials.term(term, site)));
        let mut mix = Vec::from_iter((0..monomials.count()).map(|other| f64::from(other == term)));
        lagrange[count..].fill(0.0);
        for anchor in &anchors {
            let share = -lagrange[anchor.place];
            add_scaled(&mut lagrange, share, &anchor.lagrange);
            add_scaled(&mut mix, share, &anchor.mix);
        }
        let place = (0..count).fold(0, |best, i| if lagrange[i].abs() > lagrange[best].abs() { i } else { best });
        let pivot = lagrange[place];
        if pivot.abs() < DEPENDENT {
            vanishing.push(mix);
            continue;
        }
        lagrange.iter_mut().chain(&mut mix).for_each(|entry| *entry /= pivot);
        for anchor in &mut anchors {
            let share = -anchor.lagrange[place];
            add_scaled(&mut anchor.lagrange, share, &lagrange);
            add_scaled(&mut anchor.mix, share, &mix);
        }
        anchors.push(Anchor { place, lagrange, mix, column: vec![0.0; sites.len()], half: Vec::new() });
    }
    (anchors, vanishing)
}

#[cfg(test)]
mod tests {
    use optrec_core::spec::{Smoothness, Trend};

    use super::*;
    use crate::dense::System;

    #[test]
    fn agrees_with_the_general_system() {
        for dimension in 1..=3 {
            let sites = Sites::from_flat(
                dimension,
                (1..=22 * dimension).map(|k| ((k * k) as f64 * 0.377).fract() / 9.0).collect(),
            );
            let (query, sites, members) = (sites.select([21]), sites.select(0..21), Vec::from_iter(0..21));
            let (values, noise) =
                (Vec::from_iter((0..21).map(|k| f64::from(k).sin())), |i: usize| 1e-4 * (1 + i % 3) as f64);
            let matern = Profile::Matern(Smoothness::ThreeHalves);
            for (profile, trend) in
                [(matern, Trend::None), (matern, Trend::Constant), (Profile::ThinPlate, Trend::Linear)]
            {
                let kernel = Kernel::new(profile, vec![1.0; dimension], trend);
                let (patch, system) = (
                    Patch::new(&kernel, &sites, &members, noise).unwrap(),
                    System::new(&kernel, &sites, noise).unwrap(),
                );
                let (value, variance) = (system.fit(&values).values(&query)[0], system.variances(&query)[0]);
                let residuals = system.residuals(&values, &members).into_iter();
                let mut pairs = Vec::from_iter(
                    residuals.map(|own| (own.variance + noise(own.site), patch.precision(own.site).recip())),
                );
                let predicted = patch.predict(query.get(0), &values);
                pairs.extend([
                    (value, patch.fit(&values, sites.clone()).values(&query)[0]),
                    (variance, predicted.variance),
                    (value, predicted.mean),
                ]);
                assert!(pairs.iter().all(|(a, b)| (a / b - 1.0).abs() < 1e-7), "{kernel:?}: {pairs:?}");
            }
        }
    }
}
