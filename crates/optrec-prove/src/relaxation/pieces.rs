//! Cuts means into small boxes and segments, which are shared where the means overlap.

use std::collections::BTreeMap;

use optrec_core::data::{Kind, Sites, Term};
use optrec_core::spatial::grid;
use optrec_dense::conic::Affine;

/// The most parts into which a side is cut. More narrow the bounds on a mean, in a slower program.
const MOST_PARTS: usize = 32;

/// Different points, slopes, boxes and segments in order, and each site as a sum of them.
pub struct Pieces {
    pub pieces: Vec<Term>,
    pub forms: Vec<Affine>,
}

/// A side's ends, the breaks between them, and `parts` equal steps from each to the next.
fn stops([low, high]: [f64; 2], breaks: &[f64], parts: usize) -> Vec<f64> {
    let inner = &breaks[breaks.partition_point(|&x| x <= low).min(breaks.len())..];
    let ends = Vec::from_iter([low].iter().chain(inner.iter().take_while(|&&x| x < high)).chain([&high]).copied());
    let mut stops = Vec::from_iter(ends.windows(2).flat_map(|ends| grid::cuts([ends[0], ends[1]], parts)));
    stops.dedup();
    stops
}

/// The coordinates along an axis at which terms start or end, in order.
pub fn breaks<'a>(terms: impl Iterator<Item = &'a Term>, axis: usize) -> Vec<f64> {
    let mut breaks = Vec::from_iter(terms.flat_map(|term| [term.from[axis], term.to[axis]]));
    breaks.sort_by(f64::total_cmp);
    breaks.dedup();
    breaks
}

/// The pieces of a term, each with its share of it.
pub fn cut(term: &Term, breaks: &[Vec<f64>], parts: usize) -> Vec<(Term, f64)> {
    let Term { kind, from, to, .. } = term;
    match kind {
        Kind::Value | Kind::Slope(_) => vec![(Term::new(*kind, from, to), 1.0)],
        Kind::Line => {
            let at = |k: usize| Vec::from_iter(from.iter().zip(to).map(|(a, b)| a + (b - a) * k as f64 / parts as f64));
            (0..parts).map(|k| (Term::new(Kind::Line, &at(k), &at(k + 1)), (parts as f64).recip())).collect()
        }
        Kind::Mean => {
            let mut boxes = vec![(Term::new(*kind, from, to), 1.0)];
            for (axis, side) in term.extent().into_iter().enumerate().filter(|(_, side)| side[0] != side[1]) {
                let stops = stops(side, breaks.get(axis).map_or(&[], Vec::as_slice), parts);
                let slice = |(whole, share): &(Term, f64), ends: &[f64]| {
                    let mut part = whole.clone();
                    (part.from[axis], part.to[axis]) = (ends[0], ends[1]);
                    (part, share * (ends[1] - ends[0]) / (side[1] - side[0]))
                };
                boxes = boxes.iter().flat_map(|whole| stops.windows(2).map(move |ends| slice(whole, ends))).collect();
            }
            boxes
        }
    }
}

impl Pieces {
    /// About `budget` pieces, where the sites allow so few. On a line, they never overlap.
    pub fn new(sites: &Sites, budget: usize) -> Self {
        let (functionals, dimension) = (Vec::from_iter(sites.functionals()), sites.dimension());
        let terms = || functionals.iter().flat_map(|functional| functional.terms());
        let sharing = || terms().filter(|term| dimension == 1 || term.kind == Kind::Mean);
        let shared = Vec::from_iter((0..dimension).map(|axis| breaks(sharing(), axis)));
        let steps = |(side, breaks): ([f64; 2], &Vec<f64>)| stops(side, breaks, 1).len().max(2) as f64 - 1.0;
        let count = |term: &Term| term.extent().into_iter().zip(&shared).map(steps).product::<f64>();
        let means = || terms().filter(|term| matches!(term.kind, Kind::Mean | Kind::Line));
        let overlaid = means().map(|term| if term.kind == Kind::Mean { count(term) } else { 1.0 }).sum::<f64>();
        let (breaks, wholes) = match dimension {
            1 => (&shared[..], shared[0].len() as f64),
            _ if overlaid <= (2 * means().count()).max(budget) as f64 => (&shared[..], overlaid),
            _ => (&[][..], means().count() as f64),
        };
        let (mut places, mut sums) = (BTreeMap::new(), Vec::new());
        for functional in &functionals {
            let mut sum = Vec::new();
            for term in functional.terms() {
                let parts = (budget as f64 / wholes).powf((term.edges().len() as f64).recip()) as usize;
                for (piece, share) in cut(term, breaks, parts.clamp(1, MOST_PARTS)) {
                    // The ends of a segment's pieces are rounded, so those of two segments may only seem to be the same.
                    let ends = [&piece, term].into_iter().take(1 + usize::from(term.kind == Kind::Line));
                    let bits = ends.flat_map(|term| term.from.iter().chain(&term.to)).map(|x| (x + 0.0).to_bits());
                    let (key, count) = ((piece.kind, Vec::from_iter(bits)), places.len());
                    sum.push((places.entry(key).or_insert((count, piece)).0, term.weight * share));
                }
            }
            sums.push(sum);
        }
        let mut found = Vec::from_iter(places.into_values().map(|(place, piece)| (piece.centre(), place, piece)));
        found.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
        let mut ranks = vec![0; found.len()];
        found.iter().enumerate().for_each(|(rank, piece)| ranks[piece.1] = rank);
        let form = |sum: Vec<(usize, f64)>| Affine {
            terms: sum.into_iter().map(|(place, weight)| (ranks[place], weight)).collect(),
            constant: 0.0,
        };
        Self { forms: sums.into_iter().map(form).collect(), pieces: found.into_iter().map(|piece| piece.2).collect() }
    }

    pub fn centres(&self) -> Sites {
        Sites::from_flat(self.pieces[0].from.len(), self.pieces.iter().flat_map(Term::centre).collect())
    }
}
