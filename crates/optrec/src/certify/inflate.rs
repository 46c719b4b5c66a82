//! The bracket for data that may be further off than their noise allows, by ε in root mean square.

use super::{Bracket, Certifier};
use crate::bounds::evidence::{Evidence, Law};
use crate::model::{Ball, Bounds, General, Part, Refuted};
use crate::numeric::simd::largest;
use crate::{Class, Column, Domain, Error, Level, Model, Monitor, Noise, Radius, Result, Samples, Settings, fit_with};

impl Certifier<'_> {
    /// The noise's set plus a ball lies between two sets of the stated kinds, which give the two ends.
    pub(super) fn inflated(&self, epsilon: f64) -> Result<[f64; 2]> {
        let (Self { model, evidence, .. }, samples) = (self, self.model.samples());
        if let Bounds::Proved { ball, .. } = &model.fitted().bounds
            && (matches!(ball, Ball::General(_)) || !samples.sites().are_points() || samples.limits() > 0)
        {
            return self.inflated_as_is(ball, epsilon);
        }
        let scale = if let Law::Together(length) = evidence.law { length / (samples.len() as f64).sqrt() } else { 1.0 };
        let stated = if let Some(&Level::Number(level)) = model.settings().noise.level() { level } else { 0.0 };
        let level = |row: usize| scale * samples.levels().map_or(stated, |column| column.values[row]) + epsilon;
        let refit = |kind: fn(Level) -> Noise, levels: Vec<f64>| {
            let (target, levels) = (Column::new("y", samples.values().clone()), Column::new("level", levels));
            let names = (0..samples.sites().dimension()).map(|axis| format!("x{axis}")).collect();
            let settings = Settings {
                class: model.fitted().class.clone(),
                radius: Some(Radius::Number(self.radius)),
                noise: kind(Level::Column(levels.name.clone())),
                domain: Some(self.domain.clone()),
                ..Settings::default()
            };
            fit_with(Samples::named(names, samples.sites().clone(), target, Some(levels))?, &settings, self.monitor)
        };
        let levels = Vec::from_iter((0..samples.len()).map(level));
        let wide = refit(Noise::Rms, vec![largest(&levels); samples.len()])?;
        let narrow =
            refit(if evidence.law == Law::Each && !evidence.is_exact() { Noise::Max } else { Noise::Rms }, levels)?;
        let [outer, inner] = [&wide, &narrow].map(|model| Certifier::new(model, self.norm, self.monitor));
        outer?.bracket(&inner?).map(|Bracket { low, high, .. }| [low, high])
    }

    /// The same with the model's own ball, where no plain refit could stand for its data.
    fn inflated_as_is(&self, ball: &Ball, epsilon: f64) -> Result<[f64; 2]> {
        let (evidence, count) = (&self.evidence, self.model.samples().len());
        let (root, plus) = ((count as f64).sqrt().next_up(), |scale: f64, more: f64| {
            evidence.levels.iter().map(|level| scale * level + more).collect()
        });
        let (wide, narrow) = match evidence.law {
            Law::Each if !evidence.is_exact() || evidence.len() < count => (
                evidence.with_noise(plus(1.0, root * epsilon), Law::Each),
                evidence.with_noise(plus(1.0, epsilon), Law::Each),
            ),
            law => {
                let levels: Vec<f64> = plus(if let Law::Together(length) = law { length / root } else { 0.0 }, epsilon);
                let together = |levels| evidence.with_noise(levels, Law::Together(root));
                (together(vec![largest(&levels); count]), together(levels))
            }
        };
        let [outer, inner] = [wide, narrow].map(|evidence| {
            let ball = revived(self.model, ball, &evidence, &self.domain, self.monitor)?;
            let prover = ball.prover(evidence.clone(), self.radius, self.model.settings().level)?;
            Ok::<_, Error>(Self { evidence, prover, domain: self.domain.clone(), ..*self })
        });
        outer?.bracket(&inner?).map(|Bracket { low, high, .. }| [low, high])
    }
}

/// The model's ball for other evidence with bounded errors. A union takes back each member that this does not refute.
fn revived(model: &Model, ball: &Ball, evidence: &Evidence, domain: &Domain, monitor: Monitor) -> Result<Ball> {
    let Ball::General(general) = ball else { return Ok(ball.clone()) };
    let General::Union(parts, refuted) = &**general else { return Ok(ball.clone()) };
    let (inputs, mut parts) = (model.samples().inputs(), parts.clone());
    let (target, levels) = (Column::new("y", evidence.values.clone()), Column::new("level", evidence.levels.clone()));
    let level = Level::Column(levels.name.clone());
    let noise = if evidence.law == Law::Each { Noise::Max(level) } else { Noise::Rms(level) };
    let samples = Samples::named(inputs.to_vec(), evidence.sites.clone(), target, Some(levels))?;
    for Refuted { class, radius, library } in refuted {
        let mut class = class.clone();
        if let (Class::NearSpan(own) | Class::Set(own) | Class::Hull(own), Some(library)) = (&mut class, library) {
            own.table = Some(library.table(inputs)?.into());
        }
        let settings = Settings {
            class,
            radius: radius.map(Radius::Number),
            noise: noise.clone(),
            domain: Some(domain.clone()),
            shape: model.settings().shape.clone(),
            ..Settings::default()
        };
        match fit_with(samples.clone(), &settings, monitor).map(|member| member.fitted().clone()) {
            Ok(fitted) => {
                if let Bounds::Proved { radius, ball } = fitted.bounds {
                    parts.push(Part { class: fitted.class, radius, ball });
                }
            }
            Err(Error::RadiusTooSmall { .. } | Error::Contradiction(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(General::Union(parts, Vec::new()).into())
}
