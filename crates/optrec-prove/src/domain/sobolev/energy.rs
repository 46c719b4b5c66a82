//! The p-th power of a Sobolev norm on a spline space, as a weighted sum over points of each cell, with its derivatives.
//!
//! Nothing is stored for each point. Runs of cells along the first axis are worked on together, so that every inner
//! loop is over consecutive coefficients. Lengths are in units of the domain's longest side, and weights add up to 1.

use optrec_core::function::spline::{Knots, MOST_LOCAL, Mesh, lattice};
use optrec_core::numeric::elementary::power;
use optrec_core::numeric::norms::conjugate;
use optrec_core::numeric::quadrature::gauss_legendre;
use optrec_core::numeric::simd::{inline_dot, vectorised};
use optrec_core::numeric::statistics::distinct;
use optrec_dense::conic::Affine;

use super::Class;

/// Cells in a run. A longer run fills the vector registers for longer, but its lanes must stay in the first cache.
const RUN: usize = 128;
type Lanes = [f64; RUN];

/// How a cell's integral is taken.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rule {
    /// At Gauss points: accurate.
    Gauss,
    /// As the mean over the Bernstein coefficients of each derivative: by convexity, never too small.
    Bernstein,
}

/// A point of a rule on (0, 1), with its weight. Its value is a mix of the values at some places, given with their shares.
struct Point {
    mix: Vec<(f64, f64)>,
    weight: f64,
}

/// The lower half of a symmetric matrix, by the diagonals that can hold entries.
pub struct Hessian {
    /// Their distances from the main diagonal, in rising order.
    pub distances: Vec<usize>,
    pub diagonals: Vec<Vec<f64>>,
}

/// The B-splines of one axis at the points of a rule.
struct Table {
    /// For each point, its weight in each cell.
    weights: Vec<Vec<f64>>,
    /// For each derivative, point and B-spline of a cell, the value in each cell.
    values: Vec<Vec<Vec<Vec<f64>>>>,
    /// Whole runs of equal cells that are left out after the first, being like the next.
    skipped: usize,
}

/// The derivatives of one order: how often each differentiates along each axis, and its factor in the Euclidean size.
struct Term {
    components: Vec<([usize; 3], f64)>,
    tables: [Table; 3],
}

pub struct Energy {
    terms: Vec<Term>,
    cells: [usize; 3],
    strides: [usize; 3],
    locals: Vec<[usize; 3]>,
    pub offsets: Vec<usize>,
    p: f64,
}

/// One point of each cell of a run.
struct Run<'a> {
    /// The number of the first cell's first coefficient.
    first: usize,
    weights: &'a [f64],
    /// For each component and each B-spline of a cell, its value at the point.
    shapes: &'a [Lanes],
    offsets: &'a [usize],
}

impl Table {
    fn new(knots: Option<&Knots>, degree: usize, order: usize, rule: &[Point]) -> Self {
        let Some(knots) = knots else {
            return Self { weights: vec![vec![1.0]], values: vec![vec![vec![vec![1.0]]]], skipped: 0 };
        };
        let (cells, length) = (knots.cells(), knots.at(knots.cells()) - knots.at(0));
        // Equal cells away from the ends are all alike.
        let like = |cell: usize| {
            if matches!(knots, Knots::Equal { .. }) && cell > degree && cell + degree < cells { degree } else { cell }
        };
        let skipped = if let Knots::Equal { .. } = knots { (cells / RUN).saturating_sub(3) * RUN } else { 0 };
        let width = |cell: usize| knots.at(cell + 1) - knots.at(cell);
        let along = |value: &dyn Fn(usize) -> f64| {
            let mut row = Vec::with_capacity(cells - skipped);
            for cell in (0..RUN.min(cells)).chain(RUN + skipped..cells) {
                row.push(if like(cell) < cell { row[degree] } else { value(cell) });
            }
            row
        };
        let values = |derivative: usize, Point { mix, .. }: &Point| {
            let at = |cell: usize, t: f64| knots.basis(degree, cell, knots.at(cell) + t * width(cell), derivative);
            let mixed = |cell: usize, local: usize| mix.iter().map(|&(t, share)| share * at(cell, t)[local]).sum();
            Vec::from_iter((0..=degree).map(|local| along(&|cell| mixed(cell, local))))
        };
        let weights = rule.iter().map(|point| along(&|cell| point.weight * width(cell) / length)).collect();
        let values = (0..=order).map(|derivative| rule.iter().map(|point| values(derivative, point)).collect());
        Self { skipped, weights, values: values.collect() }
    }

    /// Where the entries of a cell are.
    fn place(&self, cell: usize) -> usize {
        if cell < RUN { cell } else { cell.saturating_sub(self.skipped).max(RUN + cell % RUN) }
    }
}

/// The points of a rule for polynomials of a degree.
fn points(rule: Rule, degree: usize, count: usize) -> Vec<Point> {
    if rule == Rule::Gauss || degree == 0 {
        return gauss_legendre(count).into_iter().map(|(t, weight)| Point { mix: vec![(t, 1.0)], weight }).collect();
    }
    let nodes = Vec::from_iter((0..=degree).map(|k| k as f64 / degree as f64));
    let choose = |k: usize| (0..k).map(|i| (degree - i) as f64 / (i + 1) as f64).product::<f64>();
    // A node's Lagrange polynomial, multiplied out in powers of t and 1 − t.
    let lagrange = |node: f64| {
        let mut terms: [f64; MOST_LOCAL] = std::array::from_fn(|k| f64::from(k == 0));
        for other in nodes.iter().filter(|&&other| other != node) {
            let raised = |k: usize| if k > 0 { terms[k - 1] * (1.0 - other) } else { 0.0 };
            terms = std::array::from_fn(|k| (raised(k) - terms[k] * other) / (node - other));
        }
        terms
    };
    let point = |k: usize| Vec::from_iter(nodes.iter().map(|&node| (node, lagrange(node)[k] / choose(k))));
    (0..=degree).map(|k| Point { mix: point(k), weight: (nodes.len() as f64).recip() }).collect()
}

impl Energy {
    pub fn new(class: &Class, mesh: &Mesh, rule: Rule) -> Self {
        let dimension = mesh.axes.len();
        let scale = class.sides().into_iter().fold(0.0, f64::max).powi(class.order as i32);
        let term = |order: usize| {
            let ways = lattice(std::array::from_fn(|axis| if axis < dimension { order + 1 } else { 1 }));
            let factor = |way: [usize; 3]| if order == 2 && !way.contains(&2) { std::f64::consts::SQRT_2 } else { 1.0 };
            let degree = if dimension == 1 { mesh.degree - order } else { mesh.degree };
            let has_kinks = dimension == 1 && class.p != 2.0 && order > 0 && degree > 0;
            let rule = points(rule, degree, degree + if has_kinks { 4 } else { 1 });
            let ways = ways.filter(|way| way.iter().sum::<usize>() == order);
            Term {
                components: ways.map(|way| (way, scale * factor(way))).collect(),
                tables: std::array::from_fn(|axis| Table::new(mesh.axes.get(axis), mesh.degree, order, &rule)),
            }
        };
        Self {
            terms: (if class.is_full { 0 } else { class.order }..=class.order).map(term).collect(),
            cells: std::array::from_fn(|axis| mesh.axes.get(axis).map_or(1, Knots::cells)),
            strides: mesh.strides(),
            locals: lattice(mesh.local_counts()).collect(),
            offsets: mesh.offsets(),
            p: class.p,
        }
    }

    fn sweep(&self, mut visit: impl FnMut(&Run)) {
        let (mut shapes, mut weights) = (Vec::new(), [0.0; RUN]);
        for Term { components, tables: [near, middle, far] } in &self.terms {
            shapes.resize(components.len() * self.locals.len(), [0.0; RUN]);
            for [run, j, k] in lattice([self.cells[0].div_ceil(RUN), self.cells[1], self.cells[2]]) {
                let cells = run * RUN..self.cells[0].min((run + 1) * RUN);
                for point in lattice([near, middle, far].map(|table| table.weights.len())) {
                    let ways =
                        components.iter().flat_map(|component| self.locals.iter().map(move |local| (component, local)));
                    let sources = ways.map(|((way, factor), local)| {
                        let across = middle.values[way[1]][point[1]][local[1]][middle.place(j)]
                            * far.values[way[2]][point[2]][local[2]][far.place(k)];
                        (&near.values[way[0]][point[0]][local[0]], factor * across)
                    });
                    let across = middle.weights[point[1]][middle.place(j)] * far.weights[point[2]][far.place(k)];
                    let rows =
                        shapes.iter_mut().zip(sources).chain([(&mut weights, (&near.weights[point[0]], across))]);
                    vectorised!(for (lanes, (source, factor)) in rows {
                        for (lane, value) in lanes.iter_mut().zip(&source[near.place(cells.start)..][..cells.len()]) {
                            *lane = factor * value;
                        }
                    });
                    let first = cells.start + j * self.strides[1] + k * self.strides[2];
                    visit(&Run { first, weights: &weights[..cells.len()], shapes: &shapes, offsets: &self.offsets });
                }
            }
        }
    }

    /// Σ weight·(|g|² + smoothing²)^(p/2), where g holds the derivatives at a point.
    pub fn value(&self, c: &[f64], smoothing: f64) -> f64 {
        let (mut total, mut g) = (0.0, Vec::new());
        self.sweep(|run| {
            vectorised!({
                let squares = run.derivatives(c, smoothing, &mut g);
                total += inline_dot(run.weights, &run.powers(&squares, self.p / 2.0));
            });
        });
        total
    }

    /// The norm, for any p.
    pub fn norm(&self, c: &[f64]) -> f64 {
        let (mut largest, mut g) = (0.0_f64, Vec::new());
        self.sweep(|run| {
            largest =
                vectorised!(run.derivatives(c, 0.0, &mut g))[..run.weights.len()].iter().fold(largest, |a, &b| a.max(b))
        });
        let largest = largest.sqrt();
        if self.p == f64::INFINITY || largest < 1e-140 {
            return largest;
        }
        largest * self.value(&Vec::from_iter(c.iter().map(|c| c / largest)), 0.0).powf(self.p.recip())
    }

    /// Zeros, with room for the Hessian of a space of this size.
    pub fn hessian(&self, size: usize) -> Hessian {
        let distances = distinct(self.offsets.iter().flat_map(|a| self.offsets.iter().map(|b| a.abs_diff(*b))));

        Hessian { diagonals: vec![vec![0.0; size]; distances.len()], distances }
    }

    /// [`Energy::value`], while adding the gradient of that over p and writing its Hessian.
    pub fn differentiate(&self, c: &[f64], smoothing: f64, gradient: &mut [f64], hessian: &mut Hessian) -> f64 {
        hessian.diagonals.iter_mut().for_each(|diagonal| diagonal.fill(0.0));
        let (mut total, mut g, count) = (0.0, Vec::new(), self.offsets.len());
        let diagonal =
            |a: usize, b: usize| hessian.distances.partition_point(|&d| d < self.offsets[b] - self.offsets[a]);
        let pairs = Vec::from_iter((0..count).flat_map(|a| (a..count).map(move |b| (a, b, diagonal(a, b)))));
        let mut along = vec![[0.0; RUN]; count];
        self.sweep(|run| {
            vectorised!({
                let (n, squares) = (run.weights.len().min(RUN), run.derivatives(c, smoothing, &mut g));
                let (mut stiffness, mut rank_one) = (run.powers(&squares, self.p / 2.0 - 1.0), [0.0; RUN]);
                for i in 0..n {
                    stiffness[i] *= run.weights[i];
                    rank_one[i] = (self.p - 2.0) * stiffness[i] / squares[i];
                }
                total += inline_dot(&stiffness[..n], &squares);
                for (a, along) in along.iter_mut().enumerate() {
                    along[..n].fill(0.0);
                    for (component, g) in g.iter().enumerate() {
                        add_products(&mut along[..n], g, &run.shapes[component * count + a]);
                    }
                    add_products(&mut gradient[run.first + self.offsets[a]..][..n], &stiffness, along);
                }
                for &(a, b, diagonal) in &pairs {
                    let entries = &mut hessian.diagonals[diagonal][run.first + self.offsets[a]..][..n];
                    add_triples(entries, &rank_one, &along[a], &along[b]);
                    for shapes in run.shapes.chunks_exact(count) {
                        add_triples(entries, &stiffness, &shapes[a], &shapes[b]);
                    }
                }
            });
        });
        total
    }

    /// The dual norm of the flux |g|^(p−2)·g, carried to first order along a step.
    pub fn dual_norm(&self, c: &[f64], step: &[f64], smoothing: f64) -> f64 {
        let (mut total, mut g, mut change, dual) = (0.0, Vec::new(), Vec::new(), conjugate(self.p));
        self.sweep(|run| {
            vectorised!({
                let (n, squares) = (run.weights.len().min(RUN), run.derivatives(c, smoothing, &mut g));
                run.derivatives(step, 0.0, &mut change);
                let (stiffness, mut along, mut sizes) =
                    (run.powers(&squares, self.p / 2.0 - 1.0), [0.0; RUN], [1e-300; RUN]);
                for (g, change) in g.iter().zip(&change) {
                    add_products(&mut along[..n], g, change);
                }
                for (g, change) in g.iter().zip(&change) {
                    for i in 0..n {
                        let flux = stiffness[i] * (g[i] + change[i] + (self.p - 2.0) * g[i] * along[i] / squares[i]);
                        sizes[i] += flux * flux;
                    }
                }
                total += inline_dot(run.weights, &run.powers(&sizes, dual / 2.0));
            });
        });
        total.powf(dual.recip())
    }

    /// A block of forms for each point, whose Euclidean lengths have the norm as their ℓ_p norm.
    pub fn blocks(&self) -> Vec<Vec<Affine>> {
        let mut blocks = Vec::new();
        self.sweep(|run| {
            for (i, weight) in run.weights.iter().enumerate() {
                let share = weight.powf(self.p.recip());
                let form = |shapes: &[Lanes]| {
                    let terms =
                        run.offsets.iter().zip(shapes).map(|(by, shape)| (run.first + by + i, share * shape[i]));
                    Affine { terms: terms.collect(), constant: 0.0 }
                };
                blocks.push(run.shapes.chunks(run.offsets.len()).map(form).collect());
            }
        });
        blocks
    }
}

impl Run<'_> {
    /// Puts each component of a function's derivative in `g`, and returns the smoothed squares of their size.
    #[inline(always)]
    fn derivatives(&self, c: &[f64], smoothing: f64, g: &mut Vec<Lanes>) -> Lanes {
        let (n, mut squares) = (self.weights.len().min(RUN), [smoothing * smoothing + 1e-300; RUN]);
        g.resize(self.shapes.len() / self.offsets.len(), [0.0; RUN]);
        for (g, shapes) in g.iter_mut().zip(self.shapes.chunks_exact(self.offsets.len())) {
            g[..n].fill(0.0);
            for (shape, offset) in shapes.iter().zip(self.offsets) {
                add_products(&mut g[..n], shape, &c[self.first + offset..]);
            }
            add_products(&mut squares[..n], g, g);
        }
        squares
    }

    #[inline(always)]
    fn powers(&self, values: &Lanes, exponent: f64) -> Lanes {
        let mut powers = [1.0; RUN];
        if exponent != 0.0 {
            for (slot, &value) in powers.iter_mut().zip(&values[..self.weights.len().next_multiple_of(16).min(RUN)]) {
                *slot = power(value, exponent);
            }
        }
        powers
    }
}

#[inline(always)]
fn add_products(sums: &mut [f64], a: &[f64], b: &[f64]) {
    for (sum, (a, b)) in sums.iter_mut().zip(a.iter().zip(b)) {
        *sum = a.mul_add(*b, *sum);
    }
}

#[inline(always)]
fn add_triples(sums: &mut [f64], a: &Lanes, b: &Lanes, c: &Lanes) {
    for (sum, (a, (b, c))) in sums.iter_mut().zip(a.iter().zip(b.iter().zip(c))) {
        *sum = (a * b).mul_add(*c, *sum);
    }
}
