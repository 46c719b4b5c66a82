//! A shape as finitely many inequalities: values, and first and second differences, at sites that cover the domain.

use optrec_core::Result;
use optrec_core::data::{Domain, Functional, Sites};
use optrec_core::function::Function;
use optrec_core::numeric::random;
use optrec_core::spatial::grid;
use optrec_core::spec::ShapeConstraints;

use super::{some_points, worst_first};
use crate::bumps::random_direction;
use crate::relaxation::Inequalities;

/// For one, two and more inputs: the sites that cover the domain, and the steps of a difference across it. More leave
/// less for [`super::enforce`] to change, and slow each round of the correction.
const SIZES: [(usize, f64); 3] = [(401, 200.0), (1600, 60.0), (2000, 30.0)];
/// The most that [`Stencils::broken`] names. More make fewer rounds of cuts, each of them dearer.
const MOST_BROKEN: usize = 250;

/// Each site measures at least its floor.
pub struct Stencils {
    pub(super) sites: Sites,
    floors: Vec<f64>,
}

impl Stencils {
    /// None if the domain has no room for any.
    pub fn new(constraints: &ShapeConstraints, domain: &Domain, data: &Sites) -> Result<Option<Self>> {
        let (sides, mut rng) = (domain.sides(), random::stream(0, "stencils"));
        let (count, steps) = SIZES[sides.len().min(3) - 1];
        let (mut functionals, mut floors) = (Vec::new(), Vec::new());
        let limits = [(constraints.range.0, 1.0), (constraints.range.1, -1.0)];
        for site in grid::cover(domain, count).joined(&some_points(data, domain, count / 2)).iter() {
            for (end, sign) in limits.into_iter().filter(|(end, _)| end.is_finite()) {
                functionals.push(Functional::value(site) * sign);
                floors.push(sign * end);
            }
            // The value some steps along a direction, from the nearest centre that leaves room for one step either way.
            let along = |direction: &[f64], count: f64| {
                let each = site.iter().zip(sides).zip(direction).map(|((x, &[low, high]), share)| {
                    let step = share * (high - low) / steps;
                    (x.min(high - step.abs()).max(low + step.abs()) + count * step).clamp(low, high)
                });
                Functional::value(&Vec::from_iter(each))
            };
            for (axis, sign) in constraints.monotone_axes().filter(|&(axis, _)| sides[axis][0] < sides[axis][1]) {
                let direction =
                    Vec::from_iter((0..sides.len()).map(|other| if other == axis { sign / 2.0 } else { 0.0 }));
                functionals.push(along(&direction, 1.0) - along(&direction, -1.0));
            }
            for _ in (0..sides.len().min(3)).filter(|_| constraints.curvature != 0.0) {
                let direction = random_direction(&mut rng, sides.len());
                let difference = along(&direction, 1.0) + along(&direction, -1.0) - along(&direction, 0.0) * 2.0;
                functionals.push(difference * constraints.curvature);
            }
            floors.resize(functionals.len(), 0.0);
        }
        (!floors.is_empty()).then(|| Ok(Self { sites: Sites::of(functionals)?, floors })).transpose()
    }

    /// By how much a function falls short of each.
    pub fn lacking(&self, function: &Function) -> Vec<f64> {
        self.floors.iter().zip(function.values(&self.sites)).map(|(floor, value)| floor - value).collect()
    }

    /// Some of those that lack more than the tolerance: the worst, and others from everywhere.
    pub fn worst(lacking: &[f64], tolerance: f64) -> Vec<usize> {
        let mut broken = worst_first(lacking, tolerance, usize::MAX);
        let others = broken.split_off(broken.len().min(MOST_BROKEN / 5));
        broken.extend(others.iter().step_by(others.len().div_ceil(MOST_BROKEN * 4 / 5).max(1)));
        broken
    }

    /// The same for a function.
    pub fn broken(&self, function: &Function, tolerance: f64) -> Vec<usize> {
        Self::worst(&self.lacking(function), tolerance)
    }

    pub fn select(&self, places: &[usize]) -> Inequalities {
        let floors = places.iter().map(|&k| self.floors[k]).collect();
        Inequalities { sites: self.sites.select(places.iter().copied()), floors }
    }
}
