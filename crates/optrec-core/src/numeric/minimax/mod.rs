//! Minimax linear estimation in an approximately linear model (Sacks and Ylvisaker, 1978).
//!
//! Each row is a known mix of a few coefficients, plus a remainder of bounded size, plus noise. Weights a that reproduce a
//! target mix on those coefficients miss it by at most R·Σ|aᵢ|·remainderᵢ and the noise in a. If each error is bounded, the
//! best weights solve a linear program, by the `simplex` method; otherwise they are `reweighted`. Both only propose:
//! [`Rows::miss`] proves what any weights achieve.

mod reweighted;
mod simplex;

use simplex::Basis;

use super::quantile::folded_normal;
use super::rounding::{self, Enclosure, UNIT, above};
use super::simd::{add_scaled, dot, largest};

/// An entry may be off by this share of itself, beside its row's stated error.
const ROUNDING: f64 = 32.0 * UNIT;

/// What the errors eᵢ obey, given their levels Lᵢ.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Law {
    /// |eᵢ| ≤ Lᵢ.
    Each,
    /// The Euclidean length of the eᵢ/Lᵢ is at most this.
    Together(f64),
    /// The eᵢ/Lᵢ are independent standard normals.
    Gaussian,
}

impl Law {
    /// The Euclidean length that the eᵢ/Lᵢ are held to, or 1 if the law bounds none.
    pub fn length(self) -> f64 {
        if let Self::Together(length) = self { length } else { 1.0 }
    }
}

/// What is known of the remainders and the noise.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Budget {
    pub radius: f64,
    pub law: Law,
    /// The probability of an interval for Gaussian errors.
    pub level: f64,
}

#[derive(Debug, Clone, Default)]
pub struct Rows {
    /// The factor of each coefficient in every row, one coefficient after another. The first is that of a constant.
    pub terms: Vec<f64>,
    /// For each row, how far each of those may be off.
    pub errors: Vec<f64>,
    pub values: Vec<f64>,
    pub levels: Vec<f64>,
    /// For each unit of the radius.
    pub remainders: Vec<f64>,
}

/// A mix of the coefficients, and a remainder of its own.
#[derive(Debug, Clone)]
pub struct Target {
    pub terms: Vec<f64>,
    pub error: f64,
    pub remainder: f64,
}

/// Weights on some rows.
#[derive(Debug, Clone)]
pub struct Weights {
    pub rows: Vec<usize>,
    pub weights: Vec<f64>,
    basis: Basis,
}

/// What the solvers propose for a target.
pub struct Proposal {
    /// For its lower and its upper end, or one set for both under Gaussian errors.
    pub ends: Vec<Weights>,
    /// Weights that annul every coefficient, and seem to show that the rows need a larger radius.
    pub refutation: Option<Weights>,
}

/// Rows with what all targets start from.
pub struct Estimator {
    pub rows: Rows,
    budget: Budget,
    /// The values less this constant. Weights for Gaussian errors must not depend on them, so those see zeros.
    centre: f64,
    centred: Vec<f64>,
    /// How far each row can lie from its mix, if it takes all the noise.
    slacks: Vec<f64>,
    start: Basis,
}

impl Target {
    /// One coefficient of so many.
    pub fn coefficient(place: usize, count: usize) -> Self {
        Self { terms: (0..count).map(|k| f64::from(k == place)).collect(), error: 0.0, remainder: 0.0 }
    }

    pub fn zero(count: usize) -> Self {
        Self::coefficient(count, count)
    }
}

impl Weights {
    /// Whether the rows determine every coefficient. If not, nothing is proved.
    pub fn is_determined(&self) -> bool {
        self.basis.rows.iter().all(Option::is_some)
    }
}

impl Rows {
    fn count(&self) -> usize {
        self.values.len()
    }

    pub fn width(&self) -> usize {
        self.terms.len() / self.count()
    }

    fn columns(&self) -> std::slice::ChunksExact<'_, f64> {
        self.terms.chunks_exact(self.count())
    }

    fn row(&self, row: usize) -> Vec<f64> {
        self.columns().map(|column| column[row]).collect()
    }

    pub fn estimator(self, budget: Budget) -> Estimator {
        let (first, is_blind) =
            (self.terms[..self.count()].iter().position(|&mass| mass == 1.0), budget.law == Law::Gaussian);
        let centre = first.map_or(0.0, |row| self.values[row]);
        let centred = |(value, mass): (&f64, &f64)| if is_blind { 0.0 } else { value - centre * mass };
        let price = if is_blind { 2.0 } else { budget.law.length() };
        let slacks = Vec::from_iter(
            self.remainders.iter().zip(&self.levels).map(|(own, level)| budget.radius * own + price * level),
        );
        let (centred, start) =
            (self.values.iter().zip(&self.terms).map(centred).collect(), Basis::greedy(&self, &slacks));
        Estimator { rows: self, budget, centre, centred, slacks, start }
    }

    /// What some weights leave of a target.
    fn left(&self, rows: &[usize], weights: &[f64], target: &[f64]) -> Vec<f64> {
        let left = |(column, own): (&[f64], &f64)| {
            rows.iter().zip(weights).fold(*own, |left, (&row, a)| left - a * column[row])
        };
        self.columns().zip(target).map(left).collect()
    }

    /// An upper bound on ‖B·X − I‖∞, where B holds the true rows of a basis and X is its inverse as computed.
    fn defect(&self, basis: &Basis) -> f64 {
        let mut sums = vec![0.0; self.width()];
        basis.directions().for_each(|direction| sums.iter_mut().zip(direction).for_each(|(sum, x)| *sum += x.abs()));
        let share = ROUNDING + 2.0 * UNIT * (sums.len() + 2) as f64;
        let of_row = |(place, row): (usize, &Option<usize>)| {
            let Some((terms, error)) = row.map(|row| (self.row(row), self.errors[row])) else { return f64::INFINITY };
            let seen = basis
                .directions()
                .enumerate()
                .map(|(k, direction)| (dot(&terms, direction) - f64::from(k == place)).abs());
            let hidden = terms.iter().zip(&sums).map(|(term, sum)| (share * term.abs() + error) * sum);
            above(seen.chain(hidden).sum(), 3 * sums.len() + 4)
        };
        basis.rows.iter().enumerate().map(of_row).fold(0.0, f64::max)
    }

    /// For exact weights near these that reproduce the target: bounds on their remainder for each unit of the radius, and on the
    /// sum of the sizes of their differences from these.
    ///
    /// A residual r is mended on the basis by δ with (B·X)ᵀδ = Xᵀr. No bound here changes when a coefficient is rescaled.
    pub fn miss(&self, Weights { rows, weights, basis }: &Weights, target: &Target) -> Option<[f64; 2]> {
        let defect = Some(self.defect(basis)).filter(|&defect| defect < 0.5)?;
        let sum = |each: &[f64]| rows.iter().zip(weights).map(|(&row, a)| (a * each[row]).abs()).sum::<f64>();
        let (share, error) = (ROUNDING + 2.0 * UNIT * (rows.len() + 2) as f64, sum(&self.errors) + target.error);
        let parts = self.left(rows, weights, &target.terms).into_iter().zip(self.columns()).zip(&target.terms);
        let left =
            Vec::from_iter(parts.map(|((left, column), own)| left.abs() + share * (sum(column) + own.abs()) + error));
        let moved = basis
            .directions()
            .map(|direction| direction.iter().zip(&left).map(|(x, left)| x.abs() * left).sum::<f64>());
        let repair = above(moved.sum::<f64>() / (1.0 - defect), rows.len() + 2 * left.len() + 8);
        let most = basis.rows.iter().flatten().fold(0.0, |most, &row| self.remainders[row].max(most));
        Some([above(sum(&self.remainders) + repair * most + target.remainder, rows.len() + 4), repair])
    }

    /// The remainder and the Euclidean length of the noise in some weights, to rounding.
    fn bias_and_spread(&self, rows: &[usize], weights: &[f64]) -> [f64; 2] {
        let each = || rows.iter().zip(weights);
        let spread = super::norms::norm(each().map(|(&row, a)| a * self.levels[row]), 2.0);
        [each().map(|(&row, a)| a.abs() * self.remainders[row]).sum(), spread]
    }
}

impl Estimator {
    pub fn propose(&self, target: &Target) -> Proposal {
        let sides: &[f64] = if self.budget.law == Law::Gaussian { &[1.0] } else { &[-1.0, 1.0] };
        let is_linear = self.budget.law == Law::Each || largest(&self.rows.levels) == 0.0;
        let mut proposal = Proposal { ends: Vec::new(), refutation: None };
        for &side in sides {
            let (vertex, refutation) = self.pivoted(&target.terms, side);
            let spread = (!is_linear && vertex.is_determined()).then(|| self.reweighted(&target.terms, side)).flatten();
            let is_better = |own: &Weights| {
                self.cost(&own.rows, &own.weights, side) < self.cost(&vertex.rows, &vertex.weights, side)
            };
            proposal.ends.push(spread.filter(is_better).unwrap_or(vertex));
            proposal.refutation = proposal.refutation.or(refutation);
        }
        proposal
    }

    /// Weights that may show that the rows need more than the radius.
    pub fn refutation(&self) -> Option<Weights> {
        if self.budget.law != Law::Each && self.rows.levels.iter().all(|&level| level > 0.0) {
            return self.least_misfit();
        }
        // A target along no row keeps the pivots from stalling.
        self.pivoted(&Vec::from_iter((1..=self.rows.width()).map(|k| (k as f64).sin())), 1.0).1
    }

    /// The end that some weights give, times its side and less a constant; or the half-width under Gaussian errors.
    fn cost(&self, rows: &[usize], weights: &[f64], side: f64) -> f64 {
        let (Budget { radius, law, level }, [bias, spread]) = (self.budget, self.rows.bias_and_spread(rows, weights));
        let sum =
            |term: &dyn Fn(usize, f64) -> f64| rows.iter().zip(weights).map(|(&row, &a)| term(row, a)).sum::<f64>();
        match law {
            Law::Each => sum(&|row, a| side * a * self.centred[row] + a.abs() * self.slacks[row]),
            Law::Together(length) => side * sum(&|row, a| a * self.centred[row]) + radius * bias + length * spread,
            Law::Gaussian => folded_normal(radius * bias, spread, level),
        }
    }

    /// The midpoint of the ends that some weights give.
    pub fn midpoint(&self, Proposal { ends, .. }: &Proposal) -> f64 {
        let sum = |Weights { rows, weights, .. }: &Weights, values: &[f64]| {
            rows.iter().zip(weights).map(|(&row, a)| a * values[row]).sum::<f64>()
        };
        let [low, high] = &ends[..] else { return sum(&ends[0], &self.rows.values) };
        let constant = sum(low, &self.rows.values) - sum(low, &self.centred);
        constant + (self.cost(&high.rows, &high.weights, 1.0) - self.cost(&low.rows, &low.weights, -1.0)) / 2.0
    }

    /// The weights, with what they leave of the target put on the rows of a basis.
    fn refined(&self, mut rows: Vec<usize>, mut weights: Vec<f64>, basis: Basis, target: &[f64]) -> Weights {
        let left = self.rows.left(&rows, &weights, target);
        for (row, direction) in basis.rows.iter().zip(basis.directions()).filter_map(|(row, own)| Some(((*row)?, own)))
        {
            match rows.iter().position(|&other| other == row) {
                Some(place) => weights[place] += dot(direction, &left),
                None => {
                    rows.push(row);
                    weights.push(dot(direction, &left));
                }
            }
        }
        Weights { rows, weights, basis }
    }

    /// The range of each coefficient under bounded noise, from the first basis alone: quick, and a few times too wide.
    ///
    /// They are X·(B·X)⁻¹·b, for some b within the slacks of the values.
    pub fn coefficients(&self) -> Vec<Enclosure> {
        let (&Self { ref rows, centre, ref centred, ref slacks, ref start, .. }, exact) = (self, Enclosure::exact);
        let defect = rows.defect(start);
        if defect >= 0.5 || self.budget.law == Law::Gaussian {
            return vec![Enclosure::WHOLE; rows.width()];
        }
        let chosen = Vec::from_iter(start.rows.iter().flatten().copied());

        let taken = |row: usize| {
            (ROUNDING * rows.terms[row].abs() + rows.errors[row]) * centre.abs() + ROUNDING * centred[row].abs()
        };
        let room = Vec::from_iter(chosen.iter().map(|&row| above(slacks[row] + taken(row), 6)));
        let values = Vec::from_iter(chosen.iter().map(|&row| centred[row]));
        let drift = above(2.0 * defect * (largest(&values) + largest(&room)), 3);
        let mut margins = vec![0.0; chosen.len()];
        for (direction, room) in start.directions().zip(&room) {
            add_scaled(&mut margins, room + drift, &Vec::from_iter(direction.iter().map(|x| x.abs())));
        }
        let range = |(place, margin): (usize, f64)| {
            let sum = rounding::dot(&Vec::from_iter(start.directions().map(|direction| direction[place])), &values);
            sum.widen(above(margin, chosen.len() + 2)) + exact(if place == 0 { centre } else { 0.0 })
        };
        margins.into_iter().enumerate().map(range).collect()
    }
}
