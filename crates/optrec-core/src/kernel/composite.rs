//! A kernel that is a sum of components, each a product of plain Matérn kernels on some features of the site.
//!
//! The features are the warped, scaled and sheared coordinates, and the phases of cycles. No proof uses such a kernel.

use std::f64::consts::TAU;
use std::ops::Range;

use optrec_dense::Matrix;

use super::radial::Radial;
use super::{Kernel, Profile, Translates};
use crate::data::Sites;
use crate::numeric::simd::{add_scaled, dot, vectorised};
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

    /// The warped coordinates of each of some sites, from the low corner of the frame.
    fn warped<'a>(&self, sites: impl ExactSizeIterator<Item = &'a [f64]> + Clone) -> Vec<f64> {
        let mut all = vec![0.0; sites.len() * self.frame.len()];
        for (axis, &[low, high]) in self.frame.iter().enumerate() {
            let strength = self.covariance.warps.get(axis).copied().filter(|&own| own != 0.0 && high > low);
            let bend = strength.map(|strength| (strength, strength.exp_m1()));
            for (own, site) in all.iter_mut().skip(axis).step_by(self.frame.len()).zip(sites.clone()) {
                let x = site[axis] - low;
                *own = bend.map_or(x, |(strength, growth)| (high - low) * warp(x / (high - low), strength, growth));
            }
        }
        all
    }

    /// Adds the features of a site to a list, given its warped coordinates.
    fn add_features(&self, site: &[f64], inputs: &[f64], features: &mut Vec<f64>) {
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

    /// Gives the place and the slope of each feature that moves with one coordinate of a site.
    fn for_each_slope(&self, site: &[f64], axis: usize, mut take: impl FnMut(usize, f64)) {
        let (&[low, high], mut first) = (&self.frame[axis], 0);
        let strength = self.covariance.warps.get(axis).filter(|&&own| own != 0.0 && high > low);
        let stretch = strength.map_or(1.0, |strength| {
            let growth = strength.exp_m1();
            growth / (1.0 + ((site[axis] - low) / (high - low)).clamp(0.0, 1.0) * growth) / strength
        });
        for Component { lengths, form, .. } in &self.covariance.components {
            let slope = lengths.get(axis).map(|length| stretch / length);
            slope.inspect(|&slope| take(first + axis, slope));
            match (form, slope) {
                (Form::Radial { shears }, Some(slope)) if !shears.is_empty() => (axis + 1..lengths.len())
                    .for_each(|later| take(first + later, slope * shears[later * (later - 1) / 2 + axis])),
                (&Form::Cycle { axis: own, period, radius }, _) if own == axis => {
                    let (sine, cosine) = (TAU * (site[axis] - low) / period).sin_cos();
                    take(first + lengths.len(), -radius * sine * TAU / period);
                    take(first + lengths.len() + 1, radius * cosine * TAU / period);
                }
                _ => {}
            }
            first += lengths.len() + match form { Form::Cycle { .. } => 2, Form::Group => 1, _ => 0 };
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

/// A composite kernel's translates to a list of centres.
#[derive(Debug)]
pub struct Mapped {
    pub composite: Composite,
    pub factors: Vec<Factor>,
    /// The features of the centres.
    pub features: Matrix,
    translates: Vec<Translates>,
}

/// The partial derivatives of the kernel's values at one site, with a row for each centre.
pub struct Partials {
    /// By the share of each component.
    pub shares: Matrix,
    /// By the part of each factor.
    pub parts: Matrix,
    /// By minus half the squared distance in each factor.
    pub decays: Matrix,
}

impl Mapped {
    pub(super) fn new(composite: &Composite, centres: &Sites) -> Self {
        let (factors, features) = (composite.factors(), composite.features(centres));
        let plain = |Factor { nu, features: own, .. }: &Factor| {
            let rows = (0..centres.len()).flat_map(|centre| own.clone().map(move |feature| (centre, feature)));
            let sites = Sites::from_flat(own.len(), rows.map(|place| features[place]).collect());
            Kernel::new(Profile::Matern(*nu), vec![1.0; own.len()], Trend::None).at(&sites)
        };
        Self { composite: composite.clone(), translates: factors.iter().map(plain).collect(), factors, features }
    }

    pub fn features_of(&self, site: &[f64]) -> Vec<f64> {
        let mut features = Vec::with_capacity(self.features.width());
        self.composite.add_features(site, &self.composite.warped([site].into_iter()), &mut features);
        features
    }

    /// Each component's share, and the places of its factors.
    fn components(&self) -> impl Iterator<Item = (f64, Range<usize>)> {
        let groups = self.factors.chunk_by(|a, b| a.component == b.component);
        let places = groups.scan(0, |end, group| Some(std::mem::replace(end, *end + group.len())..*end));
        self.composite.covariance.components.iter().map(|component| component.share).zip(places)
    }

    /// As [`Translates::values`].
    pub fn values(&self, site: &[f64], first: usize, out: &mut [f64]) {
        let (features, mut scratch) = (self.features_of(site), vec![0.0; 2 * out.len()]);
        let (own, product) = scratch.split_at_mut(out.len());
        out.fill(0.0);
        for (share, places) in self.components() {
            product.fill(1.0);
            for place in places {
                self.translates[place].values(&features[self.factors[place].features.clone()], first, own);
                multiply(product, self.factors[place].part, own);
            }
            add_scaled(out, share, product);
        }
    }

    /// Room for [`Mapped::fill_partials`] to write to.
    pub fn partials(&self) -> Partials {
        let zeros = |width: usize| Matrix::zeros(self.features.height(), width);
        Partials {
            shares: zeros(self.components().count()),
            parts: zeros(self.factors.len()),
            decays: zeros(self.factors.len()),
        }
    }

    /// Fills the rows from `first` on, for a site with these features.
    pub fn fill_partials(&self, features: &[f64], first: usize, Partials { shares, parts, decays }: &mut Partials) {
        for ((share, places), product) in self.components().zip(shares.columns_mut()) {
            let product = &mut product[first..];
            product.fill(1.0);
            for place in places.clone() {
                let (factor, own) = (&self.factors[place], &mut parts.column_mut(place)[first..]);
                let site = &features[factor.features.clone()];
                self.translates[place].values(site, first, own);
                self.translates[place].decays(site, first, &mut decays.column_mut(place)[first..]);
                multiply(product, factor.part, own);
            }
            for place in places {
                let (part, own, decays) = (self.factors[place].part, parts.column_mut(place), decays.column_mut(place));
                vectorised!(for ((own, decay), product) in
                    own[first..].iter_mut().zip(&mut decays[first..]).zip(&*product)
                {
                    let others = if part == 1.0 { share } else { share * product / part.mul_add(*own, 1.0 - part) };
                    (*own, *decay) = (others * (*own - 1.0), others * part * *decay);
                });
            }
        }
    }

    /// The gradient of Σ weightᵢ·k(x, cᵢ) at each of some sites.
    pub fn gradients(&self, sites: &Sites, weights: &[f64]) -> Vec<f64> {
        let (mut partials, mut terms) = (self.partials(), vec![0.0; weights.len()]);
        let mut slopes = vec![0.0; sites.len() * self.composite.frame.len()];
        for (site, slopes) in sites.iter().zip(slopes.chunks_mut(self.composite.frame.len())) {
            let mut along = self.features_of(site);
            self.fill_decays(&along, &mut partials);
            for (factor, decays) in self.factors.iter().zip(partials.decays.columns_mut()) {
                vectorised!(decays.iter_mut().zip(weights).for_each(|(decay, weight)| *decay *= weight));
                for feature in factor.features.clone() {
                    let (centres, own) = (self.features.column(feature), along[feature]);
                    vectorised!(terms.iter_mut().zip(centres).for_each(|(term, centre)| *term = centre - own));
                    along[feature] = dot(&terms, decays);
                }
            }
            for (axis, sum) in slopes.iter_mut().enumerate() {
                self.composite.for_each_slope(site, axis, |feature, slope| *sum += slope * along[feature]);
            }
        }
        slopes
    }

    /// Fills at least the decays. Those of a sum of whole factors need no values.
    fn fill_decays(&self, features: &[f64], partials: &mut Partials) {
        if self.factors.iter().any(|factor| factor.part != 1.0) || self.factors.len() > partials.shares.width() {
            return self.fill_partials(features, 0, partials);
        }
        for ((share, places), decays) in self.components().zip(partials.decays.columns_mut()) {
            self.translates[places.start].decays(&features[self.factors[places.start].features.clone()], 0, decays);
            decays.iter_mut().for_each(|decay| *decay *= share);
        }
    }

    /// How the features move with one coordinate of a site.
    pub fn direction(&self, site: &[f64], axis: usize) -> Vec<f64> {
        let mut slopes = vec![0.0; self.features.width()];
        self.composite.for_each_slope(site, axis, |feature, slope| slopes[feature] = slope);
        slopes
    }

    /// The kernel between some features and a centre, differentiated along a direction at either or both. Each factor's value
    /// and its three derivatives are multiplied as hyper-dual numbers.
    pub fn sloped(&self, features: &[f64], own: Option<&[f64]>, centre: usize, its: Option<&[f64]>) -> f64 {
        let of_factor = |&Factor { nu, part, features: ref places, .. }: &Factor| {
            let (mut square, mut along_own, mut along_its, mut between) = (0.0, 0.0, 0.0, 0.0);
            for place in places.clone() {
                let offset = (features[place] - self.features[(centre, place)]).clamp(-1e50, 1e50);
                let [a, b] = [own, its].map(|direction| direction.map_or(0.0, |direction| direction[place]));
                (square, between) = (square + offset * offset, between + a * b);
                (along_own, along_its) = (along_own + offset * a, along_its + offset * b);
            }
            let (radial, mut value) = (Radial::matern(nu), [square]);
            let [h, g, _] = radial.derivatives(square);
            radial.evaluate::<false>(&mut value);
            let both = h * between + g * along_own * along_its;
            [1.0 - part + part * value[0], -part * h * along_own, part * h * along_its, part * both]
        };
        let times = |[k, a, b, ab]: [f64; 4], [l, c, d, cd]: [f64; 4]| {
            [k * l, a * l + k * c, b * l + k * d, ab * l + a * d + b * c + k * cd]
        };
        let wanted = usize::from(own.is_some()) + 2 * usize::from(its.is_some());
        let component = |(share, places): (f64, Range<usize>)| {
            self.factors[places].iter().map(of_factor).fold([share, 0.0, 0.0, 0.0], times)[wanted]
        };
        self.components().map(component).sum()
    }
}

fn multiply(product: &mut [f64], part: f64, kernel: &[f64]) {
    vectorised!(for (product, own) in product.iter_mut().zip(kernel) {
        *product *= part.mul_add(*own, 1.0 - part);
    });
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
        let gradients = translates.mapped().unwrap().gradients(&sites, &weights, &kernel.lengths);
        for (site, slopes) in sites.iter().zip(gradients.chunks(2)) {
            let at = |a: f64, b: f64| translates.sum(&[site[0] + a, site[1] + b], &weights);
            let expected = [at(1e-6, 0.0) - at(-1e-6, 0.0), at(0.0, 1e-6) - at(0.0, -1e-6)].map(|rise| rise / 2e-6);
            assert!(slopes.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{slopes:?} {expected:?}");
        }
    }
}
