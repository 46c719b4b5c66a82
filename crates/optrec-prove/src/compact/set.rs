//! A finite set of functions. Those that fit the data are found by trying each.

use optrec_core::Result;
use optrec_core::data::{Domain, Sites};
use optrec_core::function::Function;
use optrec_core::numeric::rounding::{self, Enclosure};

use super::{Dictionary, farthest_pair};
use crate::evidence::Evidence;
use crate::prover::{Metric, Prover, Scope};
use crate::verify::Band;
use crate::witness::{Fit, Witness};

pub struct SetProver {
    /// The functions that fit.
    dictionary: Dictionary,
    /// Whether each of them fits with no tolerance.
    are_exact: Vec<bool>,
    domain: Domain,
}

impl SetProver {
    /// Keeps the functions that fit, or nearly do, in the first of the [`Evidence::confidence_sets`] that leaves any.
    pub fn new(dictionary: &Dictionary, domain: &Domain, evidence: &Evidence, level: f64) -> Option<Self> {
        let rows = dictionary.rows(&evidence.sites)?;
        let errors = |column: &[f64]| {
            evidence.errors_of(&Vec::from_iter(rows.iter().map(|terms| measure(terms, column).centre_and_margin().0)))
        };
        let within = |evidence: Evidence| -> (Vec<_>, Vec<_>) {
            let misses = dictionary.columns.iter().map(|column| evidence.outside(&errors(column)));
            let tolerance = evidence.tolerance();
            let kept = dictionary.columns.iter().zip(misses).filter(|(_, miss)| *miss <= tolerance);
            kept.map(|(column, miss)| (column.clone(), miss == 0.0)).unzip()
        };
        let (columns, are_exact) =
            evidence.confidence_sets(level).into_iter().map(within).find(|kept| !kept.0.is_empty())?;
        Some(Self { dictionary: dictionary.with_columns(columns), are_exact, domain: domain.clone() })
    }

    /// With all the functions.
    pub fn whole(dictionary: &Dictionary, domain: &Domain) -> Self {
        Self { dictionary: dictionary.clone(), are_exact: vec![true; dictionary.columns.len()], domain: domain.clone() }
    }

    fn range(&self, terms: &[(usize, f64)]) -> Enclosure {
        let each = self.dictionary.columns.iter().map(|column| measure(terms, column));
        each.reduce(Enclosure::hull).unwrap_or(Enclosure::WHOLE)
    }

    /// The function midway between the bounds.
    pub fn midway(&self) -> Function {
        let values = (0..self.dictionary.mesh.sites.len()).map(|row| self.range(&[(row, 1.0)]).centre_and_margin().0);
        self.dictionary.function(values.collect(), &self.domain)
    }

    pub fn members(&self) -> Vec<Function> {
        self.dictionary.columns.iter().map(|column| self.dictionary.function(column.clone(), &self.domain)).collect()
    }
}

fn measure(terms: &[(usize, f64)], column: &[f64]) -> Enclosure {
    let (values, weights): (Vec<_>, Vec<_>) = terms.iter().map(|&(row, weight)| (column[row], weight)).unzip();
    if weights == [1.0] { Enclosure::exact(values[0]) } else { rounding::dot(&weights, &values) }
}

impl Prover for SetProver {
    fn block_size(&self) -> usize {
        256
    }

    fn effort(&self) -> usize {
        10_000_000 / self.dictionary.columns.len()
    }

    fn bands(&self, sites: &Sites) -> Result<Vec<Band>> {
        let range = |row: usize| {
            self.dictionary.rows(&sites.select([row])).map_or(Enclosure::WHOLE, |terms| self.range(&terms[0]))
        };
        Ok((0..sites.len()).map(range).map(Band::certain).collect())
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Mesh(&self.dictionary.mesh.sites)
    }

    fn witnesses(&self, metric: &Metric) -> Result<Option<[Witness; 2]>> {
        let witness =
            |(function, &is_exact)| Witness { function, fit: if is_exact { Fit::Proved(0.0) } else { Fit::Unproved } };
        let members = self.members().into_iter().zip(&self.are_exact).map(witness).collect();
        Ok(farthest_pair(members, &self.scope().probes(metric, usize::MAX), metric))
    }
}
