//! The subset-of-regressors approximation: the best fit to all the sites among sums over a few inducing sites.
//!
//! With L the factor of the centres' kernel matrix, the functions L⁻¹k(·, c) are orthonormal, so this is a ridge
//! regression on those and on the trend. It takes 2·n·m² operations for m centres.

use optrec_core::data::Sites;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::rounding::UNIT;
use optrec_core::numeric::simd::{add_scaled, dot};
use optrec_core::numeric::{parallel, random};
use optrec_core::{Error, Monitor, Result};
use optrec_dense::{Cholesky, Matrix};

use crate::dense::{System, centred};
use crate::{Pooled, Process};

/// The operations that it may take, which set the number of centres between the next two. More centres fit finer
/// detail, at a cost that grows as their square.
const WORK: f64 = 3e11;
const FEWEST_CENTRES: usize = 600;
const MOST_CENTRES: usize = 2000;
/// Sites whose features are held at once. More make faster products, and take more memory.
const BLOCK: usize = 1024;
/// The parts that the normal equations are summed in, whatever the threads. Each holds a matrix of its own.
const STRIPES: usize = 4;

pub struct LowRank {
    pub sum: KernelSum,
    /// For each site that is checked, the weight that its own value has in the fit there.
    pub leverages: Vec<f64>,
}

/// The sites `checked` are in order, and none of them becomes a centre.
pub fn fit(
    Process { kernel, ridge, .. }: &Process,
    data: &Pooled,
    checked: &[usize],
    seed: u64,
    monitor: Monitor,
) -> Result<LowRank> {
    // Few centres span a cycle, and in few dimensions tiles see the rest.
    let most = if data.sites.dimension() < 3 { FEWEST_CENTRES } else { MOST_CENTRES };
    let count = ((WORK / 2.0 / data.len() as f64).sqrt() as usize).clamp(FEWEST_CENTRES, most);
    let centres =
        random::shuffled(data.len(), seed, "centres").into_iter().filter(|i| checked.binary_search(i).is_err());
    let system = System::new(kernel, &data.sites.select(centres.take(count)), |_| 0.0)?;
    let (count, size) = (system.sites.len(), system.sites.len() + system.projection.basis.width());
    let (centre, values) = centred(kernel.trend, &data.means);
    let root = |i: usize| data.variance(i).sqrt().recip();
    let features = |chosen: &[usize]| {
        let sites: Sites = data.sites.select(chosen.iter().copied());
        let whitened = system.whiten(&sites, system.translates.cross(&sites));
        let mut features = Matrix::zeros(size, chosen.len());
        for (j, column) in features.columns_mut().enumerate() {
            add_scaled(column, root(chosen[j]), whitened.cross.column(j));
            add_scaled(&mut column[count..], root(chosen[j]), whitened.trend.column(j));
        }
        features
    };
    let stripes = parallel::map(0..STRIPES, |stripe| {
        let (mut normal, mut side) = (Matrix::zeros(size, size), vec![0.0; size]);
        for block in parallel::ranges(data.len(), BLOCK).skip(stripe).step_by(STRIPES) {
            let done = (stripe * data.len() + block.start) / STRIPES;
            monitor.report("fitting the long range", done, Some(data.len()))?;
            let features = features(&Vec::from_iter(block.clone()));
            normal.add_outer(1.0, &features, &features);
            features.columns().zip(block).for_each(|(column, i)| add_scaled(&mut side, root(i) * values[i], column));
        }
        Ok((normal, side))
    });
    let (mut normal, mut side) = (Matrix::zeros(size, size), Matrix::zeros(size, 1));
    for stripe in stripes {
        let (part, part_side) = stripe?;
        normal.columns_mut().zip(part.columns()).for_each(|(sum, part)| add_scaled(sum, 1.0, part));
        add_scaled(side.column_mut(0), 1.0, &part_side);
    }
    let least = size as f64 * UNIT * (0..count).map(|i| normal[(i, i)]).sum::<f64>() + f64::MIN_POSITIVE;
    (0..count).for_each(|i| normal[(i, i)] += ridge + least);
    let factor = Cholesky::new(normal).ok_or(Error::Numerical("the normal equations have no Cholesky factor"))?;
    factor.solve(&mut side);

    let (mut weights, trend) = (Matrix::from_column(&side.column(0)[..count]), &side.column(0)[count..]);
    system.factor.solve_upper(&mut weights);
    system.projection.remove_trend(&mut weights);
    let weights = weights.column(0).to_vec();
    let polynomial = system.monomials.polynomial(&system.projection.trend_coefficients(&weights, trend), centre);
    let mut own = features(checked);
    factor.solve_lower(&mut own);
    let sum = KernelSum { kernel: kernel.clone(), centres: system.sites.clone(), weights: weights.into(), polynomial };
    Ok(LowRank { sum, leverages: own.columns().map(|column| dot(column, column)).collect() })
}
