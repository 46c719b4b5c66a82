//! Tables in memory, from their cells to a model and back.

use optrec::*;

use crate::support::reloaded;

fn text(cells: impl IntoIterator<Item = impl ToString>) -> Cells {
    Cells::Text(cells.into_iter().map(|cell| cell.to_string()).collect())
}

fn numbers(values: impl IntoIterator<Item = f64>) -> Cells {
    Cells::Numbers(values.into_iter().collect())
}

fn frame<const N: usize>(columns: [(&str, Cells); N]) -> Frame {
    Frame::new(columns.map(|(name, cells)| (name.into(), cells)), Notation::default()).unwrap()
}

/// The samples of a table of this column, a column of numbers and a target.
fn beside(name: &str, cells: &[&str]) -> Result<Samples> {
    let count = || numbers((0..cells.len()).map(|row| row as f64 / 2.0));
    Ok(frame([(name, text(cells)), ("x", count()), ("y", count())]).samples(&Selection::default())?.remove(0))
}

fn fitted(data: &Frame, selection: &Selection, settings: &Settings) -> Result<Models> {
    fit_each(data.samples(selection)?, settings, Monitor::default())
}

fn slopes(models: &Models, query: &Frame) -> Vec<Vec<f64>> {
    let wanted = Wanted { gradient: true, ..Wanted::default() };
    models.results(&models.read(query).unwrap(), wanted, Monitor::default()).unwrap()
}

#[test]
fn text_is_typed_by_its_cells() {
    let first = |cells: &[&str]| beside("a", cells).unwrap().schema().inputs()[0].clone();
    let name = String::from("a");
    assert_eq!(first(&["1,5", "NA", "2"]), Input::Number { name: name.clone() });
    assert_eq!(first(&["9:30", "14:00"]), Input::Clock { name: name.clone() });
    assert_eq!(first(&["20240101", "20240215", "20240301"]), Input::Date { name: name.clone(), order: None });
    assert_eq!(
        first(&["1/2/2024", "1/13/2024"]),
        Input::Date { name: name.clone(), order: Some(DateOrder::MonthFirst) }
    );
    let labels = vec!["".into(), "None".into(), "sèche".into()];
    assert_eq!(
        first(&["sèche", " se\u{300}che", "None", "None", ""]),
        Input::Category { name, labels, unmeasured: vec![] }
    );
}

#[test]
fn columns_with_nothing_to_learn_from_are_left_out() {
    for (name, cells, reason) in [
        ("station", ["A1", "A2", "A3"], "names that do not repeat"),
        ("note", ["", "wet", ""], "names that do not repeat"),
        ("spare", ["", "", ""], "empty"),
        ("Sample ID", ["7", "3", "12"], "it numbers the rows"),
    ] {
        let samples = beside(name, &cells).unwrap();
        assert_eq!((samples.len(), samples.inputs()), (3, &["x".to_owned()][..]));
        assert_eq!(samples.schema().unused(), [Unused { name: name.into(), reason: reason.into() }]);
    }
}

#[test]
fn a_doubtful_cell_is_refused_with_its_row_and_the_remedy() {
    for (cells, expected) in [
        (&["1", "2", "3x"][..], r#"row 3, column "a": "3x" is not a number"#),
        (&["ND", "ND", "ND", "8.5", "7"], "--missing"),
        (&["<5", "<5", "7"], "limit of detection"),
        (&["12 kg", "15 kg", "12 kg"], "--categories"),
        (&["01/02/2024", "03/04/2024"], "--dates"),
        (&["13/02/2024", "14/02/2024", "02/15/2024"], "row 3"),
        (&["1", "2", "3", "-9999", "4", "5"], "--missing -9999"),
    ] {
        let message = beside("a", cells).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn labels_lie_at_distance_one() {
    for cells in [&["a", "b", "a", "b"][..], &["a", "b", "c", "a", "b", "c"]] {
        let samples = beside("k", cells).unwrap();
        let (sites, width) = (samples.sites(), samples.sites().dimension() - 1);
        let square: f64 = (0..width).map(|axis| (sites.get(0)[axis] - sites.get(2)[axis]).powi(2)).sum();
        assert!((square - 1.0).abs() < 4.0 * f64::EPSILON);
    }
}

#[test]
fn each_target_keeps_its_own_rows_and_labels() {
    let x = || (0..60).map(|row| f64::from(row) / 60.0);
    let kinds = || text((0..60).map(|row| ["p", "q", "r"][row % 3]));
    let b = || numbers(x().enumerate().map(|(row, x)| if row % 3 == 2 { f64::NAN } else { x * x }));
    let both = Selection { targets: vec!["a".into(), "B ".into()], ..Selection::default() };
    let data = frame([("x", numbers(x())), ("k", kinds()), ("a", numbers(x().map(f64::sin))), ("b", b())]);
    let models = fitted(&data, &both, &Settings::default()).unwrap();
    assert_eq!([models[0].samples().len(), models[1].samples().len()], [60, 40]);
    let alone = frame([("x", numbers(x())), ("k", kinds()), ("b", b())]);
    assert_eq!(models[1], fitted(&alone, &Selection::default(), &Settings::default()).unwrap()[0]);

    let results = slopes(&models, &frame([("K", text(["Q", "r"])), ("x", numbers([0.5, 0.5]))]));
    assert_eq!(
        Vec::from_iter(models.headings(Wanted { gradient: true, ..Wanted::default() }).into_iter().map(|h| h.name)),
        ["a_value", "a_d_x", "b_value", "b_d_x"]
    );
    assert!((results[0][1] - 0.5_f64.sin()).abs() < 1e-3 && results[2].iter().all(|value| (value - 0.25).abs() < 1e-3));
}

#[test]
fn an_identifier_is_no_target_and_no_amount() {
    let (x, codes) = (|| numbers((0..40).map(f64::from)), || numbers((0..40).map(|row| f64::from(2100 + row % 4))));
    let data = frame([("x", x()), ("ZipCode", codes()), ("y", x()), ("orderId", x())]);
    let samples = data.samples(&Selection::default()).unwrap().remove(0);
    assert!(samples.target() == "y" && matches!(samples.schema().inputs()[1], Input::Category { .. }));
    assert_eq!(samples.schema().unused()[0].name, "orderId");
    let named = Selection { inputs: Some(vec!["ZipCode".into()]), ..Selection::default() };
    assert!(fitted(&data, &named, &Settings::default()).unwrap().summary().to_string().contains("as an amount"));
    for name in ["humid", "acid", "COVID", "NO"] {
        assert_eq!(frame([("x", x()), (name, x())]).samples(&Selection::default()).unwrap()[0].target(), name);
    }
}

/// The default uses every row. A stated class gets the model of the table without its gaps and its mostly empty column.
#[test]
fn a_stated_class_takes_only_the_whole_rows() {
    let table = |rows: &[usize], has_flag: bool| {
        let x = numbers(rows.iter().map(|&row| if row % 10 == 3 { f64::NAN } else { row as f64 }));
        let soil = text(
            rows.iter().map(|&row| if row == 13 { "peat" } else { ["clay", "sand", "loam", "clay", ""][row % 5] }),
        );
        let flag = ("flag".to_owned(), text(rows.iter().map(|&row| if row % 4 == 0 { "yes" } else { "" })));
        let y = ("y".to_owned(), numbers(rows.iter().map(|&row| (row as f64 / 9.0).sin())));
        Frame::new(
            [("x".into(), x), ("soil".into(), soil)].into_iter().chain(has_flag.then_some(flag)).chain([y]),
            Notation::default(),
        )
        .unwrap()
    };
    let (all, whole) = (Vec::from_iter(0..60), Vec::from_iter((0..60).filter(|row| row % 10 != 3 && row % 5 != 4)));
    assert_eq!(fitted(&table(&all, true), &Selection::default(), &Settings::default()).unwrap()[0].samples().len(), 60);
    let stated = Settings { class: "matern:nu=1.5".parse().unwrap(), ..Settings::default() };
    let [own, twin] =
        [table(&all, true), table(&whole, false)].map(|data| fitted(&data, &Selection::default(), &stated).unwrap());
    assert_eq!((own[0].samples().sites(), own[0].samples().left_out()), (twin[0].samples().sites(), 18));
    let query = frame([("x", numbers([7.5, f64::NAN, 7.5])), ("soil", text(["sand", "sand", "chalk"]))]);
    let [own, twin] = [own, twin].map(|models| slopes(&models, &query).remove(0));
    assert!(own[0] == twin[0] && own[1].is_nan() && own[2].is_nan(), "{own:?}");
}

#[test]
fn dates_count_in_days_and_a_query_keeps_the_order_of_the_data() {
    let days = || (1..=28).map(f64::from);
    let data =
        frame([("t", text(days().map(|day| format!("{day}/02/2024")))), ("y", numbers(days().map(|day| 3.0 * day)))]);
    let settings = Settings { domain: Some("2024-01-01:2024-03-01T06:30".parse().unwrap()), ..Settings::default() };
    let models = fitted(&data, &Selection::default(), &settings).unwrap();
    for query in
        [text(["05/02/2024 12:00"]), text(["2024-02-05T13:00+01:00"]), Cells::Times(vec![1_707_134_400.0].into())]
    {
        let results = slopes(&models, &frame([("t", query)]));
        assert!((results[0][0] - 16.5).abs() < 1e-3 && (results[1][0] - 3.0).abs() < 1e-3, "{results:?}");
    }
    assert_eq!(models[0].summary().domain.unwrap().to_string(), "2024-01-01:2024-03-01T06:30:00");
    assert_eq!(reloaded(&models).unwrap(), models);
    let in_numbers = Settings { domain: Some("0:1".parse().unwrap()), ..Settings::default() };
    assert!(fitted(&data, &Selection::default(), &in_numbers).unwrap_err().to_string().contains("holds dates"));
}

#[test]
fn a_place_has_one_value_and_slopes_per_degree() {
    let places = || (0..80).map(|k| [f64::from(150 + k * 37 % 61), f64::from(90 - k * 13 % 59)]);
    let height = |[lon, lat]: [f64; 2]| lat.to_radians().cos() * lon.to_radians().sin() + lat.to_radians().sin();
    let table = |at: &[[f64; 2]]| {
        let column = |axis: usize| numbers(at.iter().map(|place| place[axis]));
        frame([("lat", column(1)), ("lon", column(0)), ("y", numbers(at.iter().copied().map(height)))])
    };
    let selection = Selection { lonlat: Some(["lon".into(), "lat".into()]), ..Selection::default() };
    let stated = |class: &str| {
        let (radius, noise) = (Some("50".parse().unwrap()), "max:1e-4".parse().unwrap());
        let settings = Settings { class: class.parse().unwrap(), radius, noise, ..Settings::default() };
        fitted(&table(&Vec::from_iter(places())), &selection, &settings)
    };
    let models = stated("matern:nu=2.5,length=60,trend=constant").unwrap();
    assert_eq!(models[0].summary().basis, Basis::Guaranteed);
    assert_eq!(reloaded(&models).unwrap(), models);

    let step = 1e-3;
    let query = [[190.0, 50.0], [-170.0, 50.0], [0.0, 90.0], [77.0, 90.0], [190.0 + step, 50.0], [190.0, 50.0 + step]];
    let [value, d_lon, d_lat] = &slopes(&models, &table(&query))[..] else { panic!("three columns") };
    assert!(value[0] == value[1] && value[2] == value[3] && (value[0] - height(query[0])).abs() < 1e-2);
    assert!(
        (d_lon[0] - (value[4] - value[0]) / step).abs() < 1e-6
            && (d_lat[0] - (value[5] - value[0]) / step).abs() < 1e-6
    );
    assert!(stated("thin-plate").unwrap_err().to_string().contains("flat space"));
    assert!(models.read(&table(&[[10.0, 100.0]])).unwrap_err().to_string().contains("longitude first"));
}
