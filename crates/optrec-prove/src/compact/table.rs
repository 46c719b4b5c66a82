//! The convex hull of a table's functions, or the functions near their span in root mean square over the mesh.

use std::collections::BTreeMap;

use optrec_core::data::{Domain, Functional, Sites};
use optrec_core::numeric::rounding;
use optrec_core::numeric::simd::{add_scaled, dot};
use optrec_core::spatial::grid;
use optrec_core::spec::Space;
use optrec_core::{Error, Result};
use optrec_dense::conic::{Affine, Program};

use super::Dictionary;
use crate::evidence::Evidence;
use crate::relaxation::{Anchors, CellBound, ConicSet, Parametrisation, Relaxation, Relaxed, Scale, Scaled, Subspace};

pub struct TableClass {
    /// For a span, its functions are a basis.
    dictionary: Dictionary,
    is_span: bool,
    domain: Domain,
}

/// A program whose first variables are so many shares, which are not negative and add up to 1.
pub fn simplex(count: usize) -> Program {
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

impl TableClass {
    pub fn hull(dictionary: &Dictionary, domain: &Domain) -> Self {
        Self { dictionary: dictionary.clone(), is_span: false, domain: domain.clone() }
    }

    /// The whole span, if a basis is known to reach all of it.
    pub fn span(dictionary: &Dictionary, domain: &Domain) -> Option<Self> {
        let span = dictionary.span();
        span.is_whole.then(|| Self::leading(dictionary, span.basis.len(), domain))
    }

    /// The span, if so many sites can determine it. Otherwise only as many of its first directions, and none that is the
    /// mere rounding of the table, which is rough.
    pub fn part(dictionary: &Dictionary, sites: usize, domain: &Domain) -> Self {
        let span = dictionary.span();
        let is_cut = span.is_orthogonalised && span.basis.len() > sites;
        Self::leading(dictionary, if is_cut { span.resolved.min(sites) } else { span.basis.len() }, domain)
    }

    /// For a fit with no radius: as many of the first directions as give least squares the least leave-one-out error.
    pub fn validated(dictionary: &Dictionary, data: &Evidence, domain: &Domain) -> Self {
        let (span, Some(rows)) = (dictionary.span(), dictionary.rows(&data.sites)) else {
            return Self::part(dictionary, 0, domain);
        };
        if !span.is_orthogonalised {
            return Self::leading(dictionary, span.basis.len(), domain);
        }
        let (mut errors, mut leverages) = (data.values.to_vec(), vec![0.0; data.len()]);
        let (mut units, mut best) = (Vec::<Vec<f64>>::new(), (f64::INFINITY, 1));
        for (count, column) in (1..).zip(&span.basis[..span.resolved.min(data.len() - 1)]) {
            let mut unit =
                Vec::from_iter(rows.iter().map(|terms| terms.iter().map(|&(row, weight)| weight * column[row]).sum()));
            units.iter().chain(&units).for_each(|other| {
                let along = dot(other, &unit);
                add_scaled(&mut unit, -along, other)
            });
            let length = rounding::length(unit.iter().copied());
            unit.iter_mut().for_each(|x| *x /= length);
            let along = dot(&unit, &errors);
            add_scaled(&mut errors, -along, &unit);
            leverages.iter_mut().zip(&unit).for_each(|(leverage, x)| *leverage += x * x);
            let left_out = errors.iter().zip(&leverages).map(|(error, leverage)| error / (1.0 - leverage).max(0.0));
            let error = rounding::length(left_out);
            best = if error < best.0 { (error, count) } else { best };
            units.push(unit);
        }
        Self::leading(dictionary, best.1, domain)
    }

    fn leading(dictionary: &Dictionary, count: usize, domain: &Domain) -> Self {
        let dictionary = dictionary.with_columns(dictionary.span().basis[..count].to_vec());
        Self { dictionary, is_span: true, domain: domain.clone() }
    }

    /// The conic set, and for a span the variable of each row's distance from it. Other rows need have none.
    fn describe(&self, sites: &Sites, Scale { centre, unit }: Scale) -> Option<(ConicSet, BTreeMap<usize, usize>)> {
        let (Dictionary { mesh, columns, .. }, mut distances) = (&self.dictionary, BTreeMap::new());
        let mut program = if self.is_span { Program::new(columns.len()) } else { simplex(columns.len()) };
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
        let forms = self.dictionary.rows(sites)?.into_iter().map(form).collect();
        let each = Vec::from_iter(distances.values().map(|&distance| Affine::term(distance, 1.0)));
        let norm = if self.is_span { program.norm_of(each.chunks(1), 2.0) } else { Affine::default() };
        Some((ConicSet { program, norm, forms }, distances))
    }
}

impl Scaled for TableClass {
    fn has_constants(&self) -> bool {
        !self.is_span
    }
}

impl Relaxation for TableClass {
    fn relax(&self, sites: &Sites, scale: Scale) -> Option<Relaxed> {
        self.describe(sites, scale).map(|(set, _)| Relaxed { set, growth: 1.0 })
    }

    fn anchors(&self) -> Anchors {
        Anchors::Variables(if self.is_span { self.dictionary.columns.len() } else { 0 })
    }

    fn near_rows(&self) -> usize {
        400.max(2 * self.dictionary.columns.len())
    }

    /// Only the rows of the mesh are ever asked about.
    fn cell(&self, cell: &[[f64; 2]]) -> CellBound {
        CellBound { functional: Functional::value(&grid::centre_and_reaches(cell).0), per_anchor: 0.0, per_norm: 0.0 }
    }
}

impl Subspace for TableClass {
    fn parametrise(&self, sites: &Sites, scale: Scale) -> Result<Parametrisation<'_>> {
        let off_mesh = Error::Shape("a site is not among the rows of the class's table".into());
        let (set, distances) = self.describe(sites, scale).ok_or(off_mesh)?;
        let Dictionary { mesh, columns, .. } = &self.dictionary;
        let function = move |point: &[f64]| {
            let (mut values, own) = (vec![0.0; mesh.sites.len()], &point[..columns.len()]);
            let weights = if self.is_span { own.iter().map(|c| scale.unit * c).collect() } else { shares(own) };
            columns.iter().zip(weights).for_each(|(column, weight)| add_scaled(&mut values, weight, column));
            distances.iter().for_each(|(&row, &distance)| {
                values[row] += scale.unit * point[distance] * (mesh.sites.len() as f64).sqrt()
            });
            let norm =
                if self.is_span { rounding::length(distances.values().map(|&distance| point[distance])) } else { 0.0 };
            (self.dictionary.function(values.into(), &self.domain), norm)
        };
        Ok(Parametrisation { set, spec: Space::Class, function: Box::new(function), forms: None, cuts: None })
    }
}
