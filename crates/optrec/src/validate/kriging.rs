//! The kriging standard deviation, as the scale of a fit's bounds.

use std::sync::Arc;

use optrec_core::Result;
use optrec_core::data::{Kind, Samples, Sites, relative_variance};
use optrec_gp::dense::Dense;
use optrec_gp::local::{Indexed, Local, Neighbourhood};
use optrec_gp::tune::is_ignored;
use optrec_gp::{FEW_SITES, Pooled, Posterior, Process};

use super::excess::Excess;
use super::inflation::Inflation;

#[derive(Debug, Clone, PartialEq)]
pub struct KrigingDeviation {
    pub process: Process,
    /// Whether the deviation is infinite at a new value of an input that never varied, as in files of format 1.
    pub is_blind: bool,
    pub inflation: Inflation,
    pub excess: Option<Excess>,
    /// The sites or bins of a local fit, without their values. With none, it rests on the samples.
    pub support: Option<Pooled>,
    /// Whether that support is of other rows than the samples, and small enough to be solved as they would be.
    pub is_whole: bool,
}

impl KrigingDeviation {
    pub fn new(process: Process, support: Option<Pooled>) -> Self {
        Self { process, is_blind: false, inflation: Inflation::default(), excess: None, support, is_whole: false }
    }

    /// The same for a model whose samples are not these, to which the process was fitted.
    pub fn apart_from(self, samples: &Samples) -> Self {
        Self { is_whole: !self.is_local(), support: Some(self.data(samples).without_values()), ..self }
    }

    /// Whether the fit was too large for one dense system.
    pub fn is_local(&self) -> bool {
        self.support.is_some() && !self.is_whole
    }

    pub fn data(&self, samples: &Samples) -> Pooled {
        self.support.clone().unwrap_or_else(|| Pooled::new(samples))
    }

    /// Which of its data each query rests on, unless on all.
    pub fn neighbourhood(&self, data: &Pooled) -> Option<Neighbourhood> {
        match self.is_local() {
            true => Some(Neighbourhood::Surrounding),
            false => (data.len() > FEW_SITES).then_some(Neighbourhood::Nearest),
        }
    }

    pub fn prepare(&self, samples: &Samples) -> Result<Kriging> {
        let (process, data) = (&self.process, self.data(samples));
        let sides = data.sites.extent().into_iter().enumerate();
        let constant =
            sides.filter(|&(axis, [low, high])| low == high && (self.is_blind || is_ignored(&process.kernel, axis)));
        Ok(Kriging {
            constants: constant
                .map(|(axis, [value, _])| Constant { axis, value: self.is_blind.then_some(value) })
                .collect(),
            inflation: self.inflation.clone(),
            excess: self.excess.clone(),
            slope_units: samples.slope_units().map(<[f64]>::to_vec),
            takes_functionals: self.support.is_none()
                && self.excess.is_none()
                && (process.kernel.composite.is_none() || !samples.sites().are_points()),
            posterior: match self.neighbourhood(&data) {
                Some(rule) => Arc::new(Local::new(process, Indexed::new(data, process.kernel.rates()), rule)),
                None => Arc::new(Dense::new(process, &data)?),
            },
        })
    }
}

/// An input that never varies in the data.
struct Constant {
    axis: usize,
    /// Its value, if the deviation is infinite at any other. That of a slope along it always is.
    value: Option<f64>,
}

/// The same, ready for queries.
pub struct Kriging {
    pub posterior: Arc<dyn Posterior>,
    inflation: Inflation,
    excess: Option<Excess>,
    constants: Vec<Constant>,
    slope_units: Option<Vec<f64>>,
    /// Whether it has the deviations of slopes and means.
    pub takes_functionals: bool,
}

impl Kriging {
    pub fn at(&self, sites: &Sites, levels: Option<&[f64]>) -> Result<Vec<f64>> {
        let (process, typical) = (self.posterior.process(), self.posterior.data().typical_level);
        let deviation = |(i, variance): (usize, f64)| {
            let is_unseen = |&Constant { axis, value }: &Constant| {
                value.is_some_and(|value| sites.get(i)[axis] != value) || sites.kind(i) == Some(Kind::Slope(axis))
            };
            let unit = self.slope_units.as_ref().map_or(1.0, |units| sites.functional(i).noise_unit(units).powi(2));
            let noise = levels.map_or(0.0, |levels| relative_variance(levels[i], typical)) * unit;
            // The variance of a slope is in other units than those that were inflated.
            let factor = if sites.mass(i) == 1.0 { self.inflation.at(variance) } else { 1.0 };
            if self.constants.iter().any(is_unseen) {
                f64::INFINITY
            } else {
                factor
                    * process.deviation(variance + self.excess.as_ref().map_or(0.0, |own| own.at(sites.get(i))), noise)
            }
        };
        Ok(self.posterior.variances(sites)?.into_iter().enumerate().map(deviation).collect())
    }
}
