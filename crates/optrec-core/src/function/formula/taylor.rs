//! The midpoint of what Taylor's theorem allows a function whose derivatives of some order k are bounded.
//!
//! About a query x it is a polynomial of degree below k, but for a remainder of at most R·|xᵢ − x|ᵏ/k! at each row. So each query
//! is a problem of [`minimax`](crate::numeric::minimax) estimation on the rows around it. In a polygon it uses those that it sees.

use std::sync::Arc;

use crate::data::{Array, Functional, Kind, Sites, Term};
use crate::numeric::minimax::{Budget, Estimator, Proposal, Rows, Target};
use crate::numeric::parallel;
use crate::numeric::rounding::{Enclosure, UNIT, above};
use crate::numeric::simd::{largest, vectorised};
use crate::plane::{Outline, plan};
use crate::spatial::grid;
use crate::spatial::tree::Tree;

/// The rows that a query starts from, for each coefficient. Four times as many are taken while the outer ones get weight.
const ROWS_PER_TERM: usize = 100;
/// The most numbers in a query's rows, which bounds its time.
const MOST_ENTRIES: usize = 400_000;

#[derive(Debug, Clone)]
pub struct Taylor {
    pub order: usize,
    pub sites: Sites,
    pub values: Array,
    pub levels: Array,
    pub budget: Budget,
    pub outline: Option<Outline>,
    tree: Arc<Tree>,
    monomials: Arc<[Monomial]>,
}

/// A product of offsets: an earlier one times one more.
#[derive(Debug)]
pub struct Monomial {
    pub parent: usize,
    /// The axis of each factor, in rising order.
    pub axes: Vec<usize>,
}

/// The problem about one point. Offsets are in a unit that is a power of two.
pub struct Expansion {
    pub estimator: Estimator,
    /// The place of each of its rows among the data, and the power of two that it was multiplied by.
    pub rows: Vec<usize>,
    pub factors: Vec<f64>,
    /// Whether straight lines from the point to all of them lie in the domain.
    pub is_seen: bool,
    pub count: usize,
    centre: Vec<f64>,
    unit: f64,
}

/// What is proposed for a query, once that is multiplied by a power of two.
pub struct Answer {
    pub expansion: Expansion,
    pub target: Target,
    pub factor: f64,
    pub proposal: Proposal,
}

impl PartialEq for Taylor {
    fn eq(&self, other: &Self) -> bool {
        (self.order, &self.sites, &self.values, &self.levels, self.budget, &self.outline)
            == (other.order, &other.sites, &other.values, &other.levels, other.budget, &other.outline)
    }
}

/// Those of degree up to `degree`, by rising degree.
pub fn monomials(degree: usize, dimension: usize) -> Vec<Monomial> {
    let (mut all, mut parent) = (vec![Monomial { parent: 0, axes: Vec::new() }], 0);
    while let Some(axes) = all.get(parent).map(|own| own.axes.clone()).filter(|axes| axes.len() < degree) {
        all.extend(
            (axes.last().copied().unwrap_or(0)..dimension)
                .map(|axis| Monomial { parent, axes: [&axes[..], &[axis]].concat() }),
        );
        parent += 1;
    }
    all
}

impl Monomial {
    /// Each axis that it has, with its power.
    pub fn powers(&self) -> impl Iterator<Item = (usize, usize)> {
        self.axes.chunk_by(PartialEq::eq).map(|run| (run[0], run.len()))
    }

    fn at(&self, offsets: &[f64]) -> f64 {
        self.axes.iter().map(|&axis| offsets[axis]).product()
    }

    /// What a measurement between these offsets gives for it. Two Gauss points are exact for a cubic.
    fn measured(&self, kind: Kind, from: &[f64], to: &[f64]) -> f64 {
        let mean =
            |at: &dyn Fn(f64) -> f64| at(0.5 - (1.0_f64 / 12.0).sqrt()).midpoint(at(0.5 + (1.0_f64 / 12.0).sqrt()));
        let along = |axis: usize, t: f64| from[axis] + t * (to[axis] - from[axis]);
        match kind {
            Kind::Value => self.at(from),
            Kind::Slope(axis) => match self.powers().find(|own| own.0 == axis) {
                Some((_, power)) => {
                    power as f64
                        * self
                            .powers()
                            .map(|(own, k)| from[own].powi((k - usize::from(own == axis)) as i32))
                            .product::<f64>()
                }
                None => 0.0,
            },
            Kind::Mean => self.powers().map(|(axis, power)| mean(&|t| along(axis, t).powi(power as i32))).product(),
            Kind::Line => mean(&|t| self.axes.iter().map(|&axis| along(axis, t)).product()),
        }
    }
}

pub fn factorial(k: usize) -> f64 {
    (1..=k).product::<usize>() as f64
}

fn point(site: &[f64]) -> Vec<[f64; 2]> {
    site.iter().map(|&x| [x, x]).collect()
}

impl Taylor {
    /// The most coefficients. A query takes their cube in time.
    pub const MOST_TERMS: usize = 600;

    pub fn suits(order: usize, dimension: usize) -> bool {
        (2..=4).contains(&order) && super::Chebyshev::count(order - 1, dimension) <= Self::MOST_TERMS as f64
    }

    pub fn new(
        order: usize,
        sites: Sites,
        [values, levels]: [Array; 2],
        budget: Budget,
        outline: Option<Outline>,
    ) -> Self {
        let tree = Tree::new(&sites.points(), &vec![1.0; sites.dimension()], 24).into();
        Self {
            monomials: monomials(order - 1, sites.dimension()).into(),
            order,
            sites,
            values,
            levels,
            budget,
            outline,
            tree,
        }
    }

    pub fn monomials(&self) -> &[Monomial] {
        &self.monomials
    }

    /// The rows that a query starts from.
    pub fn usual_count(&self) -> usize {
        (ROWS_PER_TERM * self.monomials.len()).min(self.most_rows())
    }

    fn most_rows(&self) -> usize {
        (MOST_ENTRIES / self.monomials.len()).max(4 * self.monomials.len()).min(self.sites.len())
    }

    /// The terms of a functional about a centre, with its remainder about any point of a box, times a power of two; and that.
    fn target(&self, functional: &Functional, centre: &[f64], unit: f64, cell: &[[f64; 2]]) -> (Target, f64) {
        let factor = if let Some(Kind::Slope(_)) = functional.kind() { unit } else { 1.0 };
        let (mut target, order) = (Target::zero(self.monomials.len()), self.order as i32);
        for Term { kind, from, to, weight } in functional.terms() {
            let [from, to] =
                [from, to].map(|end| Vec::from_iter(end.iter().zip(centre).map(|(x, centre)| (x - centre) / unit)));
            let weight = weight * factor / if let Kind::Slope(_) = kind { unit } else { 1.0 };
            target
                .terms
                .iter_mut()
                .zip(&*self.monomials)
                .for_each(|(sum, own)| *sum += weight * own.measured(*kind, &from, &to));
            // The mean and the greatest squared distance from a point of the box.
            let (mut mean, mut most) = (0.0, 0.0);
            for (((a, b), [low, high]), centre) in from.iter().zip(&to).zip(cell).zip(centre) {
                let reach = (high - centre).max(centre - low) / unit;
                mean += (((a * a + b * b + (a + b).powi(2)) / 6.0).sqrt() + reach).powi(2);
                most += (a.abs().max(b.abs()) + reach).powi(2);
            }
            target.remainder += weight.abs()
                * match kind {
                    Kind::Slope(_) => most.sqrt().powi(order - 1) / factorial(self.order - 1),
                    _ => mean * most.sqrt().powi(order - 2) / factorial(self.order),
                };
            if !matches!(functional.kind(), Some(Kind::Value | Kind::Slope(_))) {
                let share = UNIT * (64 + 4 * functional.terms().len()) as f64;
                target.error += share * weight.abs() * most.sqrt().max(1.0).powi(order - 1);
            }
        }
        target.remainder = self.in_units(target.remainder, unit, functional.terms().len());
        (target, factor)
    }

    fn in_units(&self, remainder: f64, unit: f64, terms: usize) -> f64 {
        above((0..self.order).fold(remainder, |own, _| own * unit), 2 * self.sites.dimension() + terms + 32)
    }

    /// The problem about a centre on about so many rows, with remainders that hold about any point of a box.
    pub fn expansion(&self, centre: &[f64], cell: &[[f64; 2]], count: usize, radius: f64) -> Expansion {
        let (tree, mut places, mut is_seen) = (&self.tree, self.tree.about(centre, count), true);
        if let Some(outline) = &self.outline {
            let (from, is_inside) = (plan(centre), outline.contains(plan(centre)));
            let seen =
                places.iter().copied().filter(|&place| is_inside && outline.sees(from, plan(tree.sites().get(place))));
            match Vec::from_iter(seen) {
                seen if seen.is_empty() => is_seen = false,
                seen => places = seen,
            }
        }
        let mut offsets = Vec::with_capacity(places.len() * centre.len());
        for (axis, x) in centre.iter().enumerate() {
            offsets.extend(places.iter().map(|&place| tree.sites().coordinates()[place * centre.len() + axis] - x));
        }
        let nearer = offsets.chunks(places.len()).fold(0.0, |most, own| largest(&own[..own.len().min(16)]).max(most));
        let unit = libm::ldexp(1.0, if nearer > 1e-150 { libm::ilogb(nearer) } else { 0 });
        let (rows, mut factors) =
            (Vec::from_iter(places.iter().map(|&place| tree.order()[place])), vec![1.0; places.len()]);
        offsets.iter_mut().for_each(|offset| *offset *= unit.recip());
        let mut all = self.of_points(&offsets, centre, unit, cell);
        (all.values, all.levels) = rows.iter().map(|&row| (self.values[row], self.levels[row])).unzip();
        for (place, &row) in rows.iter().enumerate().take_while(|_| !self.sites.are_points()) {
            let (Target { terms, error, remainder }, factor) =
                self.target(&self.sites.functional(row), centre, unit, cell);
            all.terms.iter_mut().skip(place).step_by(rows.len()).zip(terms).for_each(|(slot, term)| *slot = term);
            (all.errors[place], all.remainders[place], factors[place]) = (error, remainder, factor);
            all.values[place] *= factor;
            all.levels[place] *= factor;
        }
        Expansion {
            estimator: all.estimator(Budget { radius, ..self.budget }),
            rows,
            factors,
            is_seen,
            count,
            centre: centre.into(),
            unit,
        }
    }

    /// The terms and remainders of values at these offsets, which come axis by axis.
    fn of_points(&self, offsets: &[f64], centre: &[f64], unit: f64, cell: &[[f64; 2]]) -> Rows {
        let count = offsets.len() / centre.len();
        let (mut terms, mut remainders) = (vec![1.0; count * self.monomials.len()], vec![0.0; count]);
        let (scale, floor) = (self.in_units(factorial(self.order).recip(), unit, 1), 8.0 * f64::MIN_POSITIVE);
        vectorised!({
            for (place, Monomial { parent, axes }) in self.monomials.iter().enumerate().skip(1) {
                let (earlier, own) = terms.split_at_mut(place * count);
                let factors = earlier[parent * count..][..count].iter().zip(&offsets[axes[axes.len() - 1] * count..]);
                for (term, (parent, offset)) in own.iter_mut().zip(factors) {
                    *term = parent * offset;
                }
            }
            for ((offsets, [low, high]), centre) in offsets.chunks_exact(count).zip(cell).zip(centre) {
                let (before, beyond) = ((low - centre) / unit, (high - centre) / unit);
                for (square, offset) in remainders.iter_mut().zip(offsets) {
                    let furthest = (offset - before).max(beyond - offset) + 4.0 * UNIT * (beyond - before);
                    *square += furthest * furthest;
                }
            }
            for square in &mut remainders {
                let power = match self.order {
                    2 => *square,
                    3 => *square * square.sqrt(),
                    _ => *square * *square,
                };
                *square = (power + floor) * scale + floor;
            }
        });
        Rows { terms, errors: vec![0.0; count], remainders, ..Rows::default() }
    }

    /// Under Gaussian errors, the rows that it takes do not depend on the values.
    pub fn answer(&self, functional: &Functional, radius: f64) -> Answer {
        let (centre, mut count) = (functional.centre(), self.usual_count());
        loop {
            let expansion = self.expansion(&centre, &point(&centre), count, radius);
            let (target, factor) = self.target(functional, &centre, expansion.unit, &point(&centre));
            let (proposal, outer) = (expansion.estimator.propose(&target), expansion.rows.len() * 3 / 4);
            let is_cut_short = proposal.ends.iter().any(|end| {
                let far = end.rows.iter().zip(&end.weights).filter(|own| *own.0 >= outer).map(|own| own.1.abs());
                !end.is_determined() || far.sum::<f64>() > 0.05 * end.weights.iter().map(|a| a.abs()).sum::<f64>()
            });
            if count >= self.most_rows() || !is_cut_short || proposal.refutation.is_some() {
                return Answer { expansion, target, factor, proposal };
            }
            count = (4 * count).min(self.most_rows());
        }
    }

    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        parallel::map_indices(sites.len(), 16, |row| self.answer(&sites.functional(row), self.budget.radius).midpoint())
    }

    /// Its range throughout a box: that of every polynomial which the rows allow about any point there.
    pub fn range(&self, cell: &[[f64; 2]]) -> Enclosure {
        let (centre, reaches) = grid::centre_and_reaches(cell);
        if self.outline.is_some() || self.budget.law != crate::numeric::minimax::Law::Each {
            return Enclosure::WHOLE;
        }
        let expansion = self.expansion(&centre, cell, self.usual_count(), self.budget.radius);
        expansion.estimator.coefficients()[0]
            .widen(self.change(&expansion, &reaches, |own| f64::from(!own.axes.is_empty())))
    }

    /// A bound on Σ share·|coefficient·monomial| within these offsets of the centre.
    pub fn change(
        &self,
        Expansion { estimator, unit, .. }: &Expansion,
        reaches: &[f64],
        share: impl Fn(&Monomial) -> f64,
    ) -> f64 {
        let reaches = Vec::from_iter(reaches.iter().map(|reach| reach / unit));
        let sizes = self.monomials.iter().map(|own| share(own) * own.at(&reaches)).zip(estimator.coefficients());
        above(
            sizes.filter(|own| own.0 > 0.0).map(|(size, range)| size * range.magnitude()).sum(),
            self.monomials.len() + 8,
        )
    }
}

impl Answer {
    pub fn midpoint(&self) -> f64 {
        self.expansion.estimator.midpoint(&self.proposal) / self.factor
    }

    /// Its rows again, with remainders that hold about any point of a box.
    pub fn about(&self, taylor: &Taylor, cell: &[[f64; 2]], radius: f64) -> Expansion {
        taylor.expansion(&self.expansion.centre, cell, self.expansion.count, radius)
    }
}
