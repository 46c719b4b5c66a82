//! The law of the target about its mean.

use super::Transform;
use crate::syntax::keywords;

/// The law of the target about its mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// An amount, with errors that are normal on some scale.
    Gaussian,
    /// A count, whose mean is a rate times the row's exposure.
    Poisson,
    /// Yes or no, or the number of successes in the row's trials.
    Binomial,
}

keywords!(Family, "a family", { Gaussian => "gaussian", Poisson => "poisson", Binomial => "binomial" });

impl Family {
    /// Its canonical link.
    #[doc(hidden)]
    pub fn link(self) -> Transform {
        match self {
            Self::Gaussian => Transform::None,
            Self::Poisson => Transform::Log,
            Self::Binomial => Transform::Logit,
        }
    }
}
