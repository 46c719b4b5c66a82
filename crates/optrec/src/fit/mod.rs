//! From samples and settings to a model.

mod migrate;
mod plan;
mod regions;
mod trials;

pub use migrate::Version1;
pub use plan::{Feature, SupportRow, SupportTable, Treatment, support_table};
pub use regions::{Piece, Regions};

use crate::{Error, Model, Models, Monitor, Result, Samples, Settings};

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
    let settings = plan::for_samples(settings, &samples)?;
    let (samples, fitted) = plan::fit(samples, &settings, monitor)?;
    Ok(Model::new(samples, settings, fitted))
}

/// Fits the samples of each target, as [`Frame::samples`](crate::Frame::samples) gives them, on its own.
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
