//! Where measurements are taken: points of the input space, or boxes, segments and sums.

use std::borrow::Cow;
use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::sync::Arc;

use super::{Array, Functional, Kind, Term};
use crate::numeric::norms::spread;
use crate::numeric::statistics::extent;
use crate::{Error, Result};

/// The most sides that the box of a mean may have. It takes at least two nodes along each.
pub const MOST_SIDES: usize = 10;

/// Points with the same number of coordinates, stored one after another.
///
/// A site asks for the function's value there, unless it was made by [`Sites::of`] from another [`Functional`]. Its
/// point is then that functional's centre.
#[derive(Debug, Clone, PartialEq)]
pub struct Sites {
    dimension: usize,
    #[doc(hidden)]
    pub coordinates: Array,
    /// None if all are values.
    functionals: Option<Arc<[Functional]>>,
    /// How far apart along each axis the nodes are that stand for a mean in a kernel sum, once that is settled.
    spacing: Option<Vec<f64>>,
}

impl Sites {
    /// Points from their coordinates: those of the first point, then those of the second, and so on.
    ///
    /// # Errors
    /// If there is no dimension, or the coordinates do not make whole points.
    pub fn new(dimension: usize, coordinates: impl Into<Array>) -> Result<Self> {
        let coordinates = coordinates.into();
        if dimension == 0 {
            return Err(Error::Shape("there must be at least one input".into()));
        }
        if !coordinates.len().is_multiple_of(dimension) {
            return Err(Error::Shape(format!("{} numbers do not make sites of {dimension} inputs", coordinates.len())));
        }
        Ok(Self { dimension, coordinates, functionals: None, spacing: None })
    }

    /// A site for each of these measurements. One with a NaN among its numbers is a gap.
    ///
    /// # Errors
    /// If there are none, they differ in dimension, a slope is along no input, a number is past 1e100, or a box has more
    /// than ten sides.
    pub fn of(functionals: impl IntoIterator<Item = Functional>) -> Result<Self> {
        let functionals = Vec::from_iter(functionals);
        let dimension = functionals.first().map_or(0, |first| first.terms()[0].from.len());
        for (row, functional) in (1..).zip(&functionals) {
            for term @ Term { kind, from, to, weight } in functional.terms() {
                let fault = match kind {
                    _ if [from.len(), to.len()] != [dimension; 2] => format!("does not have {dimension} coordinates"),
                    Kind::Slope(axis) if *axis >= dimension => format!("is a slope along input {}", axis + 1),
                    _ if from.iter().chain(to).chain([weight]).any(|x| x.abs() > 1e100) => {
                        "has a number past the limit of 1e100".into()
                    }
                    Kind::Mean if !term.centre().iter().any(|x| x.is_nan()) && term.edges().len() > MOST_SIDES => {
                        format!("is a mean over more sides than the limit of {MOST_SIDES}")
                    }
                    _ => continue,
                };
                return Err(Error::text(row, "kind", &functional.to_string(), fault));
            }
        }
        Ok(Self::new(dimension, Array::from_iter(functionals.iter().flat_map(Functional::centre)))?
            .measuring(functionals))
    }

    /// The same points as the centres of these functionals.
    fn measuring(self, functionals: Vec<Functional>) -> Self {
        match functionals.iter().all(|functional| functional.kind() == Some(Kind::Value)) {
            true => Self { functionals: None, spacing: None, ..self },
            false => Self { functionals: Some(functionals.into()), ..self },
        }
    }

    /// Whether every site asks for a value.
    #[inline]
    pub fn are_points(&self) -> bool {
        self.functionals.is_none()
    }

    /// What site `index` measures.
    #[inline]
    pub fn functional(&self, index: usize) -> Cow<'_, Functional> {
        self.functionals
            .as_ref()
            .map_or_else(|| Cow::Owned(Functional::value(self.get(index))), |all| Cow::Borrowed(&all[index]))
    }

    /// What each site measures.
    pub fn functionals(&self) -> impl ExactSizeIterator<Item = Cow<'_, Functional>> {
        (0..self.len()).map(|index| self.functional(index))
    }

    /// The kind of site `index`, unless it is a weighted sum.
    #[inline]
    pub fn kind(&self, index: usize) -> Option<Kind> {
        self.functionals.as_ref().map_or(Some(Kind::Value), |all| all[index].kind())
    }

    /// Coordinates per point.
    #[inline]
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The number of points.
    #[inline]
    pub fn len(&self) -> usize {
        self.coordinates.len() / self.dimension
    }

    /// Whether there are no points.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.coordinates.is_empty()
    }

    /// Point `index`, counted from 0.
    #[inline]
    pub fn get(&self, index: usize) -> &[f64] {
        &self.coordinates[index * self.dimension..][..self.dimension]
    }

    /// The points in order.
    #[inline]
    pub fn iter(&self) -> std::slice::ChunksExact<'_, f64> {
        self.coordinates.chunks_exact(self.dimension)
    }

    /// All coordinates, as [`Sites::new`] takes them.
    #[inline]
    pub fn coordinates(&self) -> &[f64] {
        &self.coordinates
    }

    /// One coordinate of every point.
    #[inline]
    pub fn axis(&self, axis: usize) -> impl ExactSizeIterator<Item = f64> + Clone {
        self.iter().map(move |site| site[axis])
    }

    /// The points at these places, in that order.
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let indices = indices.into_iter();
        crate::memory::claim::<f64>(indices.size_hint().0 * self.dimension);
        // A copy of known length lets the reads of many points wait for memory together.
        match self.dimension {
            1 if self.are_points() => return self.gather::<1>(indices),
            2 if self.are_points() => return self.gather::<2>(indices),
            3 if self.are_points() => return self.gather::<3>(indices),
            _ => {}
        }
        let mut coordinates = Vec::with_capacity(indices.size_hint().0 * self.dimension);
        let mut functionals = Vec::new();
        for index in indices {
            coordinates.extend_from_slice(self.get(index));
            functionals.extend(self.functionals.as_ref().map(|all| all[index].clone()));
        }
        Self::from_flat(self.dimension, coordinates).measuring(functionals).with_spacing(self.spacing.clone())
    }

    fn gather<const D: usize>(&self, indices: impl Iterator<Item = usize>) -> Self {
        let points = self.coordinates.as_chunks::<D>().0;
        Self::from_flat(D, Vec::from_iter(indices.map(|index| points[index])).into_flattened())
    }

    /// The least and greatest coordinate along each axis, with the ends of boxes and segments.
    pub fn extent(&self) -> Vec<[f64; 2]> {
        if let Some(functionals) = &self.functionals {
            let ends = functionals.iter().flat_map(Functional::terms).flat_map(|term| term.from.iter().chain(&term.to));
            return Self::from_flat(self.dimension, ends.copied().collect()).extent();
        }
        (0..self.dimension).map(|axis| extent(self.axis(axis))).collect()
    }

    fn places_of(&self, site: &[f64]) -> impl Iterator<Item = usize> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.get(middle) < site { low = middle + 1 } else { high = middle }
        }
        (low..self.len()).take_while(move |&index| self.get(index) == site)
    }
}

#[doc(hidden)]
impl Sites {
    /// What site `index` gives for the function 1, to rounding.
    #[inline]
    pub fn mass(&self, index: usize) -> f64 {
        self.functionals.as_ref().map_or(1.0, |all| all[index].mass())
    }

    #[inline]
    pub fn spacing(&self) -> Option<&[f64]> {
        self.spacing.as_deref()
    }

    pub fn with_spacing(self, spacing: Option<Vec<f64>>) -> Self {
        Self { spacing: spacing.filter(|_| !self.are_points()), ..self }
    }

    /// These sites, then others of the same dimension.
    pub fn joined(&self, others: &Self) -> Self {
        let points = Self::from_flat(self.dimension, [self.coordinates(), others.coordinates()].concat());
        if self.are_points() && others.are_points() {
            return points;
        }
        let all = self.functionals().chain(others.functionals()).map(Cow::into_owned);
        points.measuring(all.collect()).with_spacing(self.spacing.clone().or_else(|| others.spacing.clone()))
    }

    /// The same sites, each times a factor.
    pub fn scaled(&self, factors: &[f64]) -> Self {
        self.clone()
            .measuring(self.functionals().zip(factors).map(|(one, &factor)| one.into_owned() * factor).collect())
    }

    /// As [`Sites::new`], for coordinates that are known to make whole points.
    pub fn from_flat(dimension: usize, coordinates: Vec<f64>) -> Self {
        debug_assert!(coordinates.len().is_multiple_of(dimension));
        Self { dimension, coordinates: coordinates.into(), functionals: None, spacing: None }
    }

    /// The sites next to this one that measure at its point, as a value and the slopes there do. They include it.
    #[doc(hidden)]
    pub fn at_one_point(&self, site: usize) -> std::ops::Range<usize> {
        let is_local = |other: usize| matches!(self.kind(other), Some(Kind::Value | Kind::Slope(_)));
        let is_with = |&other: &usize| {
            !self.are_points() && is_local(site) && is_local(other) && self.get(other) == self.get(site)
        };
        site - (0..site).rev().take_while(is_with).count()
            ..site + 1 + (site + 1..self.len()).take_while(is_with).count()
    }

    /// Those ranges, in order.
    #[doc(hidden)]
    pub fn points_measured(&self) -> Vec<std::ops::Range<usize>> {
        let next = |start: usize| (start < self.len()).then(|| self.at_one_point(start));
        std::iter::successors(next(0), |last| next(last.end)).collect()
    }

    /// One over the standard deviation along each axis: the rates of the standardised Euclidean distance.
    pub fn standardising_rates(&self) -> Vec<f64> {
        (0..self.dimension).map(|axis| spread(self.axis(axis)).max(1e-150).recip()).collect()
    }

    /// The order of two sites: by their points, then by what they measure.
    #[inline]
    pub fn order(&self, a: usize, b: usize) -> Ordering {
        if let Some(order @ (Less | Greater)) = self.get(a)[0].partial_cmp(&self.get(b)[0]) {
            return order;
        }
        let by_kind = || self.functionals.as_ref().and_then(|all| all[a].partial_cmp(&all[b]));
        self.get(a).partial_cmp(self.get(b)).filter(|order| order.is_ne()).or_else(by_kind).unwrap_or(Equal)
    }

    /// Each run of equal sites, as a range of places.
    pub fn runs(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let (mut start, count) = (0, self.len());
        std::iter::from_fn(move || {
            let first = start;
            start = (first + 1..count).find(|&i| self.order(i, first).is_ne()).unwrap_or(count);
            (first < start).then_some(first..start)
        })
    }

    /// Whether the first coordinate rises from each site to the next, which shows quickly that they are in order and that
    /// none repeats.
    pub fn rises(&self) -> bool {
        self.axis(0).zip(self.axis(0).skip(1)).fold(true, |rises, (x, next)| rises & (x < next))
    }

    /// The same points, each asking for a value.
    pub fn points(&self) -> Self {
        Self { functionals: None, spacing: None, ..self.clone() }
    }

    /// What the same sites measure in other coordinates, given those of a point and the new place of a slope's axis.
    pub fn mapped(&self, dimension: usize, point: impl Fn(&[f64]) -> Vec<f64>, axis: impl Fn(usize) -> usize) -> Self {
        let points = Self::from_flat(dimension, self.iter().flat_map(&point).collect());
        let term = |Term { kind, from, to, weight }: &Term| {
            let kind = if let Kind::Slope(old) = kind { Kind::Slope(axis(*old)) } else { *kind };
            Term { weight: *weight, ..Term::new(kind, &point(from), &point(to)) }
        };
        let Some(all) = &self.functionals else { return points };
        points.measuring(all.iter().filter_map(|one| Functional::sum(one.terms().iter().map(term).collect())).collect())
    }

    /// The same points, each with one more coordinate at the end.
    pub fn with_axis(&self, last: &[f64]) -> Self {
        let coordinates = self.iter().zip(last).flat_map(|(site, last)| site.iter().chain([last]));
        Self::from_flat(self.dimension + 1, coordinates.copied().collect())
    }

    /// The place of the value at a point, among sites in order.
    pub fn find_sorted(&self, site: &[f64]) -> Option<usize> {
        self.places_of(site).find(|&index| self.kind(index) == Some(Kind::Value))
    }

    /// The place of a functional, among sites in order.
    pub fn find(&self, functional: &Functional) -> Option<usize> {
        self.places_of(&functional.centre()).find(|&index| *self.functional(index) == *functional)
    }
}

impl<const D: usize> TryFrom<&[[f64; D]]> for Sites {
    type Error = Error;

    fn try_from(points: &[[f64; D]]) -> Result<Self> {
        Self::new(D, points.as_flattened().to_vec())
    }
}
