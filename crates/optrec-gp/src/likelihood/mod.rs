//! How rows depend on the latent function, where that is not by Gaussian errors alone.
//!
//! Each [`Likelihood`] replaces rows by pseudo-observations with Gaussian errors, which any learner can fit, and adds its
//! part to the law of a new row. They apply in turn: a [`transform`] of the target, gross errors in [`contaminated`] rows,
//! and [`censored`] values. With none, the likelihood is Gaussian. [`counts`] take the place of them all.

pub mod censored;
pub mod contaminated;
pub mod count_law;
pub mod counts;
pub mod transform;

use optrec_core::Result;
use optrec_core::data::Samples;
use optrec_core::function::Function;
use optrec_core::spec::Transform;

use crate::LeftOut;

pub trait Likelihood {
    /// Pseudo-observations that say of the latent function what these rows say under this likelihood.
    fn observe(&self, rows: Observations) -> Result<Observations>;
}

/// Rows as a learner is to see them.
#[derive(Clone)]
pub struct Observations {
    /// Every row, on the latent scale.
    pub all: Samples,
    /// Those to fit: all but the outliers.
    pub fitted: Samples,
    /// From the target to the latent scale.
    pub transform: Transform,
    /// The places of the outliers among all the rows, in order.
    pub outliers: Vec<usize>,
    /// What stands for any censored rows among those to fit.
    pub imputed: Option<Imputed>,
}

#[derive(Clone)]
pub struct Imputed {
    /// The rows with each hidden value at its posterior mean, for the fit.
    pub means: Samples,
    /// The same with a draw of each, for errors on rows left out, which the means would make too small.
    pub drawn: Samples,
    /// Up to its sign, the standard deviation that the hidden values leave in the fit.
    pub deviation: Option<Function>,
}

impl Observations {
    /// The rows as they are.
    pub fn gaussian(samples: &Samples) -> Self {
        let (all, fitted) = (samples.clone(), samples.clone());
        Self { all, fitted, transform: Transform::None, outliers: Vec::new(), imputed: None }
    }

    /// The rows whose errors are cross-validated.
    pub fn validated(&self) -> &Samples {
        self.imputed.as_ref().map_or(&self.fitted, |imputed| &imputed.drawn)
    }

    /// The place among all the rows of one that is fitted.
    pub fn place(&self, fitted: usize) -> usize {
        // The outlier of rank k has its place less k fitted rows before it, which rises with k.
        let (mut low, mut high) = (0, self.outliers.len());
        while low < high {
            let rank = low.midpoint(high);
            if self.outliers[rank] - rank <= fitted { low = rank + 1 } else { high = rank }
        }
        fitted + low
    }

    /// Rows that were left out of a fit, each with its place among all the rows.
    pub fn placed(&self, left_out: &[LeftOut]) -> Vec<LeftOut> {
        left_out.iter().map(|row| LeftOut { sample: self.place(row.sample), ..*row }).collect()
    }
}

/// These places but for some that are in order.
pub fn without(places: impl Iterator<Item = usize>, others: &[usize]) -> Vec<usize> {
    places.filter(|place| others.binary_search(place).is_err()).collect()
}
