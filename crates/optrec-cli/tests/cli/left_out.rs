//! The flags that say which rows are left out together.

use serde_json::json;

use crate::Scratch;

fn wells() -> Scratch {
    let scratch = Scratch::new();
    scratch.table("t.csv", "east,day,y,well,number", 40, |k| {
        let well = (k / 4.0).floor();
        format!("{},2024-01-{:02},{},w{well},{well}", well / 3.0, k % 20.0 + 1.0, (well * well).sin() + k % 4.0 / 50.0)
    });
    scratch
}

#[test]
fn a_name_of_a_group_is_no_input_but_a_position_is() {
    let scratch = wells();
    for (group, inputs) in [("well", json!(["east", "day", "number"])), ("number", json!(["east", "day", "well"]))] {
        assert_eq!(scratch.json(&format!("fit t.csv -o f.optrec --target y --group {group}"))["inputs"], inputs);
    }
    let [alone, grouped] = ["", "--group east"]
        .map(|flag| scratch.json(&format!("fit t.csv -o f.optrec --target y --inputs east,day {flag}")));
    assert!(alone["expected_error"].as_f64() < Some(0.2) && grouped["expected_error"].as_f64() > Some(0.3));
    assert_eq!((&grouped["group"], &grouped["basis"]), (&json!(["east"]), &json!("calibrated")));
    scratch.ok("report f.optrec -o f.html");
    assert!(String::from_utf8(scratch.read("f.html")).unwrap().contains("--group east"));
}

#[test]
fn a_forecast_reads_dates_and_what_cannot_be_left_out_is_refused() {
    let (scratch, fit) = (wells(), "fit t.csv -o f.optrec --target y");
    assert_eq!(scratch.json(&format!("{fit} --inputs east --forecast day"))["forecast"], "day");
    scratch.refuses(&format!("{fit} --forecast well"), 1, "\"well\" holds labels");
    scratch.refuses(&format!("{fit} --group y"), 2, "is a target");
    scratch.refuses(&format!("{fit} --group wel"), 1, "no column \"wel\"");
    scratch.refuses(&format!("{fit} --group well --forecast day"), 2, "--forecast");
    scratch.table("t.csv", "x,g,y", 9, |k| format!("{k},{},{k}", if k < 8.0 { "a" } else { "" }));
    scratch.refuses(&format!("{fit} --group g"), 1, "one group");
}
