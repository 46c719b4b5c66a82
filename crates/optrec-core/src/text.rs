//! Numbers in messages and specs.

use std::fmt;

/// Prints the shortest text that reads back as the same number.
#[derive(Debug, Clone, Copy)]
pub struct Exact(pub f64);

impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0.0 || (1e-5..1e16).contains(&self.0.abs()) {
            write!(f, "{}", self.0)
        } else {
            write!(f, "{:e}", self.0)
        }
    }
}

/// Prints four significant digits. A bound is printed with [`Digits::up`] or [`Digits::down`], so that it stays one.
#[derive(Debug, Clone, Copy)]
pub struct Digits(f64);

impl Digits {
    /// The nearest such number.
    pub fn near(value: f64) -> Self {
        Self(format!("{value:.3e}").parse().unwrap_or(value) + 0.0)
    }

    /// The number that is printed.
    pub fn value(self) -> f64 {
        self.0
    }

    /// Such a number that is no less than `value`.
    pub fn up(value: f64) -> Self {
        let near = Self::near(value);
        if near.0 >= value { near } else { Self::near(near.0 + 10f64.powf(value.abs().log10().floor() - 3.0)) }
    }

    /// Such a number that is no more than `value`.
    pub fn down(value: f64) -> Self {
        Self(0.0 - Self::up(-value).0)
    }
}

impl fmt::Display for Digits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Exact(self.0).fmt(f)
    }
}

/// A count with its noun: "1 row", "12,000 rows".
pub fn counted(count: usize, noun: &str) -> String {
    let mut digits = count.to_string();
    for end in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(end, ',');
    }
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A share as a percentage, with no digits that only its rounding brought: "95%", "99.73%".
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 1e8).round() / 1e6)
}

/// "a", "a and b", "a, b and c".
pub fn listed(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// The first names in quotes, with control characters escaped.
pub fn quoted(names: &[String]) -> String {
    const MOST: usize = 30;
    let text = Vec::from_iter(names.iter().take(MOST).map(|name| format!("{name:?}"))).join(", ");
    if names.len() > MOST { format!("{text} and {} more", names.len() - MOST) } else { text }
}

/// The label and the words of each paragraph of a summary or a certificate, for a reader that wraps lines itself.
pub fn paragraphs(result: &impl fmt::Display) -> Vec<(String, String)> {
    let pair = |line: &str| line.split_once('\t').map(|(label, words)| (label.into(), words.into()));
    format!("{result:#}").lines().filter_map(pair).collect()
}

/// Writes a label, and beside it text wrapped to 100 columns. Control characters, as a column's name may hold, become
/// spaces, so that they cannot act on a terminal.
pub fn paragraph(f: &mut fmt::Formatter<'_>, label: &str, text: &str) -> fmt::Result {
    const INDENT: usize = 9;
    if f.alternate() {
        return writeln!(f, "{label}\t{}", text.replace(char::is_control, " "));
    }
    write!(f, "{label:INDENT$}")?;
    let mut column = INDENT;
    for word in text.split(|c: char| c == ' ' || c.is_control()).filter(|word| !word.is_empty()) {
        let width = 1 + word.chars().count();
        if column + width > 100 && column > INDENT {
            write!(f, "\n{:INDENT$}", "")?;
            column = INDENT;
        }
        write!(f, " {word}")?;
        column += width;
    }
    writeln!(f)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_are_rounded_outward() {
        for (value, down, up) in [(1.23449, "1.234", "1.235"), (-9.9996e-9, "-1e-8", "-9.999e-9"), (2.5, "2.5", "2.5")]
        {
            assert_eq!((Digits::down(value).to_string(), Digits::up(value).to_string()), (down.into(), up.into()));
        }
        assert_eq!(Digits::up(f64::INFINITY).to_string(), "inf");
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!([1, 999, 1234567].map(|n| counted(n, "row")), ["1 row", "999 rows", "1,234,567 rows"]);
    }
}
