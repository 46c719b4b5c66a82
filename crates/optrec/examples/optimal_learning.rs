//! Section 8.1 of *Optimal Learning* (Binev, Bonito, DeVore and Petrova, 2022): recovers f(x) = √x/4 in the unit ball
//! of W¹(L_{3/2}) from m samples, with twice as many linear elements, with and without the penalty.
//!
//! Prints the L₂ errors of its Figure 8.2. Given a file name, it also writes the two fits of its Figure 8.3 there as CSV.

use std::error::Error;
use std::fmt::Write;

use optrec::text::Digits;
use optrec::{Model, Monitor, Norm, Samples, Settings, Sites};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

const SIZES: [usize; 6] = [10, 20, 40, 80, 160, 320];
const DRAWS: u64 = 21;
/// The rate of the optimal error in the largest gap between sites.
const RATE: f64 = 5.0 / 6.0;

fn truth(x: f64) -> f64 {
    x.sqrt() / 4.0
}

/// Both ends and random sites. A larger draw keeps the sites of a smaller one.
fn draw(seed: u64, size: usize) -> Vec<f64> {
    [0.0, 1.0].into_iter().chain(ChaCha8Rng::seed_from_u64(seed).random_iter()).take(size).collect()
}

fn fit(sites: &[f64], settings: &Settings) -> optrec::Result<Model> {
    optrec::fit(
        Samples::new(Sites::new(1, sites.to_vec())?, Vec::from_iter(sites.iter().map(|&x| truth(x))))?,
        settings,
    )
}

fn as_in_the_paper(sites: &[f64], loss: &str) -> optrec::Result<Model> {
    let (class, space) =
        ("sobolev:order=1,p=1.5,norm=full".parse()?, format!("linear:cells={}", 2 * sites.len()).parse()?);
    fit(sites, &Settings { class, space: Some(space), loss: Some(loss.parse()?), ..Settings::default() })
}

/// The ball of the seminorm, with the space and the penalty left to optrec.
fn as_chosen(sites: &[f64]) -> optrec::Result<Model> {
    let (class, noise) = ("sobolev:order=1,p=1.5".parse()?, "none".parse()?);
    fit(
        sites,
        &Settings { class, noise, radius: Some("1".parse()?), domain: Some("0:1".parse()?), ..Settings::default() },
    )
}

fn main() -> Result<(), Box<dyn Error>> {
    let ticks = Sites::new(1, Vec::from_iter((0..20_000).map(|k| (f64::from(k) + 0.5) / 20_000.0)))?;
    let error = |model: optrec::Result<Model>| -> optrec::Result<f64> {
        let squares =
            model?.values(&ticks)?.into_iter().zip(ticks.axis(0)).map(|(value, x)| (value - truth(x)).powi(2));
        Ok((squares.sum::<f64>() / ticks.len() as f64).sqrt())
    };
    let mu = |size: usize| 0.1 * (size as f64).powf(-RATE);
    let squared = |mu: f64| format!("penalty:mu={mu},alpha=2,beta=1.5");

    println!("| m | h^(5/6) | (8.2) | (8.1) | μ = 0 | chosen | optimal error | constant |\n|{}", "---|".repeat(8));
    for size in SIZES {
        let mut columns = [const { Vec::new() }; 5];
        for seed in 0..DRAWS {
            let mut sites = draw(seed, size);
            sites.sort_by(f64::total_cmp);
            let figures = [
                sites.windows(2).map(|gap| gap[1] - gap[0]).fold(0.0, f64::max).powf(RATE),
                error(as_in_the_paper(&sites, &squared(mu(size))))?,
                error(as_in_the_paper(&sites, &format!("penalty:mu={}", mu(size))))?,
                error(as_in_the_paper(&sites, &squared(0.0)))?,
                error(as_chosen(&sites))?,
            ];
            columns.iter_mut().zip(figures).for_each(|(column, figure)| column.push(figure));
        }
        let medians = columns
            .map(|mut column| format!("{:.5}", column.select_nth_unstable_by(DRAWS as usize / 2, f64::total_cmp).1));
        let certificate = as_chosen(&draw(0, size))?.certify(Norm::L2, &[], Monitor::default())?;
        let [low, high] = certificate.optimal_error;
        let (low, high, constant) = (Digits::down(low), Digits::up(high), Digits::up(certificate.constant));
        println!("| {size} | {} | {low} to {high} | {constant} |", medians.join(" | "));
    }

    if let Some(path) = std::env::args_os().nth(1) {
        let nodes = Sites::new(1, Vec::from_iter((0..=80).map(|k| f64::from(k) / 80.0)))?;
        let [bare, penalised] = [0.0, mu(40)].map(|mu| as_in_the_paper(&draw(0, 40), &squared(mu))?.values(&nodes));
        let mut text = String::from("x,truth,no_penalty,penalty\n");
        for ((x, bare), penalised) in nodes.axis(0).zip(bare?).zip(penalised?) {
            writeln!(text, "{x},{},{bare},{penalised}", truth(x))?;
        }
        std::fs::write(path, text)?;
    }
    Ok(())
}
