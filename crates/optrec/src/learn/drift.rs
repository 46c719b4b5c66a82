//! An external drift: what a target's latent fit takes from the fits of other targets.

use optrec_core::Result;
use optrec_core::data::{Domain, Samples};
use optrec_core::function::Function;
use optrec_core::function::formula::Formula;
use optrec_core::numeric::statistics::mean;
use optrec_gp::likelihood::Observations;

use crate::validate::{Combined, Deviation, KrigingDeviation, Parts};

/// The rows at which the drift's own error is measured.
const PROBES: usize = 500;

#[derive(Default)]
pub struct Drift {
    pub sources: Vec<Source>,
    /// The error that the rows left out do not show, because a source was measured at their own sites.
    pub unseen: f64,
}

pub struct Source {
    pub target: String,
    /// Its latent fit, times the slope.
    pub function: Function,
    /// Its deviation, and what that is multiplied by.
    pub deviation: KrigingDeviation,
    pub factor: f64,
}

impl Drift {
    /// The same rows, with what it leaves of their values.
    pub fn left_of(&self, samples: &Samples) -> Samples {
        let mut values = samples.values().to_vec();
        for source in &self.sources {
            values.iter_mut().zip(source.function.values(samples.sites())).for_each(|(value, own)| *value -= own);
        }
        samples.with_values(values)
    }

    pub fn taken_from(&self, observed: &Observations) -> Observations {
        Observations { all: self.left_of(&observed.all), fitted: self.left_of(&observed.fitted), ..observed.clone() }
    }

    pub fn added_to(&self, learned: Function, samples: &Samples) -> Result<Function> {
        let parts = [learned].into_iter().chain(self.sources.iter().map(|source| source.function.clone()));
        Ok(Formula::Sum(parts.collect()).on(&Domain::new(samples.sites().extent())?))
    }

    /// The deviation of that sum. The learned part took the sources' errors at its rows for noise, which is not to count twice.
    pub fn beside(&self, learned: Deviation, samples: &Samples) -> Result<Deviation> {
        let Deviation::Kriging(own) = learned else { return Ok(learned) };
        let (noise, probes) =
            (own.process.noise(), samples.sites().select((0..samples.len()).step_by(samples.len().div_ceil(PROBES))));
        let mut seen = 0.0;
        for Source { deviation, factor, .. } in &self.sources {
            seen +=
                mean(deviation.prepare(samples)?.at(&probes, None)?.iter().map(|own| (factor * own / noise).powi(2)));
        }
        Ok(Deviation::Combined(Combined {
            parts: Parts::new([own].into_iter().chain(self.sources.iter().map(|own| own.deviation.clone())).collect()),
            factors: [1.0].into_iter().chain(self.sources.iter().map(|own| own.factor)).collect(),
            floor: 0.0,
            noise: noise * (1.0 - seen).max(0.0).sqrt(),
            sources: self.sources.iter().map(|own| own.target.clone()).collect(),
        }))
    }
}
