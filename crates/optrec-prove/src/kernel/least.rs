//! The function of least norm that fits the data within their bounded noise, and the proof that none has less.

use optrec_core::data::Array;
use optrec_core::kernel::Kernel;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::kernel::trend::trend_anchors;
use optrec_core::numeric::lanczos::spectral_rule;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::random;
use optrec_core::numeric::search::{bisect, minimise};
use optrec_core::numeric::simd::{dot, largest};
use optrec_core::{Monitor, Result};
use optrec_gp::FEW_SITES;
use optrec_gp::dense::{System, centred_at};

use super::active_set::ActiveSetSolver;
use super::power::PowerFunction;
use crate::evidence::{Evidence, Law};
use crate::penalty::{Dual, Penalty, Solve};
use crate::pooled::pooled;
use crate::prover::LeastNorm;
use crate::verify::{self, Miss};

/// With `max` noise, rows join the working set this many at a time. More make fewer rounds, each of them dearer.
const WORKING_ROWS: usize = 400;
/// Measured: with more active rows than this, finding them all is slower than a few ridge fits.
const MOST_ACTIVE: usize = 800;

pub struct Least {
    /// A sum over all the sites of the evidence. It fits them if any function that was tried does.
    pub sum: KernelSum,
    pub fits: bool,
    /// Its ridge, if it is a ridge fit.
    pub ridge: f64,
    /// The weights that prove the most, and what they miss.
    pub proof: Array,
    miss: Miss,
}

impl Least {
    /// `ridge` is a guess at the one that makes the misfit as large as the noise.
    pub fn new(kernel: &Kernel, evidence: &Evidence, ridge: f64, monitor: Monitor) -> Result<Self> {
        let power = PowerFunction::new(kernel, &evidence.sites);
        let solver = Solver { power: &power, evidence, monitor };
        let (sum, ridge, other_proof) = match evidence.law {
            _ if evidence.is_exact() => (solver.ridge_fit(0.0)?.1, 0.0, None),
            Law::Together(length) => solver.by_discrepancy(length, ridge).map(|(sum, ridge)| (sum, ridge, None))?,
            _ => match solver.by_working_sets()? {
                (sum, true) => (sum, 0.0, None),
                (partial, false) => {
                    solver.shrink_ridge(ridge).map(|(sum, ridge)| (sum, ridge, Some(partial.weights)))?
                }
            },
        };
        Ok(Self::verified(&power, evidence, sum, ridge, other_proof))
    }

    /// The same for exact data, given the function that passes through them.
    pub fn through(evidence: &Evidence, sum: KernelSum) -> Self {
        Self::verified(&PowerFunction::new(&sum.kernel, &evidence.sites), evidence, sum, 0.0, None)
    }

    fn verified(
        power: &PowerFunction,
        evidence: &Evidence,
        sum: KernelSum,
        ridge: f64,
        other_proof: Option<Array>,
    ) -> Self {
        let proofs = [Some(sum.weights.clone()), other_proof].into_iter().flatten().map(|proof| {
            let proof = normalised(&proof);
            let miss = power.size_of(&evidence.sites, &proof);
            (verify::least_norm(evidence, &proof, miss), proof, miss)
        });
        let (_, proof, miss) = proofs.max_by(|a, b| a.0.total_cmp(&b.0)).expect("the fit's own weights are a proof");
        Self { fits: evidence.is_fitted(&misfits(evidence, &sum)), sum, ridge, proof, miss }
    }

    /// What the proof shows of any data on the same sites, in the table's units.
    pub fn lower_bound(&self, evidence: &Evidence) -> f64 {
        norm_below(&self.sum.kernel, evidence, &self.proof, self.miss)
    }

    pub fn norm(&self, evidence: &Evidence) -> LeastNorm {
        let (lower, size) = (self.lower_bound(evidence), largest(&self.sum.weights));
        let unit = KernelSum { weights: normalised(&self.sum.weights), ..self.sum.clone() };
        let upper = size * unit.inner(&unit).max(0.0).sqrt() / self.sum.kernel.norm_factor();
        LeastNorm { lower, upper: self.fits.then_some(upper.max(lower)) }
    }
}

/// The lower bound that some weights prove on the norm of any function that fits, in the table's units.
pub(super) fn norm_below(kernel: &Kernel, evidence: &Evidence, weights: &[f64], miss: Miss) -> f64 {
    (verify::least_norm(evidence, weights, miss) / kernel.norm_factor()).next_down().max(0.0)
}

pub(super) fn normalised(weights: &[f64]) -> Array {
    let size = largest(weights).max(f64::MIN_POSITIVE);
    weights.iter().map(|weight| weight / size).collect()
}

/// The same data, scaled so that no functional is larger than 1, as the power function needs them.
pub fn sized(kernel: &Kernel, evidence: &Evidence) -> Evidence {
    if evidence.sites.are_points() { evidence.clone() } else { evidence.scaled(&kernel.normalisers(&evidence.sites)) }
}

/// The fit with the ridge τ·D, where D holds the relative variances of the evidence.
pub fn ridge_fit(kernel: &Kernel, evidence: &Evidence, ridge: f64) -> Result<KernelSum> {
    Ok(ridge_system(kernel, evidence, ridge)?.fit(&evidence.values))
}

fn ridge_system(kernel: &Kernel, evidence: &Evidence, ridge: f64) -> Result<System> {
    let variances = evidence.relative_variances();
    System::new(kernel, &evidence.sites, |i| ridge * variances[i])
}

/// The fit that minimises a loss, which is a ridge fit, with its ridge.
pub fn penalised(
    kernel: &Kernel,
    rows: &Evidence,
    penalty: Penalty,
    monitor: Monitor,
) -> Result<(KernelSum, f64, Solve)> {
    // The rows of a site are pooled, or their weights would grow without bound as the ridge falls, and cancel.
    let (runs, weights) = (Vec::from_iter(rows.sites.runs()), rows.weights());
    let deviations = weights.iter().map(|weight| weight.sqrt().recip()).collect();
    let Evidence { sites, values: means, levels, .. } = pooled(Evidence { levels: deviations, ..rows.clone() }).0;
    let solve = |ridge: f64| -> Result<_> {
        monitor.report("solving", 0, None)?;
        let sum = System::new(kernel, &sites, |site| ridge * levels[site].powi(2))?.fit(&means);
        // A small ridge can leave weights so large that their norm is all rounding, so it is taken from above.
        let norm = if largest(&sum.weights) > 0.0 { sum.norm_and_rounding().norm } else { 0.0 };
        let (mut value, mut own) = (dot(&sum.weights, &centred_at(kernel.trend, &sites, &means).1), Vec::new());
        for (site, row) in runs.iter().enumerate().flat_map(|(site, run)| run.clone().map(move |row| (site, row))) {
            let offset = rows.values[row] - means[site];
            own.push(weights[row] * (sum.weights[site] * levels[site].powi(2) + offset / ridge));
            value += weights[row] * offset * offset / ridge;
        }
        let dual = Dual { value, per_misfit: rows.dual_misfit(&own), per_norm: norm * kernel.norm_factor() };
        let misfit = rows.misfit(&misfits(rows, &sum));
        Ok((sum, ridge, Solve::new(Some(penalty), misfit, norm / kernel.norm_factor(), penalty.floor(dual))))
    };
    let range = [1e-15, 1e12].map(|ridge| (ridge * kernel.largest(&rows.sites.extent())).ln());
    solve(minimise(|x| solve(x.exp()).map_or(f64::INFINITY, |(_, _, report)| report.objective), range, 4.0, 1e-4).exp())
}

/// The data less a function's values.
pub fn misfits(evidence: &Evidence, sum: &KernelSum) -> Vec<f64> {
    evidence.errors_of(&sum.pruned().values(&evidence.sites))
}

struct Solver<'a> {
    power: &'a PowerFunction,
    evidence: &'a Evidence,
    monitor: Monitor<'a>,
}

impl Solver<'_> {
    fn ridge_fit(&self, ridge: f64) -> Result<(System, KernelSum)> {
        self.monitor.report("finding the least norm", 0, None)?;
        let system = ridge_system(&self.power.kernel, self.evidence, ridge)?;
        let sum = system.fit(&self.evidence.values);
        Ok((system, sum))
    }

    /// The logarithms of the ridges below and above which nothing changes.
    fn ridge_range(&self) -> [f64; 2] {
        [1e-16, 1e12].map(|ridge| (ridge * self.power.scale()).ln())
    }

    /// Finds the ridge whose misfits τ·D·c use up the noise, as in Morozov's discrepancy principle. Each factorisation
    /// gives a Lanczos model of their length at all ridges, whose root is the next to try.
    fn by_discrepancy(&self, length: f64, guess: f64) -> Result<(KernelSum, f64)> {
        let roots = Vec::from_iter(self.evidence.relative_variances().into_iter().map(f64::sqrt));
        let (allowed, [least, most]) = (length * self.evidence.typical_level(), self.ridge_range());
        let tolerance = if self.evidence.len() <= FEW_SITES { 1e-9 } else { 1e-4 };
        let ([mut low, mut high], mut best) = ([least, most], None);
        let mut logarithm = guess.ln().clamp(low, high);
        loop {
            let ridge = logarithm.exp();
            let (system, sum) = self.ridge_fit(ridge)?;
            let scaled = |values: &[f64]| Vec::from_iter(values.iter().zip(&roots).map(|(value, root)| value * root));
            let start = scaled(&sum.weights);
            let size = norm(start.iter().copied(), 2.0);
            let excess = (ridge * size / allowed).ln();
            *(if excess <= 0.0 { &mut low } else { &mut high }) = logarithm;
            let is_done = (-2.0 * tolerance..=0.0).contains(&excess) || high - low < tolerance || size == 0.0;
            if excess <= 0.0 || (is_done && best.is_none()) {
                best = Some((sum, ridge));
            }
            if let Some(best) = best.take_if(|_| is_done) {
                return Ok(best);
            }
            // With A = √D·P·√D, the misfits at the ridge τ′ are τ′·(I + (τ′ − τ)·A)⁻¹·√D·c.
            let spectrum = spectral_rule(&start, 12, |vector| scaled(&system.coefficients(&scaled(vector))));
            let modelled = |other: f64| {
                let shrunk = spectrum
                    .iter()
                    .map(|(value, weight)| weight / (1.0 + (other - ridge) * value.clamp(0.0, ridge.recip())).powi(2));
                excess + (other / ridge * shrunk.sum::<f64>().sqrt()).ln()
            };
            // Aiming just inside the noise's set makes the last step land in it.
            let next = bisect(|x| modelled(x.exp()) + tolerance > 0.0, [low, high]);
            let is_inside =
                (next > low + tolerance / 4.0 || low == least) && (next < high - tolerance / 4.0 || high == most);
            logarithm = if is_inside && next != logarithm { next } else { low.midpoint(high) };
        }
    }

    /// Solves on a working set of rows, then swaps those with slack for those that are missed most. Says whether it
    /// reached the end; if not, the function is still the least for the rows that it rests on.
    fn by_working_sets(&self) -> Result<(KernelSum, bool)> {
        let (Self { power, evidence, .. }, kernel) = (self, &self.power.kernel);
        let anchors = trend_anchors(kernel, &evidence.sites);
        let mut rows = random::shuffled(evidence.len(), 0, "working rows");
        rows.truncate(2 * WORKING_ROWS);
        for round in 0.. {
            self.monitor.report("finding the least norm", round, None)?;
            rows.extend(&anchors);
            rows.sort_unstable();
            rows.dedup();
            let (some, scale) = (evidence.select(&rows), power.scale());
            let (gram, terms) = (kernel.at(&some.sites).gram(), power.monomials.at(&some.sites));
            let (centre, values) = centred_at(kernel.trend, &some.sites, &some.values);
            let jitter = power.jitter(rows.len()) / 2.0;
            let (c, trend) = ActiveSetSolver::new(gram, &terms, &values, &some.levels, scale, jitter).least_norm();
            let mut weights = vec![0.0; evidence.len()];
            rows.iter().zip(c).for_each(|(&row, weight)| weights[row] = weight);
            let polynomial = power.monomials.polynomial(&trend, centre);
            let centres = evidence.sites.clone();
            let sum = KernelSum { kernel: kernel.clone(), centres, weights: weights.into(), polynomial };

            let (errors, tolerance) = (misfits(evidence, &sum), evidence.tolerance() / 100.0);
            let beyond = |row: usize| errors[row].abs() - evidence.levels[row];
            let is_new = |row: &usize| beyond(*row) > tolerance && rows.binary_search(row).is_err();
            let mut outside = Vec::from_iter((0..evidence.len()).filter(is_new));
            // Rows near the edge stay, or they would come and go for many rounds.
            rows.sort_by(|&a, &b| beyond(b).total_cmp(&beyond(a)));
            let active = rows.iter().filter(|&&row| sum.weights[row] != 0.0).count();
            if outside.is_empty() || active > MOST_ACTIVE || round == 30 {
                return Ok((sum, outside.is_empty()));
            }
            let mut place = 0;
            rows.retain(|&row| (sum.weights[row] != 0.0 || place < active + WORKING_ROWS, place += 1).0);
            outside.sort_by(|&a, &b| beyond(b).total_cmp(&beyond(a)));
            rows.extend(outside.into_iter().take(WORKING_ROWS));
        }
        unreachable!("the last round returns")
    }

    /// Lowers the ridge until the fit lies within every row's level.
    fn shrink_ridge(&self, guess: f64) -> Result<(KernelSum, f64)> {
        let [least, most] = self.ridge_range().map(f64::exp);
        let mut ridge = guess.clamp(least, most);
        loop {
            let sum = self.ridge_fit(ridge)?.1;
            let errors = misfits(self.evidence, &sum);
            if self.evidence.is_fitted(&errors) || ridge <= least {
                return Ok((sum, ridge));
            }
            let ratios = errors.iter().zip(self.evidence.levels.iter()).map(|(error, level)| error.abs() / level);
            let excess = ratios.fold(1.0, f64::max);
            ridge /= (4.0 * excess * excess).min(1e4);
        }
    }
}
