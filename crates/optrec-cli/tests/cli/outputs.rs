//! An output never costs the user a file.

use crate::Scratch;

#[test]
fn an_output_replaces_neither_an_input_nor_a_model() {
    let scratch = Scratch::fitted();
    scratch.write("other.optrec", scratch.read("f.optrec"));
    std::fs::hard_link(scratch.0.path().join("query.csv"), scratch.0.path().join("link.csv")).unwrap();
    for output in ["query.csv", "./query.csv", "link.csv", "f.optrec", "other.optrec"] {
        scratch.refuses(&format!("predict f.optrec query.csv -o {output}"), 2, "will not replace");
    }
    for output in ["data.csv", "query.csv"] {
        scratch.refuses(&format!("fit data.csv -o {output}"), 2, "will not replace");
    }
    let before = scratch.contents();
    let done = scratch.command("predict f.optrec - -o query.csv").stdin(scratch.open("query.csv")).output().unwrap();
    assert!(done.status.code() == Some(2) && scratch.contents() == before);
}

#[test]
fn an_earlier_output_survives_a_failed_run() {
    let scratch = Scratch::fitted();
    scratch.refuses("fit data.csv -o f.optrec --class thin-plate --noise none --radius 1e-9", 1, "contradict");
    scratch.table("long.csv", "x,z", 40_000, |k| format!("1,{}", if k == 39_000.0 { "?" } else { "0" }));
    for output in ["out.csv", "out.parquet"] {
        scratch.ok(&format!("predict f.optrec query.csv -o {output}"));
        scratch.refuses(&format!("predict f.optrec long.csv --no-bounds -o {output}"), 1, "row 39001");
    }
}

#[test]
fn a_second_run_replaces_its_own_output() {
    let scratch = Scratch::fitted();
    scratch.ok("predict f.optrec data.csv -o out.csv");
    scratch.ok("fit data.csv -o f.optrec --inputs x");
    scratch.ok("predict f.optrec query.csv -o out.csv");
    assert_eq!(scratch.read("out.csv"), scratch.ok("predict f.optrec query.csv").as_bytes());
}

#[test]
fn an_output_that_cannot_be_written_is_named() {
    let scratch = Scratch::fitted();
    scratch.refuses("fit data.csv -o absent/f.optrec", 1, "absent/f.optrec");
    scratch.refuses("predict f.optrec query.csv -o absent/out.csv", 1, "absent/out.csv");
}
