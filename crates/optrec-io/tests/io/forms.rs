//! Random tables give the same samples in every form that they can be saved in.

use npyz::WriterBuilder;
use optrec::{Cells, Frame, Notation, Samples, Selection};
use optrec_io::{Format, TableWriter, read_samples};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::{gzipped, open, workbook, zipped};

const LABELS: [&str; 7] = ["clay", "sandy loam", "a, b", "x;y", "5\" pipe", "tourbe sèche", "one|two"];

/// A header and rows: an identifier, a label, a date, one to three numbers, and a target with gaps.
fn table(random: &mut ChaCha8Rng) -> Vec<Vec<String>> {
    let numbers = random.random_range(1..=3);
    let names = ["station", "soil", "taken", "Länge (°)", "Höhe", "depth, m"].into_iter().take(3 + numbers);
    let mut rows = vec![Vec::from_iter(names.chain(["y"]).map(String::from))];
    let labels = Vec::from_iter(LABELS.sample(random, 3));
    for row in 0..random.random_range(6..60) {
        let date = format!("2024-{:02}-{:02}", random.random_range(1..=12), random.random_range(1..=28));
        let mut cells = vec![format!("S{row}"), labels[row % 3].to_string(), date];
        for column in 0..=numbers {
            let number = random.random_range(-1.0..1.0) * 10f64.powi(random.random_range(-4..6));
            cells.push(if column == numbers && row % 5 == 4 { String::new() } else { number.to_string() });
        }
        rows.push(cells);
    }
    rows
}

fn samples(bytes: &[u8]) -> optrec_io::Result<Vec<Samples>> {
    read_samples(&mut open(bytes)?, &Selection::default())
}

/// What the library makes of the cells, with no file between.
fn expected(rows: &[Vec<String>]) -> Vec<Samples> {
    let column = |k: usize| (rows[0][k].clone(), Cells::Text(rows[1..].iter().map(|row| row[k].clone()).collect()));
    Frame::new((0..rows[0].len()).map(column), Notation::default()).unwrap().samples(&Selection::default()).unwrap()
}

fn text(rows: &[Vec<String>], random: &mut ChaCha8Rng) -> String {
    let (mut builder, has_commas) = (csv::WriterBuilder::new(), random.random_bool(0.4));
    builder.flexible(true).delimiter(*b",;\t|".choose(random).unwrap());
    builder.terminator(
        *[csv::Terminator::CRLF, csv::Terminator::Any(b'\n'), csv::Terminator::Any(b'\r')].choose(random).unwrap(),
    );
    builder.quote_style(
        *[csv::QuoteStyle::Necessary, csv::QuoteStyle::NonNumeric, csv::QuoteStyle::Always].choose(random).unwrap(),
    );
    let mut writer = builder.from_writer(Vec::new());
    let line = |first: &str, width: usize| {
        Vec::from_iter((0..width).map(|k| if k == 0 { first.to_owned() } else { String::new() }))
    };
    let width = *[1, rows[0].len()].choose(random).unwrap();
    let above =
        [line("Survey of May, 2026", width), line("", rows[0].len())].into_iter().take(random.random_range(0..=2));
    let below = [line("", rows[0].len()), line("Total", rows[0].len())].into_iter().take(random.random_range(0..=2));
    for row in above.chain(rows.iter().cloned()).chain(below) {
        let written =
            |cell: String| if has_commas && cell.parse::<f64>().is_ok() { cell.replace('.', ",") } else { cell };
        writer.write_record(row.into_iter().map(written)).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn rewritten(bytes: &[u8], format: Format) -> Vec<u8> {
    let mut table = open(bytes).unwrap();
    let mut writer = TableWriter::new(Vec::new(), format, &table, &[]).unwrap();
    while let Some(block) = table.next_block().unwrap() {
        writer.write(&block, &[]).unwrap();
    }
    writer.finish().unwrap()
}

#[test]
fn every_form_of_a_table_gives_the_same_samples() {
    for seed in 0..200 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let rows = table(random);
        let (text, expected) = (text(&rows, random), expected(&rows));
        let wide = |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(bytes));
        for (form, bytes) in [
            ("UTF-8", text.clone().into_bytes()),
            ("marked UTF-8", format!("\u{feff}{text}").into_bytes()),
            ("UTF-16LE", wide(u16::to_le_bytes)),
            ("UTF-16BE", wide(u16::to_be_bytes)),
            ("Windows-1252", encoding_rs::WINDOWS_1252.encode(&text).0.into_owned()),
            ("gzip", gzipped(text.as_bytes())),
            ("zip", zipped(&[("t.csv".into(), text.clone().into())], zip::CompressionMethod::Stored)),
            ("workbook", workbook(&rows)),
            ("our CSV", rewritten(text.as_bytes(), Format::Csv)),
            ("our TSV", rewritten(text.as_bytes(), Format::Tsv)),
            ("our Parquet", rewritten(text.as_bytes(), Format::Parquet)),
        ] {
            let found = samples(&bytes).unwrap_or_else(|error| panic!("seed {seed}, {form}: {error}\n{text}"));
            assert!(found == expected, "seed {seed}, {form}: {:?}\n{text}", found[0].schema());
        }
    }
}

#[test]
fn bare_numbers_read_back_exactly() {
    for seed in 0..100 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (height, width) = (random.random_range(1..30), random.random_range(2..6));
        let values = Vec::from_iter(
            (0..height * width).map(|_| random.random_range(-1.0..1.0) * 10f64.powi(random.random_range(-90..90))),
        );
        let names = Vec::from_iter((1..width).map(|k| format!("x{k}")).chain(["y".into()]));
        let rows = values.chunks(width).map(|row| Vec::from_iter(row.iter().map(|x| format!("{x:e}"))));
        let expected = expected(&Vec::from_iter([names].into_iter().chain(rows.clone())));
        let aligned =
            String::from_iter(rows.map(|row| String::from_iter(row.iter().map(|x| format!("{x:>28}"))) + "\n"));
        let array = |order, values: Vec<f64>| {
            let (mut bytes, options) = (Vec::new(), npyz::WriteOptions::new().default_dtype().order(order));
            let mut writer = options.shape(&[height as u64, width as u64]).writer(&mut bytes).begin_nd().unwrap();
            writer.extend(values).and_then(|()| writer.finish()).unwrap();
            bytes
        };
        let by_column = (0..width).flat_map(|column| values.iter().skip(column).step_by(width).copied());
        let forms =
            [aligned.into_bytes(), array(npyz::Order::Fortran, by_column.collect()), array(npyz::Order::C, values)];
        forms.iter().for_each(|bytes| assert_eq!(samples(bytes).unwrap(), expected, "seed {seed}"));
    }
}

#[test]
fn text_is_decoded_in_the_encodings_of_other_scripts() {
    for (encoding, name) in [(encoding_rs::WINDOWS_1251, "Глубина скважины"), (encoding_rs::SHIFT_JIS, "井戸の深さ")]
    {
        let text = format!("x,{name}\n1,2\n");
        assert_eq!(open(encoding.encode(&text).0).unwrap().columns()[1], name);
    }
}

#[test]
fn rows_are_counted_across_blocks() {
    let rows =
        String::from_iter((1..=40_000).map(|row| format!("{row},{}\r\n", if row == 39_999 { "0.4O7" } else { "1.5" })));
    let refusal = samples(format!("x,y\r\n{rows}").as_bytes()).unwrap_err().to_string();
    assert!(refusal.starts_with(r#"row 39999, column "y": "0.4O7" is not a number"#), "{refusal}");
}

#[test]
fn long_runs_of_plain_lines_read_as_they_were_written() {
    for seed in 0..12 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (separator, ends) =
            (["\t", ",", ";"][seed as usize % 3], [&["\n"][..], &["\r\n"], &["\n", "\r\n", "\r"]][seed as usize / 4]);
        let (mut expected, mut text) = (vec![vec!["x".to_owned(), "note".into()]], format!("x{separator}note\n"));
        for row in 0..20_000 {
            let note =
                ["", "-é", "$ 5+", "a#b", "!", "two\nlines"][if row % 50 == 0 { random.random_range(0..6) } else { 0 }];
            let (x, quote) =
                (random.random_range(-1e6..1e6_f32).to_string(), if note.contains('\n') { "\"" } else { "" });
            text += &format!("{x}{separator}{quote}{note}{quote}{}", ends.choose(random).unwrap());
            text += if row % 999 == 0 { ["\n", "# pause 1\n"][row % 2] } else { "" };
            expected.push(vec![x, note.into()]);
        }
        assert!(crate::rows(open(&text)).unwrap() == expected, "seed {seed}");
    }
    let ragged = format!("x,y\r\n{}1,2,3\r\n{0}", "1,2\r\n".repeat(30_000));
    assert!(crate::shown(open(ragged)).starts_with("row 30001 (line 30002) has 3 cells"));
}

#[test]
fn units_and_names_keep_their_letters_and_a_guessed_encoding_is_named() {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
    let western = ["PM10 (µg/m³)", "µm", "débit m³/s", "‰ ± €"].map(|name| (WINDOWS_1252, name));
    let others = [(WINDOWS_1250, "výška tloušťka měření"), (WINDOWS_1251, "температура"), (SHIFT_JIS, "温度と深さ")];
    for (encoding, name) in western.into_iter().chain(others) {
        let text = format!("x,{name}\n1,2\n");
        let mut table = open(encoding.encode(&text).0).unwrap();
        assert_eq!(table.columns(), ["x", name]);
        assert!(table.take_remarks()[0].contains(encoding.name()));
        assert!(open(&text).unwrap().take_remarks().is_empty());
    }
}
