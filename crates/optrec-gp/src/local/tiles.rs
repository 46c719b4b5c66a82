//! Kriging of many sites as a partition of unity over tiles, and its leave-one-out errors.

use std::sync::atomic::{AtomicUsize, Ordering};

use optrec_core::function::Function;
use optrec_core::function::quartic::Quartic;
use optrec_core::function::tiled::Tiled;
use optrec_core::kernel::Profile;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::parallel;
use optrec_core::spatial::cover::Share;
use optrec_core::{Monitor, Result};

use super::inducing::{self, LowRank};
use super::layout::{Enclosed, Layout};
use super::plate::Correction;
use super::{Indexed, by_dimension};
use crate::Process;

/// Measured: the sites in a tile at which a rough kernel's interpolant is as accurate as the dense one.
const SIZE: [usize; 4] = [32, 200, 450, 700];
/// Measured: the same for a thin plate in the plane with a [`Correction`], and the operations that any such fit may take.
const CORRECTED_SIZE: f64 = 80.0;
const CORRECTED_WORK: f64 = 5e8;
/// The most sites in a tile. Derived: its factor then takes 23 MB on each thread.
const LARGEST: usize = 2400;
/// Budgets of operations, which trade time against accuracy: for each row where larger tiles help, for any fit, and at
/// most.
const WORK_PER_ROW: [f64; 4] = [2e2, 2e5, 1e6, 4e6];
const FREE_WORK: [f64; 4] = [1e7, 2e9, 2e10, 1e11];
const MOST_WORK: f64 = 3e11;
/// About how many tiles a site lies in. It only turns a budget into a size.
const OVERLAP: [f64; 4] = [1.5, 2.5, 4.0, 3.0];
/// Tiles that are tried first, to see what they add to a base. More judge that better, but are fitted twice.
const TRIALS: usize = 8;
/// Tiles that are fitted before their results are stored. More keep the threads busy, and take more memory.
const BATCH: usize = 1024;

pub struct Tiling<'a> {
    pub process: &'a Process,
    /// The sites, or their bins.
    pub support: &'a Indexed,
    /// The sites before they were pooled in bins.
    pub rows: usize,
    pub seed: u64,
    pub monitor: Monitor<'a>,
}

/// A fit, and its error at each site that was left out in turn: NaN where the others do not determine the trend.
pub struct Fitted<F = Function> {
    pub function: F,
    pub errors: Vec<f64>,
}

/// One tile's fit, and its errors at the members that were left out in turn.
struct Solved {
    members: Vec<usize>,
    sum: KernelSum,
    quartic: Quartic,
    errors: Vec<f64>,
}

impl Solved {
    /// `precision` is that of a member given the others, and 0 if the trend needs it.
    fn new(
        members: Vec<usize>,
        sum: KernelSum,
        quartic: Quartic,
        left_out: &[usize],
        precision: impl Fn(usize) -> f64,
    ) -> Self {
        let error = |site: &usize| {
            let place = members.iter().position(|member| member == site)?;
            Some(precision(place)).filter(|&precision| precision > 0.0).map(|precision| sum.weights[place] / precision)
        };
        Self { errors: left_out.iter().map(|site| error(site).unwrap_or(f64::NAN)).collect(), members, sum, quartic }
    }
}

impl Tiling<'_> {
    /// The sites `checked` are left out in turn. They are in order.
    pub fn fit(&self, checked: &[usize]) -> Result<Fitted> {
        let Indexed { data, neighbourhoods, .. } = self.support;
        let (size, needs_base) = self.plan()?;
        let layout = Layout::new(&data.sites, neighbourhoods, size);
        if !needs_base || layout.cover.count() == 1 {
            let Fitted { function: tiled, errors } = self.tiles(layout, &data.means, checked)?;
            let is_one = tiled.cover.count() == 1;
            let function = if is_one { Function::Kernel(tiled.sum(0)) } else { Function::Tiled(tiled.into()) };
            return Ok(Fitted { function, errors });
        }
        let LowRank { sum: base, leverages } = inducing::fit(self.process, data, checked, self.seed, self.monitor)?;
        let fitted = base.values(&data.sites);
        let misfits = Vec::from_iter(data.means.iter().zip(fitted).map(|(value, fitted)| value - fitted));
        let share = if self.process.ridge == 0.0 { 1.0 } else { self.shrinkage(&layout, &misfits)? };
        let (function, errors) = if share == 0.0 {
            (Function::Kernel(base), vec![0.0; checked.len()])
        } else {
            let rest = self.tiles(layout, &Vec::from_iter(misfits.iter().map(|misfit| share * misfit)), checked)?;
            (Function::Tiled(Tiled { base: Some(base), ..rest.function }.into()), rest.errors)
        };
        let error = |k: usize| ((1.0 - share) * misfits[checked[k]] + errors[k]) / (1.0 - leverages[k]).max(0.01);
        Ok(Fitted { function, errors: (0..checked.len()).map(error).collect() })
    }

    /// The size of a tile, and whether that is too small to see all that matters at a site.
    fn plan(&self) -> Result<(usize, bool)> {
        let dimension = self.support.data.sites.dimension();
        let size_for = |work: f64| {
            (3.0 * work.min(MOST_WORK) / by_dimension(dimension, OVERLAP) / self.support.data.len() as f64).sqrt()
        };
        if self.is_corrected() {
            return Ok((size_for(CORRECTED_WORK).max(CORRECTED_SIZE) as usize, false));
        }
        let is_rough = self.process.kernel.radial().screens_strongly();
        let least = by_dimension(dimension, SIZE) as f64;
        let wanted = least * if is_rough { 1.0 } else { 2.0 } / self.leverage()?;
        let afforded = size_for(by_dimension(dimension, WORK_PER_ROW) * self.rows.max(50_000) as f64);
        let size = wanted.min(afforded).max(size_for(by_dimension(dimension, FREE_WORK))).clamp(least, LARGEST as f64);
        Ok((
            size as usize,
            self.process.kernel.covariance().has_cycles()
                || dimension > 3
                || (dimension == 3 && self.process.ridge > 0.0 && wanted > 10.0 * size),
        ))
    }

    /// Whether tiles get a [`Correction`] where their sites allow it.
    fn is_corrected(&self) -> bool {
        self.process.kernel.profile == Profile::ThinPlate
            && self.process.kernel.lengths.len() == 2
            && self.process.ridge == 0.0
    }

    /// The weight of a typical site's own value in the fit there. The fit draws on about one over that many sites.
    fn leverage(&self) -> Result<f64> {
        const PROBES: usize = 16;
        let Indexed { data, neighbourhoods, .. } = self.support;
        let probes = parallel::map(0..if self.process.ridge > 0.0 { PROBES } else { 0 }, |probe| {
            let site = neighbourhoods.tree.order()[(2 * probe + 1) * data.len() / (2 * PROBES)];
            let members = neighbourhoods.tree.nearest(data.sites.get(site), 100);
            Ok(self.process.ridge * data.variance(site) * self.support.patch(self.process, &members)?.precision(0))
        });
        Ok((1.0 - probes.into_iter().sum::<Result<f64>>()? / PROBES as f64).max(1e-3))
    }

    /// How much of what tiles make of a base's misfits is more than noise: the slope of the misfits against their
    /// predictions by tiles that leave them out.
    fn shrinkage(&self, layout: &Layout, misfits: &[f64]) -> Result<f64> {
        let count = layout.cover.count();
        let trials = parallel::map((0..count).step_by(count.div_ceil(TRIALS)), |tile| {
            self.monitor.report("trying tiles", 0, None)?;
            let members = layout.members(tile, false);
            let left_out = Vec::from_iter(members.iter().copied().step_by(2));
            Ok((self.solve(members, misfits, &left_out)?.errors, left_out))
        });
        let (mut along, mut square, mut scatter) = (0.0, 0.0, 0.0);
        for trial in trials {
            let (errors, members) = trial?;
            for (i, error) in members.into_iter().zip(errors).filter(|(_, error)| error.is_finite()) {
                let (weight, predicted) = (self.support.data.variance(i).recip(), misfits[i] - error);
                along += weight * predicted * misfits[i];
                square += weight * predicted * predicted;
                scatter += (weight * predicted * misfits[i]).powi(2);
            }
        }
        Ok(match along / square {
            _ if along <= 3.0 * scatter.sqrt() => 0.0,
            0.8.. => 1.0,
            share => share,
        })
    }

    fn tiles(&self, layout: Layout, values: &[f64], checked: &[usize]) -> Result<Fitted<Tiled>> {
        let (sites, count, done) = (&self.support.data.sites, layout.cover.count(), AtomicUsize::new(0));
        let shares = layout.cover.shares(&sites.select(checked.iter().copied()));
        let shares_of = |tile: usize| -> &[Share] {
            &shares
                [shares.partition_point(|share| share.tile < tile)..shares.partition_point(|share| share.tile <= tile)]
        };
        let (mut members, mut weights, mut starts, mut polynomials) = (Vec::new(), Vec::new(), vec![0.0], Vec::new());
        let (mut quartics, mut errors) = (Vec::new(), vec![0.0; checked.len()]);
        for batch in parallel::ranges(count, BATCH) {
            let solved = parallel::map(batch.clone(), |tile| {
                self.monitor.report("fitting tiles", done.fetch_add(1, Ordering::Relaxed), Some(count))?;
                let left_out = Vec::from_iter(shares_of(tile).iter().map(|share| checked[share.site]));
                let cube = self.is_corrected().then(|| layout.enclosed(tile)).flatten();
                let corrected = cube.and_then(|cube| self.solve_corrected(cube, values, &left_out));
                corrected.map_or_else(|| self.solve(layout.members(tile, self.is_corrected()), values, &left_out), Ok)
            });
            for (tile, solved) in batch.zip(solved) {
                let Solved { members: own, sum, quartic, errors: own_errors } = solved?;
                let KernelSum { weights: own_weights, polynomial, .. } = sum;
                members.extend(own.into_iter().map(|i| i as f64));
                weights.extend_from_slice(&own_weights);
                starts.push(members.len() as f64);
                quartics.extend(quartic.numbers().filter(|_| self.is_corrected()));
                polynomials.extend([polynomial.constant].into_iter().chain(polynomial.origin).chain(polynomial.slopes));
                for (share, error) in shares_of(tile).iter().zip(own_errors) {
                    errors[share.site] += share.weight * error;
                }
            }
        }
        let [members, weights, starts, polynomials, quartics] =
            [members, weights, starts, polynomials, quartics].map(Into::into);
        let (kernel, centres) = (self.process.kernel.clone(), sites.clone());
        let (base, cover) = (None, layout.cover);
        let function = Tiled { kernel, base, cover, centres, members, weights, starts, polynomials, quartics };
        Ok(Fitted { function, errors })
    }

    fn solve(&self, members: Vec<usize>, values: &[f64], left_out: &[usize]) -> Result<Solved> {
        let patch = self.support.patch(self.process, &members)?;
        let own = Vec::from_iter(members.iter().map(|&i| values[i]));
        let sum = patch.fit(&own, self.support.data.sites.select(members.iter().copied()));
        Ok(Solved::new(members, sum, Quartic::NONE, left_out, |place| patch.precision(place)))
    }

    /// The same with a quartic on a box, if the members settle one.
    fn solve_corrected(
        &self,
        Enclosed { sides, members }: Enclosed,
        values: &[f64],
        left_out: &[usize],
    ) -> Option<Solved> {
        let (patch, sites) =
            (self.support.patch(self.process, &members).ok()?, self.support.data.sites.select(members.iter().copied()));
        let (correction, mut own) =
            (Correction::new(&patch, &sites, &sides)?, Vec::from_iter(members.iter().map(|&i| values[i])));
        let quartic = correction.take_from(&mut own);
        Some(Solved::new(members, patch.fit(&own, sites), quartic, left_out, |place| correction.precision(place)))
    }
}
