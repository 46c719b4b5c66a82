//! Bounds under `max` noise for many rows, from the nearest ones.
//!
//! Any rows give valid bounds, but a few rows alone forget how much of the radius the others have used up. One more
//! datum restores most of that: the weighted sum of all rows whose weights prove the least norm.

use optrec_dense::Matrix;

use super::audit::{Auditor, Functionals, trend_anchors};
use super::prover::both_ends;
use super::system::centred;
use super::tube::Tube;
use crate::bounds::evidence::Evidence;
use crate::bounds::verify::{self, Band, Miss};
use crate::numeric::rounding;
use crate::numeric::simd::dot;
use crate::numeric::tree::Tree;
use crate::space::kernel::Translates;
use crate::{Array, Sites};

/// Measured: more rows than this narrow the bounds by little.
pub const NEIGHBOURS: usize = 96;

pub struct Local {
    tree: Tree,
    anchors: Vec<usize>,
    /// The rows in the weighted sum, and their weights, whose sizes add up to at most 1.
    translates: Translates,
    weights: Vec<f64>,
    /// The kernel applied to the sum and to each row, and to the sum twice.
    cross: Vec<f64>,
    own: f64,
    terms: Vec<f64>,
    /// The sum as a datum: its value and its level.
    datum: (f64, f64),
}

impl Local {
    pub fn new(auditor: &Auditor, evidence: &Evidence, credit: &[f64]) -> Self {
        let rows = Vec::from_iter((0..evidence.len()).filter(|&i| credit[i] != 0.0));
        let size = rounding::sum_of_sizes(credit) * (1.0 + 1e-12);
        let (used, weights) = (evidence.select(&rows), Vec::from_iter(rows.iter().map(|&i| credit[i] / size)));
        let translates = auditor.kernel.at(&used.sites);
        let cross = translates.sums(&evidence.sites, &weights);
        let terms = auditor.monomials.at(&used.sites);
        Self {
            tree: Tree::new(&evidence.sites, &auditor.kernel.rates(), 16),
            anchors: trend_anchors(&auditor.kernel, &evidence.sites),
            own: dot(&weights, &Vec::from_iter(rows.iter().map(|&i| cross[i]))),
            terms: terms.columns().map(|term| rounding::dot(&weights, term).centre_and_margin().0).collect(),
            datum: verify::combination(&used, &weights, Miss { norm: 0.0, repair: 0.0 }).centre_and_margin(),
            translates,
            weights,
            cross,
        }
    }

    pub fn band(&self, auditor: &Auditor, evidence: &Evidence, radius: f64, site: &[f64]) -> Band {
        let mut rows = self.tree.nearest(site, NEIGHBOURS);
        rows.extend(Vec::from_iter(self.anchors.iter().filter(|anchor| !rows.contains(anchor))));
        let (mut near, last) = (evidence.select(&rows), rows.len());
        let (translates, query) = (auditor.kernel.at(&near.sites), Sites::from_flat(site.len(), site.to_vec()));
        let (inner, terms) = (translates.gram(), auditor.monomials.at(&near.sites));
        let gram = Matrix::from_fn(last + 1, last + 1, |i, j| match (i < last, j < last) {
            (true, true) => inner[(i, j)],
            (false, true) => self.cross[rows[j]],
            (_, false) => self.own,
        });
        let terms =
            Matrix::from_fn(last + 1, terms.width(), |i, k| if i < last { terms[(i, k)] } else { self.terms[k] });
        let mut cross = Matrix::zeros(last + 1, 1);
        translates.values(site, 0, &mut cross.column_mut(0)[..last]);
        cross[(last, 0)] = self.translates.sum(site, &self.weights);

        let (centre, mut values) = centred(auditor.kernel.trend, &near.values);
        values.push(self.datum.0 - centre * self.terms.first().unwrap_or(&0.0));
        let extend = |numbers: &Array, one: f64| numbers.iter().copied().chain([one]).collect();
        (near.values, near.levels) = (extend(&near.values, self.datum.0), extend(&near.levels, self.datum.1));

        let summands = last + 1 + self.weights.len();
        let jitter = auditor.padding(summands) * auditor.scale();
        let tube = Tube::new(gram.clone(), &terms, &values, &near.levels, auditor.scale(), jitter);
        let reduced = tube.projection.reduce(cross.clone(), &auditor.monomials.at(&query), auditor.kernel.diagonal());
        let functionals = Functionals::new(gram, terms, summands);
        both_ends(auditor, &functionals, &near, radius, &query, &cross, &tube.propose(&reduced, radius))[0]
    }
}
