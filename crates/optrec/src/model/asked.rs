//! A user's table as a query.

use optrec_core::Result;
use optrec_core::data::{Array, Frame, Schema, Sites, find_column};

use super::{Interval, Model, Query};

/// The rows of a query, as sites for the model of each target.
#[derive(Debug, Clone)]
pub struct Asked {
    sites: Vec<Sites>,
    levels: Option<Array>,
}

impl Asked {
    /// The query for the model in this place among the targets.
    pub fn query(&self, target: usize, interval: Option<Interval>) -> Query<'_> {
        Query { sites: &self.sites[target], interval, levels: self.levels.as_deref() }
    }
}

/// Reads the blocks of one query as the data were read. An order of dates that one block shows holds for the later ones.
#[derive(Debug, Clone)]
pub struct QueryReader {
    schemas: Vec<Schema>,
    levels: Option<String>,
}

impl QueryReader {
    /// A reader for a [`Model`] or for [`Models`](super::Models).
    pub fn new(models: &impl AsRef<[Model]>) -> Self {
        let samples = models.as_ref().iter().map(Model::samples);
        let levels = samples.clone().find_map(|samples| Some(samples.levels()?.name.clone()));
        Self { schemas: samples.map(|samples| samples.schema().clone()).collect(), levels }
    }

    /// Matches the columns by name. That of the noise levels is used if the table has it, and others are ignored.
    ///
    /// # Errors
    /// If an input has no column, or names a cell that does not suit its input.
    pub fn read(&mut self, frame: &Frame) -> Result<Asked> {
        self.schemas.iter_mut().for_each(|schema| schema.settle(frame));
        let mut sites = Vec::<Sites>::new();
        for schema in &self.schemas {
            sites.push(match sites.first() {
                Some(first) if *schema == self.schemas[0] => first.clone(),
                _ => schema.sites(frame)?,
            });
        }
        let levels = self.levels.as_ref().filter(|name| find_column(frame.names(), name).is_ok());
        Ok(Asked { sites, levels: levels.map(|name| self.schemas[0].numbers(frame, name)).transpose()? })
    }
}
