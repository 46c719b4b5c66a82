//! Polynomials of a total degree, as sums of products of Chebyshev polynomials on a box.

use crate::data::{Array, Functional, Kind, Term};
use crate::numeric::quadrature::gauss_legendre;
use crate::numeric::rounding::{self, Enclosure};
use crate::numeric::simd::{add_scaled, dot};
use crate::spatial::grid;

#[derive(Debug, Clone, PartialEq)]
pub struct Chebyshev {
    pub sides: Vec<[f64; 2]>,
    /// The degree along each axis of each product, of which the first is the constant.
    pub products: Vec<Vec<usize>>,
    pub coefficients: Array,
}

impl Chebyshev {
    /// The number of polynomials in a basis.
    pub fn count(degree: usize, dimension: usize) -> f64 {
        (1..=degree).map(|k| (dimension + k) as f64 / k as f64).product::<f64>().round()
    }

    /// The polynomial 0.
    pub fn new(degree: usize, sides: &[[f64; 2]]) -> Self {
        let longer = |products: Vec<Vec<usize>>, _| {
            let each = |start: Vec<usize>| {
                (0..=degree - start.iter().sum::<usize>()).map(move |k| [&start[..], &[k]].concat())
            };
            products.into_iter().flat_map(each).collect()
        };
        let products = sides.iter().fold(vec![Vec::new()], longer);
        Self { sides: sides.to_vec(), coefficients: vec![0.0; products.len()].into(), products }
    }

    fn degree(&self) -> usize {
        self.products.iter().map(|product| product.iter().sum()).max().unwrap_or(0)
    }

    /// The place of a point in the box, from −1 to 1 along each axis.
    fn place(&self, site: &[f64]) -> Vec<f64> {
        site.iter().zip(&self.sides).map(|(x, [low, high])| ((x - low) - (high - x)) / (high - low)).collect()
    }

    fn at_place(&self, place: &[f64]) -> Vec<f64> {
        let degree = self.degree();
        self.multiplied(&Vec::from_iter(place.iter().map(|&t| along(t, degree))))
    }

    fn multiplied(&self, tables: &[Vec<f64>]) -> Vec<f64> {
        self.products.iter().map(|product| product.iter().zip(tables).map(|(&k, table)| table[k]).product()).collect()
    }

    /// What a value or a mean, less its weight, gives for each product. The rule is exact.
    pub fn measure(&self, term: &Term) -> Vec<f64> {
        let (from, to, degree) = (self.place(&term.from), self.place(&term.to), self.degree());
        let mean = |at: &dyn Fn(f64) -> Vec<f64>| {
            let mut sums = vec![0.0; at(0.0).len()];
            gauss_legendre(degree / 2 + 1).into_iter().for_each(|(t, weight)| add_scaled(&mut sums, weight, &at(t)));
            sums
        };
        let ends = from.iter().zip(&to);
        match term.kind {
            Kind::Line => mean(&|t| self.at_place(&Vec::from_iter(ends.clone().map(|(a, b)| a + t * (b - a))))),
            Kind::Mean => {
                self.multiplied(&Vec::from_iter(ends.map(|(a, b)| mean(&|t| along(a + t * (b - a), degree)))))
            }
            _ => self.at_place(&from),
        }
    }

    /// A bound on the error of [`Chebyshev::measure`] for each term of a functional within the box, and of their sum.
    pub fn rounding(&self, functional: &Functional) -> f64 {
        let share = if functional.kind() == Some(Kind::Value) { 16.0 } else { 128.0 };
        share * rounding::UNIT * (self.degree().pow(2) + self.sides.len() + functional.terms().len()) as f64
    }

    pub fn value(&self, site: &[f64]) -> f64 {
        dot(&self.coefficients, &self.at_place(&self.place(site)))
    }

    /// For each product, a bound on its change within a part of the box, from a point to one that is this far off along
    /// each axis. By Markov's inequality, the slope of a Chebyshev polynomial is at most the square of its degree.
    pub fn changes(&self, reaches: &[f64]) -> Vec<f64> {
        let change = |product: &Vec<usize>| {
            let each = product.iter().zip(reaches).zip(&self.sides);
            each.map(|((k, reach), [low, high])| (k * k) as f64 * 2.0 * reach / (high - low)).sum::<f64>().min(2.0)
                + 1e-11
        };
        self.products.iter().map(change).collect()
    }

    /// Its range throughout a part of its box.
    pub fn range(&self, cell: &[[f64; 2]]) -> Enclosure {
        let ((centre, reaches), sizes) =
            (grid::centre_and_reaches(cell), Vec::from_iter(self.coefficients.iter().map(|c| c.abs())));
        Enclosure::exact(self.value(&centre)).widen(rounding::dot(&sizes, &self.changes(&reaches)).high)
    }
}

/// The Chebyshev polynomials up to a degree, at t.
fn along(t: f64, degree: usize) -> Vec<f64> {
    let pairs = std::iter::successors(Some((1.0, t)), |&(before, last)| Some((last, 2.0 * t * last - before)));
    pairs.take(degree + 1).map(|pair| pair.0).collect()
}
