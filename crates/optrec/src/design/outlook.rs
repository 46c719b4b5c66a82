//! What a model's bounds would be after more measurements. This is all that a design knows of the model's class.
//!
//! Calibrated bounds depend on where the sites are, not on what they show, so the model itself answers.
//!
//! Proved bounds depend on both. But if f and g lie in a ball and fit the same data, (f − g)/2 lies in it too and fits
//! zeros. So the bounds for zeros at all sites, old and new, are at least as wide as for any values. In a uniformly
//! convex norm the data have also spent some of the radius: by Clarkson's inequality, with r = max(p, p′),
//!
//! ```text
//! ‖(f − g)/2‖^r ≤ R^r − ‖(f + g)/2‖^r ≤ R^r − (least norm)^r
//! ```

use std::borrow::Cow;

use super::ground::joined;
use super::region::Region;
use crate::bounds::calibrate::Calibration;
use crate::class::kernel::large::near;
use crate::class::kernel::large::prover::NearBall;
use crate::class::kernel::pooled::root_mean_square;
use crate::class::kernel::process::Process;
use crate::class::kernel::prover::KernelBall;
use crate::model::{Ball, Bounds, Deviation};
use crate::numeric::norms::{conjugate, spread};
use crate::numeric::simd::largest;
use crate::space::kernel::Kernel;
use crate::{
    Class, Column, Interval, Level, Model, Monitor, Noise, Query, Radius, Result, Samples, Settings, Sites, Sobolev,
    fit_with,
};

/// What steers the choice of sites. It affects how good they are, and never what is promised of them.
pub enum Guide {
    /// The bounds go as the deviation of a Gaussian process.
    Process(Prior),
    /// The bounds grow with the distance to the sites, once each axis is multiplied by its rate.
    Distance(Vec<f64>),
    /// Nothing more is known, so distances are taken in shares of the domain's sides.
    Unknown,
}

impl Guide {
    /// What each coordinate is multiplied by in a distance.
    pub fn rates(&self, region: &Region) -> Vec<f64> {
        match self {
            Self::Process(prior) => prior.kernel.rates(),
            Self::Distance(rates) => rates.clone(),
            Self::Unknown => region.rates(),
        }
    }
}

pub struct Prior {
    pub kernel: Kernel,
    /// The variance of the noise in a typical row, in the kernel's units.
    pub ridge: f64,
    /// The half-width where the variance is 1.
    pub unit: f64,
}

pub struct Outlook<'a> {
    pub model: &'a Model,
    pub monitor: Monitor<'a>,
}

impl<'a> Outlook<'a> {
    pub fn guide(&self) -> Guide {
        let (fitted, sites) = (self.model.fitted(), self.model.samples().sites());
        let calibrated = |process: &Process, calibration: &Calibration| {
            let unit = calibration.half_width(process.amplitude);
            Guide::Process(Prior { kernel: process.kernel.clone(), ridge: process.ridge, unit })
        };
        match &fitted.bounds {
            Bounds::Calibrated { deviation: Deviation::Process(process), calibration } => {
                calibrated(process, calibration)
            }
            Bounds::Calibrated { deviation: Deviation::Near(near), calibration } => {
                calibrated(&near.regions[0].process, calibration)
            }
            Bounds::Calibrated { deviation: Deviation::ByDistance(_), .. }
                if sites.extent().iter().all(|[low, high]| low < high) =>
            {
                Guide::Distance(
                    (0..sites.dimension()).map(|axis| spread(sites.axis(axis)).max(1e-150).recip()).collect(),
                )
            }
            Bounds::Proved {
                radius,
                ball: Ball::Kernel(KernelBall { kernel, .. }) | Ball::Near(NearBall { kernel, .. }),
            } => {
                let unit = self.spare(*radius) * kernel.norm_factor();
                Guide::Process(Prior { kernel: kernel.clone(), ridge: (self.noise() / unit).powi(2).min(1e4), unit })
            }
            Bounds::Proved { .. }
                if matches!(fitted.class, Class::Lipschitz { .. } | Class::Sobolev(_) | Class::Variation) =>
            {
                Guide::Distance(vec![1.0; sites.dimension()])
            }
            _ => Guide::Unknown,
        }
    }

    /// Whether the bounds hold for the worst function of a class, not for the usual one.
    pub fn is_proved(&self) -> bool {
        matches!(self.model.fitted().bounds, Bounds::Proved { .. })
    }

    /// Whether the class can be fitted to a measurement at this site.
    pub fn allows(&self, site: &[f64]) -> bool {
        let domain = self.model.settings().domain.as_ref().filter(|_| self.model.fitted().class.needs_domain());
        domain.is_none_or(|domain| domain.contains(site))
    }

    /// The stated level of a new measurement's noise, as a query with no level of its own has it.
    pub fn noise(&self) -> f64 {
        match (&self.model.settings().noise, self.model.samples().levels()) {
            (Noise::Max(_), Some(column)) => largest(&column.values),
            (_, Some(column)) => root_mean_square(&column.values),
            (noise, None) => {
                noise.level().map_or(0.0, |level| if let Level::Number(level) = level { *level } else { 0.0 })
            }
        }
    }

    /// The half-width that no sites get under: two functions that differ by twice the noise can show the same values.
    pub fn floor(&self) -> f64 {
        if matches!(self.model.settings().noise, Noise::Sd(_)) { 0.0 } else { self.noise() }
    }

    /// Whether more rows can only narrow the bounds. Under `rms` noise they add to the error that the old ones may have.
    fn only_narrows(&self) -> bool {
        !self.is_proved() || matches!(self.model.settings().noise, Noise::None | Noise::Max(_))
    }

    /// A bound on half the distance between two functions that fit, in the norm of the class.
    fn spare(&self, radius: f64) -> f64 {
        let fitted = self.model.fitted();
        let power = match fitted.class {
            Class::Matern(_) | Class::ThinPlate => 2.0,
            Class::Sobolev(Sobolev { p: Some(p), .. }) if 1.0 < p && p < f64::INFINITY => p.max(conjugate(p)),
            _ => return radius,
        };
        let least = fitted.least_norm.filter(|_| self.only_narrows()).map_or(0.0, |least| least.lower);
        // The margins are far more than these steps can lose to rounding.
        let spent = ((1.0 - 1e-12) * least / radius).min(1.0).powf(power);
        (radius * (1.0 + 1e-12 - spent).powf(power.recip()) * (1.0 + 1e-12)).min(radius).max(1e-150)
    }

    /// Models whose half-widths each bound what this one's would be, with measurements at `more` sites.
    pub fn after(&self, more: &Sites) -> Result<Vec<Cow<'a, Model>>> {
        let mut models = Vec::new();
        if !more.is_empty() {
            models.push(Cow::Owned(self.supposing(more)?));
        }
        if more.is_empty() || self.only_narrows() {
            models.push(Cow::Borrowed(self.model));
        }
        Ok(models)
    }

    fn supposing(&self, more: &Sites) -> Result<Model> {
        let (samples, settings, fitted) = (self.model.samples(), self.model.settings(), self.model.fitted());
        let extended = |name: &str, old: &[f64], new: Vec<f64>| Column::new(name, [old, &new].concat());
        let sites = joined(more.dimension(), [samples.sites(), more]);
        let levels = samples.levels().map(|old| extended(&old.name, &old.values, vec![self.noise(); more.len()]));
        let with = |target: Column| Samples::typed(samples.schema().clone(), sites, target, levels);
        let Bounds::Proved { radius, .. } = fitted.bounds else {
            let samples = with(extended(samples.target(), samples.values(), self.model.values(more)?))?;
            let mut fitted = fitted.clone();
            if let Bounds::Calibrated { deviation: Deviation::Near(near), .. } = &mut fitted.bounds {
                near.regions.iter_mut().for_each(|region| add_sites(region, more));
            }
            return Ok(Model::new(samples, settings.clone(), fitted));
        };
        let settings = Settings {
            class: fitted.class.clone(),
            radius: Some(Radius::Number(self.spare(radius))),
            noise: settings.noise.clone(),
            domain: settings.domain.clone(),
            level: settings.level,
            ..Settings::default()
        };
        let zeros = Column::new(samples.target(), vec![0.0; samples.len() + more.len()]);
        fit_with(with(zeros)?, &settings, self.monitor)
    }
}

/// These deviations keep sites of their own, which are in order on a line.
fn add_sites(region: &mut near::Region, more: &Sites) {
    let sites = joined(more.dimension(), [&region.sites, more]);
    let mut order = Vec::from_iter(0..sites.len());
    if sites.dimension() == 1 {
        order.sort_by(|&a, &b| sites.get(a)[0].total_cmp(&sites.get(b)[0]));
    }
    region.variances = order.iter().map(|&site| *region.variances.get(site).unwrap_or(&1.0)).collect();
    region.sites = sites.select(order);
}

impl Model {
    /// Half the distance between the bounds on the function at each site, rounded up.
    pub(crate) fn half_widths(&self, sites: &Sites, monitor: Monitor) -> Result<Vec<f64>> {
        let found = self.predict_with(Query { interval: Some(Interval::Function), ..sites.into() }, monitor)?;
        Ok(found.lower.iter().zip(&found.upper).map(|(&lower, &upper)| half_width(lower, upper)).collect())
    }
}

pub fn half_width(lower: f64, upper: f64) -> f64 {
    if upper <= lower { 0.0 } else { (upper - lower).next_up() / 2.0 }
}
