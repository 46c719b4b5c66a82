//! The steps of an exchange algorithm (Fedorov, 1972): a candidate is added to a design, or its oldest is removed.
//!
//! A measurement at c lowers the variance v(t) by C(t, c)²/(v(c) + noise), whatever it shows, where C is the covariance
//! that the earlier ones leave. Each step costs the nodes times the candidates. A removal rotates the Cholesky factor of
//! the design, since reversing that update would divide by a difference that vanishes with the noise.

use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::{LANES, add_lanes, add_scaled, largest, vectorised};
use optrec_dense::Matrix;

/// The covariance of a pool of integration nodes and then candidates, given the data and a design.
pub struct Exchange {
    /// A row for each of the pool, and a column for each candidate. Only the nodes' rows follow the design.
    covariance: Matrix,
    /// Updates that those rows still lack. They are applied in the pass that scores the candidates.
    deferred: Vec<RankOne>,
    variances: Vec<f64>,
    /// The weight of each node.
    weights: Vec<f64>,
    picks: Vec<Pick>,
    noise: f64,
    is_minimax: bool,
}

/// The matrix sign·factor·factorᵀ.
struct RankOne {
    sign: f64,
    factor: Vec<f64>,
}

/// What a candidate takes off the criterion, and what it leaves.
struct Score {
    gain: f64,
    left: f64,
}

/// A site of the design, with its step of the Cholesky factor.
struct Pick {
    candidate: usize,
    /// Its row of that factor, and its column continued over the pool.
    row: Vec<f64>,
    column: Vec<f64>,
}

impl Exchange {
    /// `variances` are those of the nodes.
    pub fn new(covariance: Matrix, mut variances: Vec<f64>, weights: Vec<f64>, noise: f64, is_minimax: bool) -> Self {
        variances.extend(covariance.columns().zip(weights.len()..).map(|(column, own)| column[own].max(1e-3 * noise)));
        Self { covariance, deferred: Vec::new(), variances, weights, picks: Vec::new(), noise, is_minimax }
    }

    /// The candidates picked, the oldest first.
    pub fn picked(&self) -> impl Iterator<Item = usize> {
        self.picks.iter().map(|pick| pick.candidate)
    }

    /// The same correlations, with deviations no larger than these.
    pub fn rescaled(mut self, deviations: &[f64]) -> Self {
        let factors =
            Vec::from_iter(deviations.iter().zip(&self.variances).map(|(wanted, own)| (wanted / own.sqrt()).min(1.0)));
        for (column, own) in self.covariance.columns_mut().zip(&factors[self.weights.len()..]) {
            column.iter_mut().zip(&factors).for_each(|(entry, factor)| *entry *= own * factor);
        }
        self.variances.iter_mut().zip(factors).for_each(|(variance, factor)| *variance *= factor * factor);
        self
    }

    /// The candidate not yet picked that gains most. One that has `replicates` is a last resort.
    pub fn best(&mut self, replicates: &[usize]) -> usize {
        let Self { covariance, deferred, variances, weights, noise, is_minimax, .. } = self;
        let (count, deferred) = (weights.len(), std::mem::take(deferred));
        let unit = largest(&variances[..count]).max(f64::MIN_POSITIVE);
        let shares = Vec::from_iter(variances[..count].iter().map(|variance| variance.max(0.0) / unit));
        let score = if *is_minimax { score::<3> } else { score::<0> };
        let mut columns = Vec::from_iter(covariance.columns_mut().zip(count..));
        let scores = parallel::map(columns.chunks_mut(128), |columns| {
            Vec::from_iter(columns.iter_mut().map(|(column, place)| {
                let column = &mut column[..count];
                deferred.iter().for_each(|RankOne { sign, factor }| add_scaled(column, sign * factor[*place], factor));
                let scale = (unit * (variances[*place].max(0.0) + *noise)).recip();
                score(column, &shares, weights, scale)
            }))
        });
        let mut scores = Vec::from_iter(scores.into_iter().flatten());
        for (Score { gain, left }, _) in scores.iter_mut().zip(replicates).filter(|(_, count)| **count > 0) {
            (*gain, *left) = (1e-3 * *gain, *left + *gain);
        }
        self.picked().for_each(|pick| scores[pick] = Score { gain: f64::NEG_INFINITY, left: f64::INFINITY });
        // The two add up to the same for every candidate, but only the smaller has the digits that tell them apart.
        let takes_most = scores.iter().any(|score| score.gain > score.left);
        let merit = |candidate: usize| if takes_most { -scores[candidate].left } else { scores[candidate].gain };
        (0..scores.len()).max_by(|&a, &b| merit(a).total_cmp(&merit(b))).unwrap_or(0)
    }

    /// It must follow [`Exchange::best`], which leaves no update deferred.
    pub fn add(&mut self, candidate: usize) {
        let (count, mut column) = (self.weights.len(), self.covariance.column(candidate).to_vec());
        let mut row = Vec::from_iter(self.picks.iter().map(|pick| pick.column[count + candidate]));
        for (pick, share) in self.picks.iter().zip(&row) {
            add_scaled(&mut column[count..], -share, &pick.column[count..]);
        }
        let pivot = (self.variances[count + candidate].max(0.0) + self.noise).sqrt();
        // No entry exceeds the deviation there, unless rounding has taken over.
        for (entry, variance) in column.iter_mut().zip(&self.variances) {
            *entry = (*entry / pivot).abs().min(variance.max(0.0).sqrt()).copysign(*entry);
        }
        row.push(pivot);
        self.defer(-1.0, column.clone());
        self.picks.push(Pick { candidate, row, column });
    }

    /// Applies Givens rotations until the first pick comes last, where it can be dropped. Returns its candidate.
    pub fn remove_oldest(&mut self) -> usize {
        let Pick { candidate, column: mut spare, .. } = self.picks.remove(0);
        for k in 0..self.picks.len() {
            let (a, b) = (self.picks[k].row[k], self.picks[k].row[k + 1]);
            let (cos, sin) = (a / a.hypot(b), b / a.hypot(b));
            let rotated = |a: f64, b: f64| (cos * a + sin * b, cos * b - sin * a);
            for Pick { row, .. } in &mut self.picks[k..] {
                (row[k], row[k + 1]) = rotated(row[k], row[k + 1]);
            }
            self.picks[k].row.pop();
            for (own, spare) in self.picks[k].column.iter_mut().zip(&mut spare) {
                (*own, *spare) = rotated(*spare, *own);
            }
        }
        self.defer(1.0, spare);
        candidate
    }

    fn defer(&mut self, sign: f64, factor: Vec<f64>) {
        self.variances.iter_mut().zip(&factor).for_each(|(variance, entry)| *variance += sign * entry * entry);
        self.deferred.push(RankOne { sign, factor });
    }
}

/// The criterion is Σ weight·variance^(2^SQUARINGS), and each variance falls by `scale` times its covariance squared.
fn score<const SQUARINGS: usize>(covariances: &[f64], variances: &[f64], weights: &[f64], scale: f64) -> Score {
    #[inline(always)]
    fn add<const SQUARINGS: usize>(
        [covariance, variance, weight]: [f64; 3],
        scale: f64,
        gain: &mut f64,
        rest: &mut f64,
    ) {
        let fall = covariance * covariance * scale;
        let mut fall = if fall < variance { fall } else { variance };
        // The floor keeps the powers from the subnormal numbers, which are slow.
        let mut left = variance - fall + 1e-30;
        for _ in 0..SQUARINGS {
            (left, fall) = (left * left, fall * (2.0 * left + fall));
        }
        *gain += weight * fall;
        *rest += weight * left;
    }
    vectorised!({
        let [(c, c_rest), (v, v_rest), (w, w_rest)] =
            [covariances, variances, weights].map(<[f64]>::as_chunks::<LANES>);
        let (mut gains, mut rests) = ([0.0; LANES], [0.0; LANES]);
        for ((c, v), w) in c.iter().zip(v).zip(w) {
            for lane in 0..LANES {
                add::<SQUARINGS>([c[lane], v[lane], w[lane]], scale, &mut gains[lane], &mut rests[lane]);
            }
        }
        let (mut gain, mut rest) = (add_lanes(gains), add_lanes(rests));
        for ((&c, &v), &w) in c_rest.iter().zip(v_rest).zip(w_rest) {
            add::<SQUARINGS>([c, v, w], scale, &mut gain, &mut rest);
        }
        Score { gain, left: rest }
    })
}
