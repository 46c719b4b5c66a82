//! Radial kernels k(x, y) = φ(r²), where r is the distance after dividing each axis by its length.
//!
//! A [`Kernel`] is a profile φ, the lengths and a trend. Its [`Translates`] to some centres evaluate it.

pub mod composite;
pub mod far_field;
mod functionals;
mod line;
pub mod mapped;
pub mod nodes;
pub mod radial;
pub mod sum;
mod translates;
pub mod trend;

use std::f64::consts::PI;

use composite::Composite;
use radial::{Radial, RationalSpectrum};
pub use translates::Translates;

use crate::data::Sites;
use crate::numeric::rounding::{UNIT, above};
use crate::spec::{Class, Matern, Smoothness, Trend};

/// A family of kernels, which has a [`Radial`] profile in each dimension.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    Matern(Smoothness),

    ThinPlate,
}

/// A kernel, and the polynomials that add nothing to its norm.
#[derive(Debug, Clone, PartialEq)]
pub struct Kernel {
    pub profile: Profile,
    pub lengths: Vec<f64>,
    pub trend: Trend,
    /// If present, this gives the values. The profile and the lengths then describe it only roughly.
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
    /// the formula under 7ε. For a thin-plate kernel the whole comes to under 15ε of [`Kernel::largest`].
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
