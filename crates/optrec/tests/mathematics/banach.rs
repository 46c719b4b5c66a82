//! Lipschitz, Sobolev and Besov classes.

use optrec::{Model, Sites};

use crate::support::*;

#[test]
fn holder_bounds_are_the_envelopes_of_a_full_search() {
    let mut random = Random::new(1);
    for (dimension, exponent, level) in [(1, 1.0, 0.0), (3, 1.0, 0.02), (2, 0.5, 0.0), (7, 0.3, 0.01)] {
        let sites = random.sites(700, dimension);
        let values = at(&sites, |site| (3.0 * site[0]).sin() / 3.0);
        let reach =
            |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().powf(exponent / 2.0);
        let model = fit(&sites, &values, &format!("class lipschitz:exponent={exponent} radius 1.5 noise max:{level}"));
        for query in random.sites(20, dimension).iter() {
            let end = |side: f64| {
                sites
                    .iter()
                    .zip(&values)
                    .map(|(site, value)| side * value + level + 1.5 * reach(site, query))
                    .fold(f64::MAX, f64::min)
            };
            assert_exact(&model, query, [-end(-1.0), end(1.0)], 1e-12);
        }
        let pairs = (0..700).flat_map(|i| (0..i).map(move |j| (i, j)));
        let least = pairs
            .map(|(i, j)| ((values[i] - values[j]).abs() - 2.0 * level) / reach(sites.get(i), sites.get(j)))
            .fold(0.0, f64::max);
        assert!((model.summary().least_norm.unwrap() / least - 1.0).abs() < 1e-11);
    }
}

/// In a gap with level ends, the tent of height y at t has ∫|f′|^p = y^p·(t^(1−p) + (1 − t)^(1−p)).
#[test]
fn first_order_bounds_on_a_line_are_tents() {
    for p in [1.0, 1.3, 2.0, 7.0] {
        let height = 2.0 / (0.2_f64.powf(1.0 - p) + 0.8_f64.powf(1.0 - p)).powf(1.0 / p);
        let model = fit(
            &line(&[0.0, 1.0]),
            &[5.0, 5.0],
            &format!("class sobolev:order=1,p={p} radius 2 noise none domain 0:3"),
        );
        assert_exact(&model, &[0.2], [5.0 - height, 5.0 + height], 1e-8);
        let reach = 2.0 * 2f64.powf(1.0 - 1.0 / p);
        assert_exact(&model, &[3.0], [5.0 - reach, 5.0 + reach], 1e-8);
        assert_eq!(model.predict(&line(&[3.01])).unwrap().upper, [f64::INFINITY]);
    }
}

/// With |f″| ≤ R the extreme function between two zeros is a parabola; with ∫|f″| ≤ R it has one kink.
#[test]
fn second_order_bounds_on_a_line_are_parabolas_and_kinks() {
    for (p, height) in [("inf", 0.3 * 0.7 / 2.0), ("1", 0.3 * 0.7)] {
        let model = fit(
            &line(&[0.0, 1.0]),
            &[0.0, 0.0],
            &format!("class sobolev:order=2,p={p} radius 1 noise none domain 0:1"),
        );
        assert_exact(&model, &[0.3], [-height, height], 1e-8);
    }
}

/// Two unrelated methods: conic programs over Peano kernels, and the linear algebra of the thin-plate kernel.
#[test]
fn order_two_with_p_two_is_the_thin_plate() {
    let mut random = Random::new(2);
    let (sites, queries) = (random.sites(25, 1).select((0..25).chain([3])), ticks(8));
    for (noise, level) in [("none", 0.0), ("max:0.02", 0.02), ("rms:0.02", 0.02), ("sd:0.02", 0.02)] {
        let values = random.on_edge(&at(&sites, |x| (4.0 * x[0]).sin()), 0.8 * level);
        let [spline, kernel] = ["sobolev:order=2,p=2", "thin-plate"]
            .map(|class| fit(&sites, &values, &format!("class {class} radius 14 noise {noise} domain 0:1")));
        let [a, b] = [&spline, &kernel].map(|model| model.predict(&queries).unwrap());
        assert!(rmse(&a.lower, &b.lower) + rmse(&a.upper, &b.upper) < 1e-4, "{noise}");
        assert!(
            (spline.summary().least_norm.unwrap() / kernel.summary().least_norm.unwrap() - 1.0).abs() < 1e-5,
            "{noise}"
        );
    }
}

/// The lower end comes from a dual field and the upper from a fit, so their agreement checks both.
#[test]
fn least_norms_from_below_and_above_agree() {
    let mut random = Random::new(3);
    let sites = random.sites(16, 1);
    let classes = [
        "lipschitz:exponent=0.6",
        "sobolev:order=1,p=1",
        "sobolev:order=1,p=1.5",
        "sobolev:order=2,p=4",
        "besov:order=1.5,p=2,q=1",
        "besov:order=1.2,p=inf,q=3",
    ];
    for (class, (noise, level)) in classes
        .into_iter()
        .flat_map(|class| [("none", 0.0), ("max:0.02", 0.02), ("rms:0.02", 0.02)].map(|noise| (class, noise)))
    {
        let values = random.on_edge(&at(&sites, |x| (5.0 * x[0]).cos()), level);
        let summary = fit(&sites, &values, &format!("class {class} radius 1.2x noise {noise}")).summary();
        let ratio = summary.least_norm_upper.unwrap() / summary.least_norm.unwrap();
        assert!((1.0..1.03).contains(&ratio), "{class}, {noise}: {ratio}");
    }
}

/// A ramp of slope 1 has the norm 1 in every first-order class on the unit cube, and x²/2 in every second-order one.
#[test]
fn functions_on_the_edge_of_their_class_never_escape() {
    let mut random = Random::new(4);
    let cases = [
        ("lipschitz", 2, 90),
        ("sobolev:order=1,p=1.2", 1, 200),
        ("sobolev:order=1,p=inf", 3, 30),
        ("sobolev:order=1,p=2.5", 2, 60),
        ("sobolev:order=1,p=5", 3, 12),
        ("sobolev:order=2,p=inf", 1, 70),
    ];
    for (class, dimension, count) in cases {
        let truth = |site: &[f64]| if class.contains("order=2") { site[0] * site[0] / 2.0 } else { site[0] };
        let (sites, queries) = (random.sites(count, dimension), random.sites(3, dimension));
        for (noise, level) in [("none", 0.0), ("max:0.01", 0.01), ("rms:0.01", 0.01)] {
            let flags = format!("class {class} radius 1.000001 noise {noise} domain 0:1");
            let predicted = fit(&sites, &random.on_edge(&at(&sites, truth), level), &flags).predict(&queries).unwrap();
            assert_holds(&predicted, &at(&queries, truth), &flags);
        }
    }
}

/// A cone of height 1 and radius ρ has ∫|∇f|^p = volume·ρ^−p. It fits zeros at every site outside its base.
#[test]
fn a_cone_between_the_sites_is_allowed_for() {
    let mut random = Random::new(5);
    for (dimension, p) in [(2, 2.2), (2, 9.0), (3, 4.0)] {
        let sites = random.sites(40, dimension);
        let model = fit(&sites, &[0.0; 40], &format!("class sobolev:order=1,p={p} radius 1 noise none domain 0:1"));
        let queries = random.sites(50, dimension);
        for (query, upper) in queries.iter().zip(model.predict(&queries).unwrap().upper) {
            let base = at(&sites, |site| site.iter().zip(query).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt())
                .into_iter()
                .fold(9.0, f64::min);
            let volume =
                std::f64::consts::PI * base.powi(dimension as i32) * if dimension == 2 { 1.0 } else { 4.0 / 3.0 };
            assert!(
                (1.0..if p < 2.5 { 12.0 } else { 6.0 }).contains(&(upper / (base / volume.powf(1.0 / p)))),
                "{dimension}, {p}"
            );
        }
    }
}

/// One B-spline of level 4 has a norm of at most 2^(4·(s − 1/p)).
#[test]
fn a_single_b_spline_lies_in_its_besov_ball() {
    let bump = |x: &[f64]| match (16.0 * x[0] - 7.0).abs() {
        u if u < 1.0 => (4.0 + 3.0 * u * u * (u - 2.0)) / 6.0,
        u => (2.0 - u).max(0.0).powi(3) / 6.0,
    };
    let (sites, queries) = (Random::new(6).sites(30, 1), line(&[0.41, 0.4375, 0.47, 0.9]));
    for (order, p, q) in [(1.2, 1.0, 1.0), (1.0, 2.0, 2.0), (0.5, f64::INFINITY, f64::INFINITY), (2.0, 3.0, 1.5)] {
        let flags = format!(
            "class besov:order={order},p={p},q={q} radius {} noise none domain 0:1",
            1.0001 * (4.0 * (order - 1.0 / p)).exp2()
        );
        assert_holds(&fit(&sites, &at(&sites, bump), &flags).predict(&queries).unwrap(), &at(&queries, bump), &flags);
    }
}

#[test]
fn confidence_bounds_cover_a_kink() {
    let (mut random, sites, queries) = (Random::new(7), ticks(40), line(&[0.5]));
    for class in ["lipschitz", "sobolev:order=1,p=4"] {
        let flags = format!("class {class} radius 1 noise sd:0.1 domain 0:1");
        let mut covered = 0.0;
        for _ in 0..40 {
            let predicted = fit(&sites, &random.scattered(&at(&sites, |x| (x[0] - 0.5).abs()), 0.1), &flags)
                .predict(&queries)
                .unwrap();
            assert_eq!(coverage(&predicted, &predicted.value), 1.0, "{class}: the value is outside");
            covered += coverage(&predicted, &[0.0]);
        }
        assert!(covered >= 35.0, "{class}: {covered} of 40");
    }
}

/// With data 0 and 1 at the ends of the unit interval, the fit is a straight line of some slope s, whose loss is
/// ((1 − s)/2)^α + μ·s^β in every first-order class.
#[test]
fn two_points_give_the_least_loss_of_a_scan() {
    for class in [
        "sobolev:order=1,p=1.5 space linear:cells=7",
        "sobolev:order=1,p=1 space spline:degree=2,cells=3",
        "lipschitz",
        "lipschitz space linear:cells=4",
    ] {
        for (alpha, beta, mu) in [(1.0, 1.0, 0.2), (1.0, 1.0, 0.7), (2.0, 1.5, 0.1), (1.0, 3.0, 0.4), (2.5, 1.0, 0.05)]
        {
            let solve = fit(
                &line(&[0.0, 1.0]),
                &[0.0, 1.0],
                &format!("class {class} loss penalty:mu={mu},alpha={alpha},beta={beta}"),
            )
            .summary()
            .solve
            .unwrap();
            let slopes = (0..=10_000).map(|k| f64::from(k) / 1e4);
            let least = slopes.map(|s| ((1.0 - s) / 2.0).powf(alpha) + mu * s.powf(beta)).fold(f64::MAX, f64::min);
            assert!(
                (solve.objective - least).abs() < 1e-5
                    && solve.gap < 1e-4
                    && solve.objective - solve.gap <= least + 1e-8,
                "{class}: {solve:?}, {least}"
            );
        }
    }
}

/// Cubic splines with knots at the sites hold the smoothing spline, which is also a kernel fit.
#[test]
fn a_penalty_means_the_same_for_splines_and_kernels() {
    let mut random = Random::new(8);
    let sites = random.sites(40, 1);
    let values = random.scattered(&at(&sites, |x| (6.0 * x[0]).sin()), 0.1);
    for loss in ["penalty:mu=1e-5,alpha=2,beta=2", "penalty:mu=0.002"] {
        let [spline, kernel] = ["sobolev:order=2,p=2", "thin-plate"]
            .map(|class| fit(&sites, &values, &format!("class {class} loss {loss}")));
        assert!(rmse(&spline.values(&sites).unwrap(), &kernel.values(&sites).unwrap()) < 1e-4, "{loss}");
        assert!(
            [spline, kernel]
                .iter()
                .all(|model| model.summary().solve.is_some_and(|solve| solve.gap < 1e-5 * solve.objective))
        );
    }
}

/// f = x·y has |∇f|² = x² + y² and a Hessian of size √2, and lies in every spline space.
#[test]
fn norms_in_the_plane_are_in_the_table_s_units() {
    let sites = Sites::new(
        2,
        Vec::from_iter((0..64).flat_map(|k| [f64::from(k % 8) * 2.0 / 7.0, f64::from(k / 8) * 3.0 / 7.0])),
    )
    .unwrap();
    let norm = |class: &str| {
        let flags = format!("class sobolev:{class} space spline:degree=2,cells=2/3 loss penalty:mu=0");
        fit(&sites, &at(&sites, |site| site[0] * site[1]), &flags).summary().solve.unwrap().norm
    };
    assert!((norm("order=2,p=3") - 2f64.sqrt() * 6f64.cbrt()).abs() < 1e-8);
    assert!((norm("order=2,p=2,norm=full") - (24.0 + 26.0 + 12.0_f64).sqrt()).abs() < 1e-8);
    assert!((norm("order=1,p=inf") - 13f64.sqrt()).abs() < 1e-8);
}

#[test]
fn with_no_penalty_the_coefficients_are_the_smallest() {
    let model: Model =
        fit(&line(&[0.125]), &[1.0], "class sobolev:order=1,p=2 domain 0:1 space linear:cells=2 loss penalty:mu=0");
    assert!(rmse(&model.coefficients(), &[1.2, 0.4, 0.0]) < 1e-12);
}

#[test]
fn the_penalty_tames_an_over_parameterised_fit() {
    let (root, queries) = (|x: &[f64]| x[0].sqrt() / 4.0, ticks(2000));
    let sites = line(&[&[0.0, 1.0], Random::new(9).sites(38, 1).coordinates()].concat());
    let [penalised, bare] = [0.0046, 0.0].map(|mu| {
        let flags = format!(
            "class sobolev:order=1,p=1.5,norm=full space linear:cells=80 loss penalty:mu={mu},alpha=2,beta=1.5"
        );
        rmse(&fit(&sites, &at(&sites, root), &flags).values(&queries).unwrap(), &at(&queries, root))
    });
    assert!(penalised < 0.011 && bare > 10.0 * penalised, "{penalised} {bare}");
}

#[test]
fn noisy_data_bound_the_function_at_their_own_sites() {
    let sites =
        Sites::new(2, Vec::from_iter((0..9).flat_map(|k| [f64::from(k % 3) / 2.0, f64::from(k / 3) / 2.0]))).unwrap();
    let model = fit(
        &sites,
        &at(&sites, |site| site[0] + site[1]),
        "class sobolev:order=1,p=4 radius 3 noise rms:0.1 domain 0:1",
    );
    assert_exact(&model, &[0.5, 0.5], [0.7, 1.3], 1e-6);
}

#[test]
fn many_noisy_rows_prove_their_least_curvature() {
    let mut random = Random::new(10);
    let sites = random.sites(400, 1);
    let values = at(&sites, |x| (5.0 * x[0]).sin()).into_iter().map(|value| value + 0.1 * random.uniform() - 0.05);
    let refusal =
        try_fit(&sites, &Vec::from_iter(values), "class sobolev:order=2,p=4 radius 10 noise max:0.05 domain 0:1");
    assert!(
        matches!(refusal, Err(optrec::Error::RadiusTooSmall { least, enough: Some(enough), .. }) if enough < 1.02 * least),
        "{refusal:?}"
    );
}

/// Of the two rows at each site, the means lie 0.0435 apart, and the noise that their scatter leaves brings them nearer.
#[test]
fn an_offset_does_not_move_the_least_constant() {
    let least = |offset: f64| {
        let values = [0.965, 0.97, 0.928, 0.92].map(|value| offset + value);
        fit(&line(&[0.0, 0.0, 1.0, 1.0]), &values, "class lipschitz radius 1 noise rms:0.01")
            .summary()
            .least_norm
            .unwrap()
    };
    let exact = 0.0435 - (4e-4 - 4.45e-5_f64).sqrt();
    assert!((least(0.0) - exact).abs() < 1e-7 && (least(1e6) - exact).abs() < 1e-6);
}

/// So many sites are split on several threads, and so many queries go down the tree in full packets.
#[test]
fn a_large_search_finds_what_a_full_one_does() {
    let mut random = Random::new(11);
    let (sites, queries) = (random.sites(20_000, 2), random.sites(3000, 2));
    let values = at(&sites, franke);
    let predicted = fit(&sites, &values, "class lipschitz radius 3.5 noise none").predict(&queries).unwrap();
    for row in (0..3000).step_by(15) {
        let reach = |site: &[f64]| 3.5 * (site[0] - queries.get(row)[0]).hypot(site[1] - queries.get(row)[1]);
        let end = |side: f64| {
            sites.iter().zip(&values).map(|(site, value)| side * value + reach(site)).fold(f64::MAX, f64::min)
        };
        assert!((predicted.upper[row] - end(1.0)).abs() + (predicted.lower[row] + end(-1.0)).abs() < 1e-12);
    }
}

#[test]
fn one_distant_site_does_not_choose_the_penalty() {
    let (mut random, wave) = (Random::new(5), |x: &[f64]| (6.0 * x[0]).sin());
    let sites = line(&[random.sites(59, 1).coordinates(), &[10.0]].concat());
    let (values, queries) = (random.scattered(&at(&sites, wave), 0.05), ticks(100));
    for class in ["sobolev:order=2,p=2", "variation"] {
        let error =
            rmse(&fit(&sites, &values, &format!("class {class}")).values(&queries).unwrap(), &at(&queries, wave));
        assert!(error < 0.06, "{class}: {error}");
    }
}

#[test]
fn a_multiple_of_no_norm_is_a_radius_that_reads_back() {
    let model = fit(&ticks(5), &[0.1, -0.1, 0.0, 0.1, 0.0], "class variation noise max:1 radius 2x");
    let radius = model.summary().radius.unwrap();
    assert!(radius < 1e-100 && format!("{radius:e}").parse::<optrec::Radius>().is_ok(), "{radius:e}");
    assert!(!model.summary().to_string().contains(" -0 "));
}
