//! The contaminated normal: most rows have Gaussian errors, and a few have gross ones. The others are fitted without
//! those, whose excess over that fit is then modelled on its own, unless they are to be left out.
//!
//! Outliers are found by their studentised residuals, each row being kriged from its neighbours. Rows with large ones are set
//! aside, the kernel is tuned again without them, and they are then judged by what the others say. An outlier lies far
//! beyond the tail that the other residuals have, and stands apart from them. One that is to be left out must
//! also have no support among its neighbours.

use std::collections::BTreeSet;

use optrec_core::data::Samples;
use optrec_core::function::Function;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::kernel::{Kernel, Profile};
use optrec_core::numeric::norms::{root_mean_square, square_distance};
use optrec_core::numeric::statistics::{extent, mean, median, sorted};
use optrec_core::numeric::{parallel, random};
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::{Outliers, Smoothness, Trend};
use optrec_core::{Monitor, Result};
use rand::seq::index;

use super::{Likelihood, Observations, without};
use crate::dense::Dense;
use crate::local::patch::Patch;
use crate::tune::{Family, NoiseRule, pilot, tune, tune_matern};
use crate::{LeftOut, Marginal, Pooled, Process};

const FEWEST_ROWS: usize = 20;
/// Past twice this many rows, so many drawn at random stand for all, beside those that differ most from their leaf.
const DRAWN: usize = 1000;
const NEIGHBOURS: usize = 32;
const ROUNDS: usize = 4;
/// No more than one row in so many is set aside, but for the first three.
const RAREST: usize = 20;
/// In units of the 95% point of the scores: one that is set aside or supports a neighbour, and the least of an outlier.
const SUSPECT: f64 = 2.3;
const GROSS: f64 = 4.0;
/// The chance that the tail of the other scores may have of reaching an outlier's, and the gap that must part them.
const CHANCE: f64 = 0.02;
const GAP: f64 = 2.0;
/// So few rows say little of a tail, and double what an outlier must exceed.
const TAIL_ROWS: f64 = 40.0;
/// Data look exact if noise makes up less than this share of the variance of a typical error. An outlier must then lie this
/// many times the range of the other targets beyond them.
const FAINT: f64 = 0.1;
const ABSURD: f64 = 10.0;
const ABSURD_IF_KEPT: f64 = 0.5;

/// The most outliers that get a spike, the rows about each that confine it, and those from everywhere. They make one dense system.
const MOST_SPIKES: usize = 150;
const AROUND: usize = 12;
const SCATTERED: usize = 100;
/// Lengths join spikes if they leave no more than this share of the leave-one-out error. For a lone row the likeliest can be vast.
const SHARED: f64 = 0.8;

/// The places of the rows with gross errors, in order.
pub struct Contaminated<'a>(pub &'a [usize]);

impl Likelihood for Contaminated<'_> {
    fn observe(&self, rows: Observations) -> Result<Observations> {
        let fitted = if self.0.is_empty() { rows.fitted } else { rows.all.part(without(0..rows.all.len(), self.0)) };
        Ok(Observations { fitted, outliers: self.0.to_vec(), ..rows })
    }
}

impl Observations {
    /// The errors of a latent fit at the outliers.
    pub fn excesses(&self, fit: &Function) -> Vec<f64> {
        let centres = fit.values_and_centres(&self.all.sites().select(self.outliers.iter().copied())).1;
        self.outliers.iter().zip(centres).map(|(&sample, centre)| self.all.values()[sample] - centre).collect()
    }

    /// As large a share of the outliers, with these errors, as `left_out` is of the other rows. A new row can be an outlier
    /// too, so its bounds must count them.
    pub fn outlying(&self, errors: &[f64], left_out: &[LeftOut]) -> Vec<LeftOut> {
        let count = (self.outliers.len() * left_out.len()).div_ceil(self.fitted.len()).min(self.outliers.len());
        let deviation = mean(left_out.iter().map(|row| row.deviation));
        let row = |k: usize| LeftOut { sample: self.outliers[k], error: errors[k], deviation };
        (0..count).map(|k| row(k * self.outliers.len() / count)).collect()
    }

    /// A function that has these heights at the outliers, is 0 at the rows around them, and vanishes further off. Each is a
    /// narrow spike, unless the likeliest lengths predict them from each other, as when they share a label.
    pub fn spikes(&self, heights: &[f64], seed: u64, monitor: Monitor) -> Result<KernelSum> {
        let (sites, mut order) = (self.all.sites(), Vec::from_iter(0..heights.len()));
        order.sort_by(|&a, &b| heights[b].abs().total_cmp(&heights[a].abs()));
        let rates = sites.standardising_rates();
        let tree = Tree::new(sites, &rates, 16);
        let height = |row: &usize| self.outliers.binary_search(row).map_or(0.0, |k| heights[k]);
        let around = |most: usize| {
            let peaks = order.iter().take(most).map(|&k| self.outliers[k]);
            let near = peaks.flat_map(|row| tree.nearest(sites.get(row), AROUND).into_iter().chain([row]));
            let rows = BTreeSet::from_iter(near.chain((0..sites.len()).step_by(sites.len().div_ceil(SCATTERED))));
            let data = Pooled::new(&Samples::new(
                sites.select(rows.iter().copied()),
                Vec::from_iter(rows.iter().map(height)),
            )?);
            Samples::new(data.sites, data.means).map(|means| Pooled::new(&means))
        };
        let profile = Profile::Matern(Smoothness::ThreeHalves);
        let family = Family { profile, lengths: None, trend: Trend::None, noise: NoiseRule::Exact };
        let few = around(MOST_SPIKES / 5)?;
        let likeliest = tune(&[family], &few, seed, monitor)?.process;
        let gap = |&row: &usize| {
            let near = tree.nearest(sites.get(row), AROUND).into_iter();
            near.map(|other| square_distance(sites.get(row), sites.get(other), &rates).sqrt())
                .find(|&gap| gap > 0.0)
                .unwrap_or(1.0)
        };
        let length = median(&mut Vec::from_iter(self.outliers.iter().take(MOST_SPIKES).map(gap))) / 2.0;
        let lengths = rates.iter().map(|rate| (length / rate).clamp(1e-140, 1e140)).collect();
        let narrow = Process { kernel: Kernel::new(profile, lengths, Trend::None), ..likeliest.clone() };
        let error = |process: &Process| -> Result<f64> {
            let residuals = Dense::new(process, &few)?.system.residuals(&few.means, &Vec::from_iter(0..few.len()));
            Ok(root_mean_square(&Vec::from_iter(residuals.iter().map(|residual| residual.error))))
        };
        let process = if error(&likeliest)? < SHARED * error(&narrow)? { likeliest } else { narrow };
        Ok(Dense::new(&process, &around(MOST_SPIKES)?)?.sum())
    }
}

/// A row's error in deviations, and the share of their square that is noise.
#[derive(Clone, Copy)]
struct Score {
    size: f64,
    noise: f64,
}

/// The scores of one round, in order.
struct Ranking {
    /// The sizes of those that stand for all the rows, from the least.
    usual: Vec<f64>,
    /// Each with its row, from the largest in size. The first `suspects` of them are large enough to be set aside.
    worst: Vec<(f64, usize)>,
    suspects: usize,
    looks_exact: bool,
}

impl Ranking {
    /// The first `drawn` of the rows `examined` stand for a table of `rows`.
    fn new(examined: &[usize], scores: &[Score], drawn: usize, rows: usize) -> Self {
        let sorted = |of: fn(&Score) -> f64| sorted(scores[..drawn].iter().map(of));
        let mut worst = Vec::from_iter(examined.iter().zip(scores).map(|(&row, score)| (score.size, row)));
        worst.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
        let looks_exact = sorted(|score| score.noise)[drawn / 2] < FAINT;
        let ranking = Self { usual: sorted(|score| score.size.abs()), worst, suspects: 0, looks_exact };
        let (most, far) = ((rows / RAREST).max(3), SUSPECT * ranking.point(0.95));
        Self { suspects: ranking.worst.iter().take(most).take_while(|(size, _)| size.abs() > far).count(), ..ranking }
    }

    /// A quantile of the usual sizes, less the three largest, which may be outliers however few the rows are.
    fn point(&self, share: f64) -> f64 {
        self.usual[(share * (self.usual.len() - 4) as f64) as usize]
    }

    fn suspect_rows(&self) -> Vec<usize> {
        let mut rows = Vec::from_iter(self.worst[..self.suspects].iter().map(|&(_, row)| row));
        rows.sort_unstable();
        rows
    }

    /// The suspects that lie far beyond the tail of so many rows, and stand apart from the next.
    fn beyond_the_tail(&self, rows: usize) -> &[(f64, usize)] {
        // The index of a Pareto tail through two quantiles. It overstates that of every usual law by about 0.15.
        let index = ((self.point(0.95) / self.point(0.75)).ln() / 5f64.ln() - 0.15).max(0.0);
        let allowance = 1.0 + TAIL_ROWS / rows as f64;
        let least = allowance * self.point(0.95) * (0.05 * rows as f64 / CHANCE).powf(index).max(GROSS);
        let is_cut = |&k: &usize| self.worst[k].0.abs() > least.max(GAP * self.worst[k + 1].0.abs());
        &self.worst[..(0..self.suspects).rfind(is_cut).map_or(0, |last| last + 1)]
    }
}

/// Predicts any of `rows` from its neighbours among those that are not `aside`.
struct Kriger<'a> {
    samples: &'a Samples,
    rows: &'a [usize],
    tree: &'a Tree,
    process: Process,
    data: Pooled,
    aside: &'a [usize],
}

impl Kriger<'_> {
    /// The nearest rows, but for the row itself and its copies.
    fn neighbours(&self, row: usize, count: usize) -> impl Iterator<Item = usize> {
        let (sites, values) = (self.samples.sites(), self.samples.values());
        let near = self.tree.nearest(sites.get(row), count + 1).into_iter().map(|k| self.rows[k]);
        near.filter(move |&other| values[other] != values[row] || sites.get(other) != sites.get(row))
    }

    fn score(&self, row: usize) -> Result<Score> {
        let (Self { samples, process, .. }, members) = (self, without(self.neighbours(row, NEIGHBOURS), self.aside));
        if members.is_empty() {
            return Ok(Score { size: 0.0, noise: 1.0 });
        }
        let noise = |row: usize| process.ridge * self.data.row_variance(samples, row);
        let values = Vec::from_iter(members.iter().map(|&other| samples.values()[other]));
        let Marginal { mean, variance } =
            Patch::new(&process.kernel, samples.sites(), &members, noise)?.predict(samples.sites().get(row), &values);
        let size = (samples.values()[row] - mean) / process.amplitude / (variance + noise(row)).sqrt();
        Ok(Score { size: if size.is_nan() { 0.0 } else { size }, noise: noise(row) / (variance + noise(row)) })
    }

    /// Whether the row's nearest neighbour, or two of its six nearest, err far on the same side.
    fn is_supported(&self, row: usize, sign: f64, far: f64) -> Result<bool> {
        let agree = self
            .neighbours(row, 6)
            .map(|other| Ok(self.score(other)?.size * sign > far))
            .collect::<Result<Vec<_>>>()?;
        Ok(agree.first() == Some(&true) || agree.iter().filter(|&&agrees| agrees).count() >= 2)
    }

    /// The suspects that are outliers, in order.
    fn outliers(&self, ranking: &Ranking, policy: Outliers) -> Result<Vec<usize>> {
        let (values, far) = (self.samples.values(), SUSPECT * ranking.point(0.95));
        let others = without(self.rows.iter().copied(), &ranking.suspect_rows()).into_iter().map(|row| values[row]);
        let [low, high] = extent(others);
        let mut outliers = Vec::new();
        for &(size, row) in ranking.beyond_the_tail(self.rows.len()) {
            let absurd = if policy == Outliers::Keep { ABSURD_IF_KEPT } else { ABSURD };
            let is_absurd = (values[row] - high).max(low - values[row]) > absurd * (high - low);
            if (is_absurd || !ranking.looks_exact)
                && (policy == Outliers::Keep || !self.is_supported(row, size.signum(), far)?)
            {
                outliers.push(row);
            }
        }
        outliers.sort_unstable();
        Ok(outliers)
    }
}

/// The outliers among these rows, which are in order.
pub fn find(samples: &Samples, rows: &[usize], policy: Outliers, seed: u64, monitor: Monitor) -> Result<Vec<usize>> {
    if rows.len() < if policy == Outliers::Auto { FEWEST_ROWS } else { FEWEST_ROWS / 2 } {
        return Ok(Vec::new());
    }
    let (mut aside, mut search) = (Vec::new(), None);
    for round in 1..=ROUNDS {
        monitor.report("looking for outliers", round, None)?;
        let data = Pooled::new(&pilot(samples, &without(rows.iter().copied(), &aside), seed));
        let process = tune_matern(&[Smoothness::ThreeHalves], &data, seed, monitor)?;
        // Outliers can spoil the lengths, so a small tree is built again without them.
        search.take_if(|_| rows.len() <= 20 * DRAWN);
        let (tree, examined, drawn) = &*search.get_or_insert_with(|| {
            let tree = Tree::new(&samples.sites().select(rows.iter().copied()), &process.kernel.rates(), 16);
            let (examined, drawn) = examined(samples, rows, &tree, seed);
            (tree, examined, drawn)
        });
        let kriger = Kriger { samples, rows, tree, process, data, aside: &aside };
        let scores = parallel::try_map_indices(examined.len(), 64, |k| kriger.score(examined[k]))?;
        let ranking = Ranking::new(examined, &scores, *drawn, rows.len());
        if ranking.suspects == 0 || ranking.point(0.75) == 0.0 && policy != Outliers::Downweight {
            break;
        }
        // Until they have been set aside, outliers inflate the noise and the errors of their neighbours.
        let is_gross = |&(size, row): &(f64, usize)| {
            size.abs() > GROSS * ranking.point(0.95) && aside.binary_search(&row).is_err()
        };
        let has_new = ranking.worst[..ranking.suspects].iter().any(is_gross);
        if round < ROUNDS && (has_new || round == 1 && policy == Outliers::Downweight) {
            aside = ranking.suspect_rows();
            continue;
        }
        return if policy == Outliers::Downweight {
            Ok(ranking.suspect_rows())
        } else {
            kriger.outliers(&ranking, policy)
        };
    }
    Ok(Vec::new())
}

/// The rows to predict, and how many of the first stand for them all.
fn examined(samples: &Samples, rows: &[usize], tree: &Tree, seed: u64) -> (Vec<usize>, usize) {
    if rows.len() <= 2 * DRAWN {
        return (rows.to_vec(), rows.len());
    }
    let drawn = index::sample(&mut random::stream(seed, "blunders"), rows.len(), DRAWN);
    let mut drawn = Vec::from_iter(drawn.into_iter().map(|k| rows[k]));
    drawn.sort_unstable();
    let (mut misfits, mut values) = (Vec::with_capacity(rows.len()), Vec::new());
    for leaf in tree.leaves() {
        values.clear();
        values.extend(leaf.iter().map(|&k| samples.values()[rows[k]]));
        let median = median(&mut values);
        misfits.extend(leaf.iter().map(|&k| ((samples.values()[rows[k]] - median).abs(), rows[k])));
    }
    let count = DRAWN.max(rows.len() / 100);
    let most = misfits.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))).0;
    let odd = without(most.iter().map(|&(_, row)| row), &drawn);
    ([drawn, odd].concat(), DRAWN)
}
