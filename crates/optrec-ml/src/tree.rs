//! Grows one regression tree.
//!
//! A node tries a random cut along every axis, as extremely randomised trees do (Geurts, Ernst and Wehenkel, 2006). That takes
//! one comparison of vectors for each row, where histograms take a load and a store for each cell, and it is why these trees
//! are not a library's. Some nodes then move their cut to the best place along the axis that won.

use std::hint::select_unpredictable;

use optrec_core::numeric::simd::vectorised;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use crate::bins::{Binned, Column, LANES, Lanes, RUNS};

/// In rows: the lightest leaf, and what draws a leaf's value towards 0.
const LIGHTEST: f32 = 3.0;
const PRIOR: f32 = 3.0;

#[derive(Debug, Clone, Copy)]
pub enum Node {
    Leaf(f32),
    /// Bins up to `cut` go to the next node.
    Split {
        axis: u16,
        cut: u16,
    },
}

/// The weighted residuals of some rows, and their weights.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub residual: f32,
    pub weight: f32,
}

impl Sums {
    fn plus(self, sign: f32, other: Self) -> Self {
        Self { residual: self.residual + sign * other.residual, weight: self.weight + sign * other.weight }
    }

    /// The squares that these and the rest of a total explain apart, or 0 if either is too light.
    #[inline(always)]
    fn score(self, total: Self) -> f32 {
        let (residual, weight) = (total.residual - self.residual, total.weight - self.weight);
        let score = self.residual * self.residual / (self.weight + PRIOR) + residual * residual / (weight + PRIOR);
        if (self.weight >= LIGHTEST) & (weight >= LIGHTEST) { score } else { 0.0 }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub row: u32,
    pub sums: Sums,
}

/// Some items, and room for as many.
pub struct Stretch<'a, T>(pub &'a mut [T], pub &'a mut [T]);

impl<T: Copy> Stretch<'_, T> {
    /// Those that pass a test, and the others. It takes no branch.
    fn parted(self, test: impl Fn(T) -> bool) -> [Self; 2] {
        let (Self(items, room), mut front) = (self, 0);
        let mut back = items.len();
        for &item in &*items {
            let passes = test(item);
            room[select_unpredictable(passes, front, back - 1)] = item;
            (front, back) = (front + usize::from(passes), back - usize::from(!passes));
        }
        let ((left, right), (left_room, right_room)) = (room.split_at_mut(front), items.split_at_mut(front));
        [Self(left, left_room), Self(right, right_room)]
    }
}

#[derive(Clone, Copy, Default)]
struct Split {
    score: f32,
    axis: usize,
    cut: usize,
    left: Sums,
}

pub struct Grower<'a> {
    pub binned: &'a Binned,
    /// The chance that a node moves its cut to the best place.
    pub exactness: f64,
    /// The share of its rows' mean that a leaf takes.
    pub rate: f32,
    /// What a split must explain, once it has fewer levels below it than the second number.
    pub price: (f32, usize),
    pub rng: &'a mut ChaCha8Rng,
    pub nodes: &'a mut Vec<Node>,
    /// The residual of every row, from which its leaf is taken.
    pub residuals: &'a mut [f32],
    /// What the splits along each axis have explained.
    pub gains: &'a mut [f64],
}

impl Grower<'_> {
    /// Grows a subtree of up to `depth` levels, and at least one, on some entries. The `others` only follow them down.
    pub fn grow(&mut self, entries: Stretch<Entry>, others: Stretch<u32>, total: Sums, depth: usize) {
        let split = (total.weight >= 2.0 * LIGHTEST).then(|| self.split(entries.0, total));
        let own = total.residual.powi(2) / (total.weight + PRIOR);
        let is_worth_it = |split: &Split| depth > self.price.1 || split.score > own + self.price.0;
        let Some(Split { axis, cut, left, score }) = split.flatten().filter(is_worth_it) else {
            let value = self.value(total);
            let rows = entries.0.iter().map(|entry| &entry.row).chain(&*others.0);
            rows.for_each(|&row| self.residuals[row as usize] -= value);
            return self.nodes.push(Node::Leaf(value));
        };
        let (bins, cut) = (&self.binned.columns[axis].bins, cut as u16);
        self.gains[axis] += f64::from(score - own);
        self.nodes.push(Node::Split { axis: axis as u16, cut });
        if depth == 1 {
            let values = [total.plus(-1.0, left), left].map(|sums| self.value(sums));
            let rows = entries.0.iter().map(|entry| &entry.row).chain(&*others.0);
            rows.for_each(|&row| self.residuals[row as usize] -= values[usize::from(bins[row as usize] <= cut)]);
            return self.nodes.extend([Node::Leaf(values[1]), Node::Leaf(values[0])]);
        }
        let [low, high] = entries.parted(|entry| bins[entry.row as usize] <= cut);
        let [lower, higher] = others.parted(|row| bins[row as usize] <= cut);
        self.grow(low, lower, left, depth - 1);
        self.grow(high, higher, total.plus(-1.0, left), depth - 1);
    }

    fn value(&self, sums: Sums) -> f32 {
        self.rate * sums.residual / (sums.weight + PRIOR)
    }

    fn split(&mut self, entries: &[Entry], total: Sums) -> Option<Split> {
        let (Binned { columns, lanes }, mut best) = (self.binned, Split::default());
        for (set, Lanes { runs, lasts }) in lanes.iter().enumerate().filter(|_| !entries.is_empty()) {
            // Each cut lies midway between two of the node's rows.
            let mut cuts = [0; LANES];
            for (part, cuts) in cuts.chunks_mut(columns.len()).enumerate() {
                let [a, b] = [(); 2]
                    .map(|()| &runs[entries[self.rng.random_range(0..entries.len() as u32) as usize].row as usize]);
                (part * columns.len()..).zip(cuts).for_each(|(k, cut)| *cut = a[k].midpoint(b[k]).min(lasts[k]).into());
            }
            let [residuals, weights, scores] = try_cuts(entries, runs, cuts, total);
            for lane in 0..LANES {
                if scores[lane] > best.score {
                    let (axis, left) = (
                        (set * LANES + lane) % columns.len(),
                        Sums { residual: residuals[lane], weight: weights[lane] },
                    );
                    best = Split {
                        score: scores[lane],
                        axis,
                        cut: ((cuts[lane] as usize + 1) << columns[axis].shift) - 1,
                        left,
                    };
                }
            }
        }
        let column = &columns[best.axis];
        if best.score > 0.0 && column.cuts.len() > 1 && self.rng.random_bool(self.exactness) {
            best = refined(best, entries, column, total);
        }
        Some(best).filter(|best| best.score > 0.0 && best.cut < column.cuts.len())
    }
}

/// For each lane, the residuals and the weights up to its cut, and their score.
fn try_cuts(entries: &[Entry], runs: &[[u8; LANES]], cuts: [i32; LANES], total: Sums) -> [[f32; LANES]; 3] {
    vectorised!({
        let [mut residuals, mut weights, mut scores] = [[0.0; LANES]; 3];
        for &Entry { row, sums: Sums { residual, weight } } in entries {
            let runs = &runs[row as usize];
            for lane in 0..LANES {
                let is_left = i32::from(runs[lane]) <= cuts[lane];
                residuals[lane] += if is_left { residual } else { 0.0 };
                weights[lane] += if is_left { weight } else { 0.0 };
            }
        }
        for lane in 0..LANES {
            scores[lane] = Sums { residual: residuals[lane], weight: weights[lane] }.score(total);
        }
        [residuals, weights, scores]
    })
}

/// The best of a split and the others along its axis: after each run, and then after each bin of the two runs about the best.
fn refined(mut best: Split, entries: &[Entry], Column { cuts, bins, shift }: &Column, total: Sums) -> Split {
    let scan = |best: &mut Split, histogram: &[Sums], mut left: Sums, cut: &dyn Fn(usize) -> usize| {
        for (place, bin) in histogram.iter().enumerate().filter(|(_, bin)| bin.weight > 0.0) {
            left = left.plus(1.0, *bin);
            if left.score(total) > best.score && cut(place) < cuts.len() {
                *best = Split { score: left.score(total), cut: cut(place), left, ..*best };
            }
        }
    };
    let mut runs = [Sums::default(); RUNS];
    for entry in entries {
        let run = &mut runs[usize::from((bins[entry.row as usize] >> shift) as u8)];
        *run = run.plus(1.0, entry.sums);
    }
    scan(&mut best, &runs[..=cuts.len() >> shift], Sums::default(), &|run| ((run + 1) << shift) - 1);
    if *shift > 0 && entries.len() > RUNS {
        let (run, mut near) = (best.cut >> shift, vec![Sums::default(); 2 << shift]);
        for entry in entries {
            if let Some(bin) = near.get_mut(usize::from(bins[entry.row as usize]).wrapping_sub(run << shift)) {
                *bin = bin.plus(1.0, entry.sums);
            }
        }
        let before = best.left.plus(-1.0, runs[run]);
        scan(&mut best, &near, before, &|bin| (run << shift) + bin);
    }
    best
}
