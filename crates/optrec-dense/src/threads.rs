//! Whether an operation may spread over the thread pool.

use std::cell::Cell;

use faer::Par;

/// Measured: below this many multiplications, waking a second thread costs more than it saves.
const WORTH_SHARING: usize = 8_000_000;

thread_local! {
    static SERIAL: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with every operation kept on this thread, as the body of a parallel loop should.
pub fn serially<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            SERIAL.set(self.0);
        }
    }
    let _restore = Restore(SERIAL.replace(true));
    work()
}

/// Whether the caller is inside [`serially`].
pub fn is_serial() -> bool {
    SERIAL.get()
}

pub(crate) fn for_work(multiplications: usize) -> Par {
    if multiplications < WORTH_SHARING || is_serial() || rayon::current_num_threads() == 1 {
        Par::Seq
    } else {
        Par::rayon(0)
    }
}
