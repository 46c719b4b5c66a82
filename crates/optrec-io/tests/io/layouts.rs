//! What lies above, among and below the rows of data.

use optrec::{Selection, Settings};
use optrec_io::{Queries, TableOptions, read_samples};

use crate::{fitted, open, open_with, shown};

#[test]
fn what_is_no_data_is_passed_over() {
    for text in [
        "Survey,\n,\nx,y\n1,2\n\n  \n2,3\n3,5\n,\n",
        "Site,North\nRows,3\n\nx,y\n1,2\n2,3\n3,5",
        "2024,\nx,y,\n1,2,\n2,3,\n3,5,\n",
        "sep=;\nx;y\nm;kg\n1;2\n2;3\n3;5\n",
        "Place,\nx,y\n(m),(°C)\n1,2\n2,3\n3,5\nTotal,10\n",
        "# logger 7\n# x y\n  1\t2\n  2   3\n# paused 12\n  3 5\n",
        "x,y\n1,2\n# check this!\n2,3\n#why?\n3,5\n",
        "#x y\n1 2\n2 3\n3 5\n",
        "```csv\nx,y\n1,2\n2,3\nx,y\n3,5\n```\n",
        "x,y\n1,2\n2,3\nSubtotal,5\n3,5\n\nSource: survey of 2024\n",
    ] {
        assert_eq!(shown(open(text)), "x|y / 1|2 / 2|3 / 3|5", "{text}");
    }
}

#[test]
fn what_only_looks_like_no_data_is_kept() {
    for (text, expected) in [
        ("t,h\n1,2\n", "t|h / 1|2"),
        ("soil,Na\nclay,1\n", "soil|Na / clay|1"),
        ("x,z,y\n1,,\n2,3,4\n", "x|z|y / 1|| / 2|3|4"),
        ("x,y\nabc,2\n2,3\n3,5\n", "x|y / abc|2 / 2|3 / 3|5"),
        ("part,y\nfree,1\nfree,2\ntotal,3\ntotal,4\n", "part|y / free|1 / free|2 / total|3 / total|4"),
        ("id,y\n#a,1\n#b,2\n", "id|y / #a|1 / #b|2"),
        ("x,y\n1,2\n#DIV/0!,3\n3,5\n4,6\n", "x|y / 1|2 / #DIV/0!|3 / 3|5 / 4|6"),
        ("x\n1,5\n2,5\n", "x / 1,5 / 2,5"),
        ("taken at\n2024-01-01 10:00\n", "taken at / 2024-01-01 10:00"),
        ("soil type\nsandy loam\nsilty clay\n", "soil type / sandy loam / silty clay"),
        ("1,5;2,5\n2,5;3\n", "x1|y / 1,5|2,5 / 2,5|3"),
        ("\"x\" \"y\"\n\"1\" 0.5 1.5\n\"2\" 0.7 2.5\n", "Unnamed: 0|x|y / 1|0.5|1.5 / 2|0.7|2.5"),
        ("x,note\n1,\"two\r\nlines\"\n2\n3, \"c\"\n", "x|note / 1|two\nlines / 2| / 3|c"),
    ] {
        assert_eq!(shown(open(text)), expected);
    }
}

#[test]
fn totals_are_no_data_even_with_a_note_below() {
    for names in [["a", "b", "c"], ["a", "a", "a"]] {
        let rows = String::from_iter(names.map(|name| format!("{name},1,2\n")));
        let mut table = open(format!("name,x,y\n{rows}Total,3,6\nMean,1,2\nNotes: none,,\n")).unwrap();
        assert_eq!(read_samples(&mut table, &Selection::default()).unwrap()[0].len(), 3);
        assert!(table.take_remarks().contains(&"passed over line 5, which holds the total".into()));
    }
}

#[test]
fn an_unclear_header_is_settled_by_the_flag_that_the_refusal_names() {
    for (text, flag, expected) in [
        ("0,1\n0.5,1.5\n", "1", "0|1 / 0.5|1.5"),
        ("0,1\n0.5,1.5\n", "none", "x1|y / 0|1 / 0.5|1.5"),
        ("id,2020,2021\na,1,2\nb,2,3\n", "1", "id|2020|2021 / a|1|2 / b|2|3"),
        ("x,y\nfurlong,stone\n1,2\n2,3\n", "1-2", "x|y / 1|2 / 2|3"),
        ("by,Ann\nx,y\n1,2\n2,3\n", "2", "x|y / 1|2 / 2|3"),
        ("x,y\n1,5,2,5\n2,5,3,5\n", "none", "x1|x2|x3|y / 1|5|2|5 / 2|5|3|5"),
    ] {
        assert!(shown(open(text)).contains(&format!("--header {flag}")), "{}", shown(open(text)));
        let options = TableOptions { header: Some(flag.parse().unwrap()), ..TableOptions::default() };
        assert_eq!(shown(open_with(text, &options)), expected);
    }
}

#[test]
fn a_broken_file_is_refused_with_the_place() {
    for (bytes, expected) in [
        (&b"x,z,y\n1,2,3\n2,3,4\n3,5"[..], "row 3 (line 4) has 2 cells"),
        (b"x,y\n1,2\n2,3,4\n3,5\n4,6\n", "row 2 (line 3) has 3 cells"),
        (b"x,y,note\n1,2,\"open\n2,3,b\n3,4,c\n", "a quote that opens on line 2"),
        (b"x\0,\0y\0\n\x001\0,\x002\0", "--encoding utf-16le"),
        (b"[{\"x\": 1}]", "JSON"),
        (b" \n,,\n", "empty"),
    ] {
        assert!(shown(open(bytes)).contains(expected), "{}", shown(open(bytes)));
    }
}

#[test]
fn a_byte_of_another_encoding_far_down_is_not_replaced() {
    let bytes = [&b"x,soil\n"[..], &b"1.5,clay\n".repeat(130_000), b"2.5,s\xe8che\n"].concat();
    assert!(shown(open(&bytes)).starts_with("line 130002 is not UTF-8"));
    let options = TableOptions { encoding: Some("latin1".parse().unwrap()), ..TableOptions::default() };
    assert!(shown(open_with(&bytes, &options)).ends_with("2.5|sèche"));
}

#[test]
fn a_query_keeps_the_place_of_a_row_of_gaps() {
    let models = fitted("x,y\n1,2\n2,3\n", &Selection::default(), &Settings::default());
    for text in ["x\n1\n\n\"\"\n4\n\n", "k,x\na,1\n,\n\n,\nd,4\n,\n", "1\nNaN\nNaN\n4\n"] {
        let block = Queries::new(open(text).unwrap(), &models).unwrap().next_block().unwrap().unwrap();
        assert_eq!(format!("{:?}", block.asked.query(0, None).sites.coordinates()), "[1.0, NaN, NaN, 4.0]", "{text}");
    }
}

#[test]
fn a_label_with_a_number_stays_whole_between_tabs() {
    let text = format!("well\tx\ty\n{}", "Well 7\t1\t2\n".repeat(20));
    assert!(shown(open(text)).starts_with("well|x|y / Well 7|1|2 / "));
}
