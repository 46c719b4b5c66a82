//! The linear program of a class of bounded derivatives, as C. It gives both the value and the bounds.

use optrec_core::Result;
use optrec_core::data::Kind;
use optrec_core::function::formula::Taylor;
use optrec_core::numeric::minimax::Law;

use super::source::{Source, fragment};
use super::{in_polygon, refusal};

/// The most coefficients. C keeps their square on the stack.
const MOST_TERMS: usize = 120;

/// An expression for the midpoint of the bounds, which also sets the two `ends`.
pub fn call(source: &mut Source, taylor: &Taylor, ends: &str) -> Result<String> {
    let (Taylor { order, sites, values, levels, budget, outline, .. }, monomials) = (taylor, taylor.monomials());
    let axis = |row: usize| match sites.kind(row) {
        Some(Kind::Value) => Some(-1.0),
        Some(Kind::Slope(axis)) => Some(axis as f64),
        _ => None,
    };
    let is_blind = budget.law == Law::Gaussian && levels.iter().all(|&level| level == 0.0);
    let axes = (0..sites.len()).map(axis).collect::<Option<Vec<_>>>().filter(|_| budget.law == Law::Each || is_blind);
    let Some(axes) = axes.filter(|_| monomials.len() <= MOST_TERMS) else {
        return Err(refusal(&format!(
            "C solves this class only for values and slopes, under the noise none, or max:L and a radius, with up to {MOST_TERMS} Taylor coefficients"
        )));
    };
    if outline.is_some() {
        return Err(in_polygon());
    }
    let factors =
        monomials.iter().flat_map(|own| [own.parent, own.axes.last().copied().unwrap_or(0)].map(|place| place as f64));
    let [factors, sites, axes, values, levels] = [
        ("factors", &Vec::from_iter(factors)[..]),
        ("sites", sites.coordinates()),
        ("axes", &axes),
        ("values", values),
        ("levels", levels),
    ]
    .map(|(name, numbers)| source.doubles(name, numbers));
    source.include(&[&format!("enum {{ TERMS = {}, ORDER = {order} }};", monomials.len()), fragment!("taylor")]);
    let (count, radius, seen) = (taylor.sites.len(), super::source::number(budget.radius), u8::from(!is_blind));
    Ok(format!(
        "taylor(s, size, {ends}, &(struct expansion){{{count}, {}, {}, {}, {}, {}, {radius}, {seen}}})",
        factors?, sites?, axes?, values?, levels?
    ))
}
