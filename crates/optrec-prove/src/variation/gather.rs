//! Programs on many rows whose errors are bounded one by one. Few of those bounds bind, so a program is solved on some
//! rows, and gains those that its solution misses until there are none.

use optrec_core::data::Sites;
use optrec_core::{Monitor, Result};

use super::hinges::Hinges;
use super::program::{Goal, Program};
use super::{Neurons, Scale};
use crate::evidence::Evidence;

/// Where many functions are as good as each other, new rows only move the solution among them. So many rounds with no
/// change in the objective end the search.
const STALLS: usize = 3;

pub struct Gathering<'a> {
    pub scale: &'a Scale,
    pub data: &'a Evidence,
    pub start: &'a Neurons,
    /// The most rows of a program.
    pub most: usize,
    pub monitor: Monitor<'a>,
}

/// A solved program, with its rows and their hinges.
pub struct Gathered {
    pub rows: Vec<usize>,
    pub program: Program,
    pub hinges: Hinges,
}

impl Gathering<'_> {
    /// The rows that some neurons come within `margin` of missing, each with its error.
    fn tight(&self, neurons: &Neurons, margin: f64) -> Vec<(usize, f64)> {
        let errors = self.data.errors_of(&self.scale.network(neurons).values(&self.data.sites));
        errors.into_iter().enumerate().filter(|&(row, error)| error.abs() > self.data.levels[row] - margin).collect()
    }

    /// The rows that hold the start in place, if they leave a program room for more. On a line, the two ends of a
    /// stretch that bends one way do so for all of it.
    pub fn anchors(&self) -> Option<Vec<usize>> {
        let (tight, dimension) = (self.tight(self.start, 10.0 * self.data.tolerance()), self.data.sites.dimension());
        let stretches = tight.chunk_by(|a, b| dimension == 1 && a.1 * b.1 > 0.0);
        let mut rows = Vec::from_iter(stretches.flat_map(|stretch| {
            let last = stretch.len() - 1;
            [0, last.min(1), last.max(1) - 1, last].map(|place| stretch[place].0)
        }));
        rows.sort_unstable();
        rows.dedup();
        (dimension <= 2 && 2 * rows.len() <= self.most).then_some(rows)
    }

    /// Starts from `rows`. The probes and their pulls are those of [`Program::aim`].
    pub fn solve(&self, goal: Goal, mut rows: Vec<usize>, probes: &Sites, pulls: &[f64]) -> Result<Gathered> {
        let (mut neurons, mut last, mut stalls) = (self.start.clone(), f64::NAN, 0);
        loop {
            rows.sort_unstable();
            rows.dedup();
            let mut program = Program::new(self.scale, &self.data.select(&rows), goal, &neurons).warmed();
            let mut hinges = program.hinges().with(probes);
            if !pulls.is_empty() {
                program.aim(probes, pulls);
            }
            program.solve(&mut hinges, self.monitor)?;
            neurons = program.neurons();
            let mut missed = self.tight(&neurons, -self.data.tolerance() / 2.0);
            missed.retain(|(row, _)| rows.binary_search(row).is_err());
            let value = program.objective();
            (stalls, last) = (if (value - last).abs() < 1e-9 * (1.0 + value.abs()) { stalls + 1 } else { 0 }, value);
            if missed.is_empty() || rows.len() >= self.most || stalls == STALLS {
                return Ok(Gathered { rows, program, hinges });
            }
            let excess = |&(row, error): &(usize, f64)| error.abs() - self.data.levels[row];
            // The very worst rows lie together, so each stretch of the table gives its own.
            let stretches = missed.chunks(missed.len().div_ceil((8 + rows.len() / 4).min(self.most - rows.len())));
            rows.extend(
                stretches
                    .filter_map(|rows| rows.iter().max_by(|a, b| excess(a).total_cmp(&excess(b))))
                    .map(|row| row.0),
            );
        }
    }
}
