//! Every feature that a table offers, and quick fits to some of them.

use optrec_core::data::{Feature, Input, Samples, Sites};
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::quantile::nearest_rank;
use optrec_core::numeric::random;
use optrec_core::numeric::statistics::{extent, mean, sorted};
use optrec_core::spec::{Smoothness, Transform};
use optrec_core::{Monitor, Result};
use optrec_gp::dense::Dense;
use optrec_gp::tune::tune_matern;
use optrec_gp::{LeftOut, Pooled, Posterior, Process};
use rand::seq::index;

use super::labels::Category;

/// Gaps get a feature if they are in so many rows, and in one row of so many. Fewer cannot show what they mean.
const COMMON_GAPS: [usize; 2] = [10, 200];
/// A category of more labels than this gets a feature for their effects.
const FEW_LABELS: usize = 24;
/// The most rows that quick trees are grown on, and that a quick process is fitted to.
const TREE_ROWS: usize = 12_000;
pub const PROCESS_ROWS: usize = 360;

pub struct Candidate {
    pub feature: Feature,
    /// Its value at each sample, where that must not have seen the sample's target.
    pub cross_fitted: Option<Vec<f64>>,
    /// The feature that says how much of it is unknown, if any is, and a guess at its ratio.
    pub hidden_by: Option<(Feature, Option<f64>)>,
    /// Whether it marks one label, whose mean effect another feature has.
    pub is_mark: bool,
}

impl From<Feature> for Candidate {
    fn from(feature: Feature) -> Self {
        Self { feature, cross_fitted: None, hidden_by: None, is_mark: false }
    }
}

pub struct Candidates<'a> {
    pub samples: &'a Samples,
    pub list: Vec<Candidate>,
    pub seed: u64,
    pub monitor: Monitor<'a>,
}

impl<'a> Candidates<'a> {
    /// Labels get effects only `with_noise`, since an effect is an estimate.
    pub fn new(samples: &'a Samples, with_noise: bool, seed: u64, monitor: Monitor<'a>) -> Result<Self> {
        let (mut all, mut categories) = (Self { samples, list: Vec::new(), seed, monitor }, Vec::new());
        for (input, axes) in samples.schema().axes() {
            if let Input::Category { labels, .. } = input
                && labels.len() > FEW_LABELS
                && with_noise
            {
                categories.push(Category::new(samples, axes.start, labels.len(), seed));
                continue;
            }
            let gaps = |axis: usize| samples.gaps.iter().find(|own| own.axis == axis);
            let count = gaps(axes.start).map_or(0.0, |own| own.marks.iter().sum()) as usize;
            let (is_common, gap) =
                (count >= COMMON_GAPS[0].max(samples.len() / COMMON_GAPS[1]), Feature::Gap { axis: axes.start });
            all.list.extend(axes.map(|axis| {
                Candidate {
                    hidden_by: (count > 0).then(|| (gap.clone(), None)),
                    ..Feature::Number { axis, fill: gaps(axis).filter(|_| is_common).map(|own| own.fill), core: None }
                        .into()
                }
            }));
            all.list.extend(is_common.then(|| gap.into()));
        }
        let of_labels = Category::candidates(&categories, &all)?;
        all.list.extend(of_labels);
        Ok(all)
    }

    /// Draws in the tails of some numbers. A process that shares one length among many has no warps to do that.
    pub fn draw_in_tails(&mut self, places: &[usize]) {
        let some = self.samples.sites().select(self.drawn());
        for &place in places {
            if let Feature::Number { axis, core, .. } = &mut self.list[place].feature {
                let values = sorted(some.axis(*axis));
                let ([low, high], [least, most]) =
                    ([0.1, 0.9].map(|share| nearest_rank(&values, share)), extent(values));
                *core = (low < high && (most - high).max(low - least) > high - low).then_some([low, high]);
            }
        }
    }

    pub fn places(&self) -> Vec<usize> {
        (0..self.list.len()).collect()
    }

    /// The candidate in a place, for a sample.
    #[inline]
    pub fn value(&self, place: usize, index: usize) -> f64 {
        let Candidate { feature, cross_fitted, .. } = &self.list[place];
        cross_fitted.as_ref().map_or_else(|| feature.of_sample(self.samples, index), |own| own[index])
    }

    /// Some candidates at some samples.
    pub fn sites(&self, places: &[usize], rows: &[usize]) -> Sites {
        optrec_core::memory::claim::<f64>(places.len() * rows.len());
        Sites::from_flat(
            places.len(),
            rows.iter().flat_map(|&row| places.iter().map(move |&place| self.value(place, row))).collect(),
        )
    }

    /// Samples for quick fits, in random order.
    pub fn drawn(&self) -> Vec<usize> {
        self.some_of(self.samples.len())
    }

    fn some_of(&self, count: usize) -> Vec<usize> {
        index::sample(&mut random::stream(self.seed, "features"), count, count.min(TREE_ROWS)).into_vec()
    }

    /// The same with one sample for each site, and the mean target there. A test must not take copies for more evidence.
    pub fn drawn_sites(&self) -> (Vec<usize>, Vec<f64>) {
        let data = Pooled::new(self.samples);
        let (sites, targets) = (self.some_of(data.len()), tamed(&data.means));
        sites.into_iter().map(|site| (data.replicates(site).rows.start, targets[site])).unzip()
    }

    pub fn targets(&self) -> Vec<f64> {
        tamed(self.samples.values())
    }

    /// A quick process for a few samples, and each of them as it predicts that one from the others.
    pub fn kriged(&self, some: &Samples) -> Result<(Process, Vec<LeftOut>)> {
        let data = Pooled::new(some);
        let process = tune_matern(&[Smoothness::FiveHalves], &data, self.seed, self.monitor)?;
        let posterior = Dense::new(&process, &data)?;
        let residuals = posterior.system.residuals(&data.means, &Vec::from_iter(0..data.len()));
        Ok((process, posterior.rows(&residuals, some, usize::MAX)))
    }
}

/// The targets for quick fits, which come before the likelihood is chosen: with gross ones drawn in, and on the scale
/// that leaves them least skewed.
fn tamed(values: &[f64]) -> Vec<f64> {
    let [low, high] = [0.02, 0.98].map(|share| nearest_rank(values, share));
    let reach = if low < high { high - low } else { f64::INFINITY };
    let least = extent(values.iter().copied())[0];
    let on = |transform: Transform| {
        let own = Vec::from_iter(values.iter().map(|value| transform.apply(value.clamp(low - reach, high + reach))));
        let (centre, size) = (mean(own.iter().copied()), spread(own.iter().copied()).max(1e-150));
        let own = Vec::from_iter(own.iter().map(|value| (value - centre) / size));
        (mean(own.iter().map(|value| value.powi(3))).abs().max(0.5), own)
    };
    let scales = [Transform::None, Transform::Sqrt, Transform::Log].into_iter().filter(|own| own.takes(least));
    scales.map(on).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1
}
