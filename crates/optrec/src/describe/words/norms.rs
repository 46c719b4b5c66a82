//! What a class's norm means in the table's own units.

use optrec_core::kernel::radial::Radial;
use optrec_core::spec::{Besov, Class, Matern, Sobolev, Trend};
use optrec_core::text::{Digits, listed};

use super::{MOST_LISTED, Summary};

impl Summary {
    /// What the radius says of the function or, with none, what the least norm would.
    pub(super) fn meaning_of_norm(&self) -> Option<String> {
        let (size, target, inputs) =
            (self.radius.or(self.least_norm).filter(|&size| size > 0.0)?, &self.reading.target, &self.reading.inputs);
        let rounded = if self.radius.is_some() { Digits::near } else { Digits::down };
        let (number, of) = (rounded(size), |factor: f64| rounded(size * factor));
        let domain = self.domain.as_ref()?;
        let way = if let [only] = &inputs[..] { only } else { "distance" };
        let meaning = match &self.class {
            Class::Lipschitz { exponent: 1.0 } | Class::Sobolev(Sobolev::LIPSCHITZ) => {
                format!("{target} changes by at most {number} for each unit of {way}")
            }
            Class::Lipschitz { exponent } => {
                format!("over h units of {way}, {target} changes by at most {number} times h to the power {exponent}")
            }
            Class::Slopes(slopes) => {
                let each = slopes
                    .iter()
                    .zip(inputs)
                    .take(MOST_LISTED)
                    .map(|(&slope, name)| format!("{} for each unit of {name}", of(slope)));
                format!("{target} changes by at most {}", listed(&Vec::from_iter(each)))
            }
            &Class::Sobolev(Sobolev { order: Some(order), p: Some(p), .. }) => {
                let mut sides = domain.sides().iter().map(|[low, high]| high - low);
                let area = domain.outline().map(|outline| sides.nth(1).map_or(1.0, |_| outline.area()));
                let typical = of((area.unwrap_or(1.0) * sides.product::<f64>()).powf(-p.recip()));
                let what = ["slope", "curvature", "third derivative", "fourth derivative"][order - 1];
                let unit = ["", " squared", " cubed", " to the fourth"][order - 1];
                let how = if p.is_finite() {
                    format!("as a mean of order {p} over the domain")
                } else {
                    "anywhere, in any direction".into()
                };
                format!("the {what} of {target} is at most {typical} for each unit of {way}{unit}, {how}")
            }
            Class::Matern(Matern { nu: Some(nu), trend, .. }) => {
                let (exponent, constant) = Radial::matern(*nu).holder();
                let base = match trend {
                    Some(Trend::None) => "0",
                    Some(Trend::Linear) => "some linear trend",
                    _ => "some constant",
                };
                let step = of(constant * 0.1_f64.powf(exponent));
                format!(
                    "{target} keeps within {number} of {base}, and departs from it by at most {step} more over a tenth of a length scale"
                )
            }
            Class::ThinPlate => format!(
                "the squared second derivatives of {target} add up, over all space, to at most {}",
                Digits::near(size * size)
            ),
            Class::Besov(Besov { order: Some(order), p: Some(p), .. }) => {
                let factor = Digits::near((order - inputs.len() as f64 / p).exp2());
                format!(
                    "the coarsest part of {target} is at most {number}, and each halving of the scale leaves details {factor} times smaller"
                )
            }
            Class::Variation => format!(
                "{target} is a sum of bends whose changes of slope add up to at most {number} for each unit of {way}"
            ),
            Class::Near { .. } => {
                format!("{target} keeps within {number} of one such polynomial, throughout the domain")
            }
            Class::NearSpan(_) => {
                format!("{target} keeps within {number} of one such sum, in root mean square over the table's rows")
            }
            _ => return None,
        };
        let place = if domain.outline().is_some() { ", inside the polygon," } else { "" };
        Some(format!("A norm of {number} means that{place} {meaning}"))
    }
}
