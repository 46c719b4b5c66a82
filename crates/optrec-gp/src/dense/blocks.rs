//! Leave-block-out cross-validation: predicts each site without a block of sites about it, from one factor.
//!
//! With P the precision matrix and B a block, the errors at its sites when all are left out are P_BB⁻¹ times their
//! coefficients (Ginsbourger and Schärer, 2021).

use optrec_core::numeric::parallel;
use optrec_dense::{Cholesky, Matrix};

use super::System;

pub struct BlocksLeftOut {
    precision: Matrix,
    blocks: Vec<Block>,
}

/// The sites of a block, and the weight of each one's coefficient in the error at the last.
struct Block {
    sites: Vec<usize>,
    weights: Matrix,
}

impl BlocksLeftOut {
    /// `beside(site)` gives the sites that are left out with one. There is none if the trend needs one of the blocks.
    pub fn new(system: System, beside: impl Fn(usize) -> Vec<usize> + Sync) -> Option<Self> {
        let precision = system.into_precision().0;
        let blocks = parallel::map_indices(precision.height(), 128, |site| {
            let sites = Vec::from_iter(beside(site).into_iter().filter(|&other| other != site).chain([site]));
            let mut weights = Matrix::from_fn(sites.len(), 1, |k, _| f64::from(sites[k] == site));
            corner(&precision, &sites)?.solve(&mut weights);
            Some(Block { sites, weights })
        });
        Some(Self { blocks: blocks.into_iter().collect::<Option<_>>()?, precision })
    }

    /// What the values outside each site's block predict for it.
    pub fn predict(&self, values: &[f64]) -> Vec<f64> {
        let coefficients = self.precision.symmetric_times(&Matrix::from_column(values));
        let error = |Block { sites, weights }: &Block| {
            sites.iter().zip(weights.column(0)).map(|(&site, weight)| weight * coefficients[(site, 0)]).sum::<f64>()
        };
        values.iter().zip(&self.blocks).map(|(value, block)| value - error(block)).collect()
    }
}

/// The errors of some values at any group of sites that is left out.
pub struct GroupsLeftOut {
    precision: Matrix,
    coefficients: Vec<f64>,
}

impl GroupsLeftOut {
    pub fn new(system: System, values: &[f64]) -> Self {
        Self { coefficients: system.coefficients(values), precision: system.into_precision().0 }
    }

    /// There are none if the trend needs the group.
    pub fn errors(&self, group: &[usize]) -> Option<Vec<f64>> {
        let mut errors = Matrix::from_fn(group.len(), 1, |k, _| self.coefficients[group[k]]);
        corner(&self.precision, group)?.solve(&mut errors);
        Some(errors.column(0).to_vec())
    }

    /// The variance of the error at a site that is left out alone.
    pub fn variance(&self, site: usize) -> f64 {
        self.precision[(site, site)].recip()
    }

    /// That error.
    pub fn alone(&self, site: usize) -> f64 {
        self.coefficients[site] / self.precision[(site, site)]
    }
}

/// The factor of the rows and columns of some sites, from a lower triangle.
fn corner(precision: &Matrix, sites: &[usize]) -> Option<Cholesky> {
    let entry = |i: usize, j: usize| precision[(sites[i].max(sites[j]), sites[i].min(sites[j]))];
    Cholesky::new(Matrix::from_fn(sites.len(), sites.len(), entry))
}
#[cfg(test)]
mod tests {
    use optrec_core::data::Sites;
    use optrec_core::kernel::Kernel;

    use super::*;

    #[test]
    fn a_block_left_out_matches_a_refit() {
        let sites = Sites::from_flat(2, (0..24).map(|k| (f64::from(k * k) * 0.37).fract()).collect());
        let (kernel, values) = (Kernel::thin_plate(&sites), Vec::from_iter((0..12).map(|k| f64::from(k).sin())));
        let [all, rest] = [12, 9].map(|count| System::new(&kernel, &sites.select(0..count), |_| 1e-3).unwrap());
        let found = BlocksLeftOut::new(all, |_| vec![9, 10]).unwrap().predict(&values)[11];
        assert!((found - rest.fit(&values[..9]).values(&sites)[11]).abs() < 1e-9);
    }
}
