//! What holds of every kind of network, whether of the variation class or fitted by least squares.

use optrec::{Sites, Space};

use crate::support::*;

/// A trend takes few neurons, and the fine detail calls for more only at a far lower price.
#[test]
fn a_trend_does_not_hide_fine_detail() {
    let (mut random, truth) = (Random::new(7), |site: &[f64]| (40.0 * site[0]).sin() + 3.0 * site[0]);
    let sites = random.sites(200, 1);
    let values = random.scattered(&at(&sites, truth), 0.05);
    for flags in ["class variation", "class variation noise rms:0.05", "space sigmoid"] {
        assert!(
            rmse(&fit(&sites, &values, flags).values(&ticks(200)).unwrap(), &at(&ticks(200), truth)) < 0.07,
            "{flags}"
        );
    }
}

#[test]
fn noisy_ridges_of_many_inputs_are_learned_and_calibrated() {
    let (mut random, truth) =
        (Random::new(8), |x: &[f64]| (x[0] + x[1] - x[2] - 0.5).abs() + (3.0 * x[3] - 2.0 * x[4]).sin());
    let (sites, queries) = (random.sites(1000, 10), random.sites(1000, 10));
    let (values, fresh) = (random.scattered(&at(&sites, truth), 0.1), random.scattered(&at(&queries, truth), 0.1));
    for flags in ["class variation", "loss least-squares"] {
        let predicted = fit(&sites, &values, flags).predict(&queries).unwrap();
        let (error, covered) = (rmse(&predicted.value, &at(&queries, truth)), coverage(&predicted, &fresh));
        assert!(error < 0.06 && (0.92..0.985).contains(&covered), "{flags}: error {error}, coverage {covered}");
    }
}

/// This profile has no slope on average, so random directions in many inputs would miss it.
#[test]
fn an_even_profile_is_found_among_many_inputs() {
    let (mut random, truth) = (Random::new(16), |x: &[f64]| (1.5 * (x.iter().sum::<f64>() - 10.0)).cos() + x[0]);
    let (sites, queries) = (random.sites(3000, 20), random.sites(500, 20));
    let values = random.scattered(&at(&sites, truth), 0.1);
    for flags in ["class variation", "space sigmoid"] {
        let error = rmse(&fit(&sites, &values, flags).values(&queries).unwrap(), &at(&queries, truth));
        assert!(error < 0.15, "{flags}: {error}");
    }
}

#[test]
fn no_digit_depends_on_the_order_of_rows_or_on_the_threads() {
    let mut random = Random::new(13);
    let sites = random.sites(9000, 3);
    let values = random.scattered(&at(&sites, |site| (site[0] - site[2]).abs()), 0.3);
    let (backwards, reversed) = (sites.select((0..sites.len()).rev()), Vec::from_iter(values.iter().rev().copied()));
    for flags in ["class variation", "space sigmoid:width=3"] {
        let on = |threads: usize, sites: &Sites, values: &[f64]| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| fit(sites, values, flags).inner_weights())
        };
        assert_eq!(on(1, &sites, &values), on(3, &backwards, &reversed), "{flags}");
    }
}

#[test]
fn the_barest_tables_give_finite_fits() {
    let tables: [(usize, &[f64], &[f64]); 5] = [
        (1, &[2.0], &[5.0]),
        (1, &[2.0, 2.0, 2.0], &[5.0; 3]),
        (2, &[0.0, 1.0, 1.0, 1.0, 2.0, 1.0], &[5.0, 6.0, 5.0]),
        (3, &[0.0, 0.0, 0.0, 1.0, 2.0, 3.0], &[5.0, 6.0]),
        (1, &[0.0, 1.0, 2.0, 3.0], &[5.0; 4]),
    ];
    for (dimension, sites, values) in tables {
        let sites = Sites::new(dimension, sites.to_vec()).unwrap();
        for flags in [
            "class variation",
            "class variation noise none",
            "class variation noise none radius 1x",
            "class variation noise rms:0.1 radius 9",
            "class variation noise sd:0.1 radius 9",
            "class variation loss penalty:mu=0",
            "space relu:width=1 noise none",
            "space affine:width=3",
            "loss least-squares:bound=9,weights=9",
        ] {
            let predicted = fit(&sites, values, flags).predict(&sites).unwrap();
            assert!(
                rmse(&predicted.value, values) < 1.0 && coverage(&predicted, values) == 1.0,
                "{flags}: {predicted:?}"
            );
        }
    }
}

#[test]
fn settings_that_suit_no_network_say_why() {
    let sites = Random::new(15).sites(1001, 2);
    for (flags, cause) in [
        ("class variation space kernel", "but in relu"),
        ("class variation space sigmoid", "no class"),
        ("class lipschitz space relu", "variation"),
        ("space sigmoid loss penalty:mu=1", "no norm"),
        ("space spline loss least-squares", "penalty:mu=0"),
        ("loss least-squares radius 2x noise none", "no radius"),
        ("space sigmoid:width=751", "3004 parameters"),
    ] {
        let message = try_fit(&sites, &at(&sites, franke), flags).unwrap_err().to_string();
        assert!(message.contains(cause), "{flags}: {message}");
    }
    for spec in ["relu:width=0", "affine:generator=polynomial", "rbf:degree=3", "rbf:generator=polynomial,degree=16"] {
        assert!(spec.parse::<Space>().is_err(), "{spec}");
    }
}
