//! The part of a summary that says what was read.

use std::collections::BTreeMap;
use std::ops::Range;

use optrec_core::data::{Feature, Features, Holdout, Input, Kind, Samples, Unused, is_identifier};
use optrec_core::text::{Digits, counted, listed};
use serde::Serialize;

/// The inputs that are named in words, unless they need a remark.
const MOST_NAMED: usize = 40;

/// What a fit read from its table.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reading {
    /// That of the target, if it wraps.
    pub period: Option<f64>,
    /// The rows that were used.
    pub samples: usize,
    /// The rows that were left out for a gap.
    pub left_out: usize,
    /// The least of the round values that were taken for failed runs, and left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub penalty: Option<f64>,
    /// How many rows measure each of `slope`, `mean`, `line` and `sum`, where any do. The others are values.
    pub kinds: BTreeMap<&'static str, usize>,
    /// How many rows give only a limit, such as `<50`.
    pub limits: usize,
    /// The names of the input columns.
    pub inputs: Vec<String>,
    /// What each input was read as.
    pub input_types: Vec<Input>,
    /// The inputs that have one value in every row.
    pub constant_inputs: Vec<String>,
    /// For each input that has gaps in the rows that were used, how many.
    pub gaps: BTreeMap<String, usize>,
    /// The inputs that the default found to show no effect, and so ignores.
    pub ignored_inputs: Vec<String>,
    /// The columns that were left out unasked.
    pub unused_columns: Vec<Unused>,
    /// The name of the target.
    pub target: String,
    /// The columns that name the groups which are left out whole.
    pub group: Vec<String>,
    /// The column whose later rows are left out.
    pub forecast: Option<String>,
    /// The coordinates of each input.
    #[serde(skip)]
    axes: Vec<Range<usize>>,
    /// The coordinate that each feature reads, if the fit is to features.
    #[serde(skip)]
    features: Option<Vec<usize>>,
    /// Whether the target held durations.
    #[serde(skip)]
    is_in_hours: bool,
}

impl Reading {
    pub(super) fn of(samples: &Samples, features: Option<&Features>) -> Self {
        let features = features.map(|features| Vec::from_iter(features.list.iter().map(Feature::axis)));
        let (schema, extent) = (samples.schema(), samples.sites().extent());
        let constant = schema.axes().filter(|(_, axes)| extent[axes.clone()].iter().all(|[low, high]| low == high));
        let is_ignored =
            |axes: &Range<usize>| features.as_ref().is_some_and(|read| !read.iter().any(|axis| axes.contains(axis)));
        let ignored = schema.axes().filter(|(_, axes)| is_ignored(axes)).flat_map(|(input, _)| input.columns());
        let gaps = schema.axes().filter_map(|(input, axes)| {
            let count: f64 = samples.gaps.iter().find(|own| own.axis == axes.start)?.marks.iter().sum();
            Some((input.columns().join("/"), count as usize))
        });
        let mut kinds = BTreeMap::new();
        for row in (0..samples.len()).take_while(|_| !samples.sites().are_points()) {
            let name = match samples.sites().kind(row) {
                Some(Kind::Value) => continue,
                Some(Kind::Slope(_)) => "slope",
                Some(Kind::Mean) => "mean",
                Some(Kind::Line) => "line",
                None => "sum",
            };
            *kinds.entry(name).or_insert(0) += 1;
        }
        let (group, forecast) = match samples.holdout() {
            Some(Holdout::Groups { columns, .. }) => (columns.clone(), None),
            Some(Holdout::Forecast { column, .. }) => (Vec::new(), Some(column.clone())),
            _ => (Vec::new(), None),
        };
        Self {
            period: schema.period,
            penalty: schema.penalty,
            samples: samples.len(),
            left_out: samples.left_out(),
            kinds,
            limits: samples.limits(),
            inputs: schema.columns(),
            input_types: schema.inputs().to_vec(),
            constant_inputs: constant.flat_map(|(input, _)| input.columns()).cloned().collect(),
            gaps: gaps.collect(),
            ignored_inputs: ignored.cloned().collect(),
            unused_columns: schema.unused().to_vec(),
            target: samples.target().into(),
            group,
            forecast,
            axes: schema.axes().map(|(_, axes)| axes).collect(),
            is_in_hours: schema.is_duration(samples.target()),
            features,
        }
    }

    pub(super) fn in_words(&self) -> String {
        let inputs = self.input_types.iter().map(|input| match input {
            Input::Number { name } if is_identifier(name) => {
                format!("{name} (as an amount; --categories makes labels of it)")
            }
            Input::Number { name } => name.clone(),
            Input::Date { name, order: None } => format!("{name} (dates)"),
            Input::Date { name, order: Some(order) } => format!("{name} (dates, read as {order})"),
            Input::Clock { name } => format!("{name} (times)"),
            Input::Cycle { name, period } => format!("{name} (wrapping at {period})"),
            Input::Category { name, labels, .. } => {
                let blank = if labels[0].is_empty() { ", one of them blank" } else { "" };
                format!("{name} ({}{blank})", counted(labels.len(), "label"))
            }
            Input::Place { names: [lon, lat], .. } => format!("{lon}/{lat} (places on the globe)"),
        });
        // Plain numbers are the first to go unnamed.
        let (mut inputs, mut spare) = (Vec::from_iter(inputs), self.input_types.len().saturating_sub(MOST_NAMED));
        let mut is_plain =
            Vec::from_iter(inputs.iter().zip(&self.input_types).map(|(own, input)| *own == input.columns()[0]));
        is_plain.iter_mut().rev().filter(|is| **is).for_each(|is| (*is, spare) = (spare > 0, spare.saturating_sub(1)));
        let mut is_unnamed = is_plain.iter();
        inputs.retain(|_| is_unnamed.next() == Some(&false));
        let more = self.input_types.len() - inputs.len();
        inputs.extend((more > 0).then(|| counted(more, "more number")));
        let (rows, inputs) = (counted(self.samples, "row"), listed(&inputs));
        let unit = if self.is_in_hours { " (in hours)" } else { "" };
        let mut text = format!("{rows}, to predict {}{unit} from {inputs}.", self.target);
        let others = self.kinds.iter().map(|(kind, &count)| counted(count, kind));
        let others =
            Vec::from_iter(others.chain((self.limits > 0).then(|| counted(self.limits, "limit") + " of detection")));
        if !others.is_empty() {
            text += &format!(" They hold {}.", listed(&others));
        }
        if !self.gaps.is_empty() {
            let each =
                Vec::from_iter(self.gaps.iter().map(|(name, &count)| format!("{name} ({})", counted(count, "row"))));
            text += &format!(" There are gaps in {}.", listed(&each));
        }
        if self.left_out > 0 {
            let failed = self.penalty.map(|own| format!(", or with {own:e} or more, which is taken for a failed run"));
            text += &format!(" Left out {} with a gap{}.", counted(self.left_out, "row"), failed.unwrap_or_default());
        }
        if !self.unused_columns.is_empty() {
            let unused = self.unused_columns.iter().map(|Unused { name, reason }| format!("{name} ({reason})"));
            let noun = if self.unused_columns.len() == 1 { "column" } else { "columns" };
            text += &format!(" Left out the {noun} {}.", listed(&Vec::from_iter(unused)));
        }
        if !self.constant_inputs.is_empty() && self.samples > 1 {
            text +=
                &format!(" The data show nothing of the effect of {}: it never varies.", listed(&self.constant_inputs));
        }
        text
    }

    /// The input that a coordinate of the fit belongs to.
    pub(super) fn input_of(&self, axis: usize) -> Option<&Input> {
        let axis = self.features.as_ref().map_or(Some(axis), |features| features.get(axis).copied())?;
        self.input_types.get(self.axes.iter().position(|axes| axes.contains(&axis))?)
    }

    /// A phrase for the length of each input that varies, given a length for each coordinate. Labels have no distances.
    pub(super) fn lengths_in_words(&self, lengths: &[f64]) -> Vec<String> {
        let phrase = |(input, axes): (&Input, &Range<usize>)| {
            let length = |axis: usize| lengths.get(axes.start + axis).map(|&length| Digits::near(length));
            Some(match input {
                _ if self.constant_inputs.contains(&input.columns()[0]) => return None,
                Input::Number { name } => format!("{} in {name}", length(0)?),
                Input::Date { name, .. } => format!("{} days in {name}", length(0)?),
                Input::Clock { name } => format!("{} hours in {name}", length(0)?),
                Input::Cycle { name, .. } => format!("{} by {} round {name}", length(0)?, length(1)?),
                Input::Category { .. } => return None,
                Input::Place { .. } => format!("{}° of arc east to west by {}° north to south", length(0)?, length(1)?),
            })
        };
        self.input_types.iter().zip(&self.axes).filter_map(phrase).collect()
    }
}
