//! More examples. The programs in the crate's `examples` folder are longer ones.
//!
//! # A table with a category
//!
//! A [`Frame`](crate::Frame) holds named columns. A query is read as the data were.
//!
//! ```
//! use optrec::{Cells, Frame, Monitor, Notation, Selection, Settings, Wanted};
//!
//! let text = |cells: &[&str]| Cells::Text(cells.iter().map(|&cell| cell.into()).collect());
//! let columns = [
//!     ("soil".into(), text(&["clay", "sand", "clay", "sand"])),
//!     ("yield".into(), Cells::Numbers(vec![2.0, 5.0, 2.0, 5.0].into())),
//! ];
//! let samples = Frame::new(columns, Notation::default())?.samples(&Selection::default())?;
//! let models = optrec::fit_each(samples, &Settings::default(), Monitor::default())?;
//!
//! let asked = models.read(&Frame::new([("soil".into(), text(&["sand"]))], Notation::default())?)?;
//! assert!((models.results(&asked, Wanted::default(), Monitor::default())?[0][0] - 5.0).abs() < 0.1);
//! # Ok::<(), optrec::Error>(())
//! ```
//!
//! # Means and slopes
//!
//! Each datum and each query may be any [`Functional`](crate::Functional).
//!
//! ```
//! use optrec::{Functional, Samples, Settings, Sites};
//!
//! // The means of x² over ten cells, and the difference that its slope makes between the ends.
//! let ends = |k: i32| [f64::from(k) / 10.0, f64::from(k + 1) / 10.0];
//! let cells = Vec::from_iter((0..10).map(ends).map(|[a, b]| Functional::mean(&[a], &[b])));
//! let means = Vec::from_iter((0..10).map(ends).map(|[a, b]| (a * a + a * b + b * b) / 3.0));
//! let model = optrec::fit(Samples::new(Sites::of(cells)?, means)?, &Settings::default())?;
//!
//! let asked = Sites::of([Functional::slope(&[0.8], 0) - Functional::slope(&[0.3], 0)])?;
//! assert!((model.values(&asked)?[0] - 1.0).abs() < 1e-2);
//! # Ok::<(), optrec::Error>(())
//! ```
//!
//! # A network with one's own activation
//!
//! [`Generator::own`](crate::Generator::own) takes the function and its gradient.
//!
//! ```
//! use optrec::{Generator, Network, Samples, Settings, Sites, Space, Terms};
//!
//! let wave = Generator::own(|u, gradient| {
//!     gradient[0] = u[0].cos();
//!     u[0].sin()
//! });
//! let space = Space::Network(Network { terms: Terms::Affine(wave), width: Some(1) });
//! let x: Vec<f64> = (0..40).map(|i| f64::from(i) / 10.0).collect();
//! let y: Vec<f64> = x.iter().map(|x| 3.0 * (2.0 * x + 1.0).sin()).collect();
//! let model = optrec::fit(Samples::new(Sites::new(1, x)?, y)?, &Settings { space: Some(space), ..Settings::default() })?;
//!
//! assert!((model.values(&Sites::new(1, vec![10.0])?)?[0] - 3.0 * 21_f64.sin()).abs() < 1e-6);
//! # Ok::<(), optrec::Error>(())
//! ```
