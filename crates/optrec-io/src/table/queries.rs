//! A table as sites to ask a model about.

use optrec::text::quoted;
use optrec::{Asked, Cells, Frame, Input, Model, Names, QueryReader, Schema, far_end};

use super::reader::overlap;
use super::source::Stored;
use super::{Block, Table};
use crate::Result;
use crate::error::reject;

/// The results of one block, which take some 100 MB as text.
const MOST_RESULTS: usize = 1 << 22;

/// A table whose columns have been matched, by name, with a model's inputs.
pub struct Queries {
    pub(super) table: Table,
    /// The columns that the model reads, with its name for each one that it takes as numbers.
    columns: Vec<(usize, Option<String>)>,
    schema: Schema,
    reader: QueryReader,
}

/// Some rows of a query.
pub struct QueryBlock {
    /// The rows as typed.
    pub cells: Block,
    /// Their sites, for each target.
    pub asked: Asked,
}

impl Queries {
    /// Matches the columns for a [`Model`] or for [`Models`](optrec::Models). That of the noise levels is used if the
    /// table has it. A table with no header is taken to lie as [`Schema::layout`] says, or to have just the inputs.
    /// The targets may follow.
    ///
    /// # Errors
    /// If an input has no column.
    pub fn new(mut table: Table, models: &impl AsRef<[Model]>) -> Result<Self> {
        table.refuse_zones()?;
        let all = models.as_ref().iter().map(Model::samples);
        let Some(samples) = all.clone().next() else { reject!("there is no model to ask") };
        let (schema, mut columns) = (samples.schema(), Vec::new());
        if !table.has_header {
            name_columns(&mut table, schema, &Vec::from_iter(all.map(|samples| samples.target().into())))?;
        }
        let numeric = |input: &Input, name: &String| {
            (matches!(input, Input::Number { .. } | Input::Place { .. }) || schema.is_duration(name))
                .then(|| name.clone())
        };
        table.body.is_first_free = true;
        let names = Names::new(table.columns.to_vec());
        for input in schema.inputs() {
            for name in input.columns() {
                let column = names.get(name).map_or_else(|| table.find(name), Ok)?;
                table.body.is_first_free &= column > 0 || matches!(input, Input::Category { .. });
                columns.push((column, numeric(input, name)));
            }
            if let Input::Category { labels, unmeasured, .. } = input {
                table.body.labels.extend(labels.iter().chain(unmeasured).map(|label| label.to_lowercase()));
            }
        }
        columns.extend(
            samples.levels().and_then(|levels| Some((table.find(&levels.name).ok()?, Some(levels.name.clone())))),
        );
        if let Some(kind) = schema.find_kind(&table.columns, &table.notation)? {
            let ends = schema.inputs().iter().flat_map(|input| input.columns().iter().map(move |name| (name, input)));
            let ends = ends.filter_map(|(name, input)| Some((table.find(&far_end(name)).ok()?, numeric(input, name))));
            columns.extend(ends.chain([(kind, None)]));
            table.body.kinds = Some(kind);
        }
        for (column, name) in &columns {
            if name.as_ref().is_some_and(|name| !schema.is_duration(name)) && table.types[*column] == Stored::Text {
                table.types[*column] = Stored::Float;
            }
        }
        (table.notation, table.body.keeps_blanks) = (schema.notation(&table.notation), true);
        // A large model has many tiles, and each is unpacked once for each block.
        table.blocks = (samples.len() / 30_000).clamp(1, 8);
        Ok(Self { table, columns, schema: schema.clone(), reader: QueryReader::new(models) })
    }

    /// Keeps a row whose name is a word such as "mean", unless it ends the table. An answer for a subtotal does no
    /// harm, as its score would.
    pub fn keep_named_rows(&mut self) {
        let is_unread = |column: &usize| self.columns.iter().all(|(read, _)| read != column);
        self.table.body.allow_names((0..self.table.columns.len()).filter(is_unread));
    }

    /// Makes its blocks short enough for each row to get so many results.
    pub fn widen_rows(&mut self, results: usize) {
        self.table.most_rows = (MOST_RESULTS / results.max(1)).max(1);
    }

    /// The table that is being read.
    pub fn table(&mut self) -> &mut Table {
        &mut self.table
    }

    /// Does `work` on each block of rows in turn, while another thread reads the next.
    ///
    /// # Errors
    /// The first failure of `work`, or what `unreadable` makes of a row that cannot be read or does not suit the model.
    pub fn for_each<E: Send>(
        &mut self,
        unreadable: impl Fn(crate::Error) -> E + Sync,
        mut work: impl FnMut(&QueryBlock) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        overlap(|| self.next_block().map_err(&unreadable), &mut work)
    }

    /// The next rows, if any are left.
    ///
    /// # Errors
    /// If a row cannot be read, or a cell does not suit its input.
    pub fn next_block(&mut self) -> Result<Option<QueryBlock>> {
        let Some(cells) = self.table.next_block()? else {
            let remarks = self.reader.new_labels().into_iter().chain(self.reader.gaps());
            let remarks = Vec::from_iter(remarks.filter(|remark| !self.table.body.remarks.contains(remark)));
            self.table.body.remarks.extend(remarks);
            return Ok(None);
        };
        let column = |&(column, ref name): &(usize, Option<String>)| {
            let read = match name {
                Some(name) => Cells::Numbers(cells.measured(column, &self.schema, name)?.into()),
                None => Cells::Text(cells.column(column).map(String::from).collect()),
            };
            Ok((cells.columns[column].clone(), read))
        };
        let frame = Frame::new(self.columns.iter().map(column).collect::<Result<Vec<_>>>()?, cells.notation.clone())?;
        let asked = self.reader.read(&frame).map_err(|error| cells.locate(error))?;
        Ok(Some(QueryBlock { cells, asked }))
    }
}

/// Names the columns of a table in which no header was found.
fn name_columns(table: &mut Table, schema: &Schema, targets: &[String]) -> Result<()> {
    let (layout, inputs, width) = (schema.layout().columns, schema.columns(), table.columns.len());
    // A header of numbers looks like data, unless they are known to be names.
    if !table.is_header_stated
        && let Some(names) = table.body.take_names(&inputs)
    {
        table.columns = names.into();
        return Ok(());
    }
    // The names x1, x2, … that it has by default may be the model's own.
    if layout.len() != width && inputs.iter().all(|name| table.find(name).is_ok()) {
        return Ok(());
    }
    let orders = [&layout, &inputs].into_iter().flat_map(|order| [order.clone(), [order, targets].concat()]);
    let Some(names) = orders.into_iter().find(|names| names.len() == width) else {
        reject!("the table has no header: add a line that names its columns, among them {}", quoted(&inputs));
    };
    table.body.remarks.push(format!("no header was found, so the columns are taken to be {}", quoted(&names)));
    table.columns = names.into();
    Ok(())
}
