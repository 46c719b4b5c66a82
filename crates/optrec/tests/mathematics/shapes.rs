//! Known shapes: what they do to the bounds, and that the fit has them between the data.

use optrec::{Model, Monitor, Norm, Sites};

use crate::support::*;

#[test]
fn a_shape_cuts_the_cones_of_a_lipschitz_ball() {
    let with = |values: [f64; 2], shape: &str| {
        fit(&line(&[0.0, 1.0]), &values, &format!("class lipschitz radius 1 noise none {shape}"))
    };
    assert_exact(&with([0.0, 0.5], ""), &[0.25], [-0.25, 0.25], 1e-9);
    assert_exact(&with([0.0, 0.5], "increasing x1"), &[0.25], [0.0, 0.25], 1e-9);
    assert_exact(&with([0.0, 0.5], "increasing x1"), &[0.75], [0.25, 0.5], 1e-9);
    assert_exact(&with([0.5, 0.0], "decreasing x1"), &[0.75], [0.0, 0.25], 1e-9);
    assert_exact(&with([0.0, 0.5], "range -0.1:0.6"), &[0.25], [-0.1, 0.25], 1e-9);
    assert_exact(&with([0.0, 0.5], "range -0.1:0.6"), &[0.75], [0.25, 0.6], 1e-9);
}

/// A convex function lies under the chord of a gap, and over the chords of the gaps on either side.
#[test]
fn curvature_holds_a_function_between_its_chords() {
    for (bend, sign) in [("up", 1.0), ("down", -1.0)] {
        let flags = format!("class lipschitz radius 5 noise none bend {bend}");
        let model = fit(&line(&[0.0, 1.0, 2.0, 3.0]), &[sign, 0.0, 0.0, sign], &flags);
        assert_exact(&model, &[1.5], if sign > 0.0 { [-0.5, 0.0] } else { [0.0, 0.5] }, 1e-5);
    }
}

/// Rising data leave only the box between them, whose half-height the two witnesses attain.
#[test]
fn a_certificate_knows_the_shape() {
    let model = fit(&line(&[0.0, 1.0]), &[0.0, 0.5], "class lipschitz radius 4 noise none increasing x1");
    let [low, high] = model.certify(Norm::SUP, &[], Monitor::default()).unwrap().optimal_error;
    assert!(0.249 < low && low <= 0.25 && (0.25..0.251).contains(&high), "{low}..{high}");
    for witness in model.witnesses(Norm::SUP, Monitor::default()).unwrap().values(&ticks(100)).unwrap() {
        assert!(witness.is_sorted());
    }
}

/// The fit along random segments of the domain, which rise in the first input only if `is_axial`.
fn along_segments(model: &Model, dimension: usize, is_axial: bool) -> Vec<Vec<f64>> {
    let mut random = Random::new(9);
    let segment = |_| {
        let ends = random.sites(2, dimension);
        let point = |k: i32| {
            let t = f64::from(k) / 300.0;
            let ends = ends.get(0).iter().zip(ends.get(1)).enumerate();
            ends.map(move |(axis, (&a, b))| if is_axial { [t, a][axis.min(1)] } else { a + t * (b - a) })
        };
        model.values(&Sites::new(dimension, Vec::from_iter((0..=300).flat_map(point))).unwrap()).unwrap()
    };
    (0..5).map(segment).collect()
}

/// What holds of three values in a row.
type Inequality = fn(&[f64]) -> bool;

/// The truth is flat in part, so a free fit to noisy data breaks each shape.
#[test]
fn with_no_radius_the_fit_has_the_shape_between_the_data() {
    let truth = |x: &[f64]| (x.iter().sum::<f64>() / x.len() as f64 - 0.5).max(0.0).powi(2) * 4.0;
    for (class, dimension) in [("auto", 1), ("auto", 2), ("lipschitz", 1), ("sobolev:order=1,p=2", 1)] {
        let mut random = Random::new(4);
        let (sites, queries) = (random.sites(50, dimension), random.sites(200, dimension));
        let values = random.scattered(&at(&sites, truth), 0.05);
        let error = |model: &Model| rmse(&model.values(&queries).unwrap(), &at(&queries, truth));
        let with = |shape: &str| fit(&sites, &values, &format!("class {class} domain 0:1 {shape}"));
        let holds: [(&str, Inequality); 3] = [
            ("range 0:", |y| y[0] >= 0.0),
            ("increasing x1", |y| y[1] >= y[0] - 1e-12),
            ("bend up", |y| y[0] + y[2] >= 2.0 * y[1] - 1e-12),
        ];
        let free = with("");
        for (shape, holds) in holds {
            let has_it = |model: &Model| {
                along_segments(model, dimension, shape != "bend up").iter().all(|values| values.windows(3).all(holds))
            };
            let shaped = with(shape);
            assert!(has_it(&shaped) && !has_it(&free), "{class}, {dimension}, {shape}");
            assert!(error(&shaped) < 1.25 * error(&free), "{class}, {shape}: {} for {}", error(&shaped), error(&free));
        }
    }
}

/// On a line the thin-plate norm of x² on [0, 1], continued straight, is 2.
#[test]
fn a_shape_narrows_the_bounds_of_any_class_and_they_still_hold() {
    let (sites, queries, square) = (line(&[0.0, 0.3, 0.6, 1.0]), ticks(20), |x: &[f64]| x[0] * x[0]);
    let with = |shape: &str| {
        let flags = format!("class thin-plate radius 20 noise none {shape}");
        fit(&sites, &at(&sites, square), &flags).predict(&queries).unwrap()
    };
    for shape in ["range 0:1", "increasing x1", "bend up"] {
        assert_holds(&with(shape), &at(&queries, square), shape);
        assert!(mean_width(&with(shape)) < 0.9 * mean_width(&with("")), "{shape}");
    }
}

#[test]
fn data_against_the_shape_are_refused() {
    for shape in ["range 0:0.9", "increasing x1", "decreasing x1", "bend up"] {
        let error = try_fit(&line(&[0.0, 1.0, 2.0]), &[0.0, 1.0, 0.0], &format!("noise max:0.01 {shape}")).unwrap_err();
        assert!(error.to_string().contains("row") && error.to_string().contains("noise"), "{shape}: {error}");
    }
}

/// The best rising function for data that fall from 1 to 0 is ½, which misses them by 1/√12.
#[test]
fn the_error_to_expect_is_that_of_the_shaped_fit() {
    let sites = ticks(60);
    let values = Random::new(1).scattered(&at(&sites, |x| 1.0 - x[0]), 0.01);
    for class in ["", "class matern:nu=2.5"] {
        let model = fit(&sites, &values, &format!("{class} increasing x1"));
        let (expected, seen) = (model.summary().expected_error.unwrap(), rmse(&model.values(&sites).unwrap(), &values));
        assert!(seen > 0.28 && (expected / seen - 1.0).abs() < 0.05, "{class}: {expected}, {seen}");
    }
}

/// The sine rises and is concave and positive on 0:1, and then is none of those.
#[test]
fn a_shape_ends_with_the_domain() {
    let (queries, sine) = (line(&[-2.0, 0.55, 3.05, 4.55]), |x: &[f64]| x[0].sin());
    for last in [10, 40] {
        let sites = line(&Vec::from_iter((0..=last).map(|k| f64::from(k) / 10.0)));
        for class in ["lipschitz radius 1", "thin-plate radius 2", "variation radius 6"] {
            for shape in ["increasing x1", "bend down", "range 0:1"] {
                let flags = format!("class {class} noise none domain 0:1 {shape}");
                let model = fit(&sites, &at(&sites, sine), &flags);
                assert_holds(&model.predict(&queries).unwrap(), &at(&queries, sine), &flags);
                assert!(rmse(&model.values(&sites).unwrap(), &at(&sites, sine)) < 1e-5, "{flags}");
            }
        }
    }
}

/// A rising function is between 0 and ½ at the domain's end, and can then go either way.
#[test]
fn bounds_outside_the_domain_start_from_those_at_its_edge() {
    let flags = "class lipschitz radius 1 noise none domain 0:1 increasing x1";
    for noise in ["", "noise rms:1e-9"] {
        assert_exact(&fit(&line(&[0.0, 0.5]), &[0.0, 0.0], &format!("{flags} {noise}")), &[3.0], [-2.0, 2.5], 1e-4);
    }
}

#[test]
fn no_slope_is_too_steep_for_a_concave_function() {
    for (least, function) in
        [(1e-6_f64, f64::sqrt as fn(f64) -> f64), (1e-6, f64::ln), (1e-12, f64::sqrt), (1e-12, f64::ln)]
    {
        let sites = line(&Vec::from_iter((0..=24).map(|k| least.powf(f64::from(k) / 24.0))));
        let values = at(&sites, |x| function(x[0]));
        for class in ["", "radius 2x", "class lipschitz radius 2x"] {
            let found = fit(&sites, &values, &format!("{class} noise none bend down")).predict(&sites).unwrap();
            assert!(rmse(&found.value, &values) < 1e-4, "{least}, {class}");
        }
    }
    let sites =
        Sites::new(2, Vec::from_iter(Random::new(1).sites(40, 2).coordinates().iter().map(|u| 1e-6_f64.powf(*u))))
            .unwrap();
    let values = at(&sites, |x| (x[0] * x[1]).ln());
    assert!(rmse(&fit(&sites, &values, "noise none bend down").values(&sites).unwrap(), &values) < 1e-6);
}

#[test]
fn one_row_above_a_bowl_is_named() {
    let lattice =
        Sites::new(2, Vec::from_iter((0..49).flat_map(|k| [f64::from(k % 7) / 10.0, f64::from(k / 7) / 10.0])))
            .unwrap();
    for (row, class) in [(24, ""), (3, ""), (24, "class lipschitz radius 9")] {
        let mut values = at(&lattice, |x| x[0] * x[0] + x[1] * x[1]);
        values[row] += 0.02;
        let error = try_fit(&lattice, &values, &format!("{class} noise none bend up")).unwrap_err().to_string();
        assert!(error.contains(&format!("around row {} bend", row + 1)), "{error}");
    }
}

/// In root mean square, one of four rows can be off by 2ε, and lifts the cone beside it by as much.
#[test]
fn inflation_of_a_shape_lets_one_row_take_all_the_error() {
    let model = fit(
        &line(&[0.0, 10.0, 10.001, 10.002]),
        &[0.0; 4],
        "class lipschitz radius 1 noise none range -99:99 domain -20:11",
    );
    let [low, high] = model.certify(Norm::SUP, &[1.0], Monitor::default()).unwrap().inflated[0].optimal_error;
    assert!(21.9 < low && low <= 22.0 && (22.0..22.2).contains(&high), "{low}..{high}");
}
