//! What a user asks to have suggested.

use optrec_core::data::{Domain, Kind, Schema, Sites, check_cell};
use optrec_core::error::refuse;
use optrec_core::text::Exact;
use optrec_core::{Error, Result};

/// The most sites in one batch.
pub const MOST_SUGGESTED: usize = 100_000;
/// The batch size that decides how many digits a site is written with, while the size that reaches a goal is unknown.
const LIKELY_COUNT: usize = 1000;

/// How many sites to suggest.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Amount {
    /// So many.
    Sites(usize),
    /// Enough to bring the largest half-width of the bounds down to this, whatever they show. It needs a radius.
    Until(f64),
}

/// What to suggest. Its sites are in the model's coordinates, and those with a gap are passed over.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// How many sites.
    pub amount: Amount,
    /// The sites to choose among; by default all of the domain.
    pub candidates: Option<&'a Sites>,
    /// Sites under way, or failed by chance. A batch keeps away from them, and no promise counts on them.
    pub pending: Option<&'a Sites>,
    /// Sites that cannot be measured. Places nearer to one of them than to a measured site are given up.
    pub failed: Option<&'a Sites>,
    /// The box in which the error matters; by default the model's, grown to hold the candidates unless it was stated.
    pub domain: Option<&'a Domain>,
    /// Seeds the sample of the domain that sites are chosen from.
    pub seed: u64,
}

impl From<Amount> for Request<'_> {
    fn from(amount: Amount) -> Self {
        Self { amount, candidates: None, pending: None, failed: None, domain: None, seed: 0 }
    }
}

impl From<usize> for Request<'_> {
    fn from(count: usize) -> Self {
        Amount::Sites(count).into()
    }
}

impl Request<'_> {
    /// The number of sites, or one that it may come to.
    pub(super) fn checked(&self, schema: &Schema) -> Result<usize> {
        let names = schema.coordinate_names();
        for sites in [self.candidates, self.pending, self.failed].into_iter().flatten() {
            if sites.dimension() != names.len() {
                return Err(Error::Shape(format!("sites need {} inputs, not {}", names.len(), sites.dimension())));
            }
            for (row, site) in sites.iter().enumerate() {
                names.iter().zip(site).try_for_each(|(name, &x)| check_cell(row + 1, name, x))?;
            }
        }
        if let Some(listed) = self.candidates
            && let Some(row) = (0..listed.len()).find(|&row| listed.kind(row) != Some(Kind::Value))
        {
            let (column, kind) = (schema.kind().unwrap_or("kind"), listed.functional(row).to_string());
            let reason = "is no candidate, since only values at a point are suggested";
            return Err(Error::text(row + 1, column, &kind, reason));
        }
        match self.amount {
            Amount::Sites(0) => refuse!("the number of sites to suggest must be at least 1"),
            Amount::Sites(count @ ..=MOST_SUGGESTED) => Ok(count),
            Amount::Sites(count) => {
                Err(Error::TooLarge { what: "sites", count, limit: MOST_SUGGESTED, remedy: "ask for fewer" })
            }
            Amount::Until(goal) if goal > 0.0 && goal.is_finite() => Ok(LIKELY_COUNT),
            Amount::Until(goal) => refuse!("the half-width to reach must be a positive number, not {}", Exact(goal)),
        }
    }
}
