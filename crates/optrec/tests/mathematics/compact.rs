//! Classes that are no balls, and the distance loss. Two of the tests are examples of *Optimal Learning*.

use std::f64::consts::SQRT_2;
use std::sync::Arc;

use optrec::{Class, Error, Model, Monitor, Norm, OwnClass, OwnFunction, Result, Samples, Settings, Sites, Snapshots};

use crate::support::*;

fn table(mesh: &[f64], columns: &[&[f64]]) -> Snapshots {
    Snapshots::new("table", functions(mesh, &Vec::from_iter(columns.iter().map(|column| column.to_vec()))))
}

fn within(class: &Class, sites: &[f64], values: &[f64], flags: &str) -> Result<Model> {
    optrec::fit(Samples::new(line(sites), values.to_vec())?, &Settings { class: class.clone(), ..settings(flags) })
}

/// The polynomial may miss each datum by R, and the function may miss the polynomial by R again: so the bound is R times
/// 1 plus the Lebesgue function, which for the sites 0 and 1 is |x| + |1 − x|.
#[test]
fn near_a_polynomial_the_bound_is_lebesgues() {
    let model = fit(&line(&[0.0, 1.0]), &[1.0, 3.0], "class near:degree=1 radius 0.1 noise none domain 0:2");
    assert_exact(&model, &[0.5], [1.8, 2.2], 1e-6);
    assert_exact(&model, &[2.0], [4.6, 5.4], 1e-6);
    // Chebyshev's alternation: the best line misses 0, 1, 0 by one half.
    let bent =
        try_fit(&line(&[0.0, 1.0, 2.0]), &[0.0, 1.0, 0.0], "class near:degree=1 radius 0.4 noise none domain 0:2");
    assert!(matches!(bent, Err(Error::RadiusTooSmall { least, .. }) if (0.4999..=0.5).contains(&least)), "{bent:?}");
}

/// On four rows the distances from a constant have a length of at most 2R, so two of them differ by at most √2·2R.
#[test]
fn near_a_basis_the_bound_is_cauchys() {
    let class = Class::NearSpan(table(&[0.0, 1.0, 2.0, 3.0], &[&[1.0; 4]]));
    let model = within(&class, &[0.0], &[5.0], "radius 0.1 noise none").unwrap();
    assert_exact(&model, &[2.0], [5.0 - 0.2 * SQRT_2, 5.0 + 0.2 * SQRT_2], 1e-6);
    assert!(model.predict(&line(&[1.0, 2.5])).unwrap_err().to_string().contains("row 2"));
}

#[test]
fn a_set_keeps_its_members_that_fit_and_a_hull_their_mixes() {
    let runs = table(&[0.0, 1.0], &[&[0.0, 0.0], &[1.0, 4.0], &[1.0, 6.0], &[2.0, 1.0]]);
    let (set, hull) = (Class::Set(runs.clone()), Class::Hull(runs));
    assert_exact(&within(&set, &[0.0], &[1.0], "noise none").unwrap(), &[1.0], [4.0, 6.0], 1e-12);
    assert_exact(&within(&set, &[0.0], &[0.5], "noise max:0.5").unwrap(), &[1.0], [0.0, 6.0], 1e-12);
    assert_exact(&within(&hull, &[0.0], &[1.0], "noise none").unwrap(), &[1.0], [0.5, 6.0], 1e-6);
    assert_exact(&within(&hull, &[0.0], &[0.5], "noise none").unwrap(), &[1.0], [0.25, 3.0], 1e-6);
    for (class, value) in [(&set, 0.5), (&hull, 2.1)] {
        assert!(matches!(within(class, &[0.0], &[value], "noise none"), Err(Error::Contradiction(_))));
    }
}

/// K is the unit square with a segment from (1, ½) to (2, ½), and the datum is the first coordinate. A point of the plane
/// is a function on two rows, whose norm in L₂ is the Euclidean one over √2.
#[test]
fn figure_2_1_the_optimal_error_jumps_with_the_data_and_with_their_inflation() {
    let square = table(&[0.0, 1.0], &[&[0.0, 0.0], &[0.0, 1.0], &[1.0, 0.0], &[1.0, 1.0]]);
    let segment = table(&[0.0, 1.0], &[&[1.0, 0.5], &[2.0, 0.5]]);
    let class = Class::union([square, segment].map(Class::Hull)).unwrap();
    let certify = |datum: f64, inflations: &[f64]| {
        within(&class, &[0.0], &[datum], "noise none")
            .unwrap()
            .certify(Norm::L2, inflations, Monitor::default())
            .unwrap()
    };
    let assert_radius = |bracket: [f64; 2], exact: f64, room: f64| {
        let [low, high] = bracket.map(|end| end * SQRT_2);
        assert!(low <= exact + 1e-7 && exact <= high && high - low < room, "{low}..{high} for {exact}");
    };
    for (datum, radius) in [(0.3, 0.5), (0.999, 0.5), (1.001, 0.0), (1.7, 0.0)] {
        assert_radius(certify(datum, &[]).optimal_error, radius, 1e-4);
    }
    // From ε = 0.1 on, a strip of the square fits too, and the circle around that holds the rest.
    let radii = [
        (0.05, 0.05, 1e-4),
        (0.099, 0.099, 1e-4),
        (0.101, 0.5f64.hypot(0.0005), 0.02),
        (0.15, 0.5f64.hypot(0.025), 0.03),
    ];
    for (inflated, (_, radius, room)) in certify(1.1, &radii.map(|radius| radius.0)).inflated.iter().zip(radii) {
        assert_radius(inflated.optimal_error, radius, room);
    }
}

/// K = {0, 1}, and the data are 1. Spikes through the data on the function 0 would be near K in L₂, and wrong everywhere.
/// The distance is taken in the sup norm, so they cost 1 and the fit is the function 1.
#[test]
fn remark_4_2_the_distance_from_the_class_is_taken_in_the_sup_norm() {
    let mesh = ticks(200);
    let class = Class::Set(table(mesh.coordinates(), &[&[0.0; 200], &[1.0; 200]]));
    let sites = [20, 90, 170].map(|row| mesh.get(row)[0]);
    for tau in [0.5, 1.0, 100.0] {
        let model = within(&class, &sites, &[1.0; 3], &format!("noise none loss distance:tau={tau}")).unwrap();
        assert_eq!((model.values(&mesh).unwrap(), model.summary().solve.unwrap().objective), (vec![1.0; 200], 0.0));
        assert!(model.certify(Norm::L2, &[], Monitor::default()).unwrap().error < 1e-12);
    }
    // Data of 0.8 are met by leaving the function 1 by 0.2, once a misfit costs more than that does.
    for (tau, at_sites, loss) in [(0.5, 1.0, 0.1), (100.0, 0.8, 0.2)] {
        let model = within(&class, &sites, &[0.8; 3], &format!("noise max:0.9 loss distance:tau={tau}")).unwrap();
        assert!(rmse(&model.values(&line(&sites)).unwrap(), &[at_sites; 3]) < 1e-6);
        assert!((model.summary().solve.unwrap().objective - loss).abs() < 1e-6);
        assert!(model.values(&mesh).unwrap().iter().all(|value| (value - 1.0).abs() < 0.2 + 1e-6));
    }
}

/// The data rise by 0.2 more than the ball can, so its best function misses each by 0.1.
#[test]
fn the_distance_loss_of_a_ball_pays_for_the_misfit_or_for_leaving_it() {
    for class in ["lipschitz", "sobolev:order=1,p=2"] {
        for (tau, ends, loss) in [(0.5, [0.1, 1.1], 0.05), (3.0, [0.0, 1.2], 0.1)] {
            let flags = format!("class {class} radius 1 noise max:0.2 domain 0:1 loss distance:tau={tau}");
            let model = fit(&line(&[0.0, 1.0]), &[0.0, 1.2], &flags);
            let solve = model.summary().solve.unwrap();
            assert!(rmse(&model.values(&line(&[0.0, 1.0])).unwrap(), &ends) < 1e-4, "{flags}");
            assert!((solve.objective - loss).abs() < 1e-5 && solve.gap < 1e-5, "{flags}: {solve:?}");
        }
    }
}

/// Between two zeros the first member allows ±R/2 and the second ±R/√48. A rise of 1 refutes the first.
#[test]
fn a_union_has_the_hull_of_the_members_that_fit() {
    let class: Class = "lipschitz:radius=0.5 | thin-plate:radius=1".parse().unwrap();
    let (with, sag) =
        (|rise: f64| within(&class, &[0.0, 1.0], &[0.0, rise], "noise none").unwrap(), 48f64.sqrt().recip());
    assert_exact(&with(0.0), &[0.5], [-0.25, 0.25], 1e-6);
    assert_exact(&with(0.4), &[0.25], [0.1 - 0.75 * sag, 0.1 + 0.75 * sag], 1e-5);
    assert_exact(&with(1.0), &[0.5], [0.5 - sag, 0.5 + sag], 1e-5);
    let error = within(&class, &[0.0, 1.0, 2.0], &[0.0, 1.0, 0.0], "noise none").unwrap_err().to_string();
    assert!(error.contains("lipschitz") && error.contains("thin-plate needs a radius of at least 2.4"), "{error}");
}

/// A model file keeps no table that a fit could read, so no such class is fitted again to give rows left out.
#[test]
fn a_union_with_a_table_has_no_trials_whether_saved_or_not() {
    let mesh = ticks(12);
    let (sites, values) = (mesh.coordinates(), Random::new(1).on_edge(mesh.coordinates(), 0.01));
    let set = Class::Set(table(sites, &[sites, &[1.0; 12]]));
    let class = Class::union([set, "lipschitz:radius=2".parse().unwrap()]).unwrap();
    let model = within(&class, sites, &values, "noise max:0.02").unwrap();
    for model in [reloaded_one(&model).unwrap(), model] {
        assert!(model.trials(Monitor::default()).unwrap().is_empty());
    }
}

/// The lines a + b·x with a² + b² ≤ 1.
struct Disc;

impl OwnClass for Disc {
    fn extreme(&self, sites: &Sites, weights: &[f64]) -> (f64, OwnFunction) {
        let (a, b) =
            (weights.iter().sum::<f64>(), sites.axis(0).zip(weights).map(|(x, weight)| x * weight).sum::<f64>());
        let (length, rounding) = (a.hypot(b).max(1e-300), 1e-14 * weights.iter().map(|x| x.abs()).sum::<f64>());
        (length + rounding, Arc::new(move |site| (a + b * site[0]) / length))
    }
}

/// f(0) = 0.6 leaves |b| ≤ 0.8.
#[test]
fn a_class_in_code_gets_exact_bounds_and_witnesses() {
    let model = within(&Class::own(Disc), &[0.0], &[0.6], "noise none domain 0:1").unwrap();
    assert_exact(&model, &[1.0], [-0.2, 1.4], 1e-5);
    let [low, high] = model.witnesses(Norm::SUP, Monitor::default()).unwrap().values(&line(&[0.0, 1.0])).unwrap();
    assert!(rmse(&low, &[0.6, -0.2]) < 1e-2 && rmse(&high, &[0.6, 1.4]) < 1e-2, "{low:?}, {high:?}");
    assert!(matches!(within(&Class::own(Disc), &[0.0], &[1.1], "noise none"), Err(Error::Contradiction(_))));
}
