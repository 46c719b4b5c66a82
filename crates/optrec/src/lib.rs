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
mod error;
mod monitor;
mod problem;
pub mod text;

mod numeric;

mod space;

mod bounds;

mod class;

mod model;

mod fit;

mod certify;
mod export;
mod inspect;

mod design;
mod study;

pub use bounds::{Basis, Interval};
pub use certify::{Certificate, Inflated, Norm, Witnesses};
pub use class::penalty::Solve;
pub use class::variation::Exactness;
pub use design::{Amount, Forecast, HalfWidth, MOST_SUGGESTED, Request, Suggestion, Survey};
pub use error::{Error, Result};
pub use fit::*;
pub use model::*;
pub use monitor::{Monitor, Progress};
pub use optrec_dense::memory;
pub use problem::*;
pub use study::{Learning, LearningStudy, Widths, WidthsStudy};
