//! The Poisson and the binomial likelihood, with their canonical links. Overdispersion tempers them, as in a quasi-likelihood
//! (Wedderburn, 1974), so that the fit is of the mean whatever the law of the counts.
//!
//! Expectation propagation (Minka, 2001) replaces each count by the normal factor that moves the latent value as the count does,
//! given the other rows. All factors are renewed at once, from leave-one-out kriging. With them fixed, the likelihood of a
//! kernel has the same slope as that of Gaussian rows, so tuning alternates with those sweeps.

use optrec_core::data::{Column, Samples};
use optrec_core::kernel::{Kernel, Profile};
use optrec_core::numeric::newton::Goal;
use optrec_core::numeric::{parallel, random};
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::{Family, Smoothness, Trend};
use optrec_core::{Monitor, Result};

use crate::dense::Dense;
use crate::tune::{self, NoiseRule, Tuned};
use crate::{Marginal, Pooled, Process};

/// The sites that the process is tuned on, the rounds of that, and the sweeps after each.
const TUNED: usize = 800;
const ROUNDS: usize = 5;
const SWEEPS: usize = 2;
/// Past those sites, so many neighbours are swept together.
const BLOCK: usize = 400;
/// Sweeps end once one moves the factors by less than this, or after so many.
const SETTLED: f64 = 0.01;
const MOST_SWEEPS: usize = 10;
/// The range of the latent amplitude that the factors are found under. Rare events show too little of it, and separable ones too much.
const AMPLITUDES: [f64; 2] = [0.2, 12.0];
/// The name of the column of the pseudo-observations' standard deviations.
pub const LEVELS: &str = "deviation of the pseudo-observation";

/// Counts as Gaussian rows on the scale of the link.
pub struct Propagation<'a> {
    family: Family,
    rates: &'a Samples,
    /// The link of the rate of all the rows, which is the prior's mean.
    centre: f64,
    factors: Vec<Marginal>,
    /// The variance of a row's own rate, over the square of the link's slope. Single trials cannot show any, and keep 0.
    dispersion: f64,
}

impl<'a> Propagation<'a> {
    /// Under a Matérn process that is tuned on some of the sites. `rates` hold each count over its exposure.
    pub fn new(family: Family, rates: &'a Samples, seed: u64, monitor: Monitor) -> Result<Self> {
        let runs = Vec::from_iter(rates.sites().runs());
        let some =
            random::shuffled(runs.len(), seed, "counts").into_iter().take(TUNED).flat_map(|site| runs[site].clone());
        let some = rates.part(some.collect());
        let (mut pilot, mut tuned) = (Propagation::start(family, &some, None), None::<Tuned>);
        for round in 0..ROUNDS {
            monitor.report("estimating the rates", round, Some(ROUNDS))?;
            let data = Pooled::new(&pilot.samples());
            let noise = NoiseRule::Known(data.typical_level.unwrap_or(1.0));
            let found = match &tuned {
                Some(earlier) => {
                    earlier.under(noise).continued(&[data], Goal { tolerance: 0.05, rival: f64::INFINITY }, monitor)?
                }
                None => {
                    let profile = Profile::Matern(Smoothness::ThreeHalves);
                    tune::tune(
                        &[tune::Family { profile, lengths: None, trend: Trend::Constant, noise }],
                        &data,
                        seed,
                        monitor,
                    )?
                }
            };
            let process = &tuned.insert(found).process;
            (0..SWEEPS).try_for_each(|_| pilot.sweep(process, monitor))?;
        }
        let Some(Tuned { process, .. }) = tuned.filter(|_| some.len() < rates.len()) else {
            return Ok(Self {
                family,
                rates,
                centre: pilot.centre,
                factors: pilot.factors,
                dispersion: pilot.dispersion,
            });
        };
        let mut all = Self::start(family, rates, Some(pilot.dispersion).filter(|&own| own > 0.0));
        all.settle(&process, monitor)?;
        Ok(all)
    }

    fn start(family: Family, rates: &'a Samples, dispersion: Option<f64>) -> Self {
        let (rows, link) = (0..rates.len(), family.link());
        let count = |row: usize| rates.values()[row] * rates.exposure(row);
        let (events, exposure) = rows.clone().fold((0.5, 0.0), |(a, b), row| (a + count(row), b + rates.exposure(row)));
        let centre = link.apply(events / (exposure + f64::from(family == Family::Binomial)));
        let may_disperse = family == Family::Poisson || rows.clone().any(|row| rates.exposure(row) > 1.5);
        // It starts from all of the scatter, since from too little a short kernel would take its place and keep it.
        let (rate, slope) = (link.undo(centre), link.slope(centre));
        let excess = |row: usize| rates.exposure(row) * ((rates.values()[row] - rate) / slope).powi(2) - slope.recip();
        let scatter = || (rows.clone().map(excess).sum::<f64>() / exposure).max(0.01);
        let dispersion = if may_disperse { dispersion.unwrap_or_else(scatter) } else { 0.0 };
        let own = Self { family, rates, centre, factors: Vec::new(), dispersion };
        let first = |row: usize| own.factor(row, Marginal { mean: centre, variance: 2.0 });
        Self { factors: parallel::map_indices(rates.len(), 1024, first), ..own }
    }

    /// Whether the counts can show any overdispersion.
    pub fn may_disperse(&self) -> bool {
        self.dispersion > 0.0
    }

    /// The pseudo-observations, with their standard deviations.
    pub fn samples(&self) -> Samples {
        let levels = Vec::from_iter(self.factors.iter().map(|own| own.variance.sqrt()));
        let mut samples = self.rates.with_values(self.factors.iter().map(|own| own.mean).collect());
        samples.coded.iter_mut().for_each(|coded| (coded.ratios, coded.dilutions) = (Vec::new(), None));
        samples.with_levels(Column::new(LEVELS, levels))
    }

    /// Sweeps until the factors suit this process, and says how far they moved: their mean on the scale of the link, or their
    /// deviations in proportion.
    pub fn settle(&mut self, process: &Process, monitor: Monitor) -> Result<f64> {
        let gist = |factors: &[Marginal]| {
            let total = |of: fn(&Marginal) -> f64| factors.iter().map(|own| of(own) / own.variance).sum::<f64>();
            [total(|own| own.mean) / total(|_| 1.0), total(|_| 1.0).ln() / 2.0]
        };
        let apart = |a: [f64; 2], b: [f64; 2]| f64::max((a[0] - b[0]).abs(), (a[1] - b[1]).abs());
        let first = gist(&self.factors);
        let mut last = first;
        for _ in 0..MOST_SWEEPS {
            self.sweep(process, monitor)?;
            let before = std::mem::replace(&mut last, gist(&self.factors));
            if apart(before, last) < SETTLED {
                break;
            }
        }
        Ok(apart(first, last))
    }

    /// Renews every factor, and takes a step of Fisher scoring in the dispersion.
    fn sweep(&mut self, process: &Process, monitor: Monitor) -> Result<()> {
        let (data, runs) = (Pooled::new(&self.samples()), Vec::from_iter(self.rates.sites().runs()));
        let amplitude = process.amplitude.clamp(AMPLITUDES[0], AMPLITUDES[1]);
        let (noise, square) = (data.typical_level.unwrap_or(1.0).powi(2), amplitude.powi(2));
        // A block may hold too few events to find its own mean.
        let trend = if process.kernel.trend == Trend::Constant { Trend::None } else { process.kernel.trend };
        let process = Process { kernel: Kernel { trend, ..process.kernel.clone() }, amplitude, ridge: noise / square };
        let tree = Tree::new(&data.sites, &process.kernel.rates(), if data.len() <= TUNED { TUNED } else { BLOCK });
        let blocks = parallel::try_map(tree.leaves(), |leaf| {
            monitor.report("estimating the rates", 0, None)?;
            let own = data.select(leaf);
            let values = Vec::from_iter(own.means.iter().map(|mean| mean - self.centre));
            let mut renewed = Vec::new();
            for residual in Dense::new(&process, &own)?.system.residuals(&values, &Vec::from_iter(0..leaf.len())) {
                let (mean, variance) = (own.means[residual.site], noise * own.variance(residual.site));
                let others = (square * residual.variance).recip();
                for row in runs[leaf[residual.site]].clone() {
                    // The other rows of its site are left in.
                    let (old, weight) = (self.factors[row], self.factors[row].variance.recip());
                    let precision = others + (variance.recip() - weight).max(0.0);
                    let shift = others * (mean - residual.error) + (mean / variance - weight * old.mean);
                    let cavity = Marginal { mean: shift / precision, variance: precision.recip() };
                    renewed.push((row, self.factor(row, cavity), cavity));
                }
            }
            Ok(renewed)
        })?;
        let (mut slope, mut information) = (0.0, f64::MIN_POSITIVE);
        for (row, factor, cavity) in blocks.into_iter().flatten() {
            let precision = (factor.variance + cavity.variance).recip();
            slope += ((factor.mean - cavity.mean) * precision).powi(2) - precision;
            (information, self.factors[row]) = (information + precision * precision, factor);
        }
        if self.may_disperse() {
            self.dispersion = (self.dispersion + slope / information)
                .clamp((self.dispersion / 20.0).max(1e-12), 4.0 * self.dispersion + 0.01);
        }
        Ok(())
    }

    /// The normal factor of a row. Its precision is the slope of the score's regression on the latent value, under the law that the
    /// count gives it, which loses no digits for rare events or for large counts.
    fn factor(&self, row: usize, cavity: Marginal) -> Marginal {
        let (link, rate, exposure) = (self.family.link(), self.rates.values()[row], self.rates.exposure(row));
        let others = if self.family == Family::Poisson { exposure } else { (exposure - 1.0).max(0.0) };
        let exposure = exposure / (1.0 + self.dispersion * others * link.slope(cavity.mean));
        let score = |x: f64| exposure * (rate - link.undo(x));
        let curvature = |x: f64| exposure * link.slope(x) + cavity.variance.recip();
        let mut mode = cavity.mean;
        for attempt in 0..200 {
            let step = (score(mode) - (mode - cavity.mean) / cavity.variance) / curvature(mode);
            let most = 2.0 / (1.0 + f64::from(attempt) / 20.0);
            mode += step.clamp(-most, most);
            if step * step * curvature(mode) < 1e-4 {
                break;
            }
        }
        let (unit, at_mode) = (curvature(mode).sqrt().recip(), link.undo(mode));
        let mut sums = [0.0; 5];
        for offset in (-12..=12).map(|node| 0.55 * unit * f64::from(node)) {
            let growth = at_mode * offset.exp_m1();
            let cumulant = if self.family == Family::Poisson { growth } else { growth.ln_1p() };
            let prior = offset * (offset / 2.0 + mode - cavity.mean) / cavity.variance;
            let (weight, score) = ((exposure * (rate * offset - cumulant) - prior).exp(), score(mode + offset));
            if weight > 0.0 && weight.is_finite() {
                let terms = [1.0, offset, offset * offset, score, offset * score];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
            }
        }
        let [_, offset, square, score, product] = sums.map(|sum| sum / sums[0]);
        let precision = ((offset * score - product) / (square - offset * offset)).max(1e-9).max(score.abs() * 1e-6);
        Marginal { mean: mode + offset + score / precision, variance: precision.recip() }
    }
}

#[cfg(test)]
mod tests {
    use optrec_core::data::Sites;

    use super::*;

    #[test]
    fn a_factor_gives_the_moments_that_its_count_does() {
        for (family, count, exposure) in [
            (Family::Poisson, 0.0, 0.5),
            (Family::Poisson, 40.0, 3.0),
            (Family::Binomial, 1.0, 1.0),
            (Family::Binomial, 2.0, 9.0),
        ] {
            let rates = Samples::new(Sites::from_flat(1, vec![0.0]), vec![count / exposure]).unwrap();
            let rates = rates.with_levels(Column::new("n", vec![f64::powf(exposure, -0.5)]));
            let factor = Propagation::start(family, &rates, Some(0.0)).factor(0, Marginal { mean: 0.3, variance: 0.8 });
            let density = |x: f64| {
                let cumulant = if family == Family::Poisson { x.exp() } else { x.exp().ln_1p() };
                (count * x - exposure * cumulant - (x - 0.3).powi(2) / 1.6).exp()
            };
            let moment =
                |power| (-8000..8000).map(|k| f64::from(k) / 1000.0).map(|x| x.powi(power) * density(x)).sum::<f64>();
            let (mean, variance) = (moment(1) / moment(0), (1.0 / 0.8 + factor.variance.recip()).recip());
            assert!((variance * (0.3 / 0.8 + factor.mean / factor.variance) - mean).abs() < 1e-4);
            assert!((variance - (moment(2) / moment(0) - mean * mean)).abs() < 1e-4);
        }
    }
}
