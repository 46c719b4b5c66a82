//! The main picture of a model: its curve, its maps, or the effect of each input.

use optrec::grid::{Axis, Grid, GridSpec, Slice, Unit, is_map};
use optrec::{Error, Family, Input, Interval, Kind, Model, Models, Monitor, Predictions, Query, Result, Sites, Wanted};
use serde::Serialize;

use crate::words::bounds_in_words;

/// The most sites that are drawn.
const MOST_POINTS: usize = 4000;
/// The most inputs whose effects are drawn, and the most labels of a category.
const MOST_CURVES: usize = 12;
const MOST_LABELS: usize = 12;
/// Nodes along a curve that stands alone, one of several, a map of values, and at most a map of bounds.
const CURVE_NODES: usize = 801;
const EFFECT_NODES: usize = 101;
const VALUE_NODES: usize = 100_000;
const WIDTH_NODES: usize = 40_000;

const OFF_MESH: &str = "the function is known only at the rows of its class's table, which make no one curve or map";

/// What to draw of a model.
#[derive(Debug, Clone, Serialize)]
pub struct Picture {
    /// The name of the target.
    pub target: String,
    /// What the bounds are, in a few words.
    pub bounds: String,
    /// Maps, if two inputs vary or one is a place.
    pub map: Option<Map>,
    /// A curve along each input that is on no map, the strongest first.
    pub curves: Vec<Curve>,
    /// How many weaker inputs have no curve.
    pub omitted: usize,
    /// The name and cell of each input, where it is held while others vary. Empty if everything varies at once.
    pub held: Vec<(String, String)>,
    /// The range of the target that the curves should show.
    pub range: [f64; 2],
}

/// The value and the uncertainty over two inputs.
#[derive(Debug, Clone, Serialize)]
pub struct Map {
    /// The fitted function.
    pub value: Sheet,
    /// Half the distance between the bounds.
    pub half_width: Sheet,
    /// The sites, or a sample of very many.
    pub sites: Vec<[f64; 2]>,
    /// The height to draw it with, over its width.
    pub aspect: f64,
    /// Whether each node shows the nearest row of the class's table, where alone the function is known.
    pub is_on_mesh: bool,
}

/// Numbers at the nodes of two axes, in reading order.
#[derive(Debug, Clone, Serialize)]
pub struct Sheet {
    /// East, then north.
    pub axes: [Axis; 2],
    /// The numbers.
    pub numbers: Vec<f64>,
    /// The range that its colours should span.
    pub range: [f64; 2],
}

/// The value and the bounds along one input.
#[derive(Debug, Clone, Serialize)]
pub struct Curve {
    /// The input's column.
    pub name: String,
    /// What `x` counts; none for a category, where it counts `labels`.
    pub unit: Option<Unit>,
    /// The labels of a category.
    pub labels: Vec<String>,
    /// Rising values of the input.
    pub x: Vec<f64>,
    /// The fitted function there.
    pub value: Vec<f64>,
    /// The lower bounds.
    pub lower: Vec<f64>,
    /// The upper bounds.
    pub upper: Vec<f64>,
    /// The input and the measurement of each sample, or of some of very many.
    pub samples: Vec<[f64; 2]>,
    /// Whether nothing else varies, so that those measurements belong on the curve.
    pub is_whole: bool,
}

impl Picture {
    /// Works out the picture, at a resolution that takes a few seconds at most.
    ///
    /// # Errors
    /// As [`Model::predict_with`].
    pub fn of(model: &Model, monitor: Monitor) -> Result<Self> {
        let (slice, schema) = (Slice::typical(model), model.samples().schema());
        let mut varying = varying(&slice);
        let (count, inputs) = (varying.len(), Vec::from_iter(schema.column_inputs()));
        let among = |test: fn(&Input) -> bool| {
            <[usize; 2]>::try_from(Vec::from_iter(varying.iter().copied().filter(|&column| test(inputs[column])))).ok()
        };
        let mapped = among(|input| matches!(input, Input::Place { .. }))
            .or_else(|| among(|input| !matches!(input, Input::Category { .. })));
        let map = mapped.map(|columns| Map::of(model, columns, monitor)).transpose()?;
        varying.retain(|column| !mapped.is_some_and(|mapped| mapped.contains(column)));
        if model.mesh().is_some() && count > 1 && !varying.is_empty() {
            return Err(Error::Shape(OFF_MESH.into()));
        }

        let strength = |&column: &usize| {
            let [low, high] =
                extent(model.unwrapped_values(&along(model, &slice, column, &steps(model, &slice, column, 41))?)?);
            Ok((high - low, column))
        };
        let mut ranked = varying.iter().map(strength).collect::<Result<Vec<_>>>()?;
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.truncate(MOST_CURVES);
        let nodes =
            (model.effort()? / ranked.len().max(1)).clamp(21, if count == 1 { CURVE_NODES } else { EFFECT_NODES });
        let curves = ranked.iter().map(|&(_, column)| Curve::of(model, &slice, column, nodes, monitor));
        let curves = curves.collect::<Result<Vec<_>>>()?;
        Ok(Self {
            target: model.samples().target().into(),
            bounds: bounds_in_words(model, shown_interval(model)),
            omitted: varying.len() - curves.len(),
            held: if count > 1 && !curves.is_empty() { slice.held(&[]) } else { Vec::new() },
            range: range_of(&curves),
            map,
            curves,
        })
    }
}

/// The bounds of one count or one trial would show little, so a picture has those of their rate.
fn shown_interval(model: &Model) -> Interval {
    if model.family() == Family::Gaussian { model.default_interval() } else { Interval::Function }
}

/// The columns that the domain gives room to vary.
pub fn varying(slice: &Slice) -> Vec<usize> {
    (0..slice.ranges().len()).filter(|&column| slice.ranges()[column][0] < slice.ranges()[column][1]).collect()
}

/// The least and greatest of the finite numbers; 0 if there are none.
pub fn extent(numbers: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let finite = numbers.into_iter().filter(|x| x.is_finite()).map(|x| [x, x]);
    finite.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or([0.0; 2])
}

/// The values and the measurements, and as much of the bounds as does not squash those.
pub fn range_of(curves: &[Curve]) -> [f64; 2] {
    let samples = curves.iter().flat_map(|curve| &curve.samples).map(|sample| sample[1]);
    let [least, most] = extent(samples.clone());
    let values = curves.iter().flat_map(|curve| curve.value.iter().copied());
    let [low, high] = extent(values.chain(samples.filter(|_| curves[0].is_whole)));
    let room = Some((high - low).max(most - least)).filter(|&room| room > 0.0).unwrap_or(f64::INFINITY);
    let bounds = curves.iter().flat_map(|curve| curve.lower.iter().chain(&curve.upper));
    extent(bounds.map(|bound| bound.clamp(low - room, high + room)).chain([low, high]))
}

/// Up to `MOST_POINTS` places among so many. A fixed stride would line up with the rows of a lattice.
pub fn thinned(count: usize) -> impl Iterator<Item = usize> {
    let kept = count.min(MOST_POINTS);
    (0..kept).map(move |k| {
        let (start, end) = (k * count / kept, (k + 1) * count / kept);
        start + (((k * k) as f64 * 0.618_033_988_749_895).fract() * (end - start) as f64) as usize
    })
}

/// So many values across the domain of a column, or each of its labels. On a mesh they are some of those that it has.
fn steps(model: &Model, slice: &Slice, column: usize, nodes: usize) -> Vec<f64> {
    let (schema, [low, high]) = (model.samples().schema(), slice.ranges()[column]);
    if let Some(mesh) = model.mesh() {
        let mut all = Vec::from_iter(mesh.iter().map(|site| slice.values_of(site)[column]));
        all.sort_by(f64::total_cmp);
        all.dedup();
        let kept = nodes.min(all.len());
        return (0..kept).map(|k| all[k * (all.len() - 1) / (kept - 1).max(1)]).collect();
    }
    let nodes = if Unit::of(schema, column).is_some() { nodes } else { high as usize + 1 };
    (0..nodes).map(|k| (low + (high - low) * k as f64 / (nodes - 1) as f64).min(high)).collect()
}

/// The sites of a slice with one column at each of these values; on a mesh, the rows that are nearest to those.
pub fn along(model: &Model, slice: &Slice, column: usize, values: &[f64]) -> Result<Sites> {
    let (schema, mut row) = (model.samples().schema(), slice.values().to_vec());
    let sites = values.iter().flat_map(|&x| {
        row[column] = x;
        schema.site(&row)
    });
    let sites = Sites::new(schema.dimension(), Vec::from_iter(sites))?;
    Ok(model.mesh().zip(model.nearest_on_mesh(&sites)).map_or(sites, |(mesh, rows)| mesh.select(rows)))
}

impl Curve {
    pub(crate) fn of(model: &Model, slice: &Slice, column: usize, nodes: usize, monitor: Monitor) -> Result<Self> {
        let (samples, schema) = (model.samples(), model.samples().schema());
        let sample = |row: usize| [slice.values_of(samples.sites().get(row))[column], samples.shown_value(row)];
        // A mean lies near the curve at its centre, but a slope is in other units.
        let is_level = |&row: &usize| !matches!(samples.sites().kind(row), Some(Kind::Slope(_)) | None);
        let mut points = Vec::from_iter(thinned(samples.len()).filter(is_level).map(sample));
        let (mut x, is_whole) = (steps(model, slice, column, nodes), varying(slice) == [column]);
        let mut labels = Vec::new();
        if let Some(Input::Category { labels: all, .. }) = schema.column_inputs().nth(column) {
            x.sort_by_cached_key(|&code| std::cmp::Reverse(points.iter().filter(|point| point[0] == code).count()));
            x.truncate(MOST_LABELS);
            x.sort_by(f64::total_cmp);
            labels.extend(x.iter().map(|&code| all[code as usize].clone()));
            let moved = |&[code, y]: &[f64; 2]| Some([x.iter().position(|&other| other == code)? as f64, y]);
            points = points.iter().filter_map(moved).collect();
        } else if is_whole && points.len() < nodes {
            // Bounds pinch at the sites, which equal steps would miss.
            let [low, high] = slice.ranges()[column];
            x.extend(points.iter().map(|point| point[0]).filter(|x| (low..=high).contains(x)));
            x.sort_by(f64::total_cmp);
            x.dedup();
        }
        let Predictions { value, lower, upper, .. } = model.predict_with(
            Query { interval: Some(shown_interval(model)), ..(&along(model, slice, column, &x)?).into() },
            monitor,
        )?;
        let x = if labels.is_empty() { x } else { (0..labels.len()).map(|place| place as f64).collect() };
        let (name, unit) = (schema.columns().swap_remove(column), Unit::of(schema, column));
        Ok(Self { name, unit, labels, x, value, lower, upper, samples: points, is_whole })
    }
}

impl Map {
    fn of(model: &Model, columns: [usize; 2], monitor: Monitor) -> Result<Self> {
        let (models, samples) = (Models::from(model.clone()), model.samples());
        let axes = columns.map(|column| samples.schema().columns().swap_remove(column)).into();
        let grid = Grid::new(&models, &GridSpec { axes, shape: vec![2], ..GridSpec::default() })?;
        let sheet = |grid: Grid, numbers: Vec<f64>| Sheet {
            axes: [0, 1].map(|axis| grid.axes()[axis].clone()),
            range: extent(numbers.iter().copied()),
            numbers,
        };
        let (east, north) = (&grid.axes()[0], &grid.axes()[1]);
        let shrink = if north.unit == Unit::Latitude { north.low.midpoint(north.high).to_radians().cos() } else { 1.0 };
        let aspect = if is_map(east, north) { (north.span() / (east.span() * shrink)).clamp(0.2, 2.0) } else { 0.8 };
        let [fine, coarse] = [VALUE_NODES, model.effort()?.clamp(150, WIDTH_NODES)]
            .map(|nodes| grid.with_nodes(|axis| (nodes as f64 * [aspect.recip(), aspect][axis]).sqrt() as usize));
        let value = results(&fine, Wanted::default(), monitor)?.swap_remove(0);
        let bounds = results(
            &coarse,
            Wanted { bounds: true, interval: Some(shown_interval(model)), ..Wanted::default() },
            monitor,
        )?;
        let half_width = bounds[1].iter().zip(&bounds[2]).map(|(lower, upper)| (upper - lower) / 2.0).collect();

        let sites = thinned(samples.len()).map(|row| grid.place(samples.sites().get(row))).map(|at| [at[0], at[1]]);
        let (mut value, [least, most]) =
            (sheet(fine, value), extent((0..samples.len()).map(|row| samples.shown_value(row))));
        // A wild guess in a corner without data must not take the colours from the part that has some.
        let [low, high] = value.range;
        if (1e-3..0.8).contains(&((high.min(most) - low.max(least)) / (high - low))) {
            value.range = [low.max(least), high.min(most)];
        }
        let is_on_mesh = model.mesh().is_some();
        Ok(Self { sites: sites.collect(), value, half_width: sheet(coarse, half_width), aspect, is_on_mesh })
    }
}

/// The value at each node of one model's grid, and then the bounds if they are wanted. On a mesh, each node gets those of
/// the nearest row.
fn results(grid: &Grid, wanted: Wanted, monitor: Monitor) -> Result<Vec<Vec<f64>>> {
    let model = &grid.models()[0];
    let Some(mesh) = model.mesh() else { return grid.all_results(wanted, monitor) };
    let nodes = grid.models().read(&grid.cells(0..grid.nodes()))?;
    let nearest = model.nearest_on_mesh(nodes.query(0, None).sites).unwrap_or_default();
    let mut rows = nearest.clone();
    rows.sort_unstable();
    rows.dedup();
    let sites = mesh.select(rows.iter().copied());
    let columns = match wanted.bounds {
        true => model.predict_with((&sites).into(), monitor).map(|at| vec![at.value, at.lower, at.upper])?,
        false => vec![model.values(&sites)?],
    };
    let spread =
        |column: &Vec<f64>| nearest.iter().map(|row| column[rows.partition_point(|other| other < row)]).collect();
    Ok(columns.iter().map(spread).collect())
}
