//! A union of classes. Its bounds are the hull of those of its members, so they are exact if those are, but may hide a
//! gap.

use optrec_core::Result;
use optrec_core::data::Sites;
use optrec_core::function::Within;
use optrec_core::numeric::rounding::Enclosure;

use super::farthest_pair;
use crate::prover::{Metric, Prover, Scope};
use crate::verify::Band;
use crate::witness::Witness;

/// The sites at which the members' witnesses are compared. They only choose among valid pairs.
const PROBES: usize = 2000;

pub struct UnionProver {
    /// There is at least one.
    pub members: Vec<Box<dyn Prover>>,
    /// The probability of each member's bounds under Gaussian errors.
    pub level: f64,
}

impl UnionProver {
    /// The hull of each member's bands. One whose own bounds cross has no function that fits, and is passed over.
    pub fn hull(members: Vec<Vec<Band>>, level: f64) -> Vec<Band> {
        let mut hulls =
            vec![Enclosure { low: f64::INFINITY, high: f64::NEG_INFINITY }; members.first().map_or(0, Vec::len)];
        for bands in members {
            for (hull, ends) in hulls.iter_mut().zip(bands.into_iter().map(|band| band.ends(0.0, level))) {
                *hull = if ends.low <= ends.high { hull.hull(ends) } else { *hull };
            }
        }
        hulls.into_iter().map(Band::certain).collect()
    }
}

impl Prover for UnionProver {
    fn block_size(&self) -> usize {
        self.members.iter().map(|member| member.block_size()).min().unwrap_or(1)
    }

    fn effort(&self) -> usize {
        (self.members.iter().map(|member| member.effort()).min().unwrap_or(0) / self.members.len()).max(100)
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        Ok(Self::hull(self.members.iter().map(|member| member.bands(sites)).collect::<Result<_>>()?, self.level))
    }

    fn within(&self, cell: &[[f64; 2]]) -> Within {
        let slack =
            |member: &dyn Prover| if let Within::Near(slack) = member.within(cell) { Some(slack) } else { None };
        match self.members.iter().try_fold(0.0, |most, member| Some(slack(&**member)?.max(most))) {
            Some(slack) => Within::Near(slack),
            None => {
                let ranges = self.members.iter().map(|member| member.range_within(cell).unwrap_or(Enclosure::WHOLE));
                Within::Range(ranges.reduce(Enclosure::hull).unwrap_or(Enclosure::WHOLE))
            }
        }
    }

    fn scope(&self) -> Scope<'_> {
        let rank = |scope: &Scope| match scope {
            Scope::Cells => 0,
            Scope::Sample => 1,
            Scope::Mesh(_) => 2,
        };
        self.members.iter().map(|member| member.scope()).max_by_key(rank).unwrap_or(Scope::Cells)
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        let pairs = self.members.iter().map(|member| member.witnesses(metric)).collect::<Result<Vec<_>>>()?;
        Ok(farthest_pair(pairs.into_iter().flatten().flatten().collect(), &self.scope().probes(metric, PROBES), metric))
    }
}
