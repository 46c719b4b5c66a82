//! A Sobolev class of order r on a line, as a chain of short pieces.
//!
//! On each piece, let yₖ be the means of the r-th derivative under the Bernstein polynomials of degree r. The function's
//! value and slope at the far end, and its mean over the piece, follow exactly from those at the near end and from the
//! yₖ. By Jensen's inequality the yₖ have no more norm than the derivative, and as the pieces shrink they have as much.

use optrec_core::data::{Functional, Kind, Sites};
use optrec_core::numeric::norms::conjugate;
use optrec_core::spatial::grid;
use optrec_dense::conic::{Affine, Program};

use super::pieces::breaks;
use super::{Anchors, CellBound, ConicSet, Relaxation, Relaxed, Scale, Scaled};

/// About so many pieces, and at most so many between two breaks. More narrow the bounds, in a slower program.
const PIECES: usize = 240;
const MOST_PARTS: usize = 24;

pub struct Chain {
    pub order: usize,
    pub p: f64,
    pub side: [f64; 2],
}

impl Chain {
    fn length(&self) -> f64 {
        self.side[1] - self.side[0]
    }
}

impl Scaled for Chain {
    fn has_constants(&self) -> bool {
        true
    }

    fn norm_unit(&self) -> f64 {
        self.length().powf(self.p.recip() - self.order as f64)
    }
}

impl Relaxation for Chain {
    fn relax(&self, sites: &Sites, _: Scale) -> Option<Relaxed> {
        let (functionals, order) = (Vec::from_iter(sites.functionals()), self.order);
        let breaks = breaks(functionals.iter().flat_map(|functional| functional.terms()), 0);
        let parts = if order == 1 && sites.are_points() { 1 } else { (PIECES / breaks.len()).clamp(1, MOST_PARTS) };
        let cuts = breaks.windows(2).flat_map(|ends| grid::cuts([ends[0], ends[1]], parts));
        let mut knots = Vec::from_iter(cuts.chain(breaks.last().copied()));
        knots.dedup();
        // The variables start with the value, and for order 2 the slope, at each knot.
        let (mut program, mut moments, mut means) = (Program::new(order * knots.len()), Vec::new(), Vec::new());
        let state = |knot: usize, derivative: usize| Affine::term(order * knot + derivative, 1.0);
        for (knot, ends) in knots.windows(2).enumerate() {
            let h = (ends[1] - ends[0]) / self.length();
            // Each variable is a yₖ times the root of its share of the line, so that their plain norm is the class's.
            let first = moments.len();
            moments.extend((0..=order).map(|_| program.variable()));
            let size = (h / (order + 1) as f64).powf(conjugate(self.p).recip());
            let plus = |start: Affine, shares: &[f64]| {
                moments[first..].iter().zip(shares).fold(start, |sum, (y, share)| sum.plus(size * share, y))
            };
            program.zero(&plus(state(knot, order - 1), &[1.0; 3]).plus(-1.0, &state(knot + 1, order - 1)));
            if order == 1 {
                means.push(plus(state(knot, 0), &[1.0]));
            } else {
                let tangent = |step: f64| state(knot, 0).plus(step, &state(knot, 1));
                program.zero(&plus(tangent(h), &[h, h / 2.0]).plus(-1.0, &state(knot + 1, 0)));
                means.push(plus(tangent(h / 2.0), &[h / 2.0]));
            }
        }
        let mut forms = Vec::new();
        for functional in &functionals {
            let mut form = Affine::default();
            for term in functional.terms() {
                let [first, last] = [term.from[0], term.to[0]].map(|x| knots.partition_point(|&knot| knot < x));
                match term.kind {
                    Kind::Value => form.add(term.weight, &state(first, 0)),
                    Kind::Slope(_) if order == 1 => return None,
                    Kind::Slope(_) => form.add(term.weight / self.length(), &state(first, 1)),
                    _ => (first..last).for_each(|k| {
                        form.add(term.weight * (knots[k + 1] - knots[k]) / (term.to[0] - term.from[0]), &means[k])
                    }),
                }
            }
            forms.push(form);
        }
        let norm = program.norm_of(moments.chunks(1), self.p);
        Some(Relaxed { set: ConicSet { program, norm, forms }, growth: 2.0 })
    }

    fn anchors(&self) -> Anchors {
        Anchors::Sites(Sites::from_flat(1, self.side[..self.order].to_vec()))
    }

    fn near_rows(&self) -> usize {
        200
    }

    fn cell(&self, cell: &[[f64; 2]]) -> CellBound {
        let (centre, reaches) = grid::centre_and_reaches(cell);
        let reach = reaches[0] / self.length();
        // The slope is within the norm of that of the chord between the anchors.
        let [per_anchor, per_norm] =
            if self.order == 1 { [0.0, reach.powf(conjugate(self.p).recip())] } else { [2.0 * reach, reach] };
        CellBound { functional: Functional::value(&centre), per_anchor, per_norm }
    }
}
