//! The two functions behind the lower end of a certificate.

use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::{Error, Result};
use optrec_prove::witness::Fit;

use crate::grid::scattered;

/// Two functions of a model's class that fit its data and lie far apart. No method can be near both.
#[derive(Debug, Clone, PartialEq)]
pub struct Witnesses {
    pub(super) pair: [Function; 2],
    pub(super) fits: [Fit; 2],
    pub(super) peak: Vec<f64>,
    pub(super) misfit: f64,
}

impl Witnesses {
    /// The values of the lower and of the higher function, with NaN where a site has a gap.
    ///
    /// # Errors
    /// If the sites have another dimension than the model's.
    pub fn values(&self, sites: &Sites) -> Result<[Vec<f64>; 2]> {
        let (inputs, given) = (self.peak.len(), sites.dimension());
        if given != inputs {
            return Err(Error::Shape(format!("the model has {inputs} inputs, but the query has {given}")));
        }
        let whole = Vec::from_iter((0..sites.len()).filter(|&row| sites.get(row).iter().all(|x| x.is_finite())));
        let finite = sites.select(whole.iter().copied());
        Ok(self.pair.each_ref().map(|function| scattered(sites.len(), whole.iter().copied(), function.values(&finite))))
    }

    /// The site where the model's bounds were found widest.
    pub fn peak(&self) -> &[f64] {
        &self.peak
    }

    /// By how much they miss the noise's set, for rounding.
    pub fn misfit(&self) -> f64 {
        self.misfit
    }
}
