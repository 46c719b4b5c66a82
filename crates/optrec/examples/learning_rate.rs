//! Theorem 3.2 of *Learning Theory and Approximation by Neural Networks* (Maiorov, 2013): from m noisy samples of a
//! function with r derivatives in L₂, the least-squares sigmoid network has an error of about m^(−r/(2r + d)).
//!
//! Prints the mean L₂ error at each m and the fitted exponent, for two smoothnesses and two dimensions, with the width
//! of his rule and with the width that optrec chooses.

use std::error::Error;
use std::f64::consts::PI;

use optrec::{Samples, Settings, Sites};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const SIZES: [usize; 4] = [100, 400, 1600, 6400];
const DRAWS: u64 = 6;
const NOISE: f64 = 0.1;
const QUERIES: usize = 2000;

/// A cosine series on the unit cube with random signs and sizes |k|^−(r + d/2 + 0.05), scaled to an L₂ norm of 1/2.
/// It has r derivatives in L₂, and hardly more.
struct Truth {
    frequencies: usize,
    /// For each frequency along the second input, the coefficients along the first.
    coefficients: Vec<Vec<f64>>,
}

impl Truth {
    fn new(smoothness: f64, dimension: usize, rng: &mut ChaCha8Rng) -> Self {
        let (frequencies, rows) = if dimension == 1 { (256, 1) } else { (48, 48) };
        let (power, mut square) = (-(smoothness + dimension as f64 / 2.0 + 0.05), 0.0);
        let mut coefficient = |j: usize, k: usize| {
            let size = if j + k == 0 { 0.0 } else { (j as f64).hypot(k as f64).powf(power) };
            square += size * size / if j * k == 0 { 2.0 } else { 4.0 };
            if rng.random() { size } else { -size }
        };
        let mut coefficients =
            Vec::from_iter((0..rows).map(|k| Vec::from_iter((0..frequencies).map(|j| coefficient(j, k)))));
        coefficients.iter_mut().flatten().for_each(|coefficient| *coefficient /= 2.0 * square.sqrt());
        Self { frequencies, coefficients }
    }

    fn at(&self, site: &[f64]) -> f64 {
        let waves = |x: f64| (0..self.frequencies).map(move |k| (PI * k as f64 * x).cos());
        let first = Vec::from_iter(waves(site[0]));
        let rows = self.coefficients.iter().map(|row| row.iter().zip(&first).map(|(c, wave)| c * wave).sum::<f64>());
        rows.zip(waves(site[site.len() - 1])).map(|(row, wave)| row * wave).sum()
    }
}

fn error(smoothness: f64, dimension: usize, size: usize, settings: &Settings, seed: u64) -> optrec::Result<f64> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let truth = Truth::new(smoothness, dimension, &mut rng);
    let mut draw = |count: usize| Sites::new(dimension, Vec::from_iter((0..count * dimension).map(|_| rng.random())));
    let (queries, sites) = (draw(QUERIES)?, draw(size)?);
    let values = Vec::from_iter(sites.iter().map(|site| truth.at(site) + NOISE * rng.sample::<f64, _>(StandardNormal)));
    let fitted = optrec::fit(Samples::new(sites, values)?, settings)?.values(&queries)?;
    let square: f64 = queries.iter().zip(fitted).map(|(site, value)| (value - truth.at(site)).powi(2)).sum();
    Ok((square / QUERIES as f64).sqrt())
}

/// The least-squares slope of the logarithm of the error in that of m.
fn exponent(errors: &[f64]) -> f64 {
    let logarithms = SIZES.map(|size| (size as f64).ln());
    let offsets = logarithms.map(|x| x - logarithms.iter().sum::<f64>() / SIZES.len() as f64);
    offsets.iter().zip(errors).map(|(x, error)| x * error.ln()).sum::<f64>()
        / offsets.iter().map(|x| x * x).sum::<f64>()
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("| d | r | Width | {} | Exponent | −r/(2r + d) |", SIZES.map(|size| format!("m = {size}")).join(" | "));
    println!("{}|", "|---".repeat(SIZES.len() + 5));
    for (dimension, smoothness) in [(1, 1.0), (1, 2.0), (2, 1.5), (2, 3.0)] {
        for (width, loss) in
            [("rule", format!("least-squares:smoothness={smoothness}")), ("chosen", "least-squares".into())]
        {
            let settings =
                Settings { space: Some("sigmoid".parse()?), loss: Some(loss.parse()?), ..Settings::default() };
            let mean = |size: usize| {
                (0..DRAWS).map(|seed| Ok(error(smoothness, dimension, size, &settings, seed)? / DRAWS as f64)).sum()
            };
            let errors = SIZES.into_iter().map(mean).collect::<optrec::Result<Vec<f64>>>()?;
            let cells = Vec::from_iter(errors.iter().map(|error| format!("{error:.4}"))).join(" | ");
            let theory = -smoothness / (2.0 * smoothness + dimension as f64);
            println!("| {dimension} | {smoothness} | {width} | {cells} | {:.2} | {theory:.2} |", exponent(&errors));
        }
    }
    Ok(())
}
