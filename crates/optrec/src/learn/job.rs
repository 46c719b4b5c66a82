//! A problem, with what every learner needs of it.

use std::sync::{Mutex, OnceLock, PoisonError};

use optrec_core::data::{Domain, Functional, Kind, Samples};
use optrec_core::spec::{Class, Level, Loss, Noise, Radius, Settings};
use optrec_core::text::Exact;
use optrec_core::{Error, Monitor, Result};
use optrec_gp::Pooled;
use optrec_gp::local::Indexed;
use optrec_prove::evidence::Evidence;
use optrec_prove::penalty::Penalty;
use optrec_prove::prover::LeastNorm;

use super::support;
use crate::validate::Refits;

pub struct Job<'a> {
    pub samples: &'a Samples,
    pub settings: &'a Settings,
    /// The class, with the keys that are chosen and not estimated.
    pub class: Class,
    /// In coordinates, with a polygon only if the class's norm is taken within it.
    pub domain: Domain,
    /// The data as a proof sees them, if the noise is stated.
    pub evidence: Option<Evidence>,
    pub monitor: Monitor<'a>,
    pooled: OnceLock<Pooled>,
    indexed: Mutex<Option<Indexed>>,
}

impl<'a> Job<'a> {
    pub fn new(samples: &'a Samples, settings: &'a Settings, monitor: Monitor<'a>) -> Result<Self> {
        let domain =
            settings.domain.as_ref().map_or_else(|| Domain::new(samples.sites().extent()), Domain::in_coordinates)?;
        let evidence = || match settings.is_proved() || samples.limits() == 0 {
            true => Evidence::new(samples, &settings.noise),
            false => Evidence::new(&samples.with_far_ends(samples.least_reach()), &settings.noise),
        };
        let class = support::chosen_class(settings, domain.sides().len())?;
        support::check_kinds(samples, settings, &class)?;
        Ok(Self {
            samples,
            settings,
            domain: class.own_domain(&domain),
            class,
            evidence: settings.noise.is_stated().then(evidence).transpose()?,
            monitor,
            pooled: OnceLock::new(),
            indexed: Mutex::default(),
        })
    }

    /// The rows pooled by site. No lock is held while they are, since that uses the thread pool.
    pub fn pooled(&self) -> &Pooled {
        self.pooled.get().unwrap_or_else(|| {
            let pooled = Pooled::new(self.samples);
            self.pooled.get_or_init(|| pooled)
        })
    }

    /// Does some work with a tree over those sites that suits these rates. The tree is kept for the next.
    pub fn with_tree<T>(&self, rates: Vec<f64>, work: impl FnOnce(&mut Indexed) -> T) -> T {
        let kept = || self.indexed.lock().unwrap_or_else(PoisonError::into_inner);
        let found = kept().take();
        let mut indexed = found.unwrap_or_else(|| Indexed::new(self.pooled().clone(), rates.clone()));
        indexed.follow(rates);
        let result = work(&mut indexed);
        *kept() = Some(indexed);
        result
    }

    /// The radius and the evidence that a proof starts from.
    pub fn premises(&self) -> Result<(Radius, &Evidence)> {
        self.settings.radius.zip(self.evidence.as_ref()).ok_or(Error::Numerical("a proof needs a radius and the noise"))
    }

    /// The data that a penalty sees: the rows, or the different sites if they are exact and no loss is stated.
    pub fn data(&self) -> Evidence {
        let exact = self.evidence.as_ref().filter(|evidence| evidence.is_exact() && self.penalty().is_none());
        exact.cloned().unwrap_or_else(|| Evidence::rows(self.samples))
    }

    /// The folds of some of its data, for learners that are fitted again on each.
    pub fn refits<'b>(&'b self, data: &'b Evidence) -> Refits<'b> {
        Refits::new(data, self.settings.seed, self.monitor)
    }

    pub fn has_slopes(&self) -> bool {
        let sites = self.samples.sites();
        !sites.are_points()
            && sites.functionals().any(|one| one.terms().iter().any(|term| matches!(term.kind, Kind::Slope(_))))
    }

    /// The loss, if it is stated in full.
    pub fn penalty(&self) -> Option<Penalty> {
        let Loss::Penalty { mu, alpha, beta } = self.settings.loss? else { return None };
        Some(Penalty { mu: mu?, alpha, beta })
    }

    /// The noise as stated, or with the deviation that was found.
    pub fn noise(&self, found: f64) -> Noise {
        match &self.settings.noise {
            Noise::Auto if found >= 1e-150 => Noise::Sd(Level::Number(found)),
            Noise::Auto => Noise::None,
            stated => stated.clone(),
        }
    }

    /// Whether a measurement lies within the domain, where alone a shape is stated.
    pub fn shape_holds_on(&self, functional: &Functional) -> bool {
        self.settings.domain.as_ref().is_none_or(|domain| domain.holds(self.samples.schema(), functional))
    }

    pub fn is_sobolev_line(&self, order: usize) -> bool {
        matches!(self.class, Class::Sobolev(class) if class.order == Some(order)) && self.domain.sides().len() == 1
    }

    /// Refuses a row that a norm within a polygon does not bound.
    pub fn check_polygon(&self) -> Result<()> {
        let (sites, rows) =
            (self.samples.sites(), (0..self.samples.len()).take_while(|_| self.domain.outline().is_some()));
        let is_local = |row: usize| {
            sites.kind(row) == Some(Kind::Value)
                || self.class.bounded_order().is_some() && matches!(sites.kind(row), Some(Kind::Slope(_)))
        };
        let Some(row) = rows
            .filter(|&row| !is_local(row) || !self.domain.is_in_polygon(sites.get(row)))
            .min_by_key(|&row| self.samples.row(row))
        else {
            return Ok(());
        };
        let (text, reason) = match is_local(row) {
            true => (
                sites.get(row)[..2].iter().map(|&x| Exact(x).to_string()).collect::<Vec<_>>().join(", "),
                "lies outside the polygon, where this class says nothing: move it, leave it out, or widen the polygon",
            ),
            false => (
                sites.functional(row).to_string(),
                "is no measurement at a point, which is all that this class takes in a polygon",
            ),
        };
        Err(Error::text(self.samples.row(row), &self.samples.inputs()[..2].join(", "), &text, reason))
    }

    /// Refuses a domain with no volume, and a site outside it.
    pub fn check_domain(&self) -> Result<()> {
        let (sites, names) = (self.samples.sites(), self.samples.inputs());
        for (axis, (&[low, high], name)) in self.domain.sides().iter().zip(names).enumerate() {
            if high - low < 1e-100 {
                return Err(Error::Shape(format!(
                    "the domain has no width in \"{name}\": state a wider domain, or leave that input out"
                )));
            }
            let ends = |index: usize| match sites.are_points() {
                true => [sites.get(index)[axis]; 2],
                false => sites.select([index]).extent()[axis],
            };
            let outside = (0..sites.len())
                .flat_map(|index| ends(index).map(|x| (index, x)))
                .filter(|(_, x)| !(low..=high).contains(x));
            if let Some((index, value)) = outside.min_by_key(|&(index, _)| self.samples.row(index)) {
                let reason = "lies outside the domain, where this class says nothing: widen the domain";
                return Err(Error::Cell { row: self.samples.row(index), column: name.clone(), value, reason });
            }
        }
        Ok(())
    }
}

/// The radius as a number, unless it is below one that the data are sure to need.
pub fn resolve(radius: Radius, least: LeastNorm, needed: f64) -> Result<f64> {
    match (radius, least.upper) {
        (Radius::Number(radius), enough) if needed > radius => {
            Err(Error::RadiusTooSmall { radius, least: least.lower, enough })
        }
        (Radius::Number(radius), _) => Ok(radius),
        // A radius is 0 or at least 1e-150.
        (Radius::Multiple(multiple), Some(upper)) => Ok(if upper > 0.0 { (multiple * upper).max(1e-150) } else { 0.0 }),
        (Radius::Multiple(_), None) => Err(Error::Numerical(
            "no function of this class could be made to fit the data, so there is no least norm to take a multiple of. \
             Allow more noise, or choose a rougher class or a finer space",
        )),
    }
}
