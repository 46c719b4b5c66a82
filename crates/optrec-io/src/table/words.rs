//! The words around a table that are no data: totals, units, and the declaration of a mark for a gap.

use super::record::Record;

const TOTALS: [&str; 12] = [
    "total",
    "totals",
    "subtotal",
    "grand total",
    "sum",
    "mean",
    "average",
    "summe",
    "gesamt",
    "somme",
    "totale",
    "totaal",
];
const UNITS: &str = "m km cm mm µm um nm ft in s sec ms min h hr d day days yr g kg mg t l ml c k f deg degc degrees \
                     rad pa kpa hpa mpa bar mbar psi v mv a ma w kw kwh j kj n kn hz db ppm ppb psu mol m2 m3 ha usd";
/// These may as well name a row, as SD does a state.
const STATISTICS: &str = "median|sd|std|stdev|std dev|std. dev.|se|sem|variance|min|max|minimum|maximum|n|count";
/// What may stand between a word such as "missing" and its mark.
const LINKS: &str =
    "value values data flag code is are denoted marked coded flagged given set indicated represented as by to with";

/// The word that starts a row of totals, in lower case, if the cell is one.
pub fn totals_word(cell: &str) -> Option<&'static str> {
    TOTALS.into_iter().find(|word| word.eq_ignore_ascii_case(cell.trim_end_matches(':')))
}

/// The word that starts a row of another statistic, if the cell is one.
pub fn statistic_word(cell: &str) -> Option<&'static str> {
    STATISTICS.split('|').find(|word| word.eq_ignore_ascii_case(cell.trim_end_matches(':')))
}

pub fn is_unit(text: &str) -> bool {
    let is_rule = text.chars().all(|c| "-=:".contains(c));
    let is_marked = text.starts_with(['(', '[']) || text.contains(['/', '°', '%', '²', '³', '$', '€']);
    let is_short = text.chars().count() <= 12 && !text.contains(' ') && !text.starts_with('#');
    // As in `Time/s`.
    let is_quantity = text.split_once('/').is_some_and(|(name, _)| {
        name.len() > 3 && name.starts_with(char::is_uppercase) && name.chars().skip(1).all(char::is_lowercase)
    });
    is_rule
        || (is_marked && is_short && !is_quantity && !text.eq_ignore_ascii_case("n/a"))
        || UNITS.split(' ').any(|unit| unit.eq_ignore_ascii_case(text))
}

/// The mark in a line such as `# missing value: -1`, if it is negative or all nines, as no count of gaps would be.
pub fn declared_mark(row: &Record) -> Option<String> {
    let line = Vec::from_iter(row.trimmed()).join(" ").to_lowercase().replace("no data", "nodata");
    let words = line.split([' ', ':', '=', '_', '#', '(', ')', '"']).map(|word| word.trim_end_matches(['.', ',', ';']));
    let is_key = |word: &&str| ["missing", "nodata", "fillvalue", "fill"].contains(word);
    let mut after = words.filter(|word| !word.is_empty()).skip_while(|word| !is_key(word)).skip(1).peekable();
    // Any one word may say what is missing.
    after.next_if(|word| word.parse::<f64>().is_err());
    let mark = after.find(|word| !LINKS.split(' ').any(|link| link == *word))?;
    let is_nines = mark.len() > 2 && mark.bytes().all(|byte| b"9.".contains(&byte));
    (mark.parse::<f64>().ok()? < 0.0 || is_nines).then(|| mark.into())
}
