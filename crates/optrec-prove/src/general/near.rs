//! Proved bounds for the functions near a polynomial, whose rows are all one problem of minimax estimation.

use std::sync::OnceLock;

use optrec_core::Result;
use optrec_core::data::{Functional, Sites};
use optrec_core::function::Within;
use optrec_core::numeric::minimax::{Budget, Estimator, Target};
use optrec_core::numeric::rounding::{self, Enclosure};
use optrec_core::spatial::grid;

use super::RelaxedBall;
use crate::compact::NearPolynomial;
use crate::evidence::Evidence;
use crate::pooled::site_means;
use crate::prover::{Metric, Prover};
use crate::verify::{self, Band};
use crate::witness::Witness;

pub struct NearProver {
    ball: RelaxedBall,
    class: NearPolynomial,
    evidence: Evidence,
    budget: Budget,
    estimator: Estimator,
    /// A bound on the size of each coefficient.
    sizes: OnceLock<Vec<f64>>,
}

impl NearProver {
    pub fn new(ball: RelaxedBall, degree: usize, rows: Evidence, radius: f64, level: f64) -> Self {
        let (class, evidence) = (NearPolynomial::new(degree, &ball.domain), site_means(rows));
        let budget = Budget { radius, law: evidence.law, level };
        Self {
            estimator: class.rows(&evidence).estimator(budget),
            ball,
            class,
            evidence,
            budget,
            sizes: OnceLock::new(),
        }
    }

    fn band(&self, estimator: &Estimator, target: &Target, radius: f64) -> Band {
        verify::minimax(&estimator.rows, &estimator.propose(target), target, radius, |rows| self.evidence.part(rows))
    }

    fn each(&self, estimator: &Estimator, radius: f64, sites: &Sites) -> Vec<Band> {
        let band = |functional: &Functional| match self.ball.domain.encloses(functional) {
            true => self.band(estimator, &self.class.target(functional), radius).with_own(&self.evidence, functional),
            false => Band::certain(Enclosure::WHOLE),
        };
        sites.functionals().map(|one| band(&one)).collect()
    }
}

impl Prover for NearProver {
    fn block_size(&self) -> usize {
        8
    }

    fn effort(&self) -> usize {
        let width = self.estimator.rows.width();
        (500_000_000 / (width * width * (self.evidence.len() + width) + 5000)).max(200)
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        Ok(self.each(&self.estimator, self.budget.radius, sites))
    }

    fn bands_for(&self, radius: f64, sites: &Sites) -> Option<Vec<Band>> {
        Some(self.each(&self.estimator.rows.clone().estimator(Budget { radius, ..self.budget }), radius, sites))
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        let (width, band) = (self.estimator.rows.width(), |target: &Target| {
            self.band(&self.estimator, target, self.budget.radius).centre
        });
        let size = |place: usize| if place == 0 { 0.0 } else { band(&Target::coefficient(place, width)).magnitude() };
        let sizes = self.sizes.get().cloned().unwrap_or_else(|| (0..width).map(size).collect());
        let (centre, reaches) = grid::centre_and_reaches(cell);
        let change = rounding::dot(self.sizes.get_or_init(|| sizes), &self.class.changes(&reaches)).high;
        Within::Range(band(&self.class.target(&Functional::value(&centre))).widen(change))
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        self.ball.witnesses(&self.evidence.bounded(self.budget.level), self.budget.radius, self.scope(), metric)
    }
}
