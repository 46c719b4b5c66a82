//! Suggested sites, and what they will do to the bounds.

use std::fmt;

use optrec_core::data::{Frame, Sites};
use optrec_core::text::{Digits, Exact, counted};
use serde::Serialize;

use crate::model::Basis;

/// Sites to measure next. It prints as a few sentences on what they will do.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Suggestion {
    /// The sites, in the model's coordinates.
    #[serde(skip)]
    pub sites: Sites,
    /// The same sites as a table of the input columns.
    #[serde(skip)]
    pub cells: Frame,
    /// The row of each among the candidates, counted from 0, if there were any.
    pub rows: Option<Vec<usize>>,
    /// What the bounds will be; none for a first design.
    #[serde(flatten)]
    pub forecast: Option<Forecast>,
    /// How a search for an optimum or for the side of a threshold stands, if the sites are for one.
    #[serde(flatten)]
    pub outlook: Option<Outlook>,
}

/// How a search stands, before the suggested sites are measured.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Outlook {
    /// That for the least or the greatest value.
    Optimum {
        /// The best measurement of a run that keeps to the constraints, if any does.
        best: Option<f64>,
        /// The runs that gave no value, or one that only marks a failure.
        failed: usize,
        /// With a radius, a proved bound on how much better the function is anywhere than at the best run.
        gap: Option<f64>,
    },
    /// That for the side of a threshold.
    Threshold {
        /// The share of the domain or of the candidates where the bounds on the function leave it open.
        undecided: f64,
    },
}

impl fmt::Display for Outlook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Threshold { undecided } => {
                write!(
                    f,
                    "The bounds leave the side of the threshold open at {}% of the sites that matter.",
                    Digits::near(100.0 * undecided)
                )
            }
            Self::Optimum { best, failed, gap } => {
                match best {
                    Some(best) => write!(f, "The best run so far gave {}.", Exact(best))?,
                    None => f.write_str("No run so far gave a value within the constraints.")?,
                }
                if let Some(gap) = gap.filter(|gap| gap.is_finite()) {
                    write!(
                        f,
                        " No site is better than it by more than {}, under the model's class and radius.",
                        Digits::up(gap)
                    )?;
                }
                if failed > 0 {
                    write!(f, " The sites keep away from {} that failed.", counted(failed, "run"))
                } else {
                    Ok(())
                }
            }
        }
    }
}

/// The bounds on the function, before and after some measurements.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// What the bounds on the function promise.
    pub basis: Basis,
    /// Whether the later figures allow for any values at the new sites, as they do for nearly all proved bounds. If not,
    /// they are for the values that the fit predicts.
    pub is_worst_case: bool,
    /// The half-width now.
    pub before: HalfWidth,
    /// That once the suggested sites are measured.
    pub after: HalfWidth,
    /// That once the pending sites are measured too, if there are any.
    pub with_pending: Option<HalfWidth>,
    /// Whether the figures leave out the places that are nearer to a failed site than to a measured one.
    pub leaves_out_failures: bool,
}

/// Half the distance between the bounds, over the domain.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HalfWidth {
    /// The largest that a search found: an estimate.
    pub found: f64,
    /// A bound that holds everywhere, if one was proved.
    pub proved: Option<f64>,
    /// The root mean square over a sample of sites: an estimate.
    pub typical: f64,
}

impl fmt::Display for HalfWidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = Digits::near(self.found);
        match self.proved {
            _ if self.found == f64::INFINITY => f.write_str("infinite"),
            Some(proved) if proved <= 1.1 * self.found => write!(f, "at most {}", Digits::up(proved)),
            Some(proved) => write!(f, "at most {} (a search finds {found})", Digits::up(proved)),
            None => write!(f, "about {found}"),
        }
    }
}

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(outlook) = &self.outlook {
            return outlook.fmt(f);
        }
        let sites = counted(self.sites.len(), "site");
        let Some(Forecast { basis, is_worst_case, before, after, with_pending, leaves_out_failures }) = &self.forecast
        else {
            return write!(f, "A first design of {sites}, spread evenly.");
        };
        match is_worst_case {
            _ if self.sites.is_empty() => write!(f, "No more sites are needed: the largest half-width is {after}.")?,
            true => write!(
                f,
                "The largest half-width is {before}. With {sites} more it will be {after}, whatever is measured."
            )?,
            false if before.found.is_finite() => write!(
                f,
                "The largest half-width of the function's bounds is {before}, and the typical one {}. With {sites} more, \
                 expect {after} and {}, if the fit stays as it is.",
                Digits::near(before.typical),
                Digits::near(after.typical)
            )?,
            false => {
                write!(f, "The data are too few to bound the function everywhere, so these {sites} fill the domain.")?
            }
        }
        if let Some(width) = with_pending.filter(|width| width.found.is_finite()) {
            write!(f, " With the pending sites too, it will be {width}.")?;
        }
        if *is_worst_case && after.proved.is_none() && after.found.is_finite() {
            f.write_str(" That is the largest that a search found: an estimate, not a proof.")?;
        }
        if *basis == Basis::Assumed {
            f.write_str(" This assumes the model's present radius, which was taken from the data.")?;
        }
        if *leaves_out_failures {
            f.write_str(" Places nearer to a failed site than to a measured one are left out.")?;
        }
        Ok(())
    }
}
