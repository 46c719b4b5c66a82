//! Preposterior analysis: what a model's bounds would be after measurements whose values are not yet known.
//!
//! Calibrated bounds depend on where the sites are, not on what they show, so the model itself answers. Proved bounds
//! depend on both, and their `differences` give the widest that they can be. A class that supplies none is asked as if
//! the sites showed what its fit predicts (the "kriging believer"), which promises nothing.

use std::borrow::Cow;

use optrec_core::data::{Column, Samples, Sites};
use optrec_core::function::formula::Mesh;
use optrec_core::spec::{Class, Noise};
use optrec_core::{Monitor, Result};
use optrec_prove::prover::{Prover, Scope};

use super::differences::{Differences, only_narrows};
use crate::model::{Bounds, Model, Query};

pub struct Preposterior<'a> {
    pub model: &'a Model,
    pub differences: Option<Differences>,
    /// The only sites at which the class's functions are known, if it is given by a table.
    pub mesh: Option<Mesh>,
    pub monitor: Monitor<'a>,
}

impl<'a> Preposterior<'a> {
    pub fn new(model: &'a Model, monitor: Monitor<'a>) -> Result<Self> {
        let mesh = match model.ready()?.prover().map(Prover::scope) {
            Some(Scope::Mesh(sites)) => Some(Mesh::new(sites.clone())),
            _ => None,
        };
        Ok(Self { model, differences: Differences::of(model)?, mesh, monitor })
    }

    /// Whether the bounds hold for the worst function of a class, not for the usual one.
    pub fn is_proved(&self) -> bool {
        self.model.settings().is_proved()
    }

    /// Whether the class, or any member of it, says nothing outside the model's domain.
    pub fn is_confined(&self) -> bool {
        let class = &self.model.fitted().class;
        class.needs_domain() || (matches!(class, Class::Union(_) | Class::Own(_)) && self.mesh.is_none())
    }

    /// Whether the class can be fitted to a measurement at this site.
    pub fn allows(&self, site: &[f64]) -> bool {
        let domain = self.model.settings().domain.as_ref().filter(|_| self.is_confined());
        domain.is_none_or(|domain| domain.contains(site))
            && self.mesh.as_ref().is_none_or(|mesh| mesh.find(site).is_some())
    }

    /// The stated level of a new measurement's noise, as a query with no level of its own has it.
    pub fn noise(&self) -> f64 {
        self.model.settings().noise.usual_level(self.model.samples())
    }

    /// The half-width that no sites get under.
    pub fn floor(&self) -> f64 {
        let noise = if matches!(self.model.settings().noise, Noise::Sd(_)) { 0.0 } else { self.noise() };
        self.differences.as_ref().map_or(noise, |differences| differences.floor(noise))
    }

    /// Models whose half-widths each bound what this one's would be, with measurements at `more` sites.
    pub fn after(&self, more: &Sites) -> Result<Vec<Cow<'a, Model>>> {
        let Self { model, monitor, .. } = *self;
        let supposed = match &self.differences {
            _ if more.is_empty() => None,
            Some(differences) => {
                let zeros = self.extended(more, |_| 0.0, vec![0.0; more.len()])?;
                Some(differences.fitted(model, zeros, more, monitor)?)
            }
            // A fit is of its class only to a solver's tolerance, so its own values may be refuted.
            None => Some(self.as_predicted(more)?)
                .filter(|supposed| !self.is_proved() || supposed.half_widths(more, monitor).is_ok()),
        };
        let has_own = supposed.is_none() || !self.is_proved() || only_narrows(&model.settings().noise);
        Ok(supposed.map(Cow::Owned).into_iter().chain(has_own.then_some(Cow::Borrowed(model))).collect())
    }

    fn as_predicted(&self, more: &Sites) -> Result<Model> {
        let (samples, mut fitted) = (self.model.samples(), self.model.fitted().clone());
        if let Bounds::Calibrated(calibrated) = &mut fitted.bounds {
            let more = &self.model.coded(more);
            calibrated.scale.deviation.add_sites(more);
            calibrated.scale.extrapolation.iter_mut().for_each(|own| own.add_sites(more));
        }
        let extended = self.extended(more, |row| samples.values()[row], self.model.unwrapped_values(more)?)?;
        Ok(Model::new(extended, self.model.settings().clone(), fitted).with_features(self.model.features().cloned()))
    }

    /// The model's rows with the values of `old`, and then `more` with those of `new`. A proof leaves out the rows that give
    /// only a limit, which say nothing of a difference.
    fn extended(&self, more: &Sites, old: impl Fn(usize) -> f64, new: Vec<f64>) -> Result<Samples> {
        let samples = self.model.samples();
        let rows = Vec::from_iter((0..samples.len()).filter(|&row| !self.is_proved() || samples.reach(row) == 0.0));
        let values = Vec::from_iter(rows.iter().map(|&row| old(row)).chain(new));
        let levels = samples.levels().map(|column| {
            let levels = rows.iter().map(|&row| column.values[row]).chain(vec![self.noise(); more.len()]);
            Column::new(&column.name, Vec::from_iter(levels))
        });
        let sites = samples.queries(rows.iter().copied()).joined(more);
        let extended = Samples::typed(samples.schema().clone(), sites, Column::new(samples.target(), values), levels)?;
        Ok(extended.settled(samples.sites().spacing().map(Vec::from), samples.slope_units().map(Vec::from)))
    }
}

impl Model {
    /// Half the distance between the bounds on the function at each site, rounded up.
    pub(crate) fn half_widths(&self, sites: &Sites, monitor: Monitor) -> Result<Vec<f64>> {
        let found = self.predict_with(Query::of_function(sites), monitor)?;
        Ok(found.lower.iter().zip(&found.upper).map(|(&lower, &upper)| half_width(lower, upper)).collect())
    }
}

pub fn half_width(lower: f64, upper: f64) -> f64 {
    if upper <= lower { 0.0 } else { (upper - lower).next_up() / 2.0 }
}
