//! Where to measure, and how much.

use crate::{Scratch, column};

#[test]
fn suggested_sites_are_a_query_and_a_list_of_pending_ones() {
    let scratch = Scratch::fitted();
    let (sites, remark) = scratch.run("suggest f.optrec -n 4", 0);
    assert!(sites.starts_with("x,z\n") && sites.lines().count() == 5 && remark.contains("With 4 sites more"));
    assert_eq!(scratch.ok("suggest f.optrec -n 4 --threads 1"), sites);
    scratch.ok("suggest f.optrec -n 4 -o next.parquet");
    assert_eq!(column(&scratch.ok("predict f.optrec next.parquet"), "x"), column(&sites, "x"));
    let (more, remark) = scratch.run("suggest f.optrec -n 4 --pending next.parquet", 0);
    assert!(more.lines().skip(1).all(|row| !sites.contains(row)) && remark.contains("With the pending sites too"));
    scratch.write("none.csv", "x,z\n");
    assert_eq!(scratch.ok("suggest f.optrec -n 4 --pending none.csv"), sites);
    let narrow = scratch.ok("suggest f.optrec -n 4 --domain 5:6,*");
    assert!(column(&narrow, "x").iter().all(|x| (5.0..=6.0).contains(x)));
}

#[test]
fn candidates_keep_their_cells_as_typed() {
    let scratch = Scratch::fitted();
    scratch.write("wells.csv", "name;z;x\nold;0;0\n=far;0,50;9,0\ngap;;1\n007;0,9;-2\n");
    let picked = scratch.ok("suggest f.optrec -n 2 --candidates wells.csv");
    let mut rows = Vec::from_iter(picked.lines());
    rows.sort_unstable();
    assert_eq!(rows, ["'=far,\"0,50\",\"9,0\"", "007,\"0,9\",-2", "name,z,x"]);
    scratch.refuses("suggest f.optrec -n 3 --candidates wells.csv", 1, "among 2 candidates");
    scratch.refuses("suggest f.optrec -n 1 --candidates wells.csv -o wells.csv", 2, "is an input");
    scratch.write("wells.csv", "x,z\n1,1\n2,O\n");
    scratch.refuses("suggest f.optrec -n 1 --candidates wells.csv -o out.csv", 1, "wells.csv: row 2, column \"z\"");
}

#[test]
fn a_first_design_needs_no_model() {
    let scratch = Scratch::new();
    let design = scratch.ok("suggest --domain -4:4,2024-01-01:2024-12-31 --inputs dose,day -n 4");
    let mut doses = column(&design, "dose");
    doses.sort_by(f64::total_cmp);
    assert!(doses == [-3.0, -1.0, 1.0, 3.0] && design.contains(",2024-02-16\n"), "{design}");
    scratch.table("plots.csv", "plot,east,soil", 40, |k| {
        format!("p{k},{},{}", k % 20.0, ["clay", "sand"][k as usize / 20])
    });
    let (picked, remark) = scratch.run("suggest --candidates plots.csv -n 4", 0);
    assert!(picked.starts_with("plot,east,soil\n") && picked.matches("clay").count() == 2, "{picked}");
    assert!(remark.contains("the columns \"east\", \"soil\""));
}

#[test]
fn what_cannot_be_suggested_is_refused() {
    let scratch = Scratch::fitted();
    scratch.ok("fit data.csv -o g.optrec --class sobolev:order=1,p=4 --radius 2x --noise max:0.1");
    for (line, status, words) in [
        ("f.optrec", 2, "--number"),
        ("f.optrec -n 0", 2, "at least 1"),
        ("f.optrec -n 1000000", 1, "limit of 100000"),
        ("f.optrec --until 0.1", 1, "no radius"),
        ("g.optrec --until -1", 2, "positive number"),
        ("g.optrec --until 0.1", 1, "alone leaves 0.1"),
        ("g.optrec -n 1 --domain 0:9", 2, "lives on the domain"),
        ("-n 3", 2, "--domain"),
        ("-n 3 --domain 0:1,*", 2, "state its ends"),
        ("-n 3 --domain 0:1,0:1 --inputs a,b,c", 2, "2 sides for 3 inputs"),
        ("-n 2 --domain 1:1", 1, "only 1 site left"),
        ("--until 1 --domain 0:1", 2, "only a model with a radius"),
    ] {
        scratch.refuses(&format!("suggest {line}"), status, words);
    }
}

#[test]
fn studies_print_words_or_figures() {
    let scratch = Scratch::new();
    let widths = "study widths --class lipschitz --radius 2 --domain 0:1 --sizes 10,5";
    assert!(scratch.ok(widths).contains("5      0.1999 to 0.2001"));
    assert_eq!(scratch.json(widths)["sites"][0][2][0], 0.5);
    let learning = scratch.json("study learning data.csv --class thin-plate --repeats 3 --error 0.5");
    assert_eq!((learning["sizes"].to_string(), learning["failure"][2].as_f64()), ("[8,16,32]".into(), Some(0.0)));
    scratch.refuses("study widths --class matern --radius 1 --domain 0:1 --sizes 4", 2, "leaves out");
    scratch.refuses("study widths --class lipschitz --radius 1 --domain 0:0 --sizes 4", 2, "two different ends");
    scratch.refuses("study learning data.csv --sizes 10,40", 1, "no size can be over 37");
    scratch.refuses("study learning data.csv --repeats 1", 2, "at least 2 repeats");
}
