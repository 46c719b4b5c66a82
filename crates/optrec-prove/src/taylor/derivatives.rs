//! The derivatives of one order of a sum of Matérn kernels with ν = 7/2.
//!
//! With z the scaled distance, that kernel is g₃(z)/15, where gₙ is e⁻ᶻ times a reverse Bessel polynomial, and the derivative of
//! gₙ in z²/2 is −gₙ₋₁. Faà di Bruno's formula does the rest.

use optrec_core::data::{Kind, Sites};
use optrec_core::function::formula::taylor::{factorial, monomials};
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::parallel;

/// A slope among the centres is taken as a difference over this share of the length.
const STEP: f64 = 1e-5;

/// A term of one derivative: a factor, how often g₃ is differentiated, and the axes whose offsets it is multiplied by.
struct Term {
    factor: f64,
    steps: usize,
    axes: Vec<usize>,
}

/// The terms of each different derivative, times the root of the number of ways to order it.
fn components(order: usize, dimension: usize) -> Vec<Vec<Term>> {
    let all = monomials(order, dimension).into_iter().filter(|own| own.axes.len() == order);
    all.map(|own| {
        let ways = own.powers().fold(factorial(order), |ways, (_, power)| ways / factorial(power));
        own.powers().fold(
            vec![Term { factor: ways.sqrt() / 15.0, steps: 0, axes: Vec::new() }],
            |terms, (axis, power)| {
                let paired = |term: &Term, pairs: usize| Term {
                    factor: term.factor * factorial(power)
                        / (factorial(pairs) * factorial(power - 2 * pairs) * (pairs as f64).exp2()),
                    steps: term.steps + power - pairs,
                    axes: [term.axes.clone(), vec![axis; power - 2 * pairs]].concat(),
                };
                terms.iter().flat_map(|term| (0..=power / 2).map(move |pairs| paired(term, pairs))).collect()
            },
        )
    })
    .collect()
}

/// At each probe, numbers whose Euclidean length is the Frobenius norm of the derivatives. The kernel has one length, and its
/// centres are values and slopes.
pub fn tensors(sum: &KernelSum, order: usize, probes: &Sites) -> Vec<Vec<f64>> {
    let (length, components) = (sum.kernel.lengths[0], components(order, probes.dimension()));
    let (rate, mut centres) = (7f64.sqrt() / length, Vec::new());
    for (functional, &weight) in sum.centres.functionals().zip(sum.weights.iter()).filter(|own| *own.1 != 0.0) {
        for term in functional.terms() {
            let Kind::Slope(axis) = term.kind else {
                centres.push((term.from.clone(), weight * term.weight));
                continue;
            };
            for step in [-STEP * length, STEP * length] {
                centres.push((term.from.clone(), weight * term.weight / (2.0 * step)));
                centres.last_mut().into_iter().for_each(|own| own.0[axis] += step);
            }
        }
    }
    parallel::map_indices(probes.len(), 16, |probe| {
        let (mut tensor, mut offsets) = (vec![0.0; components.len()], vec![0.0; probes.dimension()]);
        for (centre, weight) in &centres {
            offsets
                .iter_mut()
                .zip(probes.get(probe).iter().zip(centre))
                .for_each(|(offset, (x, centre))| *offset = rate * (x - centre));
            let z = offsets.iter().map(|offset| offset * offset).sum::<f64>().sqrt().max(1e-30);
            let (profiles, size) = ([0.0, -(z + 3.0) * z - 3.0, z + 1.0, -1.0, z.recip()], weight * (-z).exp());
            for (sum, terms) in tensor.iter_mut().zip(&components) {
                let term = |Term { factor, steps, axes }: &Term| {
                    axes.iter().fold(factor * profiles[*steps], |own, &axis| own * offsets[axis])
                };
                *sum += size * terms.iter().map(term).sum::<f64>();
            }
        }
        tensor.into_iter().map(|own| (0..order).fold(own, |own, _| own * rate)).collect()
    })
}

#[cfg(test)]
mod tests {
    use optrec_core::kernel::{Kernel, Profile};
    use optrec_core::numeric::norms::norm;
    use optrec_core::spec::{Smoothness, Trend};
    use optrec_gp::dense::System;

    use super::*;

    #[test]
    fn the_norms_are_those_of_finite_differences() {
        let kernel = Kernel::new(Profile::Matern(Smoothness::SevenHalves), vec![0.8; 2], Trend::None);
        let sum =
            System::new(&kernel, &Sites::from_flat(2, vec![0.0, 0.0, 0.9, 0.4]), |_| 0.0).unwrap().fit(&[1.0, -2.0]);
        let (probe, step) = ([0.3, -0.2], 2e-3);
        for order in 2..=4 {
            // Bit k of `way` is the axis of the k-th difference, and that of `signs` its side.
            let derivative = |way: u32| {
                let term = |signs: u32| {
                    let mut site = probe;
                    (0..order)
                        .for_each(|k| site[(way >> k & 1) as usize] += if signs >> k & 1 == 1 { -step } else { step });
                    sum.values(&Sites::from_flat(2, site.into()))[0] * (-1f64).powi(signs.count_ones() as i32)
                };
                (0..1 << order).map(term).sum::<f64>() / (2.0 * step).powi(order)
            };
            let found = norm(tensors(&sum, order as usize, &Sites::from_flat(2, probe.into()))[0].iter().copied(), 2.0);
            assert!((found / norm((0..1 << order).map(derivative), 2.0) - 1.0).abs() < 1e-3, "{order}");
        }
    }
}
