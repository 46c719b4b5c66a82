//! Each command does its job.

use crate::{Scratch, column};

#[test]
fn predict_adds_its_results_to_the_cells_as_typed() {
    let scratch = Scratch::fitted();
    let text = scratch.ok("predict f.optrec query.csv --gradient");
    assert!(text.starts_with("name,z,x,value,lower,upper,d_x,d_z\n007,0.5,1.50,"), "{text}");
    let [value, lower, upper, d_x, d_z] = ["value", "lower", "upper", "d_x", "d_z"].map(|name| column(&text, name)[0]);
    assert!(lower <= value && value <= upper && (value - 1.5_f64.sin() - 0.5).abs() < 1e-3);
    assert!((d_x - 1.5_f64.cos()).abs() < 1e-2 && (d_z - 1.0).abs() < 1e-2);
    assert_eq!(scratch.ok("predict f.optrec query.csv --no-bounds"), format!("name,z,x,value\n007,0.5,1.50,{value}\n"));
}

#[test]
fn show_repeats_what_fit_printed() {
    let scratch = Scratch::new();
    assert_eq!(scratch.ok("fit data.csv -o f.optrec"), scratch.ok("show f.optrec"));
    let summary = scratch.json("show f.optrec");
    assert_eq!(
        (&summary["samples"], &summary["target"], &summary["basis"]),
        (&40.into(), &"y".into(), &"calibrated".into())
    );
}

#[test]
fn score_measures_the_errors_of_whole_rows() {
    let scratch = Scratch::fitted();
    scratch.write("test.csv", format!("Y,x,z\n{},1,0.5\n,2,0.5\n", 1_f64.sin() + 3.5));
    let scores = scratch.json("score f.optrec test.csv");
    assert_eq!((&scores["rows"], &scores["left_out"], &scores["coverage"]), (&1.into(), &1.into(), &0.0.into()));
    assert!((scores["rmse"].as_f64().unwrap() - 3.0).abs() < 1e-2);
}

#[test]
fn several_targets_are_each_fitted_as_if_alone() {
    let scratch = Scratch::new();
    scratch.table("two.csv", "a,x,b", 40, |k| {
        format!("{},{k},{}", if k < 5.0 { f64::NAN } else { (k / 9.0).sin() }, k * k)
    });
    let summary = scratch.json("fit two.csv -o both.optrec --target a,b");
    assert_eq!([0, 1].map(|target| summary["targets"][target]["samples"].as_u64()), [Some(35), Some(40)]);
    let both = scratch.ok("predict both.optrec query.csv");
    assert!(both.starts_with("name,z,x,a_value,a_lower,a_upper,b_value,b_lower,b_upper\n"), "{both}");
    for target in ["a", "b"] {
        scratch.ok(&format!("fit two.csv -o one.optrec --inputs x --target {target}"));
        assert_eq!(
            column(&scratch.ok("predict one.optrec query.csv"), "upper"),
            column(&both, &format!("{target}_upper"))
        );
    }
    assert_eq!(scratch.json("score both.optrec two.csv")["targets"][1]["rows"], 40);
    scratch.refuses(
        "fit two.csv -o f.optrec --target a,b --class thin-plate --noise none --radius 1",
        1,
        "target \"b\"",
    );
}

#[test]
fn a_long_query_keeps_its_order() {
    let scratch = Scratch::fitted();
    scratch.table("long.csv", "x,z", 40_000, |k| format!("{},0", k / 1e4));
    let text = scratch.ok("predict f.optrec long.csv --no-bounds");
    let (x, value) = (column(&text, "x"), column(&text, "value"));
    assert!(x.len() == 40_000 && x.is_sorted() && x.iter().zip(value).all(|(x, value)| (x.sin() - value).abs() < 0.02));
}

#[test]
fn a_report_names_its_model_so_that_it_is_no_flag() {
    let scratch = Scratch::fitted();
    scratch.write("-f.optrec", scratch.read("f.optrec"));
    assert!(scratch.ok("report ./-f.optrec -o -").contains("optrec report ./-f.optrec -o report.html"));
}

/// Both hulls hold a function through the data. At the last row those take 0 and 4, so no method errs by less than 2.
#[test]
fn a_union_of_tables_with_a_category_is_certified() {
    let scratch = Scratch::new();
    scratch.write("two.csv", "x,soil,y\n0,clay,1\n0,sand,1\n");
    scratch.write("low.csv", "x,soil,a,b\n0,clay,0,2\n0,sand,0,2\n1,sand,0,0\n");
    scratch.write("high.csv", "x,soil,a,b\n0,clay,0,2\n0,sand,0,2\n1,sand,4,4\n");
    scratch.ok(
        "fit two.csv --inputs x,soil -o u.optrec --class hull:file=low.csv --class hull:file=high.csv --noise none",
    );
    let bracket = &scratch.json("certify u.optrec")["optimal_error"];
    assert!([0, 1].iter().all(|&end| (bracket[end].as_f64().unwrap() - 2.0).abs() < 0.01), "{bracket}");
}
