//! The functions whose largest distance from some polynomial of a degree, over the domain, is within the radius.
//!
//! Such a function is a polynomial plus any remainder of that size, so each value, and each mean, has a remainder of its
//! own.

use std::collections::BTreeMap;

use optrec_core::Result;
use optrec_core::data::{Array, Domain, Functional, Kind, Sites, Term};
use optrec_core::error::refuse;
use optrec_core::function::formula::{Chebyshev, Directed, Formula};
use optrec_core::kernel::nodes::{Fineness, Nodes};
use optrec_core::numeric::minimax::{Budget, Rows, Target};
use optrec_core::numeric::rounding::{self, Enclosure, above};
use optrec_core::numeric::simd::{add_scaled, largest};
use optrec_core::spatial::grid;
use optrec_core::spec::{ShapeConstraints, Space, ValueRange};
use optrec_dense::conic::{Affine, Program};

use crate::evidence::Evidence;
use crate::relaxation::{Anchors, CellBound, ConicSet, Parametrisation, Relaxation, Relaxed, Scale, Scaled, Subspace};

/// The most polynomials of a basis. Each costs two programs to bound its coefficient, and a dense column in all of them.
const MOST_TERMS: usize = 300;

pub struct NearPolynomial {
    basis: Chebyshev,
    domain: Domain,
}

/// The variable of the remainder at each point.
type Remainders = BTreeMap<Vec<u64>, usize>;

impl NearPolynomial {
    pub fn check(degree: usize, dimension: usize) -> Result<()> {
        let count = Chebyshev::count(degree, dimension);
        if count > MOST_TERMS as f64 {
            refuse!(
                "polynomials of degree {degree} in {dimension} inputs have {count} terms, past the limit of {MOST_TERMS}: lower the degree"
            );
        }
        Ok(())
    }

    pub fn new(degree: usize, domain: &Domain) -> Self {
        Self { basis: Chebyshev::new(degree, domain.sides()), domain: domain.clone() }
    }

    /// What a functional measures of each polynomial, with a remainder for each of its terms.
    pub fn target(&self, functional: &Functional) -> Target {
        let mut target = Target::zero(self.basis.coefficients.len());
        functional
            .terms()
            .iter()
            .for_each(|term| add_scaled(&mut target.terms, term.weight, &self.basis.measure(term)));
        let remainder = rounding::sum_of_sizes(&Vec::from_iter(functional.terms().iter().map(|term| term.weight)));
        Target { error: remainder * self.basis.rounding(functional), remainder, ..target }
    }

    pub fn rows(&self, evidence: &Evidence) -> Rows {
        let targets = Vec::from_iter(evidence.sites.functionals().map(|one| self.target(&one)));
        Rows {
            terms: (0..self.basis.coefficients.len())
                .flat_map(|place| targets.iter().map(move |own| own.terms[place]))
                .collect(),
            errors: targets.iter().map(|own| own.error).collect(),
            values: evidence.values.to_vec(),
            levels: evidence.levels.to_vec(),
            remainders: targets.iter().map(|own| own.remainder).collect(),
        }
    }

    /// As [`Chebyshev::changes`].
    pub fn changes(&self, reaches: &[f64]) -> Vec<f64> {
        self.basis.changes(reaches)
    }

    /// `parts` gives the points that stand for the remainder of a term, with their shares; or none, for a remainder of
    /// its own.
    fn describe(&self, sites: &Sites, parts: impl Fn(&Term) -> Vec<(Vec<f64>, f64)>) -> (ConicSet, Remainders) {
        let (mut program, mut remainders) = (Program::new(self.basis.coefficients.len()), Remainders::new());
        let (norm, mut forms) = (program.variable(), Vec::new());
        let mut remainder = || {
            let remainder = program.variable();
            program.length_at_most(&[&remainder], &norm);
            remainder.terms[0].0
        };
        for functional in sites.functionals() {
            let mut form = Affine::default();
            for term in functional.terms() {
                form.terms.extend(self.basis.measure(term).into_iter().map(|x| term.weight * x).enumerate());
                let parts = parts(term);
                form.terms.extend(parts.is_empty().then(|| (remainder(), term.weight)));
                for (point, share) in parts {
                    let key = point.iter().map(|x| (x + 0.0).to_bits()).collect();
                    form.terms.push((*remainders.entry(key).or_insert_with(&mut remainder), share));
                }
            }
            forms.push(form);
        }
        (ConicSet { program, norm, forms }, remainders)
    }
}

impl Scaled for NearPolynomial {
    fn has_constants(&self) -> bool {
        true
    }
}

impl Relaxation for NearPolynomial {
    fn relax(&self, sites: &Sites, _: Scale) -> Option<Relaxed> {
        let parts = |term: &Term| Vec::from_iter((term.kind == Kind::Value).then(|| (term.from.clone(), term.weight)));
        Some(Relaxed { set: self.describe(sites, parts).0, growth: 1.0 })
    }

    fn anchors(&self) -> Anchors {
        Anchors::Variables(self.basis.coefficients.len())
    }

    fn anchor_size(&self, evidence: &Evidence, radius: f64, Scale { centre, unit }: Scale) -> Option<f64> {
        let mut ranges = self.rows(evidence).estimator(Budget { radius, law: evidence.law, level: 0.5 }).coefficients();
        ranges[0] = ranges[0] - Enclosure::exact(centre);
        Some(above(ranges.into_iter().map(Enclosure::magnitude).fold(0.0, f64::max) / unit, 1))
    }

    fn near_rows(&self) -> usize {
        500.max(3 * self.basis.coefficients.len())
    }

    /// A mean has a remainder of its own, as has any point of the box that is no site.
    fn cell(&self, cell: &[[f64; 2]]) -> CellBound {
        let [low, high] = [0, 1].map(|end| Vec::from_iter(cell.iter().map(|side| side[end])));
        let per_anchor = self.basis.changes(&grid::centre_and_reaches(cell).1).iter().sum();
        CellBound { functional: Functional::mean(&low, &high), per_anchor, per_norm: 0.0 }
    }
}

impl Subspace for NearPolynomial {
    fn parametrise(&self, sites: &Sites, Scale { centre, unit }: Scale) -> Result<Parametrisation<'_>> {
        let (set, remainders) = self.describe(sites, |term| {
            let Ok(site) = Sites::of([term.clone().into()]) else { return Vec::new() };
            let nodes = Nodes::new(&site, Fineness::Count(8));
            nodes.points.iter().map(<[f64]>::to_vec).zip(nodes.weights).collect()
        });
        let points = Sites::from_flat(
            sites.dimension(),
            remainders.keys().flatten().map(|&bits| f64::from_bits(bits)).collect(),
        );
        let function = move |point: &[f64]| {
            let mut polynomial = self.basis.clone();
            let own = point[..polynomial.coefficients.len()].iter().enumerate();
            polynomial.coefficients = own.map(|(k, c)| unit * c + if k == 0 { centre } else { 0.0 }).collect();
            let remainders = Array::from_iter(remainders.values().map(|&remainder| unit * point[remainder]));
            let size = largest(&remainders).max(1e-300);
            let constraints =
                ShapeConstraints { range: ValueRange(-size, size), ..ShapeConstraints::free(points.dimension()) };
            let cones = Directed::through(points.clone(), remainders, constraints, 1.0 + 1e-9).map(Formula::Directed);
            let parts = [Formula::Polynomial(polynomial)].into_iter().chain(cones).map(|part| part.on(&self.domain));
            (Formula::Sum(parts.collect()).on(&self.domain), size / unit)
        };
        Ok(Parametrisation { set, spec: Space::Class, function: Box::new(function), forms: None, cuts: None })
    }
}
