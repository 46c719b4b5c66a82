//! A model as one file of C99 that allocates nothing and needs only `math.h`. See `docs/export.md`.
//!
//! The files in `c/` are the parts that are the same for every model. The modules here add a model's numbers to those
//! that it needs. They name every field and variant of a model, so that none can be added and then missed here.

mod calibrated;
mod composite;
mod function;
mod local;
mod proved;
mod source;
mod table;

use source::{Source, commented, fragment, number};

use crate::error::refuse;
use crate::model::{Bounds, Fitted};
use crate::text::paragraphs;
use crate::{Error, Input, Model, Monitor, Result};

impl Model {
    /// The source of `PREFIX_predict`, `PREFIX_in_domain` and, if it is wanted, `PREFIX_bounds`. The bounds are those of
    /// [`Model::default_interval`], or wider.
    ///
    /// # Errors
    /// If the prefix is no C name, the model is past the limit of size, or C cannot be sure to hold its bounds.
    pub fn to_c(&self, prefix: &str, has_bounds: bool, monitor: Monitor) -> Result<String> {
        let prefix = prefix.strip_suffix('_').unwrap_or(prefix);
        let is_name = prefix.starts_with(|c: char| c.is_ascii_alphabetic())
            && prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name {
            refuse!("a prefix is a letter and then letters, digits or _, as C's names are, not {prefix:?}");
        }
        Export { model: self, prefix, has_bounds, monitor }.file()
    }
}

fn refusal(reason: &str) -> Error {
    Error::Shape(format!("this model cannot be exported: {reason}"))
}

struct Export<'a> {
    model: &'a Model,
    prefix: &'a str,
    has_bounds: bool,
    monitor: Monitor<'a>,
}

impl Export<'_> {
    fn file(&self) -> Result<String> {
        let Fitted { predictor, bounds, class: _, noise: _, space: _, least_norm: _, solve: _ } = self.model.fitted();
        let (mut source, prefix) = (Source::default(), self.prefix);
        let inside = self.inputs(&mut source)?;
        let fit = function::define(&mut source, predictor)?;
        source.add(format_args!(
            "double {prefix}_predict(const double *x) {{
    double s[DIMENSION], size = 0;
    return to_site(x, s) ? {fit}(s, &size) : NAN;
}}

int {prefix}_in_domain(const double *x) {{
    double s[DIMENSION];
    return to_site(x, s){inside};
}}"
        ));
        if self.has_bounds {
            let mut body = match bounds {
                Bounds::Proved { radius, ball } => self.proved(&mut source, ball, *radius)?,
                Bounds::Calibrated { deviation, calibration } => {
                    let free = predictor.free().map(|free| function::define(&mut source, free)).transpose()?;
                    let centre = free.map_or("value".into(), |free| format!("{free}(s, &own_size)"));
                    self.calibrated(&mut source, deviation, calibration, &centre)?
                }
            };
            if !self.model.settings().shape.is_free() {
                // The model also cuts its bounds to the range, which only narrows them.
                body += "\nends[0] = fmin(ends[0], value), ends[1] = fmax(ends[1], value);";
            }
            // Bounds that are measured from the fit carry the rounding of its value, here and in the model.
            let value =
                if body.contains("value") { format!("double value = {fit}(s, size);") } else { "(void)size;".into() };
            source.add(format_args!(
                "static void narrow(const double *s, double *ends, double *size) {{
    {value}
    {}
}}

void {prefix}_bounds(const double *x, double *lower, double *upper) {{
    double s[DIMENSION], ends[2] = {{-HUGE_VAL, HUGE_VAL}}, size = 0;
    *lower = *upper = NAN;
    if (!to_site(x, s)) return;
    narrow(s, ends, &size);
    *lower = fmax(ends[0] - 4 * DBL_EPSILON * (2 * size + fabs(ends[0])), -HUGE_VAL);
    *upper = fmin(ends[1] + 4 * DBL_EPSILON * (2 * size + fabs(ends[1])), HUGE_VAL);
}}",
                body.replace('\n', "\n    ")
            ));
        }
        Ok(self.head(source.text.contains(&self.neighbours_macro())) + &source.text)
    }

    /// The macro by which a user can trade width for stack and time.
    fn neighbours_macro(&self) -> String {
        format!("{}_NEIGHBOURS", self.prefix.to_uppercase())
    }

    /// Adds `to_site`, and returns the further conditions on inputs that lie in the domain.
    fn inputs(&self, source: &mut Source) -> Result<String> {
        let schema = self.model.samples().schema();
        let ranges = self.model.settings().domain.as_ref().map_or(Vec::new(), |domain| domain.ranges(schema));
        let (mut steps, mut inside, mut column) = (String::new(), String::new(), 0);
        for (input, axes) in schema.axes() {
            let (first, [low, high]) = (axes.start, ranges[column]);
            steps += "\n        && ";
            match input {
                Input::Number { .. } | Input::Date { .. } | Input::Clock { .. } => {
                    steps += &format!("fabs(s[{first}] = x[{column}]) <= 1e100");
                }
                Input::Category { labels, .. } => {
                    source.include(&[fragment!("label")]);
                    steps += &format!("label(x[{column}], s + {first}, {})", labels.len());
                }
                Input::Place { centre: [lon, lat], .. } => {
                    source.include(&[fragment!("place")]);
                    steps += &format!("place(x + {column}, s + {first}, {}, {})", number(*lon), number(*lat));
                    let (west, span) = (number(low - 1e-9), number(high - low + 2e-9));
                    inside += &format!("\n        && within_a_turn(x[{column}] - ({west})) <= {span}");
                    // Degrees that were taken from the data have been rounded to nine places.
                    let [south, north] = [ranges[column + 1][0] - 1e-9, ranges[column + 1][1] + 1e-9].map(number);
                    inside += &format!("\n        && x[{0}] >= {south} && x[{0}] <= {north}", column + 1);
                    column += 2;
                    continue;
                }
            }
            inside += &format!("\n        && x[{column}] >= {} && x[{column}] <= {}", number(low), number(high));
            column += 1;
        }
        source.add(format_args!(
            "/* The coordinates of the inputs. Returns 0 if one of them has no meaning. */\n\
             static int to_site(const double *x, double *s) {{\n    return 1{steps};\n}}"
        ));
        Ok(inside)
    }

    /// The comment that says how to call the functions and what they promise, and the declarations.
    fn head(&self, has_neighbours: bool) -> String {
        let (samples, prefix) = (self.model.samples(), self.prefix);
        let mut lines =
            vec![format!("{}, as fitted by optrec {}.", samples.target(), env!("CARGO_PKG_VERSION")), String::new()];
        for (column, (input, name)) in samples.schema().column_inputs().zip(samples.schema().columns()).enumerate() {
            let unit = match input {
                Input::Number { .. } => String::new(),
                Input::Date { .. } => ", in days from the start of 1970 in UTC".into(),
                Input::Clock { .. } => ", in hours".into(),
                Input::Place { .. } => ", in degrees".into(),
                Input::Category { labels, .. } => {
                    let codes = labels.iter().enumerate().map(|(code, label)| format!("{code} for {label}"));
                    format!(": {}", Vec::from_iter(codes).join(", "))
                }
            };
            lines.push(format!("x[{column}] is {name}{unit}"));
        }
        lines.push(String::new());
        lines.extend(paragraphs(&self.model.summary()).into_iter().map(|(label, words)| format!("{label}: {words}")));
        lines.push(String::new());
        lines.extend(self.has_bounds.then(|| "The bounds here may be wider than the model's.".into()));
        lines.push(
            "An input that is NaN or has no meaning gives NaN. Nothing is allocated or kept between calls.".into(),
        );
        lines.extend(has_neighbours.then(|| {
            let name = self.neighbours_macro();
            format!("Bounds from N sites take 4 N N bytes of stack. Define {name} for fewer sites and wider bounds.")
        }));
        let comment = String::from_iter(lines.iter().flat_map(|line| wrapped(&commented(line))));
        let bounds = format!("void {prefix}_bounds(const double *x, double *lower, double *upper);\n");
        format!(
            "/*\n{comment} */

#include <float.h>
#include <math.h>

#if defined(__FAST_MATH__) || DBL_MANT_DIG < 53
#error \"This code needs 64-bit IEEE arithmetic, without -ffast-math.\"
#endif

double {prefix}_predict(const double *x);
{}int {prefix}_in_domain(const double *x);

enum {{ DIMENSION = {} }};
",
            if self.has_bounds { bounds.as_str() } else { "" },
            samples.sites().dimension()
        )
    }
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
