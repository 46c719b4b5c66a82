//! Gaps, many labels and many inputs, in the data and in queries.

use optrec::{Cells, Frame, Functional, Model, Monitor, Notation, Predictions, Selection, Settings, Sites};

use crate::default::{assert_refits, error};
use crate::support::*;

/// The sites with a gap in the second input of each row that passes a test.
fn with_gaps(sites: &Sites, is_missing: impl Fn(usize, &[f64]) -> bool) -> Sites {
    let row = |(row, x): (usize, &[f64])| [x[0], if is_missing(row, x) { f64::NAN } else { x[1] }];
    Sites::new(2, Vec::from_iter(sites.iter().enumerate().flat_map(row))).unwrap()
}

fn truth(x: &[f64]) -> f64 {
    (4.0 * x[0]).sin() + 3.0 * x[1]
}

/// The second input hides a deviation of 3/√12, however many rows of the data lacked it.
#[test]
fn a_gap_costs_its_cell_and_widens_the_bounds_by_what_it_hides() {
    let mut random = Random::new(1);
    let (sites, asked) = (random.sites(400, 2), random.sites(1000, 2));
    let (values, fresh) = (random.scattered(&at(&sites, truth), 0.05), random.scattered(&at(&asked, truth), 0.05));
    for count in [0, 3, 130] {
        let model = fit(&with_gaps(&sites, |row, _| row < count), &values, "");
        let [whole, hidden] =
            [false, true].map(|is_missing| model.predict(&with_gaps(&asked, |_, _| is_missing)).unwrap());
        assert!(model.samples().len() == 400 && error(&model, &asked, truth) < 0.02, "{count}");
        assert!(rmse(&hidden.value, &fresh) < 1.1 * 0.75_f64.sqrt(), "{count}");
        assert!(
            mean_width(&whole) < 0.25 && (2.4..3.6).contains(&mean_width(&hidden)),
            "{count}: {}",
            mean_width(&hidden)
        );
        assert!(coverage(&whole, &fresh) > 0.91 && coverage(&hidden, &fresh) > 0.88, "{count}");
        if count > 0 {
            assert_refits(&model, &asked);
        }
        assert_eq!(reloaded_one(&model).unwrap(), model);
    }
}

#[test]
fn rows_with_gaps_do_not_spoil_exact_data() {
    let mut random = Random::new(2);
    let (sites, asked) = (random.sites(200, 2), random.sites(300, 2));
    for count in [2, 12, 40] {
        let model = fit(&with_gaps(&sites, |row, _| row < count), &at(&sites, truth), "");
        assert!(error(&model, &asked, truth) < 2e-3, "{count}: {}", error(&model, &asked, truth));
    }
}

/// Only values above 0.8 are missing, so a gap stands for about 0.9.
#[test]
fn that_a_cell_is_missing_can_tell_its_value() {
    let mut random = Random::new(3);
    let sites = random.sites(300, 2);
    let model = fit(&with_gaps(&sites, |_, x| x[1] > 0.8), &random.scattered(&at(&sites, truth), 0.05), "");
    let value = model.values(&[[0.5, f64::NAN]][..].try_into().unwrap()).unwrap()[0];
    assert!((value - truth(&[0.5, 0.9])).abs() < 0.1, "{value}");
}

/// The inputs go together, so the first tells the second.
#[test]
fn a_gap_in_a_query_is_filled_from_rows_like_it() {
    let mut random = Random::new(4);
    let sites =
        Sites::new(2, Vec::from_iter(random.sites(500, 2).iter().flat_map(|x| [x[0], x[0] + 0.1 * x[1]]))).unwrap();
    let model = fit(&sites, &random.scattered(&at(&sites, truth), 0.02), "");
    let found = model.predict(&Sites::new(2, vec![0.8, f64::NAN]).unwrap()).unwrap();
    assert!((found.value[0] - truth(&[0.8, 0.85])).abs() < 0.08 && mean_width(&found) < 0.6, "{found:?}");
}

fn shops(x: &[f64], shops: &[usize], y: Vec<f64>) -> Frame {
    let labels = Cells::Text(shops.iter().map(|shop| format!("S{shop}")).collect());
    let columns = [("x", Cells::Numbers(x.to_vec().into())), ("shop", labels), ("y", Cells::Numbers(y.into()))];
    Frame::new(columns.map(|(name, cells)| (name.into(), cells)), Notation::default()).unwrap()
}

/// With five rows a label, its effect is known to 0.1/√5.
#[test]
fn labels_get_their_effects_and_a_new_one_those_at_large() {
    for labels in [8, 60, 300] {
        let mut random = Random::new(5);
        let (effects, x) =
            (Vec::from_iter((0..labels + 1000).map(|_| random.normal())), random.sites(5 * labels + 1000, 1));
        let mut draw = |codes: Vec<usize>| {
            let x = &x.coordinates()[..codes.len()];
            let y = random.scattered(
                &Vec::from_iter(x.iter().zip(&codes).map(|(x, &code)| (5.0 * x).sin() + effects[code])),
                0.1,
            );
            (shops(x, &codes, y.clone()), y)
        };
        let data = draw((0..5 * labels + 40).map(|row| row % labels).collect()).0;
        let models =
            optrec::fit_each(data.samples(&Selection::default()).unwrap(), &Settings::default(), Monitor::default())
                .unwrap();
        let ask =
            |query: &Frame| -> Predictions { models[0].predict(models.read(query).unwrap().query(0, None)).unwrap() };
        let ((known, old), (unknown, new)) =
            (draw((0..1000).map(|row| 7 * row % labels).collect()), draw((labels..labels + 1000).collect()));
        assert!(rmse(&ask(&known).value, &old) < 0.13, "{labels}: {}", rmse(&ask(&known).value, &old));
        assert!(coverage(&ask(&known), &old) > 0.9 && coverage(&ask(&unknown), &new) > 0.9, "{labels}");
        assert!(labels < 50 || mean_width(&ask(&unknown)) < 5.0, "{labels}");
        assert_eq!(reloaded_one(&models[0]).unwrap(), models[0]);
    }
}

fn screened(rows: usize, inputs: usize, noise: f64, truth: fn(&[f64]) -> f64) -> (Model, Sites) {
    let mut random = Random::new(6);
    let sites = random.sites(rows, inputs);
    (fit(&sites, &random.scattered(&at(&sites, truth), noise), ""), random.sites(500, inputs))
}

#[test]
fn a_few_inputs_are_found_among_hundreds_and_the_rest_have_no_slope_or_share() {
    let truth = |x: &[f64]| 8.0 * (x[700] - 0.5) * (x[3] - 0.5) + (3.0 * x[90]).sin() + 0.02 * x[41];
    let (model, asked) = screened(300, 800, 0.0, truth);
    assert!(error(&model, &asked, truth) < 1e-3, "{}", error(&model, &asked, truth));
    let (slopes, shares) = (model.gradients(&asked.select([0])).unwrap(), model.summary().importance.unwrap());
    assert!((slopes[41] - 0.02).abs() < 2e-3 && slopes[42] == 0.0 && shares[42] == 0.0 && shares[700] > 0.3);
    let mean = Sites::of([Functional::mean(asked.get(0), &[&[9.0], &asked.get(0)[1..]].concat())]).unwrap();
    assert_eq!(model.values(&mean).unwrap(), model.values(&asked.select([0])).unwrap());
    assert_refits(&model, &asked);
}

/// No one input shows, and a choice among them would flatter the rows that made it.
#[test]
fn many_weak_inputs_are_all_kept_with_bounds_that_hold() {
    let truth = |x: &[f64]| (0..x.len()).map(|k| (x[k] - 0.5) * (k as f64).cos()).sum();
    let (model, asked) = screened(250, 120, 0.3, truth);
    assert!(error(&model, &asked, truth) < 0.5, "{}", error(&model, &asked, truth));
    assert!(coverage(&model.predict(&asked).unwrap(), &Random::new(7).scattered(&at(&asked, truth), 0.3)) > 0.91);
}

#[test]
fn a_ceiling_that_rows_pile_up_at_is_never_passed() {
    let mut random = Random::new(8);
    let sites = random.sites(300, 1);
    let values =
        Vec::from_iter(random.scattered(&at(&sites, |x| 20.0 * x[0] - 4.0), 1.0).iter().map(|own| own.min(10.0)));
    let found = fit(&sites, &values, "").predict(&ticks(50)).unwrap();
    assert!(found.upper.iter().all(|&upper| upper <= 10.0) && found.lower[0] < -5.0);
}

/// Each label has ten rows at its one site, so its effect is known to 0.1/√10.
#[test]
fn labels_alone_are_learned() {
    let (mut random, codes) = (Random::new(9), Vec::from_iter((0..1500).map(|row| row % 150)));
    let effects = Vec::from_iter(codes.iter().map(|&code| (code as f64).sin()));
    let data = shops(&[0.0; 1500], &codes, random.scattered(&effects, 0.1));
    let only = Selection { inputs: Some(vec!["shop".into()]), ..Selection::default() };
    let models = optrec::fit_each(data.samples(&only).unwrap(), &Settings::default(), Monitor::default()).unwrap();
    assert!(rmse(&models[0].values(models.read(&data).unwrap().query(0, None).sites).unwrap(), &effects) < 0.05);
}

/// Along a spectrum, a band can matter only by how it differs from another.
#[test]
fn inputs_that_go_together_are_not_dropped_for_showing_nothing_alone() {
    let mut random = Random::new(10);
    let mut walks = |rows: usize| {
        let steps = random.sites(rows, 200);
        let walk =
            |steps: &[f64]| Vec::from_iter(steps.iter().scan(0.0, |sum, step| Some((*sum += step - 0.5, *sum).1)));
        Sites::new(200, Vec::from_iter(steps.iter().flat_map(walk))).unwrap()
    };
    let (sites, asked, truth) = (walks(250), walks(300), |x: &[f64]| x[60] - x[80]);
    let model = fit(&sites, &random.scattered(&at(&sites, truth), 0.1), "");
    assert!(error(&model, &asked, truth) < 0.3, "{}", error(&model, &asked, truth));
}
