//! The search for a batch that is just large enough to bring the largest half-width down to a goal.

use super::{Designer, HalfWidth};
use crate::text::{Digits, Exact, counted};
use crate::{Error, Result, Sites};

/// Where cells prove too little, the largest half-width that is found must be under this share of the goal.
const MARGIN: f64 = 0.8;
/// The search ends once the batch is within this share of one that falls short.
const CLOSE: f64 = 0.03;

/// A size of batch, and by what factor it misses the goal, above the part that is noise.
#[derive(Debug, Clone, Copy)]
struct Trial {
    count: usize,
    miss: f64,
}

impl Designer<'_> {
    /// The sites, and the half-width that they leave.
    pub(super) fn until(&mut self, goal: f64, now: HalfWidth) -> Result<(Sites, HalfWidth)> {
        let (floor, rows) = (self.outlook.floor(), self.ground.data.sites.len() as f64);
        // A width that was found but not proved counts as missing by a little.
        let miss = |width: &HalfWidth| match width.proved {
            Some(proved) if proved <= goal => ((width.found - floor) / (goal - floor)).min(1.0),
            _ if width.found - floor <= MARGIN * (goal - floor) => (width.found - floor) / (goal - floor) / MARGIN,
            _ => ((width.found - floor) / (goal - floor)).max(1.01),
        };
        let none = Sites::from_flat(self.ground.rates.len(), Vec::new());
        let now = self.widths(&none)?.proved(now, Some(goal))?;
        if now.proved.is_some_and(|proved| proved <= goal) || (goal > floor && miss(&now) <= 1.0) {
            return Ok((none, now));
        }
        if goal <= floor {
            return Err(Error::Shape(format!(
                "no sites bring the half-width down to {}, since the noise alone leaves {}: ask for more than that, or \
                 measure with less noise",
                Exact(goal),
                Digits::up(floor)
            )));
        }
        // The miss falls about as a power of all the sites, so the next count is read off a line through two trials.
        let place = |trial: Trial| ((rows + trial.count as f64).ln(), trial.miss.max(1e-9).ln());
        let crossing = |a: Trial, b: Trial| {
            let ((x, y), (far_x, far_y)) = (place(a), place(b));
            if far_y < y { (x + y * (far_x - x) / (y - far_y)).exp() - rows } else { f64::INFINITY }
        };
        let (mut short, mut enough) = (Trial { count: 0, miss: miss(&now) }, None::<(Trial, Sites, HalfWidth)>);
        let (most, mut count, mut hopeless) = (self.most(), 4, 0);
        loop {
            let sites = self.choose(count)?;
            let widths = self.widths(&sites)?;
            let width = widths.proved(widths.searched(&self.probes)?, Some(goal))?;
            let (trial, before) = (Trial { count: sites.len(), miss: miss(&width) }, short);
            if trial.miss <= 1.0 {
                enough = Some((trial, sites, width));
            } else {
                short = Trial { count, ..trial };
            }
            count = match enough.take() {
                Some((long, sites, width)) if long.count <= short.count + 1 + (CLOSE * long.count as f64) as usize => {
                    return Ok((sites, width));
                }
                Some(found) => {
                    let (long, gap) = (enough.insert(found).0, |long: Trial| (long.count - short.count).div_ceil(4));
                    (crossing(short, long).ceil() as usize).clamp(short.count + gap(long), long.count - gap(long))
                }
                None => {
                    let needed = crossing(before, short);
                    let is_steady = before.count >= 32 && count >= 2 * before.count && before.count as f64 >= rows;
                    hopeless = if is_steady && needed > 10.0 * most as f64 { hopeless + 1 } else { 0 };
                    if trial.count < count || count == most || hopeless == 2 {
                        return Err(self.out_of_reach(goal, trial.count, width, trial.count < count));
                    }
                    (needed.ceil() as usize).clamp(count + count.div_ceil(10), 4 * count).min(most)
                }
            };
        }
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
