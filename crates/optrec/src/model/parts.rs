//! What a model is made of: a function, and its bounds.

use optrec_core::Result;
use optrec_core::data::{Samples, Sites};
use optrec_core::function::Function;
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::spec::{Class, Noise, Settings, Space};
use optrec_prove::ball::Ball;
use optrec_prove::evidence::Evidence;
use optrec_prove::penalty::Solve;
use optrec_prove::prover::{LeastNorm, Prover};
use optrec_prove::verify::Band;

use crate::validate::{Bounded, Calibrated, Intervals};

/// What a fit found. Before calibration, it has a learner's errors in place of bounds.
#[derive(Debug, Clone, PartialEq)]
pub struct Fitted<B = Bounds> {
    /// The class, the noise and the space, with nothing left to estimate.
    pub class: Class,
    pub noise: Noise,
    pub space: Space,
    pub least_norm: Option<LeastNorm>,
    pub solve: Option<Solve>,
    pub predictor: Function,
    pub bounds: B,
}

#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a model has only one")]
pub enum Bounds {
    Proved { radius: f64, ball: Ball },
    Calibrated(Box<Calibrated>),
}

impl Bounds {
    pub fn calibrated(&self) -> Option<&Calibrated> {
        if let Self::Calibrated(calibrated) = self { Some(calibrated) } else { None }
    }

    /// Whether the rows were too many for one system, so that each bound rests on those around its query.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Proved { ball, .. } => matches!(ball, Ball::Local(_)),
            Self::Calibrated(calibrated) => calibrated.scale.deviation.is_local(),
        }
    }

    pub fn prepare(&self, samples: &Samples, settings: &Settings) -> Result<Ready> {
        Ok(match self {
            Self::Proved { radius, ball } => {
                Ready::Proved(ball.prover(Evidence::new(samples, &settings.noise)?, *radius, settings.level)?)
            }
            Self::Calibrated(calibrated) => Ready::Calibrated(calibrated.prepare(samples)?.into()),
        })
    }
}

/// The set-up that all queries for bounds share.
pub enum Ready {
    Proved(Box<dyn Prover>),
    Calibrated(Box<Intervals>),
}

impl Ready {
    pub fn prover(&self) -> Option<&dyn Prover> {
        if let Self::Proved(prover) = self { Some(&**prover) } else { None }
    }

    /// How many sites to bound at once.
    pub fn block_size(&self) -> usize {
        match self {
            Self::Proved(prover) => prover.block_size(),
            Self::Calibrated(intervals) => intervals.block_size(),
        }
    }

    /// The fit's values at these sites, with bounds for the function or for measurements with these levels.
    pub fn predict(
        &self,
        fit: &Function,
        sites: &Sites,
        levels: Option<&[f64]>,
        settings: &Settings,
    ) -> Result<Bounded> {
        match self {
            Self::Calibrated(intervals) => intervals.predict(fit, sites, levels),
            Self::Proved(prover) => {
                let (bands, values) = prover.bands_beside(sites, fit)?;
                Ok(proved(bands, values, levels, settings))
            }
        }
    }
}

/// The bounds that some bands give the function, or measurements with these noise levels.
pub(super) fn proved(bands: Vec<Band>, values: Vec<f64>, levels: Option<&[f64]>, settings: &Settings) -> Bounded {
    let ends = |(i, band)| proved_ends(band, values[i], levels.map(|levels| levels[i]), settings);
    Bounded { ends: bands.into_iter().enumerate().map(ends).collect(), values }
}

fn proved_ends(
    band: Band,
    value: f64,
    fresh: Option<f64>,
    Settings { noise, level, space, loss, .. }: &Settings,
) -> Enclosure {
    match (noise, fresh) {
        // Bounds for a set of errors took the root of the level, which leaves as much for this one.
        (Noise::Sd(_), Some(fresh)) if band.spread == 0.0 => band.ends(fresh, level.sqrt()),
        // No one function is the centre of every confidence interval. Widening one to reach the fit only adds to its coverage.
        (Noise::Sd(_), _) if space.is_none() && loss.is_none() => {
            band.ends(fresh.unwrap_or(0.0), *level).hull(Enclosure::exact(value))
        }
        (Noise::Sd(_), _) | (_, None) => band.ends(fresh.unwrap_or(0.0), *level),
        // Markov's inequality: whatever their law, few errors lie far beyond their root mean square.
        (Noise::Rms(_), Some(fresh)) => band.ends(0.0, *level).widen(above(fresh / (1.0 - level).sqrt(), 3)),
        (_, Some(fresh)) => band.ends(0.0, *level).widen(fresh),
    }
}
