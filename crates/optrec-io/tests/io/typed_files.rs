//! Workbooks, Parquet and NPY as other programs write them. `tests/data/make.py` shows what they hold.

use optrec_io::TableOptions;

use crate::{BOOK, NPY, PARQUET, open, open_with, rows, shown, unzipped, workbook, zipped};

#[test]
fn parquet_types_keep_their_meaning() {
    let rows = Vec::from_iter(rows(open(PARQUET)).unwrap().iter().map(|row| row.join("|")));
    assert_eq!(
        rows,
        [
            "site|single|half|whole|unsigned|money|day|moment|zoned|clock|soil|wet",
            "a|0.10000000149011612|0.5|-7|0|-12.34|2024-01-31|2024-01-31T14:30:00.25|2024-01-31T13:30:00.25Z|14:30:00|clay|TRUE",
            "b||1||1|||||||",
            "c|-2|-2|9007199254740993|4294967295|0.05|1969-12-31|1969-12-31T23:59:59|1969-12-31T22:59:59Z|\
             00:00:01|sèche|FALSE",
        ]
    );
    assert_eq!(open(PARQUET).unwrap().take_remarks(), [r#"passed over the column "tags", which holds lists"#]);
}

#[test]
fn a_workbook_gives_the_table_of_the_sheet_that_has_one() {
    let expected =
        "taken|at|flow|count|wet / 2024-01-31|14:30:00|1.234|1.234|TRUE / 2024-02-01 06:00:30|36:00:00|2,5|12,5|FALSE";
    assert_eq!(shown(open(BOOK)), expected);
    let named = |sheet: &str| TableOptions { sheet: Some(sheet.into()), ..TableOptions::default() };
    assert_eq!(shown(open_with(BOOK, &named("wells"))), expected);
    assert_eq!(shown(open_with(BOOK, &named("Data"))), r#"there is no sheet "Data": the sheets are "Notes", "Wells""#);
}

#[test]
fn every_kind_of_workbook_gives_its_dates_times_and_numbers() {
    for (bytes, moment) in [
        (&include_bytes!("../data/book.xls")[..], "2024-02-01 06:00:30"),
        (include_bytes!("../data/book.xlsb"), "2024-02-01 06:00:30"),
        (include_bytes!("../data/book.ods"), "2024-02-01T06:00:30"),
    ] {
        assert_eq!(
            shown(open(bytes)),
            format!("taken|at|flow|soil|wet / 2024-01-31|14:30:00|1.234|sèche|TRUE / {moment}|00:00:01|-7|clay|FALSE")
        );
    }
}

#[test]
fn a_decimal_comma_in_text_does_not_touch_the_numbers_of_a_workbook() {
    let block = open(BOOK).unwrap().next_block().unwrap().unwrap();
    assert_eq!([2, 3].map(|column| block.numbers(column).unwrap()), [[1.234, 2.5], [1234.0, 12.5]]);
}

#[test]
fn two_tables_in_a_workbook_need_the_sheet() {
    let mut entries = unzipped(&workbook(&[vec!["x".into()], vec!["1".into()]]));
    let sheet = entries.iter().find(|(name, _)| name.ends_with("sheet2.xml")).unwrap().1.clone();
    entries.iter_mut().find(|(name, _)| name.ends_with("sheet1.xml")).unwrap().1 = sheet;
    assert!(shown(open(zipped(&entries, zip::CompressionMethod::Stored))).contains("--sheet"));
}

#[test]
fn an_array_is_read_in_its_own_order_and_type() {
    assert_eq!(shown(open(NPY)), "x1|x2|y / 1|2|3 / 4|5|6");
}

#[test]
fn a_file_that_was_cut_short_is_refused() {
    let packed = crate::gzipped(b"x,y\n1,2\n2,3\n");
    for bytes in [BOOK, PARQUET, NPY, &packed] {
        let refusal = shown(open(&bytes[..bytes.len() - 5]));
        assert!(refusal.contains("damaged"), "{refusal}");
    }
}

#[test]
fn typed_numbers_are_read_as_they_are_stored_and_marks_among_them_are_gaps() {
    let mut options = TableOptions::default();
    options.notation.missing = vec!["-7".into()];
    let block = open_with(PARQUET, &options).unwrap().next_block().unwrap().unwrap();
    let read = [1, 3].map(|column| format!("{:?}", block.numbers(column).unwrap()));
    assert_eq!(read, ["[0.10000000149011612, NaN, -2.0]", "[NaN, NaN, 9007199254740992.0]"]);
}

#[test]
fn a_label_that_is_merged_down_belongs_to_each_of_its_rows() {
    let rows = [["site", "v"], ["A", "1"], ["", "2"], ["", "3"], ["B", "4"], ["", "5"]];
    let mut entries = unzipped(&workbook(&rows.map(|row| Vec::from(row.map(String::from)))));
    let sheet = entries.iter_mut().find(|(name, _)| name.ends_with("sheet2.xml")).unwrap();
    let merged = r#"</sheetData><mergeCells><mergeCell ref="A2:A4"/></mergeCells>"#;
    let text = String::from_utf8_lossy(&sheet.1).replace(r#"<c t="inlineStr"><is><t></t></is></c>"#, "<c/>");
    sheet.1 = text.replace("</sheetData>", merged).into();
    assert_eq!(shown(open(zipped(&entries, zip::CompressionMethod::Stored))), "site|v / A|1 / A|2 / A|3 / B|4 / |5");
}
