//! A limit of detection allows every value on its open side.

use optrec::{Error, Model, Monitor, Norm, Result, Samples, Settings, Sites};

use crate::support::*;

/// The last `hidden` rows are at most their values.
fn under(sites: &Sites, values: &[f64], hidden: usize, settings: &Settings) -> Result<Model> {
    let rows = Vec::from_iter(values.len() - hidden..values.len());
    optrec::fit(Samples::new(sites.clone(), values.to_vec())?.censored(&rows, &[]), settings)
}

/// The line y = x fits, and is far under the limit. Within 0.01 of two rows, a line is within 0.39 of it at 20.
#[test]
fn the_function_may_lie_far_under_a_limit() {
    let (sites, values) = (line(&[0.0, 1.0, -2000.0]), [0.0, 1.0, 0.0]);
    let with = |class: &str| {
        let known = Settings { class: class.parse().unwrap(), ..settings("noise none domain -2000:20") };
        under(&sites, &values, 1, &known).unwrap()
    };
    assert_exact(&with("near:degree=1,radius=0.01"), &[20.0], [19.6, 20.4], 1e-4);
    let half = 19f64.sqrt();
    assert_exact(
        &with("near:degree=1,radius=0.01 | lipschitz:exponent=0.5,radius=1"),
        &[20.0],
        [1.0 - half, 20.4],
        1e-4,
    );
    for class in ["thin-plate", "sobolev:order=2,p=2", "matern:nu=1.5,length=1,trend=linear"] {
        let found = with(&format!("{class},radius=0.01").replace("plate,", "plate:")).predict(&line(&[20.0])).unwrap();
        assert!(found.lower[0] < 20.0 && found.upper[0] > 20.0 && mean_width(&found) < 3.0, "{class}: {found:?}");
    }
}

/// The three measured rows are ¼ from the best line, which is far under the limit.
#[test]
fn the_least_norm_owes_nothing_to_a_far_end() {
    let (sites, values) = (line(&[0.0, 1.0, 2.0, -200.0]), [0.0, 1.0, 3.0, 0.0]);
    let with = |radius: &str| {
        under(&sites, &values, 1, &settings(&format!("class near:degree=1 radius {radius} noise none domain -200:2")))
    };
    assert!(matches!(with("0.01"), Err(Error::RadiusTooSmall { least, .. }) if (0.2499..=0.25).contains(&least)));
    assert!((with("2x").unwrap().summary().radius.unwrap() - 0.5).abs() < 1e-5);
}

#[test]
fn a_range_or_other_limits_can_bound_the_open_side() {
    // A plane through the origin that is at most 1 at three points around it is at least −2 at each.
    let ring = Sites::new(2, vec![0.0, 0.0, 1.0, 0.0, 0.0, 1.0, -1.0, -1.0]).unwrap();
    for class in ["near:degree=1", "thin-plate"] {
        let known = settings(&format!("class {class} radius 1e-4 noise none domain -1:1"));
        assert_exact(&under(&ring, &[0.0, 1.0, 1.0, 1.0], 3, &known).unwrap(), &[1.0, 0.0], [-2.0, 1.0], 1e-2);
    }
    let all = |shape: &str| {
        under(&line(&[0.0, 2.0]), &[1.0, 3.0], 2, &settings(&format!("class lipschitz radius 1 noise none {shape}")))
    };
    assert_exact(&all("range 0:").unwrap(), &[1.0], [0.0, 2.0], 1e-9);
    assert!(all("").unwrap_err().to_string().contains("row 1, column \"y\": 1 is a limit of detection, and no bound"));
}

/// With both rows off by 1 the line can reach 3999 from its place at −2000, far past any end that exact data need.
#[test]
fn inflation_moves_the_far_end_too() {
    let known = settings("class near:degree=1 radius 0 noise none domain -2000:1");
    let model = under(&line(&[0.0, 1.0, -2000.0]), &[0.0, 1.0, 1e-3], 1, &known).unwrap();
    let [_, high] = model.certify(Norm::SUP, &[1.0], Monitor::default()).unwrap().inflated[0].optimal_error;
    assert!((3000.0..6000.0).contains(&high), "{high}");
}

/// The values that stand for limits are drawn at random, so they neither agree nor have the shape.
#[test]
fn with_no_radius_limits_clash_with_nothing() {
    let sites = line(&[&Vec::from_iter((0..=20).rev().map(|k| f64::from(k) / 20.0))[..], &[0.0, 0.0]].concat());
    let values = at(&sites, |x| (4.0 * x[0]).exp().max(9.0));
    for flags in ["noise none", "noise none bend up", "noise max:0.01 increasing x1 range 0:"] {
        let fitted = under(&sites, &values, 13, &settings(flags)).unwrap().values(&sites).unwrap();
        assert!(rmse(&fitted[..10], &values[..10]) < 0.02 && fitted[20] < 9.0, "{flags}: {fitted:?}");
    }
}

/// Past 300 sites a bound rests on the rows near its query, which here are all limits. The measured rows fix the line.
#[test]
fn measured_rows_count_however_many_limits_are_nearer() {
    let sites = line(&Vec::from_iter((0..=400).rev().map(f64::from)));
    let known = settings("class thin-plate radius 1e-4 noise none");
    let model = under(&sites, &at(&sites, |x| x[0].max(380.0)), 380, &known).unwrap();
    let found = model.predict(&line(&[10.5])).unwrap();
    assert!(found.lower[0] < 10.5 && 10.5 < found.upper[0] && mean_width(&found) < 1.0, "{found:?}");
}

/// Rows on a line leave a thin plate free beside it, but they also bend more than its radius allows.
#[test]
fn a_refuted_member_needs_no_far_end() {
    let sites = Sites::new(2, vec![0.0, 0.0, 0.5, 0.0, 1.0, 0.0, 0.5, 1.0]).unwrap();
    let class = "thin-plate:radius=0.01 | lipschitz:radius=3".parse().unwrap();
    let model = under(&sites, &[0.0, 1.0, 0.0, 0.5], 1, &Settings { class, ..settings("noise none") }).unwrap();
    assert_exact(&model, &[0.5, 0.5], [-0.5, 2.0], 1e-9);
}
