//! The problem of one query on the rows around it, with an aggregate for the norm that the other rows need.

use optrec_core::data::{Array, Sites};
use optrec_dense::{Cholesky, Matrix};
use optrec_gp::dense::centred;
use optrec_gp::dense::projection::{Projection, Reduced};

use super::aggregate::Aggregate;
use crate::evidence::Evidence;
use crate::kernel::active_set::ActiveSetSolver;
use crate::kernel::power::{Functionals, PowerFunction, ROUNDINGS};
use crate::kernel::ridge::{Budget, OneRidge};
use crate::verify::{self, Band, Miss};

/// One query and the data around it, the aggregate last.
pub struct Problem<'a> {
    power: &'a PowerFunction,
    near: Evidence,
    /// The values, less what a constant trend accounts for.
    values: Vec<f64>,
    gram: Matrix,
    terms: Matrix,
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
        self.values.len() + ROUNDINGS
    }

    fn reduced(&self, projection: &Projection) -> Reduced {
        let PowerFunction { monomials, kernel, .. } = self.power;
        projection.reduce(self.cross.clone(), &monomials.at(&self.query), kernel.diagonal())
    }

    /// Weights for each end under `max` noise.
    pub fn by_active_set(&self, radius: f64) -> Vec<Matrix> {
        let (scale, jitter) = (self.power.scale(), self.power.jitter(self.summands()));
        let solver =
            ActiveSetSolver::new(self.gram.clone(), &self.terms, &self.values, &self.near.levels, scale, jitter);
        solver.propose(&self.reduced(&solver.projection), radius)
    }

    /// Weights from the system with this ridge, for each end that needs its own.
    pub fn by_ridge(&self, budget: Budget, ridge: f64) -> Vec<Matrix> {
        let (mut matrix, mut weight) = (self.gram.clone(), self.power.scale());
        let jitter = 2.0 * self.power.jitter(self.summands());
        for (i, level) in self.near.levels.iter().enumerate() {
            let noise = if budget.noise == 0.0 { 0.0 } else { ridge * (level / budget.noise).powi(2) };
            matrix[(i, i)] += noise + jitter;
            weight += noise / self.values.len() as f64;
        }
        let projection = Projection::new(&mut matrix, &self.terms, weight);
        let Some(factor) = Cholesky::new(matrix) else { return Vec::new() };
        let query = self.reduced(&projection);
        OneRidge::new(projection, factor, jitter, &self.values, budget.law, ridge).propose(query, budget)
    }

    /// What all these weights prove. `widen` adds to their miss, if the data are not plain rows.
    pub fn band(self, proposals: &[Matrix], radius: f64, widen: impl Fn(&[f64], Miss) -> Miss) -> Band {
        let summands = self.summands();
        let functionals = Functionals::new(self.gram, self.terms, summands);
        let prove = |weights: &[f64], miss| verify::band(&self.near, weights, widen(weights, miss), radius);
        self.power.bands(&functionals, &self.query, &self.cross, proposals, prove)[0]
    }
}
