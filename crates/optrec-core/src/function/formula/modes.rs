//! One point of a curve or a field, as a weighted sum of modes that all its points share.

use std::sync::Arc;

use crate::data::Sites;
use crate::function::Function;
use crate::numeric::simd::add_scaled;

#[derive(Debug, Clone, PartialEq)]
pub struct Modes {
    pub modes: Arc<[Function]>,
    pub loadings: Vec<f64>,
    pub mean: f64,
}

impl Modes {
    /// What some sites measure of each mode.
    pub fn scores(&self, sites: &Sites) -> Vec<Vec<f64>> {
        self.modes.iter().map(|mode| mode.values(sites)).collect()
    }

    /// What they measure of it, given that.
    pub fn values(&self, sites: &Sites, scores: &[Vec<f64>]) -> Vec<f64> {
        self.added((0..sites.len()).map(|row| self.mean * sites.mass(row)).collect(), scores)
    }

    pub fn gradients(&self, sites: &Sites) -> Vec<f64> {
        let each = Vec::from_iter(self.modes.iter().map(|mode| mode.gradients(sites)));
        self.added(vec![0.0; sites.coordinates().len()], &each)
    }

    fn added(&self, mut sums: Vec<f64>, each: &[Vec<f64>]) -> Vec<f64> {
        each.iter().zip(&self.loadings).for_each(|(own, &loading)| add_scaled(&mut sums, loading, own));
        sums
    }
}

impl Function {
    /// Its modes, if it is a point of a curve or a field.
    pub fn modes(&self) -> Option<&Modes> {
        let Self::Built(built) = self.linked().map_or(self, |linked| &linked.inner) else { return None };
        if let super::Formula::Modes(modes) = &built.formula { Some(modes) } else { None }
    }
}
