//! Weights for `max` noise: minimises a·w + Σ Lᵢ·|aᵢ| + R·P(a) over the weights that reproduce the trend.
//!
//! Once the rows with a weight and their signs are fixed, this is the problem for exact data at the ends wᵢ ± Lᵢ of their
//! ranges, which has a closed form. As in Lawson and Hanson's active-set method, each round moves towards that solution,
//! drops the rows whose weights reach zero on the way, and adds the row whose range the extreme function leaves furthest.
//! A round costs n·k operations for k active rows, and every iterate is a valid set of weights. The verifier charges
//! large weights for their rounding, so the iterate that is proposed is the best after that charge, and not always the
//! last.

use optrec_core::numeric::repair::anchors;
use optrec_core::numeric::simd::{add_scaled, dot, largest};
use optrec_dense::Matrix;
use optrec_gp::dense::projection::{Projection, Reduced};

/// The extreme function may leave a row's range by this share of the size of the data. That costs width, never validity.
const TOLERANCE: f64 = 1e-10;

pub struct ActiveSetSolver {
    pub projection: Projection,
    /// M, in full.
    matrix: Matrix,
    jitter: f64,
    /// The values and levels, over `unit`.
    values: Vec<f64>,
    levels: Vec<f64>,
    unit: f64,
    anchors: Vec<usize>,
}

/// P² = `own` − 2·a·`cross` + aᵀMa, for the weights with Tᵀa = `trend`.
struct Goal<'a> {
    cross: &'a [f64],
    own: f64,
    trend: &'a [f64],
    /// 1 for the upper end, −1 for the lower.
    side: f64,
    /// With none, P²/2 stands in for R·P, which makes this the problem of the least norm.
    radius: Option<f64>,
}

/// The closed form on the active rows, in coordinates z = Lᵀa.
struct Optimum {
    /// The weights are `pull`·`spent` below those that make P least.
    z: Vec<f64>,
    spent: Vec<f64>,
    pull: f64,
    /// The trend of the extreme function, times `pull`.
    trend: Vec<f64>,
}

impl ActiveSetSolver {
    /// `gram` is the lower triangle of the kernel matrix, whose entries are about as large as `scale`.
    pub fn new(mut gram: Matrix, terms: &Matrix, values: &[f64], levels: &[f64], scale: f64, jitter: f64) -> Self {
        let size = values.len();
        (0..size).for_each(|i| gram[(i, i)] += jitter);
        let projection = Projection::new(&mut gram, terms, scale);
        for (i, j) in (0..size).flat_map(|j| (0..j).map(move |i| (i, j))) {
            gram[(i, j)] = gram[(j, i)];
        }
        let unit = largest(values).max(largest(levels)).max(f64::MIN_POSITIVE);
        let [values, levels] = [values, levels].map(|numbers| Vec::from_iter(numbers.iter().map(|x| x / unit)));
        Self { anchors: anchors(&projection.basis), projection, matrix: gram, jitter, values, levels, unit }
    }

    /// The weights for the lower ends of some queries, and for the upper.
    pub fn propose(&self, queries: &Reduced, radius: f64) -> Vec<Matrix> {
        let radius = radius / self.unit;
        let ends = [-1.0, 1.0].map(|side| {
            let mut weights = Matrix::zeros(self.values.len(), queries.own.len());
            for (j, column) in weights.columns_mut().enumerate().filter(|&(j, _)| queries.own[j].is_finite()) {
                let (cross, trend) = (queries.cross.column(j), queries.trend.column(j));
                let own = queries.own[j] - self.projection.weight * dot(trend, trend) + self.jitter;
                let goal = Goal { cross, own, trend, side, radius: Some(radius) };
                let (mut least, mut best) = (f64::INFINITY, Vec::new());
                self.solve(&goal, |active| {
                    let bound = self.padded_bound(&goal, radius, active);
                    if bound <= least {
                        least = bound;
                        best.clear();
                        best.extend(active.rows.iter().copied().zip(active.weights.iter().copied()));
                    }
                });
                best.into_iter().for_each(|(row, weight)| column[row] = weight);
            }
            self.projection.restore(&mut weights, &queries.trend);
            weights
        });
        ends.into()
    }

    /// The function of least norm that fits: its kernel coefficients, and those of the trend's own terms.
    pub fn least_norm(&self) -> (Vec<f64>, Vec<f64>) {
        // A faint query breaks the ties among the first rows, whose weights would all be zero.
        let faint =
            |term: &[f64]| self.anchors.iter().zip(2..).map(|(&row, k)| 1e-11 * term[row] * f64::from(k).sqrt()).sum();
        let (cross, trend) = (vec![0.0; self.values.len()], Vec::from_iter(self.projection.basis.columns().map(faint)));
        let goal = Goal { cross: &cross, own: 0.0, trend: &trend, side: 1.0, radius: None };
        let active = self.solve(&goal, |_| {});
        let optimum = active.optimum(&Goal { trend: &vec![0.0; trend.len()], ..goal }, self.jitter);
        let mut c = vec![0.0; self.values.len()];
        if active.rows.len() > self.anchors.len() {
            active.rows.iter().zip(active.unwhiten(optimum.spent)).for_each(|(&row, x)| c[row] = self.unit * x);
        }
        let trend = Vec::from_iter(optimum.trend.iter().map(|x| self.unit * x));
        let coefficients = self.projection.trend_coefficients(&c, &trend);
        (c, coefficients)
    }

    /// About the bound that the verifier will prove with the present weights.
    fn padded_bound(&self, goal: &Goal, radius: f64, active: &ActiveSet) -> f64 {
        let mut z = vec![0.0; active.rows.len()];
        for (line, &weight) in active.factor.iter().zip(&active.weights) {
            add_scaled(&mut z[..line.len()], weight, line);
        }
        let (mut sum, mut size) = (0.0, 1.0);
        for (&row, weight) in active.rows.iter().zip(&active.weights) {
            sum += goal.side * weight * self.values[row] + weight.abs() * self.levels[row];
            size += weight.abs();
        }
        let jittered = goal.own - 2.0 * dot(&z, &active.cross) + dot(&z, &z);
        let square = jittered - self.jitter * (1.0 + dot(&active.weights, &active.weights));
        sum + radius * (square.max(0.0) + self.jitter * size * size).sqrt()
    }

    /// `visit` sees the first weights, and those that are best for each set of active rows on the way.
    fn solve(&self, goal: &Goal, mut visit: impl FnMut(&ActiveSet)) -> ActiveSet {
        let start = |signs: &[f64]| {
            let mut active = ActiveSet { terms: vec![Vec::new(); goal.trend.len()], ..ActiveSet::default() };
            self.anchors.iter().zip(signs).for_each(|(&row, &sign)| active.add(self, goal, row, sign));
            active
        };
        let trial = start(&vec![1.0; self.anchors.len()]);
        let first = trial.unwhiten(trial.optimum(goal, self.jitter).z);
        let mut active = start(&Vec::from_iter(first.iter().map(|weight| weight.signum())));
        active.weights = first;
        visit(&active);
        // A row that cannot stay, for rounding, is not tried twice.
        let (mut barred, mut newest) = (vec![false; self.values.len()], None);
        for _ in 0..20 * self.values.len() + 50 {
            let optimum = active.optimum(goal, self.jitter);
            let target = active.unwhiten(optimum.z.clone());
            if target.iter().any(|weight| !weight.is_finite()) {
                break;
            }
            let blocked = active.advance(&target).filter(|_| active.rows.len() > self.anchors.len());
            if let Some(place) = blocked {
                barred[active.rows[place]] |= newest == Some(active.rows[place]);
                active.remove(place);
                newest = None;
                continue;
            }
            visit(&active);
            let Some((row, sign)) = self.furthest_outside(goal, &active, &optimum, &barred) else { break };
            active.add(self, goal, row, sign);
            newest = Some(row);
        }
        active
    }

    fn furthest_outside(
        &self,
        goal: &Goal,
        active: &ActiveSet,
        optimum: &Optimum,
        barred: &[bool],
    ) -> Option<(usize, f64)> {
        let mut errors = goal.cross.to_vec();
        for (&row, weight) in active.rows.iter().zip(&active.weights) {
            add_scaled(&mut errors, -weight, self.matrix.column(row));
        }
        for (term, &share) in self.projection.basis.columns().zip(&optimum.trend) {
            add_scaled(&mut errors, share, term);
        }
        add_scaled(&mut errors, -goal.side * optimum.pull, &self.values);
        active.rows.iter().for_each(|&row| errors[row] = 0.0);
        let mut furthest = TOLERANCE * optimum.pull + self.jitter / 8.0 * f64::from(goal.radius.is_some());
        let mut found = None;
        for (row, (error, level)) in errors.iter().zip(&self.levels).enumerate() {
            let outside = error.abs() - optimum.pull * level;
            if outside > furthest && !barred[row] {
                (furthest, found) = (outside, Some((row, error.signum())));
            }
        }
        found
    }
}

/// The rows with a weight, and the Cholesky factor L of M on them.
#[derive(Default)]
struct ActiveSet {
    rows: Vec<usize>,
    signs: Vec<f64>,
    weights: Vec<f64>,
    /// The rows of L.
    factor: Vec<Vec<f64>>,
    /// L⁻¹ times the query's kernel values, the active ends of the ranges, and each column of T.
    cross: Vec<f64>,
    ends: Vec<f64>,
    terms: Vec<Vec<f64>>,
}

impl ActiveSet {
    fn add(&mut self, solver: &ActiveSetSolver, goal: &Goal, row: usize, sign: f64) {
        let (column, mut line) = (solver.matrix.column(row), Vec::with_capacity(self.rows.len() + 1));
        for (&other, factor) in self.rows.iter().zip(&self.factor) {
            line.push((column[other] - dot(&line, factor)) / factor[line.len()]);
        }
        let pivot = (column[row] - dot(&line, &line)).max(solver.jitter / 2.0).sqrt();
        let edge = goal.side * solver.values[row] + sign * solver.levels[row];
        let sides = [goal.cross[row], edge].into_iter().chain(solver.projection.basis.columns().map(|term| term[row]));
        let solved = [&mut self.cross, &mut self.ends].into_iter().chain(&mut self.terms);
        solved.zip(sides).for_each(|(solved, side)| solved.push((side - dot(&line, solved)) / pivot));
        line.push(pivot);
        self.factor.push(line);
        self.rows.push(row);
        self.signs.push(sign);
        self.weights.push(0.0);
    }

    /// Takes a row out, and makes L triangular again by Givens rotations.
    fn remove(&mut self, place: usize) {
        self.factor.remove(place);
        self.rows.remove(place);
        self.signs.remove(place);
        self.weights.remove(place);
        for k in place..self.rows.len() {
            let (a, b) = (self.factor[k][k], self.factor[k][k + 1]);
            let length = (a * a + b * b).sqrt();
            let (cosine, sine) = (a / length, b / length);
            for line in self.factor[k..].iter_mut().chain([&mut self.cross, &mut self.ends]).chain(&mut self.terms) {
                (line[k], line[k + 1]) = (cosine * line[k] + sine * line[k + 1], cosine * line[k + 1] - sine * line[k]);
            }
            self.factor[k].pop();
        }
        for solved in [&mut self.cross, &mut self.ends].into_iter().chain(&mut self.terms) {
            solved.pop();
        }
    }

    /// Moves the weights towards `target` until one would change sign, and returns the place of that one.
    fn advance(&mut self, target: &[f64]) -> Option<usize> {
        let noise = 1e-13 * largest(target);
        let wrong = (0..target.len()).filter(|&k| self.signs[k] * target[k] < -noise);
        let shares = wrong.map(|k| ((self.weights[k] / (self.weights[k] - target[k])).clamp(0.0, 1.0), k));
        let first = shares.min_by(|a, b| a.0.total_cmp(&b.0));
        let share = first.map_or(1.0, |(share, _)| share);
        self.weights.iter_mut().zip(target).for_each(|(weight, target)| *weight += share * (target - *weight));
        first.map(|(_, place)| place)
    }

    /// L⁻ᵀz.
    fn unwhiten(&self, mut z: Vec<f64>) -> Vec<f64> {
        for (k, line) in self.factor.iter().enumerate().rev() {
            z[k] /= line[k];
            let share = -z[k];
            add_scaled(&mut z[..k], share, line);
        }
        z
    }

    fn optimum(&self, goal: &Goal, jitter: f64) -> Optimum {
        let (cross, terms) = (&self.cross, &self.terms);
        // Gram–Schmidt on the whitened trend. Each unit vector is kept with its mix of the columns of T.
        let mut units: Vec<(Vec<f64>, Vec<f64>)> = Vec::with_capacity(terms.len());
        let (mut z, mut spent, mut square) = (cross.clone(), self.ends.clone(), goal.own - dot(cross, cross));
        let mut shares = Vec::with_capacity(terms.len());
        for (index, term) in terms.iter().enumerate() {
            let (mut unit, mut mix) = (term.clone(), Vec::from_iter((0..terms.len()).map(|k| f64::from(k == index))));
            for (other, other_mix) in &units {
                let share = dot(other, &unit);
                add_scaled(&mut unit, -share, other);
                add_scaled(&mut mix, -share, other_mix);
            }
            let size = dot(&unit, &unit).sqrt();
            unit.iter_mut().chain(&mut mix).for_each(|entry| *entry /= size);
            let (lacking, along) = (dot(&mix, goal.trend) - dot(&unit, &z), dot(&unit, &spent));
            add_scaled(&mut z, lacking, &unit);
            add_scaled(&mut spent, -along, &unit);
            square += lacking * lacking;
            shares.push((lacking, along));
            units.push((unit, mix));
        }
        let pull = goal.radius.map_or(1.0, |radius| {
            // If the ends alone need more than the radius, the bound falls without end until some weight blocks it. That
            // step must be long even at a site of the data, where the weights start by missing nothing.
            let used = dot(&spent, &spent);
            let least = if used > radius * radius { 1e10 * jitter } else { jitter };
            (square.max(least) / (radius * radius - used).max(1e-13 * used).max(1e-24)).sqrt()
        });
        add_scaled(&mut z, -pull, &spent);
        let mut trend = vec![0.0; terms.len()];
        for ((_, mix), (lacking, along)) in units.iter().zip(shares) {
            add_scaled(&mut trend, lacking + pull * along, mix);
        }
        Optimum { z, spent, pull, trend }
    }
}
