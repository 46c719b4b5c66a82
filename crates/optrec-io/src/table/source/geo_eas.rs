//! A Geo-EAS table, as GSLIB writes it: a title, the number of columns, a line for each one's name, and then the rows.

use super::text::Rows;
use super::{Bytes, Opened, Source, Stored};
use crate::Result;
use crate::table::record::Record;

struct Filled(Rows<Bytes>);

fn is_number(word: &str) -> bool {
    word.parse::<f64>().is_ok()
}

/// The names of the columns, if a text starts as such a table. A unit may stand after a name, further along its line.
fn names(start: &str) -> Option<Vec<String>> {
    let mut lines = start.lines().skip(1);
    let counts = lines.next().filter(|line| line.split_whitespace().all(is_number))?;
    let count = counts.split_whitespace().next()?.parse().ok().filter(|&count: &usize| count > 1)?;
    let name = |line: &str| Some(line.trim().split("  ").next()?.to_owned());
    let is_name = |name: &String| !name.split_whitespace().all(is_number);
    let names = Vec::from_iter(lines.by_ref().take(count).map_while(|line| name(line).filter(is_name)));
    let first = Vec::from_iter(lines.find(|line| !line.trim().is_empty())?.split_whitespace());
    (names.len() == count && first.len() == count && first.into_iter().any(is_number)).then_some(names)
}

pub fn recognises(start: &str) -> bool {
    names(start).is_some()
}

pub fn open(start: &str, text: Bytes) -> Result<Opened> {
    let (mut lines, names) = (Rows::new(text, b' '), names(start).unwrap_or_default());
    (0..names.len() + 2).try_for_each(|_| lines.next_line().map(drop))?;
    let types = vec![Stored::Text; names.len()];
    Ok(Opened::declared(Filled(lines), names, types))
}

impl Source for Filled {
    fn read(&mut self, row: &mut Record) -> Result<bool> {
        while self.0.read(row)? {
            if row.extent() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
