//! Maiorov's least-squares estimators, against their formulas and closed forms.

use optrec::{Basis, Error, Generator, Model, Network, Samples, Settings, Space, Terms};

use crate::support::*;

const SPACES: [&str; 8] = [
    "relu",
    "sigmoid",
    "affine:generator=gaussian",
    "affine:generator=rational",
    "affine:generator=logistic",
    "affine:generator=bump",
    "rbf:generator=gaussian",
    "rbf:generator=polynomial",
];

/// Each formula is written out here, from the parameters that the model gives.
fn by_formula(space: &str, model: &Model, site: &[f64]) -> f64 {
    let (constant, maps) = model.inner_weights().unwrap();
    let term = |map: &Vec<f64>| {
        let arm = |row: &[f64]| row.iter().zip(site.iter().chain([&1.0])).map(|(a, x)| a * x).sum::<f64>();
        let u = Vec::from_iter(map.chunks(site.len() + 1).map(arm));
        let square: f64 = u.iter().map(|u| u * u).sum();
        match space.rsplit('=').next().unwrap() {
            "relu" => u[0].max(0.0),
            "sigmoid" => 1.0 / (1.0 + (-u[0]).exp()),
            "gaussian" => (-square).exp(),
            "rational" => 1.0 / (1.0 + square),
            "logistic" => 1.0 / (1.0 + (square - 1.0).exp()),
            "bump" => (1.0 - square).max(0.0).powi(3),
            _ => square.powf(1.5),
        }
    };
    constant + maps.iter().zip(model.coefficients()).map(|(map, outer)| outer * term(map)).sum::<f64>()
}

fn with_width(space: &str, width: usize) -> String {
    format!("space {space}{}width={width} loss least-squares", if space.contains(':') { ',' } else { ':' })
}

#[test]
fn every_space_follows_its_formula_and_recovers_its_own_members() {
    let mut random = Random::new(9);
    let (sites, queries) = (random.sites(150, 2), random.sites(20, 2));
    for space in SPACES {
        let model = fit(&sites, &at(&sites, franke), &with_width(space, 1));
        let (truth, step) = (|site: &[f64]| by_formula(space, &model, site), 1e-6);
        assert!(rmse(&model.values(&queries).unwrap(), &at(&queries, truth)) < 1e-10, "{space}");
        let slope =
            |x: &[f64], [a, b]: [f64; 2]| (truth(&[x[0] + a, x[1] + b]) - truth(&[x[0] - a, x[1] - b])) / step / 2.0;
        let slopes =
            Vec::from_iter(queries.iter().flat_map(|site| [[step, 0.0], [0.0, step]].map(|by| slope(site, by))));
        assert!(rmse(&model.gradients(&queries).unwrap(), &slopes) < 1e-6, "{space}");
        let again = fit(&sites, &at(&sites, truth), &with_width(space, 1));
        assert!(rmse(&again.values(&queries).unwrap(), &at(&queries, truth)) < 1e-6, "{space}");
        assert_eq!(reloaded_one(&model).unwrap(), model);
    }
}

#[test]
fn every_space_learns_a_surface_at_the_width_that_it_chooses() {
    let mut random = Random::new(10);
    let (sites, queries) = (random.sites(400, 2), random.sites(400, 2));
    let values = random.scattered(&at(&sites, franke), 0.03);
    for space in SPACES {
        let model = fit(&sites, &values, &format!("space {space} loss least-squares"));
        let error = rmse(&model.values(&queries).unwrap(), &at(&queries, franke));
        assert!(error < 0.025 && model.summary().basis == Basis::Calibrated, "{space}: {error}");
    }
}

/// Squared distances span only the quadratics a·|x|² + b·x + c, at any width.
#[test]
fn an_even_polynomial_generator_gives_the_least_squares_polynomial() {
    let sites = line(&[-2.0, -1.0, 0.0, 1.0, 2.0]);
    let model = fit(&sites, &[0.0, 0.0, 35.0, 0.0, 0.0], "space rbf:generator=polynomial,degree=2,width=4");
    assert!(rmse(&model.values(&sites).unwrap(), &[-3.0, 12.0, 17.0, 12.0, -3.0]) < 0.05);
}

#[test]
fn a_stated_smoothness_sets_the_width() {
    let mut random = Random::new(11);
    for (dimension, count, smoothness, width) in [(1, 243, 2, 3), (1, 216, 1, 6), (2, 216, 2, 6)] {
        let sites = random.sites(count, dimension);
        let values = random.scattered(&at(&sites, |site| site[0]), 0.1);
        let model = fit(&sites, &values, &format!("loss least-squares:smoothness={smoothness}"));
        assert_eq!(model.summary().space.to_string(), format!("sigmoid:width={width}"));
    }
}

#[test]
fn the_bounds_on_values_and_on_parameters_hold() {
    let sites = line(&Vec::from_iter((0..100).map(|k| f64::from(k) / 49.5 - 1.0)));
    let values = at(&sites, |site| 2.0 * site[0]);
    // Cutting off the unbounded fit would give the same values, but with a network that goes far past the bound.
    let model = fit(&sites, &values, "space sigmoid:width=4 loss least-squares:bound=1");
    assert!(rmse(&model.values(&sites).unwrap(), &at(&sites, |site| (2.0 * site[0]).clamp(-1.0, 1.0))) < 0.04);
    assert!(sites.iter().all(|site| by_formula("sigmoid", &model, site).abs() < 1.02));
    assert!(model.values(&line(&[-1e9, 0.77, 1e9])).unwrap().iter().all(|value| value.abs() <= 1.0));

    // The steepest sigmoid that K allows is the best for a step.
    let steps = at(&sites, |site| 10.0 * site[0].signum());
    let model = fit(&sites, &steps, "space sigmoid:width=1 loss least-squares:weights=3 domain -1:1");
    let (outer, inner) = (model.coefficients()[0], &model.inner_weights().unwrap().1[0]);
    assert!(
        (3.0 - 1e-9..=3.0).contains(&outer.abs()) && inner[0].abs() == 3.0 && inner[1].abs() < 1e-2,
        "{outer} {inner:?}"
    );
}

#[test]
fn a_generator_in_code_is_trained_but_not_saved() {
    let sites = Random::new(12).sites(80, 2);
    let values = at(&sites, |x| 1.0 / (2.0 * x[0] - x[1]).cosh() / (x[1] - 0.5).cosh());
    let with = |generator: Generator| {
        let space = Some(Space::Network(Network { terms: Terms::Affine(generator), width: Some(1) }));
        optrec::fit(Samples::new(sites.clone(), values.clone()).unwrap(), &Settings { space, ..Settings::default() })
    };
    let model = with(Generator::own(|u, gradient| {
        let value = 1.0 / u[0].cosh() / u[1].cosh();
        gradient.iter_mut().zip(u).for_each(|(slope, u)| *slope = -value * u.tanh());
        value
    }));
    assert!(rmse(&model.as_ref().unwrap().values(&sites).unwrap(), &values) < 1e-8);
    assert!(reloaded_one(&model.unwrap()).unwrap_err().to_string().contains("cannot be saved"));
    assert!(with(Generator::own(|_, _| f64::NAN)).unwrap_err().to_string().contains("not finite"));
    assert!(matches!(with(Generator::Polynomial { degree: 3 }), Err(Error::Setting(_))));
}
