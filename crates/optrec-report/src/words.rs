//! Numbers and short phrases, as the page, its captions and the picture share them.

use optrec::text::percent;
use optrec::text::{Exact, counted, listed};
use optrec::{Interval, Model};

/// A number to seven digits, which tell apart the metres of a map.
pub fn brief(number: f64) -> String {
    Exact(format!("{number:.6e}").parse().unwrap_or(number)).to_string()
}

/// A share to a tenth of a per cent, which is 100% only if it is all.
pub fn share_held(share: f64) -> String {
    percent(if share < 1.0 { ((share * 1e3).round() / 1e3).min(0.999) } else { 1.0 })
}

/// Such as "95% bounds for a measurement (calibrated)".
pub fn bounds_in_words(model: &Model, interval: Interval) -> String {
    let basis = model.basis(interval);
    let share = if basis.has_level() { format!("{} ", percent(model.settings().level)) } else { String::new() };
    let bounded = if interval == Interval::Function { "the function" } else { "a measurement" };
    format!("{share}bounds for {bounded} ({basis})")
}

/// Such as "depth = 12.5 and soil = clay".
pub fn cells_in_words(cells: &[(String, String)]) -> String {
    const MOST: usize = 16;
    let short = |cell: &String| cell.parse().map_or(cell.clone(), brief);
    let mut phrases = Vec::from_iter(cells.iter().take(MOST).map(|(name, cell)| format!("{name} = {}", short(cell))));
    phrases.extend((cells.len() > MOST).then(|| format!("{} more", cells.len() - MOST)));
    listed(&phrases)
}

/// Such as "sites", or "4,000 of the 9,000 sites".
pub fn sites_in_words(drawn: usize, all: usize, noun: &str) -> String {
    if drawn < all {
        format!("{} of the {}", counted(drawn, "").trim_end_matches([' ', 's']), counted(all, noun))
    } else {
        format!("{noun}s")
    }
}
