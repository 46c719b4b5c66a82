//! Fits a kernel class: estimates what is not stated, then proves bounds if there is a radius and calibrates them if not.

use crate::bounds::calibrate::Calibration;
use crate::bounds::evidence::{Evidence, Law};
use crate::class::LeastNorm;
use crate::class::kernel::FEW_SITES;
use crate::class::kernel::least::{Least, misfits, ridge_fit};
use crate::class::kernel::pooled::Pooled;
use crate::class::kernel::process::regress;
use crate::class::kernel::prover::{FEW_TUBE_SITES, KernelBall};
use crate::class::kernel::tune::{Family, NoiseRule, Tuned, tune};
use crate::model::{Ball, Bounds, Fitted, Predictor};
use crate::space::kernel::{Kernel, Profile};
use crate::space::kernel_sum::KernelSum;
use crate::{Class, Error, Level, Matern, Monitor, Noise, Radius, Result, Samples, Settings, Smoothness, Trend};

/// The most sites in one dense system: at this size it takes 1.6 GB.
const MOST_SITES: usize = 20_000;

pub fn fit(samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Fitted> {
    let evidence = settings.noise.is_stated().then(|| Evidence::new(samples, &settings.noise)).transpose()?;
    let data = Pooled::new(samples);
    let count = evidence.as_ref().filter(|_| settings.radius.is_some()).map_or(data.len(), Evidence::len);
    if count > MOST_SITES {
        return Err(Error::TooLarge { what: "sites", count, limit: MOST_SITES, remedy: "fit a part of them" });
    }
    let job = Job { samples, settings, data, monitor };
    match (settings.radius, evidence) {
        (Some(radius), Some(evidence)) => job.proved(radius, &evidence),
        (_, evidence) => job.calibrated(evidence.as_ref()),
    }
}

struct Job<'a> {
    samples: &'a Samples,
    settings: &'a Settings,
    data: Pooled,
    monitor: Monitor<'a>,
}

impl Job<'_> {
    /// The kernels that the class leaves open.
    fn families(&self, noise: NoiseRule) -> Vec<Family> {
        let Matern { nu, lengths, trend } = match &self.settings.class {
            Class::Auto => Matern::default(),
            Class::Matern(matern) => matern.clone(),
            Class::ThinPlate => {
                let Kernel { profile, lengths, trend } = Kernel::thin_plate(self.samples.sites());
                return vec![Family { profile, lengths: Some(lengths), trend, noise }];
            }
        };
        let (open, trend) = (
            Smoothness::ALL.into_iter().filter(|&other| nu.is_none_or(|nu| nu == other)),
            trend.unwrap_or(Trend::Constant),
        );
        open.map(|nu| Family { profile: Profile::Matern(nu), lengths: lengths.clone(), trend, noise }).collect()
    }

    fn tune(&self, evidence: Option<&Evidence>) -> Result<Tuned> {
        let under = |rule: NoiseRule| tune(&self.families(rule), &self.data, self.settings.seed, self.monitor);
        let Some(evidence) = evidence else { return under(NoiseRule::Estimated) };
        let level = match self.settings.noise.level() {
            Some(Level::Number(level)) => *level,
            _ => self.data.typical_level,
        };
        match evidence.law {
            _ if evidence.is_exact() => under(NoiseRule::Exact),
            Law::Gaussian => under(NoiseRule::Known(level)),
            // A bound on the noise may be generous, so it only caps the estimate.
            _ => match under(NoiseRule::Estimated)? {
                tuned if tuned.noise() <= level => Ok(tuned),
                _ => under(NoiseRule::Known(level)),
            },
        }
    }

    fn calibrated(&self, evidence: Option<&Evidence>) -> Result<Fitted> {
        let Self { samples, settings, data, monitor } = self;
        let tuned = self.tune(evidence)?;
        let regression = regress(&tuned, data, samples, settings.seed, *monitor)?;
        let least_norm = (evidence.filter(|evidence| settings.class != Class::Auto && evidence.len() <= FEW_SITES))
            .map(|evidence| evidence.bounded(0.95))
            .map(|evidence| {
                Least::new(&tuned.kernel, &evidence, tuned.ridge, *monitor).map(|least| least.norm(&evidence))
            });
        let noise = match &settings.noise {
            Noise::Auto if tuned.noise() >= 1e-150 => Noise::Sd(Level::Number(tuned.noise())),
            Noise::Auto => Noise::None,
            stated => stated.clone(),
        };
        let calibration = Calibration::new(&regression.left_out, settings.level, regression.freedom);
        Ok(Fitted {
            class: tuned.kernel.class(),
            noise,
            least_norm: least_norm.transpose()?,
            predictor: Predictor::Kernel(regression.sum),
            bounds: Bounds::Calibrated { process: regression.process, calibration },
        })
    }

    fn proved(&self, radius: Radius, evidence: &Evidence) -> Result<Fitted> {
        let is_bounded = !evidence.is_exact() && evidence.law != Law::Gaussian;
        let (kernel, likely_ridge) = match &self.families(NoiseRule::Exact)[..] {
            [Family { profile, lengths: Some(lengths), trend, .. }] if !is_bounded => {
                (Kernel { profile: *profile, lengths: lengths.clone(), trend: *trend }, None)
            }
            _ => self.tune(Some(evidence)).map(|tuned| (tuned.kernel, Some(tuned.ridge)))?,
        };
        let noise_over = |radius: f64| (evidence.typical_level() / (radius * kernel.norm_factor())).powi(2).min(1e12);
        let guess = likely_ridge.unwrap_or(if let Radius::Number(radius) = radius { noise_over(radius) } else { 1.0 });
        let bounded = evidence.bounded(0.95);
        let least = Least::new(&kernel, &bounded, guess, self.monitor)?;
        let least_norm = least.norm(&bounded);
        let radius = resolve(radius, least_norm, least.lower_bound(&evidence.beyond_doubt()))?;
        let (sum, ridge) = match evidence.law {
            _ if evidence.is_exact() => (least.sum.clone(), 0.0),
            // The shortest intervals have their ridges between 1 and about 2 times this.
            Law::Gaussian => (ridge_fit(&kernel, evidence, 1.3 * noise_over(radius))?, 1.3 * noise_over(radius)),
            _ => {
                let ridge = least.ridge.min(evidence.len() as f64 * noise_over(radius));
                (self.likely_within(&least, evidence, guess, radius * kernel.norm_factor())?, ridge)
            }
        };
        let needs_credit = evidence.law == Law::Each && is_bounded && evidence.len() > FEW_TUBE_SITES;
        Ok(Fitted {
            class: kernel.class(),
            noise: self.settings.noise.clone(),
            least_norm: Some(least_norm),
            predictor: Predictor::Kernel(sum.pruned()),
            bounds: Bounds::Proved {
                radius,
                ball: Ball::Kernel(KernelBall { kernel, ridge, credit: needs_credit.then_some(least.proof) }),
            },
        })
    }

    /// A function of the class that fits the data, and so lies between the bounds.
    ///
    /// The one of least norm would do, but it spends all the noise on being flat. So this takes the most likely
    /// function, moves it as little as makes it fit, and then towards the least one as far as the radius requires.
    fn likely_within(&self, least: &Least, evidence: &Evidence, ridge: f64, radius: f64) -> Result<KernelSum> {
        let mut likely = ridge_fit(&least.sum.kernel, evidence, ridge)?;
        let errors = misfits(evidence, &likely);
        if evidence.excess(&errors, 0.0) > 1.0 {
            let mended = Least::new(
                &likely.kernel,
                &Evidence { values: errors.into(), ..evidence.clone() },
                ridge,
                self.monitor,
            )?;
            if !mended.fits {
                return Ok(least.sum.clone());
            }
            likely = likely.plus(1.0, &mended.sum);
        }
        let step = likely.plus(-1.0, &least.sum);
        let (square, along, room) =
            (step.inner(&step), step.inner(&least.sum), radius.powi(2) - least.sum.inner(&least.sum));
        let share =
            if square + 2.0 * along <= room { 1.0 } else { room / (along + (along * along + square * room).sqrt()) };
        Ok(least.sum.plus(if share > 0.0 { share.min(1.0) } else { 0.0 }, &step))
    }
}

/// The radius as a number, unless it is below one that the data are sure to need.
fn resolve(radius: Radius, least: LeastNorm, needed: f64) -> Result<f64> {
    match (radius, least.upper) {
        (Radius::Number(radius), enough) if needed > radius => {
            Err(Error::RadiusTooSmall { radius, least: least.lower, enough })
        }
        (Radius::Number(radius), _) => Ok(radius),
        (Radius::Multiple(multiple), Some(upper)) => Ok(multiple * upper),
        (Radius::Multiple(_), None) => Err(Error::Numerical(
            "no function of this class could be made to fit the data, so there is no least norm to take a multiple of. \
             Allow more noise, or choose a rougher class or shorter lengths",
        )),
    }
}
