//! The fit of a tuned Gaussian process, its errors on rows left out, and its deviation at new sites.

use optrec_core::data::{Kind, Samples, Sites};
use optrec_core::kernel::Kernel;
use optrec_core::kernel::composite::Composite;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::kernel::trend::with_anchors;
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::{parallel, random};
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::{Kriging, Noise};
use optrec_core::{Monitor, Result};
use serde::{Deserialize, Serialize};

use crate::dense::System;
use crate::pooled::Pooled;
use crate::tune::Tuned;
use crate::{FEW_SITES, QUERY_BLOCK};

/// Sites that a deviation rests on, when there are too many to use them all.
pub const NEIGHBOURS: usize = 40;
/// Measured: with fewer sites than this for each parameter, a row that was left out of the fit but not of the tuning
/// flatters the model, so the tuning is redone without it.
const SITES_PER_PARAMETER: usize = 40;
pub const MOST_SITES_TO_RETUNE: usize = 400;
const FOLDS: usize = 10;

/// What a model keeps of a Gaussian process, to say how far its fit may be off.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub kernel: Kernel,
    pub ridge: f64,
    pub amplitude: f64,
    /// Whether the data had to give the lengths, which they cannot for an input that never varies.
    pub has_estimated_lengths: bool,
    /// Pairs of the logarithm of a variance of the function and what deviations are multiplied by there, to be interpolated.
    pub stretches: Vec<[f64; 2]>,
}

pub struct Regression {
    pub sum: KernelSum,
    pub process: Process,
    pub left_out: Vec<LeftOut>,
    /// Rows beyond those that the trend uses up.
    pub freedom: usize,
}

impl Regression {
    /// Gives the process the amplitude that suits the rows left out, as it needs when its ridge was not tuned with it.
    pub fn rescale(&mut self) {
        let ratio = root_mean_square(&Vec::from_iter(self.left_out.iter().map(|row| row.error / row.deviation)));
        if ratio.is_normal() {
            self.process.amplitude *= ratio;
            self.left_out.iter_mut().for_each(|row| row.deviation *= ratio);
        }
    }
}

/// A site as predicted without it: the error of its mean, and the variance of the function there.
struct Unseen {
    site: usize,
    error: f64,
    variance: f64,
}

impl Process {
    pub fn of(tuned: &Tuned) -> Self {
        let Tuned { kernel, ridge, amplitude, search, .. } = tuned;
        Self {
            kernel: kernel.clone(),
            ridge: *ridge,
            amplitude: *amplitude,
            has_estimated_lengths: search.family.lengths.is_none(),
            stretches: Vec::new(),
        }
    }

    /// A member of a mix for these sites. Without `has_groups`, what the rows of a group share is taken for noise.
    pub fn of_member(member: &Kriging, sites: &Sites, stated: &Noise, has_groups: bool) -> Self {
        let whole = member.covariance.clone().normalised();
        let (shared, covariance) = if has_groups { (0.0, whole) } else { (whole.of_groups(), whole.without_groups()) };
        let noise = if *stated == Noise::None { 0.0 } else { member.noise / member.amplitude };
        let rest = (1.0 - shared).max(1e-12);
        Self {
            kernel: Composite { frame: sites.extent(), covariance }.kernel(member.trend),
            ridge: ((noise * noise + shared) / rest).min(1e30),
            amplitude: member.amplitude * rest.sqrt(),
            has_estimated_lengths: true,
            stretches: Vec::new(),
        }
    }

    pub fn system(&self, data: &Pooled) -> Result<System> {
        System::new(&self.kernel, &data.sites, |i| self.ridge * data.pools[i].variance)
    }

    /// Leaves out each of the last `count` sites in turn.
    fn unseen(&self, system: &System, data: &Pooled, count: usize) -> Vec<Unseen> {
        let coefficients = system.coefficients(&data.means());
        let sites = (data.len() - count..).zip(system.precisions(count)).filter(|&(_, precision)| precision > 0.0);
        let unseen = sites.map(|(site, precision)| {
            let variance = (precision.recip() - self.ridge * data.pools[site].variance).max(system.jitter);
            Unseen { site, error: coefficients[site] / precision, variance }
        });
        unseen.collect()
    }

    fn rows(&self, unseen: &[Unseen], data: &Pooled, samples: &Samples) -> Vec<LeftOut> {
        let rows = unseen.iter().flat_map(|unseen| data.pools[unseen.site].rows.clone().map(move |row| (unseen, row)));
        let left_out = rows.map(|(unseen, row)| LeftOut {
            sample: row,
            error: samples.values()[row] - data.pools[unseen.site].mean + unseen.error,
            deviation: self.deviation(unseen.variance, data.row_variance(samples, row)),
        });
        left_out.collect()
    }

    /// The deviation of a measurement, given the variance of the function and the relative one of the noise.
    pub fn deviation(&self, variance: f64, noise: f64) -> f64 {
        self.amplitude * (variance + self.ridge * noise).sqrt()
    }

    /// What the deviation at a query is multiplied by, where the function has this variance.
    pub fn stretch(&self, variance: f64) -> f64 {
        let (x, knots) = (variance.ln(), &self.stretches);
        match knots.split_at(knots.partition_point(|knot| knot[0] <= x)) {
            ([.., [a, from]], [[b, to], ..]) => from + (to - from) * (x - a) / (b - a),
            ([.., [_, last]], []) => *last,
            ([], _) => 1.0,
        }
    }

    /// The variance of the function at a site, given only these of the data.
    fn variance_given(&self, data: &Pooled, neighbours: &[usize], site: &Sites) -> Result<f64> {
        let system = self.system(&data.select(neighbours))?;
        Ok(system.variances(site)[0])
    }
}

/// Fits the process to all the data, and predicts rows without them. Rows at one site are left out together. `tuned` is the
/// search that gave the process, if it should be done again where rows are scarce.
pub fn regress(
    process: Process,
    tuned: Option<&Tuned>,
    data: &Pooled,
    samples: &Samples,
    seed: u64,
    monitor: Monitor,
) -> Result<Regression> {
    monitor.report("solving", 0, None)?;
    // The sites to leave out come last, where the factor gives their precisions cheaply.
    let order = random::shuffled(data.len(), seed, "left out");
    let shuffled = data.select(&order);
    let system = process.system(&shuffled)?;
    let (mut sum, mut weights) = (system.fit(&shuffled.means()), vec![0.0; data.len()]);
    order.iter().zip(sum.weights.iter()).for_each(|(&site, &weight)| weights[site] = weight);
    (sum.centres, sum.weights) = (data.sites.clone(), weights.into());

    monitor.report("checking on rows left out", 0, None)?;
    let is_scarce = |tuned: &&Tuned| data.len() < MOST_SITES_TO_RETUNE.min(SITES_PER_PARAMETER * tuned.parameters());
    let left_out = if let Some(tuned) = tuned.filter(is_scarce).filter(|_| system.freedom() > 2) {
        retuned_rows(tuned, &shuffled, samples, FOLDS, monitor)?
    } else {
        // With nothing else to tune, checking every row would be a third of the work.
        let most = if tuned.is_some_and(|tuned| tuned.parameters() <= 1) { FEW_SITES / 2 } else { FEW_SITES };
        let mut unseen = process.unseen(&system, &shuffled, data.len().min(most));
        if data.len() > FEW_SITES {
            let near = Neighbours::new(&process, &shuffled);
            let variances = parallel::map_indices(unseen.len(), QUERY_BLOCK, |k| {
                near.variance(&process, &shuffled, &shuffled.sites.select([unseen[k].site]), Some(unseen[k].site))
            });
            unseen
                .iter_mut()
                .zip(variances)
                .try_for_each(|(unseen, variance)| variance.map(|v| unseen.variance = v))?;
        }
        process.rows(&unseen, &shuffled, samples)
    };
    let freedom = system.freedom() + data.pools.iter().map(|pool| pool.freedom).sum::<usize>();
    Ok(Regression { sum, process, left_out, freedom })
}

/// Tunes again without each of so many folds, then leaves out that fold's sites one at a time.
pub fn retuned_rows(
    tuned: &Tuned,
    data: &Pooled,
    samples: &Samples,
    count: usize,
    monitor: Monitor,
) -> Result<Vec<LeftOut>> {
    let folds = parallel::map(0..count.min(data.len()), |fold| {
        monitor.report("checking on rows left out", fold, Some(count))?;
        let (held, kept): (Vec<_>, Vec<_>) = (0..data.len()).partition(|site| site % count == fold);
        let mut process = Process::of(&tuned.retuned(data.select(&kept))?);
        // A fold can leave nothing but equal values, and then no amplitude.
        process.amplitude = process.amplitude.max(1e-2 * tuned.noise().min(tuned.amplitude));
        let reordered = data.select(&[&kept[..], &held].concat());
        Ok(process.rows(&process.unseen(&process.system(&reordered)?, &reordered, held.len()), &reordered, samples))
    });
    Ok(folds.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// Variances from the nearest sites, and from a few that pin down a linear trend.
struct Neighbours {
    tree: Tree,
    anchors: Vec<usize>,
}

impl Neighbours {
    fn new(process: &Process, data: &Pooled) -> Self {
        let anchors = optrec_core::kernel::trend::trend_anchors(&process.kernel, &data.sites);
        Self { tree: Tree::new(&data.sites, &process.kernel.rates(), 16), anchors }
    }

    fn variance(&self, process: &Process, data: &Pooled, site: &Sites, without: Option<usize>) -> Result<f64> {
        let nearest = self.tree.nearest(site.get(0), NEIGHBOURS + usize::from(without.is_some()));
        let mut chosen = with_anchors(nearest, &self.anchors);
        chosen.retain(|&other| Some(other) != without);
        process.variance_given(data, &chosen, site)
    }
}

/// A process and its data, ready for queries.
pub struct Spread {
    process: Process,
    data: Pooled,
    has_levels: bool,
    slope_units: Option<Vec<f64>>,
    /// Inputs that never vary, with their values.
    fixed: Vec<(usize, f64)>,
    method: Method,
}

enum Method {
    Whole(Box<System>),
    Near(Neighbours),
}

impl Spread {
    pub fn new(process: &Process, samples: &Samples) -> Result<Self> {
        let data = Pooled::new(samples);
        let method = match data.len() {
            ..=FEW_SITES => Method::Whole(Box::new(process.system(&data)?)),
            _ => Method::Near(Neighbours::new(process, &data)),
        };
        let sides = data.sites.extent().into_iter().enumerate();
        let fixed = sides.filter(|(_, [low, high])| process.has_estimated_lengths && low == high);
        Ok(Self {
            process: process.clone(),
            fixed: fixed.map(|(axis, [value, _])| (axis, value)).collect(),
            has_levels: samples.levels().is_some(),
            slope_units: samples.slope_units().map(<[f64]>::to_vec),
            data,
            method,
        })
    }

    /// Whether it can give the deviations of slopes and means.
    pub fn takes_kinds(&self) -> bool {
        self.process.kernel.composite.is_none()
    }

    /// The deviation at each site of the function, or of measurements with these levels in the column of noise.
    /// It is infinite where the data say nothing.
    pub fn deviations(&self, sites: &Sites, levels: Option<&[f64]>) -> Result<Vec<f64>> {
        let variances = match &self.method {
            Method::Whole(system) => system.variances(sites),
            Method::Near(near) => (0..sites.len())
                .map(|row| near.variance(&self.process, &self.data, &sites.select([row]), None))
                .collect::<Result<_>>()?,
        };
        let deviations = variances.into_iter().zip(sites.iter()).enumerate().map(|(i, (variance, site))| {
            let noise =
                levels.map_or(0.0, |levels| if self.has_levels { self.data.variance_at_level(levels[i]) } else { 1.0 });
            let noise =
                self.slope_units.as_ref().map_or(noise, |units| noise * sites.functional(i).noise_unit(units).powi(2));
            let is_blind =
                self.fixed.iter().any(|&(axis, value)| site[axis] != value || sites.kind(i) == Some(Kind::Slope(axis)));
            // The variance of a slope is in other units than those that were stretched.
            let stretch = if sites.mass(i) == 1.0 { self.process.stretch(variance) } else { 1.0 };
            if is_blind { f64::INFINITY } else { stretch * self.process.deviation(variance, noise) }
        });
        Ok(deviations.collect())
    }
}

/// A row, as predicted without it.
#[derive(Debug, Clone, Copy)]
pub struct LeftOut {
    /// Its place among the samples.
    pub sample: usize,
    pub error: f64,
    pub deviation: f64,
}
