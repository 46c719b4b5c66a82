//! A well-conditioned basis of exactly the span of a table's functions.
//!
//! Snapshots of a simulation, or powers of a large number, are nearly dependent. No direction may be dropped for being
//! small, since its coefficient has no bound, so a function is left out only if it is an exact combination of the others.
//! The rest are preconditioned as in Rump (2009): Gram–Schmidt in doubles gives a triangular change of basis, which is
//! applied in higher precision. Any such change keeps the span, and each gains about 16 digits of conditioning.

use optrec_core::data::Array;
use optrec_core::numeric::expansion::Expansion;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rank::spanning;
use optrec_core::numeric::rounding::UNIT;
use optrec_core::numeric::simd::{add_scaled, dot, largest};

/// Functions serve as they are, and stay sparse, if each has this share of its length outside the span of those before.
/// A smaller share would pass worse conditioning on to the solver.
const WELL_APART: f64 = 1e-2;
/// The precisions that are tried in turn, in doubles. The last reaches down to underflow.
const PARTS: [usize; 3] = [3, 7, 20];
/// A direction that is no larger than this share of its function is the rounding of the table's numbers.
const ROUNDING: f64 = 16.0 * UNIT;

#[derive(Debug)]
pub struct Span {
    /// Each has entries of size at most 1, within 4ε of those of a function in the span.
    pub basis: Vec<Array>,
    /// Whether they are not the table's own. The most telling then come first.
    pub is_orthogonalised: bool,
    /// How many of the first stand clear of the table's rounding.
    pub resolved: usize,
    /// Whether they are proved to span all the table's functions.
    pub is_whole: bool,
}

/// A step of Gram–Schmidt.
struct Step {
    /// The place of the column that it takes, and the share of that column's length that is new.
    place: usize,
    share: f64,
    /// The weight of each column in what is new.
    weights: Vec<f64>,
}

impl Span {
    pub fn of(columns: &[Array]) -> Self {
        let columns = Vec::from_iter(columns.iter().map(|column| &column[..]).filter(|column| largest(column) > 0.0));
        let scaled = normalised(&columns);
        let steps = gram_schmidt(&scaled, true);
        if steps.iter().all(|step| step.share >= WELL_APART) {
            return Self { basis: leading(&scaled), is_orthogonalised: false, resolved: steps.len(), is_whole: true };
        }
        let ordered = Vec::from_iter(steps.iter().map(|step| columns[step.place]));
        let kept = spanning(&ordered);
        let resolved = kept.partition_point(|&place| steps[place].share > ROUNDING);
        let kept = Vec::from_iter(kept.into_iter().map(|place| ordered[place]));
        let basis_of = |columns: &[&[f64]]| PARTS.into_iter().find_map(|parts| orthogonalised(columns, parts));
        let (basis, is_whole) =
            basis_of(&kept).map_or_else(|| (leading(&normalised(&kept[..resolved])), false), |basis| (basis, true));
        Self { basis, is_orthogonalised: true, resolved, is_whole }
    }
}

fn normalised(columns: &[&[f64]]) -> Vec<Expansion> {
    columns.iter().map(|column| Expansion::new(column).normalised()).collect()
}

fn leading(columns: &[Expansion]) -> Vec<Array> {
    columns.iter().map(|column| column.leading().to_vec().into()).collect()
}

/// Modified Gram–Schmidt in doubles. With `is_greedy` each step takes the column with the most that is new.
fn gram_schmidt(columns: &[Expansion], is_greedy: bool) -> Vec<Step> {
    let start = |(place, column): (usize, &Expansion)| {
        let (rest, weights) = (column.leading().to_vec(), (0..columns.len()).map(|k| f64::from(k == place)).collect());
        (Step { place, share: 1.0, weights }, dot(&rest, &rest), rest)
    };
    let mut waiting = Vec::from_iter(columns.iter().enumerate().map(start));
    Vec::from_iter(std::iter::from_fn(|| {
        let choices = 0..if is_greedy { waiting.len() } else { waiting.len().min(1) };
        let best = choices.rev().max_by(|&a, &b| waiting[a].0.share.total_cmp(&waiting[b].0.share))?;
        let (taken, _, pivot) = waiting.remove(best);
        // What is new in a column may be no more than rounding, and nothing is gained by taking that out of the others.
        let square = dot(&pivot, &pivot);
        let others = waiting.chunks_mut(1 + 100_000 / pivot.len()).filter(|_| taken.share > UNIT * UNIT);
        parallel::map(others, |others| {
            for (step, whole, rest) in others {
                let along = dot(&pivot, rest) / square;
                add_scaled(rest, -along, &pivot);
                add_scaled(&mut step.weights, -along, &taken.weights);
                step.share = (dot(rest, rest) / *whole).sqrt();
            }
        });
        Some(taken)
    }))
}

/// Independent columns made nearly orthogonal, in their order. None if so many parts do not keep enough digits.
fn orthogonalised(columns: &[&[f64]], parts: usize) -> Option<Vec<Array>> {
    let mut columns = normalised(columns);
    for _ in 0..2 * parts {
        let steps = gram_schmidt(&columns, false);
        if steps.iter().all(|step| step.share >= WELL_APART) {
            return columns.iter().all(|column| column.leading_error() <= 4.0 * UNIT).then(|| leading(&columns));
        }
        let combined = |step: &Step| Expansion::combination(&step.weights[..=step.place], &columns, parts).normalised();
        columns = parallel::map(&steps, combined);
        if !columns.iter().all(|column| column.error < UNIT) {
            break;
        }
    }
    None
}
