//! Brackets on the optimal error, and their witnesses.

use std::f64::consts::PI;

use optrec::{Certificate, Class, Column, Model, Monitor, Norm, Samples, Settings, Snapshots};

use crate::support::*;

fn certify(model: &Model, norm: &str, inflations: &[f64]) -> Certificate {
    model.certify(norm.parse().unwrap(), inflations, Monitor::default()).unwrap()
}

#[track_caller]
fn assert_brackets([low, high]: [f64; 2], exact: f64, ratio: f64) {
    assert!(low <= exact * (1.0 + 1e-9) && exact <= high && high <= ratio * low, "{low}..{high} for {exact}");
}

/// Between two zeros a unit apart, the extreme functions are a tent (Lipschitz), sin πx (the other two, in L₂), and the
/// function that represents the value at the middle (in the sup norm).
#[test]
fn radii_between_two_zeros_are_the_known_ones() {
    for (class, norm, exact, ratio) in [
        ("lipschitz", "sup", 0.5, 1.01),
        ("lipschitz", "l1", 0.25, 1.02),
        ("lipschitz:exponent=0.5", "l2", 0.5, 1.02),
        ("sobolev:order=1,p=2", "sup", 0.5, 1.01),
        ("sobolev:order=1,p=12", "sup", 0.5, 1.01),
        ("sobolev:order=1,p=2", "l2", 1.0 / PI, 1.4),
        ("sobolev:order=1,p=1", "l2", 0.5, 1.1),
        ("thin-plate", "l2", 1.0 / (PI * PI), 1.03),
        ("thin-plate", "sup", 48f64.sqrt().recip(), 1.01),
        ("sobolev:order=2,p=2", "l2", 1.0 / (PI * PI), 1.1),
    ] {
        let model = fit(&line(&[0.0, 1.0]), &[0.0, 0.0], &format!("class {class} radius 1 noise none domain 0:1"));
        let certificate = certify(&model, norm, &[]);
        assert_brackets(certificate.optimal_error, exact, ratio);
        assert!(!certificate.sampled && (1.0..ratio).contains(&certificate.constant), "{class}, {norm}: {certificate}");
    }
}

/// Both zeros may rise by ε, which lifts the tent by as much.
#[test]
fn inflation_adds_its_own_size_to_a_tent() {
    let model = fit(&line(&[0.0, 1.0]), &[0.0, 0.0], "class lipschitz radius 1 noise none");
    for inflated in certify(&model, "sup", &[0.0, 0.1]).inflated {
        assert_brackets(inflated.optimal_error, 0.5 + inflated.epsilon, 1.02);
    }
}

#[test]
fn witnesses_fit_stay_between_the_bounds_and_are_as_far_apart_as_certified() {
    let mut random = Random::new(1);
    let (sites, queries) = (random.sites(12, 1), ticks(400));
    let classes =
        ["lipschitz", "sobolev:order=1,p=1.5", "sobolev:order=2,p=inf", "matern:nu=1.5,length=0.5,trend=constant"];
    for (class, (noise, level)) in
        classes.into_iter().zip([("rms:0.02", 0.02), ("max:0.02", 0.02), ("none", 0.0), ("max:0.02", 0.02)])
    {
        let values = random.on_edge(&at(&sites, |x| (2.0 * x[0]).sin() / 2.0), level / 2.0);
        let model = fit(&sites, &values, &format!("class {class} radius 3 noise {noise} domain 0:1"));
        let (certificate, witnesses) =
            (certify(&model, "l2", &[]), model.witnesses(Norm::L2, Monitor::default()).unwrap());
        let ([low, high], predicted) = (witnesses.values(&queries).unwrap(), model.predict(&queries).unwrap());
        for (witness, at_sites) in [&low, &high].into_iter().zip(witnesses.values(&sites).unwrap()) {
            assert!(rmse(&at_sites, &values) <= level + 1e-7, "{class}");
            assert!(
                (0..400).all(|i| (predicted.lower[i] - 1e-6..predicted.upper[i] + 1e-6).contains(&witness[i])),
                "{class}"
            );
            assert!(rmse(witness, &predicted.value) <= certificate.error, "{class}");
        }
        assert!(
            (0.99..1.03).contains(&(rmse(&low, &high) / 2.0 / certificate.optimal_error[0])),
            "{class}: {certificate}"
        );
    }
}

#[test]
fn no_site_has_wider_bounds_than_the_certificate_allows() {
    let mut random = Random::new(2);
    let (sites, queries) = (random.sites(15, 2), random.sites(3000, 2));
    for class in [
        "thin-plate",
        "matern:nu=0.5,length=1/2,trend=none",
        "matern:nu=3.5,length=0.5,trend=constant",
        "matern:nu=inf,length=0.4,trend=linear",
        "sobolev:order=1,p=5",
    ] {
        let model = fit(&sites, &at(&sites, franke), &format!("class {class} radius 1.5x noise none domain 0:1"));
        let (certificate, predicted) = (certify(&model, "sup", &[]), model.predict(&queries).unwrap());
        let worst = (0..3000)
            .map(|i| (predicted.upper[i] - predicted.value[i]).max(predicted.value[i] - predicted.lower[i]))
            .fold(0.0, f64::max);
        assert!(worst <= certificate.error && certificate.constant < 2.0, "{class}: {worst}, {certificate}");
    }
}

/// From the centre of the unit cube in four dimensions, a corner is 1 away and the mean square distance is 1/3.
#[test]
fn many_inputs_are_sampled_and_say_so() {
    let model =
        fit(&optrec::Sites::new(4, vec![0.5; 4]).unwrap(), &[0.0], "class lipschitz radius 1 noise none domain 0:1");
    for (norm, exact) in [("sup", 1.0), ("l2", 3f64.sqrt().recip())] {
        let certificate = certify(&model, norm, &[]);
        assert!(
            (certificate.error / exact - 1.0).abs() < 0.01
                && certificate.sampled
                && certificate.to_string().contains("estimates")
        );
    }
}

/// In L₂ the witnesses may part in one narrow gap only, which no corner of a coarse cell sees.
#[test]
fn witnesses_count_wherever_they_part() {
    let sites = line(&[&[0.0, 1.0], Random::new(0).sites(158, 1).coordinates()].concat());
    let model =
        fit(&sites, &at(&sites, |x| x[0].sqrt() / 4.0), "class sobolev:order=1,p=1.5 radius 1 noise none domain 0:1");
    let certificate = certify(&model, "l2", &[]);
    assert!(certificate.constant < 2.0, "{certificate}");
}

/// Each error is far below 1, so its hundredth power is below the smallest double.
#[test]
fn a_high_power_does_not_underflow() {
    let sites = line(&Vec::from_iter((0..=2000).map(|k| f64::from(k) / 2000.0)));
    let model = fit(&sites, &[0.0; 2001], "class sobolev:order=1,p=12 radius 1 noise none domain 0:1");
    // One tent of norm 1 in a gap of width h has the height h^(11/12)/2, and its L₁₀₀ norm is (h/101)^(1/100) of that.
    let tent = 5e-4_f64.powf(11.0 / 12.0) / 2.0 * (5e-4_f64 / 101.0).powf(0.01);
    assert!((tent..1.5 * tent).contains(&certify(&model, "l100", &[]).error));
}

/// Two zeros that nearly coincide clamp the beam, whose largest deflection is then the largest √(x³(1 − x)²(4 − x)/12).
#[test]
fn a_witness_cannot_slip_between_close_sites() {
    let model = fit(&line(&[0.0, 1e-7, 1.0]), &[0.0; 3], "class sobolev:order=2,p=2 radius 1 noise none domain 0:1");
    let exact = at(&ticks(2000), |x| (x[0].powi(3) * (1.0 - x[0]).powi(2) * (4.0 - x[0]) / 12.0).sqrt())
        .into_iter()
        .fold(0.0, f64::max);
    let [low, high] = certify(&model, "sup", &[]).optimal_error;
    assert!(low <= 1.001 * exact && (exact..1.02 * exact).contains(&high), "{low}..{high} for {exact}");
}

#[test]
fn inflation_keeps_each_row_s_level() {
    let (target, levels) = (Column::new("y", vec![0.0, 2.0, 0.0]), Column::new("level", vec![0.0, 1.5, 0.0]));
    let samples = Samples::named(vec!["x".into()], line(&[0.0, 1.0, 2.0]), target, Some(levels)).unwrap();
    let certificate =
        certify(&optrec::fit(samples, &settings("class lipschitz radius 1 noise max:level")).unwrap(), "sup", &[0.01]);
    assert!(
        (certificate.optimal_error[0] - 0.25).abs() < 1e-3
            && (0.25..0.261).contains(&certificate.inflated[0].optimal_error[0])
    );
}

/// A function cannot stray from its interpolant in every cell at once, nor can the noise be worst for every node.
#[test]
fn brackets_of_kernels_in_the_plane_are_narrow() {
    let mut random = Random::new(3);
    let sites = random.sites(40, 2);
    for (class, noise, ratio) in [
        ("thin-plate", "none", 1.1),
        ("matern:nu=0.5,length=0.5,trend=constant", "none", 2.0),
        ("matern:nu=1.5,length=0.3/0.5,trend=linear", "rms:0.02", 2.0),
    ] {
        let model = fit(&sites, &at(&sites, franke), &format!("class {class} radius 2x noise {noise} domain 0:1"));
        let [low, high] = certify(&model, "l2", &[]).optimal_error;
        assert!(low > 0.0 && high <= ratio * low, "{class}, {noise}: {low}..{high}");
    }
}

/// Four zeros that nearly coincide fix three derivatives. One length away, that leaves 1 − e⁻¹·(1 + 1 + ½ + ⅙) of k(x, x).
#[test]
fn the_lower_end_owes_nothing_to_a_misfit() {
    let exact = (1.0 - (8.0 / 3.0) / 1f64.exp()).sqrt();
    for step in [1e-2, 1e-3, 1e-6] {
        let sites = line(&[-1.5, -0.5, 0.5, 1.5].map(|k| 0.5 + k * step));
        let model = fit(&sites, &[0.0; 4], "class matern:nu=inf,length=0.5,trend=none radius 1 noise none domain 0:1");
        let certificate = certify(&model, "sup", &[]);
        let [low, high] = certificate.optimal_error;
        assert!(low <= exact && 0.99 * exact <= high && !certificate.sampled, "{step}: {certificate}");
        assert!(low > 0.0 || certificate.witness_radius > Some(0.9 * exact), "{step}: {certificate}");
    }
}

/// The second function misses the datum by less than any solver sees, so only the first fits.
#[test]
fn a_function_of_a_table_that_nearly_fits_is_no_witness() {
    let table =
        |miss: f64| Snapshots::new("table", functions(&[0.0, 1.0], &[vec![0.0, 0.0], vec![miss, 1.0], vec![1.0, 1.0]]));
    for (miss, exact) in [(1e-11, 0.0), (0.0, 0.5)] {
        for class in [Class::Set(table(miss)), Class::Hull(table(miss))] {
            let samples = Samples::new(line(&[0.0]), vec![0.0]).unwrap();
            let model = optrec::fit(samples, &Settings { class, ..settings("noise none") }).unwrap();
            let [low, high] = certify(&model, "sup", &[]).optimal_error;
            assert!((0.999 * exact..=exact).contains(&low) && high >= exact, "{miss}: {low}..{high}");
        }
    }
}

/// Only the constant 1 rises and is within the noise of falling data. A miss of δ would free it by √δ.
#[test]
fn witnesses_on_the_edge_of_the_noise_prove_nothing() {
    let model = fit(&line(&[0.0, 1.0]), &[2.0, 0.0], "class lipschitz radius 100 noise rms:1 increasing x1");
    assert_eq!(certify(&model, "sup", &[]).optimal_error[0], 0.0);
}
