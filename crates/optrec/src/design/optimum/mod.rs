//! Sites that seek an optimum. See `docs/reference/decisions.md`.
//!
//! Runs take turns. One goes where the expected improvement is greatest under a `surrogate` of all the runs. The next stays in
//! a trust region about the best run, under a surrogate of those near it, which resolves what the other takes for noise. With a
//! radius, every other run goes where the proved bound is best, which closes the gap (Piyavskii, 1972).

mod evolution;
mod runs;
mod surrogate;

use std::collections::{HashMap, HashSet};

use evolution::Ground;
use optrec_core::data::{Domain, Kind, Schema, Sites, find_column};
use optrec_core::error::refuse;
use optrec_core::numeric::norms::spread;
use optrec_core::{Error, Monitor, Result};
pub use runs::{Constraint, Outcome, Search};

use surrogate::{Surrogate, ln_chance, ln_improvement};

use super::points::{PointIndex, descending, distance, filtered, key, no_sites, without_gaps};
use super::region::Region;
use super::space::DesignSpace;
use super::{Amount, Outlook, Request, Suggestion, Survey};
use crate::model::{Model, Models, Query};

/// The most runs that a surrogate rests on: half are the best, and half are spread over the rest.
const MOST_RUNS: usize = 300;
/// The best runs, about which a search looks closely.
const LEADERS: usize = 5;
/// The last share of the runs, which all stay near the best.
const LATE: f64 = 0.25;
/// How far the sites of a batch keep apart, as a share of the box that they are sought in. Closer ones would show the same.
const CLEARANCE: f64 = 0.05;
/// The most sites of one batch.
const MOST_SOUGHT: usize = 1000;

impl Models {
    /// The model of the target with this name, or else of the only one that no constraint names.
    ///
    /// # Errors
    /// As [`Models::of_target`].
    pub fn objective(&self, target: Option<&str>, constraints: &[Constraint]) -> Result<&Model> {
        let is_free = |model: &&Model| {
            constraints.iter().all(|own| !self.of_target(Some(&own.target)).is_ok_and(|own| std::ptr::eq(own, *model)))
        };
        if let ([only], None) = (&Vec::from_iter(self.iter().filter(is_free))[..], target) {
            Ok(only)
        } else {
            self.of_target(target)
        }
    }

    /// Sites that seek the least or the greatest value of a target, which may be left out if the constraints name all others. Rows
    /// that had no value of it count as runs that failed.
    ///
    /// # Errors
    /// As [`Model::suggest`], or if a name is that of no target or no input.
    pub fn seek(
        &self,
        target: Option<&str>,
        request: &Request,
        search: Search,
        monitor: Monitor,
    ) -> Result<Suggestion> {
        let bounded =
            search.constraints.iter().map(|own| self.of_target(Some(&own.target))).collect::<Result<Vec<_>>>()?;
        let model = self.objective(target, search.constraints)?;
        let (samples, sign) = (model.samples(), if search.is_maximum { -1.0 } else { 1.0 });
        let outcome = |model: &Model, sign: f64, limit: f64| {
            model.check_order()?;
            let own = model.samples();
            let rows = Vec::from_iter((0..own.len()).filter(|&row| own.sites().kind(row) == Some(Kind::Value)));
            let table = own.schema().cells(&own.sites().points().select(rows.iter().copied()));
            let sites = if own.schema() == samples.schema() {
                own.sites().points().select(rows.iter().copied())
            } else {
                samples.schema().admitting(&table)?.0.points(&table)?
            };
            let failures = Outcome::failures(own.values());
            let turned = |&row: &usize| if failures[row] { f64::NAN } else { sign * (own.values()[row] - limit) };
            let all = Outcome { sites, values: rows.iter().map(turned).collect() };
            Ok(all
                .select(&Vec::from_iter((0..rows.len()).filter(|&run| !all.sites.get(run).iter().any(|x| x.is_nan())))))
        };
        let mut objective = outcome(model, sign, 0.0)?;
        // A row that was made for another target, such as a coarser simulation, is no run of this one.
        let is_apart =
            |own: &&Model| !std::ptr::eq(*own, model) && bounded.iter().all(|other| !std::ptr::eq(*other, *own));
        let others =
            HashSet::<_>::from_iter(self.iter().filter(is_apart).flat_map(|own| own.samples().sites().iter().map(key)));
        for unmeasured in samples.unmeasured.iter() {
            let failed = filtered(unmeasured, |site| !others.contains(&key(site)));
            objective = Outcome {
                sites: objective.sites.joined(&failed),
                values: [objective.values, vec![f64::NAN; failed.len()]].concat(),
            };
        }
        let each = bounded
            .iter()
            .zip(search.constraints)
            .map(|(model, own)| outcome(model, if own.is_at_most { 1.0 } else { -1.0 }, own.limit));
        let (constraints, domain) =
            (each.collect::<Result<Vec<_>>>()?, request.domain.or(model.settings().domain.as_ref()));
        let seeker = Seeker::new(samples.schema(), &objective, &constraints, &Request { domain, ..*request }, search)?;
        seeker.suggest(request, Some(model).filter(|own| own.settings().is_proved()), monitor)
    }
}

impl Survey {
    /// Sites that seek the least value of an objective, where no constraint exceeds 0. This needs no model, and of the search it
    /// reads only the whole numbers and the runs left.
    ///
    /// # Errors
    /// As [`Survey::suggest`].
    pub fn seek(
        &self,
        objective: &Outcome,
        constraints: &[Outcome],
        request: &Request,
        search: Search,
        monitor: Monitor,
    ) -> Result<Suggestion> {
        Seeker::new(self.schema(), objective, constraints, request, Search { is_maximum: false, ..search })?
            .suggest(request, None, monitor)
    }
}

struct Seeker<'a> {
    space: DesignSpace,
    search: Search<'a>,
    count: usize,
    objective: Outcome,
    constraints: Vec<Outcome>,
    failed: usize,
    /// The places of the objective's runs from the best on, and how many of the first keep to the constraints.
    order: Vec<usize>,
    feasible: usize,
}

/// Surrogates of the objective and of each constraint, and the box that they are trusted in.
struct View {
    objective: Surrogate,
    constraints: Vec<Surrogate>,
    sides: Vec<[f64; 2]>,
    /// The runs that keep to the constraints, among those that it rests on.
    feasible: Sites,
}

impl<'a> Seeker<'a> {
    fn new(
        schema: &Schema,
        objective: &Outcome,
        constraints: &[Outcome],
        request: &Request,
        search: Search<'a>,
    ) -> Result<Self> {
        let count = request.checked(schema)?;
        if let Amount::Until(_) = request.amount {
            refuse!("a search for an optimum takes a number of sites, not a half-width");
        }
        Error::check_limit("sites", count, MOST_SOUGHT, "ask for fewer at a time")?;
        let whole = search.whole.iter().map(|name| find_column(&schema.columns(), name)).collect::<Result<Vec<_>>>()?;
        let domain = Domain::of_model(request.domain, schema, &objective.sites)?;
        let region =
            Region::new(schema, domain.ranges(schema), &objective.sites, count).within([&domain]).for_search(&whole);
        // A run that gave no value of a constraint has failed too.
        let (constraints, mut whole) =
            (Vec::from_iter(constraints.iter().map(|own| own.parted().0)), objective.clone());
        for own in &constraints {
            let known = HashSet::<_>::from_iter(own.sites.iter().map(key));
            let runs = whole.values.iter_mut().zip(objective.sites.iter());
            runs.filter(|run| !known.contains(&key(run.1))).for_each(|run| *run.0 = f64::NAN);
        }
        let (objective, failed) = whole.parted();
        let failed = request.failed.map_or(failed.clone(), |more| failed.joined(&without_gaps(&more.points())));
        let own = Request { failed: Some(&failed), ..*request };
        let mut space = DesignSpace::new(region.clone(), region.rates(), objective.sites.clone(), &own, false);
        if let Some(candidates) = request.candidates {
            space = space.among(candidates, |_| true);
        }
        // How far each run is from keeping to the domain and the constraints, in their spreads.
        let is_outside = |run: usize| !domain.holds(schema, &objective.sites.functional(run));
        let mut excesses = Vec::from_iter((0..objective.values.len()).map(|run| 1e300 * f64::from(is_outside(run))));
        for own in &constraints {
            // A site that was run twice counts by its worse run.
            let (mut worst, unit) = (HashMap::<_, f64>::new(), spread(own.values.iter().copied()).max(1e-150));
            for (site, value) in own.sites.iter().zip(&own.values) {
                let most = worst.entry(key(site)).or_default();
                *most = most.max(*value);
            }
            let excess = |site: &[f64]| worst[&key(site)] / unit;
            excesses.iter_mut().zip(objective.sites.iter()).for_each(|(sum, site)| *sum += excess(site));
        }
        let mut order = Vec::from_iter(0..excesses.len());
        order.sort_by(|&a, &b| {
            excesses[a].total_cmp(&excesses[b]).then(objective.values[a].total_cmp(&objective.values[b]))
        });
        let feasible = order.partition_point(|&run| excesses[run] == 0.0);
        Ok(Self { space, search, count, objective, constraints, failed: failed.len(), order, feasible })
    }

    /// `proof` is the objective's model, if that has a radius.
    fn suggest(&self, request: &Request, proof: Option<&Model>, monitor: Monitor) -> Result<Suggestion> {
        let (space, runs, sign) = (&self.space, self.order.len(), if self.search.is_maximum { -1.0 } else { 1.0 });
        let pending = request.pending.map_or_else(|| no_sites(space.rates.len()), |own| without_gaps(&own.points()));
        let leaders = self.objective.sites.select(self.order.iter().copied().take(LEADERS));
        let varies = self.objective.values.iter().any(|&own| own != self.objective.values[0]) || self.feasible < runs;
        let wide = (runs > 2 && varies).then(|| self.wide()).transpose()?;
        let (mut chosen, mut near, whole) = (
            no_sites(space.rates.len()),
            None,
            Ground { sides: space.region.ranges.clone(), leaders: &leaders, clearance: CLEARANCE },
        );
        for place in 0..self.count {
            monitor.report("choosing sites", place, Some(self.count))?;
            let (taken, turn) = (pending.joined(&chosen), runs + self.failed + pending.len() + place);
            let left = self.search.runs_left.map_or(usize::MAX, |left| left.saturating_sub(place));
            let is_late = (left as f64) < LATE * (turn as f64 + left as f64);
            let mut found = None;
            if let Some(model) = proof.filter(|_| turn % 2 == 0 && place < 2) {
                let bounds = |sites: &Sites| {
                    let own = model.predict(Query::of_function(sites))?;
                    Ok(if sign > 0.0 { own.lower.iter().map(|own| -own).collect() } else { own.upper })
                };
                found = evolution::best(space, &whole, &taken, &bounds)?;
            } else if wide.is_some() && (is_late || turn % 2 == 1) && space.listed().is_none() {
                let near = match &mut near {
                    Some(near) => near,
                    none => none.insert(self.near()?),
                };
                found = self.most_promising(near, &leaders, &taken)?;
            }
            if let Some(wide) = wide.as_ref().filter(|_| found.is_none()) {
                found = self.most_promising(wide, &leaders, &taken)?;
            }
            if found.is_none() {
                let others =
                    PointIndex::new(self.objective.sites.joined(&space.assumed.sites).joined(&chosen), &space.rates);
                let distances = |sites: &Sites| Ok(sites.iter().map(|site| others.distance(site).min(1e300)).collect());
                found = evolution::best(
                    space,
                    &Ground { clearance: 0.0, sides: whole.sides.clone(), ..whole },
                    &taken,
                    &distances,
                )?;
            }
            let Some((site, _)) = found else { return Err(space.shortage(place, self.count)) };
            chosen = chosen.joined(&Sites::from_flat(site.len(), site));
        }
        let best = self.order[..self.feasible].first().copied();
        let gap = proof
            .zip(best)
            .map(|(model, run)| model.gap_at(&self.objective.sites.select([run]), -sign, request.domain, monitor))
            .transpose()?
            .flatten();
        let outlook =
            Outlook::Optimum { best: best.map(|run| sign * self.objective.values[run]), failed: self.failed, gap };
        Ok(Suggestion { outlook: Some(outlook), ..space.suggestion(chosen, request, None) })
    }

    /// The view of some of the objective's runs. Each constraint rests on as many of its own that lie nearest to the best one, if
    /// the box is a part of the domain.
    fn view(&self, runs: &[usize], sides: Vec<[f64; 2]>) -> Result<View> {
        let (own, best, seed) =
            (self.objective.select(runs), self.objective.sites.get(self.order[0]), self.space.seed());
        let count = if sides == self.space.region.ranges { MOST_RUNS } else { runs.len() };
        let constraint = |all: &Outcome| {
            let nearness = Vec::from_iter(all.sites.iter().map(|site| -distance(site, best, &self.space.rates)));
            let own = all.select(&Vec::from_iter(descending(&nearness).into_iter().take(count)));
            Surrogate::new(&own.sites, &own.values, false, seed)
        };
        Ok(View {
            objective: Surrogate::new(&own.sites, &own.values, true, seed)?,
            constraints: self
                .constraints
                .iter()
                .filter(|own| !own.values.is_empty())
                .map(constraint)
                .collect::<Result<_>>()?,
            feasible: self
                .objective
                .sites
                .select(self.order[..self.feasible].iter().copied().filter(|run| runs.contains(run))),
            sides,
        })
    }

    fn wide(&self) -> Result<View> {
        let (best, rest) = self.order.split_at(self.order.len().min(MOST_RUNS / 2));
        let rest = rest.iter().step_by(rest.len().div_ceil(MOST_RUNS / 2).max(1));
        self.view(&Vec::from_iter(best.iter().chain(rest).copied()), self.space.region.ranges.clone())
    }

    /// The view of the runs that lie nearest to the best: three for each term of a quadratic, or ten for each input if that is less.
    /// Its box reaches as far as two for each input do.
    fn near(&self) -> Result<View> {
        let (sites, region, rates) = (&self.objective.sites, &self.space.region, &self.space.rates);
        let (best, inputs) = (sites.get(self.order[0]), region.ranges.len());
        let order = descending(&Vec::from_iter(sites.iter().map(|site| -distance(site, best, rates))));
        let count = (3 * (inputs + 1) * (inputs + 2) / 2).min(10 * inputs).min(order.len()).min(MOST_RUNS);
        let (centre, reach) =
            (region.values(best), distance(sites.get(order[(2 * inputs + 1).min(count - 1)]), best, rates));
        let side = |(column, (&x, &[low, high])): (usize, (&f64, &[f64; 2]))| {
            let reach = (reach * (high - low)).max(f64::from(region.is_discrete(column)));
            [(x - reach).clamp(low, high), (x + reach).clamp(low, high)]
        };
        self.view(&order[..count], centre.iter().zip(&region.ranges).enumerate().map(side).collect())
    }

    /// The site of a view whose expected improvement is greatest, times its chance to keep to the constraints; and the logarithm of that.
    fn most_promising(&self, view: &View, leaders: &Sites, taken: &Sites) -> Result<Option<(Vec<f64>, f64)>> {
        let believed = self.space.assumed.sites.joined(taken);
        let objective = view.objective.believing(&believed)?;
        let is_likely = |run: &usize| view.constraints.iter().all(|own| own.means(&taken.select([*run]))[0] <= 0.0);
        let known = view.feasible.joined(&taken.select((0..taken.len()).filter(is_likely)));
        let best = objective.means(&known).into_iter().reduce(f64::min);
        let least = (1e-7 * spread(objective.means(&view.feasible).into_iter())).max(1e-2 * objective.noise());
        let score = |sites: &Sites| {
            let gain = |law| best.map_or(0.0, |best| ln_improvement(law, best));
            let mut scores = Vec::from_iter(objective.laws(sites).into_iter().map(gain));
            for own in &view.constraints {
                scores.iter_mut().zip(own.laws(sites)).for_each(|(score, law)| *score += ln_chance(law, 0.0));
            }
            Ok(scores)
        };
        evolution::best(
            &self.space,
            &Ground { sides: view.sides.clone(), leaders, clearance: CLEARANCE },
            taken,
            &score,
        )
        // Once nothing is left to gain there, the run is better spent elsewhere.
        .map(|found| found.filter(|own| best.is_none() || own.1 > least.ln()))
    }
}
