//! From samples and settings to a model. The planner here decides what is supported, and by which method.

mod kernel;

use crate::error::refuse;
use crate::text::{Exact, counted};
use crate::{Class, Domain, Error, Level, Matern, Model, Monitor, Noise, Radius, Result, Samples, Settings};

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
    let fitted = kernel::fit(&samples, &settings, monitor)?;
    Ok(Model::new(samples, settings, fitted))
}

impl Settings {
    /// Refuses settings that no samples could make sense of.
    ///
    /// # Errors
    /// Says which setting is at fault, and what to state instead.
    pub fn check(&self) -> Result<()> {
        // Settings built in code are held to the same ranges as those that were typed.
        self.class.to_string().parse::<Class>()?;
        if let Some(Level::Number(_)) = self.noise.level() {
            self.noise.to_string().parse::<Noise>()?;
        }
        if !(0.5..1.0).contains(&self.level) {
            refuse!(
                "the level is a probability from 0.5 up to but not including 1, such as 0.95, not {}",
                Exact(self.level)
            );
        }
        let Some(radius) = self.radius else { return Ok(()) };
        match (radius.to_string().parse()?, &self.noise, &self.class.missing_keys()[..]) {
            (_, Noise::Auto, _) => refuse!("a radius needs the noise to be stated too: none, max:L, rms:L or sd:L"),
            (Radius::Multiple(_), Noise::Sd(_), _) => {
                refuse!(
                    "a radius such as {radius} needs bounded noise: none, max:L or rms:L. With sd:L, state a number"
                )
            }
            (Radius::Number(_), ..) if self.class == Class::Auto => {
                refuse!("a radius bounds the norm of a class, so state the class too, or give a multiple such as 2x")
            }
            (Radius::Number(_), _, keys @ [_, ..]) => refuse!(
                "the norm that the radius bounds depends on {}, which the class \"{}\" leaves out: state each, or give a \
                 multiple such as 2x",
                keys.join(", "),
                self.class
            ),
            _ => Ok(()),
        }
    }
}

/// The settings with a length and a side of the domain for each input.
fn for_samples(settings: &Settings, samples: &Samples) -> Result<Settings> {
    let (dimension, mut settings) = (samples.inputs().len(), settings.clone());
    if dimension > MOST_INPUTS {
        return Err(Error::TooLarge { what: "inputs", count: dimension, limit: MOST_INPUTS, remedy: "choose fewer" });
    }
    let inputs = || format!("{} ({})", counted(dimension, "input"), samples.inputs().join(", "));
    match &mut settings.class {
        Class::ThinPlate if dimension > 3 => {
            refuse!(
                "thin-plate takes one to three inputs, since bending energy bounds no value in more, but there are {}",
                inputs()
            )
        }
        Class::Matern(Matern { lengths: Some(lengths), .. }) => match lengths[..] {
            [length] => *lengths = vec![length; dimension],
            _ if lengths.len() == dimension => {}
            _ => refuse!("the class gives {} for {}", counted(lengths.len(), "length"), inputs()),
        },
        _ => {}
    }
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
