//! Reads a table as `optrec fit` does, and prints the number of rows. `benchmarks/tables.py` times it.
//!
//! With `--samples` after the file, it goes on to check the rows and sort them, as a fit needs.

use optrec::Selection;
use optrec_io::{Table, TableOptions, read_frame};

fn main() -> optrec_io::Result<()> {
    let (mut arguments, selection) = (std::env::args_os().skip(1), Selection::default());
    let mut table = Table::open(arguments.next().unwrap_or("-".into()).as_ref(), &TableOptions::default())?;
    let frame = read_frame(&mut table, &selection)?;
    let sorts = arguments.any(|argument| argument == "--samples");
    println!("{}", if sorts { frame.samples(&selection)?[0].len() } else { frame.rows() });
    Ok(())
}
