//! From samples and settings to a model.

mod plan;

use crate::error::refuse;
use crate::text::counted;
use crate::{Domain, Error, Model, Monitor, Result, Samples, Settings};

/// The most inputs that a table may have.
pub const MOST_INPUTS: usize = 500;

/// Learns a function from samples.
///
/// # Errors
/// If the settings do not go together or with the samples, if the problem is past a limit of size, or if the data
/// contradict what the settings state.
pub fn fit(samples: Samples, settings: &Settings) -> Result<Model> {
    fit_with(samples, settings, Monitor::default())
}

/// As [`fit`], reporting progress to a monitor that can also stop the work.
///
/// # Errors
/// As [`fit`], or [`Error::Cancelled`].
pub fn fit_with(samples: Samples, settings: &Settings, monitor: Monitor) -> Result<Model> {
    settings.check()?;
    let settings = for_samples(settings, &samples)?;
    let fitted = plan::fit(&samples, &settings, monitor)?;
    Ok(Model::new(samples, settings, fitted))
}

/// The settings with a length and a side of the domain for each input.
fn for_samples(settings: &Settings, samples: &Samples) -> Result<Settings> {
    let (dimension, mut settings) = (samples.inputs().len(), settings.clone());
    if dimension > MOST_INPUTS {
        return Err(Error::TooLarge { what: "inputs", count: dimension, limit: MOST_INPUTS, remedy: "choose fewer" });
    }
    let inputs = || format!("{} ({})", counted(dimension, "input"), samples.inputs().join(", "));
    settings.class = plan::class_for(&settings.class, dimension, &inputs())?;
    settings.domain = Some(Domain::new(match settings.domain.as_ref().map(Domain::sides) {
        None => samples.sites().extent(),
        Some(&[side]) => vec![side; dimension],
        Some(sides) if sides.len() == dimension => sides.to_vec(),
        Some(sides) => refuse!("the domain has {} for {}", counted(sides.len(), "side"), inputs()),
    })?);
    match (settings.noise.column(), samples.levels()) {
        (Some(name), None) => refuse!("the noise takes its levels from the column \"{name}\", which the samples lack"),
        (None, Some(levels)) => {
            refuse!("the samples have noise levels, so state the noise as sd:{0}, max:{0} or rms:{0}", levels.name)
        }
        _ => Ok(settings),
    }
}
