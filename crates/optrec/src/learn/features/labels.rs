//! The features of a category with many labels: each label's effect, the doubt about it, and a mark for each common label.

use optrec_core::Result;
use optrec_core::data::{Feature, Holdout, Samples, label_code};
use optrec_core::numeric::random;
use optrec_core::numeric::statistics::{distinct, ranks};
use optrec_ml::cross_fitted;
use optrec_ml::effects::{Effect, Effects};

use super::candidates::{Candidate, Candidates};

/// Derived: among so many rows, or groups if those are left out, its own target makes an error seem smaller by a thirtieth at most.
const COMMON: usize = 30;
/// The most labels that get a mark, with which a label can have a curve of its own. One that is not common needs so many sites
/// or groups: among fewer, a learner that knows the label reads the target of each off the effect of the others.
const MOST_MARKED: usize = 100;
const FEWEST_MARKED: usize = 10;
const FOLDS: usize = 8;
const FEWEST_SITES: usize = 3;
/// Rounds of backfitting between the effects and quick trees on the other inputs.
const ROUNDS: usize = 3;

pub struct Category {
    axis: usize,
    labels: usize,
    /// The place of each sample's label.
    codes: Vec<usize>,
    folds: Vec<usize>,
    /// For each label, whether it keeps one effect in all folds, and whether it may have a mark.
    is_common: Vec<bool>,
    may_mark: Vec<bool>,
}

impl Category {
    pub fn new(samples: &Samples, axis: usize, labels: usize, seed: u64) -> Self {
        let codes = Vec::from_iter(samples.sites().iter().map(|site| label_code(labels, &site[axis..]) as usize));
        let units = units(samples, &codes, labels, seed);
        let tally = |codes: &mut dyn Iterator<Item = usize>| {
            codes.fold(vec![0; labels], |mut counts, code| (counts[code] += 1, counts).1)
        };
        let rows = tally(&mut codes.iter().copied());
        let apart = tally(&mut distinct(codes.iter().copied().zip(units.iter().copied())).into_iter().map(|own| own.0));
        let (many, several) = match samples.holdout() {
            Some(Holdout::Groups { .. }) => (&apart, &apart),
            Some(Holdout::Forecast { .. }) => (&rows, &rows),
            _ => (&rows, &apart),
        };
        let is_common = Vec::from_iter(many.iter().map(|&count| count >= COMMON));
        let may_mark = several.iter().zip(&is_common).map(|(&count, &is)| is || count >= FEWEST_MARKED).collect();
        Self { axis, labels, folds: units.iter().map(|unit| unit % FOLDS).collect(), codes, is_common, may_mark }
    }

    /// The candidates of some categories, whose effects are what the `others` leave.
    pub fn candidates(all: &[Self], others: &Candidates) -> Result<Vec<Candidate>> {
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let targets = others.targets();
        let sites =
            (!others.list.is_empty()).then(|| others.sites(&others.places(), &Vec::from_iter(0..targets.len())));
        let variances = others.samples.levels().map(|levels| Vec::from_iter(levels.values.iter().map(|own| own * own)));
        let none = vec![Effect { value: 0.0, doubt: 1.0 }; targets.len()];
        let (mut of_rows, mut models) = (vec![none; all.len()], Vec::new());
        for round in 0..ROUNDS {
            others.monitor.report("estimating the effects of labels", round, Some(ROUNDS))?;
            let rest = |row: usize| targets[row] - of_rows.iter().map(|own| own[row].value).sum::<f64>();
            let rest = Vec::from_iter((0..targets.len()).map(rest));
            let weights = models.first().map(|own: &Effects| &own.weights[..]);
            let mut residuals =
                sites.as_ref().map(|sites| cross_fitted(sites, &rest, weights, others.seed)).unwrap_or(rest);
            models.clear();
            for (Self { labels, codes, folds, is_common, .. }, own) in all.iter().zip(&mut of_rows) {
                residuals.iter_mut().zip(&*own).for_each(|(residual, effect)| *residual += effect.value);
                let effects = Effects::new(codes, *labels, &residuals, variances.as_deref());
                *own = effects.cross_fitted(codes, &residuals, folds, is_common);
                residuals.iter_mut().zip(&*own).for_each(|(residual, effect)| *residual -= effect.value);
                models.push(effects);
            }
        }
        Ok(all
            .iter()
            .zip(models)
            .zip(of_rows)
            .flat_map(|((own, effects), rows)| own.features(&effects, &rows))
            .collect())
    }

    fn features(&self, effects: &Effects, of_rows: &[Effect]) -> Vec<Candidate> {
        let (axis, of_labels) = (self.axis, effects.of_labels());
        let part = |part: fn(&Effect) -> f64| Candidate {
            cross_fitted: Some(of_rows.iter().map(part).collect()),
            ..Feature::Label { axis, table: of_labels.iter().map(part).collect() }.into()
        };
        let doubt = part(|own| own.doubt);
        let effect =
            Candidate { hidden_by: Some((doubt.feature.clone(), Some(effects.ratio))), ..part(|own| own.value) };
        let mut counts = Vec::from_iter((0..self.labels).map(|code| (0, code)));
        self.codes.iter().for_each(|&code| counts[code].0 += 1);
        counts.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
        let least = self.codes.len() / (3 * MOST_MARKED);
        let mark = |&(_, own): &(usize, usize)| {
            let table = (0..self.labels).map(|code| f64::from(code == own)).collect();
            Candidate { is_mark: true, ..Feature::Label { axis, table }.into() }
        };
        [effect, doubt]
            .into_iter()
            .chain(counts.iter().take(MOST_MARKED).filter(|own| own.0 >= least && self.may_mark[own.1]).map(mark))
            .collect()
    }
}

/// What each sample is left out with, as a number: its group, its stretch of time or its site. A row stands alone if its label has
/// too few sites to show its effect without one.
fn units(samples: &Samples, codes: &[usize], labels: usize, seed: u64) -> Vec<usize> {
    match samples.holdout() {
        Some(Holdout::Groups { codes, .. }) => codes.iter().map(|&code| code as usize).collect(),
        Some(Holdout::Forecast { times, .. }) => {
            ranks(times).into_iter().map(|rank| rank * FOLDS / times.len()).collect()
        }
        _ => {
            let runs = Vec::from_iter(samples.sites().runs());
            let (dealt, mut sites) = (random::shuffled(samples.len(), seed, "labels"), vec![0; labels]);
            runs.iter().for_each(|run| sites[codes[run.start]] += 1);
            let unit = |row: usize, first: usize| dealt[if sites[codes[row]] < FEWEST_SITES { row } else { first }];
            runs.into_iter().flat_map(|run| run.clone().map(move |row| unit(row, run.start))).collect()
        }
    }
}
