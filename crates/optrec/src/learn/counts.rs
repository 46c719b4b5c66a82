//! The fit of counts, and of yes or no: processes on the scale of the link, beside any rivals that fit the rates better as they are.
//! See `docs/reference/counts.md`.

use std::collections::HashMap;

use optrec_core::data::{Domain, Samples};
use optrec_core::error::refuse;
use optrec_core::function::formula::{Formula, Link, Linked};
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::quantile::two_sided_student;
use optrec_core::numeric::search::minimise;
use optrec_core::numeric::statistics::mean;
use optrec_core::spec::{Class, Family, Level, Mix, Noise, Outliers, Settings, Transform, ValueRange};
use optrec_core::text::Digits;
use optrec_core::{Error, Monitor, Result};
use optrec_gp::likelihood::count_law::CountLaw;
use optrec_gp::likelihood::counts::{LEVELS, Propagation};
use optrec_gp::{LeftOut, Marginal};

use super::chosen::mix_of;
use super::ensemble::{Ensemble, FEWEST_SITES};
use super::job::Job;
use super::kernel::{self, GaussianProcess};
use super::learner::{Fit, Learner};
use super::stack;
use super::support::refuse_row;
use crate::model::{Bounds, Fitted};
use crate::validate::{Calibrated, Conformal, Counts, Deviation, Fold, Folds, Scored, Validation, rows_needed};

/// What the variance of a new row's link may be multiplied by.
const STRETCHES: [f64; 9] = [1.0, 1.3, 1.7, 2.5, 4.0, 8.0, 16.0, 64.0, 256.0];
/// A fit stands if its process moves the pseudo-observations by less than this, or if it is the last of so many.
const AGREED: f64 = 0.05;
const MOST_PASSES: usize = 3;
/// The most rows that a fold of a holdout fits.
const HOLDOUT_ROWS: usize = 1500;

/// The family that is stated, or else the one that the samples call for. It refuses rows that a family cannot have.
pub fn family(samples: &Samples, settings: &Settings) -> Result<Family> {
    let values = samples.values();
    let is_plain = samples.sites().are_points() && samples.limits() == 0 && samples.schema().period.is_none();
    let is_open = settings.is_default()
        && settings.noise == Noise::Auto
        && settings.shape.is_free()
        && settings.transform.is_none()
        && settings.outliers.is_none_or(|own| own == Outliers::Keep);
    let is_binary = || values.iter().all(|&own| own == 0.0 || own == 1.0) && values.iter().any(|&own| own != values[0]);
    let family = settings.family.unwrap_or_else(|| match &settings.class {
        Class::Mix(mix) if mix.transform == Transform::Logit => Family::Binomial,
        _ if is_open && is_plain && samples.schema().kind().is_none() && is_binary() => Family::Binomial,
        _ => Family::Gaussian,
    });
    if family == Family::Gaussian {
        return Ok(family);
    }
    if !is_plain {
        refuse!("the family {family} takes plain counts: no limits of detection, means, slopes or period");
    }
    let counts = samples
        .with_values((0..samples.len()).map(|row| Digits::near(values[row] * samples.exposure(row)).value()).collect());
    refuse_row(&counts, (0..samples.len()).filter(|&row| values[row] < 0.0), "is negative, so it is no count")?;
    let beyond = (0..samples.len()).filter(|&row| family == Family::Binomial && values[row] > 1.0);
    refuse_row(&counts, beyond, "is more successes than the row has trials: --exposure names the column of those")
        .map(|()| family)
}

pub fn fit(family: Family, samples: &Samples, settings: &Settings, monitor: Monitor) -> Result<Fitted> {
    let mut propagation = Propagation::new(family, samples, settings.seed, monitor)?;
    let stated = if let Class::Mix(mix) = &settings.class { Some(mix) } else { None };
    let class = stated.map_or(settings.class.clone(), |mix| {
        Class::Mix(Mix { optimism: mix.optimism, ..Mix::of(mix.members.clone()) })
    });
    let own = Settings { class, noise: Noise::Sd(Level::Column(LEVELS.into())), ..settings.clone() };
    // The pseudo-observations suit the process that they were found under, so they follow the fit until the two agree.
    let mut passes = 0;
    let (pseudo, latent) = loop {
        let pseudo = propagation.samples();
        let latent = GaussianProcess.fit(&Job::new(&pseudo, &own, monitor)?)?;
        passes += 1;
        match latent.bounds.deviation.process().filter(|_| passes < MOST_PASSES) {
            Some(process) if propagation.settle(process, monitor)? > AGREED => {}
            _ => break (pseudo, latent),
        }
    };
    let (Some(mix), Deviation::Kriging(kriging)) = (mix_of(&latent), &latent.bounds.deviation) else {
        return Err(Error::Numerical("counts need a process"));
    };

    // Each row left out, as its latent value and the deviation of that.
    let of_function = |row: &LeftOut| (row.deviation.powi(2) - pseudo.exposure(row.sample).recip()).max(0.0);
    let doubt = mean(latent.bounds.left_out.iter().map(of_function)).max(0.0);
    let (link, shrinkage) = link_of(family, typical_row(&pseudo, &latent.bounds.left_out, of_function));
    let trial = |sample: usize, error: f64, variance: f64| {
        let rate = link.mean(shrinkage * (pseudo.values()[sample] - error));
        LeftOut { sample, error: samples.values()[sample] - rate, deviation: variance.sqrt() }
    };
    let mut rows =
        Vec::from_iter(latent.bounds.left_out.iter().map(|row| trial(row.sample, row.error, of_function(row))));
    let folds = samples.holdout().map(|holdout| Folds::of_holdout(holdout, HOLDOUT_ROWS, settings.seed));
    if let Some(folds) = &folds {
        let job = Job::new(&pseudo, &own, monitor)?;
        let errors = folds.0.iter().flat_map(|fold| &fold.test).zip(kernel::errors_on(&job, &mix, folds)?);
        rows = errors.map(|(&sample, error)| trial(sample, error, doubt)).collect();
    }
    let direct = direct(samples, settings, folds.as_ref(), &mut rows, monitor)?;

    let plain = Counts { family, dispersion: 0.0, stretch: 1.0, hiding: None };
    let counts = stretched(
        if propagation.may_disperse() { dispersed(plain, samples, &rows) } else { plain },
        samples,
        &rows,
        settings.level,
    );
    let factor = shrinkage * two_sided_student(settings.level, latent.bounds.freedom);
    let conformal = Conformal {
        factor: factor.is_finite().then_some(factor),
        is_enough: rows.len() >= rows_needed(settings.level),
        margin: 0.0,
    };
    let errors =
        Vec::from_iter(rows.iter().map(|row| {
            row.error * if samples.schema().exposure.is_some() { samples.exposure(row.sample) } else { 1.0 }
        }));
    let validation = Validation::new(
        &Vec::from_iter(rows.iter().copied().map(Scored::from)),
        (!rows.is_empty()).then(|| root_mean_square(&errors)),
    );
    let deviation = Deviation::Kriging(kriging.clone().apart_from(&pseudo));
    let scale = deviation.into();
    let calibrated = Calibrated { scale, conformal, link, validation, outliers: Vec::new(), counts: Some(counts) };

    let (blend, direct) = direct.map_or((0.0, None), |(share, fit)| (share, Some(fit)));
    let Mix { members, rivals, .. } = direct.as_ref().and_then(mix_of).unwrap_or(Mix::of(Vec::new()));
    let mix = Mix { transform: link.transform, direct: members, rivals, blend, ..mix };
    let inner = latent.predictor.times(shrinkage).ok_or(Error::Numerical("this kind of fit has no multiple"))?;
    let linked =
        Linked { inner, link, direct: direct.map(|fit| fit.predictor), share: blend, pivot: 0.0, reversion: None };
    Ok(Fitted {
        class: if settings.is_chosen() { Class::Mix(mix) } else { latent.class },
        noise: Noise::Auto,
        space: latent.space,
        least_norm: None,
        solve: None,
        predictor: Formula::Linked(linked).on(&Domain::new(samples.sites().extent())?),
        bounds: Bounds::Calibrated(calibrated.into()),
    })
}

/// The latent value at a new row that is drawn like these, so that the other rows of its site are known. Rows count by their
/// precision, since the mean hardly depends on the variance where the link is flat.
fn typical_row(pseudo: &Samples, left_out: &[LeftOut], of_function: impl Fn(&LeftOut) -> f64) -> Marginal {
    let mut of_sites = Vec::with_capacity(pseudo.len());
    for run in pseudo.sites().runs() {
        of_sites.resize(run.end, run.map(|row| pseudo.exposure(row)).sum::<f64>());
    }
    let [mean, variance, weight] =
        left_out.iter().fold([0.0, 0.0, f64::MIN_POSITIVE], |[mean, variance, weight], row| {
            let own = pseudo.exposure(row.sample);
            let doubt = (of_function(row).recip() + (of_sites[row.sample] - own)).recip();
            [mean + own * (pseudo.values()[row.sample] - row.error), variance + own * doubt, weight + own]
        });
    Marginal { mean: mean / weight, variance: variance / weight }
}

/// The way from a latent value with the typical variance to the mean rate: a factor, and then the link with its lift. It is exact
/// for the logarithm. For the logit it has the right value and slope at the typical mean, so it serves rare events too.
fn link_of(family: Family, Marginal { mean, variance }: Marginal) -> (Link, f64) {
    let transform = family.link();
    let lifted =
        |lift, most| Link { transform, lifts: [lift; 3], range: Some(ValueRange(0.0, most)), ..Link::default() };
    if family == Family::Poisson {
        return (lifted(variance / 2.0, f64::INFINITY), 1.0);
    }
    let expected = |of: &dyn Fn(f64) -> f64| -> f64 {
        (-64..=64)
            .map(|node| f64::from(node) / 8.0)
            .map(|z| (-z * z / 2.0).exp() * of(mean + variance.sqrt() * z))
            .sum()
    };
    let [yes, no] = [1.0, -1.0].map(|sign| expected(&|x| transform.undo(sign * x)));
    let factor = expected(&|x| transform.slope(x)) * (yes + no) / (yes * no);
    (lifted((yes / no).ln() - factor * mean, 1.0), factor)
}

/// A fit with rivals to the rates as they are, and its weight, if it earns one or a mix states one. The rows, which are those
/// of the folds if there are any, get the mean's errors.
fn direct(
    samples: &Samples,
    settings: &Settings,
    folds: Option<&Folds>,
    rows: &mut Vec<LeftOut>,
    monitor: Monitor,
) -> Result<Option<(f64, Fit)>> {
    let (class, stated) = match &settings.class {
        Class::Mix(mix) if !mix.direct.is_empty() => {
            (Class::Mix(Mix { rivals: mix.rivals.clone(), ..Mix::of(mix.direct.clone()) }), Some(mix.blend))
        }
        Class::Auto if samples.sites().runs().nth(FEWEST_SITES).is_some() => (Class::Auto, None),
        _ => return Ok(None),
    };
    let fit = Ensemble.fit(&Job::new(samples, &Settings { class, ..settings.clone() }, monitor)?)?;
    let Some(mix) = mix_of(&fit).filter(|mix| stated.is_some() || !mix.rivals.is_empty()) else { return Ok(None) };
    let errors: HashMap<_, _> = match folds {
        None => fit.bounds.left_out.iter().map(|row| (row.sample, row.error)).collect(),
        Some(folds) => {
            let settings = Settings { class: Class::Mix(mix), ..settings.clone() };
            let errors = folds.map(monitor, |Fold { train, test }| {
                let fit = Ensemble.fit(&Job::new(&samples.part(train.clone()), &settings, monitor)?)?;
                let values = fit.predictor.values(&samples.sites().select(test.iter().copied()));
                Ok(Vec::from_iter(test.iter().zip(values).map(|(&row, value)| (row, samples.values()[row] - value))))
            });
            errors?.into_iter().flatten().collect()
        }
    };
    let both = Vec::from_iter(rows.iter().filter_map(|&row| Some((row, *errors.get(&row.sample)?))));
    if both.is_empty() {
        return Ok(None);
    }
    let weighted = |error: fn(&(LeftOut, f64)) -> f64| {
        both.iter().map(|own| error(own) * samples.exposure(own.0.sample).sqrt()).collect()
    };
    let hidden = [0.0, fit.bounds.optimism.powi(2) - 1.0];
    let chosen = || {
        Digits::near(
            stack::weights(vec![weighted(|own| own.0.error), weighted(|own| own.1)], &hidden, settings.seed)[1],
        )
        .value()
    };
    let share = stated.unwrap_or_else(chosen);
    if share > 0.0 {
        *rows = both
            .iter()
            .map(|&(row, other)| LeftOut { error: row.error + share * (other - row.error), ..row })
            .collect();
    }
    Ok((share > 0.0).then_some((share, fit)))
}

/// With the overdispersion under which these rows are likeliest, and any that their gaps add. Their variance, which weighs them in
/// the fit, rests on the largest counts, and would misplace the others.
fn dispersed(mut counts: Counts, samples: &Samples, rows: &[LeftOut]) -> Counts {
    let likeliest = |with: &dyn Fn(f64) -> Counts| {
        let cost = |logarithm: f64| {
            let counts = with(logarithm.exp());
            let chance = |row: &LeftOut| {
                let (rate, exposure) = (samples.values()[row.sample], samples.exposure(row.sample));
                let own = counts.with_hidden(samples.dilution(row.sample) - 1.0).dispersion.hypot(row.deviation);
                CountLaw::ln_chance(counts.family, rate - row.error, own * own, exposure, rate * exposure)
            };
            -rows.iter().map(chance).sum::<f64>()
        };
        with(minimise(cost, [-11.5, 1.1], 0.7, 0.01).exp())
    };
    let most = rows.iter().map(|row| samples.dilution(row.sample) - 1.0).fold(0.0, f64::max);
    counts = likeliest(&|dispersion| Counts { dispersion, ..counts });
    for _ in 0..if most > 0.0 { 2 } else { 0 } {
        counts = likeliest(&|deviation| Counts { hiding: Some(deviation * deviation / most), ..counts });
        counts = likeliest(&|dispersion| Counts { dispersion, ..counts });
    }
    counts
}

/// With the least stretch at which the bounds hold these rows, to within a standard error of the level. If none does, the rows
/// are missed for another reason than doubt about their rate.
fn stretched(counts: Counts, samples: &Samples, rows: &[LeftOut], level: f64) -> Counts {
    let holds = |counts: &Counts| {
        let is_held = |row: &&LeftOut| {
            let (rate, exposure) = (samples.values()[row.sample], samples.exposure(row.sample));
            let [low, high] = counts
                .with_hidden(samples.dilution(row.sample) - 1.0)
                .law(rate - row.error, row.deviation, exposure)
                .ends(level);
            (low - 0.5..high + 0.5).contains(&(rate * exposure))
        };
        let count = rows.len() as f64;
        rows.iter().filter(is_held).count() as f64 >= level * count - (level * (1.0 - level) * count).sqrt()
    };
    STRETCHES.map(|stretch| Counts { stretch, ..counts }).into_iter().find(holds).unwrap_or(counts)
}
