//! Calibrated bounds: a scale for the errors, a conformal factor for it, and the way back to the target's units.

use optrec_core::data::{Samples, Sites};
use optrec_core::function::Function;
use optrec_core::function::formula::Link;
use optrec_core::numeric::quantile::{nearest_rank, two_sided_normal};
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::numeric::statistics::mean;
use optrec_core::spec::{Family, Settings, ValueRange};
use optrec_core::{Monitor, Result};
use optrec_gp::LeftOut;
use optrec_gp::likelihood::Observations;
use optrec_gp::likelihood::count_law::CountLaw;

use super::blocked::{self, Blocked};
use super::conformal::{Conformal, Scatter, Scored, Validation, thinned};
use super::deviation::{Deviation, Deviations, Errors};
use super::excess::Excess;
use super::extrapolation::{Extrapolation, Extrapolator};
use super::heteroscedastic::Heteroscedastic;
use super::inflation::Inflation;
use super::kriging::KrigingDeviation;

#[derive(Debug, Clone, PartialEq)]
pub struct Calibrated {
    pub scale: Scale,
    pub conformal: Conformal,
    pub link: Link,
    pub validation: Validation,
    /// The rows of the table that have gross errors. They count in the validation, even if the fit left them out.
    pub outliers: Vec<usize>,
    /// For counts, the law of a new one. The scale is then that of the function alone, and the rows left out have errors in the rate.
    pub counts: Option<Counts>,
}

/// How counts scatter about their mean.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Counts {
    pub family: Family,
    /// The standard deviation of a row's own error, on the scale of the link.
    pub dispersion: f64,
    /// What the variance of a new row's link is multiplied by, so that its bounds hold the rows left out.
    pub stretch: f64,
    /// The variance on that scale for each unit that a row's gaps and rare labels add to its dilution.
    pub hiding: Option<f64>,
}

impl Counts {
    /// Those of a row that hides so much.
    pub fn with_hidden(self, hidden: f64) -> Self {
        Self { dispersion: self.dispersion.hypot((self.hiding.unwrap_or(0.0) * hidden).sqrt()), ..self }
    }

    /// The law of a new count, given the rate and the deviation of its link.
    pub fn law(self, rate: f64, deviation: f64, exposure: f64) -> CountLaw {
        CountLaw::new(self.family, rate, self.stretch * (deviation.powi(2) + self.dispersion.powi(2)), exposure)
    }
}

/// How large the errors are at any site, on the latent scale.
#[derive(Debug, Clone, PartialEq)]
pub struct Scale {
    pub deviation: Deviation,
    pub heteroscedastic: Option<Heteroscedastic>,
    /// Where rows are censored: up to its sign, the deviation that their hidden values add.
    pub imputation: Option<Function>,
    /// The fit's spikes at outliers. Each may be an event or a mistake, so the bounds hold the fit without it too.
    pub spikes: Option<Function>,
    pub extrapolation: Option<Extrapolation>,
}

impl From<Deviation> for Scale {
    fn from(deviation: Deviation) -> Self {
        Self { deviation, heteroscedastic: None, imputation: None, spikes: None, extrapolation: None }
    }
}

/// A scale, and how the rows that a learner left out fare under it.
pub struct Calibration {
    pub scale: Scale,
    pub conformal: Conformal,
    pub validation: Validation,
}

/// What calibration is told besides a learner's errors.
pub struct Aims {
    /// The error to expect at rows like the old, in the target's units, and the typical slope of the way to those.
    pub rmse: Option<f64>,
    pub slope: f64,
    /// Whether the size of the errors may vary with the site and the value.
    pub may_vary: bool,
    /// Whether a holdout says what new rows will be like, so that no other kind need be left out.
    pub has_holdout: bool,
}

/// Calibrates the errors of a latent fit to some observations.
pub fn calibrate(
    fit: &Function,
    errors: Errors,
    observed: &Observations,
    aims: Aims,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Calibration> {
    let Errors { mut deviation, mut left_out, freedom, optimism, margin, mut outlying, spikes, support, has_rivals } =
        errors;
    // What the excess takes from the amplitude among the rows, it must not take from ground that they did not check.
    let mut lost = 1.0;
    if let Deviation::Kriging(KrigingDeviation { process, excess, .. }) = &mut deviation {
        let (before, usual) = (process.amplitude, |rows: &[LeftOut]| mean(rows.iter().map(|row| row.deviation)));
        *excess = Excess::measure(process, &mut left_out, observed.validated(), has_rivals, settings.level);
        outlying.iter_mut().for_each(|row| row.deviation = usual(&left_out));
        lost = (before / process.amplitude).max(1.0);
    }
    let placed = observed.placed(&left_out).into_iter().chain(outlying);
    let rows = Vec::from_iter(placed.map(|row| Scored::from(LeftOut { deviation: row.deviation / optimism, ..row })));
    // Slopes can outnumber the values and err in another way, so the factor must hold each kind that can check it.
    let (slopes, values): (Vec<_>, Vec<_>) =
        rows.iter().partition(|own| observed.all.sites().mass(own.row.sample) == 0.0);
    let [whole, kinds @ ..] =
        [&rows, &slopes, &values].map(|rows| Conformal::new(rows, settings.level, freedom, margin));
    let widest = kinds.into_iter().filter(|own| own.is_enough && own.factor > whole.factor && whole.factor.is_some());
    let (conformal, kept) =
        (widest.reduce(|a, b| if a.factor > b.factor { a } else { b }).unwrap_or(whole), thinned(&rows));
    let (samples, factor) = (observed.validated(), conformal.factor.unwrap_or(0.0));
    if let (Deviation::Kriging(kriging), Some(support)) = (&mut deviation, support) {
        kriging.inflation = Inflation::new(&kriging.process, support, samples, &left_out, factor, settings.level)?;
    }

    let blocked = match deviation.process().filter(|_| samples.sites().are_points() && !aims.has_holdout) {
        Some(process) => {
            monitor.report("checking on groups of rows left out", 0, None)?;
            blocked::measure(process, fit, samples, factor, deviation.is_local(), settings)?
        }
        None => Blocked::default(),
    };
    let rmse_between = aims.rmse.filter(|_| blocked.between > 0.0).map(|rmse| rmse.hypot(aims.slope * blocked.between));
    let rmse = rmse_between.filter(|_| blocked.is_complete).or(aims.rmse);
    let extrapolation = deviation.process().map(|process| {
        let own = Vec::from_iter(left_out.iter().map(|row| row.deviation).filter(|own| own.is_finite()));
        // Rows can earn a small factor where they lie, but not for ground that none of them checked.
        let gaussian = two_sided_normal(settings.level) * conformal.per_width();
        Extrapolation {
            usual: if own.is_empty() { 0.0 } else { nearest_rank(&own, 0.99) },
            least: lost * if deviation.is_local() { 1.0 } else { gaussian.max(1.0) },
            terms: [blocked::constants(&process.kernel, samples), blocked.terms].concat(),
        }
    });

    let process = deviation.process().filter(|_| aims.may_vary);
    let learned =
        process.map(|process| Heteroscedastic::learn(&kept, &conformal, &observed.all, process, settings, monitor));
    let (heteroscedastic, scored) = learned.transpose()?.flatten().unzip();
    let imputation = observed.imputed.as_ref().and_then(|imputed| imputed.deviation.clone());
    Ok(Calibration {
        scale: Scale { deviation, heteroscedastic, imputation, spikes, extrapolation },
        conformal,
        validation: Validation { count: rows.len(), rmse, rmse_between, kept: scored.unwrap_or(kept) },
    })
}

impl Calibrated {
    /// The bounds, in the target's own units, of a measurement or of the function where the latent fit is `centre`.
    pub fn ends(&self, centre: f64, scatter: Scatter, is_measured: bool) -> Enclosure {
        let Enclosure { low, high } =
            Enclosure::exact(scatter.middle(centre, is_measured)).widen(self.conformal.half_width(scatter.deviation));
        let [low, high] = [low, high].map(|end| self.in_units(end, scatter, is_measured));
        Enclosure { low, high }.hull(Enclosure::exact(self.link.mean(centre)))
    }

    /// A measurement or the function, given its latent value.
    pub fn in_units(&self, latent: f64, Scatter { deviation, .. }: Scatter, is_measured: bool) -> f64 {
        let link = self.link;
        if is_measured { link.clamp(link.transform.undo(latent)) } else { link.function(latent, deviation * deviation) }
    }

    pub fn prepare(&self, samples: &Samples) -> Result<Intervals> {
        let extrapolator = self.scale.extrapolation.as_ref().map(Extrapolation::prepare);
        Ok(Intervals { extrapolator, deviations: self.scale.deviation.prepare(samples)?, calibrated: self.clone() })
    }
}

/// A fit's values at some sites, and the bounds there.
pub struct Bounded {
    pub values: Vec<f64>,
    pub ends: Vec<Enclosure>,
}

/// Calibrated bounds, ready for queries.
pub struct Intervals {
    pub calibrated: Calibrated,
    pub deviations: Deviations,
    extrapolator: Option<Extrapolator>,
}

impl Intervals {
    /// How many sites to bound at once.
    pub fn block_size(&self) -> usize {
        match &self.calibrated.scale.deviation {
            Deviation::Distance(_) => 4096,
            deviation if deviation.is_local() => 1024,
            _ => optrec_gp::QUERY_BLOCK,
        }
    }

    /// The scatter at some points, given the latent fit and its own deviation there.
    pub fn scatters(&self, sites: &Sites, centres: &[f64], deviations: &[f64]) -> Vec<Scatter> {
        let Calibrated { scale, conformal, .. } = &self.calibrated;
        let mut scatters = match &scale.heteroscedastic {
            Some(heteroscedastic) => heteroscedastic.scatters(sites, centres, deviations),
            None => deviations.iter().copied().map(Scatter::centred).collect(),
        };
        let mut add = |more: &mut dyn Iterator<Item = f64>| {
            scatters.iter_mut().zip(more).for_each(|(scatter, more)| scatter.deviation = scatter.deviation.hypot(more));
        };
        add(&mut scale.imputation.iter().flat_map(|own| own.values(sites)));

        if let Some(extrapolator) = &self.extrapolator {
            add(&mut sites.iter().zip(deviations).map(|(site, &own)| extrapolator.lack(site, own)));
        }
        for (scatter, height) in scatters.iter_mut().zip(scale.spikes.iter().flat_map(|own| own.values(sites))) {
            scatter.deviation += height.abs() * conformal.per_width();
        }
        scatters
    }

    /// How many of the sites lie further from the data than any row that was predicted without them.
    pub fn unchecked(&self, sites: &Sites) -> usize {
        self.extrapolator.as_ref().map_or(0, |own| sites.iter().filter(|site| own.is_unchecked(site)).count())
    }

    /// With bounds for the function, or for measurements with these noise levels.
    pub fn predict(&self, fit: &Function, sites: &Sites, levels: Option<&[f64]>) -> Result<Bounded> {
        if !sites.are_points() {
            return Ok(Bounded { values: fit.values(sites), ends: self.of_functionals(fit, sites, levels)? });
        }
        let (values, centres) = fit.values_and_centres(sites);
        let scatters = self.scatters(sites, &centres, &self.deviations.at(sites, levels)?);
        let ends = |row: usize| {
            let mut ends = self.calibrated.ends(centres[row], scatters[row], levels.is_some());
            if let Some(reversion) = fit.linked().and_then(|linked| linked.reversion.as_ref()) {
                ends.low = reversion.of_bound(sites.get(row), values[row], ends.low, -1.0);
                ends.high = reversion.of_bound(sites.get(row), values[row], ends.high, 1.0);
            }
            ends.hull(Enclosure::exact(values[row]))
        };
        Ok(Bounded { ends: (0..sites.len()).map(ends).collect(), values })
    }

    /// The bounds of slopes, means and sums. Their scatter is taken to vary as that at their centres does.
    fn of_functionals(&self, fit: &Function, sites: &Sites, levels: Option<&[f64]>) -> Result<Vec<Enclosure>> {
        let (Calibrated { conformal, link, .. }, points) = (&self.calibrated, sites.points());
        let (deviations, latent) = (self.deviations.at(sites, levels)?, fit.free().unwrap_or(fit));
        let (centres, own) = (latent.values(&points), self.deviations.at(&points, levels)?);
        let values = if link.is_identity() { latent } else { fit }.values(sites);
        let ends = |(row, scatter): (usize, Scatter)| {
            let ratio = scatter.deviation / own[row] * link.slope(centres[row]);
            let width = conformal.half_width(deviations[row] * if ratio > 0.0 { ratio } else { 1.0 });
            let ValueRange(low, high) = link.range.unwrap_or(ValueRange::ALL);
            let possible = sites.functional(row).of_range(Enclosure { low, high });
            Enclosure::exact(values[row]).widen(width).intersect(possible).hull(Enclosure::exact(values[row]))
        };
        Ok(self.scatters(&points, &centres, &own).into_iter().enumerate().map(ends).collect())
    }
}
