//! Answers where a query lacks an input or has a new label, by multiple imputation (Rubin, 1987).
//!
//! The site is completed in several ways. A number comes from each of the rows that are nearest in the other inputs, and a label
//! is each of a spread of those that were measured. The value is the mean over those, and their scatter widens the bounds.

use optrec_core::data::{Feature, Input, Kind, Sites, label_coordinate};
use optrec_core::numeric::norms::{root_mean_square, spread};
use optrec_core::numeric::quantile::{two_sided_normal, two_sided_student};
use optrec_core::numeric::statistics::{extent, mean};
use optrec_core::numeric::{parallel, random};
use optrec_core::spec::Transform;
use rand::seq::index;

use super::{Model, Predictions};

/// The completions of a site. Their mean then errs by under a fifth of their scatter.
const DRAWS: usize = 32;
/// The most rows that numbers come from.
const DONORS: usize = 2000;
/// Rows that are completed at a time, which limits the memory.
const BLOCK: usize = 256;

/// A row of a query that is answered so.
struct Completed {
    row: usize,
    count: usize,
    /// The fewest labels that stand for a new one in it, if it has any.
    labels: Option<usize>,
}

/// Some such rows, and their completions one after another.
pub(super) struct Completions {
    rows: Vec<Completed>,
    pub sites: Sites,
    target_spread: f64,
}

/// What completes the sites of a model.
struct Imputer {
    donors: Sites,
    /// What each axis is multiplied by in the distance to a donor.
    rates: Vec<f64>,
    /// For each category that the fit reads: its first axis, and its labels in the order of their effects.
    categories: Vec<(usize, Vec<usize>)>,
    /// The axes that the fit needs.
    needed: Vec<usize>,
    target_spread: f64,
}

impl Imputer {
    fn new(model: &Model) -> Self {
        let (samples, mut rng) = (model.samples(), random::stream(model.settings().seed, "donors"));
        let drawn = index::sample(&mut rng, samples.len(), samples.len().min(DONORS)).into_vec();
        let donors = samples.sites().select(drawn.iter().copied());
        let plain = Vec::from_iter((0..donors.dimension()).map(Feature::plain));
        let list = model.features().map_or(&plain, |features| &features.list);
        let (mut rates, mut categories, mut needed) = (vec![0.0; donors.dimension()], Vec::new(), Vec::new());
        for (input, axes) in samples.schema().axes() {
            let Some(first) = list.iter().find(|feature| axes.contains(&feature.axis())) else { continue };
            if let Input::Category { labels, .. } = input {
                let mut order = Vec::from_iter(0..labels.len());
                if let Feature::Label { table, .. } = first {
                    order.sort_by(|&a, &b| table[a].total_cmp(&table[b]));
                }
                rates[axes.clone()].fill(f64::from(axes.len() > 1 || labels.len() == 2));
                categories.push((axes.start, order));
            } else {
                axes.clone().for_each(|axis| {
                    rates[axis] = Some(spread(donors.axis(axis)).recip()).filter(|own| own.is_finite()).unwrap_or(0.0)
                });
                needed.extend(
                    list.iter()
                        .filter(|own| matches!(own, Feature::Number { axis, fill: None, .. } if axes.contains(axis)))
                        .map(Feature::axis),
                );
            }
        }
        Self {
            donors,
            rates,
            categories,
            needed,
            target_spread: spread(drawn.iter().map(|&row| samples.values()[row])),
        }
    }

    fn complete(&self, row: usize, site: &[f64]) -> (Completed, Vec<f64>) {
        let gaps = Vec::from_iter(self.needed.iter().copied().filter(|&axis| site[axis].is_nan()));
        let new = Vec::from_iter(self.categories.iter().filter(|own| site[own.0].is_nan()));
        let count = match (&gaps[..], &new[..]) {
            ([], [(_, only)]) => only.len().min(DRAWS),
            _ => DRAWS,
        };
        let mut all = site.repeat(count);
        if !gaps.is_empty() {
            for (own, donor) in all.chunks_mut(site.len()).zip(self.nearest(site).into_iter().cycle()) {
                gaps.iter().for_each(|&axis| own[axis] = self.donors.get(donor)[axis]);
            }
        }
        for (place, (axis, order)) in new.iter().enumerate() {
            for (draw, own) in all.chunks_mut(site.len()).enumerate() {
                // Each category goes through its labels by another odd stride, so that their effects do not line up.
                let code = order[(2 * (draw * (6 * place + 1) % count) + 1) * order.len() / (2 * count)] as f64;
                let axes = own[*axis..].iter_mut().take(optrec_core::data::label_axes(order.len()));
                axes.enumerate().for_each(|(k, x)| *x = label_coordinate(order.len(), code, k));
            }
        }
        (Completed { row, count, labels: new.iter().map(|own| own.1.len()).min() }, all)
    }

    /// The donors that are nearest to a site along the axes that it has.
    fn nearest(&self, site: &[f64]) -> Vec<usize> {
        let known = Vec::from_iter((0..site.len()).filter(|&axis| self.rates[axis] > 0.0 && !site[axis].is_nan()));
        let square = |donor: &[f64]| {
            known.iter().map(|&axis| ((donor[axis] - site[axis]) * self.rates[axis]).powi(2)).sum::<f64>()
        };
        let (mut all, count) = (Vec::from_iter(self.donors.iter().map(square).zip(0..)), DRAWS.min(self.donors.len()));
        let order = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        all.select_nth_unstable_by(count - 1, order);
        all[..count].sort_unstable_by(order);
        all[..count].iter().map(|own| own.1).collect()
    }
}

impl Model {
    /// Whether it answers a query that has a gap or a new label, as those that the default chose do.
    #[doc(hidden)]
    pub fn answers_gaps(&self) -> bool {
        self.settings().is_chosen()
    }

    /// The completions of the values that a query asks for outside its `whole` rows, in blocks.
    pub(super) fn completions<'a>(&self, sites: &'a Sites, whole: &[usize]) -> impl Iterator<Item = Completions> + 'a {
        let count = if self.answers_gaps() && whole.len() < sites.len() { sites.len() } else { 0 };
        let is_open = |row: &usize| whole.binary_search(row).is_err() && sites.kind(*row) == Some(Kind::Value);
        let rows = Vec::from_iter((0..count).filter(is_open));
        let imputer = (!rows.is_empty()).then(|| Imputer::new(self));
        parallel::ranges(rows.len(), BLOCK).filter_map(move |block| {
            let imputer = imputer.as_ref()?;
            let found = parallel::map(&rows[block], |&row| imputer.complete(row, sites.get(row)));
            let (rows, all): (Vec<_>, Vec<_>) = found.into_iter().unzip();
            Some(Completions {
                rows,
                sites: Sites::from_flat(sites.dimension(), all.concat()),
                target_spread: imputer.target_spread,
            })
        })
    }
}

impl Completions {
    /// Each row, with the places of its completions.
    fn each(&self) -> impl Iterator<Item = (&Completed, std::ops::Range<usize>)> {
        self.rows.iter().scan(0, |end, own| Some((own, std::mem::replace(end, *end + own.count)..*end)))
    }

    /// A number of each row of the query, for each of its completions.
    pub fn repeated(&self, numbers: &[f64]) -> Vec<f64> {
        self.rows.iter().flat_map(|own| vec![numbers[own.row]; own.count]).collect()
    }

    /// Gives each row the means of the results of its completions, of which each has equally many.
    pub fn fill_means(&self, results: &[f64], all: &mut [f64]) {
        let width = results.len() / self.sites.len();
        for ((own, places), column) in self.each().flat_map(|own| (0..width).map(move |column| (own.clone(), column))) {
            all[own.row * width + column] = mean(places.map(|place| results[place * width + column]));
        }
    }

    pub fn fill_bounds(
        &self,
        Predictions { value, lower, upper, .. }: &Predictions,
        model: &Model,
        all: &mut Predictions,
    ) {
        let (settings, link) = (model.settings(), model.link());
        self.fill_means(value, &mut all.value);
        for (own, places) in self.each() {
            // One more draw from a law of which so many were seen.
            let (seen, scatter) =
                (own.labels.unwrap_or(own.count).max(2), spread(value[places.clone()].iter().copied()));
            let mut hidden =
                two_sided_student(settings.level, seen - 1) * scatter * ((seen + 1) as f64 / (seen - 1) as f64).sqrt();
            if let Some(labels) = own.labels {
                // A few labels say little of the next, which is still not believed to differ more than the targets do.
                let most = two_sided_normal(settings.level) * self.target_spread.max(scatter);
                hidden = if labels == 1 { most } else { hidden.min(2.0 * most) };
            }
            let [below, above] = [lower, upper].map(|ends| {
                let widths = Vec::from_iter(places.clone().map(|place| ends[place] - value[place]));
                if widths.iter().all(|width| width.is_finite()) {
                    root_mean_square(&widths).hypot(hidden)
                } else {
                    f64::INFINITY
                }
            });
            let [least, most] = match own.labels {
                Some(_) => [if link.transform == Transform::None { f64::NEG_INFINITY } else { 0.0 }, f64::INFINITY],
                None => extent(places.flat_map(|place| [lower[place], upper[place]])),
            };
            let centre = all.value[own.row];
            all.lower[own.row] = link.clamp(centre - below).max(least).min(centre);
            all.upper[own.row] = link.clamp(centre + above).min(most).max(centre);
        }
    }
}
