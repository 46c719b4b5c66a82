//! A Besov class, by the coefficients of the B-splines that some measurements touch.
//!
//! A measurement is written out on each level at which it touches few of them. What the finer levels add to it is at most
//! its dual norm there, times their norm. For a mean that dual norm falls fast, since it spreads over many B-splines.

use std::collections::BTreeMap;

use optrec_core::data::{Domain, Functional, Kind, Sites, Term};
use optrec_core::function::multilevel::{Key, level_rounding, visit};
use optrec_core::numeric::norms::{conjugate, norm};
use optrec_core::numeric::quadrature::gauss_legendre;
use optrec_core::spatial::grid;
use optrec_dense::conic::{Affine, Program};

use super::pieces::Pieces;
use super::{Anchors, CellBound, ConicSet, Relaxation, Relaxed, Scale, Scaled};
use crate::domain::BesovClass;

/// The most B-splines of a level that a term is written out on, for one, two and three inputs, and the finest level.
/// More narrow the bounds, in a slower program.
const MOST_TOUCHED: [f64; 3] = [40.0, 100.0, 216.0];
const FINEST: usize = 24;

pub struct Levels {
    class: BesovClass,
    cube: Domain,
}

/// A piece of some measurements, in the unit cube.
struct Part {
    term: Term,
    /// The number of levels that it is written out on.
    levels: usize,
}

/// The shares of the way from one coordinate to another at which a level's cells meet.
fn crossings(from: f64, to: f64, level: usize) -> impl Iterator<Item = f64> {
    let [from, to] = [from, to].map(|t| t * (1u64 << level) as f64);
    (from.min(to) as u64 + 1..from.max(to).ceil() as u64).map(move |knot| (knot as f64 - from) / (to - from))
}

/// A rule on [0, 1] with so many Gauss nodes between each two breaks.
fn rule(breaks: impl Iterator<Item = f64>, count: usize) -> Vec<(f64, f64)> {
    let (mut ends, nodes) = (Vec::from_iter(breaks.chain([0.0, 1.0])), gauss_legendre(count));
    ends.sort_by(f64::total_cmp);
    ends.windows(2)
        .flat_map(|own| nodes.iter().map(|(t, w)| (own[0] + t * (own[1] - own[0]), w * (own[1] - own[0]))))
        .collect()
}

impl Part {
    fn lengths(&self) -> impl Iterator<Item = f64> {
        self.term.from.iter().zip(&self.term.to).map(|(from, to)| (to - from).abs())
    }

    /// About how many B-splines of a level it touches.
    fn touched(&self, level: usize) -> f64 {
        let cells = self.lengths().map(|length| length * (1u64 << level) as f64 + 3.0);
        if self.term.kind == Kind::Line { cells.sum::<f64>() * self.term.from.len() as f64 } else { cells.product() }
    }

    /// Nodes and weights that are exact for the splines of a level.
    fn nodes(&self, level: usize) -> Vec<(Vec<f64>, f64)> {
        let ends = || self.term.from.iter().copied().zip(self.term.to.iter().copied());
        if self.term.kind == Kind::Line {
            let along = rule(ends().flat_map(|(from, to)| crossings(from, to, level)), 5);
            return along
                .iter()
                .map(|&(t, w)| (ends().map(|(from, to)| from + t * (to - from)).collect(), w))
                .collect();
        }
        let axis = |(from, to): (f64, f64)| {
            let along = rule(crossings(from, to, level), if from == to { 1 } else { 2 });
            Vec::from_iter(along.into_iter().map(|(t, w)| (from + t * (to - from), w)))
        };
        let grid::Cubature { sites, volumes } = grid::product(&Vec::from_iter(ends().map(axis)));
        sites.iter().map(<[f64]>::to_vec).zip(volumes).collect()
    }

    /// Its dual norm on the levels that are not written out. Its values at the B-splines of one add up to 1, and the
    /// integral of a B-spline along an axis is the width of a cell.
    fn rest(&self, class: &BesovClass) -> f64 {
        if let Kind::Slope(_) = self.term.kind {
            return 1.5 * BesovClass { order: class.order - 1.0, ..class.clone() }.tail(self.levels - 1);
        }
        let size = |level: usize| {
            let each = self.lengths().map(|length| ((length - 1e-15) * (1u64 << level) as f64).max(1.5).recip());
            (if self.term.kind == Kind::Line { each.fold(1.0, f64::min) } else { each.product() }).powf(class.p.recip())
        };
        let each = (self.levels..=FINEST).map(|level| size(level) / class.weight(level));
        norm(each.chain([size(FINEST) * class.tail(FINEST)]), conjugate(class.q)) * (1.0 + 1e-9)
    }

    /// What rounding can add to it, for each unit of the norm.
    fn rounding(&self, class: &BesovClass) -> f64 {
        let rate = |level: usize| if let Kind::Slope(_) = self.term.kind { (4u64 << level) as f64 } else { 1.0 };
        (0..self.levels).map(|level| rate(level) * (8.0 * level_rounding(level) + 1e-11) / class.weight(level)).sum()
    }
}

impl Levels {
    pub fn new(class: BesovClass) -> Option<Self> {
        Some(Self { cube: Domain::new(vec![[0.0, 1.0]; class.domain.sides().len()]).ok()?, class })
    }

    /// None if the class does not define the term.
    fn part(&self, term: &Term) -> Option<Part> {
        let (BesovClass { order, p, domain, .. }, dimension) = (&self.class, term.from.len());
        let [from, to]: [Vec<f64>; 2] = [&term.from, &term.to]
            .map(|end| end.iter().zip(domain.sides()).map(|(x, [low, high])| (x - low) / (high - low)).collect());
        let weight = match term.kind {
            Kind::Slope(_) if order - dimension as f64 / p <= 1.0 => return None,
            Kind::Slope(axis) => term.weight / (domain.sides()[axis][1] - domain.sides()[axis][0]),
            _ => term.weight,
        };
        let mut term = Term::new(term.kind, &from, &to);
        term.weight = weight;
        let part = Part { term, levels: 0 };
        let finer = (1..=FINEST).take_while(|&level| part.touched(level) <= MOST_TOUCHED[dimension - 1]);
        Some(Part { levels: 1 + finer.count(), ..part })
    }

    /// What each part gives at each B-spline of a level.
    fn measured(&self, parts: &[Part], level: usize) -> BTreeMap<Key, Vec<(usize, f64)>> {
        let mut measured = BTreeMap::<Key, Vec<(usize, f64)>>::new();
        for (place, part) in parts.iter().enumerate().filter(|(_, part)| level < part.levels) {
            let slope = if let Kind::Slope(axis) = part.term.kind { Some(axis) } else { None };
            for (node, share) in part.nodes(level) {
                visit(&self.cube, level, &node, slope, |key, value| {
                    let (givers, value) = (measured.entry(key).or_default(), part.term.weight * share * value);
                    match givers.last_mut() {
                        Some((last, sum)) if *last == place => *sum += value,
                        _ => givers.push((place, value)),
                    }
                });
            }
        }
        measured
    }
}

impl Scaled for Levels {
    fn has_constants(&self) -> bool {
        false
    }
}

impl Relaxation for Levels {
    fn relax(&self, sites: &Sites, _: Scale) -> Option<Relaxed> {
        // Means that overlap share their pieces, so that what is not written out cancels between them.
        let (class, Pieces { pieces, forms: sums }) = (&self.class, Pieces::new(sites, 0));
        let is_inside = sites.functionals().all(|functional| class.domain.encloses(&functional));
        let parts = pieces.iter().map(|piece| self.part(piece).filter(|_| is_inside)).collect::<Option<Vec<_>>>()?;
        let (mut program, mut forms, mut norms) = (Program::new(0), vec![Affine::default(); parts.len()], Vec::new());
        // Coefficients are kept times their level's weight. Levels go on until parts have shared nothing on three.
        let mut unshared = 0;
        for level in 0..parts.iter().map(|part| part.levels).max()? {
            // One variable stands for all that no part touches, and one for all that a single part does.
            let (mut variables, mut alone) = (vec![program.variable()], BTreeMap::<usize, Vec<f64>>::new());
            let mut add = |givers: &[(usize, f64)]| {
                let variable = program.variable();
                givers.iter().for_each(|&(part, value)| forms[part].add(value / class.weight(level), &variable));
                variables.push(variable);
            };
            unshared += 1;
            for givers in self.measured(&parts, level).into_values() {
                if let [(part, value)] = givers[..] {
                    alone.entry(part).or_default().push(value);
                } else {
                    add(&givers);
                    unshared = 0;
                }
            }
            alone.into_iter().for_each(|(part, own)| add(&[(part, norm(own.into_iter(), conjugate(class.p)))]));
            norms.push(program.norm_of(variables.chunks(1), class.p));
            if unshared == 3 {
                break;
            }
        }
        // The norm of the levels from each on.
        let mut onward = vec![program.variable()];
        for own in norms.into_iter().rev() {
            onward.insert(0, program.norm_of([own, onward[0].clone()].chunks(1), class.q));
        }
        for (part, form) in parts.into_iter().zip(&mut forms) {
            let part = Part { levels: part.levels.min(onward.len() - 1), ..part };
            let (rest, rounding, variable) = (part.rest(class), part.rounding(class), program.variable());
            let most = onward[part.levels].times(rest).plus(rounding, &onward[0]).times((rest + rounding).recip());
            program.length_at_most(&[&variable], &most);
            form.add(part.term.weight * (rest + rounding), &variable);
        }
        let sum = |own: &Affine| {
            own.terms.iter().fold(Affine::default(), |sum, &(part, share)| sum.plus(share, &forms[part]))
        };
        let forms = sums.iter().map(sum).collect();
        Some(Relaxed { set: ConicSet { program, norm: onward.swap_remove(0), forms }, growth: 2.0 })
    }

    fn anchors(&self) -> Anchors {
        Anchors::Variables(0)
    }

    fn near_rows(&self) -> usize {
        [100, 60, 30][self.cube.sides().len() - 1]
    }

    /// The B-splines of level j change by at most min(2, 1.5·2ʲ·Σ|tᵢ|) in all.
    fn cell(&self, cell: &[[f64; 2]]) -> CellBound {
        let (class, (centre, reaches)) = (&self.class, grid::centre_and_reaches(cell));
        let reach: f64 =
            reaches.iter().zip(class.domain.sides()).map(|(reach, [low, high])| reach / (high - low)).sum();
        let each = (0..=FINEST).map(|level| (1.5 * reach * (1u64 << level) as f64).min(2.0) / class.weight(level));
        let per_norm = norm(each.chain([2.0 * class.tail(FINEST)]), conjugate(class.q)) * (1.0 + 1e-9);
        CellBound { functional: Functional::value(&centre), per_anchor: 0.0, per_norm }
    }
}
