//! Bounds at sites and throughout boxes.

use optrec_core::Result;
use optrec_core::data::{Functional, Kind, Sites};
use optrec_core::function::envelope::Modulus;
use optrec_core::function::formula::taylor::{Answer, Expansion, Monomial, factorial};
use optrec_core::function::formula::{Formula, Taylor};
use optrec_core::function::{Function, Within};
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::spatial::grid;

use super::{TaylorBall, data, smooth};
use crate::evidence::{Evidence, Law};
use crate::pooled::site_means;
use crate::prover::{Metric, Prover, Scope};
use crate::relaxation::cut;
use crate::verify::{self, Band};
use crate::witness::Witness;

/// A mean is also bounded on about so many pieces, since one polynomial serves a large box poorly.
const PIECES: f64 = 32.0;
/// The most inputs in which the corners of a box are visited.
const MOST_AXES: usize = 4;

struct TaylorProver {
    ball: TaylorBall,
    taylor: Taylor,
    evidence: Evidence,
}

impl TaylorBall {
    pub fn prover(&self, rows: Evidence, radius: f64, level: f64) -> Box<dyn Prover> {
        Box::new(TaylorProver {
            ball: self.clone(),
            taylor: self.midway(&rows, radius, level),
            evidence: site_means(rows),
        })
    }
}

impl TaylorProver {
    /// What the weights of an answer prove with the remainders of an expansion on its rows.
    fn verified(&self, answer: &Answer, near: &Expansion, radius: f64) -> Band {
        if !near.is_seen {
            return Band::certain(Enclosure::WHOLE);
        }
        let Answer { proposal, target, factor, .. } = answer;
        match verify::minimax(&near.estimator.rows, proposal, target, radius, |places| {
            data(&self.evidence, near, places)
        }) {
            crossed if crossed.centre.low > crossed.centre.high => crossed,
            band => band.times(factor.recip()),
        }
    }

    fn plain(&self, functional: &Functional, radius: f64) -> (Band, Answer) {
        let answer = self.taylor.answer(functional, radius);
        (self.verified(&answer, &answer.expansion, radius).with_own(&self.evidence, functional), answer)
    }

    /// The band, and the midpoint that the fit has.
    fn band(&self, functional: &Functional, radius: f64) -> (Band, f64) {
        let (mut band, answer) = self.plain(functional, radius);
        let (domain, centre) = (&self.ball.domain, functional.centre());
        let is_star = |term: &optrec_core::data::Term| {
            term.kind != Kind::Mean && domain.polygon_holds(&Functional::line(&centre, &term.from))
        };
        if !(domain.outline().is_none()
            || functional.kind().is_some()
            || functional.terms().iter().all(|term| term.from == term.to && is_star(term)))
        {
            band = Band::certain(Enclosure::WHOLE);
        }
        if !domain.encloses(functional) {
            band = Band::certain(Enclosure::WHOLE);
        } else if self.evidence.law != Law::Gaussian && !matches!(functional.kind(), Some(Kind::Value | Kind::Slope(_)))
        {
            let sum = self.in_pieces(functional, radius);
            band.centre = band.centre.intersect(sum.hull(Enclosure::exact(answer.midpoint())));
        }
        (band, answer.midpoint())
    }

    fn in_pieces(&self, functional: &Functional, radius: f64) -> Enclosure {
        let pieces = functional.terms().iter().flat_map(|term| {
            // The ends of a segment's pieces would be rounded.
            let parts =
                if term.kind == Kind::Mean { PIECES.powf((term.edges().len() as f64).recip()) as usize } else { 1 };
            cut(term, &[], parts).into_iter().map(|(piece, share)| (piece, term.weight * share))
        });
        pieces.fold(Enclosure::exact(0.0), |sum, (piece, share)| {
            sum + self.plain(&piece.into(), radius).0.centre * Enclosure::exact(share).widen(1e-14 * share.abs())
        })
    }

    fn each(&self, sites: &Sites, radius: f64) -> (Vec<Band>, Vec<f64>) {
        sites.functionals().map(|one| self.band(&one, radius)).unzip()
    }

    /// Any polynomial that the rows allow about some point of the box lies this near to the interpolant of the bands at the
    /// corners. That holds for the class's functions, and for the ends of its bands.
    fn near_corners(&self, cell: &[[f64; 2]]) -> f64 {
        let (Self { taylor, .. }, radius) = (self, self.taylor.budget.radius);
        let excess = |corner: &[f64]| {
            let (Band { centre: own, .. }, answer) = self.plain(&Functional::value(corner), radius);
            let wide = self.verified(&answer, &answer.about(taylor, cell, radius), radius).centre;
            if (wide.high - wide.low).is_finite() {
                (wide.high - own.high).max(own.low - wide.low).max(0.0)
            } else {
                f64::INFINITY
            }
        };
        let (centre, reaches) = grid::centre_and_reaches(cell);
        let bends = |own: &Monomial| own.powers().map(|(_, power)| (power * (power - 1) / 2) as f64).sum();
        let bent = (taylor.order > 2)
            .then(|| taylor.change(&taylor.expansion(&centre, cell, taylor.usual_count(), radius), &reaches, bends));
        above(grid::corners(cell).iter().map(excess).fold(0.0, f64::max) + bent.unwrap_or(0.0), 2)
    }

    /// The range of the functions within a distance of a point, along straight lines in the domain.
    fn about(&self, anchor: &[f64], reaches: &[f64], distance: f64) -> Enclosure {
        let (Self { taylor, .. }, radius) = (self, self.taylor.budget.radius);
        let (band, answer) = self.plain(&Functional::value(anchor), radius);
        let remainder = above(radius * distance.powi(taylor.order as i32) / factorial(taylor.order), 8);
        band.centre
            .widen(taylor.change(&answer.expansion, reaches, |own| f64::from(!own.axes.is_empty())))
            .widen(remainder)
    }
}

impl Prover for TaylorProver {
    fn block_size(&self) -> usize {
        16
    }

    fn effort(&self) -> usize {
        let (width, share) = (self.taylor.monomials().len(), if self.evidence.law == Law::Each { 1 } else { 8 });
        (150_000_000 / (share * width * width * (self.taylor.usual_count() + 200))).clamp(200, 30_000)
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        Ok(self.each(sites, self.taylor.budget.radius).0)
    }

    fn bands_for(&self, radius: f64, sites: &Sites) -> Option<Vec<Band>> {
        Some(self.each(sites, radius).0)
    }

    fn is_centred_on(&self, function: &Function) -> bool {
        matches!(function, Function::Built(built) if matches!(&built.formula, Formula::Taylor(own) if *own == self.taylor))
    }

    fn bands_beside(&self, sites: &Sites, function: &Function) -> Result<(Vec<Band>, Vec<f64>)> {
        let (bands, values) = self.each(sites, self.taylor.budget.radius);
        Ok((bands, if self.is_centred_on(function) { values } else { function.values(sites) }))
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        let outline = self.ball.domain.outline().cloned();
        if outline.is_none() && cell.len() <= MOST_AXES && self.evidence.law != Law::Gaussian {
            return Within::Near(self.near_corners(cell));
        }
        let (mut reaches, is_cut) = (grid::centre_and_reaches(cell).1, outline.is_some());
        let ranges = Modulus { outline, ..Modulus::power(1.0) }.anchors(cell).into_iter().map(|(anchor, distance)| {
            reaches.iter_mut().take(2 * usize::from(is_cut)).for_each(|reach| *reach = distance);
            self.about(&anchor, &reaches, distance)
        });
        Within::Range(ranges.reduce(Enclosure::hull).unwrap_or(Enclosure::WHOLE))
    }

    /// Only the simplex method is sure to find bands that keep within what is proved of a box.
    fn scope(&self) -> Scope<'_> {
        let is_plain = self.ball.domain.outline().is_none() && self.ball.domain.sides().len() <= MOST_AXES;
        if is_plain && self.evidence.law == Law::Each { Scope::Cells } else { Scope::Sample }
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        smooth::witnesses(&self.ball, &self.evidence, self.taylor.budget.radius, metric)
    }
}
