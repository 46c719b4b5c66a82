//! Restricted maximum likelihood (REML) for a Gaussian process with covariance s²·K, where K = G + τ·D.
//!
//! With P the matrix that takes the data w to their coefficients α, and ν the degrees of freedom,
//!
//! ```text
//! −2·ln L = ν·ln s² + ln det K + wᵀPw/s²
//! ```
//!
//! up to a constant, the determinant being that of K on the contrasts. A parameter whose derivative of K is Kᵢ moves the
//! second term by tr(P·Kᵢ) and wᵀPw by −αᵀKᵢα. The matrix (Kᵢα)ᵀP(Kⱼα)/(2s²) is the average of the observed and the
//! expected information (Gilmour, Thompson and Cullis, 1995). It costs only n² for each parameter, and with it Newton's
//! method needs a handful of the n³ steps.

use optrec_core::Result;
use optrec_core::data::{Kind, Term};
use optrec_core::kernel::{Kernel, Translates, nodes};
use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::{LANES, add_lanes, add_scaled, dot, vectorised};
use optrec_dense::Matrix;

use super::hyperparameters::Hyperparameters;
use crate::Pooled;
use crate::dense::{System, centred_at};

/// The sums that the likelihood is made of. Those of independent blocks add up.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sums {
    pub freedom: f64,
    pub log_determinant: f64,
    /// wᵀPw.
    pub square: f64,
}

/// Their derivatives, by the logarithm of each length that is asked for and then of τ.
pub struct Derivatives {
    /// tr(P·Kᵢ).
    pub traces: Vec<f64>,
    /// αᵀKᵢα.
    pub squares: Vec<f64>,
    /// (Kᵢα)ᵀP(Kⱼα).
    pub products: Matrix,
}

/// What the derivatives of the kernel matrix give. A last place is left for the ridge.
pub struct KernelTerms {
    /// tr(P·Kᵢ).
    pub traces: Vec<f64>,
    /// Kᵢα, one in each column.
    pub directions: Matrix,
}

impl KernelTerms {
    /// The sum over stripes of the matrix's columns, each on a thread. `add(stripe, terms)` adds the part of one.
    pub fn summed(size: usize, count: usize, stripes: usize, add: impl Fn(usize, &mut Self) + Sync) -> Self {
        let mut parts = parallel::map(0..stripes, |stripe| {
            let mut terms = Self { traces: vec![0.0; count + 1], directions: Matrix::zeros(size, count + 1) };
            add(stripe, &mut terms);
            terms
        });
        let mut sum = parts.remove(0);
        for part in parts {
            add_scaled(&mut sum.traces, 1.0, &part.traces);
            sum.directions
                .columns_mut()
                .zip(part.directions.columns())
                .for_each(|(to, from)| add_scaled(to, 1.0, from));
        }
        sum
    }
}

impl Sums {
    pub fn plus(self, other: Self) -> Self {
        Self {
            freedom: self.freedom + other.freedom,
            log_determinant: self.log_determinant + other.log_determinant,
            square: self.square + other.square,
        }
    }
}

impl Derivatives {
    pub fn plus(mut self, other: Self) -> Self {
        add_scaled(&mut self.traces, 1.0, &other.traces);
        add_scaled(&mut self.squares, 1.0, &other.squares);
        self.products.columns_mut().zip(other.products.columns()).for_each(|(to, from)| add_scaled(to, 1.0, from));
        self
    }
}

/// One block of data, factored at one choice of the parameters.
pub struct Block<'a> {
    pub sums: Sums,
    data: &'a Pooled,
    system: System,
    coefficients: Vec<f64>,
    /// The sums that come from the scatter within sites.
    within: Sums,
}

impl<'a> Block<'a> {
    /// The values are divided by `unit`.
    pub fn new(kernel: &Kernel, ridge: f64, data: &'a Pooled, unit: f64) -> Result<Self> {
        let sites = data.sites.clone().with_spacing(nodes::spacing(&data.sites, coarse_budget));
        let system = System::new(kernel, &sites, |i| ridge * data.variance(i))?;
        let values = Vec::from_iter(centred_at(kernel.trend, &sites, &data.means).1.iter().map(|value| value / unit));
        let coefficients = system.coefficients(&values);
        let trend = (data.len() - system.freedom()) as f64 * system.projection.weight.ln();
        let between = Sums {
            freedom: system.freedom() as f64,
            log_determinant: system.factor.log_determinant() - trend,
            square: dot(&coefficients, &values).max(0.0),
        };
        let freedom = data.freedom() as f64;
        let square = (0..data.len()).map(|site| data.replicates(site).scatter / unit / unit).sum::<f64>() / ridge;
        let within = Sums { freedom, log_determinant: freedom * ridge.ln(), square };
        Ok(Self { sums: between.plus(within), data, system, coefficients, within })
    }

    /// `moving` is the part of the ridge that the last parameter scales, and `share` that part over the whole.
    pub fn derivatives(self, axes: &[Vec<usize>], moving: f64, share: f64) -> Derivatives {
        self.derivatives_by(moving, share, |translates, data, precision, alpha| match data.sites.are_points() {
            true => length_derivatives(translates, data, precision, alpha, axes),
            false => length_derivatives_of_kinds(translates, precision, alpha, axes),
        })
    }

    /// The same for the hyperparameters of a composite kernel, whose kernel in full at this point the block was made with.
    pub fn composite_derivatives(
        self,
        parameters: &Hyperparameters,
        point: &[f64],
        moving: f64,
        share: f64,
    ) -> Derivatives {
        self.derivatives_by(moving, share, |translates, data, precision, alpha| {
            let mapped = translates.mapped().expect("a kernel with hyperparameters is composite");
            parameters.derivatives(point, mapped, &data.sites, precision, alpha)
        })
    }

    fn derivatives_by(
        self,
        moving: f64,
        share: f64,
        of_kernel: impl Fn(&Translates, &Pooled, &Matrix, &[f64]) -> KernelTerms,
    ) -> Derivatives {
        let Self { data, system, coefficients, within, .. } = self;
        let (precision, translates) = system.into_precision();
        let KernelTerms { mut traces, mut directions } = of_kernel(&translates, data, &precision, &coefficients);
        let last = traces.len() - 1;
        for i in 0..data.len() {
            traces[last] += moving * data.variance(i) * precision[(i, i)];
            directions[(i, last)] = moving * data.variance(i) * coefficients[i];
        }
        let mut squares = Vec::from_iter(directions.columns().map(|direction| dot(direction, &coefficients)));
        let mut products = directions.transposed_times(&precision.symmetric_times(&directions));
        traces[last] += share * within.freedom;
        squares[last] += share * within.square;
        products[(last, last)] += share * share * within.square;
        Derivatives { traces, squares, products }
    }
}

/// Measured: so many nodes for some means find the same lengths as any more do.
fn coarse_budget(means: &[&Term]) -> usize {
    means.iter().map(|mean| if mean.kind == Kind::Line { 16 } else { 4 }).sum::<usize>().max(1024.min(32 * means.len()))
}

/// As [`length_derivatives`], for sites that are not all values.
fn length_derivatives_of_kinds(
    translates: &Translates,
    precision: &Matrix,
    alpha: &[f64],
    axes: &[Vec<usize>],
) -> KernelTerms {
    let (mut traces, mut directions) = (vec![0.0; axes.len() + 1], Matrix::zeros(alpha.len(), axes.len() + 1));
    for (place, &axis) in axes.iter().enumerate().flat_map(|(place, own)| own.iter().map(move |axis| (place, axis))) {
        let derivatives = translates.gram_of_functionals(Some(axis));
        let columns = derivatives.columns().zip(precision.columns()).enumerate();
        traces[place] +=
            columns.map(|(j, (own, other))| 2.0 * dot(&own[j..], &other[j..]) - own[j] * other[j]).sum::<f64>();
        add_scaled(
            directions.column_mut(place),
            1.0,
            derivatives.symmetric_times(&Matrix::from_column(alpha)).column(0),
        );
    }
    KernelTerms { traces, directions }
}

/// The terms of each length, in one pass over the lower triangle.
fn length_derivatives(
    translates: &Translates,
    data: &Pooled,
    precision: &Matrix,
    alpha: &[f64],
    axes: &[Vec<usize>],
) -> KernelTerms {
    let size = alpha.len();
    let stripes = if size > 500 { 8 } else { 1 };
    KernelTerms::summed(size, axes.len(), stripes, |stripe, KernelTerms { traces, directions }| {
        let (mut falls, mut distances) = (vec![0.0; size], vec![0.0; size]);
        for j in (stripe..if axes.is_empty() { 0 } else { size }).step_by(stripes) {
            let (site, first) = (data.sites.get(j), size.saturating_sub((size - j - 1).next_multiple_of(LANES)));
            translates.decays(site, first, &mut falls[first..]);
            falls[first..=j].fill(0.0);
            let column = Column { precision: &precision.column(j)[first..], alpha: &alpha[first..], own: alpha[j] };
            for ((own, trace), direction) in axes.iter().zip(&mut *traces).zip(directions.columns_mut()) {
                let ((centres, rate), x) = if let [axis] = own[..] {
                    (translates.axis(axis), site[axis])
                } else {
                    distances_along(translates, own, site, &mut distances[first..]);
                    ((&distances[..], 1.0), 0.0)
                };
                let (against_precision, against_alpha) = column.sweep(
                    [&falls[first..], &centres[first..]],
                    #[inline(always)]
                    move |[fall, centre]| fall * ((centre - x) * rate).powi(2),
                    &mut direction[first..],
                );
                *trace += 2.0 * against_precision;
                direction[j] += against_alpha;
            }
        }
    })
}

/// The scaled distances from a site to the last centres, along some axes alone.
fn distances_along(translates: &Translates, axes: &[usize], site: &[f64], distances: &mut [f64]) {
    distances.fill(0.0);
    vectorised!({
        for &axis in axes {
            let ((centres, rate), x) = (translates.axis(axis), site[axis]);
            let centres = &centres[centres.len() - distances.len()..];
            for (square, centre) in distances.iter_mut().zip(centres) {
                *square += ((centre - x) * rate).powi(2);
            }
        }
        distances.iter_mut().for_each(|square| *square = square.sqrt());
    });
}

/// The lower part of one column.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub precision: &'a [f64],
    pub alpha: &'a [f64],
    /// The coefficient of the column's own site.
    pub own: f64,
}

impl Column<'_> {
    /// Forms this column of Kᵢ from the entries of some lists, adds `own` times it to `direction`, and returns its products with P and with α.
    pub fn sweep<const N: usize>(
        &self,
        lists: [&[f64]; N],
        formula: impl Fn([f64; N]) -> f64 + Copy,
        direction: &mut [f64],
    ) -> (f64, f64) {
        vectorised!({
            // Copies of their own are known not to change, and stay in registers.
            let (Self { precision, alpha, own }, lists, formula) = (*self, lists, formula);
            let (mut traces, mut sums) = ([0.0; LANES], [0.0; LANES]);
            let (whole, rest) = direction.as_chunks_mut::<LANES>();
            let (done, mut numbers) = (whole.len() * LANES, [0.0; N]);
            let mut chunks: [&[[f64; LANES]]; N] = [&[]; N];
            for k in 0..N {
                chunks[k] = &lists[k].as_chunks().0[..whole.len()];
            }
            let weights = precision.as_chunks::<LANES>().0.iter().zip(alpha.as_chunks::<LANES>().0);
            for (chunk, (direction, (precision, alpha))) in whole.iter_mut().zip(weights).enumerate() {
                let (mut updated, mut parts) = (*direction, [[0.0; LANES]; N]);
                for k in 0..N {
                    parts[k] = chunks[k][chunk];
                }
                for lane in 0..LANES {
                    for k in 0..N {
                        numbers[k] = parts[k][lane];
                    }
                    let entry = formula(numbers);
                    traces[lane] = entry.mul_add(precision[lane], traces[lane]);
                    sums[lane] = entry.mul_add(alpha[lane], sums[lane]);
                    updated[lane] = entry.mul_add(own, updated[lane]);
                }
                *direction = updated;
            }
            let (mut trace, mut sum) = (add_lanes(traces), add_lanes(sums));
            for (i, direction) in (done..).zip(rest) {
                let entry = formula(lists.map(|list| list[i]));
                trace += entry * precision[i];
                sum += entry * alpha[i];
                *direction += entry * own;
            }
            (trace, sum)
        })
    }
}

#[cfg(test)]
mod tests {
    use optrec_core::data::{Samples, Sites};
    use optrec_core::kernel::Profile;
    use optrec_core::spec::{Smoothness, Trend};

    use super::*;

    #[test]
    fn derivatives_match_differences() {
        let coordinates = Vec::from_iter((0..120).map(|k| (f64::from((k % 100) * (k % 100)) * 0.137).fract()));
        let values = Vec::from_iter((0..60).map(|k| f64::from(k).cos()));
        let data = Pooled::new(&Samples::new(Sites::from_flat(2, coordinates), values).unwrap());
        for nu in Smoothness::ALL {
            let block = |x: [f64; 3]| {
                let kernel = Kernel::new(Profile::Matern(nu), vec![x[0].exp(), x[1].exp()], Trend::Linear);
                Block::new(&kernel, x[2].exp(), &data, 2.0).unwrap()
            };
            let at = [-1.0, -0.5, -2.0];
            let derivatives = block(at).derivatives(&[vec![0], vec![1]], at[2].exp(), 1.0);
            for k in 0..3 {
                let [up, down] =
                    [1e-5, -1e-5].map(|step| block(std::array::from_fn(|i| at[i] + f64::from(i == k) * step)).sums);
                assert!(((up.log_determinant - down.log_determinant) / 2e-5 - derivatives.traces[k]).abs() < 1e-6);
                assert!(((up.square - down.square) / 2e-5 + derivatives.squares[k]).abs() < 1e-6);
            }
        }
    }
}
