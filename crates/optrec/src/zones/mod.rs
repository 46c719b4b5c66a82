//! The mean of the function over polygons, and the share of each that lies above a threshold. See `docs/reference/regions.md`.
//!
//! Calibrated bounds are quantiles over joint draws at nodes that fill the polygon evenly. With a radius they are `proved`.

mod proved;

use std::ops::ControlFlow;

use optrec_core::data::{Cells, Frame, Input, find_column};
use optrec_core::numeric::simd::dot;
use optrec_core::plane::{Outline, Point, turn};
use optrec_core::text::quoted;
use optrec_core::{Error, Monitor, Progress, Result};

use crate::grid::{Covariates, Layers, Polygon, Slice, check_near, plane_of};
use crate::model::{Asked, Model, Models, Query, Repeats, Simulation, triple};

/// The draws behind calibrated bounds. Their 95% limits then err by about 2% of their width.
const DRAWS: usize = 1000;
/// The nodes of a zone for each row that it would hold if the rows lay evenly, and the fewest and the most. The errors between
/// rows are then resolved. The value takes this many times as many, since they cost far less.
const NODES_PER_ROW: f64 = 8.0;
const NODES: [usize; 2] = [256, 16_384];
const FINER: usize = 8;
/// Kilometres in a degree of arc.
pub(crate) const KILOMETRES: f64 = 111.195;

/// Polygons to ask about.
#[derive(Debug, Clone, Copy)]
pub struct Zones<'a> {
    /// The polygons of each zone, in the inputs that run east and north: a place on the globe, two numbers that are named so, or else the first two.
    pub shapes: &'a [Vec<Polygon>],
    /// A row for each zone, which gives any further inputs.
    pub properties: &'a Frame,
    /// Layers that give further inputs. Where one is empty, that part of a zone is left out.
    pub covariates: Option<&'a dyn Covariates>,
    /// A limit, for the share of each zone that lies above it.
    pub threshold: Option<f64>,
}

/// Nodes of one zone, each with its share of the area.
struct Nodes {
    asked: Asked,
    weights: Vec<f64>,
    area: f64,
}

struct Layout<'a> {
    models: &'a Models,
    zones: Zones<'a>,
    plane: [usize; 2],
    is_globe: bool,
    layers: Option<Layers<'a>>,
    /// The inputs that the properties give, each with its place among them.
    given: Vec<(String, usize)>,
}

impl Models {
    /// The name of each column of [`Models::over_zones`].
    pub fn zone_headings(&self, has_threshold: bool) -> Vec<String> {
        let names = &["value", "lower", "upper", "share_above", "share_lower", "share_upper"]
            [..if has_threshold { 6 } else { 3 }];
        let named = |model: &Model, name: &str| {
            if self.len() > 1 { format!("{}_{name}", model.samples().target()) } else { name.into() }
        };
        ["area".into()]
            .into_iter()
            .chain(self.iter().flat_map(|model| names.iter().map(move |name| named(model, name))))
            .collect()
    }

    /// For each zone its area, and for each target the function's mean over it with bounds; then the same for the share above any
    /// threshold. On the globe, areas are square kilometres. A zone with no polygon gets NaN.
    ///
    /// # Errors
    /// If an input is given by nothing, a polygon is not valid, or all lie far from the data.
    pub fn over_zones(&self, zones: Zones, monitor: Monitor) -> Result<Vec<Vec<f64>>> {
        crate::model::Wanted { threshold: zones.threshold, ..Default::default() }.check()?;
        let layout = Layout::new(self, zones)?;
        let draws = |model| {
            Model::calibrated(model)
                .map(|_| model.simulation(DRAWS, model.settings().seed).map(Simulation::sharing_gaps))
                .transpose()
        };
        let simulations = self.iter().map(draws).collect::<Result<Vec<_>>>()?;
        let mut columns = vec![Vec::new(); self.zone_headings(zones.threshold.is_some()).len()];
        for (zone, polygons) in zones.shapes.iter().enumerate() {
            monitor.report("zones", zone, Some(zones.shapes.len()))?;
            let row = match polygons.is_empty() {
                true => Vec::new(),
                false => {
                    let outline = Outline::new(polygons.clone())
                        .map_err(|cause| Error::Shape(format!("zone {}: {cause}", zone + 1)))?;
                    // The work within a zone can be stopped, but is no stage of its own.
                    let listener = |_: Progress| match monitor.report("zones", zone, Some(zones.shapes.len())) {
                        Ok(()) => ControlFlow::Continue(()),
                        Err(_) => ControlFlow::Break(()),
                    };
                    layout.answers(zone, &outline, &simulations, Monitor::new(&listener))?
                }
            };
            columns
                .iter_mut()
                .enumerate()
                .for_each(|(place, column)| column.push(row.get(place).copied().unwrap_or(f64::NAN)));
        }
        Ok(columns)
    }
}

impl<'a> Layout<'a> {
    fn new(models: &'a Models, zones: Zones<'a>) -> Result<Self> {
        let schema = models[0].samples().schema();
        if models.iter().any(|model| model.samples().schema().period.is_some()) {
            return Err(Error::Shape(
                "a target that wraps has no mean over a zone: fit its sine and its cosine".into(),
            ));
        }
        let (names, layers) = (schema.columns(), zones.covariates.map(|own| Layers::new(own, schema)).transpose()?);
        let covered = layers.as_ref().map_or(Vec::new(), Layers::columns);
        let property = |column: usize| find_column(zones.properties.names(), &names[column]).ok();
        // A property may also be the zone's own centre, so it rules an input out only if that leaves just two.
        let (told, open): (Vec<_>, Vec<_>) =
            (0..names.len()).partition(|column| covered.contains(column) || property(*column).is_some());
        let Some(plane) = plane_of(schema, &told).filter(|_| open.len() == 2).or_else(|| plane_of(schema, &covered))
        else {
            return Err(Error::Shape(
                "zones lie on a map, so the model needs two inputs that run east and north".into(),
            ));
        };
        let rest =
            Vec::from_iter((0..names.len()).filter(|column| !plane.contains(column) && !covered.contains(column)));
        let missing = Vec::from_iter(
            rest.iter().filter(|&&column| property(column).is_none()).map(|&column| names[column].clone()),
        );
        if !missing.is_empty() {
            let (missing, plane) = (quoted(&missing), quoted(&plane.map(|column| names[column].clone())));
            return Err(Error::Shape(format!(
                "the zones lie in {plane}, but the model also needs {missing}: give each as a property of the zones, or with --covariates"
            )));
        }
        if !rest.is_empty() && zones.properties.rows() != zones.shapes.len() {
            let (rows, count) = (zones.properties.rows(), zones.shapes.len());
            return Err(Error::Shape(format!("there are {count} zones, but {rows} rows of their properties")));
        }
        let corners = zones.shapes.iter().flatten().flatten().flatten();
        if corners.clone().next().is_some() {
            let own =
                [0, 1].map(|axis| optrec_core::numeric::statistics::extent(corners.clone().map(|point| point[axis])));
            check_near("the zones", own, plane.map(|column| Slice::typical(&models[0]).ranges()[column]))?;
        }
        let is_globe = matches!(schema.column_inputs().nth(plane[0]), Some(Input::Place { .. }));
        let given = rest.into_iter().filter_map(|column| Some((names[column].clone(), property(column)?))).collect();
        Ok(Self { models, zones, plane, is_globe, layers, given })
    }

    fn answers(
        &self,
        zone: usize,
        outline: &Outline,
        simulations: &[Option<Simulation>],
        monitor: Monitor,
    ) -> Result<Vec<f64>> {
        let samples = self.models[0].samples();
        let sides = self.models[0].settings().domain.as_ref().map_or(Vec::new(), |own| own.ranges(samples.schema()));
        let rows = self
            .plane
            .iter()
            .fold(samples.len() as f64 * outline.area(), |rows, &column| rows / (sides[column][1] - sides[column][0]));
        let count = ((NODES_PER_ROW * rows) as usize).clamp(NODES[0], NODES[1]);
        let (coarse, fine) = (self.nodes(zone, outline, count)?, self.nodes(zone, outline, FINER * count)?);
        let mut row = vec![fine.area];
        for (target, (model, simulation)) in
            self.models.iter().zip(simulations).enumerate().filter(|_| !coarse.weights.is_empty())
        {
            let (query, threshold) = (coarse.asked.query(target, None), self.zones.threshold.unwrap_or(f64::INFINITY));
            let share = |values: &[f64], weights: &[f64]| {
                let above =
                    values.iter().map(|&value| if value.is_nan() { value } else { f64::from(value > threshold) });
                dot(&Vec::from_iter(above), weights).clamp(0.0, 1.0)
            };
            let values = model.values(fine.asked.query(target, None).sites)?;
            let value = dot(&values, &fine.weights);
            let [mean, above] = match simulation {
                Some(simulation) => {
                    let draws = simulation.draws(Query { levels: None, ..query }, &mut Repeats::default(), monitor)?;
                    let means = Vec::from_iter(draws.iter().map(|draw| dot(draw, &coarse.weights)));
                    let shares = Vec::from_iter(draws.iter().map(|draw| share(draw, &coarse.weights)));
                    let [centre, expected] = [&means, &shares].map(|all| all.iter().sum::<f64>() / DRAWS as f64);
                    let (link, level) = (model.link(), model.settings().level);
                    // The draws say how far the mean may lie from the fit's, which finer nodes give better.
                    let mean = triple(
                        value,
                        means.iter().map(|own| link.clamp(own + value - centre)),
                        level,
                        [f64::NEG_INFINITY, f64::INFINITY],
                    );
                    let expected = if expected.is_nan() { share(&values, &fine.weights) } else { expected };
                    [mean, triple(expected, shares.into_iter(), level, [0.0, 1.0])]
                }
                None => {
                    let turned =
                        |point: &Point| if self.plane[0] < self.plane[1] { *point } else { [point[1], point[0]] };
                    let rings =
                        |polygon: &Polygon| polygon.iter().map(|ring| ring.iter().map(turned).collect()).collect();
                    let [mean, above] = proved::over(
                        model,
                        &Outline::new(self.zones.shapes[zone].iter().map(rings).collect())?,
                        threshold,
                    )?;
                    [
                        [value, mean.low, mean.high],
                        [share(&values, &fine.weights).clamp(above.low, above.high), above.low, above.high],
                    ]
                }
            };
            row.extend(mean.into_iter().chain(above.into_iter().filter(|_| self.zones.threshold.is_some())));
        }
        Ok(row)
    }

    fn nodes(&self, zone: usize, outline: &Outline, count: usize) -> Result<Nodes> {
        let (mut points, names) = (filling(outline, count), self.models[0].samples().schema().columns());
        let mut columns = Vec::new();
        if let Some(covered) = self.layers.as_ref().map(|layers| layers.at(&points)).transpose()? {
            (points, columns) = (covered.places.iter().map(|&place| points[place]).collect(), covered.columns);
        }
        let along = |axis: usize| {
            (names[self.plane[axis]].clone(), Cells::Numbers(points.iter().map(|point| point[axis]).collect()))
        };
        let properties = self.zones.properties;
        let given = self
            .given
            .iter()
            .map(|(name, place)| (name.clone(), Cells::Text(vec![properties.text(*place, zone).into(); points.len()])));
        let frame =
            Frame::new([0, 1].map(along).into_iter().chain(columns).chain(given), properties.notation().clone())?;
        let asked = self.models.read(&frame).map_err(|mut error| {
            if let Error::Text { row, .. } | Error::Cell { row, .. } = &mut error {
                *row = zone + 1;
            }
            error
        })?;
        let size =
            |point: &Point| if self.is_globe { KILOMETRES * KILOMETRES * point[1].to_radians().cos() } else { 1.0 };
        let total: f64 = points.iter().map(size).sum();
        Ok(Nodes {
            asked,
            weights: points.iter().map(|point| size(point) / total).collect(),
            area: outline.area() * (total / count as f64) + 0.0,
        })
    }
}

/// So many points that each stand for an equal area: a Fibonacci lattice, laid along the triangles one after another.
fn filling(outline: &Outline, count: usize) -> Vec<Point> {
    let areas =
        Vec::from_iter(outline.triangles().iter().map(|own| turn(own.corners[0], own.corners[1], own.corners[2])));
    let (each, mut before, mut points) = (areas.iter().sum::<f64>() / count as f64, 0.0, Vec::with_capacity(count));
    for (triangle, area) in outline.triangles().iter().zip(areas) {
        let [a, b, c] = triangle.corners;
        while points.len() < count && (points.len() as f64 + 0.5) * each <= before + area {
            let place = points.len() as f64 + 0.5;
            let (out, across) = (((place * each - before) / area).sqrt(), (place * 0.618_033_988_749_895).fract());
            points.push([0, 1].map(|axis| a[axis] + out * (b[axis] - a[axis] + across * (c[axis] - b[axis]))));
        }
        before += area;
    }
    points
}
