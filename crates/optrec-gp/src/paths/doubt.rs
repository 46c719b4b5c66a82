//! How far the spectrum may differ from the one that was estimated.
//!
//! Its logarithm may move in level, in slope and at its slow end, as the amplitude, the smoothness and the lengths would move
//! it; and so may that of the noise. The Fisher information of the design gives those four a normal law.

use optrec_core::numeric::random;
use optrec_core::numeric::simd::dot;
use optrec_dense::{Cholesky, Matrix};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::waves::Waves;
use crate::Posterior;

/// The spectra that the draws take in turn.
const VARIANTS: usize = 32;
/// The sites whose information stands for that of all.
const SITES: usize = 128;
/// The furthest that a logarithm moves. A normal law is no guide beyond.
const REACH: f64 = 2.0;

/// The variance of each wave, and the factor on that of the noise.
pub struct Variant {
    pub powers: Vec<f64>,
    pub noise: f64,
}

fn modes(pitch: f64) -> [f64; 3] {
    [1.0, pitch.ln_1p() / 2.0, (1.0 + pitch).recip()]
}

pub fn variants(waves: &Waves, posterior: &dyn Posterior, seed: u64) -> Vec<Variant> {
    let (mut moves, mut rng) = (Matrix::zeros(4, VARIANTS), random::stream(seed, "doubt"));
    for pair in 0..VARIANTS / 2 {
        let normals: [f64; 4] = std::array::from_fn(|_| rng.sample(StandardNormal));
        moves.column_mut(2 * pair).copy_from_slice(&normals);
        moves.column_mut(2 * pair + 1).copy_from_slice(&normals.map(|own| -own));
    }
    // Without the information, the prior alone holds.
    information(waves, posterior).and_then(Cholesky::new).into_iter().for_each(|own| own.solve_upper(&mut moves));
    let factor = |logarithm: f64| logarithm.clamp(-REACH, REACH).exp();
    let modes = Vec::from_iter(waves.pitches.iter().map(|&pitch| modes(pitch)));
    let variant = |own: &[f64]| Variant {
        powers: waves.powers.iter().zip(&modes).map(|(power, modes)| power * factor(dot(modes, own))).collect(),
        noise: factor(own[3]),
    };
    moves.columns().map(variant).collect()
}

/// tr(K⁻¹·Kᵢ·K⁻¹·Kⱼ)/2, plus the precision of a standard normal prior.
fn information(waves: &Waves, posterior: &dyn Posterior) -> Option<Matrix> {
    let (all, ridge) = (posterior.data(), posterior.process().ridge);
    let data = all.select(&Vec::from_iter((0..all.len()).step_by(all.len().div_ceil(SITES))));
    let (at, size) = (waves.at(&data.sites), data.len());
    let of_mode = |mode: usize| {
        let own =
            Vec::from_iter(waves.powers.iter().zip(&waves.pitches).map(|(power, &pitch)| power * modes(pitch)[mode]));
        at.transposed_times(&Matrix::from_fn(at.height(), size, |i, j| at[(i, j)] * own[i % own.len()]))
    };
    let noise = Matrix::from_fn(size, size, |i, j| if i == j { ridge * data.variance(i) } else { 0.0 });
    let mut parts = [of_mode(0), of_mode(1), of_mode(2), noise];
    let whole =
        Matrix::from_fn(size, size, |i, j| parts[0][(i, j)] * (1.0 + 1e-11 * f64::from(i == j)) + parts[3][(i, j)]);
    let factor = Cholesky::new(whole)?;
    parts.iter_mut().for_each(|part| factor.solve(part));
    let trace = |a: &Matrix, b: &Matrix| {
        (0..size * size).map(|k| a[(k / size, k % size)] * b[(k % size, k / size)]).sum::<f64>()
    };
    let copies = all.len() as f64 / size as f64;
    Some(Matrix::from_fn(4, 4, |i, j| copies * trace(&parts[i], &parts[j]) / 2.0 + f64::from(i == j)))
}
