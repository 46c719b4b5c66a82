//! Where a fit is sought.

use std::fmt;
use std::str::FromStr;

use super::{Network, whole};
use crate::error::refuse;
use crate::syntax::{self, Spec, stored_as_text, word};
use crate::{Error, Result};

/// A set of functions to fit within. A key left out is chosen.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Space {
    /// Sums of the class's kernel, one term for each site.
    Kernel,
    /// The function midway between the bounds that a greatest slope, or a greatest higher derivative, allows.
    Envelope,
    /// Tensor-product B-splines on the domain. Those of degree 1, written `linear`, are finite elements.
    Spline {
        /// The degree along each axis, from 1 to 5.
        degree: Option<usize>,
        /// Equal cells along every axis, or along each. On a line, the choice may be knots at the sites instead.
        cells: Option<Vec<usize>>,
    },
    /// The multilevel cubic B-splines of the Besov class.
    Wavelet {
        /// The finest level, at which each axis has 2^levels cells.
        levels: Option<usize>,
    },
    /// Linear finite elements on a triangulation of a polygon.
    Triangles,
    /// A shallow network: `relu`, `sigmoid`, `affine` or `rbf`.
    Network(Network),
    /// The functions of a class that is no smoothness ball: `near`, `set`, `hull`, or one in code.
    Class,
}

impl FromStr for Space {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut spec = Spec::parse(text)?;
        if let Some(network) = Network::read(&mut spec)? {
            return spec.finish(Self::Network(network));
        }
        let cells = |spec: &mut Spec| {
            spec.take("cells", "a whole number above 0, or one for each input as in 40/20", |list| {
                list.split('/').map(whole(1..=usize::MAX)).collect()
            })
        };
        let space = match spec.name.as_str() {
            "kernel" => Self::Kernel,
            "envelope" => Self::Envelope,
            "class" => Self::Class,
            "triangles" => Self::Triangles,
            "linear" => Self::Spline { degree: Some(1), cells: cells(&mut spec)? },
            "spline" => {
                Self::Spline { degree: spec.take("degree", "1, 2, 3, 4 or 5", whole(1..=5))?, cells: cells(&mut spec)? }
            }
            "wavelet" => Self::Wavelet { levels: spec.take("levels", "a whole number from 0 to 30", whole(0..=30))? },
            name => {
                refuse!(
                    "there is no space \"{name}\": the spaces are kernel, envelope, linear, spline, wavelet, triangles, relu, sigmoid, affine, rbf and class"
                )
            }
        };
        spec.finish(space)
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kernel => f.write_str("kernel"),
            Self::Envelope => f.write_str("envelope"),
            Self::Class => f.write_str("class"),
            Self::Triangles => f.write_str("triangles"),
            Self::Network(network) => network.fmt(f),
            Self::Spline { degree, cells } => {
                let cells =
                    ("cells", cells.as_ref().map(|cells| Vec::from_iter(cells.iter().map(usize::to_string)).join("/")));
                match degree {
                    Some(1) => syntax::write(f, "linear", &[cells]),
                    _ => syntax::write(f, "spline", &[word("degree", *degree), cells]),
                }
            }
            Self::Wavelet { levels } => syntax::write(f, "wavelet", &[word("levels", *levels)]),
        }
    }
}
stored_as_text!(Space);
