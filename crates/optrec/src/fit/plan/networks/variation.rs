//! Fits the variation class.
//!
//! Exact data take the network of least norm through them. Noisy data take the penalty that predicts rows left out
//! best; if that fit breaks a stated bound on the noise or the norm, they take the least norm within the noise.

use super::super::folds::{self, Fold};
use super::super::{Job, resolve};
use crate::bounds::evidence::{Evidence, Law};
use crate::class::LeastNorm;
use crate::class::penalty::{Penalty, Solve};
use crate::class::variation::descent::{Descent, LOWEST_PRICE, STRIDE, WIDEST};
use crate::class::variation::program::{Goal, Program};
use crate::class::variation::{Neurons, Scale, VariationBall, least};
use crate::model::{Ball, Bounds, Fitted};
use crate::numeric::{parallel, random};
use crate::space::function::Function;
use crate::{Class, Error, Network, Result, Space, Terms};

/// The most sites that are each met exactly or within a level, which takes a dense system of them all.
const MOST_MET: usize = 1000;
/// The most rows with a radius, where errors are bounded together and the system has a column for each neuron.
const MOST_PROVED: usize = 20_000;
/// With one or two inputs, a penalised fit to this many rows is finished by the exact program.
const MOST_FINISHED: [usize; 2] = [2000, 300];
/// With this many rows, a tenth of them chooses the penalty, and those that calibrate take no part.
const MANY_ROWS: usize = 15_000;

struct Fit {
    neurons: Neurons,
    /// The loss that it minimises, if it is not the norm.
    penalty: Option<Penalty>,
    /// Dual weights, one for each row that it was fitted to.
    weights: Vec<f64>,
}

struct Planner<'a> {
    job: &'a Job<'a>,
    scale: Scale,
    width: Option<usize>,
}

pub fn fit(job: &Job) -> Result<Fitted> {
    let rows = Evidence::rows(job.samples);
    let width = if let Some(Space::Network(network)) = &job.settings.space { network.width } else { None };
    let bounded = job.evidence.as_ref().map(|evidence| evidence.bounded(0.95));
    let limit = if bounded.as_ref().is_some_and(|bounded| bounded.law == Law::Each) { MOST_MET } else { MOST_PROVED };
    let (is_proved, count) = (job.settings.radius.is_some(), bounded.as_ref().map_or(0, Evidence::len));
    if is_proved && count > limit {
        let remedy = "the class variation proves bounds for no more with this kind of noise, so leave the radius out";
        return Err(Error::TooLarge { what: "sites", count, limit, remedy });
    }
    let bounded = bounded.filter(|_| count <= if is_proved { limit } else { MOST_MET });
    let even = Planner { job, scale: Scale::even(&rows), width };
    let planner = Planner { scale: if is_proved { even.scale.clone() } else { Scale::by_input(&rows) }, ..even };

    // The least norm is in the table's units, whatever the scale of the fit.
    let flattest = bounded.as_ref().map(|bounded| even.flattest(bounded)).transpose()?;
    let least = job.evidence.iter().zip(&bounded).zip(&flattest).next().map(|((evidence, bounded), flattest)| {
        let [lower, needed] = least::lower_bounds([bounded, &evidence.beyond_doubt()], &flattest.weights);
        let norm = even.scale.network(&flattest.neurons).variation_norm().max(lower);
        (LeastNorm { lower, upper: even.fits(bounded, flattest).then_some(norm) }, needed)
    });
    let radius =
        job.settings.radius.zip(least).map(|(radius, (least, needed))| resolve(radius, least, needed)).transpose()?;
    let ball = flattest.as_ref().map(|flattest| VariationBall { flattest: even.scale.network(&flattest.neurons) });

    let exact = bounded.as_ref().filter(|bounded| bounded.is_exact() && job.penalty().is_none());
    let mut flattest = flattest.filter(|_| planner.scale.is_even());
    let mut least_within =
        |data: &Evidence| planner.narrowed(data, flattest.take().map_or_else(|| planner.flattest(data), Ok)?);
    let is_stated = job.penalty().is_some();
    let folds = if is_proved && (is_stated || exact.is_some()) {
        Vec::new()
    } else {
        folds::folds(exact.unwrap_or(&rows), job.settings.seed)
    };
    let on_folds = |solve: &(dyn Fn(&Evidence) -> Result<Fit> + Sync)| -> Result<Vec<Vec<f64>>> {
        parallel::map(&folds, |fold| Ok(planner.errors(fold, &solve(&fold.kept)?.neurons))).into_iter().collect()
    };
    let (mut fit, errors) = match (job.penalty(), exact) {
        (Some(penalty), _) => (planner.stated(&rows, penalty)?, on_folds(&|data| planner.stated(data, penalty))?),
        (None, Some(exact)) => {
            (least_within(exact)?, on_folds(&|data| planner.narrowed(data, planner.flattest(data)?))?)
        }
        (None, None) => planner.validated(&rows, &folds)?,
    };
    let is_gaussian = job.evidence.as_ref().is_some_and(|evidence| evidence.law == Law::Gaussian);
    if let Some(bounded) = bounded.as_ref().filter(|_| !is_stated && exact.is_none() && !is_gaussian)
        && (!planner.fits(bounded, &fit) || radius.is_some_and(|radius| planner.norm(&fit) > radius))
    {
        fit = least_within(bounded)?;
    }

    let network = planner.scale.network(&fit.neurons);
    let misfit = rows.misfit(&rows.errors_of(&network.values(&rows.sites)));
    let floor = match (fit.penalty, &bounded) {
        (Some(penalty), _) if fit.weights.len() == rows.len() => {
            penalty.floor(least::dual(&planner.scale, &rows, &fit.weights))
        }
        (None, Some(_)) if planner.scale.is_even() => least.map_or(0.0, |(least, _)| least.lower),
        (None, Some(bounded)) => least::floor(&planner.scale, bounded, &fit.weights),
        _ => 0.0,
    };
    let (bounds, noise) = match radius.zip(ball) {
        Some((radius, ball)) => (Bounds::Proved { radius, ball: Ball::Variation(ball) }, 0.0),
        None => folds::calibrate(&folds, &errors, exact.is_some_and(|exact| planner.fits(exact, &fit)), job.settings),
    };
    Ok(Fitted {
        class: Class::Variation,
        noise: job.noise(noise),
        space: Space::Network(Network { terms: Terms::Relu, width: Some(network.outer.len().max(1)) }),
        least_norm: least.map(|(least, _)| least),
        solve: Some(Solve::new(fit.penalty, misfit, planner.norm(&fit), floor)),
        predictor: Function::Network(network),
        bounds,
    })
}

impl Planner<'_> {
    fn norm(&self, fit: &Fit) -> f64 {
        fit.neurons.norm() * self.scale.norm_unit()
    }

    fn residuals(&self, data: &Evidence, neurons: &Neurons) -> Vec<f64> {
        data.errors_of(&self.scale.network(neurons).values(&data.sites))
    }

    fn fits(&self, data: &Evidence, fit: &Fit) -> bool {
        data.is_fitted(&self.residuals(data, &fit.neurons))
    }

    fn errors(&self, fold: &Fold, neurons: &Neurons) -> Vec<f64> {
        self.residuals(&fold.held, neurons)
    }

    fn descent(&self, data: &Evidence, width: Option<usize>) -> Descent {
        Descent::new(&self.scale, data, width.unwrap_or(WIDEST), self.job.settings.seed)
    }

    /// Lowers the price until `is_enough`, or until it can fall no further.
    fn descend(&self, descent: &mut Descent, is_enough: impl Fn(&Descent) -> bool) -> Result<()> {
        while descent.price > LOWEST_PRICE && !is_enough(descent) {
            self.job.monitor.report("adding neurons", descent.neurons.outer.len(), None)?;
            descent.solve(descent.price * STRIDE, 2, 0.01);
        }
        Ok(())
    }

    fn solved(&self, data: &Evidence, goal: Goal, start: &Neurons, price: f64) -> Result<Fit> {
        let mut program = Program::new(&self.scale, data, goal, start).at_price(price);
        program.solve(&mut program.hinges(), self.job.monitor)?;
        let penalty = if let Goal::Penalty(penalty) = goal { Some(penalty) } else { None };
        Ok(Fit { neurons: program.neurons(), penalty, weights: program.dual() })
    }

    /// The network of least norm within bounded noise, of any width. Where hinges are found only by search, it starts
    /// from a descent, whose neurons have slid into place.
    fn flattest(&self, data: &Evidence) -> Result<Fit> {
        let mut descent = self.descent(data, Some((data.len() / 2).clamp(8, 150)));
        if data.sites.dimension() > 2 || (data.sites.dimension() == 2 && data.len() > MOST_FINISHED[1]) {
            let is_within = |descent: &Descent| data.is_fitted(&self.residuals(data, &descent.neurons));
            self.descend(&mut descent, |descent| descent.is_full() || is_within(descent))?;
        }
        self.solved(data, Goal::Least, &descent.neurons, descent.price)
    }

    /// The same fit if the stated width holds it; or else one of that width, which comes as near as it can.
    fn narrowed(&self, data: &Evidence, flattest: Fit) -> Result<Fit> {
        if self.width.is_none_or(|width| flattest.neurons.outer.len() <= width) {
            return Ok(flattest);
        }
        let mut descent = self.descent(data, self.width);
        self.descend(&mut descent, |descent| data.is_fitted(&self.residuals(data, &descent.neurons)))?;
        Ok(self.as_it_is(data, descent.neurons, self.scale.penalty(descent.price)))
    }

    fn as_it_is(&self, data: &Evidence, neurons: Neurons, penalty: Penalty) -> Fit {
        let weights =
            self.residuals(data, &neurons).iter().zip(data.weights()).map(|(error, weight)| error * weight).collect();
        Fit { neurons, penalty: Some(penalty), weights }
    }

    /// Takes a descent that is near the least loss the rest of the way.
    fn finish(&self, data: &Evidence, mut descent: Descent, penalty: Penalty) -> Result<Fit> {
        if MOST_FINISHED.get(data.sites.dimension() - 1).is_some_and(|&most| data.len() <= most) {
            let fit = self.solved(data, Goal::Penalty(penalty), &descent.neurons, descent.price)?;
            if self.width.is_none_or(|width| fit.neurons.outer.len() <= width) {
                return Ok(fit);
            }
        }
        for round in 0..8 {
            self.job.monitor.report("moving neurons", round, None)?;
            let (before, loss) = (descent.price, |descent: &Descent| {
                penalty.at(descent.misfit(&self.scale), descent.neurons.norm() * self.scale.norm_unit())
            });
            let (price, was) =
                (descent.price_for(&self.scale, penalty).clamp(before / 2.0, before * 2.0), loss(&descent));
            descent.solve(price.max(LOWEST_PRICE), 1, 0.0);
            if (loss(&descent) / was - 1.0).abs() < 2e-4 {
                break;
            }
        }
        Ok(self.as_it_is(data, descent.neurons, penalty))
    }

    fn stated(&self, data: &Evidence, penalty: Penalty) -> Result<Fit> {
        let mut descent = self.descent(data, self.width);
        self.descend(&mut descent, |descent| descent.price_for(&self.scale, penalty) >= descent.price * STRIDE)?;
        self.finish(data, descent, penalty)
    }

    /// The fit at the price that predicts rows left out best, and each fold's errors at that price.
    fn validated(&self, data: &Evidence, folds: &[Fold]) -> Result<(Fit, Vec<Vec<f64>>)> {
        let split =
            folds.first().filter(|_| data.len() >= MANY_ROWS).map(|fold| split(&fold.kept, self.job.settings.seed));
        let trials = match &split {
            Some([kept, held]) => vec![(kept, held)],
            None => folds.iter().map(|fold| (&fold.kept, &fold.held)).collect(),
        };
        let mut descents = parallel::map(&trials, |(kept, _)| self.descent(kept, self.width));
        let first = descents.iter().fold(LOWEST_PRICE, |most, descent| descent.price.max(most));
        let cost = |descents: &[Descent]| -> f64 {
            let parts = trials.iter().zip(descents).map(|((_, held), descent)| {
                let errors = self.residuals(held, &descent.neurons);
                let weights = held.weights().into_iter().map(|weight| weight.min(1e4));
                errors
                    .iter()
                    .zip(weights)
                    .map(|(error, weight)| weight * (error / data.largest[0].max(1e-150)).powi(2))
                    .sum::<f64>()
            });
            parts.sum()
        };
        let keep = |descents: &[Descent]| Vec::from_iter(descents.iter().map(|descent| descent.neurons.clone()));
        let (mut price, mut best, mut failures) = (first, (cost(&descents), first, keep(&descents)), 0);
        while price > LOWEST_PRICE && failures < 2 {
            self.job.monitor.report(
                "choosing the penalty",
                descents.first().map_or(0, |first| first.neurons.outer.len()),
                None,
            )?;
            price *= STRIDE;
            parallel::map(&mut descents, |descent| descent.solve(price, 2, 0.002));
            let cost = cost(&descents);
            failures = if cost < 0.995 * best.0 {
                0
            } else {
                failures + 1 + usize::from(cost > 1.03 * best.0 && best.1 < first)
            };
            if cost < best.0 {
                best = (cost, price, keep(&descents));
            }
        }
        drop(descents);
        let (_, price, parts) = best;
        let errors = folds.iter().zip(&parts).map(|(fold, neurons)| self.errors(fold, neurons)).collect();
        // More rows average out more of the noise, which is what the price holds back.
        let share = trials.first().map_or(1.0, |(kept, _)| kept.len() as f64 / data.len() as f64);
        let mut descent = self.descent(data, self.width);
        descent.resume(parts.into_iter().next().unwrap_or_default(), price * share.sqrt());
        let penalty = self.scale.penalty(descent.price);
        Ok((self.finish(data, descent, penalty)?, errors))
    }
}

/// Nine tenths of the sites, and the rest.
fn split(data: &Evidence, seed: u64) -> [Evidence; 2] {
    let (runs, mut is_held) = (Vec::from_iter(data.sites.runs()), vec![false; data.len()]);
    let held = random::shuffled(runs.len(), seed, "choice").into_iter().take(runs.len() / 10);
    held.for_each(|site| is_held[runs[site].clone()].fill(true));
    [false, true].map(|side| data.part(&Vec::from_iter((0..data.len()).filter(|&row| is_held[row] == side))))
}
