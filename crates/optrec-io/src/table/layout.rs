//! Finds the header, and the start of the data, among the first rows of a text file or a sheet.
//!
//! The last of those rows show which columns hold values: numbers, dates or times. The header is the row above the first
//! values that names those columns best.

use std::collections::{BTreeMap, BTreeSet};

use optrec::Notation;
use optrec::text::counted;

use super::Header;
use super::record::Record;
use super::words::{declared_mark, is_unit, totals_word};
use crate::Result;
use crate::error::reject;

/// How many rows have a say in what the columns hold.
const WITNESSES: usize = 64;

/// Where the parts of a table are.
pub struct Layout {
    /// The name of each column as typed, unless there is no header.
    pub names: Option<Vec<String>>,
    /// Whether each column holds values.
    pub has_values: Vec<bool>,
    /// Whether each column holds words that repeat, among which one such as "total" may be a label.
    pub has_labels: Vec<bool>,
    /// Whether blanks separate the cells, so that any sentence looks like a row.
    pub is_spaced: bool,
    /// The place of the first row of data.
    pub start: usize,
    /// The marks for a gap that the lines above the table declare.
    pub marks: Vec<String>,
    /// What was passed over.
    pub remarks: Vec<String>,
}

/// The most common of some counts, and the larger in a tie.
pub fn commonest(counts: impl Iterator<Item = usize>) -> usize {
    let mut tally = BTreeMap::new();
    counts.for_each(|count| *tally.entry(count).or_insert(0) += 1);
    tally.into_iter().max_by_key(|&(_, times)| times).map_or(0, |(count, _)| count)
}

/// The rows that are most surely data: the last of the later half.
pub fn witnesses(head: &[Record]) -> Vec<&Record> {
    // Rows that start with a tag have a say only where no others hold a value.
    let takes_tags = !head.iter().any(|row| !is_comment(row) && row.trimmed().any(Notation::is_value));
    let has_say = |row: &Record| !is_comment(row) || (takes_tags && is_tagged(row));
    let rows = Vec::from_iter(head.iter().filter(|row| row.extent() > 0 && has_say(row) && !is_fence(row)));
    rows[(rows.len() / 2).max(rows.len().saturating_sub(WITNESSES))..].to_vec()
}

/// Whether a row may be a comment: it starts with a hash, but not with `#7` or a spreadsheet's error such as `#N/A`.
pub fn is_comment(row: &Record) -> bool {
    let is_error = |rest: &str| {
        rest == "N/A" || (rest.ends_with(['!', '?']) && !rest.contains(|c: char| c == ' ' || c.is_lowercase()))
    };
    let is_cell = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit()) || is_error(rest);
    row.get(0).trim().strip_prefix('#').is_some_and(|rest| !is_cell(rest))
}

/// Whether a row starts with a tag such as the part number `#A7`, which is not how a sentence or a number is commented out.
pub fn is_tagged(row: &Record) -> bool {
    let is_word = |rest: &str| rest.starts_with(|c: char| !c.is_whitespace() && c != '#') && !Notation::is_value(rest);
    row.get(0).trim().strip_prefix('#').is_some_and(is_word)
}

fn is_fence(row: &Record) -> bool {
    row.get(0).starts_with("```")
}

/// The first rows of a table, and what their last ones show.
struct Head<'a> {
    rows: &'a [Record],
    notation: &'a Notation,
    /// The columns that hold values.
    valued: Vec<usize>,
    /// The usual number of cells in a row, and that number up to the last filled one.
    cells: usize,
    extent: usize,
    is_spaced: bool,
}

/// How well a row names the columns. An earlier field counts for more than all the later ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    /// Whether it is as wide as the data.
    fits: bool,
    is_no_units: bool,
    /// How many different words it has.
    words: usize,
    is_no_comment: bool,
}

/// `is_spaced` says that blanks separate the cells, so that any sentence looks like a row.
pub fn find(rows: &[Record], header: Option<Header>, notation: &Notation, is_spaced: bool) -> Result<Layout> {
    let witnesses = witnesses(rows);
    if rows.iter().all(|row| row.extent() == 0) {
        reject!("the table is empty");
    }
    let (cells, extent) =
        (commonest(witnesses.iter().map(|row| row.len())), commonest(witnesses.iter().map(|row| row.extent())));
    let holds_values = |&column: &usize| {
        let filled = witnesses.iter().map(|row| row.get(column)).filter(|cell| !notation.is_gap(cell));
        let values = filled.clone().filter(|cell| Notation::is_value(cell)).count();
        values > 0 && 2 * values >= filled.count()
    };
    let head = Head { rows, notation, valued: (0..cells).filter(holds_values).collect(), cells, extent, is_spaced };
    let named = match header {
        Some(Header::None) => None,
        Some(Header::Lines(line, _)) => match rows.iter().position(|row| row.line == line && row.extent() > 0) {
            None => reject!("line {line} holds no names: give --header the line that does"),
            found => found,
        },
        None => head.header()?,
    };
    let mut layout = match named {
        Some(named) => head.below(named, if let Some(Header::Lines(_, last)) = header { last } else { 0 }),
        None => head.bare(header.is_some())?,
    };
    let above = rows[..named.unwrap_or(layout.start)].iter().filter(|row| row.extent() > 0).count();
    if above > 0 && header.is_none() {
        layout.remarks.insert(0, format!("passed over {} above the table", counted(above, "line")));
    }
    layout.marks = rows[..named.unwrap_or(layout.start)].iter().filter_map(declared_mark).collect();
    layout.remarks.extend(layout.marks.iter().map(|mark| format!("took {mark} for a gap, as the file declares")));
    Ok(layout)
}

impl Head<'_> {
    /// Above a table, MATLAB and COMSOL start a comment with `%`, and Grace with `@`.
    fn is_comment(&self, row: &Record) -> bool {
        is_comment(row) || self.is_spaced && (row.get(0) == "%" || row.get(0).starts_with('@'))
    }

    fn values(&self, row: &Record) -> usize {
        self.valued.iter().filter(|&&column| Notation::is_value(row.get(column))).count()
    }

    /// Sodium is no gap.
    fn is_word(&self, cell: &str) -> bool {
        cell.trim() == "Na" || !(self.notation.is_gap(cell) || Notation::is_value(cell))
    }

    /// Whether a row can be data: it has a value, and is no comment, nor a key with its value above a wider table.
    fn may_be_data(&self, row: &Record) -> bool {
        let is_detail = row.extent() <= 2 && self.extent > 2 && self.is_word(row.get(0));
        let is_sentence = row.len() != self.cells && self.is_word(row.get(0));
        self.values(row) > 0 && !self.is_comment(row) && !is_detail && !is_sentence
    }

    fn is_units(&self, row: &Record) -> bool {
        let filled = self.valued.iter().map(|&column| row.get(column).trim()).filter(|cell| !cell.is_empty());
        let (units, all) = (filled.clone().filter(|cell| is_unit(cell)).count(), filled.clone().count());
        self.values(row) == 0 && 2 * units > all && filled.clone().any(|cell| self.is_word(cell))
    }

    /// Whether the first column counts the rows, so that a hash may be its name.
    fn is_numbered(&self) -> bool {
        let firsts = Vec::from_iter(witnesses(self.rows).iter().map(|row| row.get(0).parse::<u64>().ok()));
        firsts.iter().all(Option::is_some)
            && firsts.windows(2).all(|pair| pair[0].map(|own| own.saturating_add(1)) == pair[1])
    }

    /// Between blanks, any comment with enough words would do for names. So only the last that says anything counts, and
    /// only if the one before it is not as wide.
    fn doubt_comments(&self, above: &[Record], merits: &mut [Option<Merit>]) {
        let is_units = |row: &Record| {
            let names = self.names(row);
            names.iter().any(|name| name.starts_with(['(', '[']) || name.contains('/'))
                && 2 * names.iter().filter(|name| is_unit(name)).count() > names.len()
        };
        let says = |row: &Record| row.trimmed().any(|cell| cell.contains(char::is_alphabetic)) && !is_units(row);
        let mut wordy = (0..above.len()).rev().filter(|&row| says(&above[row]));
        let (last, before) = (wordy.next(), wordy.next());
        let named = last.filter(|_| before.is_none_or(|row| merits[row].is_none() || !self.is_comment(&above[row])));
        (0..above.len())
            .filter(|&row| self.is_comment(&above[row]) && Some(row) != named)
            .for_each(|row| merits[row] = None);
    }

    /// The cells of a row as names, without the hash that NumPy puts before them.
    fn names(&self, row: &Record) -> Vec<String> {
        let mut names = Vec::from_iter(row.trimmed().map(String::from));
        match names[0].strip_prefix('#') {
            _ if names[0] == "%" && self.is_spaced && names.len() > self.cells => drop(names.remove(0)),
            _ if names[0].starts_with('@') && self.is_spaced => return vec![String::new()],
            Some("") if self.is_spaced && (names.len() > self.cells || !self.is_numbered()) => drop(names.remove(0)),
            Some(rest) if rest.starts_with(' ') || (self.is_spaced && !rest.is_empty()) => {
                names[0] = rest.trim().into()
            }
            _ => {}
        }
        names
    }

    /// None if the row cannot be the header at all.
    fn merit(&self, row: &Record) -> Option<Merit> {
        let names = self.names(row);
        let extent = names.iter().rposition(|name| !name.is_empty())? + 1;
        let words = BTreeSet::from_iter(names.iter().filter(|name| self.is_word(name))).len();
        // A saved row index has no name.
        let valued = self.valued.iter().filter(|&&column| column > 0 || !names[0].is_empty());
        let named = valued.clone().filter(|&&column| names.get(column).is_some_and(|name| self.is_word(name))).count();
        let fits = (self.extent.saturating_sub(usize::from(!self.is_comment(row)))..=self.cells).contains(&extent);
        let is_title = words == 0 || (extent == 1 && self.extent > 1) || is_fence(row);
        let is_prose = !fits && (self.is_spaced || self.is_comment(row));
        let names_most = 2 * named > valued.count()
            || (named == 0 && self.valued.iter().all(|&column| column == 0) && !Notation::is_value(&names[0]));
        (names_most && !is_title && !is_prose).then(|| Merit {
            fits,
            is_no_units: !self.is_units(row),
            words,
            is_no_comment: !self.is_comment(row),
        })
    }

    fn header(&self) -> Result<Option<usize>> {
        let is_full = |row: &Record| self.may_be_data(row) && 2 * self.values(row) > self.valued.len();
        let first =
            self.rows.iter().position(is_full).or_else(|| self.rows.iter().position(|row| self.may_be_data(row)));
        let above = &self.rows[..first.unwrap_or(self.rows.len())];
        let mut merits = Vec::from_iter(above.iter().map(|row| self.merit(row)));
        if self.is_spaced {
            self.doubt_comments(above, &mut merits);
        }
        // Plain names that happen to be units, such as `day,ppm`, are still better than a comment.
        if let Some(plain) =
            merits.iter().rposition(|merit| merit.is_some_and(|own| own.fits && own.is_no_comment && !own.is_no_units))
            && !above[plain].trimmed().any(|cell| cell.starts_with(['(', '[', '-']))
        {
            (0..plain).filter(|&row| self.is_comment(&above[row])).for_each(|row| merits[row] = None);
        }
        let Some(best) = merits.iter().flatten().max().copied() else { return Ok(None) };
        if self.valued.is_empty() {
            // Among rows of text alone, only the order tells the header from the data.
            let is_as_good = |merit: Merit| (merit.fits, merit.is_no_comment) == (best.fits, best.is_no_comment);
            let will_do = |row: usize| merits[row].is_some_and(is_as_good) && above[row].extent() >= self.extent;
            let first = (0..above.len()).find(|&row| will_do(row));
            return Ok(first.or(merits.iter().position(|&merit| merit == Some(best))));
        }
        let named = merits.iter().rposition(|&merit| merit == Some(best));
        if let Some(below @ 1..) = named
            && let [upper, lower] = &above[below - 1..=below]
            && merits[below - 1] == Some(best)
            && upper.line + 1 == lower.line
            && !self.is_comment(upper)
            && !upper.get(0).trim().ends_with(':')
        {
            let (upper, lower, last) = (upper.line, lower.line, above[above.len() - 1].line);
            reject!(
                "line {upper} or line {lower} may name the columns: say --header {lower}, --header {upper} if line \
                 {lower} is data, or --header {upper}-{last} to pass over it"
            );
        }
        Ok(named)
    }

    fn layout(&self, names: Option<Vec<String>>, width: usize, start: usize, remarks: Vec<String>) -> Layout {
        let has_values = Vec::from_iter((0..width).map(|column| self.valued.binary_search(&column).is_ok()));
        let repeats = |column: usize| {
            let cells = self.rows[start..].iter().map(|row| row.get(column).trim()).filter(|cell| !cell.is_empty());
            let others = Vec::from_iter(cells.clone().filter(|cell| totals_word(cell).is_none()));
            2 * others.len() <= cells.count() || BTreeSet::from_iter(&others).len() < others.len()
        };
        let has_labels = (0..width).map(|column| !has_values[column] && repeats(column)).collect();
        Layout { names, has_values, has_labels, is_spaced: self.is_spaced, start, marks: Vec::new(), remarks }
    }

    fn widest(&self, start: usize) -> usize {
        self.rows[start..].iter().map(Record::extent).max().unwrap_or(0)
    }

    /// The table whose names are in this row, and whose header goes on to the line `last`.
    fn below(&self, named: usize, last: usize) -> Layout {
        let (mut names, mut remarks) = (self.names(&self.rows[named]), Vec::new());
        let mut start = named + 1 + self.rows[named + 1..].iter().take_while(|row| row.line <= last).count();
        while let Some(row) = self.rows.get(start).filter(|row| self.is_units(row) && remarks.len() < 2) {
            remarks.push(format!("passed over line {}, which holds units", row.line));
            start += 1;
        }
        // R leaves the column of row names out of the header.
        let rows = self.rows[start..].iter().filter(|row| row.extent() > 0);
        // Between commas, other whole numbers could be the first half of a decimal.
        let counts = rows
            .clone()
            .zip(1..)
            .all(|(row, number)| row.get(0).parse().is_ok_and(|own: u64| own == number || self.is_spaced));
        if names.len() + 1 == self.extent && (counts || rows.clone().all(|row| self.is_word(row.get(0)))) {
            names.insert(0, String::new());
        }
        let filled = names.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
        let width = filled.max(self.widest(start).min(names.len()));
        names.resize(width, String::new());
        // Past an empty column, one that is mostly empty holds notes, and so does its first cell.
        let filled = |column: usize| rows.clone().filter(|row| !row.get(column).trim().is_empty()).count();
        let gutter = (1..width).find(|&column| names[column].is_empty() && filled(column) == 0).unwrap_or(width);
        if (gutter..width).all(|column| 2 * filled(column) < rows.clone().count()) {
            names[gutter..].fill(String::new());
        }
        self.layout(Some(names), width, start, remarks)
    }

    /// The table with no header. Unless the user said so, its first row must not look like names.
    fn bare(&self, is_stated: bool) -> Result<Layout> {
        let is_gaps =
            |row: &Record| row.extent() >= self.extent && row.trimmed().all(|cell| self.notation.is_gap(cell));
        let is_tagged_data =
            |row: &Record| is_tagged(row) && row.len() == self.cells && self.values(row) > 0 && self.valued[0] > 0;
        let is_data = |row: &Record| {
            self.may_be_data(row)
                || is_tagged_data(row)
                || (row.extent() > 0 && !self.is_comment(row) && (self.valued.is_empty() || is_gaps(row)))
        };
        let Some(start) = self.rows.iter().position(is_data) else { reject!("the table holds nothing but comments") };
        let (first, others) = (&self.rows[start], &self.rows[start + 1..]);
        let is_name = |(column, cell): (usize, &str)| {
            self.is_word(cell) && others.iter().all(|row| row.get(column).trim() != cell)
        };
        if let Some(above) =
            self.rows[..start].last().filter(|row| !is_stated && !self.is_spaced && !self.is_comment(row))
            && above.extent() > 1
            && above.trimmed().all(|cell| self.is_word(cell))
        {
            let (line, names, cells) = (above.line, above.len(), first.len());
            reject!(
                "line {line} has {names} names, but the row below has {cells} cells: put quotes around any number \
                 with a comma in it, or say --header none"
            );
        }
        // pandas numbers the columns that it has no names for.
        let numbered = first.trimmed().skip(usize::from(first.get(0).is_empty()));
        let counts = first.extent() > 1 && numbered.zip(0..).all(|(cell, number)| cell.parse() == Ok(number));
        let has_fractions = others.iter().any(|row| row.trimmed().any(|cell| cell.contains(['.', ','])));
        if !is_stated && (first.trimmed().enumerate().any(is_name) || (counts && has_fractions)) {
            reject!("line {0} may be data or name the columns: say --header {0} or --header none", first.line);
        }
        Ok(self.layout(None, self.widest(start).min(self.cells).max(1), start, Vec::new()))
    }
}
