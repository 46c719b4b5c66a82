//! Walks the planner's table of what is supported.

use optrec::{Class, Feature, Functional, Result, Samples, Settings, Sites, SupportRow, Treatment, support_table};

use crate::support::*;

/// It lies well within a radius of 9 for every class, and it is positive, rising and convex.
fn truth(site: &[f64]) -> f64 {
    0.2 + 0.3 * site.iter().sum::<f64>() + 0.1 * site[0] * site[0]
}

/// Points of the mesh of eighths, which in the plane do not lie on one line.
fn point(k: usize, dimension: usize) -> Vec<f64> {
    [k, k * k % 7][..dimension].iter().map(|&eighths| eighths as f64 / 8.0).collect()
}

/// A row of this feature, as a datum or a query.
fn functional(feature: Feature, k: usize, dimension: usize) -> Functional {
    let (from, to) = (point(k, dimension), Vec::from_iter(point(k, dimension).iter().map(|x| x + 0.125)));
    match feature {
        Feature::Means => Functional::mean(&from, &to),
        Feature::Lines => Functional::line(&from, &to),
        Feature::Slopes => Functional::slope(&from, 0),
        _ => Functional::value(&from),
    }
}

fn settings_of(spec: &str, feature: Feature) -> Settings {
    let (mesh, mut class) =
        (line(&Vec::from_iter((0..=8).map(|k| f64::from(k) / 8.0))), spec.parse::<Class>().unwrap());
    let runs = [at(&mesh, truth), at(&mesh, |x| x[0]), at(&mesh, |x| 1.0 - x[0] * x[0])];
    class.load(&mut |_| Result::<_>::Ok(functions(mesh.coordinates(), &runs))).unwrap();
    let flags = match feature {
        Feature::MaxNoise => "noise max:0.01",
        Feature::RmsNoise => "noise rms:0.01",
        Feature::SdNoise => "noise sd:0.01",
        Feature::Range => "noise none range 0:1",
        Feature::Monotone => "noise none increasing x1",
        Feature::Convex => "noise none bend up",
        _ => "noise none",
    };
    let settings = Settings { class, ..settings(&format!("domain 0:1 {flags}")) };
    let takes_radius = spec != "auto" && !settings.is_proved();
    Settings { radius: takes_radius.then(|| "9".parse().unwrap()), ..settings }
}

fn walk(SupportRow { title, example: (spec, dimension), cells }: SupportRow) {
    for ((feature, heading), treatment) in Feature::ALL.into_iter().zip(cells) {
        let of = |own: &[usize], values: &[usize]| {
            let values = values.iter().map(|&k| Functional::value(&point(k, dimension)));
            Sites::of(own.iter().map(|&k| functional(feature, k, dimension)).chain(values)).unwrap()
        };
        let (sites, queries, what) = (of(&[2, 6], &[0, 3, 4, 7, 8]), of(&[5], &[1]), format!("{title}, {heading}"));
        let mut values = measured(&sites, truth);
        let hidden: &[usize] = if feature == Feature::Limits { &[0] } else { &[] };
        hidden.iter().for_each(|&row| values[row] += 0.05);
        let samples = Samples::new(sites, values).unwrap().censored(hidden, &[]);
        let answer = optrec::fit(samples, &settings_of(spec, feature)).and_then(|model| {
            let copy = reloaded_one(&model).unwrap_or_else(|error| panic!("{what}: {error}"));
            assert!(copy == model, "{what}");
            copy.predict(&queries)
        });
        let exact = measured(&queries, truth);
        match (treatment, answer) {
            (Treatment::Refused(reason), Err(error)) => assert!(error.to_string().contains(reason), "{what}: {error}"),
            (Treatment::Calibrated, Ok(predicted)) => assert!(rmse(&predicted.value, &exact) < 0.1, "{what}"),
            (Treatment::Exact | Treatment::Valid, Ok(predicted)) => assert_holds(&predicted, &exact, &what),
            (_, answer) => panic!("{what} should be {treatment:?}, but gives {answer:?}"),
        }
    }
}

#[test]
fn every_cell_works_or_gives_its_stated_refusal() {
    support_table().0.into_iter().for_each(walk);
}

#[test]
fn the_manual_has_the_table() {
    let (page, table) = (include_str!("../../../../docs/reference/support.md"), support_table().to_string());
    assert!(page.replace('\r', "").contains(&table), "docs/reference/support.md should hold:\n\n{table}");
}
