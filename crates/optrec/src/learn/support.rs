//! Which samples suit some settings, and what is chosen for them where a key is left out.

use optrec_core::data::{Domain, Input, Kind, MOST_COLUMNS, MOST_INPUTS, Samples, Schema, Term};
use optrec_core::error::refuse;
use optrec_core::function::formula::{Chebyshev, Sorted, Taylor};
use optrec_core::kernel::nodes::{self, Fineness};
use optrec_core::spec::{Besov, Class, Family, Matern, Noise, Settings, Sobolev, Space, Trend};
use optrec_core::text::counted;
use optrec_core::{Error, Result};
use optrec_gp::tune::spreads;
use optrec_prove::compact::NearPolynomial;

/// Measured: the nodes of all means together, and of each, that kernel sums can afford.
const NODES: [usize; 2] = [8192, 16];
/// Means that need more nodes than this are refused.
const MOST_NODES: usize = 500_000;

/// The settings with a length and a side of the domain for each input.
pub fn for_samples(settings: &Settings, samples: &Samples) -> Result<Settings> {
    let (dimension, mut settings) = (samples.inputs().len(), settings.clone());
    Error::check_limit(
        "inputs",
        dimension,
        if settings.is_chosen() { MOST_COLUMNS } else { MOST_INPUTS },
        "choose fewer",
    )?;
    if let Class::Union(members) = &settings.class
        && let [only] = &members[..]
    {
        settings = only.settings(&settings);
    }
    let schema = samples.schema();
    check_inputs(&settings, schema)?;
    settings.class = class_on(&settings.class, schema.inputs());
    let inputs = format!("{} ({})", counted(schema.inputs().len(), "input"), schema.columns().join(", "));
    // The lists of such a mix are those of the features, which are yet to be made.
    if !matches!(&settings.class, Class::Mix(mix) if mix.has_features && samples.coded.is_none()) {
        settings.class = class_for(&settings.class, dimension, &inputs)?;
    }
    let domain = settings.domain.insert(Domain::of_model(settings.domain.as_ref(), schema, samples.sites())?);
    if !samples.sites().iter().any(|site| domain.is_in_polygon(site)) {
        let (polygon, data) = (domain.in_words(), Domain::of_model(None, schema, samples.sites())?);
        refuse!(
            "no row lies in the domain, which is {polygon}. The rows span {data}: both must be in the same coordinates, east and then north"
        );
    }
    if let Some(column) = &schema.exposure {
        if matches!(settings.family, None | Some(Family::Gaussian)) {
            refuse!("an exposure goes with counts: state --family poisson, or binomial if it is the number of trials");
        }
        settings.noise = Noise::Proportional(column.clone());
    }
    match (settings.noise.column(), samples.levels()) {
        (Some(name), None) => refuse!("the noise takes its levels from the column \"{name}\", which the samples lack"),
        (None, Some(levels)) => {
            refuse!("the samples have noise levels, so state the noise as sd:{0}, max:{0} or rms:{0}", levels.name)
        }
        _ => Ok(settings),
    }
}

/// The class with a length that was given for a category or a place repeated for each of its coordinates.
fn class_on(class: &Class, inputs: &[Input]) -> Class {
    let mut class = class.clone();
    if let Class::Union(members) = &mut class {
        members.iter_mut().for_each(|member| member.class = class_on(&member.class, inputs));
    }
    if let Class::Matern(Matern { lengths: Some(lengths), .. }) = &mut class
        && lengths.len() == inputs.len()
    {
        *lengths = inputs.iter().zip(&*lengths).flat_map(|(input, &length)| vec![length; input.dimension()]).collect();
    }
    class
}

/// Refuses a category, a cycle or a place on the globe for a class that needs flat space, and proofs of a target that wraps.
fn check_inputs(settings: &Settings, schema: &Schema) -> Result<()> {
    if schema.period.is_some() && (settings.is_proved() || !settings.shape.is_free()) {
        refuse!(
            "a target that wraps takes no radius and no shape, since the turn that each value lies on is only estimated"
        );
    }
    let Some(input) = schema.curved_input() else { return Ok(()) };
    let what = match (&settings.class, &settings.space) {
        (Class::Auto | Class::Mix(_) | Class::Matern(_), None | Some(Space::Kernel | Space::Network(_))) => {
            return Ok(());
        }
        (Class::NearSpan(_) | Class::Set(_) | Class::Hull(_) | Class::Own(_), _) => return Ok(()),
        (Class::Union(members), _) => {
            return members.iter().try_for_each(|member| check_inputs(&member.settings(settings), schema));
        }
        (Class::Auto, Some(space)) => format!("the space {space}"),
        (class, _) => format!("the norm of the class {class}"),
    };
    let input = match input {
        Input::Place { .. } => "the globe of --lonlat".into(),
        Input::Cycle { name, .. } => format!("the cycle of {name:?}"),
        _ => format!("the category {:?}", input.columns()[0]),
    };
    refuse!("{what} is defined on flat space, which {input} is not: use the class matern, or leave that input out")
}

/// Refuses a row that the class or the space cannot measure, and more monotone inputs than a fit can keep in order.
pub fn check_kinds(samples: &Samples, settings: &Settings, class: &Class) -> Result<()> {
    if samples.coded.is_none() && matches!(class, Class::Mix(mix) if mix.has_features) {
        refuse!("a mix with features takes plain values, and no convex or concave shape");
    }
    let (sites, ordered) = (samples.sites(), settings.shape.increasing.len() + settings.shape.decreasing.len());
    if ordered > Sorted::MOST_AXES {
        return Err(Error::TooLarge {
            what: "monotone inputs",
            count: ordered,
            limit: Sorted::MOST_AXES,
            remedy: "name fewer",
        });
    }
    if sites.are_points() {
        return Ok(());
    }
    let is_trained = settings.asks_for_network() && *class != Class::Variation;
    let has_plane = matches!(class, Class::ThinPlate | Class::Matern(Matern { trend: Some(Trend::Linear), .. }));
    let extent = sites.extent();
    let reason = |index: usize| {
        let each = |term: &Term| match term.kind {
            Kind::Slope(axis) if has_plane && extent[axis][0] == extent[axis][1] => {
                Some("its linear trend needs that input to vary")
            }
            kind => class.lacks(kind, sites.dimension()),
        };
        let is_value = sites.kind(index) == Some(Kind::Value);
        let own = (!is_value && (is_trained || class.is_code())).then_some("it is fitted to plain values only");
        Some((samples.row(index), index, sites.functional(index).terms().iter().find_map(each).or(own)?))
    };
    let Some((row, index, reason)) = (0..sites.len()).filter_map(reason).min() else { return Ok(()) };
    let what = if is_trained { "a network with the loss least-squares".into() } else { format!("the class {class}") };
    let (column, text) = (samples.schema().kind().unwrap_or("kind"), sites.functional(index).to_string());
    Err(Error::text(row, column, &text, format!("cannot be a datum of {what}: {reason}")))
}

/// The class with a length for each coordinate, if it is defined on that many. `inputs` names them for a message.
fn class_for(class: &Class, dimension: usize, inputs: &str) -> Result<Class> {
    let mut class = class.clone();
    match &mut class {
        Class::Union(members) => {
            for member in members {
                member.class = class_for(&member.class, dimension, inputs)?;
            }
        }
        Class::Mix(mix) if !mix.processes().all(|member| member.covariance.suits(dimension)) => {
            refuse!(
                "each process of a mix needs a kernel, and each of its lists a number for every coordinate of {inputs}"
            )
        }
        Class::Near { degree } => NearPolynomial::check(*degree, dimension)?,
        Class::ThinPlate if dimension > 3 => {
            refuse!(
                "thin-plate takes one to three inputs, since bending energy bounds no value in more, but there are {inputs}"
            )
        }
        Class::Slopes(slopes) if slopes.len() != dimension => {
            refuse!("the class gives {} for {inputs}", counted(slopes.len(), "slope"))
        }
        Class::Sobolev(Sobolev { p: None | Some(f64::INFINITY), is_full: false, .. }) => {}
        Class::Sobolev(_) if dimension > 3 => refuse!(
            "the class {class} takes one to three inputs, or any number with p=inf and the seminorm, but there are {inputs}"
        ),
        Class::Besov(_) if dimension > 3 => {
            refuse!("the class {class} takes one to three inputs, but there are {inputs}")
        }
        Class::Matern(Matern { lengths: Some(lengths), .. }) => match lengths[..] {
            [length] => *lengths = vec![length; dimension],
            _ if lengths.len() == dimension => {}
            _ => refuse!("the class gives {} for {inputs}", counted(lengths.len(), "length")),
        },
        _ => {}
    }
    Ok(class)
}

/// The class that a stated space calls for, and that of a Sobolev or Besov class with its keys chosen.
pub fn chosen_class(settings: &Settings, dimension: usize) -> Result<Class> {
    let (d, is_proved) = (dimension as f64, settings.radius.is_some());
    let class = match (&settings.class, &settings.space) {
        (Class::Auto, Some(Space::Envelope)) => Class::Lipschitz { exponent: 1.0 },
        (Class::Auto, Some(Space::Spline { .. })) => Class::Sobolev(Sobolev::default()),
        (Class::Auto, Some(Space::Wavelet { .. })) => Class::Besov(Besov::default()),
        (class, _) => class.clone(),
    };
    match &settings.space {
        Some(space @ (Space::Spline { .. } | Space::Wavelet { .. })) if dimension > 3 => {
            refuse!("the space {space} takes one to three inputs, but there are {dimension}")
        }
        Some(Space::Spline { cells: Some(cells), .. }) if cells.len() != 1 && cells.len() != dimension => {
            refuse!("the space gives cells for {}, but there are {dimension}", counted(cells.len(), "input"))
        }
        _ => {}
    }
    let undefined = |class: &Class, rule: &str| -> Result<Class> {
        refuse!(
            "the class {class} holds unbounded functions of {}, so a value at a point is not defined for it: {rule}. Raise p or the order",
            counted(dimension, "input")
        )
    };
    Ok(match class {
        Class::Sobolev(Sobolev { order, p, is_full }) => {
            let is_linear = matches!(settings.space, Some(Space::Spline { degree: Some(1), .. }));
            let has_polygon = settings.domain.as_ref().is_some_and(|domain| domain.outline().is_some());
            let order = order.unwrap_or(if is_linear || has_polygon || (is_proved && dimension > 1) { 1 } else { 2 });
            let p = p.unwrap_or(match () {
                () if order > 2 || dimension > 3 - usize::from(has_polygon) => f64::INFINITY,
                () if 2 * order > dimension => 2.0,
                () => 2.0 * d,
            });
            let class = Class::Sobolev(Sobolev { order: Some(order), p: Some(p), is_full });
            let terms = Chebyshev::count(order - 1, dimension);
            if terms > Taylor::MOST_TERMS as f64 {
                refuse!(
                    "the class {class} in {dimension} inputs has Taylor polynomials of {terms} terms, past the limit of {}: lower the order",
                    Taylor::MOST_TERMS
                );
            }
            if has_polygon && p.is_finite() && dimension > 2 {
                refuse!("in a polygon the class {class} takes two inputs, or any number with p=inf");
            }
            if order as f64 * p <= d && !(p == 1.0 && order == dimension) {
                return undefined(&class, "order × p must exceed the number of inputs, or equal it with p = 1");
            }
            if is_proved && !class.has_proof(dimension) {
                refuse!(
                    "no proof of bounds is known to optrec for a Sobolev class of order 2 in more than one input, so it takes no \
                     radius, unless p=inf with the seminorm. Leave the radius out for calibrated bounds, or use that, order 1, \
                     thin-plate or besov"
                );
            }
            class
        }
        Class::Besov(Besov { order, p, q }) => {
            let p = p.unwrap_or(order.map_or(2.0, |order| (2.0 * d / order).max(2.0)));
            let order = order.unwrap_or(d / p + 1.0);
            let class = Class::Besov(Besov { order: Some(order), p: Some(p), q: Some(q.unwrap_or(p)) });
            if order <= d / p {
                return undefined(&class, "order × p must exceed the number of inputs");
            }
            class
        }
        class => class,
    })
}

/// Samples with the spacing of the nodes of their means, and the units of the noise of their slopes.
pub fn settled(samples: Samples, settings: &Settings) -> Result<Samples> {
    let sites = samples.sites();
    if sites.are_points() {
        return Ok(samples);
    }
    let spacing = nodes::spacing(sites, |means| NODES[0].min(512 * means.len()).max(NODES[1] * means.len()));
    let count =
        spacing.iter().flat_map(|spacing| sites.functionals().map(|one| Fineness::Spacing(spacing).count(&one))).sum();
    if count > MOST_NODES {
        return Err(Error::TooLarge { what: "nodes of means", count, limit: MOST_NODES, remedy: "fit fewer rows" });
    }
    let units = spreads(sites).into_iter().map(|spread| if spread > 1e-100 { spread.recip() } else { 1.0 });
    Ok(samples.settled(
        spacing,
        (matches!(settings.noise, Noise::Auto | Noise::None) && !settings.is_proved()).then(|| units.collect()),
    ))
}

/// Why rows that are limits cannot be used under these settings, if they cannot.
pub fn refusal_of_limits(settings: &Settings) -> Option<&'static str> {
    match (&settings.noise, settings.loss) {
        _ if !settings.is_proved() => None,
        (Noise::None | Noise::Max(_), None) => None,
        (_, None) => Some("is a limit of detection, which proved bounds take only with the noise none or max:L"),
        _ => Some("is a limit of detection, which has no misfit for a stated loss to weigh"),
    }
}

/// Refuses the target of whichever of these samples comes first in the table, if there are any.
pub fn refuse_row(samples: &Samples, indices: impl Iterator<Item = usize>, reason: &'static str) -> Result<()> {
    match indices.min_by_key(|&index| samples.row(index)) {
        Some(index) => Err(Error::Cell {
            row: samples.row(index),
            column: samples.target().into(),
            value: samples.values()[index],
            reason,
        }),
        None => Ok(()),
    }
}
