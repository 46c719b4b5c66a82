//! Rows far from the others: mistakes that must not bend the fit, and events that must not be lost.

use crate::default::{assert_refits, error};
use crate::support::*;
use optrec::Sites;

#[test]
fn mistakes_are_named_and_left_out_only_on_request() {
    let mut random = Random::new(8);
    let (sites, asked) = (random.sites(200, 2), random.sites(300, 2));
    let mut values = random.scattered(&at(&sites, franke), 0.02);
    let clean = error(&fit(&sites, &values, ""), &asked, franke);
    (values[9], values[150]) = (values[9] + 50.0, values[150] - 1.0);
    let [kept, without] = ["", "outliers auto"].map(|flags| fit(&sites, &values, flags));
    assert!(error(&without, &asked, franke) < 1.2 * clean);
    let misses =
        kept.values(&asked).unwrap().into_iter().zip(at(&asked, franke)).map(|(own, truth)| (own - truth).abs());
    assert!(misses.filter(|&miss| miss > 3.0 * clean).count() < 45);
    let there = kept.predict(&sites.select([9])).unwrap();
    assert!(there.lower[0] < franke(sites.get(9)) && values[9] < there.upper[0]);
    for model in [&kept, &without] {
        assert_eq!(model.summary().outliers, [10, 151]);
        let trials = model.left_out().into_iter();
        let missed = Vec::from_iter(trials.filter(|trial| trial.reach().abs() > 5.0).map(|trial| trial.row));
        assert!(
            model.summary().rows_checked == 200 && missed.len() == 2 && missed.contains(&10) && missed.contains(&151)
        );
        assert_refits(model, &asked);
    }
    for flags in ["class matern", "noise max:60"] {
        assert!(fit(&sites, &values, flags).summary().outliers.is_empty(), "{flags}");
    }
}

#[test]
fn a_mistake_is_found_among_many_rows() {
    let mut random = Random::new(9);
    let sites = random.sites(12_000, 2);
    let mut values = random.scattered(&at(&sites, franke), 0.05);
    values[7000] = 999.0;
    let model = fit(&sites, &values, "");
    assert_eq!(model.summary().outliers, [7001]);
    assert!(error(&model, &sites.select(6980..7000), franke) < 0.01);
}

#[test]
fn a_spike_a_hot_spot_and_a_heavy_tail_are_not_left_out() {
    let mut random = Random::new(10);
    let sites = random.sites(200, 2);
    let bump = |width: f64| {
        let square = |x: &[f64]| (x[0] - sites.get(0)[0]).powi(2) + (x[1] - sites.get(0)[1]).powi(2);
        at(&sites, |x| franke(x) - 0.5 + 3.0 * (-square(x) / (width * width)).exp())
    };
    let tailed = at(&sites, franke).iter().map(|y| y + 0.02 * random.normal() / random.uniform().sqrt()).collect();
    for values in [bump(1e-3), random.scattered(&bump(0.06), 0.02), tailed] {
        assert!(fit(&sites, &values, "outliers auto").summary().outliers.is_empty());
        let peak = fit(&sites, &values, "").values(&sites.select([0])).unwrap()[0];
        assert!((peak - values[0]).abs() < 0.3, "{peak} {}", values[0]);
    }
    let faint = random.scattered(&bump(1e-3), 1e-6);
    assert_eq!(fit(&sites, &faint, "outliers downweight").summary().outliers.first(), Some(&1));
}

/// Surges of 100 with the chance p add 100·p to the mean, and have the deviation 100·√(p(1 − p)).
#[test]
fn frequent_events_count_in_the_mean_and_the_expected_error() {
    let (mut random, sites) = (Random::new(11), ticks(1000));
    let surges = Vec::from_iter((0..1000).map(|_| 100.0 * f64::from(random.uniform() < 0.03)));
    let values = Vec::from_iter(surges.iter().map(|surge| surge - 5.0 + random.normal()));
    let (model, share) = (fit(&sites, &values, ""), surges.iter().sum::<f64>() / 1e5);
    let mean = model.values(&ticks(77)).unwrap().iter().sum::<f64>() / 77.0;
    assert!((mean + 5.0 - 100.0 * share).abs() < 0.3, "{mean} {share}");
    assert!((model.summary().expected_error.unwrap() / (100.0 * (share * (1.0 - share)).sqrt()) - 1.0).abs() < 0.1);
}

/// So many are neither mistakes nor a rate, and the bounds lean far towards them.
#[test]
fn several_events_leave_the_ordinary_rows_covered() {
    let mut random = Random::new(12);
    let (sites, asked) = (random.sites(200, 2), random.sites(500, 2));
    let mut values = random.scattered(&at(&sites, |x| franke(x) - 1.0), 0.1);
    values[..8].iter_mut().for_each(|value| *value += 10.0);
    let fresh = random.scattered(&at(&asked, |x| franke(x) - 1.0), 0.1);
    let covered = coverage(&fit(&sites, &values, "").predict(&asked).unwrap(), &fresh);
    assert!(covered > 0.93, "{covered}");
}

#[test]
fn a_mistake_in_any_borehole_leaves_the_other_ground_alone() {
    let mut random = Random::new(13);
    let (holes, asked) = (random.sites(10, 2), random.sites(400, 3));
    let sites =
        Sites::new(3, Vec::from_iter((0..200).flat_map(|k| [holes.get(k / 20), &[(k % 20) as f64 / 19.0]].concat())))
            .unwrap();
    let clean = random.scattered(&at(&sites, |x| (9.0 * x[2]).sin() + x[0]), 0.03);
    let usual = fit(&sites, &clean, "").values(&asked).unwrap();
    for hole in 0..10 {
        let mut values = clean.clone();
        values[20 * hole + 5] = 40.0;
        let found = fit(&sites, &values, "").values(&asked).unwrap();
        assert!(found.iter().zip(&usual).filter(|(own, usual)| (*own - *usual).abs() > 1.0).count() <= 8, "{hole}");
    }
}

#[test]
fn events_that_share_a_label_recur_with_it() {
    let mut random = Random::new(14);
    let sites =
        Sites::new(2, Vec::from_iter((0..400).flat_map(|day| [f64::from(day), f64::from(day % 100 == 20)]))).unwrap();
    let values = random.scattered(&at(&sites, |x| (x[0] / 50.0).sin() + 150.0 * x[1]), 0.5);
    let found = fit(&sites, &values, "").values(&Sites::new(2, vec![170.0, 1.0, 120.5, 0.0]).unwrap()).unwrap();
    assert!((found[0] - 150.0).abs() < 10.0 && found[1].abs() < 2.0, "{found:?}");
}
