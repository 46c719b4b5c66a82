//! The search for a batch that is just large enough to bring the largest half-width down to a goal.

use optrec_core::data::Sites;
use optrec_core::text::{Digits, Exact, counted};
use optrec_core::{Error, Result};

use super::points::no_sites;
use super::{Designer, HalfWidth};

/// Where cells prove too little, the largest half-width that is found must be under this share of the goal.
const MARGIN: f64 = 0.8;
/// The search ends once it expects to save less than this share of the batch, or has tried so often to.
const CLOSE: f64 = 0.03;
const MOST_REFINEMENTS: usize = 5;

/// The half-width to reach, and the part of it that is noise.
#[derive(Clone, Copy)]
struct Goal {
    width: f64,
    floor: f64,
}

struct Trial {
    sites: Sites,
    width: HalfWidth,
    /// The factor by which it misses the goal, above the floor. It is at most 1 only if the sites are enough.
    miss: f64,
}

impl Goal {
    fn is_met(self, width: &HalfWidth) -> bool {
        width.proved.is_some_and(|proved| proved <= self.width)
            || (self.width > self.floor && width.found - self.floor <= MARGIN * (self.width - self.floor))
    }
}

impl Designer<'_> {
    /// The sites, and the half-width that they leave.
    pub(super) fn until(&mut self, width: f64) -> Result<(Sites, HalfWidth)> {
        let goal = Goal { width, floor: self.outlook.floor() };
        let mut best = self.trial(no_sites(self.ground.rates.len()), goal)?;
        if best.miss > 1.0 && goal.width <= goal.floor {
            return Err(Error::Shape(format!(
                "no sites bring the half-width down to {}, since the noise or the class alone leaves {}: ask for \
                 more than that",
                Exact(width),
                Digits::up(goal.floor)
            )));
        }
        if best.miss > 1.0 {
            let (short, enough) = self.grown(best, goal)?;
            best = self.trimmed(short, enough, goal)?;
        }
        Ok((best.sites, best.width))
    }

    fn trial(&self, sites: Sites, goal: Goal) -> Result<Trial> {
        let widths = self.widths(&sites)?;
        let width = widths.proved(widths.searched(&self.probes)?, Some(goal.width))?;
        let miss = (width.found - goal.floor) / (goal.width - goal.floor);
        let miss = match goal.is_met(&width) {
            true => miss.min(1.0),
            // Cells that ran out of work before they could decide call for the margin.
            false if width.found <= goal.width => (miss / MARGIN).max(1.01),
            false => miss.max(1.01),
        };
        Ok(Trial { sites, width, miss })
    }

    /// The count at which the miss is 1, if it falls as a power of all the sites. It is infinite if it does not fall.
    fn crossing(&self, few: &Trial, many: &Trial) -> f64 {
        let rows = self.ground.data.sites.len() as f64;
        let [(x, y), (far_x, far_y)] =
            [few, many].map(|trial| ((rows + trial.sites.len() as f64).ln(), trial.miss.clamp(1e-3, 1e9).ln()));
        if far_y < y { (x + y * (far_x - x) / (y - far_y)).exp() - rows } else { f64::INFINITY }
    }

    /// Tries ever larger batches, and gives the last that falls short and the first that is enough.
    fn grown(&mut self, mut short: Trial, goal: Goal) -> Result<(Trial, Trial)> {
        let (most, mut count, mut hopeless) = (self.most(), 8, 0);
        loop {
            let trial = self.choose(count).and_then(|sites| self.trial(sites, goal))?;
            if trial.miss <= 1.0 {
                return Ok((short, trial));
            }
            let (needed, before) = (self.crossing(&short, &trial), short.sites.len());
            // The first sites may go to the worst holes, or to the corners, and so say little of the later rate.
            let is_steady = before >= self.ground.data.sites.len().clamp(32, most / 25) && count >= 2 * before;
            hopeless = if is_steady && needed > 10.0 * most as f64 { hopeless + 1 } else { 0 };
            if trial.sites.len() < count || count == most || hopeless == 2 {
                return Err(self.out_of_reach(goal.width, trial.sites.len(), trial.width, trial.sites.len() < count));
            }
            count = (((1.0 + CLOSE) * needed).ceil() as usize).clamp(count + count.div_ceil(20), 4 * count).min(most);
            short = trial;
        }
    }

    /// The least batch that is found to be enough, between one that falls short and one that is.
    fn trimmed(&mut self, mut short: Trial, mut enough: Trial, goal: Goal) -> Result<Trial> {
        for _ in 0..MOST_REFINEMENTS {
            let (least, most) = (short.sites.len() + 1, enough.sites.len());
            let count = (self.crossing(&short, &enough).round() as usize).max(least + (most - least) / 4).min(most - 1);
            if count < least || (most - count) as f64 <= CLOSE * most as f64 {
                break;
            }
            let trial = self.choose(count).and_then(|sites| self.trial(sites, goal))?;
            if trial.miss <= 1.0 { enough = trial } else { short = trial }
        }
        Ok(enough)
    }

    fn out_of_reach(&self, goal: f64, count: usize, width: HalfWidth, is_exhausted: bool) -> Error {
        let (goal, sites, left) = (Exact(goal), counted(count, "site"), Digits::near(width.found));
        Error::Shape(match is_exhausted {
            true => format!(
                "the half-width cannot be brought down to {goal}: even with all {sites} that are free, it may stay at \
                 about {left}. Ask for more than that, list more --candidates, or state a smaller --domain"
            ),
            false => format!(
                "a half-width of {goal} is out of reach within the limit of {}: {sites} may leave about {left}, and the \
                 class or the noise lets it fall too slowly. Ask for more, or state a smaller --domain",
                counted(self.most(), "site")
            ),
        })
    }
}
