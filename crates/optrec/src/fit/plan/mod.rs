//! The planner: it alone decides what is supported, and by which method.

mod kernel;

use crate::error::refuse;
use crate::model::Fitted;
use crate::text::{Exact, counted};
use crate::{Class, Level, Matern, Monitor, Noise, Radius, Result, Samples, Settings};

/// Fits one target, with settings that were checked and filled out for these samples.
pub fn fit(samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Fitted> {
    kernel::fit(samples, settings, monitor)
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
            (_, Noise::Auto | Noise::Proportional(_), _) => {
                refuse!("a radius needs the noise to be stated too: none, max:L, rms:L or sd:L")
            }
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

/// The class with a length for each coordinate, if it is defined on that many. `inputs` names them for a message.
pub fn class_for(class: &Class, dimension: usize, inputs: &str) -> Result<Class> {
    let mut class = class.clone();
    match &mut class {
        Class::ThinPlate if dimension > 3 => {
            refuse!(
                "thin-plate takes one to three inputs, since bending energy bounds no value in more, but there are {}",
                inputs
            )
        }
        Class::Matern(Matern { lengths: Some(lengths), .. }) => match lengths[..] {
            [length] => *lengths = vec![length; dimension],
            _ if lengths.len() == dimension => {}
            _ => refuse!("the class gives {} for {}", counted(lengths.len(), "length"), inputs),
        },
        _ => {}
    }
    Ok(class)
}
