//! Shallow networks: c₀ + Σ cⱼ·φ(Aⱼ·z + bⱼ), where z is the site once centred and scaled.

mod term;

use optrec_dense::Matrix;

use super::Within;
use crate::data::{Array, Sites};
use crate::numeric::parallel;
use crate::numeric::rounding::{self, Enclosure, UNIT, above};
use crate::numeric::simd::add_scaled;
use crate::spec::Terms;

/// Rows that are evaluated together: enough to fill the vectors, and few enough to stay in the cache.
pub const BLOCK: usize = 256;
/// No row outweighs a typical one by more than this, or the equations would lose the others.
pub const HEAVIEST: f64 = 1e6;

/// The map z = (x − centre)/scale along each input.
#[derive(Debug, Clone, PartialEq)]
pub struct Chart {
    pub centre: Vec<f64>,
    pub scales: Vec<f64>,
}

impl Chart {
    pub fn coordinate(&self, site: &[f64], axis: usize) -> f64 {
        (site[axis] - self.centre[axis]) / self.scales[axis]
    }

    pub fn map(&self, sites: &Sites) -> Sites {
        let all = sites.iter().flat_map(|site| (0..site.len()).map(|axis| self.coordinate(site, axis)));
        Sites::from_flat(sites.dimension(), all.collect())
    }

    /// These rows, with a column for each input.
    pub fn block(&self, sites: &Sites, rows: &[usize]) -> Matrix {
        Matrix::from_fn(rows.len(), sites.dimension(), |i, axis| self.coordinate(sites.get(rows[i]), axis))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct NetworkSum {
    pub terms: Terms,
    pub chart: Chart,
    /// The parameters of each term in turn.
    pub inner: Array,
    pub outer: Array,
    pub constant: f64,
    /// Values are cut off at this size.
    pub cap: Option<f64>,
}

impl NetworkSum {
    fn each_term(&self) -> impl Iterator<Item = (&[f64], f64)> {
        self.inner.chunks(self.terms.size(self.chart.centre.len())).zip(self.outer.iter().copied())
    }

    /// The uncut values on a block. `with_slopes` is shown each term's parameters, outer weight and slopes.
    fn sum(&self, block: &Matrix, mut with_slopes: impl FnMut(&[f64], f64, &Matrix)) -> Vec<f64> {
        let (mut sums, mut values) = (vec![0.0; block.height()], vec![0.0; block.height()]);
        let mut slopes = Matrix::zeros(block.height(), self.terms.arms(block.width()));
        for (inner, outer) in self.each_term() {
            self.terms.evaluate(inner, block, &mut values, &mut slopes);
            add_scaled(&mut sums, outer, &values);
            with_slopes(inner, outer, &slopes);
        }
        sums.iter().map(|sum| sum + self.constant).collect()
    }

    fn by_block(&self, sites: &Sites, work: impl Fn(Matrix) -> Vec<f64> + Sync) -> Vec<f64> {
        parallel::map(parallel::ranges(sites.len(), BLOCK), |rows| work(self.chart.block(sites, &Vec::from_iter(rows))))
            .concat()
    }

    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        let cap = self.cap.unwrap_or(f64::INFINITY);
        self.by_block(sites, |block| self.sum(&block, |_, _, _| {}).iter().map(|sum| sum.clamp(-cap, cap)).collect())
    }

    pub fn gradients(&self, sites: &Sites) -> Vec<f64> {
        let (dimension, cap) = (sites.dimension(), self.cap.unwrap_or(f64::INFINITY));
        self.by_block(sites, |block| {
            let mut gradients = Matrix::zeros(block.height(), dimension);
            let sums = self.sum(&block, |inner, outer, slopes| {
                self.terms.entries(dimension, |arm, axis, k| {
                    add_scaled(gradients.column_mut(axis), outer * inner[k], slopes.column(arm));
                });
            });
            let slope = |row: usize, axis: usize| {
                if sums[row].abs() > cap { 0.0 } else { gradients[(row, axis)] / self.chart.scales[axis] }
            };
            (0..block.height() * dimension).map(|k| slope(k / dimension, k % dimension)).collect()
        })
    }

    /// For each term, the rows of [A, b] for sites that are not centred or scaled.
    pub fn maps(&self) -> Vec<Vec<f64>> {
        let Chart { centre, scales } = &self.chart;
        let (size, arms) = (centre.len() + 1, self.terms.arms(centre.len()));
        let map = |(inner, _): (&[f64], f64)| {
            let mut map = vec![0.0; arms * size];
            map.chunks_mut(size).zip(&inner[inner.len() - arms..]).for_each(|(row, shift)| row[size - 1] = *shift);
            self.terms.entries(size - 1, |arm, axis, k| {
                map[arm * size + axis] = inner[k] / scales[axis];
                map[arm * size + size - 1] -= inner[k] * (centre[axis] / scales[axis]);
            });
            map
        };
        self.each_term().map(map).collect()
    }

    /// An upper bound on the variation norm of a ReLU network, in the table's units.
    pub fn variation_norm(&self) -> f64 {
        let slope = |inner: &[f64]| rounding::length(inner.iter().zip(&self.chart.scales).map(|(a, scale)| a / scale));
        above(self.each_term().map(|(inner, outer)| outer.abs() * slope(inner)).sum(), self.outer.len() + 1)
    }

    /// A hinge differs from its multilinear interpolant only on a box that it crosses, and there by at most half the
    /// standard deviation of its argument over the corners. Of other terms only the cap is known.
    pub(super) fn within(&self, cell: &[[f64; 2]]) -> Within {
        if self.terms != Terms::Relu || self.cap.is_some() {
            return Within::Range(Enclosure::exact(0.0).widen(self.cap.unwrap_or(f64::INFINITY)));
        }
        let Chart { centre, scales } = &self.chart;
        let sides = Vec::from_iter((0..cell.len()).map(|k| cell[k].map(|x| (x - centre[k]) / scales[k])));
        let roundings = self.outer.len() + cell.len() + 8;
        let (mut error, mut size) = (0.0, self.constant.abs());
        for (inner, outer) in self.each_term() {
            let (mut middle, mut reach, mut extent) = (inner[cell.len()], 0.0, inner[cell.len()].abs());
            for (a, [low, high]) in inner.iter().zip(&sides) {
                middle += a * low.midpoint(*high);
                reach += a.abs() * (high - low) / 2.0;
                extent += a.abs() * low.abs().max(high.abs());
            }
            size += outer.abs() * extent;
            if middle.abs() <= reach {
                let spans = Vec::from_iter(inner.iter().zip(&sides).map(|(a, [low, high])| a * (high - low)));
                error += outer.abs() * (rounding::length(spans.into_iter()) / 4.0).min(reach - middle.abs());
            }
        }
        Within::Near(above(error + 8.0 * UNIT * roundings as f64 * size, roundings))
    }
}
