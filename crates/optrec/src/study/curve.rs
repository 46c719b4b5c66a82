//! The error against the number of samples, as noise and a power: error² = noise² + (scale·m^rate)².

use optrec_core::numeric::search::minimise;
use optrec_core::numeric::statistics::mean;

/// The range in which the exponent is searched. An error that falls faster is extrapolated as size⁻⁸.
const RATES: [f64; 2] = [-8.0, 0.0];

/// The least-squares slope of the logarithm of the error against that of the size. None for one size, or an error of 0.
pub fn slope(sizes: &[f64], errors: &[f64]) -> Option<f64> {
    let middle = mean(sizes.iter().map(|size| size.ln()));
    let offsets = sizes.iter().map(|size| size.ln() - middle);
    let slope =
        offsets.clone().zip(errors).map(|(x, error)| x * error.ln()).sum::<f64>() / offsets.map(|x| x * x).sum::<f64>();
    slope.is_finite().then_some(slope)
}

pub struct Curve<'a> {
    sizes: &'a [f64],
    errors: &'a [f64],
    noise: f64,
    /// The part above the noise at the largest size, and its exponent.
    last: f64,
    pub rate: f64,
}

impl<'a> Curve<'a> {
    /// Fits the logarithms of positive errors at rising sizes. A size counts by its root, since the larger ones say more
    /// of what follows.
    pub fn new(sizes: &'a [f64], errors: &'a [f64], noise: f64) -> Self {
        let (largest, start) = (sizes[sizes.len() - 1], errors[errors.len() - 1].ln());
        let cost = |logarithm: f64, rate: f64| -> f64 {
            let misfit =
                |size: f64, error: f64| (noise.hypot(logarithm.exp() * (size / largest).powf(rate)) / error).ln();
            sizes.iter().zip(errors).map(|(&size, &error)| size.sqrt() * misfit(size, error).powi(2)).sum()
        };
        let best = |rate: f64| minimise(|logarithm| cost(logarithm, rate), [start - 8.0, start + 2.0], 1.0, 1e-4);
        let rate = minimise(|rate| cost(best(rate), rate), RATES, 0.5, 1e-4);
        Self { sizes, errors, noise, last: best(rate).exp(), rate }
    }

    /// The size at which the error is `goal`, which is infinite if there is none. Between the sizes tried it is read off
    /// their errors. Beyond them the rate is `drift` times what it was.
    pub fn size_for(&self, goal: f64, drift: f64) -> f64 {
        let Self { sizes, errors, noise, .. } = *self;
        let above_noise = |error: f64| (error - noise).max(0.0).sqrt() * (error + noise).sqrt();
        let from =
            |size: f64, excess: f64| size * (above_noise(goal) / excess).powf((drift * self.rate.min(-1e-9)).recip());
        match errors.iter().rposition(|&error| error > goal) {
            None => from(sizes[0], above_noise(errors[0])).clamp(1.0, sizes[0]),
            Some(k) if k + 1 < sizes.len() => {
                sizes[k] * (sizes[k + 1] / sizes[k]).powf((goal / errors[k]).ln() / (errors[k + 1] / errors[k]).ln())
            }
            Some(k) => from(sizes[k], self.last).max(sizes[k]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_power_above_noise_is_recovered() {
        let error = |size: f64| 0.1_f64.hypot(5.0 * size.powf(-0.75));
        let sizes = [10.0, 20.0, 40.0, 80.0];
        let errors = sizes.map(error);
        let curve = Curve::new(&sizes, &errors, 0.1);
        assert!((curve.rate + 0.75).abs() < 2e-3 && slope(&sizes, &errors).unwrap() > -0.7);
        for size in [5.0, 30.0, 1000.0] {
            assert!((curve.size_for(error(size), 1.0) / size - 1.0).abs() < 0.02, "{size}");
        }
        assert_eq!([0.1, 0.05].map(|goal| curve.size_for(goal, 1.0)), [f64::INFINITY; 2]);
    }
}
