//! Past a stated size a table is refused, even if it never ends.

use std::io::{Read, repeat};

use optrec_io::{Table, TableOptions};

use crate::{gzipped, open, rows, shown, zipped};

#[test]
fn a_cell_a_row_and_a_width_have_limits() {
    let with_cell = |length: usize| open(format!("x,note\n1,{}\n", "a".repeat(length)));
    assert_eq!(rows(with_cell(1 << 20)).unwrap()[1][1].len(), 1 << 20);
    assert_eq!(shown(with_cell((1 << 20) + 1)), "line 2, column 2: the cell is longer than the limit of 1 MiB");
    assert!(shown(open("1,".repeat(16_384) + "1")).contains("limit of 16,384"));
    let endless =
        |start: &'static [u8], byte| shown(Table::from_reader(start.chain(repeat(byte)), &TableOptions::default()));
    assert!(endless(b"x,y\n1,", b'7').contains("limit of 16 MiB"));
    assert!(endless(b"x,y\n1,\"", b'\n').contains("a quote that opens on line 2"));
}

#[test]
fn a_packed_file_may_not_unpack_without_measure() {
    let line = format!("1,{}\n", "a".repeat(1 << 19));
    let mut table = open([gzipped(b"x,note\n"), gzipped(line.as_bytes()).repeat(2000)].concat()).unwrap();
    let refusal = std::iter::from_fn(|| table.next_block().transpose()).find_map(Result::err).unwrap();
    assert!(refusal.to_string().contains("unpacks to more than the limit"), "{refusal}");

    let archive = zipped(&[("t.csv".into(), line.repeat(200).into())], zip::CompressionMethod::Deflated);
    assert!(shown(open(archive)).contains("unpacks to more than the limit"));
}
