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

/// The first cell of each row that `predict` would answer, for a model of the one input `x`.
fn answered(text: &str) -> Vec<String> {
    let models = fitted("x,y\n1,2\n2,3\n", &Selection::default(), &Settings::default());
    let mut queries = Queries::new(open(text).unwrap(), &models).unwrap();
    queries.keep_named_rows();
    let block = queries.next_block().unwrap().unwrap().cells;
    (0..block.rows()).map(|row| block.cell(row, 0).into()).collect()
}

#[test]
fn a_row_that_starts_with_a_tag_is_no_comment() {
    for others in [&[][..], &["B2", "C3", "D4"], &["101", "102", "103"], &["#B2", "#C3"], &["2024-01-01", "2024-01-02"]]
    {
        for (separator, quote, rest) in
            [(",", "", ""), (";", "\"", ""), ("\t", "", ""), ("|", "", "|note"), (" ", "", ""), (" ", "\"", "")]
        {
            for (place, x) in (0..=others.len()).flat_map(|place| [(place, "0.5"), (place, "NA")]) {
                let mut rows = Vec::from_iter(others.iter().map(|&name| (name, "1.5")));
                rows.insert(place, ("#A7", if others.is_empty() { "0.5" } else { x }));
                let lines = rows.iter().map(|(name, x)| format!("{quote}{name}{quote}{separator}{x}{rest}\n"));
                let text = format!("# from the store\npart{separator}x{rest}\n{}# end\n", String::from_iter(lines));
                assert_eq!(answered(&text), Vec::from_iter(rows.iter().map(|row| row.0)), "{text}");
            }
        }
    }
    assert_eq!(answered("part,x,note\nB2,1,a\n#A7,2\nC3,3,b\n"), ["B2", "#A7", "C3"]);
    assert_eq!(shown(open("#a,1,2\n#b,2,3\n#a,3,5\n")), "x1|x2|y / #a|1|2 / #b|2|3 / #a|3|5");
}

#[test]
fn a_tag_among_the_numbers_of_an_input_is_refused_and_a_comment_is_named() {
    let samples = |text: &str| read_samples(&mut open(text).unwrap(), &Selection::default());
    assert!(
        samples("x,y\n1,2\n#A7,3\n3,5\n4,6\n").unwrap_err().to_string().starts_with(r##"row 2, column "x": "#A7""##)
    );
    for text in ["x,y\n1,2\n# 2,3\n3,5\n#-4,6\n", "x y\n1 2\n#scale 3\n3 5\n#note\n", "x,y\n1,2\n#note,\n3,5\n# a, b\n"]
    {
        let mut table = open(text).unwrap();
        assert_eq!(read_samples(&mut table, &Selection::default()).unwrap()[0].len(), 2);
        assert_eq!(table.take_remarks(), ["passed over 2 comments among the rows, from line 3"]);
    }
}

#[test]
fn a_query_row_is_not_taken_for_units_a_total_or_a_note() {
    assert_eq!(answered("case,x,z\nlow,-,-\nmean,2,2\nhigh,3,3\nTotal,5,5\n"), ["low", "mean", "high"]);
    assert_eq!(answered("id,x,z\n1,1,a\n2,2,b\n3,3,a\nA4,,b\n"), ["1", "2", "3", "A4"]);
}
