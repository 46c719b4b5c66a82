//! Limits of detection under a radius.
//!
//! The solvers take a range for each row, but `<50` has only one end. So its far end is first proved: it is put where no
//! function of the class that fits can go. That leaves the set of those functions as it is.

use optrec_core::data::{Samples, Sites};
use optrec_core::function::envelope::Modulus;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::{Class, Matern, Radius, Settings, ShapeConstraints, Trend, ValueRange};
use optrec_core::{Error, Monitor, Result};
use optrec_prove::ball::Ball;
use optrec_prove::compact::{Dictionary, SetProver};
use optrec_prove::domain::DomainBall;
use optrec_prove::evidence::{Evidence, allowed_ranges};
use optrec_prove::kernel::local::LocalBall;
use optrec_prove::lipschitz::LipschitzBall;
use optrec_prove::prover::Prover;

use super::job::Job;
use super::support::{self, refuse_row};
use super::{plan, relaxation};
use crate::model::{Bounds, Fitted};

/// A far end that is only tried moves out by this factor, up to so many times.
const GROWTH: f64 = 32.0;
const TRIES: i32 = 8;

/// The fit of one class, and the samples with the far ends that its bounds rest on.
pub fn fit(samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<(Samples, Fitted)> {
    let hidden = (0..samples.len()).filter(|&row| samples.reach(row) != 0.0);
    support::refusal_of_limits(settings).map_or(Ok(()), |reason| refuse_row(samples, hidden, reason))?;
    let fit = |samples: Samples, settings: &Settings| {
        plan::prove(&samples, settings, monitor).map(|fitted| (samples, fitted))
    };
    if samples.limits() == 0 {
        return fit(samples.clone(), settings);
    }
    let within = |settings: &Settings, radius: f64| fit(closed(samples, settings, radius, monitor)?, settings);
    match settings.radius {
        None => within(settings, 0.0),
        Some(Radius::Number(radius)) => within(settings, radius).or_else(|refusal| match refusal {
            // The refusal is proved, but its least norm holds only for far ends that allow for a function of that norm.
            Error::RadiusTooSmall { least, enough, .. } => {
                let wider = 2.0 * enough.unwrap_or(least);
                within(settings, wider).map_err(|refusal| match refusal {
                    Error::RadiusTooSmall { least, enough, .. } => {
                        Error::RadiusTooSmall { radius, least: least.min(wider), enough }
                    }
                    other => other,
                })
            }
            other => Err(other),
        }),
        // A function that fits under any far ends bounds the least norm from above, and so the radius.
        Some(Radius::Multiple(_)) => {
            let tried = |count: i32| fit(samples.with_far_ends(samples.least_reach() * GROWTH.powi(count)), settings);
            let mut found = (1..TRIES).fold(tried(0), |found, count| match found {
                Err(Error::Numerical(_)) => tried(count),
                found => found,
            })?;
            let (settings, mut proved) = (Settings { class: found.1.class.clone(), ..settings.clone() }, -1.0);
            while let Bounds::Proved { radius, .. } = found.1.bounds
                && radius > proved
            {
                proved = 1.5 * radius;
                found = within(&settings, proved)?;
            }
            Ok(found)
        }
    }
}

/// The samples with far ends that no function within this radius passes, if it fits them.
fn closed(samples: &Samples, settings: &Settings, radius: f64, monitor: Monitor) -> Result<Samples> {
    let (least, ranges) = (samples.least_reach(), allowed_ranges(samples, &settings.noise));
    let tried = samples.with_far_ends(least);
    let job = Job::new(&tried, settings, monitor)?;
    if job.class.needs_domain() {
        job.check_domain()?;
    }
    job.check_polygon()?;
    let runs = Vec::from_iter(samples.sites().runs());
    let sites = samples.sites().select(runs.iter().map(|run| run.start));
    let ValueRange(low, high) = settings.shape.range.unwrap_or(ValueRange::ALL);
    let range = |(run, site): (&std::ops::Range<usize>, std::borrow::Cow<_>)| {
        let stated = match job.shape_holds_on(&site) {
            true => site.of_range(Enclosure { low, high }),
            false => Enclosure::WHOLE,
        };
        Enclosure::common(&ranges[run.clone()]).closed_by(stated)
    };
    let mut search =
        Search { job: &job, ranges: runs.iter().zip(sites.functionals()).map(range).collect(), sites, radius };
    search.by_the_other_rows()?;
    search.by_each_other(least)?;

    let mut reaches = vec![0.0; samples.len()];
    for (run, &range) in runs.into_iter().zip(&search.ranges) {
        for row in run.filter(|&row| samples.reach(row) != 0.0) {
            let needed = range - Enclosure::exact(samples.values()[row]);
            reaches[row] = if samples.reach(row) < 0.0 { needed.low.min(-least) } else { needed.high.max(least) };
        }
    }
    let open = Vec::from_iter((0..samples.len()).filter(|&row| reaches[row].abs() > 1e120));
    let measured = Vec::from_iter((0..samples.len()).filter(|&row| samples.reach(row) == 0.0));
    // A class that the measured rows refute needs no far ends, and a union then goes on without it.
    if !open.is_empty()
        && !measured.is_empty()
        && let Err(refusal @ (Error::RadiusTooSmall { .. } | Error::Contradiction(_))) =
            plan::prove(&samples.part(measured), settings, monitor)
    {
        return Err(refusal);
    }
    let reason =
        "is a limit of detection, and no bound on its other side is proved: state a range, or measure more rows";
    refuse_row(samples, open.into_iter(), reason)?;
    Ok(samples.with_reaches(reaches.into()))
}

/// The different sites, and what is proved of each so far.
struct Search<'a> {
    job: &'a Job<'a>,
    sites: Sites,
    ranges: Vec<Enclosure>,
    radius: f64,
}

impl Search<'_> {
    /// The sites that have two finite ends, and the others.
    fn closed_and_open(&self) -> (Vec<usize>, Vec<usize>) {
        (0..self.sites.len()).partition(|&site| self.ranges[site].magnitude().is_finite())
    }

    fn close(&mut self, open: &[usize], found: Vec<Enclosure>) {
        open.iter().zip(found).for_each(|(&site, found)| self.ranges[site] = self.ranges[site].closed_by(found));
    }

    /// Leaving the limits out only enlarges the set of functions. A class that is bounded as it stands needs no rows at all.
    fn by_the_other_rows(&mut self) -> Result<()> {
        let ((closed, open), Job { class, samples, domain, .. }) = (self.closed_and_open(), self.job);
        let asked = self.sites.select(open.iter().copied());
        let found = match class {
            Class::Set(table) | Class::Hull(table) => {
                let bands = SetProver::whole(&Dictionary::new(table, samples)?, domain).bands(&asked)?;
                bands.into_iter().map(|band| band.centre).collect()
            }
            Class::Own(own) => {
                let end = |site: usize, side: f64| side * own.0.extreme(&asked.select([site]), &[side]).0;
                (0..asked.len()).map(|site| Enclosure { low: end(site, -1.0), high: end(site, 1.0) }).collect()
            }
            _ if closed.is_empty() || open.is_empty() => return Ok(()),
            _ => {
                let ranges = closed.iter().map(|&site| self.ranges[site]);
                self.bounds(Evidence::between(self.sites.select(closed.iter().copied()), ranges), &asked)?
            }
        };
        self.close(&open, found);
        Ok(())
    }

    /// Limits can bound each other, as those around a few measured rows hold a plane down on all sides.
    ///
    /// Each range is stretched to admit a constant of norm 0, and the open ones are cut off at trial ends. If no function
    /// that fits those reaches a trial end, then none lies beyond: the set is convex, so the segment from the constant to
    /// such a function would cross that end.
    fn by_each_other(&mut self, least: f64) -> Result<()> {
        let open = self.closed_and_open().1;
        if open.is_empty() {
            return Ok(());
        }
        let has_constants = !matches!(
            self.job.class,
            Class::Besov(_) | Class::NearSpan(_) | Class::Matern(Matern { trend: Some(Trend::None), .. })
        );
        let constant = if has_constants { self.job.samples.values()[0] } else { 0.0 };
        let of_constant = Vec::from_iter(self.sites.functionals().map(|site| site.of_constant(constant)));
        let stretched = Vec::from_iter(self.ranges.iter().zip(&of_constant).map(|(range, &own)| range.hull(own)));
        for count in 0..TRIES {
            let distance = (least + (self.job.samples.values()[0] - constant).abs()) * GROWTH.powi(count + 1);
            let trial = |(range, own): (&Enclosure, &Enclosure)| range.closed_by(own.widen(distance));
            let trials = Vec::from_iter(stretched.iter().zip(&of_constant).map(trial));
            let evidence = Evidence::between(self.sites.clone(), trials.iter().copied());
            let found = self.bounds(evidence, &self.sites.select(open.iter().copied()))?;
            let is_clear = |(&site, found): (&usize, &Enclosure)| {
                let (range, trial) = (stretched[site], trials[site]);
                (range.low.is_finite() || found.low > trial.low) && (range.high.is_finite() || found.high < trial.high)
            };
            if open.iter().zip(&found).all(is_clear) {
                self.close(&open, found);
                break;
            }
        }
        Ok(())
    }

    /// What a ball that holds the class proves, with no fit to help it.
    fn bounds(&self, evidence: Evidence, asked: &Sites) -> Result<Vec<Enclosure>> {
        let Job { class, domain, settings, monitor, .. } = self.job;
        let are_points = evidence.sites.are_points() && asked.are_points();
        // Every hinge has a slope of 1.
        let modulus = Modulus::of(class, domain).or((*class == Class::Variation).then_some(Modulus::power(1.0)));
        let ball = match (class, Kernel::of(class, &evidence.sites)) {
            (_, Some(kernel)) => Ball::Local(LocalBall::plain(kernel)),
            _ if let Some(modulus) = modulus.filter(|_| are_points) => {
                Ball::Lipschitz(LipschitzBall { modulus, domain: None, is_capped: false })
            }
            _ if let Some(ball) =
                super::taylor::ball_of(self.job).filter(|ball| ball.order > 2 || asked.dimension() > 1) =>
            {
                Ball::Taylor(ball)
            }
            (Class::Sobolev(_) | Class::Besov(_), _) if are_points => {
                Ball::Domain(DomainBall { class: class.clone(), domain: domain.clone(), aggregate: Vec::new().into() })
            }
            _ => Ball::Relaxed(relaxation::ball_of(self.job, ShapeConstraints::free(asked.dimension()))?),
        };
        let measurer = match are_points {
            true => ball.direct_measurer(evidence, self.radius, settings.level)?,
            false => ball.measurer(class, domain, evidence, self.radius, settings.level)?,
        };
        let blocks = parallel::map(parallel::ranges(asked.len(), 4), |block| {
            monitor.report("bounding the limits of detection", block.start, Some(asked.len()))?;
            measurer(&asked.select(block))
        });
        Ok(blocks.into_iter().collect::<Result<Vec<_>>>()?.concat().into_iter().map(|band| band.centre).collect())
    }
}
