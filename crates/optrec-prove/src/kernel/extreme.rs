//! The longest axis of the set of functions that fit: a bound on it in L₂, and witnesses along it.
//!
//! Let e be the difference of a function that fits from the fitted one, and ρ a bound on its norm. Weights A on the
//! data leave of e's values on a grid a part whose covariance C is known, so that their trapezoid norm is at most
//! ρ·√λmax(C) plus what the misfit and the noise carry through A. Between the nodes, e lies near its interpolant.

use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::kernel::Profile;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{self, Enclosure, UNIT, above};
use optrec_core::numeric::simd::{dot, largest};
use optrec_core::spatial::grid;
use optrec_core::spec::Class;
use optrec_core::{Monitor, Result};
use optrec_dense::{Cholesky, Matrix};
use optrec_gp::dense::System;

use super::least::Least;
use super::power::{Functionals, PowerFunction};
use crate::evidence::{Evidence, Law};
use crate::prover::Metric;
use crate::witness::{Correction, Fit, Witness, proved_pair};
use crate::{bumps, verify};

/// Nodes of the grid, whose covariance is factored.
const NODES: f64 = 1800.0;
/// Past this q, one peak is a better witness than the longest axis in L₂.
const PEAKED: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct Ball<'a> {
    pub power: &'a PowerFunction,
    pub evidence: &'a Evidence,
    /// In the kernel's own norm.
    pub radius: f64,
}

/// A grid, the weights of each node, and the covariance that they leave, scaled by the roots of the nodes' volumes.
struct Remainder {
    nodes: Sites,
    volumes: Vec<f64>,
    /// The sides of a cell.
    sides: Vec<f64>,
    cross: Matrix,
    weights: Matrix,
    covariance: Matrix,
}

impl Ball<'_> {
    /// A ridge at which the noise and the radius weigh about the same.
    fn ridge(&self) -> f64 {
        let length = if let Law::Together(length) = self.evidence.law { length } else { 1.0 };
        (length * self.evidence.typical_level() / self.radius).powi(2).min(1e6)
    }

    fn system(&self) -> Result<System> {
        let (variances, least) =
            (self.evidence.relative_variances(), 2.0 * self.power.padding(self.evidence.len()) * self.power.scale());
        System::new(&self.power.kernel, &self.evidence.sites, |i| self.ridge() * variances[i] + least)
    }

    fn remainder(&self, system: &System, metric: &Metric) -> Option<Remainder> {
        let (kernel, box_sides) = (&self.power.kernel, metric.domain.sides());
        if box_sides.len() > 3 || box_sides.iter().any(|[low, high]| low >= high) {
            return None;
        }
        let shape = grid::shape(
            &Vec::from_iter(box_sides.iter().zip(&kernel.lengths).map(|([low, high], length)| (high - low) / length)),
            NODES,
        );
        let cuts = Vec::from_iter(box_sides.iter().zip(shape).map(|(&side, cells)| grid::exact_cuts(side, cells)));
        let (nodes, volumes) = grid::product(&Vec::from_iter(cuts.iter().map(|cuts| grid::trapezoid(cuts))));
        let sides = cuts.iter().map(|cuts| cuts[1] - cuts[0]).collect();
        let cross = system.translates.cross(&nodes);
        let weights = system.weights(&nodes, cross.clone());
        // C = K − AᵀH − HᵀA, with H = X − G·A/2.
        let mut half = system.translates.gram().symmetric_times(&weights);
        half.columns_mut()
            .zip(cross.columns())
            .for_each(|(half, cross)| half.iter_mut().zip(cross).for_each(|(h, x)| *h = x - *h / 2.0));
        let (mixed, mut covariance) = (weights.transposed_times(&half), kernel.at(&nodes).gram());
        for (j, column) in covariance.columns_mut().enumerate() {
            for (i, entry) in column.iter_mut().enumerate().skip(j) {
                *entry = (*entry - mixed[(i, j)] - mixed[(j, i)]) * volumes[i].sqrt() * volumes[j].sqrt();
            }
        }
        Some(Remainder { nodes, volumes, sides, cross, weights, covariance })
    }

    /// A bound on the L_q distance from a sum on the data's sites to any function that fits, for q ≤ 2.
    pub fn distance_bound(&self, centre: &KernelSum, metric: &Metric) -> Result<Option<f64>> {
        let Self { power, evidence, radius } = *self;
        let mut c = centre.weights.to_vec();
        if centre.centres != evidence.sites {
            c = vec![0.0; evidence.len()];
            for (site, weight) in centre.centres.functionals().zip(centre.weights.iter()) {
                let Some(row) = evidence.sites.find(&site) else { return Ok(None) };
                c[row] += weight;
            }
        }
        // The fit is a sum over the nodes of means, which this bound would take for the means themselves.
        if metric.exponent > 2.0 || centre.kernel != power.kernel || power.has_rules() {
            return Ok(None);
        }
        let system = self.system()?;
        let Some(Remainder { nodes, volumes, sides, cross, weights, covariance }) = self.remainder(&system, metric)
        else {
            return Ok(None);
        };

        let (own, exact) = (power.size_of(&evidence.sites, &c), Enclosure::exact);
        let spare = exact(radius) * exact(radius) + exact(own.norm) * exact(own.norm)
            - exact(2.0) * verify::combination(evidence, &c, own);
        let spare = above(spare.high.max(0.0).sqrt(), 1).min(above(radius + own.norm, 1));
        // How far the fit's computed values may be from those of the sum that exactly annuls the trend.
        let fuzz = centre.norm_and_rounding().1
            + own.repair
                * power.kernel.largest(
                    &[metric.domain.sides(), &evidence.sites.extent()]
                        .into_iter()
                        .fold(vec![[f64::INFINITY, f64::NEG_INFINITY]; sides.len()], |hull, other| {
                            hull.iter().zip(other).map(|(a, b)| [a[0].min(b[0]), a[1].max(b[1])]).collect()
                        }),
                );
        let misfits = evidence.with_values(evidence.errors_of(&centre.values(&evidence.sites)));

        let length = if let Law::Together(length) = evidence.law { length } else { (evidence.len() as f64).sqrt() };
        let functionals =
            Functionals::new(system.translates.gram(), power.monomials.at(&evidence.sites), evidence.len());
        let misses = power.misses(&functionals, &nodes, &cross, &weights);
        // What passes through the weights: with the worst noise for each node, and with no noise.
        let (mut carried, mut quiet, mut padding) = (0.0, 0.0, 0.0_f64);
        for (j, (weights, miss)) in weights.columns().zip(misses).enumerate() {
            let blur = 2.0 * fuzz * (1.0 + rounding::sum_of_sizes(weights));
            let rest = miss.repair * (misfits.largest_value + length * misfits.largest_level) + blur;
            carried += volumes[j] * (verify::combination(&misfits, weights, miss).magnitude() + blur).powi(2);
            quiet += volumes[j] * (rounding::dot(weights, &misfits.values).magnitude() + rest).powi(2);
            padding = padding.max(miss.norm * miss.norm - covariance[(j, j)] / volumes[j]);
        }
        // A mix of the nodes with unit length has weights no larger than the root of the volume times the largest.
        let volume: f64 = volumes.iter().sum();
        let top = top_eigenvalue_above(&covariance) + 8.0 * padding * volume;
        let between = power.kernel.lattice_error(&sides).min(power.kernel.modulus(sides.into_iter()) * volume.sqrt());
        let together = quiet.sqrt() + length * noise_gain(&weights, &volumes, &evidence.levels);
        let bound = spare * (top.sqrt() + between) + carried.sqrt().min(together);
        Ok(Some(above(bound * volume.powf(metric.exponent.recip() - 0.5), 4 * volumes.len())))
    }

    pub fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        let find = |evidence: &Evidence, radius: f64| {
            Ok(Ball { evidence, radius, ..*self }.extremes(metric)?.map(|pair| pair.map(Function::Kernel)))
        };
        let mut pair = proved_pair(self.evidence, self.radius, find, |misses| self.correction(misses, metric))?;
        // All of that takes the nodes of a mean for the mean itself.
        let proved = pair.iter_mut().flatten().filter(|witness| self.power.has_rules() && witness.fit != Fit::Unproved);
        proved.for_each(|witness| witness.fit = Fit::Unchecked);
        Ok(pair)
    }

    /// The kernel's own interpolant of some misses e has a norm of at most ‖e‖/√λmin, and no value larger than its norm.
    fn correction(&self, misses: &Evidence, metric: &Metric) -> Option<Correction> {
        let (Self { power, .. }, kernel, count) = (self, &self.power.kernel, misses.len());
        if kernel.profile == Profile::ThinPlate {
            let found = bumps::correction(&Class::ThinPlate, metric.domain, misses)?;
            return Some(Correction { norm: found.norm * kernel.norm_factor(), ..found });
        }
        let least = least_eigenvalue_below(kernel.at(&misses.sites).gram()) - count as f64 * power.padding(count);
        let norm = above(rounding::length(misses.levels.iter().copied()) / least.max(0.0).sqrt(), 4);
        Some(Correction { norm, size: norm })
    }

    /// The function of least distance to t·φ that fits is extreme along φ, among those of its own norm. So each witness
    /// searches for the t at which that norm is the radius.
    fn extremes(&self, metric: &Metric) -> Result<Option<[KernelSum; 2]>> {
        let (Self { power, evidence, radius }, system) = (*self, self.system()?);
        let (probes, pulls, weights) =
            match (metric.exponent <= PEAKED).then(|| self.remainder(&system, metric)).flatten() {
                Some(Remainder { nodes, volumes, weights, covariance, .. }) => {
                    let pulls = Vec::from_iter(
                        top_eigenvector(&covariance).1.iter().zip(&volumes).map(|(u, volume)| u * volume.sqrt()),
                    );
                    (nodes, pulls, weights)
                }
                None => {
                    let site = Sites::from_flat(metric.widest.len(), metric.widest.to_vec());
                    (site.clone(), vec![1.0], system.weights(&site, system.translates.cross(&site)))
                }
            };
        let centres = evidence.sites.joined(&probes);
        let nearest = |values: Vec<f64>| -> Result<(KernelSum, bool)> {
            let (sum, fits) = match evidence.is_exact() {
                true => (system.fit(&values), true),
                false => Least::new(&power.kernel, &evidence.with_values(values), self.ridge(), Monitor::default())
                    .map(|least| (least.sum, least.fits))?,
            };
            Ok((
                KernelSum {
                    centres: centres.clone(),
                    weights: sum.weights.iter().copied().chain(vec![0.0; pulls.len()]).collect(),
                    ..sum
                },
                fits,
            ))
        };
        let (base, fits) = nearest(evidence.values.to_vec())?;
        let spare = radius * radius - base.inner(&base);
        if !fits || spare.is_nan() || spare < 0.0 {
            return Ok(None);
        }
        let balance = weights.times(&Matrix::from_column(&pulls));
        let direction = KernelSum {
            weights: balance.column(0).iter().map(|a| -a).chain(pulls.iter().copied()).collect(),
            ..base.plus(-1.0, &base)
        };
        let at_sites = direction.values(&evidence.sites);
        let pair = parallel::map([-1.0, 1.0], |side| {
            let (mut logarithm, mut last, mut far) =
                ((spare / direction.inner(&direction).max(1e-300)).ln() / 2.0, None::<(f64, f64)>, base.clone());
            for _ in 0..10 {
                let t = side * logarithm.exp();
                let (rest, fits) =
                    nearest(evidence.values.iter().zip(&at_sites).map(|(value, moved)| value - t * moved).collect())?;
                if !fits {
                    break;
                }
                far = rest.plus(t, &direction);
                let lacking = (spare / (far.inner(&far) - radius * radius + spare).max(1e-9 * spare)).ln() + 0.01;
                if lacking.is_nan() || lacking.abs() <= 0.01 {
                    break;
                }
                let slope = last.map_or(2.0, |(before, was)| ((was - lacking) / (logarithm - before)).clamp(0.3, 4.0));
                last = Some((logarithm, lacking));
                logarithm += (lacking / slope).clamp(-3.0, 3.0);
            }
            let margins = [1e-9, 1e-6, 1e-4, 1e-2, 0.1].into_iter();
            Ok(margins
                .map(|margin| base.toward(&far, radius * (1.0 - margin)).pruned())
                .find(|sum| sum.norm_and_rounding().0 <= radius))
        });
        Ok(pair.into_iter().collect::<Result<Option<Vec<_>>>>()?.and_then(|pair| pair.try_into().ok()))
    }
}

/// A bound on the trapezoid norm of what errors carry through the weights, if errors over levels have the length 1.
fn noise_gain(weights: &Matrix, volumes: &[f64], levels: &[f64]) -> f64 {
    let unit = largest(levels);
    if unit == 0.0 {
        return 0.0;
    }
    let entry = |row: usize, node: usize| levels[row] / unit * weights[(row, node)] * volumes[node].sqrt();
    let gain = match levels.len() < volumes.len() {
        true => Matrix::from_fn(volumes.len(), levels.len(), |node, row| entry(row, node)),
        false => Matrix::from_fn(levels.len(), volumes.len(), entry),
    };
    let square = gain.transposed_times(&gain);
    let trace: f64 = (0..square.width()).map(|j| square[(j, j)]).sum();
    unit * (top_eigenvalue_above(&square) + 2.0 * UNIT * (gain.height() + 16) as f64 * trace).sqrt()
}

/// The power method, from a start that leans towards the largest variance.
fn top_eigenvector(matrix: &Matrix) -> (f64, Vec<f64>) {
    let diagonal = Vec::from_iter((0..matrix.height()).map(|i| matrix[(i, i)].max(0.0)));
    let (top, mut value) = (largest(&diagonal).max(f64::MIN_POSITIVE), 0.0);
    let mut vector = Vec::from_iter(diagonal.iter().map(|entry| (entry / top).powi(2) + 1e-6));
    for _ in 0..80 {
        let image =
            Vec::from_iter(matrix.symmetric_times(&Matrix::from_column(&vector)).column(0).iter().map(|x| x / top));
        value = dot(&image, &image).sqrt().max(f64::MIN_POSITIVE);
        vector = image.iter().map(|x| x / value).collect();
    }
    (value * top, vector)
}

/// If μ·I − C has a Cholesky factor in floating point, no eigenvalue of C exceeds μ by more than its backward error.
fn top_eigenvalue_above(matrix: &Matrix) -> f64 {
    let (estimate, size) = (top_eigenvector(matrix).0, matrix.height());
    let is_above = |&limit: &f64| {
        Cholesky::new(Matrix::from_fn(size, size, |i, j| f64::from(i == j) * limit - matrix[(i, j)])).is_some()
    };
    let limit = [1.01, 1.1, 2.0, 16.0].map(|factor| factor * estimate).into_iter().find(is_above);
    limit.map_or(f64::INFINITY, |limit| limit * (1.0 + 8.0 * UNIT * ((size + 2) as f64).powi(2)))
}

/// A number μ at which C − μ·I has a Cholesky factor in floating point, near the largest; or 0. Inverse iteration finds it.
fn least_eigenvalue_below(mut matrix: Matrix) -> f64 {
    let Some(factor) = Cholesky::new(matrix.clone()) else { return 0.0 };
    let (mut vector, mut growth) = (Matrix::from_fn(matrix.height(), 1, |i, _| ((i * i) as f64 + 0.5).sin()), 1.0);
    for _ in 0..20 {
        factor.solve(&mut vector);
        growth = dot(vector.column(0), vector.column(0)).sqrt();
        vector.column_mut(0).iter_mut().for_each(|x| *x /= growth);
    }
    drop(factor);
    let shift = 0.5 / growth;
    (0..matrix.height()).for_each(|i| matrix[(i, i)] -= shift);
    if shift > 0.0 && Cholesky::new(matrix).is_some() { shift } else { 0.0 }
}
