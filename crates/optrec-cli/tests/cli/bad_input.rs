//! A refusal names its cause, and its status says whose fault it is.

use crate::Scratch;

#[test]
fn bad_data_end_with_status_1() {
    let scratch = Scratch::new();
    for (text, words) in [
        ("", "t.csv: the table is empty"),
        ("x,y\n", "no rows to learn from"),
        ("y\n1\n2\n", "needs an input and a target"),
        ("x,y\n1,\n2,NA\n", "most often in \"y\""),
        ("x,y\n1,2\n0.4O7,3\n3,4\n", "row 2, column \"x\": \"0.4O7\" is not a number"),
        ("x,y\n1,2\n<2,5\n3,4\n", "row 2, column \"x\": \"<2\" is a limit of detection"),
        ("x,y\n1,<2\n2,<5\n", "is a limit of detection, as all rows are"),
        ("x,y\n1,2\n2,inf\n3,4\n", "is not finite"),
        ("x,y\n1e200,2\n", "row 1, column \"x\": 1e200 is past the limit"),
        ("x,x,y\n1,2,3\n", "columns 1 and 2 are both named"),
        ("name,y\nA,1\nB,2\n", "no input is left"),
    ] {
        scratch.write("t.csv", text);
        scratch.refuses("fit t.csv -o f.optrec", 1, words);
    }
    scratch.refuses("fit absent.csv -o f.optrec", 1, "absent.csv");
    scratch.refuses(
        "fit data.csv -o f.optrec --target depth",
        1,
        "no column \"depth\": the columns are \"x\", \"z\", \"y\"",
    );
}

#[test]
fn a_bad_query_or_model_ends_with_status_1() {
    let scratch = Scratch::fitted();
    scratch.write("short.csv", "x\n1\n");
    scratch.refuses("predict f.optrec short.csv", 1, "no column \"z\"");
    scratch.refuses("score f.optrec query.csv", 1, "no column \"y\"");
    scratch.table("long.csv", "x,z", 20_000, |k| format!("1,{}", if k == 19_000.0 { 1e101 } else { 0.0 }));
    scratch.refuses("predict f.optrec long.csv", 1, "long.csv: row 19001, column \"z\"");
    scratch.write("cut.optrec", &scratch.read("f.optrec")[..500]);
    ["cut.optrec", "data.csv"]
        .iter()
        .for_each(|name| scratch.refuses(&format!("show {name}"), 1, "not an optrec model"));
}

#[test]
fn a_wrong_command_line_ends_with_status_2() {
    let scratch = Scratch::fitted();
    for (line, words) in [
        ("", "Usage"),
        ("fit data.csv", "--output"),
        ("fit data.csv -o -", "must name a file"),
        ("fit data.csv -o g.optrec --class smooth", "smooth"),
        ("fit data.csv -o g.optrec --radius 2x", "noise"),
        ("fit data.csv -o g.optrec --target y --inputs x,Y", "named twice"),
        ("fit data.csv -o g.optrec --lonlat x", "two columns"),
        ("fit data.csv -o g.optrec --lonlat x,z --class thin-plate", "flat space"),
        ("fit data.csv -o g.optrec --domain 0:1,0:1,0:1", "3 sides for 2 inputs"),
        ("fit f.optrec -o g.optrec", "is a model"),
        ("predict f.optrec query.csv -o out.xlsx", ".parquet"),
        ("predict f.optrec query.csv --encoding klingon", "windows-1252"),
    ] {
        scratch.refuses(line, 2, words);
    }
    assert!(scratch.ok("fit --help").contains("--lonlat"));
}

#[test]
fn control_characters_of_a_table_do_not_reach_the_terminal() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "the first \u{1b}[2Jinput,the target\n1,2\n2,3\n3,5\n4,4\n");
    let (summary, message) = (scratch.ok("fit t.csv -o f.optrec"), scratch.run("predict f.optrec query.csv", 1).1);
    assert!([summary, message].iter().all(|text| text.contains("2Jinput") && !text.contains('\u{1b}')));
}
