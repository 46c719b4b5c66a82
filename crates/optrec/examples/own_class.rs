//! A class of one's own: the temperatures that a rod can have a while after its ends were put in ice.
//!
//! If the rod started as Σ cₖ·sin(kπx), it is now f(x) = Σ cₖ·exp(−k²π²t)·sin(kπx). All that is known of the start is that
//! it had no more than a few modes, and that no |cₖ| was above 1. optrec needs one thing of such a class: how large a
//! weighted sum of values can be.

use std::f64::consts::PI;
use std::sync::Arc;

use optrec::text::Digits;
use optrec::{Class, Monitor, Norm, OwnClass, OwnFunction, Samples, Settings, Sites};

const MODES: u32 = 8;
const TIME: f64 = 0.01;

fn mode(k: u32, x: f64) -> f64 {
    let rate = f64::from(k) * PI;
    (-rate * rate * TIME).exp() * (rate * x).sin()
}

fn rod(start: &[f64], x: f64) -> f64 {
    (1..).zip(start).map(|(k, c)| c * mode(k, x)).sum()
}

struct CooledRods;

impl OwnClass for CooledRods {
    /// The sum is linear in the cₖ, so it is largest when each is ±1, with the sign of its own share.
    fn extreme(&self, sites: &Sites, weights: &[f64]) -> (f64, OwnFunction) {
        let share = |k: u32| sites.axis(0).zip(weights).map(|(x, weight)| weight * mode(k, x)).sum::<f64>();
        let shares = Vec::from_iter((1..=MODES).map(share));
        let start = Vec::from_iter(shares.iter().map(|share| share.signum()));
        // The bounds are as sure as this number is, so it gets far more than its rounding error.
        let size = |numbers: &[f64]| numbers.iter().map(|x| x.abs()).sum::<f64>();
        (size(&shares) + 1e-12 * size(weights), Arc::new(move |site| rod(&start, site[0])))
    }
}

fn main() -> optrec::Result<()> {
    let truth = |x: f64| rod(&[0.9, -0.4, 0.7, 0.2, -1.0, 0.5], x);
    let thermometers = vec![0.15, 0.3, 0.5, 0.7, 0.85];
    let readings = Vec::from_iter(thermometers.iter().map(|&x| (100.0 * truth(x)).round() / 100.0));
    let settings = Settings {
        class: Class::own(CooledRods),
        noise: "max:0.005".parse()?,
        domain: Some("0:1".parse()?),
        ..Settings::default()
    };
    let model = optrec::fit(Samples::new(Sites::new(1, thermometers)?, readings)?, &settings)?;

    let places = [0.05, 0.2, 0.4, 0.6, 0.95];
    let predicted = model.predict(&Sites::new(1, places.to_vec())?)?;
    println!("The bounds are {}.", predicted.basis);
    for ((x, lower), upper) in places.into_iter().zip(predicted.lower).zip(predicted.upper) {
        println!(
            "At {x}: from {} to {}, and in truth {}",
            Digits::down(lower),
            Digits::up(upper),
            Digits::near(truth(x))
        );
        assert!(lower <= truth(x) && truth(x) <= upper);
    }
    println!("\n{}", model.certify(Norm::SUP, &[], Monitor::default())?);
    Ok(())
}
