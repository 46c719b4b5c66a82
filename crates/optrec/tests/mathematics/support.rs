//! Seeded data, and short ways to fit it.

use optrec::{Cells, Frame, Functional, Kind, Model, Models, Notation, Predictions, Result, Samples, Settings, Sites};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

pub struct Random(ChaCha8Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    /// Uniform in the unit cube.
    pub fn sites(&mut self, count: usize, dimension: usize) -> Sites {
        Sites::new(dimension, Vec::from_iter((0..count * dimension).map(|_| self.uniform()))).unwrap()
    }

    /// Values with errors on the very edge of `max:level` and of `rms:level`.
    pub fn on_edge(&mut self, values: &[f64], level: f64) -> Vec<f64> {
        values.iter().map(|value| value + (1.0 - 1e-9) * level * self.normal().signum()).collect()
    }

    pub fn scattered(&mut self, values: &[f64], deviation: f64) -> Vec<f64> {
        values.iter().map(|value| value + deviation * self.normal()).collect()
    }
}

pub fn line(points: &[f64]) -> Sites {
    Sites::new(1, points.to_vec()).unwrap()
}

/// The centres of equal cells of the unit interval.
pub fn ticks(count: usize) -> Sites {
    line(&Vec::from_iter((0..count).map(|k| (k as f64 + 0.5) / count as f64)))
}

pub fn at(sites: &Sites, function: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    sites.iter().map(function).collect()
}

/// What some sites measure of a smooth function, by Simpson's rule and central differences.
pub fn measured(sites: &Sites, function: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    const PARTS: usize = 64;
    let weight = |k: usize| if k.is_multiple_of(PARTS) { 1.0 } else { [2.0, 4.0][k % 2] } / (3 * PARTS) as f64;
    let of_term = |term: &optrec::Term| {
        let (from, to) = (&term.from, &term.to);
        let at = |node: &dyn Fn(usize) -> usize| {
            function(&Vec::from_iter(
                (0..from.len()).map(|a| from[a] + (to[a] - from[a]) * node(a) as f64 / PARTS as f64),
            ))
        };
        match term.kind {
            Kind::Value => function(from),
            Kind::Slope(axis) => {
                let moved = |step: f64| Vec::from_iter((0..from.len()).map(|a| from[a] + step * f64::from(a == axis)));
                (function(&moved(1e-6)) - function(&moved(-1e-6))) / 2e-6
            }
            Kind::Line => (0..=PARTS).map(|k| weight(k) * at(&|_| k)).sum(),
            Kind::Mean => (0..(PARTS + 1).pow(from.len() as u32))
                .map(|index| {
                    let node = |axis: usize| index / (PARTS + 1).pow(axis as u32) % (PARTS + 1);
                    (0..from.len()).map(|axis| weight(node(axis))).product::<f64>() * at(&node)
                })
                .sum(),
        }
    };
    sites.functionals().map(|one| one.terms().iter().map(|term| term.weight * of_term(term)).sum()).collect()
}

/// A table of functions of the one input `x1`.
pub fn functions(mesh: &[f64], columns: &[Vec<f64>]) -> Frame {
    let named = columns.iter().enumerate().map(|(k, column)| (format!("f{k}"), column.clone()));
    let all = [("x1".into(), mesh.to_vec())].into_iter().chain(named);
    Frame::new(all.map(|(name, column)| (name, Cells::Numbers(column.into()))), Notation::default()).unwrap()
}

/// Settings from flags as the command takes them, less the dashes: "class lipschitz radius 2". A convex function is
/// "bend up".
pub fn settings(flags: &str) -> Settings {
    let mut settings = Settings::default();
    for pair in Vec::from_iter(flags.split_whitespace()).chunks(2) {
        match pair[0] {
            "class" => settings.class = pair[1].parse().unwrap(),
            "radius" => settings.radius = Some(pair[1].parse().unwrap()),
            "noise" => settings.noise = pair[1].parse().unwrap(),
            "domain" => settings.domain = Some(pair[1].parse().unwrap()),
            "space" => settings.space = Some(pair[1].parse().unwrap()),
            "loss" => settings.loss = Some(pair[1].parse().unwrap()),
            "outliers" => settings.outliers = Some(pair[1].parse().unwrap()),
            "transform" => settings.transform = Some(pair[1].parse().unwrap()),
            "range" => settings.shape.range = Some(pair[1].parse().unwrap()),
            "increasing" => settings.shape.increasing.push(pair[1].into()),
            "decreasing" => settings.shape.decreasing.push(pair[1].into()),
            "bend" => (settings.shape.convex, settings.shape.concave) = (pair[1] == "up", pair[1] == "down"),
            flag => panic!("no flag {flag}"),
        }
    }
    settings
}

pub fn try_fit(sites: &Sites, values: &[f64], flags: &str) -> Result<Model> {
    optrec::fit(Samples::new(sites.clone(), values.to_vec())?, &settings(flags))
}

pub fn fit(sites: &Sites, values: &[f64], flags: &str) -> Model {
    try_fit(sites, values, flags).unwrap_or_else(|error| panic!("{flags}: {error}"))
}

/// The same models, by way of a model file.
pub fn reloaded(models: &Models) -> optrec_io::Result<Models> {
    let mut file = Vec::new();
    optrec_io::write_model(models, &mut file)?;
    optrec_io::read_model(std::io::Cursor::new(file))
}

pub fn reloaded_one(model: &Model) -> optrec_io::Result<Model> {
    Ok(reloaded(&vec![model.clone()].try_into()?)?[0].clone())
}

pub fn rmse(a: &[f64], b: &[f64]) -> f64 {
    (a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / a.len() as f64).sqrt()
}

/// The share of the values that lie between their bounds.
pub fn coverage(predicted: &Predictions, values: &[f64]) -> f64 {
    let inside = (0..values.len()).filter(|&i| predicted.lower[i] <= values[i] && values[i] <= predicted.upper[i]);
    inside.count() as f64 / values.len() as f64
}

pub fn mean_width(predicted: &Predictions) -> f64 {
    predicted.upper.iter().zip(&predicted.lower).map(|(upper, lower)| upper - lower).sum::<f64>()
        / predicted.upper.len() as f64
}

/// The bounds are finite, and hold the truth and, to the solver's tolerance, the fit.
#[track_caller]
pub fn assert_holds(predicted: &Predictions, truth: &[f64], what: &str) {
    assert!(mean_width(predicted).is_finite(), "{what}: infinite bounds");
    assert_eq!(coverage(predicted, truth), 1.0, "{what}: the truth escapes");
    for (i, value) in predicted.value.iter().enumerate() {
        assert!(
            predicted.lower[i] - 1e-6 <= *value && *value <= predicted.upper[i] + 1e-6,
            "{what}: the value is outside"
        );
    }
}

/// The bounds at one site lie just outside the exact ones.
#[track_caller]
pub fn assert_exact(model: &Model, site: &[f64], ends: [f64; 2], tolerance: f64) {
    assert_range(model, Functional::value(site), ends, tolerance);
}

/// The same for any measurement.
#[track_caller]
pub fn assert_range(model: &Model, asked: Functional, [lower, upper]: [f64; 2], tolerance: f64) {
    let found = model.predict(&Sites::of([asked]).unwrap()).unwrap();
    let margins = [lower - found.lower[0], found.upper[0] - upper];
    assert!(margins.iter().all(|margin| (-1e-14..tolerance).contains(margin)), "{found:?} is not {lower}..{upper}");
}

/// Franke's test surface on the unit square.
pub fn franke(site: &[f64]) -> f64 {
    let (u, v) = (9.0 * site[0], 9.0 * site[1]);
    0.75 * (-((u - 2.0).powi(2) + (v - 2.0).powi(2)) / 4.0).exp()
        + 0.75 * (-(u + 1.0).powi(2) / 49.0 - (v + 1.0) / 10.0).exp()
        + 0.5 * (-((u - 7.0).powi(2) + (v - 3.0).powi(2)) / 4.0).exp()
        - 0.2 * (-(u - 4.0).powi(2) - (v - 7.0).powi(2)).exp()
}
