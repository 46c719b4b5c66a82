//! A well-conditioned basis of exactly the span of a table's functions.
//!
//! Snapshots of a simulation, or powers of a large number, are nearly dependent. No direction may be dropped for being
//! small, since its coefficient has no bound. So they are orthogonalised by Gram–Schmidt in as much precision as that
//! takes, and a function is left out only if it is proved to be an exact combination of the others.

use crate::Array;
use crate::numeric::expansion::Expansion;
use crate::numeric::parallel;
use crate::numeric::rank::rank;
use crate::numeric::rounding::UNIT;
use crate::numeric::simd::{add_scaled, dot, largest};

/// Functions serve as they are, and stay sparse, if each has this share of its length outside the span of the others before.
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

impl Span {
    pub fn of(columns: &[Array]) -> Self {
        let columns = Vec::from_iter(columns.iter().map(|column| &column[..]).filter(|column| largest(column) > 0.0));
        let scaled = Vec::from_iter(columns.iter().map(|column| normalised(column, 1).leading().to_vec()));
        let (order, shares) = pivoted(scaled.clone());
        if shares.iter().all(|&share| share >= WELL_APART) {
            let basis = scaled.into_iter().map(Array::from).collect();
            return Self { basis, is_orthogonalised: false, resolved: shares.len(), is_whole: true };
        }
        let ordered = Vec::from_iter(order.into_iter().map(|place| columns[place]));
        let (mut basis, mut exact_rank) = (Vec::new(), None);
        let is_whole = PARTS.into_iter().any(|parts| {
            basis = orthogonalised(&ordered, parts);
            basis.len() == ordered.len().min(ordered[0].len())
                || basis.len() >= *exact_rank.get_or_insert_with(|| rank(&ordered))
        });
        let resolved = shares.partition_point(|&share| share > ROUNDING).min(basis.len());
        Self { basis, is_orthogonalised: true, resolved, is_whole }
    }
}

fn normalised(column: &[f64], parts: usize) -> Expansion {
    let mut column = Expansion::new(column, parts);
    column.normalise();
    column
}

/// The greedy order, in which each column is the furthest from the span of those before, and that distance over its length.
fn pivoted(columns: Vec<Vec<f64>>) -> (Vec<usize>, Vec<f64>) {
    let mut rests =
        Vec::from_iter(columns.into_iter().enumerate().map(|(place, rest)| (place, dot(&rest, &rest), rest)));
    let mut squares = vec![1.0_f64; rests.len()];
    std::iter::from_fn(|| {
        let best = (0..rests.len()).rev().max_by(|&a, &b| squares[a].total_cmp(&squares[b]))?;
        let ((place, _, pivot), share) = (rests.remove(best), squares[best].sqrt());
        let square = dot(&pivot, &pivot).max(f64::MIN_POSITIVE);
        let left = parallel::map(rests.chunks_mut(1 + 100_000 / pivot.len()), |rests| {
            Vec::from_iter(rests.iter_mut().map(|(_, whole, rest)| {
                let along = dot(&pivot, rest) / square;
                add_scaled(rest, -along, &pivot);
                dot(rest, rest) / *whole
            }))
        });
        squares = left.concat();
        Some((place, share))
    })
    .unzip()
}

/// Classical Gram–Schmidt, repeated until a column stops shrinking. Its coefficients need not be accurate, since any
/// multiples of the earlier columns leave the span as it is. A column that sinks into its own error is passed over.
fn orthogonalised(columns: &[&[f64]], parts: usize) -> Vec<Array> {
    let mut basis = Vec::<(Expansion, f64)>::new();
    for column in columns {
        if basis.len() == column.len() {
            break;
        }
        let mut rest = normalised(column, parts);
        while rest.error < UNIT && largest(rest.leading()) > 0.0 {
            let before = dot(rest.leading(), rest.leading());
            let shares = basis.iter().map(|(other, square)| (-dot(other.leading(), rest.leading()) / square, other));
            let shares = Vec::from_iter(shares);
            if shares.iter().zip(&basis).map(|((share, _), (_, square))| share * share * square).sum::<f64>()
                < before / 100.0
            {
                basis.extend((rest.leading_error() <= 4.0 * UNIT).then_some((rest, before)));
                break;
            }
            rest.add(&shares);
            rest.normalise();
        }
    }
    basis.iter().map(|(column, _)| column.leading().to_vec().into()).collect()
}
