//! Suggested sites: what they promise, and what they avoid.

use optrec::{
    Amount, Cells, Frame, Functional, Model, Monitor, Notation, Request, Selection, Settings, Sites, Suggestion, Survey,
};

use crate::support::{Random, at, fit, franke, line, rmse, settings};

fn suggest<'a>(model: &Model, request: impl Into<Request<'a>>) -> Suggestion {
    model.suggest(request, Monitor::default()).unwrap()
}

fn refusal<'a>(model: &Model, request: impl Into<Request<'a>>) -> String {
    model.suggest(request, Monitor::default()).unwrap_err().to_string()
}

fn both(a: &Sites, b: &Sites) -> Sites {
    Sites::new(a.dimension(), [a.coordinates(), b.coordinates()].concat()).unwrap()
}

fn widest(model: &Model, sites: &Sites) -> f64 {
    let found = model.predict(sites).unwrap();
    found.upper.iter().zip(&found.lower).fold(0.0, |most, (upper, lower)| f64::max(most, (upper - lower) / 2.0))
}

fn closest(a: &Sites, b: &Sites) -> f64 {
    let distances = a.iter().flat_map(|a| b.iter().map(move |b| rmse(a, b) * (a.len() as f64).sqrt()));
    distances.fold(f64::INFINITY, f64::min)
}

fn text(columns: &[(&str, Vec<String>)]) -> Frame {
    Frame::new(columns.iter().map(|(name, cells)| ((*name).into(), Cells::Text(cells.clone()))), Notation::default())
        .unwrap()
}

/// Gaps of 1 and 0.55 need 4 and 2 more sites to be at most 0.21 wide.
#[test]
fn a_goal_on_a_line_takes_the_fewest_sites() {
    let model = fit(&line(&[0.0, 1.0, 1.55]), &[0.0; 3], "class lipschitz radius 2 noise max:0.05");
    assert_eq!(suggest(&model, Amount::Until(0.26)).sites.len(), 6);
    assert_eq!(suggest(&model, Amount::Until(1.1)).sites.len(), 0);
    assert!(refusal(&model, Amount::Until(0.05)).contains("alone leaves 0.05"));
    assert!(refusal(&model, Amount::Until(1e-7 + 0.05)).contains("out of reach"));
    assert!(refusal(&fit(&line(&[0.0, 1.0]), &[0.0; 2], ""), Amount::Until(0.1)).contains("no radius"));
}

/// Balls of radius r cover the unit square with 0.5/r² sites of a square lattice, and with no fewer than 0.385/r².
#[test]
fn a_large_batch_covers_the_plane_better_than_a_square_lattice() {
    let model = fit(&Random::new(0).sites(3, 2), &[0.0; 3], "class lipschitz radius 1 noise none domain 0:1,0:1");
    let radius = suggest(&model, 400).forecast.unwrap().after.proved.unwrap();
    assert!((0.38..0.47).contains(&(400.0 * radius * radius)), "{radius}");
}

/// Few probes meet one gap of twice the usual width among so many.
#[test]
fn a_goal_is_not_met_while_one_narrow_gap_misses_it() {
    let sites = line(&Vec::from_iter((0..=50_000).filter(|&k| k != 31_417).map(f64::from)));
    let model = fit(&sites, &vec![0.0; sites.len()], "class lipschitz radius 1 noise none");
    let Suggestion { sites, forecast, .. } = suggest(&model, Amount::Until(0.7));
    assert!(forecast.unwrap().after.proved.unwrap() <= 0.7 && sites.len() <= 8, "{sites:?}");
    assert!(closest(&sites, &line(&[31_417.0])) < 0.4);
}

/// Where the data rise as steeply as the class allows, they already fix the function.
#[test]
fn no_site_goes_where_the_bounds_are_pinched() {
    let model = fit(&line(&[0.0, 1.0, 2.0]), &[0.0, 0.999, 0.999], "class lipschitz radius 1 noise none");
    let sites = suggest(&model, Amount::Until(0.11)).sites;
    assert!(sites.len() == 4 && sites.iter().all(|site| site[0] > 1.0), "{sites:?}");
}

/// The bounds are widest where new values continue the fit, and less so for other functions of the class.
#[test]
fn a_promise_holds_whatever_is_measured() {
    let mut random = Random::new(1);
    for (dimension, flags, goal) in [
        (2, "class lipschitz radius 3 noise none", 0.45),
        (4, "class lipschitz:exponent=0.7 radius 3 noise max:0.02", 2.2),
        (1, "class lipschitz radius 3 noise rms:0.02", 0.3),
        (2, "class matern:nu=2.5,length=0.6,trend=none radius 2 noise none", 0.15),
        (1, "class matern:nu=1.5,length=0.5,trend=constant radius 2 noise max:0.01", 0.06),
        (1, "class matern:nu=2.5,length=0.5,trend=linear radius 2 noise sd:0.02", 0.07),
        (2, "class thin-plate radius 5 noise none", 0.3),
        (1, "class sobolev:order=1,p=1.5 radius 1.5 noise none", 0.4),
        (1, "class variation radius 6 noise none", 0.2),
    ] {
        let flags = format!("{flags} domain {}", vec!["0:1"; dimension].join(","));
        let (sites, probes) = (random.sites(5, dimension), random.sites(300, dimension));
        let truth = |site: &[f64]| 0.3 * (2.0 * site.iter().sum::<f64>()).sin();
        let model = fit(&sites, &at(&sites, truth), &flags);
        let suggestion = suggest(&model, Amount::Until(goal));
        let (promised, all) = (suggestion.forecast.unwrap().after.proved.unwrap(), both(&sites, &suggestion.sites));
        assert!(promised <= goal && widest(&model, &probes) > goal, "{flags}");
        let continued = [at(&sites, truth), model.values(&suggestion.sites).unwrap()].concat();
        let widths = [at(&all, truth), continued].map(|values| widest(&fit(&all, &values, &flags), &probes));
        assert!(widths.iter().all(|&width| width <= promised) && widths[1] > 0.5 * goal, "{flags}: {widths:?}");
    }
}

#[test]
fn batches_beat_as_many_random_sites_and_meet_their_forecast() {
    let (mut random, flags) = (Random::new(2), "class matern:nu=2.5,length=0.4 noise none domain 0:1,0:1");
    let (probes, learned) = (random.sites(500, 2), |sites: &Sites| fit(sites, &at(sites, franke), flags));
    let error = |sites: Sites| rmse(&learned(&sites).values(&probes).unwrap(), &at(&probes, franke));
    let ratios = (0..6).map(|_| {
        let sites = random.sites(30, 2);
        error(both(&sites, &suggest(&learned(&sites), 30).sites)) / error(both(&sites, &random.sites(30, 2)))
    });
    let ratio = ratios.product::<f64>().powf(1.0 / 6.0);
    assert!(ratio < 0.7, "{ratio}");
    let sites = random.sites(30, 2);
    let suggestion = suggest(&learned(&sites), 30);
    // The amplitude is estimated anew, but the shape of the bounds is as forecast.
    let (after, refit) = (suggestion.forecast.unwrap().after, suggest(&learned(&both(&sites, &suggestion.sites)), 1));
    let now = refit.forecast.unwrap().before;
    assert!((after.found / after.typical / (now.found / now.typical) - 1.0).abs() < 0.1, "{after:?} {now:?}");
}

#[test]
fn every_kind_of_bounds_fills_the_gap_and_keeps_away_from_pending_sites() {
    let mut random = Random::new(3);
    let sites =
        Sites::new(1, Vec::from_iter((0..40).map(|k| if k < 20 { 0.0 } else { 0.6 } + f64::from(k % 20) / 47.5)))
            .unwrap();
    let values = random.scattered(&at(&sites, |site| (6.0 * site[0]).sin()), 1e-3);
    for flags in ["", "class lipschitz", "class sobolev", "space sigmoid", "class thin-plate radius 2x noise max:0.01"]
    {
        let model = fit(&sites, &values, flags);
        let first = suggest(&model, 1).sites;
        assert!((first.get(0)[0] - 0.5).abs() < 0.05, "{flags}: {first:?}");
        let next = suggest(&model, Request { pending: Some(&first), ..2.into() });
        assert!(
            closest(&next.sites, &first) > 0.006 && closest(&next.sites.select([0]), &next.sites.select([1])) > 0.006,
            "{flags}: {next:?}"
        );
        let forecast = next.forecast.unwrap();
        assert!(
            forecast.with_pending.unwrap().found <= forecast.after.found
                && forecast.after.found < forecast.before.found
        );
    }
}

#[test]
fn a_goal_does_not_count_on_pending_sites_and_failures_are_given_up() {
    let model = fit(&line(&[0.0, 0.5]), &[0.0; 2], "class lipschitz radius 1 noise none domain 0:1");
    let aside = line(&[0.25, 1.0]);
    let sites = suggest(&model, Request { pending: Some(&aside), ..Amount::Until(0.1).into() }).sites;
    let all = both(model.samples().sites(), &sites);
    assert!(closest(&sites, &aside) > 0.01 && (0..=100).all(|k| closest(&line(&[f64::from(k) / 100.0]), &all) <= 0.1));
    let sites = suggest(&model, Request { failed: Some(&line(&[1.0])), ..8.into() }).sites;
    assert!(sites.iter().all(|site| site[0] <= 0.75) && sites.iter().any(|site| site[0] > 0.6), "{sites:?}");
}

#[test]
fn candidates_are_taken_once_and_may_run_out() {
    let sites = line(&[0.0, 0.1, 0.2, 0.3]);
    let listed = line(&[0.1 + 1e-15, 2.0, f64::NAN, 2.0, 0.31, 1.0, 0.7]);
    for flags in ["class matern:nu=1.5,length=0.5", "class lipschitz radius 9 noise none"] {
        let (model, pending) = (fit(&sites, &[0.0, 0.5, 0.2, 0.4], flags), line(&[0.7]));
        let among = |amount: Amount| Request { candidates: Some(&listed), pending: Some(&pending), ..amount.into() };
        let mut rows = suggest(&model, among(Amount::Sites(3))).rows.unwrap();
        rows.sort_unstable();
        assert_eq!(rows, [1, 4, 5], "{flags}");
        assert!(refusal(&model, among(Amount::Sites(4))).contains("among 3 candidates"));
        assert!(flags.contains("matern") || refusal(&model, among(Amount::Until(1.0))).contains("all 3 sites"));
    }
}

#[test]
fn many_rows_leave_the_batch_to_their_gaps() {
    let mut random = Random::new(4);
    let in_gap = |site: &[f64]| [0.25, 0.7].iter().position(|centre| (site[0] - centre).hypot(site[1] - centre) < 0.12);
    let sites = random.sites(6000, 2);
    let sites = sites.select((0..6000).filter(|&row| in_gap(sites.get(row)).is_none()));
    let model = fit(&sites, &random.scattered(&at(&sites, franke), 1e-3), "class matern:nu=1.5");
    let suggestion = suggest(&model, 6);
    let gaps = Vec::from_iter(suggestion.sites.iter().map(in_gap));
    assert!(!gaps.contains(&None) && gaps.contains(&Some(0)) && gaps.contains(&Some(1)), "{gaps:?}");
    let forecast = suggestion.forecast.unwrap();
    assert!(forecast.after.found < 0.7 * forecast.before.found, "{forecast:?}");
}

#[test]
fn typed_inputs_come_back_as_cells_that_read_as_the_same_sites() {
    let column = |cell: &dyn Fn(usize) -> String| Vec::from_iter((0..24).map(cell));
    let frame = text(&[
        ("day", column(&|k| format!("2024-03-{:02}", 1 + k * 7 % 29))),
        ("time", column(&|k| format!("{:02}:30", 6 + k * 5 % 12))),
        ("soil", column(&|k| ["clay", "loam", "sand"][k % 3].into())),
        ("lon", column(&|k| ((175 + k * 11 % 10 + 180) as i32 % 360 - 180).to_string())),
        ("lat", column(&|k| (40 + k * 13 % 7).to_string())),
        ("y", column(&|k| (k as f64).sin().to_string())),
    ]);
    let samples =
        frame.samples(&Selection { lonlat: Some(["lon".into(), "lat".into()]), ..Selection::default() }).unwrap();
    let models =
        optrec::fit_each(samples, &settings("class matern:nu=1.5,length=10/6/2/5"), Monitor::default()).unwrap();
    let Suggestion { sites, cells, .. } = suggest(&models[0], 12);
    assert_eq!(models.read(&cells).unwrap().query(0, None).sites, &sites);
    for row in 0..12 {
        let [day, time, soil, lon, lat] = [0, 1, 2, 3, 4].map(|column| cells.text(column, row).into_owned());
        assert!(day.starts_with("2024-03-") && day.len() == 10 && ("06:30"..="17:30").contains(&time.as_str()));
        assert!(
            ["clay", "loam", "sand"].contains(&soil.as_str()) && (40.0..=46.0).contains(&lat.parse::<f64>().unwrap())
        );
        assert!((175.0..=184.0).contains(&lon.parse::<f64>().unwrap().rem_euclid(360.0)), "{lon}");
    }
}

#[test]
fn the_last_free_days_are_found_and_a_promise_covers_each_label_and_the_globe() {
    let days = Vec::from_iter((1..=28).filter(|day| ![9, 20].contains(day)));
    let frame = text(&[
        ("day", days.iter().map(|day| format!("2023-02-{day:02}")).collect()),
        ("y", days.iter().map(|day| f64::from(*day).sqrt().to_string()).collect()),
    ]);
    let model = optrec::fit(frame.samples(&Selection::default()).unwrap().remove(0), &settings("")).unwrap();
    let cells = suggest(&model, 2).cells;
    assert!(["2023-02-09", "2023-02-20"].iter().all(|day| (0..2).any(|row| cells.text(0, row) == *day)));
    assert!(refusal(&model, 3).contains("only 2 sites left"));

    let table = |places: &[[f64; 2]], wet: Vec<String>| {
        let degrees = |axis: usize| places.iter().map(|place| place[axis].to_string()).collect();
        text(&[("lon", degrees(0)), ("lat", degrees(1)), ("wet", wet), ("y", vec!["0".into(); places.len()])])
    };
    let selection = Selection {
        lonlat: Some(["lon".into(), "lat".into()]),
        categories: vec!["wet".into()],
        ..Selection::default()
    };
    let known = settings("class matern:nu=1.5,length=60/2,trend=none radius 1 noise none domain 0:60,20:70");
    let learned =
        |frame: &Frame| optrec::fit_each(frame.samples(&selection).unwrap(), &known, Monitor::default()).unwrap();
    let (mut places, mut wet) = (vec![[10.0, 30.0], [50.0, 60.0]], vec![String::from("no"), "yes".into()]);
    let Suggestion { cells, forecast, .. } = suggest(&learned(&table(&places, wet.clone()))[0], Amount::Until(0.35));
    places.extend((0..cells.rows()).map(|row| [0, 1].map(|column| cells.text(column, row).parse::<f64>().unwrap())));
    wet.extend((0..cells.rows()).map(|row| cells.text(2, row).into_owned()));
    let (refit, grid) = (
        learned(&table(&places, wet)),
        Vec::from_iter((0..242).map(|k| [6.0 * f64::from(k % 11), 20.0 + 5.0 * f64::from(k / 11 % 11)])),
    );
    let asked = refit.read(&table(&grid, (0..242).map(|k| ["no", "yes"][k / 121].into()).collect())).unwrap();
    let found = widest(&refit[0], asked.query(0, None).sites);
    assert!(0.25 < found && found <= forecast.unwrap().after.proved.unwrap(), "{found}");
}

#[test]
fn a_first_design_is_a_latin_hypercube_with_no_close_sites() {
    let domain = "0:20,-1:1,2024-01-01:2024-12-31".parse().unwrap();
    let survey = Survey::of_domain(&domain, &Selection::default()).unwrap();
    let design = survey.suggest(&Request { domain: Some(&domain), ..20.into() }, Monitor::default()).unwrap();
    let mut strata = Vec::from_iter(design.sites.axis(0).map(|x| x as usize));
    strata.sort_unstable();
    assert!(strata.into_iter().eq(0..20) && (0..20).all(|row| design.cells.text(2, row).len() == 10));
    let unit = Sites::new(3, Vec::from_iter(design.sites.iter().flat_map(|x| [x[0] / 20.0, x[1] / 2.0, x[2] / 365.0])))
        .unwrap();
    assert!((1..20).all(|row| closest(&unit.select([row]), &unit.select(0..row)) > 0.3));
}

/// Eleven rows of a mesh, with the functions 1 + x, 1 + x², 1 + x³ and one that is the second but for its last row.
fn tabled(class: &str, flags: &str) -> impl Fn(&Sites, &[f64]) -> Model {
    let column = |f: &dyn Fn(f64) -> f64| Vec::from_iter((0..=10).map(|k| f(f64::from(k) / 10.0).to_string()));
    let mut columns = vec![("x1", column(&|x| x)), ("bent", column(&|x| 1.0 + x * x + f64::from(x == 1.0)))];
    columns.extend([("a", 1), ("b", 2), ("c", 3)].map(|(name, power)| (name, column(&|x| 1.0 + x.powi(power)))));
    let mut known = settings(&format!("class {class}=table {flags}"));
    known.class.load(&mut |_| Ok::<_, ()>(text(&columns))).unwrap();
    move |sites, values| optrec::fit(optrec::Samples::new(sites.clone(), values.to_vec()).unwrap(), &known).unwrap()
}

#[test]
fn a_class_of_a_table_is_measured_on_its_mesh() {
    let (start, mesh) = (line(&[0.0]), line(&Vec::from_iter((0..=10).map(|k| f64::from(k) / 10.0))));
    for (class, flags, goal, count) in [
        ("set:file", "noise none", 1e-9, 2),
        ("hull:file", "noise max:0.001", 0.005, 3),
        ("near:basis", "noise none radius 0.001", 0.02, 3),
    ] {
        let learned = tabled(class, flags);
        let Suggestion { sites, rows, forecast, .. } = suggest(&learned(&start, &[1.0]), Amount::Until(goal));
        assert!(
            sites.len() == count && sites.iter().any(|site| site[0] == 1.0) && rows.is_none(),
            "{class}: {sites:?}"
        );
        let (all, promised) = (both(&start, &sites), forecast.unwrap().after.proved.unwrap());
        let found = widest(&learned(&all, &at(&all, |x| 1.0 + x[0].powi(2))), &mesh);
        assert!(found <= promised + 1e-8 && promised <= goal, "{class}: {found}, {promised}");
    }
}

/// The best three sites for a parabola on an interval are its ends and its middle, whose Lebesgue constant is 5/4.
#[test]
fn a_class_near_polynomials_gets_the_sites_that_determine_them() {
    let model = fit(&line(&[0.0]), &[1.0], "class near:degree=2 radius 0.1 noise none domain 0:2");
    let Suggestion { sites, forecast, .. } = suggest(&model, 2);
    assert!(closest(&sites, &line(&[1.0])) < 0.15 && closest(&sites, &line(&[2.0])) < 0.15, "{sites:?}");
    assert!((forecast.unwrap().after.found / 0.225 - 1.0).abs() < 0.1);
    assert!(refusal(&model, Amount::Until(0.1)).contains("alone leaves 0.1"));
}

#[test]
fn a_promise_holds_for_unions_shapes_means_and_limits() {
    let (sites, probes, truth) = (line(&[0.1, 0.45, 0.8]), crate::support::ticks(60), |x: &[f64]| 0.5 * x[0]);
    let union = "lipschitz:radius=1 | matern:nu=1.5,length=1,trend=constant,radius=1".parse().unwrap();
    let rising = optrec::Shape { increasing: vec!["x1".into()], ..Default::default() };
    let mean =
        Sites::of([Functional::mean(&[0.0], &[1.0]), Functional::value(&[0.1]), Functional::value(&[0.8])]).unwrap();
    let smooth = settings("class matern:nu=1.5,length=1,trend=constant radius 1 noise none domain 0:1");
    let steep = settings("class lipschitz radius 1 noise max:0.01 domain 0:1");
    for (known, sites, limits) in [
        (Settings { class: union, radius: None, ..steep.clone() }, &sites, 0),
        (Settings { shape: rising, ..steep.clone() }, &sites, 0),
        (smooth, &mean, 0),
        (steep, &sites, 1),
    ] {
        let learned = |sites: &Sites| {
            let samples = optrec::Samples::new(sites.clone(), at(sites, truth)).unwrap();
            optrec::fit(samples.censored(&[1][..limits], &[]), &known).unwrap()
        };
        let suggestion = suggest(&learned(sites), Amount::Until(0.05));
        let all =
            Sites::of(sites.functionals().chain(suggestion.sites.functionals()).map(|one| one.into_owned())).unwrap();
        let (found, promised) = (widest(&learned(&all), &probes), suggestion.forecast.unwrap().after.proved.unwrap());
        assert!(0.01 < found && found <= promised && promised <= 0.05, "{known:?}: {found} {promised}");
    }
}

#[test]
fn a_class_with_no_promise_still_gets_sites() {
    let class = "thin-plate:radius=9 | lipschitz:radius=2".parse().unwrap();
    let samples = optrec::Samples::new(line(&[0.0, 0.2, 1.0]), vec![0.0, 0.1, 0.3]).unwrap();
    let model = optrec::fit(samples, &Settings { class, ..settings("noise none") }).unwrap();
    let Suggestion { sites, forecast, .. } = suggest(&model, 1);
    let forecast = forecast.unwrap();
    assert!((sites.get(0)[0] - 0.6).abs() < 0.05 && !forecast.is_worst_case && forecast.after.proved.is_none());
    assert!(forecast.after.found < 0.6 * forecast.before.found);
    assert!(refusal(&model, Amount::Until(0.1)).contains("knows no bound"));
}
