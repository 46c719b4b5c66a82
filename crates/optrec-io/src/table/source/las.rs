//! A well log in the Log ASCII Standard. Its curves are the columns, and its NULL is a gap.

use super::text::Rows;
use super::{Bytes, Opened, Source, Stored};
use crate::Result;
use crate::error::reject;
use crate::table::limits;
use crate::table::record::Record;

struct Steps {
    lines: Rows<Bytes>,
    width: usize,
    /// Whether one depth takes several lines.
    is_wrapped: bool,
    null: Option<f64>,
    line: Record,
    is_over: bool,
}

pub fn recognises(start: &str) -> bool {
    let first = start.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| line.starts_with("~V") || line.starts_with("~v"))
}

/// The mnemonic and the value of a line such as `NULL.unit -999.25 : description`.
fn entry(line: &str) -> Option<(&str, &str)> {
    let (mnemonic, rest) = line.split_once('.')?;
    let value = rest.split(':').next()?.split_once(char::is_whitespace).map_or("", |(_unit, value)| value);
    Some((mnemonic.trim(), value.trim()))
}

pub fn open(text: Bytes) -> Result<Opened> {
    let (mut lines, mut section, mut names) = (Rows::new(text, b' '), String::new(), Vec::new());
    let (mut is_wrapped, mut null, mut separator) = (false, None, b' ');
    let is_data = |section: &str| section.starts_with("~A") || section.starts_with("~LOG_DATA");
    while !is_data(&section) {
        let Some(line) = lines.next_line()?.map(str::trim) else { reject!("this LAS file has no ~A section of data") };
        let is_curves = section.starts_with("~C") && !section.starts_with("~CORE") || section.starts_with("~LOG_DEF");
        match entry(line).filter(|_| !line.starts_with('#')) {
            _ if line.starts_with('~') => section = line.to_uppercase(),
            Some((name, _)) if is_curves => names.push(name.to_owned()),
            Some((key, value)) if section.starts_with("~V") || section.starts_with("~W") => {
                match (key.to_uppercase().as_str(), value.to_uppercase().as_str()) {
                    ("WRAP", "YES") => is_wrapped = true,
                    ("DLM", "COMMA") => separator = b',',
                    ("DLM", "TAB") => separator = b'\t',
                    ("NULL", _) => null = value.parse().ok(),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    if !(1..=limits::COLUMNS).contains(&names.len()) {
        reject!("this LAS file names no curves in a ~C section, or more than 16,384");
    }
    // A curve that was run twice is numbered, as lasio does it.
    let numbered = |(place, name): (usize, &String)| {
        let count = |names: &[String]| names.iter().filter(|own| *own == name).count();
        if count(&names) > 1 { format!("{name}:{}", count(&names[..=place])) } else { name.clone() }
    };
    let names = Vec::from_iter(names.iter().enumerate().map(numbered));
    let (lines, width) = (lines.separated_by(separator), names.len());
    let steps = Steps { lines, width, is_wrapped, null, line: Record::default(), is_over: false };
    Ok(Opened::declared(steps, names, vec![Stored::Text; width]))
}

impl Source for Steps {
    fn read(&mut self, row: &mut Record) -> Result<bool> {
        row.clear();
        while (row.len() == 0 || self.is_wrapped && row.len() < self.width) && !self.is_over {
            self.is_over = !self.lines.read(&mut self.line)? || self.line.get(0).starts_with('~');
            if self.is_over && self.line.get(0).to_uppercase().starts_with("~LOG_") {
                reject!("line {} starts a second log: keep each in a file of its own", self.line.line);
            }
            if self.is_over || self.line.extent() == 0 || self.line.get(0).starts_with(['#', '\x1a']) {
                continue;
            }
            row.line = self.line.line;
            for cell in self.line.trimmed() {
                match cell.parse::<f64>() {
                    Ok(number) if Some(number) == self.null => row.push(""),
                    Ok(_) => row.push_exact(cell),
                    Err(_) => row.push(cell),
                }
            }
        }
        Ok(row.len() > 0)
    }
}
