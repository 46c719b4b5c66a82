//! From samples and settings to a model.

use optrec_core::data::Samples;
use optrec_core::spec::Settings;
use optrec_core::{Error, Monitor, Result};

use crate::model::{Model, Models};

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
    let settings = super::for_samples(settings, &samples)?;
    let (samples, fitted) = super::fit(samples, &settings, monitor)?;
    Ok(Model::new(samples, settings, fitted))
}

/// Fits the samples of each target, as [`Frame::samples`](optrec_core::data::Frame::samples) gives them, on its own.
///
/// # Errors
/// As [`fit_with`]. Where there are several targets, a refusal of the data names the one at fault.
pub fn fit_each(samples: Vec<Samples>, settings: &Settings, monitor: Monitor) -> Result<Models> {
    let is_alone = samples.len() == 1;
    let fit_one = |samples: Samples| {
        let name = samples.target().to_owned();
        fit_with(samples, settings, monitor).map_err(|cause| match cause {
            Error::Setting(_) | Error::Cancelled => cause,
            _ if is_alone => cause,
            _ => Error::Target { name, cause: cause.into() },
        })
    };
    samples.into_iter().map(fit_one).collect::<Result<Vec<_>>>()?.try_into()
}
