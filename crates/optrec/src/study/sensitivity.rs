//! Sobol's indices of the fitted function, by the estimators of Saltelli et al. (2010) and Jansen (1999).
//!
//! The fit's own indices come from many quasi-random sites. Joint draws at fewer say how far the function's may differ.

use std::fmt;

use optrec_core::data::Sites;
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::quantile::two_sided_normal;
use optrec_core::numeric::random;
use optrec_core::numeric::statistics::mean;
use optrec_core::text::percent;
use optrec_core::{Error, Monitor, Result};
use serde::Serialize;

use super::table;
use crate::design::halton;
use crate::model::{Model, triple};

/// The sites in all at which the fit and the draws are asked for, and the fewest and the most for each input.
const WORK: [usize; 2] = [1 << 19, 1 << 14];
const ROWS: [usize; 2] = [256, 1 << 15];
/// The parts whose scatter shows the error of the sums.
const PARTS: usize = 16;

/// How much of the function's variance each input accounts for.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sensitivity {
    /// The name of the target.
    pub target: String,
    /// The inputs. A place on the globe is one.
    pub inputs: Vec<String>,
    /// For each, the share that it accounts for alone: the value, and a lower and an upper bound.
    pub first: Vec<[f64; 3]>,
    /// The share that it accounts for with its interactions.
    pub total: Vec<[f64; 3]>,
    /// The standard deviation of the fit.
    pub sd: f64,
    /// The probability of the bounds, which are an estimate. A model with a radius gives none but 0 and 1.
    pub level: Option<f64>,
}

/// The first and then the total index of each input, from some rows of the values at two samples and at each of their mixtures.
fn indices(values: &[f64], count: usize, rows: std::ops::Range<usize>) -> Vec<f64> {
    let parts = Vec::from_iter(values.chunks(count).map(|own| &own[rows.clone()]));
    let both = [parts[0], parts[1]].concat();
    let (centre, unit) = (mean(both.iter().copied()), spread(both.iter().copied()));
    let terms = |mixed: &[f64]| {
        Vec::from_iter(
            (0..rows.len()).map(|row| [(mixed[row] - parts[0][row]) / unit, (parts[1][row] - centre) / unit]),
        )
    };
    let first = parts[2..].iter().map(|mixed| mean(terms(mixed).iter().map(|[change, other]| change * other)));
    first
        .chain(parts[2..].iter().map(|mixed| mean(terms(mixed).iter().map(|[change, _]| change * change / 2.0))))
        .collect()
}

impl Model {
    /// Sobol's indices, for inputs that are independent: each uniform on the domain, or as in the rows of a measure.
    ///
    /// # Errors
    /// If the fit does not vary, or the measure has a gap; or as [`Model::values`].
    pub fn sensitivity(&self, measure: Option<&Sites>, monitor: Monitor) -> Result<Sensitivity> {
        let (schema, level) = (self.samples().schema(), self.settings().level);
        let inputs = schema.inputs().len();
        let [many, few] = WORK.map(|work| (work / (inputs + 2)).clamp(ROWS[0], ROWS[1]) / PARTS * PARTS);
        let samples = self.two_samples(measure, many)?;
        let design = |count: usize| {
            let [first, second] = samples.each_ref().map(|own| own.select(0..count));
            let mut all = [first.coordinates(), second.coordinates()].concat();
            for (_, axes) in schema.axes() {
                let mixed = |(own, other): (&[f64], &[f64])| {
                    [&own[..axes.start], &other[axes.clone()], &own[axes.end..]].concat()
                };
                all.extend(first.iter().zip(second.iter()).flat_map(mixed));
            }
            Sites::from_flat(first.dimension(), all)
        };
        monitor.report("estimating the indices", 0, None)?;
        let values = self.values(&design(many))?;
        let sd = spread(values[..2 * many].iter().copied());
        if sd.is_nan() || sd <= 1e-12 * values[0].abs() {
            return Err(Error::Shape("the fit does not vary there, so no input accounts for any of it".into()));
        }
        let (own, coarse) = (indices(&values, many, 0..many), indices(&values, many, 0..few));
        let parts = Vec::from_iter(
            (0..PARTS).map(|part| indices(&values, many, part * many / PARTS..(part + 1) * many / PARTS)),
        );
        let draws =
            Vec::from_iter(self.draws_for_study(&design(few), monitor)?.iter().map(|draw| indices(draw, few, 0..few)));
        let mut first = Vec::from_iter((0..2 * inputs).map(|k| {
            let error = two_sided_normal(level) * spread(parts.iter().map(|part| part[k])) / (PARTS as f64).sqrt();
            let [_, low, high] = triple(0.0, draws.iter().map(|draw| draw[k] - coarse[k]), level, [-1.0, 1.0]);
            [own[k], own[k] - low.hypot(error), own[k] + high.hypot(error)].map(|own| own.clamp(0.0, 1.0) + 0.0)
        }));
        let (total, inputs) =
            (first.split_off(inputs), schema.inputs().iter().map(|input| input.columns().join("/")).collect());
        Ok(Sensitivity {
            target: self.samples().target().into(),
            inputs,
            first,
            total,
            sd,
            level: (!draws.is_empty()).then_some(level),
        })
    }

    /// Two samples of so many sites, in which all inputs are independent.
    fn two_samples(&self, measure: Option<&Sites>, count: usize) -> Result<[Sites; 2]> {
        let (region, law, seed) = (self.region(), self.law(measure, count)?, self.settings().seed);
        let (columns, schema) = (region.ranges.len(), self.samples().schema());
        // An input's place in each sample is a coordinate of one quasi-random sequence.
        let shares = halton(count, 2 * columns, seed);
        let of_box = |half: usize| {
            region.sites(&Vec::from_iter(
                shares.iter().map(|own| region.at(&Vec::from_iter(own.iter().skip(half).step_by(2).copied()))),
            ))
        };
        if measure.is_none() && region.is_box() {
            return Ok([0, 1].map(of_box));
        }
        let ranked = Vec::from_iter(schema.axes().map(|(_, axes)| {
            let mut order = random::shuffled(law.len(), seed, "measure");
            order.sort_by(|&a, &b| law.get(a)[axes.start].total_cmp(&law.get(b)[axes.start]));
            (axes, order)
        }));
        Ok([0, 1].map(|half| {
            let site = |shares: &Vec<f64>| {
                let each = ranked.iter().zip(shares.iter().skip(half).step_by(2));
                Vec::from_iter(
                    each.flat_map(|((axes, order), share)| {
                        &law.get(order[((share * law.len() as f64) as usize).min(law.len() - 1)])[axes.clone()]
                    })
                    .copied(),
                )
            };
            Sites::from_flat(law.dimension(), shares.iter().flat_map(site).collect())
        }))
    }
}

impl fmt::Display for Sensitivity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "The share of the variance of {:?} that each input accounts for: first alone, and in total with its interactions.",
            self.target
        )?;
        let mut order = Vec::from_iter(0..self.inputs.len());
        order.sort_by(|&a, &b| self.total[b][0].total_cmp(&self.total[a][0]));
        let row = |k: usize| {
            [self.inputs[k].clone()]
                .into_iter()
                .chain([self.first[k], self.total[k]].as_flattened().iter().map(|own| format!("{own:.3}")))
                .collect()
        };
        let head = ["input", "first", "lower", "upper", "total", "lower", "upper"].map(String::from).into();
        table(f, &Vec::from_iter([head].into_iter().chain(order.into_iter().map(row))))?;
        match self.level {
            Some(level) => writeln!(
                f,
                "The inputs are taken to be independent. The {} bounds allow for the fit's own doubt; they are an estimate.",
                percent(level)
            ),
            None => writeln!(
                f,
                "The inputs are taken to be independent. These are the fit's indices: a model with a radius has no bounds on them."
            ),
        }
    }
}
