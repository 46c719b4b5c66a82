//! Designs for a class alone, before anything is measured. The worst data are zeros, whatever the sites.

use std::borrow::Cow;

use optrec_core::data::{Domain, Samples, Sites};
use optrec_core::spec::Settings;
use optrec_core::{Monitor, Result};

use super::ground::Ground;
use super::guide::{Guide, Prior};
use super::outlook::Outlook;
use super::points::no_sites;
use super::region::Region;
use super::variance::ByVariance;
use super::widest::Widths;
use super::{HalfWidth, PROBES, Request, cover};
use crate::learn::fit_with;
use crate::model::Model;

pub struct Blank<'a> {
    settings: &'a Settings,
    /// The class, fitted to a zero at the centre.
    pub model: Model,
    guide: Guide,
    ground: Ground,
    /// Even sites, as many as the class can bound in a moment.
    pub probes: (Sites, Vec<f64>),
    monitor: Monitor<'a>,
}

impl<'a> Blank<'a> {
    /// With `is_worst` its designs lower the largest half-width, and otherwise the mean one.
    pub fn new(settings: &'a Settings, domain: &Domain, is_worst: bool, monitor: Monitor<'a>) -> Result<Self> {
        let centre = Vec::from_iter(domain.sides().iter().map(|[low, high]| low.midpoint(*high)));
        let none = no_sites(centre.len());
        let model = fit_with(Samples::new(Sites::from_flat(centre.len(), centre), vec![0.0])?, settings, monitor)?;
        let region = Region::new(model.samples().schema(), domain.sides().to_vec(), &none, 10_000);
        let guide = Guide::of(&Outlook::new(&model, monitor)?);
        let rates = guide.rates(&region);
        let ground = Ground::new(region, rates, none, &Request { seed: settings.seed, ..1.into() }, is_worst);
        let probes = ground.screened((model.effort()? / 32).clamp(32, PROBES), is_worst, 0);
        Ok(Self { settings, model, guide, ground, probes, monitor })
    }

    /// The class, fitted to zeros at these sites.
    pub fn at(&self, sites: &Sites) -> Result<Model> {
        fit_with(Samples::new(sites.clone(), vec![0.0; sites.len()])?, self.settings, self.monitor)
    }

    /// The class's kernel, if it has one.
    pub fn prior(&self) -> Option<&Prior> {
        if let Guide::Kernel(prior) = &self.guide { Some(prior) } else { None }
    }

    /// One over each coordinate's length, in the distance that matters to the class.
    pub fn rates(&self) -> &[f64] {
        &self.ground.rates
    }

    pub fn choose(&self, count: usize) -> Result<Sites> {
        match ByVariance::new(&Outlook::new(&self.model, self.monitor)?, &self.ground, &self.guide) {
            Some(mut by_variance) => by_variance.choose(count),
            None => cover::choose(&self.ground, None, count, self.monitor),
        }
    }

    /// The half-width of a model that [`Blank::at`] gave.
    pub fn half_width(&self, model: &Model, needs_proof: bool) -> Result<HalfWidth> {
        let widths = Widths { models: vec![Cow::Borrowed(model)], ground: &self.ground, monitor: self.monitor };
        let found = widths.searched(&self.probes)?;
        if needs_proof { widths.proved(found, None) } else { Ok(found) }
    }
}
