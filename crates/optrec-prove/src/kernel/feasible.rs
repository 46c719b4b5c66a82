//! The set of functions within the radius that fit the data: a bound on its longest axis in L₂, and witnesses along it.
//!
//! Let e be the difference of a function that fits from the fitted one, and ρ a bound on its norm. Kriging weights A
//! leave of e's values on a grid a residual whose covariance C is known, so that their trapezoid norm is at most
//! ρ·√λmax(C) plus what the misfit and the noise carry through A. Between the nodes, e lies near its interpolant.

use optrec_core::data::Sites;
use optrec_core::function::{Function, Within};
use optrec_core::kernel::Profile;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{self, Enclosure, UNIT, above};
use optrec_core::numeric::simd::largest;
use optrec_core::spatial::grid;
use optrec_core::spec::Class;
use optrec_core::{Monitor, Result};
use optrec_dense::Matrix;
use optrec_gp::dense::System;

use super::eigenvalues::{least_eigenvalue_below, top_eigenvalue_above, top_eigenvector};
use super::least::Least;
use super::power::{Functionals, PowerFunction};
use super::residuals::Residuals;
use crate::evidence::{Evidence, Law};
use crate::prover::Metric;
use crate::witness::{Correction, Fit, Witness, proved_pair};
use crate::{bumps, verify};

/// The nodes of the grid. More of them tighten the bound, and factoring their covariance costs their cube.
const NODES: f64 = 1800.0;
/// Past this q, one peak is a better witness than the longest axis in L₂.
const PEAKED: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct FeasibleSet<'a> {
    pub power: &'a PowerFunction,
    pub evidence: &'a Evidence,
    /// In the kernel's own norm.
    pub radius: f64,
}

/// A grid over the domain. The covariance of its residuals is scaled by the roots of the nodes' volumes.
struct Grid {
    nodes: Sites,
    volumes: Vec<f64>,
    /// The sides of a cell, or none if only the nodes count.
    sides: Vec<f64>,
    residuals: Residuals,
}

impl FeasibleSet<'_> {
    pub fn within(&self, cell: &[[f64; 2]]) -> Within {
        Within::Near(above(self.radius * self.power.kernel.modulus(cell.iter().map(|[low, high]| high - low)), 1))
    }

    /// A ridge at which the noise and the radius weigh about the same.
    fn ridge(&self) -> f64 {
        (self.evidence.law.length() * self.evidence.typical_level() / self.radius).powi(2).min(1e6)
    }

    /// Grids whose squared norms add up to the metric's: one over the domain, or a measure's sites, dealt out in turn so that each
    /// grid is like all of them.
    fn grids(&self, system: &System, metric: &Metric) -> impl Iterator<Item = Grid> {
        let sides = metric.domain.sides();
        let has_cells = sides.len() <= 3 && sides.iter().all(|[low, high]| low < high);
        let count = metric.measure.map_or(has_cells.into(), |sites| sites.len().div_ceil(NODES as usize));
        (0..count).map(move |place| {
            let (nodes, volumes, sides) = match metric.measure {
                Some(sites) => {
                    let nodes = sites.select((place..sites.len()).step_by(count));
                    (nodes.clone(), vec![(sites.len() as f64).recip(); nodes.len()], Vec::new())
                }
                None => {
                    let spans =
                        sides.iter().zip(&self.power.kernel.lengths).map(|([low, high], length)| (high - low) / length);
                    let shape = grid::shape(&Vec::from_iter(spans), NODES);
                    let cuts =
                        Vec::from_iter(sides.iter().zip(shape).map(|(&side, cells)| grid::exact_cuts(side, cells)));
                    let rule = grid::product(&Vec::from_iter(cuts.iter().map(|cuts| grid::trapezoid(cuts))));
                    (rule.sites, rule.volumes, cuts.iter().map(|cuts| cuts[1] - cuts[0]).collect())
                }
            };
            let mut residuals = Residuals::new(system, &[], &nodes);
            for (column, own) in residuals.covariance.columns_mut().zip(&volumes) {
                column.iter_mut().zip(&volumes).for_each(|(entry, other)| *entry = *entry * other.sqrt() * own.sqrt());
            }
            Grid { nodes, volumes, sides, residuals }
        })
    }

    /// A bound on the L_q distance from a sum on the data's sites to any function that fits, for q ≤ 2.
    pub fn distance_bound(&self, centre: &Function, metric: &Metric) -> Result<Option<f64>> {
        let Function::Kernel(centre) = centre else { return Ok(None) };
        let Self { power, evidence, .. } = *self;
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
        let system = power.system(evidence, self.ridge())?;
        let (bounds, volumes): (Vec<_>, Vec<_>) =
            self.grids(&system, metric).map(|grid| self.on_grid(centre, &c, &system, grid)).unzip();
        let volume = above(volumes.iter().sum(), volumes.len());
        Ok((!bounds.is_empty())
            .then(|| above(rounding::length(bounds.into_iter()) * volume.powf(metric.exponent.recip() - 0.5), 8)))
    }

    /// The same in L₂ on one grid, and its volume. `c` holds the sum's weight on each row.
    fn on_grid(
        &self,
        centre: &KernelSum,
        c: &[f64],
        system: &System,
        Grid { nodes, volumes, sides, residuals }: Grid,
    ) -> (f64, f64) {
        let (Self { power, evidence, radius }, Residuals { cross, weights, covariance }) = (*self, residuals);
        let (own, exact) = (power.size_of(&evidence.sites, c), Enclosure::exact);
        let spare = exact(radius) * exact(radius) + exact(own.norm) * exact(own.norm)
            - exact(2.0) * verify::combination(evidence, c, own);
        let spare = above(spare.high.max(0.0).sqrt(), 1).min(above(radius + own.norm, 1));
        // How far the fit's computed values may be from those of the sum that exactly annuls the trend.
        let value_error = centre.norm_and_rounding().rounding + own.repair * power.scale_with(&nodes.extent());
        let misfits = evidence.with_values(evidence.errors_of(&centre.values(&evidence.sites)));

        let length = if let Law::Together(length) = evidence.law { length } else { (evidence.len() as f64).sqrt() };
        let functionals = Functionals::at(power, &system.translates, &evidence.sites);
        let misses = power.misses(&functionals, &nodes, &cross, &weights);
        // What passes through the weights: with the worst noise for each node, and with no noise.
        let (mut carried, mut quiet, mut padding) = (0.0, 0.0, 0.0_f64);
        for (j, (weights, miss)) in weights.columns().zip(misses).enumerate() {
            let rounded = 2.0 * value_error * (1.0 + rounding::sum_of_sizes(weights));
            let rest = miss.repair * (misfits.largest_value + length * misfits.largest_level) + rounded;
            carried += volumes[j] * (verify::combination(&misfits, weights, miss).magnitude() + rounded).powi(2);
            quiet += volumes[j] * (rounding::dot(weights, &misfits.values).magnitude() + rest).powi(2);
            padding = padding.max(miss.norm * miss.norm - covariance[(j, j)] / volumes[j]);
        }
        // A mix of the nodes with unit length has weights no larger than the root of the volume times the largest.
        let volume: f64 = volumes.iter().sum();
        let top = top_eigenvalue_above(&covariance) + 8.0 * padding * volume;
        let between = if sides.is_empty() {
            0.0
        } else {
            power.kernel.lattice_error(&sides).min(power.kernel.modulus(sides.into_iter()) * volume.sqrt())
        };
        let together = quiet.sqrt() + length * noise_gain(&weights, &volumes, &evidence.levels);
        let bound = spare * (top.sqrt() + between) + carried.sqrt().min(together);
        (above(bound, 4 * volumes.len()), above(volume, volumes.len()))
    }

    pub fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        let find = |evidence: &Evidence, radius: f64| {
            Ok(FeasibleSet { evidence, radius, ..*self }.extremes(metric)?.map(|pair| pair.map(Function::Kernel)))
        };
        let mut pair = proved_pair(self.evidence, self.radius, find, |misses| self.correction(misses, metric))?;
        // The proof takes a mean's quadrature rule for the mean itself.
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
    /// searches, by the secant method, for the t at which that norm is the radius.
    fn extremes(&self, metric: &Metric) -> Result<Option<[KernelSum; 2]>> {
        let (Self { power, evidence, radius }, system) = (*self, self.power.system(self.evidence, self.ridge())?);
        let grid = (metric.exponent <= PEAKED).then(|| self.grids(&system, metric).next()).flatten();
        let (probes, pulls, weights) = match grid {
            Some(Grid { nodes, volumes, residuals, .. }) => {
                let axis = top_eigenvector(&residuals.covariance).1;
                (nodes, axis.iter().zip(&volumes).map(|(u, volume)| u * volume.sqrt()).collect(), residuals.weights)
            }
            None => {
                let site = Sites::from_flat(metric.widest.len(), metric.widest.to_vec());
                (site.clone(), vec![1.0], system.weights(&site, system.translates.cross(&site)))
            }
        };
        let centres = evidence.sites.joined(&probes);
        // The function of least norm that fits other values, as a sum over the sites and the probes.
        let nearest = |values: Vec<f64>| -> Result<Option<KernelSum>> {
            let sum = match evidence.is_exact() {
                true => system.fit(&values),
                false => {
                    match Least::new(&power.kernel, &evidence.with_values(values), self.ridge(), Monitor::default())? {
                        Least { sum, fits: true, .. } => sum,
                        _ => return Ok(None),
                    }
                }
            };
            let weights = sum.weights.iter().copied().chain(vec![0.0; pulls.len()]).collect();
            Ok(Some(KernelSum { centres: centres.clone(), weights, ..sum }))
        };
        let Some(base) = nearest(evidence.values.to_vec())? else { return Ok(None) };
        let spare = radius * radius - base.inner(&base);
        if spare.is_nan() || spare < 0.0 {
            return Ok(None);
        }
        let balance = weights.times(&Matrix::from_column(&pulls));
        let direction = KernelSum {
            weights: balance.column(0).iter().map(|a| -a).chain(pulls.iter().copied()).collect(),
            ..base.plus(-1.0, &base)
        };
        let at_sites = direction.values(&evidence.sites);
        let pair = parallel::try_map([-1.0, 1.0], |side| {
            let (mut logarithm, mut last, mut far) =
                ((spare / direction.inner(&direction).max(1e-300)).ln() / 2.0, None::<(f64, f64)>, base.clone());
            for _ in 0..10 {
                let t = side * logarithm.exp();
                let moved = evidence.values.iter().zip(&at_sites).map(|(value, moved)| value - t * moved);
                let Some(rest) = nearest(moved.collect())? else { break };
                far = rest.plus(t, &direction);
                let lacking = (spare / (far.inner(&far) - radius * radius + spare).max(1e-9 * spare)).ln() + 0.01;
                if lacking.is_nan() || lacking.abs() <= 0.01 {
                    break;
                }
                let slope = last.map_or(2.0, |(before, was)| ((was - lacking) / (logarithm - before)).clamp(0.3, 4.0));
                last = Some((logarithm, lacking));
                logarithm += (lacking / slope).clamp(-3.0, 3.0);
            }
            let inside = |margin: f64| base.toward(&far, radius * (1.0 - margin)).pruned();
            Ok([1e-9, 1e-6, 1e-4, 1e-2, 0.1].into_iter().map(inside).find(|sum| sum.norm_and_rounding().norm <= radius))
        })?;
        Ok(Vec::from_iter(pair.into_iter().flatten()).try_into().ok())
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
