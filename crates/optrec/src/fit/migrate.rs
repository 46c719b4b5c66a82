//! Models of format version 1, some of which hold a proof that is wrong or a function that cannot be evaluated.
//!
//! A model keeps its samples and settings, so those parts are worked out again. All others stay as they were stored.

use serde::Deserialize;

use super::plan;
use crate::model::{Ball, Bounds, Fitted, General, Stored};
use crate::{Class, Domain, Error, Model, Monitor, Result, Samples};

/// A model as format version 1 stored it. `optrec-io` reads such files through this.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct Version1(Stored);

impl TryFrom<Version1> for Model {
    type Error = Error;

    fn try_from(Version1(mut stored): Version1) -> Result<Self> {
        // The tiles of a large table were not boxes if an input was constant.
        let has_constant = |samples: &Samples| samples.sites().extent().iter().any(|[low, high]| low == high);
        let (samples, settings) = (&stored.samples, &stored.settings);
        if samples.is_sound()
            && settings.check().is_ok()
            && !stored.fitted.predictor.is_sound(samples.sites().dimension())
            && has_constant(samples)
        {
            let (samples, fitted) =
                plan::fit(samples.clone(), &plan::for_samples(settings, samples)?, Monitor::default())?;
            (stored.samples, stored.fitted) = (samples, fitted);
        }
        let model = Self::try_from(stored)?;
        if is_suspect(&model) { proved_again(model) } else { Ok(model) }
    }
}

/// Whether its proof may have left out functions: by a nearly dependent column, by the far end of a limit, by a shape
/// outside the domain, or by a member of a union that was refuted for one of those.
fn is_suspect(model: &Model) -> bool {
    let (samples, settings) = (model.samples(), model.settings());
    let Bounds::Proved { ball, .. } = &model.fitted().bounds else { return false };
    let has_span = |class: &Class| matches!(class, Class::NearSpan(_));
    let is_in_box = |domain: &Domain| {
        samples.schema().curved_input().is_none() && samples.sites().functionals().all(|one| domain.encloses(&one))
    };
    has_span(&settings.class)
        || !settings.shape.is_free() && !settings.domain.as_ref().is_some_and(is_in_box)
        || matches!(ball, Ball::General(general) if matches!(&**general, General::Union(parts, refuted)
            if !refuted.is_empty() || parts.iter().any(|part| has_span(&part.class))))
}

/// The function is fitted again too, since it lay in the smaller set; but one that a stated space or loss gave stays.
fn proved_again(model: Model) -> Result<Model> {
    let ((samples, settings), old) = (model.restated()?, model.fitted());
    let (samples, fitted) = match plan::fit(samples, &settings, Monitor::default()) {
        Ok(found) => found,
        // No function fits, so no bound can be wrong.
        Err(Error::RadiusTooSmall { .. } | Error::Contradiction(_)) => return Ok(model),
        Err(error) => return Err(error),
    };
    let fitted = match model.settings().space.is_none() && model.settings().loss.is_none() {
        true => Fitted { class: old.class.clone(), ..fitted },
        false => Fitted { bounds: fitted.bounds, least_norm: fitted.least_norm, ..old.clone() },
    };
    let reaches = (0..samples.len()).map(|row| samples.reach(row)).collect();
    Ok(Model::new(model.samples().with_reaches(reaches), model.settings().clone(), fitted))
}
