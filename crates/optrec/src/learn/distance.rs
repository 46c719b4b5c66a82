//! The loss τ·misfit + dist(g, K), with the distance in the sup norm: (3.8), (4.11) and (5.4) of *Optimal Learning*.
//!
//! A function g at the distance t from some f of the class can differ from it by up to t at each site. For τ ≤ 1 that
//! gains no more than it costs, so g is the least-squares fit within the class. For τ > 1, g is f with narrow bumps.

use optrec_core::data::Array;
use optrec_core::function::Function;
use optrec_core::function::formula::{Directed, Formula};
use optrec_core::numeric::search::minimise;
use optrec_core::numeric::simd::largest;
use optrec_core::spec::{Class, Loss, ShapeConstraints, ValueRange};
use optrec_core::{Error, Result};
use optrec_prove::compact::{OwnProver, SetProver};
use optrec_prove::evidence::Evidence;
use optrec_prove::general::RelaxedBall;
use optrec_prove::penalty::Solve;
use optrec_prove::relaxation::{Found, Goal, solve};

use super::job::Job;
use super::relaxation;
use crate::model::{Bounds, Fitted};

/// A bump is this many times as steep as it must be.
const STEEPNESS: f64 = 4.0;

/// The best move of a function at the sites: its size, the loss and the misfit that it leaves, and each site's share.
struct Move {
    distance: f64,
    loss: f64,
    misfit: f64,
    bumps: Array,
}

impl Move {
    fn of(function: &Function, rows: &Evidence, tau: f64) -> Self {
        let (errors, weights) = (rows.errors_of(&function.values(&rows.sites)), rows.weights());
        let mean = |run: std::ops::Range<usize>| {
            run.clone().map(|i| weights[i] * errors[i]).sum::<f64>() / weights[run].iter().sum::<f64>()
        };
        let (runs, means) = (Vec::from_iter(rows.sites.runs()), Vec::from_iter(rows.sites.runs().map(mean)));
        let at = |distance: f64| {
            let bumps = Array::from_iter(means.iter().map(|mean| mean.clamp(-distance, distance)));
            let left = runs
                .iter()
                .zip(bumps.iter())
                .flat_map(|(run, bump)| errors[run.clone()].iter().map(move |error| error - bump));
            let misfit = rows.misfit(&Vec::from_iter(left));
            Self { distance, loss: tau * misfit + distance, misfit, bumps }
        };
        let most = if tau > 1.0 { largest(&means) } else { 0.0 };
        at(most * minimise(|share| at(most * share).loss, [0.0, 1.0], 0.5, 1e-9))
    }
}

/// Replaces the function of a fit with proved bounds by the one of least loss.
pub fn refit(job: &Job, fitted: Fitted, tau: f64) -> Result<Fitted> {
    let (Bounds::Proved { radius, .. }, Some(evidence)) = (&fitted.bounds, &job.evidence) else { return Ok(fitted) };
    let (rows, constraints) = (Evidence::rows(job.samples), ShapeConstraints::free(job.domain.sides().len()));
    if tau > 1.0 && !rows.sites.are_points() {
        return Err(Error::Shape(
            "with tau above 1 the loss distance moves the fit at each site, so every row must be a value".into(),
        ));
    }
    let ball = RelaxedBall { class: fitted.class.clone(), ..relaxation::ball_of(job, constraints.clone())? };
    let goal = Goal::Distance { radius: *radius, tau };
    let found = match (&job.class, &ball.dictionary) {
        (Class::Set(_), Some(dictionary)) => {
            let members = SetProver::whole(dictionary, &job.domain)
                .members()
                .into_iter()
                .map(|member| (Move::of(&member, &rows, tau).loss, member));
            members.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(floor, function)| Found {
                function,
                spec: fitted.space.clone(),
                norm: 0.0,
                floor,
            })
        }
        (Class::Own(own), _) => {
            let space = OwnProver::new(own, &job.domain, evidence, job.settings.level).map(|prover| prover.nearest());
            space.map(|space| solve(&space, &rows, goal, job.monitor)).transpose()?.flatten()
        }
        _ => solve(&*ball.subspace(job.settings.space.as_ref(), &rows.sites)?, &rows, goal, job.monitor)?,
    };
    let Found { function, spec, norm, floor } = found.ok_or(Error::Numerical("the general solver found no fit"))?;
    let Move { distance, loss, misfit, bumps } = Move::of(&function, &rows, tau);
    let (sites, constraints) = (
        rows.sites.select(rows.sites.runs().map(|run| run.start)),
        ShapeConstraints { range: ValueRange(-distance, distance), ..constraints },
    );
    let predictor = match (distance > 0.0).then(|| Directed::through(sites, bumps, constraints, STEEPNESS)).flatten() {
        Some(bumps) => Formula::Sum(vec![function, Formula::Directed(bumps).on(&job.domain)]).on(&job.domain),
        None => function,
    };
    let solve =
        Solve { loss: Some(Loss::Distance { tau }), misfit, norm, objective: loss, gap: (loss - floor).max(0.0) };
    Ok(Fitted { predictor, space: spec, solve: Some(solve), ..fitted })
}
