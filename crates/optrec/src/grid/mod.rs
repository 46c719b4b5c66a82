//! Regular grids through a model's domain, in the user's terms.
//!
//! Some inputs are axes, and the others are held at one value each. Nodes are numbered as a map is read: along the
//! first axis from west to east, then along the second from north to south, then up any further axes.

mod axis;
mod covariates;
mod mask;
mod slice;

use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;
use std::sync::Arc;

pub use axis::{Axis, Unit, round_step};
pub use covariates::Covariates;
pub(crate) use covariates::{Layers, check_near, plane_of};
pub use mask::{Mask, Polygon};
use optrec_core::data::{Domain, Frame, Input, Notation};
use optrec_core::error::refuse;
use optrec_core::text::{counted, quoted};
use optrec_core::{Error, Monitor, Progress, Result};
pub use slice::Slice;
pub(crate) use slice::values_near;

use crate::model::{Asked, Heading, Model, Models, Repeats, Simulation, Wanted};

/// The most nodes of a grid. Derived: three results at each fill 48 GB.
pub const MOST_NODES: usize = 2_000_000_000;
/// Nodes that are worked on at once: enough to keep the threads busy, in a few megabytes.
const BLOCK: usize = 1 << 15;
/// The nodes along a side, unless more is said, of grids with one, two and more axes: enough for a picture.
const USUAL_NODES: [usize; 3] = [501, 251, 21];
/// By default, sides that differ by less than this factor are taken for a map, which gets square cells.
const MAP_RATIO: f64 = 8.0;

/// Which grid is wanted. The default is a map over the first two inputs.
#[derive(Debug, Clone, Default)]
pub struct GridSpec {
    /// The columns to lay the axes along. By default they are the first that vary and are not held, a place first.
    pub axes: Vec<String>,
    /// The nodes along each axis, or one count for all.
    pub shape: Vec<usize>,
    /// Instead, the distance between nodes: in days for a date, and in hours for a time.
    pub step: Vec<f64>,
    /// A side for each axis, or one for all; by default the model's.
    pub domain: Option<Domain>,
    /// Columns that are no axes, with a cell for each. The rest are held at their median, or their commonest label.
    pub at: Vec<(String, String)>,
    /// Where results are wanted, in the plane of the first two axes; by default everywhere.
    pub mask: Option<Mask>,
    /// Layers that give the nodes, and the inputs that they are named after. Where one is empty there is no result.
    pub covariates: Option<Arc<dyn Covariates>>,
    /// So many joint draws, and their seed, to give in place of the value and its bounds.
    pub draws: Option<(usize, u64)>,
}

/// The nodes of a grid, and the models that are asked about them.
#[derive(Debug, Clone)]
pub struct Grid<'a> {
    models: &'a Models,
    axes: Vec<Axis>,
    slice: Slice<'a>,
    /// Results are wanted within all of these.
    regions: Vec<Vec<Polygon>>,
    covariates: Option<Arc<dyn Covariates>>,
    /// The input columns that those give.
    covered: Vec<usize>,
    simulation: Option<Arc<Simulation<'a>>>,
}

impl<'a> Grid<'a> {
    /// Lays out a grid. Nothing is predicted yet.
    ///
    /// # Errors
    /// If the spec does not suit the inputs, the grid is past [`MOST_NODES`], or the mask leaves none of it.
    pub fn new(models: &'a Models, spec: &GridSpec) -> Result<Self> {
        let model = &models[0];
        let mut slice = Slice::typical(model);
        let held = spec.at.iter().map(|(name, cell)| slice.hold(name, cell)).collect::<Result<Vec<_>>>()?;
        let layers = spec.covariates.as_deref().map(|own| Layers::new(own, slice.schema())).transpose()?;
        let covered = layers.as_ref().map_or(Vec::new(), Layers::columns);
        let axes = match &spec.covariates {
            Some(covariates) => of_covariates(&**covariates, &slice, spec, &held, &covered)?,
            None => {
                spaced(model, sides(model, &slice, &axis_columns(&slice, spec, &held)?, spec.domain.as_ref())?, spec)?
            }
        };
        let count = axes.iter().fold(1_usize, |count, axis| count.saturating_mul(axis.count));
        Error::check_limit("nodes", count, MOST_NODES, "ask for a coarser grid")?;
        axes.iter().try_for_each(Axis::check)?;
        let simulation = spec
            .draws
            .map(|(count, seed)| models.of_target(None)?.simulation(count, seed).map(Arc::new))
            .transpose()?;
        let mut grid =
            Self { models, axes, slice, regions: Vec::new(), covariates: spec.covariates.clone(), covered, simulation };
        grid.regions = spec.mask.iter().map(|mask| mask.region(&grid)).collect::<Result<_>>()?;
        let is_map = grid.axes.len() > 1 && [0, 1].map(|axis| grid.axes[axis].column) == [0, 1];
        let domains = spec.domain.iter().chain(model.settings().domain.iter().filter(|_| is_map));
        for outline in domains.filter_map(Domain::outline) {
            grid.regions.push(Mask::Polygons(outline.polygons().to_vec()).region(&grid)?);
        }
        Ok(grid)
    }

    /// The models, one for each target.
    pub fn models(&self) -> &'a Models {
        self.models
    }

    /// The axes, of which the first runs fastest.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The name and the cell of each input that is no axis.
    pub fn held(&self) -> Vec<(String, String)> {
        self.slice.held(&Vec::from_iter(self.axes.iter().map(|axis| axis.column).chain(self.covered.iter().copied())))
    }

    /// The heading of each column of [`Grid::results`].
    pub fn headings(&self, wanted: Wanted) -> Vec<Heading> {
        self.simulation.as_ref().map_or_else(|| self.models.headings(wanted), |own| Heading::of_draws(own.count()))
    }

    /// Whether its results are draws.
    pub fn has_draws(&self) -> bool {
        self.simulation.is_some()
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.axes.iter().map(|axis| axis.count).product()
    }

    /// The same grid with as many nodes along each axis as `count` gives for its place, and at least 2.
    pub fn with_nodes(&self, count: impl Fn(usize) -> usize) -> Self {
        let axes =
            self.axes.iter().enumerate().map(|(index, axis)| Axis { count: count(index).max(2), ..axis.clone() });
        Self { axes: axes.collect(), ..self.clone() }
    }

    /// The coordinate of a node along an axis, counted in the order of the nodes: the second axis falls.
    pub fn coordinate(&self, axis: usize, index: usize) -> f64 {
        self.axes[axis].node(if axis == 1 { self.axes[1].count - 1 - index } else { index })
    }

    /// Where a site of the first model lies along each axis.
    pub fn place(&self, site: &[f64]) -> Vec<f64> {
        self.place_of(&self.slice.schema().values(site))
    }

    fn place_of(&self, values: &[f64]) -> Vec<f64> {
        self.axes.iter().map(|axis| axis.wrapped(values[axis.column])).collect()
    }

    /// These nodes as a table of the input columns, but for those that covariates give.
    pub fn cells(&self, nodes: impl Iterator<Item = usize>) -> Frame {
        let (usual, mut values) = (self.slice.values(), Vec::new());
        for mut node in nodes {
            let start = values.len();
            values.extend_from_slice(usual);
            for (index, axis) in self.axes.iter().enumerate() {
                values[start + axis.column] = self.coordinate(index, node % axis.count);
                node /= axis.count;
            }
        }
        self.slice.schema().cells_of(&Vec::from_iter(values.chunks_exact(usual.len()))).without(&self.covered)
    }

    /// Some nodes as a query. Those at which a covariate is empty are taken out.
    ///
    /// # Errors
    /// If the covariates cannot be read, or do not suit their inputs.
    pub fn asked(&self, nodes: &mut Vec<usize>) -> Result<Asked> {
        let Some(covariates) = &self.covariates else { return self.models.read(&self.cells(nodes.iter().copied())) };
        let point = |node: &usize| {
            [self.coordinate(0, node % self.axes[0].count), self.coordinate(1, node / self.axes[0].count)]
        };
        let covered = Layers::new(&**covariates, self.slice.schema())?.at(&Vec::from_iter(nodes.iter().map(point)))?;
        *nodes = covered.places.iter().map(|&place| nodes[place]).collect();
        let own = self.cells(nodes.iter().copied());
        let columns = own.names().iter().enumerate().map(|(column, name)| (name.clone(), own.cells(column).clone()));
        self.models.read(&Frame::new(columns.chain(covered.columns), Notation::default())?)
    }

    /// The nodes in ranges of a size that is efficient, and made of whole rows where there is more than one row.
    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let row = if self.axes.len() > 1 { self.axes[0].count } else { 1 };
        optrec_core::numeric::parallel::ranges(
            self.nodes(),
            row * (BLOCK / (1 + self.simulation.as_ref().map_or(0, |own| own.count() / 64)) / row).max(1),
        )
    }

    /// The columns of [`Models::results`] at these nodes, with NaN outside the mask. The monitor hears of the whole grid.
    ///
    /// # Errors
    /// As [`Models::results`].
    pub fn results(&self, nodes: Range<usize>, wanted: Wanted, monitor: Monitor) -> Result<Vec<Vec<f64>>> {
        let report = |done: usize| monitor.report("nodes", nodes.start + done, Some(self.nodes()));
        report(0)?;
        // The nodes are held as values, as cells and as sites, beside their results.
        optrec_core::memory::claim::<f64>(nodes.len() * (4 * self.slice.schema().dimension() + 8));
        let listener = |progress: Progress| report(progress.done).map_or(Break(()), Continue);
        let mut kept = Vec::from_iter(nodes.clone());
        for inside in self.regions.iter().map(|region| mask::inside(region, self, nodes.clone())) {
            kept.retain(|node| inside.binary_search(node).is_ok());
        }
        let (asked, monitor) = (self.asked(&mut kept)?, Monitor::new(&listener));
        let results = match &self.simulation {
            Some(simulation) => simulation.draws(asked.query(0, wanted.interval), &mut Repeats::default(), monitor)?,
            None => self.models.results(&asked, wanted, monitor)?,
        };
        let spread_out = |column| scattered(nodes.len(), kept.iter().map(|node| node - nodes.start), column);
        Ok(if kept.len() == nodes.len() { results } else { results.into_iter().map(spread_out).collect() })
    }

    /// The results at every node.
    ///
    /// # Errors
    /// As [`Grid::results`], or if they do not fit in memory.
    pub fn all_results(&self, wanted: Wanted, monitor: Monitor) -> Result<Vec<Vec<f64>>> {
        // Derived: three results at each fill 4.8 GB.
        const MOST: usize = 200_000_000;
        let remedy = "ask for a coarser grid, or write it to a file";
        Error::check_limit("nodes in memory", self.nodes(), MOST, remedy)?;
        let bands = self.headings(wanted).len();
        optrec_core::memory::check::<f64>(bands * self.nodes()).map_err(Error::OutOfMemory)?;
        let mut all = Vec::from_iter((0..bands).map(|_| Vec::with_capacity(self.nodes())));
        for nodes in self.blocks() {
            all.iter_mut().zip(self.results(nodes, wanted, monitor)?).for_each(|(all, more)| all.extend(more));
        }
        Ok(all)
    }
}

/// A list of `count` numbers, with these values in these places and NaN in the others.
pub(crate) fn scattered(count: usize, places: impl Iterator<Item = usize>, values: Vec<f64>) -> Vec<f64> {
    let mut all = vec![f64::NAN; count];
    places.zip(values).for_each(|(place, value)| all[place] = value);
    all
}

/// The places, among the input columns, of those that become axes.
fn axis_columns(slice: &Slice, spec: &GridSpec, held: &[usize]) -> Result<Vec<usize>> {
    let inputs = Vec::from_iter(slice.schema().column_inputs());
    if !spec.axes.is_empty() {
        let columns = spec.axes.iter().map(|name| slice.find(name)).collect::<Result<Vec<_>>>()?;
        for (index, (column, name)) in columns.iter().zip(&spec.axes).enumerate() {
            if held.contains(column) || columns[..index].contains(column) {
                refuse!("{name:?} is given twice: an input is either one axis or held at one value");
            }
        }
        return Ok(columns);
    }
    let varies = |column: usize| slice.ranges()[column][0] < slice.ranges()[column][1];
    let free = (0..inputs.len()).filter(|&k| !held.contains(&k) && varies(k) && Unit::of(slice.schema(), k).is_some());
    let mut free = Vec::from_iter(free);
    let is_boolean = |column: usize| slice.schema().is_boolean(inputs[column]);
    free.sort_by_key(|&column| (is_boolean(column), !matches!(inputs[column], Input::Place { .. })));
    // Inputs that are named east and north run so: under polygons always, and otherwise where they are the first two anyway.
    let has_polygons =
        matches!(spec.mask, Some(Mask::Polygons(_))) || spec.domain.iter().any(|own| own.outline().is_some());
    let reach = if has_polygons { free.len() } else { free.len().min(2) };
    if let Some(plane) =
        slice.schema().named_plane(held).filter(|plane| plane.iter().all(|own| free[..reach].contains(own)))
    {
        free.sort_by_key(|column| plane.iter().position(|own| own == column).unwrap_or(2));
    }
    let listed = spec.shape.len().max(spec.step.len());
    if free.len() < listed.max(1) {
        let (axes, inputs) = (listed.max(1), counted(free.len(), "input"));
        refuse!("a grid needs an input for each axis ({axes}), but this model has {inputs} that can vary along one");
    }
    // A boolean is an axis only where no other input is left for one that was asked for.
    let others = free.iter().filter(|&&column| !is_boolean(column)).count();
    free.truncate(listed.max(others.clamp(1, 2)));
    Ok(free)
}

/// The axes of the cells of some covariates, which give the `covered` columns.
fn of_covariates(
    covariates: &dyn Covariates,
    slice: &Slice,
    spec: &GridSpec,
    held: &[usize],
    covered: &[usize],
) -> Result<Vec<Axis>> {
    let (schema, others) = (slice.schema(), [held, covered].concat());
    if !(spec.shape.is_empty() && spec.step.is_empty() && spec.domain.is_none()) {
        refuse!("the covariates give the grid, so it takes no shape, step or domain. A mask leaves out a part of it");
    }
    if let Some(&column) = held.iter().find(|column| covered.contains(column)) {
        refuse!("{:?} is given twice: an input is either a band or held at one value", schema.columns()[column]);
    }
    let columns = if spec.axes.is_empty() {
        plane_of(schema, &others)
    } else {
        axis_columns(slice, spec, &others)?.try_into().ok()
    };
    let Some(columns) = columns else {
        refuse!("covariates lie on a map, so the model needs two more inputs that run east and north")
    };
    let cells = covariates.cells();
    check_near(
        "the covariates",
        cells.map(|(low, high, _)| [low, high]),
        columns.map(|column| slice.ranges()[column]),
    )?;
    let axis = |(column, (low, high, count)): (usize, (f64, f64, usize))| Axis {
        name: schema.columns().swap_remove(column),
        column,
        unit: Unit::of(schema, column).unwrap_or(Unit::Number),
        low,
        high,
        count,
    };
    Ok(columns.into_iter().zip(cells).map(axis).collect())
}

/// An axis whose nodes are not yet counted.
struct Side {
    axis: Axis,
    /// Whether its ends were stated rather than taken from the data.
    is_stated: bool,
}

fn sides(model: &Model, slice: &Slice, columns: &[usize], stated: Option<&Domain>) -> Result<Vec<Side>> {
    let (schema, sites) = (slice.schema(), model.samples().sites());
    let names = schema.columns();
    let written = |domain: &Domain| Vec::from_iter(domain.without_polygon().to_string().split(',').map(String::from));
    let mut all = written(slice.domain());
    let given = stated.map_or(vec!["*".into()], written);
    if ![1, columns.len()].contains(&given.len()) {
        let axes = quoted(&Vec::from_iter(columns.iter().map(|&column| names[column].clone())));
        refuse!("the domain has {}, but the axes of the grid are {axes}", counted(given.len(), "side"));
    }
    let given = || columns.iter().zip(given.iter().cycle()).filter(|(_, side)| *side != "*");
    given().for_each(|(&column, side)| all[column] = side.clone());
    let ranges = Domain::of_model(Some(&all.join(",").parse()?), schema, sites)?.ranges(schema);
    let of_data = Domain::of_model(None, schema, sites)?.ranges(schema);
    let side = |&column: &usize| {
        let (name, [low, high]) = (names[column].clone(), ranges[column]);
        let Some(unit) = Unit::of(schema, column) else {
            refuse!("{name:?} is a category, so it is no axis: hold it at one of its labels");
        };
        if low == high {
            refuse!("{name:?} never varies, so it is no axis unless the domain gives it a side");
        }
        let is_stated = ranges[column] != of_data[column] || given().any(|(&other, _)| other == column);
        Ok(Side { axis: Axis { name, column, unit, low, high, count: 2 }, is_stated })
    };
    columns.iter().map(side).collect()
}

/// The axes with their nodes counted.
fn spaced(model: &Model, sides: Vec<Side>, spec: &GridSpec) -> Result<Vec<Axis>> {
    let (count, listed) = (sides.len(), spec.shape.len().max(spec.step.len()));
    if !spec.shape.is_empty() && !spec.step.is_empty() {
        refuse!("a grid has a shape or a step, not both");
    }
    if listed > 1 && listed != count {
        refuse!("the shape or step has {listed} numbers, but the grid has {count} axes");
    }
    if let Some(step) = spec.step.iter().find(|step| !(**step > 0.0 && step.is_finite())) {
        refuse!("a step is a distance above 0, not {step}");
    }
    let usual = USUAL_NODES[count.min(3) - 1];
    let is_free = listed == 0 && !sides.iter().any(|side| side.is_stated) && !model.settings().is_proved();
    let steps = match &sides[..] {
        [Side { axis: east, .. }, Side { axis: north, .. }] if is_free && is_map(east, north) => {
            vec![round_step(east.span().max(north.span()) / (usual - 1) as f64)]
        }
        _ => spec.step.clone(),
    };
    let counted = |(index, Side { axis, is_stated }): (usize, Side)| match (&steps[..], &spec.shape[..]) {
        ([], []) => Axis { count: usual, ..axis },
        ([], shape) => Axis { count: shape[index % shape.len()], ..axis },
        (steps, _) => axis.stepped(steps[index % steps.len()], is_stated),
    };
    Ok(sides.into_iter().enumerate().map(counted).collect())
}

/// Whether two axes are likely to be distances in one unit.
pub fn is_map(east: &Axis, north: &Axis) -> bool {
    matches!((east.unit, north.unit), (Unit::Number, Unit::Number) | (Unit::Longitude, Unit::Latitude))
        && (east.span() / north.span()).max(north.span() / east.span()) < MAP_RATIO
}
