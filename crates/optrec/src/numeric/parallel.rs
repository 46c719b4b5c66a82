//! Parallel loops whose results do not depend on the number of threads.

use std::ops::Range;

use optrec_dense::{is_serial, serially};
use rayon::prelude::*;

/// Maps the items in order. Loops and linear algebra inside `work` stay on their thread, unless there is only one item.
pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let items = Vec::from_iter(items);
    if items.len() <= 1 || is_serial() {
        items.into_iter().map(work).collect()
    } else {
        items.into_par_iter().with_max_len(1).map(|item| serially(|| work(item))).collect()
    }
}

/// Cuts `0..count` into consecutive ranges of `size`, the last perhaps shorter.
pub fn ranges(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(size).map(move |start| start..count.min(start + size))
}

/// Maps `0..count` in order, `size` at a time.
pub fn map_indices<R: Send>(count: usize, size: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    map(ranges(count, size), |range| Vec::from_iter(range.map(&work))).into_iter().flatten().collect()
}
