//! The law of a new count whose rate is uncertain: the negative binomial or the beta-binomial with its mean and its variance.

use libm::lgamma;
use optrec_core::spec::Family;

/// A law is tabulated at no more counts than this. A wider one is taken in equal steps, and as even between them.
const MOST_STEPS: f64 = 400.0;

pub struct CountLaw {
    first: f64,
    step: f64,
    /// The chance of a count before the end of each step.
    below: Vec<f64>,
    most: f64,
}

impl CountLaw {
    /// `variance` is that of the rate's link.
    pub fn new(family: Family, rate: f64, variance: f64, exposure: f64) -> Self {
        let (variance, is_poisson) = (variance.clamp(1e-7, 9.0), family == Family::Poisson);
        let (rate, most) = if is_poisson {
            (rate.max(1e-12), f64::INFINITY)
        } else {
            (rate.clamp(1e-9, 1.0 - 1e-9), exposure.round())
        };
        // The size of the gamma or the beta law of the rate.
        let size =
            if is_poisson { variance.exp_m1().recip() } else { (variance * rate * (1.0 - rate)).recip().min(1e9) };
        let mean = (rate * exposure).max(1e-12);
        let spread =
            if is_poisson { mean + mean * mean / size } else { mean * (1.0 - rate) * (size + most) / (size + 1.0) }
                .sqrt();
        let (first, last) =
            ((mean - 7.0 * spread - 3.0).floor().max(0.0), (mean + 10.0 * spread + 6.0).ceil().min(most));
        let step = ((last - first + 1.0) / MOST_STEPS).ceil().max(1.0);
        let ln_mass = |count: f64| match is_poisson {
            true => lgamma(count + size) - lgamma(count + 1.0) - count * (size / mean).ln_1p(),
            false => {
                lgamma(count + size * rate) - lgamma(count + 1.0) + lgamma(most - count + size * (1.0 - rate))
                    - lgamma(most - count + 1.0)
            }
        };
        let middles = (0..=((last - first) / step) as usize).map(|k| (first + step * (k as f64 + 0.5) - 0.5).min(most));
        let mut below = Vec::from_iter(middles.map(ln_mass));
        let (top, mut sum) = (below.iter().copied().fold(f64::NEG_INFINITY, f64::max), 0.0);
        below.iter_mut().for_each(|own| *own = (sum += (*own - top).exp(), sum).1);
        below.iter_mut().for_each(|own| *own /= sum);
        Self { first, step, below, most }
    }

    fn before(&self, place: usize) -> f64 {
        place.checked_sub(1).map_or(0.0, |place| self.below.get(place).copied().unwrap_or(1.0))
    }

    /// The least count that has this share at or below it.
    fn quantile(&self, share: f64) -> f64 {
        let place = self.below.partition_point(|&own| own < share).min(self.below.len() - 1);
        let within = (share - self.before(place)) / (self.below[place] - self.before(place));
        (self.first + self.step * place as f64 + ((self.step * within).ceil() - 1.0).clamp(0.0, self.step - 1.0))
            .min(self.most)
    }

    /// Whole numbers that hold at least the level, with no more than half of the rest on either side.
    pub fn ends(&self, level: f64) -> [f64; 2] {
        [(1.0 - level) / 2.0, (1.0 + level) / 2.0].map(|share| self.quantile(share))
    }

    pub fn chance_above(&self, threshold: f64) -> f64 {
        let steps = ((threshold.floor() + 1.0 - self.first) / self.step).clamp(0.0, self.below.len() as f64);
        let (before, after) = (self.before(steps as usize), self.before(steps as usize + 1));
        1.0 - before - steps.fract() * (after - before)
    }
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
    fn one_trial_has_the_chance_of_its_rate() {
        let law = CountLaw::new(Family::Binomial, 0.98, 2.0, 1.0);
        assert!((law.chance_above(0.5) - 0.98).abs() < 1e-9 && law.ends(0.95) == [1.0, 1.0]);
    }
}
