//! A Gaussian belief about some sites, as measurements are added to it and taken away.
//!
//! A measurement at c lowers the variance v(t) by C(t, c)²/(v(c) + noise), whatever it shows, where C is the covariance
//! that the earlier ones leave. Each step costs the targets times the options.

use optrec_core::numeric::parallel;
use optrec_core::numeric::simd::{LANES, add_lanes, add_scaled, largest, vectorised};
use optrec_dense::Matrix;

/// The covariance of a pool of targets and options, given the data and some of the options.
pub struct Posterior {
    /// A row for each target and then each option, and a column for each option. Only the targets' rows follow the
    /// picks, once what is `owed` to them has been added.
    covariance: Matrix,
    owed: Vec<(f64, Vec<f64>)>,
    variances: Vec<f64>,
    /// The weight of each target.
    volumes: Vec<f64>,
    picks: Vec<Pick>,
    noise: f64,
    is_worst: bool,
}

/// A step of the Cholesky factor of the measurements picked.
struct Pick {
    option: usize,
    /// Its row of that factor, and its column continued over the pool.
    row: Vec<f64>,
    column: Vec<f64>,
}

impl Posterior {
    /// `variances` are those of the targets.
    pub fn new(covariance: Matrix, mut variances: Vec<f64>, volumes: Vec<f64>, noise: f64, is_worst: bool) -> Self {
        variances.extend(covariance.columns().zip(volumes.len()..).map(|(column, own)| column[own].max(1e-3 * noise)));
        Self { covariance, owed: Vec::new(), variances, volumes, picks: Vec::new(), noise, is_worst }
    }

    /// The options picked, the longest standing first.
    pub fn picked(&self) -> impl Iterator<Item = usize> {
        self.picks.iter().map(|pick| pick.option)
    }

    /// The same correlations, with deviations no larger than these.
    pub fn rescaled(mut self, deviations: &[f64]) -> Self {
        let factors =
            Vec::from_iter(deviations.iter().zip(&self.variances).map(|(wanted, own)| (wanted / own.sqrt()).min(1.0)));
        for (column, own) in self.covariance.columns_mut().zip(&factors[self.volumes.len()..]) {
            column.iter_mut().zip(&factors).for_each(|(entry, factor)| *entry *= own * factor);
        }
        self.variances.iter_mut().zip(factors).for_each(|(variance, factor)| *variance *= factor * factor);
        self
    }

    /// The option not yet picked that gains most. One with a crowd of sites beside it is a last resort.
    pub fn best(&mut self, crowds: &[usize]) -> usize {
        let Self { covariance, owed, variances, volumes, noise, is_worst, .. } = self;
        let (count, owed) = (volumes.len(), std::mem::take(owed));
        let unit = largest(&variances[..count]).max(f64::MIN_POSITIVE);
        let shares = Vec::from_iter(variances[..count].iter().map(|variance| variance.max(0.0) / unit));
        let mut columns = Vec::from_iter(covariance.columns_mut().zip(count..));
        let outcomes = parallel::map(columns.chunks_mut(128), |columns| {
            Vec::from_iter(columns.iter_mut().map(|(column, place)| {
                let column = &mut column[..count];
                owed.iter().for_each(|(sign, factor)| add_scaled(column, sign * factor[*place], factor));
                let scale = (unit * (variances[*place].max(0.0) + *noise)).recip();
                if *is_worst {
                    outcome::<3>(column, &shares, volumes, scale)
                } else {
                    outcome::<0>(column, &shares, volumes, scale)
                }
            }))
        });
        let lessened = |([gain, left], &crowd): ([f64; 2], &usize)| {
            if crowd > 0 { [1e-3 * gain, left + gain] } else { [gain, left] }
        };
        let mut outcomes = Vec::from_iter(outcomes.concat().into_iter().zip(crowds).map(lessened));
        self.picks.iter().for_each(|pick| outcomes[pick.option] = [f64::NEG_INFINITY, f64::INFINITY]);
        // The two add up to the same for every option, but only the smaller has the digits that tell them apart.
        let takes_most = outcomes.iter().any(|[gain, left]| gain > left);
        let merit = |option: usize| if takes_most { -outcomes[option][1] } else { outcomes[option][0] };
        (0..outcomes.len()).max_by(|&a, &b| merit(a).total_cmp(&merit(b))).unwrap_or(0)
    }

    /// Nothing may be owed.
    pub fn measure(&mut self, option: usize) {
        let (count, mut column) = (self.volumes.len(), self.covariance.column(option).to_vec());
        let mut row = Vec::from_iter(self.picks.iter().map(|pick| pick.column[count + option]));
        self.picks
            .iter()
            .zip(&row)
            .for_each(|(pick, share)| add_scaled(&mut column[count..], -share, &pick.column[count..]));
        let pivot = (self.variances[count + option].max(0.0) + self.noise).sqrt();
        // No entry exceeds the deviation there, unless rounding has taken over.
        for (entry, variance) in column.iter_mut().zip(&self.variances) {
            *entry = (*entry / pivot).abs().min(variance.max(0.0).sqrt()).copysign(*entry);
        }
        row.push(pivot);
        self.owe(-1.0, column.clone());
        self.picks.push(Pick { option, row, column });
    }

    /// Rotates the factor until the first pick comes last, where it can be dropped. Returns its option.
    pub fn forget_first(&mut self) -> usize {
        let Pick { option, column: mut spare, .. } = self.picks.remove(0);
        for k in 0..self.picks.len() {
            let (a, b) = (self.picks[k].row[k], self.picks[k].row[k + 1]);
            let (cos, sin) = (a / a.hypot(b), b / a.hypot(b));
            let turned = |a: f64, b: f64| (cos * a + sin * b, cos * b - sin * a);
            for Pick { row, .. } in &mut self.picks[k..] {
                (row[k], row[k + 1]) = turned(row[k], row[k + 1]);
            }
            self.picks[k].row.pop();
            self.picks[k]
                .column
                .iter_mut()
                .zip(&mut spare)
                .for_each(|(own, spare)| (*own, *spare) = turned(*spare, *own));
        }
        self.owe(1.0, spare);
        option
    }

    fn owe(&mut self, sign: f64, factor: Vec<f64>) {
        self.variances.iter_mut().zip(&factor).for_each(|(variance, entry)| *variance += sign * entry * entry);
        self.owed.push((sign, factor));
    }
}

/// By how much Σ volume·variance^(2^SQUARINGS) falls, and what is left of it, if each variance falls by `scale` times its
/// covariance squared.
fn outcome<const SQUARINGS: usize>(covariances: &[f64], variances: &[f64], volumes: &[f64], scale: f64) -> [f64; 2] {
    #[inline(always)]
    fn add<const SQUARINGS: usize>(
        [covariance, variance, volume]: [f64; 3],
        scale: f64,
        gain: &mut f64,
        rest: &mut f64,
    ) {
        let fall = covariance * covariance * scale;
        let mut fall = if fall < variance { fall } else { variance };
        // The floor keeps the powers from the subnormal numbers, which are slow.
        let mut left = variance - fall + 1e-30;
        for _ in 0..SQUARINGS {
            (left, fall) = (left * left, fall * (2.0 * left + fall));
        }
        *gain += volume * fall;
        *rest += volume * left;
    }
    vectorised!({
        let [(c, c_rest), (v, v_rest), (w, w_rest)] =
            [covariances, variances, volumes].map(<[f64]>::as_chunks::<LANES>);
        let (mut gains, mut rests) = ([0.0; LANES], [0.0; LANES]);
        for ((c, v), w) in c.iter().zip(v).zip(w) {
            for lane in 0..LANES {
                add::<SQUARINGS>([c[lane], v[lane], w[lane]], scale, &mut gains[lane], &mut rests[lane]);
            }
        }
        let (mut gain, mut rest) = (add_lanes(gains), add_lanes(rests));
        for ((&c, &v), &w) in c_rest.iter().zip(v_rest).zip(w_rest) {
            add::<SQUARINGS>([c, v, w], scale, &mut gain, &mut rest);
        }
        [gain, rest]
    })
}
