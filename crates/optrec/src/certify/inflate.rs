//! The bracket for data that may be further off than their noise allows, by ε in root mean square.

use optrec_core::Result;
use optrec_core::data::Column;
use optrec_core::numeric::rounding::above;
use optrec_core::numeric::simd::largest;
use optrec_core::spec::{Level, Noise, Settings};
use optrec_prove::evidence::{Law, stated_levels};

use super::{Certificate, Certifier};
use crate::learn::fit_with;
use crate::model::Bounds;

impl Certifier<'_> {
    /// The noise's set plus a ball lies between two sets of the stated kinds, which give the two ends. Each is fitted anew,
    /// since looser data move the far ends of limits, and can bring back a member of a union.
    pub(super) fn inflated(&self, epsilon: f64) -> Result<Certificate> {
        let (Self { model, evidence, .. }, (samples, settings)) = (self, self.model.restated()?);
        let root = (samples.len() as f64).sqrt().next_up();
        let scale = if let Law::Together(length) = evidence.law { length / root } else { 1.0 };
        let stated = stated_levels(&samples, &settings.noise);
        let plus = |more: f64| Vec::from_iter(stated.iter().map(|level| scale * level + more));
        let refit = |kind: fn(Level) -> Noise, levels: Vec<f64>| {
            let levels = Column::new("level", levels);
            let settings = Settings { noise: kind(Level::Column(levels.name.clone())), ..settings.clone() };
            fit_with(samples.with_levels(levels), &settings, self.monitor)
        };
        let is_each = evidence.law == Law::Each && !evidence.is_exact();
        // Limits need errors that are bounded one by one, and shapes and tables have quicker methods for those.
        let is_general = matches!(&model.fitted().bounds, Bounds::Proved { ball, .. } if !ball.is_for_values());
        let wide = match samples.limits() > 0 || is_each && is_general {
            true => refit(Noise::Max, plus(root * epsilon).into_iter().map(|level| above(level, 2)).collect())?,
            false => refit(Noise::Rms, vec![above(largest(&plus(epsilon)), 8); samples.len()])?,
        };
        let narrow = refit(if is_each || samples.limits() > 0 { Noise::Max } else { Noise::Rms }, plus(epsilon))?;
        let [outer, inner] = [&wide, &narrow].map(|model| Certifier::new(model, self.measure, self.norm, self.monitor));
        outer?.certificate(&inner?)
    }
}
