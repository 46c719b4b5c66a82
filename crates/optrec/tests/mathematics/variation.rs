//! The variation class, against closed forms and independent solvers.

use optrec::{Basis, Error, Exactness, Monitor, Norm, Sites};
use optrec_dense::conic::{Affine, Program};

use crate::support::*;

/// A network of five neurons through the unit cube, whose variation norm is at most 1.
fn teacher(random: &mut Random, dimension: usize) -> impl Fn(&[f64]) -> f64 + use<> {
    let neurons = [0.2, -0.2, 0.2, 0.2, -0.2].map(|outer| {
        let direction = Vec::from_iter((0..dimension).map(|_| random.normal()));
        (outer / direction.iter().map(|x| x * x).sum::<f64>().sqrt(), direction, random.sites(1, dimension))
    });
    move |site| {
        let each = neurons.iter().map(|(outer, direction, through)| {
            outer * (0..site.len()).map(|k| direction[k] * (site[k] - through.get(0)[k])).sum::<f64>().max(0.0)
        });
        3.0 + each.sum::<f64>()
    }
}

/// The class as a conic program over every hinge through a site: exact on a line, and in 180 directions in a plane.
/// Returns the program, the norm, and the value at each site.
fn by_listed_hinges(sites: &Sites) -> (Program, Affine, Vec<Affine>) {
    let (mut program, mut norm, turns) = (Program::new(0), Affine::default(), [2, 180][sites.dimension() - 1]);
    let mut values = vec![program.variable(); sites.len()];
    for (turn, pivot) in (0..turns).flat_map(|turn| sites.iter().map(move |pivot| (turn, pivot))) {
        let (sin, cos) = (std::f64::consts::TAU * f64::from(turn) / f64::from(turns)).sin_cos();
        let weight = program.variable();
        norm.add(1.0, &program.power_of(&weight, 1.0));
        for (value, site) in values.iter_mut().zip(sites.iter()) {
            let argument: f64 = site.iter().zip(pivot).zip([cos, sin]).map(|((x, p), a)| a * (x - p)).sum();
            value.add(argument.max(0.0), &weight);
        }
    }
    (program, norm, values)
}

fn errors(fitted: &[Affine], values: &[f64]) -> Vec<Affine> {
    fitted.iter().zip(values).map(|(fitted, value)| fitted.plus(-1.0, &Affine::constant(*value))).collect()
}

/// With level ends, the least norm is the total change of slope of the broken line.
#[test]
fn the_least_norm_on_a_line_is_the_total_change_of_slope() {
    let (sites, values) = (line(&[0.0, 1.0, 2.0, 4.0, 5.0, 7.0]), [1.0, 1.0, 3.0, 2.0, 5.0, 5.0]);
    let model = fit(&sites, &values, "class variation noise none");
    let (summary, exact) = (model.summary(), 2.0 + 2.5 + 3.5 + 3.0);
    assert!((exact - 1e-6..=exact).contains(&summary.least_norm.unwrap()));
    assert!((summary.least_norm_upper.unwrap() - exact).abs() < 1e-6);
    assert!(rmse(&model.values(&sites).unwrap(), &values) < 1e-8 && model.coefficients().len() < values.len());
    let refusal = try_fit(&sites, &values, "class variation noise none radius 10.99");
    assert!(matches!(refusal, Err(Error::RadiusTooSmall { least, .. }) if least > 10.999));
}

/// Between two zeros a tent has one kink of twice its slope, which two hinges at its tip make; beyond them, one hinge.
#[test]
fn two_level_sites_leave_a_tent() {
    let model = fit(&line(&[0.0, 2.0]), &[0.0, 0.0], "class variation noise none radius 3 domain 0:2");
    assert_exact(&model, &[1.0], [-1.5, 1.5], 1e-6);
    assert_exact(&model, &[2.5], [-1.5, 1.5], 1e-6);
    assert_exact(&model, &[2.0], [0.0, 0.0], 1e-300);
    let [low, high] = model.certify(Norm::SUP, &[], Monitor::default()).unwrap().optimal_error;
    assert!((1.499..=1.5).contains(&low) && (1.5..1.51).contains(&high), "{low} {high}");
}

#[test]
fn bounds_with_one_or_two_inputs_are_those_of_a_conic_program() {
    let mut random = Random::new(1);
    for (dimension, slack) in [(1, 1e-6), (2, 2e-3)] {
        for noise in ["none", "max:0.02", "rms:0.02"] {
            let (truth, all) = (teacher(&mut random, dimension), random.sites(9, dimension));
            let sites = all.select(0..8);
            let values = random.on_edge(&at(&sites, &truth), if noise == "none" { 0.0 } else { 0.02 });
            let [lower, upper] = [1.0, -1.0].map(|side| {
                let (mut program, norm, fitted) = by_listed_hinges(&all);
                let errors = errors(&fitted, &values);
                program.not_negative(&Affine::constant(1.2).plus(-1.0, &norm));
                match noise {
                    "none" => errors.iter().for_each(|error| program.zero(error)),
                    "max:0.02" => errors.iter().for_each(|e| program.length_at_most(&[e], &Affine::constant(0.02))),
                    _ => program.length_at_most(&Vec::from_iter(&errors), &Affine::constant(0.02 * 8f64.sqrt())),
                }
                side * program.minimise(&fitted[8].times(side)).unwrap().floor
            });
            let model = fit(&sites, &values, &format!("class variation radius 1.2 noise {noise}"));
            assert_exact(&model, all.get(8), [lower + 1e-7, upper - 1e-7], slack);
        }
    }
}

#[test]
fn a_stated_penalty_reaches_the_least_loss_of_a_conic_program() {
    let mut random = Random::new(2);
    let sites = random.sites(25, 1);
    let values = random.scattered(&at(&sites, |site| 4.0 * (5.0 * site[0]).sin()), 0.3);
    for (mu, alpha, beta) in
        [(0.003, 1.0, 1.0), (0.002, 2.0, 1.0), (1e-4, 2.0, 2.0), (1e-6, 1.0, 1.0), (50.0, 1.0, 1.0)]
    {
        let (mut program, norm, fitted) = by_listed_hinges(&sites);
        let misfit = program.norm_of(errors(&fitted, &values).chunks(1), 2.0).times(0.2);
        let loss = program.power_of(&misfit, alpha).plus(mu, &program.power_of(&norm, beta));
        let least = program.minimise(&loss).unwrap().floor;
        let flags = format!("class variation loss penalty:mu={mu},alpha={alpha},beta={beta}");
        let solve = fit(&sites, &values, &flags).summary().solve.unwrap();
        assert!((solve.objective / least - 1.0).abs() < 1e-4 && solve.gap < 1e-4 * least, "{flags}: {solve:?} {least}");
    }
}

/// The larger tables are past those of one program. Rounded values can need a little more norm than the truth has.
#[test]
fn bounds_hold_a_network_on_the_edge_of_the_class() {
    let mut random = Random::new(3);
    for (dimension, count) in [(1, 30), (1, 520), (2, 30), (2, 210), (3, 40), (12, 60)] {
        for (noise, level) in [("none", 0.0), ("max:0.01", 0.01), ("rms:0.01", 0.01)] {
            let (truth, sites) = (teacher(&mut random, dimension), random.sites(count, dimension));
            let values = random.on_edge(&at(&sites, &truth), level);
            let model = fit(&sites, &values, &format!("class variation radius 1.001 noise {noise}"));
            let around = random.sites(12, dimension).coordinates().iter().map(|x| 1.4 * x - 0.2).collect::<Vec<_>>();
            let queries = Sites::new(dimension, around).unwrap();
            let predicted = model.predict(&queries).unwrap();
            assert_holds(&predicted, &at(&queries, &truth), &format!("{count} rows of {dimension}, {noise}"));
            assert_eq!(predicted.basis, Basis::Guaranteed);
            assert!(model.summary().least_norm.unwrap() <= 1.0 + 1e-8 && model.coefficients().len() <= count);
        }
    }
}

/// Rows at one site are sorted by value, so a bound from only the nearest rows would take the lowest of them.
#[test]
fn repeated_rows_count_as_their_mean() {
    let mut random = Random::new(17);
    for dimension in [1, 2, 3] {
        let sites = random.sites(3, dimension).select((0..1200).map(|row| row % 3));
        let values = random.scattered(&[0.0; 1200], 1.0);
        let mean = values.iter().step_by(3).sum::<f64>() / 400.0;
        let model = fit(&sites, &values, "class variation radius 1000 noise sd:1 loss penalty:mu=1e-6");
        assert_exact(&model, sites.get(0), [mean - 1.9599 / 20.0, mean + 1.9599 / 20.0], 1e-3);
        // The scatter within the sites uses up all but 100 of the squared errors.
        let own = |site: usize| Vec::from_iter(values.iter().copied().skip(site).step_by(3));
        let scatter = |own: Vec<f64>| own.iter().map(|y| y * y).sum::<f64>() - own.iter().sum::<f64>().powi(2) / 400.0;
        let level = (((0..3).map(own).map(scatter).sum::<f64>() + 100.0) / 1200.0).sqrt();
        let model = fit(&sites, &values, &format!("class variation radius 1000 noise rms:{level}"));
        assert_exact(&model, sites.get(0), [mean - 0.5, mean + 0.5], 1e-3);
    }
}

/// A parabola's slopes run from −1 + h to 1 − h. What the radius has to spare buys a tent in any gap, of which a dip
/// gets the kinks at its two ends for free.
#[test]
fn exact_rows_on_a_line_have_exact_bounds_at_any_size() {
    let (sites, step) = (line(&Vec::from_iter((0..=4096).map(|k| f64::from(k) / 4096.0))), 1.0 / 4096.0);
    let values = at(&sites, |site| (site[0] - 0.5).powi(2));
    let model = fit(&sites, &values, &format!("class variation noise none radius {}", 3.0 - 2.0 * step));
    let (summary, chord) = (model.summary(), step * step / 2.0);
    assert!((summary.least_norm.unwrap() - (2.0 - 2.0 * step)).abs() < 1e-9);
    assert_eq!(summary.exactness, Some(Exactness::Exact));
    assert!(rmse(&model.values(&sites).unwrap(), &values) < 1e-9);
    assert_exact(&model, &[0.5 + step / 2.0], [chord - (1.0 + 8.0 * step) * step / 8.0, chord + step / 8.0], 1e-12);
    let [low, high] = model.certify(Norm::SUP, &[], Monitor::default()).unwrap().optimal_error;
    assert!(low > 0.99 * step / 8.0 && low <= high, "{low} {high}");
}

#[test]
fn bounds_on_many_rows_within_levels_are_attained() {
    let mut random = Random::new(18);
    for (dimension, count) in [(1, 3000), (2, 700)] {
        let (truth, sites) = (teacher(&mut random, dimension), random.sites(count, dimension));
        let values = Vec::from_iter(at(&sites, &truth).iter().map(|y| y + 0.1 * (random.uniform() - 0.5)));
        let summary = fit(&sites, &values, "class variation noise max:0.05 radius 1.1").summary();
        assert!(summary.least_norm_upper.unwrap() < 1.0001 * summary.least_norm.unwrap(), "{summary}");
        assert!(matches!(summary.exactness, Some(Exactness::Within(1.0..1.01))), "{summary}");
        assert!(summary.to_string().contains("times"));
    }
}

/// These tables are past those that one program meets, and the noise must still be a bound, not just a weight.
#[test]
fn a_stated_noise_is_kept_to_on_many_rows() {
    let mut random = Random::new(19);
    for (dimension, count, noise, level) in
        [(1, 3000, "none", 0.0), (1, 3000, "max:1e-4", 1e-4), (8, 410, "none", 0.0), (7, 600, "max:0.1", 0.1)]
    {
        let sites = random.sites(count, dimension);
        let values = at(&sites, |site| (4.0 * site[0]).sin() * site[dimension - 1]);
        let model = fit(&sites, &values, &format!("class variation noise {noise}"));
        let misses = model.values(&sites).unwrap().into_iter().zip(&values).map(|(fitted, y)| (fitted - y).abs());
        assert!(misses.fold(0.0, f64::max) < level + 1e-7 && model.coefficients().len() < count, "{dimension} {noise}");
    }
}

#[test]
fn many_exact_sites_on_one_line_in_space_are_met() {
    let along = Random::new(22).sites(150, 1);
    let sites = Sites::new(3, Vec::from_iter(along.axis(0).flat_map(|t| [t, 2.0 * t, 0.0]))).unwrap();
    let values = at(&sites, |site| (4.0 * site[0]).sin());
    let model = fit(&sites, &values, "class variation noise none");
    assert!(rmse(&model.values(&sites).unwrap(), &values) < 1e-7 && model.coefficients().len() < 150);
}

#[test]
fn more_exact_rows_than_can_be_met_are_refused() {
    let mut random = Random::new(20);
    let (sites, values) = (random.sites(4100, 3), random.scattered(&[0.0; 4100], 1.0));
    let message = try_fit(&sites, &values, "class variation noise none").unwrap_err().to_string();
    assert!(message.contains("4000") && message.contains("allow more noise"), "{message}");
}

#[test]
fn the_least_norm_of_three_inputs_is_bracketed_closely() {
    let mut random = Random::new(21);
    let (truth, sites) = (teacher(&mut random, 3), random.sites(80, 3));
    let summary = fit(&sites, &at(&sites, &truth), "class variation noise none radius 2").summary();
    let (lower, upper) = (summary.least_norm.unwrap(), summary.least_norm_upper.unwrap());
    assert!(lower <= 1.0 && upper < 1.2 * lower, "{lower} {upper}");
}

/// Two sites that nearly coincide fix a slope, which a program to a tolerance does not see.
#[test]
fn nearly_equal_sites_on_a_line_fix_the_slope() {
    let (sites, step) = (line(&[0.0, 0.5, 0.5 + 2f64.powi(-40), 1.0]), 2f64.powi(-40));
    let model = fit(&sites, &[1.0, 0.0, step, 1.0], "class variation noise none radius 5");
    assert!((model.summary().least_norm.unwrap() - 4.0).abs() < 1e-9);
    let [low, high] = model.certify(Norm::SUP, &[], Monitor::default()).unwrap().optimal_error;
    assert!(low > 0.99 * high && low <= high, "{low} {high}");
}

/// At the centre of ±eᵢ the best weights are equal, and miss by ½·√(1/d).
#[test]
fn the_bound_at_the_centre_of_a_cross_falls_with_the_dimension() {
    let corner = |k: usize| (0..9).map(move |axis| if axis == k / 2 { [1.0, -1.0][k % 2] } else { 0.0 });
    let sites = Sites::new(9, Vec::from_iter((0..18).flat_map(corner))).unwrap();
    let model = fit(&sites, &[0.0; 18], "class variation radius 6 noise none");
    assert_exact(&model, &[0.0; 9], [-1.0, 1.0], 2e-3);
}

#[test]
fn confidence_intervals_have_widths_that_ignore_the_values_and_cover() {
    let mut random = Random::new(4);
    for dimension in [1, 2, 4] {
        let (truth, sites, queries) =
            (teacher(&mut random, dimension), random.sites(20, dimension), random.sites(4, dimension));
        let draws = Vec::from_iter((0..10).map(|_| {
            let values = random.scattered(&at(&sites, &truth), 0.05);
            let model = fit(&sites, &values, "class variation radius 1 noise sd:0.05 loss penalty:mu=0.01");
            model.predict(&queries).unwrap()
        }));
        assert!(draws.iter().all(|draw| (mean_width(draw) / mean_width(&draws[0]) - 1.0).abs() < 1e-9));
        assert!(draws.iter().map(|draw| coverage(draw, &at(&queries, &truth))).sum::<f64>() >= 9.0);
    }
}

/// Witnesses must be in order at the widest site, or the lower end would be 0.
#[test]
fn witnesses_fit_and_meet_the_upper_end_in_the_sup_norm() {
    let mut random = Random::new(5);
    for (dimension, count, norm, ratio) in
        [(1, 8, Norm::SUP, 1.02), (1, 8, Norm::L2, 3.0), (2, 8, Norm::SUP, 1.02), (4, 12, Norm::SUP, 3.0)]
    {
        let (truth, sites) = (teacher(&mut random, dimension), random.sites(count, dimension));
        let values = at(&sites, &truth);
        let model = fit(&sites, &values, "class variation radius 1.5 noise none");
        let certificate = model.certify(norm, &[], Monitor::default()).unwrap();
        let [low, high] = certificate.optimal_error;
        assert!(high <= ratio * low && certificate.error <= 2.02 * high, "{dimension} inputs, {norm}: {certificate}");
        let (witnesses, queries) = (model.witnesses(norm, Monitor::default()).unwrap(), random.sites(10, dimension));
        assert!(witnesses.values(&sites).unwrap().iter().all(|fitted| rmse(fitted, &values) < 1e-7));
        let bounds = model.predict(&queries).unwrap();
        assert!(witnesses.values(&queries).unwrap().iter().all(|witness| coverage(&bounds, witness) == 1.0));
    }
}

#[test]
fn a_narrow_network_is_recovered_from_exact_rows_of_many_inputs() {
    let mut random = Random::new(6);
    let (truth, sites, queries) = (teacher(&mut random, 6), random.sites(200, 6), random.sites(200, 6));
    let model = fit(&sites, &at(&sites, &truth), "class variation noise none radius 2x");
    assert!(rmse(&model.values(&queries).unwrap(), &at(&queries, &truth)) < 1e-3);
}

#[test]
fn proved_bounds_follow_the_units() {
    let mut random = Random::new(14);
    for dimension in [1, 2, 3] {
        let (truth, sites, queries) =
            (teacher(&mut random, dimension), random.sites(15, dimension), random.sites(3, dimension));
        let [plain, small, large] = [(1.0, 1.0), (1e-30, 1e20), (1e40, 1e-9)].map(|(length, unit)| {
            let moved = |sites: &Sites| {
                Sites::new(dimension, Vec::from_iter(sites.coordinates().iter().map(|x| (x + 50.0) * length))).unwrap()
            };
            let flags = format!("class variation noise max:{:e} radius {:e}", 0.01 * unit, unit / length);
            mean_width(
                &fit(&moved(&sites), &at(&sites, |site| unit * truth(site)), &flags).predict(&moved(&queries)).unwrap(),
            ) / unit
        });
        assert!((small / plain - 1.0).abs() < 1e-3 && (large / plain - 1.0).abs() < 1e-3, "{plain} {small} {large}");
    }
}
