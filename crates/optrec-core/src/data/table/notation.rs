//! Numbers and gaps as people write them.

use std::borrow::Cow;

use super::{DateOrder, dates, durations};
use crate::syntax::keywords;

/// What people and programs write for a gap, in any letter case.
const GAPS: [&str; 5] = ["", "n/a", "#n/a", "nan", "<na>"];
/// Gaps among numbers and dates, which among labels may well be a treatment or a continent.
const GAPS_OR_LABELS: [&str; 8] = ["na", "nat", "null", "none", "-", "–", "—", "."];
/// How many cells of a column decide its type and its decimal mark. More would notice a rare form, and slow the
/// reading.
const MOST_VOTES: usize = 1000;

/// How a table writes its cells. What is not stated is worked out from the cells, or refused if they leave it open.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Notation {
    /// More marks for a gap, such as `-9999`.
    pub missing: Vec<String>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The order of the parts of a date such as 01/02/2024.
    pub dates: Option<DateOrder>,
    /// The column that says what each row measures: `value`, `d:INPUT`, `mean`, `line`, or a
    /// [`Functional`](crate::data::Functional) in full. The columns `INPUT_to` hold the far end of a mean or a line.
    pub kind: Option<String>,
}

/// The mark before the fraction of a number. The other one may group thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decimal {
    /// As in 1,234.5.
    Point,
    /// As in 1.234,5.
    Comma,
}
keywords!(Decimal, "the decimal mark", { Point => "point", Comma => "comma" });

#[doc(hidden)]
impl Notation {
    /// Whether a cell among numbers or dates is a gap.
    pub fn is_gap(&self, text: &str) -> bool {
        self.is_gap_among_labels(text) || GAPS_OR_LABELS.iter().any(|gap| gap.eq_ignore_ascii_case(text.trim()))
    }

    pub(super) fn is_gap_among_labels(&self, text: &str) -> bool {
        let (stated, text) = (self.missing.iter().map(|mark| mark.trim()), Self::unguarded(text).trim());
        GAPS.into_iter().chain(stated).any(|gap| gap.eq_ignore_ascii_case(text))
    }

    /// The number itself, or NaN if it was named as a mark for a gap.
    #[inline]
    pub fn unless_missing(&self, number: f64) -> f64 {
        if self.missing.iter().any(|mark| mark.trim().parse().is_ok_and(|mark| is_stored_as(mark, number))) {
            f64::NAN
        } else {
            number
        }
    }

    /// The number in a cell, or NaN for a gap.
    ///
    /// # Errors
    /// Says what is wrong with the cell, in words that follow its text.
    #[inline]
    pub fn number(&self, text: &str) -> Result<f64, &'static str> {
        // Signs come at random, so taking one off without a branch is much quicker than leaving it to the parser.
        let is_negative = text.as_bytes().first() == Some(&b'-');
        let digits = &text.as_bytes()[usize::from(is_negative)..];
        match digits.first().filter(|first| first.is_ascii_digit()).map(|_| fast_float2::parse::<f64, _>(digits)) {
            Some(Ok(size)) if size <= f64::MAX && (self.decimal == Some(Decimal::Point) || !digits.contains(&b'.')) => {
                Ok(self.unless_missing(f64::from_bits(size.to_bits() | u64::from(is_negative) << 63)))
            }
            _ => self.unusual_number(text.trim()).map(|number| self.unless_missing(number)),
        }
    }

    #[cold]
    fn unusual_number(&self, text: &str) -> Result<f64, &'static str> {
        if self.is_gap(text) {
            return Ok(f64::NAN);
        }
        let number = match self.decimal {
            Some(mark) => mark.read(text),
            None => match (Decimal::Point.read(text), Decimal::Comma.read(text)) {
                (Some(one), Some(other)) if one != other => {
                    return Err("may hold a decimal mark or a mark for thousands: say which, with --decimal point or \
                                --decimal comma");
                }
                (one, other) => one.or(other),
            },
        };
        match number {
            Some(number) if number.is_finite() => Ok(number),
            _ if text.parse().is_ok_and(f64::is_infinite) => Err("is not finite"),
            _ if is_number(text) => Err("has another decimal mark than the rest: correct it, or state --decimal"),
            _ if is_limit(text) => Err("is a limit of detection, which is taken only in the target of a fit"),
            _ if dates::is_date(text) => Err("is a date, not a number"),
            _ if Self::is_time(text) => {
                Err("is a time, where the data have plain numbers. If they were durations too, fit the model again")
            }
            _ => Err("is not a number. Name a mark for a gap with --missing, or a column of labels with --categories"),
        }
    }

    /// For a limit such as `<50`: −1 if the measurement is below it or 1 if above, and the text of its number.
    pub fn limit(text: &str) -> Option<(f64, &str)> {
        let text = text.trim_start();
        let (way, rest) = text
            .strip_prefix(['<', '≤'])
            .map(|rest| (-1.0, rest))
            .or_else(|| Some((1.0, text.strip_prefix(['>', '≥'])?)))?;
        Some((way, rest.trim_start_matches('='))).filter(|(_, number)| is_number(number))
    }

    /// Whether a cell is a number, a date or a time, however these are written.
    pub fn is_value(text: &str) -> bool {
        is_number(text) || is_limit(text) || dates::is_date(text) || (text.contains(':') && Self::is_time(text))
    }

    /// Whether a cell is three or more digits that start with a zero, as no amount is written.
    pub fn is_code(text: &str) -> bool {
        let text = text.trim();
        text.starts_with('0') && text.len() > 2 && text.bytes().all(|byte| byte.is_ascii_digit())
    }

    /// Whether a cell is a time of day or a duration. Unlike a value it may be `7 days`, which can also name a column.
    pub fn is_time(text: &str) -> bool {
        durations::hours(text).is_some()
    }

    /// Whether a spreadsheet would run the text, so that it is written behind an apostrophe. A signed number is not.
    pub fn is_formula(text: &str) -> bool {
        let text = text.trim();
        text.starts_with(['=', '+', '-', '@'])
            && text.len() > 1
            && text.parse::<f64>().is_err()
            && !Self::is_value(text)
    }

    /// The text without such an apostrophe. Any other is a part of it.
    pub fn unguarded(text: &str) -> &str {
        text.trim_start().strip_prefix('\'').filter(|rest| Self::is_formula(rest)).unwrap_or(text)
    }

    /// Cells as 1 and 0, with NaN for a gap, if each is true or false in one of those two ways.
    pub fn booleans<'a>(&self, cells: impl Iterator<Item = &'a str>) -> Option<Vec<f64>> {
        let digit = |text: &str| text.trim().parse().ok().filter(|number| [0.0, 1.0].contains(number));
        cells
            .map(|text| if self.is_gap(text) { Some(f64::NAN) } else { boolean(text).or_else(|| digit(text)) })
            .collect()
    }

    /// Whether most cells that are no gap are numbers. The others are then typing errors, and not labels.
    pub fn are_numbers<'a>(&self, cells: impl Iterator<Item = &'a str>) -> bool {
        self.are_mostly(cells, |text| is_number(text) || is_limit(text))
    }

    pub(super) fn are_mostly<'a>(&self, cells: impl Iterator<Item = &'a str>, test: impl Fn(&str) -> bool) -> bool {
        let filled = cells.filter(|text| !self.is_gap(text)).take(MOST_VOTES);
        let (passed, all) = filled.fold((0, 0), |(passed, all), text| (passed + usize::from(test(text)), all + 1));
        passed > 0 && 2 * passed >= all
    }
}

/// The word true as 1 and false as 0, in any letter case.
pub(super) fn boolean(text: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text.trim())).map(|place| place as f64)
}

/// Whether a file holds this number for one that was typed, in double or in single precision.
#[inline]
pub(super) fn is_stored_as(typed: f64, held: f64) -> bool {
    typed == held || f64::from(typed as f32) == held
}

fn is_number(text: &str) -> bool {
    Decimal::Point.read(text).or_else(|| Decimal::Comma.read(text)).is_some()
}

fn is_limit(text: &str) -> bool {
    Notation::limit(text).is_some()
}

/// What stands before and after the number in a cell such as `$5` or `12 kg`.
pub(super) fn unit_of(text: &str) -> Option<(&str, &str)> {
    let (start, end) = (text.find(|c: char| c.is_ascii_digit())?, text.rfind(|c: char| c.is_ascii_digit())? + 1);
    let (before, after) = (text[..start].trim_matches([' ', '-', '+']), text[end..].trim());
    let is_amount = before.chars().all(|c| "$€£¥₹".contains(c)) && is_number(&text[start..end]);
    (is_amount && before.len() + after.len() > 0).then_some((before, after))
}

/// How many cells can be read with a point only, with a comma only, and either way with a point or a comma in them.
#[derive(Default, Clone, Copy)]
struct Votes {
    sure: [usize; 2],
    open: [usize; 2],
}

impl Votes {
    fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let mut votes = Self::default();
        for text in cells.filter(|text| text.contains(['.', ','])).take(MOST_VOTES) {
            match (Decimal::Point.read(text), Decimal::Comma.read(text)) {
                (Some(_), None) => votes.sure[0] += 1,
                (None, Some(_)) => votes.sure[1] += 1,
                (Some(_), Some(_)) => votes.open[usize::from(text.contains(','))] += 1,
                (None, None) => {}
            }
        }
        votes
    }

    /// The mark that most of these votes are for, unless a stray few would turn a column's fractions into thousands.
    fn winner(self, column: Self) -> Option<Decimal> {
        let [points, commas] = self.sure;
        let (mark, at_stake) =
            if points >= commas { (Decimal::Point, column.open[1]) } else { (Decimal::Comma, column.open[0]) };
        (4 * points.max(commas) > at_stake).then_some(mark)
    }
}

impl Decimal {
    /// The mark of each column: what its own cells show, or else what the other columns show. Where nothing shows
    /// whether 1.234 is about one or a thousand, `point_is_usual` decides; 1,234 is always left open.
    #[doc(hidden)]
    pub fn of_columns<'a>(
        columns: impl Iterator<Item = impl Iterator<Item = &'a str>>,
        point_is_usual: bool,
    ) -> Vec<Option<Self>> {
        let votes = Vec::from_iter(columns.map(Votes::of));
        let all = Votes { sure: [0, 1].map(|k| votes.iter().map(|v| v.sure[k]).sum()), ..Votes::default() };
        let mark = |&own: &Votes| match (own.sure, all.sure, own.open) {
            ([0, 0], [0, 0], [(1..), 0]) => point_is_usual.then_some(Self::Point),
            ([0, 0], ..) => all.winner(own),
            _ => own.winner(own),
        };
        votes.iter().map(mark).collect()
    }

    /// Reads a number with this mark, with thousands grouped or not, a sign in any usual place, or a per cent sign.
    fn read(self, text: &str) -> Option<f64> {
        let text = text.trim();
        if !text.chars().any(char::is_numeric) {
            return None;
        }
        if let (Self::Point, Ok(plain)) = (self, fast_float2::parse(text)) {
            return Some(plain);
        }
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let text = narrowed(text);
        let (sign, text) = signed(&text);
        let is_grouping = |c: char| c == other || c.is_whitespace() || c == '\'' || c == '’';
        let (text, exponent) = text.strip_suffix('%').map_or((text, ""), |rest| (rest.trim_end(), "e-2"));
        let (whole, rest) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && !is_grouping(c)).unwrap_or(text.len()));
        if let Some((first, others)) = whole.split_once(is_grouping)
            && (!(1..=3).contains(&first.len())
                || first.starts_with('0')
                || rest.contains(['e', 'E'])
                || others.split(is_grouping).any(|group| group.len() != 3))
        {
            return None;
        }
        if rest.contains(other) || (whole.is_empty() && !rest.starts_with(mark)) {
            return None;
        }
        let mut plain = String::with_capacity(text.len() + exponent.len());
        plain.extend(whole.chars().filter(char::is_ascii_digit));
        // Fortran writes its exponents as D+03.
        let is_fortran = rest.starts_with(mark) && rest.contains(['+', '-']);
        plain.extend(rest.chars().map(|c| match c {
            'D' if is_fortran => 'e',
            _ if c == mark => '.',
            _ => c,
        }));
        plain.push_str(exponent);
        plain.parse().ok().map(|size: f64| sign * size)
    }
}

/// Text with ASCII in place of minus signs and full-width forms.
fn narrowed(text: &str) -> Cow<'_, str> {
    let narrow = |c: char| match c {
        '−' | '–' => '-',
        '！'..='～' => char::from_u32(u32::from(c) - 0xFEE0).unwrap_or(c),
        c => c,
    };
    if text.is_ascii() { text.into() } else { text.chars().map(narrow).collect() }
}

/// The sign of -5, 5-, (5) or +5, and the rest.
fn signed(text: &str) -> (f64, &str) {
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    match bracketed.or(text.strip_prefix('-')).or(text.strip_suffix('-')) {
        Some(rest) => (-1.0, rest),
        None => (1.0, text.strip_prefix('+').unwrap_or(text)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(decimal: Option<Decimal>) -> Notation {
        Notation { decimal, ..Notation::default() }
    }

    #[test]
    fn numbers_are_read_as_people_write_them() {
        for text in
            ["-1234.5", " -1,234.5 ", "−1 234,5", "(1.234,5)", "1'234.5-", "－１２３４．５", "-1.2345D+03", "-123450%"]
        {
            assert_eq!(with(None).number(text), Ok(-1234.5), "{text}");
        }
        for text in ["1,23,4", "12 34", "--1", "1-2", "10²", "0x10", "1.2.3", "e5", "12D3", "(-1)", "1e999", "inf"] {
            assert!(with(None).number(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_mark_that_may_group_thousands_is_not_guessed() {
        assert!(with(None).number("1,234").unwrap_err().contains("--decimal"));
        assert_eq!(with(Some(Decimal::Point)).number("1,234"), Ok(1234.0));
        assert_eq!(with(Some(Decimal::Comma)).number("1,234"), Ok(1.234));
        assert!(with(Some(Decimal::Comma)).number("1.5").unwrap_err().contains("another decimal mark"));
    }

    #[test]
    fn a_column_takes_its_mark_from_its_own_cells_first() {
        let marks = |columns: &[&[&str]], usual| Decimal::of_columns(columns.iter().map(|c| c.iter().copied()), usual);
        let (point, comma) = (Some(Decimal::Point), Some(Decimal::Comma));
        assert_eq!(marks(&[&["1,5", "2,25"], &["1.234", "7"], &["0.5", "8"]], true), [comma, comma, point]);
        assert_eq!(marks(&[&["1.234"], &["1,234"], &["7"]], true), [point, None, None]);
        assert_eq!(marks(&[&["1.234"]], false), [None]);
        assert_eq!(marks(&[&["1.234", "2.345", "3,45", "4.567", "5.678"]], true), [None]);
    }

    #[test]
    fn a_named_gap_matches_however_the_number_is_written() {
        let notation = Notation { missing: vec!["-9999".into(), "lost".into()], ..Notation::default() };
        assert!(
            ["-9999", "-9999.00", "-9.999e3", "LOST", "NA", ""].iter().all(|t| notation.number(t).unwrap().is_nan())
        );
    }
}
