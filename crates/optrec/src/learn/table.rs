//! The table of which class takes which measurements, shapes and noise, and how narrow its bounds then are.

use std::fmt;

use optrec_core::data::Kind;
use optrec_core::spec::{Class, Noise, Radius, Settings};

use super::support;

/// Something that a problem can have, beside exact values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named as in the manual")]
pub enum Feature {
    Values,
    MaxNoise,
    RmsNoise,
    SdNoise,
    Means,
    Lines,
    Slopes,
    Limits,
    Range,
    Monotone,
    Convex,
}

/// What a class makes of a [`Feature`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// Its proved bounds are the narrowest that hold, up to the solver's tolerance, for as many rows as the manual says.
    Exact,
    /// They hold, but can be wider.
    Valid,
    /// Its bounds are calibrated, not proved.
    Calibrated,
    /// It is refused, for this reason.
    Refused(&'static str),
}

/// A row for each class, and a cell for each feature. It prints as Markdown.
#[derive(Debug, Clone, PartialEq)]
pub struct SupportTable(pub Vec<SupportRow>);

/// One class of a [`SupportTable`].
#[derive(Debug, Clone, PartialEq)]
pub struct SupportRow {
    /// The row's heading.
    pub title: &'static str,
    /// The spec of a class that stands for the row, and its number of inputs. A table of functions is named `FILE`.
    pub example: (&'static str, usize),
    /// What it makes of each of [`Feature::ALL`].
    pub cells: Vec<Treatment>,
}

impl Feature {
    /// All of them, each with its heading.
    pub const ALL: [(Self, &str); 11] = [
        (Self::Values, "exact values"),
        (Self::MaxNoise, "`max`"),
        (Self::RmsNoise, "`rms`"),
        (Self::SdNoise, "`sd`"),
        (Self::Means, "box means"),
        (Self::Lines, "line means"),
        (Self::Slopes, "slopes"),
        (Self::Limits, "limits"),
        (Self::Range, "range"),
        (Self::Monotone, "monotone"),
        (Self::Convex, "convex"),
    ];
}

const ROWS: [(&str, &str, usize); 18] = [
    ("`auto`", "auto", 2),
    ("`matern`, nu 0.5", "matern:nu=0.5,length=1,trend=constant", 2),
    ("`matern`, nu from 1.5", "matern:nu=2.5,length=1,trend=constant", 2),
    ("`thin-plate`, one input", "thin-plate", 1),
    ("`thin-plate`, more", "thin-plate", 2),
    ("`lipschitz`", "lipschitz", 2),
    ("`lipschitz:slopes`", "lipschitz:slopes=1/2", 2),
    ("`sobolev`, order 1, one input", "sobolev:order=1,p=3", 1),
    ("`sobolev`, order 2, one input", "sobolev:order=2,p=2", 1),
    ("`sobolev`, order 1, more", "sobolev:order=1,p=4", 2),
    ("`sobolev`, `p=inf`, order 2 to 4", "sobolev:order=2,p=inf", 2),
    ("`besov`, order above 1 + d/p", "besov:order=2,p=2,q=2", 1),
    ("`variation`", "variation", 2),
    ("`near:degree`", "near:degree=2", 2),
    ("`near:basis`", "near:basis=FILE", 1),
    ("`set`", "set:file=FILE", 1),
    ("`hull`", "hull:file=FILE", 1),
    ("a union, as its members", "lipschitz:radius=9 | thin-plate:radius=9", 1),
];

fn treatment(class: &Class, dimension: usize, feature: Feature) -> Treatment {
    use Feature::*;
    let refusal = match feature {
        Values | MaxNoise | RmsNoise | SdNoise => None,
        Means => class.lacks(Kind::Mean, dimension),
        Lines => class.lacks(Kind::Line, dimension),
        Slopes => class.lacks(Kind::Slope(0), dimension),
        Limits => support::refusal_of_limits(&Settings {
            radius: Some(Radius::Number(1.0)),
            noise: Noise::None,
            ..Settings::default()
        }),
        Range | Monotone | Convex => class.lacks_shapes(),
    };
    let is_exact = match (class, feature) {
        (Class::Union(members), _) => {
            feature != SdNoise
                && members.iter().all(|member| treatment(&member.class, dimension, feature) == Treatment::Exact)
        }
        (Class::Lipschitz { .. } | Class::Slopes(_), _) => !matches!(feature, Means | Lines),
        (_, Range | Monotone | Convex) => false,
        (Class::Matern(_) | Class::ThinPlate, Means | Lines) => class.lacks(Kind::Slope(0), dimension).is_none(),
        (Class::Matern(_) | Class::ThinPlate, _) => true,
        (_, Means | Lines | Slopes) | (Class::Besov(_), _) => false,
        (Class::Sobolev(_), _) => dimension == 1,
        (Class::Variation, _) => true,
        _ => feature != SdNoise,
    };
    match refusal {
        Some(reason) => Treatment::Refused(reason),
        None if *class == Class::Auto => Treatment::Calibrated,
        None if is_exact => Treatment::Exact,
        None => Treatment::Valid,
    }
}

/// What is supported, from the rules that a fit goes by.
pub fn support_table() -> SupportTable {
    let row = |(title, spec, dimension): (&'static str, &'static str, usize)| {
        let class = spec.parse().expect("the specs of the table are right");
        SupportRow {
            title,
            example: (spec, dimension),
            cells: Feature::ALL.map(|(feature, _)| treatment(&class, dimension, feature)).into(),
        }
    };
    SupportTable(ROWS.map(row).into())
}

impl fmt::Display for SupportTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| Class | {} |", Feature::ALL.map(|(_, heading)| heading).join(" | "))?;
        writeln!(f, "|{}", "---|".repeat(1 + Feature::ALL.len()))?;
        let mut reasons = Vec::new();
        for SupportRow { title, cells, .. } in &self.0 {
            let words = cells.iter().map(|cell| match cell {
                Treatment::Exact => "exact".into(),
                Treatment::Valid => "valid".into(),
                Treatment::Calibrated => "yes".into(),
                Treatment::Refused(reason) => {
                    let place = reasons.iter().position(|known| known == reason).unwrap_or(reasons.len());
                    reasons.extend((place == reasons.len()).then_some(*reason));
                    format!("no ({})", place + 1)
                }
            });
            writeln!(f, "| {title} | {} |", Vec::from_iter(words).join(" | "))?;
        }
        writeln!(f, "\nA class is refused because:\n")?;
        (1..).zip(reasons).try_for_each(|(number, reason)| writeln!(f, "{number}. {reason}."))
    }
}
