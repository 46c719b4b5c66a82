//! Files in the forms of instruments and agencies.

use optrec::{Input, Selection};
use optrec_io::read_samples;

use crate::{open, shown};

#[test]
fn each_form_gives_its_table() {
    for text in [
        "Grades, 1987\n3 10 10 1\nx\ny     m\nz\n1 2 3\n\n4 5 6\n",
        "# log\n~Version\nVERS. 2.0 :\n~Well\nNULL. -999.25 : gap\n~Curve\n#MNEM.UNIT\nx.m :\ny .g/cm3 45 : a.b\nz. :\n\
         ~Parameter\nBHT.degC 35.5 :\n~A  X Y Z\n1 2 3\n# paused\n4 5 6\n",
        "~V\nWRAP. YES :\n~C\nx. :\ny. :\nz. :\n~A\n1\n2 3\n4\n5\n6\n",
        "~Version\nDLM . COMMA :\n~Log_Definition\nx. :\ny. :\nz. :\n~Log_Data | Log_Definition\n1,2,3\n4,5,6\n~Core_Data\n7\n",
        "# site 1\nx\ty\tz\n5s\t14n\t14n\n1\t2\t3\n# site 2\nx\ty\tz\n5s\t14n\t14n\n4\t5\t6\n",
        "NCOLS 2\nNROWS 2\nXLLCORNER -0.5\nYLLCENTER 2\nCELLSIZE 3\nNODATA_value -1\n-1 6 3\n-1\n",
        r#"{ "type": "FeatureCollection", "features": [
            {"type": "Feature", "properties": {"z": 3}, "geometry": {"type": "Point", "coordinates": [1, 2, 0]}},
            {"type": "Feature", "properties": {"z": 6}, "geometry": {"type": "Point", "coordinates": [4, 5, 0]}}]}"#,
    ] {
        let found = shown(open(text));
        assert!(["x|y|z / 1|2|3 / 4|5|6", "x|y|z / 4|5|6 / 1|2|3"].contains(&found.as_str()), "{text}: {found}");
    }
    assert_eq!(shown(open("~V\n~W\nNULL. -999.25:\n~C\nx.:\ny.:\n~A\n1 -999.2500\n")), "x|y / 1|");
}

#[test]
fn what_cannot_be_read_is_named() {
    for (text, cause) in [
        ("ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2 3\n", "ends after 3 of its 2 by 2"),
        ("ncols 1\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2\n", "line 6 goes on past"),
        ("~V\n~C\nx.:\ny.:\n~A\n1 2\n3\n", "row 2 (line 7) has 1 cell"),
        ("x\ty\n5s\t5n\n1\t2\n#\nx\tz\n5s\t5n\n1\t2\n", "line 5 starts a table of other columns"),
        (r#"{"type": "Feature", "geometry": {"type": "LineString"}}"#, "feature 1 is not one point"),
        ("CDF\x01\0\0\0\0", "NetCDF"),
        ("%PDF-1.7\n1 0 obj\n", "PDF"),
        ("DSAA\n2 2\n0 1\n0 1\n", "Surfer"),
    ] {
        assert!(shown(open(text)).contains(cause), "{}", shown(open(text)));
    }
}

#[test]
fn a_sentence_is_no_header() {
    for (comments, names) in [
        ("# from the station\n# with thanks\n", "x1|x2|y"),
        ("# decimal monthly count\n# date average days\n", "x1|x2|y"),
        ("# date average\n", "x1|x2|y"),
        ("# Data from the station\n# t depth v\n# (s) (m) (m/s)\n#\n", "t|depth|v"),
    ] {
        assert_eq!(shown(open(format!("{comments}1.5 2 3\n4.5 5 6\n"))), format!("{names} / 1.5|2|3 / 4.5|5|6"));
    }
}

#[test]
fn cells_are_taken_as_they_were_meant() {
    let row = |k: usize| {
        let (soil, code) = (["clay", "sand", "clay", "CLAY "][k % 4], ["00060", "00420"][k % 2]);
        format!("{soil},{code},{:03},{}.00.00,{k},{}\n", k + 1, k + 10, if k == 2 { "mean,1.4" } else { "," })
    };
    let text = format!("soil,code,day,time,y,,\n{}", String::from_iter((0..12).map(row)));
    let inputs = |selection: &Selection| {
        let samples = read_samples(&mut open(&text).unwrap(), selection).unwrap().remove(0);
        assert_eq!(samples.len(), 12);
        let word = |input: &Input| match input {
            Input::Category { labels, .. } => labels.join("/"),
            Input::Clock { .. } => "time".into(),
            _ => "number".into(),
        };
        Vec::from_iter(samples.schema().inputs().iter().map(word)).join(" ")
    };
    assert_eq!(inputs(&Selection::default()), "clay/sand 00060/00420 number time");
    assert!(
        inputs(&Selection { categories: vec!["soil".into()], ..Selection::default() }).starts_with("CLAY/clay/sand")
    );
}

#[test]
fn a_line_above_the_table_may_declare_a_mark() {
    for (line, is_gap) in [
        ("# missing value: -1", true),
        ("NODATA=-1", true),
        ("# Missing months are marked -1.", true),
        ("# Missing values are denoted by -1 in this file", true),
        ("# no missing data, latitude: -1", false),
        ("# offset: -1", false),
        ("# missing: 3 -1", false),
    ] {
        let block = crate::open(format!("{line}\nx,y\n1,-1\n2,5\n3,6\n")).unwrap().next_block().unwrap().unwrap();
        assert_eq!(block.numbers(1).unwrap()[0].is_nan(), is_gap, "{line}");
    }
}

#[test]
fn the_layouts_of_instruments_give_their_tables() {
    let rows = "1 2.5\n2 3.5\n3 4.5\n4 5.5\n5 6.5\n6 7.5\n7 8.5\n8 9.5\n";
    let (commas, body) = (rows.replace(' ', ","), rows.trim_end().replace(' ', "|").replace('\n', " / "));
    for (text, names) in [
        (format!("# Station Alpha, Norway\nday,ppm\n{commas}"), "day|ppm"),
        (format!("Model,CHI660E\n\nPotential/V,Current/A\n{commas}"), "Potential/V|Current/A"),
        (format!("#WSPD PRES\n#m/s hPa\n{rows}"), "WSPD|PRES"),
        (format!("% Model\n% Nodes: 8 here\n% x T\n{rows}"), "x|T"),
        (format!("# gmx\n@TYPE xy\n@ legend\n{rows}"), "x1|y"),
        (format!("PRES TEMP\nhPa C\n--------\n{rows}"), "PRES|TEMP"),
        (format!("t,v\n{commas}Min,2.5\nMean,6\nSD,2\nN,8\n"), "t|v"),
    ] {
        assert_eq!(crate::shown(crate::open(&text)), format!("{names} / {body}"), "{text}");
    }
    assert_eq!(crate::shown(crate::open("state,v\nND,1\nOH,2\nSD,3\n")), "state|v / ND|1 / OH|2 / SD|3");
    assert_eq!(crate::shown(crate::open("x y\n3 0.5 1\n7 1.5 2\n")), "Unnamed: 0|x|y / 3|0.5|1 / 7|1.5|2");
    let beside = crate::open(format!("t,v,,Operator\n0,1.5,,Bob\n{}", commas.replace('\n', ",,\n"))).unwrap();
    assert_eq!(beside.columns(), ["t", "v", "Unnamed: 2", "Unnamed: 3"]);
}
