//! Kernel classes past the size of one dense system.

use optrec::{Error, Model, Sites};

use crate::kernels::Truth;
use crate::support::*;

fn waves(site: &[f64]) -> f64 {
    site.iter().zip(1..).map(|(x, k)| (9.0 * x + 4.0 * site[0] * f64::from(k)).sin() / f64::from(k)).sum()
}

fn joined(first: &[f64], rest: &Sites) -> Sites {
    Sites::new(rest.dimension(), [first, rest.coordinates()].concat()).unwrap()
}

/// All its centres but one are sites, and the last is a query, so it uses up all the norm that the data leave.
#[test]
fn a_function_on_the_edge_of_the_class_never_escapes() {
    let mut random = Random::new(1);
    for (nu, trend, dimension, noise, level, count) in [
        ("0.5", "none", 1, "none", 0.0, 31_000),
        ("1.5", "linear", 2, "none", 0.0, 5100),
        ("2.5", "constant", 3, "none", 0.0, 5100),
        ("1.5", "constant", 2, "max:0.001", 0.001, 5100),
        ("2.5", "linear", 1, "rms:0.01", 0.01, 10_100),
        ("3.5", "constant", 2, "none", 0.0, 5100),
    ] {
        let truth = Truth::draw(&mut random, nu, dimension);
        let (known, last) = truth.centres.coordinates().split_at(7 * dimension);
        let sites = joined(known, &random.sites(count, dimension));
        let queries = joined(&[last, sites.get(9), &vec![1.5; dimension]].concat(), &random.sites(20, dimension));
        let flags = format!("{} noise {noise}", truth.class(trend));
        let model = fit(&sites, &random.on_edge(&truth.values(&sites), level), &flags);
        assert_holds(&model.predict(&queries).unwrap(), &truth.values(&queries), &flags);
        let least = model.summary().least_norm.unwrap();
        assert!(least <= 1.0 && (trend != "none" || least > 0.95), "{flags}: {least}");
    }
}

/// With exact data the kernel e^−r is Markov, so the exact bounds and the least norm have closed forms.
#[test]
fn bounds_are_nearly_the_exact_ones() {
    let (sites, gap) = (ticks(6000), 1.0 / 6000.0 / 0.01_f64);
    let values = at(&sites, waves);
    let steps = values.windows(2).map(|pair| (pair[1] - (-gap).exp() * pair[0]).powi(2) / -(-2.0 * gap).exp_m1());
    let spent = values[0].powi(2) + steps.sum::<f64>();
    let model = fit(
        &sites,
        &values,
        &format!("class matern:nu=0.5,length=0.01,trend=none radius {} noise none", 1.1 * spent.sqrt()),
    );
    assert!((model.summary().least_norm.unwrap() / spent.sqrt() - 1.0).abs() < 1e-6);
    let (centre, half) =
        ((values[2999] + values[3000]) / 2.0 / (gap / 2.0).cosh(), (0.21 * spent * (gap / 2.0).tanh()).sqrt());
    assert_exact(&model, &[0.5], [centre - half, centre + half], 1e-4 * half);
}

/// A draw of that Markov process needs its norm in every gap alike, so no few rows show it.
#[test]
fn rough_data_past_one_interpolation_get_nearly_the_exact_bounds() {
    let (count, mut random) = (36_000, Random::new(3));
    let (sites, gap) = (ticks(count), 1.0 / count as f64 / 0.01_f64);
    let (mut values, mut spent) = (vec![0.0], 0.0);
    for row in 1..count {
        let step = random.normal();
        values.push((-gap).exp() * values[row - 1] + step * (-(-2.0 * gap).exp_m1()).sqrt());
        spent += step * step;
    }
    let flags = format!("class matern:nu=0.5,length=0.01,trend=none radius {} noise none", 2.0 * spent.sqrt());
    let model = fit(&sites, &values, &flags);
    assert!((0.83..=1.0).contains(&(model.summary().least_norm.unwrap() / spent.sqrt())));
    let half = (3.0 * spent * (gap / 2.0).tanh()).sqrt();
    for row in [7, 12_345, 30_001] {
        let centre = (values[row - 1] + values[row]) / 2.0 / (gap / 2.0).cosh();
        assert_exact(&model, &[row as f64 / count as f64], [centre - half, centre + half], 0.05 * half);
    }
}

#[test]
fn confidence_bounds_gain_from_all_the_rows() {
    let mut random = Random::new(2);
    let (truth, sites, queries) = (Truth::draw(&mut random, "2.5", 1), random.sites(60_000, 1), ticks(200));
    let values = random.scattered(&truth.values(&sites), 0.1);
    let predicted = fit(&sites, &values, &format!("{} noise sd:0.1", truth.class("none"))).predict(&queries).unwrap();
    // No 200 rows alone could give less than 0.028.
    assert!(
        coverage(&predicted, &truth.values(&queries)) > 0.9 && mean_width(&predicted) < 0.012,
        "{}",
        mean_width(&predicted)
    );
}

#[test]
fn data_that_contradict_the_class_are_refused() {
    let mut random = Random::new(3);
    let (truth, sites) = (Truth::draw(&mut random, "1.5", 2), random.sites(31_000, 2));
    let (clean, mut blundered) = (truth.values(&sites), truth.values(&sites));
    blundered[17] += 0.1;
    let large = Vec::from_iter(clean.iter().map(|value| 3.0 * value));
    for (values, noise) in [
        (&blundered, "none"),
        (&blundered, "max:0.001"),
        (&random.scattered(&clean, 0.012), "sd:0.01"),
        (&large, "rms:0.001"),
    ] {
        let refused = try_fit(&sites, values, &format!("{} noise {noise}", truth.class("none")));
        assert!(matches!(refused, Err(Error::RadiusTooSmall { .. })), "{noise}");
    }
}

/// The natural cubic spline through x³ on a fine grid is x³ itself, away from the ends; its norm is √12.
#[test]
fn a_thin_plate_on_a_long_line_is_the_cubic_spline() {
    let sites = ticks(40_000);
    let model = fit(&sites, &at(&sites, |x| x[0].powi(3)), "class thin-plate noise none radius 2x");
    let queries = line(&[0.1, 0.333_333, 0.9]);
    assert!(rmse(&model.values(&queries).unwrap(), &at(&queries, |x| x[0].powi(3))) < 1e-12);
    assert!((model.summary().radius.unwrap() / 48f64.sqrt() - 1.0).abs() < 0.02, "{:?}", model.summary().radius);
}

/// Along a path that crosses many tiles, a gap and the edge of the data, each step is the mean of the slopes at its ends.
fn assert_smooth(model: &Model, dimension: usize) {
    let path =
        Sites::new(dimension, Vec::from_iter((0..6000).flat_map(|k| vec![f64::from(k) / 4000.0 - 0.2; dimension])))
            .unwrap();
    let (values, slopes) = (model.values(&path).unwrap(), model.gradients(&path).unwrap());
    let along = Vec::from_iter(slopes.chunks(dimension).map(|slopes| slopes.iter().sum::<f64>()));
    for k in 1..values.len() {
        let seen = (values[k] - values[k - 1]) * 4000.0;
        assert!((seen - along[k].midpoint(along[k - 1])).abs() < 0.02, "step {k}: {seen}, {}", along[k]);
    }
}

#[test]
fn tiles_pass_through_exact_data_and_join_smoothly() {
    let mut random = Random::new(4);
    let all = random.sites(12_000, 2);
    let sites = all.select((0..all.len()).filter(|&i| (all.get(i)[0] - 0.5).hypot(all.get(i)[1] - 0.5) > 0.1));
    let values = at(&sites, franke);
    let model = fit(&sites, &values, "class thin-plate noise none");
    assert!(rmse(&model.values(&sites).unwrap(), &values) < 1e-10);
    assert_smooth(&model, 2);
    let copy = reloaded_one(&model).unwrap();
    assert_eq!(copy.predict(&all.select(0..50)).unwrap(), model.predict(&all.select(0..50)).unwrap());
}

/// Fewer rows of the same lines fit one dense system, and say as much about what lies between them.
#[test]
fn survey_lines_are_bridged_as_by_one_system() {
    let lines = |count: usize| {
        let site = |k: usize| [(k % count) as f64 / (count - 1) as f64, (k / count) as f64 / 11.0];
        Sites::new(2, Vec::from_iter((0..12 * count).flat_map(site))).unwrap()
    };
    let queries = Random::new(5).sites(500, 2);
    let [dense, tiled] = [100, 2000].map(|count| {
        let model = fit(&lines(count), &at(&lines(count), franke), "class thin-plate noise none");
        rmse(&model.values(&queries).unwrap(), &at(&queries, franke))
    });
    assert!(tiled < 1.2 * dense, "{tiled} against {dense}");
}

#[test]
fn heavy_noise_is_averaged_over_many_rows_and_calibrated() {
    let mut random = Random::new(6);
    for (dimension, count, error) in [(1, 100_000, 0.005), (2, 40_000, 0.02), (4, 10_500, 0.08)] {
        let (sites, queries) = (random.sites(count, dimension), random.sites(2000, dimension));
        let model = fit(&sites, &random.scattered(&at(&sites, waves), 0.2), "class matern:nu=2.5");
        let predicted = model.predict(&queries).unwrap();
        let (found, share) = (
            rmse(&predicted.value, &at(&queries, waves)),
            coverage(&predicted, &random.scattered(&at(&queries, waves), 0.2)),
        );
        assert!(found < error && (0.93..0.97).contains(&share), "{dimension} inputs: {found}, {share}");
        assert_smooth(&model, dimension);
    }
}

/// A short ripple makes the kernel too sure of the long waves beneath it, which only holes can show.
#[test]
fn bounds_hold_inside_gaps() {
    let mut random = Random::new(7);
    let phases = Vec::from_iter((0..40).map(|_| (6.3 * random.uniform(), 6.3 * random.uniform())));
    let terrain = |site: &[f64]| -> f64 {
        let wave = |(&(angle, phase), k): (&(f64, f64), i32)| {
            let rate = 8.0 * 1.1_f64.powi(k);
            (rate * (site[0] * angle.cos() + site[1] * angle.sin()) + phase).sin() / rate.sqrt()
        };
        phases.iter().zip(0..).map(wave).sum()
    };
    let all = random.sites(30_000, 2);
    let is_hidden = |&i: &usize| all.get(i).iter().all(|x| (4.0 * x).fract() > 0.55);
    let (hidden, seen): (Vec<_>, Vec<_>) = (0..all.len()).partition(is_hidden);
    let (sites, queries) = (all.select(seen), all.select(hidden.into_iter().take(1500)));
    let predicted = fit(&sites, &at(&sites, terrain), "class matern:nu=0.5").predict(&queries).unwrap();
    let share = coverage(&predicted, &at(&queries, terrain));
    assert!((0.9..0.995).contains(&share), "{share}");
}

/// Away from its edges, the plate through the values of a cubic is that cubic. Tiles that were straight at their rims would
/// miss it by about 10⁻⁶.
#[test]
fn tiles_bend_as_the_whole_plate_does() {
    let mut random = Random::new(8);
    let (sites, cubic) = (random.sites(70_000, 2), |x: &[f64]| (x[0] + 2.0 * x[1]).powi(3));
    let inner = Vec::from_iter(random.sites(2000, 2).coordinates().iter().map(|x| 0.1 + 0.8 * x));
    let (model, queries) =
        (fit(&sites, &at(&sites, cubic), "class thin-plate noise none"), Sites::new(2, inner).unwrap());
    let (values, truth) = (model.values(&queries).unwrap(), at(&queries, cubic));
    let exact = values.iter().zip(&truth).filter(|(value, truth)| (*value - *truth).abs() < 1e-10).count();
    assert!(exact > 1700 && rmse(&values, &truth) < 2e-7, "{exact}, {}", rmse(&values, &truth));
}
