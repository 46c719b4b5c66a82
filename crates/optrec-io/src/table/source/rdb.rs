//! A table in the RDB form of the USGS: comments, a line of names, a line of widths and types, and then rows, all with tabs.

use super::text::Rows;
use super::{Bytes, Opened, Source, Stored};
use crate::Result;
use crate::error::reject;
use crate::table::record::Record;

struct Sites {
    lines: Rows<Bytes>,
    names: Vec<String>,
    /// Whether the last line was a comment. A file of several sites starts each with comments and a header.
    is_after_comment: bool,
    line_before: Vec<String>,
}

fn is_format(cell: &str) -> bool {
    let width = cell.trim().strip_suffix(['s', 'n', 'd', 'S', 'N', 'D']);
    width.is_some_and(|width| !width.is_empty() && width.bytes().all(|byte| byte.is_ascii_digit()))
}

fn names(start: &str) -> Option<Vec<String>> {
    let mut lines = start.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty());
    let [names, formats] = [lines.next()?, lines.next()?].map(|line| Vec::from_iter(line.trim_end().split('\t')));
    (names.len() > 1 && names.len() == formats.len() && formats.into_iter().all(is_format))
        .then(|| names.into_iter().map(String::from).collect())
}

pub fn recognises(start: &str) -> bool {
    names(start).is_some()
}

pub fn open(start: &str, text: Bytes) -> Result<Opened> {
    let names = names(start).unwrap_or_default();
    let sites =
        Sites { lines: Rows::new(text, b'\t'), names: names.clone(), is_after_comment: true, line_before: Vec::new() };
    let types = vec![Stored::Text; names.len()];
    Ok(Opened::declared(sites, names, types))
}

impl Source for Sites {
    fn read(&mut self, row: &mut Record) -> Result<bool> {
        while self.lines.read(row)? {
            let is_comment = row.get(0).starts_with('#');
            if is_comment || row.extent() == 0 {
                self.is_after_comment |= is_comment;
            } else if row.trimmed().take(row.extent()).all(is_format) {
                if self.line_before != self.names {
                    reject!(
                        "line {} starts a table of other columns: put each site in a file of its own",
                        row.line - 1
                    );
                }
            } else if std::mem::take(&mut self.is_after_comment) && row.get(0) == self.names[0] {
                self.line_before = row.trimmed().take(row.extent()).map(String::from).collect();
            } else {
                (row.len()..self.names.len()).for_each(|_| row.push(""));
                return Ok(true);
            }
        }
        Ok(false)
    }
}
