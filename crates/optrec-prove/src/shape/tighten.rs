//! Narrows any class's bounds by a shape, from its bounds at other sites.
//!
//! A rising function is under its upper bound at any site further on. A convex one lies under the chord between two upper
//! bounds, and over the line that runs from a far upper bound through a near lower one. The other sites are those of the
//! data, and a few along each axis from the query. The shape holds in the domain only, so all of them must lie there.

use optrec_core::data::{Kind, Sites};
use optrec_core::function::{Function, Within};
use optrec_core::numeric::parallel;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::ShapeConstraints;
use optrec_core::{Error, Result};

use super::{Stencils, some_points};
use crate::evidence::{Evidence, Law};
use crate::general::RelaxedBall;
use crate::prover::{Metric, Prover};
use crate::relaxation::{self, Separator};
use crate::verify::Band;
use crate::witness::Witness;

/// Steps along an axis, as shares of the domain's side. Each costs two more of the inner bounds for each axis and query.
const STEPS: [f64; 5] = [1.0 / 128.0, 1.0 / 32.0, 1.0 / 8.0, 1.0 / 3.0, 1.0];
/// The most sites of the data whose bounds are kept, and the nearest on a line that are used for convexity. Each query
/// visits all of the first, and all pairs of the second.
const MOST_KEPT: usize = 1000;
const NEAREST: usize = 8;

pub struct Tightened {
    inner: Box<dyn Prover>,
    class: RelaxedBall,
    constraints: ShapeConstraints,
    evidence: Evidence,
    radius: f64,
    /// Whether bounds are compared with those at other sites.
    compares: bool,
    /// Some sites of the data, and the inner bounds at each.
    sites: Sites,
    ends: Vec<Enclosure>,
}

impl Tightened {
    /// Under Gaussian errors, bounds at several sites do not hold together, so the inner ones are left as they are.
    pub fn new(
        inner: Box<dyn Prover>,
        class: RelaxedBall,
        constraints: ShapeConstraints,
        evidence: Evidence,
        radius: f64,
    ) -> Result<Self> {
        let compares = evidence.law != Law::Gaussian && (constraints.is_monotone() || constraints.curvature != 0.0);
        let sites = match compares {
            true => some_points(&evidence.sites, &class.domain, MOST_KEPT.min(inner.effort())),
            false => evidence.sites.select([]).points(),
        };
        let blocks = parallel::ranges(sites.len(), inner.block_size());
        let bands = parallel::try_map(blocks, |block| inner.bands(&sites.select(block)))?;
        let ends = bands.into_iter().flatten().map(|band| band.centre).collect();
        Ok(Self { inner, class, constraints, evidence, radius, compares, sites, ends })
    }

    fn range(&self) -> Enclosure {
        Enclosure { low: self.constraints.range.0, high: self.constraints.range.1 }
    }

    fn probes(&self, site: &[f64]) -> Sites {
        let ShapeConstraints { signs, curvature, .. } = &self.constraints;
        let axes =
            self.class.domain.sides().iter().enumerate().filter(|&(axis, _)| signs[axis] != 0.0 || *curvature != 0.0);
        let moves = axes.flat_map(|(axis, &[low, high])| {
            let steps = STEPS.into_iter().flat_map(move |share| [-share, share].map(|share| share * (high - low)));
            steps.map(move |step| (axis, (site[axis] + step).clamp(low, high)))
        });
        let moved =
            moves.flat_map(|(axis, x)| site.iter().enumerate().map(move |(k, &own)| if k == axis { x } else { own }));
        Sites::from_flat(site.len(), moved.collect())
    }

    fn narrowed(&self, site: &[f64], mut ends: Enclosure) -> Result<Enclosure> {
        let (ShapeConstraints { signs, curvature, .. }, probes) = (&self.constraints, self.probes(site));
        let found =
            Vec::from_iter(self.inner.bands(&probes)?.into_iter().map(|band| band.centre.intersect(self.range())));
        let others = || probes.iter().zip(&found).chain(self.sites.iter().zip(&self.ends));
        for (other, known) in others() {
            let is_on =
                |way: f64| other.iter().zip(site).zip(signs).all(|((a, b), sign)| a == b || way * sign * (a - b) > 0.0);
            ends.high = if is_on(1.0) { ends.high.min(known.high) } else { ends.high };
            ends.low = if is_on(-1.0) { ends.low.max(known.low) } else { ends.low };
        }
        for axis in (0..site.len()).filter(|_| *curvature != 0.0) {
            let is_in_line = |other: &[f64]| (0..site.len()).all(|k| (other[k] == site[k]) != (k == axis));
            let flipped = |ends: Enclosure| if *curvature > 0.0 { ends } else { -ends };
            let mut line = Vec::from_iter(
                others().filter(|(other, _)| is_in_line(other)).map(|(other, &known)| (other[axis], flipped(known))),
            );
            let kept = line.len().min(2 * STEPS.len());
            line[kept..].sort_by(|a, b| (a.0 - site[axis]).abs().total_cmp(&(b.0 - site[axis]).abs()));
            line.truncate(kept + NEAREST);
            ends = flipped(convex_between(&line, site[axis], flipped(ends)));
        }
        Ok(ends)
    }
}

/// Narrows the bounds of a convex function at x, given those at other places on a line.
fn convex_between(line: &[(f64, Enclosure)], x: f64, mut ends: Enclosure) -> Enclosure {
    let exact = Enclosure::exact;
    let pairs = line.iter().flat_map(|a| line.iter().map(move |b| (a, b)));
    for (&(a, near), &(b, far)) in pairs.filter(|(a, b)| a.0 != b.0) {
        let share = exact((x - a) / (b - a)).widen(1e-15 * ((x - a) / (b - a)).abs());
        let through = |start: f64| exact(start) + share * (exact(far.high) - exact(start));
        if a < x && x < b {
            ends.high = ends.high.min(through(near.high).high);
        } else if (x < a) == (a < b) {
            ends.low = ends.low.max(through(near.low).low);
        }
    }
    ends
}

impl Prover for Tightened {
    fn block_size(&self) -> usize {
        self.inner.block_size().div_ceil(8)
    }

    fn effort(&self) -> usize {
        (self.inner.effort() / if self.compares { 30 } else { 1 }).max(100)
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        let mut bands = self.inner.bands(sites)?;
        let is_shaped =
            |row: usize| self.evidence.law != Law::Gaussian && self.class.domain.encloses(&sites.functional(row));
        for (row, band) in bands.iter_mut().enumerate().filter(|&(row, _)| is_shaped(row)) {
            if sites.kind(row) == Some(Kind::Value) && self.compares {
                band.centre = self.narrowed(sites.get(row), band.centre)?;
            }
            band.centre = band.centre.intersect(sites.functional(row).of_range(self.range()));
        }
        Ok(bands)
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        match self.inner.within(cell) {
            Within::Range(range) => Within::Range(range.intersect(self.range())),
            near => near,
        }
    }

    /// They have the shape at a sample of sites only.
    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        let (sites, probes) = (&self.evidence.sites, self.scope().probes(metric, 100));
        let Ok(space) = self.class.subspace(None, sites) else { return Ok(None) };
        let stencils = Stencils::new(&self.constraints, &self.class.domain, sites)?;
        let separator =
            stencils.map(|stencils| move |f: &Function, tolerance| stencils.select(&stencils.broken(f, tolerance)));
        let separator = separator.as_ref().map(|separator| separator as &Separator);
        match relaxation::witnesses(&*space, &self.evidence, self.radius, &probes, separator, metric) {
            Err(Error::TooLarge { .. }) => Ok(None),
            found => Ok(found?.map(|pair| pair.map(Witness::unchecked))),
        }
    }
}
