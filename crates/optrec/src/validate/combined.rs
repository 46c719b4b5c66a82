//! The deviation of a weighted sum of fits whose errors are independent: the modes of a curve, or a target's own part and what it
//! takes from others.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use optrec_core::Result;
use optrec_core::data::{Samples, Sites, relative_variance};

use optrec_gp::paths::Paths;

use super::kriging::{Kriging, KrigingDeviation};

#[derive(Debug, Clone, PartialEq)]
pub struct Combined {
    pub parts: Arc<Parts>,
    pub factors: Vec<f64>,
    /// The standard deviation of what the parts miss of the function everywhere.
    pub floor: f64,
    /// The standard deviation that a typical measurement adds.
    pub noise: f64,
    /// The targets that the parts after the first belong to. There are none for modes.
    pub sources: Vec<String>,
}

/// The points of a curve share these, and their set-up.
pub struct Parts {
    pub list: Vec<KrigingDeviation>,
    prepared: OnceLock<Arc<[Kriging]>>,
    /// The last draws of their errors, after their number and their seed.
    drawn: Mutex<(Asked, Vec<Arc<Paths>>)>,
}

type Asked = (usize, u64);

impl Parts {
    pub fn new(list: Vec<KrigingDeviation>) -> Arc<Self> {
        Arc::new(Self { list, prepared: OnceLock::new(), drawn: Mutex::default() })
    }

    /// Draws of each part's error, which `make` gives unless they were the last to be asked for.
    pub fn paths(&self, asked: Asked, make: impl FnOnce() -> Result<Vec<Arc<Paths>>>) -> Result<Vec<Arc<Paths>>> {
        let drawn = || self.drawn.lock().unwrap_or_else(PoisonError::into_inner);
        let (last, paths) = drawn().clone();
        if last == asked { Ok(paths) } else { make().inspect(|paths| *drawn() = (asked, paths.clone())) }
    }

    /// No lock is held during the set-up, since that uses the thread pool.
    pub fn prepared(&self, samples: &Samples) -> Result<Arc<[Kriging]>> {
        if self.prepared.get().is_none() {
            _ = self.prepared.set(self.list.iter().map(|part| part.prepare(samples)).collect::<Result<_>>()?);
        }
        Ok(self.prepared.get().cloned().unwrap_or_default())
    }
}

impl PartialEq for Parts {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

impl std::fmt::Debug for Parts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.list.fmt(f)
    }
}

impl Combined {
    /// The deviations of each part's function at some sites.
    pub fn of_parts(parts: &[Kriging], sites: &Sites) -> Result<Vec<Vec<f64>>> {
        parts.iter().map(|part| part.at(sites, None)).collect()
    }

    /// Its own, given those: of the function, or of measurements with these levels, where `typical` is that of its noise.
    pub fn at(&self, parts: &[Vec<f64>], levels: Option<&[f64]>, typical: Option<f64>) -> Vec<f64> {
        let unit = self.factors.iter().fold(self.noise.max(self.floor), |most, own| own.abs().max(most)).max(1e-150);
        let noise = |row: usize| {
            (self.floor / unit).powi(2)
                + levels.map_or(0.0, |levels| (self.noise / unit).powi(2) * relative_variance(levels[row], typical))
        };
        let mut squares = Vec::from_iter((0..parts[0].len()).map(noise));
        for (part, factor) in parts.iter().zip(&self.factors).filter(|own| *own.1 != 0.0) {
            squares.iter_mut().zip(part).for_each(|(square, own)| *square += (factor / unit * own).powi(2));
        }
        squares.into_iter().map(|square| unit * square.sqrt()).collect()
    }
}
