//! Brackets on the greatest and the least value of the function over the domain.
//!
//! The maximum is at least the lower bound at any site. It is at most the greatest upper bound, which is found by branch and
//! bound on what the class proves of boxes.

use optrec_core::Result;
use optrec_core::data::{Share, Sites};
use optrec_core::function::Within;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spatial::grid;
use optrec_core::spec::ValueRange;
use optrec_prove::prover::Scope;

use super::Certifier;
use super::surface::{Bands, Surface};

/// The search stops once cells add this share of the bracket. Less costs more cells.
const GAP: f64 = 0.005;
/// The rows with the most extreme values, whose sites are tried first.
const ROWS: usize = 16;
/// A box with more sides has too many corners to visit.
const MOST_AXES: usize = 10;

struct Cell {
    sides: Vec<[f64; 2]>,
    bound: f64,
}

impl Certifier<'_> {
    /// The bracket on the maximum if `side` is 1, and on the minimum if it is −1.
    pub(super) fn extreme(&self, side: f64) -> Result<[f64; 2]> {
        let turned = |range: Enclosure| if side > 0.0 { range } else { -range };
        let tried = |sites: &Sites| -> Result<[f64; 2]> {
            let inside = sites.select((0..sites.len()).filter(|&row| self.domain.contains(sites.get(row))));
            let bands = Bands(&*self.prover).at(&inside)?.into_iter().map(turned);
            Ok(bands.fold([f64::NEG_INFINITY; 2], |[low, high], band| [low.max(band.low), high.max(band.high)]))
        };
        let mut rows =
            Vec::from_iter((0..self.evidence.len()).filter(|&row| self.domain.contains(self.evidence.sites.get(row))));
        rows.sort_by(|&a, &b| (side * self.evidence.values[b]).total_cmp(&(side * self.evidence.values[a])));
        let [low, high] = match self.prover.scope() {
            Scope::Mesh(sites) if sites.len() > 2 * self.prover.effort() => [
                tried(&sites.select((0..sites.len()).step_by(sites.len().div_ceil(self.prover.effort()))))?[0],
                f64::INFINITY,
            ],
            Scope::Mesh(sites) => tried(sites)?,
            _ => self.searched(
                tried(&self.evidence.sites.points().select(rows.into_iter().take(ROWS)))?,
                &turned,
                &tried,
            )?,
        };
        let ValueRange(least, most) = self.model.settings().shape.range.unwrap_or(ValueRange::ALL);
        let Enclosure { low, high } = turned(Enclosure { low, high }).intersect(Enclosure { low: least, high: most });
        Ok([low, high])
    }

    /// `found` holds the greatest lower and upper bound at the sites so far.
    fn searched(
        &self,
        mut found: [f64; 2],
        turned: &(dyn Fn(Enclosure) -> Enclosure + Sync),
        tried: &dyn Fn(&Sites) -> Result<[f64; 2]>,
    ) -> Result<[f64; 2]> {
        let (whole, effort) = (self.domain.sides(), self.prover.effort() / 4);
        let corners =
            if let Within::Near(_) = self.prover.within(whole) { 1_usize << whole.len().min(MOST_AXES + 1) } else { 1 };
        let (mut open, mut settled, mut spent) =
            (vec![Cell { sides: whole.into(), bound: f64::INFINITY }], f64::NEG_INFINITY, 0);
        while spent < effort.max(4 * corners) && corners <= 1 << MOST_AXES && !open.is_empty() {
            self.monitor.report("bounding the extremes", spent, Some(effort))?;
            let mut halves = Vec::new();
            for Cell { sides, bound } in open.split_off(open.len().saturating_sub(4 + open.len() / 8)) {
                let share =
                    |axis: &usize| ((sides[*axis][1] - sides[*axis][0]) / (whole[*axis][1] - whole[*axis][0])).max(0.0);
                let axis = (0..sides.len()).max_by(|a, b| share(a).total_cmp(&share(b))).unwrap_or(0);
                if share(&axis) < 1e-9 {
                    settled = settled.max(bound);
                    continue;
                }
                halves.extend([0, 1].map(|end| {
                    let mut own = sides.clone();
                    own[axis][end] = sides[axis][0].midpoint(sides[axis][1]);
                    Cell { sides: own, bound }
                }));
            }
            halves.retain(|half| self.domain.share_of(&half.sides) != Share::None);
            let centres = halves.iter().flat_map(|half| grid::centre_and_reaches(&half.sides).0).collect();
            let [low, high] = tried(&Sites::from_flat(whole.len(), centres))?;
            (found, spent) = ([found[0].max(low), found[1].max(high)], spent + halves.len() * (1 + corners));
            open.extend(parallel::try_map(halves, |Cell { sides, bound }| {
                self.prover.range_within(&sides).map(|range| Cell { bound: turned(range).high.min(bound), sides })
            })?);
            open.sort_by(|a, b| a.bound.total_cmp(&b.bound));
            let narrow = open.partition_point(|cell| cell.bound <= found[1] + GAP * (found[1] - found[0]));
            settled = open.drain(..narrow).fold(settled, |most, cell| cell.bound.max(most));
        }
        Ok([found[0], open.iter().fold(settled, |most, cell| cell.bound.max(most)).max(found[0])])
    }
}
