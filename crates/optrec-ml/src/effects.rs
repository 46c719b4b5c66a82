//! The random effects of a category's labels: their best linear unbiased predictions (Henderson, 1975), which shrink a rare
//! label towards the labels at large.

use optrec_core::numeric::search::minimise;
use optrec_core::numeric::statistics::median;

/// What may be added to each row's stated variance, in multiples of the median one, for what the other inputs leave.
const FLOORS: [f64; 5] = [1e-3, 0.03, 0.3, 3.0, 1e3];

/// The weight of a label's rows, and the weighted sum of their residuals.
#[derive(Clone, Copy, Default)]
struct Tally {
    count: f64,
    sum: f64,
}

pub struct Effects {
    tallies: Vec<Tally>,
    /// That of each row, which is 1 at the median variance.
    pub weights: Vec<f64>,
    cost: f64,
    mean: f64,
    /// The variance between labels, over that within them.
    pub ratio: f64,
}

/// A label's effect, and the share of its variance that its rows leave open.
#[derive(Debug, Clone, Copy)]
pub struct Effect {
    pub value: f64,
    pub doubt: f64,
}

impl Effects {
    /// The likeliest one-way model of some residuals, given the place of each one's label, and any variances that they have in proportion.
    pub fn new(codes: &[usize], labels: usize, residuals: &[f64], variances: Option<&[f64]>) -> Self {
        let even = Self::weighted(codes, labels, residuals, vec![1.0; codes.len()]);
        let Some(variances) = variances else { return even };
        let usual = median(&mut variances.to_vec()).max(1e-300);
        let with = |floor: f64| {
            let weights = variances.iter().map(|own| (1.0 + floor) / ((own / usual).min(1e12) + floor)).collect();
            Self::weighted(codes, labels, residuals, weights)
        };
        FLOORS.into_iter().map(with).fold(even, |best, own| if own.cost < best.cost { own } else { best })
    }

    fn weighted(codes: &[usize], labels: usize, residuals: &[f64], weights: Vec<f64>) -> Self {
        let (mut tallies, rows) = (vec![Tally::default(); labels], 0..codes.len());
        rows.clone().for_each(|row| tallies[codes[row]].add(weights[row], residuals[row]));
        let within: f64 = rows.map(|row| weights[row] * (residuals[row] - tallies[codes[row]].mean()).powi(2)).sum();
        let total = |term: &dyn Fn(&Tally) -> f64| tallies.iter().map(term).sum::<f64>();
        let weight = |own: &Tally, ratio: f64| own.count / (1.0 + own.count * ratio);
        let mean = |ratio: f64| total(&|own| weight(own, ratio) * own.mean()) / total(&|own| weight(own, ratio));
        let cost = |logarithm: f64| {
            let (ratio, mean) = (logarithm.exp(), mean(logarithm.exp()));
            let squares = within + total(&|own| weight(own, ratio) * (own.mean() - mean).powi(2));
            codes.len() as f64 * squares.max(1e-300).ln() + total(&|own| (own.count * ratio).ln_1p())
        };
        let ratio = minimise(cost, [-9.0, 12.0], 1.5, 0.02).exp();
        let cost = cost(ratio.ln()) - weights.iter().map(|own| own.ln()).sum::<f64>();
        Self { mean: mean(ratio), ratio, tallies, weights, cost }
    }

    fn given(&self, Tally { count, sum }: Tally) -> Effect {
        let doubt = (1.0 + count * self.ratio).recip();
        Effect { value: doubt * self.ratio * (sum - count * self.mean), doubt }
    }

    pub fn of_labels(&self) -> Vec<Effect> {
        self.tallies.iter().map(|&own| self.given(own)).collect()
    }

    /// For each of the same rows, its label's effect without the rows of its fold. A learner that saw a row's own target in its
    /// effect would trust the effects too much. A common label keeps one effect, by which a learner can also know it.
    pub fn cross_fitted(&self, codes: &[usize], residuals: &[f64], folds: &[usize], is_common: &[bool]) -> Vec<Effect> {
        let count = folds.iter().max().map_or(0, |last| last + 1);
        let mut parts = vec![Tally::default(); count * self.tallies.len()];
        (0..codes.len()).for_each(|row| parts[codes[row] * count + folds[row]].add(self.weights[row], residuals[row]));
        let without = |(&code, fold): (&usize, &usize)| {
            let all = self.tallies[code];
            let part = if is_common[code] { Tally::default() } else { parts[code * count + fold] };
            self.given(Tally { count: (all.count - part.count).max(0.0), sum: all.sum - part.sum })
        };
        codes.iter().zip(folds).map(without).collect()
    }
}

impl Tally {
    fn add(&mut self, weight: f64, residual: f64) {
        (self.count, self.sum) = (self.count + weight, self.sum + weight * residual);
    }

    fn mean(&self) -> f64 {
        self.sum / self.count.max(f64::MIN_POSITIVE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With two rows a label, the likeliest variances are 2 within the labels and 9 − 2/2 between them.
    #[test]
    fn a_balanced_design_has_its_closed_form() {
        let (codes, residuals) = ([0, 0, 1, 1], [6.0, 8.0, 0.0, 2.0]);
        let effects = Effects::new(&codes, 2, &residuals, None);
        let (own, other) =
            (effects.of_labels()[0], effects.cross_fitted(&codes, &residuals, &[0, 1, 0, 1], &[false; 2])[0]);
        for (found, expected) in
            [(effects.ratio, 4.0), (own.value, 8.0 / 3.0), (own.doubt, 1.0 / 9.0), (other.value, 3.2)]
        {
            assert!((found / expected - 1.0).abs() < 0.03, "{found} {expected}");
        }
    }
}
