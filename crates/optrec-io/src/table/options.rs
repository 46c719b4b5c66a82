//! What a user can state about a table, where the file leaves it open.

use std::str::FromStr;

use optrec::Notation;

/// How to read a table. By default everything is worked out from the file.
#[derive(Debug, Clone, Default)]
pub struct TableOptions {
    /// Gaps, the decimal mark and the order of dates.
    pub notation: Notation,
    /// What stands between the cells of a text file.
    pub separator: Option<Separator>,
    /// The encoding of a text file that has no byte-order mark.
    pub encoding: Option<Encoding>,
    /// Where the names of the columns are.
    pub header: Option<Header>,
    /// The name of the sheet of a workbook.
    pub sheet: Option<String>,
}

/// What stands between cells: `tab`, `space` for any run of blanks, or one punctuation mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Separator(pub(super) u8);

impl FromStr for Separator {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_bytes() {
            b"tab" | b"\\t" | b"\t" => Ok(Self(b'\t')),
            b"space" | b" " => Ok(Self(b' ')),
            b"comma" => Ok(Self(b',')),
            b"semicolon" => Ok(Self(b';')),
            &[mark] if mark.is_ascii_punctuation() && mark != b'"' => Ok(Self(mark)),
            _ => Err("a separator is comma, semicolon, tab, space or one punctuation mark"),
        }
    }
}

/// A text encoding, by any name that a web page may give it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding(pub(super) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = encoding_rs::Encoding::for_label_no_replacement(text.as_bytes());
        found.map(Self).ok_or("an encoding has a name such as utf-8, utf-16le, windows-1252 or shift_jis")
    }
}

/// Where the names of the columns are, in lines of the file or rows of the sheet, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Header {
    /// Nowhere. Written `none`.
    None,
    /// On the first of these lines, with the data after the second. Written `3`, or `3-4`.
    Lines(usize, usize),
}

impl FromStr for Header {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match (first.trim().parse(), last.trim().parse()) {
            _ if text.eq_ignore_ascii_case("none") => Ok(Self::None),
            (Ok(first), Ok(last)) if 1 <= first && first <= last => Ok(Self::Lines(first, last)),
            _ => Err("a header is none, a line such as 3, or lines such as 3-4 with the names on the first"),
        }
    }
}
