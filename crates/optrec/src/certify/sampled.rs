//! Norms from a list of sites: exact over the rows of a mesh, and by Monte Carlo over a box that cells cannot bound.

use optrec_core::Result;
use optrec_core::data::Sites;
use optrec_core::numeric::norms::{norm, norm_above};
use optrec_core::numeric::random;
use optrec_core::spatial::grid;
use rand::RngExt;

use super::cells::{Job, Norms, Task, half_gap};

/// Rounds of the random search for a peak, each in a box of half the size. They share the cost of one sample.
const ROUNDS: usize = 8;

/// The site at which the half-width is largest.
fn peak(sites: &Sites, found: &[[f64; 2]]) -> Vec<f64> {
    sites.get((0..found.len()).max_by(|&a, &b| found[a][0].total_cmp(&found[b][0])).unwrap_or(0)).to_vec()
}

impl Job<'_> {
    /// What the task takes the norms of, at each site.
    fn integrands(&self, sites: &Sites) -> Result<Vec<[f64; 2]>> {
        let separation = |ends| [half_gap(ends).low.max(-half_gap(ends).high).max(0.0); 2];
        Ok(self
            .ends_at(sites)?
            .into_iter()
            .map(|ends| if self.task == Task::Separation { separation(ends) } else { self.task.errors(ends) })
            .collect())
    }

    /// Proved bounds on the means over these sites.
    pub fn over_mesh(&self, sites: &Sites) -> Result<Norms> {
        let (found, q) = (self.integrands(sites)?, self.exponent);
        let share = (sites.len() as f64).powf(-q.recip());
        let [half_width, error] = [0, 1].map(|k| match self.task {
            Task::Errors | Task::HalfWidth => norm_above(found.iter().map(|own| own[k]), q) * share * (1.0 + 1e-14),
            Task::Separation => norm(found.iter().map(|own| own[k]), q) * share * (1.0 - 1e-9),
        });
        Ok(Norms { half_width, error, peak: peak(sites, &found) })
    }

    /// Estimates from uniform random sites.
    pub fn over_sample(&self) -> Result<Norms> {
        let (sides, count, q) = (self.domain.sides(), (self.effort / 2).clamp(64, 50_000), self.exponent);
        let sites = grid::uniform(self.domain, count, 0, "certify");
        let mut found = self.integrands(&sites)?;
        let (mut best, mut rng) = (peak(&sites, &found), random::stream(0, "peak"));
        // Moves that leave the box stop on its faces, where bounds are often widest.
        for round in (0..ROUNDS).filter(|_| q == f64::INFINITY) {
            self.monitor.report("certifying", round, Some(ROUNDS))?;
            let reach = 2.0 / f64::from(1 << round);
            let moved = best.iter().zip(sides).cycle().take(count / ROUNDS * sides.len());
            let moved = moved
                .map(|(x, &[low, high])| (x + reach * (high - low) * rng.random_range(-1.0..1.0)).clamp(low, high));
            let near = Sites::from_flat(sides.len(), best.iter().copied().chain(moved).collect());
            let near = near.select((0..near.len()).filter(|&row| self.domain.contains(near.get(row))));
            let more = self.integrands(&near)?;
            best = peak(&near, &more);
            found.extend(more);
        }
        let lengths = sides.iter().filter(|[low, high]| low < high).map(|[low, high]| (high - low).powf(q.recip()));
        let filled = self.domain.outline().map_or(1.0, |outline| outline.area() / super::cells::volume(&sides[..2]));
        let share = lengths.product::<f64>() * filled.powf(q.recip()) / (count as f64).powf(q.recip());
        let [half_width, error] = [0, 1].map(|k| share * norm(found.iter().map(|own| own[k]), q));
        Ok(Norms { half_width, error, peak: best })
    }
}
