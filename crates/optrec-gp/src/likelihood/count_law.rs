//! The law of a new count whose rate is uncertain: the negative binomial or the beta-binomial with its mean and its variance.

use libm::lgamma;
use optrec_core::numeric::elementary::ln_beta;
use optrec_core::spec::Family;

/// A wide law is tabulated in about so many steps, and taken as even within each.
const STEPS: f64 = 400.0;
/// A step is at most this share of its distance from 0 or from the number of trials, where a skewed law has its peak.
const GRADING: f64 = 0.1;

pub struct CountLaw {
    /// The first count of each step, and one past the last.
    knots: Vec<f64>,
    /// The chance of a count below each of those.
    below: Vec<f64>,
}

impl CountLaw {
    /// The size of the gamma or the beta law of a rate whose link has this variance.
    pub fn size(family: Family, rate: f64, variance: f64) -> f64 {
        let variance = variance.clamp(1e-10, 9.0);
        if family == Family::Poisson {
            variance.exp_m1().recip()
        } else {
            (variance * rate * (1.0 - rate)).recip().min(1e9)
        }
    }

    /// `variance` is that of the rate's link.
    pub fn new(family: Family, rate: f64, variance: f64, exposure: f64) -> Self {
        let is_poisson = family == Family::Poisson;
        let (rate, most) = (inside(family, rate), if is_poisson { f64::INFINITY } else { exposure.round() });
        let size = Self::size(family, rate, variance);
        let mean = (rate * exposure).max(1e-12);
        let spread =
            if is_poisson { mean + mean * mean / size } else { mean * (1.0 - rate) * (size + most) / (size + 1.0) }
                .sqrt();
        let (first, last) =
            ((mean - 7.0 * spread - 3.0).floor().max(0.0), (mean + 10.0 * spread + 6.0).ceil().min(most));
        let step = ((last - first + 1.0) / STEPS).ceil().max(1.0).max(last * f64::EPSILON);
        let ln_mass = |count: f64| varying_part(family, rate, size, exposure, count);
        let next =
            |&knot: &f64| (knot <= last).then(|| knot + (GRADING * knot.min(most - knot)).ceil().clamp(1.0, step));
        let knots = Vec::from_iter(std::iter::successors(Some(first), next));
        let masses =
            Vec::from_iter(knots.windows(2).map(|own| (own[1] - own[0]).ln() + ln_mass((own[0] + own[1] - 1.0) / 2.0)));
        let (top, mut below) = (masses.iter().copied().fold(f64::NEG_INFINITY, f64::max), vec![0.0]);
        masses.iter().for_each(|own| below.push(below[below.len() - 1] + (own - top).exp()));
        let sum = below[masses.len()];
        Self { knots, below: below.into_iter().map(|own| own / sum).collect() }
    }

    /// The logarithm of one count's chance under that law, up to a term in the exposure alone.
    pub fn ln_chance(family: Family, rate: f64, variance: f64, exposure: f64, count: f64) -> f64 {
        let rate = inside(family, rate);
        let size = Self::size(family, rate, variance);
        varying_part(
            family,
            rate,
            size,
            exposure,
            count.min(if family == Family::Poisson { count } else { exposure.round() }),
        ) - match family {
            Family::Poisson => lgamma(size) + size * (rate * exposure / size).ln_1p(),
            _ => lgamma(exposure.round() + size) + ln_beta(size * rate, size * (1.0 - rate)),
        }
    }

    /// The least count that has this share at or below it.
    fn quantile(&self, share: f64) -> f64 {
        interpolated(&self.below, &self.knots, share).ceil().max(self.knots[0] + 1.0) - 1.0
    }

    /// Whole numbers that hold at least the level, with no more than half of the rest on either side.
    pub fn ends(&self, level: f64) -> [f64; 2] {
        [(1.0 - level) / 2.0, (1.0 + level) / 2.0].map(|share| self.quantile(share))
    }

    pub fn chance_above(&self, threshold: f64) -> f64 {
        1.0 - interpolated(&self.knots, &self.below, threshold.floor() + 1.0)
    }
}

/// The terms of the logarithm of a count's chance that depend on the count.
fn varying_part(family: Family, rate: f64, size: f64, exposure: f64, count: f64) -> f64 {
    if family == Family::Poisson {
        return lgamma(count + size) - lgamma(count + 1.0) - count * (size / (rate * exposure).max(1e-12)).ln_1p();
    }
    let others = exposure.round() - count;
    lgamma(count + size * rate) - lgamma(count + 1.0) + lgamma(others + size * (1.0 - rate)) - lgamma(others + 1.0)
}

/// A rate that leaves every count possible.
fn inside(family: Family, rate: f64) -> f64 {
    if family == Family::Poisson { rate.max(1e-12) } else { rate.clamp(1e-9, 1.0 - 1e-9) }
}

/// The broken line through some rising points, which is level beyond them.
fn interpolated(xs: &[f64], ys: &[f64], x: f64) -> f64 {
    let end = xs.partition_point(|&own| own < x).clamp(1, xs.len() - 1);
    ys[end - 1] + (ys[end] - ys[end - 1]) * ((x - xs[end - 1]) / (xs[end] - xs[end - 1])).clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_rate_gives_the_laws_own_quantiles() {
        assert_eq!(CountLaw::new(Family::Poisson, 2.5, 0.0, 4.0).ends(0.95), [4.0, 17.0]);
        assert_eq!(CountLaw::new(Family::Binomial, 0.3, 0.0, 20.0).ends(0.95), [2.0, 10.0]);
        let [low, high] = CountLaw::new(Family::Poisson, 10_000.0, 0.0, 1.0).ends(0.95);
        assert!((low - 9804.0).abs() <= 1.0 && (high - 10_196.0).abs() <= 1.0);
        assert!(
            (CountLaw::new(Family::Poisson, 0.5, 0.0, 1.0).chance_above(0.0) - (1.0 - (-0.5_f64).exp())).abs() < 1e-6
        );
    }

    #[test]
    fn a_wide_law_keeps_its_peak_at_zero() {
        for (mean, size) in [(30.0, 0.2), (5000.0, 0.1), (1e7, 0.5)] {
            let law = CountLaw::new(Family::Poisson, mean, f64::ln_1p(1.0 / size), 1.0);
            assert!((1.0 - law.chance_above(0.0) - (size / (size + mean)).powf(size)).abs() < 0.003);
        }
    }

    #[test]
    fn the_chances_of_all_counts_add_up() {
        let sum = |family, most: u32| {
            (0..=most).map(|k| CountLaw::ln_chance(family, 0.3, 0.7, 4.0, k.into()).exp()).sum::<f64>()
        };
        assert!((sum(Family::Poisson, 200) - 1.0).abs() < 1e-9 && (24.0 * sum(Family::Binomial, 4) - 1.0).abs() < 1e-9);
    }

    #[test]
    fn one_trial_has_the_chance_of_its_rate() {
        let law = CountLaw::new(Family::Binomial, 0.98, 2.0, 1.0);
        assert!((law.chance_above(0.5) - 0.98).abs() < 1e-9 && law.ends(0.95) == [1.0, 1.0]);
    }
}
