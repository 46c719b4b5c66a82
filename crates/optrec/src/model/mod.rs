//! A fitted function and what bounds it.

mod asked;
pub mod basis;
mod kinds;
mod left_out;
mod mesh;
mod parts;
mod predict;
mod restated;
mod score;
mod several;
mod shaped;
mod threshold;

use std::sync::{Arc, OnceLock};

use optrec_core::data::{Domain, Samples};
use optrec_core::kernel::far_field::Far;
use optrec_core::spec::Settings;
use optrec_core::{Error, Result};
use optrec_prove::prover::Measurer;
use serde::{Deserialize, Serialize};

pub use asked::{Asked, QueryReader};
pub use basis::{Basis, Interval};
pub use left_out::Trial;
pub(crate) use parts::*;
pub use predict::{Predictions, Query};
pub use score::{Scorer, Scores};
pub use several::{Heading, Models, PerTarget, Quantity, Wanted};
pub use threshold::Verdict;

/// The result of a fit. It keeps its samples, so its bounds need nothing else, and it serialises with serde.
///
/// The first query for bounds does the set-up that later ones reuse. A model can be shared between threads.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Model {
    pub(crate) stored: Stored,
    ready: OnceLock<Arc<Ready>>,
    /// The same for proved bounds on slopes, means and sums.
    measurer: OnceLock<Arc<dyn Measurer>>,
    /// The same for the values of a long kernel sum at very many sites.
    far: OnceLock<Arc<Far>>,
    pub(crate) importance: OnceLock<Option<Vec<f64>>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub samples: Samples,
    pub settings: Settings,
    pub fitted: Fitted,
}

impl Model {
    pub(crate) fn new(samples: Samples, settings: Settings, fitted: Fitted) -> Self {
        Self::of(Stored { samples, settings, fitted })
    }

    fn of(stored: Stored) -> Self {
        Self {
            stored,
            ready: OnceLock::new(),
            measurer: OnceLock::new(),
            far: OnceLock::new(),
            importance: OnceLock::new(),
        }
    }

    /// The samples that it was fitted to.
    pub fn samples(&self) -> &Samples {
        &self.stored.samples
    }

    /// The settings that it was fitted with. The [`Summary`] has what was estimated.
    pub fn settings(&self) -> &Settings {
        &self.stored.settings
    }
}

impl TryFrom<Stored> for Model {
    type Error = Error;

    fn try_from(mut stored: Stored) -> Result<Self> {
        // The domain is stored in the user's terms, and its coordinates follow from the samples.
        let domain = stored.settings.domain.take().filter(|_| stored.samples.is_sound());
        stored.settings.domain = domain
            .and_then(|domain| Domain::of_model(Some(&domain), stored.samples.schema(), stored.samples.sites()).ok());
        let Stored { samples, settings, fitted } = &stored;
        let dimension = samples.sites().dimension();
        let has_domain = settings.domain.as_ref().is_some_and(|domain| domain.sides().len() == dimension);
        let parts = [
            ("samples", samples.is_sound()),
            (
                "settings",
                settings.check().is_ok()
                    && has_domain
                    && settings.noise.column().is_some() == samples.levels().is_some(),
            ),
            ("function", fitted.predictor.is_sound(dimension)),
            (
                "bounds",
                fitted.bounds.is_sound(dimension)
                    && settings.is_proved() == matches!(fitted.bounds, Bounds::Proved { .. }),
            ),
        ];
        match parts.into_iter().find(|(_, is_sound)| !is_sound) {
            Some((part, _)) => {
                Err(Error::Damaged(format!("the part that holds its {part} does not agree with the rest")))
            }
            None => Ok(Self::of(stored)),
        }
    }
}

impl Serialize for Model {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.settings().class.is_code() {
            return Err(serde::ser::Error::custom("a class that is described in code cannot be saved"));
        }
        self.stored.serialize(serializer)
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        self.stored == other.stored
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Model").field(&self.summary()).finish()
    }
}
