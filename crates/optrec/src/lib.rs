//! Learns a function from samples, and says how wrong the result can be.
//!
//! Told nothing, [`fit`] estimates how smooth the function is and how noisy the data are, and calibrates its bounds on
//! rows that it leaves out:
//!
//! ```
//! use optrec::{Basis, Samples, Settings, Sites};
//!
//! let x: Vec<f64> = (0..40).map(|i| f64::from(i) / 8.0).collect();
//! let y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
//! let model = optrec::fit(Samples::new(Sites::new(1, x)?, y)?, &Settings::default())?;
//!
//! let predicted = model.predict(&Sites::new(1, vec![2.2])?)?;
//! assert!((predicted.value[0] - 2.2_f64.sin()).abs() < 1e-4);
//! assert_eq!(predicted.basis, Basis::Calibrated);
//! println!("{}", model.summary());
//! # Ok::<(), optrec::Error>(())
//! ```
//!
//! Told a [`Class`], a [`Radius`] and a bound on the [`Noise`], it proves bounds that no such function escapes:
//!
//! ```
//! use optrec::{Basis, Samples, Settings, Sites};
//!
//! // On a line, the thin-plate norm is the root of ∫f″². That of x² on [0, 1], continued straight, is 2.
//! let samples = Samples::new(Sites::new(1, vec![0.0, 0.25, 0.5, 0.75, 1.0])?, vec![0.0, 0.0625, 0.25, 0.5625, 1.0])?;
//! let settings =
//!     Settings { class: "thin-plate".parse()?, radius: Some("2".parse()?), noise: "none".parse()?, ..Settings::default() };
//!
//! let predicted = optrec::fit(samples, &settings)?.predict(&Sites::new(1, vec![0.6])?)?;
//! assert!(predicted.lower[0] <= 0.36 && 0.36 <= predicted.upper[0]);
//! assert_eq!(predicted.basis, Basis::Guaranteed);
//! # Ok::<(), optrec::Error>(())
//! ```
//!
//! This crate touches no files; `optrec-io` reads tables and stores models. Work runs on rayon's current thread pool.
//! Work that does not fit in memory unwinds, and [`memory::catching`] turns that into an error.

// Each module uses only those before it.
mod validate;

mod model;

mod describe;

mod learn;

pub mod grid;

mod certify;

mod export;

mod design;

mod study;

#[doc(hidden)]
pub mod format;

pub use certify::{Certificate, Inflated, Norm, Witnesses};
pub use describe::{Reading, Summary};
pub use design::{Amount, Forecast, HalfWidth, MOST_SUGGESTED, Request, Suggestion, Survey};

pub use learn::{Feature, Piece, Regions, SupportRow, SupportTable, Treatment, fit, fit_each, fit_with, support_table};
pub use model::{
    Asked, Basis, Heading, Interval, Model, Models, PerTarget, Predictions, Quantity, Query, QueryReader, Scorer,
    Scores, Trial, Verdict, Wanted,
};
#[doc(inline)]
pub use optrec_core::data::{
    Array, Cells, Column, DateOrder, Decimal, Domain, Frame, Functional, Holdout, Input, Kind, Layout, MOST_INPUTS,
    MOST_SIDES, MOST_SPLITS, Naming, Notation, Parts, Samples, Schema, Selection, Sites, Term, Unused, duration_text,
    far_end, find_column, parse_duration,
};
#[doc(inline)]
pub use optrec_core::spec::{
    Besov, Class, Generator, LeastSquares, Level, Loss, Matern, Member, Mix, Network, Noise, Outliers, Own, OwnClass,
    OwnFunction, OwnGenerator, Radius, Settings, Shape, Smoothness, Snapshots, Sobolev, Space, Terms, Transform, Trend,
    ValueRange,
};
#[doc(inline)]
pub use optrec_core::{Error, Monitor, Progress, Result, memory, text};
#[doc(inline)]
pub use optrec_prove::{penalty::Solve, variation::Exactness};
pub use study::{Learning, LearningStudy, Widths, WidthsStudy};
