//! The parameters of a composite kernel: what they are, their prior, and how the likelihood moves with them.

use std::f64::consts::PI;

use optrec_core::data::Sites;
use optrec_core::kernel::composite::Composite;
use optrec_core::kernel::mapped::Mapped;
use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::LANES;
use optrec_core::spec::{Form, MOST_WARP};
use optrec_dense::Matrix;

use super::prior::Prior;
use super::reml::{Column, KernelTerms};

/// The step of forward differences. It leaves a relative error of about 1e-6, and rounding of about
/// 1e-10.
const STEP: f64 = 1e-6;

/// A parameter, in units in which a step of 1 is a large one. The first number is a component's place, but for a warp.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Parameter {
    Warp(usize),
    /// The logarithm of a share over that of the first component.
    Share(usize),
    /// The logarithm of a length over the spread of its axis.
    Length(usize, usize),
    Shear(usize, usize),
    /// The log-odds of a part.
    Part(usize, usize),
    /// The phase, in radians, that a cycle gains on its first guess over half the data.
    Period(usize),
    Radius(usize),
}

/// A composite kernel to start from, and which of its numbers may move.
#[derive(Debug, Clone)]
pub struct Hyperparameters {
    start: Composite,
    free: Vec<Parameter>,
    spreads: Vec<f64>,
}

/// How a parameter moves what the kernel is made of.
enum Move {
    Share(usize, f64),
    Part(usize, f64),
    /// A factor, one of its features, and the rate of that at each site.
    Feature(usize, usize, Vec<f64>),
}

impl Hyperparameters {
    /// An axis with no spread has no parameters. Only those that `is_warped` marks are warped, if any are.
    pub fn new(start: Composite, spreads: &[f64], is_warped: &[bool]) -> Self {
        let axes = Vec::from_iter((0..start.frame.len()).filter(|&axis| spreads[axis] > 0.0));
        let warped = axes.iter().filter(|&&axis| is_warped[axis] && !start.covariance.warps.is_empty());
        let mut free = Vec::from_iter(warped.map(|&axis| Parameter::Warp(axis)));
        for (place, component) in start.covariance.components.iter().enumerate() {
            free.extend((place > 0).then_some(Parameter::Share(place)));
            let is_read = |&&axis: &&usize| {
                component.form != Form::Group && component.lengths[axis] < 1e-3 * super::IGNORED * spreads[axis]
            };
            free.extend(axes.iter().filter(is_read).map(|&axis| Parameter::Length(place, axis)));
            match &component.form {
                Form::Radial { shears } if !shears.is_empty() => {
                    let pairs = axes
                        .iter()
                        .flat_map(|&a| axes.iter().filter(move |&&b| b < a).map(move |b| a * (a - 1) / 2 + b));
                    free.extend(pairs.map(|pair| Parameter::Shear(place, pair)));
                }
                Form::Product { .. } => free.extend(axes.iter().map(|&axis| Parameter::Part(place, axis))),
                Form::Cycle { .. } => free.extend([Parameter::Period(place), Parameter::Radius(place)]),
                _ => {}
            }
        }
        Self { start, free, spreads: spreads.to_vec() }
    }

    pub(super) fn len(&self) -> usize {
        self.free.len()
    }

    /// The parameters of the start.
    pub fn point(&self) -> Vec<f64> {
        let (warps, components) = (&self.start.covariance.warps, &self.start.covariance.components);
        let read = |&which: &Parameter| match which {
            Parameter::Warp(axis) => warps[axis],
            Parameter::Share(place) => (components[place].share / components[0].share).ln(),
            Parameter::Length(place, axis) => (components[place].lengths[axis] / self.spreads[axis]).ln(),
            Parameter::Shear(place, k) | Parameter::Part(place, k) => match &components[place].form {
                Form::Radial { shears } => shears[k],
                Form::Product { parts } => (parts[k] / (1.0 - parts[k])).ln(),
                _ => 0.0,
            },
            Parameter::Radius(place) if let Form::Cycle { radius, .. } = components[place].form => radius.ln(),
            Parameter::Radius(_) | Parameter::Period(_) => 0.0,
        };
        self.free.iter().map(read).collect()
    }

    pub fn composite(&self, point: &[f64]) -> Composite {
        let Composite { frame, mut covariance } = self.start.clone();
        covariance.components[0].share = 1.0;
        for (&which, &x) in self.free.iter().zip(point) {
            match which {
                Parameter::Warp(axis) => covariance.warps[axis] = x,
                Parameter::Share(place) => covariance.components[place].share = x.exp(),
                Parameter::Length(place, axis) => {
                    covariance.components[place].lengths[axis] = self.spreads[axis] * x.exp()
                }
                Parameter::Shear(place, k) | Parameter::Part(place, k) => {
                    match &mut covariance.components[place].form {
                        Form::Radial { shears } => shears[k] = x,
                        Form::Product { parts } => parts[k] = (1.0 + (-x).exp()).recip(),
                        _ => {}
                    }
                }
                Parameter::Period(place) | Parameter::Radius(place) => match &mut covariance.components[place].form {
                    Form::Cycle { radius, .. } if which == Parameter::Radius(place) => *radius = x.exp(),
                    Form::Cycle { axis, period, .. } => {
                        *period /= 1.0 + x * *period / (PI * (frame[*axis][1] - frame[*axis][0]))
                    }
                    _ => {}
                },
            }
        }
        Composite { frame, covariance: covariance.normalised() }
    }

    pub fn limits(&self) -> Vec<[f64; 2]> {
        let reach = |which: &Parameter| match which {
            Parameter::Warp(_) => MOST_WARP,
            Parameter::Share(_) => 20.0,
            Parameter::Length(..) => 11.5,
            Parameter::Shear(..) => 20.0,
            Parameter::Part(..) => 8.0,
            Parameter::Period(_) => 3.0,
            Parameter::Radius(_) => 4.0,
        };
        self.free.iter().map(reach).map(|reach| [-reach, reach]).collect()
    }

    /// The centres and widths are empirical. `usual` is the logarithm of a usual length.
    pub fn add_prior(&self, prior: &mut Prior, usual: f64) {
        for (place, component) in self.start.covariance.components.iter().enumerate() {
            let own = (0..self.len()).filter(|&k| matches!(self.free[k], Parameter::Length(of, _) if of == place));
            match component.form {
                Form::Product { .. } => own.for_each(|k| prior.normal(k, 0.7, 1.2)),
                // A further component is there to have another scale.
                _ => prior.lengths(&Vec::from_iter(own), usual, if place == 0 { 1.0 } else { 2.0 }),
            }
        }
        for (k, which) in self.free.iter().enumerate() {
            match which {
                Parameter::Warp(_) => prior.student(k, 0.0, 1.5),
                Parameter::Share(_) => prior.normal(k, -2.0, 4.0),
                Parameter::Shear(..) => prior.student(k, 0.0, 0.5),
                Parameter::Part(..) => prior.normal(k, 0.0, 2.5),
                Parameter::Period(_) => prior.normal(k, 0.0, 1.0),
                Parameter::Radius(_) => prior.normal(k, -0.5, 1.5),
                Parameter::Length(..) => {}
            }
        }
    }

    /// `inputs` has the warped coordinates along each axis.
    fn moves(&self, mapped: &Mapped, sites: &Sites, inputs: &[Vec<f64>], point: &[f64], which: usize) -> Vec<Move> {
        let (before, mut moves) = (&mapped.composite, Vec::new());
        let after =
            || self.composite(&Vec::from_iter((0..point.len()).map(|k| point[k] + STEP * f64::from(k == which))));
        let rate = |after: f64, before: f64| (after - before) / STEP;
        let mut add = |feature: usize, weight: f64, rates: &[f64]| {
            let factor = mapped.factors.partition_point(|own| own.features.end <= feature);
            moves.push(Move::Feature(factor, feature, rates.iter().map(|own| weight * own).collect()));
        };
        match self.free[which] {
            Parameter::Length(place, axis) => before.for_each_weight(axis, |component, feature, weight| {
                if component == place && weight != 0.0 {
                    add(feature, -weight, &inputs[axis]);
                }
            }),
            Parameter::Warp(axis) => {
                let moved = Vec::from_iter(sites.axis(axis).map(after().warp_along(axis)));
                let rates = Vec::from_iter(moved.iter().zip(&inputs[axis]).map(|(&a, &b)| rate(a, b)));
                before.for_each_weight(axis, |_, feature, weight| {
                    if (weight * self.spreads[axis]).abs() > 1e3 / super::IGNORED {
                        add(feature, weight, &rates);
                    }
                });
            }
            Parameter::Shear(place, pair) => {
                let later = (1..).find(|later| later * (later + 1) / 2 > pair).unwrap_or(0);
                let axis = pair - later * (later - 1) / 2;
                if let Some((component, first)) = before.placed().nth(place) {
                    add(first + later, component.lengths[axis].recip(), &inputs[axis]);
                }
            }
            Parameter::Period(_) | Parameter::Radius(_) => {
                for (feature, pair) in after().features(sites).columns().zip(mapped.features.columns()).enumerate() {
                    if pair.0 != pair.1 {
                        add(feature, 1.0, &Vec::from_iter(pair.0.iter().zip(pair.1).map(|(&a, &b)| rate(a, b))));
                    }
                }
            }
            Parameter::Share(_) => {
                let pairs = after().covariance.components.into_iter().zip(&before.covariance.components).enumerate();
                moves.extend(pairs.map(|(place, (a, b))| Move::Share(place, rate(a.share, b.share))));
            }
            Parameter::Part(..) => {
                let pairs = after()
                    .factors()
                    .into_iter()
                    .zip(&mapped.factors)
                    .enumerate()
                    .filter(|(_, (a, b))| a.part != b.part);
                moves.extend(pairs.map(|(place, (a, b))| Move::Part(place, rate(a.part, b.part))));
            }
        }
        moves
    }

    /// The terms of each parameter. None moves the diagonal.
    pub fn derivatives(
        &self,
        point: &[f64],
        mapped: &Mapped,
        sites: &Sites,
        precision: &Matrix,
        alpha: &[f64],
    ) -> KernelTerms {
        let (size, count) = (alpha.len(), self.len());
        let warped = |axis: usize| Vec::from_iter(sites.axis(axis).map(mapped.composite.warp_along(axis)));
        let inputs = Vec::from_iter((0..self.start.frame.len()).map(warped));
        let moves = parallel::map(0..count, |which| self.moves(mapped, sites, &inputs, point, which));
        let stripes = if size > 500 { 4 } else { 1 };
        KernelTerms::summed(size, count, stripes, |stripe, KernelTerms { traces, directions }| {
            let (mut partials, mut own) = (mapped.partials(), Vec::new());
            for j in (stripe..size).step_by(stripes) {
                // Whole vectors are quicker than the part below the diagonal alone. The rows above it are made zero.
                let first = size.saturating_sub((size - j - 1).next_multiple_of(LANES));
                own.clear();
                own.extend(mapped.features.columns().map(|feature| feature[j]));
                mapped.fill_partials(&own, first, &mut partials);
                for matrix in [&mut partials.shares, &mut partials.parts, &mut partials.decays] {
                    matrix.columns_mut().for_each(|column| column[first..=j].fill(0.0));
                }
                let column = Column { precision: &precision.column(j)[first..], alpha: &alpha[first..], own: alpha[j] };
                for ((moves, trace), direction) in moves.iter().zip(&mut *traces).zip(directions.columns_mut()) {
                    for one in moves {
                        let (against_precision, against_alpha) = match *one {
                            Move::Share(place, rate) | Move::Part(place, rate) => {
                                let matrix = if let Move::Share(..) = one { &partials.shares } else { &partials.parts };
                                column.sweep(
                                    [&matrix.column(place)[first..]],
                                    #[inline(always)]
                                    move |[own]| rate * own,
                                    &mut direction[first..],
                                )
                            }
                            Move::Feature(place, feature, ref rates) => {
                                let lists = [partials.decays.column(place), mapped.features.column(feature), rates];
                                let (x, rate) = (own[feature], rates[j]);
                                column.sweep(
                                    lists.map(|list| &list[first..]),
                                    #[inline(always)]
                                    move |[fall, other, its]| fall * (x - other) * (its - rate),
                                    &mut direction[first..],
                                )
                            }
                        };
                        *trace += 2.0 * against_precision;
                        direction[j] += against_alpha;
                    }
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use optrec_core::data::Samples;
    use optrec_core::spatial::grid;
    use optrec_core::spec::{Class, Trend};

    use super::*;
    use crate::Pooled;
    use crate::tune::reml::Block;

    #[test]
    fn derivatives_match_differences() {
        let sites = grid::uniform(&"0:2,1:2".parse().unwrap(), 50, 0, "sites");
        let data = Pooled::new(&Samples::new(sites, Vec::from_iter((0..50).map(|k| f64::from(k).cos()))).unwrap());
        let spec = "mix+process:amplitude=1,warp=1/-2+radial:share=0.4,nu=inf,length=0.6/0.5,shear=0.7\
                    +product:share=0.4,nu=1.5,length=0.5/0.4,part=0.3/0.8\
                    +cycle:share=0.2,nu=2.5,length=2/3,input=2,period=0.4,circle=0.7";
        let Ok(Class::Mix(mut mix)) = spec.parse() else { panic!("the spec is refused") };
        let start = Composite { frame: vec![[0.0, 2.0], [1.0, 2.0]], covariance: mix.members.remove(0).covariance };
        let parameters = Hyperparameters::new(start, &[0.6, 0.3], &[true; 2]);
        let block =
            |point: &[f64]| Block::new(&parameters.composite(point).kernel(Trend::Constant), 0.1, &data, 1.0).unwrap();
        let point = parameters.point();
        let derivatives = block(&point).composite_derivatives(&parameters, &point, 0.1, 1.0);
        assert_eq!(point.len(), 15);
        for k in 0..point.len() {
            let [up, down] = [1e-5, -1e-5].map(|step| {
                block(&Vec::from_iter(point.iter().enumerate().map(|(i, x)| x + f64::from(i == k) * step))).sums
            });
            assert!(((up.log_determinant - down.log_determinant) / 2e-5 - derivatives.traces[k]).abs() < 1e-3, "{k}");
            assert!(((up.square - down.square) / 2e-5 + derivatives.squares[k]).abs() < 1e-3, "{k}");
        }
    }
}
