//! Which columns play which part, and the samples that they make.

use std::collections::BTreeSet;

use super::choose::{Choice, check_labels, is_unnamed};
use super::schema::places;
use super::{Cells, Frame, Input, Schema, Unused, far_end, find_column, place};
use crate::data::{Array, Column, MOST_INPUTS, Samples};
use crate::error::refuse;
use crate::text::{listed, quoted};
use crate::{Error, Result};

/// Which columns play which part, by name.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Selection {
    /// The columns to predict; by default the last one that has no other part.
    pub targets: Vec<String>,
    /// The columns to predict them from; by default all that have no other part, less identifiers and empty ones.
    pub inputs: Option<Vec<String>>,
    /// The column of noise levels, if there is one.
    pub levels: Option<String>,
    /// The columns of longitude and latitude, which make one input.
    pub lonlat: Option<[String; 2]>,
    /// Inputs whose cells are labels, even if they look like numbers or never repeat.
    pub categories: Vec<String>,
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
    /// The column of noise levels.
    pub levels: Option<usize>,
    /// Those of the inputs that are longitude and latitude.
    pub lonlat: Vec<usize>,
    /// Those of the inputs that were named as categories.
    pub categories: Vec<usize>,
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
        let find = |names: &[String]| names.iter().map(|name| find_column(columns, name)).collect::<Result<Vec<_>>>();
        let (mut targets, levels) = (find(&self.targets)?, find(self.levels.as_slice())?.pop());
        let (lonlat, categories) = (find(self.lonlat.as_slice().as_flattened())?, find(&self.categories)?);
        let (typed, stated) = ([&lonlat[..], &categories].concat(), self.inputs.as_deref().map(find).transpose()?);
        let kinds = kind.map_or(Ok(Vec::new()), |kind| kind_columns(columns, kind))?;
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
            targets.extend(free.clone().find(|&column| !is_unnamed(&columns[column])).or(free.clone().next()));
        }
        let others = (0..columns.len())
            .filter(|&column| !targets.contains(&column) && levels != Some(column) && !kinds.contains(&column));
        let mut inputs = stated.unwrap_or_else(|| others.collect());
        inputs.extend(Vec::from_iter(typed.into_iter().filter(|column| !inputs.contains(column))));
        if targets.is_empty() || inputs.is_empty() {
            let columns = quoted(columns);
            return Err(Error::Shape(format!("a fit needs an input and a target, but the columns are only {columns}")));
        }
        if inputs.len() > 2 * MOST_INPUTS {
            let remedy = "choose fewer with --inputs";
            return Err(Error::TooLarge { what: "inputs", count: inputs.len(), limit: MOST_INPUTS, remedy });
        }
        // A query finds its columns by name, so each name must be that of one column.
        inputs.iter().chain(&targets).try_for_each(|&column| find_column(columns, &columns[column]).map(drop))?;
        Ok(Parts { targets, inputs, levels, lonlat, categories, kinds, group, forecast })
    }
}

/// The column of kinds, and then those of the far ends.
fn kind_columns(columns: &[String], kind: &str) -> Result<Vec<usize>> {
    let far_ends = columns.iter().filter_map(|name| find_column(columns, &far_end(name.trim())).ok());
    Ok([find_column(columns, kind)?].into_iter().chain(far_ends).collect())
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
        let of_target = |&target: &usize| {
            let (plain, [at_most, at_least]) = self.without_limits(target);
            let target = Column::new(&self.names()[target], plain.measured(target)?);
            let has_all = |row: usize| {
                let others = levels.iter().chain([&target]).map(|column| &column.values[row]);
                !sites.get(row).iter().chain(others).any(|value| value.is_nan())
            };
            let own = self.narrowed(&schema, has_all)?;
            let sites = if own == schema { sites.clone() } else { own.sites(self)? };
            let samples = Samples::typed(own, sites, target, levels.clone())?.censored(&at_most, &at_least);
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
        let parts = Selection { targets: vec![target], levels: None, ..selection.clone() }.parts(&names, None)?;
        self.schema(&parts, selection.inputs.is_some())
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
        let far = find_column(self.names(), &far_end(self.names()[column].trim()));
        let is_asked_for = is_stated || is_category || far.is_ok_and(|far| parts.kinds.contains(&far));
        let Choice { input, exclusion } = self.choose(column, is_category)?;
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
                None => check_labels(&input).map(|()| schema.inputs.push(input))?,
            }
        }
        for input in &schema.inputs {
            let column = find_column(self.names(), &input.columns()[0])?;
            match input {
                Input::Number { name } if self.holds_booleans(column) => schema.booleans.push(name.clone()),
                Input::Clock { name } if self.holds_durations(column) => schema.durations.push(name.clone()),
                _ => {}
            }
        }
        match schema.dimension() {
            0 => {
                let unused = Vec::from_iter(schema.unused.iter().map(|u| format!("{:?} ({})", u.name, u.reason)));
                Err(Error::Shape(format!("no input is left without {}: name one with --inputs", listed(&unused))))
            }
            count if count > MOST_INPUTS => {
                let (what, remedy) = ("inputs and labels", "choose fewer with --inputs");
                Err(Error::TooLarge { what, count, limit: MOST_INPUTS, remedy })
            }
            _ => Ok(schema),
        }
    }

    /// The schema with only the labels of the rows that are used. A fit knows nothing of the others.
    fn narrowed(&self, schema: &Schema, is_used: impl Fn(usize) -> bool) -> Result<Schema> {
        let mut schema = schema.clone();
        for input in &mut schema.inputs {
            if let Input::Category { name, labels, unmeasured } = input {
                let rows = self.labels(find_column(self.names(), name)?, &self.notation).enumerate();
                let met = BTreeSet::from_iter(rows.filter_map(|(row, label)| label.filter(|_| is_used(row))));
                (*labels, *unmeasured) = std::mem::take(labels).into_iter().partition(|label| met.contains(label));
            }
        }
        Ok(schema)
    }
}
