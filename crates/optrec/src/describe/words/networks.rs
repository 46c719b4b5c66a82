//! What a summary says of a network.

use optrec_core::spec::{Class, Loss, Network, Space, Terms};
use optrec_core::text::{Digits, counted};
use optrec_prove::penalty::Solve;
use optrec_prove::variation::Exactness;

use crate::describe::Summary;

impl Summary {
    pub(super) fn network(&self) -> Option<String> {
        let Space::Network(Network { terms, width }) = &self.space else { return None };
        let noun = match terms {
            Terms::Relu => "ReLU neuron",
            Terms::Sigmoid => "sigmoid neuron",
            Terms::Affine(_) => "stretched term",
            Terms::Radial(_) => "radial term",
        };
        let is_stated = matches!(self.stated.space, Some(Space::Network(Network { width: Some(_), .. })));
        let how = match self.stated.loss {
            _ if self.class == Class::Variation && self.solve.is_none() => {
                "with small outer weights, along the directions that were found to matter"
            }
            _ if self.class == Class::Variation => "with outer weights as small as the data allow",
            _ if is_stated => "within the stated width",
            Some(Loss::LeastSquares(keys)) if keys.smoothness.is_some() => {
                "the width that the stated smoothness calls for"
            }
            _ => "the width that best predicts rows left out",
        };
        Some(format!("A network of {}, {how}.", counted(width.unwrap_or(0), noun)))
    }

    pub(super) fn trained(&self) -> Option<String> {
        let Solve { loss: Some(Loss::LeastSquares(_)), misfit, norm, .. } = self.solve? else { return None };
        Some(format!(
            "The fit misses the data by {} (root mean square), and its largest parameter is {}. Training finds a local \
             minimum, which need not be the least.",
            Digits::near(misfit),
            Digits::near(norm)
        ))
    }

    /// How near the proved bounds of the variation class are to the narrowest that hold, as a further sentence.
    pub(super) fn exactness(&self) -> String {
        match self.exactness {
            None => String::new(),
            Some(Exactness::Exact) => " They are the narrowest such bounds, to the solver's tolerance.".into(),
            Some(Exactness::Within(ratio)) => format!(
                " At a typical site they are at most {} times as wide as the narrowest such bounds.",
                Digits::up(ratio)
            ),
            Some(Exactness::Unknown) => " How much narrower they could be is not known, since no two functions within \
                                         the radius were found to fit."
                .into(),
        }
    }
}
