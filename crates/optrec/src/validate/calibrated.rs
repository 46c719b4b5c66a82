//! Calibrated bounds: a scale for the errors, a conformal factor for it, and the way back to the target's units.

use optrec_core::data::{Samples, Sites};
use optrec_core::function::Function;
use optrec_core::function::formula::Link;
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::{Settings, Transform};
use optrec_core::{Monitor, Result};
use optrec_gp::LeftOut;
use optrec_gp::likelihood::Observations;

use super::conformal::{Conformal, Scatter, Scored, Validation, thinned};
use super::deviation::{Deviation, Deviations, Errors};
use super::heteroscedastic::Heteroscedastic;
use super::inflation::Inflation;

#[derive(Debug, Clone, PartialEq)]
pub struct Calibrated {
    pub scale: Scale,
    pub conformal: Conformal,
    pub link: Link,
    pub validation: Validation,
    /// The rows of the table that the fit left out as outliers. They count in the validation all the same.
    pub outliers: Vec<usize>,
}

/// How large the errors are at any site, on the latent scale.
#[derive(Debug, Clone, PartialEq)]
pub struct Scale {
    pub deviation: Deviation,
    pub heteroscedastic: Option<Heteroscedastic>,
    /// Where rows are censored: up to its sign, the deviation that their hidden values add.
    pub imputation: Option<Function>,
}

/// A scale, and how the rows that a learner left out fare under it.
pub struct Calibration {
    pub scale: Scale,
    pub conformal: Conformal,
    pub validation: Validation,
}

/// Calibrates the errors of `fit`, a latent fit to some observations. `rmse` is the error to expect in the target's units.
/// If `may_vary`, their size is let vary with the site and the value.
pub fn calibrate(
    errors: Errors,
    fit: &Function,
    observed: &Observations,
    rmse: Option<f64>,
    may_vary: bool,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Calibration> {
    let Errors { mut deviation, left_out, freedom, optimism, margin, support } = errors;
    let placed = observed.placed(&left_out).into_iter();
    let mut rows = Vec::from_iter(placed.map(|row| LeftOut { deviation: row.deviation / optimism, ..row }));
    rows.extend(observed.outlying(fit, &rows));
    let rows = Vec::from_iter(rows.into_iter().map(Scored::from));
    let (conformal, kept) = (Conformal::new(&rows, settings.level, freedom, margin), thinned(&rows));
    if let (Deviation::Kriging(kriging), Some(factor)) = (&mut deviation, conformal.factor) {
        kriging.inflation =
            Inflation::new(&kriging.process, support, observed.validated(), &left_out, factor, settings)?;
    }
    let rates = deviation.process().filter(|_| may_vary).map(|process| process.kernel.rates());
    let learned =
        rates.map(|rates| Heteroscedastic::learn(&kept, &conformal, &observed.all, &rates, settings, monitor));
    let (heteroscedastic, scored) = learned.transpose()?.flatten().unzip();
    let imputation = observed.imputed.as_ref().and_then(|imputed| imputed.deviation.clone());
    let validation = Validation { count: rows.len(), rmse, kept: scored.unwrap_or(kept) };
    Ok(Calibration { scale: Scale { deviation, heteroscedastic, imputation }, conformal, validation })
}

impl Scale {
    /// The scatter at some points, given the latent fit and its own deviation there.
    pub fn scatters(&self, sites: &Sites, centres: &[f64], deviations: &[f64]) -> Vec<Scatter> {
        let mut scatters = match &self.heteroscedastic {
            Some(heteroscedastic) => heteroscedastic.scatters(sites, centres, deviations),
            None => deviations.iter().copied().map(Scatter::centred).collect(),
        };
        for (scatter, more) in scatters.iter_mut().zip(self.imputation.iter().flat_map(|own| own.values(sites))) {
            scatter.deviation = scatter.deviation.hypot(more);
        }
        scatters
    }
}

impl Calibrated {
    /// The bounds, in the target's own units, of a measurement or of the function where the latent fit is `centre`.
    pub fn ends(&self, centre: f64, Scatter { offset, deviation }: Scatter, is_measured: bool) -> Enclosure {
        let (link, middle) = (self.link, if is_measured { centre + offset } else { centre });
        let Enclosure { low, high } = Enclosure::exact(middle).widen(self.conformal.half_width(deviation));
        let [low, high] = [low, high].map(|end| if is_measured { link.transform.undo(end) } else { link.mean(end) });
        Enclosure { low, high }.hull(Enclosure::exact(link.mean(centre)))
    }

    pub fn prepare(&self, samples: &Samples) -> Result<Intervals> {
        Ok(Intervals { deviations: self.scale.deviation.prepare(samples)?, calibrated: self.clone() })
    }
}

/// A fit's values at some sites, and the bounds there.
pub struct Bounded {
    pub values: Vec<f64>,
    pub ends: Vec<Enclosure>,
}

/// Calibrated bounds, ready for queries.
pub struct Intervals {
    calibrated: Calibrated,
    pub deviations: Deviations,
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

    /// With bounds for the function, or for measurements with these noise levels.
    pub fn predict(&self, fit: &Function, sites: &Sites, levels: Option<&[f64]>) -> Result<Bounded> {
        if !sites.are_points() {
            return Ok(Bounded { values: fit.values(sites), ends: self.of_functionals(fit, sites, levels)? });
        }
        let (values, centres) = fit.values_and_centres(sites);
        let scatters = self.calibrated.scale.scatters(sites, &centres, &self.deviations.at(sites, levels)?);
        let ends = |row: usize| {
            self.calibrated.ends(centres[row], scatters[row], levels.is_some()).hull(Enclosure::exact(values[row]))
        };
        Ok(Bounded { ends: (0..sites.len()).map(ends).collect(), values })
    }

    /// The bounds of slopes, means and sums. Their scatter is taken to vary as that at their centres does.
    fn of_functionals(&self, fit: &Function, sites: &Sites, levels: Option<&[f64]>) -> Result<Vec<Enclosure>> {
        let (Calibrated { scale, conformal, link, .. }, points) = (&self.calibrated, sites.points());
        let (mut deviations, latent) = (self.deviations.at(sites, levels)?, fit.free().unwrap_or(fit));
        if scale.heteroscedastic.is_some() || scale.imputation.is_some() || link.transform != Transform::None {
            let (centres, own) = (latent.values(&points), self.deviations.at(&points, levels)?);
            for (row, scatter) in scale.scatters(&points, &centres, &own).into_iter().enumerate() {
                let ratio = scatter.deviation / own[row] * link.slope(centres[row]);
                deviations[row] *= if ratio > 0.0 { ratio } else { 1.0 };
            }
        }
        let centres = if link.transform == Transform::None { latent } else { fit }.values(sites);
        let around = |(centre, deviation)| Enclosure::exact(centre).widen(conformal.half_width(deviation));
        Ok(centres.into_iter().zip(deviations).map(around).collect())
    }
}
