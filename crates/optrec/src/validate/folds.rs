//! Which rows are left out together, and the one loop over them.

use std::sync::atomic::{AtomicUsize, Ordering};

use optrec_core::data::{Holdout, Sites};
use optrec_core::numeric::statistics::sorted;
use optrec_core::numeric::{parallel, random};
use optrec_core::spatial::neighbours::holds;
use optrec_core::{Monitor, Result};
use rand::seq::SliceRandom;

/// The k of k-fold cross-validation, for sites and for groups.
const SITE_FOLDS: usize = 5;
const GROUP_FOLDS: usize = 10;
/// From so many groups, a quarter can be left out at little loss. Two such folds are enough once they test the second number.
const MANY_GROUPS: [usize; 2] = [80, 300];
/// No more sites than about this are left out in all: their 95% quantile is then known to about 3%.
const MOST_SITES: usize = 1000;
/// Nor is one that lies beyond nearly all others by this many times their range.
const FAR: f64 = 2.0;
/// Forecasts start at so many times in the later half of the rows, and each reaches over this share of all the rows.
const ORIGINS: usize = 8;
const HORIZON: f64 = 0.2;
/// The most rows that the folds of a holdout leave out in all, if they are up to ten.
const MOST_TESTED: usize = 5000;

/// Some rows to fit, and others to predict from them: as their places, in order, or as data.
#[derive(Debug)]
pub struct Fold<T = Vec<usize>> {
    pub train: T,
    pub test: T,
}

#[derive(Debug)]
pub struct Folds<T = Vec<usize>>(pub Vec<Fold<T>>);

impl Fold {
    /// It leaves out those of so many rows that pass a test.
    pub fn of(count: usize, is_tested: impl Fn(usize) -> bool) -> Self {
        let (test, train) = (0..count).partition(|&row| is_tested(row));
        Self { train, test }
    }

    /// It leaves out the rows of some of the different sites, which are counted in order.
    fn of_sites(sites: &Sites, tested: &[usize]) -> Self {
        let (runs, mut is_tested) = (Vec::from_iter(sites.runs()), vec![false; sites.len()]);
        tested.iter().for_each(|&site| is_tested[runs[site].clone()].fill(true));
        Self::of(sites.len(), |row| is_tested[row])
    }
}

impl Folds {
    /// k-fold cross-validation that keeps the rows of a site together. There are no folds if all share one site.
    pub fn k_fold(sites: &Sites, seed: u64) -> Self {
        let starts = Vec::from_iter(sites.runs().map(|run| run.start));
        let mut order = random::shuffled(starts.len(), seed, "folds");
        let usual = usual_box(&sites.select(order.iter().take(MOST_SITES).map(|&site| starts[site])));
        let is_usual = |&site: &usize| holds(&usual, sites.get(starts[site]));
        // With many inputs most sites may be far out along one, and are then nothing unusual.
        if 10 * order.iter().filter(|site| is_usual(site)).count() >= 8 * order.len() {
            order.retain(is_usual);
        }
        let size = starts.len().div_ceil(SITE_FOLDS).min(MOST_SITES);
        let count = if starts.len() > 1 { MOST_SITES.div_ceil(size) } else { 0 };
        Self(order.chunks(size).take(count).map(|tested| Fold::of_sites(sites, tested)).collect())
    }

    /// `count` folds that take each of so many rows in turn.
    pub fn interleaved(rows: usize, count: usize) -> Self {
        Self((0..count.min(rows)).map(|fold| Fold::of(rows, |row| row % count == fold)).collect())
    }

    /// One fold, which leaves out `count` sites at random.
    pub fn single(sites: &Sites, count: usize, seed: u64, task: &str) -> Self {
        Self(vec![Fold::of_sites(sites, &random::shuffled(sites.runs().count(), seed, task)[..count])])
    }

    /// Group k-fold, rolling-origin forecasts, or stated splits, each thinned to fit `most` rows at most.
    pub fn of_holdout(holdout: &Holdout, most: usize, seed: u64) -> Self {
        let (list, mut rng) = (holdout.lists().first().map_or(&[][..], |list| list), random::stream(seed, "splits"));
        let rows = |test: &dyn Fn(usize) -> bool| Vec::from_iter((0..list.len()).filter(|&row| test(row)));
        let mut sorted = sorted(list.iter().copied());
        let mut folds: Vec<_> = match holdout {
            Holdout::Groups { .. } => {
                sorted.dedup();
                let parts = if sorted.len() < MANY_GROUPS[0] { GROUP_FOLDS } else { 4 };
                let mut dealt = Vec::from_iter((0..sorted.len()).map(|group| group % parts));
                dealt.shuffle(&mut rng);
                let own = Vec::from_iter(list.iter().map(|code| dealt[sorted.partition_point(|other| other < code)]));
                (0..if sorted.len() < 2 * MANY_GROUPS[1] { parts } else { 2 })
                    .map(|fold| Fold::of(list.len(), |row| own[row] == fold))
                    .collect()
            }
            Holdout::Forecast { .. } => {
                let at = |share: f64| sorted[((share * sorted.len() as f64) as usize).min(sorted.len() - 1)];
                let shares = (0..ORIGINS).map(|origin| 0.5 + 0.5 * origin as f64 / ORIGINS as f64);
                let mut spans = Vec::from_iter(shares.map(|share| at(share)..=at(share + HORIZON)));
                spans.dedup_by_key(|span| *span.start());
                let fold = |span: &std::ops::RangeInclusive<f64>| Fold {
                    train: rows(&|row| list[row] < *span.start()),
                    test: rows(&|row| span.contains(&list[row])),
                };
                spans.iter().map(fold).collect()
            }
            Holdout::Splits(lists) => (lists.iter())
                .map(|marks| Fold { train: rows(&|row| marks[row] > 0.0), test: rows(&|row| marks[row] < 0.0) })
                .collect(),
        };
        folds.retain(|fold| !fold.train.is_empty() && !fold.test.is_empty());
        let tested = MOST_TESTED / folds.len().clamp(1, 10);
        for (rows, most) in folds.iter_mut().flat_map(|Fold { train, test }| [(train, most), (test, tested)]) {
            if rows.len() > most {
                *rows = rows.partial_shuffle(&mut rng, most).0.to_vec();
                rows.sort_unstable();
            }
        }
        Self(folds)
    }

    /// The same folds as data.
    pub fn select<T>(&self, part: impl Fn(&[usize]) -> T) -> Folds<T> {
        Folds(self.0.iter().map(|fold| Fold { train: part(&fold.train), test: part(&fold.test) }).collect())
    }
}

impl<T: Sync> Folds<T> {
    /// What `work` makes of each fold. They run in parallel.
    pub fn map<R: Send>(&self, monitor: Monitor, work: impl Fn(&Fold<T>) -> Result<R> + Sync) -> Result<Vec<R>> {
        self.map_with(&mut vec![(); self.0.len()], monitor, |fold, ()| work(fold))
    }

    /// The same with a state for each fold, such as a solution to start from.
    pub fn map_with<S: Send, R: Send>(
        &self,
        states: &mut [S],
        monitor: Monitor,
        work: impl Fn(&Fold<T>, &mut S) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let started = AtomicUsize::new(0);
        let found = parallel::map(self.0.iter().zip(states), |(fold, state)| {
            monitor.report("checking on rows left out", started.fetch_add(1, Ordering::Relaxed), Some(self.0.len()))?;
            work(fold, state)
        });
        found.into_iter().collect()
    }
}

/// A box beyond which a site is so far from the rest that its error, left out, would outweigh all of theirs.
fn usual_box(sites: &Sites) -> Vec<[f64; 2]> {
    let side = |axis: usize| {
        let mut along = Vec::from_iter(sites.axis(axis));
        along.sort_unstable_by(f64::total_cmp);
        match along.get(1 + along.len() / 50..along.len().saturating_sub(1 + along.len() / 50)) {
            Some(&[low, _, _, _, _, .., high]) if low < high => [low - FAR * (high - low), high + FAR * (high - low)],
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        }
    };
    (0..sites.dimension()).map(side).collect()
}

#[cfg(test)]
mod tests {
    use optrec_core::data::Array;

    use super::*;

    #[test]
    fn a_group_is_left_out_whole_and_a_forecast_sees_only_the_past() {
        let list = Array::from_iter((0..200).map(|row| f64::from(row * 7 % 25)));
        let all = |folds: &Folds, holds: fn(f64, f64) -> bool| {
            folds.0.iter().all(|fold| fold.test.iter().all(|&a| fold.train.iter().all(|&b| holds(list[a], list[b]))))
        };
        let groups = Folds::of_holdout(&Holdout::Groups { columns: Vec::new(), codes: list.clone() }, 200, 0);
        assert!(groups.0.iter().map(|fold| fold.test.len()).sum::<usize>() == 200 && all(&groups, |a, b| a != b));
        let forecasts = Folds::of_holdout(&Holdout::Forecast { column: "t".into(), times: list.clone() }, 200, 0);
        assert!(forecasts.0.len() == ORIGINS && all(&forecasts, |test, train| test > train));
    }
}
