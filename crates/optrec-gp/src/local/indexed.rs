//! Pooled rows with a tree to find their neighbours.

use std::sync::{Arc, OnceLock};

use optrec_core::Result;
use optrec_core::spatial::neighbours::Neighbourhoods;

use super::patch::Patch;
use crate::{Pooled, Process};

/// A clone shares the tree.
#[derive(Clone)]
pub struct Indexed {
    pub data: Pooled,
    pub neighbourhoods: Arc<Neighbourhoods>,
    precisions: Arc<OnceLock<Vec<f64>>>,
}

impl Indexed {
    /// Distances are measured after multiplying each axis by its rate.
    pub fn new(data: Pooled, rates: Vec<f64>) -> Self {
        Self { neighbourhoods: Neighbourhoods::new(&data.sites, rates).into(), data, precisions: Arc::default() }
    }

    /// Builds the tree anew, unless these rates are nearly in proportion to those that it has.
    pub fn follow(&mut self, rates: Vec<f64>) {
        if !self.neighbourhoods.suits(&rates) {
            *self = Self::new(self.data.clone(), rates);
        }
    }

    /// For each node of the tree, the sum of one over the variances of its sites.
    pub(super) fn precisions(&self) -> &[f64] {
        self.precisions.get_or_init(|| self.neighbourhoods.tree.totals(|site| self.data.variance(site).recip()))
    }

    /// The system of a process on a few of the sites.
    pub(super) fn patch<'a>(&self, process: &'a Process, members: &[usize]) -> Result<Patch<'a>> {
        Patch::new(&process.kernel, &self.data.sites, members, |site| process.ridge * self.data.variance(site))
    }
}

/// The entry for one, two or three inputs, or the last for more.
pub fn by_dimension<T: Copy>(dimension: usize, entries: [T; 4]) -> T {
    entries[dimension.min(4) - 1]
}
