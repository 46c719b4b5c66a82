//! The least batch that brings the largest half-width down to a goal, by the secant method on a log-log scale.

use optrec_core::data::Sites;
use optrec_core::text::{Digits, Exact, counted};
use optrec_core::{Error, Result};

use super::points::no_sites;
use super::{Designer, HalfWidth, MOST_BY_VARIANCE, MOST_SUGGESTED};

/// Where cells prove too little, the largest half-width found must be under this share of the goal. Less costs sites,
/// and more risks a peak that the search missed.
const MARGIN: f64 = 0.8;
/// The search ends once it expects to save less than this share of the batch, or after so many designs.
const CLOSE: f64 = 0.03;
const MOST_REFINEMENTS: usize = 5;

/// The half-width to reach, and the part of it that is noise.
#[derive(Clone, Copy)]
struct Goal {
    width: f64,
    floor: f64,
}

/// Some sites, and the half-width that they leave.
pub struct Trial {
    pub sites: Sites,
    pub width: HalfWidth,
    /// The factor by which it misses the goal, above the floor. It is at most 1 only if the sites are enough.
    miss: f64,
}

impl Designer<'_> {
    pub(super) fn until(&self, width: f64) -> Result<Trial> {
        let goal = Goal { width, floor: self.preposterior.floor() };
        let none = self.trial(no_sites(self.space.rates.len()), goal)?;
        if none.miss > 1.0 && goal.width <= goal.floor {
            return Err(Error::Shape(format!(
                "no sites bring the half-width down to {}, since the noise or the class alone leaves {}: ask for \
                 more than that",
                Exact(width),
                Digits::up(goal.floor)
            )));
        }
        if none.miss > 1.0 { self.grown(none, goal) } else { Ok(none) }
    }

    fn trial(&self, sites: Sites, goal: Goal) -> Result<Trial> {
        let widths = self.widths(self.preposterior.after(&sites)?);
        let width = widths.proved(widths.searched(&self.probes)?, Some(goal.width))?;
        let miss = (width.found - goal.floor) / (goal.width - goal.floor);
        let is_clear = goal.width > goal.floor && width.found - goal.floor <= MARGIN * (goal.width - goal.floor);
        let miss = match is_clear || width.proved.is_some_and(|proved| proved <= goal.width) {
            true => miss.min(1.0),
            // Cells that ran out of work before they could decide call for the margin.
            false if width.found <= goal.width => (miss / MARGIN).max(1.01),
            false => miss.max(1.01),
        };
        Ok(Trial { sites, width, miss })
    }

    /// The count at which the miss is 1, if it falls as a power of all the sites. It is infinite if it does not fall.
    fn crossing(&self, few: &Trial, many: &Trial) -> f64 {
        let rows = self.space.data.sites.len() as f64;
        let [(x, y), (far_x, far_y)] =
            [few, many].map(|trial| ((rows + trial.sites.len() as f64).ln(), trial.miss.clamp(1e-3, 1e9).ln()));
        if far_y < y { (x + y * (far_x - x) / (y - far_y)).exp() - rows } else { f64::INFINITY }
    }

    /// Tries ever larger batches, until one is enough.
    fn grown(&self, mut short: Trial, goal: Goal) -> Result<Trial> {
        let most = if self.prior.is_some() { MOST_BY_VARIANCE } else { MOST_SUGGESTED };
        let (mut count, mut hopeless) = (8, 0);
        loop {
            let trial = self.trial(self.choose(count, &short.sites)?, goal)?;
            if trial.miss <= 1.0 {
                return self.trimmed(short, trial, goal);
            }
            let (needed, before) = (self.crossing(&short, &trial), short.sites.len());
            // The first sites may go to the worst holes, or to the corners, and so say little of the later rate.
            let is_steady = before >= self.space.data.sites.len().clamp(32, most / 25) && count >= 2 * before;
            hopeless = if is_steady && needed > 10.0 * most as f64 { hopeless + 1 } else { 0 };
            if trial.sites.len() < count || count == most || hopeless == 2 {
                return Err(out_of_reach(goal, &trial, most, trial.sites.len() < count));
            }
            count = (((1.0 + CLOSE) * needed).ceil() as usize).clamp(count + count.div_ceil(20), 4 * count).min(most);
            short = trial;
        }
    }

    /// The least batch that is found to be enough, between one that falls short and one that is.
    fn trimmed(&self, mut short: Trial, mut enough: Trial, goal: Goal) -> Result<Trial> {
        for _ in 0..MOST_REFINEMENTS {
            let (least, most) = (short.sites.len() + 1, enough.sites.len());
            let count = (self.crossing(&short, &enough).round() as usize).max(least + (most - least) / 4).min(most - 1);
            if count < least || (most - count) as f64 <= CLOSE * most as f64 {
                break;
            }
            let trial = self.trial(self.choose(count, &enough.sites)?, goal)?;
            if trial.miss <= 1.0 { enough = trial } else { short = trial }
        }
        Ok(enough)
    }
}

fn out_of_reach(goal: Goal, Trial { sites, width, .. }: &Trial, most: usize, is_exhausted: bool) -> Error {
    let (goal, sites, left) = (Exact(goal.width), counted(sites.len(), "site"), Digits::near(width.found));
    Error::Shape(match is_exhausted {
        true => format!(
            "the half-width cannot be brought down to {goal}: even with all {sites} that are free, it may stay at \
             about {left}. Ask for more than that, list more --candidates, or state a smaller --domain"
        ),
        false => format!(
            "a half-width of {goal} is out of reach within the limit of {}: {sites} may leave about {left}, and the \
             class or the noise lets it fall too slowly. Ask for more, or state a smaller --domain",
            counted(most, "site")
        ),
    })
}
