//! Which candidates matter. Those that the target depends on are fitted, the others are tested on what that fit leaves, and
//! so on until none joins: first with quick trees, which see many rows, and then with a process, which leaves less.

use optrec_core::Result;
use optrec_core::data::{Feature, Input, Samples, Sites};
use optrec_core::numeric::statistics::{distinct, extent};
use optrec_core::spatial::pairs::patterned_pair;
use optrec_ml::screening::{Findings, Screen};
use optrec_ml::{cross_fitted, gains};

use super::candidates::{Candidates, PROCESS_ROWS};
use crate::learn::kernel::MOST_COORDINATES;

/// So few candidates are all kept, since a length scale for each sorts them better than a test does.
const FEW: usize = 16;
/// With fewer sites, a test that finds nothing says nothing.
const FEWEST_SITES: usize = 40;
/// Of more than can each have a length scale, so many do.
const OWN_LENGTHS: usize = 32;
/// The share of the gains that such a one must have.
const LEAST_GAIN: f64 = 0.001;
/// The most rounds with either kind of fit.
const ROUNDS: usize = 4;

#[derive(Default)]
struct Search {
    /// The places of those that were found to matter, the surest first.
    found: Vec<usize>,
    /// Whether the others matter together.
    is_diffuse: bool,
    companions: Vec<usize>,
}

impl Search {
    /// Whether any joined.
    fn take(&mut self, Findings { margins, is_diffuse, companions }: Findings) -> bool {
        let mut new =
            Vec::from_iter((0..margins.len()).filter(|place| margins[*place] > 0.0 && !self.found.contains(place)));
        new.sort_by(|&a, &b| margins[b].total_cmp(&margins[a]));
        self.found.extend(&new);
        (self.is_diffuse, self.companions) = (is_diffuse, companions);
        !new.is_empty()
    }

    /// The same for two that matter only together, as those of a map may, which no test of one shows.
    fn take_pair(&mut self, sites: &Sites, residuals: &[f64]) -> bool {
        let (all, before) = (Vec::from_iter(0..sites.dimension()), self.found.len());
        let pair = patterned_pair(sites, &all, residuals).into_iter().flat_map(|own| own.0);
        self.found.extend(Vec::from_iter(pair.filter(|place| !self.found.contains(place))));
        self.found.len() > before
    }
}

/// The places of the candidates to keep, and the first of those that shares its length scale, if any do.
pub fn choose(all: &Candidates) -> Result<(Vec<usize>, Option<usize>)> {
    let places = all.places();
    if places.len() <= FEW {
        return Ok((places, None));
    }
    let (rows, targets) = all.drawn_sites();
    let Search { found, is_diffuse, companions } =
        if rows.len() < FEWEST_SITES { Search::default() } else { search(all, &rows, &targets)? };
    let kept = if is_diffuse || found.is_empty() || 2 * (found.len() + companions.len()) > places.len() {
        places
    } else {
        // A query that changes an input which never varied must still widen the bounds.
        let is_constant = |&place: &usize| {
            let [low, high] = extent((0..all.samples.len()).map(|index| all.value(place, index)).take(1000));
            matches!(all.list[place].feature, Feature::Number { axis, .. }
                if low == high && all.samples.sites().axis(axis).all(|x| x == low))
        };
        let hides = |place: &usize| {
            found
                .iter()
                .filter_map(|&own| all.list[own].hidden_by.as_ref())
                .any(|own| own.0 == all.list[*place].feature)
        };
        // The coordinates of a place or of a cycle mean nothing apart.
        let wholes =
            all.samples.schema().axes().filter(|own| matches!(own.0, Input::Place { .. } | Input::Cycle { .. }));
        let axis = |place: &usize| all.list[*place].feature.axis();
        let wholes =
            Vec::from_iter(wholes.map(|own| own.1).filter(|axes| found.iter().any(|own| axes.contains(&axis(own)))));
        let belongs = |place: &usize| {
            matches!(all.list[*place].feature, Feature::Number { .. })
                && wholes.iter().any(|axes| axes.contains(&axis(place)))
        };
        distinct(
            found
                .iter()
                .copied()
                .chain(companions)
                .chain(places.into_iter().filter(|place| is_constant(place) || hides(place) || belongs(place))),
        )
    };
    if kept.len() <= MOST_COORDINATES {
        return Ok((kept, None));
    }
    let found = by_gain(all, &found, &rows, &targets);
    let first = &found[..found.len().min(OWN_LENGTHS)];
    Ok((
        first.iter().copied().chain(kept.into_iter().filter(|place| !first.contains(place))).collect(),
        Some(first.len()),
    ))
}

/// Some candidates in the order of what trees gain by them, less those that add next to nothing to the others.
fn by_gain(all: &Candidates, places: &[usize], rows: &[usize], targets: &[f64]) -> Vec<usize> {
    if places.is_empty() {
        return Vec::new();
    }
    let gains = gains(&all.sites(places, rows), targets, all.seed);
    let least = LEAST_GAIN * gains.iter().sum::<f64>();
    let mut order = Vec::from_iter((0..places.len()).filter(|&k| gains[k] > least));
    order.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
    order.into_iter().map(|k| places[k]).collect()
}

fn search(all: &Candidates, rows: &[usize], targets: &[f64]) -> Result<Search> {
    let places = all.places();
    let sites = all.sites(&places, rows);
    let (screen, mut search) = (Screen::new(&sites), Search::default());
    let is_open = |search: &Search| !search.found.is_empty() && 2 * search.found.len() <= places.len();
    let mut first = screen.test(targets, &[]);
    first.margins.iter_mut().zip(&all.list).filter(|own| own.1.is_mark).for_each(|own| *own.0 = 0.0);
    search.take(first);
    let few = rows.len().min(PROCESS_ROWS);
    for round in 0..if few < rows.len() { ROUNDS } else { 0 } {
        all.monitor.report("screening the inputs", round, None)?;
        let residuals =
            is_open(&search).then(|| cross_fitted(&all.sites(&search.found, rows), targets, None, all.seed));
        if !residuals.is_some_and(|own| search.take(screen.test(&own, &search.found)) || search.take_pair(&sites, &own))
        {
            break;
        }
    }
    let (is_diffuse, screen) = if few < rows.len() {
        (search.is_diffuse, Screen::new(&all.sites(&places, &rows[..few])))
    } else {
        (false, screen)
    };
    for _ in 0..ROUNDS {
        if is_diffuse || !is_open(&search) || search.found.len() > OWN_LENGTHS {
            // Nothing is dropped on the word of the first tests alone.
            search.is_diffuse |= few == rows.len();
            break;
        }
        let (some, mut residuals) =
            (Samples::new(all.sites(&search.found, &rows[..few]), targets[..few].to_vec())?, vec![0.0; few]);
        all.kriged(&some)?.1.iter().for_each(|row| residuals[some.row(row.sample) - 1] = row.error);
        if !search.take(screen.test(&residuals, &search.found)) && !search.take_pair(&sites, &residuals) {
            break;
        }
    }
    Ok(search)
}
