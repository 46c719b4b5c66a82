//! A fitted function and what bounds it.

mod asked;
pub mod basis;
mod counts;
mod curves;
mod draws;
mod gaps;
mod joint;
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

pub use asked::{Asked, QueryReader};
pub use basis::{Basis, Interval};
pub(crate) use draws::triple;
pub use draws::{MOST_DRAWS, Repeats, Simulation};
pub use left_out::Trial;
use optrec_core::data::{Features, Samples, Sites};
use optrec_core::function::formula::Link;
use optrec_core::kernel::far_field::FarField;
use optrec_core::spec::Settings;
use optrec_prove::prover::Measurer;
pub(crate) use parts::{Bounds, Fitted, Ready};
pub use predict::{Predictions, Query};
pub use score::{Scorer, Scores};
pub use several::{Heading, Models, PerTarget, Quantity, Wanted};
pub use threshold::Verdict;

use crate::validate::Calibrated;

/// The result of a fit. It keeps its samples, so its bounds need nothing else, and it serialises with serde.
///
/// The first query for bounds does the set-up that later ones reuse. A model can be shared between threads.
#[derive(Clone)]
pub struct Model {
    pub(crate) stored: Stored,
    /// Its samples at their features.
    coded: OnceLock<Samples>,
    ready: OnceLock<Arc<Ready>>,
    /// The set-up for proved bounds on slopes, means and sums.
    measurer: OnceLock<Arc<Measurer>>,
    /// That for the values of a long kernel sum at very many sites.
    far: OnceLock<Arc<FarField>>,
    pub(crate) importance: OnceLock<Option<Vec<f64>>>,
    /// A fit of its class with proved bounds, for questions about any radius.
    pub(crate) proof: OnceLock<Arc<Model>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Stored {
    pub samples: Samples,
    pub settings: Settings,
    /// If there are any, they are the coordinates of all that was fitted.
    pub features: Option<Features>,
    pub fitted: Fitted,
}

impl Model {
    pub(crate) fn new(samples: Samples, settings: Settings, fitted: Fitted) -> Self {
        let stored = Stored { samples, settings, features: None, fitted };
        Self {
            stored,
            coded: OnceLock::new(),
            ready: OnceLock::new(),
            measurer: OnceLock::new(),
            far: OnceLock::new(),
            importance: OnceLock::new(),
            proof: OnceLock::new(),
        }
    }

    pub(crate) fn with_features(mut self, features: Option<Features>) -> Self {
        self.stored.features = features;
        self
    }

    pub(crate) fn features(&self) -> Option<&Features> {
        self.stored.features.as_ref()
    }

    /// Some sites in the coordinates of what was fitted.
    pub(crate) fn coded(&self, sites: &Sites) -> Sites {
        self.features().map_or_else(|| sites.clone(), |features| features.of_sites(sites))
    }

    /// The samples in those coordinates. No lock is held while they are sorted, since that uses the thread pool.
    pub(crate) fn coded_samples(&self) -> &Samples {
        let (Some(features), samples) = (self.features(), self.samples()) else { return self.samples() };
        self.coded.get().unwrap_or_else(|| {
            let coded = features.encode(samples, |place, index| features.list[place].of_sample(samples, index)).0;
            self.coded.get_or_init(|| coded)
        })
    }

    pub(crate) fn fitted(&self) -> &Fitted {
        &self.stored.fitted
    }

    pub(crate) fn calibrated(&self) -> Option<&Calibrated> {
        self.fitted().bounds.calibrated()
    }

    /// The way from what was fitted to the target's units, which is plain for a proved model.
    pub(crate) fn link(&self) -> Link {
        self.calibrated().map(|own| own.link).unwrap_or_default()
    }

    /// The rows that are outliers, counted from 1.
    pub fn outliers(&self) -> &[usize] {
        self.calibrated().map_or(&[], |own| &own.outliers)
    }

    /// Whether its bounds are calibrated and set up, so that a small query needs neither long nor other threads.
    #[doc(hidden)]
    pub fn is_quick(&self) -> bool {
        self.calibrated().is_some() && self.ready.get().is_some()
    }

    /// The samples that it was fitted to.
    pub fn samples(&self) -> &Samples {
        &self.stored.samples
    }

    /// The settings that it was fitted with. The [`Summary`](crate::Summary) has what was estimated.
    pub fn settings(&self) -> &Settings {
        &self.stored.settings
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        self.stored == other.stored
    }
}
