//! Runs the library without the GIL, on threads that last for one call, and lets Ctrl-C through.
//!
//! rayon's global pool is never started: a forked child inherits its queues but not its threads, and would hang. So any
//! call that reads a file, or that loops over a model's rows, goes through [`run`].

use std::cell::OnceCell;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use optrec::Monitor;
use optrec::memory::{self, Shortage};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::Raise;

/// How often Python's signal handlers get to run.
const POLL: Duration = Duration::from_millis(50);

/// Bytes that a call keeps back from its work.
const RESERVE: usize = 4 << 20;

/// The most threads to use; by default, one for each core.
pub type Threads = Option<NonZeroUsize>;

/// For work that has little to share.
pub const ONE: Threads = Some(NonZeroUsize::MIN);

/// Set once nobody waits for the work any more.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// Refuses to go on if the work was abandoned.
    pub fn check(&self) -> optrec::Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(optrec::Error::Cancelled) } else { Ok(()) }
    }

    /// Runs `work` with a monitor that ends it once it is abandoned.
    pub fn watch<T>(&self, work: impl FnOnce(Monitor) -> T) -> T {
        work(Monitor::new(&|_| if self.check().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }))
    }
}

thread_local! {
    /// Where a thread of a call tells the caller that it ran out of memory.
    static SHORTAGE: OnceCell<Arc<OnceLock<Shortage>>> = const { OnceCell::new() };
}

/// An allocator can neither unwind nor return without an abort, which would end Python too. So the thread sleeps for
/// good with what it holds, and the caller raises.
fn give_up(shortage: Shortage) -> ! {
    SHORTAGE.with(|told| told.get().map(|told| told.set(shortage)));
    loop {
        thread::sleep(Duration::from_secs(86_400));
    }
}

/// Runs `work` on at most `threads` threads.
///
/// If a signal handler raises, so does this, at once. A factorisation cannot be cut short, so the work owns its data
/// and is left to end at its next step.
pub fn run<T: Send + 'static>(
    py: Python,
    threads: Threads,
    work: impl FnOnce(&Stop) -> optrec::Result<T> + Send + 'static,
) -> PyResult<T> {
    let outcome = py.detach(|| {
        let threads = match threads {
            // Counting the cores reads files of the system, which a short call would notice.
            Some(NonZeroUsize::MIN) => 1,
            most => {
                let cores = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
                most.map_or(cores, |most| most.min(cores)).get()
            }
        };
        // Released when this returns, so that there is room for an exception if the work took all the rest.
        let mut reserve = Vec::<u8>::new();
        _ = std::hint::black_box(&mut reserve).try_reserve_exact(RESERVE);
        let shortage = Arc::new(OnceLock::new());
        let told = shortage.clone();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "optrec".into());
        let pool = pool.start_handler(move |_| {
            SHORTAGE.with(|own| _ = own.set(told.clone()));
            memory::set_last_resort(give_up);
        });
        let pool = pool.build();
        let pool =
            pool.map_err(|cause| PyRuntimeError::new_err(format!("optrec cannot start its threads: {cause}")))?;
        let (stop, (sender, receiver)) = (Stop::default(), mpsc::channel());
        let seen = stop.clone();
        pool.spawn(move || {
            _ = sender.send(panic::catch_unwind(AssertUnwindSafe(|| {
                memory::catching(|| work(&seen)).map_err(optrec::Error::OutOfMemory)?
            })))
        });
        loop {
            if let Ok(outcome) = receiver.recv_timeout(POLL) {
                return Ok(outcome);
            }
            if let Some(&shortage) = shortage.get() {
                stop.0.store(true, Ordering::Relaxed);
                return Ok(Ok(Err(optrec::Error::OutOfMemory(shortage))));
            }
            // A daemon thread cannot attach while the interpreter shuts down, and has no signals to hear.
            if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
                stop.0.store(true, Ordering::Relaxed);
                return Err::<_, PyErr>(raised);
            }
        }
    })?;
    outcome.unwrap_or_else(|cause| panic::resume_unwind(cause)).map_err(|error| error.raise(py))
}

/// The same on one thread, for work that takes no monitor.
pub fn alone<T: Send + 'static>(py: Python, work: impl FnOnce() -> T + Send + 'static) -> PyResult<T> {
    run(py, ONE, |_| Ok(work()))
}
