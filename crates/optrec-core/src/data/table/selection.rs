//! Which columns play which part, and the samples that they make.

use std::collections::{BTreeMap, BTreeSet};

use super::choose::{Choice, is_identifier, is_unnamed};
use super::labels::MOST_ONE_HOT;
use super::marks::least_penalty;
use super::schema::{is_period, places};
use super::{Cells, Frame, Input, Names, Schema, Unused, far_end, find_column, place};
use crate::data::{Array, Column, MOST_COLUMNS, Samples};
use crate::error::refuse;
use crate::text::{listed, quoted};
use crate::{Error, Result};

/// A round target that lies this many times further out than the rest is a failed run. A cap lies far nearer.
const PENALTY: f64 = 1e5;

/// Which columns play which part, by name.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Selection {
    /// The columns to predict; by default the last one that has no other part and is no identifier.
    pub targets: Vec<String>,
    /// The columns to predict them from; by default all that have no other part, less identifiers and empty ones.
    pub inputs: Option<Vec<String>>,
    /// The column of noise levels, if there is one.
    pub levels: Option<String>,
    /// The column of each count's exposure, or of its number of trials.
    pub exposure: Option<String>,
    /// The columns of longitude and latitude, which make one input.
    pub lonlat: Option<[String; 2]>,
    /// Inputs whose cells are labels, even if they look like numbers or never repeat.
    pub categories: Vec<String>,
    /// Inputs and targets that wrap, each with its period.
    pub periodic: Vec<(String, f64)>,
    /// The columns whose cells together name each row's group, to choose and calibrate for new groups.
    pub group: Vec<String>,
    /// The column of times, to choose and calibrate for later ones.
    pub forecast: Option<String>,
    /// Splits of the rows to choose and calibrate by instead, as in [`Holdout::Splits`](crate::data::Holdout::Splits).
    pub splits: Vec<Array>,
}

/// A [`Selection`] by the places of the columns.
#[derive(Debug, Clone, PartialEq)]
pub struct Parts {
    /// The columns to predict.
    pub targets: Vec<usize>,
    /// The columns that may become inputs.
    pub inputs: Vec<usize>,
    /// The column of noise levels or of exposures.
    pub levels: Option<usize>,
    /// Those of the inputs that are longitude and latitude.
    pub lonlat: Vec<usize>,
    /// Those of the inputs that were named as categories.
    pub categories: Vec<usize>,
    /// Those of the inputs and targets that wrap, each with its period.
    pub periodic: BTreeMap<usize, f64>,
    /// The column of kinds, and then those of the far ends. They are read as text.
    pub kinds: Vec<usize>,
    /// The columns that name the groups.
    pub group: Vec<usize>,
    /// The column of times of a forecast.
    pub forecast: Option<usize>,
}

impl Selection {
    /// Finds each part among these columns. `kind` is the column of kinds, if there is one.
    ///
    /// # Errors
    /// If a column is missing or has two parts, or if there is no input or no target.
    #[doc(hidden)]
    pub fn parts(&self, columns: &[String], kind: Option<&str>) -> Result<Parts> {
        let index = Names::new(columns.to_vec());
        let find = |names: &[String]| names.iter().map(|name| index.find(name)).collect::<Result<Vec<_>>>();
        if self.levels.is_some() && self.exposure.is_some() {
            refuse!("an exposure says how noisy each count is, so it takes no column of noise levels");
        }
        let levels = self.levels.clone().or(self.exposure.clone());
        let (mut targets, levels) = (find(&self.targets)?, find(levels.as_slice())?.pop());
        let (lonlat, categories) = (find(self.lonlat.as_slice().as_flattened())?, find(&self.categories)?);
        let (typed, stated) = ([&lonlat[..], &categories].concat(), self.inputs.as_deref().map(find).transpose()?);
        let kinds = kind.map_or(Ok(Vec::new()), |kind| kind_columns(&index, kind))?;
        let mut taken = BTreeSet::new();
        for named in [stated.as_deref().unwrap_or_default(), &typed] {
            let mut seen = BTreeSet::new();
            if let Some(&twice) =
                named.iter().chain(&targets).chain(&levels).chain(&kinds).find(|&&column| !seen.insert(column))
            {
                refuse!(
                    "the column {:?} is named twice among the targets, the inputs, the noise and the kinds",
                    columns[twice]
                );
            }
            taken.extend(seen);
        }
        let (group, forecast) = (find(&self.group)?, find(self.forecast.as_slice())?.pop());
        if [!group.is_empty(), forecast.is_some(), !self.splits.is_empty()].into_iter().filter(|&is| is).count() > 1 {
            refuse!("rows are left out by groups, by a forecast or by listed splits, but by only one of them");
        }
        if let Some(&twice) = group.iter().chain(&forecast).find(|column| targets.contains(column)) {
            refuse!("the column {:?} is a target, so it cannot tell which rows are left out", columns[twice]);
        }
        taken.extend(group.iter().chain(&forecast));
        if targets.is_empty() {
            let free = (0..columns.len()).rev().filter(|column| !taken.contains(column));
            let is_amount = |&column: &usize| !is_unnamed(&columns[column]) && !is_identifier(&columns[column]);
            targets.extend(free.clone().find(is_amount).or(free.clone().next()));
        }
        let others = (0..columns.len())
            .filter(|&column| !targets.contains(&column) && levels != Some(column) && !kinds.contains(&column));
        let mut inputs = stated.unwrap_or_else(|| others.collect());
        inputs.extend(Vec::from_iter(typed.into_iter().filter(|column| !inputs.contains(column))));
        if targets.is_empty() || inputs.is_empty() {
            let columns = quoted(columns);
            return Err(Error::Shape(format!("a fit needs an input and a target, but the columns are only {columns}")));
        }
        if inputs.len() > MOST_COLUMNS {
            let remedy = "choose fewer with --inputs";
            return Err(Error::TooLarge { what: "inputs", count: inputs.len(), limit: MOST_COLUMNS, remedy });
        }
        // A query finds its columns by name, so each name must be that of one column.
        inputs.iter().chain(&targets).try_for_each(|&column| index.find(&columns[column]).map(drop))?;
        let mut periodic = BTreeMap::new();
        for (name, period) in &self.periodic {
            let column = index.find(name)?;
            if !is_period(*period) {
                refuse!("the period of {name:?} must be a positive number, not {period}");
            }
            let is_plain = !lonlat.contains(&column) && !categories.contains(&column);
            if !(targets.contains(&column) || inputs.contains(&column) && is_plain)
                || periodic.insert(column, *period).is_some()
            {
                refuse!(
                    "{name:?} cannot wrap: only a target or an input of numbers or times takes a period, and only one"
                );
            }
        }
        Ok(Parts { targets, inputs, levels, lonlat, categories, periodic, kinds, group, forecast })
    }
}

/// The column of kinds, and then those of the far ends.
fn kind_columns(columns: &Names, kind: &str) -> Result<Vec<usize>> {
    let far_ends = columns.iter().filter_map(|name| columns.get(&far_end(name.trim())));
    Ok([columns.find(kind)?].into_iter().chain(far_ends).collect())
}

impl Frame {
    /// The samples of each target. A gap in one target leaves the row out for that target only.
    ///
    /// # Errors
    /// If a column is missing or has two parts, a cell does not suit its column, or as [`Samples::named`].
    pub fn samples(&self, selection: &Selection) -> Result<Vec<Samples>> {
        let parts = selection.parts(self.names(), self.notation.kind.as_deref())?;
        let measured = |column: usize| self.measured(column).map(|values| Column::new(&self.names()[column], values));
        parts.targets.iter().try_for_each(|&target| self.check_target(target))?;
        let (mut schema, levels) =
            (self.schema(&parts, selection.inputs.is_some())?, parts.levels.map(measured).transpose()?);
        let timed = parts.targets.iter().chain(&parts.levels).filter(|&&column| self.holds_times(column));
        schema.durations.extend(timed.map(|&column| self.names()[column].clone()));
        schema.layout = self.layout_for(&schema, &parts);
        let (sites, holdout) = (schema.sites(self)?, self.holdout(&parts, &selection.splits)?);
        let optional = self.optional(&schema, &parts, selection.inputs.is_some())?;
        let of_target = |&target: &usize| {
            let (plain, [at_most, at_least]) = self.without_limits(target);
            let (period, values) = (parts.periodic.get(&target).copied(), plain.measured(target)?);
            if period.is_some() && !(at_most.is_empty() && at_least.is_empty() && sites.are_points()) {
                refuse!("a target that wraps takes plain values: no limits of detection, means or slopes");
            }
            let penalty = least_penalty(values.iter().copied(), PENALTY).filter(|_| !self.has_settled_marks());
            let values = match penalty {
                Some(least) => values.iter().map(|&own| if own < least { own } else { f64::NAN }).collect(),
                None => values,
            };
            let target = Column::new(&self.names()[target], values);
            let is_measured = |row: usize| levels.iter().chain([&target]).all(|column| !column.values[row].is_nan());
            let own = self.narrowed(&schema, is_measured)?;
            let sites = if own == schema { sites.clone() } else { own.sites(self)? };
            let exposure = levels.as_ref().filter(|_| selection.exposure.is_some());
            let (target, levels) = match exposure {
                Some(exposure) => target.per_unit_of(exposure).map(|[rates, levels]| (rates, Some(levels)))?,
                None => (target, levels.clone()),
            };
            let own = Schema { penalty, period, exposure: exposure.map(|column| column.name.clone()), ..own };
            let samples = Samples::typed(own, sites, target, levels)?.censored(&at_most, &at_least);
            let samples = Samples { optional: optional.clone(), ..samples };
            if let Some(holdout) = &holdout { samples.judged_on(holdout) } else { Ok(samples) }
        };
        parts.targets.iter().map(of_target).collect()
    }

    /// The schema that these inputs would have beside a target, for a table that has none yet.
    #[doc(hidden)]
    pub fn schema_of_inputs(&self, selection: &Selection) -> Result<Schema> {
        let mut names = self.names().to_vec();
        let mut named =
            selection.inputs.iter().flatten().chain(selection.lonlat.iter().flatten()).chain(&selection.categories);
        named.try_for_each(|name| find_column(&names, name).map(drop))?;
        // A name longer than any other is that of no column.
        let target = "target".repeat(1 + names.iter().map(String::len).max().unwrap_or(0));
        names.push(target.clone());
        let parts = Selection { targets: vec![target], levels: None, exposure: None, ..selection.clone() }
            .parts(&names, None)?;
        let schema = self.schema(&parts, selection.inputs.is_some())?;
        schema.strict(&self.optional(&schema, &parts, selection.inputs.is_some())?, |_, _| true)
    }

    /// The categories that only the default can use, unless they were asked for.
    fn optional(&self, schema: &Schema, parts: &Parts, is_stated: bool) -> Result<Vec<Unused>> {
        let mut optional = Vec::new();
        for input in schema.inputs.iter().filter(|_| !is_stated) {
            let Input::Category { name, labels, .. } = input else { continue };
            let column = self.names.find(name)?;
            let reason = match labels.iter().filter(|label| !label.is_empty()).count() {
                _ if parts.categories.contains(&column) || matches!(self.cells(column), Cells::Labels(_)) => continue,
                _ if 2 * self.labels(column, &self.notation).flatten().count() < self.rows() => "mostly empty",
                count if count > MOST_ONE_HOT => "too many labels for a stated class",
                _ if self.holds_identifiers(column) => "an identifier",
                _ => continue,
            };
            optional.push(Unused { name: name.clone(), reason: reason.into() });
        }
        Ok(optional)
    }

    fn check_target(&self, column: usize) -> Result<()> {
        let row = match self.cells(column) {
            Cells::Numbers(_) => None,
            _ if self.holds_booleans(column) || self.holds_times(column) => None,
            _ if self.notation.are_numbers(self.texts(column)) => None,
            _ => (0..self.rows()).find(|&row| !self.notation.is_gap(&self.text(column, row))),
        };
        let reason = "is not a number, as a target must be: choose another with --target, or name a gap with --missing";
        row.map_or(Ok(()), |row| Err(self.fault(column, row, reason)))
    }

    /// What a column would be as an input. One that the user asked for in any way is never excluded.
    fn choose_among(&self, parts: &Parts, column: usize, is_stated: bool) -> Result<Choice> {
        let is_category = parts.categories.contains(&column);
        let far = self.names.get(&far_end(self.names()[column].trim()));
        let is_asked_for = is_stated || is_category || far.is_some_and(|far| parts.kinds.contains(&far));
        if !is_asked_for && self.holds_notes(column) {
            return Ok(Choice { exclusion: Some("notes beside the table"), ..self.choose(column, true)? });
        }
        let Choice { input, exclusion } = match self.choose(column, is_category)? {
            Choice { input: Input::Number { .. }, exclusion: None }
                if !is_asked_for
                    && parts.inputs.len() > 1
                    && parts.forecast != Some(column)
                    && self.holds_identifiers(column) =>
            {
                self.choose(column, true)?
            }
            choice => choice,
        };
        let exclusion = self.names_groups(parts, column, &input).then_some("it names the groups").or(exclusion);
        Ok(Choice { input, exclusion: exclusion.filter(|_| !is_asked_for) })
    }

    /// A choice for each column that may become an input, but one for the two of a place.
    fn choices(&self, parts: &Parts, is_stated: bool) -> Result<Vec<Choice>> {
        let mut choices = Vec::new();
        for &column in &parts.inputs {
            match parts.lonlat[..] {
                [lon, lat] if column == lon => {
                    let names = [lon, lat].map(|column| self.names()[column].clone());
                    let centre = place::centre(places(self, &names, &self.notation)?.into_iter());
                    choices.push(Choice { input: Input::Place { names, centre }, exclusion: None });
                }
                [_, lat] if column == lat => {}
                _ if parts.periodic.contains_key(&column) => {
                    self.measured(column)?;
                    let input = Input::Cycle { name: self.names()[column].clone(), period: parts.periodic[&column] };
                    choices.push(Choice { input, exclusion: None });
                }
                _ => choices.push(self.choose_among(parts, column, is_stated)?),
            }
        }
        // A column that numbers the rows is the input of a series that has no other.
        if choices.iter().all(|choice| choice.exclusion.is_some())
            && let Some(count) = choices.iter_mut().find(|choice| matches!(choice.input, Input::Number { .. }))
            && parts.group.is_empty()
        {
            count.exclusion = None;
        }
        Ok(choices)
    }

    fn schema(&self, parts: &Parts, is_stated: bool) -> Result<Schema> {
        let kind = parts.kinds.first().map(|&column| self.names()[column].clone());
        let mut schema = Schema { missing: self.notation.missing.clone(), kind, ..Schema::of_numbers(&[]) };
        for Choice { input, exclusion } in self.choices(parts, is_stated)? {
            match exclusion {
                Some(reason) => schema.unused.push(Unused { name: input.columns()[0].clone(), reason: reason.into() }),
                None => schema.inputs.push(input),
            }
        }
        for input in &schema.inputs {
            let column = self.names.find(&input.columns()[0])?;
            match input {
                Input::Number { name } if self.holds_booleans(column) => schema.booleans.push(name.clone()),
                Input::Clock { name } if self.holds_durations(column) => schema.durations.push(name.clone()),
                _ => {}
            }
        }
        schema.check_size(MOST_COLUMNS).map(|()| schema)
    }

    /// The schema with only the labels of the rows that are used. A fit knows nothing of the others.
    fn narrowed(&self, schema: &Schema, is_used: impl Fn(usize) -> bool) -> Result<Schema> {
        let mut schema = schema.clone();
        for input in &mut schema.inputs {
            if let Input::Category { name, labels, unmeasured } = input {
                let codes = self.codes(self.names.find(name)?, labels, &[], &self.notation)?.into_iter().enumerate();
                let met = BTreeSet::from_iter(
                    codes.filter(|&(row, code)| is_used(row) && !code.is_nan()).map(|own| own.1 as usize),
                );
                let met = BTreeSet::from_iter(met.into_iter().map(|code| labels[code].clone()));
                (*labels, *unmeasured) = std::mem::take(labels).into_iter().partition(|label| met.contains(label));
                unmeasured.retain(|label| !label.is_empty());
            }
        }
        Ok(schema)
    }
}

impl Schema {
    fn check_size(&self, limit: usize) -> Result<()> {
        let unused = Vec::from_iter(self.unused.iter().map(|u| format!("{:?} ({})", u.name, u.reason)));
        match self.dimension() {
            0 => Err(Error::Shape(format!("no input is left without {}: name one with --inputs", listed(&unused)))),
            count => Error::check_limit("inputs and labels", count, limit, "choose fewer with --inputs"),
        }
    }

    /// The schema for a stated class: without some inputs, with no blank label, and with only the labels that `is_measured`
    /// accepts, given the place of their input and their own.
    pub(crate) fn strict(&self, optional: &[Unused], is_measured: impl Fn(usize, usize) -> bool) -> Result<Self> {
        let mut schema = Self { inputs: Vec::new(), unused: [&self.unused, optional].concat(), ..self.clone() };
        schema.layout = self.layout.clone().or_else(|| (!optional.is_empty()).then(|| self.layout()));
        for (place, input) in self.inputs.iter().enumerate() {
            let mut input = input.clone();
            if let Input::Category { name, labels, unmeasured } = &mut input {
                if optional.iter().any(|unused| unused.name == *name) {
                    continue;
                }
                for (code, label) in
                    std::mem::take(labels).into_iter().enumerate().filter(|(_, label)| !label.is_empty())
                {
                    if is_measured(place, code) { &mut *labels } else { &mut *unmeasured }.push(label);
                }
                unmeasured.sort();
                if labels.len() > MOST_ONE_HOT {
                    return Err(Error::Shape(format!(
                        "the category {name:?} has {} labels, more than the limit of {MOST_ONE_HOT} for a stated class: \
                         merge some, leave it out, or state no class",
                        labels.len()
                    )));
                }
            }
            schema.inputs.push(input);
        }
        schema.check_size(crate::data::MOST_INPUTS).map(|()| schema)
    }
}
