//! Vectors in several times the working precision, each entry an unevaluated sum of doubles.
//!
//! Sums and products are split without error (Ogita, Rump and Oishi, 2005), and whatever falls off the last part is added
//! to a bound. So the bound is on the distance from the vector that exact arithmetic would give.

use super::parallel;
use super::rounding::above;
use super::simd::{largest, vectorised};

/// Entries that are worked on together, so that they stay in the first-level cache.
const BLOCK: usize = 256;

pub struct Expansion {
    /// The first part is the vector to working precision.
    parts: Vec<Vec<f64>>,
    /// A bound on the error of the sum of the parts, in any entry.
    pub error: f64,
}

/// Adds `carry` to `sums`, and leaves in it what rounding lost.
#[inline(always)]
fn add_exactly(sums: &mut [f64], carry: &mut [f64]) {
    for (sum, carry) in sums.iter_mut().zip(carry) {
        let next = *sum + *carry;
        let taken = next - *sum;
        (*sum, *carry) = (next, (*sum - (next - taken)) + (*carry - taken));
    }
}

impl Expansion {
    /// These numbers exactly, with room for so many parts.
    pub fn new(numbers: &[f64], parts: usize) -> Self {
        let mut parts = vec![vec![0.0; numbers.len()]; parts];
        parts[0].copy_from_slice(numbers);
        Self { parts, error: 0.0 }
    }

    pub fn leading(&self) -> &[f64] {
        &self.parts[0]
    }

    /// Multiplies it by a power of two, so that its largest entry is about 1, and returns that power.
    pub fn normalise(&mut self) -> f64 {
        let factor = libm::ldexp(1.0, -libm::frexp(largest(self.leading())).1.max(-1000));
        self.parts.iter_mut().flatten().for_each(|entry| *entry *= factor);
        self.error = above(self.error * factor, self.parts.len());
        factor
    }

    /// Adds a multiple of each of some others, which have as many parts.
    pub fn add(&mut self, others: &[(f64, &Self)]) {
        let count = self.parts.len();
        let mut blocks = Vec::from_iter(parallel::ranges(self.leading().len(), BLOCK).map(|rows| (rows, Vec::new())));
        for part in &mut self.parts {
            blocks.iter_mut().zip(part.chunks_mut(BLOCK)).for_each(|((_, own), chunk)| own.push(chunk));
        }
        let lost = parallel::map(blocks.chunks_mut(1 + 1024 / (1 + others.len())), |blocks| {
            let mut lost = [0.0; BLOCK];
            vectorised!(for (rows, own) in blocks {
                let (mut high, mut low) = ([0.0; BLOCK], [0.0; BLOCK]);
                for &(factor, other) in others {
                    for (level, part) in other.parts.iter().enumerate() {
                        for ((high, low), x) in high.iter_mut().zip(&mut low).zip(&part[rows.clone()]) {
                            *high = factor * x;
                            *low = factor.mul_add(*x, -*high);
                        }
                        for (first, carry) in [(level, &mut high), (level + 1, &mut low)] {
                            for sums in &mut own[first..] {
                                add_exactly(sums, carry);
                            }
                            for (lost, carry) in lost.iter_mut().zip(&carry[..rows.len()]) {
                                *lost += carry.abs();
                            }
                        }
                    }
                }
                // Each sweep moves more of the sum into the first part, however much has cancelled.
                for level in (0..count).flat_map(|_| (1..count).rev()) {
                    let (before, after) = own.split_at_mut(level);
                    add_exactly(before[level - 1], after[0]);
                }
            });
            largest(&lost)
        });
        let inherited: f64 = others.iter().map(|(factor, other)| factor.abs() * other.error).sum();
        // The roundings also allow for a product that underflows.
        self.error = above(self.error + inherited + largest(&lost), 2 * count * (1024 + others.len()));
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
        let (step, one) = (0.5_f64.powi(30), Expansion::new(&[1.0; 300], 3));
        let mut power = Expansion::new(&[1.0 + step; 300], 3);
        for _ in 0..2 {
            let mut next = Expansion::new(&[0.0; 300], 3);
            next.add(&[(1.0 + step, &power)]);
            power = next;
        }
        power.add(&[(-1.0, &one), (-3.0 * step, &one), (-3.0 * step * step, &one)]);
        assert_eq!(power.leading(), [step.powi(3); 300]);
        assert!(power.leading_error() < 1e-300);
    }
}
