//! Refuses work that does not fit in memory, where the allocator would abort or the system would kill the process.
//!
//! Whatever is about to allocate a size that grows with the problem calls [`claim`] first. A shortage unwinds, through
//! parallel loops too, to the [`catching`] around the work, so that no function between the two has to pass it on.
//! Any other allocation that fails gives the same [`Shortage`] to a last resort, which cannot free what the work holds.

mod allocator;

use std::any::Any;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

pub use allocator::{Allocator, set_last_resort};
use sysinfo::{MemoryRefreshKind, System};

/// Smaller sizes are not checked, since that costs a few microseconds.
const LEAST_CHECKED: usize = 1 << 20;
/// Room that is kept for what is not checked.
const MARGIN: usize = 32 << 20;
/// Larger sizes are also held against the memory that is free, which takes a tenth of a millisecond to learn.
const LEAST_COUNTED: usize = 32 << 20;

/// There is no room for so many more bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shortage(pub usize);

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let megabytes = self.0.div_ceil(1_000_000);
        write!(f, "out of memory: the next step needs {megabytes} MB more. Allow more memory, or use fewer rows")?;
        f.write_str(", nodes or threads")
    }
}

/// Whether there is room for so many bytes, of which only `touched` will be written to.
fn has_room(bytes: usize, touched: usize) -> bool {
    bytes < LEAST_CHECKED
        || (allocator::is_granted(bytes.saturating_add(MARGIN))
            && (touched < LEAST_COUNTED || free().is_none_or(|free| touched as u64 <= free)))
}

/// The bytes that the machine, or the container, has left. Linux grants more, and kills the process that uses them.
fn free() -> Option<u64> {
    let mut system = cfg!(target_os = "linux").then(System::new)?.ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::everything());
    let machine = Some(system.available_memory()).filter(|&bytes| bytes > 0)? + system.free_swap();
    let container = system.cgroup_limits().map(|group| group.total_memory.saturating_sub(group.rss) + group.free_swap);
    Some(container.map_or(machine, |container| container.min(machine)))
}

/// Has glibc reuse blocks of up to so many megabytes, instead of unmapping them and faulting them anew. It does once it has
/// seen one freed, up to 32.
pub fn reuse_blocks(megabytes: usize) {
    allocator::is_granted(megabytes << 20);
}

/// Checks that there is room for `count` items.
///
/// # Errors
/// If there is none.
pub fn check<T>(count: usize) -> Result<(), Shortage> {
    let bytes = count.saturating_mul(size_of::<T>());
    if has_room(bytes, bytes) { Ok(()) } else { Err(Shortage(bytes)) }
}

/// As [`check`], but unwinds with the [`Shortage`].
pub fn claim<T>(count: usize) {
    let bytes = count.saturating_mul(size_of::<T>());
    claim_partly(bytes, bytes);
}

pub(crate) fn claim_partly(bytes: usize, touched: usize) {
    if !has_room(bytes, touched) {
        panic::resume_unwind(Box::new(Shortage(bytes)));
    }
}

/// The items in a vector, after a [`claim`] for as many as they are known to be.
#[inline]
pub fn collected<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let items = items.into_iter();
    claim::<T>(items.size_hint().0);
    items.collect()
}

/// Runs `work`, which ends early if a [`claim`] fails. A panic goes on.
///
/// # Errors
/// The shortage that ended it.
pub fn catching<T>(work: impl FnOnce() -> T) -> Result<T, Shortage> {
    let shortage = |cause: Box<dyn Any + Send>| *cause.downcast().unwrap_or_else(|other| panic::resume_unwind(other));
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(shortage)
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;
    use crate::Matrix;

    #[test]
    fn a_matrix_that_no_machine_holds_is_refused_from_any_thread() {
        let widths =
            |size: usize| catching(|| [9, size].par_iter().map(|&n| Matrix::zeros(n, n).width()).sum::<usize>());
        assert_eq!(widths(1000), Ok(1009));
        assert!(widths(1 << 24).is_err_and(|Shortage(bytes)| bytes >= 8 << 48));
        assert_eq!(widths(1 << 40), Err(Shortage(usize::MAX)));
    }
}
