//! The part of a summary that says what was read.

use std::collections::BTreeMap;
use std::ops::Range;

use optrec_core::data::{Holdout, Input, Kind, Samples, Unused};
use optrec_core::text::{Digits, counted, listed};
use serde::Serialize;

/// What a fit read from its table.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reading {
    /// The rows that were used.
    pub samples: usize,
    /// The rows that were left out for a gap.
    pub left_out: usize,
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
    /// Whether the target held durations.
    #[serde(skip)]
    is_in_hours: bool,
}

impl Reading {
    pub(super) fn of(samples: &Samples) -> Self {
        let (schema, extent) = (samples.schema(), samples.sites().extent());
        let constant = schema.axes().filter(|(_, axes)| extent[axes.clone()].iter().all(|[low, high]| low == high));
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
            samples: samples.len(),
            left_out: samples.left_out(),
            kinds,
            limits: samples.limits(),
            inputs: schema.columns(),
            input_types: schema.inputs().to_vec(),
            constant_inputs: constant.flat_map(|(input, _)| input.columns()).cloned().collect(),
            unused_columns: schema.unused().to_vec(),
            target: samples.target().into(),
            group,
            forecast,
            axes: schema.axes().map(|(_, axes)| axes).collect(),
            is_in_hours: schema.is_duration(samples.target()),
        }
    }

    pub(super) fn in_words(&self) -> String {
        let inputs = self.input_types.iter().map(|input| match input {
            Input::Number { name } => name.clone(),
            Input::Date { name, order: None } => format!("{name} (dates)"),
            Input::Date { name, order: Some(order) } => format!("{name} (dates, read as {order})"),
            Input::Clock { name } => format!("{name} (times)"),
            Input::Category { name, labels, .. } => format!("{name} ({})", counted(labels.len(), "label")),
            Input::Place { names: [lon, lat], .. } => format!("{lon}/{lat} (places on the globe)"),
        });
        let (rows, inputs) = (counted(self.samples, "row"), listed(&Vec::from_iter(inputs)));
        let unit = if self.is_in_hours { " (in hours)" } else { "" };
        let mut text = format!("{rows}, to predict {}{unit} from {inputs}.", self.target);
        let others = self.kinds.iter().map(|(kind, &count)| counted(count, kind));
        let others =
            Vec::from_iter(others.chain((self.limits > 0).then(|| counted(self.limits, "limit") + " of detection")));
        if !others.is_empty() {
            text += &format!(" They hold {}.", listed(&others));
        }
        if self.left_out > 0 {
            text += &format!(" Left out {} with a gap.", counted(self.left_out, "row"));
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

    /// The input that a coordinate belongs to.
    pub(super) fn input_of(&self, axis: usize) -> Option<&Input> {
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
                Input::Category { .. } => return None,
                Input::Place { .. } => format!("{}° of arc east to west by {}° north to south", length(0)?, length(1)?),
            })
        };
        self.input_types.iter().zip(&self.axes).filter_map(phrase).collect()
    }
}
