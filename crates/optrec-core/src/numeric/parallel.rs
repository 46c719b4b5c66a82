//! Parallel loops whose results do not depend on the number of threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use optrec_dense::{is_serial, memory, serially};
use rayon::prelude::*;

use crate::Result;

/// Maps the items in order. Loops and linear algebra inside `work` stay on their thread, unless there is only one item.
pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let slots = memory::collected(items.into_iter().map(|item| Mutex::new((Some(item), None))));
    each(slots.len(), &|place| {
        let (item, result) = &mut *slots[place].lock().unwrap_or_else(PoisonError::into_inner);
        *result = item.take().map(&work);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}

/// As [`map`], for work that can fail. The error is that of the first item that does.
pub fn try_map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    map(items, work).into_iter().collect()
}

/// It has no type parameter, so that rayon's loop is compiled once and not for each of a hundred callers.
#[inline(never)]
fn each(count: usize, work: &(dyn Fn(usize) + Sync)) {
    if count <= 1 || is_serial() {
        (0..count).for_each(work);
    } else {
        (0..count).into_par_iter().with_max_len(1).for_each(|place| serially(|| work(place)));
    }
}

/// Maps `0..count` in order, for work so light that the time goes to first touching the memory of the results.
pub fn fill<R: Send>(count: usize, work: impl Fn(usize) -> R + Sync + Send) -> Vec<R> {
    // The fewest items for a thread: with fewer, handing them over would cost as much as the work.
    const SHARE: usize = 1 << 14;
    memory::claim::<R>(count);
    if count < 2 * SHARE || is_serial() {
        (0..count).map(work).collect()
    } else {
        (0..count).into_par_iter().with_min_len(SHARE).map(work).collect()
    }
}

/// Cuts `0..count` into consecutive ranges of `size`, the last perhaps shorter.
#[inline]
pub fn ranges(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(size).map(move |start| start..count.min(start + size))
}

/// Maps `0..count` in order, `size` at a time.
pub fn map_indices<R: Send>(count: usize, size: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    // The parts are all there before they are joined.
    memory::claim::<[R; 2]>(count);
    let mut results = Vec::with_capacity(count);
    for part in map(ranges(count, size), |range| Vec::from_iter(range.map(&work))) {
        results.extend(part);
    }
    results
}

/// As [`map_indices`], for work that can fail.
pub fn try_map_indices<R: Send>(count: usize, size: usize, work: impl Fn(usize) -> Result<R> + Sync) -> Result<Vec<R>> {
    map_indices(count, size, work).into_iter().collect()
}
