//! From samples and settings to a model.
//!
//! `plan` picks the [`Learner`](learner::Learner) of a class, or refuses with the reason. With a radius it proves bounds,
//! for each member of a `union` and once limits have their `far_ends`. With none, `estimate` gives it pseudo-observations
//! and calibrates its errors. The default first makes `features` of the inputs, and its learner is an `ensemble`.

mod chosen;
mod cokriging;
mod counts;
mod distance;
mod drift;
mod ensemble;
mod estimate;
mod far_ends;
mod features;
mod holdout;
mod job;
mod kernel;
mod latent;
mod learner;
mod lipschitz;
mod modes;
mod networks;
mod penalised;
mod plan;
mod range;
mod regions;
mod relaxation;
mod shape;
mod stack;
mod support;
mod table;
mod taylor;
mod trials;
mod union;
mod update;

use features::Coding;
pub(crate) use features::usable;
use optrec_core::data::Samples;
use optrec_core::spec::{Class, Settings};
use optrec_core::{Error, Monitor, Result};
pub use regions::{Piece, Regions};
pub use table::{Feature, SupportRow, SupportTable, Treatment, support_table};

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
    let mut samples = usable(samples, settings)?;
    if let (Some(domain), None) = (&settings.domain, samples.schema().curved_input()) {
        samples.sites = domain.onto_edges(samples.sites());
    }
    let settings = support::for_samples(settings, &samples)?;
    match Coding::new(&samples, &settings, monitor)? {
        Some(coding) => Ok(coding.model(samples, settings, estimate::fit(&coding.samples, &coding.settings, monitor)?)),
        None => fit_coordinates(samples, settings, monitor),
    }
}

/// The fit to samples as they are, under settings that suit them.
fn fit_coordinates(samples: Samples, settings: Settings, monitor: Monitor) -> Result<Model> {
    let samples = support::settled(samples, &settings)?;
    let (samples, fitted) = match &settings.class {
        _ if !settings.is_proved() => (samples.clone(), estimate::fit(&samples, &settings, monitor)?),
        _ if samples.holdout().is_some() => return Err(holdout::under_a_radius()),
        Class::Union(members) => union::fit(members, &samples, &settings, monitor)?,
        _ => far_ends::fit(&samples, &settings, monitor)?,
    };
    Ok(Model::new(samples, settings, fitted))
}

/// Fits the samples of each target, as [`Frame::samples`](optrec_core::data::Frame::samples) gives them. Under the default, many
/// targets that make a curve share its modes, and a target takes from others that were measured at more places.
///
/// # Errors
/// As [`fit_with`]. Where there are several targets, a refusal of the data names the one at fault.
pub fn fit_each(samples: Vec<Samples>, settings: &Settings, monitor: Monitor) -> Result<Models> {
    if let Some(models) = modes::fit(&samples, settings, monitor)? {
        return models.try_into();
    }
    let is_alone = samples.len() == 1;
    let fit_one = |samples: Samples| {
        let name = samples.target().to_owned();
        fit_with(samples, settings, monitor).map_err(|cause| match cause {
            Error::Setting(_) | Error::Cancelled => cause,
            _ if is_alone => cause,
            _ => Error::Target { name, cause: cause.into() },
        })
    };
    let alone = samples.into_iter().map(fit_one).collect::<Result<Vec<_>>>()?;
    let improved = alone.iter().map(|model| cokriging::improved(model, &alone, monitor)).collect::<Result<Vec<_>>>()?;
    Vec::from_iter(improved.into_iter().zip(alone).map(|(improved, alone)| improved.unwrap_or(alone))).try_into()
}
