//! The default's learner: a weighted mean of Gaussian processes and of those of their rivals that earn a place.
//!
//! Each rival is trained on the folds of an `arena`, and is the mean of those fits, so its errors cost nothing more. A `race`
//! spends effort on whichever still improve the mean. See `docs/reference/default-fit.md`.

mod arena;
mod race;
mod ridges;
mod rivals;

use std::collections::HashMap;

use arena::Arena;
use optrec_core::function::formula::Formula;
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::spec::{Class, Mix, Noise, Rival, Space};
use optrec_core::text::Digits;
use optrec_core::{Error, Result};
use race::Race;
use rivals::Trained;

use super::chosen::mix_of;
use super::job::Job;
use super::kernel::{self, GaussianProcess, scout};
use super::learner::{Fit, Learner};

/// With fewer sites, the rows left out cannot tell a rival's gain from chance.
pub const FEWEST_SITES: usize = 100;

pub struct Ensemble;

impl Learner for Ensemble {
    fn fit(&self, job: &Job) -> Result<Fit> {
        let Job { samples, settings, .. } = job;
        let is_open = settings.shape.is_free()
            && samples.sites().are_points()
            && job.pooled().len() > 1
            && matches!(settings.noise, Noise::Auto | Noise::Sd(_) | Noise::Proportional(_));
        match &job.class {
            Class::Mix(mix) if !mix.rivals.is_empty() && is_open => stated(job, mix.clone(), None),
            Class::Mix(mix) if !mix.rivals.is_empty() => Err(Error::Setting(
                "a mix with trees or networks takes plain values at two sites or more, with no shape and with Gaussian noise".into(),
            )),
            _ if settings.is_default() && is_open && job.pooled().len() >= FEWEST_SITES => chosen(job),
            _ => GaussianProcess.fit(job),
        }
    }
}

fn chosen(job: &Job) -> Result<Fit> {
    kernel::check_size(job)?;
    let is_raced = scout::is_costly(job) && job.samples.holdout().is_none();
    let mut processes = (!is_raced).then(|| GaussianProcess.fit(job)).transpose()?;
    if let Some(alone) = processes.take_if(|fit| race::is_needless(job, fit)) {
        return Ok(alone);
    }
    let arena = Arena::for_choice(job);
    let mut race = Race::new(&arena);
    processes.iter().try_for_each(|fit| race.enter_processes(fit))?;
    let pilot = is_raced.then(|| scout::pilot(job)).transpose()?;
    let scouted = pilot.as_ref().map(|pilot| scout::errors(job, pilot)).transpose()?;
    scouted.iter().for_each(|rows| race.enter_scout(rows));
    race.run()?;
    if let Some((pilot, rows)) = pilot.as_ref().zip(scouted)
        && (race.withdraw_scout() || race.is_within_reach(&scout::with_detail(job, pilot, rows)?))
    {
        race.enter_processes(processes.insert(GaussianProcess.fit(job)?))?;
    }
    race.enter_ridges(processes.as_ref().map(|fit| &fit.predictor))?;

    let winners = race.winners();
    let rivals = Vec::from_iter(
        winners.iter().map(|(weight, own)| Rival { weight: Digits::near(*weight).value(), method: own.method() }),
    );
    let mix = match (processes.take_if(|_| rivals.is_empty()), processes.as_ref().and_then(mix_of)) {
        (Some(alone), _) => return Ok(alone),
        (None, mix) => Mix { rivals, ..mix.unwrap_or_else(|| Mix::of(pilot.into_iter().collect())) },
    };
    let optimism = processes.as_ref().map_or(1.0, |fit| 1.0 + mix.of_processes() * (fit.bounds.optimism - 1.0));
    let mix = Mix { optimism: Digits::near(optimism).value(), ..mix };
    match job.samples.holdout() {
        Some(_) => stated(job, mix, processes),
        None => joined(job, mix, processes, &arena, &Vec::from_iter(winners.into_iter().map(|own| own.1))),
    }
}

/// `processes` is the fit of its processes, if that is at hand.
fn stated(job: &Job, mix: Mix, processes: Option<Fit>) -> Result<Fit> {
    kernel::check_size(job)?;
    let arena = Arena::new(job);
    let trained = rivals::train(&arena, &mix.rivals)?;
    joined(job, mix, processes, &arena, &trained)
}

/// The weighted mean. Its deviation is that of its processes, which give no more than that where they have no weight.
fn joined<'a>(
    job: &Job,
    mix: Mix,
    processes: Option<Fit>,
    arena: &Arena,
    trained: &[Box<dyn Trained + 'a>],
) -> Result<Fit> {
    let share = mix.of_processes();
    let (own, mut bounds, noise) = if share == 0.0 && scout::is_costly(job) {
        let bounds = scout::scale(job, &mix.members[0])?;
        let noise = bounds.deviation.noise();
        (None, bounds, noise)
    } else {
        let fit = processes.map_or_else(|| Mix::of(mix.members.clone()).fit(job), Ok)?;
        let noise = fit.bounds.deviation.noise();
        (Some(fit.predictor).filter(|_| share > 0.0), fit.bounds, noise)
    };
    let total = share + mix.rivals.iter().map(|rival| rival.weight).sum::<f64>();
    let weighted = || mix.rivals.iter().map(|rival| rival.weight / total).zip(trained);
    let places = HashMap::<_, _>::from_iter(arena.tested.iter().copied().zip(0..));
    bounds.left_out.retain(|row| places.contains_key(&row.sample));
    for row in &mut bounds.left_out {
        let others = weighted().map(|(weight, own)| weight * own.errors()[places[&row.sample]]);
        row.error = share / total * row.error + others.sum::<f64>();
    }
    (bounds.optimism, bounds.has_rivals) = (mix.optimism, true);

    let parts = own.map(|own| own.times(share / total)).into_iter();
    let parts = parts.chain(weighted().map(|(weight, own)| own.function().times(weight))).collect::<Option<_>>();
    let predictor = Formula::Sum(parts.ok_or(Error::Numerical("this kind of fit has no multiple"))?).on(&job.domain);
    // Rivals cannot tell the noise from their own errors, which at least bound it.
    let relative = |row: &optrec_gp::LeftOut| row.error / job.pooled().row_variance(job.samples, row.sample).sqrt();
    let error = root_mean_square(&Vec::from_iter(bounds.left_out.iter().map(relative)));
    let noise = job.noise(if share > 0.5 { noise.min(error) } else { error });
    Ok(Fit { class: Class::Mix(mix), noise, space: Space::Kernel, least_norm: None, solve: None, predictor, bounds })
}
