//! Which settings go together, and what is chosen where a key is left out.

use super::{Job, networks};
use crate::class::compact::NearPolynomial;
use crate::error::refuse;
use crate::space::formula::Sorted;
use crate::text::{Exact, counted};
use crate::{
    Besov, Class, Error, Input, Kind, Level, Loss, Matern, Member, Noise, Outliers, Radius, Result, Schema, Settings,
    Sobolev, Space, Term, Transform, Trend,
};

impl Settings {
    /// Refuses settings that no samples could make sense of.
    ///
    /// # Errors
    /// Says which setting is at fault, and what to state instead.
    pub fn check(&self) -> Result<()> {
        // Settings built in code are held to the same ranges as those that were typed.
        if !self.class.is_code() {
            self.class.to_string().parse::<Class>()?;
        }
        self.shape.check()?;
        if let Some(reason) = self.class.lacks_shapes().filter(|_| !self.shape.is_free()) {
            refuse!("the class {} takes no shape: {reason}", self.class);
        }
        if let Some(space) = self.space.as_ref().filter(|space| !matches!(space, Space::Network(_))) {
            space.to_string().parse::<Space>()?;
        }
        self.loss.iter().try_for_each(|loss| loss.to_string().parse::<Loss>().map(drop))?;
        if let Some(Level::Number(_)) = self.noise.level() {
            self.noise.to_string().parse::<Noise>()?;
        }
        if !(0.5..1.0).contains(&self.level) {
            refuse!(
                "the level is a probability from 0.5 up to but not including 1, such as 0.95, not {}",
                Exact(self.level)
            );
        }
        self.check_choices()?;
        if let Class::Union(members) = &self.class {
            return self.check_union(members);
        }
        self.check_space()?;
        match (self.loss, self.class.is_bounded(), self.radius) {
            (_, true, Some(_)) => refuse!("the class {} is bounded as it stands, so it takes no radius", self.class),
            (_, true, _) if !self.noise.is_stated() => {
                refuse!("the class {} needs the noise to be stated: none, max:L, rms:L or sd:L", self.class)
            }
            (Some(Loss::Penalty { .. }), true, _) => {
                refuse!("the class {} has no norm to penalise: its loss is distance", self.class)
            }
            (Some(Loss::Distance { .. }), false, None) => {
                refuse!("the loss distance is taken from a bounded class, so state a radius")
            }
            (Some(Loss::Distance { .. }), ..) if !self.shape.is_free() => {
                refuse!(
                    "the loss distance lets the fit leave the class, so it keeps no shape: leave out one or the other"
                )
            }
            _ => {}
        }
        self.radius.map_or(Ok(()), |radius| self.check_radius(radius.to_string().parse()?))
    }

    /// Refuses what only the default chooses, where it does not choose or cannot keep to what else is stated.
    fn check_choices(&self) -> Result<()> {
        let (mut transform, mut outliers) =
            (self.transform.unwrap_or_default(), self.outliers.unwrap_or(Outliers::Keep));
        if let Class::Mix(mix) = &self.class {
            if self.radius.is_some() || self.loss.is_some() || !matches!(self.space, None | Some(Space::Kernel)) {
                refuse!("a mix has no norm and is fitted as it stands, so it takes no radius, loss or space");
            }
            if self.transform.is_some_and(|stated| stated != mix.transform) {
                refuse!("the numbers of this mix are for the transform {}, so it takes no other", mix.transform);
            }
            (transform, outliers) = (mix.transform, self.outliers.unwrap_or(mix.outliers));
        } else if !self.is_default() && (transform != Transform::None || outliers == Outliers::Downweight) {
            refuse!(
                "a stated class, radius, space or loss is of the target as it was measured, in every row, so it takes no \
                 transform and discounts no outliers: leave out one or the other"
            );
        } else if transform != Transform::None && self.noise.is_stated() && self.noise != Noise::None {
            refuse!(
                "the noise {} is in the target's own units, so it does not go with the transform {transform}",
                self.noise
            );
        }
        if transform != Transform::None && !self.shape.is_free() {
            refuse!("a shape is of the target in its own units, so it does not go with the transform {transform}");
        }
        if outliers == Outliers::Downweight && matches!(self.noise, Noise::None | Noise::Max(_)) {
            refuse!("under the noise {} no row is a blunder, so none can be discounted", self.noise);
        }
        Ok(())
    }

    fn check_union(&self, members: &[Member]) -> Result<()> {
        if members.len() > 1 && matches!(self.radius, Some(Radius::Multiple(_))) {
            refuse!(
                "each class of a union has its own least norm, so give each its radius as a number, as in lipschitz:radius=2"
            );
        }
        if self.radius.is_some() && members.iter().all(|member| member.radius.is_some() || member.class.is_bounded()) {
            refuse!("each class has its own radius or takes none, so leave out the other radius");
        }
        for own in members.iter().map(|member| member.settings(self)) {
            if !own.is_proved() || matches!(own.class, Class::Union(_)) {
                refuse!("each class of a union needs a radius, as in lipschitz:radius=2, but {} has none", own.class);
            }
            own.check()?;
        }
        Ok(())
    }

    fn check_space(&self) -> Result<()> {
        if networks::is_asked(self) {
            return networks::check(self);
        }
        let (class, Some(space)) = (&self.class, &self.space) else { return Ok(()) };
        let spaces = match (class, space) {
            (Class::Sobolev(Sobolev { order: Some(2), .. }), Space::Spline { degree: Some(1), .. }) => {
                refuse!(
                    "a broken line has no second derivative, so the class {class} needs a spline of degree 2 or more"
                )
            }
            (Class::Auto, Space::Class) => "kernel, or that of another class",
            (Class::Auto, _)
            | (Class::Mix(_) | Class::Matern(_) | Class::ThinPlate, Space::Kernel)
            | (
                Class::Lipschitz { .. } | Class::Sobolev(Sobolev { order: Some(1), p: Some(f64::INFINITY), .. }),
                Space::Envelope,
            )
            | (Class::Lipschitz { exponent: 1.0 } | Class::Sobolev(_), Space::Spline { .. } | Space::Wavelet { .. })
            | (Class::Besov(_), Space::Wavelet { .. }) => return Ok(()),
            (class, Space::Class) if class.is_near() || class.is_bounded() => return Ok(()),
            (Class::Matern(_) | Class::ThinPlate, _) => "kernel, which holds its best fit exactly",
            (Class::Lipschitz { exponent: 1.0 }, _) => "envelope, linear, spline or wavelet",
            (Class::Lipschitz { .. }, _) => "envelope, which holds its best fit exactly",
            (Class::Sobolev(_), _) => "linear, spline or wavelet",
            (Class::Besov(_), _) => "wavelet, which defines its norm",
            (Class::Variation, _) => "relu",
            _ => "class, which holds its own functions",
        };
        refuse!("the class {class} is not fitted in the space {space}, but in {spaces}")
    }

    fn check_radius(&self, radius: Radius) -> Result<()> {
        const OR_MULTIPLE: &str = "or give a multiple such as 2x";
        match (radius, &self.noise, &self.class.missing_keys()[..]) {
            (_, Noise::Auto | Noise::Proportional(_), _) => {
                refuse!("a radius needs the noise to be stated too: none, max:L, rms:L or sd:L")
            }
            (Radius::Multiple(_), Noise::Sd(_), _) => {
                refuse!(
                    "a radius such as {radius} needs bounded noise: none, max:L or rms:L. With sd:L, state a number"
                )
            }
            (Radius::Multiple(_), ..) => Ok(()),
            _ if self.class == Class::Auto => {
                refuse!("a radius bounds the norm of a class, so state the class too, {OR_MULTIPLE}")
            }
            (_, _, keys @ [_, ..]) => refuse!(
                "the norm that the radius bounds depends on {}, which the class \"{}\" leaves out: state each, {OR_MULTIPLE}",
                keys.join(", "),
                self.class
            ),
            _ if self.class.needs_domain() && self.domain.is_none() => {
                refuse!("the norm of the class {} depends on the domain: state the domain, {OR_MULTIPLE}", self.class)
            }
            _ => Ok(()),
        }
    }
}

/// Refuses a category or a place on the globe for a class that needs flat space.
pub fn check_inputs(settings: &Settings, schema: &Schema) -> Result<()> {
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
        _ => format!("the category {:?}", input.columns()[0]),
    };
    refuse!("{what} is defined on flat space, which {input} is not: use the class matern, or leave that input out")
}

/// Refuses a row that the class or the space cannot measure, and more monotone inputs than a fit can keep in order.
pub(super) fn check_kinds(Job { samples, settings, class, .. }: &Job) -> Result<()> {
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
    let is_trained = networks::is_asked(settings) && *class != Class::Variation;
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
pub fn class_for(class: &Class, dimension: usize, inputs: &str) -> Result<Class> {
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
        Class::Sobolev(_) | Class::Besov(_) if dimension > 3 => {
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
            let order = order.unwrap_or(if is_linear || (is_proved && dimension > 1) { 1 } else { 2 });
            let p = p.unwrap_or(if 2 * order > dimension { 2.0 } else { 2.0 * d });
            let class = Class::Sobolev(Sobolev { order: Some(order), p: Some(p), is_full });
            if order as f64 * p <= d && !(p == 1.0 && order == dimension) {
                return undefined(&class, "order × p must exceed the number of inputs, or equal it with p = 1");
            }
            if is_proved && order == 2 && dimension > 1 {
                refuse!(
                    "no proof of bounds is known to optrec for a Sobolev class of order 2 in more than one input, so it takes no \
                     radius. Leave the radius out for calibrated bounds, or use order 1, thin-plate or besov"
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
