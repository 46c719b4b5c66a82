//! Where to measure next.
//!
//! A model's bounds supply two things, and nothing else here knows its class: a `guide` to the choice, and the class of
//! `differences` that a promise rests on. Each has a fallback. `variance` or `cover` chooses among the sites that the
//! `ground` leaves free in a `region`. Then `widest` finds and proves what the choice achieves, in the models that the
//! `outlook` supposes. So a poor choice costs sites, never validity.

mod blank;
mod cover;
mod differences;
mod first;
mod ground;
mod guide;
mod outlook;
mod points;
mod posterior;
mod region;
mod request;
mod suggestion;
mod until;
mod variance;
mod widest;

pub(crate) use blank::Blank;
pub use first::Survey;
use ground::Ground;
use guide::Guide;
pub(crate) use guide::Prior;
use optrec_core::data::{Domain, Kind, Sites};
use optrec_core::error::refuse;
use optrec_core::{Error, Monitor, Result};
use outlook::Outlook;
use points::{no_sites, those, without_gaps};
use region::Region;
pub use request::{Amount, MOST_SUGGESTED, Request};
pub use suggestion::{Forecast, HalfWidth, Suggestion};
use variance::ByVariance;
use widest::Widths;

use crate::model::{Interval, Model};

/// The most that are chosen by a kernel's covariance.
const MOST_BY_VARIANCE: usize = 5000;
/// The most sites at which a search for the largest half-width starts.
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
        self.suggested(&request.into(), monitor)
    }

    fn suggested(&self, request: &Request, monitor: Monitor) -> Result<Suggestion> {
        let count = request.checked(self.samples().schema())?;
        let outlook = Outlook::new(self, monitor)?;
        if let (Amount::Until(_), None) = (request.amount, &outlook.differences) {
            return Err(no_promise(&outlook));
        }
        let guide = Guide::of(&outlook);
        let ground = ground_for(&outlook, &guide, request, count)?;
        let probes = ground.screened((self.effort()? / 8).clamp(32, PROBES), true, 0);
        if probes.0.is_empty() {
            return Err(Error::Shape("all of the domain is nearest to a failed site, or off the class's table".into()));
        }
        let mut designer = Designer { outlook: &outlook, ground: &ground, probes, by_variance: None };
        let before = designer.widths(&no_sites(ground.rates.len()))?.searched(&designer.probes)?;
        // Calibrated bounds that vanish or are infinite rest on a kernel that the data could not tell.
        if outlook.is_proved() || (before.found > 0.0 && before.found.is_finite()) {
            designer.by_variance = ByVariance::new(&outlook, &ground, &guide);
        }
        let (sites, after) = match request.amount {
            Amount::Until(goal) => designer.until(goal)?,
            Amount::Sites(count) => match designer.choose(count)? {
                sites if sites.len() < count => return Err(ground.shortage(sites.len(), count)),
                sites => designer.forecast(&sites).map(|after| (sites, after))?,
            },
        };
        let pending = request.pending.map(|pending| {
            let values = pending.select((0..pending.len()).filter(|&row| pending.kind(row) == Some(Kind::Value)));
            those(&without_gaps(&values), |site| outlook.allows(site))
        });
        let pending = pending.filter(|pending| !pending.is_empty() && !sites.is_empty());
        let forecast = Forecast {
            basis: self.basis(Interval::Function),
            is_worst_case: outlook.differences.is_some(),
            before,
            after,
            with_pending: pending.map(|pending| designer.forecast(&sites.joined(&pending))).transpose()?,
            leaves_out_failures: ground.has_failures(),
        };
        Ok(ground.suggestion(sites, request, Some(forecast)))
    }
}

/// The refusal of a goal, for a model whose later bounds cannot be promised.
fn no_promise(outlook: &Outlook) -> Error {
    Error::Shape(match outlook.is_proved() {
        true => format!(
            "optrec knows no bound on what measurements may leave of the class {}, so no sites are sure to reach a \
             half-width: ask for a number of sites",
            outlook.model.fitted().class
        ),
        false => String::from(
            "this model has no radius, so no sites are sure to reach a half-width: fit it with a radius, such as 2x, and \
             a stated noise, or ask for a number of sites",
        ),
    })
}

/// Where a model's next `count` sites may go.
fn ground_for(outlook: &Outlook, guide: &Guide, request: &Request, count: usize) -> Result<Ground> {
    let (samples, own) = (outlook.model.samples(), outlook.model.settings().domain.as_ref());
    let (schema, sites, mesh) = (samples.schema(), samples.sites(), outlook.mesh.as_ref().map(|mesh| &mesh.sites));
    let domain = match (request.domain, mesh.or(request.candidates)) {
        (None, Some(listed)) if !outlook.is_confined() && own == Some(&Domain::of_model(None, schema, sites)?) => {
            Domain::of_model(None, schema, &sites.joined(&without_gaps(listed)))?
        }
        (stated, _) => Domain::of_model(stated.or(own), schema, sites)?,
    };
    let holds = |own: &&Domain| own.sides().iter().zip(domain.sides()).all(|(a, b)| a[0] <= b[0] && b[1] <= a[1]);
    if let Some(own) = own.filter(|own| outlook.is_confined() && !holds(own)) {
        refuse!("the model's class lives on the domain {own}, so sites cannot be suggested in all of {domain}");
    }
    let region = Region::new(schema, domain.ranges(schema), sites, count);
    let (rates, measured) = (guide.rates(&region), sites.select(sites.runs().map(|run| run.start)));
    let mut ground = Ground::new(region, rates, measured, request, outlook.is_proved());
    ground.mesh = mesh.map(|mesh| those(mesh, |site| domain.contains(site)));
    Ok(match request.candidates.cloned().or_else(|| ground.mesh.clone()) {
        Some(listed) => ground.among(&listed, |site| outlook.allows(site)),
        None => ground,
    })
}

/// Chooses batches for one model, and says what they achieve.
struct Designer<'a> {
    outlook: &'a Outlook<'a>,
    ground: &'a Ground,
    /// Where each search for the largest half-width starts, and the volume that each site stands for.
    probes: (Sites, Vec<f64>),
    by_variance: Option<ByVariance<'a>>,
}

impl<'a> Designer<'a> {
    /// The largest batch that is searched for a goal.
    fn most(&self) -> usize {
        if self.by_variance.is_some() { MOST_BY_VARIANCE } else { MOST_SUGGESTED }
    }

    /// So many sites, or all that are free.
    fn choose(&mut self, count: usize) -> Result<Sites> {
        match &mut self.by_variance {
            Some(by_variance) if count <= MOST_BY_VARIANCE => by_variance.choose(count),
            _ => cover::choose(self.ground, Some(self.outlook), count, self.outlook.monitor),
        }
    }

    fn widths(&self, more: &Sites) -> Result<Widths<'a>> {
        Ok(Widths { models: self.outlook.after(more)?, ground: self.ground, monitor: self.outlook.monitor })
    }

    fn forecast(&self, more: &Sites) -> Result<HalfWidth> {
        let widths = self.widths(more)?;
        let found = widths.searched(&self.probes)?;
        if self.outlook.differences.is_some() { widths.proved(found, None) } else { Ok(found) }
    }
}
