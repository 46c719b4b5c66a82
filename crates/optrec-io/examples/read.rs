//! Reads a table as `optrec fit` does, and prints the number of samples. `benchmarks/tables.py` times it.

use optrec::Selection;
use optrec_io::{Table, TableOptions, read_samples};

fn main() -> optrec_io::Result<()> {
    let path = std::env::args_os().nth(1).unwrap_or("-".into());
    let mut table = Table::open(path.as_ref(), &TableOptions::default())?;
    println!("{}", read_samples(&mut table, &Selection::default())?[0].len());
    Ok(())
}
