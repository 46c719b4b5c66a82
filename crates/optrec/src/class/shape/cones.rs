//! A Hölder ball with a range or monotone inputs, and values whose errors are bounded one by one. Its envelopes have the
//! shape and fit, so they are the exact bounds.

use crate::bounds::evidence::Evidence;
use crate::bounds::verify::Band;
use crate::class::lipschitz::floors_and_ceilings;
use crate::class::{Aim, Prover};
use crate::numeric::rounding::Enclosure;
use crate::problem::Contour;
use crate::space::envelope::Side;
use crate::space::formula::{Directed, Formula};
use crate::space::function::{Function, Within};
use crate::text::Exact;
use crate::{Domain, Error, Kind, Result, Samples, Sites};

pub struct ConeProver {
    pub cones: Directed,
    evidence: Evidence,
    domain: Domain,
}

impl ConeProver {
    pub fn new(evidence: Evidence, exponent: f64, radius: f64, contour: &Contour, domain: &Domain) -> Self {
        let [floors, ceilings] =
            floors_and_ceilings(&evidence).map(|ends| ends.iter().map(|&end| contour.range.clamp(end)).collect());
        let cones = Directed {
            sites: evidence.sites.clone(),
            floors,
            ceilings,
            constant: radius,
            exponent,
            contour: contour.clone(),
            side: Side::Middle,
        };
        Self { cones, evidence, domain: domain.clone() }
    }

    pub fn function(&self, side: Side) -> Function {
        Formula::Directed(Directed { side, ..self.cones.clone() }).on(&self.domain)
    }
}

/// The table's number for a row at the site that the evidence has in this place.
pub fn row_of(samples: &Samples, evidence: &Evidence, place: usize) -> usize {
    samples.sites().find(&evidence.sites.functional(place)).map_or(0, |index| samples.row(index))
}

/// The refusal of a row that lies outside the range, or of two that are out of order, if each error is bounded.
pub fn contradiction(samples: &Samples, evidence: &Evidence, contour: &Contour, domain: &Domain) -> Option<Error> {
    let row = |place: usize| row_of(samples, evidence, place);
    let means = (0..evidence.len())
        .filter(|&place| matches!(evidence.sites.kind(place), Some(Kind::Value | Kind::Mean | Kind::Line)));
    let is_outside =
        |&place: &usize| evidence.range(place).high < contour.range.0 || evidence.range(place).low > contour.range.1;
    if let Some(place) = means.filter(is_outside).min_by_key(|&place| row(place)) {
        let reason =
            "lies outside the range by more than the noise allows: correct it, widen the range, or allow more noise";
        return Some(Error::Cell {
            row: row(place),
            column: samples.target().into(),
            value: evidence.values[place],
            reason,
        });
    }
    let points = Vec::from_iter(
        (0..evidence.len()).filter(|&place| contour.is_monotone() && evidence.sites.kind(place) == Some(Kind::Value)),
    );
    let (ratio, pair) = (!points.is_empty())
        .then(|| ConeProver::new(evidence.select(&points), 1.0, 0.0, contour, domain).cones.steepest())?;
    let [(a, first), (b, second)] = pair.map(|k| (row(points[k]), Exact(evidence.values[points[k]])));
    let words = format!(
        "rows {a} and {b}, with the targets {first} and {second}, go against the shape by more than the noise allows"
    );
    ratio.is_infinite().then_some(Error::Contradiction(words))
}

impl Prover for ConeProver {
    fn block_size(&self) -> usize {
        1024
    }

    fn effort(&self) -> usize {
        200_000_000 / (500 + 5 * self.evidence.len())
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        let around = self.cones.around(0.0);
        let band = |([low, high], site): ([Enclosure; 2], &[f64])| {
            Band::certain(Enclosure { low: low.low, high: high.high }).with_own_row(&self.evidence, site)
        };
        Ok(self.cones.ends(sites).into_iter().map(around).zip(sites.iter()).map(band).collect())
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        let [low, high] = self.cones.ranges(cell);
        Within::Range(Enclosure { low: low.low, high: high.high })
    }

    fn witnesses(&self, _: &Aim) -> Result<Option<[Function; 2]>> {
        Ok(Some([Side::Low, Side::High].map(|side| self.function(side))))
    }
}
