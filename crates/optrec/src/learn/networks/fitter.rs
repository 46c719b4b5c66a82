//! The ways to fit the variation class to some rows: by the least norm, by a stated loss, and by a cross-validated
//! price.

use optrec_core::function::Function;
use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::largest;
use optrec_core::spec::Space;
use optrec_core::text::{Digits, counted};
use optrec_core::{Error, Result};
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::penalty::Penalty;
use optrec_prove::variation::frank_wolfe::{FrankWolfe, LOWEST_PRICE, STRIDE, WIDEST};
use optrec_prove::variation::interior_point::{InteriorPoint, LARGEST_ORDER};
use optrec_prove::variation::line::broken_line;
use optrec_prove::variation::program::{Goal, Program};
use optrec_prove::variation::row_generation::RowGeneration;
use optrec_prove::variation::{Neurons, Scale, Trained};

use crate::learn::job::Job;
use crate::validate::{Fold, Folds};

// These limits on rows choose between solvers. The active set is exact but cubic in the rows that bind, so each trades a
// slightly lower norm or loss against time.
/// The most rows of a penalised fit that the active set finishes, with one input and with two.
const MOST_FINISHED: [usize; 2] = [2000, 300];
/// The most that it meets at once, with one input, two, and more.
const MOST_MET: [usize; 3] = [500, 600, 100];
/// The most that row generation takes from a larger table.
const MOST_GENERATED: usize = 400;
/// The most that it meets where no other solver does.
const MOST_DENSE: usize = 1000;
/// The most where errors are bounded together, so that it needs a column only for each neuron.
pub const MOST_TOGETHER: usize = 20_000;

/// The most neurons of a Frank–Wolfe fit that only serves as a start.
const MOST_AT_START: usize = 100;
/// With this many rows, a tenth of them is enough to choose the price, and those that calibrate take no part.
const MANY_ROWS: usize = 15_000;
/// A lower price must lower the validation error by this share to count as a gain. Less prolongs the path.
const GAIN: f64 = 0.005;

/// The price for all rows, and each fold's fit at the price that predicted best.
pub struct Choice {
    price: f64,
    pub parts: Vec<Neurons>,
}

pub struct Fitter<'a> {
    pub job: &'a Job<'a>,
    pub scale: Scale,
    width: Option<usize>,
}

impl<'a> Fitter<'a> {
    pub fn new(job: &'a Job<'a>, scale: Scale) -> Self {
        let width = if let Some(Space::Network(network)) = &job.settings.space { network.width } else { None };
        Self { job, scale, width }
    }

    /// Whether choosing a price also learns a metric on the inputs. With few inputs there is little to gain.
    pub fn learns_metric(&self) -> bool {
        self.job.settings.radius.is_none() && self.job.domain.sides().len() > 2
    }

    pub fn norm(&self, fit: &Trained) -> f64 {
        fit.neurons.norm() * self.scale.norm_unit()
    }

    pub fn function(&self, neurons: &Neurons) -> Function {
        Function::Network(self.scale.network(neurons))
    }

    pub fn fits(&self, data: &Evidence, neurons: &Neurons) -> bool {
        data.is_fitted(&self.scale.errors(data, neurons))
    }

    fn descent(&self, data: &Evidence, width: Option<usize>) -> FrankWolfe {
        FrankWolfe::new(&self.scale, data, width.unwrap_or(WIDEST), self.job.settings.seed)
    }

    /// Lowers the price until `is_enough`, or until it can fall no further.
    fn descend(&self, descent: &mut FrankWolfe, is_enough: impl Fn(&FrankWolfe) -> bool) -> Result<()> {
        while descent.price > LOWEST_PRICE && !is_enough(descent) {
            self.job.monitor.report("adding neurons", descent.width(), None)?;
            descent.solve(descent.price * STRIDE, 2, 0.01);
        }
        Ok(())
    }

    fn by_program(&self, data: &Evidence, goal: Goal, start: &FrankWolfe) -> Result<Trained> {
        let mut program = Program::new(&self.scale, data, goal, &start.neurons()).at_price(start.price);
        program.solve(self.job.monitor)?;
        let penalty = if let Goal::Penalty(penalty) = goal { Some(penalty) } else { None };
        Ok(Trained { neurons: program.neurons(), penalty, weights: program.dual() })
    }

    fn by_descent(&self, data: &Evidence, descent: &FrankWolfe, penalty: Option<Penalty>) -> Trained {
        let neurons = descent.neurons();
        let rows = self.scale.errors(data, &neurons).into_iter().zip(data.weights());
        Trained { weights: rows.map(|(error, weight)| error * weight).collect(), neurons, penalty }
    }

    /// The network of least norm within bounded noise, of any width. Unless the exact program can take all rows, it
    /// starts from a descent, whose neurons have slid into place.
    pub fn flattest(&self, data: &Evidence) -> Result<Trained> {
        let (dimension, monitor) = (data.sites.dimension(), self.job.monitor);
        let (is_together, is_small) = (data.law != Law::Each, data.len() <= MOST_MET[dimension.min(3) - 1]);
        let has_few_binding = dimension <= 2 && !is_together && (!is_small || dimension == 1 && data.is_exact());
        if has_few_binding && let Some(fit) = self.by_row_generation(data)? {
            return Ok(fit);
        }
        let widest = if is_together && data.len() > MOST_DENSE { WIDEST } else { MOST_AT_START };
        let mut descent = self.descent(data, Some((data.len() / 2).clamp(8, widest)));
        if (is_small && dimension <= 2) || (dimension == 1 && data.len() <= MOST_TOGETHER) {
            return self.by_program(data, Goal::Least, &descent);
        }
        let is_within = |descent: &FrankWolfe| self.fits(data, &descent.neurons());
        self.descend(&mut descent, |descent| descent.is_full() || is_within(descent))?;
        if !descent.is_full() && !is_within(&descent) {
            descent.solve(LOWEST_PRICE / 1000.0, 4, 0.01);
        }
        let fits = is_within(&descent);
        // Exact data may come from a narrow network, to which a program would only add tiny neurons.
        if fits && (data.is_exact() || data.len() > MOST_TOGETHER) {
            return Ok(self.by_descent(data, &descent, None));
        }
        if is_small || (is_together && (fits || data.len() <= MOST_DENSE)) {
            return self.by_program(data, Goal::Least, &descent);
        }
        let mut each = data.clone();
        if let Law::Together(length) = data.law {
            let share = length / (data.len() as f64).sqrt();
            (each.levels, each.law) = (data.levels.iter().map(|level| share * level).collect(), Law::Each);
        }
        match InteriorPoint::new(&self.scale, &each, monitor).least(&descent.neurons())? {
            Some(fit) => Ok(fit),
            None if fits => Ok(self.by_descent(data, &descent, None)),
            None if data.len() <= MOST_DENSE => self.by_program(data, Goal::Least, &descent),
            None => {
                let errors = self.scale.errors(data, &descent.neurons());
                Err(Error::Shape(format!(
                    "no network was found that meets all {} sites within the stated noise, and none is sought that \
                     must pass exactly through more than {LARGEST_ORDER}. A network of {} misses them by up to {}: \
                     allow more noise, leave the noise out, or use fewer rows",
                    data.len(),
                    counted(descent.width(), "neuron"),
                    Digits::up(largest(&errors))
                )))
            }
        }
    }

    /// The least norm within levels of which few bind, if that is so. On a line there is always a taut string.
    fn by_row_generation(&self, data: &Evidence) -> Result<Option<Trained>> {
        let (scale, dimension) = (&self.scale, data.sites.dimension());
        let mut fit = Trained { neurons: Neurons::default(), penalty: None, weights: vec![0.0; data.len()] };
        if !data.is_exact() {
            let rows = Vec::from_iter((0..data.len()).step_by(data.len().div_ceil(32)));
            let generation =
                RowGeneration { scale, data, start: &fit.neurons, most: MOST_GENERATED, monitor: self.job.monitor };
            let found = generation.solve(Goal::Least, rows, |program| program)?;
            found.rows.iter().zip(found.program.dual()).for_each(|(&row, weight)| fit.weights[row] = weight);
            fit.neurons = found.program.neurons();
        }
        if dimension == 1 && (data.is_exact() || !self.fits(data, &fit.neurons)) {
            fit.neurons = broken_line(scale, data);
        }
        Ok(Some(fit).filter(|fit| dimension == 1 || self.fits(data, &fit.neurons)))
    }

    /// The same fit if the stated width holds it; or else one of that width, which comes as near as it can.
    pub fn narrowed(&self, data: &Evidence, flattest: Trained) -> Result<Trained> {
        if self.width.is_none_or(|width| flattest.neurons.width() <= width) {
            return Ok(flattest);
        }
        let mut descent = self.descent(data, self.width);
        self.descend(&mut descent, |descent| self.fits(data, &descent.neurons()))?;
        Ok(self.by_descent(data, &descent, Some(self.scale.penalty(descent.price))))
    }

    /// Takes a descent that is near the least loss the rest of the way.
    fn finish(&self, data: &Evidence, mut descent: FrankWolfe, penalty: Penalty, rounds: usize) -> Result<Trained> {
        if MOST_FINISHED.get(data.sites.dimension() - 1).is_some_and(|&most| data.len() <= most) {
            let fit = self.by_program(data, Goal::Penalty(penalty), &descent)?;
            if self.width.is_none_or(|width| fit.neurons.width() <= width) {
                return Ok(fit);
            }
        }
        descent.use_all();
        for round in 0..rounds {
            self.job.monitor.report("moving neurons", round, None)?;
            let (before, was) = (descent.price, descent.objective());
            let price = descent.price_for(&self.scale, penalty).clamp(before / 2.0, before * 2.0);
            descent.solve(price.max(LOWEST_PRICE), 1, 0.0);
            if (descent.objective() / was - 1.0).abs() < 2e-5 {
                break;
            }
        }
        Ok(self.by_descent(data, &descent, Some(penalty)))
    }

    pub fn stated(&self, data: &Evidence, penalty: Penalty) -> Result<Trained> {
        let mut descent = self.descent(data, self.width);
        self.descend(&mut descent, |descent| descent.price_for(&self.scale, penalty) >= descent.price * STRIDE)?;
        descent.least_saving /= 100.0;
        self.finish(data, descent, penalty, 20)
    }

    pub fn chosen(&self, data: &Evidence, Choice { price, parts }: &Choice) -> Result<Trained> {
        let mut descent = self.descent(data, self.width);
        descent.resume(parts.first().cloned().unwrap_or_default(), *price, self.learns_metric());
        self.finish(data, descent, self.scale.penalty(*price), if data.len() < MANY_ROWS { 2 } else { 1 })
    }

    /// Lowers the price on every fold at once, until many more neurons have failed to predict better. A price that
    /// changes nothing is no reason to stop: fine detail may wait far below it.
    pub fn choose(&self, data: &Evidence, folds: &Folds<Evidence>) -> Result<Choice> {
        let split = match &folds.0[..] {
            [Fold { train, .. }] if data.len() >= MANY_ROWS => {
                let tenth =
                    Folds::single(&train.sites, train.sites.runs().count() / 10, self.job.settings.seed, "choice");
                Some(tenth.select(|rows| train.part(rows)))
            }
            _ => None,
        };
        let trials = &split.as_ref().unwrap_or(folds).0;
        let Some(rows) = trials.first().map(|fold| fold.train.len()) else {
            return Ok(Choice { price: 1.0, parts: Vec::new() });
        };
        let cost = |test: &Evidence, neurons: &Neurons| -> f64 {
            let rows = self.scale.errors(test, neurons).into_iter().zip(test.weights());
            rows.map(|(error, weight)| weight.min(1e4) * (error / data.largest_value.max(1e-150)).powi(2)).sum()
        };
        let state = |descents: &[FrankWolfe]| {
            let parts = Vec::from_iter(descents.iter().map(FrankWolfe::neurons));
            (trials.iter().zip(&parts).map(|(fold, part)| cost(&fold.test, part)).sum::<f64>(), parts)
        };
        let width = |parts: &[Neurons]| parts.iter().map(Neurons::width).sum::<usize>() / parts.len();
        let mut descents = parallel::map(trials, |fold| self.descent(&fold.train, self.width));
        let mut price = descents.iter().fold(LOWEST_PRICE, |most, descent| descent.price.max(most));
        let (mut best, mut best_price, mut stalls, mut narrow) = (state(&descents), price, 0, 0);
        // The share by which chance alone makes one fit look worse than its equal.
        let chance = 10.0 / trials.iter().map(|fold| fold.test.len()).sum::<usize>() as f64;
        while price > LOWEST_PRICE && stalls < 3 {
            self.job.monitor.report("choosing the penalty", width(&best.1), None)?;
            price *= STRIDE;
            parallel::map(&mut descents, |descent| {
                if self.learns_metric() {
                    descent.learn_metric();
                }
                descent.solve(price, 2, if split.is_some() { 0.02 } else { 0.002 });
            });
            let (cost, parts) = state(&descents);
            stalls += usize::from(cost > 0.98 * best.0 && descents.iter().any(FrankWolfe::is_full));
            let (wide, is_clear) = (width(&parts), split.is_some() || cost > (1.0 + chance) * best.0);
            if cost < (1.0 - GAIN) * best.0 || !descents.iter().all(FrankWolfe::uses_all) {
                narrow = wide;
            }
            if cost < best.0 {
                (best, best_price) = ((cost, parts), price);
            }
            if wide >= 2 * narrow + 32 || (wide >= narrow + narrow / 4 + 12 && is_clear) {
                break;
            }
        }
        // More rows average out more of the noise, which is what the price holds back.
        Ok(Choice { price: best_price * (rows as f64 / data.len() as f64).sqrt(), parts: best.1 })
    }
}
