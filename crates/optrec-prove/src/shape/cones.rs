//! A Hölder ball with a range or monotone inputs, and values in the domain whose errors are bounded one by one. Its
//! envelopes have the shape and fit, so they are the exact bounds there. Outside, only the Hölder condition is known.

use optrec_core::Result;
use optrec_core::data::{Domain, Sites};
use optrec_core::function::envelope::{Modulus, Side};
use optrec_core::function::formula::{Directed, Formula};
use optrec_core::function::{Function, Within};
use optrec_core::numeric::rounding::{Enclosure, above};
use optrec_core::spatial::grid;
use optrec_core::spec::ShapeConstraints;

use crate::evidence::Evidence;
use crate::lipschitz::floors_and_ceilings;
use crate::prover::{Metric, Prover};
use crate::verify::Band;
use crate::witness::Witness;

pub struct ConeProver {
    pub cones: Directed,
    /// The same with no shape.
    pub free: Directed,
    evidence: Evidence,
    domain: Domain,
}

impl ConeProver {
    pub fn new(
        evidence: Evidence,
        modulus: &Modulus,
        radius: f64,
        constraints: &ShapeConstraints,
        domain: &Domain,
    ) -> Self {
        let [floors, ceilings] =
            floors_and_ceilings(&evidence).map(|ends| ends.iter().map(|&end| constraints.range.clamp(end)).collect());
        let cones = Directed {
            sites: evidence.sites.clone(),
            floors,
            ceilings,
            constant: radius,
            modulus: modulus.clone(),
            constraints: constraints.clone(),
            side: Side::Middle,
        };
        let free = Directed { constraints: ShapeConstraints::free(constraints.signs.len()), ..cones.clone() };
        Self { cones, free, evidence, domain: domain.clone() }
    }

    pub fn function(&self, side: Side) -> Function {
        Formula::Directed(Directed { side, ..self.cones.clone() }).on(&self.domain)
    }

    /// The range throughout any box: within the plain cones of the data, and of the nearest point of the domain.
    fn range_beside(&self, cell: &[[f64; 2]]) -> Enclosure {
        let edge = self.domain.nearest(&grid::centre_and_reaches(cell).0);
        let distance =
            self.cones.modulus.length(cell.iter().zip(&edge).map(|([low, high], x)| (x - low).max(high - x)));
        let drift = above(self.cones.constant * self.cones.modulus.raised(distance), 1);
        let at_edge = outer(self.cones.ranges(&Vec::from_iter(edge.iter().map(|&x| [x, x]))));
        outer(self.free.ranges(cell)).intersect(at_edge.widen(drift))
    }
}

/// From the ranges of the lower envelope and of the upper.
fn outer([low, high]: [Enclosure; 2]) -> Enclosure {
    Enclosure { low: low.low, high: high.high }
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
        let band = |(ends, site): ([f64; 2], &[f64])| {
            let range = match self.domain.contains(site) {
                true => outer(around(ends)),
                false => self.range_beside(&Vec::from_iter(site.iter().map(|&x| [x, x]))),
            };
            Band::certain(range).with_own_row(&self.evidence, site)
        };
        Ok(self.cones.ends(sites).into_iter().zip(sites.iter()).map(band).collect())
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        let is_inside = cell.iter().zip(self.domain.sides()).all(|(own, side)| side[0] <= own[0] && own[1] <= side[1]);
        Within::Range(if is_inside { outer(self.cones.ranges(cell)) } else { self.range_beside(cell) })
    }

    fn witnesses(&self, _: &Metric) -> Result<Option<[Witness; 2]>> {
        Ok(Some([Side::Low, Side::High].map(|side| Witness::envelope(self.function(side), &self.evidence))))
    }
}
