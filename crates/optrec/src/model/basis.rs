//! What a pair of bounds is for, and what it promises.

use optrec_core::syntax::keywords;

/// What a pair of bounds promises.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// Every function of the stated class that fits the data lies between them, everywhere, rounding included.
    Guaranteed,
    /// At each site, for every function of the stated class, they hold with the stated probability.
    Confidence,
    /// As guaranteed, if a radius that was taken from the data is right.
    Assumed,
    /// A new measurement falls between them with about the stated probability, as checked on rows left out.
    Calibrated,
    /// The fitted model's own interval, which rows left out could not check.
    Uncalibrated,
}
keywords!(Basis, "a basis", {
    Guaranteed => "guaranteed",
    Confidence => "confidence",
    Assumed => "assumed",
    Calibrated => "calibrated",
    Uncalibrated => "uncalibrated",
});

impl Basis {
    /// Whether the bounds hold only with the probability of the model's level.
    pub fn has_level(self) -> bool {
        !matches!(self, Self::Guaranteed | Self::Assumed)
    }
}

/// What a pair of bounds is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interval {
    /// The function itself.
    Function,
    /// A new measurement, with its noise.
    Measurement,
}
keywords!(Interval, "an interval", { Function => "function", Measurement => "measurement" });
