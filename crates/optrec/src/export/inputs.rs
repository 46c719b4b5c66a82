//! From a caller's numbers to the coordinates of the fit, as C.

use optrec_core::Result;
use optrec_core::data::{Feature, Features, Input, TAIL, label_axes};

use super::Export;
use super::source::{Source, fragment, number};

impl Export<'_> {
    /// Adds `to_site`, and returns the further conditions on inputs that lie in the domain.
    pub(super) fn inputs(&self, source: &mut Source) -> Result<String> {
        let schema = self.model.samples().schema();
        let ranges = self.model.settings().domain.as_ref().map_or(Vec::new(), |domain| domain.ranges(schema));
        let (mut steps, mut inside, mut column) = (String::new(), String::new(), 0);
        // The caller's column for each axis.
        let mut columns = Vec::new();
        for (input, axes) in schema.axes() {
            columns.extend(axes.clone().map(|_| column));
            let (first, [low, high]) = (axes.start, ranges[column]);
            steps += "\n        && ";
            if self.model.features().is_some() {
                let gaps = Vec::from_iter((0..input.columns().len()).map(|own| format!("isnan(x[{}])", column + own)));
                steps += &format!("({} || ", gaps.join(" || "));
            }
            let end = if self.model.features().is_some() { ")" } else { "" };
            match input {
                Input::Number { .. } | Input::Date { .. } | Input::Clock { .. } => {
                    steps += &format!("fabs(s[{first}] = x[{column}]) <= 1e100{end}");
                }
                Input::Category { labels, .. } => {
                    source.include(&[fragment!("label")]);
                    steps += &format!(
                        "label(x[{column}], s + {first}, {}, {}){end}",
                        labels.len(),
                        label_axes(labels.len())
                    );
                }
                Input::Cycle { period, .. } => {
                    source.include(&[fragment!("cycle")]);
                    steps += &format!("cycle(x[{column}], s + {first}, {}){end}", number(*period));
                    let (start, span) = (number(low), number(high - low));
                    inside += &format!(
                        "\n        && within_a_period(x[{column}] - ({start}), {}) <= {span}",
                        number(*period)
                    );
                    column += 1;
                    continue;
                }
                Input::Place { centre: [lon, lat], .. } => {
                    source.include(&[fragment!("place")]);
                    steps += &format!("place(x + {column}, s + {first}, {}, {}){end}", number(*lon), number(*lat));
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
        if let Some(domain) = self.model.settings().domain.as_ref().filter(|_| self.outline().is_some()) {
            super::polygon::define(source, domain)?;
            inside += "\n        && in_polygon(x)";
        }
        let (comment, head) = (
            "/* The coordinates of the inputs. Returns 0 if one of them has no meaning. */",
            "(const double *x, double *s) {",
        );
        let Some(features) = self.model.features() else {
            source.add(format_args!("{comment}\nstatic int to_site{head}\n    return 1{steps};\n}}"));
            return Ok(inside);
        };
        let (dimension, coded) = (schema.dimension(), coded(source, features, &columns)?);
        source.add(format_args!(
            "{comment}
static int to_coordinates{head}
    for (int k = 0; k < {dimension}; k++) s[k] = NAN;
    return 1{steps};
}}

/* The features of the inputs. Returns 0 if one of them is missing. */
static int to_site{head}
    double site[{dimension}];
    if (!to_coordinates(x, site)) return 0;{coded}
    return 1;
}}"
        ));
        Ok(inside)
    }
}

/// The statements that set each feature from the coordinates, and return 0 if one is missing.
fn coded(source: &mut Source, features: &Features, columns: &[usize]) -> Result<String> {
    let mut steps = String::new();
    for (place, feature) in features.list.iter().enumerate() {
        let value = match feature {
            Feature::Number { axis, fill, core } => {
                let filled = fill.map_or(String::new(), |fill| format!("isnan(site[{axis}]) ? {} : ", number(fill)));
                match *core {
                    Some([low, high]) => {
                        let [low, high, unit] = [low, high, TAIL * (high - low)].map(number);
                        source.include(&[fragment!("tail")]);
                        format!("drawn_in({filled}site[{axis}], {low}, {high}, {unit})")
                    }
                    None => format!("{filled}site[{axis}]"),
                }
            }
            Feature::Barrier { facets, projection } => {
                super::polygon::facets(source, facets, &super::polygon::point(*projection))?
            }
            Feature::Gap { axis } => format!("isnan(site[{axis}]) ? 1 : 0"),
            Feature::Label { axis, table } => {
                format!("isnan(site[{axis}]) ? NAN : {}[(long)x[{}]]", source.doubles("labels", table)?, columns[*axis])
            }
        };
        steps += &format!("\n    s[{place}] = {value};");
    }
    Ok(steps + "\n    for (int k = 0; k < DIMENSION; k++)\n        if (isnan(s[k])) return 0;")
}
