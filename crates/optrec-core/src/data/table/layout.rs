//! The order of the columns in a query that has no names for them, such as an array.

use serde::{Deserialize, Serialize};

use super::{Frame, Parts, Schema};

/// The columns of a fit's data in their own order, which `--inputs` or `--lonlat` may not have kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// Their names, with those that are no inputs.
    pub columns: Vec<String>,
    /// What the data called them.
    pub naming: Naming,
}

/// What the columns of an array or a frame are called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Naming {
    /// Nothing, so their names are `x1`, `x2`, …
    None,
    /// 0, 1, …, as pandas does by default. Their names are `x1`, `x2`, … too.
    Positions,
    /// Text.
    Text,
    /// Other values, such as numbers or tuples, whose text is their name.
    Values,
}

/// The names `x1`, `x2`, … in order, if these are just those in any order.
fn numbered(columns: &[String]) -> Option<Vec<String>> {
    let names = Vec::from_iter((1..=columns.len()).map(|place| format!("x{place}")));
    names.iter().all(|name| columns.contains(name)).then_some(names)
}

impl Schema {
    /// How the columns of a query with no names lie: as in the array or frame of the fit, if there was one. Otherwise
    /// they are the inputs in their order, except that `x2` is the second wherever it stands among them.
    #[doc(hidden)]
    pub fn layout(&self) -> Layout {
        self.layout.clone().unwrap_or_else(|| match numbered(&self.columns()) {
            Some(columns) => Layout { columns, naming: Naming::None },
            None => Layout { columns: self.columns(), naming: Naming::Text },
        })
    }
}

impl Frame {
    /// The same table, as a part of data whose columns lay so. A model remembers that.
    #[doc(hidden)]
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// The layout that a schema must store, if its inputs do not imply it.
    pub(super) fn layout_for(&self, schema: &Schema, parts: &Parts) -> Option<Layout> {
        let inputs = schema.columns();
        let layout = self.layout.clone().or_else(|| {
            let columns = Vec::from_iter(self.names.iter().filter(|name| inputs.contains(name)).cloned());
            numbered(&columns).map(|_| Layout { columns, naming: Naming::Text })
        })?;
        let has_part = |name: &String| parts.targets.iter().chain(&parts.kinds).any(|&part| self.names[part] == *name);
        let is_implied = match layout.naming {
            Naming::None => layout.columns == schema.layout().columns,
            Naming::Text => layout.columns.iter().filter(|name| !has_part(name)).eq(&schema.layout().columns),
            Naming::Positions | Naming::Values => false,
        };
        (!is_implied).then_some(layout)
    }
}
