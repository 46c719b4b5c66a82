//! A summary in plain sentences, for someone who has never heard of a kernel.

mod default;
mod networks;
mod norms;

use std::fmt;

use optrec_core::kernel::radial::Radial;
use optrec_core::spec::{Class, Family, Level, Loss, Matern, Noise, Radius, Sobolev, Space};
use optrec_core::text::{Digits, counted, listed, paragraph, percent};
use optrec_prove::penalty::Solve;

use super::Summary;
use crate::model::Basis;
use crate::validate::rows_needed;

/// Lengths are put in words for up to this many inputs.
const MOST_LISTED: usize = 12;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            ("Read", Some(self.reading.in_words())),
            ("Function", Some(self.network().unwrap_or_else(|| self.function()))),
            ("Domain", self.polygon()),
            ("Shape", self.stated_shape()),
            ("Inputs", self.inputs()),
            ("Noise", Some(self.counts().unwrap_or_else(|| self.errors() + self.heteroscedasticity() + &self.walls()))),
            ("Outliers", self.suspects()),
            ("Norm", self.norm()),
            ("Solved", self.trained().or_else(|| self.solved())),
            ("Error", self.accuracy()),
            ("Bounds", Some(self.promise() + &self.exactness())),
            ("Specs", Some(self.specs())),
        ];
        parts.into_iter().try_for_each(|(label, text)| text.map_or(Ok(()), |text| paragraph(f, label, &text)))
    }
}

impl Summary {
    fn function(&self) -> String {
        let source = match self.stated.class.missing_keys()[..] {
            _ if self.stated.class == Class::Auto => "Chosen from the data",
            [] => "As stated",
            _ => "As stated, with the rest chosen",
        };
        let shape = match &self.class {
            Class::Matern(Matern { nu: Some(nu), lengths: Some(lengths), .. }) => {
                let texture = Radial::matern(*nu).description();
                match self.reading.lengths_in_words(lengths) {
                    spans if (1..=MOST_LISTED).contains(&spans.len()) => {
                        format!("{texture}. Its values stay alike over distances of about {}", listed(&spans))
                    }
                    _ => texture.into(),
                }
            }
            _ if let Some(modes) = self.modes => {
                format!("a weighted sum of {}, which all the targets share", counted(modes, "mode"))
            }
            Class::Mix(mix) => self.mixed(mix),
            Class::Lipschitz { exponent: 1.0 } => "of limited slope".into(),
            Class::Lipschitz { exponent } => {
                format!("changing by no more than a constant times the distance to the power {exponent}")
            }
            Class::Slopes(_) => "of limited slope along each input".into(),
            Class::Sobolev(Sobolev { order, p, .. }) => format!(
                "of limited {}, {} the domain",
                ["slope", "curvature", "third derivatives", "fourth derivatives"][order.unwrap_or(2).clamp(1, 4) - 1],
                if *p == Some(f64::INFINITY) { "throughout" } else { "on average over" }
            ),
            Class::Besov(_) => "a sum of ever finer details, which shrink at a known rate".into(),
            Class::Near { degree } => format!("near a polynomial of degree {degree}"),
            Class::NearSpan(table) => format!("near some sum of multiples of the functions in {}", table.name),
            Class::Set(table) => format!("one of the functions in {}", table.name),
            Class::Hull(table) => format!("a weighted mean of the functions in {}", table.name),
            Class::Own(_) => "of a class that is described in code".into(),
            Class::Union(members) => {
                format!("of one of {} classes, of which any that the data refute are passed over", members.len())
            }
            _ => "a thin plate, which bends as little as the data allow".into(),
        };
        match &self.informed_by[..] {
            [] => format!("{source}: {shape}."),
            others => format!(
                "{source}: a multiple of the fit to {}, as in co-kriging, plus a part of its own: {shape}.",
                listed(others)
            ),
        }
    }

    fn polygon(&self) -> Option<String> {
        let polygon = self.domain.as_ref().filter(|domain| domain.outline().is_some())?.in_words();
        let inside = match &self.class {
            class if class.is_intrinsic() => " The norm is taken inside it.",
            Class::Mix(mix) if mix.has_features => " Places that are near only across its boundary are kept apart.",
            _ => "",
        };
        Some(format!("As stated: {polygon}.{inside} Bounds outside it are infinite."))
    }

    fn stated_shape(&self) -> Option<String> {
        let shape = &self.stated.shape;
        (!shape.is_free()).then(|| format!("As stated: it {}.", listed(&shape.in_words())))
    }

    fn counts(&self) -> Option<String> {
        let law = match (self.family, &self.exposure) {
            (Family::Poisson, Some(column)) => format!("Poisson: the value is the mean count, a rate times {column}."),
            (Family::Poisson, None) => "Poisson: the value is the mean count.".into(),
            (_, Some(column)) => {
                format!("Binomial: the value is the mean number of successes, a chance times {column}.")
            }
            (_, None) => {
                "Binomial: the value is the chance of a 1. --family gaussian fits the target as an amount.".into()
            }
        };
        let what = if self.family == Family::Poisson { "rate" } else { "odds" };
        Some(match self.overdispersion? {
            ..0.02 => law,
            own => format!(
                "{law} The counts are overdispersed: a row's {what} also varies by a factor of about {}.",
                Digits::near(own.exp())
            ),
        })
    }

    fn errors(&self) -> String {
        let size = |level: &Level| match level {
            Level::Number(_) => level.to_string(),
            Level::Column(name) => format!("the column {name}"),
        };
        match (&self.stated.noise, &self.noise) {
            (Noise::Auto, Noise::Sd(Level::Number(level))) if self.reading.samples > 1 => {
                format!(
                    "Estimated: measurements scatter about the function by {} (standard deviation).",
                    Digits::near(*level)
                )
            }
            (Noise::Auto, _) => "None could be seen in these rows.".into(),
            (Noise::Proportional(column), _) => format!("Estimated, in proportion to the column {column}."),
            (Noise::None, _) if let Some(miss) = self.largest_miss => format!(
                "As stated: the values are exact. But some sites lie too close together for this kernel, so rounding keeps \
                 the fit up to about {} from them. The bounds allow for that.",
                Digits::up(miss)
            ),
            (Noise::None, _) => "As stated: the values are exact.".into(),
            (Noise::Max(level), _) => format!("As stated: no error is larger than {}.", size(level)),
            (Noise::Rms(level), _) => {
                format!("As stated: the root mean square of the errors is at most {}.", size(level))
            }
            (Noise::Sd(level), _) => {
                format!("As stated: independent Gaussian errors, with standard deviation {}.", size(level))
            }
        }
    }

    fn norm(&self) -> Option<String> {
        let least = self.least_norm?;
        let mut text = match (self.stated.radius, self.radius) {
            (Some(Radius::Multiple(multiple)), Some(radius)) => {
                format!(
                    "Assumed to be at most {}, which is {multiple} times what the data need. ",
                    Digits::near(radius)
                )
            }
            (Some(radius), _) => format!("At most {radius}, as stated. "),
            _ => String::new(),
        };
        text += &format!("The data need a norm of at least {}", Digits::down(least));
        text += &match self.least_norm_upper {
            Some(upper) if upper > 1.01 * least => format!(", and {} is enough.", Digits::up(upper)),
            Some(_) => ".".into(),
            None if self.is_local || self.space != Space::Kernel || !self.stated.shape.is_free() => ".".into(),
            None => ". No function of this class could be made to fit them in floating point, so the fit misses some \
                     rows: a rougher class, shorter lengths or more noise would suit them better."
                .into(),
        };
        let is_doubtful = self.radius.zip(self.least_norm_upper).is_some_and(|(radius, upper)| upper > 1.001 * radius);
        if is_doubtful && self.radius.is_some_and(|radius| radius >= least) {
            text += " No function within the radius was found to fit: the data may contradict the class, though that \
                     could not be proved.";
        }
        if self.radius.is_some_and(|radius| radius < least) {
            text += " If the radius and the noise are right, data like these have a chance of under 5%.";
        }
        text.extend(self.meaning_of_norm().map(|meaning| format!(" {meaning}.")));
        if self.radius.is_none() && self.has_holds_to {
            text += " With a threshold, predict gives holds_to: the norm up to which each row's side of it is proved.";
        }
        Some(text)
    }

    fn solved(&self) -> Option<String> {
        let Solve { loss, misfit, norm, objective, gap } = self.solve?;
        let mut text = format!(
            "The fit has a norm of {} and misses the data by {} (root mean square). ",
            Digits::near(norm),
            Digits::near(misfit)
        );
        let (what, gap) = (if loss.is_some() { "loss" } else { "norm" }, Digits::up(gap));
        text += &format!("Its {what}, {}, is within {gap} of the least in its space.", Digits::near(objective));
        if self.radius.is_some_and(|radius| norm > radius * (1.0 + 1e-5)) {
            text += " It is not itself within the radius, so its value may lie outside the bounds.";
        }
        Some(text)
    }

    fn accuracy(&self) -> Option<String> {
        let error = Digits::near(self.expected_error?);
        let (new, noun, own) = match &self.checked_on {
            Some(new) => (new.as_str(), "prediction", " of such rows"),
            None => ("new rows like these", "row", ", each predicted without it"),
        };
        let rows = counted(self.rows_checked, noun);
        let others = if self.drops_outliers() { ", less the outliers" } else { "" };
        let alike = format!("Expect about {error} on {new}: the root mean square error over {rows}{own}{others}.");
        let Some(between) = self.expected_error_between else { return Some(alike) };
        let text = format!(
            "Expect about {} between the levels, stations or lines of the data, judged by leaving out whole ones.",
            Digits::near(between)
        );
        Some(if Some(between) == self.expected_error { text } else { format!("{alike} {text}") })
    }

    fn promise(&self) -> String {
        let share = percent(self.level);
        let meaning = match self.basis {
            Basis::Guaranteed => String::from(
                "Every function of this class and radius that fits the data lies between lower and upper, everywhere. \
                 This is proved, rounding included.",
            ),
            Basis::Confidence => format!(
                "At each site, any function of this class and radius lies between lower and upper with probability \
                 {share} or more."
            ),
            Basis::Assumed => String::from(
                "If the function is of this class and within this radius, it lies between lower and upper everywhere. \
                 Data cannot show that a radius is large enough, so this is no guarantee.",
            ),
            Basis::Calibrated => format!(
                "About {share} of new measurements, {}, should fall between lower and upper, as rows left \
                 out did. The bounds widen away from the data{}. They are an estimate, not a guarantee.",
                self.checked_on.as_ref().map_or("taken like these".into(), |new| format!("on {new}")),
                if self.is_skewed { ", and are skewed as the errors are" } else { "" }
            ),
            Basis::Uncalibrated => format!(
                "A {share} level takes at least {} left out to check, and these data give {}. The bounds for a new \
                 measurement are the model's own, widened to hold every row left out, and infinite where nothing can be \
                 said. Take them as a rough guide.",
                counted(rows_needed(self.level), "row"),
                self.rows_checked
            ),
        };
        format!("{}. {meaning}", self.basis)
    }

    /// The class and the noise as they are typed, with estimates cut to four digits.
    fn specs(&self) -> String {
        let (mut class, mut noise) = (self.class.clone(), self.noise.clone());
        if let Class::Matern(Matern { lengths: Some(lengths), .. }) = &mut class
            && !matches!(self.stated.class, Class::Matern(Matern { lengths: Some(_), .. }))
        {
            lengths.iter_mut().for_each(|length| *length = Digits::near(*length).value());
        }
        if let (Noise::Auto, Noise::Sd(Level::Number(level))) = (&self.stated.noise, &mut noise) {
            *level = Digits::near(*level).value();
        }
        let mut text = match class.to_string() {
            spec if matches!(class, Class::Mix(_)) && spec.len() > 90 => {
                format!("class mix (show --json gives it in full), noise {noise}")
            }
            spec => format!("class {spec}, noise {noise}"),
        };
        if self.space != Space::Kernel {
            text += &format!(", space {}", self.space);
        }
        if let Some(mut loss) = self.solve.and_then(|solve| solve.loss) {
            if self.stated.loss != Some(loss)
                && let Loss::Penalty { mu, .. } = &mut loss
            {
                *mu = mu.map(|mu| Digits::near(mu).value());
            }
            text += &format!(", loss {loss}");
        }
        text
    }
}
