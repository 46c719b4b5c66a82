//! The functions whose largest distance from some polynomial of a degree, over the domain, is within the radius.
//!
//! Such a function is a polynomial plus any rest of that size, so each value, and each mean, has a rest of its own.

use std::collections::BTreeMap;

use optrec_core::Result;
use optrec_core::data::{Array, Domain, Functional, Kind, Sites, Term};
use optrec_core::error::refuse;
use optrec_core::function::formula::{Chebyshev, Directed, Formula};
use optrec_core::kernel::nodes::{Fineness, Nodes};
use optrec_core::numeric::simd::largest;
use optrec_core::spatial::grid;
use optrec_core::spec::{ShapeConstraints, Space, ValueRange};
use optrec_dense::conic::{Affine, Program};

use crate::relaxation::{Anchors, Outline, Platform, Relaxation, Scale, Scaled, Subspace};

/// The most polynomials of a basis.
const MOST_TERMS: usize = 300;

pub struct NearPolynomial {
    basis: Chebyshev,
    domain: Domain,
}

/// The variable of the rest at each point.
type Rests = BTreeMap<Vec<u64>, usize>;

impl NearPolynomial {
    pub fn check(degree: usize, dimension: usize) -> Result<()> {
        match Chebyshev::count(degree, dimension) {
            count if count > MOST_TERMS as f64 => {
                refuse!(
                    "polynomials of degree {degree} in {dimension} inputs have {count} terms, past the limit of {MOST_TERMS}: lower the degree"
                )
            }
            _ => Ok(()),
        }
    }

    pub fn new(degree: usize, domain: &Domain) -> Self {
        Self { basis: Chebyshev::new(degree, domain.sides()), domain: domain.clone() }
    }

    /// `parts` gives the points that stand for the rest of a term, with their shares; or none, for a rest of its own.
    fn describe(&self, sites: &Sites, parts: impl Fn(&Term) -> Vec<(Vec<f64>, f64)>) -> (Outline, Rests) {
        let (mut program, mut rests) = (Program::new(self.basis.coefficients.len()), Rests::new());
        let (norm, mut forms) = (program.variable(), Vec::new());
        let mut rest = || {
            let rest = program.variable();
            program.length_at_most(&[&rest], &norm);
            rest.terms[0].0
        };
        for functional in sites.functionals() {
            let mut form = Affine::default();
            for term in functional.terms() {
                form.terms.extend(self.basis.measure(term).into_iter().map(|x| term.weight * x).enumerate());
                let parts = parts(term);
                form.terms.extend(parts.is_empty().then(|| (rest(), term.weight)));
                for (point, share) in parts {
                    let key = point.iter().map(|x| (x + 0.0).to_bits()).collect();
                    form.terms.push((*rests.entry(key).or_insert_with(&mut rest), share));
                }
            }
            forms.push(form);
        }
        (Outline { program, norm, forms }, rests)
    }
}

impl Scaled for NearPolynomial {
    fn has_constants(&self) -> bool {
        true
    }
}

impl Relaxation for NearPolynomial {
    fn outline(&self, sites: &Sites, _: Scale) -> Option<(Outline, f64)> {
        let parts = |term: &Term| Vec::from_iter((term.kind == Kind::Value).then(|| (term.from.clone(), term.weight)));
        Some((self.describe(sites, parts).0, 1.0))
    }

    fn anchors(&self) -> Anchors {
        Anchors::Variables(self.basis.coefficients.len())
    }

    fn near_rows(&self) -> usize {
        500.max(3 * self.basis.coefficients.len())
    }

    /// A mean has a rest of its own, as has any point of the box that is no site.
    fn cell(&self, cell: &[[f64; 2]]) -> (Functional, [f64; 2]) {
        let [low, high] = [0, 1].map(|end| Vec::from_iter(cell.iter().map(|side| side[end])));
        (Functional::mean(&low, &high), [self.basis.changes(&grid::centre_and_reaches(cell).1).iter().sum(), 0.0])
    }
}

impl Subspace for NearPolynomial {
    fn platform(&self, sites: &Sites, Scale { centre, unit }: Scale) -> Result<Platform<'_>> {
        let (outline, rests) = self.describe(sites, |term| {
            let nodes = Sites::of([term.clone().into()]).map(|site| Nodes::new(&site, Fineness::Count(8)));
            nodes.map_or_else(
                |_| Vec::new(),
                |nodes| nodes.points.iter().map(<[f64]>::to_vec).zip(nodes.weights).collect(),
            )
        });
        let points =
            Sites::from_flat(sites.dimension(), rests.keys().flatten().map(|&bits| f64::from_bits(bits)).collect());
        let function = move |point: &[f64]| {
            let mut polynomial = self.basis.clone();
            let own = point[..polynomial.coefficients.len()].iter().enumerate();
            polynomial.coefficients = own.map(|(k, c)| unit * c + if k == 0 { centre } else { 0.0 }).collect();
            let rests = Array::from_iter(rests.values().map(|&rest| unit * point[rest]));
            let size = largest(&rests).max(1e-300);
            let constraints =
                ShapeConstraints { range: ValueRange(-size, size), ..ShapeConstraints::free(points.dimension()) };
            let parts = [
                Some(Formula::Polynomial(polynomial)),
                Directed::through(points.clone(), rests, constraints, 1.0 + 1e-9).map(Formula::Directed),
            ];
            (
                Formula::Sum(parts.into_iter().flatten().map(|part| part.on(&self.domain)).collect()).on(&self.domain),
                size / unit,
            )
        };
        Ok(Platform { outline, spec: Space::Class, function: Box::new(function), forms: None, cuts: None })
    }
}
