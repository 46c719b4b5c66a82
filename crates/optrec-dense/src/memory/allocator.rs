//! The last resort, for allocations that nobody claimed: the small ones, and those inside other libraries.

#![allow(unsafe_code, reason = "only an allocator hears of a failure before Rust aborts")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use super::Shortage;

thread_local! {
    static LAST_RESORT: Cell<Option<fn(Shortage) -> !>> = const { Cell::new(None) };
}

/// The system's allocator, which calls the failing thread's [`set_last_resort`] when it has no more.
pub struct Allocator;

/// What this thread does in place of an abort, if [`Allocator`] is the global one. It must not unwind.
pub fn set_last_resort(action: fn(Shortage) -> !) {
    LAST_RESORT.set(Some(action));
}

/// Whether so many bytes can be had, with no last resort if they cannot.
pub(super) fn is_granted(bytes: usize) -> bool {
    let (action, mut trial) = (LAST_RESORT.take(), Vec::<u8>::new());
    let is_granted = trial.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(trial);
    LAST_RESORT.set(action);
    is_granted
}

#[inline]
fn checked(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null()
        && let Some(action) = LAST_RESORT.take()
    {
        action(Shortage(bytes));
    }
    memory
}

// SAFETY: each call goes to `System` with the same arguments, and gives its result or does not return.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { System.realloc(memory, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}
