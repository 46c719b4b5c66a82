//! From samples and settings to a model.

mod plan;
mod regions;
mod trials;

pub use plan::{Feature, SupportRow, SupportTable, Treatment, support_table};
pub use regions::{Piece, Regions};

use crate::error::refuse;
use crate::text::counted;
use crate::{Class, Domain, Error, Input, Matern, Model, Models, Monitor, Result, Samples, Settings};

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

/// The settings with a length and a side of the domain for each input.
fn for_samples(settings: &Settings, samples: &Samples) -> Result<Settings> {
    let (dimension, mut settings) = (samples.inputs().len(), settings.clone());
    if dimension > MOST_INPUTS {
        return Err(Error::TooLarge { what: "inputs", count: dimension, limit: MOST_INPUTS, remedy: "choose fewer" });
    }
    if let Class::Union(members) = &settings.class
        && let [only] = &members[..]
    {
        settings = only.settings(&settings);
    }
    let schema = samples.schema();
    plan::check_inputs(&settings, schema)?;
    settings.class = class_on(&settings.class, schema.inputs());
    let inputs = format!("{} ({})", counted(schema.inputs().len(), "input"), schema.columns().join(", "));
    settings.class = plan::class_for(&settings.class, dimension, &inputs)?;
    settings.domain = Some(Domain::of_model(settings.domain.as_ref(), schema, samples.sites())?);
    match (settings.noise.column(), samples.levels()) {
        (Some(name), None) => refuse!("the noise takes its levels from the column \"{name}\", which the samples lack"),
        (None, Some(levels)) => {
            refuse!("the samples have noise levels, so state the noise as sd:{0}, max:{0} or rms:{0}", levels.name)
        }
        _ => Ok(settings),
    }
}

/// The class with a length that was given for a category or a place repeated for each of its coordinates.
fn class_on(class: &Class, inputs: &[Input]) -> Class {
    let mut class = class.clone();
    if let Class::Union(members) = &mut class {
        members.iter_mut().for_each(|member| member.class = class_on(&member.class, inputs));
    }
    if let Class::Matern(Matern { lengths: Some(lengths), .. }) = &mut class
        && lengths.len() == inputs.len()
    {
        *lengths = inputs.iter().zip(&*lengths).flat_map(|(input, &length)| vec![length; input.dimension()]).collect();
    }
    class
}
