//! A line of progress on a terminal.

use std::ops::ControlFlow;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use optrec::text::counted;
use optrec::{Monitor, Progress};

/// Work that ends sooner than this shows nothing.
const PATIENCE: Duration = Duration::from_millis(400);

/// The line is drawn only if standard error is a terminal, and is cleared when this is dropped.
pub struct Line(ProgressBar);

impl Line {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        Self(ProgressBar::new_spinner().with_style(style))
    }

    fn show(&self, message: impl FnOnce() -> String) -> ControlFlow<()> {
        if self.0.elapsed() > PATIENCE && !self.0.is_hidden() {
            if self.0.message().is_empty() {
                self.0.enable_steady_tick(Duration::from_millis(120));
            }
            self.0.set_message(message());
        }
        ControlFlow::Continue(())
    }

    /// Runs work of the library under this line.
    pub fn watch<T>(&self, work: impl FnOnce(Monitor) -> optrec::Result<T>) -> optrec::Result<T> {
        self.run(work, |Progress { stage, done, total }| match total {
            Some(total) => format!("{stage}: {done} of {total}"),
            None if done > 0 => format!("{stage}: step {done}"),
            None => stage.into(),
        })
    }

    /// The same for one block of a stream of rows, which `before` rows came before.
    pub fn watch_rows<T>(&self, before: usize, work: impl FnOnce(Monitor) -> optrec::Result<T>) -> optrec::Result<T> {
        self.run(work, |Progress { stage, done, .. }| format!("{stage}: {} done", counted(before + done, "row")))
    }

    fn run<T>(
        &self,
        work: impl FnOnce(Monitor) -> optrec::Result<T>,
        words: impl Fn(Progress) -> String + Sync,
    ) -> optrec::Result<T> {
        let listener = |progress| self.show(|| words(progress));
        _ = listener(Progress { stage: "working", done: 0, total: None });
        work(Monitor::new(&listener))
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
