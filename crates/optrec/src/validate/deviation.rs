//! What a learner says of its own errors: those on rows left out, and the size to expect at any site.

use std::sync::Arc;

use optrec_core::Result;
use optrec_core::data::{Samples, Sites};
use optrec_core::function::Function;
use optrec_core::kernel::nodes::{Fineness, Nodes};
use optrec_core::spatial::cover::Cover;
use optrec_gp::local::Indexed;
use optrec_gp::{LeftOut, Process};

use super::combined::{Combined, Parts};
use super::distance::{ByDistance, Distances};
use super::kriging::{Kriging, KrigingDeviation};

/// Nodes whose deviations stand for that of a mean, where the model has none for it.
const NODES: usize = 16;

/// A learner's errors on the rows that it was given, before any calibration.
#[derive(Clone)]
pub struct Errors {
    pub deviation: Deviation,
    pub left_out: Vec<LeftOut>,
    /// The number of rows that the deviation rests on, less those that a trend uses up.
    pub freedom: usize,
    /// By what factor the errors on new rows exceed these, whose rows took part in the tuning.
    pub optimism: f64,
    /// How far rounding keeps the fit from exact data.
    pub margin: f64,
    /// The outliers, as a share of the rows like that of `left_out`, each with its place among all the rows.
    pub outlying: Vec<LeftOut>,
    /// The spikes of the fit at outliers that it keeps.
    pub spikes: Option<Function>,
    /// The sites or bins of a local solver, with the tree that it built.
    pub support: Option<Indexed>,
    /// Whether the errors are those of a mean with other members than the process whose deviation this is.
    pub has_rivals: bool,
}

impl Errors {
    pub fn new(deviation: Deviation, left_out: Vec<LeftOut>, freedom: usize) -> Self {
        Self {
            deviation,
            left_out,
            freedom,
            optimism: 1.0,
            margin: 0.0,
            outlying: Vec::new(),
            spikes: None,
            support: None,
            has_rivals: false,
        }
    }

    /// The root mean square error to expect, if any row was left out.
    pub fn rmse(&self) -> Option<f64> {
        let square: f64 = self.left_out.iter().map(|row| row.error.powi(2)).sum();
        (!self.left_out.is_empty()).then(|| (square / self.left_out.len() as f64).sqrt() * self.optimism)
    }
}

/// The standard deviation of a fit's error as a function of the site, up to a factor that calibration finds.
#[derive(Debug, Clone, PartialEq)]
pub enum Deviation {
    Kriging(KrigingDeviation),
    /// A blend of those of overlapping regions.
    Regions {
        cover: Cover,
        regions: Vec<KrigingDeviation>,
    },
    Distance(ByDistance),
    Combined(Combined),
}

/// A deviation, ready for queries.
pub enum Deviations {
    Kriging(Kriging),
    Regions { cover: Cover, regions: Vec<Kriging> },
    Distance(Distances),
    Combined(Combined, Arc<[Kriging]>),
}

impl Deviation {
    /// Those of kriging that it is made of.
    pub fn krigings(&self) -> &[KrigingDeviation] {
        match self {
            Self::Kriging(kriging) => std::slice::from_ref(kriging),
            Self::Regions { regions, .. } => regions,
            Self::Distance(_) => &[],
            Self::Combined(combined) => &combined.parts.list,
        }
    }

    /// The process that it is that of, or that of its first region.
    pub fn process(&self) -> Option<&Process> {
        self.krigings().first().map(|kriging| &kriging.process)
    }

    /// Whether the fit was too large for one dense system.
    pub fn is_local(&self) -> bool {
        self.krigings().iter().any(KrigingDeviation::is_local)
    }

    /// The standard deviation of a typical row's noise.
    pub fn noise(&self) -> f64 {
        match self {
            Self::Distance(by) => by.floor,
            Self::Combined(combined) => combined.noise,
            _ => self.process().map_or(0.0, Process::noise),
        }
    }

    pub fn combined(&self) -> Option<&Combined> {
        if let Self::Combined(combined) = self { Some(combined) } else { None }
    }

    /// Adds sites to those that it keeps of its own. Any others are those of the samples.
    pub fn add_sites(&mut self, more: &Sites) {
        let add = |all: &mut [KrigingDeviation]| {
            all.iter_mut().flat_map(|kriging| &mut kriging.support).for_each(|own| *own = own.with_sites(more));
        };
        match self {
            Self::Kriging(kriging) => add(std::slice::from_mut(kriging)),
            Self::Regions { regions, .. } => add(regions),
            Self::Distance(_) => {}
            Self::Combined(Combined { parts, sources, .. }) => {
                let mut list = parts.list.clone();
                add(&mut list[..parts.list.len() - sources.len()]);
                *parts = Parts::new(list);
            }
        }
    }

    pub fn prepare(&self, samples: &Samples) -> Result<Deviations> {
        Ok(match self {
            Self::Kriging(kriging) => Deviations::Kriging(kriging.prepare(samples)?),
            Self::Regions { cover, regions } => {
                let regions = regions.iter().map(|region| region.prepare(samples)).collect::<Result<_>>()?;
                Deviations::Regions { cover: cover.clone(), regions }
            }
            Self::Distance(by) => Deviations::Distance(by.prepare(samples)),
            Self::Combined(combined) => Deviations::Combined(combined.clone(), combined.parts.prepared(samples)?),
        })
    }
}

impl Deviations {
    /// The deviation at each site of the function, or of measurements with these noise levels. It is infinite where the
    /// data say nothing.
    pub fn at(&self, sites: &Sites, levels: Option<&[f64]>) -> Result<Vec<f64>> {
        match self {
            Self::Kriging(kriging) if sites.are_points() || kriging.takes_functionals => kriging.at(sites, levels),
            Self::Regions { cover, regions } if sites.are_points() => Ok(cover.blend(sites, |region, shares| {
                let levels = levels.map(|levels| Vec::from_iter(shares.iter().map(|share| levels[share.site])));
                let found = regions[region].at(&sites.select(shares.iter().map(|share| share.site)), levels.as_deref());
                found.unwrap_or_else(|_| vec![f64::INFINITY; shares.len()])
            })),
            Self::Distance(distances) if sites.are_points() => Ok(distances.at(sites, levels)),
            Self::Combined(combined, parts) if sites.are_points() => {
                Ok(combined.at(&Combined::of_parts(parts, sites)?, levels, parts[0].posterior.data().typical_level))
            }
            _ => self.at_nodes(sites, levels),
        }
    }

    /// The deviation of a sum is at most the sum of its terms'. That of a slope is not known.
    fn at_nodes(&self, sites: &Sites, levels: Option<&[f64]>) -> Result<Vec<f64>> {
        let nodes = Nodes::new(sites, Fineness::Count(NODES));
        let levels = levels
            .map(|levels| Vec::from_iter((0..sites.len()).flat_map(|row| nodes.of(row).map(move |_| levels[row]))));
        let mut deviations = self.at(&nodes.points, levels.as_deref())?;
        nodes.slopes.iter().for_each(|&(node, _)| deviations[node] = f64::INFINITY);
        deviations.iter_mut().zip(&nodes.weights).for_each(|(deviation, weight)| *deviation *= weight.signum());
        Ok(nodes.sums(&deviations))
    }
}
