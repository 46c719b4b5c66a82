//! Progress of long work, and a way to stop it.

use std::ops::ControlFlow;

use crate::{Error, Result};

/// How far a piece of work has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// What is being done, in a few words.
    pub stage: &'static str,
    /// Steps finished in this stage.
    pub done: usize,
    /// Steps in this stage, where that is known.
    pub total: Option<usize>,
}

/// Hears of progress, from any thread. The default hears nothing and never stops the work.
#[derive(Clone, Copy, Default)]
pub struct Monitor<'a>(Option<&'a (dyn Fn(Progress) -> ControlFlow<()> + Sync)>);

impl<'a> Monitor<'a> {
    /// Calls `listener` between steps. If it breaks, the work ends with [`Error::Cancelled`].
    pub fn new(listener: &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync)) -> Self {
        Self(Some(listener))
    }

    #[doc(hidden)]
    #[inline]
    pub fn report(self, stage: &'static str, done: usize, total: Option<usize>) -> Result<()> {
        match self.0.map(|listener| listener(Progress { stage, done, total })) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}
