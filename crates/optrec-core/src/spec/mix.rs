//! What the default chooses: a weighted mean of Gaussian processes and their rivals, as a class that can be stated again.
//!
//! Its spec is a list of specs joined by `+`. After `mix` comes each `process`, followed by the components of its
//! covariance. See `docs/reference/default-fit.md`.

use std::fmt;
use std::str::FromStr;

use super::{Rival, Smoothness, Trend, slashed};
use crate::error::refuse;
use crate::syntax::{self, Spec, key, keywords, word};
use crate::{Error, Result};

/// The strongest warp of an input: its slopes at the two ends of the data then differ by a factor of e⁹.
pub const MOST_WARP: f64 = 9.0;
/// The most processes of a mix, and the most components of one. It limits the work that a spec can ask for.
const MOST_PARTS: usize = 32;

/// What a fit does with rows that lie far from all the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outliers {
    /// It leaves out gross errors, but no spike in exact data, no hot spot and no heavy tail.
    Auto,
    /// It fits every row, and names those with gross errors. A few change the fit only near them, and frequent ones count in
    /// its mean. This is the default.
    Keep,
    /// It leaves out every row that the others make very unlikely.
    Downweight,
}
keywords!(Outliers, "the treatment of outliers", { Auto => "auto", Keep => "keep", Downweight => "downweight" });

/// The scale on which the target is fitted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Transform {
    /// Its own.
    #[default]
    None,
    /// That of its square root.
    Sqrt,
    /// That of its logarithm.
    Log,
    /// That of the log odds, which only the binomial family has.
    Logit,
}
keywords!(Transform, "a transform", { None => "none", Sqrt => "sqrt", Log => "log", Logit => "logit" });

/// A weighted mean of Gaussian processes, trees and networks, with every choice stated. It is made by the default fit, or read from its spec.
#[derive(Debug, Clone, PartialEq)]
pub struct Mix {
    #[doc(hidden)]
    pub transform: Transform,
    #[doc(hidden)]
    pub outliers: Outliers,
    /// The errors on rows left out are multiplied by this, since those rows had a part in the tuning.
    #[doc(hidden)]
    pub optimism: f64,
    #[doc(hidden)]
    pub members: Vec<MixMember>,
    /// Under a transform, more members that are fitted to the target itself. Large values are drawn towards their mean.
    #[doc(hidden)]
    pub direct: Vec<MixMember>,
    #[doc(hidden)]
    pub rivals: Vec<Rival>,
    /// For counts, the weight of the direct fit, to which the rivals then belong.
    #[doc(hidden)]
    pub blend: f64,
    /// Whether its coordinates are the features that the default makes of a table, and not those of a stated class.
    #[doc(hidden)]
    pub has_features: bool,
}

/// One process of a mix. Its deviations are on the scale of the transform.
#[derive(Debug, Clone, PartialEq)]
pub struct MixMember {
    pub weight: f64,
    pub amplitude: f64,
    pub noise: f64,
    pub trend: Trend,
    pub covariance: Covariance,
}

/// A sum of components, on inputs that may each be warped first.
#[derive(Debug, Clone, PartialEq)]
pub struct Covariance {
    /// For each coordinate, the logarithm of its slope at the low end of the data over that at the high end; or none.
    pub warps: Vec<f64>,
    pub components: Vec<Component>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Component {
    /// Its share of the variance.
    pub share: f64,
    pub nu: Smoothness,
    pub lengths: Vec<f64>,
    pub form: Form,
}

/// The kind of a component.
#[derive(Debug, Clone, PartialEq)]
pub enum Form {
    /// A Matérn kernel. Its shears, if it has any, add to each scaled coordinate a multiple of each earlier one.
    Radial { shears: Vec<f64> },
    /// The product over the coordinates of 1 − part + part·kernel. Small parts make it a sum of effects of one input each.
    Product { parts: Vec<f64> },
    /// A Matérn kernel that also measures the distance between phases, on a circle of this radius.
    Cycle { axis: usize, period: f64, radius: f64 },
    /// An offset that the rows of a group share.
    Group,
}

impl Transform {
    /// Whether a target can be put on this scale.
    #[doc(hidden)]
    pub fn takes(self, target: f64) -> bool {
        match self {
            Self::None => true,
            Self::Sqrt => target >= 0.0,
            Self::Log => target > 0.0,
            Self::Logit => 0.0 < target && target < 1.0,
        }
    }

    /// A target that it does not take goes where the least one does.
    #[doc(hidden)]
    pub fn apply(self, target: f64) -> f64 {
        match self {
            Self::None => target,
            Self::Sqrt => target.max(0.0).sqrt(),
            Self::Log => target.max(f64::MIN_POSITIVE).ln(),
            Self::Logit => Self::Log.apply(target) - Self::Log.apply(1.0 - target),
        }
    }

    #[doc(hidden)]
    pub fn undo(self, number: f64) -> f64 {
        match self {
            Self::None => number,
            Self::Sqrt => number.max(0.0).powi(2),
            Self::Log => number.exp(),
            Self::Logit => (1.0 + (-number).exp()).recip(),
        }
    }

    /// The slope of [`Transform::undo`].
    #[doc(hidden)]
    pub fn slope(self, number: f64) -> f64 {
        match self {
            Self::None => 1.0,
            Self::Sqrt => 2.0 * number.max(0.0),
            Self::Log => number.exp(),
            Self::Logit => self.undo(number) * self.undo(-number),
        }
    }
}

impl Component {
    pub fn radial(share: f64, nu: Smoothness, lengths: Vec<f64>) -> Self {
        Self { share, nu, lengths, form: Form::Radial { shears: Vec::new() } }
    }

    pub fn group(share: f64) -> Self {
        Self { share, nu: Smoothness::Infinite, lengths: Vec::new(), form: Form::Group }
    }

    fn suits(&self, dimension: usize) -> bool {
        let has_lengths =
            self.lengths.len() == dimension && self.lengths.iter().all(|&length| syntax::is_scale(length));
        match &self.form {
            Form::Radial { shears } => has_lengths && [0, dimension * (dimension - 1) / 2].contains(&shears.len()),
            Form::Product { parts } => has_lengths && parts.len() == dimension,
            Form::Cycle { axis, .. } => has_lengths && *axis < dimension,
            Form::Group => true,
        }
    }
}

impl Covariance {
    /// Its one Matérn kernel, if it is no more than that.
    pub fn plain(&self) -> Option<&Component> {
        let [only @ Component { form: Form::Radial { shears }, .. }] = &self.components[..] else { return None };
        (shears.is_empty() && self.warps.is_empty()).then_some(only)
    }

    /// Whether its lists are those of so many coordinates.
    pub fn suits(&self, dimension: usize) -> bool {
        [0, dimension].contains(&self.warps.len())
            && self.components.first().is_some_and(|first| first.form != Form::Group)
            && self.components.iter().all(|component| component.suits(dimension))
    }

    pub fn has_cycles(&self) -> bool {
        self.components.iter().any(|one| matches!(one.form, Form::Cycle { .. }))
    }

    /// The share of the variance that groups have.
    pub fn of_groups(&self) -> f64 {
        self.components.iter().filter(|one| one.form == Form::Group).map(|one| one.share).sum()
    }

    pub fn without_groups(&self) -> Self {
        let components = self.components.iter().filter(|one| one.form != Form::Group).cloned().collect();
        Self { warps: self.warps.clone(), components }.normalised()
    }

    /// The same, with shares that add up to 1.
    pub fn normalised(mut self) -> Self {
        let total: f64 = self.components.iter().map(|one| one.share).sum();
        self.components.iter_mut().for_each(|one| one.share /= total);
        self
    }
}

#[doc(hidden)]
impl Mix {
    pub fn of(members: Vec<MixMember>) -> Self {
        let (transform, outliers, (direct, rivals)) = (Transform::None, Outliers::Keep, Default::default());
        Self { transform, outliers, optimism: 1.0, members, direct, rivals, blend: 0.0, has_features: false }
    }

    /// The share of the mean that its rivals leave to the processes. A trace is only the rounding of their weights.
    pub fn of_processes(&self) -> f64 {
        Some(1.0 - self.rivals.iter().map(|rival| rival.weight).sum::<f64>()).filter(|&rest| rest > 1e-3).unwrap_or(0.0)
    }

    /// The weights of its members, made to add up to 1.
    pub fn shares(&self) -> Vec<f64> {
        let total: f64 = self.members.iter().map(|member| member.weight).sum();
        self.members.iter().map(|member| member.weight / total).collect()
    }

    pub fn processes(&self) -> impl Iterator<Item = &MixMember> + Clone {
        self.members.iter().chain(&self.direct)
    }

    pub fn components(&self) -> impl Iterator<Item = &Component> {
        self.processes().flat_map(|member| &member.covariance.components)
    }

    /// Its one process, if that has a plain Matérn kernel.
    pub fn plain(&self) -> Option<&MixMember> {
        let [only] = &self.members[..] else { return None };
        only.covariance.plain().filter(|_| self.rivals.is_empty()).map(|_| only)
    }
}

/// The specs of a list. The `+` of an exponent joins none.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let joins = text.match_indices('+').filter(|&(at, _)| !text[at + 1..].starts_with(|c: char| c.is_ascii_digit()));
    let ends = joins.map(|(at, _)| at).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end + 1)..end]))
}

fn list(spec: &mut Spec, key: &'static str, expected: &str, [low, high]: [f64; 2]) -> Result<Vec<f64>> {
    let read = |list: &str| list.split('/').map(|x| syntax::number(x).filter(|x| (low..=high).contains(x))).collect();
    Ok(spec.take(key, expected, read)?.unwrap_or_default())
}

fn size(spec: &mut Spec, key: &'static str) -> Result<f64> {
    match spec.number(key, "a positive number", 1e-150..=1e150)? {
        Some(size) => Ok(size),
        None => refuse!("{} in a mix needs its {key}", spec.name),
    }
}

fn component(spec: &mut Spec) -> Result<Component> {
    let share = spec.number("share", "above 0 and at most 1", 1e-150..=1.0)?.unwrap_or(1.0);
    let form = match spec.name.as_str() {
        "group" => return Ok(Component::group(share)),
        "radial" => Form::Radial { shears: list(spec, "shear", "numbers, as in 0.3/-0.5", [-1e3, 1e3])? },
        "product" => Form::Product { parts: list(spec, "part", "numbers above 0 and below 1", [1e-9, 1.0 - 1e-9])? },
        "cycle" => Form::Cycle {
            axis: spec
                .take("input", "the place of an input, from 1", |place| place.parse::<usize>().ok()?.checked_sub(1))?
                .unwrap_or(0),
            period: size(spec, "period")?,
            radius: size(spec, "circle")?,
        },
        name => {
            refuse!(
                "a mix has no part \"{name}\": its parts are process, direct, radial, product, cycle, group, additive, \
                 trees, perceptron, ridges and directions"
            )
        }
    };
    let nu = Smoothness::read(spec)?;
    match (nu, list(spec, "length", "a positive number for each input, as in 0.3/0.5", [1e-150, 1e150])?) {
        (Some(nu), lengths) if !lengths.is_empty() => Ok(Component { share, nu, lengths, form }),
        _ => refuse!("{} in a mix needs its nu and its length", spec.name),
    }
}

impl FromStr for Mix {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut specs = pieces(text).map(Spec::parse);
        let mut head = specs.next().unwrap_or_else(|| Spec::parse(text))?;
        let mut mix = Self {
            transform: head.take("transform", "none, sqrt or log", |word| word.parse().ok())?.unwrap_or_default(),
            outliers: head
                .take("outliers", "auto, keep or downweight", |word| word.parse().ok())?
                .unwrap_or(Outliers::Keep),
            optimism: head.number("optimism", "from 1 to 10", 1.0..=10.0)?.unwrap_or(1.0),
            blend: head.number("blend", "from 0 to 1", 0.0..=1.0)?.unwrap_or(0.0),
            has_features: head.take("features", "auto", |word| (word == "auto").then_some(true))?.is_some(),
            ..Self::of(Vec::new())
        };
        let mut is_direct = false;
        head.finish(())?;
        for spec in specs {
            let mut spec = spec?;
            if let Some(rival) = Rival::read(&mut spec)? {
                mix.rivals.push(spec.finish(rival)?);
                continue;
            }
            is_direct |= spec.name == "direct";
            let members = if is_direct { &mut mix.direct } else { &mut mix.members };
            match members.last_mut() {
                _ if spec.name == "direct" && mix.transform == Transform::None => {
                    refuse!("direct in a mix needs a transform")
                }
                _ if spec.name == "direct" => {}
                _ if spec.name == "process" => members.push(MixMember {
                    weight: spec.number("weight", "above 0 and at most 1", 1e-150..=1.0)?.unwrap_or(1.0),
                    amplitude: size(&mut spec, "amplitude")?,
                    noise: spec.number("noise", "a number from 0 up", 0.0..=1e150)?.unwrap_or(0.0),
                    trend: Trend::read(&mut spec)?.unwrap_or(Trend::Constant),
                    covariance: Covariance {
                        warps: list(&mut spec, "warp", "numbers from -9 to 9", [-MOST_WARP, MOST_WARP])?,
                        components: Vec::new(),
                    },
                }),
                Some(member) => member.covariance.components.push(component(&mut spec)?),
                None => refuse!("in a mix, {} must follow a process", spec.name),
            }
            spec.finish(())?;
        }
        let counts = mix.processes().map(|member| member.covariance.components.len());
        if !counts
            .chain([mix.members.len(), mix.direct.len().max(1), mix.rivals.len().max(1)])
            .all(|count| (1..=MOST_PARTS).contains(&count))
        {
            refuse!(
                "a mix has 1 to {MOST_PARTS} processes, and each as many components, as in \
                 mix+process:amplitude=2,noise=0.1+radial:nu=1.5,length=0.3. The default fit gives one as its class"
            );
        }
        Ok(mix)
    }
}

impl fmt::Display for Mix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |key, numbers: &[f64]| (key, (!numbers.is_empty()).then(|| slashed(numbers)));
        let unless_one = |name, number: f64| key(name, Some(number).filter(|&number| number != 1.0));
        let keys = [
            ("transform", (self.transform != Transform::None).then(|| self.transform.to_string())),
            ("outliers", (self.outliers != Outliers::Keep).then(|| self.outliers.to_string())),
            unless_one("optimism", self.optimism),
            key("blend", Some(self.blend).filter(|&blend| blend > 0.0)),
            word("features", self.has_features.then_some("auto")),
        ];
        syntax::write(f, "mix", &keys)?;
        self.rivals.iter().try_for_each(|rival| write!(f, "+{rival}"))?;
        for (place, MixMember { weight, amplitude, noise, trend, covariance }) in self.processes().enumerate() {
            f.write_str(if place == self.members.len() { "+direct" } else { "" })?;
            let keys = [
                unless_one("weight", *weight),
                key("amplitude", Some(*amplitude)),
                key("noise", Some(*noise)),
                ("trend", (*trend != Trend::Constant).then(|| trend.to_string())),
                list("warp", &covariance.warps),
            ];
            syntax::write(f, "+process", &keys)?;
            for Component { share, nu, lengths, form } in &covariance.components {
                let (name, own) = match form {
                    Form::Radial { shears } => ("+radial", vec![list("shear", shears)]),
                    Form::Product { parts } => ("+product", vec![list("part", parts)]),
                    Form::Cycle { axis, period, radius } => {
                        let input = word("input", Some(axis + 1));
                        ("+cycle", vec![input, key("period", Some(*period)), key("circle", Some(*radius))])
                    }
                    Form::Group => ("+group", Vec::new()),
                };
                let nu = word("nu", (*form != Form::Group).then_some(nu));
                let common = vec![unless_one("share", *share), nu, list("length", lengths)];
                syntax::write(f, name, &[common, own].concat())?;
            }
        }
        Ok(())
    }
}
