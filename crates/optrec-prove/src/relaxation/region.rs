//! What the functions that fit can give for any functional, proved from a relaxation of their class.
//!
//! The solver's multipliers prove a bound but for their residuals, which cost in proportion to the largest variable. A
//! class bounds that by its norm and by N, the size of its anchors. The same proofs, applied to the anchors, give
//! N ≤ a + b·N with a tiny b, and so bound N itself. Any rows of the data give valid bounds.

use optrec_core::data::{Functional, Sites};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::numeric::statistics::distinct;
use optrec_core::spatial::tree::Tree;
use optrec_dense::conic::{Affine, Proof};

use super::{Anchors, CellBound, ConicSet, Relaxation, Relaxed, Scale};
use crate::domain::require_fit;
use crate::evidence::Evidence;

/// The exact penalty for missing the data, in a program that must have a solution. Any price is valid: a low one loosens
/// the bounds, and a high one costs the solver digits.
const MISS_PRICE: f64 = 1e4;
/// The most rows behind the least norm. More prove a larger one, in a slower program.
const MOST_ROWS: usize = 1000;

/// Picks the rows that bear most on a functional.
pub struct RowChooser {
    sites: Sites,
    tree: Tree,
}

/// At most `count` of these, evenly.
fn thinned(rows: impl ExactSizeIterator<Item = usize>, count: usize) -> Vec<usize> {
    let step = rows.len().div_ceil(count.max(1)).max(1);
    rows.step_by(step).collect()
}

impl RowChooser {
    pub fn new(sites: &Sites, rates: &[f64]) -> Self {
        Self { sites: sites.clone(), tree: Tree::new(&sites.points(), rates, 16) }
    }

    /// About `count` rows in order: some from everywhere, some within each term, and those nearest to it.
    pub fn near(&self, functional: &Functional, count: usize) -> Vec<usize> {
        let all = || 0..self.sites.len();
        if self.sites.len() <= count {
            return all().collect();
        }
        let (mut rows, share) = (thinned(all(), count / 8), (count / functional.terms().len()).max(4));
        for term in functional.terms() {
            let extent = term.extent();
            let is_inside =
                |&row: &usize| self.sites.get(row).iter().zip(&extent).all(|(x, [low, high])| low <= x && x <= high);
            let inside = thinned(Vec::from_iter(all().filter(is_inside)).into_iter(), 3 * share / 4);
            rows.extend(self.tree.nearest(&term.centre(), share - inside.len()).into_iter().chain(inside));
        }
        distinct(rows)
    }
}

pub struct Region {
    class: Box<dyn Relaxation>,
    /// With bounded noise.
    evidence: Evidence,
    chooser: RowChooser,
    scale: Scale,
    /// The radius and N, in the units of a conic set.
    radius: f64,
    anchor_size: f64,
}

/// What to bound from below.
enum Objective {
    /// The last site, or a variable, times a sign.
    Last(f64),
    Variable(usize, f64),
    Norm,
    /// By how much the data are missed.
    Miss,
}

impl Region {
    pub fn new(class: Box<dyn Relaxation>, evidence: Evidence, radius: f64) -> Self {
        let scale = Scale::of(&evidence, class.has_constants());
        let known = class.anchor_size(&evidence, radius, scale);
        let radius = above(radius / scale.unit / class.norm_unit(), 64);
        let chooser = RowChooser::new(&evidence.sites, &vec![1.0; evidence.sites.dimension()]);
        let mut region = Self { class, evidence, chooser, scale, radius, anchor_size: f64::INFINITY };
        if let Some(anchor_size) = known {
            return Self { anchor_size, ..region };
        }
        let rows = thinned(0..region.evidence.len(), region.class.near_rows());
        let signs = [-1.0, 1.0];
        let goals: Vec<_> = match region.class.anchors() {
            Anchors::Variables(count) if count > region.evidence.len() => return region,
            Anchors::Variables(count) => {
                (0..count).flat_map(|k| signs.map(|sign| (None, Objective::Variable(k, sign)))).collect()
            }
            Anchors::Sites(sites) => (0..sites.len())
                .flat_map(|k| signs.map(|sign| (Some(sites.select([k])), Objective::Last(sign))))
                .collect(),
        };
        let sizes = parallel::map(goals, |(site, goal)| match region.prove(&rows, site.as_ref(), &goal) {
            Some(Proof { floor, slope }) if slope < 0.5 => {
                above((slope * (1.0 + radius) + (-floor).max(0.0)) / (1.0 - slope), 8)
            }
            _ => f64::INFINITY,
        });
        region.anchor_size = sizes.into_iter().fold(0.0, f64::max);
        region
    }

    /// A proof whose slope is for each unit of 1 + N + the radius.
    fn prove(&self, rows: &[usize], site: Option<&Sites>, goal: &Objective) -> Option<Proof> {
        let data = self.evidence.select(rows);
        let sites = site.map_or_else(|| data.sites.clone(), |site| data.sites.joined(site));
        let Relaxed { set: ConicSet { mut program, norm, forms }, growth } = self.class.relax(&sites, self.scale)?;
        program.not_negative(&Affine::constant(self.radius).plus(-1.0, &norm));
        // A function that fits misses nothing, so letting others miss at a price loses no proof.
        let attempt = |may_miss: bool| {
            let (mut program, mut errors, mut miss) =
                (program.clone(), self.scale.errors(&data, &forms), Affine::default());
            if may_miss {
                miss = program.variable();
                for error in &mut errors {
                    let own = program.variable();
                    program.length_at_most(&[&own], &miss);
                    error.add(1.0, &own);
                }
            }
            require_fit(&mut program, &data, errors.into_iter(), self.scale.unit);
            let objective = match *goal {
                Objective::Last(sign) => forms[forms.len() - 1].times(sign).plus(MISS_PRICE, &miss),
                Objective::Variable(place, sign) => Affine::term(place, sign).plus(MISS_PRICE, &miss),
                Objective::Norm => norm.plus(MISS_PRICE, &miss),
                Objective::Miss => miss,
            };
            let optimum = program.minimise(&objective).filter(|optimum| may_miss || optimum.is_solved)?;
            let Proof { floor, slope } = program.prove(&objective, &optimum);
            Some(Proof { floor, slope: above(slope * growth, 8) }).filter(|_| (floor + slope).is_finite())
        };
        if let Objective::Miss = goal { attempt(true) } else { attempt(false).or_else(|| attempt(true)) }
    }

    fn floor(&self, rows: &[usize], site: Option<&Sites>, goal: &Objective) -> f64 {
        let size = above(1.0 + self.anchor_size + self.radius, 2);
        let proof = size.is_finite().then(|| self.prove(rows, site, goal)).flatten();
        proof.map_or(f64::NEG_INFINITY, |Proof { floor, slope }| (floor - above(slope * size, 1)).next_down())
    }

    /// Whether it is proved that no function within the radius fits.
    pub fn is_empty(&self) -> bool {
        self.floor(&thinned(0..self.evidence.len(), MOST_ROWS), None, &Objective::Miss) > 0.0
    }

    /// A lower bound on the norm of any function that fits. It is at most about the radius.
    pub fn least_norm(&self) -> f64 {
        let least =
            self.floor(&thinned(0..self.evidence.len(), MOST_ROWS), None, &Objective::Norm).clamp(0.0, self.radius);
        least * self.scale.unit * self.class.norm_unit() * (1.0 - 1e-12)
    }

    /// The range of a functional.
    pub fn range(&self, functional: &Functional) -> Enclosure {
        let (rows, exact) = (self.chooser.near(functional, self.class.near_rows()), Enclosure::exact);
        let Ok(site) = Sites::of([functional.clone()]) else { return Enclosure::WHOLE };
        let [low, high] = [1.0, -1.0].map(|sign| sign * self.floor(&rows, Some(&site), &Objective::Last(sign)));
        if low > high {
            return Enclosure { low, high };
        }
        Enclosure { low, high } * exact(self.scale.unit) + functional.of_constant(self.scale.centre)
    }

    /// The range of the values throughout a box.
    pub fn range_within(&self, cell: &[[f64; 2]]) -> Enclosure {
        let CellBound { functional, per_anchor, per_norm } = self.class.cell(cell);
        let drift = per_anchor * self.anchor_size + per_norm * self.radius;
        self.range(&functional).widen(above(self.scale.unit * drift, 64))
    }
}
