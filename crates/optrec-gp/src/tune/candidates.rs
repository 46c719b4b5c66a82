//! The composite kernels that are worth trying, each tuned on a few blocks of the data from where a plain one ended.

use optrec_core::data::Sites;
use optrec_core::kernel::composite::Composite;
use optrec_core::kernel::radial::Radial;
use optrec_core::kernel::{Kernel, Profile};
use optrec_core::numeric::newton::Goal;
use optrec_core::numeric::parallel;
use optrec_core::numeric::periodogram::{MOST_RESOLVED, periods};
use optrec_core::numeric::statistics::{mean, sorted};
use optrec_core::spatial::pairs::patterned_pair;
use optrec_core::spec::{Component, Covariance, Form, Smoothness, Trend};
use optrec_core::{Error, Monitor, Result};

use super::hyperparameters::Hyperparameters;
use super::{Tuned, spreads};
use crate::dense::System;
use crate::{Pooled, Process};

/// A candidate needs this many rows for each of its parameters. With fewer, more are tried, and more win by chance.
const ROWS_PER_PARAMETER: usize = 6;
/// The most coordinates for a product, for shears and, labels aside, for a search for cycles along each, and the most sites of that search. They
/// limit the time: a product has two parameters for each coordinate, shears one for each pair, and the search solves a
/// system for each.
const MOST_FACTORS: usize = 24;
const MOST_SHEARED: usize = 8;
const MOST_CYCLIC: usize = 8;
const CYCLE_SITES: usize = 800;
/// The most that the spreads of a map's two inputs differ by.
const MAP_RATIO: f64 = 4.0;
/// An input whose length is below this share of its spread is no covariate of a smooth trend.
const QUICK: f64 = 0.2;
/// Derived: a period is the best of thousands, which gains about the logarithm of their number by chance.
const CYCLE_PRICE: f64 = 8.0;
/// Measured: a composite kernel makes tiles two or three times as slow, and pays if it gains this for each row.
const TILE_GAIN: f64 = 0.012;

pub struct Candidates<'a> {
    plain: &'a Tuned,
    nu: Smoothness,
    frame: Vec<[f64; 2]>,
    spreads: Vec<f64>,
    /// The warp of each axis that would take the mean of the data half way to the middle; none for an axis of two values.
    warps: Vec<Option<f64>>,
    /// If their sites have one more coordinate than the frame, it is the group.
    blocks: &'a [Pooled],
    monitor: Monitor<'a>,
}

impl Tuned {
    /// Its cost with Akaike's penalty, for what its parameters are likely to have gained by chance. Less is better.
    pub fn criterion(&self) -> f64 {
        self.cost + 0.5 * self.settled + CYCLE_PRICE * self.cycles() as f64
    }

    fn cycles(&self) -> usize {
        self.process.kernel.covariance().components.iter().filter(|one| matches!(one.form, Form::Cycle { .. })).count()
    }
}

impl<'a> Candidates<'a> {
    pub fn new(plain: &'a Tuned, data: &Pooled, blocks: &'a [Pooled], monitor: Monitor<'a>) -> Self {
        let (frame, some) =
            (data.sites.extent(), data.sites.select((0..data.len()).step_by(data.len().div_ceil(5000))));
        let warp = |(axis, &[low, high]): (usize, &[f64; 2])| {
            let mean = mean(some.axis(axis).map(|x| (x - low) / (high - low)));
            some.axis(axis).any(|x| low < x && x < high).then(|| ((1.0 - mean) / mean).ln().clamp(-6.0, 6.0))
        };
        let (warps, nu) =
            (frame.iter().enumerate().map(warp).collect(), plain.process.kernel.covariance().components[0].nu);
        Self { plain, nu, spreads: spreads(&some), warps, frame, blocks, monitor }
    }

    fn axes(&self) -> usize {
        self.spreads.iter().filter(|&&spread| spread > 0.0).count()
    }

    /// The axes with more than two values.
    fn graded_axes(&self) -> Vec<usize> {
        (0..self.frame.len()).filter(|&axis| self.warps[axis].is_some()).collect()
    }

    fn has_groups(&self) -> bool {
        self.blocks.first().is_some_and(|block| block.sites.dimension() > self.frame.len())
    }

    /// A Matérn kernel with the plain one's lengths times a factor. Under groups, those may be short only to fit each.
    fn radial(&self, share: f64, nu: Smoothness, factor: f64) -> Component {
        let least = if self.has_groups() { 1.0 } else { 0.0 };
        let plain = &self.plain.process.kernel.lengths;
        let lengths = plain.iter().zip(&self.spreads).map(|(length, spread)| length.max(least * spread));
        Component::radial(share, nu, lengths.map(|length| length * factor * self.stretch(nu)).collect())
    }

    /// What the plain kernel's lengths are multiplied by to give the same correlation nearby under another smoothness.
    fn stretch(&self, nu: Smoothness) -> f64 {
        Radial::matern(nu).equivalent_length() / Radial::matern(self.nu).equivalent_length()
    }

    fn sheared(&self, component: Component) -> Component {
        let shears = vec![0.0; self.frame.len() * (self.frame.len() - 1) / 2];
        Component { form: Form::Radial { shears }, ..component }
    }

    fn smooth_product(&self) -> Covariance {
        let nu = if self.nu == Smoothness::Infinite { Smoothness::FiveHalves } else { Smoothness::ThreeHalves };
        let length = |&spread: &f64| if spread > 0.0 { 2.5 * spread } else { super::IGNORED };
        let parts = vec![(2.0 / self.axes() as f64).min(0.5); self.frame.len()];
        self.warped(vec![Component {
            share: 1.0,
            nu,
            lengths: self.spreads.iter().map(length).collect(),
            form: Form::Product { parts },
        }])
    }

    /// A process on a map plus a smooth trend in the other inputs, as in universal kriging. Two neighbouring inputs of about one
    /// size may be a map. Along an input that the data vary quickly with, as they may with time, both parts do, and a third part
    /// is what each place keeps throughout.
    fn with_covariates(&self) -> Vec<Covariance> {
        let is_map = |&first: &usize| {
            let ratio = self.spreads[first] / self.spreads[first + 1];
            self.warps[first].is_some() && self.warps[first + 1].is_some() && ratio.max(ratio.recip()) < MAP_RATIO
        };
        let mut maps = Vec::from_iter((0..self.frame.len() - 1).filter(is_map));
        maps.truncate(if (3..=MOST_SHEARED).contains(&self.axes()) { 1 + usize::from(maps.len() == 2) } else { 0 });
        let start = |first: usize| {
            let (plain, is_on_map) = (&self.plain.process.kernel.lengths, |axis| (first..first + 2).contains(&axis));
            let is_quick = |axis: usize| !is_on_map(axis) && plain[axis] < QUICK * self.spreads[axis];
            let lengths = |on_map: f64, off_map: f64, is_steady: bool| {
                let own = |(axis, &spread): (usize, &f64)| match is_quick(axis) {
                    _ if spread == 0.0 => super::IGNORED,
                    true if is_steady => spread * super::IGNORED,
                    true => plain[axis],
                    false => spread * if is_on_map(axis) { on_map } else { off_map },
                };
                self.spreads.iter().enumerate().map(own).map(|length| length.min(1e150)).collect()
            };
            let nu = if self.nu == Smoothness::Half { self.nu } else { Smoothness::ThreeHalves };
            let near = 0.5 * Radial::matern(nu).equivalent_length();
            let mut parts = vec![
                Component::radial(0.5, nu, lengths(near, super::IGNORED, false)),
                Component::radial(0.5, Smoothness::FiveHalves, lengths(super::IGNORED, 4.0, false)),
            ];
            if (0..self.spreads.len()).any(is_quick) {
                parts[0].lengths = lengths(3.0 * near, super::IGNORED, false);
                parts.push(Component::radial(0.2, Smoothness::Half, lengths(near, 4.0, true)));
            }
            unwarped(parts)
        };
        maps.into_iter().map(start).collect()
    }

    fn warped(&self, components: Vec<Component>) -> Covariance {
        let warps = self.warps.iter().map(|warp| warp.unwrap_or(0.0));
        Covariance {
            warps: if self.warps.iter().any(Option::is_some) { warps.collect() } else { Vec::new() },
            components,
        }
    }

    /// Tunes each that the rows can carry, as they can any plain kernel. One that has no likelihood drops out.
    fn run(&self, starts: Vec<Covariance>) -> Result<Vec<Tuned>> {
        let goal = Goal { tolerance: 0.3 + 3e-4 * self.rows() as f64, rival: f64::INFINITY };
        let is_warped = Vec::from_iter(self.warps.iter().map(Option::is_some));
        let found = parallel::map(starts, |mut covariance| {
            let is_plain = covariance.plain().is_some_and(|only| only.nu == self.nu);
            covariance.components.sort_by_key(|component| component.form == Form::Group);
            if self.has_groups() && covariance.of_groups() == 0.0 {
                covariance.components.push(Component::group(0.1));
            }
            let parameters =
                Hyperparameters::new(Composite { frame: self.frame.clone(), covariance }, &self.spreads, &is_warped);
            if !is_plain && self.rows() < ROWS_PER_PARAMETER * parameters.len() {
                return Ok(None);
            }
            match self.plain.varied(parameters, self.blocks, goal, self.monitor) {
                Err(Error::Numerical(_)) => Ok(None),
                tuned => tuned.map(|tuned| Some(tuned).filter(|tuned| tuned.cost.is_finite())),
            }
        });
        found.into_iter().filter_map(Result::transpose).collect()
    }

    fn rows(&self) -> usize {
        self.blocks.iter().map(Pooled::len).sum()
    }

    /// The candidates for one dense system, with the plain kernel first. Rougher and smoother ones pay only in one block.
    pub fn for_dense(&self, data: &Pooled, seed: u64) -> Result<Vec<Tuned>> {
        use Smoothness::{Half, ThreeHalves};
        let (own, axes, is_small) = (|| self.radial(1.0, self.nu, 1.0), self.axes(), self.blocks.len() == 1);
        let mut starts = vec![unwarped(vec![own()])];
        if (2..=MOST_FACTORS).contains(&axes) {
            starts.push(self.smooth_product());
        }
        starts.extend(self.cycles(data, seed)?);
        starts.push(self.warped(vec![own()]));
        starts.extend(self.with_covariates());
        starts.extend(self.overlooked_pair(data, seed)?);
        starts.extend((2..=MOST_SHEARED).contains(&axes).then(|| unwarped(vec![self.sheared(own())])));
        let others = Smoothness::ESTIMATED.into_iter().filter(|&nu| is_small && nu != self.nu);
        starts.extend(others.map(|nu| unwarped(vec![self.radial(1.0, nu, 1.0)])));
        let mut found = self.run(starts)?;
        found.extend(self.run(self.resmoothed(&found))?);

        let best = |test: fn(&Form) -> bool| {
            let is_alone = |tuned: &&Tuned| {
                let components = tuned.process.kernel.covariance().without_groups().components;
                matches!(&components[..], [only] if test(&only.form))
            };
            let best = found.iter().filter(is_alone).min_by(|a, b| a.criterion().total_cmp(&b.criterion()));
            best.map(|best| best.process.kernel.covariance())
        };
        let mut starts = Vec::from_iter(best(|form| matches!(form, Form::Radial { .. })).map(two_scales));
        if let Some(mut covariance) = best(|form| matches!(form, Form::Product { .. })) {
            let mut rough = covariance.clone();
            rough.components[0].nu = Half;
            rough.components[0].lengths.iter_mut().for_each(|length| *length *= 3.0);
            covariance.components.push(self.radial(0.05, if self.nu == Half { Half } else { ThreeHalves }, 0.5));
            starts.extend([covariance].into_iter().chain(is_small.then_some(rough)));
        }
        found.extend(self.run(starts)?);
        // A cycle comes with two scales, which must not be all that it gains by.
        let rival =
            found.iter().filter(|tuned| tuned.cycles() == 0).map(Tuned::criterion).fold(f64::INFINITY, f64::min);
        found.retain(|tuned| tuned.cycles() == 0 || tuned.criterion() < rival);
        Ok(found)
    }

    /// The few that a search for an optimum can afford at every step.
    pub fn for_search(&self) -> Result<Vec<Tuned>> {
        let sheared = (2..=MOST_SHEARED)
            .contains(&self.axes())
            .then(|| unwarped(vec![self.sheared(self.radial(1.0, self.nu, 1.0))]));
        let product = (2..=MOST_FACTORS)
            .contains(&self.axes())
            .then(|| Covariance { warps: Vec::new(), ..self.smooth_product() });
        self.run(sheared.into_iter().chain(product).collect())
    }

    /// The one kernel for many tiles, unless none beats the plain one by enough to be worth its cost.
    pub fn for_tiles(&self) -> Result<Option<Tuned>> {
        let (own, axes) = (|| self.radial(1.0, self.nu, 1.0), self.axes());
        let other = if axes <= 3 { unwarped(vec![self.sheared(own())]) } else { self.warped(vec![own()]) };
        let product = (4..=MOST_FACTORS).contains(&axes).then(|| self.smooth_product());
        let others = (axes > 1).then_some(other).into_iter().chain(product).chain(self.with_covariates());
        let mut found = self.run([unwarped(vec![own()])].into_iter().chain(others).collect())?;
        let margin = 5.0 + TILE_GAIN * self.rows() as f64;
        let best = |found: &[Tuned]| {
            (1..found.len())
                .fold(0, |best, k| if found[k].criterion() + margin < found[best].criterion() { k } else { best })
        };
        if best(&found) > 0 {
            found.extend(self.run(self.resmoothed(&found))?);
        }
        let is_radial = |best: &&Tuned| {
            matches!(best.process.kernel.covariance().components[..], [Component { form: Form::Radial { .. }, .. }])
        };
        let start = found.get(best(&found)).filter(is_radial).filter(|_| self.nu != Smoothness::Infinite);
        found.extend(self.run(start.map(|best| two_scales(best.process.kernel.covariance())).into_iter().collect())?);
        let best = best(&found);
        Ok(found.into_iter().nth(best).filter(|_| best > 0))
    }

    /// A kernel with cycles, tuned, if it beats one with as many scales and none.
    pub fn cyclic(&self, start: Covariance) -> Result<Option<Tuned>> {
        let own = unwarped(vec![self.radial(1.0, self.nu, 1.0)]);
        let found = self.run(vec![start, two_scales(own)])?;
        Ok(found.into_iter().min_by(|a, b| a.criterion().total_cmp(&b.criterion())).filter(|best| best.cycles() > 0))
    }

    /// The other smoothnesses of a rotated kernel, if it is the best so far. Along the inputs' own axes, oblique features
    /// look rougher than they are.
    fn resmoothed(&self, found: &[Tuned]) -> Vec<Covariance> {
        let best = found.iter().min_by(|a, b| a.criterion().total_cmp(&b.criterion()));
        let is_rotated =
            |best: &Covariance| matches!(&best.components[0].form, Form::Radial { shears } if !shears.is_empty());
        let Some(best) = best.map(|best| best.process.kernel.covariance()).filter(is_rotated) else {
            return Vec::new();
        };
        let with = |nu: Smoothness| {
            let mut other = best.clone();
            other.components[0].nu = nu;
            other.components[0].lengths.iter_mut().for_each(|length| *length *= self.stretch(nu));
            other
        };
        Smoothness::ESTIMATED.into_iter().filter(|&nu| nu != self.nu).map(with).collect()
    }

    /// The plain kernel with short lengths along two axes, if its misfits still vary with those. A search that starts from long
    /// lengths along many axes takes such a pattern for noise.
    fn overlooked_pair(&self, data: &Pooled, seed: u64) -> Result<Option<Covariance>> {
        if self.axes() < 3 {
            return Ok(None);
        }
        let (some, Process { kernel, ridge, .. }) = (data.sample(CYCLE_SITES, seed, "cycles"), &self.plain.process);
        let misfits =
            System::new(kernel, &some.sites, |site| ridge.max(1e-6) * some.variance(site))?.coefficients(&some.means);
        Ok(patterned_pair(&some.sites, &self.graded_axes(), &misfits).map(|(pair, bins)| {
            let mut own = self.radial(1.0, self.nu, 1.0);
            for (axis, (length, &spread)) in
                own.lengths.iter_mut().zip(&self.spreads).enumerate().filter(|own| *own.1.1 > 0.0)
            {
                *length =
                    spread * if pair.contains(&axis) { 8.0 / bins as f64 } else { (*length / spread).clamp(4.0, 10.0) };
            }
            unwarped(vec![own])
        }))
    }

    /// A slow kernel, the cycles that it leaves along one axis, and a quick one for the rest.
    pub fn cycles(&self, data: &Pooled, seed: u64) -> Result<Option<Covariance>> {
        let some = data.sample(CYCLE_SITES, seed, "cycles");
        let mut axes = self.graded_axes();
        // Among too many to search, those that run in the most even steps are the likeliest to be times.
        if axes.len() > MOST_CYCLIC {
            axes.retain(|&axis| resolved_cycles(&data.sites, axis) > 0);
            axes.sort_by_cached_key(|&axis| std::cmp::Reverse(resolved_cycles(&data.sites, axis)));
            axes.truncate(1);
        }
        let found = parallel::map(axes, |axis| {
            let (mut slow, span) =
                (self.radial(1.0, Smoothness::FiveHalves, 1.0), self.frame[axis][1] - self.frame[axis][0]);
            slow.lengths[axis] = span / 2.0;
            let kernel = Kernel::new(Profile::Matern(slow.nu), slow.lengths.clone(), Trend::Constant);
            let misfits =
                System::new(&kernel, &some.sites, |_| self.plain.process.ridge.max(0.1))?.coefficients(&some.means);
            let cycle = |period| {
                let mut lengths = slow.lengths.clone();
                lengths[axis] = 2.0 * span;
                Component { share: 0.2, nu: slow.nu, lengths, form: Form::Cycle { axis, period, radius: 0.6 } }
            };
            let found =
                periods(&Vec::from_iter(some.sites.axis(axis)), &misfits, 2, resolved_cycles(&data.sites, axis));
            let cycles = Vec::from_iter(found.into_iter().map(cycle));
            let quick = self.radial(0.01, Smoothness::ThreeHalves, 0.5);
            Ok((!cycles.is_empty()).then(|| unwarped([vec![slow], cycles, vec![quick]].concat())))
        });
        found.into_iter().find_map(Result::transpose).transpose()
    }
}

/// How many cycles a series can show along an axis, with four times in each; or 0 if the sites are no series along it.
fn resolved_cycles(sites: &Sites, axis: usize) -> usize {
    let mut times = sorted(sites.axis(axis).step_by(sites.len().div_ceil(4 * MOST_RESOLVED)));
    times.dedup();
    let gaps = sorted(times.windows(2).map(|pair| pair[1] - pair[0]));
    let is_even = gaps.get(gaps.len() / 10).is_some_and(|short| 2.0 * short >= gaps[gaps.len() / 2]);
    if is_even || sites.dimension() == 1 { times.len() / 4 } else { 0 }
}

fn unwarped(components: Vec<Component>) -> Covariance {
    Covariance { warps: Vec::new(), components }
}

/// A Matérn kernel parted into a longer one and a shorter one.
fn two_scales(mut covariance: Covariance) -> Covariance {
    let long = &mut covariance.components[0];
    let mut short = Component { share: 0.1, ..long.clone() };
    if long.nu == Smoothness::Half {
        (long.nu, short.nu) = (Smoothness::ThreeHalves, Smoothness::Half);
    } else {
        (long.nu, short.nu) = match long.nu {
            Smoothness::Infinite => (long.nu, Smoothness::FiveHalves),
            _ => (Smoothness::FiveHalves, Smoothness::ThreeHalves),
        };
        long.lengths.iter_mut().for_each(|length| *length *= 1.5);
    }
    short.lengths.iter_mut().for_each(|length| *length /= 3.0);
    covariance.components.push(short);
    covariance
}
