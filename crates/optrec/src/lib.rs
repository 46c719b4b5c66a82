//! Learns a function from samples, says how wrong the result can be, and suggests where to measure next.
//!
//! ```text
//! Samples + Settings ── fit ──▶ Model ──▶ predict · summary · score · certify · suggest · to_c
//! ```
//!
//! The [`Settings`] say what is known, and that decides what the bounds promise, their [`Basis`]:
//!
//! - Told nothing, [`fit`] chooses a kriging model, and **calibrates** its bounds by cross-validation.
//! - Told a [`Class`], a [`Radius`] and a bound on the [`Noise`], it **proves** bounds that no such function escapes.
//!
//! Each setting parses from the text that the command takes for it.
//!
//! # A worked example
//!
//! ```
//! use optrec::{Basis, Monitor, Norm, Samples, Settings, Sites};
//!
//! // 25 exact samples of sin x on [0, 3]. Sites hold their coordinates point after point.
//! let x: Vec<f64> = (0..=24).map(|i| f64::from(i) / 8.0).collect();
//! let y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
//! let samples = Samples::new(Sites::new(1, x)?, y)?;
//! let (query, truth) = (Sites::new(1, vec![1.1])?, 1.1_f64.sin());
//!
//! // 1. Fit with no assumptions, and predict.
//! let model = optrec::fit(samples.clone(), &Settings::default())?;
//! println!("{}", model.summary());
//! let predicted = model.predict(&query)?;
//! assert!((predicted.value[0] - truth).abs() < 1e-5);
//! assert_eq!(predicted.basis, Basis::Calibrated);
//!
//! // 2. Prove bounds. On a line the thin-plate norm is the root of ∫f″², which here is about 1.25.
//! let settings = Settings {
//!     class: "thin-plate".parse()?,
//!     radius: Some("1.5".parse()?),
//!     noise: "none".parse()?,
//!     ..Settings::default()
//! };
//! let model = optrec::fit(samples, &settings)?;
//! let predicted = model.predict(&query)?;
//! assert!(predicted.lower[0] <= truth && truth <= predicted.upper[0]);
//! assert_eq!(predicted.basis, Basis::Guaranteed);
//!
//! // 3. Certify: bound the largest error on all of [0, 3], and compare it with the least that any method could promise.
//! let certificate = model.certify(Norm::SUP, &[], Monitor::default())?;
//! assert!(certificate.error < 0.005 && certificate.constant < 1.1);
//!
//! // 4. Ask where 24 more samples should go, and what they would gain.
//! let suggestion = model.suggest(24, Monitor::default())?;
//! assert_eq!(suggestion.sites.len(), 24);
//! assert!(suggestion.forecast.is_some_and(|widths| widths.after.found < widths.before.found));
//! # Ok::<(), optrec::Error>(())
//! ```
//!
//! The [`cookbook`] has more: a table with a category, means and slopes as data, and a network.
//!
//! # Where to look
//!
//! | To | Use |
//! |---|---|
//! | Give numbers | [`Sites`], [`Samples`]; [`Functional`] for slopes and means |
//! | Give a table with dates, categories or places | [`Frame`], [`Selection`] |
//! | Say what is known | [`Settings`]: [`Class`], [`Radius`], [`Noise`], [`Shape`], [`Domain`] |
//! | Fit | [`fit`]; [`fit_with`] to follow or stop it; [`fit_each`] for several targets |
//! | Predict, with bounds | [`Model::predict`], [`Predictions`]; [`grid`] for maps |
//! | Ask about many places at once | [`Model::simulation`], [`Models::over_zones`], [`Model::variogram`] |
//! | Decide | [`Models::seek`], [`Model::settle`], [`Model::sensitivity`], [`Model::propagate`] |
//! | Add rows | [`Models::updated`] |
//! | Judge a fit | [`Model::summary`], [`Model::score`] |
//! | Bound the error everywhere | [`Model::certify`], [`Certificate`] |
//! | Choose the next sites | [`Model::suggest`], [`Request`]; [`Survey`] before there are any |
//! | Export as C | [`Model::to_c`] |
//! | Study rates of convergence | [`LearningStudy`], [`WidthsStudy`] |
//!
//! This crate touches no files; `optrec-io` reads tables and stores models. Work runs on rayon's current thread pool.
//! Work that does not fit in memory unwinds, and [`memory::catching`] turns that into an [`Error`].

// Each module uses only those before it.
mod validate;

mod model;

mod describe;

mod learn;

pub mod grid;

mod zones;

mod certify;

mod export;

mod design;

mod study;

#[doc(hidden)]
pub mod format;

pub mod cookbook;

pub use certify::{AtRadius, Certificate, Inflated, Norm, Witnesses};
pub use describe::{Reading, Summary};
pub use design::{Amount, Constraint, Forecast, HalfWidth, Outcome, Outlook, Request, Search, Suggestion, Survey};
pub use learn::{Feature, SupportRow, SupportTable, Treatment, fit, fit_each, fit_with, support_table};
pub use model::{
    Asked, Basis, Heading, Interval, MOST_DRAWS, Model, Models, PerTarget, Predictions, Quantity, Query, QueryReader,
    Repeats, Scorer, Scores, Simulation, Trial, Verdict, Wanted,
};
#[doc(inline)]
pub use optrec_core::data::{
    Array, Cells, Column, DateOrder, Decimal, Domain, Frame, Functional, Holdout, Input, Kind, Notation, Samples,
    Schema, Selection, Sites, Term, Unused,
};
#[doc(inline)]
pub use optrec_core::spec::{
    Besov, Class, Family, Generator, LeastSquares, Level, Loss, Matern, Member, Mix, Network, Noise, Outliers,
    OwnClass, OwnFunction, Radius, Settings, Shape, Smoothness, Snapshots, Sobolev, Space, Terms, Transform, Trend,
    ValueRange,
};
#[doc(inline)]
pub use optrec_core::{Error, Monitor, Progress, Result, memory, text};
#[doc(inline)]
pub use optrec_prove::{penalty::Solve, variation::Exactness};
pub use study::{
    Direction, Learning, LearningStudy, Measurements, Propagation, Sensitivity, Variogram, Widths, WidthsStudy,
};
pub use zones::Zones;

// What only optrec's own crates need.
#[doc(hidden)]
pub use design::MOST_SUGGESTED;
#[doc(hidden)]
pub use learn::{Piece, Regions};
#[doc(hidden)]
pub use optrec_dense::serially;

#[doc(hidden)]
pub use optrec_core::data::{
    Layout, MOST_INPUTS, MOST_SIDES, MOST_SPLITS, Names, Naming, Parts, duration_text, far_end, find_column,
    parse_duration,
};
#[doc(hidden)]
pub use optrec_core::spec::{Own, OwnGenerator};
