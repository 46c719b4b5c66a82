//! Functions that are built from others, either to have a shape or to lie in a class with no smooth space of its own.

mod chebyshev;
mod directed;
mod layers;
mod link;
mod modes;
mod planes;
mod sorted;
mod table;
pub mod taylor;
mod trees;

pub use chebyshev::Chebyshev;
pub use directed::Directed;
pub use layers::{Layers, REACH};
pub use link::{DIRECT_SHARE, Link, Linked, Reversion, frequency_weight};
pub use modes::Modes;
pub use planes::Planes;
pub use sorted::{MonotoneAxis, Sorted};
pub use table::Mesh;
pub use taylor::Taylor;
pub use trees::{MOST_DEPTH, Node, Trees};

use super::{Function, Variation, Within};
use crate::data::{Array, Domain, Facets, Sites};
use crate::numeric::parallel;
use crate::numeric::rounding::Enclosure;
use crate::numeric::simd::{add_scaled, largest};
use crate::spec::{OwnFunction, ValueRange};

/// Slopes are central differences over this share of the domain, near the ∛ε that balances truncation and rounding.
const STEP: f64 = 1e-6;

#[derive(Debug, Clone, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a function holds its formula in a box")]
pub enum Formula {
    Directed(Directed),
    Planes(Planes),
    Sorted(Sorted),
    Limited(Limited),
    Polynomial(Chebyshev),
    Taylor(Taylor),
    Facets(Facets),
    Sum(Vec<Function>),
    Linked(Linked),
    Modes(Modes),
    Trees(Trees),
    /// The one output of a network.
    Layers(Layers),
    Composed(Composed),
    /// Values at the rows of a mesh, and NaN elsewhere.
    OnMesh(Mesh, Array),
    Code(Code),
}

/// A function that is kept within a range, and between two envelopes that meet at the data.
#[derive(Debug, Clone, PartialEq)]
pub struct Limited {
    pub inner: Function,
    pub range: ValueRange,
    pub pins: Option<Directed>,
    /// The fit without the shape, about which the bounds were calibrated.
    pub free: Option<Function>,
    /// Where some data lie outside the domain, the shape ends with it.
    pub outside: Option<Outside>,
}

/// A function of the outputs of a network.
#[derive(Debug, Clone, PartialEq)]
pub struct Composed {
    pub layers: Layers,
    pub outer: Function,
}

/// A box, and the function that holds outside it.
#[derive(Debug, Clone, PartialEq)]
pub struct Outside {
    pub domain: Domain,
    pub function: Function,
}

/// A mix of a user's own functions.
#[derive(Clone)]
pub struct Code(pub Vec<(f64, OwnFunction)>);

impl std::fmt::Debug for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Code")
    }
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        let parts =
            |code: &Self| Vec::from_iter(code.0.iter().map(|(share, f)| (*share, std::sync::Arc::as_ptr(f).addr())));
        parts(self) == parts(other)
    }
}

/// A formula, and the steps of its differences.
#[derive(Debug, Clone, PartialEq)]
pub struct Built {
    pub formula: Formula,
    pub steps: Vec<f64>,
}

impl Formula {
    pub fn on(self, domain: &Domain) -> Function {
        let step = |&[low, high]: &[f64; 2]| (STEP * (high - low)).max(1e-12 * high.max(-low)).max(1e-100);
        Function::Built(Box::new(Built { formula: self, steps: domain.sides().iter().map(step).collect() }))
    }
}

impl Limited {
    fn limit(&self, sites: &Sites, mut values: Vec<f64>) -> Vec<f64> {
        if let Some(pins) = &self.pins {
            values.iter_mut().zip(pins.ends(sites)).for_each(|(value, [low, high])| *value = value.min(high).max(low));
        }
        values.iter_mut().for_each(|value| *value = self.range.clamp(*value));
        if let Some(Outside { domain, function }) = &self.outside {
            let rows = Vec::from_iter((0..sites.len()).filter(|&row| !domain.contains(sites.get(row))));
            let others = function.values(&sites.select(rows.iter().copied()));
            rows.into_iter().zip(others).for_each(|(row, value)| values[row] = value);
        }
        values
    }
}

impl Built {
    pub fn values(&self, sites: &Sites) -> Vec<f64> {
        let each =
            |value: &(dyn Fn(&[f64]) -> f64 + Sync)| parallel::map_indices(sites.len(), 256, |i| value(sites.get(i)));
        match &self.formula {
            Formula::Directed(cones) => cones.values(sites),
            Formula::Planes(planes) => planes.values(sites),
            Formula::Sorted(sorted) => each(&|site| sorted.value(site)),
            Formula::Limited(limited) => limited.limit(sites, limited.inner.values(sites)),
            Formula::Polynomial(polynomial) => each(&|site| polynomial.value(site)),
            Formula::Taylor(taylor) => taylor.values(sites),
            Formula::Facets(facets) => each(&|site| facets.value([site[0], site[1]])),
            Formula::Sum(_) | Formula::Modes(_) => self.of_parts(sites).unwrap_or_default(),
            Formula::Trees(trees) => trees.values(sites),
            Formula::Layers(layers) => layers.outputs(sites),
            Formula::Composed(Composed { layers, outer }) => {
                outer.values(&Sites::from_flat(layers.width().unwrap_or(1), layers.outputs(sites)))
            }
            Formula::Linked(linked) => linked.values(sites, &linked.inner.values(sites)),
            Formula::OnMesh(mesh, values) => each(&|site| mesh.find(site).map_or(f64::NAN, |row| values[row])),
            Formula::Code(Code(mix)) => each(&|site| mix.iter().map(|(share, function)| share * function(site)).sum()),
        }
    }

    /// What these sites measure of it, if it has its own rule for means and slopes, or is a sum whose parts may have.
    pub(super) fn of_parts(&self, sites: &Sites) -> Option<Vec<f64>> {
        if let Formula::Taylor(taylor) = &self.formula {
            return Some(taylor.values(sites));
        }
        if let Formula::Modes(modes) = &self.formula {
            return Some(modes.values(sites, &modes.scores(sites)));
        }
        let Formula::Sum(parts) = &self.formula else { return None };
        let add =
            |sums: Vec<f64>, part: &Function| Vec::from_iter(sums.iter().zip(part.values(sites)).map(|(a, b)| a + b));
        Some(parts.iter().fold(vec![0.0; sites.len()], add))
    }

    pub fn gradients(&self, sites: &Sites) -> Vec<f64> {
        let (dimension, mut gradients) = (sites.dimension(), vec![0.0; sites.coordinates().len()]);
        match &self.formula {
            Formula::Sum(parts) => {
                parts.iter().for_each(|part| add_scaled(&mut gradients, 1.0, &part.gradients(sites)));
                return gradients;
            }
            Formula::Linked(linked) => return linked.gradients(sites),
            Formula::Modes(modes) => return modes.gradients(sites),
            // No difference may span the edge of the domain, where the function can jump.
            Formula::Limited(limited @ Limited { outside: Some(Outside { domain, function }), .. }) => {
                let inside = Formula::Limited(Limited { outside: None, ..limited.clone() }).on(domain);
                let both = [function, &inside].map(|function| function.gradients(sites));
                let slope = |k: usize| both[usize::from(domain.contains(sites.get(k / dimension)))][k];
                return (0..gradients.len()).map(slope).collect();
            }
            _ => {}
        }
        for (axis, step) in self.steps.iter().enumerate() {
            let [before, after] = [-step, *step].map(|step| {
                let mut moved = sites.coordinates().to_vec();
                moved.iter_mut().skip(axis).step_by(dimension).for_each(|x| *x += step);
                Sites::from_flat(dimension, moved)
            });
            for (row, (low, high)) in self.values(&before).into_iter().zip(self.values(&after)).enumerate() {
                gradients[row * dimension + axis] = (high - low) / (after.get(row)[axis] - before.get(row)[axis]);
            }
        }
        gradients
    }

    pub fn variation(&self) -> Variation<'_> {
        match &self.formula {
            Formula::Directed(cones) => Box::new(|cell| Within::Range(cones.range(cell))),
            Formula::Planes(planes) => Box::new(|cell| Within::Range(planes.range(cell))),
            Formula::Polynomial(polynomial) => Box::new(|cell| Within::Range(polynomial.range(cell))),
            Formula::Taylor(taylor) => Box::new(|cell| Within::Range(taylor.range(cell))),
            Formula::Facets(facets) => Box::new(|cell| Within::Range(facets.range([cell[0], cell[1]]))),
            Formula::Sum(parts) => {
                let ranges = Vec::from_iter(parts.iter().map(Function::ranges));
                Box::new(move |cell| {
                    Within::Range(ranges.iter().fold(Enclosure::exact(0.0), |sum, range| sum + range(cell)))
                })
            }
            Formula::Limited(Limited { inner, range, pins, .. }) => {
                let inner = inner.ranges();
                Box::new(move |cell| {
                    let Enclosure { mut low, mut high } = inner(cell);
                    if let Some([floor, ceiling]) = pins.as_ref().map(|pins| pins.ranges(cell)) {
                        (low, high) = (low.min(ceiling.low).max(floor.low), high.min(ceiling.high).max(floor.high));
                    }
                    Within::Range(Enclosure { low: range.clamp(low), high: range.clamp(high) })
                })
            }
            // Its values are rounded sums of a table's functions.
            Formula::OnMesh(_, values) => at_sites_only(1e-13 * largest(values)),
            Formula::Sorted(_)
            | Formula::Linked(..)
            | Formula::Modes(_)
            | Formula::Trees(_)
            | Formula::Layers(_)
            | Formula::Composed(..)
            | Formula::Code(_) => at_sites_only(0.0),
        }
    }
}

/// The variation of a function that is asked about single sites only.
fn at_sites_only(rounding: f64) -> Variation<'static> {
    Box::new(move |cell| {
        Within::Near(if cell.iter().all(|[low, high]| low == high) { rounding } else { f64::INFINITY })
    })
}

impl Function {
    /// The fit that its calibrated bounds lie about, if that is another.
    pub fn free(&self) -> Option<&Self> {
        let Self::Built(built) = self else { return None };
        match &built.formula {
            Formula::Limited(limited) => limited.free.as_ref(),
            Formula::Linked(linked) => Some(&linked.inner),
            _ => None,
        }
    }

    /// Whether it has a shape that ends with the domain.
    pub fn is_free_outside(&self) -> bool {
        matches!(self, Self::Built(built) if matches!(built.formula, Formula::Limited(Limited { outside: Some(_), .. })))
    }

    /// Its values at some points, and those of [`Function::free`].
    pub fn values_and_centres(&self, sites: &Sites) -> (Vec<f64>, Vec<f64>) {
        let centres = self.free().unwrap_or(self).values(sites);
        let values = match self {
            _ if self.free().is_none() => centres.clone(),
            Self::Built(built)
                if let Formula::Linked(linked) = &built.formula
                    && sites.are_points() =>
            {
                linked.values(sites, &centres)
            }
            _ => self.values(sites),
        };
        (values, centres)
    }
}
