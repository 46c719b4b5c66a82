//! The threads that a command runs on.

use std::num::NonZeroUsize;

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

/// One thread for each core, or fewer if so asked.
pub fn pool(most: Option<NonZeroUsize>) -> Result<ThreadPool, ThreadPoolBuildError> {
    let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let builder = ThreadPoolBuilder::new().num_threads(most.map_or(cores, |most| most.min(cores)).get());
    #[cfg(target_os = "linux")]
    let first = rustix::thread::sched_getcpu();
    let start = move |_thread| {
        optrec::memory::set_last_resort(crate::exit::out_of_memory);
        #[cfg(target_os = "linux")]
        let _ = spread(_thread, first);
    };
    builder.start_handler(start).build()
}

/// Moves a new thread to a core of its own, counting on from `first`, and then lets it go anywhere again. Linux can leave
/// new threads on their parent's core for longer than a short command takes.
#[cfg(target_os = "linux")]
fn spread(thread: usize, first: usize) -> rustix::io::Result<()> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    let (allowed, mut own) = (sched_getaffinity(None)?, CpuSet::new());
    let cores = (0..CpuSet::MAX_CPU).map(|step| (first + step) % CpuSet::MAX_CPU);
    if let Some(core) = cores.filter(|&core| allowed.is_set(core)).nth(thread) {
        own.set(core);
        sched_setaffinity(None, &own)?;
    }
    sched_setaffinity(None, &allowed)
}
