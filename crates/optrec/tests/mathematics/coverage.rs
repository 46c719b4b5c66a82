//! Calibrated bounds at queries that are unlike the rows, and under noise that is unlike a Gaussian.

use optrec::{Functional, Model, Sites};

use crate::support::*;

fn sites_of(count: usize, site: impl FnMut(usize) -> Vec<f64>) -> Sites {
    let coordinates = Vec::from_iter((0..count).flat_map(site));
    Sites::new(coordinates.len() / count, coordinates).unwrap()
}

fn held(model: &Model, asked: &Sites, fresh: &[f64]) -> f64 {
    coverage(&model.predict(asked).unwrap(), fresh)
}

#[test]
fn rare_events_with_no_signal_are_covered() {
    let (mut random, mut covered) = (Random::new(1), 0.0);
    for _ in 0..4 {
        let (sites, asked) = (random.sites(400, 2), random.sites(1000, 2));
        let [values, fresh] =
            [400, 1000].map(|count| Vec::from_iter((0..count).map(|_| f64::from(random.uniform() < 0.15))));
        covered += held(&fit(&sites, &values, ""), &asked, &fresh) / 4.0;
    }
    assert!(covered > 0.935, "{covered}");
}

#[test]
fn a_factorial_is_covered_between_its_levels_and_expects_the_error_there() {
    let truth = |x: &[f64]| 2.0 * x[0] + x[0] * x[1] + (3.0 * (x[2] - 0.3)).sin() + (1.5 * x[3]).exp();
    let sites = sites_of(81, |k| [1, 3, 9, 27].map(|step| (k / step % 3) as f64 / 2.0).to_vec());
    let (model, asked) = (fit(&sites, &at(&sites, truth), ""), Random::new(2).sites(500, 4));
    let error = rmse(&model.values(&asked).unwrap(), &at(&asked, truth));
    assert!(held(&model, &asked, &at(&asked, truth)) > 0.9);
    assert!((0.5..10.0).contains(&(model.summary().expected_error.unwrap() / error)));
}

#[test]
fn the_ground_between_boreholes_is_covered_and_the_holes_keep_their_narrow_bounds() {
    let (mut random, mut covered, mut expected) = (Random::new(3), 0.0, 0.0);
    let truth = |x: &[f64]| (9.0 * x[2]).sin() + 0.5 * (23.0 * x[0] + x[2]).sin() * (19.0 * x[1]).cos();
    for _ in 0..6 {
        let (holes, asked) = (random.sites(12, 2), random.sites(500, 3));
        let down = |offset: f64| sites_of(300, |k| [holes.get(k % 12), &[((k / 12) as f64 + offset) / 25.0]].concat());
        let model = fit(&down(0.0), &random.scattered(&at(&down(0.0), truth), 0.03), "");
        covered += held(&model, &asked, &random.scattered(&at(&asked, truth), 0.03)) / 6.0;
        assert!(mean_width(&model.predict(&down(0.5)).unwrap()) < 0.2);
        expected += model.summary().expected_error_between.unwrap() / 6.0;
    }
    assert!(covered > 0.88 && (0.15..0.45).contains(&expected), "{covered} {expected}");
}

#[test]
fn growth_is_covered_past_the_last_row_and_further_queries_are_counted() {
    let (mut random, mut covered) = (Random::new(4), 0.0);
    let later = sites_of(50, |k| vec![1.0 + k as f64 / 250.0]);
    for rate in [1.0, 2.0, 3.0] {
        let mut measure = |sites: &Sites| random.scattered(&at(sites, |x| (rate * x[0]).exp()), 0.05);
        let model = fit(&ticks(300), &measure(&ticks(300)), "");
        covered += held(&model, &later, &measure(&later)) / 3.0;
        assert_eq!(model.unchecked(&line(&[-2.0, 0.5, 1.1, 1.5])).unwrap(), 2);
    }
    assert!(covered > 0.85, "{covered}");
}

#[test]
fn a_new_value_of_a_constant_input_has_wide_finite_bounds() {
    let sites = sites_of(40, |k| vec![k as f64 / 40.0, 7.0]);
    let model = fit(&sites, &Random::new(5).scattered(&at(&sites, |x| (6.0 * x[0]).sin()), 0.02), "");
    let asked = sites_of(2, |k| vec![0.3, 7.0 + k as f64]);
    let found = model.predict(&asked).unwrap();
    let widths = [0, 1].map(|row| found.upper[row] - found.lower[row]);
    assert!(
        (found.value[0] - found.value[1]).abs() < 1e-9 && widths[0] < 0.2 && (2.0..5.0).contains(&widths[1]),
        "{widths:?}"
    );
    assert_eq!(model.unchecked(&asked).unwrap(), 1);
    let slope = Sites::of(vec![Functional::slope(&[0.3, 7.0], 1)]).unwrap();
    let smooth = fit(&sites, model.samples().values(), "class matern:nu=2.5");
    assert_eq!(smooth.predict(&slope).unwrap().upper, [f64::INFINITY]);
}

#[test]
fn a_sparse_sample_of_a_fine_lattice_counts_as_scattered() {
    let mut random = Random::new(6);
    let sites = sites_of(700, |_| vec![(100.0 * random.uniform()).floor(), (100.0 * random.uniform()).floor()]);
    let values = at(&sites, |x| (x[0] / 9.0).sin().abs() + (x[1] / 7.0).cos().abs() - 1.0);
    assert_eq!(fit(&sites, &values, "").summary().expected_error_between, None);
}

#[test]
fn a_mix_covers_its_own_rows_though_its_first_member_interpolates() {
    let (mut random, sites) = (Random::new(7), ticks(100));
    let values = random.scattered(&at(&sites, |x| x[0]), 0.3);
    let class = "class mix+process:weight=0.6,amplitude=0.4,noise=0.001+radial:nu=0.5,length=0.005\
                 +process:weight=0.4,amplitude=1,noise=0.3+radial:nu=2.5,length=2";
    assert!(held(&fit(&sites, &values, class), &sites, &values) > 0.95);
}

#[test]
fn noisy_values_are_covered_beside_many_cleaner_slopes() {
    let (mut random, truth) = (Random::new(8), |x: &[f64]| x.iter().map(|x| (2.0 * x).sin()).sum::<f64>());
    let (sites, asked) = (random.sites(60, 3), random.sites(800, 3));
    let (mut rows, mut measured) = (Vec::new(), Vec::new());
    for site in sites.iter() {
        rows.push(Functional::value(site));
        measured.push(truth(site) + 0.05 * random.normal());
        rows.extend((0..3).map(|axis| Functional::slope(site, axis)));
        measured.extend(site.iter().map(|x| 2.0 * (2.0 * x).cos() + 0.02 * random.normal()));
    }
    let model = fit(&Sites::of(rows).unwrap(), &measured, "");
    let covered = held(&model, &asked, &random.scattered(&at(&asked, truth), 0.05));
    assert!(covered > 0.9, "{covered}");
}
