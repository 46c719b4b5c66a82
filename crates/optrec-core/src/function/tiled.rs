//! Functions that blend local parts by a partition of unity on the boxes of a [`Cover`].

use std::sync::OnceLock;

use super::quartic::Quartic;
use super::{Function, Variation, Within};
use crate::data::{Array, Sites};
use crate::kernel::Kernel;
use crate::kernel::far_field::FarField;
use crate::kernel::sum::{KernelSum, NormAndRounding};
use crate::kernel::trend::Polynomial;
use crate::spatial::cover::{Cover, sites_of};

/// A blend of many small sums of one kernel, kept in a few long arrays, plus perhaps one sum that holds everywhere.
#[derive(Debug, Clone, PartialEq)]
pub struct Tiled {
    pub kernel: Kernel,
    pub base: Option<KernelSum>,
    pub cover: Cover,
    /// The centres that the tiles draw on.
    pub centres: Sites,
    /// Tile after tile, the place of each of its centres and its weight.
    pub members: Array,
    pub weights: Array,
    /// Where each tile starts in those two, and where the last one ends.
    pub starts: Array,
    /// Tile after tile, its polynomial's constant, origin and slopes.
    pub polynomials: Array,
    /// Tile after tile, the numbers of a quartic that adds to its sum; or none at all.
    pub quartics: Array,
}

impl Tiled {
    /// The kernel sum of one tile.
    pub fn sum(&self, tile: usize) -> KernelSum {
        let (terms, dimension) = (self.starts[tile] as usize..self.starts[tile + 1] as usize, self.centres.dimension());
        let polynomial = &self.polynomials[tile * (1 + 2 * dimension)..][..1 + 2 * dimension];
        let (origin, slopes) = polynomial[1..].split_at(dimension);
        KernelSum {
            kernel: self.kernel.clone(),
            centres: self.centres.select(self.members[terms.clone()].iter().map(|&place| place as usize)),
            weights: self.weights[terms].to_vec().into(),
            polynomial: Polynomial { origin: origin.to_vec(), constant: polynomial[0], slopes: slopes.to_vec() },
        }
    }

    fn quartic(&self, tile: usize) -> Option<Quartic> {
        self.quartics.as_chunks().0.get(tile).map(Quartic::from_numbers)
    }

    /// The values of one tile, given its sum.
    fn values_of(&self, tile: usize, sum: &KernelSum, sites: &Sites) -> Vec<f64> {
        let mut values =
            if FarField::suits(sum, sites, false) { FarField::new(sum).values(sites) } else { sum.values(sites) };
        if let Some(quartic) = self.quartic(tile) {
            values.iter_mut().zip(sites.iter()).for_each(|(value, site)| *value += quartic.value(site));
        }
        values
    }

    /// The same function times a number.
    pub fn times(self, factor: f64) -> Self {
        let dimension = self.centres.dimension();
        let is_origin = |k: usize| (1..=dimension).contains(&(k % (1 + 2 * dimension)));
        let polynomials =
            self.polynomials.iter().enumerate().map(|(k, x)| if is_origin(k) { *x } else { factor * x }).collect();
        let weights = self.weights.iter().map(|weight| factor * weight).collect();
        let quartics = (0..self.cover.count()).filter_map(|tile| self.quartic(tile)).flat_map(|quartic| {
            Quartic { coefficients: quartic.coefficients.map(|coefficient| factor * coefficient), ..quartic }.numbers()
        });
        let quartics = quartics.collect();
        Self { base: self.base.map(|base| base.times(factor)), weights, polynomials, quartics, ..self }
    }

    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        let values =
            self.cover.blend(sites, |tile, shares| self.values_of(tile, &self.sum(tile), &sites_of(shares, sites)));
        self.with_base(values, |base| base.values(sites))
    }

    pub fn gradients(&self, sites: &Sites) -> Vec<f64> {
        let slopes = self.cover.gradients(sites, |tile, sites| {
            let sum = self.sum(tile);
            let mut slopes = sum.gradients(sites);
            if let Some(quartic) = self.quartic(tile) {
                slopes.iter_mut().enumerate().for_each(|(k, slope)| *slope += quartic.slope(sites.get(k / 2), k % 2));
            }
            [self.values_of(tile, &sum, sites), slopes]
        });
        self.with_base(slopes, |base| base.gradients(sites))
    }

    fn with_base(&self, mut numbers: Vec<f64>, of: impl Fn(&KernelSum) -> Vec<f64>) -> Vec<f64> {
        numbers.iter_mut().zip(self.base.iter().flat_map(of)).for_each(|(number, base)| *number += base);
        numbers
    }

    pub fn variation(&self) -> Variation<'_> {
        let (sizes, base_size) = (vec![OnceLock::new(); self.cover.count()], OnceLock::new());
        let error = |sum: &KernelSum, size: &OnceLock<NormAndRounding>, cell: &[[f64; 2]]| {
            size.get_or_init(|| optrec_dense::serially(|| sum.norm_and_rounding()))
                .interpolation_error(&sum.kernel, cell)
        };
        Box::new(move |cell| {
            let tiles = self.cover.range(cell, |tile, cell| {
                let (sum, quartic) =
                    (self.sum(tile), self.quartic(tile).map_or(0.0, |quartic| quartic.interpolation_error(cell)));
                let near = Within::Near((error(&sum, &sizes[tile], cell) + quartic).next_up());
                near.range_in(cell, |corners| self.values_of(tile, &sum, corners))
            });
            let Some(base) = &self.base else { return Within::Range(tiles) };
            Within::Range(
                tiles + Within::Near(error(base, &base_size, cell)).range_in(cell, |corners| base.values(corners)),
            )
        })
    }
}

/// A blend of a few functions of any kind, each fitted on its own to a region of the data.
#[derive(Debug, Clone, PartialEq)]
pub struct Blend {
    pub cover: Cover,
    pub parts: Vec<Function>,
}

impl Blend {
    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        self.cover.blend(sites, |part, shares| self.parts[part].values(&sites_of(shares, sites)))
    }

    pub fn gradients(&self, sites: &Sites) -> Vec<f64> {
        self.cover.gradients(sites, |part, sites| [self.parts[part].values(sites), self.parts[part].gradients(sites)])
    }

    pub fn variation(&self) -> Variation<'_> {
        let ranges = Vec::from_iter(self.parts.iter().map(Function::ranges));
        Box::new(move |cell| Within::Range(self.cover.range(cell, |part, cell| ranges[part](cell))))
    }
}
