//! The features that the default learns from: gaps are marked, many labels become effects, a polygon adds barriers,
//! and inputs are screened.
//! See `docs/reference/default-fit.md`.

mod barriers;
mod candidates;
mod hiding;
mod labels;
mod screen;

use candidates::Candidates;
use optrec_core::data::{Domain, Feature, Features, Samples};
use optrec_core::spatial::unwrapping::unwrapped;
use optrec_core::spec::{Class, Mix, Noise, Settings};
use optrec_core::{Monitor, Result};

use super::support;
use crate::model::{Bounds, Fitted, Model};

/// A problem in the coordinates of some features.
#[derive(Debug)]
pub struct Coding {
    features: Features,
    pub samples: Samples,
    pub settings: Settings,
    /// The place of each of those samples among the table's.
    places: Vec<usize>,
}

fn are_chosen(samples: &Samples, settings: &Settings) -> bool {
    (settings.is_default() || matches!(&settings.class, Class::Mix(mix) if mix.has_features))
        && !(settings.shape.convex || settings.shape.concave)
        && samples.schema().kind().is_none()
        && samples.sites().are_points()
}

/// Whether what a row's inputs leave unknown can be taken for more noise.
fn is_gaussian(settings: &Settings) -> bool {
    matches!(settings.noise, Noise::Auto | Noise::Sd(_) | Noise::Proportional(_))
}

/// The samples that some settings can use: all of them, or only the rows with no gap. A target that wraps is unwrapped.
pub fn usable(mut samples: Samples, settings: &Settings) -> Result<Samples> {
    if let Some(period) = samples.schema().period {
        samples = samples.with_values(unwrapped(period, samples.sites(), samples.values()));
    }
    if are_chosen(&samples, settings) && is_gaussian(settings) { Ok(samples) } else { samples.strict() }
}

impl Coding {
    /// None where the features would be just the coordinates of a stated class.
    pub fn new(samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Option<Self>> {
        if !are_chosen(samples, settings) {
            return Ok(None);
        }
        settings.shape.constraints(samples.schema())?;
        let mut all = Candidates::new(samples, is_gaussian(settings), settings.seed, monitor)?;
        all.list.extend(barriers::of(settings.domain.as_ref(), samples.len())?.into_iter().map(Into::into));
        let (chosen, shared_from) = if settings.shape.is_free() { screen::choose(&all)? } else { (all.places(), None) };
        all.draw_in_tails(if shared_from.is_some() { &chosen } else { &[] });
        let list = Vec::from_iter(chosen.iter().map(|&place| all.list[place].feature.clone()));
        let plain = (0..samples.sites().dimension()).map(Feature::plain);
        if settings.is_default() && samples.is_strict() && shared_from.is_none() && list.iter().cloned().eq(plain) {
            return Ok(None);
        }
        let features = hiding::measured(Features { list, hiding: Vec::new(), shared_from }, &all, &chosen)?;
        let (coded, places) = features.encode(samples, |place, index| all.value(chosen[place], index));

        let (extent, stated) = (coded.sites().extent(), settings.domain.as_ref());
        let side = |(feature, own): (&Feature, [f64; 2])| match (feature, stated) {
            (Feature::Number { axis, core: None, .. }, Some(domain)) => domain.sides()[*axis],
            _ => own,
        };
        let domain = Some(Domain::new(features.list.iter().zip(extent).map(side).collect())?);
        let settings = support::for_samples(&Settings { domain, ..settings.clone() }, &coded)?;
        Ok(Some(Self { features, samples: coded, settings, places }))
    }

    /// The model of a table's samples, from a fit to these.
    pub fn model(&self, samples: Samples, settings: Settings, mut fitted: Fitted) -> Model {
        if let Bounds::Calibrated(calibrated) = &mut fitted.bounds {
            if let (Class::Matern(_), Some(process)) = (&fitted.class, calibrated.scale.deviation.process()) {
                fitted.class = Class::Mix(Mix::of(vec![process.member()]));
            }
            calibrated.validation.kept.iter_mut().for_each(|own| own.row.sample = self.places[own.row.sample]);
        }
        if let Class::Mix(mix) = &mut fitted.class {
            mix.has_features = true;
        }
        let samples = Samples { optional: Vec::new(), ..samples };
        Model::new(samples, settings, fitted).with_features(Some(self.features.clone()))
    }
}
