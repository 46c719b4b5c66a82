//! A table as sites to ask a model about.

use optrec::text::quoted;
use optrec::{Asked, Cells, Frame, Input, Model, QueryReader, far_end};

use super::reader::overlap;
use super::source::Stored;
use super::{Block, Table};
use crate::Result;
use crate::error::reject;

/// A table whose columns have been matched, by name, with a model's inputs.
pub struct Queries {
    pub(super) table: Table,
    /// The columns that the model reads, and whether it takes each as numbers.
    columns: Vec<(usize, bool)>,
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
    /// table has it. A table with no header is taken in order, if it has just the inputs, or those and the targets.
    ///
    /// # Errors
    /// If an input has no column.
    pub fn new(mut table: Table, models: &impl AsRef<[Model]>) -> Result<Self> {
        let all = models.as_ref().iter().map(Model::samples);
        let Some(samples) = all.clone().next() else { reject!("there is no model to ask") };
        let (schema, mut columns) = (samples.schema(), Vec::new());
        let mut names = schema.columns();
        if !table.has_header && names.iter().any(|name| table.find(name).is_err()) {
            if table.columns.len() != names.len() {
                names.extend(all.clone().map(|samples| samples.target().into()));
            }
            if table.columns.len() != names.len() {
                reject!(
                    "the table has no header: add a line that names its columns, among them {}",
                    quoted(&schema.columns())
                );
            }
            table.body.remarks.push(format!("no header was found, so the columns are taken to be {}", quoted(&names)));
            table.columns = names.into();
        }
        for input in schema.inputs() {
            for name in input.columns() {
                columns.push((table.find(name)?, matches!(input, Input::Number { .. } | Input::Place { .. })));
            }
            if let Input::Category { labels, unmeasured, .. } = input {
                table.body.labels.extend(labels.iter().chain(unmeasured).map(|label| label.to_lowercase()));
            }
        }
        columns.extend(samples.levels().and_then(|levels| Some((table.find(&levels.name).ok()?, true))));
        if let Some(kind) = schema.find_kind(&table.columns, &table.notation)? {
            let ends =
                schema.inputs().iter().flat_map(|input| input.columns().iter().map(move |name| (far_end(name), input)));
            let ends =
                ends.filter_map(|(name, input)| Some((table.find(&name).ok()?, matches!(input, Input::Number { .. }))));
            columns.extend(ends.chain([(kind, false)]));
            table.body.kinds = Some(kind);
        }
        for &(column, is_numbers) in &columns {
            if is_numbers && table.types[column] == Stored::Text {
                table.types[column] = Stored::Float;
            }
        }
        (table.notation, table.body.keeps_blanks) = (schema.notation(&table.notation), true);
        // A large model has many tiles, and each is unpacked once for each block.
        table.blocks = (samples.len() / 30_000).clamp(1, 8);
        Ok(Self { table, columns, reader: QueryReader::new(models) })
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
        let Some(cells) = self.table.next_block()? else { return Ok(None) };
        let column = |&(column, is_numbers): &(usize, bool)| {
            let read = match is_numbers {
                true => Cells::Numbers(cells.numbers(column)?.into()),
                false => Cells::Text(cells.column(column).map(String::from).collect()),
            };
            Ok((cells.columns[column].clone(), read))
        };
        let frame = Frame::new(self.columns.iter().map(column).collect::<Result<Vec<_>>>()?, cells.notation.clone())?;
        let asked = self.reader.read(&frame).map_err(|error| cells.locate(error))?;
        Ok(Some(QueryBlock { cells, asked }))
    }
}
