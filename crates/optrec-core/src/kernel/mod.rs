//! Radial kernels k(x, y) = φ(r²), where r is the distance after dividing each axis by its length.
//!
//! Coordinates are subtracted before they are scaled, so an offset in the data costs no accuracy.

pub mod composite;
pub mod far_field;
pub mod functionals;
pub mod nodes;
pub mod radial;
pub mod sum;
pub mod trend;

use std::f64::consts::PI;

use composite::{Composite, Mapped};
use nodes::{Fineness, Nodes};
use optrec_dense::Matrix;
use radial::{Radial, RationalSpectrum};

use crate::data::Sites;
use crate::numeric::parallel;
use crate::numeric::rounding::{UNIT, above};
use crate::numeric::simd::{dot, inline_dot, vectorised};
use crate::spec::{Class, Matern, Smoothness, Trend};

/// Kernel values worked on at once, so that they stay in the first-level cache.
const CHUNK: usize = 128;
/// The same for the short runs of several sites.
const RUNS: usize = 4 * CHUNK;

/// A family of kernels, which has a [`Radial`] profile in each dimension.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    Matern(Smoothness),

    ThinPlate,
}

/// A kernel, and the polynomials that go with it free of charge.
#[derive(Debug, Clone, PartialEq)]
pub struct Kernel {
    pub profile: Profile,
    pub lengths: Vec<f64>,
    pub trend: Trend,
    /// What gives its values instead, for values at points only. The profile and the lengths then only describe it roughly.
    pub composite: Option<Box<Composite>>,
}

impl Kernel {
    pub fn new(profile: Profile, lengths: Vec<f64>, trend: Trend) -> Self {
        Self { profile, lengths, trend, composite: None }
    }

    /// The thin-plate kernel, with a power of four near the size of the data as its unit of length.
    pub fn thin_plate(sites: &Sites) -> Self {
        let size = sites.extent().iter().fold(0.0, |size, [low, high]| (high - low).max(size));
        let power = if size > 0.0 { (size.log2() / 2.0).round().max(-240.0) as i32 } else { 0 };
        Self::new(Profile::ThinPlate, vec![libm::ldexp(1.0, 2 * power); sites.dimension()], Trend::Linear)
    }

    /// The kernel of a class, if it has one and every key is known.
    pub fn of(class: &Class, sites: &Sites) -> Option<Self> {
        match class.clone() {
            Class::ThinPlate => Some(Self::thin_plate(sites)),
            Class::Matern(Matern { nu, lengths, trend }) => Some(Self::new(Profile::Matern(nu?), lengths?, trend?)),
            _ => None,
        }
    }

    pub fn radial(&self) -> Radial {
        match self.profile {
            Profile::Matern(nu) => Radial::matern(nu),
            Profile::ThinPlate => Radial::thin_plate(self.lengths.len()),
        }
    }

    /// The class that this kernel spans.
    pub fn class(&self) -> Class {
        match self.profile {
            Profile::ThinPlate => Class::ThinPlate,
            Profile::Matern(nu) => {
                Class::Matern(Matern { nu: Some(nu), lengths: Some(self.lengths.clone()), trend: Some(self.trend) })
            }
        }
    }

    /// A norm in the table's units, times this, is the norm in this kernel's space. It is a power of two.
    pub fn norm_factor(&self) -> f64 {
        match self.profile {
            Profile::Matern(_) => 1.0,
            Profile::ThinPlate => (self.lengths.len()..4).map(|_| self.lengths[0].sqrt()).product(),
        }
    }

    /// One over each length.
    pub fn rates(&self) -> Vec<f64> {
        self.lengths.iter().map(|length| length.recip()).collect()
    }

    /// k(x, x).
    pub fn diagonal(&self) -> f64 {
        f64::from(self.radial().is_bounded())
    }

    /// A bound on |k(x, y)| over a box, which [`Kernel::entry_error`] is relative to.
    pub fn largest(&self, extent: &[[f64; 2]]) -> f64 {
        if self.radial().is_bounded() {
            return 1.0;
        }
        let square: f64 =
            extent.iter().zip(&self.lengths).map(|([low, high], length)| ((high - low) / length).powi(2)).sum();
        above(self.radial().largest(square.max(1.0 / 16.0)), 64)
    }

    /// A bound on the error of a computed value.
    ///
    /// Derived: r² has a relative error of (d + 6)ε. For a Matérn kernel |r²·φ′| < 0.4, `exp` adds 6ε and the rest of
    /// the formula under (4 + p)ε, with p ≤ 3 the degree of its polynomial.
    /// For a thin-plate kernel the whole comes to under 15ε of [`Kernel::largest`].
    pub fn entry_error(&self) -> f64 {
        (16 + self.lengths.len()) as f64 * UNIT
    }

    /// A bound on how far a function of norm 1 lies from the multilinear interpolant of its values at the corners of a
    /// box with these sides.
    ///
    /// The error is at most the sum over the axes of that of linear interpolation along a line.
    pub fn modulus(&self, sides: impl Iterator<Item = f64>) -> f64 {
        if self.composite.is_some() {
            return 2.0;
        }
        let along = sides.zip(&self.lengths).map(|(side, length)| self.radial().interpolation_error(side / length));
        let sum = above(along.sum(), 32 + self.lengths.len());
        if self.radial().is_bounded() { sum.min(2.0) } else { sum }
    }

    /// A bound on the L₂ distance, over the whole space, of a function of norm 1 from its multilinear interpolant on a
    /// lattice whose cells have these sides. Unlike [`Kernel::modulus`], it lets the norm be spent only once.
    ///
    /// With h the longest side over its length, the lattice folds each frequency ξ with |ξᵢ·hᵢ| ≤ π onto its aliases. Of
    /// the squared amplitude of ξ, interpolation loses at most 2·(h²|ξ|²/12)²; and of an alias, 2. So the square of the
    /// distance is at most the sum of the spectrum S times those. Here S = c/(shift + |ω|²)ˢ.
    pub fn lattice_error(&self, sides: &[f64]) -> f64 {
        let Some(RationalSpectrum { ln_scale, shift, power: s }) = self.radial().rational_spectrum(sides.len()) else {
            return f64::INFINITY;
        };
        let (c, d) = (ln_scale.exp(), sides.len() as f64);
        let h = sides.iter().zip(&self.lengths).fold(0.0, |h, (side, length)| (side / length).max(h));
        let own = h.powi(4) / 144.0 * if s < 2.0 { d * (PI / h).powi(2) } else { shift }.powf(2.0 - s);
        // At most (3ᵈ − 1)·tᵈ⁻¹ aliases have a largest frequency from t·π/h on, for each odd t.
        let aliases = (3f64.powf(d) - 1.0) * (1.0 + 0.5 / (2.0 * s - d)) * (h / PI).powf(2.0 * s);
        (1.0 + 1e-9) * (2.0 * c * (own + aliases)).sqrt() * self.lengths.iter().map(|x| x.sqrt()).product::<f64>()
    }

    /// The functions k(·, c) for each of the centres c.
    pub fn at(&self, centres: &Sites) -> Translates {
        let nodes = (!centres.are_points()).then(|| Nodes::new(centres, Fineness::Spacing(&self.spacing(centres))));
        let points = nodes.as_ref().map_or(centres, |nodes| &nodes.points);
        let axes = Matrix::from_fn(points.len(), points.dimension(), |i, axis| points.get(i)[axis]);
        let mapped = self.composite.as_ref().map(|composite| Mapped::new(composite, points));
        Translates {
            kernel: self.clone(),
            radial: self.radial(),
            rates: self.rates(),
            centres: centres.clone(),
            nodes,
            axes,
            mapped,
        }
    }
}

/// A kernel's translates to a list of centres, laid out for vector instructions.
///
/// Where the centres are not all values, the methods that take one site work on their nodes.
#[derive(Debug)]
pub struct Translates {
    pub(super) kernel: Kernel,
    radial: Radial,
    pub(super) rates: Vec<f64>,
    pub(super) centres: Sites,
    pub(super) nodes: Option<Nodes>,
    axes: Matrix,
    mapped: Option<Mapped>,
}

impl Translates {
    /// What a composite kernel is evaluated by.
    pub fn mapped(&self) -> Option<&Mapped> {
        self.mapped.as_ref()
    }

    /// The number of centres.
    pub fn count(&self) -> usize {
        self.centres.len()
    }

    pub fn node_count(&self) -> usize {
        self.axes.height()
    }

    /// One coordinate of every centre, and the rate that scales it.
    pub fn axis(&self, axis: usize) -> (&[f64], f64) {
        (self.axes.column(axis), self.rates[axis])
    }

    /// Fills `out` with k(site, c), for the centres from `first` on.
    pub fn values(&self, site: &[f64], first: usize, out: &mut [f64]) {
        if let Some(mapped) = &self.mapped {
            return mapped.values(site, first, out);
        }
        vectorised!(for (index, chunk) in out.chunks_mut(CHUNK).enumerate() {
            self.squares(site, first + index * CHUNK, chunk);
            self.radial.evaluate::<false>(chunk);
        });
    }

    /// The same for each of some points, given by their coordinates, with an equal run of `out` for each. Short runs are
    /// several times as quick together.
    pub fn values_at_each(&self, points: &[f64], first: usize, out: &mut [f64]) {
        let dimension = self.rates.len();
        let run = out.len() / (points.len() / dimension);
        if self.mapped.is_some() || run > 2 * CHUNK {
            return points
                .chunks(dimension)
                .zip(out.chunks_mut(run))
                .for_each(|(site, out)| self.values(site, first, out));
        }
        let together = RUNS / run;
        vectorised!(for (points, out) in points.chunks(together * dimension).zip(out.chunks_mut(together * run)) {
            for (site, out) in points.chunks(dimension).zip(out.chunks_mut(run)) {
                self.squares(site, first, out);
            }
            self.radial.evaluate::<false>(out);
        });
    }

    /// As [`Translates::values`], for h = −2·φ′(r²), taken as 0 where it is undefined. With u an offset over its length ℓ,
    /// ∂k/∂x = −h·u/ℓ and ∂k/∂(ln ℓ) = h·u².
    pub fn falls(&self, site: &[f64], first: usize, out: &mut [f64]) {
        vectorised!(for (index, chunk) in out.chunks_mut(CHUNK).enumerate() {
            self.squares(site, first + index * CHUNK, chunk);
            self.radial.evaluate::<true>(chunk);
        });
    }

    /// Σ weightᵢ·k(site, cᵢ).
    pub fn sum(&self, site: &[f64], weights: &[f64]) -> f64 {
        if let Some(mapped) = &self.mapped {
            let mut values = vec![0.0; weights.len()];
            mapped.values(site, 0, &mut values);
            return dot(&values, weights);
        }
        let (mut buffer, mut sum) = ([0.0; CHUNK], 0.0);
        vectorised!(for (index, weights) in weights.chunks(CHUNK).enumerate() {
            let chunk = &mut buffer[..weights.len()];
            self.squares(site, index * CHUNK, chunk);
            self.radial.evaluate::<false>(chunk);
            sum += inline_dot(chunk, weights);
        });
        sum
    }

    /// Adds to a list [`Translates::sum`] at each of some points, given by their coordinates.
    pub fn push_sums(&self, points: &[f64], weights: &[f64], sums: &mut Vec<f64>) {
        let (dimension, run) = (self.rates.len(), weights.len());
        if !(1..=2 * CHUNK).contains(&run) {
            return sums.extend(points.chunks(dimension).map(|site| self.sum(site, weights)));
        }
        let mut buffer = [0.0; RUNS];
        for points in points.chunks(RUNS / run * dimension) {
            let values = &mut buffer[..points.len() / dimension * run];
            self.values_at_each(points, 0, values);
            vectorised!(for values in values.chunks(run) {
                sums.push(inline_dot(values, weights));
            });
        }
    }

    /// [`Translates::sum`] at each site.
    pub fn sums(&self, sites: &Sites, weights: &[f64]) -> Vec<f64> {
        if self.nodes.is_some() || !sites.are_points() {
            return self.sums_of_kinds(sites, weights);
        }
        let sums = |points: &[f64]| {
            let mut sums = Vec::with_capacity(points.len() / sites.dimension());
            self.push_sums(points, weights, &mut sums);
            sums
        };
        match sites.len() > self.sites_per_task() {
            true => parallel::map(sites.coordinates().chunks(self.sites_per_task() * sites.dimension()), sums).concat(),
            false => sums(sites.coordinates()),
        }
    }

    /// How many sites make a task that is worth a thread.
    pub fn sites_per_task(&self) -> usize {
        (200_000 / (self.count() + 50)).max(1)
    }

    /// The lower triangle of the kernel matrix of the centres.
    pub fn gram(&self) -> Matrix {
        if self.nodes.is_some() {
            return self.gram_of_kinds(None);
        }
        let mut gram = Matrix::zeros(self.count(), self.count());
        let mut columns = Vec::from_iter(gram.columns_mut().enumerate());
        parallel::map(columns.chunks_mut(self.sites_per_task()), |columns| {
            let mut site = Vec::new();
            for (j, column) in columns {
                site.clear();
                site.extend(self.axes.columns().map(|axis| axis[*j]));
                self.values(&site, *j, &mut column[*j..]);
            }
        });
        gram
    }

    /// A column of k(site, c) for each site.
    pub fn cross(&self, sites: &Sites) -> Matrix {
        if self.nodes.is_some() || !sites.are_points() {
            return self.cross_of_kinds(sites);
        }
        let mut cross = Matrix::zeros(self.count(), sites.len());
        cross.columns_mut().zip(sites.iter()).for_each(|(column, site)| self.values(site, 0, column));
        cross
    }

    #[inline(always)]
    fn squares(&self, site: &[f64], first: usize, out: &mut [f64]) {
        match site.len() {
            1 => self.first_squares::<1>(site, first, out),
            2 => self.first_squares::<2>(site, first, out),
            _ => self.first_squares::<3>(site, first, out),
        }
        for (axis, (&x, &rate)) in site.iter().zip(&self.rates).enumerate().skip(3) {
            for (square, centre) in out.iter_mut().zip(&self.axes.column(axis)[first..]) {
                let offset = (centre - x) * rate;
                *square = offset.mul_add(offset, *square);
            }
        }
    }

    /// The part of each square that the first few axes give, in one pass.
    #[inline(always)]
    fn first_squares<const AXES: usize>(&self, site: &[f64], first: usize, out: &mut [f64]) {
        let mut axes = [(&[][..], 0.0, 0.0); AXES];
        for (axis, slot) in axes.iter_mut().enumerate() {
            *slot = (&self.axes.column(axis)[first..][..out.len()], site[axis], self.rates[axis]);
        }
        for i in 0..out.len() {
            let mut square = 0.0;
            for (axis, (centres, x, rate)) in axes.iter().enumerate() {
                let offset = (centres[i] - x) * rate;
                square = if axis == 0 { offset * offset } else { offset.mul_add(offset, square) };
            }
            out[i] = square;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::numeric::random;

    fn by_definition(profile: Profile, dimension: usize, r: f64) -> f64 {
        let z = |nu: f64| (2.0 * nu).sqrt() * r;
        match (profile, dimension) {
            (Profile::Matern(Smoothness::Half), _) => (-r).exp(),
            (Profile::Matern(Smoothness::ThreeHalves), _) => (1.0 + z(1.5)) * (-z(1.5)).exp(),
            (Profile::Matern(Smoothness::FiveHalves), _) => (1.0 + z(2.5) + z(2.5).powi(2) / 3.0) * (-z(2.5)).exp(),
            (Profile::Matern(Smoothness::SevenHalves), _) => {
                (1.0 + z(3.5) + 0.4 * z(3.5).powi(2) + z(3.5).powi(3) / 15.0) * (-z(3.5)).exp()
            }
            (Profile::Matern(Smoothness::Infinite), _) => (-r * r / 2.0).exp(),
            (Profile::ThinPlate, 1) => r.powi(3) / 12.0,
            (Profile::ThinPlate, 2) => r * r * r.max(1e-300).ln() / (8.0 * PI),
            (Profile::ThinPlate, _) => -r / (8.0 * PI),
        }
    }

    #[test]
    fn values_match_their_formulas_far_from_the_origin() {
        let mut rng = random::stream(0, "kernel");
        for profile in Smoothness::ALL.map(Profile::Matern).into_iter().chain([Profile::ThinPlate]) {
            for dimension in 1..=3 {
                let sites =
                    Sites::from_flat(dimension, (0..600 * dimension).map(|_| 1e9 + rng.random::<f64>()).collect());
                let kernel = Kernel::new(profile, vec![0.25; dimension], Trend::Linear);
                let (gram, allowed) =
                    (kernel.at(&sites).gram(), kernel.entry_error() * kernel.largest(&sites.extent()));
                for (i, site) in sites.iter().enumerate() {
                    let r = site.iter().zip(sites.get(0)).map(|(a, b)| (4.0 * (a - b)).powi(2)).sum::<f64>().sqrt();
                    assert!(
                        (gram[(i, 0)] - by_definition(profile, dimension, r)).abs() <= allowed / 2.0,
                        "{profile:?}"
                    );
                }
            }
        }
    }
}
