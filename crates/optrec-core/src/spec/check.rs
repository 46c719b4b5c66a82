//! Which settings go together, whatever the samples.

use super::{
    Class, Family, LeastSquares, Level, Loss, Member, Network, Noise, Outliers, Radius, Settings, Sobolev, Space,
    Terms, Transform,
};
use crate::Result;
use crate::error::refuse;
use crate::text::Exact;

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
        self.check_family()?;
        self.check_polygon()?;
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
            refuse!("under the noise {} no row is an outlier, so none can be discounted", self.noise);
        }
        Ok(())
    }

    /// Refuses what does not go with counts.
    fn check_family(&self) -> Result<()> {
        let mix = if let Class::Mix(mix) = &self.class { Some(mix) } else { None };
        if self.transform == Some(Transform::Logit) {
            refuse!("the transform is none, sqrt or log. For the log odds of a chance, state --family binomial");
        }
        let has_logit = mix.is_some_and(|mix| mix.transform == Transform::Logit);
        let family = self.family.unwrap_or(if has_logit { Family::Binomial } else { Family::Gaussian });
        let what = match &self.class {
            _ if family == Family::Gaussian && !has_logit => return Ok(()),
            Class::Mix(mix) if mix.transform != family.link() => format!("mix for the transform {}", mix.transform),
            _ if self.radius.is_some() || self.loss.is_some() || !matches!(self.space, None | Some(Space::Kernel)) => {
                "radius, loss or space".into()
            }
            _ if self.noise.is_stated() => "stated noise".into(),
            _ if !self.shape.is_free() => "shape".into(),
            _ if self.transform.is_some() => "transform".into(),
            _ if self.outliers.is_some_and(|own| own != Outliers::Keep) => "treatment of outliers".into(),
            Class::Auto | Class::Mix(_) | Class::Matern(_) | Class::ThinPlate => return Ok(()),
            _ => "class but auto, matern and thin-plate".into(),
        };
        refuse!("the family {family} has its own scale and its own noise, and takes no {what}")
    }

    /// Refuses what is not known inside a polygon.
    fn check_polygon(&self) -> Result<()> {
        let (Self { class, shape, space, loss, .. }, Some(_)) =
            (self, self.domain.as_ref().and_then(|domain| domain.outline()))
        else {
            return Ok(());
        };
        let what = match class {
            _ if shape.convex || shape.concave || shape.increasing.len() + shape.decreasing.len() > 0 => {
                "a monotone, convex or concave shape".into()
            }
            Class::Slopes(_) | Class::Sobolev(Sobolev { is_full: true, .. }) => format!("the class {class}"),
            Class::Sobolev(Sobolev { order: Some(2), p, .. }) if *p != Some(f64::INFINITY) => {
                "a Sobolev class of order 2 without p=inf".into()
            }
            _ if let Some(space @ (Space::Spline { .. } | Space::Wavelet { .. })) = space
                && !matches!(class, Class::Besov(_)) =>
            {
                format!("the space {space}")
            }
            _ if class.is_intrinsic() && matches!(loss, Some(Loss::Distance { .. })) => "the loss distance".into(),
            _ => return Ok(()),
        };
        refuse!("{what} needs a box as its domain, not a polygon")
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
        if self.asks_for_network() {
            return self.check_network();
        }
        let (class, Some(space)) = (&self.class, &self.space) else { return Ok(()) };
        let spaces = match (class, space) {
            (Class::Sobolev(Sobolev { order: Some(2), .. }), Space::Spline { degree: Some(1), .. }) => {
                refuse!(
                    "a broken line has no second derivative, so the class {class} needs a spline of degree 2 or more"
                )
            }
            (Class::Sobolev(Sobolev { order: Some(3..), .. }), Space::Envelope) => return Ok(()),
            (Class::Sobolev(Sobolev { order: Some(3..), .. }), _) => "envelope, the midpoint of its bounds",
            (Class::Sobolev(Sobolev { order: Some(1) | None, .. }), Space::Triangles)
                if self.domain.as_ref().is_some_and(|domain| domain.outline().is_some()) =>
            {
                return Ok(());
            }
            (_, Space::Triangles) => "another: that one is for a Sobolev class of order 1 on a polygon",
            (Class::Auto, Space::Class) => "kernel, or that of another class",
            (Class::Auto, _)
            | (Class::Mix(_) | Class::Matern(_) | Class::ThinPlate, Space::Kernel)
            | (
                Class::Lipschitz { .. }
                | Class::Slopes(_)
                | Class::Sobolev(Sobolev { order: Some(_), p: Some(f64::INFINITY), .. }),
                Space::Envelope,
            )
            | (Class::Lipschitz { exponent: 1.0 } | Class::Sobolev(_), Space::Spline { .. } | Space::Wavelet { .. })
            | (Class::Besov(_), Space::Wavelet { .. }) => return Ok(()),
            (class, Space::Class) if class.is_near() || class.is_bounded() => return Ok(()),
            (Class::Matern(_) | Class::ThinPlate, _) => "kernel, which holds its best fit exactly",
            (Class::Lipschitz { exponent: 1.0 }, _) => "envelope, linear, spline or wavelet",
            (Class::Lipschitz { .. } | Class::Slopes(_), _) => "envelope, which holds its best fit exactly",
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

    /// Whether these settings ask for a network.
    #[doc(hidden)]
    pub fn asks_for_network(&self) -> bool {
        self.class == Class::Variation
            || matches!(self.space, Some(Space::Network(_)))
            || matches!(self.loss, Some(Loss::LeastSquares(_)))
    }

    /// The network and the keys of a least-squares fit, or none if the fit is of the variation class.
    #[doc(hidden)]
    pub fn least_squares_network(&self) -> Option<(Network, LeastSquares)> {
        let network = if let Some(Space::Network(network)) = &self.space { Some(network.clone()) } else { None };
        match (self.loss, network) {
            (Some(Loss::LeastSquares(keys)), network) => {
                Some((network.unwrap_or(Network { terms: Terms::Sigmoid, width: None }), keys))
            }
            (_, network) => Some((network.filter(|network| network.terms != Terms::Relu)?, LeastSquares::default())),
        }
    }

    /// Refuses a class, space, loss or radius that does not go with the network that is asked for.
    fn check_network(&self) -> Result<()> {
        let Settings { class, space, loss, radius, .. } = self;
        match space {
            Some(Space::Network(network)) => network.check()?,
            Some(space) if *class == Class::Variation => {
                refuse!("the class variation is not fitted in the space {space}, but in relu")
            }
            Some(space) => refuse!(
                "the loss least-squares trains a network (relu, sigmoid, affine or rbf). In the space {space}, state penalty:mu=0"
            ),
            None => {}
        }
        match (self.least_squares_network(), class) {
            (None, Class::Auto | Class::Variation) => Ok(()),
            (None, _) => refuse!("the class {class} is not fitted in the space relu, whose class is variation"),
            (Some((network, _)), Class::Auto) if matches!(loss, Some(Loss::Penalty { .. })) => {
                refuse!("the space {network} has no norm to penalise: its loss is least-squares")
            }
            (Some(_), Class::Auto) if radius.is_none() => Ok(()),
            (Some((network, _)), _) => refuse!(
                "least squares in the space {network} uses no class and no radius: leave them out, or fit the class \
             variation with neither a space nor a loss"
            ),
        }
    }
}
