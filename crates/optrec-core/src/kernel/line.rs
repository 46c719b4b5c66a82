//! A Matérn kernel along one feature, with no root and no exponential for each pair: e^−|x − c| is the lesser of eˣ·e⁻ᶜ and e⁻ˣ·eᶜ.

use super::radial::{Radial, polynomial};
use crate::numeric::elementary::exp;
use crate::numeric::simd::vectorised;

/// The furthest that a centre or a site lies from the middle of the centres. The products then stay far from subnormal numbers.
const REACH: f64 = 50.0;

#[derive(Debug)]
pub struct Line {
    degree: usize,
    /// What takes a feature to the exponent's scale.
    middle: f64,
    rate: f64,
    /// The centres on that scale, and e to the power of each and of its negative.
    centres: [Vec<f64>; 3],
}

impl Line {
    /// There is none for the Gaussian profile, or for centres that span very many lengths.
    pub fn new(radial: Radial, centres: &[f64]) -> Option<Self> {
        let Radial::Matern(degree) = radial else { return None };
        let [low, high] = crate::numeric::statistics::extent(centres.iter().copied());
        let own = Self {
            degree,
            middle: low.midpoint(high),
            rate: ((2 * degree + 1) as f64).sqrt(),
            centres: Default::default(),
        };
        (own.takes(low) && own.takes(high)).then(|| {
            let scaled = Vec::from_iter(centres.iter().map(|x| (x - own.middle) * own.rate));
            let (mut rising, mut falling) = (scaled.clone(), scaled.clone());
            vectorised!(for (rising, falling) in rising.iter_mut().zip(&mut falling) {
                (*rising, *falling) = (exp(*rising), exp(-*falling));
            });
            Self { centres: [scaled, rising, falling], ..own }
        })
    }

    pub fn takes(&self, site: f64) -> bool {
        ((site - self.middle) * self.rate).abs() <= REACH
    }

    /// The values at a site that it takes, and perhaps the decays, for the centres from `first` on.
    pub fn fill(&self, site: f64, first: usize, values: &mut [f64], decays: Option<&mut [f64]>) {
        let x = (site - self.middle) * self.rate;
        vectorised!(match self.degree {
            0 => self.fill_of::<0>(x, first, values, decays),
            1 => self.fill_of::<1>(x, first, values, decays),
            2 => self.fill_of::<2>(x, first, values, decays),
            _ => self.fill_of::<3>(x, first, values, decays),
        });
    }

    #[inline(always)]
    fn fill_of<const P: usize>(&self, x: f64, first: usize, values: &mut [f64], decays: Option<&mut [f64]>) {
        let (count, up, down) = (values.len(), exp(x), exp(-x));
        let [centres, rising, falling] = self.centres.each_ref().map(|own| &own[first..][..count]);
        for i in 0..count {
            let (a, b) = (up * falling[i], down * rising[i]);
            values[i] = if a < b { a } else { b };
        }
        if let Some(decays) = decays {
            let two_nu = (2 * P + 1) as f64;
            for ((decay, power), centre) in decays.iter_mut().zip(&*values).zip(centres) {
                let z = (x - centre).abs();
                *decay = match P.checked_sub(1) {
                    Some(degree) => two_nu / (two_nu - 2.0) * polynomial(degree, z) * power,
                    None if z > 0.0 => power / z,
                    None => 0.0,
                };
            }
        }
        for (value, centre) in values.iter_mut().zip(centres) {
            *value *= polynomial(P, (x - centre).abs());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_what_the_profile_does() {
        let centres = Vec::from_iter((0..70).map(|k| 1e3 + 0.11 * f64::from(k)));
        for (radial, site) in (0..4).map(Radial::Matern).flat_map(|own| [(own, centres[9]), (own, 995.0)]) {
            let (mut values, mut decays) = ([0.0; 67], [0.0; 67]);
            Line::new(radial, &centres).unwrap().fill(site, 3, &mut values, Some(&mut decays));
            let mut exact = [0, 1].map(|_| Vec::from_iter(centres[3..].iter().map(|centre| (centre - site).powi(2))));
            radial.evaluate::<false>(&mut exact[0]);
            radial.evaluate::<true>(&mut exact[1]);
            assert!(
                values
                    .iter()
                    .chain(&decays)
                    .zip(exact.concat())
                    .all(|(own, exact)| (own - exact).abs() <= 1e-13 * exact)
            );
        }
        assert!(Line::new(Radial::Matern(1), &[0.0, 100.0]).is_none());
    }
}
