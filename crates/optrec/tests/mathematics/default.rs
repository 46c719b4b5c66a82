//! The default fit, on data whose truth is known.

use std::f64::consts::TAU;

use optrec::{Array, Class, Holdout, Model, Samples, Settings, Sites, Transform};

use crate::support::*;

pub fn error(model: &Model, sites: &Sites, truth: impl Fn(&[f64]) -> f64) -> f64 {
    rmse(&model.values(sites).unwrap(), &at(sites, truth))
}

/// Its class and noise, typed again, give the same values and bounds.
pub fn assert_refits(model: &Model, sites: &Sites) {
    let summary = model.summary();
    let again =
        optrec::fit(model.samples().clone(), &settings(&format!("class {} noise {}", summary.class, summary.noise)));
    let [own, other] = [model, &again.unwrap()].map(|model| model.predict(sites).unwrap());
    let gap = rmse(&own.value, &other.value) + rmse(&own.lower, &other.lower) + rmse(&own.upper, &other.upper);
    assert!(gap < 1e-6 * mean_width(&own), "{gap}: {}", summary.class);
}

#[test]
fn structure_that_one_kernel_misses_is_found_and_can_be_stated_again() {
    type Truth = fn(&[f64]) -> f64;
    let cases: [(usize, &str, Truth); 4] = [
        (1, "a cycle of 0.02", |x| 3.0 * x[0] * x[0] + (TAU * x[0] / 0.02).sin().powi(3) - 1.0),
        (2, "rotated axes", |x| (25.0 * (x[0] + x[1])).sin()),
        (2, "fastest at low x1", |x| (2.0 * (x[0] + 0.004).ln()).sin() * (1.0 + x[1])),
        (5, "effects of single inputs", |x| x.iter().map(|x| (7.0 * x).sin()).sum()),
    ];
    let mut covered = 0.0;
    for (seed, (dimension, words, truth)) in (0..).zip(cases) {
        let mut random = Random::new(seed);
        let (sites, asked) = (random.sites(160, dimension), random.sites(500, dimension));
        let values = random.scattered(&at(&sites, truth), 0.02);
        let (model, plain) = (fit(&sites, &values, ""), fit(&sites, &values, "class matern"));
        let said = format!("{:#}", model.summary());
        assert!(said.contains(words), "{said}");
        assert!(error(&model, &asked, truth) < 0.7 * error(&plain, &asked, truth), "{words}");
        covered += coverage(&model.predict(&asked).unwrap(), &random.scattered(&at(&asked, truth), 0.02)) / 4.0;
        assert_refits(&model, &asked);
    }
    assert!((0.92..0.99).contains(&covered), "{covered}");
}

#[test]
fn inputs_are_ranked_by_their_total_indices() {
    let mut random = Random::new(5);
    let sites = random.sites(100, 3);
    let values = random.scattered(&at(&sites, |x| x[0] - 2.0 * x[2]), 0.01);
    let shares = fit(&sites, &values, "").summary().importance.unwrap();
    assert!(shares.iter().zip([0.2, 0.0, 0.8]).all(|(share, exact)| (share - exact).abs() < 0.06), "{shares:?}");
}

#[test]
fn bounds_follow_noise_that_varies() {
    let mut random = Random::new(6);
    let mut measure = |sites: &Sites| {
        Vec::from_iter(sites.iter().map(|x| (6.0 * x[0]).sin() + (0.01 + 0.3 * x[0] * x[0]) * random.normal()))
    };
    let model = fit(&ticks(600), &measure(&ticks(600)), "");
    for third in [0.0, 1.0, 2.0] {
        let asked = line(&Vec::from_iter(ticks(2000).coordinates().iter().map(|x| (x + third) / 3.0)));
        let covered = coverage(&model.predict(&asked).unwrap(), &measure(&asked));
        assert!((0.91..0.99).contains(&covered), "{covered}");
    }
    assert!(model.summary().is_uneven);
    assert_refits(&model, &ticks(50));
}

/// With errors e^(0.6·Z), the mean is e^0.18 times the median, and the bounds e^±1.176 times it.
#[test]
fn a_lognormal_target_has_skewed_bounds_about_its_mean() {
    let (mut random, sites, asked) = (Random::new(7), ticks(700), ticks(40));
    let median = |x: &[f64]| (1.5 * (5.0 * x[0]).sin()).exp();
    let values = Vec::from_iter(at(&sites, median).iter().map(|median| median * (0.6 * random.normal()).exp()));
    let model = fit(&sites, &values, "");
    let (found, medians) = (model.predict(&asked).unwrap(), at(&asked, median));
    let offset = |ends: &[f64]| ends.iter().zip(&medians).map(|(end, median)| (end / median).ln() / 40.0).sum::<f64>();
    let offsets = [&found.lower, &found.value, &found.upper].map(|ends| offset(ends));
    assert!(offsets.iter().zip([-1.176, 0.18, 1.176]).all(|(own, exact)| (own - exact).abs() < 0.12), "{offsets:?}");
    assert!(model.summary().transform == Transform::Log && model.summary().outliers.is_empty());
    assert_refits(&model, &asked);

    let slopes = model.gradients(&asked).unwrap();
    let [before, after] = [-1e-6, 1e-6].map(|step| model.values(&line(&at(&asked, |x| x[0] + step))).unwrap());
    assert!((0..40).all(|k| ((after[k] - before[k]) / 2e-6 - slopes[k]).abs() < 1e-3));
    assert_eq!(fit(&sites, &values, "transform none").summary().transform, Transform::None);
}

/// It rains with the chance x, and then an amount whose mean is 10·x.
#[test]
fn the_mean_of_a_target_with_many_zeros_is_kept_where_it_is_dry() {
    let (mut random, sites) = (Random::new(14), ticks(1500));
    let chance = |x: &[f64]| (2.0 * x[0] - 1.0).max(0.0);
    let values = Vec::from_iter(
        at(&sites, chance).iter().map(|&x| if random.uniform() < x { -10.0 * x * random.uniform().ln() } else { 0.0 }),
    );
    let found = fit(&sites, &values, "transform sqrt").values(&line(&[0.2, 0.9])).unwrap();
    assert!(found[0] < 0.15 && (found[1] - 6.4).abs() < 1.3, "{found:?}");
}

#[test]
fn a_transform_of_few_rows_can_be_stated_again_however_they_scatter() {
    let (mut random, sites) = (Random::new(15), line(&Vec::from_iter((0..22).map(|k| f64::from(k / 2)))));
    let values = Vec::from_iter(sites.iter().map(|x| (x[0] / 2.0 + random.normal()).exp()));
    assert_refits(&fit(&sites, &values, "transform log"), &line(&[0.5, 7.0]));
}

#[test]
fn groups_are_calibrated_for_as_new_ones() {
    let mut random = Random::new(11);
    let mut wells = |count: usize| {
        let (mut coordinates, mut values) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let (x, offset) = (random.uniform(), 0.2 * random.normal());
            for own in [0; 6].map(|_| x + 0.002 * random.normal()) {
                coordinates.push(own);
                values.push((4.0 * own).sin() + offset + 0.01 * random.normal());
            }
        }
        (line(&coordinates), values)
    };
    let ((sites, values), (asked, fresh)) = (wells(40), wells(300));
    let codes = Array::from_iter((0..240_u8).map(|row| f64::from(row / 6)));
    let samples = Samples::new(sites.clone(), values.clone())
        .unwrap()
        .judged_on(&Holdout::Groups { columns: Vec::new(), codes })
        .unwrap();
    let [model, stated] =
        ["", "class matern:nu=2.5"].map(|flags| optrec::fit(samples.clone(), &settings(flags)).unwrap());
    let (blind, truth) = (fit(&sites, &values, ""), |x: &[f64]| (4.0 * x[0]).sin());
    assert!([&model, &stated].iter().all(|model| coverage(&model.predict(&asked).unwrap(), &fresh) > 0.9));
    assert!(error(&model, &asked, truth) < 0.6 * error(&blind, &asked, truth));
    let [flattered, expected] = [&blind, &model].map(|model| model.summary().expected_error.unwrap());
    assert!(flattered < 0.8 * expected && (0.13..0.27).contains(&expected), "{flattered} {expected}");
    let refusal = optrec::fit(samples, &settings("class lipschitz radius 1e5 noise max:1")).unwrap_err();
    assert!(refusal.to_string().contains("take no group"), "{refusal}");
}

#[test]
fn a_forecast_carries_on_the_trend_and_the_cycle_with_bounds_that_widen() {
    let (mut random, truth) = (Random::new(12), |x: &[f64]| 0.02 * x[0] + (TAU * x[0] / 12.0).sin() - 2.0);
    let [past, future] = [0..200, 200..240].map(|times| line(&Vec::from_iter(times.map(f64::from))));
    let holdout = Holdout::Forecast { column: "x1".into(), times: past.coordinates().to_vec().into() };
    let samples =
        Samples::new(past.clone(), random.scattered(&at(&past, truth), 0.1)).unwrap().judged_on(&holdout).unwrap();
    let model = optrec::fit(samples, &Settings::default()).unwrap();
    assert!(error(&model, &future, truth) < 0.1);
    assert!(coverage(&model.predict(&future).unwrap(), &random.scattered(&at(&future, truth), 0.1)) > 0.9);
    let [near, far] = [201.0, 2000.0].map(|time| mean_width(&model.predict(&line(&[time])).unwrap()));
    assert!(near < 1.0 && far > 1.5 * near, "{near} {far}");
}

#[test]
fn a_shape_admits_only_one_plain_kernel() {
    let (mut random, sites) = (Random::new(13), ticks(80));
    let values = random.scattered(&at(&sites, |x| (x[0] + 0.003).ln()), 0.02);
    let (free, shaped) = (fit(&sites, &values, ""), fit(&sites, &values, "increasing x1"));
    assert!(matches!(free.summary().class, Class::Mix(_)) && shaped.values(&ticks(999)).unwrap().is_sorted());
    let refusal = try_fit(&sites, &values, &format!("class {} increasing x1", free.summary().class)).unwrap_err();
    assert!(refusal.to_string().contains("under a shape"), "{refusal}");
}

#[test]
fn choices_that_cannot_be_kept_are_refused() {
    let (sites, values) = (ticks(4), [1.0, 2.0, 0.0, 3.0]);
    for (flags, words) in [
        ("transform log", "row 3, column \"y\": 0 has no logarithm"),
        ("transform sqrt class matern", "takes no transform"),
        ("transform sqrt noise sd:1", "own units"),
        ("transform sqrt bend up", "own units"),
        ("outliers downweight noise none", "no row is an outlier"),
        ("class mix+process:amplitude=1+radial:nu=0.5,length=1/2", "every coordinate of 1 input"),
        ("class mix+process:amplitude=1+radial:nu=0.5,length=1 radius 2x noise none", "no norm"),
    ] {
        let refusal = try_fit(&sites, &values, flags).unwrap_err().to_string();
        assert!(refusal.contains(words), "{flags}: {refusal}");
    }
}

#[test]
fn a_map_is_as_good_whichever_way_north_is() {
    let mut random = Random::new(16);
    let truth = |x: &[f64]| (30.0 * x[1] + 2.0 * x[0]).sin() + (17.0 * x[1] - x[0]).cos();
    let turned =
        |sites: &Sites| Sites::new(2, Vec::from_iter(sites.iter().flat_map(|x| [x[0] + x[1], x[0] - x[1]]))).unwrap();
    let (sites, asked) = (random.sites(6000, 2), random.sites(500, 2));
    let values = random.scattered(&at(&sites, truth), 0.05);
    let oblique = rmse(&fit(&turned(&sites), &values, "").values(&turned(&asked)).unwrap(), &at(&asked, truth));
    let upright = error(&fit(&sites, &values, ""), &asked, truth);
    assert!(oblique < 1.25 * upright, "{oblique} {upright}");
}

#[test]
fn counts_are_never_negative_and_shares_never_exceed_one() {
    let mut random = Random::new(17);
    let (sites, asked) = (random.sites(300, 2), random.sites(500, 2));
    let events = Vec::from_iter(sites.iter().map(|x| f64::from(random.uniform() < 2.0 * x[0] - 0.5)));
    let counts = Vec::from_iter(events.iter().map(|event| event * (3.0 * random.uniform()).ceil()));
    for (values, most) in [(events, 1.0), (counts, f64::INFINITY)] {
        let found = fit(&sites, &values, "").predict(&asked).unwrap();
        assert!([found.lower, found.value, found.upper].concat().iter().all(|number| (0.0..=most).contains(number)));
    }
    let falling = random.scattered(&at(&ticks(60), |x| 3.0 - 2.5 * x[0]), 0.01);
    assert!(fit(&ticks(60), &falling, "").values(&line(&[1.35])).unwrap()[0] < 0.0);
}

#[test]
fn a_log_scale_returns_to_the_mean_far_from_the_data() {
    let (mut random, sites) = (Random::new(18), ticks(80));
    let values = Vec::from_iter(sites.iter().map(|x| (3.0 * x[0] + 0.2 * random.normal()).exp()));
    let (model, mean) = (fit(&sites, &values, "transform log"), values.iter().sum::<f64>() / 80.0);
    let far = model.predict(&line(&[30.0])).unwrap();
    assert!((far.value[0] - mean).abs() < 1e-9 && far.upper[0] < 15.0 * mean, "{far:?}");
    let between = model.predict(&line(&[1.5, 2.0, 3.0])).unwrap();
    assert!(between.upper.iter().zip(&between.value).all(|(upper, value)| *upper < 15.0 * value.max(mean)));
    let slope = model.gradients(&line(&[1.8])).unwrap()[0];
    let ends = model.values(&line(&[1.8 - 1e-6, 1.8 + 1e-6])).unwrap();
    assert!(((ends[1] - ends[0]) / 2e-6 / slope - 1.0).abs() < 1e-4);
}
