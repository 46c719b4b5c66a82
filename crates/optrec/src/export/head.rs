//! The start of the file, which alone holds a user's text.

use optrec_core::data::{Feature, Input};
use optrec_core::text::{listed, paragraphs};

use super::Export;

impl Export<'_> {
    /// The comment that says how to call the functions and what they promise, and the declarations.
    pub(super) fn head(&self, has_neighbours: bool) -> String {
        let (samples, prefix) = (self.model.samples(), self.prefix);
        let mut lines =
            vec![format!("{}, as fitted by optrec {}.", samples.target(), env!("CARGO_PKG_VERSION")), String::new()];
        for (column, (input, name)) in samples.schema().column_inputs().zip(samples.schema().columns()).enumerate() {
            let unit = match input {
                Input::Number { .. } if samples.schema().is_boolean(input) => ": 0 for false, 1 for true".into(),
                Input::Number { .. } => String::new(),
                Input::Date { .. } => ", in days from the start of 1970 in UTC".into(),
                Input::Clock { .. } => ", in hours".into(),
                Input::Cycle { period, .. } => format!(", which wraps at {period}"),
                Input::Place { .. } => ", in degrees".into(),
                Input::Category { labels, .. } => {
                    let codes = labels.iter().enumerate().map(|(code, label)| {
                        format!("{code} for {}", if label.is_empty() { "a blank" } else { label })
                    });
                    format!(": {}", Vec::from_iter(codes).join(", "))
                }
            };
            lines.push(format!("x[{column}] is {name}{unit}"));
        }
        lines.push(String::new());
        lines.extend(paragraphs(&self.model.summary()).into_iter().map(|(label, words)| format!("{label}: {words}")));
        lines.push(String::new());
        lines.extend(self.has_bounds.then(|| "The bounds here may be wider than the model's.".into()));
        lines.extend(self.model.counts().map(|_| {
            "Here the value and the bounds are those of the mean of one unit of exposure, or of one trial.".into()
        }));
        lines.push("The gradient is taken by differences, and is 0 for a label.".into());
        let features = self.model.features().into_iter().flat_map(|features| &features.list);
        let filled = features.filter(|own| matches!(own, Feature::Number { fill: Some(_), .. }));
        let filled = Vec::from_iter(filled.map(|own| samples.inputs()[own.axis()].clone()));
        lines.push(match &filled[..] {
            [] => "An input that is NaN or has no meaning gives NaN.".into(),
            _ => format!(
                "NaN stands for a gap in {}. Any other input that is NaN or has no meaning gives NaN.",
                listed(&filled)
            ),
        });
        lines.push("Nothing is allocated or kept between calls.".into());
        lines.extend(has_neighbours.then(|| {
            let name = self.neighbours_macro();
            format!("Bounds from N sites take 4 N N bytes of stack. Define {name} for fewer sites and wider bounds.")
        }));
        let comment = String::from_iter(lines.iter().flat_map(|line| wrapped(&commented(line))));
        let bounds =
            format!("void {prefix}_bounds(const double * /* x */, double * /* lower */, double * /* upper */);\n");
        format!(
            "/*\n{comment} */

#include <float.h>
#include <math.h>

double {prefix}_predict(const double * /* x */);
void {prefix}_gradient(const double * /* x */, double * /* slopes */);
{}int {prefix}_in_domain(const double * /* x */);
",
            if self.has_bounds { bounds.as_str() } else { "" },
        )
    }
}

/// A user's text for a comment, which it can then neither end nor disguise.
fn commented(text: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || c == ' ' || (c.is_ascii_punctuation() && !"*?\\".contains(c));
    text.chars().map(|c| if is_safe(c) { c.into() } else { c.escape_unicode().to_string() }).collect()
}

/// The lines of a comment that hold this text.
fn wrapped(text: &str) -> Vec<String> {
    let mut lines = vec![String::from(" *")];
    for word in text.split_whitespace() {
        lines.extend(
            lines.last().is_some_and(|line| line.len() > 4 && line.len() + word.len() > 116).then(|| " *  ".into()),
        );
        lines.last_mut().into_iter().for_each(|line| line.extend([" ", word]));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}
