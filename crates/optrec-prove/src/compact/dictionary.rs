//! The functions of a table, at the rows of their mesh.

use std::sync::{Arc, OnceLock};

use optrec_core::data::{Array, Cells, Domain, Frame, Kind, Notation, Samples, Sites, Term, check_cell, find_column};
use optrec_core::error::refuse;
use optrec_core::function::Function;
use optrec_core::function::formula::{Formula, Mesh};
use optrec_core::spec::Snapshots;
use optrec_core::text::Exact;
use optrec_core::{Error, Result};

use super::span::Span;

/// The most functions of a table. Each is a dense column of every program.
const MOST_FUNCTIONS: usize = 5000;

#[derive(Debug, Clone)]
pub struct Dictionary {
    pub mesh: Mesh,
    pub columns: Vec<Array>,
    pub span: Arc<OnceLock<Span>>,
}

impl PartialEq for Dictionary {
    fn eq(&self, other: &Self) -> bool {
        self.mesh == other.mesh && self.columns == other.columns
    }
}

impl Dictionary {
    /// Reads the table as the samples were read, and refuses samples that are not among its rows.
    pub fn new(Snapshots { name, table }: &Snapshots, samples: &Samples) -> Result<Self> {
        let Some(table) = table else { refuse!("the table {name:?} of the class has not been read: call Class::load") };
        let dictionary = Self::read(table, samples).map_err(|cause| Error::Shape(format!("{name}: {cause}")))?;
        let absent = (0..samples.len()).filter(|&index| dictionary.rows(&samples.sites().select([index])).is_none());
        match absent.min_by_key(|&index| samples.row(index)) {
            Some(index) => Err(off_mesh(samples.row(index), samples.inputs(), samples.sites().get(index), name)),
            None => Ok(dictionary),
        }
    }

    fn read(table: &Frame, samples: &Samples) -> Result<Self> {
        let (schema, names) = (samples.schema(), table.names());
        let inputs = schema.columns().iter().map(|input| find_column(names, input)).collect::<Result<Vec<_>>>()?;
        let functions =
            Vec::from_iter((0..names.len()).filter(|place| !inputs.contains(place) && !table.is_index(*place)));
        Error::check_limit("functions", functions.len(), MOST_FUNCTIONS, "keep fewer")?;
        if functions.is_empty() || table.rows() == 0 {
            return Err(Error::Shape(
                "it needs rows, and a column for each function beside those of the inputs".into(),
            ));
        }
        let sites = schema.points(table)?;
        let reason = "is a gap or a label that the data lack, but each function needs a value at each site";
        let whole = |row: usize, name: &str, value: f64| match value.is_nan() {
            true => Err(Error::text(row + 1, name, "", reason)),
            false => check_cell(row + 1, name, value),
        };
        for (row, site) in sites.iter().enumerate() {
            samples.inputs().iter().zip(site).try_for_each(|(name, &x)| whole(row, name, x))?;
        }
        let mut order = Vec::from_iter(0..sites.len());
        order.sort_by(|&a, &b| sites.order(a, b));
        if let Some(pair) = order.windows(2).find(|pair| sites.order(pair[0], pair[1]).is_eq()) {
            return Err(Error::Shape(format!("rows {} and {} are at the same site", pair[0] + 1, pair[1] + 1)));
        }
        let column = |&place: &usize| {
            let values = schema.numbers(table, &names[place])?;
            values.iter().enumerate().try_for_each(|(row, &value)| whole(row, &names[place], value))?;
            Ok(order.iter().map(|&row| values[row]).collect())
        };
        Ok(Self {
            columns: functions.iter().map(column).collect::<Result<_>>()?,
            mesh: Mesh::new(sites.select(order.iter().copied())),
            span: Arc::default(),
        })
    }

    /// Other functions on the same mesh.
    pub fn with_columns(&self, columns: Vec<Array>) -> Self {
        Self { mesh: self.mesh.clone(), columns, span: Arc::default() }
    }

    /// It is worked out once, and outside the lock, since that uses the thread pool.
    pub(super) fn span(&self) -> &Span {
        self.span.get().unwrap_or_else(|| {
            let span = Span::of(&self.columns);
            self.span.get_or_init(|| span)
        })
    }

    /// The table again, with these names for the coordinates.
    pub fn table(&self, inputs: &[String]) -> Result<Frame> {
        let axes = inputs.iter().enumerate().map(|(axis, name)| (name.clone(), self.mesh.sites.axis(axis).collect()));
        let prefix = "f".repeat(1 + inputs.iter().map(String::len).max().unwrap_or(0));
        let functions = self.columns.iter().enumerate().map(|(k, column)| (format!("{prefix}{k}"), column.clone()));
        Frame::new(axes.chain(functions).map(|(name, cells)| (name, Cells::Numbers(cells))), Notation::default())
    }

    /// For each site, the rows and weights of its terms, if all are values on the mesh.
    pub fn rows(&self, sites: &Sites) -> Option<Vec<Vec<(usize, f64)>>> {
        let row = |term: &Term| Some((self.mesh.find(&term.from).filter(|_| term.kind == Kind::Value)?, term.weight));
        sites.functionals().map(|functional| functional.terms().iter().map(row).collect()).collect()
    }

    /// The function with these values at the rows.
    pub fn function(&self, values: Array, domain: &Domain) -> Function {
        Formula::OnMesh(self.mesh.clone(), values).on(domain)
    }
}

/// The refusal of a site that a table of functions does not have.
pub fn off_mesh(row: usize, inputs: &[String], site: &[f64], table: &str) -> Error {
    let text = Vec::from_iter(site.iter().map(|&x| Exact(x).to_string())).join(",");
    let reason = format!("is not among the rows of {table}, where alone its functions are known");
    Error::text(row, &inputs.join(","), &text, reason)
}
