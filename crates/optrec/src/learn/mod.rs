//! The planner: it alone decides what is supported, and by which method.

mod default;
mod distance;
mod far_ends;
pub mod fit;
mod kernel;
mod limits;
mod lipschitz;
mod networks;
mod penalised;
pub mod regions;
pub mod relaxation;
mod shape;
mod splits;
mod support;
mod table;
pub mod trials;
mod union;

use optrec_core::data::{Domain, Functional, Kind, Samples};
use optrec_core::error::refuse;
use optrec_core::kernel::nodes;
use optrec_core::kernel::nodes::Fineness;
use optrec_core::spec::{Class, Contour, Level, Loss, Noise, Radius, Settings, Sobolev, Space};
use optrec_core::{Error, Monitor, Result};
use optrec_gp::tune::spreads;
use optrec_prove::domain::on_domain;
use optrec_prove::evidence::Evidence;
use optrec_prove::lipschitz::LipschitzBall;
use optrec_prove::penalty::Penalty;
use optrec_prove::prover::LeastNorm;

use crate::model::Fitted;
pub use default::shaped;
pub use support::for_samples;
pub use table::{Feature, SupportRow, SupportTable, Treatment, support_table};

/// A problem, with what every method needs of it.
pub struct Job<'a> {
    pub samples: &'a Samples,
    pub settings: &'a Settings,
    /// The class, with the keys that are chosen and not estimated.
    pub class: Class,
    /// The box, in coordinates.
    pub domain: Domain,
    /// The data as a proof sees them, if the noise is stated.
    pub evidence: Option<Evidence>,
    pub monitor: Monitor<'a>,
}

/// Measured: the nodes of all means together, and of each, that kernel sums can afford.
const NODES: [usize; 2] = [8192, 16];
/// Means that need more nodes than this are refused.
const MOST_NODES: usize = 500_000;

/// Fits one target, with settings that were checked and filled out for these samples. It returns them with what was
/// settled on the way.
pub fn fit(samples: Samples, settings: &Settings, monitor: Monitor) -> Result<(Samples, Fitted)> {
    let samples = if samples.sites().are_points() { samples } else { settled(samples, settings)? };
    if settings.is_proved() && samples.holdout().is_some() {
        refuse!("proved bounds hold for any new rows and leave none out, so they take no group, forecast or splits");
    }
    if settings.is_proved() {
        return proved(&samples, settings, monitor);
    }
    let fitted = estimated(&samples, settings, monitor)?;
    let mut fitted = splits::recalibrated(fitted, &samples, settings, monitor)?;
    limits::allow_for_doubt(&mut fitted, &samples);
    if !settings.shape.is_free() {
        shape::allow_for_misfit(&mut fitted, &samples);
    }
    Ok((samples, fitted))
}

/// The fit with proved bounds, and the samples with the far ends of their limits.
fn proved(samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<(Samples, Fitted)> {
    match &settings.class {
        Class::Union(members) => union::fit(members, samples, settings, monitor),
        _ if samples.limits() > 0 => far_ends::fit(samples, settings, monitor),
        _ => Ok((samples.clone(), fit_values(samples, settings, monitor)?)),
    }
}

/// The fit that takes new rows to be like the old, of samples that it leaves as they are.
fn estimated(samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Fitted> {
    if settings.is_chosen() { default::fit(samples, settings, monitor) } else { fit_values(samples, settings, monitor) }
}

/// Samples with the spacing of the nodes of their means, and the units of the noise of their slopes.
fn settled(samples: Samples, settings: &Settings) -> Result<Samples> {
    let sites = samples.sites();
    let spacing = nodes::spacing(sites, |means| NODES[0].min(512 * means.len()).max(NODES[1] * means.len()));
    let count =
        spacing.iter().flat_map(|spacing| sites.functionals().map(|one| Fineness::Spacing(spacing).count(&one))).sum();
    if count > MOST_NODES {
        return Err(Error::TooLarge { what: "nodes of means", count, limit: MOST_NODES, remedy: "fit fewer rows" });
    }
    let units = spreads(sites).into_iter().map(|spread| if spread > 1e-100 { spread.recip() } else { 1.0 });
    Ok(samples.settled(spacing, (settings.noise == Noise::Auto).then(|| units.collect())))
}

/// Fits one class. Under a radius, any limits among the samples already have their far ends.
fn fit_values(samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Fitted> {
    let (job, contour) = (Job::new(samples, settings, monitor)?, settings.shape.contour(samples.schema())?);
    support::check_kinds(&job)?;
    match settings.loss {
        Some(Loss::Distance { tau }) => {
            distance::refit(&job, fit_values(samples, &Settings { loss: None, ..settings.clone() }, monitor)?, tau)
        }
        _ if contour.is_free() => shapeless(&job),
        _ => shape::fit(&job, contour),
    }
}

/// The fit that knows nothing of any shape.
fn shapeless(job: &Job) -> Result<Fitted> {
    let (settings, is_plain) = (job.settings, job.samples.sites().are_points());
    if job.samples.limits() > 0 && !settings.is_proved() {
        return limits::fit(job);
    }
    if settings.asks_for_network() && is_plain {
        return networks::fit(job);
    }
    let is_kernel = matches!(job.class, Class::Auto | Class::Mix(_) | Class::Matern(_) | Class::ThinPlate);
    if job.class.is_near() || job.class.is_bounded() || !(is_plain || is_kernel) {
        if job.class.needs_domain() || matches!(settings.space, Some(Space::Spline { .. } | Space::Wavelet { .. })) {
            job.check_domain()?;
        }
        return relaxation::fit(job, Contour::free(job.domain.sides().len()));
    }
    let holder = match job.class {
        _ if is_kernel => return kernel::fit(job),
        Class::Lipschitz { exponent } => Some(LipschitzBall { exponent, domain: None, is_capped: false }),
        // On a convex domain, a bounded gradient is a Lipschitz constant.
        Class::Sobolev(Sobolev { order: Some(1), p: Some(f64::INFINITY), is_full }) => {
            Some(LipschitzBall { exponent: 1.0, domain: Some(job.domain.clone()), is_capped: is_full })
        }
        _ => None,
    };
    let is_envelope = holder.is_some() && matches!(settings.space, None | Some(Space::Envelope));
    if job.class.needs_domain() || !is_envelope {
        job.check_domain()?;
    }
    if let Some(ball) = holder.as_ref().filter(|_| is_envelope) {
        return lipschitz::fit(job, ball);
    }
    let class = match job.class {
        Class::Lipschitz { .. } => &Class::Sobolev(Sobolev::LIPSCHITZ),
        _ => &job.class,
    };
    let class = on_domain(class, &job.domain).ok_or(Error::Numerical("the class is not defined on this domain"))?;
    penalised::fit(job, &*class, holder.as_ref())
}

impl<'a> Job<'a> {
    fn new(samples: &'a Samples, settings: &'a Settings, monitor: Monitor<'a>) -> Result<Self> {
        let sides = settings.domain.as_ref().map_or_else(|| samples.sites().extent(), |domain| domain.sides().to_vec());
        let evidence = || match settings.is_proved() || samples.limits() == 0 {
            true => Evidence::new(samples, &settings.noise),
            false => Evidence::new(&samples.with_far_ends(samples.least_reach()), &settings.noise),
        };
        Ok(Self {
            samples,
            settings,
            class: support::chosen_class(settings, sides.len())?,
            domain: Domain::new(sides)?,
            evidence: settings.noise.is_stated().then(evidence).transpose()?,
            monitor,
        })
    }

    fn has_slopes(&self) -> bool {
        let sites = self.samples.sites();
        !sites.are_points()
            && sites.functionals().any(|one| one.terms().iter().any(|term| matches!(term.kind, Kind::Slope(_))))
    }

    /// The loss, if it is stated in full.
    fn penalty(&self) -> Option<Penalty> {
        let Loss::Penalty { mu, alpha, beta } = self.settings.loss? else { return None };
        Some(Penalty { mu: mu?, alpha, beta })
    }

    /// The noise as stated, or with the deviation that was found.
    fn noise(&self, found: f64) -> Noise {
        match &self.settings.noise {
            Noise::Auto if found >= 1e-150 => Noise::Sd(Level::Number(found)),
            Noise::Auto => Noise::None,
            stated => stated.clone(),
        }
    }

    /// Whether a measurement lies within the domain, where alone a shape is stated.
    fn shape_holds_on(&self, functional: &Functional) -> bool {
        self.settings.domain.as_ref().is_none_or(|domain| domain.holds(self.samples.schema(), functional))
    }

    fn is_sobolev_line(&self, order: usize) -> bool {
        matches!(self.class, Class::Sobolev(class) if class.order == Some(order)) && self.domain.sides().len() == 1
    }

    /// Refuses a domain with no volume, and a site outside it.
    fn check_domain(&self) -> Result<()> {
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
fn resolve(radius: Radius, least: LeastNorm, needed: f64) -> Result<f64> {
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

/// Refuses the target of whichever of these samples comes first in the table, if there are any.
fn refuse_row(samples: &Samples, indices: impl Iterator<Item = usize>, reason: &'static str) -> Result<()> {
    match indices.min_by_key(|&index| samples.row(index)) {
        Some(index) => Err(Error::Cell {
            row: samples.row(index),
            column: samples.target().into(),
            value: samples.values()[index],
            reason,
        }),
        None => Ok(()),
    }
}
