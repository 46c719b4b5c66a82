//! A user's table as a query.

use optrec_core::Result;
use optrec_core::data::{Array, Frame, Schema, Sites, find_column, is_clean};
use optrec_core::text::{counted, listed, quoted};

use super::{Interval, Model, Query};

/// The most new labels of one input that a remark names.
const MOST_NAMED: usize = 8;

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
    answers_gaps: bool,
    /// For each input, what the rows so far lacked.
    lacks: Vec<Lack>,
}

#[derive(Debug, Clone, Default)]
struct Lack {
    gaps: usize,
    /// The rows that had a new label, and the first few of those.
    new: usize,
    labels: Vec<String>,
}

impl QueryReader {
    /// A reader for a [`Model`] or for [`Models`](super::Models).
    pub fn new(models: &impl AsRef<[Model]>) -> Self {
        let samples = models.as_ref().iter().map(Model::samples);
        let levels = samples.clone().find_map(|samples| Some(samples.levels()?.name.clone()));
        let schemas = Vec::from_iter(samples.map(|samples| samples.schema().clone()));
        let lacks = vec![Lack::default(); schemas.first().map_or(0, |schema| schema.inputs().len())];
        Self { schemas, levels, answers_gaps: models.as_ref().iter().all(Model::answers_gaps), lacks }
    }

    /// Matches the columns by name. That of the noise levels is used if the table has it, and others are ignored. A new
    /// label is read as a gap.
    ///
    /// # Errors
    /// If an input has no column, or names a cell that does not suit its input.
    pub fn read(&mut self, frame: &Frame) -> Result<Asked> {
        self.schemas.iter_mut().for_each(|schema| schema.settle(frame));
        let mut sites = Vec::<Sites>::new();
        for schema in &self.schemas {
            if let Some(first) = sites.first().filter(|_| *schema == self.schemas[0]) {
                sites.push(first.clone());
                continue;
            }
            let (lenient, labels) = schema.admitting(frame)?;
            sites.push(lenient.sites(frame)?);
            let has_gaps = sites.len() == 1 && !is_clean(sites[0].coordinates());
            for ((lack, new), (_, axes)) in self.lacks.iter_mut().zip(labels).zip(schema.axes()).filter(|_| has_gaps) {
                lack.gaps += sites[0].axis(axes.start).filter(|x| x.is_nan()).count().saturating_sub(new.len());
                lack.new += new.len();
                for label in new {
                    lack.labels
                        .extend((lack.labels.len() <= MOST_NAMED && !lack.labels.contains(&label)).then_some(label));
                }
            }
        }
        let levels = self.levels.as_ref().filter(|name| find_column(frame.names(), name).is_ok());
        Ok(Asked { sites, levels: levels.map(|name| self.schemas[0].numbers(frame, name)).transpose()? })
    }

    fn each_lack(&self) -> impl Iterator<Item = (&str, &Lack)> {
        self.schemas.iter().take(1).flat_map(Schema::inputs).map(|input| input.columns()[0].as_str()).zip(&self.lacks)
    }

    /// A remark on each input that had new labels in the rows so far.
    pub fn new_labels(&self) -> Vec<String> {
        let fate = if self.answers_gaps { "the answer for labels at large, with wider bounds" } else { "no result" };
        let remark = |(name, Lack { new, labels, .. }): (&str, &Lack)| {
            let (rows, more) = (counted(*new, "row"), if labels.len() > MOST_NAMED { " and others" } else { "" });
            let labels = quoted(&labels[..labels.len().min(MOST_NAMED)]);
            format!("{name:?} has a label that the data lack in {rows}: {labels}{more}. Such a row gets {fate}")
        };
        self.each_lack().filter(|own| own.1.new > 0).map(remark).collect()
    }

    /// A remark on the inputs that had gaps, if any did.
    pub fn gaps(&self) -> Option<String> {
        let each = self.each_lack().filter(|own| own.1.gaps > 0);
        let each = Vec::from_iter(each.map(|(name, own)| format!("{name:?} ({})", counted(own.gaps, "row"))));
        let fate = if self.answers_gaps { ". The answers allow for what they hide" } else { "" };
        (!each.is_empty()).then(|| format!("there are gaps in {}{fate}", listed(&each)))
    }
}
