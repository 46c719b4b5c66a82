//! Order 1 in two and three dimensions: how much of the norm the data need, and where.
//!
//! A flux σ with ∫σ·∇f = Σ aᵢ·f(xᵢ) proves that a·w ≤ ‖σ‖_p′·‖∇f‖_p. This one is of Raviart–Thomas elements on a fine
//! grid, with a radial field from each site to its own cell. Unlike flows from site to site it can be a constant, so it
//! loses little on smooth data. It is found by reweighted least squares, and any flux keeps the proof valid.

use optrec_core::numeric::elementary::ln_beta;
use std::collections::VecDeque;

use optrec_core::data::Domain;
use optrec_core::numeric::norms::{conjugate, norm};
use optrec_core::numeric::rounding::{UNIT, sum_of_sizes};
use optrec_core::numeric::simd::{add_scaled, dot, largest};
use optrec_core::spatial::grid;

use crate::evidence::{Evidence, Law};
use crate::verify::{self, Miss};

/// The cells for each site, within limits; the reweightings; and the conjugate gradients for each. More of any prove a
/// little more, in proportional time.
const CELLS_PER_SITE: f64 = 100.0;
const CELLS: [f64; 2] = [6e3, 1.5e5];
const ROUNDS: usize = 10;
const STEPS: usize = 60;
/// No part of the flux is weighted as if it were under this share of a typical one, which keeps the systems well posed.
const FLOOR: f64 = 0.02;
/// Far more than the powers and sums here can lose to rounding.
const MARGIN: f64 = 1.0 + 1e-8;

/// The most that a function of norm 1 differs at a point from its mean over a box, given the mean squared distance between.
///
/// The difference is ∫σ·∇f for the radial field σ = ϱ·t^(1−d)·(1 − t^d)/(d·volume), where ϱ is the distance to the
/// boundary along the ray and t the share of it. Its norm is a Beta integral, and a mean of ϱ^p′.
pub fn to_mean(dimension: usize, volume: f64, square: f64, p: f64) -> f64 {
    let (d, dual) = (dimension as f64, conjugate(p));
    let (a, b) = (1.0 - (d - 1.0) * dual / d, dual + 1.0);
    let beta = ln_beta(a, b).exp();
    (square * (d + 2.0) / d).sqrt() / d * volume.powf(-p.recip()) * beta.powf(dual.recip())
}

pub struct Flux {
    /// The lower bound that it proves on the norm.
    pub least: f64,
    p: f64,
    cuts: Vec<Vec<f64>>,
    /// Each cell's share of ∫|σ|^p′.
    shares: Vec<f64>,
}

/// The face between two cells, and the norm in each of a flux of 1 straight through it.
struct Face {
    cells: [usize; 2],
    /// The face before it along its axis.
    before: Option<usize>,
    costs: [f64; 2],
}

/// A row of the data, its cell, and the norm of its radial field for a weight of 1.
struct Source {
    row: usize,
    cell: usize,
    cost: f64,
}

struct Network {
    count: usize,
    faces: Vec<Face>,
    sources: Vec<Source>,
}

/// What passes through each face, and the weight of each source.
struct Flows {
    faces: Vec<f64>,
    sources: Vec<f64>,
}

/// The place along an axis of the cell that holds a coordinate.
fn place(cuts: &[f64], x: f64) -> usize {
    cuts.partition_point(|&cut| cut <= x).clamp(1, cuts.len() - 1) - 1
}

/// The cells that meet a box, with the first axis running fastest.
fn cells_in(cuts: &[Vec<f64>], sides: &[[f64; 2]]) -> Vec<usize> {
    cuts.iter().zip(sides).rev().fold(vec![0], |cells, (cuts, &[low, high])| {
        let along = |cell: usize| (place(cuts, low)..=place(cuts, high)).map(move |k| cell * (cuts.len() - 1) + k);
        cells.into_iter().flat_map(along).collect()
    })
}

impl Network {
    /// Of a polygon it takes the cells that lie wholly inside, and the rows in those.
    fn new(cuts: &[Vec<f64>], domain: &Domain, data: &Evidence, p: f64) -> Self {
        let (count, unit) = (cuts.iter().map(|cuts| cuts.len() - 1).product(), cuts[0][1] - cuts[0][0]);
        let sides = |mut cell: usize| {
            Vec::from_iter(cuts.iter().map(|cuts| {
                let k = cell % (cuts.len() - 1);
                cell /= cuts.len() - 1;
                [cuts[k], cuts[k + 1]]
            }))
        };
        let volume = |sides: &[[f64; 2]]| sides.iter().map(|[low, high]| (high - low) / unit).product::<f64>();
        let boxes = Vec::from_iter((0..count).map(sides));
        let is_inside =
            Vec::from_iter(boxes.iter().map(|own| domain.outline().is_none_or(|all| all.holds_box([own[0], own[1]]))));
        let (mut faces, mut stride) = (Vec::new(), 1);
        for (axis, cuts) in cuts.iter().enumerate() {
            let cost = |own: &[[f64; 2]]| volume(own).powf(-p.recip()) * (own[axis][1] - own[axis][0]) / unit;
            let mut entries = vec![None; count];
            for cell in (0..count).filter(|cell| cell / stride % (cuts.len() - 1) + 2 < cuts.len()) {
                let cells = [cell, cell + stride];
                if cells.iter().all(|&cell| is_inside[cell]) {
                    entries[cells[1]] = Some(faces.len());
                    faces.push(Face { cells, before: entries[cell], costs: cells.map(|cell| cost(&boxes[cell])) });
                }
            }
            stride *= cuts.len() - 1;
        }
        let source = |(row, site): (usize, &[f64])| {
            let cell = cells_in(cuts, &Vec::from_iter(site.iter().map(|&x| [x, x])))[0];
            let square = |([low, high], x): (&[f64; 2], &f64)| {
                let [before, after] = [x - low, high - x].map(|length| length / unit);
                (before * before - before * after + after * after) / 3.0
            };
            let cost = to_mean(site.len(), volume(&boxes[cell]), boxes[cell].iter().zip(site).map(square).sum(), p);
            is_inside[cell].then_some(Source { row, cell, cost })
        };
        Self { count, faces, sources: data.sites.iter().enumerate().filter_map(source).collect() }
    }

    /// For each cell, bounds on the L_p′ norm of the elements, through their mean square, and of the radial fields.
    fn norms(&self, flows: &Flows) -> [Vec<f64>; 2] {
        let (mut squares, mut radial) = (vec![0.0; self.count], vec![0.0; self.count]);
        for (Face { cells, before, costs }, flow) in self.faces.iter().zip(&flows.faces) {
            squares[cells[0]] += costs[0].powi(2) * flow * (flow + before.map_or(0.0, |face| flows.faces[face])) / 3.0;
            squares[cells[1]] += (costs[1] * flow).powi(2) / 3.0;
        }
        self.sources.iter().zip(&flows.sources).for_each(|(own, weight)| radial[own.cell] += own.cost * weight.abs());
        [squares.into_iter().map(f64::sqrt).collect(), radial]
    }

    /// What is left in each cell.
    fn imbalance(&self, flows: &Flows) -> Vec<f64> {
        let mut left = vec![0.0; self.count];
        self.sources.iter().zip(&flows.sources).for_each(|(source, weight)| left[source.cell] += weight);
        for (&Face { cells: [from, to], .. }, flow) in self.faces.iter().zip(&flows.faces) {
            left[from] -= flow;
            left[to] += flow;
        }
        left
    }

    /// Ohm's law, for these potentials of the cells and of the sources.
    fn flows(&self, conductances: &Flows, potentials: &[f64], values: impl Fn(usize) -> f64) -> Flows {
        let (faces, sources) =
            (self.faces.iter().zip(&conductances.faces), self.sources.iter().zip(&conductances.sources));
        Flows {
            faces: faces.map(|(face, own)| own * (potentials[face.cells[0]] - potentials[face.cells[1]])).collect(),
            sources: sources.map(|(source, own)| own * (values(source.row) - potentials[source.cell])).collect(),
        }
    }

    /// Brings the potentials nearer to a balance, by conjugate gradients with Jacobi's preconditioner.
    fn relax(&self, conductances: &Flows, values: &[f64], potentials: &mut [f64]) {
        let mut diagonal = vec![f64::MIN_POSITIVE; self.count];
        self.sources.iter().zip(&conductances.sources).for_each(|(source, own)| diagonal[source.cell] += own);
        for (face, own) in self.faces.iter().zip(&conductances.faces) {
            face.cells.iter().for_each(|&cell| diagonal[cell] += own);
        }
        let mut left = self.imbalance(&self.flows(conductances, potentials, |row| values[row]));
        let (mut direction, mut last) = (vec![0.0; self.count], f64::INFINITY);
        for _ in 0..STEPS {
            let mut next = Vec::from_iter(left.iter().zip(&diagonal).map(|(left, diagonal)| left / diagonal));
            let product = dot(&next, &left);
            add_scaled(&mut next, product / last, &direction);
            let change = self.imbalance(&self.flows(conductances, &next, |_| 0.0));
            let length = -product / dot(&next, &change);
            if !length.is_finite() {
                break;
            }
            add_scaled(potentials, length, &next);
            add_scaled(&mut left, length, &change);
            (direction, last) = (next, product);
        }
    }

    /// Passes what is left in each cell along a shortest way to a source. No flux stays where there is no such way.
    fn balance(&self, flows: &mut Flows) {
        let mut touching = vec![Vec::new(); self.count];
        self.faces.iter().enumerate().for_each(|(k, face)| face.cells.iter().for_each(|&cell| touching[cell].push(k)));
        let (mut is_reached, mut ways) = (vec![false; self.count], Vec::new());
        let mut queue = VecDeque::from_iter(self.sources.iter().map(|source| source.cell));
        queue.iter().for_each(|&cell| is_reached[cell] = true);
        while let Some(cell) = queue.pop_front() {
            for &face in &touching[cell] {
                let far = usize::from(self.faces[face].cells[0] == cell);
                if !std::mem::replace(&mut is_reached[self.faces[face].cells[far]], true) {
                    queue.push_back(self.faces[face].cells[far]);
                    ways.push((face, far));
                }
            }
        }
        let faces = self.faces.iter().zip(&mut flows.faces);
        faces.filter(|(face, _)| !is_reached[face.cells[0]]).for_each(|(_, flow)| *flow = 0.0);
        let mut left = self.imbalance(flows);
        for (face, far) in ways.into_iter().rev() {
            let (cells, moved) = (self.faces[face].cells, left[self.faces[face].cells[far]]);
            flows.faces[face] += if far == 0 { moved } else { -moved };
            left[cells[1 - far]] += moved;
        }
        self.sources
            .iter()
            .zip(&mut flows.sources)
            .for_each(|(own, weight)| *weight -= std::mem::take(&mut left[own.cell]));
    }

    /// The conductances of the quadratic that touches ∫|σ|^p′/p′ plus the noise from above, at some flows.
    fn reweighted(&self, flows: &Flows, levels: &[f64], law: Law, dual: f64) -> Flows {
        let [spread, radial] = self.norms(flows);
        let floor = FLOOR * sum_of_sizes(&spread) / self.count as f64;
        let slopes = Vec::from_iter(spread.iter().zip(&radial).map(|(a, b)| (a + b + floor).powf(dual - 1.0)));
        let half = |cell: usize, cost: f64| cost * cost / 2.0 * slopes[cell] / (spread[cell] + floor);
        let sources = || self.sources.iter().zip(&flows.sources);
        let noise = norm(sources().map(|(source, weight)| levels[source.row] * weight), 2.0).max(f64::MIN_POSITIVE);
        let source = |(&Source { row, cell, cost }, weight): (&Source, &f64)| {
            let size = weight.abs() + floor / cost;
            let by_noise = if let Law::Together(length) = law { length * levels[row] / noise } else { size.recip() };
            (slopes[cell] * cost / size + levels[row] * by_noise).recip()
        };
        let face = |Face { cells, costs, .. }: &Face| (half(cells[0], costs[0]) + half(cells[1], costs[1])).recip();
        Flows { faces: self.faces.iter().map(face).collect(), sources: sources().map(source).collect() }
    }

    /// Flows that prove nearly the most.
    fn solve(&self, data: &Evidence, dual: f64) -> Flows {
        let (centre, unit) = data.centre_and_unit(true);
        let values = Vec::from_iter(data.values.iter().map(|value| (value - centre) / unit));
        let mut conductances = Flows { faces: vec![1.0; self.faces.len()], sources: vec![1.0; self.sources.len()] };
        let mut potentials = vec![0.0; self.count];
        for round in 1.. {
            self.relax(&conductances, &values, &mut potentials);
            let mut flows = self.flows(&conductances, &potentials, |row| values[row]);
            if round == ROUNDS * if data.is_exact() { 1 } else { 2 } {
                return flows;
            }
            // At the best size the gain is ∫|σ|^p′. Dividing the noise by the least norm puts that size at ‖σ‖ = 1.
            let [spread, radial] = self.norms(&flows);
            let size = norm(spread.iter().zip(&radial).map(|(a, b)| a + b), dual);
            flows.faces.iter_mut().chain(&mut flows.sources).for_each(|flow| *flow /= size);
            let least: f64 = self.sources.iter().zip(&flows.sources).map(|(own, a)| a * potentials[own.cell]).sum();
            let levels = Vec::from_iter(data.levels.iter().map(|level| level / unit / least.max(1e-12)));
            conductances = self.reweighted(&flows, &levels, data.law, dual);
        }
        conductances
    }
}

impl Flux {
    /// For values with bounded errors. None if it proves nothing.
    pub fn new(data: &Evidence, domain: &Domain, p: f64) -> Option<Self> {
        let (sides, dual) = (Vec::from_iter(domain.sides().iter().map(|[low, high]| high - low)), conjugate(p));
        let shape = grid::shape(&sides, (CELLS_PER_SITE * data.len() as f64).clamp(CELLS[0], CELLS[1]));
        let cuts = Vec::from_iter(domain.sides().iter().zip(shape).map(|(&side, cells)| grid::cuts(side, cells)));
        let network = Network::new(&cuts, domain, data, p);
        let mut flows = network.solve(data, dual);
        network.balance(&mut flows);
        // Balancing again, in exact arithmetic, would change no flow by more than this.
        let rounding = 32.0 * UNIT * (sum_of_sizes(&flows.faces) + sum_of_sizes(&flows.sources));
        let repair = MARGIN * (sum_of_sizes(&network.imbalance(&flows)) + rounding * data.len() as f64);
        let repairs = Flows { faces: vec![repair; flows.faces.len()], sources: vec![repair; flows.sources.len()] };
        let ([spread, radial], [further, more]) = (network.norms(&flows), network.norms(&repairs));
        let sizes = Vec::from_iter((0..network.count).map(|k| spread[k] + radial[k] + 2.0 * further[k] + more[k]));
        let (size, mut weights) = (norm(sizes.iter().copied(), dual), vec![0.0; data.len()]);
        network.sources.iter().zip(&flows.sources).for_each(|(source, weight)| weights[source.row] = *weight);
        let unit = (cuts[0][1] - cuts[0][0]).powf(1.0 - cuts.len() as f64 / p);
        let miss = Miss { norm: MARGIN * unit * size, repair };
        let least =
            (size.is_normal() && largest(&weights).is_finite()).then(|| verify::least_norm(data, &weights, miss))?;
        let shares = sizes.iter().map(|own| (own / size).powf(dual)).collect();
        (least > 0.0).then_some(Self { least, p, cuts, shares })
    }

    /// A bound on the norm within a box, of a function that fits and has this norm in all.
    ///
    /// If the box has the share s of the flux and b^p of the function, then by Hölder's inequality inside and outside it,
    /// s^(1/p′)·b + (1 − s)^(1/p′)·(1 − b^p)^(1/p) is at least the least norm over the radius. That falls once b^p > s.
    pub fn norm_within(&self, sides: &[[f64; 2]], radius: f64) -> f64 {
        let (p, share) = (self.p, cells_in(&self.cuts, sides).iter().map(|&cell| self.shares[cell]).sum::<f64>());
        let [inside, outside] = [MARGIN * share, MARGIN - share].map(|share| share.max(0.0).powf(conjugate(p).recip()));
        let (mut low, mut high) = ((MARGIN * share).min(1.0), 1.0);
        for _ in 0..24 {
            let middle: f64 = low.midpoint(high);
            let most = inside * middle.powf(p.recip()) + outside * (1.0 - middle).powf(p.recip());
            *if MARGIN * most * radius < self.least { &mut high } else { &mut low } = middle;
        }
        radius.min(MARGIN * radius * high.powf(p.recip()))
    }
}

#[cfg(test)]
mod tests {
    use optrec_core::numeric::rounding::Enclosure;

    use super::*;

    /// With a plane's values all along the faces of a box, the least norm is nearly the plane's own.
    #[test]
    fn a_flux_proves_most_of_the_norm_of_a_plane_and_no_more() {
        for (dimension, p, points, level, share) in
            [(2, 4.0, 21, 0.0, 0.95), (2, 8.0, 11, 0.02, 0.9), (3, 6.0, 7, 0.0, 0.85)]
        {
            let domain = Domain::new(vec![[5.0, 7.0]; dimension]).unwrap();
            let sites = grid::product(&vec![grid::trapezoid(&grid::cuts([5.0, 7.0], points - 1)); dimension]).sites;
            let ranges = Vec::from_iter(sites.iter().map(|x| Enclosure::exact(3.0 * x[0] - 4.0 * x[1]).widen(level)));
            let flux = Flux::new(&Evidence::between(sites, ranges.into_iter()), &domain, p).unwrap();
            let exact = 5.0 * (dimension as f64 / p).exp2();
            assert!((share * exact..=exact).contains(&flux.least), "{} for {exact}", flux.least);
            let part = flux.norm_within(&vec![[5.5, 6.0]; dimension], exact);
            assert!((5.0 * (-(dimension as f64) / p).exp2()..0.95 * exact).contains(&part), "{part} of {exact}");
        }
    }
}
