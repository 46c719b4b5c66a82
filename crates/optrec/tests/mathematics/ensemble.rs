//! The rivals of the default's processes: each wins where it should, and can be stated again and saved.

use std::f64::consts::TAU;

use optrec::{Holdout, Model, Samples, Sites};

use crate::default::{assert_refits, error};
use crate::support::*;

type Truth = fn(&[f64]) -> f64;

fn learned(rows: usize, inputs: usize, noise: f64, truth: Truth, flags: &str) -> (Model, Sites) {
    let mut random = Random::new(19);
    let sites = random.sites(rows, inputs);
    (fit(&sites, &random.scattered(&at(&sites, truth), noise), flags), random.sites(1000, inputs))
}

fn ridges(x: &[f64]) -> f64 {
    let along = |rate: f64| (0..x.len()).map(|k| (x[k] - 0.5) * (rate * k as f64).cos()).sum::<f64>();
    along(1.3).abs() + (2.0 * along(2.1)).tanh()
}

#[test]
fn each_rival_beats_a_process_where_it_should_with_bounds_that_hold() {
    let cases: [(usize, usize, &str, Truth); 3] = [
        (1200, 3, "+trees", |x| (3.0 * x[0]).floor() * f64::from(x[1] > 0.4) + f64::from(x[2] > 0.7)),
        (600, 14, "+directions", ridges),
        (3200, 6, "+perceptron", |x| (6.0 * (x[0] * x[1] + x[2] * x[3] - x[4] * x[5])).sin().abs()),
    ];
    for (rows, inputs, member, truth) in cases {
        let ((model, asked), (plain, _)) =
            (learned(rows, inputs, 0.05, truth, ""), learned(rows, inputs, 0.05, truth, "class matern:nu=1.5"));
        let class = model.summary().class.to_string();
        assert!(class.contains(member), "{class}");
        assert!(error(&model, &asked, truth) < 0.7 * error(&plain, &asked, truth), "{member}");
        let held = coverage(&model.predict(&asked).unwrap(), &Random::new(1).scattered(&at(&asked, truth), 0.05));
        assert!((0.925..0.99).contains(&held), "{member}: {held}");
        assert_refits(&model, &asked);
        assert_eq!(reloaded_one(&model).unwrap(), model);
    }
}

#[test]
fn a_smooth_function_keeps_its_processes_alone() {
    let class = learned(600, 2, 0.02, |x| (4.0 * x[0]).sin() * x[1], "").0.summary().class.to_string();
    assert!(["trees", "additive", "perceptron"].iter().all(|rival| !class.contains(rival)), "{class}");
}

/// Trees are flat almost everywhere, which must not be given as their slope.
#[test]
fn the_slopes_of_trees_are_those_of_chords() {
    let spec = "class mix+trees:depth=2,rounds=200+process:amplitude=1,noise=0.1+radial:nu=1.5,length=1/1";
    let slopes =
        learned(2000, 2, 0.01, |x| 3.0 * x[0] - x[1], spec).0.gradients(&[[0.5, 0.5]][..].try_into().unwrap()).unwrap();
    assert!((slopes[0] - 3.0).abs() < 0.3 && (slopes[1] + 1.0).abs() < 0.3, "{slopes:?}");
}

/// Twelve thousand rows are past one dense system.
#[test]
fn cycles_and_sums_are_kept_in_large_tables() {
    let cycle: Truth = |x| (TAU * 2900.0 * x[0]).sin() + x[0];
    let sum: Truth = |x| x.iter().map(|x| (11.0 * x).sin()).sum();
    for (inputs, truth) in [(1, cycle), (6, sum)] {
        let (model, asked) = learned(12_000, inputs, 0.3, truth, "");
        assert!(error(&model, &asked, truth) < 0.04, "{inputs}: {}", error(&model, &asked, truth));
    }
}

/// Trees could learn each group's offset from its site, which says nothing of a new group.
#[test]
fn rivals_are_judged_on_whole_groups() {
    let mut random = Random::new(2);
    let (centres, offsets) = (random.sites(30, 1), Vec::from_iter((0..30).map(|_| random.normal())));
    let sites =
        Sites::new(2, Vec::from_iter((0..600).flat_map(|row| [centres.get(row % 30)[0], (row / 30) as f64]))).unwrap();
    let values =
        random.scattered(&Vec::from_iter((0..600).map(|row| offsets[row % 30] + (row / 30) as f64 / 10.0)), 0.05);
    let groups = Holdout::Groups { columns: Vec::new(), codes: (0..600).map(|row| f64::from(row % 30)).collect() };
    let model = optrec::fit(Samples::new(sites, values).unwrap().judged_on(&groups).unwrap(), &settings("")).unwrap();
    assert!(!model.summary().class.to_string().contains("trees"));
}
