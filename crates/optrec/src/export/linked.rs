//! The way from a latent fit back to the target, as C.

use optrec_core::Result;
use optrec_core::function::formula::{Link, Linked, Reversion};
use optrec_core::spec::{Transform, ValueRange};

use super::function;
use super::source::{Source, fragment, number};

/// The body of its function.
pub fn define(source: &mut Source, Linked { inner, link, direct, share, pivot, reversion }: &Linked) -> Result<String> {
    let (inner, mean) = (function::define(source, inner)?, mean(source, *link)?);
    let slope = match link.transform {
        Transform::None => "1",
        Transform::Sqrt => "2 * fabs(centre)",
        Transform::Log | Transform::Logit => "value",
    };
    let mut steps =
        format!("double own = 0, centre = {inner}(s, &own), value = {mean};\n*size += fabs(value) + own * {slope};\n");
    if let Some(direct) = direct {
        let (direct, share, pivot) = (function::define(source, direct)?, number(*share), number(*pivot));
        steps += &format!(
            "double share = {share} / (1 + {pivot} / value);\nvalue = (1 - share) * value + share * {direct}(s, size);\n"
        );
    }
    let value = reverted(source, reversion.as_ref(), Reversion::OF_VALUES, clamped("value", *link), |reversion| {
        reversion.mean
    })?;
    Ok(format!("{steps}return {value};"))
}

/// The expression of [`Link::clamp`].
pub fn clamped(expression: &str, link: Link) -> String {
    let within = |ValueRange(low, high)| format!("fmin(fmax({expression}, {}), {})", number(low), number(high));
    link.range.map_or(expression.into(), within)
}

/// The expression of [`Reversion::blend`], if there is one.
pub fn reverted(
    source: &mut Source,
    reversion: Option<&Reversion>,
    reach: f64,
    near: String,
    far: impl Fn(&Reversion) -> f64,
) -> Result<String> {
    let Some(reversion) = reversion else { return Ok(near) };
    let sides = source.doubles("sides", reversion.domain.sides().as_flattened())?;
    source.include(&[fragment!("reversion")]);
    Ok(format!("reverted(s, {sides}, {reach}, {near}, {})", number(far(reversion))))
}

/// [`Transform::undo`] of an expression.
pub fn undone(number: &str, transform: Transform) -> String {
    match transform {
        Transform::None => number.into(),
        Transform::Sqrt => format!("pow(fmax({number}, 0), 2)"),
        Transform::Log => format!("exp({number})"),
        Transform::Logit => format!("1 / (1 + exp(-({number})))"),
    }
}

/// [`Link::mean`] of `centre`.
fn mean(source: &mut Source, Link { transform, lifts, span, range: _ }: Link) -> Result<String> {
    let lift = format!("lift(centre, {})", source.doubles("lifts", &[&lifts[..], &span].concat())?);
    source.include(&[fragment!("lift")]);
    Ok(match transform {
        Transform::Log | Transform::Logit => undone(&format!("centre + {lift}"), transform),
        _ => format!("{} + {lift}", undone("centre", transform)),
    })
}
