//! The least worst-case error that m measurements can give (§7 of *Optimal Learning*): the Gelfand width for any linear
//! ones, the sampling number for values, and its average over uniform random sites.
//!
//! For a ball the worst data are zeros, so the error of a design is the largest norm of a function that vanishes on it.
//! An upper end is that of the best design found. A lower end holds for all designs.

use std::borrow::Cow;
use std::fmt;

use optrec_core::data::{Domain, Samples, Sites};
use optrec_core::error::refuse;
use optrec_core::numeric::norms::{norm, spread};
use optrec_core::numeric::parallel;
use optrec_core::numeric::statistics::mean;
use optrec_core::spatial::grid;
use optrec_core::spec::{Class, Noise, Radius, Settings, Sobolev};
use optrec_core::text::{Digits, Exact, paragraph};
use optrec_core::{Error, Monitor, Result};
use optrec_prove::prover::Metric;
use serde::Serialize;

use super::line::Line;
use super::spectrum::{Spectrum, leading_eigenfunction};
use super::{LowerBounds, Measurements, bumps, checked, cosines, table};
use crate::certify::Norm;
use crate::design::{Designer, HalfWidth, KernelPrior, Prior, no_sites};
use crate::learn::fit_with;
use crate::model::Model;

/// The largest size, since each random design of a kernel's class costs its cube.
const MOST_SITES: usize = 2000;
/// Closed forms are moved outward by this share. Derived: their logarithms and powers are off by far less.
const ROUNDING: f64 = 1e-10;

/// Which widths to find.
#[derive(Debug, Clone, PartialEq)]
pub struct WidthsStudy {
    /// The class, with every key that its norm depends on.
    pub class: Class,
    /// The bound on its norm.
    pub radius: f64,
    /// The box, with a side for each input.
    pub domain: Domain,
    /// The norm of the error.
    pub norm: Norm,
    /// The numbers of measurements.
    pub sizes: Vec<usize>,
    /// Random designs for each average; by default up to 400, and fewer for a class whose bounds cost much.
    pub repeats: Option<usize>,
    /// Seeds those designs.
    pub seed: u64,
}

/// What so many exact measurements can achieve. Each list has an entry for each size.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Widths {
    /// The class.
    pub class: Class,
    /// Its radius.
    pub radius: f64,
    /// The box.
    pub domain: Domain,
    /// The norm of the error.
    pub norm: Norm,
    /// The numbers of measurements, in rising order.
    pub sizes: Vec<usize>,
    /// Brackets on the Gelfand width. A lower end that cannot be proved is 0.
    pub gelfand: Vec<[f64; 2]>,
    /// The measurements that attain its upper end.
    pub measurements: Vec<Measurements>,
    /// Brackets on the sampling number.
    pub sampling: Vec<[f64; 2]>,
    /// The sites that attain the upper end of the sampling number.
    pub sites: Vec<Vec<Vec<f64>>>,
    /// Whether that end was estimated at a sample of sites, and so is not proved.
    pub sampled: Vec<bool>,
    /// The mean worst-case error over uniform random sites: an estimate.
    pub average: Vec<f64>,
    /// Its standard error.
    pub standard_error: Vec<f64>,
    /// The random designs behind each average.
    pub repeats: usize,
}

impl WidthsStudy {
    /// Finds the widths.
    ///
    /// # Errors
    /// If the class takes no such radius on this domain, or a size is past the limit.
    pub fn run(&self, monitor: Monitor) -> Result<Widths> {
        let (sizes, settings, domain) = (self.checked_sizes()?, self.settings()?, &self.domain);
        let (q, centre) =
            (self.norm.exponent(), domain.sides().iter().map(|[low, high]| low.midpoint(*high)).collect());
        let model = fit_zeros(&Sites::from_flat(domain.sides().len(), centre), &settings, monitor)?;
        let designer = &Designer::of_class(&model, domain, q > 4.0, monitor)?;
        let prior = if let Some(Prior::Kernel(prior)) = &designer.prior { Some(prior) } else { None };
        let spectrum = prior.map(|prior| Spectrum::new(prior, domain, &designer.probes.nodes, q)).transpose()?;
        let line = Line::new(&self.class, domain, q);
        let job = Job { study: self, settings: &settings, designer, line, prior, spectrum, monitor };
        let repeats = self.repeats.unwrap_or(job.usual_repeats(sizes[sizes.len() - 1], model.effort()?));
        let mut widths = Widths {
            class: self.class.clone(),
            radius: self.radius,
            domain: domain.clone(),
            norm: self.norm,
            sizes: sizes.clone(),
            gelfand: Vec::new(),
            measurements: Vec::new(),
            sampling: Vec::new(),
            sites: Vec::new(),
            sampled: Vec::new(),
            average: Vec::new(),
            standard_error: Vec::new(),
            repeats,
        };
        for size in sizes {
            let (sites, LowerBounds { gelfand, sampling }) = (job.best_design(size)?, job.lower(size));

            let UpperBound { error, is_sampled } = job.upper(&sites)?;
            // An estimate can fall short of what is proved.
            let high = if is_sampled { error.max(sampling) } else { error };
            let (most, measurements) =
                job.linear(size).filter(|own| own.0 < (1.0 - ROUNDING) * high).unwrap_or((high, Measurements::Values));
            widths.gelfand.push([gelfand, most]);
            widths.measurements.push(measurements);
            widths.sampling.push([sampling, high]);
            widths.sites.push(sites.iter().map(<[f64]>::to_vec).collect());
            widths.sampled.push(is_sampled);
            let errors = job.random_errors(size, repeats)?;
            widths.average.push(mean(errors.iter().copied()));
            widths.standard_error.push(spread(errors.iter().copied()) / ((repeats - 1) as f64).sqrt());
        }
        Ok(widths)
    }

    /// The sizes in rising order, if the study can be made.
    fn checked_sizes(&self) -> Result<Vec<usize>> {
        let (sizes, domain) = (checked(&self.sizes, self.repeats)?, &self.domain);
        match sizes.last() {
            None => refuse!("a study of widths needs at least one size"),
            Some(&count) if count > MOST_SITES => {
                Err(Error::TooLarge { what: "sites", count, limit: MOST_SITES, remedy: "study smaller sizes" })
            }
            _ if self.class.is_bounded() || self.class.snapshots().is_some() => {
                refuse!("widths are found for the ball of a norm on a box, which the class {} is not", self.class)
            }
            _ if self.norm.has_slopes() => refuse!("widths are found in sup or lQ, not in {}", self.norm),
            _ if domain.outline().is_some() => refuse!("widths are found on a box, not on a polygon"),
            _ if domain.ends_as_cells().is_err() || domain.sides().iter().any(|[low, high]| high - low < 1e-100) => {
                refuse!("each side of the domain needs two different ends, unlike {domain}")
            }
            _ => Ok(sizes),
        }
    }

    /// The class with exact data.
    fn settings(&self) -> Result<Settings> {
        let sides = self.domain.sides();
        Ok(Settings {
            // On a line these are the same class, and more is known of a kernel's.
            class: match (&self.class, sides) {
                (Class::Sobolev(Sobolev { order: Some(2), p: Some(2.0), is_full: false }), [_]) => Class::ThinPlate,
                (class, _) => class.clone(),
            },
            radius: Some(Radius::Number(self.radius)),
            noise: Noise::None,
            domain: Some(Domain::new(sides.to_vec())?),
            seed: self.seed,
            ..Settings::default()
        })
    }
}

/// The cells along each axis of a grid of no more than so many.
fn shape_within(sides: &[f64], most: usize) -> Vec<usize> {
    let mut shapes = (1..=most).rev().map(|count| grid::shape(sides, count as f64));
    shapes.find(|shape| shape.iter().product::<usize>() <= most).unwrap_or_else(|| vec![1; sides.len()])
}

fn fit_zeros(sites: &Sites, settings: &Settings, monitor: Monitor) -> Result<Model> {
    fit_with(Samples::new(sites.clone(), vec![0.0; sites.len()])?, settings, monitor)
}

/// A bound on the error of a design, or an estimate of it.
struct UpperBound {
    error: f64,
    is_sampled: bool,
}

struct Job<'a> {
    study: &'a WidthsStudy,
    settings: &'a Settings,
    designer: &'a Designer<'a>,
    line: Option<Line>,
    prior: Option<&'a KernelPrior>,
    spectrum: Option<Spectrum<'a>>,
    monitor: Monitor<'a>,
}

impl Job<'_> {
    fn sides(&self) -> Vec<f64> {
        self.study.domain.sides().iter().map(|[low, high]| high - low).collect()
    }

    /// As many random designs as take a few moments, given the largest size and the class's [`Model::effort`].
    fn usual_repeats(&self, largest: usize, effort: usize) -> usize {
        let WidthsStudy { class, norm, .. } = self.study;
        let is_quick = *norm == Norm::SUP || self.prior.is_some() || class.is_lipschitz();
        let affordable = if self.line.is_some() { usize::MAX } else { effort / if is_quick { 1000 } else { 5000 } };
        affordable.min(10_000 / largest).clamp(12, 400)
    }

    fn lower(&self, size: usize) -> LowerBounds {
        let WidthsStudy { class, radius, norm, .. } = self.study;
        let (bounds, unit) = match (self.line, &self.spectrum) {
            (None, Some(spectrum)) => (LowerBounds::both(spectrum.lower(size)), 1.0),
            (line, _) => {
                let by_cosines = LowerBounds::both(cosines::lower(class, &self.sides(), norm.exponent(), size));
                let best = bumps::lower(class, &self.sides(), norm.exponent(), size).or(by_cosines);
                (line.map_or(best, |line| line.lower(size).or(best)), *radius)
            }
        };
        let scaled = |low: f64| if (unit * low).is_finite() { unit * low * (1.0 - ROUNDING) } else { 0.0 };
        LowerBounds { gelfand: scaled(bounds.gelfand), sampling: scaled(bounds.sampling.max(bounds.gelfand)) }
    }

    /// The error of the best measurements known that are not values.
    fn linear(&self, size: usize) -> Option<(f64, Measurements)> {
        let (WidthsStudy { class, radius, norm, .. }, sides) = (self.study, self.sides());
        let (error, measurements) = match (&self.spectrum, class) {
            (Some(spectrum), _) => spectrum.upper(size)?,
            // The variance in a cell is half of the mean squared difference between two of its points.
            (_, &Class::Lipschitz { exponent }) if exponent < 1.0 && norm.exponent() <= 2.0 => {
                let cells = shape_within(&sides, size);
                let square: f64 =
                    sides.iter().zip(&cells).map(|(side, &count)| (side / count as f64).powi(2) / 6.0).sum();
                let unit = radius * sides.iter().product::<f64>().powf(norm.exponent().recip());
                (unit * (square.powf(exponent) / 2.0).sqrt(), Measurements::Means { cells })
            }
            _ => {
                let (error, half_waves) = cosines::upper(class, &sides, norm.exponent(), size)?;
                (radius * error, Measurements::Cosines { half_waves })
            }
        };
        Some((error * (1.0 + ROUNDING), measurements))
    }

    /// The best of a design chosen for the class, and of lattices that keep more or less clear of the faces.
    fn best_design(&self, size: usize) -> Result<Sites> {
        let lengths =
            Vec::from_iter(self.sides().iter().zip(&self.designer.space.rates).map(|(side, rate)| side * rate));
        let shape = shape_within(&lengths, size);
        let lattice = |inset: f64| {
            let axis = |(&[low, high], &count): (&[f64; 2], &usize)| {
                let share =
                    |k: usize| if count == 1 { 0.5 } else { (k as f64 + inset) / ((count - 1) as f64 + 2.0 * inset) };
                Vec::from_iter((0..count).map(|k| ((low + (high - low) * share(k)).min(high), 1.0)))
            };
            grid::product(&Vec::from_iter(self.study.domain.sides().iter().zip(&shape).map(axis))).sites
        };
        let mut designs = Vec::from([0.5, 0.375, 0.25, 0.125, 0.0].map(lattice));
        designs.push(self.designer.choose(size, &no_sites(lengths.len()))?);
        let errors = parallel::try_map(&designs, |sites| self.estimate(sites))?;
        let best = (0..designs.len()).min_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(0);
        Ok(designs.swap_remove(best))
    }

    fn upper(&self, sites: &Sites) -> Result<UpperBound> {
        if let Some(line) = self.line {
            return Ok(UpperBound {
                error: self.study.radius * line.radius(sites) * (1.0 + ROUNDING),
                is_sampled: false,
            });
        }
        let model = fit_zeros(sites, self.settings, self.monitor)?;
        if self.study.norm == Norm::SUP {
            let widths = self.designer.widths(vec![Cow::Owned(model)]);
            let HalfWidth { found, proved, .. } = widths.proved(widths.searched(&self.designer.probes)?, None)?;
            return Ok(UpperBound {
                error: proved.unwrap_or(found),
                is_sampled: proved.is_none() && found.is_finite(),
            });
        }
        model
            .optimal_error_above(self.study.norm, self.monitor)
            .map(|(error, is_sampled)| UpperBound { error, is_sampled })
    }

    /// The error of a design, as a function that vanishes on it shows at the probes.
    fn estimate(&self, sites: &Sites) -> Result<f64> {
        let (WidthsStudy { domain, radius, .. }, probes) = (self.study, &self.designer.probes.nodes);
        let (q, volume) = (self.study.norm.exponent(), self.sides().iter().product::<f64>());
        let size = |values: &[f64]| norm(values.iter().copied(), q) * (volume / values.len() as f64).powf(q.recip());
        if let Some(line) = self.line {
            return Ok(radius * line.radius(sites));
        }
        if let Some(KernelPrior { kernel, unit, .. }) = self.prior.filter(|_| q <= 4.0) {
            let values =
                leading_eigenfunction(kernel, sites, &probes.select(0..probes.len().min(256 + 4 * sites.len())))?;
            return Ok(values.map_or(f64::INFINITY, |values| unit * size(&values)));
        }
        let model = fit_zeros(sites, self.settings, self.monitor)?;
        if q == f64::INFINITY {
            return Ok(self.designer.widths(vec![Cow::Owned(model)]).searched(&self.designer.probes)?.found);
        }
        let widths = model.half_widths(probes, self.monitor)?;
        let widest = probes.get((0..probes.len()).max_by(|&a, &b| widths[a].total_cmp(&widths[b])).unwrap_or(0));
        let pair = match model.ready()?.prover().filter(|_| size(&widths).is_finite()) {
            Some(prover) => prover.witnesses(&Metric { exponent: q, domain, measure: None, widest })?,
            None => None,
        };
        // With no witness, the half-width stands in: no function is larger anywhere.
        Ok(pair.map_or(size(&widths), |[_, high]| size(&high.function.values(probes))))
    }

    fn random_errors(&self, size: usize, repeats: usize) -> Result<Vec<f64>> {
        let errors = parallel::map(0..repeats, |repeat| {
            self.monitor.report("trying random sites", repeat, Some(repeats))?;
            self.estimate(&grid::uniform(&self.study.domain, size, self.study.seed, &format!("widths {size} {repeat}")))
        });
        errors.into_iter().collect()
    }
}

impl fmt::Display for Widths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { class, radius, domain, norm, repeats, .. } = self;
        let class = format!("{class} with the radius {}, and the error in {norm} over {domain}.", Exact(*radius));
        paragraph(f, "Class", &class)?;
        let bracket = |[low, high]: [f64; 2]| format!("{} to {}", Digits::down(low), Digits::up(high));
        let row = |k: usize| {
            let mark = if self.sampled[k] { " *" } else { "" };
            let [average, error] = [self.average[k], self.standard_error[k]].map(Digits::near);
            let average = if self.average[k].is_finite() { format!("{average} ± {error}") } else { "inf".into() };
            let (gelfand, by) = (bracket(self.gelfand[k]), self.measurements[k].name());
            let gelfand = if self.measurements[k] == Measurements::Values { gelfand + mark } else { gelfand };
            vec![self.sizes[k].to_string(), gelfand, by.into(), bracket(self.sampling[k]) + mark, average]
        };
        let heading = ["size", "gelfand", "by", "sampling", "average"].map(String::from).into();
        table(f, &Vec::from_iter([heading].into_iter().chain((0..self.sizes.len()).map(row))))?;
        let mut meaning = format!(
            "Each figure is the least worst-case error that so many exact measurements allow: any linear ones (gelfand), \
             values at the best sites (sampling), and values at random sites (average). The ranges are proved. The average \
             is an estimate from {repeats} designs, with its standard error."
        );
        if self.sampled.contains(&true) {
            meaning += " An upper end marked * was sampled at sites: it is an estimate too.";
        }
        paragraph(f, "Meaning", &meaning)
    }
}
