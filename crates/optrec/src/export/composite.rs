//! A composite kernel as C.

use std::f64::consts::TAU;

use optrec_core::kernel::composite::{Composite, Factor};
use optrec_core::kernel::{Kernel, Profile};
use optrec_core::spec::{Component, Form, Trend};

use super::function::profile;
use super::source::{Source, fragment, number};

/// Adds `double NAME(const double *a, const double *b)`, the kernel between two sites, and returns its name.
pub fn define(source: &mut Source, composite: &Composite) -> String {
    let (Composite { frame, covariance }, mut features) = (composite, Vec::new());
    let inputs = frame.iter().enumerate().map(|(axis, &[low, high])| match covariance.warps.get(axis) {
        Some(&strength) if strength != 0.0 && high > low => {
            source.include(&[fragment!("warp")]);
            format!("warp(s[{axis}] - ({}), {}, {})", number(low), number(high - low), number(strength))
        }
        _ => format!("s[{axis}] - ({})", number(low)),
    });
    let inputs = Vec::from_iter(inputs).join(",\n        ");
    for Component { lengths, form, share: _, nu: _ } in &covariance.components {
        let scaled = |axis: usize| format!("u[{axis}] / {}", number(lengths[axis]));
        features.extend((0..lengths.len()).map(|axis| match form {
            Form::Radial { shears } if !shears.is_empty() && axis > 0 => {
                let earlier =
                    (0..axis).map(|k| format!("{} * ({})", scaled(k), number(shears[axis * (axis - 1) / 2 + k])));
                format!("{} + ({})", scaled(axis), Vec::from_iter(earlier).join(" + "))
            }
            Form::Radial { .. } | Form::Product { .. } | Form::Cycle { .. } | Form::Group => scaled(axis),
        }));
        if let Form::Cycle { axis, period, radius } = *form {
            let phase = format!("{} * (s[{axis}] - ({})) / {}", number(TAU), number(frame[axis][0]), number(period));
            features.extend(["cos", "sin"].map(|wave| format!("{} * {wave}({phase})", number(radius))));
        }
    }
    let (factors, mut terms) = (composite.factors(), Vec::new());
    for (own, component) in factors.chunk_by(|a, b| a.component == b.component).zip(&covariance.components) {
        let factors = own.iter().map(|Factor { nu, part, features, component: _ }| {
            let profile = profile(source, &Kernel::new(Profile::Matern(*nu), Vec::new(), Trend::None));
            let square = Vec::from_iter(features.clone().map(|k| format!("d[{k}]"))).join(" + ");
            format!("({} + {} * {profile}({square}))", number(1.0 - part), number(*part))
        });
        terms.push(format!("{} * {}", number(component.share), Vec::from_iter(factors).join("\n        * ")));
    }
    let (map, name, count) = (source.fresh("features"), source.fresh("composite"), features.len());
    let features =
        String::from_iter(features.iter().enumerate().map(|(k, feature)| format!("    z[{k}] = {feature};\n")));
    source.add(format_args!(
        "static void {map}(const double *s, double *z) {{
    const double u[] = {{{inputs}}};
{features}}}

static double {name}(const double *a, const double *b) {{
    double d[{count}], z[{count}];
    {map}(a, d);
    {map}(b, z);
    for (int k = 0; k < {count}; k++) d[k] = (d[k] - z[k]) * (d[k] - z[k]);
    return {};
}}",
        terms.join("\n        + ")
    ));
    name
}
