//! The posterior for more sites than one dense system can hold, at a cost that grows as the sites do.
//!
//! A variance rests on the sites around its query, as in kriging with a moving neighbourhood. The mean is a partition of
//! unity over `tiles`, each a `patch` of the `layout`; where tiles are too small to see all that matters, they fit what a
//! sum over `inducing` sites leaves. Where noise hides the differences among neighbours, `bins` pools them first.
//! For the proofs, `thinning` picks the sites that matter and `vecchia` interpolates exactly.

pub mod bins;
mod indexed;
mod inducing;
pub mod layout;
mod panels;
pub mod patch;
mod plate;
pub mod thinning;
mod tiles;
pub mod vecchia;

use bins::Bins;
pub use indexed::{Indexed, by_dimension};
use optrec_core::data::Sites;
use optrec_core::kernel::trend::{trend_anchors, with_anchors};
use optrec_core::numeric::parallel;
use optrec_core::numeric::statistics::distinct;
use optrec_core::{Error, Monitor, Result};
use optrec_dense::Matrix;
use patch::Patch;
use tiles::Tiling;

use crate::dense::Dense;
use crate::{Kriged, MOST_SITES, Marginal, Pooled, Posterior, Process, Residual, Weights};

/// Which sites a variance rests on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Neighbourhood {
    /// The nearest, and a few that determine a linear trend. The sites may be slopes and means.
    Nearest,
    /// The nearest, and further ones on any side that those leave open. The sites are points, in order if on a line.
    Surrounding,
}

impl Neighbourhood {
    /// Measured: how many of the nearest sites it takes.
    pub fn size(self, dimension: usize) -> usize {
        if self == Self::Nearest { 40 } else { by_dimension(dimension, [12, 24, 40, 48]) }
    }
}

pub struct Local {
    process: Process,
    whole: Indexed,
    bins: Option<Bins>,
    rule: Neighbourhood,
    anchors: Vec<usize>,
}

impl Local {
    pub fn new(process: &Process, whole: Indexed, rule: Neighbourhood) -> Self {
        let is_anchored = rule == Neighbourhood::Nearest;
        let anchors = if is_anchored { trend_anchors(&process.kernel, &whole.data.sites) } else { Vec::new() };
        Self { process: process.clone(), whole, bins: None, rule, anchors }
    }

    /// One that rests on bins, if those are fewer than the sites by a quarter. A site's whole bin is then left out with it.
    pub fn binned(process: &Process, whole: Indexed) -> Self {
        let count = whole.data.len();
        let bins = whole.bins(process, count / bins::FEWEST, count * 3 / 4);
        Self { bins, ..Self::new(process, whole, Neighbourhood::Surrounding) }
    }

    /// The sites or the bins that it rests on.
    pub fn support(&self) -> &Indexed {
        self.bins.as_ref().map_or(&self.whole, |bins| &bins.pooled)
    }

    /// The law of the function at a point, given only these members of the support.
    pub fn given(&self, members: &[usize], site: &[f64]) -> Result<Marginal> {
        let means = Vec::from_iter(members.iter().map(|&member| self.support().data.means[member]));
        Ok(self.support().patch(&self.process, members)?.predict(site, &means))
    }

    /// The law of the function at a member of the support, given the others near it.
    pub fn given_others(&self, member: usize) -> Result<Marginal> {
        let site = self.support().data.sites.get(member);
        self.given(&self.neighbours(site, Some(member)), site)
    }

    /// The variance at a member of the support, given the others.
    pub fn variance_without(&self, member: usize) -> Result<f64> {
        self.variance(&self.support().data.sites, member, Some(member))
    }

    fn neighbours(&self, site: &[f64], without: Option<usize>) -> Vec<usize> {
        let (around, count) = (&self.support().neighbourhoods, self.rule.size(site.len()) + without.iter().len());
        let mut members = match self.rule {
            Neighbourhood::Nearest => with_anchors(around.tree.nearest(site, count), &self.anchors),
            Neighbourhood::Surrounding => around.around(site, count),
        };
        members.retain(|&member| Some(member) != without);
        members
    }

    fn variance(&self, queries: &Sites, query: usize, without: Option<usize>) -> Result<f64> {
        let (support, members) = (self.support(), self.neighbours(queries.get(query), without));
        if queries.are_points() && support.data.sites.are_points() {
            let patch = support.patch(&self.process, &members);
            return Ok(patch.map_or(f64::INFINITY, |patch: Patch| patch.variance(queries.get(query))));
        }
        Ok(Dense::new(&self.process, &support.data.select(&members))?.variances(&queries.select([query]))?[0])
    }
}

impl Posterior for Local {
    fn process(&self) -> &Process {
        &self.process
    }

    fn data(&self) -> &Pooled {
        &self.whole.data
    }

    fn krige(&self, left_out: &[usize], seed: u64, monitor: Monitor) -> Result<Kriged> {
        let (data, support) = (self.data(), &self.support().data);
        let member = |site: usize| self.bins.as_ref().map_or(site, |bins| bins.of_site[site]);
        let members = distinct(left_out.iter().map(|&site| member(site)));
        let tiling = Tiling { process: &self.process, support: self.support(), rows: data.len(), seed, monitor };
        let tiles::Fitted { function: mean, errors } = tiling.fit(&members)?;
        // From a bin's centroid to a site, the fit without that bin would rise by about as much as the fit does.
        let moved = if self.bins.is_some() { left_out } else { &[] };
        let at_sites = mean.values(&data.sites.select(moved.iter().copied()));
        let at_bins = mean.values(&support.sites.select(moved.iter().map(|&site| member(site))));
        let mut residuals = parallel::try_map_indices(left_out.len(), 64, |k| {
            let (site, own) = (left_out[k], member(left_out[k]));
            let rise = at_sites.get(k).map_or(0.0, |value| value - at_bins[k]);
            let error = data.means[site] - support.means[own] + errors[members.partition_point(|&other| other < own)];
            Ok(Residual { site, error: error - rise, variance: self.variance_without(own)? })
        })?;
        residuals.retain(|residual| residual.error.is_finite());
        Ok(Kriged { mean, residuals })
    }

    fn variances(&self, queries: &Sites) -> Result<Vec<f64>> {
        (0..queries.len()).map(|query| self.variance(queries, query, None)).collect()
    }

    fn weights(&self, queries: &Sites) -> Result<Weights> {
        let support = self.support();
        let own = |query: usize| {
            let members = self.neighbours(queries.get(query), None);
            if support.data.sites.are_points() {
                return Ok((support.patch(&self.process, &members)?.weights(queries.get(query)), members));
            }
            let (system, query) =
                (Dense::new(&self.process, &support.data.select(&members))?.system, queries.select([query]));
            Ok((system.weights(&query, system.translates.cross(&query)).column(0).to_vec(), members))
        };
        (0..queries.len())
            .map(|query| own(query).map(|(weights, members)| (members, weights)))
            .collect::<Result<_>>()
            .map(Weights::Sparse)
    }

    /// It rests on the neighbours of all the queries together.
    fn covariance(&self, queries: &Sites) -> Result<Matrix> {
        let members = distinct(queries.iter().flat_map(|site| self.neighbours(site, None)));
        Error::check_limit("neighbouring sites", members.len(), MOST_SITES, "ask for the covariance of fewer sites")?;
        Dense::new(&self.process, &self.support().data.select(&members))?.covariance(queries)
    }
}
