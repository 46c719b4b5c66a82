//! Bounds under `max` noise for rows that one dense system holds, but that are too many for an active set at each query.

use optrec_core::data::Array;
use optrec_core::kernel::trend::{trend_anchors, with_anchors};
use optrec_core::spatial::tree::Tree;

use super::ACTIVE_SET_NEIGHBOURS as NEIGHBOURS;
use super::aggregate::{Aggregate, Weighted};
use super::problem::Problem;
use crate::evidence::Evidence;
use crate::kernel::power::PowerFunction;
use crate::verify::Band;

/// The nearest rows may all be limits of detection. So those with under this share of the largest level are sought too.
const PRECISE: f64 = 0.1;

pub struct NearestRows {
    tree: Tree,
    anchors: Vec<usize>,
    /// The precise rows and their tree, if there are any.
    precise: Option<Box<(Vec<usize>, Tree)>>,
    aggregate: Option<Aggregate>,
}

impl NearestRows {
    /// `proof` has a weight for each row.
    pub fn new(power: &PowerFunction, evidence: &Evidence, proof: &Array) -> Self {
        let weighted = Weighted { rows: (0..proof.len()).map(|row| row as f64).collect(), weights: proof.clone() };
        let (kernel, sites) = (&power.kernel, &evidence.sites);
        let rows =
            Vec::from_iter((0..evidence.len()).filter(|&row| evidence.levels[row] < PRECISE * evidence.largest_level));
        let mut anchors = trend_anchors(kernel, sites);
        let precise = (!rows.is_empty()).then(|| {
            let own = sites.select(rows.iter().copied());
            anchors = with_anchors(trend_anchors(kernel, &own).into_iter().map(|k| rows[k]).collect(), &anchors);
            Box::new((rows, Tree::new(&own, &kernel.rates(), 16)))
        });
        Self {
            tree: Tree::new(sites, &kernel.rates(), 16),
            anchors,
            precise,
            aggregate: Aggregate::new(power, evidence, &weighted),
        }
    }

    pub fn band(&self, power: &PowerFunction, evidence: &Evidence, radius: f64, site: &[f64]) -> Band {
        let mut rows = with_anchors(self.tree.nearest(site, NEIGHBOURS), &self.anchors);
        if let Some((precise, tree)) = self.precise.as_deref() {
            rows =
                with_anchors(rows, &Vec::from_iter(tree.nearest(site, NEIGHBOURS / 2).into_iter().map(|k| precise[k])));
        }
        let problem = Problem::new(power, evidence, &rows, self.aggregate.as_ref(), site);
        let proposals = problem.by_active_set(radius);
        problem.band(&proposals, radius, |_, miss| miss)
    }
}
