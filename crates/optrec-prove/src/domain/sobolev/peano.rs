//! Order 2 on a line. If weights reproduce straight lines, q − a·λ is ∫f″·M, where the Peano kernel M is a broken line
//! with corners at the sites and the query. So P = ‖M‖_p′. The variables are the values of M at the sites, and the
//! weights are its changes of slope.

use optrec_core::data::Sites;
use optrec_core::numeric::norms::conjugate;
use optrec_dense::conic::Affine;

use crate::domain::Patches;
use crate::field::{Field, Patch, Row};

/// |M|^p′ is convex on a straight piece, so the trapezoid rule bounds its integral. Its excess falls as the square of
/// the parts, and each part is a row of the program.
const PARTS: usize = 8;

pub struct PeanoKernel {
    field: Field,
    /// The different sites, and the first row at each.
    knots: Vec<(f64, usize)>,
    dual: f64,
}

impl PeanoKernel {
    /// The sites must be in rising order.
    pub fn new(sites: &Sites, p: f64) -> Self {
        let knots = Vec::from_iter(sites.runs().map(|run| (sites.get(run.start)[0], run.start)));
        let (variables, weights, dual) =
            (knots.len().saturating_sub(2), vec![Affine::default(); sites.len()], conjugate(p));
        let field =
            Field { variables, weights, exponents: vec![dual], across: 1.0, has_constants: true, ..Field::default() };
        let mut kernel = Self { field, knots, dual };
        for gap in 0..kernel.knots.len() - 1 {
            let [(start, first), (end, second)] = [gap, gap + 1].map(|k| kernel.knots[k]);
            let [left, right] = [gap, gap + 1].map(|k| kernel.height(k));
            let slope = right.plus(-1.0, &left).times((end - start).recip());
            kernel.field.weights[first].add(-1.0, &slope);
            kernel.field.weights[second].add(1.0, &slope);
            kernel.field.rows.extend(kernel.piece(end - start, &left, &right));
        }
        // A variable moves weight at no cost between a row that repeats a site and the first row there.
        let Field { weights, variables, .. } = &mut kernel.field;
        for (first, row) in sites.runs().flat_map(|run| (run.start + 1..run.end).map(move |row| (run.start, row))) {
            weights[first].add(-1.0, &Affine::term(*variables, 1.0));
            weights[row] = Affine::term(*variables, 1.0);
            *variables += 1;
        }

        kernel
    }

    /// M at a site. Its variable is in units of the shorter gap beside it, so that it moves the weights by about 1.
    fn height(&self, knot: usize) -> Affine {
        match self.knots.get(knot.wrapping_sub(1)..knot + 2) {
            Some(&[(before, _), (own, _), (after, _)]) => Affine::term(knot - 1, (own - before).min(after - own)),
            _ => Affine::default(),
        }
    }

    /// Rows whose ℓ_p′ norm is at least the L_p′ norm of a straight piece with these ends.
    fn piece(&self, length: f64, left: &Affine, right: &Affine) -> Vec<Row> {
        let row = |shares: [f64; 2], weight: f64| {
            let size = (weight * length).powf(self.dual.recip()) * (1.0 + 2e-13);
            (0, left.times(size * shares[0]).plus(size * shares[1], right))
        };
        let parts = match self.dual {
            2.0 => return vec![row([0.5, 0.5], 1.0), row([1.0, -1.0], 1.0 / 12.0)],
            f64::INFINITY => 1,
            _ => PARTS,
        };
        let at = |k: usize| k as f64 / parts as f64;
        (0..=parts).map(|k| row([at(parts - k), at(k)], at(1) / if k % parts == 0 { 2.0 } else { 1.0 })).collect()
    }
}

impl Patches for PeanoKernel {
    fn field(&self) -> &Field {
        &self.field
    }

    fn patch(&self, site: &[f64]) -> Option<Patch> {
        let (x, gaps) = (site[0], self.knots.len().checked_sub(1).filter(|&gaps| gaps > 0)?);
        let gap = self.knots.partition_point(|knot| knot.0 <= x).clamp(1, gaps) - 1;
        let [(start, first), (end, second)] = [self.knots[gap], self.knots[gap + 1]];
        let (length, zero, [left, right]) = (end - start, Affine::default(), [gap, gap + 1].map(|k| self.height(k)));
        // The weights of the straight line through the gap's ends, and the kernel that they leave.
        let shares = [(end - x) / length, (x - start) / length];
        let pieces = if x < start {
            let peak = Affine::constant(start - x);
            [self.piece(start - x, &zero, &peak), self.piece(length, &peak, &right)]
        } else if x > end {
            let peak = Affine::constant(x - end);
            [self.piece(length, &left, &peak), self.piece(x - end, &peak, &zero)]
        } else {
            let peak = Affine::constant(-(x - start) * shares[0]).plus(shares[0], &left).plus(shares[1], &right);
            [self.piece(x - start, &left, &peak), self.piece(end - x, &peak, &right)]
        };
        let per_gap = self.field.rows.len() / gaps;
        Some(Patch {
            weights: vec![(first, Affine::constant(shares[0])), (second, Affine::constant(shares[1]))],
            rows: pieces.concat(),
            dropped: (gap * per_gap..(gap + 1) * per_gap).collect(),
            ..Patch::default()
        })
    }

    /// Sums the weights twice, and takes off the straight line that rounding leaves.
    fn variables_for(&self, weights: &[f64]) -> Option<Vec<f64>> {
        let (mut heights, mut slope) = (vec![0.0], 0.0);
        for gap in self.knots.windows(2) {
            slope -= weights[gap[0].1..gap[1].1].iter().sum::<f64>();
            heights.push(heights[heights.len() - 1] + slope * (gap[1].0 - gap[0].0));
        }
        let (start, last) = (self.knots[0].0, self.knots.len() - 1);
        let height =
            |knot: usize| heights[knot] - heights[last] * (self.knots[knot].0 - start) / (self.knots[last].0 - start);
        let repeats = (0..weights.len()).filter(|row| self.knots.binary_search_by_key(row, |knot| knot.1).is_err());
        let inner = (1..last).map(|knot| height(knot) / self.height(knot).terms[0].1);
        Some(inner.chain(repeats.map(|row| weights[row])).collect())
    }

    fn modulus(&self, cell: &[[f64; 2]]) -> f64 {
        let side = cell[0][1] - cell[0][0];
        let mean = if self.dual == f64::INFINITY { 1.0 } else { (side / (self.dual + 1.0)).powf(self.dual.recip()) };
        side / 4.0 * mean * (1.0 + 1e-12)
    }
}
