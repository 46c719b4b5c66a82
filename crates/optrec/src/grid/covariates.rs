//! Inputs that are known at every place of a map, such as the bands of a raster.

use optrec_core::data::{Cells, Input, Schema, find_column};
use optrec_core::error::refuse;
use optrec_core::text::quoted;
use optrec_core::{Error, Result};

/// Named layers of numbers over a plane.
pub trait Covariates: std::fmt::Debug + Send + Sync {
    /// The name of each layer.
    fn names(&self) -> Vec<String>;

    /// Those that a user gave, each of which must be an input's.
    fn stated_names(&self) -> &[String] {
        &[]
    }

    /// Along the east and along the north: the centres of the first and the last cell, and the number of cells.
    fn cells(&self) -> [(f64, f64, usize); 2];

    /// The values of the layer in this place at some points, with NaN where it has none.
    ///
    /// # Errors
    /// If they cannot be read.
    fn values(&self, layer: usize, points: &[[f64; 2]]) -> Result<Vec<f64>>;
}

/// Which of a model's input columns some covariates give.
#[derive(Debug, Clone)]
pub(crate) struct Layers<'a> {
    covariates: &'a dyn Covariates,
    /// The place of each such column, its name, and the place of its layer.
    list: Vec<(usize, String, usize)>,
}

/// Some points at which every layer has a value.
pub(crate) struct Covered {
    /// Their places among those that were asked about.
    pub places: Vec<usize>,
    pub columns: Vec<(String, Cells)>,
}

impl<'a> Layers<'a> {
    pub fn new(covariates: &'a dyn Covariates, schema: &Schema) -> Result<Self> {
        let (names, inputs, mut list) = (covariates.names(), schema.columns(), Vec::<(usize, String, usize)>::new());
        if let Some(name) = covariates.stated_names().iter().find(|name| find_column(&inputs, name).is_err()) {
            refuse!("the covariate {name:?} is no input: those are {}", quoted(&inputs));
        }
        for (layer, column) in
            names.iter().enumerate().filter_map(|(layer, name)| Some((layer, find_column(&inputs, name).ok()?)))
        {
            if list.iter().any(|own| own.0 == column) {
                refuse!("two bands are named {:?}: give the covariates only once", inputs[column]);
            }
            if let Some(Input::Category { labels, .. }) = schema.column_inputs().nth(column) {
                check_codes(covariates, layer, &inputs[column], labels)?;
            }
            list.push((column, inputs[column].clone(), layer));
        }
        if list.is_empty() {
            let (names, inputs) = (quoted(&names), quoted(&inputs));
            return Err(Error::Shape(format!(
                "no band has the name of an input: the bands are {names}, and the inputs {inputs}. Name a band as in --covariates NAME=FILE"
            )));
        }
        Ok(Self { covariates, list })
    }

    pub fn columns(&self) -> Vec<usize> {
        self.list.iter().map(|own| own.0).collect()
    }

    pub fn at(&self, points: &[[f64; 2]]) -> Result<Covered> {
        let all = self.list.iter().map(|own| self.covariates.values(own.2, points)).collect::<Result<Vec<_>>>()?;
        let places = Vec::from_iter((0..points.len()).filter(|&place| all.iter().all(|own| !own[place].is_nan())));
        let cells = |values: &Vec<f64>| Cells::Numbers(places.iter().map(|&place| values[place]).collect());
        Ok(Covered { columns: self.list.iter().map(|own| own.1.clone()).zip(all.iter().map(cells)).collect(), places })
    }
}

/// Refuses a layer for a category if a sample of its cells holds none of the labels, as under another coding.
fn check_codes(covariates: &dyn Covariates, layer: usize, name: &str, labels: &[String]) -> Result<()> {
    let [east, north] =
        covariates.cells().map(|(first, last, _)| (0..32).map(move |k| first + (last - first) * f64::from(k) / 31.0));
    let points = Vec::from_iter(north.flat_map(|y| east.clone().map(move |x| [x, y])));
    let codes = Vec::from_iter(covariates.values(layer, &points)?.into_iter().filter(|code| !code.is_nan()));
    if !codes.is_empty() && !labels.iter().any(|label| label.parse().is_ok_and(|own| codes.contains(&own))) {
        return Err(Error::Shape(format!(
            "the band {name:?} has codes such as {}, and none of the model's labels, such as {:?}",
            codes[0],
            labels[labels.len() - 1]
        )));
    }
    Ok(())
}

/// The columns that run east and north, but for some: a place on the globe, two numbers that are named so, or else the first two.
pub(crate) fn plane_of(schema: &Schema, but: &[usize]) -> Option<[usize; 2]> {
    let among = |test: fn(&Input) -> bool| {
        let mut columns =
            schema.column_inputs().enumerate().filter(|(column, input)| test(input) && !but.contains(column));
        Some([columns.next()?.0, columns.next()?.0])
    };
    among(|input| matches!(input, Input::Place { .. }))
        .or(schema.named_plane(but))
        .or_else(|| among(|input| matches!(input, Input::Number { .. })))
}

/// Refuses a box of the plane that lies further from a model's own than that is wide, as one in another coordinate system would.
pub(crate) fn check_near(what: &str, own: [[f64; 2]; 2], model: [[f64; 2]; 2]) -> Result<()> {
    let size = model.iter().fold(0.0, |most, [low, high]| f64::max(most, high - low));
    let gap = |axis: usize, turn: f64| (own[axis][0] + turn - model[axis][1]).max(model[axis][0] - own[axis][1] - turn);
    let turns: &[f64] = if own.as_flattened().iter().chain(model.as_flattened()).all(|x| x.abs() <= 360.0) {
        &[0.0, -360.0, 360.0]
    } else {
        &[0.0]
    };
    if gap(1, 0.0) <= size && turns.iter().any(|&turn| gap(0, turn) <= size) {
        return Ok(());
    }
    let [own, model] = [own, model].map(super::mask::in_words);
    Err(Error::Shape(format!(
        "{what} span {own}, far from the model's {model}. Both must be in the same coordinates, east and then north"
    )))
}
