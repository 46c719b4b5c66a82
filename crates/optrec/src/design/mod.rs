//! Experimental design: where to measure next.
//!
//! A model's bounds supply two things, and nothing else here knows its class: a `prior` or a metric to choose by, and the
//! class of `differences` that a promise rests on. Sites of the design `space` are chosen by `integrated_variance` or by
//! `fill_distance`. Then `supremum` finds and proves the largest half-width of the `preposterior` models. So a poor
//! choice costs sites, never validity. Sites for an `optimum` or a `threshold` have criteria of their own.

mod differences;
mod exchange;
mod fill_distance;
mod initial;
mod integrated_variance;
mod optimum;
mod points;
mod preposterior;
mod prior;
mod region;
mod request;
mod sample_size;
mod space;
mod suggestion;
mod supremum;
mod threshold;

use std::borrow::Cow;

pub use initial::Survey;
pub use optimum::{Constraint, Outcome, Search};
use optrec_core::data::{Domain, Kind, Sites};
use optrec_core::error::refuse;
use optrec_core::{Error, Monitor, Result};
use optrec_gp::Pooled;
pub(crate) use points::no_sites;
use points::{filtered, without_gaps};
use preposterior::Preposterior;
pub(crate) use prior::{KernelPrior, Prior};
pub(crate) use region::{Region, halton};
pub use request::{Amount, MOST_SUGGESTED, Request};
use space::{DesignSpace, Quadrature};
pub use suggestion::{Forecast, HalfWidth, Outlook, Suggestion};
use supremum::HalfWidths;

use crate::model::{Interval, Model};

/// The largest batch that is chosen by variance. A larger one is space-filling, which costs far less for each site.
const MOST_BY_VARIANCE: usize = 5000;
/// The most sites at which a search for the largest half-width starts. Each costs a bound for every design tried.
const PROBES: usize = 1024;

impl Model {
    /// The sites whose measurement narrows the bounds most: at their widest if the model has a radius, and on average if
    /// not. None repeats another, or a site that is measured, pending or failed.
    ///
    /// ```
    /// use optrec::{Amount, Monitor, Samples, Settings, Sites};
    ///
    /// let samples = Samples::new(Sites::new(1, vec![0.0, 1.0])?, vec![0.0, 0.0])?;
    /// let known = Settings { class: "lipschitz".parse()?, radius: Some("1".parse()?), noise: "none".parse()?, ..Settings::default() };
    /// let model = optrec::fit(samples, &known)?;
    ///
    /// assert!((model.suggest(1, Monitor::default())?.sites.get(0)[0] - 0.5).abs() < 0.01);
    /// assert_eq!(model.suggest(Amount::Until(0.11), Monitor::default())?.sites.len(), 4);
    /// # Ok::<(), optrec::Error>(())
    /// ```
    ///
    /// # Errors
    /// If too few sites are free, or a half-width is asked of a model with no radius or is out of reach.
    pub fn suggest<'a>(&self, request: impl Into<Request<'a>>, monitor: Monitor) -> Result<Suggestion> {
        let request = &request.into();
        let count = request.checked(self.samples().schema())?;
        let mut designer = Designer::new(self, request, count, monitor)?;
        let before = designer.widths(vec![Cow::Borrowed(self)]).searched(&designer.probes)?;
        // Calibrated bounds that vanish or are infinite rest on a kernel that the data could not identify.
        designer.prior =
            designer.prior.filter(|_| self.settings().is_proved() || (before.found > 0.0 && before.found.is_finite()));
        let Designer { preposterior, space, .. } = &designer;
        let (sites, after) = match request.amount {
            Amount::Until(goal) => designer.until(goal).map(|trial| (trial.sites, trial.width))?,
            Amount::Sites(count) => match designer.choose(count, &no_sites(space.rates.len()))? {
                sites if sites.len() < count => return Err(space.shortage(sites.len(), count)),
                sites => designer.forecast(&sites).map(|after| (sites, after))?,
            },
        };
        let pending = request.pending.map(|pending| {
            let values = pending.select((0..pending.len()).filter(|&row| pending.kind(row) == Some(Kind::Value)));
            filtered(&without_gaps(&values), |site| preposterior.allows(site))
        });
        let pending = pending.filter(|pending| !pending.is_empty() && !sites.is_empty());
        let forecast = Forecast {
            basis: self.basis(Interval::Function),
            is_worst_case: preposterior.differences.is_some(),
            before,
            after,
            with_pending: pending.map(|pending| designer.forecast(&sites.joined(&pending))).transpose()?,
            leaves_out_failures: space.has_failures(),
        };
        Ok(space.suggestion(sites, request, Some(forecast)))
    }
}

/// The refusal of a goal, for a model whose later bounds cannot be promised.
fn no_promise(preposterior: &Preposterior) -> Error {
    Error::Shape(match preposterior.is_proved() {
        true => format!(
            "optrec knows no bound on what measurements may leave of the class {}, so no sites are sure to reach a \
             half-width: ask for a number of sites",
            preposterior.model.fitted().class
        ),
        false => String::from(
            "this model has no radius, so no sites are sure to reach a half-width: fit it with a radius, such as 2x, and \
             a stated noise, or ask for a number of sites",
        ),
    })
}

/// Where a model's next `count` sites may go.
fn design_space(
    preposterior: &Preposterior,
    prior: Option<&Prior>,
    request: &Request,
    count: usize,
) -> Result<DesignSpace> {
    let (samples, own) = (preposterior.model.samples(), preposterior.model.settings().domain.as_ref());
    let (schema, sites, mesh) = (samples.schema(), samples.sites(), preposterior.mesh.as_ref().map(|mesh| &mesh.sites));
    let domain = match (request.domain, mesh.or(request.candidates)) {
        (None, Some(listed)) if !preposterior.is_confined() && own == Some(&Domain::of_model(None, schema, sites)?) => {
            Domain::of_model(None, schema, &sites.joined(&without_gaps(listed)))?
        }
        (stated, _) => Domain::of_model(stated.or(own), schema, sites)?,
    };
    let holds = |own: &&Domain| own.sides().iter().zip(domain.sides()).all(|(a, b)| a[0] <= b[0] && b[1] <= a[1]);
    if let Some(own) = own.filter(|own| preposterior.is_confined() && !holds(own)) {
        let [own, domain] = [own, &domain].map(Domain::in_words);
        refuse!("the model's class lives on the domain {own}, so sites cannot be suggested in all of {domain}");
    }
    let region = Region::new(schema, domain.ranges(schema), sites, count).within(own.into_iter().chain([&domain]));
    let (rates, measured) =
        (prior::metric(preposterior, prior, &region), sites.select(sites.runs().map(|run| run.start)));
    let mut space = DesignSpace::new(region, rates, measured, request, preposterior.is_proved());
    space.mesh = mesh.map(|mesh| filtered(mesh, |site| domain.contains(site)));
    Ok(match request.candidates.cloned().or_else(|| space.mesh.clone()) {
        Some(listed) => space.among(&listed, |site| preposterior.allows(site)),
        None => space,
    })
}

/// Chooses batches for one model, and says what they achieve.
pub(crate) struct Designer<'a> {
    preposterior: Preposterior<'a>,
    data: Pooled,
    pub prior: Option<Prior>,
    pub space: DesignSpace,
    /// Where each search for the largest half-width starts.
    pub probes: Quadrature,
}

impl<'a> Designer<'a> {
    fn new(model: &'a Model, request: &Request, count: usize, monitor: Monitor<'a>) -> Result<Self> {
        let preposterior = Preposterior::new(model, monitor)?;
        if let (Amount::Until(_), None) = (request.amount, &preposterior.differences) {
            return Err(no_promise(&preposterior));
        }
        let prior = Prior::of(&preposterior);
        let space = design_space(&preposterior, prior.as_ref(), request, count)?;
        let probes = space.quadrature((model.effort()? / 8).clamp(32, PROBES), true, 0);
        if probes.nodes.is_empty() {
            return Err(Error::Shape(
                "all of the domain is nearest to a failed site, or off the class's table or polygon".into(),
            ));
        }
        Ok(Self { preposterior, data: Pooled::new(model.samples()), prior, space, probes })
    }

    /// One for a model's class alone, as if nothing were measured yet.
    pub fn of_class(model: &'a Model, domain: &Domain, is_minimax: bool, monitor: Monitor<'a>) -> Result<Self> {
        let (preposterior, none) = (Preposterior::new(model, monitor)?, no_sites(domain.sides().len()));
        let region = Region::new(model.samples().schema(), domain.sides().to_vec(), &none, 10_000);
        let (prior, request) = (Prior::of(&preposterior), Request { seed: model.settings().seed, ..1.into() });
        let rates = prior::metric(&preposterior, prior.as_ref(), &region);
        let space = DesignSpace::new(region, rates, none, &request, is_minimax);
        let probes = space.quadrature((model.effort()? / 32).clamp(32, PROBES), is_minimax, 0);
        Ok(Self { preposterior, data: Pooled::new(model.samples()).select(&[]), prior, space, probes })
    }

    /// So many sites, or all that are free. They may start with some of a batch that was `tried` before.
    pub fn choose(&self, count: usize, tried: &Sites) -> Result<Sites> {
        let with_data = Some(&self.preposterior).filter(|_| !self.data.sites.is_empty());
        match &self.prior {
            Some(prior) if count <= MOST_BY_VARIANCE => self.by_variance(prior, count, tried),
            _ => fill_distance::choose(&self.space, with_data, count, self.preposterior.monitor),
        }
    }

    pub fn widths<'b>(&'b self, models: Vec<Cow<'b, Model>>) -> HalfWidths<'b> {
        HalfWidths { models, space: &self.space, monitor: self.preposterior.monitor }
    }

    fn forecast(&self, more: &Sites) -> Result<HalfWidth> {
        let widths = self.widths(self.preposterior.after(more)?);
        let found = widths.searched(&self.probes)?;
        if self.preposterior.differences.is_some() { widths.proved(found, None) } else { Ok(found) }
    }
}
