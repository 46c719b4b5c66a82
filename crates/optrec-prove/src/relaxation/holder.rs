//! A Hölder class with a shape, by the means of its functions over small pieces.
//!
//! Two pieces are images of one uniform variable, so their means differ by at most K·(E|x − y|²)^(α/2). A convex function
//! also has a plane at each point, which lies under its mean over every piece. As the pieces shrink, nothing else is left
//! of the class. A function is drawn through values at their centres, by envelopes or by the planes.

use optrec_core::Result;
use optrec_core::data::{Array, Domain, Functional, Kind, Sites, Term};
use optrec_core::function::Function;
use optrec_core::function::envelope::{Modulus, Side};
use optrec_core::function::formula::{Directed, Formula, Limited, Planes};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{self, UNIT};
use optrec_core::numeric::statistics::distinct;
use optrec_core::spatial::grid;
use optrec_core::spatial::tree::Tree;
use optrec_core::spec::{ShapeConstraints, Space};
use optrec_dense::conic::{Affine, Program};

use super::pieces::Pieces;
use super::{Anchors, CellBound, ConicSet, Parametrisation, Relaxation, Relaxed, Scale, Scaled, Subspace};

/// Measured: with up to this many pieces, a program with all their pairs takes under about 50 ms.
const FEW_PIECES: usize = 48;
/// With more, each is tied to this many neighbours, and this many near a query have a plane. More narrow the bounds,
/// slowly.
const NEIGHBOURS: usize = 14;

#[derive(Debug, Clone)]
pub struct Holder {
    /// It has no polygon.
    pub modulus: Modulus,
    /// The Hölder constant of a function of norm 1.
    pub constant: f64,
    pub constraints: ShapeConstraints,
    pub domain: Domain,
}

/// The pieces of some sites. Their means are the first variables, and the norm is the next.
struct PieceGraph<'a> {
    class: &'a Holder,
    pieces: Vec<Term>,
    centres: Sites,
    /// Whether the variables are means, as opposed to values at the centres.
    is_outer: bool,
    /// Whether each piece lies in the domain, where alone the shape holds.
    is_shaped: Vec<bool>,
    /// The first variable of each piece's plane, if it has one.
    planes: Vec<Option<usize>>,
}

impl Holder {
    /// The unit of length.
    fn diameter(&self) -> f64 {
        let diameter = self.modulus.length(self.domain.sides().iter().map(|[low, high]| high - low));
        if diameter > 1e-150 { diameter } else { 1.0 }
    }

    fn centre(&self) -> Vec<f64> {
        grid::centre_and_reaches(self.domain.sides()).0
    }
}

impl<'a> PieceGraph<'a> {
    fn new(class: &'a Holder, sites: &Sites, scale: Scale, budget: usize, is_outer: bool) -> (Self, ConicSet) {
        let (all, ShapeConstraints { range, curvature, .. }) = (Pieces::new(sites, budget), &class.constraints);
        let (centres, Pieces { pieces, forms }) = (all.centres(), all);
        // A function that has the shape everywhere is of the class too.
        let is_inside = |piece: &Term| class.domain.contains(&piece.from) && class.domain.contains(&piece.to);
        let is_shaped = pieces.iter().map(|piece| !is_outer || is_inside(piece)).collect();
        let mut graph = Self { class, planes: vec![None; pieces.len()], is_shaped, pieces, centres, is_outer };
        let (count, mut program) = (graph.pieces.len(), Program::new(graph.pieces.len() + 1));
        let means = Vec::from_iter((0..count).filter(|&i| !matches!(graph.pieces[i].kind, Kind::Slope(_))));
        for &i in means.iter().filter(|&&i| graph.is_shaped[i]) {
            for (end, sign) in [(range.0, 1.0), (range.1, -1.0)].into_iter().filter(|(end, _)| end.is_finite()) {
                let constant = sign * (scale.centre - end) / scale.unit;
                program.not_negative(&Affine { terms: vec![(i, sign)], constant });
            }
        }
        for slope in (0..count).filter(|i| means.binary_search(i).is_err()) {
            program.length_at_most(&[&Affine::term(slope, class.diameter())], &Affine::term(count, 1.0));
        }
        let tree = Tree::new(&graph.centres.select(means.iter().copied()), &vec![1.0; sites.dimension()], 16);
        let nearest = |site: &[f64]| Vec::from_iter(tree.nearest(site, NEIGHBOURS + 1).into_iter().map(|k| means[k]));
        let is_local = is_outer && count > FEW_PIECES && sites.dimension() > 1 && !means.is_empty();
        let sources = if is_local { nearest(sites.get(sites.len() - 1)) } else { means.clone() };
        for source in sources.into_iter().filter(|_| *curvature != 0.0) {
            if !is_outer || graph.pieces[source].kind == Kind::Value && graph.is_shaped[source] {
                let slopes = graph.add_plane(source, &mut program);
                let top = ((curvature * range.0).max(curvature * range.1) - curvature * scale.centre) / scale.unit;
                if is_outer && top.is_finite() {
                    graph.cap_plane(source, &slopes, top, &mut program);
                }
            }
        }
        let links = graph.links(sites, &means, is_local, nearest);
        links.into_iter().for_each(|link| program.not_negative(&graph.inequality(link)));
        (graph, ConicSet { program, norm: Affine::term(count, 1.0), forms })
    }

    /// The pairs of `means` that are tied from the start, each in both orders. Where only the pieces near a query have
    /// planes, `is_local`, those are tied to all.
    fn links(
        &self,
        sites: &Sites,
        means: &[usize],
        is_local: bool,
        nearest: impl Fn(&[f64]) -> Vec<usize>,
    ) -> Vec<[usize; 2]> {
        let steps: &[usize] = match sites.dimension() {
            1 if self.class.modulus.exponent < 1.0
                || self.class.constraints.curvature != 0.0 && !sites.are_points() =>
            {
                &[1, 2, 3, 4, 6, 8, 16, 32, 64]
            }
            _ => &[1],
        };
        let mut links = Vec::new();
        for (k, &i) in means.iter().enumerate() {
            match sites.dimension() {
                2.. if self.pieces.len() <= FEW_PIECES || is_local && self.planes[i].is_some() => {
                    links.extend(means.iter().map(|&j| [i, j]))
                }
                2.. => links.extend(nearest(self.centres.get(i)).into_iter().map(|j| [i, j])),
                _ => {}
            }
            links.extend(steps.iter().filter_map(|step| Some([i, *means.get(k + step)?])));
        }
        distinct(links.into_iter().filter(|[i, j]| i != j).flat_map(|[i, j]| [[i, j], [j, i]]))
    }

    /// Gives a piece the slopes of a plane, times the sign of the curvature, and over any slopes of the modulus.
    fn add_plane(&mut self, piece: usize, program: &mut Program) -> Vec<Affine> {
        self.planes[piece] = Some(program.size());
        let slopes = Vec::from_iter(self.class.domain.sides().iter().map(|_| program.variable()));
        let ShapeConstraints { signs, curvature, .. } = &self.class.constraints;
        let together = if self.class.modulus.slopes.is_some() { 1 } else { slopes.len() };
        slopes
            .chunks(together)
            .for_each(|slopes| program.length_at_most(&Vec::from_iter(slopes), &Affine::term(self.pieces.len(), 1.0)));
        for (slope, sign) in slopes.iter().zip(signs).filter(|(_, sign)| **sign != 0.0) {
            program.not_negative(&slope.times(sign * curvature));
        }
        slopes
    }

    /// Keeps a piece's plane under the top of the range throughout the domain, as the function is that lies over it.
    fn cap_plane(&self, piece: usize, slopes: &[Affine], top: f64, program: &mut Program) {
        let Holder { modulus, constraints, domain, .. } = self.class;
        let mut room = Affine { terms: vec![(piece, -constraints.curvature)], constant: top };
        for (axis, (slope, x)) in slopes.iter().zip(self.centres.get(piece)).enumerate() {
            let rise = program.variable();
            for end in domain.sides()[axis] {
                program.not_negative(&rise.plus((x - end) * modulus.rate(axis) / self.class.diameter(), slope));
            }
            room.add(-1.0, &rise);
        }
        program.not_negative(&room);
    }

    /// How far the points of two pieces can lie apart beyond their centres, in root mean square; and a bound on the
    /// rounding.
    fn spread(&self, [a, b]: [&Term; 2]) -> [f64; 2] {
        if !self.is_outer || [a.kind, b.kind] == [Kind::Value; 2] {
            return [0.0; 2];
        }
        let modulus = &self.class.modulus;
        let edge = |term: &Term, kind: Kind, axis: usize| {
            if term.kind == kind { (term.to[axis] - term.from[axis]) * modulus.rate(axis) } else { 0.0 }
        };
        let squares = |kind: Kind, sign: f64| {
            (0..a.from.len()).map(|axis| (edge(a, kind, axis) + sign * edge(b, kind, axis)).powi(2)).sum::<f64>()
        };
        let square = squares(Kind::Mean, -1.0) + squares(Kind::Line, -1.0).min(squares(Kind::Line, 1.0));
        let size: f64 = [&a.from, &a.to, &b.from, &b.to]
            .iter()
            .flat_map(|end| end.iter().enumerate())
            .map(|(axis, x)| x.abs() * modulus.rate(axis))
            .sum();
        // A sum of d sizes is at most √d times their Euclidean length.
        let square = if modulus.slopes.is_some() { square * a.from.len() as f64 } else { square };
        // On a line pieces do not overlap, so their mean distance is that of their centres.
        [if a.from.len() == 1 { 0.0 } else { (square / 12.0).sqrt() }, 16.0 * UNIT * size]
    }

    /// A form that cannot be negative: the second piece lies over the first one's plane, or else the first lies under
    /// the second one's cone. The signs are those for a convex function.
    fn inequality(&self, [i, j]: [usize; 2]) -> Affine {
        let (Holder { modulus, constraints, .. }, diameter, norm) =
            (self.class, self.class.diameter(), self.pieces.len());
        let [spread, rounding] = self.spread([&self.pieces[i], &self.pieces[j]]);
        let offsets = self.centres.get(i).iter().zip(self.centres.get(j)).map(|(a, b)| a - b);
        let side = if constraints.curvature < 0.0 { -1.0 } else { 1.0 };
        let (mut terms, is_shaped) = (vec![(j, side), (i, -side)], self.is_shaped[i] && self.is_shaped[j]);
        if let Some(first) = self.planes[i].filter(|_| is_shaped) {
            terms.extend(
                (first..)
                    .zip(offsets.enumerate().map(|(axis, offset)| offset * modulus.rate(axis) / diameter))
                    .chain([(norm, rounding / diameter)]),
            );
        } else {
            let counted =
                |(offset, sign): (f64, &f64)| if is_shaped && side * offset * sign < 0.0 { 0.0 } else { offset };
            let length = modulus.length(offsets.zip(&constraints.signs).map(counted));
            let length = rounding
                + if constraints.is_monotone() || modulus.slopes.is_some() {
                    length + spread
                } else {
                    length.hypot(spread)
                };
            terms.push((norm, if length > 1e-300 { (length / diameter).powf(modulus.exponent) } else { 0.0 }));
        }
        Affine { terms, constant: 0.0 }
    }

    /// For each piece, the inequality that a point breaks most.
    fn broken(&self, point: &[f64]) -> Vec<Affine> {
        let worst = |i: usize| {
            let inequalities = (0..self.pieces.len())
                .filter(|&j| j != i)
                .map(|j| self.inequality([i, j]))
                .map(|inequality| (inequality.at(point), inequality));
            inequalities
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .filter(|(room, _)| *room < -1e-7)
                .map(|(_, inequality)| inequality)
        };
        parallel::map_indices(self.pieces.len(), 32, worst).into_iter().flatten().collect()
    }

    fn function(&self, point: &[f64], Scale { centre, unit }: Scale) -> (Function, f64) {
        let (Holder { modulus, constraints, domain, .. }, count, diameter) =
            (self.class, self.pieces.len(), self.class.diameter());
        let values = Array::from_iter(point[..count].iter().map(|value| centre + unit * value));
        if constraints.curvature == 0.0 {
            let (sites, norm) = (self.centres.clone(), point[count].max(0.0));
            let constant = unit * norm / diameter.powf(modulus.exponent);
            let cones = Directed {
                sites,
                floors: values.clone(),
                ceilings: values,
                constant,
                modulus: modulus.clone(),
                constraints: constraints.clone(),
                side: Side::Middle,
            };
            return (Formula::Directed(cones).on(domain), norm * (1.0 + 1e-12));
        }
        let slopes = &point[count + 1..][..count * domain.sides().len()];
        let lengths = slopes
            .chunks(if modulus.slopes.is_some() { 1 } else { domain.sides().len() })
            .map(|slopes| rounding::length(slopes.iter().copied()));
        let norm = lengths.fold(0.0, f64::max);
        let slopes = Vec::from_iter(
            slopes
                .iter()
                .zip((0..domain.sides().len()).cycle())
                .map(|(slope, axis)| constraints.curvature * slope * modulus.rate(axis) * unit / diameter),
        );
        let inner = Formula::Planes(Planes::touching(&self.centres, &values, &slopes, constraints, domain)).on(domain);
        let limited = Limited { inner, range: constraints.range, pins: None, free: None, outside: None };
        (Formula::Limited(limited).on(domain), norm * (1.0 + 1e-12))
    }
}

impl Scaled for Holder {
    fn has_constants(&self) -> bool {
        true
    }

    fn norm_unit(&self) -> f64 {
        (self.constant * self.diameter().powf(self.modulus.exponent)).recip()
    }
}

impl Relaxation for Holder {
    fn relax(&self, sites: &Sites, scale: Scale) -> Option<Relaxed> {
        // The nearest point of the domain passes on what the shape proves to a query outside. It is no datum.
        let last = sites.get(sites.len() - 1);
        let is_beside = !self.constraints.is_free() && !self.domain.contains(last);
        let edge = Sites::from_flat(last.len(), if is_beside { self.domain.nearest(last) } else { Vec::new() });
        let budget = if sites.dimension() == 1 { 600 } else { 200 };
        let (graph, mut set) = PieceGraph::new(self, &sites.joined(&edge), scale, budget, true);
        set.forms.truncate(sites.len());
        let (centre, diameter) = (self.centre(), self.diameter());
        let reach = |piece: &Term| match piece.kind {
            Kind::Slope(_) => diameter.recip(),
            _ => {
                (self.modulus.distance(&piece.from, &centre) + self.modulus.distance(&piece.from, &piece.to)) / diameter
            }
        };
        Some(Relaxed { set, growth: 2.0 + graph.pieces.iter().map(reach).fold(0.0, f64::max) })
    }

    fn anchors(&self) -> Anchors {
        Anchors::Sites(Sites::from_flat(self.domain.sides().len(), self.centre()))
    }

    fn near_rows(&self) -> usize {
        if self.domain.sides().len() == 1 { 200 } else { 100 }
    }

    fn cell(&self, cell: &[[f64; 2]]) -> CellBound {
        let (centre, reaches) = grid::centre_and_reaches(cell);
        let per_norm = (self.modulus.length(reaches.into_iter()) / self.diameter()).powf(self.modulus.exponent);
        CellBound { functional: Functional::value(&centre), per_anchor: 0.0, per_norm }
    }
}

impl Subspace for Holder {
    fn parametrise(&self, sites: &Sites, scale: Scale) -> Result<Parametrisation<'_>> {
        let (graph, set) = PieceGraph::new(self, sites, scale, if sites.dimension() == 1 { 600 } else { 800 }, false);
        let graph = std::rc::Rc::new(graph);
        let for_cuts = graph.clone();
        let function = Box::new(move |point: &[f64]| graph.function(point, scale));
        let cuts = Box::new(move |point: &[f64]| for_cuts.broken(point));
        Ok(Parametrisation { set, spec: Space::Envelope, function, forms: None, cuts: Some(cuts) })
    }
}
