//! The kinds of function and of bounds that a model is made of.

use serde::{Deserialize, Serialize};

use crate::bounds::calibrate::Calibration;
use crate::bounds::evidence::Evidence;
use crate::class::kernel::QUERY_BLOCK;
use crate::class::kernel::process::{Process, Spread};
use crate::class::kernel::prover::KernelBall;
use crate::class::{LeastNorm, Prover};
use crate::numeric::rounding::{Enclosure, above};
use crate::space::kernel_sum::KernelSum;
use crate::{Class, Noise, Result, Samples, Settings, Sites};

/// What a fit found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fitted {
    /// The class and the noise, with nothing left to estimate.
    pub class: Class,
    pub noise: Noise,
    pub least_norm: Option<LeastNorm>,
    pub predictor: Predictor,
    pub bounds: Bounds,
}

/// A function, as data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Predictor {
    Kernel(KernelSum),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Bounds {
    Proved { radius: f64, ball: Ball },
    Calibrated { process: Process, calibration: Calibration },
}

/// The class that proved bounds range over, with what makes them quick to find.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ball {
    Kernel(KernelBall),
}

impl Predictor {
    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        match self {
            Self::Kernel(sum) => sum.values(sites),
        }
    }

    pub fn gradients(&self, sites: &Sites) -> Vec<f64> {
        match self {
            Self::Kernel(sum) => sum.gradients(sites),
        }
    }

    /// The spec of the space that it lies in.
    pub fn space(&self) -> String {
        match self {
            Self::Kernel(_) => "kernel".into(),
        }
    }

    pub fn is_sound(&self, dimension: usize) -> bool {
        match self {
            Self::Kernel(sum) => sum.is_sound(dimension),
        }
    }
}

impl Bounds {
    pub fn prepare(&self, samples: &Samples, settings: &Settings) -> Result<Ready> {
        Ok(match self {
            Self::Calibrated { process, calibration } => {
                Ready::Calibrated(Box::new(Spread::new(process, samples)?), calibration.clone())
            }
            Self::Proved { radius, ball: Ball::Kernel(ball) } => {
                Ready::Proved(ball.prover(Evidence::new(samples, &settings.noise)?, *radius, settings.level)?)
            }
        })
    }

    pub fn is_sound(&self, dimension: usize) -> bool {
        match self {
            Self::Proved { radius, ball: Ball::Kernel(ball) } => {
                *radius >= 0.0 && ball.ridge >= 0.0 && ball.kernel.is_sound(dimension)
            }
            Self::Calibrated { process, .. } => process.ridge >= 0.0 && process.kernel.is_sound(dimension),
        }
    }
}

/// The set-up that all queries for bounds share.
pub(crate) enum Ready {
    Proved(Box<dyn Prover>),
    Calibrated(Box<Spread>, Calibration),
}

impl Ready {
    /// How many sites to bound at once.
    pub fn block_size(&self) -> usize {
        match self {
            Self::Proved(prover) => prover.block_size(),
            Self::Calibrated(..) => QUERY_BLOCK,
        }
    }

    /// The bounds of the function at these sites, where the fit has these values; or of measurements with these levels.
    pub fn ends(
        &self,
        sites: &Sites,
        values: &[f64],
        levels: Option<&[f64]>,
        settings: &Settings,
    ) -> Result<Vec<Enclosure>> {
        let chance = settings.level;
        Ok(match self {
            Self::Calibrated(spread, calibration) => {
                let rows = spread.deviations(sites, levels)?.into_iter().zip(values);
                rows.map(|(deviation, &value)| Enclosure::exact(value).widen(calibration.half_width(deviation)))
                    .collect()
            }
            Self::Proved(prover) => {
                let bands = prover.bands(sites)?.into_iter().enumerate();
                let ends = bands.map(|(i, band)| match (&settings.noise, levels.map(|levels| levels[i])) {
                    (_, None) => band.ends(0.0, chance),
                    (Noise::Sd(_), Some(level)) => band.ends(level, chance),
                    // Markov's inequality: whatever their law, few errors lie far beyond their root mean square.
                    (Noise::Rms(_), Some(level)) => {
                        band.ends(0.0, chance).widen(above(level / (1.0 - chance).sqrt(), 3))
                    }
                    (_, Some(level)) => band.ends(0.0, chance).widen(level),
                });
                ends.collect()
            }
        })
    }
}
