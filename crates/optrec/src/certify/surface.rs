//! What norms are taken of: proved bounds and functions, each known at sites and throughout cells.

use optrec_core::Result;
use optrec_core::data::Sites;
use optrec_core::function::{Function, Variation, Within};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_prove::prover::Prover;

/// A function or a pair of bounds over the domain.
pub trait Surface: Sync {
    fn at(&self, sites: &Sites) -> Result<Vec<Enclosure>>;

    fn within(&self, cell: &[[f64; 2]]) -> Within;
}

/// The proved bounds, as a surface.
pub struct Bands<'a>(pub &'a dyn Prover);

impl Surface for Bands<'_> {
    fn at(&self, sites: &Sites) -> Result<Vec<Enclosure>> {
        let blocks = parallel::ranges(sites.len(), self.0.block_size());
        let bands = parallel::try_map(blocks, |block| self.0.bands(&sites.select(block)))?;
        Ok(bands.into_iter().flatten().map(|band| band.centre).collect())
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        self.0.within(cell)
    }
}

/// A function, as a surface.
pub struct Graph<'a> {
    function: &'a Function,
    variation: Variation<'a>,
}

impl<'a> Graph<'a> {
    pub fn of(function: &'a Function) -> Self {
        Self { function, variation: function.variation() }
    }

    /// Its value at a site, with room for rounding.
    pub fn at_point(&self, site: &[f64]) -> Enclosure {
        match self.within(&Vec::from_iter(site.iter().map(|&x| [x, x]))) {
            Within::Range(range) => range,
            Within::Near(slack) => {
                Enclosure::exact(self.function.values(&Sites::from_flat(site.len(), site.to_vec()))[0]).widen(slack)
            }
        }
    }
}

impl Surface for Graph<'_> {
    fn at(&self, sites: &Sites) -> Result<Vec<Enclosure>> {
        Ok(self.function.values(sites).into_iter().map(Enclosure::exact).collect())
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        (self.variation)(cell)
    }
}

/// What stands for a second surface where only the first counts.
pub struct Unknown;

impl Surface for Unknown {
    fn at(&self, sites: &Sites) -> Result<Vec<Enclosure>> {
        Ok(vec![Enclosure::WHOLE; sites.len()])
    }

    fn within(&self, _: &[[f64; 2]]) -> Within {
        Within::Range(Enclosure::WHOLE)
    }
}
