//! The flags that say how to read a table, and what a model remembers of them.

use crate::{Scratch, column};

#[test]
fn each_flag_settles_the_refusal_that_names_it() {
    let scratch = Scratch::new();
    for (text, flag, value, rows) in [
        ("x;y\n1.234;1\n850;2\n", "--decimal", "comma", 2),
        ("t,y\n01/02/2024,1\n03/04/2024,2\n", "--dates", "dmy", 2),
        ("x,y\n1,1\n2,2\n3,-9999\n4,4\n5,5\n6,6\n", "--missing", "-9999", 5),
        ("0,1\n0.5,1.5\n", "--header", "none", 2),
        ("k,y\n1,1\n2,2\n3+,3\n", "--categories", "k", 3),
        ("x,y,note\n1,2,wet\n2,3,dry\n", "--target", "y", 2),
    ] {
        scratch.write("t.csv", text);
        scratch.refuses("fit t.csv -o f.optrec", 1, flag);
        assert_eq!(scratch.json(&format!("fit t.csv -o f.optrec {flag} {value}"))["samples"], rows);
    }
}

#[test]
fn a_query_is_read_as_the_data_were() {
    let scratch = Scratch::new();
    scratch.table("t.csv", "taken,plot,y", 24, |k| format!("{}/02/2024,{},{}", k % 12.0 + 1.0, (k / 12.0).floor(), k));
    scratch.ok("fit t.csv -o f.optrec --dates dmy --categories plot --missing -1");
    scratch.write("q.csv", "Plot ;TAKEN\n1.0;03/02/2024\n0;2024-02-03\n-1;03/02/2024\n");
    let value = column(&scratch.ok("predict f.optrec q.csv"), "value");
    assert!(
        (value[0] - 14.0).abs() < 0.01 && (value[1] - 2.0).abs() < 0.01 && (value[2] - 8.0).abs() < 0.01,
        "{value:?}"
    );
}

#[test]
fn gaps_and_new_labels_are_named_and_get_empty_results_only_under_a_stated_class() {
    let scratch = Scratch::new();
    scratch.table("t.csv", "x,shop,y", 40, |k| format!("{k},S{},{}", k % 4.0, k + k % 4.0));
    scratch.write("q.csv", "x,shop\n5,S9\n,S1\n");
    for (flags, is_answered) in [("", true), ("--class matern", false)] {
        scratch.ok(&format!("fit t.csv -o f.optrec {flags}"));
        let (results, remarks) = scratch.run("predict f.optrec q.csv", 0);
        assert!(column(&results, "upper").iter().all(|upper| upper.is_finite() == is_answered), "{results}");
        assert!([r#""shop""#, r#""S9""#, r#""x" (1 row)"#].iter().all(|word| remarks.contains(word)), "{remarks}");
    }
}

#[test]
fn what_was_passed_over_is_said() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "Wells\nname,x,y\nA,1,2\nB,2,3\nTotal,3,5\n");
    let (summary, remarks) = scratch.run("fit t.csv -o f.optrec", 0);
    assert!(summary.contains("2 rows") && summary.contains("Left out the column name"), "{summary}");
    assert!(
        remarks.contains("1 line above the table") && remarks.contains("line 5, which holds the total"),
        "{remarks}"
    );
}

#[test]
fn a_name_may_hold_a_comma() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "depth,m;x\n2;1\n3;2\n");
    assert_eq!(scratch.json("fit t.csv -o f.optrec --target depth,m")["target"], "depth,m");
}

#[test]
fn a_query_with_no_header_is_taken_in_order_or_refused() {
    let scratch = Scratch::fitted();
    scratch.write("bare.xyz", "1.50 0.5\n");
    let value = |query: &str| column(&scratch.ok(&format!("predict f.optrec {query}")), "value");
    assert_eq!(value("bare.xyz"), value("query.csv"));
    scratch.write("wide.xyz", "1 2 3 4\n");
    scratch.refuses("predict f.optrec wide.xyz", 1, "no header");
}

#[test]
fn standard_input_and_parquet_give_the_same_model() {
    let scratch = Scratch::fitted();
    assert!(scratch.command("fit - -o piped.optrec").stdin(scratch.open("data.csv")).status().unwrap().success());
    scratch.ok("predict f.optrec data.csv -o out.parquet");
    scratch.ok("fit out.parquet -o columns.optrec --inputs x,z --target y");
    assert!(scratch.read("out.parquet").starts_with(b"PAR1"));
    assert!(["piped.optrec", "columns.optrec"].iter().all(|name| scratch.read(name) == scratch.read("f.optrec")));
}

#[test]
fn a_mean_in_the_column_of_kinds_is_no_row_of_totals() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "how,x,x_to,y\nvalue,0,,0\nmean,0,1,1\nline,1,2,3\nMean,2,4,6\nTotal,,,10\n");
    let summary = scratch.json("fit t.csv -o f.optrec --kind how --class thin-plate --noise none");
    assert_eq!((&summary["samples"], &summary["kinds"]["mean"]), (&4.into(), &3.into()));
    scratch.write("q.csv", "how,x,x_to\nmean,0,3\n");
    assert!((column(&scratch.ok("predict f.optrec q.csv"), "value")[0] - 3.0).abs() < 1e-6);
}

#[test]
fn every_output_can_be_read_again() {
    let (scratch, labels) = (Scratch::new(), ["+N", "-S", "=x", "@x", "'tis"]);
    scratch.table("t.csv", "=side,-x,@y", 60, |k| {
        format!("{},{},{}", labels[k as usize % 5], k / 60.0, k / 60.0 + k % 5.0)
    });
    scratch.ok("fit t.csv -o f.optrec");
    let once = scratch.ok("predict f.optrec t.csv --no-bounds");
    assert!(once.starts_with("'=side,'-x,'@y,value\n'+N,0,0,"), "{once}");
    scratch.write("once.csv", &once);
    let twice = scratch.ok("predict f.optrec once.csv --no-bounds");
    assert_eq!(column(&twice, "value"), column(&once, "value"));
    assert!(once.lines().zip(twice.lines()).all(|(once, twice)| twice.starts_with(once)), "{twice}");
    assert!(scratch.json("score f.optrec once.csv")["rmse"].as_f64().unwrap() < 1e-3);

    for line in ["suggest f.optrec -n 5", "grid f.optrec --shape 5"] {
        scratch.ok(&format!("{line} -o sites.csv"));
        assert!(
            column(&scratch.ok("predict f.optrec sites.csv"), "value").iter().filter(|x| x.is_finite()).count() == 5
        );
    }
    // Rows that came back guarded are added to those that never left.
    let rows = once.lines().skip(1).map(|line| line.rsplit_once(',').unwrap().0.to_owned() + "\n");
    scratch.write("both.csv", String::from_utf8(scratch.read("t.csv")).unwrap() + &String::from_iter(rows));
    let found = &scratch.json("fit both.csv -o g.optrec")["input_types"][0]["labels"];
    assert_eq!(*found, serde_json::json!(["'tis", "+N", "-S", "=x", "@x"]));
}

#[test]
fn numbered_columns_of_a_query_with_no_header_lie_as_in_the_data() {
    let scratch = Scratch::new();
    scratch.write("bare.csv", "1.5,0.5\n");
    for (header, inputs) in [("", "x2,x1"), ("x1,x2,y", "x2,x1"), ("x2,x1,y", "x1,x2"), ("x2,x1,y", "x2,x1")] {
        scratch.table("t.csv", header, 9, |k| format!("{},{},{}", k % 3.0, (k / 3.0).floor(), k));
        scratch.ok(&format!("fit t.csv -o f.optrec --class thin-plate --noise none --inputs {inputs}"));
        assert!((column(&scratch.ok("predict f.optrec bare.csv"), "value")[0] - 3.0).abs() < 1e-9, "{header} {inputs}");
    }
}
