//! The convex mixes of a table's functions, or the functions near their span in root mean square over the mesh.

use std::collections::BTreeMap;

use optrec_dense::conic::{Affine, Program};

use super::Library;
use crate::class::outline::{Anchors, Outline, Platform, Relaxation, Scale, Scaled, Subspace};
use crate::numeric::rounding;
use crate::numeric::simd::{add_scaled, dot, largest};
use crate::space::grid;
use crate::{Array, Domain, Error, Functional, Result, Sites, Space};

/// A function whose part outside the span of the earlier ones is smaller than this, relative to its size, is a mix of them.
const DEPENDENT: f64 = 1e-10;

pub struct Tabled {
    library: Library,
    is_span: bool,
    domain: Domain,
}

/// The columns that add to the span, each over its largest size.
fn independent(columns: &[Array]) -> Vec<Array> {
    let mut units = Vec::<Vec<f64>>::new();
    let scaled = columns.iter().map(|column| (column, largest(column))).filter(|(_, size)| *size > 0.0);
    let scaled = scaled.map(|(column, size)| Array::from_iter(column.iter().map(|x| x / size.log2().ceil().exp2())));
    let is_new = |column: &Array| {
        let mut rest = column.to_vec();
        for unit in units.iter().chain(&units) {
            let share = dot(unit, &rest);
            add_scaled(&mut rest, -share, unit);
        }
        let size = dot(&rest, &rest).sqrt();
        let is_new = size > DEPENDENT * dot(column, column).sqrt();
        units.extend(is_new.then(|| rest.iter().map(|x| x / size).collect()));
        is_new
    };
    scaled.filter(is_new).collect()
}

/// Shares of so many functions that are not negative and add up to 1, as the first variables.
pub fn mixes(count: usize) -> Program {
    let mut program = Program::new(count);
    (0..count).for_each(|k| program.not_negative(&Affine::term(k, 1.0)));
    program.zero(&Affine { terms: (0..count).map(|k| (k, 1.0)).collect(), constant: -1.0 });
    program
}

/// The same shares from a solver, without its rounding.
pub fn shares(point: &[f64]) -> Vec<f64> {
    let total: f64 = point.iter().map(|share| share.max(0.0)).sum();
    point.iter().map(|share| share.max(0.0) / total).collect()
}

impl Tabled {
    pub fn new(mut library: Library, is_span: bool, domain: &Domain) -> Self {
        if is_span {
            library.columns = independent(&library.columns);
        }
        Self { library, is_span, domain: domain.clone() }
    }

    /// The outline, and for a span the variable of each row's distance from it. Other rows need have none.
    fn describe(&self, sites: &Sites, Scale { centre, unit }: Scale) -> Option<(Outline, BTreeMap<usize, usize>)> {
        let (Library { mesh, columns }, mut distances) = (&self.library, BTreeMap::new());
        let mut program = if self.is_span { Program::new(columns.len()) } else { mixes(columns.len()) };
        let form = |terms: Vec<(usize, f64)>| {
            let mut form = Affine::default();
            for (row, weight) in terms {
                let entry = |value: f64| weight * if self.is_span { value } else { (value - centre) / unit };
                form.terms.extend(columns.iter().map(|column| entry(column[row])).enumerate());
                if self.is_span {
                    let distance = *distances.entry(row).or_insert_with(|| program.variable().terms[0].0);
                    form.terms.push((distance, weight * (mesh.sites.len() as f64).sqrt()));
                }
            }
            form
        };
        let forms = self.library.rows(sites)?.into_iter().map(form).collect();
        let each = Vec::from_iter(distances.values().map(|&distance| Affine::term(distance, 1.0)));
        let norm = if self.is_span { program.norm_of(each.chunks(1), 2.0) } else { Affine::default() };
        Some((Outline { program, norm, forms }, distances))
    }
}

impl Scaled for Tabled {
    fn has_constants(&self) -> bool {
        !self.is_span
    }
}

impl Relaxation for Tabled {
    fn outline(&self, sites: &Sites, scale: Scale) -> Option<(Outline, f64)> {
        self.describe(sites, scale).map(|(outline, _)| (outline, 1.0))
    }

    fn anchors(&self) -> Anchors {
        Anchors::Variables(if self.is_span { self.library.columns.len() } else { 0 })
    }

    fn near_rows(&self) -> usize {
        400.max(2 * self.library.columns.len())
    }

    /// Only the rows of the mesh are ever asked about.
    fn cell(&self, cell: &[[f64; 2]]) -> (Functional, [f64; 2]) {
        (Functional::value(&grid::centre_and_reaches(cell).0), [0.0; 2])
    }
}

impl Subspace for Tabled {
    fn platform(&self, sites: &Sites, scale: Scale) -> Result<Platform<'_>> {
        let (outline, distances) = self
            .describe(sites, scale)
            .ok_or(Error::Shape("a site is not among the rows of the class's table".into()))?;
        let Library { mesh, columns } = &self.library;
        let function = move |point: &[f64]| {
            let (mut values, own) = (vec![0.0; mesh.sites.len()], &point[..columns.len()]);
            let weights = if self.is_span { own.iter().map(|c| scale.unit * c).collect() } else { shares(own) };
            columns.iter().zip(weights).for_each(|(column, weight)| add_scaled(&mut values, weight, column));
            distances.iter().for_each(|(&row, &distance)| {
                values[row] += scale.unit * point[distance] * (mesh.sites.len() as f64).sqrt()
            });
            let norm =
                if self.is_span { rounding::length(distances.values().map(|&distance| point[distance])) } else { 0.0 };
            (self.library.function(values.into(), &self.domain), norm)
        };
        Ok(Platform { outline, spec: Space::Class, function: Box::new(function), forms: None, cuts: None })
    }
}
