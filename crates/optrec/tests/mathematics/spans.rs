//! Tables whose functions are nearly or exactly dependent.

use optrec::{Class, Model, Samples, Settings, Snapshots};

use crate::support::*;

/// The fit near the span of some columns, to the truth at some rows of the mesh.
fn near_span(mesh: &[f64], columns: &[Vec<f64>], truth: &[f64], rows: &[usize], flags: &str) -> Model {
    let pick = |numbers: &[f64]| Vec::from_iter(rows.iter().map(|&row| numbers[row]));
    let class = Class::NearSpan(Snapshots::new("table", functions(mesh, columns)));
    let samples = Samples::new(line(&pick(mesh)), pick(truth)).unwrap();
    optrec::fit(samples, &Settings { class, ..settings(flags) }).unwrap()
}

fn column(mesh: &[f64], function: impl Fn(f64) -> f64) -> Vec<f64> {
    mesh.iter().map(|&x| function(x)).collect()
}

/// The squares of 9·10⁷ and its neighbours differ from a line only in their last bits.
#[test]
fn powers_of_a_large_number_give_the_bounds_of_those_of_a_small_one() {
    let (steps, flags) = (Vec::from_iter((0..31).map(f64::from)), "radius 4 noise none");
    let truth = column(&steps, |t| (t - 15.0).powi(2));
    let bounds_from = |start: f64| {
        let mesh = column(&steps, |t| start + t);
        let powers = [0, 1, 2].map(|power| column(&mesh, |t| t.powi(power)));
        near_span(&mesh, &powers, &truth, &[0, 1, 30], flags).predict(&line(&mesh)).unwrap()
    };
    for found in [2_460_000.0, 9e7].map(bounds_from) {
        assert_holds(&found, &truth, "powers");
        assert!(rmse(&found.upper, &bounds_from(0.0).upper) < 1e-3 && rmse(&found.value, &truth) < 1e-6, "{found:?}");
    }
}

#[test]
fn smooth_snapshots_have_finite_bounds_and_a_smooth_fit() {
    let mesh = Vec::from_iter((0..=200).map(|k| f64::from(k) / 200.0));
    let (truth, some) = (column(&mesh, |x| (-1.37 * x).exp()), Vec::from_iter((0..=200).step_by(4)));
    let runs = |count: i32| {
        Vec::from_iter((0..count).map(|k| column(&mesh, |x| (-x * (1.0 + f64::from(k) / f64::from(count))).exp())))
    };
    for count in [8, 24] {
        let model = near_span(&mesh, &runs(count), &truth, &some, "radius 1e-4 noise none");
        let found = model.predict(&line(&mesh[..12])).unwrap();
        assert_holds(&found, &truth[..12], "snapshots");
        assert!(mean_width(&found) < 0.1, "{count}: {}", mean_width(&found));
    }
    // More runs than rows leave the proof open, but not the fit.
    for flags in ["radius 1e-4 noise none", ""] {
        let model = near_span(&mesh, &runs(100), &truth, &some, flags);
        assert!(rmse(&model.values(&line(&mesh)).unwrap(), &truth) < 1e-6, "{flags}");
    }
}

/// Two rows determine a span of two functions, and not one of three, however little the third adds.
#[test]
fn only_an_exact_combination_is_left_out() {
    let mesh = Vec::from_iter((0..=16).map(f64::from));
    let width = |third: Vec<f64>| {
        let columns = [vec![3.0; 17], column(&mesh, |x| 3.0 * x), third, vec![0.0; 17]];
        mean_width(&near_span(&mesh, &columns, &mesh, &[0, 16], "radius 1 noise none").predict(&line(&[8.0])).unwrap())
    };
    assert!((width(column(&mesh, |x| 1.0 + x)) - 2.0 * (17.0 * 1.5_f64).sqrt()).abs() < 1e-6);
    assert_eq!(width(column(&mesh, |x| if x == 8.0 { 9f64.next_up() } else { 1.0 + x })), f64::INFINITY);
}

#[test]
fn a_rounded_site_of_a_graded_mesh_is_its_nearest_row() {
    let (mesh, values) = ([1e-13, 1e-12, 1e-11, 1.0], vec![1.0, 2.0, 3.0, 4.0]);
    let class = Class::Set(Snapshots::new("table", functions(&mesh, &[values])));
    let samples = Samples::new(line(&[1.0]), vec![4.0]).unwrap();
    let model = optrec::fit(samples, &Settings { class, ..settings("noise none") }).unwrap();
    assert_exact(&model, &[1e-11_f64.next_up()], [3.0; 2], 1e-12);
    assert!(model.values(&line(&[5e-12])).is_err());
}
