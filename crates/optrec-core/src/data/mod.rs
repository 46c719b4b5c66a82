//! The data of a fit or a query: sites, samples and domains, and how a user's table becomes those.

mod array;
mod column;
mod domain;
mod facets;
mod features;
mod functional;
mod gaps;
mod holdout;
mod samples;
mod sites;
mod table;

pub use array::Array;
pub use column::{Column, check_cell, check_level, is_clean};
pub use domain::{Domain, Projection, Share};
pub use facets::Facets;
pub use features::{Coded, Feature, Features, Hiding, TAIL};
pub use functional::{Functional, Kind, Term};
pub use gaps::Gaps;
pub use holdout::{Holdout, MOST_SPLITS};
pub use samples::{MOST_COLUMNS, MOST_INPUTS, QUIETEST, Samples, relative_variance};
pub use sites::{MOST_SIDES, Sites};
pub use table::*;
