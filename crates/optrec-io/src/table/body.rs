//! The rows below a header, less those that are no data: blank rows, comments, a repeated header, totals and notes.

use std::collections::VecDeque;

use optrec::Notation;
use optrec::text::counted;

use super::layout::{Layout, is_comment, is_tagged};
use super::record::Record;
use super::source::Source;
use super::words::{statistic_word, totals_word};
use crate::Result;

/// More rows than this are no footer.
const LONGEST_FOOTER: usize = 100;
const MOST_REMARKS: usize = 20;

/// What a row is.
#[derive(PartialEq)]
enum Role {
    Data,
    Nothing,
    Comment,
    /// A row of gaps, unless no data follow.
    Blank,
    /// Totals, unless data follow: the word is then a label.
    Totals(&'static str),
    /// Totals, in a column that has no labels.
    Sums(&'static str),
    /// A note, unless data follow.
    Note,
}

/// The rows of data, in order.
pub struct Body {
    source: Box<dyn Source>,
    /// Rows that were read to find the layout. A file that declares its columns has no layout, and only data.
    head: std::vec::IntoIter<Record>,
    layout: Option<Layout>,
    notation: Notation,
    /// Rows that wait for data to follow, each with how often it repeats, and whether those have come.
    held: VecDeque<(Role, Record, usize)>,
    is_released: bool,
    /// Whether totals were passed over since the last row of data.
    follows_sums: bool,
    /// Whether a blank row between others is a row, as it is in a query.
    pub keeps_blanks: bool,
    /// Words, in lower case, that are labels and so start no row of totals.
    pub labels: Vec<String>,
    /// The column of kinds, in which "mean" starts no row of totals either.
    pub kinds: Option<usize>,
    /// Whether the first column may hold any text, as it is not read as numbers, dates or times.
    pub is_first_free: bool,
    /// The line of the first comment among the rows, and how many there are.
    comments: Option<(usize, usize)>,
    pub remarks: Vec<String>,
}

impl Body {
    pub fn new(source: Box<dyn Source>, head: Vec<Record>, layout: Option<Layout>, notation: Notation) -> Self {
        let (head, held, labels, remarks) = (head.into_iter(), VecDeque::new(), Vec::new(), Vec::new());
        Self {
            source,
            head,
            layout,
            notation,
            held,
            is_released: false,
            follows_sums: false,
            keeps_blanks: false,
            labels,
            kinds: None,
            is_first_free: false,
            comments: None,
            remarks,
        }
    }

    /// Takes a word such as "mean" in these columns for the name of its row, unless that is at the end of the table.
    pub fn allow_names(&mut self, columns: impl Iterator<Item = usize>) {
        if let Some(layout) = &mut self.layout {
            columns.for_each(|column| layout.has_labels[column] = true);
        }
    }

    /// Takes the first row out of the data if it has a cell for each column, and these names among them.
    pub fn take_names(&mut self, wanted: &[String]) -> Option<Vec<String>> {
        let (first, width) = (self.head.as_slice().first()?, self.layout.as_ref()?.has_values.len());
        let names = Vec::from_iter(first.trimmed().take(width).map(String::from));
        (names.len() == width && wanted.iter().all(|name| names.contains(name)))
            .then(|| self.head.next().map(|_| names))?
    }

    /// As [`Source::read_plain`]. Rows that start with a value are never totals or notes.
    pub fn read_plain(&mut self, cells: &mut Record, most: usize) -> usize {
        match &self.layout {
            Some(Layout { has_values, .. }) if has_values[0] && self.head.len() == 0 && self.held.is_empty() => {
                self.source.read_plain(cells, has_values.len(), most)
            }
            _ => 0,
        }
    }

    /// Reads the next row, and says whether there was one.
    pub fn read(&mut self, row: &mut Record) -> Result<bool> {
        loop {
            if self.is_released && self.release(row) {
                return Ok(true);
            }
            if let Some(next) = self.head.next() {
                *row = next;
            } else if !self.source.read(row)? {
                // A statistic that stands alone is the name of the last row.
                let mut totals =
                    self.held.iter().filter_map(|own| if let Role::Totals(word) = own.0 { Some(word) } else { None });
                if let (Some(word), None, false) = (totals.next(), totals.next(), self.follows_sums)
                    && statistic_word(word).is_some()
                {
                    self.held.retain(|own| own.0 == Role::Totals(word));
                    self.is_released = true;
                    continue;
                }
                self.drop_footer();
                return Ok(false);
            }
            let role = self.role(row);
            self.follows_sums = matches!(role, Role::Sums(_)) || self.follows_sums && role != Role::Data;
            match (role, self.held.back_mut()) {
                (Role::Data, None) => return Ok(true),
                (Role::Nothing, _) => {}
                (Role::Comment, _) => self.comments.get_or_insert((row.line, 0)).1 += 1,
                (Role::Sums(word), _) => self.pass_over(word, row),
                (Role::Blank, Some((Role::Blank, _, times))) => *times += 1,
                (role, _) => {
                    let is_label =
                        matches!(role, Role::Totals(_)) && self.held.iter().any(|(other, ..)| *other == role);
                    self.is_released = role == Role::Data || is_label || self.held.len() >= LONGEST_FOOTER;
                    self.held.push_back((role, row.clone(), 1));
                }
            }
        }
    }

    fn release(&mut self, row: &mut Record) -> bool {
        let Some((role, held, times)) = self.held.front_mut() else {
            self.is_released = false;
            return false;
        };
        row.clone_from(held);
        if let Role::Totals(word) = role {
            self.labels.push((*word).into());
        }
        *times -= 1;
        if *times == 0 {
            self.held.pop_front();
        }
        true
    }

    fn pass_over(&mut self, word: &str, row: &Record) {
        if self.remarks.len() < MOST_REMARKS {
            self.remarks.push(format!("passed over line {}, which holds the {word}", row.line));
        }
    }

    fn drop_footer(&mut self) {
        self.remarks.extend(self.comments.take().map(|(line, count)| {
            format!("passed over {} among the rows, from line {line}", counted(count, "comment"))
        }));
        let mut notes = 0;
        for (role, row, _) in std::mem::take(&mut self.held) {
            match role {
                Role::Totals(word) => self.pass_over(word, &row),
                role => notes += usize::from(role == Role::Note),
            }
        }
        self.remarks.extend((notes > 0).then(|| format!("passed over {} below the table", counted(notes, "line"))));
    }

    /// Also fills out a row that was typed without its last cells, where none of those would be a value.
    #[inline]
    fn role(&self, row: &mut Record) -> Role {
        let Some(layout) = &self.layout else { return Role::Data };
        let width = layout.has_values.len();
        if row.len() == width
            && row.get(0).as_bytes().last().is_some_and(u8::is_ascii_digit)
            && layout.has_values[0]
            && !row.get(0).starts_with('#')
        {
            return Role::Data;
        }
        let role = self.unusual_role(row, layout);
        if layout.has_values.iter().rposition(|&has| has).is_some_and(|last| last < row.len()) {
            (row.len()..width).for_each(|_| row.push(""));
        }
        role
    }

    /// Whether the cells after the first are those of a row: not too many, with values or gaps where values belong.
    fn has_cells_of_row(&self, row: &Record, has_values: &[bool]) -> bool {
        let suits = |column: usize| {
            column < row.len() && (Notation::is_value(row.get(column)) || self.notation.is_gap(row.get(column)))
        };
        row.extent() <= has_values.len() && (1..has_values.len()).all(|column| !has_values[column] || suits(column))
    }

    /// Whether a line that starts with a hash is a row and no comment.
    fn is_hashed_row(&self, row: &Record, Layout { names, has_values, is_spaced, .. }: &Layout) -> bool {
        let (is_whole, suits) = (row.len() >= has_values.len(), self.has_cells_of_row(row, has_values));
        match (has_values[0] && !self.is_first_free, is_tagged(row)) {
            // Between blanks, or with no header, `#scale 2` is far more often a comment.
            (true, is_tagged) => is_tagged && suits && row.extent() > 1 && names.is_some() && !is_spaced,
            (false, true) => is_whole || (suits && row.len() > 1),
            (false, false) => is_whole && suits && !(*is_spaced && row.get(0) == "#"),
        }
    }

    fn unusual_role(&self, row: &Record, layout @ Layout { names, has_values, has_labels, .. }: &Layout) -> Role {
        let width = has_values.len();
        let Some((place, first)) = row.trimmed().enumerate().find(|(_, cell)| !cell.is_empty()) else {
            return if self.keeps_blanks && row.len() >= width { Role::Blank } else { Role::Nothing };
        };
        let is_header = names.as_ref().is_some_and(|names| row.trimmed().take(width).eq(names));
        let is_out_of_place = row.len() < width || has_values[0];
        let is_below_totals = self.held.iter().any(|(role, ..)| matches!(role, Role::Totals(_)));
        let is_label =
            |word: &str| self.labels.iter().any(|label| label == word) || (word, self.kinds) == ("mean", Some(place));
        match totals_word(first).filter(|word| !is_label(word)) {
            Some(word) if has_labels.get(place) == Some(&true) => Role::Totals(word),
            Some(word) => Role::Sums(word),
            _ if let Some(word) = statistic_word(first).filter(|word| !is_label(word) && !is_header) => {
                Role::Totals(word)
            }
            _ if is_header && has_values.contains(&true) => Role::Nothing,
            _ if place == 0 && first.starts_with('#') && self.is_hashed_row(row, layout) => Role::Data,
            _ if is_comment(row) => Role::Comment,
            _ if first.starts_with("```") => Role::Note,
            _ if place > 0 || width == 1 || !(is_out_of_place || is_below_totals) => Role::Data,
            // A row that was cut short, or mistyped, still has a value where one belongs.
            _ if row.trimmed().zip(has_values).any(|(cell, &belongs)| belongs && Notation::is_value(cell)) => {
                Role::Data
            }
            _ if self.notation.is_gap(first) => Role::Data,
            _ if self.is_first_free
                && !is_below_totals
                && row.extent() == width
                && self.has_cells_of_row(row, has_values) =>
            {
                Role::Data
            }
            _ => Role::Note,
        }
    }
}
