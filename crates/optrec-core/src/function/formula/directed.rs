//! The envelopes of a Hölder class whose functions also have a range, or rise along some axes:
//!
//! ```text
//! U(x) = minᵢ (ceilingᵢ + K·D(x, xᵢ))      V(x) = maxᵢ (floorᵢ − K·D(xᵢ, x))
//! ```
//!
//! D(x, y) is their modulus, which has no polygon, except that an offset against the way in which the function rises counts as 0. Both have the
//! shape and the constant. Cost: a pass over all sites for each query.

use optrec_dense::Matrix;

use crate::data::{Array, Sites};
use crate::function::envelope::{Modulus, Side};
use crate::numeric::elementary::power;
use crate::numeric::parallel;
use crate::numeric::rounding::{Enclosure, above};
use crate::numeric::simd::{largest, vectorised};
use crate::spatial::grid;
use crate::spec::ShapeConstraints;

/// Derived: a bound on the relative error of a cone's rise, which for an exponent below 1 passes through a logarithm.
const ROUNDING: f64 = 1e-12;

#[derive(Debug, Clone, PartialEq)]
pub struct Directed {
    pub sites: Sites,
    pub floors: Array,
    pub ceilings: Array,
    pub constant: f64,
    pub modulus: Modulus,
    pub constraints: ShapeConstraints,
    pub side: Side,
}

impl Directed {
    /// The function midway between the envelopes of some values, with their least constant times `factor`.
    pub fn through(sites: Sites, values: Array, constraints: ShapeConstraints, factor: f64) -> Option<Self> {
        let cones = Self {
            sites,
            floors: values.clone(),
            ceilings: values,
            constant: 0.0,
            modulus: Modulus::power(1.0),
            constraints,
            side: Side::Middle,
        };
        let constant = factor * cones.steepest().0;
        constant.is_finite().then_some(Self { constant, ..cones })
    }

    /// D(xᵢ, x) and D(x, xᵢ) for every site xᵢ, which `axes` holds input by input.
    fn reaches(&self, axes: &Matrix, site: &[f64], [down, up]: &mut [Vec<f64>; 2]) {
        let Self { modulus: Modulus { exponent, slopes, .. }, constraints, .. } = self;
        vectorised!(for (way, squares) in [(1.0, down), (-1.0, up)] {
            squares.clear();
            squares.resize(axes.height(), 0.0);
            for (axis, ((centres, x), sign)) in axes.columns().zip(site).zip(&constraints.signs).enumerate() {
                let rate = slopes.as_ref().map(|slopes| slopes[axis]);
                for (square, centre) in squares.iter_mut().zip(centres) {
                    let offset = centre - x;
                    *square +=
                        if offset * way * sign < 0.0 { 0.0 } else { offset.abs() * rate.unwrap_or(offset.abs()) };
                }
            }
            if slopes.is_some() {
                continue;
            }
            if *exponent == 1.0 {
                for square in squares {
                    *square = square.sqrt();
                }
            } else {
                for square in squares {
                    *square = if *square > 0.0 { power(*square + f64::MIN_POSITIVE, exponent / 2.0) } else { 0.0 };
                }
            }
        });
    }

    /// Gives `work` each query's row and [`Directed::reaches`].
    fn each<T: Send>(&self, sites: &Sites, work: impl Fn(usize, &[Vec<f64>; 2]) -> T + Sync) -> Vec<T> {
        let axes = Matrix::from_fn(self.sites.len(), self.sites.dimension(), |i, axis| self.sites.get(i)[axis]);

        let blocks = parallel::map(parallel::ranges(sites.len(), 1 + 100_000 / self.sites.len()), |block| {
            let mut reaches = [Vec::new(), Vec::new()];
            Vec::from_iter(block.map(|row| {
                self.reaches(&axes, sites.get(row), &mut reaches);
                work(row, &reaches)
            }))
        });
        blocks.into_iter().flatten().collect()
    }

    /// V and U at each site.
    pub fn ends(&self, sites: &Sites) -> Vec<[f64; 2]> {
        self.each(sites, |_, [down, up]| {
            let low = self.floors.iter().zip(down).map(|(floor, reach)| floor - self.constant * reach);
            let high = self.ceilings.iter().zip(up).map(|(ceiling, reach)| ceiling + self.constant * reach);
            [low.fold(f64::NEG_INFINITY, f64::max), high.fold(f64::INFINITY, f64::min)]
                .map(|end| self.constraints.range.clamp(end))
        })
    }

    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        self.ends(sites).into_iter().map(|ends| self.side.pick(ends)).collect()
    }

    /// The least constant that keeps each floor under every cone, rounded down, and the places of the floor and of the
    /// ceiling that need it. It is infinite if the shape alone excludes them.
    pub fn steepest(&self) -> (f64, [usize; 2]) {
        let each = self.each(&self.sites, |row, [_, up]| {
            let ratios = self.ceilings.iter().zip(up).map(|(ceiling, reach)| (self.floors[row] - ceiling) / reach);
            ratios
                .enumerate()
                .fold((0.0, [row; 2]), |best, (other, ratio)| if ratio > best.0 { (ratio, [row, other]) } else { best })
        });
        let (ratio, pair) = each.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        (ratio * (1.0 - ROUNDING), pair)
    }

    /// The places of a floor and of a ceiling that the shape alone sets against each other, if there are any.
    pub fn out_of_order(&self) -> Option<[usize; 2]> {
        let (ratio, pair @ [a, b]) = self.steepest();
        let mut axes = self.sites.get(a).iter().zip(self.sites.get(b)).zip(&self.constraints.signs);
        // A distance can also vanish by underflow.
        (ratio.is_infinite() && axes.all(|((a, b), sign)| a == b || sign * (b - a) > 0.0)).then_some(pair)
    }

    /// The ranges of V and of U, given their computed values at a site, within a distance of it.
    pub fn around(&self, distance: f64) -> impl Fn([f64; 2]) -> [Enclosure; 2] {
        let (size, range) = (largest(&self.floors).max(largest(&self.ceilings)), self.constraints.range);
        let drift = above(self.constant * (distance + 1e-150).powf(self.modulus.exponent), 8);
        move |ends| {
            ends.map(|end| {
                let Enclosure { low, high } = Enclosure::exact(end).widen(drift + ROUNDING * (size + end.abs()));
                Enclosure { low: range.clamp(low), high: range.clamp(high) }
            })
        }
    }

    /// The ranges of V and of U throughout a box.
    pub fn ranges(&self, cell: &[[f64; 2]]) -> [Enclosure; 2] {
        let (centre, reaches) = grid::centre_and_reaches(cell);
        self.around(self.modulus.length(reaches.into_iter()))(self.ends(&Sites::from_flat(cell.len(), centre))[0])
    }

    /// The range of the function throughout a box.
    pub fn range(&self, cell: &[[f64; 2]]) -> Enclosure {
        let [low, high] = self.ranges(cell);
        Enclosure { low: self.side.pick([low.low, high.low]), high: self.side.pick([low.high, high.high]) }
    }
}
