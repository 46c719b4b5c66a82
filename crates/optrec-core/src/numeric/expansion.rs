//! Floating-point expansions: vectors in several times the working precision, each entry an unevaluated sum of doubles.
//!
//! Sums and products are split without error (Ogita, Rump and Oishi, 2005), and whatever falls off the last part is added
//! to a bound. So the bound is on the distance from the vector that exact arithmetic would give.

use super::parallel;
use super::rounding::above;
use super::simd::{largest, vectorised};

/// Derived: a part of this many entries takes 2 kB, so the parts that are worked on together stay in the first-level
/// cache.
const BLOCK: usize = 256;

pub struct Expansion {
    /// The first part is the vector to working precision.
    parts: Vec<Vec<f64>>,
    /// A bound on the error of the sum of the parts, in any entry.
    pub error: f64,
}

/// Knuth's TwoSum: adds `carry` to `sums`, and leaves in it what rounding lost.
#[inline(always)]
fn add_exactly(sums: &mut [f64], carry: &mut [f64]) {
    for (sum, carry) in sums.iter_mut().zip(carry) {
        let next = *sum + *carry;
        let taken = next - *sum;
        (*sum, *carry) = (next, (*sum - (next - taken)) + (*carry - taken));
    }
}

impl Expansion {
    /// These numbers exactly.
    pub fn new(numbers: &[f64]) -> Self {
        Self { parts: vec![numbers.to_vec()], error: 0.0 }
    }

    pub fn leading(&self) -> &[f64] {
        &self.parts[0]
    }

    /// Times the power of two that makes its largest entry about 1.
    pub fn normalised(mut self) -> Self {
        let factor = libm::ldexp(1.0, -libm::frexp(largest(self.leading())).1.max(-1000));
        self.parts.iter_mut().flatten().for_each(|entry| *entry *= factor);
        Self { error: above(self.error * factor, self.parts.len()), ..self }
    }

    /// The sum of each weight times its vector, in so many parts. The vectors may have no more.
    pub fn combination(weights: &[f64], vectors: &[Self], count: usize) -> Self {
        let (mut parts, mut lost) = (vec![Vec::new(); count], [0.0; BLOCK]);
        for rows in parallel::ranges(vectors[0].leading().len(), BLOCK) {
            let (mut sums, mut high, mut low) = (vec![[0.0; BLOCK]; count], [0.0; BLOCK], [0.0; BLOCK]);
            vectorised!({
                for (weight, vector) in weights.iter().zip(vectors) {
                    for (level, part) in vector.parts.iter().enumerate() {
                        for ((high, low), x) in high.iter_mut().zip(&mut low).zip(&part[rows.clone()]) {
                            *high = weight * x;
                            *low = weight.mul_add(*x, -*high);
                        }
                        for (first, carry) in [(level, &mut high[..rows.len()]), (level + 1, &mut low[..rows.len()])] {
                            for sums in &mut sums[first..] {
                                add_exactly(sums, carry);
                            }
                            for (lost, carry) in lost.iter_mut().zip(carry) {
                                *lost += carry.abs();
                            }
                        }
                    }
                }
                // Each sweep moves more of the sum into the first part, however much has cancelled.
                for level in (0..count).flat_map(|_| (1..count).rev()) {
                    let (before, after) = sums.split_at_mut(level);
                    add_exactly(&mut before[level - 1], &mut after[0]);
                }
            });
            parts.iter_mut().zip(&sums).for_each(|(part, sums)| part.extend_from_slice(&sums[..rows.len()]));
        }
        let inherited: f64 = weights.iter().zip(vectors).map(|(weight, vector)| weight.abs() * vector.error).sum();
        // The roundings also allow for a product that underflows.
        let error = above(inherited + lost.iter().sum::<f64>(), 2 * count * weights.len() * parts[0].len());
        Self { parts, error }
    }

    /// A bound on the error of the first part alone, in any entry.
    pub fn leading_error(&self) -> f64 {
        above(self.parts[1..].iter().map(|part| largest(part)).sum::<f64>() + self.error, self.parts.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// (1 + 2⁻³⁰)³ − 1 − 3·2⁻³⁰ − 3·2⁻⁶⁰ is 2⁻⁹⁰.
    #[test]
    fn what_cancels_leaves_its_last_bit() {
        let (step, of) = (0.5_f64.powi(30), |x: f64| Expansion::new(&[x; 300]));
        let cube = (0..2).fold(of(1.0 + step), |power, _| Expansion::combination(&[1.0 + step], &[power], 3));
        let power = Expansion::combination(&[1.0, -1.0, -3.0, -3.0], &[cube, of(1.0), of(step), of(step * step)], 3);
        assert_eq!(power.leading(), [step.powi(3); 300]);
        assert!(power.leading_error() < 1e-300);
    }
}
