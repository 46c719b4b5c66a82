//! Means, slopes, sums and limits of detection, as data and as queries.

use optrec::{Basis, Error, Functional, Samples, Sites};

use crate::kernels::Truth;
use crate::support::*;

fn whole() -> Functional {
    Functional::mean(&[0.0], &[1.0])
}

/// The error of the trapezoid rule is the dual norm of its Peano kernel: t − ½ for slopes, and t(1 − t)/2 for curvatures.
#[test]
fn an_integral_between_two_zeros_has_the_error_of_the_trapezoid_rule() {
    for (class, error, tolerance) in [
        ("lipschitz", 0.25, 1e-3),
        ("sobolev:order=1,p=2", 12f64.sqrt().recip(), 2e-3),
        ("thin-plate", 120f64.sqrt().recip(), 1e-4),
        ("sobolev:order=2,p=2", 120f64.sqrt().recip(), 2e-3),
        ("sobolev:order=2,p=inf", 1.0 / 12.0, 2e-3),
    ] {
        let model = fit(&line(&[0.0, 1.0]), &[0.0; 2], &format!("class {class} radius 1 noise none domain 0:1"));
        assert_range(&model, whole(), [-error, error], tolerance);
        assert_range(&model, whole() * -3.0, [-3.0 * error, 3.0 * error], 3.0 * tolerance);
    }
}

/// With a slope of at most 1, a function is furthest from its mean at an end if it is a ramp, and in the middle if it
/// is a tent.
#[test]
fn one_mean_bounds_the_values_in_its_cell() {
    let model = fit(&Sites::of([whole()]).unwrap(), &[2.0], "class lipschitz radius 1 noise none");
    assert_exact(&model, &[0.0], [1.5, 2.5], 0.02);
    assert_exact(&model, &[0.5], [1.75, 2.25], 0.02);
    assert_range(&model, whole(), [2.0, 2.0], 1e-12);
}

/// The squared bounds are the deflections of a beam under a unit load: 1/192 in the middle if both ends are clamped, and
/// a turn of 1/3 at an end if they are hinged.
#[test]
fn slopes_clamp_a_beam() {
    let ends = [0.0, 1.0].map(|x| [Functional::value(&[x]), Functional::slope(&[x], 0)]).concat();
    let (flags, sag, turn) = ("class thin-plate radius 1 noise none", 192f64.sqrt().recip(), 3f64.sqrt().recip());
    assert_exact(&fit(&Sites::of(ends).unwrap(), &[0.0; 4], flags), &[0.5], [-sag, sag], 1e-5);
    assert_range(&fit(&line(&[0.0, 1.0]), &[0.0; 2], flags), Functional::slope(&[0.0], 0), [-turn, turn], 1e-5);
}

/// Each kind in turn, and a sum of two.
fn mixed(random: &mut Random, count: usize) -> Sites {
    let one = |k: usize| {
        let from = [0; 2].map(|_| 0.7 * random.uniform());
        let to = from.map(|x| x + 0.3 * random.uniform());
        match k % 5 {
            0 => Functional::value(&from),
            1 => Functional::slope(&from, k % 2),
            2 => Functional::mean(&from, &to),
            3 => Functional::line(&from, &to),
            _ => Functional::mean(&from, &to) * 2.0 - Functional::value(&to),
        }
    };
    Sites::of((0..count).map(one)).unwrap()
}

#[test]
fn a_function_on_the_edge_of_a_kernel_class_never_escapes() {
    let mut random = Random::new(1);
    for (nu, trend, noise) in
        [("1.5", "none", "max"), ("2.5", "constant", "rms"), ("inf", "linear", "max"), ("3.5", "constant", "max")]
    {
        let (truth, sites, queries) = (Truth::draw(&mut random, nu, 2), mixed(&mut random, 15), mixed(&mut random, 10));
        let of = |sites: &Sites| measured(sites, |x| truth.values(&Sites::new(2, x.to_vec()).unwrap())[0]);
        let flags = format!("{} noise {noise}:0.001", truth.class(trend));
        let predicted = fit(&sites, &random.on_edge(&of(&sites), 0.000_999), &flags).predict(&queries).unwrap();
        assert_holds(&predicted, &of(&queries), &flags);
        assert!(mean_width(&predicted) < 1.5, "{flags}: {}", mean_width(&predicted));
    }
}

#[test]
fn downscaling_keeps_the_means_and_beats_taking_them_for_values() {
    let corner = |k: usize, step: usize| [k % 6, k / 6].map(|cell| (cell + step) as f64 / 6.0);
    let cells = Sites::of((0..36).map(|k| Functional::mean(&corner(k, 0), &corner(k, 1)))).unwrap();
    let surface = |x: &[f64]| (5.0 * x[0]).sin() * (4.0 * x[1]).cos();
    let (means, queries) = (measured(&cells, surface), Random::new(2).sites(200, 2));
    let model = fit(&cells, &means, "noise none");
    let pixels = Vec::from_iter((0..900).flat_map(|k| [k % 30, k / 30]).map(|pixel| (f64::from(pixel) + 0.5) / 180.0));
    let again = model.values(&Sites::new(2, pixels).unwrap()).unwrap().iter().sum::<f64>() / 900.0;
    assert!((again - means[0]).abs() < 1e-4 && rmse(&model.values(&cells).unwrap(), &means) < 1e-5, "{again}");

    let naive = fit(&Sites::new(2, cells.coordinates().to_vec()).unwrap(), &means, "noise none");
    let [ours, theirs] = [&model, &naive].map(|model| rmse(&model.values(&queries).unwrap(), &at(&queries, surface)));
    assert!(ours < theirs / 2.0, "{ours} against {theirs}");
    // Rows left out were means, so they say nothing of values.
    assert_eq!([&cells, &queries].map(|at| model.predict(at).unwrap().basis), [Basis::Calibrated, Basis::Uncalibrated]);
}

#[test]
fn a_slope_of_a_rough_class_is_refused_by_its_row() {
    let sites = Sites::of([Functional::value(&[0.0]), Functional::slope(&[1.0], 0)]).unwrap();
    let flags = "class lipschitz radius 1 noise none";
    let as_query = fit(&line(&[0.0]), &[0.0], flags).predict(&sites).unwrap_err();
    for error in [try_fit(&sites, &[0.0; 2], flags).unwrap_err(), as_query] {
        assert!(matches!(error, Error::Text { row: 2, .. }) && error.to_string().contains("no slope"), "{error}");
    }
}

#[test]
fn a_limit_is_a_cone_on_one_side_only() {
    let samples = Samples::new(line(&[0.0, 1.0, 2.0]), vec![0.0, -0.5, 0.0]).unwrap();
    let flags = settings("class lipschitz radius 1 noise none");
    let under = optrec::fit(samples.clone().censored(&[1], &[]), &flags).unwrap();
    assert_exact(&under, &[1.0], [-1.0, -0.5], 1e-9);
    assert_exact(&under, &[0.5], [-0.5, 0.0], 1e-9);
    assert_exact(&optrec::fit(samples.censored(&[], &[1]), &flags).unwrap(), &[1.0], [-0.5, 1.0], 1e-9);
}

#[test]
fn with_no_radius_limits_beat_their_own_values() {
    let (sites, wave) = (ticks(60), |x: &[f64]| (9.0 * x[0]).sin());
    let read = Random::new(3).scattered(&at(&sites, wave), 0.02);
    let hidden = Vec::from_iter((0..60).filter(|&row| read[row] < -0.6));
    let samples = Samples::new(sites.clone(), Vec::from_iter(read.iter().map(|value| value.max(-0.6)))).unwrap();
    let [ours, theirs] = [samples.clone().censored(&hidden, &[]), samples]
        .map(|samples| rmse(&optrec::fit(samples, &settings("")).unwrap().values(&sites).unwrap(), &at(&sites, wave)));
    assert!(ours < theirs / 3.0, "{ours} against {theirs}");
}

/// Where all rows say only "below 1.7", the function is known far less well than the noise of 0.02.
#[test]
fn bounds_hold_where_all_rows_are_limits() {
    let (mut random, wave) = (Random::new(4), |x: &[f64]| 2.0 + (6.0 * x[0]).sin());
    for class in ["", "class matern:nu=1.5", "class thin-plate", "class lipschitz"] {
        let (sites, queries) = (random.sites(100, 1), ticks(400));
        let read = random.scattered(&at(&sites, wave), 0.02);
        let hidden = Vec::from_iter((0..100).filter(|&row| read[row] < 1.7));
        let samples = Samples::new(sites, Vec::from_iter(read.iter().map(|value| value.max(1.7)))).unwrap();
        let model = optrec::fit(samples.censored(&hidden, &[]), &settings(class)).unwrap();
        let (predicted, fresh) = (model.predict(&queries).unwrap(), random.scattered(&at(&queries, wave), 0.02));
        let width = |query: usize| predicted.upper[query] - predicted.lower[query];
        let (share, error) = (coverage(&predicted, &fresh), rmse(&predicted.value, &fresh));
        assert!(share > 0.85 && width(320) > 2.0 * width(100), "{class}: {share}, {}, {}", width(320), width(100));
        assert!(error < 3.0 * model.summary().expected_error.unwrap(), "{class}: {error}");
    }
}

/// Any multiple of the second input has the norm 0 and fits, so no difference across it is bounded.
#[test]
fn a_free_slope_does_not_cancel_in_a_sum() {
    let sites = Sites::new(2, vec![0.0, 0.0, 0.5, 0.0, 1.0, 0.0]).unwrap();
    let model = fit(&sites, &[0.0; 3], "class matern:nu=1.5,length=1,trend=linear radius 1 noise none");
    let asked = Sites::of([Functional::value(&[0.5, 1.0]) - Functional::value(&[0.5, -1.0])]).unwrap();
    assert_eq!(mean_width(&model.predict(&asked).unwrap()), f64::INFINITY);
}
