//! The slopes along the caller's inputs as C, by central differences of the fourth order, which serve every kind of fit.

use optrec_core::Result;
use optrec_core::data::Input;
use optrec_core::numeric::norms::spread;

use super::Export;
use super::source::{Source, number};

/// The step, as a share of an input's range. Measured: a Gaussian kernel's large weights make finer ones lose more to rounding.
const STEP: f64 = 1e-4;
/// A step is cut by eight, up to so often, while its two chords differ by more than this share of the slope, as they do near
/// the low end of an input that spans decades.
const CUTS: usize = 10;
const AGREEMENT: f64 = 1e-5;

impl Export<'_> {
    /// Adds `PREFIX_gradient`.
    pub(super) fn gradient(&self, source: &mut Source) -> Result<()> {
        let (samples, prefix) = (self.model.samples(), self.prefix);
        let step = |([low, high], input): ([f64; 2], &Input)| match input {
            Input::Category { .. } => 0.0,
            _ => (STEP * if high > low { high - low } else { low.abs().max(1.0) }).max(1e-12 * high.max(-low)),
        };
        let ranges = samples.schema().extent(samples.sites()).into_iter().zip(samples.schema().column_inputs());
        let steps = Vec::from_iter(ranges.map(step));
        let (count, steps) = (steps.len(), source.doubles("steps", &steps)?);
        let rise = number(STEP * spread(samples.values().iter().copied()));
        source.add(format_args!(
            "void {prefix}_gradient(const double *x, double *slopes) {{
    double moved[{count}];
    for (int k = 0; k < {count}; k++) moved[k] = x[k], slopes[k] = 0;
    for (int k = 0; k < {count}; k++) {{
        double step = {steps}[k], least = 0;
        for (int cut = 0; cut <= {CUTS} && step > 0; cut++, step /= 8) {{
            double chords[2], slope, doubt;
            for (int far = 0; far < 2; far++) {{
                double after = x[k] + (far + 1) * step, before = x[k] - (far + 1) * step;
                moved[k] = after, chords[far] = {prefix}_predict(moved);
                moved[k] = before, chords[far] = (chords[far] - {prefix}_predict(moved)) / (after - before);
            }}
            slope = (4 * chords[0] - chords[1]) / 3;
            doubt = fabs(chords[0] - chords[1]) / (fabs(slope) + {rise} / {steps}[k]);
            if (cut == 0 || doubt < least) slopes[k] = slope, least = doubt;
            if (!(least > {AGREEMENT}) || step < 1e-7 * fabs(x[k])) break;
        }}
        moved[k] = x[k];
    }}
}}"
        ));
        Ok(())
    }
}
