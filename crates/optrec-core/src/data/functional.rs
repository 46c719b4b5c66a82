//! Linear measurements of a function: values, slopes, means over boxes and along segments, and weighted sums of those.

use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::str::FromStr;

use crate::error::refuse;
use crate::numeric::rounding::{self, Enclosure};
use crate::text::Exact;
use crate::{Error, Result, syntax};

/// What one term of a [`Functional`] measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The value at a point.
    Value,
    /// The slope at a point along the axis in this place, counted from 0.
    Slope(usize),
    /// The mean over a box.
    Mean,
    /// The mean along a segment that is parallel to no axis.
    Line,
}

/// One measurement, and its weight in a sum.
#[derive(Debug, Clone, PartialEq, PartialOrd)]
#[non_exhaustive]
pub struct Term {
    /// What it measures.
    pub kind: Kind,
    /// Its point, the near corner of its box, or the start of its segment.
    pub from: Vec<f64>,
    /// The same point, the far corner, or the end.
    pub to: Vec<f64>,
    /// Its weight.
    pub weight: f64,
}

/// A linear measurement, which is a datum or a query. Functionals add, subtract, and multiply by numbers.
///
/// As text it is a sum such as `2*mean(0/0:1/1) - value(0.5/0.5) + d1(0/1) + line(0/0:1/1)`, where `d1` is the slope
/// along the first input.
#[derive(Debug, Clone, PartialEq, PartialOrd)]
pub struct Functional(Vec<Term>);

#[doc(hidden)]
impl Term {
    /// The one way to write this measurement: a box starts at its least corner, and what has no extent is a value.
    pub fn new(kind: Kind, from: &[f64], to: &[f64]) -> Self {
        let ends = from.iter().zip(to);
        let kind = match (kind, ends.clone().filter(|(a, b)| a != b).count()) {
            (Kind::Mean | Kind::Line, 0) => Kind::Value,
            (Kind::Line, 1) => Kind::Mean,
            _ => kind,
        };
        let (from, to) = match kind {
            Kind::Mean if from.len() == to.len() => ends.map(|(&a, &b)| if a > b { (b, a) } else { (a, b) }).unzip(),
            Kind::Line if from > to => (to.to_vec(), from.to_vec()),
            _ => (from.to_vec(), to.to_vec()),
        };
        Self { kind, from, to, weight: 1.0 }
    }

    pub fn centre(&self) -> Vec<f64> {
        self.from.iter().zip(&self.to).map(|(a, b)| a.midpoint(*b)).collect()
    }

    /// The vectors that span it from its start: none for a point, one for a segment, and the sides of a box.
    pub fn edges(&self) -> Vec<Vec<f64>> {
        let whole = Vec::from_iter(self.from.iter().zip(&self.to).map(|(a, b)| b - a));
        let side = |axis: usize| Vec::from_iter((0..whole.len()).map(|k| if k == axis { whole[k] } else { 0.0 }));
        match self.kind {
            Kind::Value | Kind::Slope(_) => Vec::new(),
            Kind::Mean => (0..whole.len()).filter(|&axis| whole[axis] != 0.0).map(side).collect(),
            Kind::Line => vec![whole],
        }
    }

    /// The least and greatest coordinate that it reaches along each axis.
    pub fn extent(&self) -> Vec<[f64; 2]> {
        self.from.iter().zip(&self.to).map(|(&a, &b)| [a.min(b), a.max(b)]).collect()
    }

    /// What it gives for the function 1.
    pub fn mass(&self) -> f64 {
        if let Kind::Slope(_) = self.kind { 0.0 } else { self.weight }
    }
}

impl Functional {
    /// The value at a site.
    pub fn value(site: &[f64]) -> Self {
        Term::new(Kind::Value, site, site).into()
    }

    /// The slope at a site along the input in this place, counted from 0.
    pub fn slope(site: &[f64], axis: usize) -> Self {
        Term::new(Kind::Slope(axis), site, site).into()
    }

    /// The mean over the box with these opposite corners. A side may have no width.
    pub fn mean(corner: &[f64], opposite: &[f64]) -> Self {
        Term::new(Kind::Mean, corner, opposite).into()
    }

    /// The mean along the segment with these ends.
    pub fn line(start: &[f64], end: &[f64]) -> Self {
        Term::new(Kind::Line, start, end).into()
    }

    /// Its terms, of which there is at least one.
    #[inline]
    pub fn terms(&self) -> &[Term] {
        &self.0
    }

    /// Its kind, unless it has several terms or a weight.
    #[inline]
    pub fn kind(&self) -> Option<Kind> {
        if let [Term { kind, weight: 1.0, .. }] = self.0[..] { Some(kind) } else { None }
    }
}

#[doc(hidden)]
impl Functional {
    /// The sum of some terms, if there are any.
    pub fn sum(mut terms: Vec<Term>) -> Option<Self> {
        terms.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        (!terms.is_empty()).then_some(Self(terms))
    }

    /// The point that stands for it where sites are sorted or searched. It has a NaN if any of its numbers is one.
    pub fn centre(&self) -> Vec<f64> {
        let mut centre = self.0[0].centre();
        for (count, term) in (1..).zip(&self.0) {
            let step = |(x, own): (&mut f64, f64)| *x += (own - *x) / f64::from(count) + 0.0 * term.weight;
            centre.iter_mut().zip(term.centre()).for_each(step);
        }
        centre
    }

    /// What it gives for the function 1, to rounding.
    pub fn mass(&self) -> f64 {
        self.0.iter().map(Term::mass).sum()
    }

    /// The size of its noise over that of a value's, given the same for a slope along each axis.
    pub fn noise_unit(&self, slope_units: &[f64]) -> f64 {
        let unit =
            |term: &Term| term.weight.abs() * if let Kind::Slope(axis) = term.kind { slope_units[axis] } else { 1.0 };
        self.0.iter().map(unit).sum::<f64>().max(1e-100)
    }

    /// What it gives for a constant function.
    pub fn of_constant(&self, constant: f64) -> Enclosure {
        let masses = Vec::from_iter(self.terms().iter().map(Term::mass));
        rounding::dot(&masses, &vec![constant; masses.len()])
    }

    /// What it can give for a function whose values all lie in this range.
    pub fn of_range(&self, range: Enclosure) -> Enclosure {
        let part = |term: &Term| {
            let [a, b] = [range.low, range.high].map(|end| end * term.weight);
            match term.kind {
                Kind::Slope(_) => Enclosure::WHOLE,
                _ if term.weight == 1.0 => range,
                _ => Enclosure { low: a.min(b), high: a.max(b) } + Enclosure::exact(0.0),
            }
        };
        self.terms().iter().map(part).reduce(|a, b| a + b).unwrap_or(Enclosure::WHOLE)
    }
}

impl From<Term> for Functional {
    fn from(term: Term) -> Self {
        Self(vec![term])
    }
}

impl Add for Functional {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::sum([self.0, other.0].concat()).expect("both have a term")
    }
}

impl Sub for Functional {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl Mul<f64> for Functional {
    type Output = Self;

    fn mul(mut self, factor: f64) -> Self {
        self.0.iter_mut().for_each(|term| term.weight *= factor);
        self
    }
}

fn read_term(text: &str) -> Option<Term> {
    let (head, places) = text.split_once('(')?;
    let (weight, name) = match head.split_once('*') {
        Some((weight, name)) => (syntax::number(weight.strip_prefix('+').unwrap_or(weight))?, name),
        None => (if head.starts_with('-') { -1.0 } else { 1.0 }, head.strip_prefix(['+', '-']).unwrap_or(head)),
    };
    let point = |text: &str| text.split('/').map(syntax::number).collect::<Option<Vec<_>>>();
    let (kind, (from, to)) = match (name, places.split_once(':')) {
        ("mean", Some(ends)) => (Kind::Mean, ends),
        ("line", Some(ends)) => (Kind::Line, ends),
        ("value", None) => (Kind::Value, (places, places)),
        (_, None) => (Kind::Slope(name.strip_prefix('d')?.parse::<usize>().ok()?.checked_sub(1)?), (places, places)),
        _ => return None,
    };
    Some(Term { weight, ..Term::new(kind, &point(from)?, &point(to)?) })
}

impl FromStr for Functional {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let packed = String::from_iter(text.to_lowercase().split_whitespace());
        let terms = packed.strip_suffix(')').and_then(|terms| terms.split(')').map(read_term).collect());
        match terms.and_then(Self::sum) {
            Some(sum) => Ok(sum),
            None => refuse!("a sum is written as in 2*mean(0/0:1/1) - value(0.5/0.5) + d1(0/1), not \"{text}\""),
        }
    }
}

impl fmt::Display for Functional {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let point = |site: &[f64]| Vec::from_iter(site.iter().map(|&x| Exact(x).to_string())).join("/");
        for (place, Term { kind, from, to, weight }) in self.0.iter().enumerate() {
            f.write_str([["", "-"], [" + ", " - "]][place.min(1)][usize::from(*weight < 0.0)])?;
            if weight.abs() != 1.0 {
                write!(f, "{}*", Exact(weight.abs()))?;
            }
            match kind {
                Kind::Value => write!(f, "value({})", point(from)),
                Kind::Slope(axis) => write!(f, "d{}({})", axis + 1, point(from)),
                Kind::Mean => write!(f, "mean({}:{})", point(from), point(to)),
                Kind::Line => write!(f, "line({}:{})", point(from), point(to)),
            }?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_print_as_they_are_read() {
        let text = "-value(0.5/-1) + 0.25*d2(0/1) - 2*mean(0/0:1/1e-9) + line(0/1:1/0)";
        assert_eq!(text.parse::<Functional>().unwrap().to_string(), text);
        for bad in ["", "value(1", "mean(1)", "d0(1)", "x*value(1)", "value(1:2)", "value(nan)"] {
            assert!(bad.parse::<Functional>().is_err(), "{bad}");
        }
    }

    #[test]
    fn each_measurement_has_one_form() {
        assert_eq!(Functional::mean(&[1.0, 0.0], &[0.0, 2.0]), Functional::mean(&[0.0, 0.0], &[1.0, 2.0]));
        assert_eq!(Functional::line(&[1.0, 3.0], &[0.0, 3.0]), Functional::mean(&[0.0, 3.0], &[1.0, 3.0]));
        assert_eq!(Functional::line(&[1.0, 3.0], &[1.0, 3.0]), Functional::value(&[1.0, 3.0]));
    }
}
