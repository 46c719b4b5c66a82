//! Bounds from the rows around a query, and a aggregate for the norm that the others have spent.

use optrec_core::data::{Array, Sites};
use optrec_core::kernel::trend::{trend_anchors, with_anchors};
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spatial::tree::Tree;
use optrec_dense::Matrix;
use optrec_gp::dense::centred;
use optrec_gp::dense::projection::{Projection, Reduced};

use super::aggregate::{self, Aggregate, Weighted};
use crate::evidence::Evidence;
use crate::kernel::active_set::Tube;
use crate::kernel::power::{Functionals, PowerFunction};
use crate::verify::{self, Band, Miss};

/// The nearest rows may all be limits of detection. So those with under this share of the largest level are sought too.
const PRECISE: f64 = 0.1;

/// One query and the data around it, the aggregate last.
pub struct Problem<'a> {
    power: &'a PowerFunction,
    pub near: Evidence,
    /// The values, less what a constant trend accounts for.
    pub values: Vec<f64>,
    pub gram: Matrix,
    pub terms: Matrix,
    query: Sites,
    cross: Matrix,
}

impl<'a> Problem<'a> {
    /// `rows` are those of the data that the query rests on. They must determine the trend.
    pub fn new(
        power: &'a PowerFunction,
        data: &Evidence,
        rows: &[usize],
        aggregate: Option<&Aggregate>,
        site: &[f64],
    ) -> Self {
        let (mut near, last) = (data.select(rows), rows.len());
        let (translates, size) = (power.kernel.at(&near.sites), last + usize::from(aggregate.is_some()));
        let (mut gram, mut cross) = (Matrix::zeros(size, size), Matrix::zeros(size, 1));
        for (j, site) in near.sites.iter().enumerate() {
            translates.values(site, j, &mut gram.column_mut(j)[j..last]);
        }
        translates.values(site, 0, &mut cross.column_mut(0)[..last]);
        let terms = Matrix::from_fn(size, power.monomials.count(), |i, term| match aggregate {
            Some(aggregate) if i == last => aggregate.terms[term],
            _ => power.monomials.term(term, near.sites.get(i)),
        });
        let (centre, mut values) = centred(power.kernel.trend, &near.values);
        if let Some(aggregate) = aggregate {
            rows.iter().enumerate().for_each(|(j, &row)| gram[(last, j)] = aggregate.cross_at_row(data, row));
            (gram[(last, last)], cross[(last, 0)]) = (aggregate.own, aggregate.cross(site));
            values.push(aggregate.value - centre * aggregate.terms.first().unwrap_or(&0.0));
            let extend = |numbers: &Array, one: f64| numbers.iter().copied().chain([one]).collect();
            (near.values, near.levels) = (extend(&near.values, aggregate.value), extend(&near.levels, aggregate.level));
            // Even exact data give a rounded sum.
            near.largest_level = near.largest_level.max(aggregate.level);
        }
        Self { power, near, values, gram, terms, query: Sites::from_flat(site.len(), site.to_vec()), cross }
    }

    fn summands(&self) -> usize {
        self.values.len() + aggregate::ROUNDINGS
    }

    /// The padding of the audit, below which no solve needs to resolve anything.
    pub fn jitter(&self) -> f64 {
        self.power.padding(self.summands()) * self.power.scale()
    }

    pub fn reduced(&self, projection: &Projection) -> Reduced {
        let PowerFunction { monomials, kernel, .. } = self.power;
        projection.reduce(self.cross.clone(), &monomials.at(&self.query), kernel.diagonal())
    }

    /// Weights for each end under `max` noise.
    pub fn in_tube(&self, radius: f64) -> Vec<Matrix> {
        let (gram, scale) = (self.gram.clone(), self.power.scale());
        let tube = Tube::new(gram, &self.terms, &self.values, &self.near.levels, scale, self.jitter());
        tube.propose(&self.reduced(&tube.projection), radius)
    }

    /// What all these weights prove. `widen` adds to what some miss, if the data are not plain rows.
    pub fn band(self, proposals: &[Matrix], radius: f64, widen: impl Fn(&[f64], Miss) -> Miss) -> Band {
        let summands = self.summands();
        let functionals = Functionals::new(self.gram, self.terms, summands);
        proposals.iter().fold(Band::certain(Enclosure::WHOLE), |band, weights| {
            let miss = self.power.misses(&functionals, &self.query, &self.cross, weights)[0];
            let proved = verify::band(&self.near, weights.column(0), widen(weights.column(0), miss), radius);
            Band { centre: band.centre.intersect(proved.centre), ..proved }
        })
    }
}

/// Bounds under `max` noise for more rows than an active set can take at each query.
pub struct Local {
    tree: Tree,
    anchors: Vec<usize>,
    /// The rows that say far more than the vaguest, and their tree, if there are any.
    precise: Option<Box<(Vec<usize>, Tree)>>,
    aggregate: Option<Aggregate>,
}

impl Local {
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
        let mut rows = with_anchors(self.tree.nearest(site, super::ACTIVE_SET_NEIGHBOURS), &self.anchors);
        if let Some((precise, tree)) = self.precise.as_deref() {
            rows = with_anchors(
                rows,
                &Vec::from_iter(tree.nearest(site, super::ACTIVE_SET_NEIGHBOURS / 2).into_iter().map(|k| precise[k])),
            );
        }
        let problem = Problem::new(power, evidence, &rows, self.aggregate.as_ref(), site);
        let proposals = problem.in_tube(radius);
        problem.band(&proposals, radius, |_, miss| miss)
    }
}
