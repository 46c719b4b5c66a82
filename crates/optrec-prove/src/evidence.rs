//! The data as a proof sees them: values, and the set in which their errors lie.

use optrec_core::data::{Array, QUIETEST, Samples, Sites};
pub use optrec_core::numeric::minimax::Law;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::quantile::chi_squared;
use optrec_core::numeric::rounding::{self, Enclosure, above};
use optrec_core::numeric::simd::largest;
use optrec_core::numeric::statistics::extent;
use optrec_core::spec::{Level, Noise};
use optrec_core::{Error, Result};

/// Gaussian errors rule nothing out, so data are refused only if their chance is below this: the rate of false refusals.
const TOO_UNLIKELY: f64 = 1e-6;

/// A function fits if it leaves the noise's set by no more than this share of the size of the data. A smaller share would
/// reject the solvers' own rounding.
const TOLERANCE: f64 = 1e-7;

/// Under [`Law::Each`] the rows of one site are merged into one.
#[derive(Debug, Clone)]
pub struct Evidence {
    pub sites: Sites,
    pub values: Array,
    pub levels: Array,
    pub law: Law,
    /// The largest |value| and level of the whole data, even in a selection of it.
    pub largest_value: f64,
    pub largest_level: f64,
    /// Where the values are computed means, a bound on the length of their rounding errors, each over its level.
    pub rounding: f64,
}

/// The level of each row's noise, or 0 if none is stated.
pub fn stated_levels(samples: &Samples, noise: &Noise) -> Array {
    match (noise.level(), samples.levels()) {
        (Some(Level::Column(_)), Some(column)) => column.values.clone(),
        (Some(Level::Number(level)), _) => vec![*level; samples.len()].into(),
        _ => vec![0.0; samples.len()].into(),
    }
}

/// What each row allows, if each error is within its level. A limit of detection has one infinite end.
pub fn allowed_ranges(samples: &Samples, noise: &Noise) -> Vec<Enclosure> {
    let range = |(row, &level): (usize, &f64)| {
        let Enclosure { low, high } = Enclosure::exact(samples.values()[row]).widen(level);
        let reach = samples.reach(row);
        Enclosure {
            low: if reach < 0.0 { f64::NEG_INFINITY } else { low },
            high: if reach > 0.0 { f64::INFINITY } else { high },
        }
    };
    stated_levels(samples, noise).iter().enumerate().map(range).collect()
}

impl Evidence {
    /// Refuses rows that share a site and contradict the noise, since no function could fit them.
    pub fn new(samples: &Samples, noise: &Noise) -> Result<Self> {
        let levels = stated_levels(samples, noise);
        let law = match noise {
            _ if largest(&levels) == 0.0 => Law::Each,
            Noise::Rms(_) => Law::Together((samples.len() as f64).sqrt().next_up()),
            Noise::Sd(_) => Law::Gaussian,
            _ => Law::Each,
        };
        let mut rows = Self::of(samples.sites().clone(), samples.values().clone(), levels, law);
        if samples.limits() > 0 && law == Law::Each {
            let range = |row: usize| match samples.reach(row) {
                0.0 => (rows.values[row], rows.levels[row]),
                reach => rows.range(row).hull(rows.range(row) + Enclosure::exact(reach)).centre_and_margin(),
            };
            let (values, levels): (Vec<_>, Vec<_>) = (0..rows.len()).map(range).unzip();
            rows = Self::of(rows.sites, values.into(), levels.into(), law);
        }
        if law == Law::Each { rows.merged(samples) } else { rows.check_scatter(samples, noise).map(|()| rows) }
    }

    /// Different sites, each known to lie in a finite range.
    pub fn between(sites: Sites, ranges: impl Iterator<Item = Enclosure>) -> Self {
        let (values, levels): (Vec<_>, Vec<_>) = ranges.map(Enclosure::centre_and_margin).unzip();
        Self::of(sites, values.into(), levels.into(), Law::Each)
    }

    /// The rows as a loss sees them: each on its own, with its column's level or with 1.
    pub fn rows(samples: &Samples) -> Self {
        let mut levels =
            samples.levels().map_or_else(|| vec![1.0; samples.len()].into(), |column| column.values.clone());
        if let Some(units) = samples.slope_units() {
            levels = samples.sites().functionals().map(|functional| functional.noise_unit(units)).collect();
        }
        Self::of(samples.sites().clone(), samples.values().clone(), levels, Law::Gaussian)
    }

    /// The same sites and law, with other values.
    pub fn with_values(&self, values: Vec<f64>) -> Self {
        self.with_rows(self.sites.clone(), values.into(), self.levels.clone())
    }

    /// The same data, with each row times a power of two.
    pub fn scaled(&self, factors: &[f64]) -> Self {
        let scaled = |numbers: &Array| numbers.iter().zip(factors).map(|(number, factor)| number * factor).collect();
        self.with_rows(self.sites.scaled(factors), scaled(&self.values), scaled(&self.levels))
    }

    /// The same values, with other levels under another law.
    pub fn with_noise(&self, levels: Vec<f64>, law: Law) -> Self {
        Self { law, ..self.with_rows(self.sites.clone(), self.values.clone(), levels.into()) }
    }

    fn of(sites: Sites, values: Array, levels: Array, law: Law) -> Self {
        Self {
            largest_value: largest(&values),
            largest_level: largest(&levels),
            sites,
            values,
            levels,
            law,
            rounding: 0.0,
        }
    }

    /// Other rows in place of these, under the same law.
    fn with_rows(&self, sites: Sites, values: Array, levels: Array) -> Self {
        Self { rounding: self.rounding, ..Self::of(sites, values, levels, self.law) }
    }

    fn merged(self, samples: &Samples) -> Result<Self> {
        if self.sites.runs().all(|run| run.len() == 1) {
            return Ok(self);
        }
        let merge = |run: std::ops::Range<usize>| match run.len() {
            1 => Ok((self.values[run.start], self.levels[run.start])),
            _ => self.common_range(run, samples).map(Enclosure::centre_and_margin),
        };
        let (values, levels): (Vec<_>, Vec<_>) = self.sites.runs().map(merge).collect::<Result<_>>()?;
        Ok(Self::of(self.sites.select(self.sites.runs().map(|run| run.start)), values.into(), levels.into(), self.law))
    }

    /// The values that lie within the level of every one of these rows.
    fn common_range(&self, rows: impl Iterator<Item = usize> + Clone, samples: &Samples) -> Result<Enclosure> {
        let ends = (rows.clone().max_by(|&a, &b| self.range(a).low.total_cmp(&self.range(b).low)))
            .zip(rows.min_by(|&a, &b| self.range(a).high.total_cmp(&self.range(b).high)));
        let Some((a, b)) = ends else { return Ok(Enclosure::WHOLE) };
        let common = self.range(a).intersect(self.range(b));
        if common.low <= common.high {
            return Ok(common);
        }
        let pair = if samples.row(a) < samples.row(b) { [a, b] } else { [b, a] };
        let values = samples.values();
        let needed = (values[a] - values[b]) / 2.0;
        Err(Error::Clash { rows: pair.map(|i| samples.row(i)), values: pair.map(|i| values[i]), needed })
    }

    fn check_scatter(&self, samples: &Samples, noise: &Noise) -> Result<()> {
        let (mut total, mut worst) = (0.0, (0.0, 0));
        for run in self.sites.runs().filter(|run| run.len() > 1) {
            let exact = self.common_range(run.clone().filter(|&i| self.levels[i] == 0.0), samples)?;
            let noisy = run.clone().filter(|&i| self.levels[i] > 0.0);
            let (first, weight) = (self.values[run.start], |i: usize| (self.largest_level / self.levels[i]).powi(2));
            let shift = noisy.clone().map(|i| weight(i) * (self.values[i] - first)).sum::<f64>();
            let mean = if exact.low == exact.high {
                exact.low - first
            } else {
                shift / noisy.clone().map(weight).sum::<f64>()
            };
            let scatter: f64 = noisy.map(|i| ((self.values[i] - first - mean) / self.levels[i]).powi(2)).sum();
            total += scatter;
            worst = if scatter > worst.0 { (scatter, run.start) } else { worst };
        }
        let Law::Together(allowed) = self.widely_bounded().law else { return Ok(()) };
        if total.sqrt() <= allowed * (1.0 + 1e-9) {
            return Ok(());
        }
        let factor = (total / self.values.len() as f64).sqrt();
        let needed = noise.column().is_none().then_some(factor * self.largest_level);
        Err(Error::NoiseTooSmall { row: samples.row(worst.1), factor, needed })
    }

    /// The values within its level of row `i`.
    pub fn range(&self, i: usize) -> Enclosure {
        Enclosure::exact(self.values[i]).widen(self.levels[i])
    }

    #[expect(clippy::len_without_is_empty, reason = "nothing asks whether there are no rows")]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_exact(&self) -> bool {
        self.largest_level == 0.0
    }

    /// The same data, with Gaussian errors held to the set that they stay in with this probability.
    pub fn bounded(&self, probability: f64) -> Self {
        match self.law {
            Law::Gaussian => Self { law: Law::Together(chi_squared(probability, self.len()).sqrt()), ..self.clone() },
            _ => self.clone(),
        }
    }

    /// [`Evidence::bounded`], so widely that data outside can be refused.
    pub fn widely_bounded(&self) -> Self {
        self.bounded(1.0 - TOO_UNLIKELY)
    }

    /// The bounded laws to try in turn for bounds at this level. The first holds with the root of the level, which leaves
    /// as much for a new measurement. The second serves if no function fits that.
    pub fn confidence_sets(&self, level: f64) -> [Self; 2] {
        [self.bounded(level.sqrt()), self.widely_bounded()]
    }

    /// Some of the rows. They may hold all the error that [`Law::Together`] allows.
    pub fn select(&self, rows: &[usize]) -> Self {
        let pick = |values: &Array| rows.iter().map(|&i| values[i]).collect();
        Self {
            sites: self.sites.select(rows.iter().copied()),
            values: pick(&self.values),
            levels: pick(&self.levels),
            ..*self
        }
    }

    /// Some of the rows, as data of their own.
    pub fn part(&self, rows: &[usize]) -> Self {
        let Self { sites, values, levels, .. } = self.select(rows);
        self.with_rows(sites, values, levels)
    }

    /// The root mean square of the levels.
    pub fn typical_level(&self) -> f64 {
        if self.is_exact() { 0.0 } else { rounding::length(self.levels.iter().copied()) / (self.len() as f64).sqrt() }
    }

    /// Each row's squared level over that of the typical one.
    pub fn relative_variances(&self) -> Vec<f64> {
        let typical = self.typical_level();
        self.levels.iter().map(|level| if typical > 0.0 { (level / typical).powi(2) } else { 0.0 }).collect()
    }

    /// The largest a·e that the law allows; for Gaussian errors, its standard deviation. This holds for any weights a
    /// within `slack` of those given, in the sum of their sizes.
    pub fn noise_in(&self, weights: &[f64], slack: f64) -> f64 {
        if self.is_exact() {
            return 0.0;
        }
        let terms = weights.iter().zip(self.levels.iter()).map(|(weight, level)| weight.abs() * level);
        let size = if self.law == Law::Each { above(terms.sum(), weights.len()) } else { rounding::length(terms) };
        above(self.law.length() * (size + slack * self.largest_level), 3)
    }

    /// One over each relative variance, or 1 for exact data.
    pub fn weights(&self) -> Vec<f64> {
        let weight = |variance: f64| if self.is_exact() { 1.0 } else { variance.max(QUIETEST).recip() };
        self.relative_variances().into_iter().map(weight).collect()
    }

    /// The middle of the values' range if constants are free, or else 0; and how far values and levels reach from it.
    pub fn centre_and_unit(&self, has_constants: bool) -> (f64, f64) {
        let [low, high] = extent(self.values.iter().copied());
        let centre = if has_constants { low.midpoint(high) } else { 0.0 };
        let unit = (high - centre).max(centre - low);
        (centre, [unit, self.largest_level, centre.abs(), 1.0].into_iter().find(|&unit| unit > 1e-150).unwrap_or(1.0))
    }

    /// The residuals of some fitted values.
    pub fn errors_of(&self, fitted: &[f64]) -> Vec<f64> {
        self.values.iter().zip(fitted).map(|(value, fitted)| value - fitted).collect()
    }

    /// The root mean square of the errors, each divided by its relative level.
    pub fn misfit(&self, errors: &[f64]) -> f64 {
        let shares = errors.iter().zip(self.weights()).map(|(error, weight)| error * weight.sqrt());
        norm(shares, 2.0) / (errors.len() as f64).sqrt()
    }

    /// The largest product of these weights with errors whose [`Evidence::misfit`] is 1.
    pub fn dual_misfit(&self, weights: &[f64]) -> f64 {
        let shares = weights.iter().zip(self.weights()).map(|(b, weight)| b / weight.sqrt());
        norm(shares, 2.0) * (weights.len() as f64).sqrt()
    }

    /// By how much each of these errors must shrink for all to obey a bounded law.
    pub fn excesses(&self, errors: &[f64]) -> Vec<f64> {
        let rows =
            errors.iter().map(|error| if error.is_nan() { f64::INFINITY } else { error.abs() }).zip(self.levels.iter());
        let Law::Together(length) = self.law else {
            return rows.map(|(error, level)| (error - level).max(0.0)).collect();
        };
        let used = norm(rows.clone().filter(|row| *row.1 > 0.0).map(|(error, level)| error / level), 2.0) / length;
        rows.map(|(error, &level)| if level > 0.0 { (error * (1.0 - used.recip())).max(0.0) } else { error }).collect()
    }

    /// The largest of the [`Evidence::excesses`].
    pub fn outside(&self, errors: &[f64]) -> f64 {
        largest(&self.excesses(errors))
    }

    /// The same data with less noise: by this share, or by more than a solver's tolerance if there is room for that.
    pub fn narrowed(&self, share: f64) -> Self {
        let least = self.tolerance();
        let narrow = |&level: &f64| level - (share * level).max(least.min(level / 10.0));
        self.with_noise(self.levels.iter().map(narrow).collect(), self.law)
    }

    /// How far outside a bounded law the errors of a function that fits may lie.
    pub fn tolerance(&self) -> f64 {
        TOLERANCE * self.centre_and_unit(true).1 + 1e-14 * self.largest_value
    }

    /// The same for a function from the general solver. A mean is fitted by a rule, which is less exact still.
    pub fn loose_tolerance(&self) -> f64 {
        self.tolerance() * if self.sites.are_points() { 1e2 } else { 1e4 }
    }

    /// Whether these errors obey a bounded law, within [`Evidence::tolerance`].
    pub fn is_fitted(&self, errors: &[f64]) -> bool {
        self.outside(errors) <= self.tolerance()
    }
}
