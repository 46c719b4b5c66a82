//! Weights from a dual field, for classes that are not Hilbert spaces.
//!
//! A class writes the weights a, and a field that represents q − a·λ, as affine maps of free variables z, in such a way
//! that a mixed ℓ_p norm of the field's rows is at least the dual norm P for every z. So any z gives valid bounds, and
//! the best is a conic program. With many rows only the variables near the query move; the rest keep to a multiple of
//! the z that proves the least norm. This aggregates the distant rows into one constraint, which keeps account of the
//! norm that they need.

use std::collections::BTreeMap;

use optrec_core::numeric::norms::{norm, norm_above};
use optrec_core::numeric::quantile::{folded_normal, noise_price};
use optrec_core::numeric::rounding::{self, Enclosure, UNIT, above};
use optrec_dense::conic::{Affine, Program};

use crate::evidence::{Evidence, Law};
use crate::verify::{self, Band, Miss};

/// A row of the field, and the group that it belongs to.
pub type Row = (usize, Affine);

/// The maps for the query 0. A coefficient may be off by 16 roundings.
#[derive(Debug, Default)]
pub struct Field {
    pub variables: usize,
    /// The weight of each row of the evidence.
    pub weights: Vec<Affine>,
    pub rows: Vec<Row>,
    /// The exponent of the norm within each group, and of the norm across them.
    pub exponents: Vec<f64>,
    pub across: f64,
    /// Any further error of the norm, for each unit of ‖z‖₁ + 1.
    pub slack: f64,
    /// Whether constants cost no norm.
    pub has_constants: bool,
}

/// Weights on the rows, with what they miss.
pub struct DualWeights {
    pub weights: Vec<f64>,
    pub miss: Miss,
}

/// What a query changes.
#[derive(Debug, Default)]
pub struct Patch {
    /// New variables, numbered after the field's.
    pub variables: usize,
    /// Additions to some weights.
    pub weights: Vec<(usize, Affine)>,
    pub rows: Vec<Row>,
    /// Rows of the field that no longer count, and variables that must be 0.
    pub dropped: Vec<usize>,
    pub zeroed: Vec<usize>,
}

/// The field's variables as multiples of those of one program.
struct Unknowns {
    /// For each variable, its unknown and the multiple.
    places: Vec<(usize, f64)>,
    count: usize,
}

impl Unknowns {
    /// Rows whose ℓ_p norm is that of these forms. Those in a single unknown merge into one for each.
    fn reduce<'a>(&self, forms: impl Iterator<Item = (f64, &'a Affine)>, p: f64) -> Vec<Affine> {
        let (mut rows, mut alone) = (Vec::new(), BTreeMap::<usize, Vec<f64>>::new());
        for (factor, form) in forms {
            let terms =
                form.terms.iter().map(|&(variable, c)| (self.places[variable].0, factor * c * self.places[variable].1));
            let mut unknowns = terms.clone().filter(|term| term.1 != 0.0).map(|term| term.0);
            match unknowns.next() {
                None if form.constant == 0.0 => {}
                Some(only) if form.constant == 0.0 && unknowns.all(|other| other == only) => {
                    alone.entry(only).or_default().push(terms.map(|term| term.1).sum());
                }
                _ => rows.push(Affine { terms: terms.collect(), constant: factor * form.constant }),
            }
        }
        rows.extend(alone.into_iter().map(|(unknown, sizes)| Affine::term(unknown, norm(sizes.into_iter(), p))));
        rows
    }
}

/// A field with a patch applied.
struct Patched<'a> {
    field: &'a Field,
    evidence: &'a Evidence,
    /// The weights that the patch changes.
    changed: BTreeMap<usize, Affine>,
    groups: Vec<Vec<&'a Affine>>,
}

/// A program with forms for a·w, for the length of the noise in it, and for R·P, all over the size of the data.
struct Parts {
    program: Program,
    sum: Affine,
    noise: Affine,
    bias: Affine,
}

impl<'a> Patched<'a> {
    fn new(field: &'a Field, patch: &'a Patch, evidence: &'a Evidence) -> Self {
        let mut changed = BTreeMap::new();
        for (row, form) in &patch.weights {
            changed.entry(*row).or_insert_with(|| field.weights[*row].clone()).add(1.0, form);
        }
        let (mut groups, mut is_kept) = (vec![Vec::new(); field.exponents.len()], vec![true; field.rows.len()]);
        patch.dropped.iter().for_each(|&row| is_kept[row] = false);
        let kept = field.rows.iter().zip(is_kept).filter_map(|(row, is_kept)| is_kept.then_some(row));
        kept.chain(&patch.rows).for_each(|(group, form)| groups[*group].push(form));
        Self { field, evidence, changed, groups }
    }

    fn weights(&self) -> impl Iterator<Item = &Affine> {
        self.field.weights.iter().enumerate().map(|(row, form)| self.changed.get(&row).unwrap_or(form))
    }

    fn parts(&self, unknowns: &Unknowns, radius: f64) -> Parts {
        let (Self { field, evidence, .. }, mut program) = (self, Program::new(unknowns.count));
        let (centre, unit) = evidence.centre_and_unit(field.has_constants);
        let mut costs = vec![0.0; unknowns.count];
        for (form, value) in self.weights().zip(evidence.values.iter()) {
            for &(variable, c) in &form.terms {
                costs[unknowns.places[variable].0] += (value - centre) / unit * c * unknowns.places[variable].1;
            }
        }
        let p = if evidence.law == Law::Each { 1.0 } else { 2.0 };
        let noisy =
            evidence.levels.iter().map(|level| level / unit).zip(self.weights()).filter(|(level, _)| *level > 0.0);
        let noise = program.norm_of(unknowns.reduce(noisy, p).chunks(1), p);
        let groups = self.groups.iter().zip(&field.exponents).map(|(forms, &p)| {
            program.norm_of(unknowns.reduce(forms.iter().map(|&form| (radius / unit, form)), p).chunks(1), p)
        });
        let groups = Vec::from_iter(groups);
        let bias =
            if let [only] = &groups[..] { only.clone() } else { program.norm_of(groups.chunks(1), field.across) };
        Parts { program, sum: Affine { terms: costs.into_iter().enumerate().collect(), constant: 0.0 }, noise, bias }
    }

    /// The weights at z, and what they miss, with the rounding of every form allowed for.
    fn weights_at(&self, z: &[f64]) -> DualWeights {
        let error = |form: &Affine| {
            let size =
                form.terms.iter().fold(form.constant.abs(), |size, &(variable, c)| size + (c * z[variable]).abs());
            (form.terms.len() + 20) as f64 * UNIT * size
        };
        let groups = self.groups.iter().zip(&self.field.exponents).map(|(forms, &p)| {
            norm_above(Vec::from_iter(forms.iter().map(|form| form.at(z).abs() + error(form))).into_iter(), p)
        });
        let norm = norm_above(Vec::from_iter(groups).into_iter(), self.field.across);
        let miss = Miss {
            norm: above(norm + self.field.slack * (rounding::sum_of_sizes(z) + 1.0), 3),
            repair: above(self.weights().map(error).sum(), self.evidence.len()),
        };
        DualWeights { weights: self.weights().map(|form| form.at(z)).collect(), miss }
    }
}

impl Field {
    /// The z that proves the most about the least norm, with weights whose sizes add up to 1. `scale` is about that norm.
    pub fn aggregate(&self, evidence: &Evidence, scale: f64) -> Vec<f64> {
        let patch = Patch::default();
        let unknowns = Unknowns { places: (0..self.variables).map(|j| (j, 1.0)).collect(), count: self.variables };
        let Parts { mut program, sum, noise, bias } = Patched::new(self, &patch, evidence).parts(&unknowns, scale);
        // Fixing the gain, not the norm, keeps the program bounded whatever the data.
        program.zero(&sum.plus(-noise_length(evidence), &noise).plus(1.0, &Affine::constant(-1.0)));
        program.minimise(&bias).map_or_else(|| vec![0.0; self.variables], |optimum| self.normalised(&optimum.point))
    }

    /// A multiple of z whose weights have sizes that add up to 1.
    pub fn normalised(&self, z: &[f64]) -> Vec<f64> {
        let size = self.weights.iter().map(|form| form.at(z).abs()).sum::<f64>().max(f64::MIN_POSITIVE);
        z[..self.variables].iter().map(|x| x / size).collect()
    }

    /// The lower bound on the least norm that z proves.
    pub fn least_norm(&self, evidence: &Evidence, z: &[f64]) -> f64 {
        let DualWeights { weights, miss } = Patched::new(self, &Patch::default(), evidence).weights_at(z);
        verify::least_norm(evidence, &weights, miss)
    }

    /// The band of one query, found by moving the variables in the weights of the rows `near` it.
    pub fn band(&self, patch: &Patch, near: &[usize], premises: &Premises) -> Band {
        let Premises { evidence, aggregate, radius, level } = *premises;
        let patched = Patched::new(self, patch, evidence);
        // Unknown 0 scales the aggregate.
        let mut unknowns = Unknowns { places: aggregate.iter().map(|&z| (0, z)).collect(), count: 1 };
        unknowns.places.resize(self.variables + patch.variables, (0, 0.0));
        let moving = near.iter().flat_map(|&row| &self.weights[row].terms).map(|term| term.0);
        for variable in moving.chain(self.variables..self.variables + patch.variables) {
            if unknowns.places[variable].0 == 0 && !patch.zeroed.contains(&variable) {
                unknowns.places[variable] = (unknowns.count, 1.0);
                unknowns.count += 1;
            }
        }
        patch.zeroed.iter().for_each(|&variable| unknowns.places[variable] = (0, 0.0));
        let band_at = |point: &[f64]| {
            let z = Vec::from_iter(unknowns.places.iter().map(|&(place, share)| share * point[place]));
            let DualWeights { weights, miss } = patched.weights_at(&z);
            verify::band(evidence, &weights, miss, radius)
        };
        // The patch alone gives plain weights, which stand in where a solve fails.
        let plain = band_at(&vec![0.0; unknowns.count]);
        let prove = |side: f64, price: f64| {
            let Parts { program, sum, noise, bias } = patched.parts(&unknowns, radius);
            let optimum = program.minimise(&bias.plus(price, &noise).plus(side, &sum));
            optimum.map_or(plain, |optimum| band_at(&optimum.point))
        };
        if evidence.law == Law::Gaussian {
            let found = shortest(|price| prove(0.0, price), level);
            let length = |band: Band| folded_normal(band.bias, band.spread, level);
            return if length(found) <= length(plain) { found } else { plain };
        }
        let [low, high] = [-1.0, 1.0].map(|side| prove(side, noise_length(evidence)).centre);
        Band::certain(Enclosure::common(&[plain.centre, low, high]))
    }
}

/// What a band is proved from.
#[derive(Clone, Copy)]
pub struct Premises<'a> {
    pub evidence: &'a Evidence,
    /// The result of [`Field::aggregate`], or nothing.
    pub aggregate: &'a [f64],
    pub radius: f64,
    pub level: f64,
}

fn noise_length(evidence: &Evidence) -> f64 {
    if let Law::Together(length) = evidence.law { length } else { 1.0 }
}

/// The shortest fixed-length interval for Gaussian errors (Donoho, 1994), given the band that minimises bias +
/// price·spread for any price. At the best band, that price is the rate at which the interval itself trades the two.
pub fn shortest(mut band_at: impl FnMut(f64) -> Band, level: f64) -> Band {
    let (mut price, mut band) = (2.0, band_at(2.0));
    for _ in 0..8 {
        let wanted = noise_price(band.bias, band.spread, level);
        if wanted.is_nan() || (wanted / price - 1.0).abs() < 1e-3 {
            break;
        }
        price = wanted;
        band = band_at(price);
    }
    band
}
