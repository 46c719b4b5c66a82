//! Widths against their known values, and learning curves against their known rates.

use std::f64::consts::PI;

use optrec::{LearningStudy, Measurements, Monitor, Norm, Samples, Sites, Widths, WidthsStudy};

use crate::support::{Random, at, fit, settings, ticks};

fn widths(class: &str, domain: &str, norm: &str, size: usize, repeats: usize) -> Widths {
    let (class, domain, norm) = (class.parse().unwrap(), domain.parse().unwrap(), norm.parse().unwrap());
    let study = WidthsStudy { class, radius: 3.0, domain, norm, sizes: vec![size], repeats: Some(repeats), seed: 0 };
    study.run(Monitor::default()).unwrap()
}

#[track_caller]
fn assert_brackets([low, high]: [f64; 2], exact: f64, [least, most]: [f64; 2]) {
    assert!(least * exact <= low && low <= exact && exact <= high && high <= most * exact, "{low} {exact} {high}");
}

/// On an interval of length 2, with 5 sites.
#[test]
fn widths_of_order_one_on_a_line_are_exact() {
    for (class, norm, exact) in [
        ("sobolev:order=1,p=2", "l2", 2.0 / (5.0 * PI)),
        ("lipschitz", "sup", 0.2),
        ("lipschitz", "l1", 0.2),
        ("sobolev:order=1,p=1", "l1", 0.2),
    ] {
        let found = widths(class, "1:3", norm, 5, 2);
        for bracket in [found.gelfand[0], found.sampling[0]] {
            assert_brackets(bracket, 3.0 * exact, [0.999, 1.001]);
        }
    }
}

/// One uniform site is at a mean distance of 3/4 from the further end.
#[test]
fn the_average_meets_its_expectation_within_its_error() {
    let found = widths("lipschitz", "0:1", "sup", 1, 400);
    assert!((found.average[0] - 2.25).abs() < 3.0 * found.standard_error[0]);
    assert!((found.standard_error[0] / (3.0 / 48f64.sqrt() / 20.0) - 1.0).abs() < 0.1);
}

/// The eigenvalues of e^−|x − y| on [0, 1] are 2/(1 + ω²), with ω the roots of ω + 2·atan ω = kπ. Those of the bending
/// energy are ω⁻⁴, with cos ω·cosh ω = 1, after the two lines that cost nothing.
#[test]
fn kernel_widths_hold_the_eigenvalues() {
    let root = (0..50).fold(0.0, |omega: f64, _| 7.0 * PI - 2.0 * omega.atan());
    let rough = widths("matern:nu=0.5,length=1,trend=none", "0:1", "l2", 6, 2);
    assert_brackets(rough.gelfand[0], 3.0 * (2.0 / (1.0 + root * root)).sqrt(), [0.85, 1.2]);
    assert_brackets(widths("thin-plate", "0:1", "l2", 4, 2).gelfand[0], 3.0 / 10.995_607_838_f64.powi(2), [0.99, 1.01]);
}

/// The first cosines of a rectangle leave the next one, whose gradient is its frequency times as large as itself.
#[test]
fn cosines_attain_the_upper_end_for_a_bounded_slope() {
    let found = widths("lipschitz", "0:3,0:1", "l2", 3, 2);
    assert_eq!(found.measurements, [Measurements::Cosines { half_waves: vec![vec![0, 0], vec![1, 0], vec![2, 0]] }]);
    assert!((found.gelfand[0][1] / (3.0 * 3f64.sqrt() / PI) - 1.0).abs() < 1e-9, "{found}");
}

/// The kernel is totally positive, so its k-th eigenfunction changes sign k times.
#[test]
fn a_kernels_measurements_are_its_eigenfunctions() {
    let found = widths("matern:nu=inf,length=0.3,trend=none", "0:1", "l2", 3, 2);
    let Measurements::Sums { weights, .. } = &found.measurements[0] else { panic!("{found}") };
    let changes = |own: &Vec<f64>| own.windows(2).filter(|pair| (pair[0] > 0.0) != (pair[1] > 0.0)).count();
    assert_eq!(Vec::from_iter(weights.iter().map(changes)), [0, 1, 2]);
}

#[test]
fn gelfand_widths_are_bracketed_within_three() {
    for (class, domain, norm) in [
        ("sobolev:order=2,p=inf", "0:1", "sup"),
        ("sobolev:order=1,p=4", "0:1", "sup"),
        ("lipschitz:slopes=2/0.5", "0:1,0:4", "sup"),
        ("lipschitz:exponent=0.5", "0:1", "l2"),
    ] {
        let found = widths(class, domain, norm, 16, 2);
        let [low, high] = found.gelfand[0];
        assert!(low <= high && high <= 3.0 * low, "{found}");
    }
}

#[test]
fn brackets_are_in_order_and_their_sites_attain_them() {
    for (class, domain, norm, slack) in [
        ("lipschitz:exponent=0.5", "0:1,0:2", "sup", 1.3),
        ("lipschitz", "0:1,0:2", "l2", 1.2),
        ("lipschitz", "0:1,0:1,0:1,0:1", "sup", 2.2),
        ("matern:nu=2.5,length=0.5,trend=linear", "0:1,0:1", "sup", 2.5),
        ("matern:nu=3.5,length=0.2,trend=none", "0:1", "sup", 2.5),
        ("sobolev:order=1,p=3", "0:1", "sup", 1.7),
        ("sobolev:order=1,p=4", "0:1,0:1", "sup", 6.0),
        ("variation", "0:1", "sup", 6.0),
    ] {
        let found = widths(class, domain, norm, 8, 4);
        let ([least, most], [low, high]) = (found.gelfand[0], found.sampling[0]);
        assert!(0.0 < least && least <= low && least <= most && most <= high, "{found}");
        assert!(low <= high && high <= slack * low && high <= found.average[0] && !found.sampled[0], "{found}");
        let sites = Sites::new(found.sites[0][0].len(), found.sites[0].concat()).unwrap();
        let model = fit(&sites, &vec![0.0; sites.len()], &format!("class {class} radius 3 noise none domain {domain}"));
        let [witnessed, _] =
            model.certify(norm.parse::<Norm>().unwrap(), &[], Monitor::default()).unwrap().optimal_error;
        assert!(sites.len() <= 8 && witnessed <= high, "{found}");
    }
}

/// A broken line through Brownian motion errs as m^(−1/2), and noise in the rows to score on stays.
#[test]
fn a_learning_curve_finds_the_rate_and_the_noise() {
    let mut random = Random::new(5);
    let mut walk = vec![0.0];
    (1..1000).for_each(|k| walk.push(walk[k - 1] + random.normal() / 1000f64.sqrt()));
    let samples = Samples::new(ticks(1000), walk).unwrap();
    let study = LearningStudy { sizes: vec![80, 20, 40], repeats: Some(12), error: Some(0.03) };
    let found = study.run(&samples, &settings("class matern:nu=0.5,length=10 noise none"), Monitor::default()).unwrap();
    // Random gaps leave a mean square error of 1/(3m).
    let (needed, [low, high]) = (1.0 / 3.0 / 0.03_f64.powi(2), found.samples_range.unwrap());
    assert!((found.rate.unwrap() + 0.5).abs() < 0.12 && low < needed && needed < high && high < 10.0 * low, "{found}");
    assert_eq!((found.sizes, found.failure.unwrap()), (vec![20, 40, 80], vec![1.0; 3]));

    let sites = random.sites(400, 1);
    let noisy = Samples::new(sites.clone(), random.scattered(&at(&sites, |site| (5.0 * site[0]).sin()), 0.1)).unwrap();
    let study = LearningStudy { sizes: vec![10, 30, 90], repeats: Some(4), error: Some(0.07) };
    let found = study.run(&noisy, &settings("class matern:nu=2.5"), Monitor::default()).unwrap();
    assert!((found.noise - 0.1).abs() < 0.01 && found.samples_needed.is_none(), "{found}");
    assert!(found.to_string().contains("the noise alone"));
    let study = LearningStudy { sizes: vec![399], ..study };
    assert!(study.run(&noisy, &settings(""), Monitor::default()).unwrap_err().to_string().contains("over 380"));
}
