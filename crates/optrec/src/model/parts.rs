//! The kinds of bounds that a model is made of, beside its function.

use optrec_core::Result;
use optrec_core::data::{Samples, Sites};
use optrec_core::function::Function;
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::spec::{Class, Noise, Settings, Space};
use optrec_gp::process::Process;
use optrec_gp::{QUERY_BLOCK, process};
use optrec_prove::evidence::Evidence;
use optrec_prove::penalty::Solve;
use optrec_prove::prover::{LeastNorm, Prover};
use optrec_prove::verify::Band;
use serde::{Deserialize, Serialize};

use super::Model;
use crate::validate::calibration::Calibration;
use crate::validate::distance::ByDistance;
use crate::validate::near::Near;
use crate::validate::{distance, near};
use optrec_prove::ball::Ball;

/// What a fit found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fitted {
    /// The class, the noise and the space, with nothing left to estimate.
    pub class: Class,
    pub noise: Noise,
    pub space: Space,
    pub least_norm: Option<LeastNorm>,
    pub solve: Option<Solve>,
    pub predictor: Function,
    pub bounds: Bounds,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Bounds {
    Proved { radius: f64, ball: Ball },
    Calibrated { deviation: Deviation, calibration: Calibration },
}

/// What calibrated bounds are a multiple of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Deviation {
    Process(Process),
    Near(Near),
    ByDistance(ByDistance),
}

impl Deviation {
    /// The process that it is that of, or that of its first region.
    pub fn process(&self) -> Option<&Process> {
        match self {
            Self::Process(process) => Some(process),
            Self::Near(near) => near.regions.first().map(|region| &region.process),
            Self::ByDistance(_) => None,
        }
    }

    pub fn prepare(&self, samples: &Samples) -> Result<Spread> {
        Ok(match self {
            Self::Process(process) => Spread::Process(process::Spread::new(process, samples)?),
            Self::Near(near) => Spread::Near(near.prepare()),
            Self::ByDistance(by) => Spread::ByDistance(by.prepare(samples)),
        })
    }
}

impl Model {
    pub(crate) fn fitted(&self) -> &Fitted {
        &self.stored.fitted
    }
}

impl Bounds {
    pub fn prepare(&self, samples: &Samples, settings: &Settings) -> Result<Ready> {
        Ok(match self {
            Self::Proved { radius, ball } => {
                Ready::Proved(ball.prover(Evidence::new(samples, &settings.noise)?, *radius, settings.level)?)
            }
            Self::Calibrated { deviation, calibration } => {
                Ready::Calibrated(deviation.prepare(samples)?.into(), calibration.clone().into())
            }
        })
    }

    /// Whether bounds read from a file can be used on sites of this dimension.
    pub fn is_sound(&self, dimension: usize) -> bool {
        match self {
            Self::Proved { radius, ball } => *radius >= 0.0 && ball.is_sound(dimension),
            Self::Calibrated { calibration, .. } if !calibration.is_sound(dimension) => false,
            Self::Calibrated { deviation: Deviation::Process(process), .. } => {
                process.ridge >= 0.0 && process.kernel.is_sound(dimension)
            }
            Self::Calibrated { deviation: Deviation::Near(near), .. } => near.is_sound(dimension),
            Self::Calibrated { deviation: Deviation::ByDistance(_), .. } => true,
        }
    }
}

/// The set-up that all queries for bounds share.
pub(crate) enum Ready {
    Proved(Box<dyn Prover>),
    Calibrated(Box<Spread>, Box<Calibration>),
}

pub(crate) enum Spread {
    Process(process::Spread),
    Near(near::Spread),
    ByDistance(distance::Spread),
}

impl Spread {
    pub fn deviations(&self, sites: &Sites, levels: Option<&[f64]>) -> Result<Vec<f64>> {
        Ok(match self {
            Self::Process(spread) if sites.are_points() || spread.takes_kinds() => spread.deviations(sites, levels)?,
            Self::Near(spread) if sites.are_points() => spread.deviations(sites, levels),
            Self::ByDistance(spread) if sites.are_points() => spread.deviations(sites, levels),
            _ => self.deviations_of_kinds(sites, levels)?,
        })
    }
}

impl Ready {
    /// How many sites to bound at once.
    pub fn block_size(&self) -> usize {
        match self {
            Self::Proved(prover) => prover.block_size(),
            Self::Calibrated(spread, _) if matches!(**spread, Spread::Process(_)) => QUERY_BLOCK,
            Self::Calibrated(spread, _) if matches!(**spread, Spread::Near(_)) => 1024,
            Self::Calibrated(..) => 4096,
        }
    }

    /// The fit's values at these sites, with bounds for the function or for measurements with these levels.
    pub fn predict(
        &self,
        fit: &Function,
        sites: &Sites,
        levels: Option<&[f64]>,
        settings: &Settings,
    ) -> Result<(Vec<f64>, Vec<Enclosure>)> {
        match self {
            Self::Calibrated(spread, calibration) => {
                if !sites.are_points() {
                    return Ok((fit.values(sites), spread.ends_of_kinds(fit, calibration, sites, levels)?));
                }
                let (values, centres) = fit.values_and_centres(sites);
                let scatters = calibration.scatters(sites, &centres, &spread.deviations(sites, levels)?);
                let ends = |row: usize| {
                    calibration.ends(centres[row], scatters[row], levels.is_some()).hull(Enclosure::exact(values[row]))
                };
                let ends = (0..sites.len()).map(ends).collect();
                Ok((values, ends))
            }
            Self::Proved(prover) => {
                let (bands, values) = prover.bands_beside(sites, fit)?;
                let rows = bands.into_iter().zip(&values).enumerate();
                let ends = rows
                    .map(|(i, (band, &value))| proved_ends(band, value, levels.map(|levels| levels[i]), settings))
                    .collect();
                Ok((values, ends))
            }
        }
    }
}

/// The bounds of the function, or of a measurement with this noise level.
pub(super) fn proved_ends(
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
