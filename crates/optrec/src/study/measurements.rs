//! What the widths of a class are bracketed by: measurements from above, and lower bounds.

/// Linear measurements of a function on a box.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Measurements {
    /// Its values at the best sites.
    Values,
    /// Its means over the equal cells of a grid.
    Means {
        /// The number of cells along each axis.
        cells: Vec<usize>,
    },
    /// Its integrals against products of cosines, each of which is 1 at the lowest corner.
    Cosines {
        /// For each product, the number of half-waves along each axis.
        half_waves: Vec<Vec<usize>>,
    },
    /// Weighted sums of its values, which follow the eigenfunctions of a kernel.
    Sums {
        /// The sites of the values.
        nodes: Vec<Vec<f64>>,
        /// For each sum, the weight of each node.
        weights: Vec<Vec<f64>>,
    },
}

impl Measurements {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Values => "values",
            Self::Means { .. } => "means",
            Self::Cosines { .. } => "cosines",
            Self::Sums { .. } => "sums",
        }
    }
}

/// Lower bounds on the Gelfand width and on the sampling number.
#[derive(Clone, Copy)]
pub(super) struct LowerBounds {
    pub gelfand: f64,
    pub sampling: f64,
}

impl LowerBounds {
    /// The better of each.
    pub fn or(self, other: Self) -> Self {
        Self { gelfand: self.gelfand.max(other.gelfand), sampling: self.sampling.max(other.sampling) }
    }

    pub fn both(bound: f64) -> Self {
        Self { gelfand: bound, sampling: bound }
    }
}
