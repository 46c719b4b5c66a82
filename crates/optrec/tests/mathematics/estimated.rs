//! Fits that are told little or nothing.

use std::ops::ControlFlow;

use optrec::{
    Basis, Class, Column, Error, Interval, Level, Matern, Monitor, Noise, Samples, Settings, Sites, Smoothness,
};

use crate::support::*;

fn survey(seed: u64, count: usize, noise: f64) -> (Sites, Vec<f64>, Random) {
    let mut random = Random::new(seed);
    let sites = random.sites(count, 2);
    (sites.clone(), random.scattered(&at(&sites, franke), noise), random)
}

#[test]
fn noise_is_found_and_bounds_are_calibrated_at_every_size() {
    for (count, most) in [(150, 0.04), (900, 0.018), (3000, 0.011)] {
        let (sites, values, mut random) = survey(count as u64, count, 0.05);
        let (model, queries) = (fit(&sites, &values, ""), random.sites(3000, 2));
        let scores = model.score(&queries, &random.scattered(&at(&queries, franke), 0.05)).unwrap();
        let Noise::Sd(Level::Number(noise)) = model.summary().noise else { panic!("no noise was found") };
        assert!(
            (0.04..0.06).contains(&noise) && (0.92..0.985).contains(&scores.coverage),
            "{count}: {noise}, {scores}"
        );
        assert!((model.summary().expected_error.unwrap() / scores.rmse - 1.0).abs() < 0.2);
        assert!(rmse(&model.values(&queries).unwrap(), &at(&queries, franke)) < most, "{count}");
        assert_eq!(
            [Interval::Measurement, Interval::Function].map(|kind| model.basis(kind)),
            [Basis::Calibrated, Basis::Uncalibrated]
        );
    }
}

#[test]
fn classes_with_no_variance_of_their_own_are_calibrated_too() {
    let (sites, values, mut random) = survey(1, 400, 0.05);
    let queries = random.sites(2000, 2);
    let fresh = random.scattered(&at(&queries, franke), 0.05);
    for flags in [
        "class lipschitz",
        "class sobolev:order=2,p=2",
        "class sobolev:order=1,p=3",
        "class besov:order=2.5,p=2,q=2 space wavelet:levels=3",
    ] {
        let model = fit(&sites, &values, flags);
        let (scores, far) =
            (model.score(&queries, &fresh).unwrap(), model.predict(&Sites::new(2, vec![4.0, -3.0]).unwrap()).unwrap());
        assert!(scores.rmse < 0.07 && (0.92..0.99).contains(&scores.coverage), "{flags}: {scores}");
        assert!(mean_width(&far) > 5.0 * scores.width, "{flags}");
    }
}

#[test]
fn smoothness_and_idle_inputs_are_recognised() {
    let (mut random, mut height) = (Random::new(2), 0.0);
    let walk = Vec::from_iter((0..300).map(|_| (height += random.normal(), height).1));
    assert!(matches!(
        fit(&ticks(300), &walk, "").summary().class,
        Class::Matern(Matern { nu: Some(Smoothness::Half), .. })
    ));
    let sites = random.sites(200, 3);
    let values = random.scattered(&at(&sites, franke), 0.01);
    let Class::Matern(Matern { lengths: Some(lengths), .. }) = fit(&sites, &values, "class matern").summary().class
    else {
        panic!("no lengths were found")
    };
    assert!(lengths[2] > 20.0 * lengths[0].max(lengths[1]), "{lengths:?}");
    assert!(fit(&sites, &values, "").summary().importance.unwrap()[2] < 1e-3);
}

#[test]
fn units_row_order_and_threads_change_nothing() {
    let (sites, values, mut random) = survey(3, 120, 0.02);
    let queries = random.sites(20, 2);
    let plain = fit(&sites, &values, "").predict(&queries).unwrap();
    let reversed = fit(&sites.select((0..120).rev()), &Vec::from_iter(values.iter().rev().copied()), "");
    assert_eq!(reversed.predict(&queries).unwrap(), plain);
    let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    assert!(rmse(&alone.install(|| fit(&sites, &values, "").predict(&queries)).unwrap().upper, &plain.upper) < 1e-8);
    let moved = |sites: &Sites| {
        Sites::new(2, Vec::from_iter(sites.iter().flat_map(|site| [1e9 + 1e3 * site[0], 1e-30 * site[1]]))).unwrap()
    };
    for unit in [1e-60, 1e60] {
        let scaled = fit(&moved(&sites), &Vec::from_iter(values.iter().map(|value| unit * (value + 100.0))), "");
        let upper =
            Vec::from_iter(scaled.predict(&moved(&queries)).unwrap().upper.iter().map(|upper| upper / unit - 100.0));
        assert!(rmse(&upper, &plain.upper) < 1e-6);
    }
}

#[test]
fn the_class_in_the_summary_fits_the_same_function() {
    let (sites, values, mut random) = survey(4, 200, 0.02);
    let (model, queries) = (fit(&sites, &values, ""), random.sites(50, 2));
    let again = fit(&sites, &values, &format!("class {} noise {}", model.summary().class, model.summary().noise));
    assert!(rmse(&again.values(&queries).unwrap(), &model.values(&queries).unwrap()) < 1e-3);
}

#[test]
fn slopes_are_those_of_the_value_in_every_space() {
    let (sites, values, _) = survey(5, 60, 0.0);
    let around =
        Sites::try_from(&[[0.37, 0.61], [0.370001, 0.61], [0.369999, 0.61], [0.37, 0.610001], [0.37, 0.609999]][..])
            .unwrap();
    for class in [
        "matern:nu=0.5",
        "matern:nu=1.5",
        "matern:nu=2.5",
        "matern:nu=3.5",
        "matern:nu=inf",
        "thin-plate",
        "lipschitz:exponent=0.7",
        "sobolev",
        "besov",
    ] {
        let model = fit(&sites, &values, &format!("class {class} noise none"));
        let (value, slopes) = (model.values(&around).unwrap(), model.gradients(&around).unwrap());
        assert!(rmse(&slopes[..2], &[(value[1] - value[2]) / 2e-6, (value[3] - value[4]) / 2e-6]) < 1e-4, "{class}");
        assert!(rmse(&model.values(&sites).unwrap(), &values) < 1e-6, "{class} does not interpolate");
    }
}

#[test]
fn repeated_measurements_are_averaged() {
    let sites = line(&Vec::from_iter((0..4000).map(|k| f64::from(k % 5))));
    let mut random = Random::new(6);
    let values = at(&sites, |x| x[0] / 5.0).into_iter().map(|chance| f64::from(random.uniform() < chance));
    let model = fit(&sites, &Vec::from_iter(values), "");
    assert!(rmse(&model.values(&line(&[1.0, 2.0, 4.0])).unwrap(), &[0.2, 0.4, 0.8]) < 0.03);
}

#[test]
fn a_loud_row_counts_for_little() {
    let (sites, mut values, mut levels) = (ticks(40), at(&ticks(40), |x| x[0]), vec![0.01; 40]);
    (values[20], levels[20]) = (5.0, 10.0);
    for noise in ["sd:error", "auto:error"] {
        let samples = Samples::named(
            vec!["x".into()],
            sites.clone(),
            Column::new("y", values.clone()),
            Some(Column::new("error", levels.clone())),
        );
        let model = optrec::fit(samples.unwrap(), &settings(&format!("noise {noise}"))).unwrap();
        assert!((model.values(&line(&[0.5])).unwrap()[0] - 0.5).abs() < 0.01, "{noise}");
    }
}

#[test]
fn the_least_of_data_give_honest_answers_in_every_class() {
    for class in ["auto", "thin-plate", "lipschitz", "sobolev", "sobolev:order=1,p=1", "besov"] {
        let flags = format!("class {class} domain 0:1");
        let one = fit(&line(&[0.5]), &[3.0], &flags).predict(&line(&[0.5, f64::NAN, 0.9])).unwrap();
        assert!((one.value[0] - 3.0).abs() < 1e-3 || class == "besov", "{class}: {one:?}");
        assert_eq!(one.value[1].is_nan(), class != "auto");
        assert!(one.upper[2] == f64::INFINITY && one.basis == Basis::Uncalibrated, "{class}");
        let level = fit(&ticks(30), &[7.25; 30], &flags).predict(&line(&[0.3])).unwrap();
        assert!((level.value[0] - 7.25).abs() < 1e-4 && mean_width(&level) < 0.1, "{class}: {level:?}");
    }
}

#[test]
fn a_monitor_can_stop_a_fit() {
    let (sites, values, _) = survey(7, 50, 0.1);
    let stop = |_| ControlFlow::Break(());
    assert_eq!(
        optrec::fit_with(Samples::new(sites, values).unwrap(), &Settings::default(), Monitor::new(&stop)),
        Err(Error::Cancelled)
    );
}

/// Along a line each row is all but given by its neighbours, which says nothing of the ground between the lines.
#[test]
fn bounds_are_checked_between_survey_lines() {
    let site = |k: usize| [(k % 100) as f64 / 99.0, (k / 100) as f64 / 11.0];
    let (sites, queries) =
        (optrec::Sites::new(2, Vec::from_iter((0..1200).flat_map(site))).unwrap(), Random::new(9).sites(500, 2));
    let model = fit(&sites, &at(&sites, franke), "class thin-plate noise none");
    let share = coverage(&model.predict(&queries).unwrap(), &at(&queries, franke));
    assert!(share > 0.85, "{share}");
}

/// No sum of kernels in floating point can rise by 0.1 within 10⁻⁹.
#[test]
fn exact_data_that_rounding_cannot_reach_stay_within_their_bounds() {
    let sites = line(&[ticks(300).coordinates(), &[0.7, 0.7 + 1e-9]].concat());
    let mut values = at(&sites, |x| x[0].sin());
    values[301] += 0.1;
    let model = fit(&sites, &values, "class thin-plate noise none");
    assert!((model.summary().largest_miss.unwrap() - 0.05).abs() < 0.005);
    assert_eq!(coverage(&model.predict(&sites).unwrap(), &values), 1.0);
}
