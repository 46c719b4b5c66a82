//! What each class of functions supplies: bounds at sites and throughout boxes, and witnesses that they are tight.

use optrec_core::Result;
use optrec_core::data::{Domain, Sites};
use optrec_core::function::{Function, Within};
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spatial::grid;

use crate::verify::Band;
use crate::witness::Witness;

/// A class, a radius and some evidence, ready to say what the functions that fit can do.
pub trait Prover: Send + Sync {
    /// How many sites to give [`Prover::bands`] at once: enough for it to be efficient, few enough to show progress.
    fn block_size(&self) -> usize;

    /// About how many sites it can bound in a second or two.
    fn effort(&self) -> usize;

    /// What is proved at each site.
    fn bands(&self, sites: &Sites) -> Result<Vec<Band>>;

    /// The bands of values under another radius, if that needs no new set-up.
    fn bands_for(&self, _radius: f64, _sites: &Sites) -> Option<Vec<Band>> {
        None
    }

    /// Whether a function is the midpoint of its bands, so that its error is their half-width.
    fn is_centred_on(&self, _function: &Function) -> bool {
        false
    }

    /// The bands, and a function's values at the same sites, which a class may know how to find in one pass.
    fn bands_beside(&self, sites: &Sites, function: &Function) -> Result<(Vec<Band>, Vec<f64>)> {
        Ok((self.bands(sites)?, function.values(sites)))
    }

    /// What every function that fits data with bounded noise does throughout a box of the domain.
    fn within(&self, _cell: &[[f64; 2]]) -> Within {
        Within::Range(Enclosure::WHOLE)
    }

    /// The same as a range.
    fn range_within(&self, cell: &[[f64; 2]]) -> Result<Enclosure> {
        let within = self.within(cell);
        let corners = if let Within::Near(_) = within { self.bands(&grid::corners(cell))? } else { Vec::new() };
        Ok(within.range(|| corners.iter().map(|band| band.centre).collect()))
    }

    /// The range of their means over a box.
    fn mean_within(&self, cell: &[[f64; 2]]) -> Result<Enclosure> {
        self.range_within(cell)
    }

    /// Where norms of its functions are taken.
    fn scope(&self) -> Scope<'_> {
        Scope::Cells
    }

    /// Two functions within the radius that should fit the data and lie far apart, the lower first, if any are found.
    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>>;

    /// A bound on the L_q distance from `centre` to any function that fits, where the class knows one that uses the
    /// fact that a function cannot be extreme everywhere at once.
    fn distance_bound(&self, _centre: &Function, _aim: &Metric) -> Result<Option<f64>> {
        Ok(None)
    }
}

/// [`Prover::bands`] for queries of any kind: values, slopes and means.
pub type Measurer = dyn Fn(&Sites) -> Result<Vec<Band>> + Send + Sync;

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Over the domain, throughout whose cells the class can bound its functions.
    Cells,
    /// At random sites of the domain, since it cannot.
    Sample,
    /// Over the only sites at which they are known.
    Mesh(&'a Sites),
}

impl Scope<'_> {
    /// About so many sites that stand for it, and last the one where the bounds are widest.
    pub fn probes(self, metric: &Metric, count: usize) -> Sites {
        let spread = match metric.measure.map_or(self, Scope::Mesh) {
            Scope::Mesh(sites) => sites.select((0..sites.len()).step_by(sites.len().div_ceil(count))),
            _ => grid::cover(metric.domain, count),
        };
        spread.joined(&Sites::from_flat(metric.widest.len(), metric.widest.to_vec()))
    }
}

/// The norm in which witnesses should differ.
pub struct Metric<'a> {
    /// The q of L_q, which may be infinite.
    pub exponent: f64,
    pub domain: &'a Domain,
    /// The sites that the norm is a mean over, if it is no integral over the domain.
    pub measure: Option<&'a Sites>,
    /// Where the bounds are widest.
    pub widest: &'a [f64],
}

/// The least norm of a function that fits the data.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LeastNorm {
    /// A proved lower bound.
    pub lower: f64,
    /// The norm of a function that fits within the solver's tolerance, if one was found.
    pub upper: Option<f64>,
}
