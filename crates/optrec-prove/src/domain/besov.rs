//! The Besov class of order s: the least ℓ_q norm over levels j of 2^(j·(s − d/p))·‖c_j‖_p, among all ways to write a
//! function as a sum of the multilevel cubic B-splines with coefficients c.
//!
//! Its dual norm is exactly the ℓ_q′ norm of 2^(−j·(s − d/p))·‖μ_j‖_p′, where μ_jk is q − a·λ applied to one B-spline.
//! Levels are written out until no B-spline covers two sites, and a geometric series bounds the rest.

use std::collections::BTreeMap;

use optrec_core::data::{Domain, Sites};
use optrec_core::function::Function;
use optrec_core::function::multilevel::{Key, Level, Multilevel, level_modulus, level_rounding, visit};
use optrec_core::numeric::norms::{conjugate, norm};
use optrec_core::numeric::statistics::distinct;
use optrec_core::spatial::grid;
use optrec_core::spec::Space;
use optrec_core::{Monitor, Result};
use optrec_dense::conic::{Affine, Program};

use crate::domain::{
    BYTES_PER_ENTRY, Discrete, Geometry, Goal, OnDomain, Patches, Solution, WitnessSpace, by_cones, check_memory,
};
use crate::evidence::Evidence;
use crate::field::{Field, Patch, Row};
use crate::prover::Metric;

/// Derived: past this level, rounding a site moves it by more than a millionth of a cell.
const DEEPEST: usize = 30;

#[derive(Debug, Clone)]
pub struct Class {
    pub order: f64,
    pub p: f64,
    pub q: f64,
    pub domain: Domain,
}

impl Class {
    fn dimension(&self) -> usize {
        self.domain.sides().len()
    }

    /// 2^(j·(s − d/p)).
    pub fn weight(&self, level: usize) -> f64 {
        (level as f64 * (self.order - self.dimension() as f64 / self.p)).exp2()
    }

    /// The ℓ_q′ norm of one over the weights of all levels past this one.
    pub fn tail(&self, level: usize) -> f64 {
        let across = conjugate(self.q);
        (1.0 + 1e-9) / self.weight(level + 1) / (-(-across * self.weight(1).ln()).exp_m1()).powf(across.recip())
    }

    /// The sites under each B-spline of a level that has any, with its values at them.
    fn covers(&self, sites: &Sites, level: usize) -> BTreeMap<Key, Affine> {
        let mut covers = BTreeMap::<Key, Affine>::new();
        for (row, site) in sites.iter().enumerate() {
            visit(&self.domain, level, site, None, |key, value| {
                covers.entry(key).or_default().terms.push((row, value))
            });
        }
        covers
    }

    /// The first level at which no B-spline covers two different sites.
    fn separating_level(&self, sites: &Sites) -> usize {
        let distinct = sites.select(sites.runs().map(|run| run.start));
        let levels = Vec::from_iter(0..DEEPEST);
        levels.partition_point(|&level| self.covers(&distinct, level).values().any(|cover| cover.terms.len() > 1))
    }

    /// The level with about one cell for each of so many rows.
    fn level_for(&self, rows: usize) -> usize {
        ((rows as f64).log2() / self.dimension() as f64).ceil() as usize
    }

    /// The B-splines that the sites touch, down to a level, and all of those down to `full`.
    fn wavelets(&self, sites: &Sites, finest: usize, full: usize) -> Result<Wavelets> {
        let entries = (sites.len() * (finest + 1)) << (2 * self.dimension());
        check_memory(entries, 3.0 * BYTES_PER_ENTRY * entries as f64, "lower the space's levels, or fit fewer rows")?;
        let keys = Vec::from_iter((0..=finest).map(|level| {
            let all = || grid::centres(&self.domain, 1 << level).sites;
            Vec::from_iter(self.covers(&if level <= full { all() } else { sites.clone() }, level).into_keys())
        }));
        Ok(Wavelets { class: self.clone(), keys })
    }
}

impl OnDomain for Class {
    fn exponent(&self) -> f64 {
        self.p
    }

    fn space(&self, wanted: Option<&Space>, data: &Evidence, refinement: usize) -> Result<Option<Box<dyn Discrete>>> {
        let finest = match wanted {
            Some(&Space::Wavelet { levels: Some(levels) }) => (refinement == 0).then_some(levels),
            _ => Some(self.level_for(data.len()) + 1 + refinement)
                .filter(|&level| refinement == 0 || level <= self.separating_level(&data.sites)),
        };
        finest.map(|finest| Ok(Box::new(self.wavelets(&data.sites, finest, 0)?) as _)).transpose()
    }

    fn witness_space(&self, data: &Evidence, metric: &Metric) -> Result<WitnessSpace> {
        let full = if metric.exponent == f64::INFINITY { 0 } else { [8, 4, 2][self.dimension() - 1] };
        let sites = Sites::from_flat(self.dimension(), [data.sites.coordinates(), metric.widest].concat());
        let rule = grid::centres(&self.domain, 4 << full);
        let space = Box::new(self.wavelets(&sites, self.separating_level(&data.sites).max(full + 1), full)?);
        Ok(WitnessSpace { space, rule })
    }

    fn small_space(&self, wanted: Option<&Space>, points: &Sites, rows: usize) -> Result<Box<dyn Discrete>> {
        let usual = self.level_for(rows) + if self.dimension() == 1 { 3 } else { 1 };
        let finest = if let Some(&Space::Wavelet { levels: Some(levels) }) = wanted { levels } else { usual };
        Ok(Box::new(self.wavelets(points, finest, finest.min(12 / self.dimension()))?))
    }

    fn geometry(&self, sites: &Sites) -> Option<Geometry> {
        Some(Geometry::Field(Box::new(Levels::new(self, sites))))
    }
}

/// Some B-splines of each level. Those that touch no site would only add to the norm.
struct Wavelets {
    class: Class,
    keys: Vec<Vec<Key>>,
}

impl Wavelets {
    /// Each level's keys, and the place of its first coefficient.
    fn levels(&self) -> impl Iterator<Item = (&[Key], usize)> {
        self.keys.iter().scan(0, |next, keys| Some((&keys[..], std::mem::replace(next, *next + keys.len()))))
    }
}

// Coefficients are kept times their level's weight, so that all are of a size.
impl Discrete for Wavelets {
    fn spec(&self) -> Space {
        Space::Wavelet { levels: Some(self.keys.len() - 1) }
    }

    fn size(&self) -> usize {
        self.keys.iter().map(Vec::len).sum()
    }

    fn derivative_row(&self, site: &[f64], slope: Option<usize>) -> Affine {
        let mut row = Affine::default();
        for (level, (keys, first)) in self.levels().enumerate() {
            let weight = self.class.weight(level);
            visit(&self.class.domain, level, site, slope, |key, value| {
                row.terms.extend(keys.binary_search(&key).map(|place| (first + place, value / weight)));
            });
        }
        row
    }

    fn function(&self, coefficients: &[f64]) -> Function {
        let levels = self.levels().enumerate().map(|(level, (keys, first))| {
            Level::new(keys, coefficients[first..][..keys.len()].iter().map(|c| c / self.class.weight(level)))
        });
        Function::Wavelet(Multilevel { domain: self.class.domain.clone(), levels: levels.collect() })
    }

    fn norm(&self, coefficients: &[f64]) -> f64 {
        let levels =
            self.levels().map(|(keys, first)| norm(coefficients[first..][..keys.len()].iter().copied(), self.class.p));
        norm(Vec::from_iter(levels).into_iter(), self.class.q)
    }

    fn norm_unit(&self) -> f64 {
        1.0
    }

    fn norm_in(&self, program: &mut Program) -> Affine {
        let levels = Vec::from_iter(self.levels().map(|(keys, first)| {
            let forms = Vec::from_iter((first..first + keys.len()).map(|j| Affine::term(j, 1.0)));
            program.norm_of(forms.chunks(1), self.class.p)
        }));
        program.norm_of(levels.chunks(1), self.class.q)
    }

    fn has_constants(&self) -> bool {
        false
    }

    fn solve(&self, data: &Evidence, goal: Goal, _: Option<&[f64]>, monitor: Monitor) -> Result<Option<Solution>> {
        by_cones(self, data, goal, monitor)
    }
}

/// The dual field, whose variables are the weights themselves. Each level is a group, and the tail is the last.
struct Levels {
    class: Class,
    field: Field,
    /// The row of each B-spline that covers a site, level by level.
    rows: Vec<BTreeMap<Key, usize>>,
    /// The different sites under each B-spline of the last level that is written out.
    supports: BTreeMap<Key, Affine>,
    tails: Vec<Tail>,
}

/// One site's part of the tail.
struct Tail {
    row: usize,
    /// The sum of the weights of its rows.
    weight: Affine,
    /// The number of sites that could share a B-spline with it, itself included.
    overlaps: usize,
}

impl Levels {
    fn new(class: &Class, sites: &Sites) -> Self {
        let finest = (class.separating_level(sites) + 3).clamp(12, DEEPEST - 1);
        let mut field = Field {
            variables: sites.len(),
            weights: (0..sites.len()).map(|row| Affine::term(row, 1.0)).collect(),
            exponents: vec![conjugate(class.p); finest + 2],
            across: conjugate(class.q),
            slack: (0..=finest).map(|level| 2.0 * level_rounding(level) / class.weight(level)).sum(),
            ..Field::default()
        };
        let mut rows = vec![BTreeMap::new(); finest + 1];
        for (level, places) in rows.iter_mut().enumerate() {
            for (key, cover) in class.covers(sites, level) {
                places.insert(key, field.rows.len());
                field.rows.push((level, cover.times(-(1.0 + 1e-12) / class.weight(level))));
            }
        }
        let distinct = sites.select(sites.runs().map(|run| run.start));
        let mut levels =
            Self { class: class.clone(), supports: class.covers(&distinct, finest), field, rows, tails: Vec::new() };
        for (run, site) in sites.runs().zip(distinct.iter()) {
            let weight = Affine { terms: run.map(|row| (row, 1.0)).collect(), constant: 0.0 };
            let (row, overlaps) = (levels.field.rows.len(), levels.overlapping(site).len());
            levels.field.rows.push(levels.tail_row(&weight, overlaps));
            levels.tails.push(Tail { row, weight, overlaps });
        }
        levels
    }

    /// The different sites that could share a B-spline of the tail with this one.
    fn overlapping(&self, site: &[f64]) -> Vec<usize> {
        let mut overlapping = Vec::new();
        visit(&self.class.domain, self.rows.len() - 1, site, None, |key, _| {
            overlapping.extend(self.supports.get(&key).into_iter().flat_map(|cover| &cover.terms).map(|term| term.0));
        });
        distinct(overlapping)
    }

    /// At any level the B-splines' values at a site have an ℓ_p′ norm of at most (2/3)^(d/p). Where k sites share
    /// B-splines, Hölder's inequality separates them at a factor of k^(1/p).
    fn tail_row(&self, weight: &Affine, overlaps: usize) -> Row {
        let size = ((2.0_f64 / 3.0).powi(self.class.dimension() as i32) * overlaps as f64).powf(self.class.p.recip());
        (self.rows.len(), weight.times(size * self.class.tail(self.rows.len() - 1)))
    }
}

impl Patches for Levels {
    fn field(&self) -> &Field {
        &self.field
    }

    fn patch(&self, site: &[f64]) -> Option<Patch> {
        let mut patch = Patch::default();
        for (level, places) in self.rows.iter().enumerate() {
            visit(&self.class.domain, level, site, None, |key, value| {
                let form = places.get(&key).map_or_else(Affine::default, |&row| self.field.rows[row].1.clone());
                patch.dropped.extend(places.get(&key));
                patch.rows.push((level, Affine { constant: (1.0 + 1e-12) / self.class.weight(level) * value, ..form }));
            });
        }
        let overlapping = self.overlapping(site);
        for Tail { row, weight, overlaps } in overlapping.iter().map(|&other| &self.tails[other]) {
            patch.dropped.push(*row);
            patch.rows.push(self.tail_row(weight, overlaps + 1));
        }
        patch.rows.push(self.tail_row(&Affine::constant(1.0), overlapping.len() + 1));
        Some(patch)
    }

    fn modulus(&self, cell: &[[f64; 2]]) -> f64 {
        let Self { class, .. } = self;
        let levels =
            (0..=DEEPEST).map(|level| level_modulus(&class.domain, level, cell).min(2.0) / class.weight(level));
        norm(levels.chain([2.0 * class.tail(DEEPEST)]), conjugate(class.q)) * (1.0 + 1e-9)
    }
}
