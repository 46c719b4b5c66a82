//! Everything that a fit is told besides the samples.

mod admits;
mod check;
mod class;
mod compact;
mod family;
mod loss;
mod mix;
mod network;
mod noise;
mod rival;
mod shape;
mod space;

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

pub use class::*;
pub use compact::{Member, Own, OwnClass, OwnFunction, Snapshots};
pub use family::Family;
pub use loss::Loss;
pub use mix::{Component, Covariance, Form, MOST_WARP, Mix, MixMember, Outliers, Transform};
pub use network::{Generator, LeastSquares, Network, OwnGenerator, Terms};
pub use noise::{Level, Noise};
pub use rival::{Method, Rival};
use serde::{Deserialize, Serialize};
pub use shape::{Shape, ShapeConstraints, ValueRange};
pub use space::Space;

use crate::data::Domain;
use crate::error::refuse;
use crate::syntax::{self, stored_as_text};
use crate::text::Exact;
use crate::{Error, Result};

/// What is known, and how sure the bounds should be. The default knows nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The class of the function.
    pub class: Class,
    /// A bound on the function's norm in that class. With one the bounds are proved; without, calibrated.
    pub radius: Option<Radius>,
    /// The errors of measurement.
    pub noise: Noise,
    /// The region of interest; the box of the samples if none is given.
    pub domain: Option<Domain>,
    /// The function's range, the inputs along which it is monotone, and its curvature.
    #[serde(flatten)]
    pub shape: Shape,
    /// Where the fit is sought; chosen to be near optimal if none is given.
    pub space: Option<Space>,
    /// What the fit minimises; chosen to be near optimal if none is given.
    pub loss: Option<Loss>,
    /// What is done with rows that lie far from the others. If none is given, they are kept.
    pub outliers: Option<Outliers>,
    /// The scale on which the target is fitted. If none is given, the default class chooses one.
    pub transform: Option<Transform>,
    /// The law of the target. If none is given, the default takes one of 0 and 1 for binomial, and any other for Gaussian.
    #[serde(default)]
    pub family: Option<Family>,
    /// The probability that bounds which are not guaranteed should hold with.
    pub level: f64,
    /// Seeds every random choice.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            class: Class::Auto,
            radius: None,
            noise: Noise::Auto,
            domain: None,
            shape: Shape::default(),
            space: None,
            loss: None,
            outliers: None,
            transform: None,
            family: None,
            level: 0.95,
            seed: 0,
        }
    }
}

impl Settings {
    /// Whether they bound the class, by a radius or as it stands, so that a fit's bounds are proved.
    pub fn is_proved(&self) -> bool {
        self.radius.is_some() || self.class.is_bounded()
    }

    /// Whether they leave the whole model to be chosen.
    #[doc(hidden)]
    pub fn is_default(&self) -> bool {
        self.class == Class::Auto
            && self.radius.is_none()
            && self.loss.is_none()
            && matches!(self.space, None | Some(Space::Kernel))
    }

    /// Whether the model is one that the default chooses: it is left to be chosen, or stated again as a mix.
    #[doc(hidden)]
    pub fn is_chosen(&self) -> bool {
        self.is_default() || matches!(self.class, Class::Mix(_))
    }
}

/// A bound on the norm of the function.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Radius {
    /// A number in the table's own units.
    Number(f64),
    /// A multiple of the least norm that the data allow, written `2x`.
    Multiple(f64),
}

impl FromStr for Radius {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().strip_suffix(['x', 'X', '×']).map(syntax::number) {
            Some(Some(multiple)) if (1.0..=1e15).contains(&multiple) => Ok(Self::Multiple(multiple)),
            Some(_) => refuse!("a radius such as 2x is a multiple of the least norm, so at least 1x, not \"{text}\""),
            None => match syntax::number(text) {
                Some(radius) if radius == 0.0 || syntax::is_scale(radius) => Ok(Self::Number(radius)),
                _ => refuse!("a radius is a number from 0 to 1e150, or a multiple such as 2x, not \"{text}\""),
            },
        }
    }
}

impl fmt::Display for Radius {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Number(radius) => Exact(radius).fmt(f),
            Self::Multiple(multiple) => write!(f, "{}x", Exact(multiple)),
        }
    }
}
stored_as_text!(Radius);

/// Reads a whole number in a range.
fn whole(range: RangeInclusive<usize>) -> impl Fn(&str) -> Option<usize> {
    move |text| text.trim().parse().ok().filter(|number| range.contains(number))
}

/// A list of numbers, as the value of a key.
fn slashed(numbers: &[f64]) -> String {
    Vec::from_iter(numbers.iter().map(|&x| Exact(x).to_string())).join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reads_back<T: FromStr<Err = Error> + fmt::Display>(texts: &[&str]) {
        texts.iter().for_each(|text| assert_eq!(text.parse::<T>().unwrap().to_string(), *text));
    }

    fn refusal<T: FromStr<Err = Error> + fmt::Debug>(text: &str) -> String {
        text.parse::<T>().unwrap_err().to_string()
    }

    #[test]
    fn specs_print_as_they_are_read() {
        reads_back::<Class>(&["auto", "thin-plate", "matern", "matern:nu=inf,length=0.3/1e-9,trend=linear"]);
        reads_back::<Noise>(&["auto", "none", "max:0.1", "rms:1e-12", "sd:error (m)"]);
        reads_back::<Class>(&[
            "lipschitz:exponent=0.5",
            "lipschitz:slopes=3/0.002",
            "sobolev:order=4,p=inf",
            "sobolev:order=1,p=inf,norm=full",
            "besov:order=1.2,p=1,q=inf",
        ]);
        reads_back::<Space>(&["kernel", "linear", "linear:cells=4/5", "spline:degree=3,cells=60", "wavelet:levels=7"]);
        reads_back::<Loss>(&["penalty:mu=0,alpha=2,beta=1.5", "penalty:alpha=1,beta=1"]);
        reads_back::<Space>(&["relu", "affine:generator=bump,width=3", "rbf:generator=polynomial,degree=5"]);
        reads_back::<Loss>(&["least-squares", "least-squares:bound=1,weights=20,smoothness=1.5"]);
        reads_back::<Class>(&[
            "near:degree=3",
            "near:basis=a,b=c.csv",
            "set:file=C:\\f.csv | lipschitz:exponent=1,radius=2",
        ]);
        reads_back::<Class>(&[concat!(
            "mix:transform=log,outliers=auto,optimism=1.02+process:weight=0.25,amplitude=2,noise=0,warp=0/-1.5",
            "+radial:share=0.9,nu=inf,length=1/2,shear=0.5+group:share=0.1+direct+process:amplitude=1e-9,noise=3,trend=linear",
            "+product:nu=0.5,length=1/2,part=0.1/0.9+cycle:nu=2.5,length=3/4,input=2,period=7,circle=0.5"
        )]);
        reads_back::<Loss>(&["distance:tau=0.5"]);
        reads_back::<ValueRange>(&["0:", ":-1", "0:1e20"]);
        reads_back::<Radius>(&["0", "2.5", "1.5x"]);
        reads_back::<Domain>(&["-1:1,0:1e20", "polygon(0/0 1/0 0/1),*,2:3"]);
        assert_eq!(" Matern: NU = 1.50 ".parse::<Class>().unwrap().to_string(), "matern:nu=1.5");
    }

    #[test]
    fn a_bad_spec_names_its_fault() {
        assert!(refusal::<Class>("matern:nu=2").contains("0.5, 1.5, 2.5, 3.5 or inf"));
        assert!(refusal::<Class>("matern:lenght=2").contains("no key lenght"));
        assert!(refusal::<Class>("matern:length=0.3,0.5").contains("0.3/0.5"));
        assert!(refusal::<Class>("matern:nu=0.5,nu=1.5").contains("twice"));
        assert!(refusal::<Class>("mix").contains("1 to 32 processes"));
        assert!(refusal::<Class>("mix+radial:nu=0.5,length=1").contains("must follow a process"));
        assert!(refusal::<Class>("mix+process:amplitude=1e+3+radial:nu=0.5").contains("needs its nu and its length"));
        assert!(refusal::<Noise>("max:-1").contains("-1"));
        assert!(refusal::<Noise>("sd:nan").contains("nan"));
        assert!(refusal::<Radius>("0.5x").contains("at least 1x"));
        assert!(refusal::<Domain>("1:0").contains("upwards"));
    }
}
