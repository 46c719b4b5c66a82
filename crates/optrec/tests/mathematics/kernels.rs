//! Proved bounds for kernel classes.

use optrec::{Basis, Column, Interval, Query, Samples, Sites};

use crate::support::*;

/// A Matérn kernel, written out from its definition.
pub fn matern_kernel(nu: &str, length: f64, a: &[f64], b: &[f64]) -> f64 {
    let r = a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt() / length;
    let z = (2.0 * nu.parse::<f64>().unwrap()).sqrt() * r;
    match nu {
        "0.5" => (-z).exp(),
        "1.5" => (1.0 + z) * (-z).exp(),
        "2.5" => (1.0 + z + z * z / 3.0) * (-z).exp(),
        "3.5" => (1.0 + z + 0.4 * z * z + z.powi(3) / 15.0) * (-z).exp(),
        _ => (-r * r / 2.0).exp(),
    }
}

/// A sum of Matérn kernels of length 0.4, with a norm of exactly 1.
pub struct Truth {
    nu: &'static str,
    pub centres: Sites,
    weights: Vec<f64>,
}

impl Truth {
    pub fn draw(random: &mut Random, nu: &'static str, dimension: usize) -> Self {
        let mut truth =
            Self { nu, centres: random.sites(8, dimension), weights: (0..8).map(|_| random.normal()).collect() };
        let square: f64 =
            truth.values(&truth.centres).iter().zip(&truth.weights).map(|(value, weight)| value * weight).sum();
        truth.weights.iter_mut().for_each(|weight| *weight /= square.sqrt());
        truth
    }

    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        let kernel = |a: &[f64], b: &[f64]| matern_kernel(self.nu, 0.4, a, b);
        at(sites, |site| {
            self.centres.iter().zip(&self.weights).map(|(centre, weight)| weight * kernel(site, centre)).sum()
        })
    }

    pub fn class(&self, trend: &str) -> String {
        format!("class matern:nu={},length=0.4,trend={trend} radius 1.000001", self.nu)
    }
}

/// All its centres but one are sites, and the last is a query: there, with exact data, it touches a bound.
#[test]
fn a_function_on_the_edge_of_the_class_never_escapes() {
    let mut random = Random::new(1);
    for (nu, trend) in ["0.5", "1.5", "2.5", "3.5", "inf"]
        .into_iter()
        .flat_map(|nu| ["none", "constant", "linear"].map(|trend| (nu, trend)))
    {
        for (dimension, noise, level) in
            [(1, "none", 0.0), (2, "max:0.01", 0.01), (3, "rms:0.01", 0.01), (5, "none", 0.0)]
        {
            let truth = Truth::draw(&mut random, nu, dimension);
            let (known, last) = truth.centres.coordinates().split_at(7 * dimension);
            let join =
                |first: &[f64], rest: Sites| Sites::new(dimension, [first, rest.coordinates()].concat()).unwrap();
            let (sites, queries) = (join(known, random.sites(40, dimension)), join(last, random.sites(30, dimension)));
            let flags = format!("{} noise {noise}", truth.class(trend));
            let predicted =
                fit(&sites, &random.on_edge(&truth.values(&sites), level), &flags).predict(&queries).unwrap();
            assert_holds(&predicted, &truth.values(&queries), &flags);
            assert_eq!(predicted.basis, Basis::Guaranteed);
        }
    }
}

#[test]
fn bounds_hold_where_the_method_changes_with_size() {
    let mut random = Random::new(2);
    let (truth, queries) = (Truth::draw(&mut random, "1.5", 2), random.sites(20, 2));
    for (noise, sizes) in [("max:0.01", [300, 301]), ("rms:0.01", [2000, 2001])] {
        let sites = random.sites(sizes[1], 2);
        let values = random.on_edge(&truth.values(&sites), 0.01);
        let [exact, approximate] = sizes.map(|size| {
            let predicted =
                fit(&sites.select(0..size), &values[..size], &format!("{} noise {noise}", truth.class("linear")))
                    .predict(&queries)
                    .unwrap();
            assert_holds(&predicted, &truth.values(&queries), noise);
            mean_width(&predicted)
        });
        assert!(approximate < 1.5 * exact, "{noise}: widths {exact} and {approximate}");
    }
}

/// With one datum w, whose kernel with the query is k, the values that fit are k·v ± √(1 − k²)·√(R² − v²) for each allowed v.
#[test]
fn one_datum_gives_the_closed_form() {
    for nu in ["0.5", "3.5"] {
        let k = matern_kernel(nu, 1.0, &[0.0], &[0.5]);
        let end = |v: f64, side: f64| k * v + side * ((1.0 - k * k) * (4.0 - v * v)).sqrt();
        for (noise, level) in [("none", 0.0), ("max:0.1", 0.1), ("rms:0.1", 0.1)] {
            let model =
                fit(&line(&[0.0]), &[0.5], &format!("class matern:nu={nu},length=1,trend=none radius 2 noise {noise}"));
            assert_exact(&model, &[0.5], [end(0.5 - level, -1.0), end(0.5 + level, 1.0)], 1e-7);
            assert!((model.summary().least_norm.unwrap() - (0.5 - level)).abs() < 1e-8);
        }
    }
}

#[test]
fn seven_halves_is_used_only_when_stated() {
    let mut random = Random::new(4);
    let (truth, sites, queries) = (Truth::draw(&mut random, "3.5", 2), random.sites(80, 2), random.sites(200, 2));
    let values = random.scattered(&truth.values(&sites), 0.001);
    let mix = "class mix+process:amplitude=1,noise=0.001+radial:nu=3.5,length=0.4/0.4";
    for flags in ["", "class matern", "class matern:nu=3.5", mix] {
        let model = fit(&sites, &values, flags);
        assert_eq!(model.summary().class.to_string().contains("nu=3.5"), flags.contains("nu=3.5"), "{flags}");
        assert!(coverage(&model.predict(&queries).unwrap(), &truth.values(&queries)) > 0.85, "{flags}");
    }
}

/// The natural spline through (−h, 0), (0, 1), (h, 0) has ∫f″² = 6/h³, and a beam on two supports bends by t(1 − t)·√(h³/3).
#[test]
fn thin_plates_on_a_line_are_beams_in_any_unit() {
    for h in [1e-6, 1.0, 3e5] {
        let least =
            fit(&line(&[-h, 0.0, h]), &[0.0, 1.0, 0.0], "class thin-plate noise none").summary().least_norm.unwrap();
        assert!((least / (6.0 / h.powi(3)).sqrt() - 1.0).abs() < 1e-9);
        let model = fit(
            &line(&[0.0, h]),
            &[1.0, 3.0],
            &format!("class thin-plate noise none radius {}", (3.0 / h.powi(3)).sqrt()),
        );
        assert_exact(&model, &[0.25 * h], [1.5 - 0.1875, 1.5 + 0.1875], 1e-9);
    }
}

#[test]
fn a_singular_kernel_matrix_still_gives_narrow_bounds() {
    let mut random = Random::new(3);
    let (truth, sites, queries) = (Truth::draw(&mut random, "inf", 1), random.sites(300, 1), ticks(50));
    let predicted =
        fit(&sites, &truth.values(&sites), &format!("{} noise none", truth.class("none"))).predict(&queries).unwrap();
    assert_holds(&predicted, &truth.values(&queries), "flat");
    assert!(mean_width(&predicted) < 1e-5);
}

#[test]
fn a_trend_that_the_sites_do_not_determine_is_unbounded() {
    let sites = Sites::try_from(&[[0.0, 2.0], [0.5, 2.0], [1.0, 2.0]][..]).unwrap();
    let model = fit(&sites, &[0.0, 1.0, 0.0], "class thin-plate radius 30 noise none");
    let predicted = model.predict(&Sites::try_from(&[[0.3, 2.0], [0.3, 2.1]][..]).unwrap()).unwrap();
    assert!(predicted.upper[0].is_finite() && predicted.upper[1] == f64::INFINITY);
}

#[test]
fn confidence_bounds_cover_as_often_as_they_say() {
    let mut random = Random::new(4);
    let (truth, sites, queries) = (Truth::draw(&mut random, "1.5", 1), random.sites(50, 1), ticks(10));
    let (mut function, mut measurement) = (0.0, 0.0);
    for _ in 0..100 {
        let model = fit(
            &sites,
            &random.scattered(&truth.values(&sites), 0.05),
            &format!("{} noise sd:0.05", truth.class("none")),
        );
        let fresh = model.predict(Query { interval: Some(Interval::Measurement), ..(&queries).into() }).unwrap();
        function += coverage(&model.predict(&queries).unwrap(), &truth.values(&queries));
        measurement += coverage(&fresh, &random.scattered(&truth.values(&queries), 0.05));
        assert_eq!(fresh.basis, Basis::Confidence);
    }
    assert!(function > 95.0 && (93.5..99.5).contains(&measurement), "{function} {measurement}");
}

#[test]
fn each_row_keeps_its_own_level() {
    let levels = Some(Column::new("error", vec![0.0, 0.5, 0.02]));
    let samples =
        Samples::named(vec!["x".into()], line(&[0.0, 1.0, 2.0]), Column::new("y", vec![1.0; 3]), levels).unwrap();
    let model =
        optrec::fit(samples, &settings("class matern:nu=0.5,length=0.01,trend=none radius 9 noise max:error")).unwrap();
    for (site, level) in [(0.0, 0.0), (1.0, 0.5), (2.0, 0.02)] {
        assert_exact(&model, &[site], [1.0 - level, 1.0 + level], 1e-12);
    }
}

#[test]
fn a_multiple_of_the_least_norm_is_only_assumed() {
    let summary = fit(&line(&[-1.0, 0.0, 1.0]), &[0.0, 1.0, 0.0], "class thin-plate radius 2x noise none").summary();
    assert!(summary.basis == Basis::Assumed && (summary.radius.unwrap() - 24f64.sqrt()).abs() < 1e-9);
}

#[test]
fn weights_and_coefficients_rebuild_the_value() {
    let mut random = Random::new(5);
    let (sites, queries) = (random.sites(30, 2).select((0..30).chain([4, 4])), random.sites(3, 2));
    let values = random.scattered(&at(&sites, franke), 0.02);
    let mix = "class mix+process:weight=0.3,amplitude=1,noise=0.1,warp=1/0+radial:nu=0.5,length=1/1\
               +process:weight=0.7,amplitude=1+product:nu=2.5,length=1/1,part=0.5/0.5";
    for flags in ["transform none", mix, "class thin-plate radius 30 noise sd:0.02"] {
        let model = fit(&sites, &values, flags);
        let sums = model
            .weights(&queries)
            .unwrap()
            .into_iter()
            .map(|weights| weights.iter().zip(&values).map(|(a, w)| a * w).sum());
        assert!(rmse(&Vec::from_iter(sums), &model.values(&queries).unwrap()) < 1e-8, "{flags}");
    }
    // Two data far apart do not see each other, so each coefficient is its value.
    let model = fit(&line(&[0.0, 500.0]), &[2.0, -3.0], "class matern:nu=0.5,length=1,trend=none noise none");
    assert!(rmse(&model.coefficients(), &[2.0, -3.0]) < 1e-12 && model.centres() == Some(&line(&[0.0, 500.0])));
}

/// With k(x, x) = 1 no function of the class exceeds the radius, however badly the data condition the weights.
#[test]
fn faint_noise_never_gives_wider_bounds_than_no_data() {
    let (sites, queries) = (ticks(30), line(&[-3.0, -0.5, 0.5, 1.2, 2.0, 9.0]));
    let flags = "class matern:nu=inf,length=0.5,trend=none radius 1.01x noise max:1e-10";
    let model = fit(&sites, &at(&sites, |x| (3.0 * x[0]).sin()), flags);
    let (predicted, radius) = (model.predict(&queries).unwrap(), model.summary().radius.unwrap());
    assert!(predicted.lower.iter().chain(&predicted.upper).all(|end| end.abs() <= 1.001 * radius), "{predicted:?}");
    assert!(predicted.upper[2] - predicted.lower[2] < 1e-3, "{predicted:?}");
}

/// With an unsquared loss and a large μ the best function is the trend, which misses the data by their spread.
#[test]
fn a_large_penalty_flattens_even_the_smoothest_kernel() {
    let sites = ticks(40);
    let values = Random::new(1).scattered(&at(&sites, |x| (5.0 * x[0]).sin()), 0.02);
    let mean = vec![values.iter().sum::<f64>() / 40.0; 40];
    for nu in ["2.5", "inf"] {
        let model =
            fit(&sites, &values, &format!("class matern:nu={nu},length=0.5,trend=constant loss penalty:mu=100"));
        assert!(rmse(&model.values(&sites).unwrap(), &mean) < 1e-6, "{nu}");
        assert!((model.summary().solve.unwrap().objective / rmse(&values, &mean) - 1.0).abs() < 1e-6, "{nu}");
    }
}

/// Such a flat fit misses a sine by up to 1, and its bounds must say about that.
#[test]
fn bounds_of_a_stated_penalty_are_as_wide_as_its_errors() {
    let (sites, queries, wave) = (ticks(60), ticks(37), |x: &[f64]| (6.0 * x[0]).sin());
    let values = Random::new(2).scattered(&at(&sites, wave), 0.05);
    for class in ["matern:nu=1.5", "thin-plate"] {
        let predicted = fit(&sites, &values, &format!("class {class} loss penalty:mu=1")).predict(&queries).unwrap();
        assert!(coverage(&predicted, &at(&queries, wave)) > 0.9 && mean_width(&predicted) < 4.0, "{class}");
    }
}

/// The natural spline through the means 0, 1 and 0 at 0, 1 and 2 has a second derivative of −3 at 1, and so the norm √6.
/// Its slope is at most 1 where it is a broken line.
#[test]
fn with_no_penalty_the_fit_is_the_least_through_the_means() {
    let (sites, values) = (line(&[0.0, 1.0, 1.0, 2.0]), [0.0, 0.5, 1.5, 0.0]);
    for (class, norm) in [("thin-plate", 6f64.sqrt()), ("lipschitz", 1.0)] {
        let solve = fit(&sites, &values, &format!("class {class} loss penalty:mu=0")).summary().solve.unwrap();
        assert!((solve.norm / norm - 1.0).abs() < 1e-3 && (solve.misfit - 0.125f64.sqrt()).abs() < 1e-6, "{solve:?}");
    }
}

/// The likeliest kernel for such data is too flat for floating point to pass it through them.
#[test]
fn a_multiple_of_the_least_norm_is_found_for_smooth_data() {
    let mut random = Random::new(0);
    for (count, dimension) in [(12, 1), (30, 1), (30, 2), (150, 2), (100, 3)] {
        for truth in [|x: &[f64]| (3.0 * x[0]).exp(), |x: &[f64]| (1.2 + x.iter().sum::<f64>()).ln()] {
            let (sites, queries) = (random.sites(count, dimension), random.sites(20, dimension));
            let model = fit(&sites, &at(&sites, truth), "radius 2x noise none");
            assert!(rmse(&model.values(&sites).unwrap(), &at(&sites, truth)) < 1e-6);
            assert_eq!(
                coverage(&model.predict(&queries).unwrap(), &at(&queries, truth)),
                1.0,
                "{count} in {dimension}"
            );
        }
    }
}
