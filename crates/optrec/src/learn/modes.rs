//! Many targets as one curve or field, in a reduced basis: their principal components are fitted in their place (Higdon et al., 2008).
//!
//! Modes are taken in order, until the rest are small beside the errors of those fits or cannot be predicted. Each target is then
//! calibrated on what the modes' errors and the rest make of its own rows. See `docs/reference/decisions.md`.

use std::collections::HashMap;
use std::sync::Arc;

use optrec_core::data::{Domain, Samples};
use optrec_core::function::Function;
use optrec_core::function::formula::{Formula, Link, Linked, Modes};
use optrec_core::numeric::norms::{root_mean_square, spread};
use optrec_core::numeric::simd::{add_scaled, dot};
use optrec_core::numeric::statistics::mean;
use optrec_core::numeric::{parallel, random};
use optrec_core::spec::{Class, Family, Level, Noise, Settings, Space, Transform};
use optrec_core::{Error, Monitor, Result};
use optrec_dense::{Eigen, Matrix};
use optrec_gp::LeftOut;
use optrec_gp::dense::projection::orthonormalise;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::job::Job;
use super::kernel::{GaussianProcess, MOST_COORDINATES};
use super::learner::Learner;
use super::{counts, range, support};
use crate::model::{Bounds, Fitted, Model};
use crate::validate::{Calibrated, Combined, Conformal, Deviation, KrigingDeviation, Parts, Scored, Validation};

/// Fewer targets are each worth a fit of their own.
const FEWEST_TARGETS: usize = 32;
/// The most modes, and how many are fitted at a time.
const MOST_MODES: usize = 64;
const BATCH: usize = 4;
/// The share of a target's squared error that the modes left out may add.
const TRUNCATION: f64 = 0.1;
/// The targets are a curve if a mode for every four of them, or for every two rows, holds this share of their variance.
const HELD: f64 = 0.5;

struct Mode {
    function: Function,
    deviation: KrigingDeviation,
    /// Its value at each row, with a mean square of 1, and its weight in each target.
    scores: Vec<f64>,
    loadings: Vec<f64>,
    left_out: HashMap<usize, LeftOut>,
    /// The mean square of those errors.
    square: f64,
}

struct Reduction {
    modes: Vec<Mode>,
    /// What they leave of the table.
    rest: Matrix,
    /// The whole error of each target, unless that rest is small.
    errors: Option<Vec<f64>>,
}

fn is_curve(all: &[Samples], settings: &Settings) -> bool {
    let first = &all[0];
    let is_alike = |own: &Samples| {
        own.sites() == first.sites() && own.schema() == first.schema() && own.is_strict() && own.limits() == 0
    };
    let is_box = settings.domain.as_ref().is_none_or(|domain| domain.outline().is_none());
    let is_open = settings.is_default()
        && settings.shape.is_free()
        && matches!(settings.noise, Noise::Auto | Noise::None)
        && settings.transform.unwrap_or_default() == Transform::None
        && settings.outliers.is_none()
        && matches!(settings.family, None | Some(Family::Gaussian));
    let is_plain = first.sites().are_points()
        && first.sites().dimension() <= MOST_COORDINATES
        && first.holdout().is_none()
        && first.schema().period.is_none()
        && first.levels().is_none();
    all.len() >= FEWEST_TARGETS
        && is_open
        && is_box
        && is_plain
        && first.sites().runs().nth(BATCH).is_some()
        && all.iter().all(is_alike)
        && all.iter().any(|own| {
            counts::family(own, settings) == Ok(Family::Gaussian)
                && own.values().iter().any(|&value| value != own.values()[0])
        })
}

/// The model of each target, if they make one curve.
pub fn fit(all: &[Samples], settings: &Settings, monitor: Monitor) -> Result<Option<Vec<Model>>> {
    if !all.first().is_some_and(|_| is_curve(all, settings)) {
        return Ok(None);
    }
    settings.check()?;
    let (first, settings) = (&all[0], support::for_samples(settings, &all[0])?);
    // The rows of one site lie in the order of their values, so each target has its own.
    let places = parallel::map(all, |own| {
        let places = HashMap::<_, _>::from_iter((0..own.len()).map(|index| (own.row(index), index)));
        (0..first.len()).map(|index| places.get(&first.row(index)).copied()).collect::<Option<Vec<_>>>()
    });
    let Some(places) = places.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
    let means = Vec::from_iter(all.iter().map(|own| mean(own.values().iter().copied())));
    let mut units = Vec::from_iter(
        all.iter()
            .zip(&means)
            .map(|(own, mean)| spread(own.values().iter().copied()).max(1e-9 * mean.abs()).max(1e-150)),
    );
    let reduced = |units: &[f64], least_held: f64| {
        let table =
            Matrix::from_fn(first.len(), all.len(), |i, j| (all[j].values()[places[j][i]] - means[j]) / units[j]);
        reduce(table, least_held, first, &settings, monitor)
    };
    let Some(mut reduction) = reduced(&units, HELD)? else { return Ok(None) };
    // Where noise is left, a target that is little else has swayed the modes. In units of their errors, all are equally noisy.
    if let Some(errors) = &reduction.errors {
        let own = Vec::from_iter(units.iter().zip(errors).map(|(unit, error)| unit * error.max(1e-3)));
        if let Some(better) = reduced(&own, 0.0)? {
            (reduction, units) = (better, own);
        }
    }
    let Reduction { modes, rest, .. } = reduction;

    let count = first.len() as f64;
    let checked =
        Vec::from_iter((0..first.len()).filter(|row| modes.iter().all(|mode| mode.left_out.contains_key(row))));
    // The basis has seen every row, so what it leaves of a new one is larger, by that row's leverage.
    let leverage =
        |row: usize| ((1.0 + modes.iter().map(|mode| mode.scores[row].powi(2)).sum::<f64>()) / count).min(0.9);
    let rows = Vec::from_iter(
        checked.iter().map(|row| (*row, leverage(*row), Vec::from_iter(modes.iter().map(|mode| mode.left_out[row])))),
    );
    // Noise moves a target's mean and loadings by a row's share each, and hides about as much again in modes too faint to be found.
    let missed = (2.0 * (modes.len() + 1) as f64 / count).min(0.9);
    let functions = Arc::<[Function]>::from_iter(modes.iter().map(|mode| mode.function.clone()));
    let (parts, domain) =
        (Parts::new(modes.iter().map(|mode| mode.deviation.clone()).collect()), Domain::new(first.sites().extent())?);
    Ok(Some(parallel::map_indices(all.len(), 16, |target| {
        let (unit, loadings) = (units[target], Vec::from_iter(modes.iter().map(|mode| mode.loadings[target])));
        let left = Vec::from_iter(rows.iter().map(|(row, leverage, _)| rest[(*row, target)] / (1.0 - leverage)));
        let (floor, square) = (root_mean_square(&left), |own: f64, loading: &f64| (own * loading).powi(2));
        let scored = Vec::from_iter(rows.iter().zip(&left).map(|((row, _, own), left)| {
            let error = left + own.iter().zip(&loadings).map(|(own, loading)| own.error * loading).sum::<f64>();
            let variance = floor * floor
                + own.iter().zip(&loadings).map(|(own, loading)| square(own.deviation, loading)).sum::<f64>();
            Scored::from(LeftOut {
                sample: places[target][*row],
                error: unit * error,
                deviation: unit * variance.sqrt(),
            })
        }));
        let noises = modes.iter().zip(&loadings).map(|(mode, loading)| square(mode.deviation.process.noise(), loading));
        let (noise, loadings) = (
            unit * ((1.0 - missed) * floor * floor + noises.sum::<f64>()).sqrt(),
            Vec::from_iter(loadings.iter().map(|own| unit * own)),
        );
        let deviation = Deviation::Combined(Combined {
            parts: parts.clone(),
            factors: loadings.clone(),
            floor: unit * floor * missed.sqrt(),
            noise,
            sources: Vec::new(),
        });
        let rmse =
            (!scored.is_empty()).then(|| root_mean_square(&Vec::from_iter(scored.iter().map(|own| own.row.error))));
        // Under exact data, the modes left out are the function's own error.
        let margin = if settings.noise == Noise::None { unit * floor } else { 0.0 };
        let range = range::of(&all[target], Transform::None, &Vec::from_iter(scored.iter().map(|own| own.row)));
        let link = Link { range, ..Link::default() };
        let mut predictor =
            Formula::Modes(Modes { modes: functions.clone(), loadings, mean: means[target] }).on(&domain);
        if range.is_some() {
            let linked = Linked { inner: predictor, link, direct: None, share: 0.0, pivot: 0.0, reversion: None };
            predictor = Formula::Linked(linked).on(&domain);
        }
        let calibrated = Calibrated {
            scale: deviation.into(),
            conformal: Conformal::new(&scored, settings.level, first.len() - 1, margin),
            link,
            validation: Validation::new(&scored, rmse),
            outliers: Vec::new(),
            counts: None,
        };
        let fitted = Fitted {
            class: Class::Auto,
            noise: if settings.noise == Noise::Auto && noise >= 1e-150 {
                Noise::Sd(Level::Number(noise))
            } else {
                Noise::None
            },
            space: Space::Kernel,
            least_norm: None,
            solve: None,
            predictor,
            bounds: Bounds::Calibrated(calibrated.into()),
        };
        Model::new(Samples { sites: first.sites().clone(), ..all[target].clone() }, settings.clone(), fitted)
    })))
}

/// Fits the modes of a column for each target. There are none if few modes hold less than this share of it.
fn reduce(
    mut rest: Matrix,
    least_held: f64,
    samples: &Samples,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Option<Reduction>> {
    let (count, targets) = (rest.height() as f64, rest.width());
    let components = principal_components(&rest, settings.seed)?;
    let squares = |rest: &Matrix| Vec::from_iter(rest.columns().map(|own| dot(own, own) / count));
    let held: f64 = components.iter().take((targets / 4).min(rest.height() / 2)).map(|own| dot(&own.1, &own.1)).sum();
    if held < least_held * squares(&rest).iter().sum::<f64>() {
        return Ok(None);
    }
    let (mut modes, mut errors, mut is_small) = (Vec::new(), vec![0.0; targets], false);
    for batch in components.chunks(BATCH) {
        monitor.report("fitting the modes", modes.len(), None)?;
        let before = modes.len();
        for mode in
            parallel::try_map(batch, |(scores, loadings)| fit_mode(samples, scores, loadings, settings, monitor))?
        {
            // The first stands even so, since something must say how the errors grow away from the rows.
            if mode.square < 1.0 || modes.is_empty() {
                rest.columns_mut()
                    .zip(&mode.loadings)
                    .for_each(|(own, loading)| add_scaled(own, -loading, &mode.scores));
                errors
                    .iter_mut()
                    .zip(&mode.loadings)
                    .for_each(|(error, loading)| *error += mode.square * loading * loading);
                modes.push(mode);
            }
        }
        is_small = squares(&rest).iter().zip(&errors).all(|(rest, error)| *rest <= TRUNCATION * error + 1e-16);
        if is_small || modes[before..].iter().all(|mode| mode.square > 1.0 - TRUNCATION) {
            break;
        }
    }
    let errors =
        (!is_small).then(|| squares(&rest).iter().zip(&errors).map(|(rest, own)| (rest + own).sqrt()).collect());
    Ok((!modes.is_empty()).then_some(Reduction { modes, rest, errors }))
}

fn fit_mode(
    samples: &Samples,
    scores: &[f64],
    loadings: &[f64],
    settings: &Settings,
    monitor: Monitor,
) -> Result<Mode> {
    let own = samples.with_values(scores.to_vec());
    let fit = GaussianProcess.fit(&Job::new(&own, settings, monitor)?)?;
    let Deviation::Kriging(mut deviation) = fit.bounds.deviation else {
        return Err(Error::Numerical("a mode needs a process"));
    };
    let (rows, optimism) = (fit.bounds.left_out, fit.bounds.optimism);
    // The modes are added before anything is calibrated, so each deviation must be true to its own errors.
    let ratio = optimism * root_mean_square(&Vec::from_iter(rows.iter().map(|row| row.error / row.deviation)));
    let ratio = if ratio.is_normal() { ratio } else { 1.0 };
    deviation.process.amplitude *= ratio;
    let rows = Vec::from_iter(rows.iter().map(|&row| LeftOut {
        error: optimism * row.error,
        deviation: ratio * row.deviation,
        ..row
    }));
    Ok(Mode {
        function: fit.predictor,
        deviation,
        scores: scores.to_vec(),
        loadings: loadings.to_vec(),
        square: mean(rows.iter().map(|row| row.error * row.error)),
        left_out: rows.into_iter().map(|row| (row.sample, row)).collect(),
    })
}

/// The scores and the loadings of the leading ones, by subspace iteration (Halko, Martinsson and Tropp, 2011).
fn principal_components(table: &Matrix, seed: u64) -> Result<Vec<(Vec<f64>, Vec<f64>)>> {
    let (mut rng, root) = (random::stream(seed, "modes"), (table.height() as f64).sqrt());
    let mut basis =
        Matrix::from_fn(table.height(), table.height().min(MOST_MODES + 16), |_, _| rng.sample(StandardNormal));
    for _ in 0..3 {
        basis = orthonormalise(&table.times(&orthonormalise(&table.transposed_times(&basis)).basis)).basis;
    }
    if basis.width() == 0 {
        return Ok(Vec::new());
    }
    let projected = table.transposed_times(&basis);
    let Eigen { vectors, .. } =
        Eigen::new(&projected.transposed_times(&projected)).ok_or(Error::Numerical("the targets have no modes"))?;
    let (scores, loadings) = (basis.times(&vectors), projected.times(&vectors));
    let scaled = |column: &[f64], factor: f64| Vec::from_iter(column.iter().map(|own| own * factor));
    let order = (0..vectors.width()).rev().take(MOST_MODES);
    Ok(order.map(|mode| (scaled(scores.column(mode), root), scaled(loadings.column(mode), root.recip()))).collect())
}
