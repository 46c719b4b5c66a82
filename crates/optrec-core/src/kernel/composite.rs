//! A kernel that is a sum of components, each a product of plain Matérn kernels on some features of the site.
//!
//! The features are the warped, scaled and sheared coordinates, and the phases of cycles. No proof uses such a kernel.

use std::f64::consts::TAU;
use std::ops::Range;

use optrec_dense::Matrix;

use super::{Kernel, Profile};
use crate::data::Sites;

use crate::spec::{Component, Covariance, Form, Smoothness, Trend};

/// Derived: the feature of a group is its code times this, at which distance the kernel of two groups is below rounding.
const GROUP_DISTANCE: f64 = 100.0;

/// A covariance, and the box of the data over which its inputs are warped. Beyond the box the warps are linear.
///
/// If it has a component for groups, a site has its group as one more coordinate than the box.
#[derive(Debug, Clone, PartialEq)]
pub struct Composite {
    pub frame: Vec<[f64; 2]>,
    pub covariance: Covariance,
}

/// One kernel of a product: 1 − part + part·k.
#[derive(Debug, Clone)]
pub struct Factor {
    pub component: usize,
    pub nu: Smoothness,
    pub part: f64,
    pub features: Range<usize>,
}

/// The warp ln(1 + t·(eˢ − 1))/s of [0, 1] onto itself, continued along its tangents. `growth` is eˢ − 1.
fn warp(t: f64, strength: f64, growth: f64) -> f64 {
    let inside = t.clamp(0.0, 1.0);
    ((inside * growth).ln_1p() + (t - inside) * growth / (1.0 + inside * growth)) / strength
}

impl Composite {
    /// The kernel, in its plain form if it has one.
    pub fn kernel(self, trend: Trend) -> Kernel {
        match self.covariance.plain() {
            Some(only) => Kernel::new(Profile::Matern(only.nu), only.lengths.clone(), trend),
            None => self.kernel_in_full(trend),
        }
    }

    /// The kernel in composite form. It takes the roughest profile, and lengths that match its curvature at 0, by which
    /// neighbours are found.
    pub fn kernel_in_full(self, trend: Trend) -> Kernel {
        let (mut squares, mut nu) = (vec![0.0; self.frame.len()], Smoothness::Infinite);
        for Component { share, nu: own, lengths, form } in &self.covariance.components {
            nu = if own.value() < nu.value() { *own } else { nu };
            for (axis, (square, length)) in squares.iter_mut().zip(lengths).enumerate() {
                *square += share
                    * match *form {
                        Form::Product { ref parts } => parts[axis] / length / length,
                        Form::Cycle { axis: own, period, radius } if own == axis => {
                            length.powi(-2) + (TAU * radius / period).powi(2)
                        }
                        _ => length.powi(-2),
                    };
            }
        }
        let lengths = squares.iter().map(|square: &f64| square.sqrt().recip().clamp(1e-150, 1e150));
        let lengths = lengths.chain((self.covariance.of_groups() > 0.0).then_some(1.0)).collect();
        Kernel { profile: Profile::Matern(nu), lengths, trend, composite: Some(self.into()) }
    }

    /// The factors of all components, in the order of their features.
    pub fn factors(&self) -> Vec<Factor> {
        let (mut factors, mut end, dimension) = (Vec::new(), 0, self.frame.len());
        for (component, Component { nu, form, .. }) in self.covariance.components.iter().enumerate() {
            let (width, parts) = match form {
                Form::Radial { .. } => (dimension, &[1.0][..]),
                Form::Product { parts } => (1, &parts[..]),
                Form::Cycle { .. } => (dimension + 2, &[1.0][..]),
                Form::Group => (1, &[1.0][..]),
            };
            for &part in parts {
                factors.push(Factor { component, nu: *nu, part, features: end..end + width });
                end += width;
            }
        }
        factors
    }

    /// The strength s of the warp along an axis, and eˢ − 1, if it has one.
    fn bend(&self, axis: usize) -> Option<(f64, f64)> {
        let strength =
            self.covariance.warps.get(axis).filter(|&&own| own != 0.0 && self.frame[axis][1] > self.frame[axis][0]);
        strength.map(|&own| (own, own.exp_m1()))
    }

    /// The warped coordinate along one axis, from the low end of the frame.
    pub fn warp_along(&self, axis: usize) -> impl Fn(f64) -> f64 {
        let ([low, high], bend) = (self.frame[axis], self.bend(axis));
        move |x| {
            bend.map_or(x - low, |(strength, growth)| (high - low) * warp((x - low) / (high - low), strength, growth))
        }
    }

    /// The warped coordinates of each of some sites.
    pub(super) fn warped<'a>(&self, sites: impl ExactSizeIterator<Item = &'a [f64]> + Clone) -> Vec<f64> {
        let mut all = vec![0.0; sites.len() * self.frame.len()];
        for axis in 0..self.frame.len() {
            let (warped, column) = (self.warp_along(axis), all.iter_mut().skip(axis).step_by(self.frame.len()));
            column.zip(sites.clone()).for_each(|(own, site)| *own = warped(site[axis]));
        }
        all
    }

    /// Adds the features of a site to a list, given its warped coordinates.
    pub(super) fn add_features(&self, site: &[f64], inputs: &[f64], features: &mut Vec<f64>) {
        for Component { lengths, form, .. } in &self.covariance.components {
            let first = features.len();
            features.extend(inputs.iter().zip(lengths).map(|(x, length)| x / length));
            match *form {
                Form::Radial { ref shears } if !shears.is_empty() => {
                    for axis in (1..inputs.len()).rev() {
                        let earlier = features[first..first + axis].iter().zip(&shears[axis * (axis - 1) / 2..]);
                        features[first + axis] += earlier.map(|(x, shear)| x * shear).sum::<f64>();
                    }
                }
                Form::Cycle { axis, period, radius } => {
                    let (sine, cosine) = (TAU * (site[axis] - self.frame[axis][0]) / period).sin_cos();
                    features.extend([radius * cosine, radius * sine]);
                }
                Form::Group => features.push(GROUP_DISTANCE * site[inputs.len()]),
                _ => {}
            }
        }
    }

    /// Gives the component, the place and the weight of each feature that holds a multiple of one warped coordinate.
    pub fn for_each_weight(&self, axis: usize, mut take: impl FnMut(usize, usize, f64)) {
        for (place, (Component { lengths, form, .. }, first)) in self.placed().enumerate() {
            let Some(length) = lengths.get(axis) else { continue };
            take(place, first + axis, length.recip());
            if let Form::Radial { shears } = form
                && !shears.is_empty()
            {
                for later in axis + 1..lengths.len() {
                    take(place, first + later, shears[later * (later - 1) / 2 + axis] / length);
                }
            }
        }
    }

    /// Each component, and the place of its first feature.
    pub fn placed(&self) -> impl Iterator<Item = (&Component, usize)> {
        self.covariance.components.iter().scan(0, |end, own| {
            let more = match own.form {
                Form::Cycle { .. } => 2,
                Form::Group => 1,
                _ => 0,
            };
            Some((own, std::mem::replace(end, *end + own.lengths.len() + more)))
        })
    }

    /// Gives the place and the slope of each feature that moves with one coordinate of a site.
    pub(super) fn for_each_slope(&self, site: &[f64], axis: usize, mut take: impl FnMut(usize, f64)) {
        let [low, high] = self.frame[axis];
        let stretch = self.bend(axis).map_or(1.0, |(strength, growth)| {
            growth / (1.0 + ((site[axis] - low) / (high - low)).clamp(0.0, 1.0) * growth) / strength
        });
        self.for_each_weight(axis, |_, feature, weight| take(feature, weight * stretch));
        for (Component { lengths, form, .. }, first) in self.placed() {
            if let Form::Cycle { axis: own, period, radius } = *form
                && own == axis
            {
                let (sine, cosine) = (TAU * (site[axis] - low) / period).sin_cos();
                take(first + lengths.len(), -radius * sine * TAU / period);
                take(first + lengths.len() + 1, radius * cosine * TAU / period);
            }
        }
    }

    /// A row for each site, and a column for each feature.
    pub fn features(&self, sites: &Sites) -> Matrix {
        let (mut flat, width) = (Vec::new(), self.factors().last().map_or(0, |last| last.features.end));
        flat.reserve(sites.len() * width);
        let inputs = self.warped(sites.iter());
        sites
            .iter()
            .zip(inputs.chunks(self.frame.len()))
            .for_each(|(site, inputs)| self.add_features(site, inputs, &mut flat));
        Matrix::from_fn(sites.len(), width, |site, feature| flat[site * width + feature])
    }
}

impl Kernel {
    /// What a Matérn or a composite kernel is made of.
    pub fn covariance(&self) -> Covariance {
        let nu = if let Profile::Matern(nu) = self.profile { nu } else { Smoothness::ThreeHalves };
        let plain =
            || Covariance { warps: Vec::new(), components: vec![Component::radial(1.0, nu, self.lengths.clone())] };
        self.composite.as_ref().map_or_else(plain, |composite| composite.covariance.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Functional;
    use crate::spatial::grid;
    use crate::spec::{Class, Mix};

    /// One of each form, on the box [0, 2] × [1, 2].
    fn example() -> Composite {
        let spec = "mix+process:amplitude=1,warp=2/-1+radial:share=0.5,nu=inf,length=0.7/0.4,shear=0.6\
                    +product:share=0.3,nu=1.5,length=0.5/0.3,part=0.2/0.9\
                    +cycle:share=0.2,nu=2.5,length=3/4,input=2,period=0.3,circle=0.8";
        let Ok(Class::Mix(Mix { mut members, .. })) = spec.parse() else { panic!("the spec is refused") };
        Composite { frame: vec![[0.0, 2.0], [1.0, 2.0]], covariance: members.remove(0).covariance }
    }

    #[test]
    fn values_match_the_formula() {
        let (a, b) = ([0.3, 1.9], [1.5, 1.2]);
        let inputs = |x: [f64; 2]| {
            [(1.0 + x[0] / 2.0 * (2f64.exp() - 1.0)).ln(), -(1.0 + (x[1] - 1.0) * ((-1f64).exp() - 1.0)).ln()]
        };
        let [u, v] = [0, 1].map(|axis| inputs(a)[axis] - inputs(b)[axis]);
        let radial = (-((u / 0.7).powi(2) + (v / 0.4 + 0.6 * u / 0.7).powi(2)) / 2.0).exp();
        let factor = |part: f64, z: f64| 1.0 - part + part * (1.0 + z) * (-z).exp();
        let product = factor(0.2, 3f64.sqrt() * u.abs() / 0.5) * factor(0.9, 3f64.sqrt() * v.abs() / 0.3);
        let z = (5.0 * ((u / 3.0).powi(2) + (v / 4.0).powi(2) + (1.6 * (TAU * 0.7 / 0.6).sin()).powi(2))).sqrt();
        let expected = 0.5 * radial + 0.3 * product + 0.2 * (1.0 + z + z * z / 3.0) * (-z).exp();
        let gram = example().kernel(Trend::None).at(&[a, b][..].try_into().unwrap()).gram();
        assert!((gram[(1, 0)] - expected).abs() < 1e-14 && (gram[(0, 0)] - 1.0).abs() < 1e-15);
    }

    #[test]
    fn slopes_as_data_match_differences() {
        let (kernel, [x, y], step) = (example().kernel(Trend::None), [[0.3, 1.9], [0.5, 1.6]], 1e-4);
        let sites = Sites::of([Functional::slope(&x, 0), Functional::slope(&y, 1), Functional::value(&y)]).unwrap();
        let value =
            |a: f64, b: f64| kernel.at(&Sites::from_flat(2, vec![x[0] + a, x[1]])).sum(&[y[0], y[1] + b], &[1.0]);
        let slope = |b: f64| (value(step, b) - value(-step, b)) / (2.0 * step);
        let gram = kernel.at(&sites).gram();
        assert!((gram[(2, 0)] - slope(0.0)).abs() < 1e-5);
        assert!((gram[(1, 0)] - (slope(step) - slope(-step)) / (2.0 * step)).abs() < 1e-3);
    }

    #[test]
    fn gradients_match_differences_inside_and_outside_the_box() {
        let (kernel, wide) = (example().kernel(Trend::None), "-1:3,0:3".parse().unwrap());
        let (centres, sites) = (grid::uniform(&wide, 40, 0, "centres"), grid::uniform(&wide, 20, 0, "sites"));
        let (weights, translates) = (Vec::from_iter((0..40).map(|k| f64::from(k).sin())), kernel.at(&centres));
        let gradients = translates.mapped().unwrap().gradients(&sites, &weights);
        for (site, slopes) in sites.iter().zip(gradients.chunks(2)) {
            let at = |a: f64, b: f64| translates.sum(&[site[0] + a, site[1] + b], &weights);
            let expected = [at(1e-6, 0.0) - at(-1e-6, 0.0), at(0.0, 1e-6) - at(0.0, -1e-6)].map(|rise| rise / 2e-6);
            assert!(slopes.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{slopes:?} {expected:?}");
        }
    }
}
