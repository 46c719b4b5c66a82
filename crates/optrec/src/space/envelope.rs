//! The highest and lowest functions with a Hölder constant K that pass under some ceilings and over some floors:
//!
//! ```text
//! U(x) = minᵢ (ceilingᵢ + K·|x − xᵢ|^α)      V(x) = maxᵢ (floorᵢ − K·|x − xᵢ|^α)
//! ```
//!
//! One search of a k-d tree finds both, passing over every box whose extreme value is too far away to matter.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::numeric::elementary::power;
use crate::numeric::rounding::{self, Enclosure, above};
use crate::numeric::simd::vectorised;
use crate::numeric::tree::{Tree, outside};
use crate::{Array, Sites};

/// Sites in a leaf: a few vector registers' worth.
const LEAF: usize = 32;

/// Which function.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    Low,
    Middle,
    High,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Envelope {
    pub sites: Sites,
    pub floors: Array,
    pub ceilings: Array,
    pub constant: f64,
    pub exponent: f64,
    pub side: Side,
    /// A bound on the size of U and V, if they are cut off at one.
    pub cap: Option<f64>,
    #[serde(skip)]
    cones: OnceLock<Arc<Cones>>,
}

impl PartialEq for Envelope {
    fn eq(&self, other: &Self) -> bool {
        let parts =
            |e: &Self| (e.sites.clone(), e.floors.clone(), e.ceilings.clone(), e.constant, e.exponent, e.side, e.cap);
        parts(self) == parts(other)
    }
}

impl Envelope {
    /// The function midway between U and V.
    pub fn new(sites: Sites, [floors, ceilings]: [Array; 2], constant: f64, exponent: f64) -> Self {
        Self { sites, floors, ceilings, constant, exponent, side: Side::Middle, cap: None, cones: OnceLock::new() }
    }

    pub fn cones(&self) -> Search<'_> {
        let cones =
            self.cones.get_or_init(|| Arc::new(Cones::new(Cones::tree(&self.sites), &self.floors, &self.ceilings)));
        cones.search(self.constant, self.exponent)
    }

    /// The value where the search found these ends.
    pub fn value(&self, ends: [End; 2]) -> f64 {
        self.pick(ends.map(|end| end.value))
    }

    fn pick(&self, ends: [f64; 2]) -> f64 {
        let [low, high] = ends.map(|end| self.cap.map_or(end, |cap| end.min(cap).max(-cap)));
        match self.side {
            Side::Low => low,
            Side::Middle => low.midpoint(high),
            Side::High => high,
        }
    }

    /// The slope along each axis; that of a cone is taken as 0 at its tip.
    pub fn gradient(&self, site: &[f64]) -> Vec<f64> {
        let mut gradient = vec![0.0; site.len()];
        let shares = match self.side {
            Side::Low => [-1.0, 0.0],
            Side::Middle => [-0.5, 0.5],
            Side::High => [0.0, 1.0],
        };
        for (end, share) in self.cones().ends(site).into_iter().zip(shares) {
            let tip = self.sites.get(end.site);
            let length = distance(tip, site);
            if length > 0.0 && self.cap.is_none_or(|cap| end.value.abs() < cap) {
                let steepness = share * self.constant * self.exponent * length.powf(self.exponent - 1.0);
                gradient
                    .iter_mut()
                    .zip(site.iter().zip(tip))
                    .for_each(|(slope, (x, tip))| *slope += steepness * (x - tip) / length);
            }
        }
        gradient
    }

    /// Bounds on V from below and U from above throughout a box, which may be a point. Rounding is allowed for.
    pub fn outer(&self, cell: &[[f64; 2]], ends: [End; 2]) -> Enclosure {
        let rise = |end: End| {
            let offsets =
                cell.iter().zip(self.sites.get(end.site)).map(|([low, high], x)| (low - x).abs().max((high - x).abs()));
            if offsets.clone().all(|offset| offset == 0.0) { 0.0 } else { self.rise(rounding::length(offsets)) }
        };
        let low = Enclosure::exact(self.floors[ends[0].site]).widen(rise(ends[0])).low;
        let high = Enclosure::exact(self.ceilings[ends[1].site]).widen(rise(ends[1])).high;
        let cap = self.cap.unwrap_or(f64::INFINITY);
        Enclosure { low: low.max(-cap), high: high.min(cap) }
    }

    /// An upper bound on K·length^α.
    fn rise(&self, length: f64) -> f64 {
        above(self.constant * if self.exponent == 1.0 { length } else { length.powf(self.exponent) }, 8)
    }

    /// The range of the function over a box.
    pub fn range(&self, cell: &[[f64; 2]]) -> Enclosure {
        let cones = self.cones();
        let outer = self.outer(cell, cones.ends(&Vec::from_iter(cell.iter().map(|[low, high]| low.midpoint(*high)))));
        // No point of the box is nearer to a site than the box is.
        let [low, high] = cones.ends_from(cell).map(|end| end.value);
        let rounding = 1e-12 * (outer.magnitude() + self.rise(cell.iter().map(|[low, high]| high - low).sum()));
        Enclosure { low: self.pick([outer.low, high]), high: self.pick([low, outer.high]) }.widen(rounding)
    }

    pub fn is_sound(&self, dimension: usize) -> bool {
        let count = self.sites.len();
        self.sites.dimension() == dimension && count > 0 && [self.floors.len(), self.ceilings.len()] == [count; 2]
    }
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

/// The value of V or U, and the site whose cone gives it.
#[derive(Debug, Clone, Copy)]
pub struct End {
    pub value: f64,
    pub site: usize,
}

/// Floors and ceilings in a tree.
#[derive(Debug)]
pub struct Cones {
    tree: Arc<Tree>,
    /// For each leaf, rows of `LEAF` numbers: minus the floors, the ceilings, then each coordinate.
    leaves: Vec<[f64; LEAF]>,
    /// For each node, the least of minus its floors and of its ceilings, and where its rows start if it is a leaf.
    nodes: Vec<([f64; 2], usize)>,
}

impl Cones {
    pub fn tree(sites: &Sites) -> Arc<Tree> {
        Arc::new(Tree::new(sites, &vec![1.0; sites.dimension()], LEAF))
    }

    pub fn new(tree: Arc<Tree>, floors: &[f64], ceilings: &[f64]) -> Self {
        let (mut leaves, mut nodes) = (Vec::new(), vec![([0.0; 2], 0); tree.nodes().len()]);
        for (index, node) in tree.nodes().iter().enumerate().rev() {
            if node.second > 0 {
                nodes[index].0 = [0, 1].map(|side| f64::min(nodes[index + 1].0[side], nodes[node.second].0[side]));
                continue;
            }
            // A short leaf repeats its last site.
            let point = |lane: usize| (node.points.start + lane).min(node.points.end - 1);
            let heights: [[f64; LEAF]; 2] = [(floors, -1.0), (ceilings, 1.0)]
                .map(|(heights, sign)| std::array::from_fn(|lane| sign * heights[tree.order()[point(lane)]]));
            nodes[index] = (heights.map(|row| row.into_iter().fold(f64::INFINITY, f64::min)), leaves.len());
            leaves.extend(heights);
            leaves.extend(
                (0..tree.sites().dimension())
                    .map(|axis| std::array::from_fn(|lane| tree.sites().get(point(lane))[axis])),
            );
        }
        Self { tree, leaves, nodes }
    }

    pub fn search(&self, constant: f64, exponent: f64) -> Search<'_> {
        Search { cones: self, constant, exponent }
    }
}

/// Cones of one steepness.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    cones: &'a Cones,
    constant: f64,
    exponent: f64,
}

impl Search<'_> {
    /// V and U at a site.
    pub fn ends(self, site: &[f64]) -> [End; 2] {
        self.beyond(site, [f64::NEG_INFINITY, f64::INFINITY])
    }

    /// V where it is above the first of these values and U where it is below the second; otherwise those values.
    pub fn beyond(self, site: &[f64], limits: [f64; 2]) -> [End; 2] {
        vectorised!(self.run(site, site, limits))
    }

    /// The same with distances taken from a box: the most that V and the least that U can be in it.
    fn ends_from(self, cell: &[[f64; 2]]) -> [End; 2] {
        let [lows, highs] = [0, 1].map(|end| Vec::from_iter(cell.iter().map(|side| side[end])));
        vectorised!(self.run(&lows, &highs, [f64::NEG_INFINITY, f64::INFINITY]))
    }

    #[inline(always)]
    fn rise(self, square: f64) -> f64 {
        self.constant * if self.exponent == 1.0 { square.sqrt() } else { holder(square, self.exponent) }
    }

    #[inline(always)]
    fn run(self, lows: &[f64], highs: &[f64], limits: [f64; 2]) -> [End; 2] {
        let Cones { tree, leaves, nodes } = self.cones;
        let (mut best, mut places) = ([-limits[0], limits[1]], [0; 2]);
        let (mut waiting, mut count) = ([(0, 0.0); 64], 1);
        while count > 0 {
            count -= 1;
            let (node, rise) = waiting[count];
            let ((least, start), second) = (nodes[node], tree.nodes()[node].second);
            if least[0] + rise >= best[0] && least[1] + rise >= best[1] {
                continue;
            }
            if second > 0 {
                let a = (node + 1, self.rise(tree.gap(node + 1, lows, highs)));
                let b = (second, self.rise(tree.gap(second, lows, highs)));
                (waiting[count], waiting[count + 1]) = if a.1 < b.1 { (b, a) } else { (a, b) };
                count += 2;
                continue;
            }
            let mut rises = [0.0; LEAF];
            for ((row, &low), &high) in leaves[start + 2..].iter().zip(lows).zip(highs) {
                for lane in 0..LEAF {
                    let offset = outside(row[lane] - high, low - row[lane]);
                    rises[lane] = offset.mul_add(offset, rises[lane]);
                }
            }
            if self.exponent == 1.0 {
                for rise in &mut rises {
                    *rise = self.constant * rise.sqrt();
                }
            } else {
                for rise in &mut rises {
                    *rise = self.constant * holder(*rise, self.exponent);
                }
            }
            for side in 0..2 {
                let (heights, mut better) = (&leaves[start + side], 0u32);
                for lane in 0..LEAF {
                    better |= u32::from(heights[lane] + rises[lane] < best[side]) << lane;
                }
                while better != 0 {
                    let lane = better.trailing_zeros() as usize % LEAF;
                    better &= better - 1;
                    if heights[lane] + rises[lane] < best[side] {
                        (best[side], places[side]) =
                            (heights[lane] + rises[lane], tree.nodes()[node].points.start + lane);
                    }
                }
            }
        }
        [End { value: -best[0], site: tree.order()[places[0]] }, End { value: best[1], site: tree.order()[places[1]] }]
    }
}

#[inline(always)]
fn holder(square: f64, exponent: f64) -> f64 {
    if square > 0.0 { power(square + f64::MIN_POSITIVE, exponent / 2.0) } else { 0.0 }
}
