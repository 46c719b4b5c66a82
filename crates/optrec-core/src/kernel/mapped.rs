//! The translates of a composite kernel: their values, their derivatives by its numbers, and their slopes.

use std::ops::Range;

use optrec_dense::Matrix;

use super::composite::{Composite, Factor};
use super::line::Line;
use super::radial::Radial;
use super::{Kernel, Profile, Translates};
use crate::data::Sites;
use crate::numeric::simd::{add_scaled, dot, vectorised};
use crate::spec::Trend;

/// Centres that are worked on at once, so that all stays in the first-level cache.
const CHUNK: usize = 512;

/// A composite kernel's translates to a list of centres.
#[derive(Debug)]
pub struct Mapped {
    pub composite: Composite,
    pub factors: Vec<Factor>,
    /// The features of the centres.
    pub features: Matrix,
    translates: Vec<Translates>,
    /// A quicker form of those of each factor, where it has one.
    lines: Vec<Option<Line>>,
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
        let line = |Factor { nu, features: own, .. }: &Factor| {
            (own.len() == 1).then(|| Line::new(Radial::matern(*nu), features.column(own.start))).flatten()
        };
        let (translates, lines) = (factors.iter().map(plain).collect(), factors.iter().map(line).collect());
        Self { composite: composite.clone(), translates, lines, factors, features }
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
        let (features, mut own, mut product) = (self.features_of(site), [0.0; CHUNK], [0.0; CHUNK]);
        out.fill(0.0);
        for (out, first) in out.chunks_mut(CHUNK).zip((first..).step_by(CHUNK)) {
            let (own, product) = (&mut own[..out.len()], &mut product[..out.len()]);
            for (share, places) in self.components() {
                product.fill(1.0);
                for place in places {
                    self.of_factor(place, &features, first, own, None);
                    multiply(product, self.factors[place].part, own);
                }
                add_scaled(out, share, product);
            }
        }
    }

    /// The values of one factor's kernel, and its decays if they are wanted, for a site with these features.
    fn of_factor(&self, place: usize, features: &[f64], first: usize, values: &mut [f64], decays: Option<&mut [f64]>) {
        let site = &features[self.factors[place].features.clone()];
        if let Some(line) = self.lines[place].as_ref().filter(|line| line.takes(site[0])) {
            return line.fill(site[0], first, values, decays);
        }
        self.translates[place].values(site, first, values);
        if let Some(decays) = decays {
            self.translates[place].decays(site, first, decays);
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
                self.of_factor(place, features, first, own, Some(&mut decays.column_mut(place)[first..]));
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
