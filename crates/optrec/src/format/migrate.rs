//! Models of format version 1, some of which hold a proof that is wrong or a function that cannot be evaluated.
//!
//! A model keeps its samples and settings, so those parts are worked out again. All others stay as they were stored.

use optrec_core::data::{Domain, Samples};
use optrec_core::spec::{Class, Radius};
use optrec_core::{Error, Monitor, Result};
use optrec_prove::ball::{Ball, General};
use optrec_prove::compact::Library;
use serde::Deserialize;

use crate::learn;
use crate::model::{Bounds, Fitted, Model, Stored};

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
                learn::fit(samples.clone(), &learn::for_samples(settings, samples)?, Monitor::default())?;
            (stored.samples, stored.fitted) = (samples, fitted);
        }
        let model = Self::try_from(stored)?;
        if is_suspect(&model) { proved_again(&model) } else { Ok(model) }
    }
}

/// Whether its proof may have left out functions: by a nearly dependent column, by a site that was taken for another row of
/// a table, by a shape outside the domain, or by a member of a union that was refuted for one of those or for a limit.
fn is_suspect(model: &Model) -> bool {
    let (samples, settings) = (model.samples(), model.settings());
    let Bounds::Proved { ball, .. } = &model.fitted().bounds else { return false };
    let is_rounded = |library: &Library| {
        let is_row = |site: &[f64]| library.mesh.sites.find_sorted(site).is_some();
        !samples.sites().functionals().all(|one| one.terms().iter().all(|term| is_row(&term.from)))
    };
    let has_doubtful_table =
        |class: &Class, ball: &Ball| matches!(class, Class::NearSpan(_)) || ball.library().is_some_and(is_rounded);
    let is_in_box = |domain: &Domain| {
        samples.schema().curved_input().is_none() && samples.sites().functionals().all(|one| domain.encloses(&one))
    };
    has_doubtful_table(&settings.class, ball)
        || !settings.shape.is_free() && !settings.domain.as_ref().is_some_and(is_in_box)
        || matches!(ball, Ball::General(general) if matches!(&**general, General::Union(parts, refuted)
            if !refuted.is_empty() || parts.iter().any(|part| has_doubtful_table(&part.class, &part.ball))))
}

/// The function is fitted again too, since it lay in the smaller set; but one that a stated space or loss gave stays. If
/// today's fit refuses the problem, the model keeps its function and has infinite bounds.
fn proved_again(model: &Model) -> Result<Model> {
    let ((samples, restated), settings, old) = (model.restated()?, model.settings(), model.fitted());
    let (samples, fitted) = match learn::fit(samples, &restated, Monitor::default()) {
        Ok((samples, fitted)) => {
            let reaches = (0..samples.len()).map(|row| samples.reach(row)).collect();
            let fitted = match settings.space.is_none() && settings.loss.is_none() {
                true => Fitted { class: old.class.clone(), ..fitted },
                false => Fitted { bounds: fitted.bounds, least_norm: fitted.least_norm, ..old.clone() },
            };
            (model.samples().with_reaches(reaches), fitted)
        }
        Err(_) => {
            let radius = if let Some(Radius::Number(radius)) = restated.radius { radius } else { 0.0 };
            let bounds = Bounds::Proved { radius, ball: General::Unbounded.into() };
            (model.samples().clone(), Fitted { bounds, least_norm: None, ..old.clone() })
        }
    };
    Ok(Model::new(samples, settings.clone(), fitted))
}
