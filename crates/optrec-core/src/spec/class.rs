//! What is known of the function.

use std::fmt;
use std::str::FromStr;

use super::{Member, Mix, Own, Snapshots, slashed, whole};
use crate::error::refuse;
use crate::syntax::{self, Spec, key, keywords, stored_as_text, word};
use crate::text::Exact;
use crate::{Error, Result};

/// A family of functions with a norm, which a radius can bound.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Class {
    /// Nothing is known: a class is chosen from the data.
    #[default]
    Auto,
    /// A weighted mean of Gaussian processes, as the default chooses one. It takes no radius.
    Mix(Mix),
    /// The native space of a Matérn kernel with k(x, x) = 1.
    Matern(Matern),
    /// Functions of one to three inputs, normed by the root of their bending energy over the whole space.
    ThinPlate,
    /// Functions normed by the least K with |f(x) − f(y)| ≤ K·|x − y|^exponent, in Euclidean distance.
    Lipschitz {
        /// The Hölder exponent, above 0 and at most 1.
        exponent: f64,
    },
    /// Functions normed by the largest of each input's slope over its own figure here. Written `lipschitz:slopes=3/0.002`.
    Slopes(Vec<f64>),
    /// Functions normed by the L_p norm of their derivatives on the domain. A finite p takes one to three inputs.
    Sobolev(Sobolev),
    /// Functions of one to three inputs, normed by their coefficients in multilevel cubic B-splines on the domain.
    Besov(Besov),
    /// ReLU networks of any width, normed by the sum of the sizes of their outer weights, with inner weights of length
    /// 1 and any biases. A constant is free.
    Variation,
    /// Any functions on the domain, normed by their largest distance from the best polynomial of a total degree.
    Near {
        /// The degree, from 0 to 20.
        degree: usize,
    },
    /// Any functions on a mesh, normed by their root-mean-square distance from the span of some.
    NearSpan(Snapshots),
    /// The functions of a table. It takes no radius.
    Set(Snapshots),
    /// Their convex mixes. It takes no radius.
    Hull(Snapshots),
    /// A set that is described in code. It takes no radius.
    Own(Own),
    /// The functions that lie in any of some classes, written with ` | ` between them.
    Union(Vec<Member>),
}

/// The keys of a Sobolev class. Those left out are chosen.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sobolev {
    /// The order of the derivatives: 1 or 2, or up to 4 if p is infinite. The Frobenius norm of their tensor is taken at each point.
    pub order: Option<usize>,
    /// The exponent, from 1 to ∞.
    pub p: Option<f64>,
    /// Whether the p-th power of the norm also adds those of the lower derivatives and of the function.
    pub is_full: bool,
}

impl Sobolev {
    /// The class whose norm, on a box, is the Lipschitz constant.
    #[doc(hidden)]
    pub const LIPSCHITZ: Self = Self { order: Some(1), p: Some(f64::INFINITY), is_full: false };
}

/// The keys of a Besov class. Those left out are chosen.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Besov {
    /// The smoothness s, which need not be whole.
    pub order: Option<f64>,
    /// The exponent within a level, from 1 to ∞.
    pub p: Option<f64>,
    /// The exponent across levels, from 1 to ∞.
    pub q: Option<f64>,
}

/// The keys of a Matérn class. Those left out are estimated.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Matern {
    /// The smoothness ν.
    pub nu: Option<Smoothness>,
    /// One length for all inputs, or one for each, in the inputs' own units.
    pub lengths: Option<Vec<f64>>,
    /// The polynomials that cost no norm.
    pub trend: Option<Trend>,
}

/// The smoothness ν of a Matérn kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Smoothness {
    /// ν = 1/2: continuous, with kinks.
    Half,
    /// ν = 3/2: with continuous slopes.
    ThreeHalves,
    /// ν = 5/2: with continuous curvature.
    FiveHalves,
    /// ν = 7/2: with continuous third derivatives. It is used only when stated.
    SevenHalves,
    /// ν = ∞: the Gaussian kernel.
    Infinite,
}
keywords!(Smoothness, "nu", { Half => "0.5", ThreeHalves => "1.5", FiveHalves => "2.5", SevenHalves => "3.5", Infinite => "inf" });

impl Smoothness {
    /// Every smoothness, from the roughest.
    pub const ALL: [Self; 5] = [Self::Half, Self::ThreeHalves, Self::FiveHalves, Self::SevenHalves, Self::Infinite];

    /// Those that are tried when none is stated, from the roughest.
    pub const ESTIMATED: [Self; 4] = [Self::Half, Self::ThreeHalves, Self::FiveHalves, Self::Infinite];

    /// Whether its functions have a slope at every point.
    pub fn has_slopes(self) -> bool {
        self.value() > 1.0
    }

    /// ν.
    pub fn value(self) -> f64 {
        [0.5, 1.5, 2.5, 3.5, f64::INFINITY][self as usize]
    }

    pub(super) fn read(spec: &mut Spec) -> Result<Option<Self>> {
        spec.take("nu", "0.5, 1.5, 2.5, 3.5 or inf", |nu| syntax::number(nu)?.to_string().parse().ok())
    }
}

/// Polynomials that a seminorm does not see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trend {
    /// No polynomial is free: far from the data the fit returns to zero.
    None,
    /// Constants.
    Constant,
    /// Constants and slopes.
    Linear,
}
keywords!(Trend, "a trend", { None => "none", Constant => "constant", Linear => "linear" });

impl Trend {
    pub(super) fn read(spec: &mut Spec) -> Result<Option<Self>> {
        spec.take("trend", "none, constant or linear", |trend| trend.parse().ok())
    }
}

#[doc(hidden)]
impl Class {
    /// The keys that the norm depends on and that are not stated.
    pub fn missing_keys(&self) -> Vec<&'static str> {
        let keys = match self {
            Self::Matern(Matern { nu, lengths, trend }) => {
                vec![("nu", nu.is_none()), ("length", lengths.is_none()), ("trend", trend.is_none())]
            }
            Self::Sobolev(Sobolev { order, p, .. }) => vec![("order", order.is_none()), ("p", p.is_none())],
            Self::Besov(Besov { order, p, q }) => {
                vec![("order", order.is_none()), ("p", p.is_none()), ("q", q.is_none())]
            }
            _ => Vec::new(),
        };
        keys.into_iter().filter_map(|(key, missing)| missing.then_some(key)).collect()
    }

    /// Whether its functions live on the domain alone, so that the norm depends on it.
    pub fn needs_domain(&self) -> bool {
        matches!(self, Self::Sobolev(_) | Self::Besov(_) | Self::Near { .. })
    }

    /// Whether it is the class `lipschitz`, with any keys.
    pub fn is_lipschitz(&self) -> bool {
        matches!(self, Self::Lipschitz { .. } | Self::Slopes(_))
    }

    /// Whether its norm is taken within a polygon. That of any other class is the same as on the box around one.
    pub fn is_intrinsic(&self) -> bool {
        self.is_lipschitz() || matches!(self, Self::Sobolev(_))
    }

    /// The order of its derivatives, if they are of order 2 or more and its norm is their largest size.
    pub fn bounded_order(&self) -> Option<usize> {
        if let Self::Sobolev(Sobolev { order: Some(order @ 2..), p: Some(f64::INFINITY), .. }) = *self {
            Some(order)
        } else {
            None
        }
    }

    /// Whether its norm is a distance from a linear space.
    pub fn is_near(&self) -> bool {
        matches!(self, Self::Near { .. } | Self::NearSpan(_))
    }
}

/// Positive numbers, with a slash between them.
fn scales(list: &str) -> Option<Vec<f64>> {
    list.split('/').map(|text| syntax::number(text).filter(|&x| syntax::is_scale(x))).collect()
}

impl FromStr for Class {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const EXPONENT: &str = "a number of 1 or more, or inf";
        if text.contains(" | ") {
            return Self::union(text.split(" | ").map(str::parse).collect::<Result<Vec<_>>>()?);
        }
        if text.split([':', '+']).next().is_some_and(|name| name.trim().eq_ignore_ascii_case("mix")) {
            return text.parse().map(Self::Mix);
        }
        // The name of a file can hold any mark, so it runs to the end, or to a radius there.
        let (keys, file) =
            match ["file=", "basis="].iter().find_map(|key| Some(text.split_at(text.find(key)? + key.len()))) {
                Some((head, rest)) => {
                    rest.rfind(",radius=").map_or((head.into(), rest), |at| ([head, &rest[at..]].concat(), &rest[..at]))
                }
                None => (text.to_owned(), ""),
            };
        let mut spec = Spec::parse(&keys)?;
        let table = |spec: &mut Spec, key| {
            spec.take(key, "a file", |_| {
                (!file.trim().is_empty()).then(|| Snapshots { name: file.trim().into(), table: None })
            })
        };
        let class = match spec.name.as_str() {
            "auto" => Self::Auto,
            "thin-plate" => Self::ThinPlate,
            "variation" => Self::Variation,
            "matern" | "matérn" => Self::Matern(Matern {
                nu: Smoothness::read(&mut spec)?,
                lengths: spec.take("length", "a positive number, or one for each input as in 0.3/0.5", scales)?,
                trend: Trend::read(&mut spec)?,
            }),
            "lipschitz" => match (
                spec.number("exponent", "above 0 and at most 1", f64::MIN_POSITIVE..=1.0)?,
                spec.take("slopes", "a positive number for each input, as in 3/0.002", scales)?,
            ) {
                (exponent, None) => Self::Lipschitz { exponent: exponent.unwrap_or(1.0) },
                (None | Some(1.0), Some(slopes)) => Self::Slopes(slopes),
                _ => refuse!("the class lipschitz takes slopes or an exponent below 1, not both"),
            },
            "sobolev" => Self::Sobolev(Sobolev {
                order: spec.take(
                    "order",
                    "1 or 2, or with p=inf up to 4 (the class besov takes other orders)",
                    |order| (1..=4).find(|&known| syntax::number(order) == Some(known as f64)),
                )?,
                p: spec.number("p", EXPONENT, 1.0..=f64::INFINITY)?,
                is_full: spec
                    .take("norm", "semi or full", |norm| ["semi", "full"].iter().position(|&word| word == norm))?
                    == Some(1),
            }),
            "besov" => Self::Besov(Besov {
                order: spec.number("order", "above 0 and at most 10", f64::MIN_POSITIVE..=10.0)?,
                p: spec.number("p", EXPONENT, 1.0..=f64::INFINITY)?,
                q: spec.number("q", EXPONENT, 1.0..=f64::INFINITY)?,
            }),
            "near" => {
                let degree = spec.take("degree", "a whole number from 0 to 20", whole(0..=20))?;
                match (degree, table(&mut spec, "basis")?) {
                    (Some(degree), None) => Self::Near { degree },
                    (None, Some(basis)) => Self::NearSpan(basis),
                    _ => refuse!(
                        "the class near takes either a degree or a basis, as in near:degree=3 or near:basis=modes.csv"
                    ),
                }
            }
            "set" | "hull" => match table(&mut spec, "file")? {
                Some(file) if spec.name == "set" => Self::Set(file),
                Some(file) => Self::Hull(file),
                None => refuse!("the class {0} needs a table of its functions, as in {0}:file=runs.csv", spec.name),
            },
            name => refuse!(
                "there is no class \"{name}\": the classes are auto, mix, matern, thin-plate, lipschitz, sobolev, besov, variation, near, set and hull"
            ),
        };
        if let Self::Sobolev(Sobolev { order: Some(order @ 3..), p, is_full }) = class
            && (p.is_some_and(f64::is_finite) || is_full)
        {
            refuse!(
                "a Sobolev class of order {order} needs p=inf and the seminorm: the class besov takes other orders and exponents"
            );
        }
        let radius = spec.take("radius", "a number from 0 to 1e150", |text| {
            syntax::number(text).filter(|&x| x == 0.0 || syntax::is_scale(x))
        })?;
        spec.finish(if radius.is_some() { Self::Union(vec![Member { class, radius }]) } else { class })
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Mix(mix) => mix.fmt(f),
            Self::ThinPlate => f.write_str("thin-plate"),
            Self::Variation => f.write_str("variation"),
            Self::Near { degree } => write!(f, "near:degree={degree}"),
            Self::NearSpan(basis) => write!(f, "near:basis={}", basis.name),
            Self::Set(file) => write!(f, "set:file={}", file.name),
            Self::Hull(file) => write!(f, "hull:file={}", file.name),
            Self::Own(_) => f.write_str("own"),
            Self::Union(members) => {
                let spec = |Member { class, radius }: &Member| match (class.to_string(), radius) {
                    (spec, None) => spec,
                    (spec, Some(radius)) => {
                        format!("{spec}{}radius={}", if spec.contains(':') { ',' } else { ':' }, Exact(*radius))
                    }
                };
                f.write_str(&Vec::from_iter(members.iter().map(spec)).join(" | "))
            }
            Self::Lipschitz { exponent } => syntax::write(f, "lipschitz", &[key("exponent", Some(*exponent))]),
            Self::Slopes(slopes) => syntax::write(f, "lipschitz", &[("slopes", Some(slashed(slopes)))]),
            Self::Sobolev(Sobolev { order, p, is_full }) => syntax::write(
                f,
                "sobolev",
                &[word("order", *order), key("p", *p), word("norm", is_full.then_some("full"))],
            ),
            Self::Besov(Besov { order, p, q }) => {
                syntax::write(f, "besov", &[key("order", *order), key("p", *p), key("q", *q)])
            }
            Self::Matern(Matern { nu, lengths, trend }) => {
                let keys = [word("nu", *nu), ("length", lengths.as_deref().map(slashed)), word("trend", *trend)];
                syntax::write(f, "matern", &keys)
            }
        }
    }
}
stored_as_text!(Class);
