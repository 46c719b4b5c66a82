//! The rows that a model was fitted to, and the types of their inputs.

use optrec_core::Result;
use optrec_core::data::{self, DateOrder, Functional, Kind, Term};
use serde::{Deserialize, Serialize};

use super::record::{Array, PerAxis, Reader, Record, Writer, check, choice, damaged, object};

object!(Samples: data::Samples {
    schema: Schema, inputs: Vec<String>, sites: Sites, target: Column, levels: Option<Column>, rows: Array,
    left_out: usize, reaches: Option<Array>, slope_units: Option<PerAxis>, holdout: Option<Holdout>,
    gaps: Vec<Gaps>, unmeasured: Option<Sites>,
} = (data::Samples { schema, inputs, sites, target, levels, rows, left_out, reaches, slope_units, holdout, gaps, unmeasured, .. })
    else (data::Samples {
        schema, inputs, sites, target, levels, rows, left_out, reaches, slope_units, holdout, gaps, unmeasured,
    optional: Vec::new(), coded: None,
    }));

object!(Gaps: data::Gaps { axis: usize, fill: f64, marks: Array } = (data::Gaps { axis, fill, marks }));

object!(Features: data::Features { list: Vec<Feature>, hiding: Vec<Hiding>, shared_from: Option<usize> }
    = (data::Features { list, hiding, shared_from }));

object!(Hiding: data::Hiding { feature: Feature, ratio: f64 } = (data::Hiding { feature, ratio }) if |_| ratio >= 0.0);

choice!(Feature: data::Feature {
    Number { axis: usize, fill: Option<f64>, core: Option<[f64; 2]> } = (data::Feature::Number { axis, fill, core }),
    Gap { axis: usize } = (data::Feature::Gap { axis }),
    Label { axis: usize, table: Array } = (data::Feature::Label { axis, table }) if data::is_clean(&table),
    Barrier { facets: Facets, projection: Projection } = (data::Feature::Barrier { facets, projection }),
});

choice!(Projection: data::Projection {
    Plane = (data::Projection::Plane),
    Globe { centre: [f64; 2], meridian: f64 } = (data::Projection::Globe { centre, meridian }),
});

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Facets {
    nodes: Array,
    triangles: Array,
    values: Array,
}

impl Record for Facets {
    type Value = data::Facets;

    fn write(facets: &data::Facets, writer: &mut Writer) -> Result<Self> {
        Ok(Self {
            nodes: Array::write(&facets.nodes, writer)?,
            triangles: Array::write(&facets.triangles, writer)?,
            values: Array::write(&facets.values, writer)?,
        })
    }

    fn read(self, reader: &Reader) -> Result<data::Facets> {
        let facets =
            data::Facets::new(self.nodes.read(reader)?, self.triangles.read(reader)?, self.values.read(reader)?);
        facets.filter(|_| reader.dimension > 1).ok_or_else(|| damaged("Facets"))
    }
}

object!(Column: data::Column { name: String, values: Array } = (data::Column { name, values }));

choice!(Holdout: data::Holdout {
    Groups { columns: Vec<String>, codes: Array } = (data::Holdout::Groups { columns, codes }),
    Forecast { column: String, times: Array } = (data::Holdout::Forecast { column, times }),
    Splits(marks: Vec<Array>) = (data::Holdout::Splits(marks)),
});

object!(Schema: data::Schema {
    inputs: Vec<Input>, unused: Vec<Unused>, missing: Vec<String>, kind: Option<String>, booleans: Vec<String>,
    durations: Vec<String>, layout: Option<Layout>, penalty: Option<f64>, period: Option<f64>, exposure: Option<String>,
} = (data::Schema { inputs, unused, missing, kind, booleans, durations, layout, penalty, period, exposure }));

choice!(#[serde(tag = "type")] Input: data::Input {
    Number { name: String } = (data::Input::Number { name }),
    Date { name: String, order: Option<DateOrder> } = (data::Input::Date { name, order }),
    Clock { name: String } = (data::Input::Clock { name }),
    Category { name: String, labels: Vec<String>, unmeasured: Vec<String> }
        = (data::Input::Category { name, labels, unmeasured }),
        Cycle { name: String, period: f64 } = (data::Input::Cycle { name, period }),
    Place { names: [String; 2], centre: [f64; 2] } = (data::Input::Place { names, centre }),
});

object!(Unused: data::Unused { name: String, reason: String } = (data::Unused { name, reason }));

object!(Layout: data::Layout { columns: Vec<String>, naming: Naming } = (data::Layout { columns, naming }));

choice!(Naming: data::Naming {
    None = (data::Naming::None),
    Positions = (data::Naming::Positions),
    Text = (data::Naming::Text),
    Values = (data::Naming::Values),
});

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sites {
    pub dimension: usize,
    coordinates: Array,
    /// For each term of each site: the site's place, its kind, its weight, and its two ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    terms: Option<Array>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spacing: Option<PerAxis>,
}

impl Record for Sites {
    type Value = data::Sites;

    fn write(sites: &data::Sites, writer: &mut Writer) -> Result<Self> {
        let numbers = |site: usize, term: &Term| {
            let code = match term.kind {
                Kind::Value => 0.0,
                Kind::Mean => -1.0,
                Kind::Line => -2.0,
                Kind::Slope(axis) => (axis + 1) as f64,
            };
            [&[site as f64, code, term.weight][..], &term.from, &term.to].concat()
        };
        let of_site = |site| Vec::from_iter(sites.functional(site).terms().iter().flat_map(|term| numbers(site, term)));
        let terms = (!sites.are_points()).then(|| (0..sites.len()).flat_map(of_site).collect());
        Ok(Self {
            dimension: sites.dimension(),
            coordinates: Record::write(&sites.coordinates, writer)?,
            terms: Record::write(&terms, writer)?,
            spacing: Record::write(&sites.spacing().map(Vec::from), writer)?,
        })
    }

    fn read(self, reader: &Reader) -> Result<data::Sites> {
        let (dimension, spacing) = (self.dimension, self.spacing.read(reader)?);
        check(dimension == reader.dimension && spacing.iter().flatten().all(|&step| step > 0.0), "Sites")?;
        let points = data::Sites::new(dimension, self.coordinates.read(reader)?)?;
        let Some(terms) = self.terms.read(reader)?.filter(|_| !points.is_empty()) else { return Ok(points) };
        let term = |row: &&[f64]| {
            let kind = match row[1] {
                -1.0 => Kind::Mean,
                -2.0 => Kind::Line,
                code => (code as usize).checked_sub(1).map_or(Kind::Value, Kind::Slope),
            };
            let (from, to) = row[3..].split_at(dimension);
            let mut term = Term::new(kind, from, if row[1] < 0.0 { to } else { from });
            term.weight = row[2];
            term
        };
        let rows = Vec::from_iter(terms.chunks_exact(3 + 2 * dimension));
        let sums =
            rows.chunk_by(|a, b| a[0] == b[0]).filter_map(|rows| Functional::sum(rows.iter().map(term).collect()));
        Ok(data::Sites::of(sums)?.with_spacing(spacing))
    }
}

/// Sites with any number of coordinates.
#[derive(Clone, Serialize, Deserialize)]
pub struct Projected(Sites);

impl Record for Projected {
    type Value = data::Sites;

    fn write(sites: &data::Sites, writer: &mut Writer) -> Result<Self> {
        Sites::write(sites, writer).map(Self)
    }

    fn read(self, reader: &Reader) -> Result<data::Sites> {
        let dimension = self.0.dimension;
        self.0.read(&Reader { dimension, ..*reader })
    }
}
