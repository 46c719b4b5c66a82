//! What a known shape does to the bounds of a query, once its class has given them.

use optrec_core::data::{Domain, Sites};
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::{Noise, ValueRange};

use super::{Interval, Model};

impl Model {
    /// Cuts bounds to the range, and widens them to reach a value that was moved to have the shape.
    ///
    /// Noise can take a measurement out of the range. Calibrated bounds are still cut if no row lies outside it, since by
    /// exchangeability a new one does so with probability 1/(n + 1) at most. Proved bounds have the range only within the
    /// domain. Calibrated ones keep it beyond, as the fit does, unless there are data there.
    ///
    /// The values and the ends are those of some `rows` of the sites.
    pub(super) fn shaped_ends(
        &self,
        sites: &Sites,
        rows: &[usize],
        values: &[f64],
        interval: Interval,
        ends: &mut [Enclosure],
    ) {
        let (samples, settings) = (self.samples(), self.settings());
        if settings.shape.is_free() {
            return;
        }
        let ValueRange(mut low, mut high) = settings.shape.range.unwrap_or(ValueRange::ALL);
        if interval == Interval::Measurement && settings.noise != Noise::None {
            let seen =
                (0..samples.len()).filter(|&row| samples.sites().mass(row) == 1.0).map(|row| samples.values()[row]);
            low = if settings.is_proved() || seen.clone().any(|value| value < low) { f64::NEG_INFINITY } else { low };
            high = if settings.is_proved() || seen.clone().any(|value| value > high) { f64::INFINITY } else { high };
        }
        let is_everywhere = !settings.is_proved() && !self.fitted().predictor.is_free_outside();
        for (row, ends) in ends.iter_mut().enumerate().filter(|(_, ends)| ends.low <= ends.high) {
            let functional = sites.functional(rows[row]);
            let holds = |domain: &Domain| domain.holds(samples.schema(), &functional);
            if is_everywhere || settings.domain.as_ref().is_none_or(holds) {
                *ends = ends.intersect(functional.of_range(Enclosure { low, high }));
            }
            *ends = ends.hull(Enclosure::exact(values[row]));
        }
    }
}
