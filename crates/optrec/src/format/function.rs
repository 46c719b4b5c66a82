//! Kernels and functions.

use std::sync::Arc;

use optrec_core::Result;
use optrec_core::function::quartic::Quartic;
use optrec_core::function::{self as lib, envelope, formula, multilevel, network, spline, tiled};
use optrec_core::kernel::{self, composite, sum, trend};
use optrec_core::numeric::minimax;
use optrec_core::plane::Outline;
use optrec_core::spatial::cover;
use optrec_core::spec::{self, Smoothness, Terms, Transform, Trend, ValueRange};
use optrec_core::syntax::is_scale;
use serde::{Deserialize, Serialize};

use super::record::{Array, PerAxis, Reader, Record, Sides, Writer, choice, damaged, object};
use super::samples::{Facets, Sites};
use crate::model::Model;

choice!(Function: lib::Function {
    Kernel(sum: KernelSum) = (lib::Function::Kernel(sum)),
    Tiled(tiles: Box<Tiled>) = (lib::Function::Tiled(tiles)),
    Blend(blend: Blend) = (lib::Function::Blend(blend)),
    Spline(spline: Spline) = (lib::Function::Spline(spline)),
    Wavelet(levels: Multilevel) = (lib::Function::Wavelet(levels)),
    Envelope(envelope: Envelope) = (lib::Function::Envelope(envelope)),
    Network(network: Network) = (lib::Function::Network(network)),
    Built(built: Box<Built>) = (lib::Function::Built(built)),
});

object!(Kernel: kernel::Kernel { profile: Profile, lengths: PerAxis, trend: Trend, composite: Option<Box<Composite>> }
    = (kernel::Kernel { profile, lengths, trend, composite })
    if |dimension| lengths.iter().all(|&length| is_scale(length))
        && (profile != kernel::Profile::ThinPlate || dimension <= 3 && trend == Trend::Linear));

choice!(Profile: kernel::Profile {
    Matern(nu: Smoothness) = (kernel::Profile::Matern(nu)),
    ThinPlate = (kernel::Profile::ThinPlate),
});

object!(Composite: composite::Composite { frame: PerAxis<[f64; 2]>, covariance: Covariance }
    = (composite::Composite { frame, covariance })
    if |dimension| covariance.suits(dimension));

object!(Covariance: spec::Covariance { warps: Vec<f64>, components: Vec<Component> }
    = (spec::Covariance { warps, components }));

object!(Component: spec::Component { share: f64, nu: Smoothness, lengths: PerAxis, form: Form }
    = (spec::Component { share, nu, lengths, form }));

choice!(Form: spec::Form {
    Radial { shears: Vec<f64> } = (spec::Form::Radial { shears }),
    Product { parts: PerAxis } = (spec::Form::Product { parts }),
    Cycle { axis: usize, period: f64, radius: f64 } = (spec::Form::Cycle { axis, period, radius }),
} refusing spec::Form::Group);

object!(KernelSum: sum::KernelSum { kernel: Kernel, centres: Sites, weights: Array, polynomial: Polynomial }
    = (sum::KernelSum { kernel, centres, weights, polynomial })
    if |_| weights.len() == centres.len());

object!(Polynomial: trend::Polynomial { origin: PerAxis, constant: f64, slopes: PerAxis }
    = (trend::Polynomial { origin, constant, slopes }));

object!(Tiled: tiled::Tiled {
    kernel: Kernel, base: Option<KernelSum>, cover: Cover, centres: Sites, members: Array, weights: Array,
    starts: Array, polynomials: Array, quartics: Array,
} = (tiled::Tiled { kernel, base, cover, centres, members, weights, starts, polynomials, quartics })
    if |dimension| [starts.len(), polynomials.len()] == [cover.count() + 1, cover.count() * (1 + 2 * dimension)]
        && (quartics.is_empty() || [dimension, quartics.len()] == [2, cover.count() * Quartic::SIZE])
        && starts.is_sorted()
        && [members.len() as f64, weights.len() as f64] == [starts[cover.count()]; 2]
        && members.iter().all(|place| (0.0..centres.len() as f64).contains(place)));

object!(Blend: tiled::Blend { cover: Cover, parts: Vec<Function> } = (tiled::Blend { cover, parts })
    if |_| cover.count() == parts.len());

object!(Cover: cover::Cover { dimension: usize, ramps: Array }
    = (cover::Cover { dimension, ramps, .. }) else (cover::Cover::new(dimension, ramps))
    if |own| dimension == own
        && !ramps.is_empty()
        && ramps.len().is_multiple_of(4 * dimension)
        && ramps.as_chunks().0.iter().all(|[a, b, c, d]| a < b && c < d));

object!(Spline: spline::Spline { mesh: Mesh, coefficients: Array } = (spline::Spline { mesh, coefficients })
    if |_| coefficients.len() == mesh.size());

object!(Mesh: spline::Mesh { degree: usize, axes: PerAxis<Knots> } = (spline::Mesh { degree, axes })
    if |dimension| dimension <= 3 && (1..spline::MOST_LOCAL).contains(&degree));

choice!(Knots: spline::Knots {
    Equal { low: f64, high: f64, cells: usize } = (spline::Knots::Equal { low, high, cells })
        if low < high && (1..1 << 40).contains(&cells),
    Listed(knots: Array) = (spline::Knots::Listed(knots)) if knots.len() > 1 && knots.is_sorted_by(|a, b| a < b),
});

object!(Multilevel: multilevel::Multilevel { domain: Sides, levels: Vec<Level> }
    = (multilevel::Multilevel { domain, levels })
    if |dimension| dimension <= 3 && levels.len() <= 31);

object!(Level: multilevel::Level { keys: Array, coefficients: Array } = (multilevel::Level { keys, coefficients })
    if |_| keys.len() == 3 * coefficients.len());

object!(Envelope: envelope::Envelope {
    sites: Sites, floors: Array, ceilings: Array, constant: f64, exponent: f64, slopes: Option<PerAxis>,
    polygon: Option<Outline>, side: Side, cap: Option<f64>,
} = (envelope::Envelope {
    sites, floors, ceilings, constant, modulus: envelope::Modulus { exponent, slopes, outline: polygon }, side, cap, cones: _,
}) else (envelope::Envelope {
    side, cap,
    ..envelope::Envelope::new(sites, [floors, ceilings], constant, envelope::Modulus { exponent, slopes, outline: polygon })
}) if |dimension| !sites.is_empty() && [floors.len(), ceilings.len()] == [sites.len(); 2] && (dimension > 1 || polygon.is_none()));

choice!(Side: envelope::Side {
    Low = (envelope::Side::Low),
    Middle = (envelope::Side::Middle),
    High = (envelope::Side::High),
});

object!(Network: network::NetworkSum {
    terms: Terms, chart: Chart, inner: Array, outer: Array, constant: f64, cap: Option<f64>,
} = (network::NetworkSum { terms, chart, inner, outer, constant, cap })
    if |dimension| inner.len() == outer.len() * terms.size(dimension)
        && cap.is_none_or(|cap| cap > 0.0)
        && inner.iter().chain(outer.iter()).all(|x| x.is_finite()));

object!(Chart: network::Chart { centre: PerAxis, scales: PerAxis } = (network::Chart { centre, scales })
    if |_| scales.iter().all(|&scale| scale > 0.0));

object!(Built: formula::Built { formula: Formula, steps: PerAxis } = (formula::Built { formula, steps }));

choice!(Formula: formula::Formula {
    Sum(parts: Vec<Function>) = (formula::Formula::Sum(parts)),
    Linked(linked: Linked) = (formula::Formula::Linked(linked)),
    Modes(modes: Modes) = (formula::Formula::Modes(modes)),
    Trees(trees: Trees) = (formula::Formula::Trees(trees)),
    Layers(layers: Layers) = (formula::Formula::Layers(layers)) if layers.width() == Some(1),
    Composed(composed: Composed) = (formula::Formula::Composed(composed)),
    Limited(limited: Limited) = (formula::Formula::Limited(limited)),
    Directed(envelopes: Directed) = (formula::Formula::Directed(envelopes)),
    Planes(planes: Planes) = (formula::Formula::Planes(planes)),
    Sorted(sorted: Sorted) = (formula::Formula::Sorted(sorted)),
    Polynomial(polynomial: Chebyshev) = (formula::Formula::Polynomial(polynomial)),
        Taylor(taylor: Taylor) = (formula::Formula::Taylor(taylor)),
    Facets(facets: Facets) = (formula::Formula::Facets(facets)),
    OnMesh { mesh: Points, values: Array } = (formula::Formula::OnMesh(mesh, values)) if values.len() == mesh.sites.len(),
} refusing formula::Formula::Code(_));

object!(Layers: formula::Layers { centre: PerAxis, rates: PerAxis, layers: Vec<Array> } = (formula::Layers { centre, rates, layers }));

object!(Linked: formula::Linked { inner: Function, link: Link, direct: Option<Function>, share: f64, pivot: f64,
    reversion: Option<Reversion>,
}
    = (formula::Linked { inner, link, direct, share, pivot, reversion }));

object!(Reversion: formula::Reversion { domain: Sides, mean: f64, ends: [f64; 2] }
    = (formula::Reversion { domain, mean, ends }));

object!(Link: formula::Link { transform: Transform, lifts: [f64; 3], span: [f64; 2], range: Option<ValueRange> }
    = (formula::Link { transform, lifts, span, range }));

object!(Limited: formula::Limited {
    inner: Function, range: ValueRange, envelopes: Option<Directed>, free: Option<Function>, outside: Option<Outside>,
} = (formula::Limited { inner, range, pins: envelopes, free, outside }));

object!(Outside: formula::Outside { domain: Sides, function: Function } = (formula::Outside { domain, function }));

object!(Directed: formula::Directed {
    sites: Sites, floors: Array, ceilings: Array, constant: f64, exponent: f64, slopes: Option<PerAxis>, shape: Shape, side: Side,
} = (formula::Directed {
    sites, floors, ceilings, constant, modulus: envelope::Modulus { exponent, slopes, .. }, constraints: shape, side,
}) else (formula::Directed {
    sites, floors, ceilings, constant, modulus: envelope::Modulus { exponent, slopes, outline: None }, constraints: shape, side,
}) if |_| !sites.is_empty() && [floors.len(), ceilings.len()] == [sites.len(); 2]);

object!(Taylor: formula::Taylor {
    order: usize, sites: Sites, values: Array, levels: Array, law: Law, radius: f64, level: f64, polygon: Option<Outline>,
} = (formula::Taylor { order, sites, values, levels, budget: minimax::Budget { radius, law, level }, outline: polygon, .. })
    else (formula::Taylor::new(order, sites, [values, levels], minimax::Budget { radius, law, level }, polygon))
    if |dimension| formula::Taylor::suits(order, dimension)
        && !sites.is_empty()
        && [values.len(), levels.len()] == [sites.len(); 2]
        && (dimension > 1 || polygon.is_none()));

choice!(Law: minimax::Law {
    Each = (minimax::Law::Each),
    Together(length: f64) = (minimax::Law::Together(length)),
    Gaussian = (minimax::Law::Gaussian),
});

object!(Shape: spec::ShapeConstraints { range: ValueRange, signs: PerAxis, curvature: f64 }
    = (spec::ShapeConstraints { range, signs, curvature }));

object!(Planes: formula::Planes { curvature: f64, origin: PerAxis, heights: Array, slopes: Array }
    = (formula::Planes { curvature, origin, heights, slopes })
    if |dimension| !heights.is_empty() && slopes.len() == dimension * heights.len());

object!(Sorted: formula::Sorted { inner: Function, axes: Vec<MonotoneAxis> } = (formula::Sorted { inner, axes })
    if |_| (2.0..1e5).contains(&axes.iter().map(|axis| axis.knots.cells() as f64 + 1.0).product::<f64>()));

object!(MonotoneAxis: formula::MonotoneAxis { axis: usize, sign: f64, knots: Knots }
    = (formula::MonotoneAxis { axis, sign, knots })
    if |dimension| axis < dimension);

object!(Chebyshev: formula::Chebyshev { sides: PerAxis<[f64; 2]>, products: Vec<PerAxis<usize>>, coefficients: Array }
    = (formula::Chebyshev { sides, products, coefficients })
    if |_| coefficients.len() == products.len() && products.iter().flatten().all(|&degree| degree <= 100));

object!(Points: formula::Mesh { sites: Sites, tolerances: PerAxis } = (formula::Mesh { sites, tolerances })
    if |_| !sites.is_empty());

/// A kernel sum of the site and of one more coordinate.
#[derive(Clone, Serialize, Deserialize)]
pub struct WithOneMore(KernelSum);

impl Record for WithOneMore {
    type Value = sum::KernelSum;

    fn write(sum: &sum::KernelSum, writer: &mut Writer) -> Result<Self> {
        KernelSum::write(sum, writer).map(Self)
    }

    fn read(self, reader: &Reader) -> Result<sum::KernelSum> {
        self.0.read(&Reader { dimension: reader.dimension + 1, ..*reader })
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trees {
    cuts: Array,
    nodes: Array,
    leaves: Array,
}

impl Record for Trees {
    type Value = formula::Trees;

    fn write(formula::Trees { cuts, nodes, leaves, linked: _ }: &formula::Trees, writer: &mut Writer) -> Result<Self> {
        Ok(Self {
            cuts: Array::write(cuts, writer)?,
            nodes: Array::write(nodes, writer)?,
            leaves: Array::write(leaves, writer)?,
        })
    }

    fn read(self, reader: &Reader) -> Result<formula::Trees> {
        let (cuts, nodes, leaves) = (self.cuts.read(reader)?, self.nodes.read(reader)?, self.leaves.read(reader)?);
        formula::Trees::new(cuts, nodes, leaves, reader.dimension).ok_or_else(|| damaged("Trees"))
    }
}

/// A function whose coordinates are the outputs of some layers.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Composed {
    layers: Layers,
    outer: Function,
}

impl Record for Composed {
    type Value = formula::Composed;

    fn write(formula::Composed { layers, outer }: &formula::Composed, writer: &mut Writer) -> Result<Self> {
        Ok(Self { layers: Layers::write(layers, writer)?, outer: Function::write(outer, writer)? })
    }

    fn read(self, reader: &Reader) -> Result<formula::Composed> {
        let layers = self.layers.read(reader)?;
        let dimension = layers.width().ok_or_else(|| damaged("Layers"))?;
        Ok(formula::Composed { layers, outer: self.outer.read(&Reader { dimension, ..*reader })? })
    }
}

object!(Modes: formula::Modes { modes: Shared, loadings: Vec<f64>, mean: f64 } = (formula::Modes { modes, loadings, mean })
    if |_| modes.len() == loadings.len());

/// The modes of a curve, or none if they are those of the model before.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shared(Option<Vec<Function>>);

fn modes_of(model: Option<&Model>) -> Option<&Arc<[lib::Function]>> {
    Some(&model?.fitted().predictor.modes()?.modes)
}

impl Record for Shared {
    type Value = Arc<[lib::Function]>;

    fn write(modes: &Self::Value, writer: &mut Writer) -> Result<Self> {
        let is_new = modes_of(writer.earlier.as_ref()).is_none_or(|earlier| !Arc::ptr_eq(earlier, modes));
        is_new.then(|| modes.iter().map(|mode| Function::write(mode, writer)).collect()).transpose().map(Self)
    }

    fn read(self, reader: &Reader) -> Result<Self::Value> {
        let is_alike =
            |model: &&Model| model.features().is_none() && model.samples().sites().dimension() == reader.dimension;
        let earlier = || modes_of(reader.earlier.filter(is_alike)).cloned();
        self.0.read(reader)?.map(Arc::from).or_else(earlier).ok_or_else(|| damaged("Modes"))
    }
}
