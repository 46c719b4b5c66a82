//! Errors in a Sobolev norm, which takes the value and the gradient together at each of some sites.

use optrec_core::Result;
use optrec_core::data::{Functional, Kind, Sites};
use optrec_core::error::refuse;
use optrec_core::numeric::norms::norm_above;
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::{self, Enclosure, above};
use optrec_core::spatial::grid;
use optrec_prove::ball::Ball;

use super::cells::{Norms, errors};
use super::{Certifier, Witnesses};

/// How many bounds are asked for, where each is a program of the general method. More steady the estimate.
const PROGRAMS: usize = 128;

impl Certifier<'_> {
    /// The value and then each slope at the sites of the measure, or of a sample; and the volume that each stands for.
    fn jets(&self) -> Result<(Sites, f64)> {
        let (class, dimension) = (&self.model.fitted().class, self.domain.sides().len());
        if let Some(reason) = class.lacks(Kind::Slope(0), dimension) {
            refuse!("the class {class} has no bound on its error in {}: {reason}", self.norm);
        }
        let effort =
            if matches!(self.ball, Ball::Domain(_) | Ball::Variation(_)) { PROGRAMS } else { self.prover.effort() / 4 };
        let drawn = || grid::uniform(&self.domain, (effort / (1 + dimension)).clamp(64, 5000), 0, "certify");
        let (points, volume) = self.measure.map_or_else(|| (drawn(), self.volume()), |sites| (sites.clone(), 1.0));
        let jet = |site| {
            [Functional::value(site)].into_iter().chain((0..dimension).map(move |axis| Functional::slope(site, axis)))
        };
        Ok((Sites::of(points.iter().flat_map(jet))?, volume / points.len() as f64))
    }

    /// The norm of some sizes, one for each of the [`Certifier::jets`].
    fn of_jets(&self, sizes: impl Iterator<Item = f64>, volume: f64) -> f64 {
        let (sizes, q) = (Vec::from_iter(sizes), self.norm.exponent());
        let each = sizes
            .chunks(1 + self.domain.sides().len())
            .flat_map(|jet| [jet[0], rounding::length(jet[1..].iter().copied())]);
        above(norm_above(Vec::from_iter(each).into_iter(), q) * volume.powf(q.recip()), 16)
    }

    pub(super) fn errors_with_slopes(&self, peak: Vec<f64>) -> Result<Norms> {
        let ((jets, volume), model) = (self.jets()?, self.model);
        let measurer = self.ball.measurer(
            &model.fitted().class,
            &self.domain,
            self.evidence.clone(),
            self.radius,
            model.settings().level,
        )?;
        let bands = parallel::try_map(parallel::ranges(jets.len(), 16), |block| {
            self.monitor
                .report("certifying", block.start, Some(jets.len()))
                .and_then(|()| measurer(&jets.select(block)))
        })?;
        let fitted = bands.into_iter().flatten().zip(model.fitted().predictor.values(&jets));
        let found = Vec::from_iter(fitted.map(|(band, value)| errors([band.centre, Enclosure::exact(value)])));
        let [half_width, error] = [0, 1].map(|k| self.of_jets(found.iter().map(|own| own[k]), volume));
        Ok(Norms { half_width, error, peak })
    }

    /// Half the distance between two witnesses.
    pub(super) fn half_distance_with_slopes(&self, Witnesses { pair, .. }: &Witnesses) -> Result<f64> {
        let (jets, volume) = self.jets()?;
        let [low, high] = pair.each_ref().map(|function| function.values(&jets));
        Ok(self.of_jets(low.iter().zip(high).map(|(low, high)| (high - low).abs() / 2.0), volume) * (1.0 - 1e-9))
    }
}
