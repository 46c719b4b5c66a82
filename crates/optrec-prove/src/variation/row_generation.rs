//! Row generation, for many rows whose errors are bounded one by one. Few of those bounds bind, so a program is solved
//! on some rows, and gains those that its solution misses until there are none.

use optrec_core::{Monitor, Result};

use super::program::{Goal, Program};
use super::{Neurons, Scale};
use crate::evidence::Evidence;

/// So many rounds with no change in the objective end the search. Where the solution is not unique, new rows only move
/// it among equally good ones.
const STALLS: usize = 3;

pub struct RowGeneration<'a> {
    pub scale: &'a Scale,
    pub data: &'a Evidence,
    pub start: &'a Neurons,
    /// The most rows of a program.
    pub most: usize,
    pub monitor: Monitor<'a>,
}

/// A solved program, with its rows.
pub struct Generated {
    pub rows: Vec<usize>,
    pub program: Program,
}

impl RowGeneration<'_> {
    /// The rows that some neurons come within `margin` of missing, each with its error.
    fn tight(&self, neurons: &Neurons, margin: f64) -> Vec<(usize, f64)> {
        let errors = self.scale.errors(self.data, neurons);
        errors.into_iter().enumerate().filter(|&(row, error)| error.abs() > self.data.levels[row] - margin).collect()
    }

    /// The rows whose bounds bind at the start, if they leave a program room for more. On a line, the ends of a convex
    /// or concave run stand for all of it.
    pub fn binding_rows(&self) -> Option<Vec<usize>> {
        let (tight, dimension) = (self.tight(self.start, 10.0 * self.data.tolerance()), self.data.sites.dimension());
        let runs = tight.chunk_by(|a, b| dimension == 1 && a.1 * b.1 > 0.0);
        let mut rows = Vec::from_iter(runs.flat_map(|run| {
            let last = run.len() - 1;
            [0, last.min(1), last.max(1) - 1, last].map(|place| run[place].0)
        }));
        rows.sort_unstable();
        rows.dedup();
        (dimension <= 2 && 2 * rows.len() <= self.most).then_some(rows)
    }

    /// Starts from `rows`. `aim` gives each program its objective.
    pub fn solve(&self, goal: Goal, mut rows: Vec<usize>, aim: impl Fn(Program) -> Program) -> Result<Generated> {
        let (mut neurons, mut last, mut stalls) = (self.start.clone(), f64::NAN, 0);
        loop {
            rows.sort_unstable();
            rows.dedup();
            let mut program = aim(Program::new(self.scale, &self.data.select(&rows), goal, &neurons).warmed());
            program.solve(self.monitor)?;
            neurons = program.neurons();
            let mut missed = self.tight(&neurons, -self.data.tolerance() / 2.0);
            missed.retain(|(row, _)| rows.binary_search(row).is_err());
            let value = program.objective();
            (stalls, last) = (if (value - last).abs() < 1e-9 * (1.0 + value.abs()) { stalls + 1 } else { 0 }, value);
            if missed.is_empty() || rows.len() >= self.most || stalls == STALLS {
                return Ok(Generated { rows, program });
            }
            let excess = |&(row, error): &(usize, f64)| error.abs() - self.data.levels[row];
            // The very worst rows lie together, so each run of the table gives its own.
            let runs = missed.chunks(missed.len().div_ceil((8 + rows.len() / 4).min(self.most - rows.len())));
            rows.extend(runs.filter_map(|run| Some(run.iter().max_by(|a, b| excess(a).total_cmp(&excess(b)))?.0)));
        }
    }
}
