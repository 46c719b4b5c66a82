//! A model as one file of C99 that allocates nothing and needs only `math.h`. See `docs/reference/export.md`.
//!
//! The files in `c/` are the parts that are the same for every model. The modules here add a model's numbers to those
//! that it needs. They name every field and variant of a model, so that none can be added and then missed here.

mod calibrated;
mod composite;
mod function;
mod gradient;
mod head;
mod inputs;
mod linked;
mod local;
mod names;
mod polygon;
mod proved;
mod rivals;
mod source;
mod table;
mod taylor;

use optrec_core::error::refuse;
use optrec_core::function::Function;
use optrec_core::plane::Outline;
use optrec_core::{Error, Monitor, Result};
use source::{Source, fragment};

use crate::model::{Bounds, Fitted, Model};

/// Where Clang knows that pragma.
const HAS_FLOAT_CONTROL: &str = "defined(__clang__) && ((defined(__x86_64__) && __clang_major__ >= 13) || (defined(__aarch64__) && __clang_major__ >= 16))";

impl Model {
    /// The source of `PREFIX_predict`, `PREFIX_gradient`, `PREFIX_in_domain` and, if it is wanted, `PREFIX_bounds`. The bounds are those of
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
        if self.samples().schema().period.is_some() {
            return Err(refusal("its target wraps. Fit and export its sine and cosine instead"));
        }
        Export { model: self, prefix, has_bounds, monitor }.file()
    }
}

fn refusal(reason: &str) -> Error {
    Error::Shape(format!("this model cannot be exported: {reason}"))
}

fn in_polygon() -> Error {
    refusal("its class measures distances along paths in a polygon, which takes exact tests of sides")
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
        let (mut source, prefix) = (Source::new(self.model.coded_samples().sites().dimension()), self.prefix);
        source.include(&[fragment!("arithmetic")]);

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
        self.gradient(&mut source)?;
        if self.has_bounds {
            self.bounds(&mut source, bounds, predictor, &fit)?;
        }
        let mut public =
            Vec::from(["predict", "gradient", "bounds", "in_domain"].map(|name| format!("{prefix}_{name}")));
        public.push(self.neighbours_macro());
        let (head, code) =
            (self.head(source.text.contains(&self.neighbours_macro())), names::prefixed(&source.text, prefix, &public));
        // Clang has no macros for the parts of -ffast-math, but lets a stretch of code opt out of them.
        let pragma = |setting: &str| format!("\n#if {HAS_FLOAT_CONTROL}\n#pragma float_control({setting})\n#endif\n");
        Ok([head, pragma("precise, on, push"), code, pragma("pop")].concat())
    }

    /// Adds `PREFIX_bounds`. `fit` is the name of the predictor in C.
    fn bounds(&self, source: &mut Source, bounds: &Bounds, predictor: &Function, fit: &str) -> Result<()> {
        let mut body = match bounds {
            Bounds::Proved { radius, ball } => self.proved(source, ball, *radius)?,
            Bounds::Calibrated(calibrated) => {
                let free = predictor.free().map(|free| function::define(source, free)).transpose()?;
                let centre = free.map_or("value".into(), |free| format!("{free}(s, &own_size)"));
                self.calibrated(source, calibrated, predictor, &centre)?
            }
        };
        if !self.model.settings().shape.is_free() {
            // The model also cuts its bounds to the range, which only narrows them.
            body += "\nends[0] = fmin(ends[0], value), ends[1] = fmax(ends[1], value);";
        }
        // Bounds that are measured from the fit carry the rounding of its value, here and in the model.
        let is_used = body.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == "value");
        let value = if is_used { format!("double value = {fit}(s, size);") } else { "(void)size;".into() };
        let (prefix, body) = (self.prefix, body.replace('\n', "\n    "));
        let inside = if self.outline().is_some() { " && in_polygon(x)" } else { "" };
        source.include(&[fragment!("rounding")]);
        source.add(format_args!(
            "static void narrow(const double *s, double *ends, double *size) {{
    {value}
    {body}
}}

void {prefix}_bounds(const double *x, double *lower, double *upper) {{
    double s[DIMENSION], ends[2] = {{-HUGE_VAL, HUGE_VAL}}, size = 0;
    *lower = *upper = NAN;
    if (!to_site(x, s)) return;
    if (is_ieee(){inside}) narrow(s, ends, &size);
    *lower = fmax(ends[0] - 4 * DBL_EPSILON * (2 * size + fabs(ends[0])), -HUGE_VAL);
    *upper = fmin(ends[1] + 4 * DBL_EPSILON * (2 * size + fabs(ends[1])), HUGE_VAL);
}}"
        ));
        Ok(())
    }

    fn outline(&self) -> Option<&Outline> {
        self.model.settings().domain.as_ref()?.outline()
    }

    /// The macro by which a user can trade width for stack and time.
    fn neighbours_macro(&self) -> String {
        format!("{}_NEIGHBOURS", self.prefix.to_uppercase())
    }
}
