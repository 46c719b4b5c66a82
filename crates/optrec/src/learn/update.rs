//! Adds rows to a model without a new search.
//!
//! What the fit misses at the new rows is kriged, with zeros at the old ones, by the process behind its deviation. For that process
//! alone this is the exact posterior. Those misses were made without the rows, so they also join the calibration.

use optrec_core::data::{Domain, Frame, Samples, Sites, cycle, is_clean};
use optrec_core::error::refuse;
use optrec_core::function::Function;
use optrec_core::function::formula::Formula;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::norms::{root_mean_square, spread};
use optrec_core::spec::{Class, Settings};
use optrec_core::{Error, Monitor, Result};
use optrec_gp::{FEW_SITES, LeftOut, Pooled};

use super::{fit_each, fit_with};
use crate::model::{Bounds, Model, Models, QueryReader, Ready};
use crate::validate::{Conformal, Deviation, Deviations, Scored, Validation, thinned};

/// How far outside the box of a reversion a new row may lie, in sides, before that would draw the fit away from it.
const MARGIN: f64 = 0.25;
/// Up to so many rows, or ten for each input, each doubling gets a new search.
const FEW_ROWS: usize = 50;
/// So does a miss of so many widths of the bounds, which is about the eight deviations of an outlier.
const SURPRISE: f64 = 2.0;

/// New rows, with the targets and the levels that samples have.
struct Rows<'a> {
    sites: &'a Sites,
    values: Vec<f64>,
    levels: Option<Vec<f64>>,
}

impl Models {
    /// The models of the rows so far and these, whose table has the inputs, the targets and any noise levels or exposures.
    ///
    /// The kernels stay as they were found, unless the rows have outgrown them, or one lies far outside its bounds. Gaps in the
    /// inputs and targets that inform each other get a new search too, and new labels are refused.
    ///
    /// # Errors
    /// If the model has a holdout or a class that is given by a table; or as [`fit_with`].
    pub fn updated(&self, frame: &Frame, monitor: Monitor) -> Result<Self> {
        let (mut reader, mut all) = (QueryReader::new(self), Vec::new());
        let asked = reader.read(frame)?;
        if !reader.new_labels().is_empty()
            || self[0].samples().holdout().is_some()
            || self[0].settings().class.has_table()
        {
            refuse!(
                "rows cannot be added with a new label, or to a model with groups, a forecast or a class that is a table: fit all the rows again"
            );
        }
        for (target, model) in self.iter().enumerate() {
            let (query, samples) = (asked.query(target, None), model.samples());
            let rows = model.as_rows(query.sites, &samples.schema().numbers(frame, samples.target())?, query.levels)?;
            all.push((samples.extended(rows.sites, &rows.values, rows.levels.as_deref())?, rows));
        }
        if self.iter().any(|model| model.calibrated().is_some_and(|own| own.scale.deviation.combined().is_some())) {
            return fit_each(all.into_iter().map(|own| own.0.0).collect(), &self[0].open_settings()?, monitor);
        }
        let each = self
            .iter()
            .zip(all)
            .map(|(model, ((samples, places), rows))| model.with_rows(samples, &places, &rows, monitor));
        each.collect::<Result<Vec<_>>>()?.try_into()
    }
}

impl Model {
    fn as_rows<'a>(&self, sites: &'a Sites, values: &[f64], levels: Option<&[f64]>) -> Result<Rows<'a>> {
        let (samples, mut values, mut levels) = (self.samples(), values.to_vec(), levels.map(Vec::from));
        if let (Some(column), None) = (samples.levels(), &levels) {
            return Err(Error::Shape(format!("the new rows need the column {:?}, as the others had", column.name)));
        }
        if let Some((name, exposures)) = samples.schema().exposure.as_ref().zip(levels.clone()) {
            let column = optrec_core::data::Column::new;
            let [rates, own] = column(samples.target(), values).per_unit_of(&column(name, exposures))?;
            (values, levels) = (rates.values.to_vec(), Some(own.values.to_vec()));
        }
        if let Some(period) = samples.schema().period {
            let fitted = self.unwrapped_values(sites)?;
            values.iter_mut().zip(fitted).for_each(|(value, fitted)| *value = cycle::nearest(period, *value, fitted));
        }
        Ok(Rows { sites, values, levels })
    }

    /// Its settings, where a domain that is only the box of the rows may grow with them.
    fn open_settings(&self) -> Result<Settings> {
        let (samples, mut settings) = (self.samples(), self.settings().clone());
        let spanned = Domain::of_model(None, samples.schema(), samples.sites())?;
        settings.domain.take_if(|own| *own == spanned && !settings.class.needs_domain());
        Ok(settings)
    }

    /// `places` has the place of each of the samples among the old rows and then the new.
    fn with_rows(&self, samples: Samples, places: &[usize], rows: &Rows, monitor: Monitor) -> Result<Self> {
        let (mut settings, old) = (self.open_settings()?, self.samples().len());
        let link = self.link();
        let measured = rows.values.iter().filter(|own| !own.is_nan());
        let is_usual = measured
            .clone()
            .all(|&own| link.clamp(own) == own && (self.counts().is_some() || link.transform.takes(own)))
            && (self.counts().is_none() || settings.family.is_some() || measured.clone().all(|own| own.fract() == 0.0));
        // A kernel that was found on few rows, or on a small part of these, says little of them.
        let (has_doubled, few) = (samples.len().ilog2() > old.ilog2(), FEW_ROWS.max(10 * samples.sites().dimension()));
        let is_outgrown = has_doubled && old < few || samples.len() >= 2 * old;
        if !is_usual || !samples.gaps.is_empty() || is_outgrown || self.is_surprised_by(rows)? {
            return fit_with(samples, &settings, monitor);
        }
        // Trees, networks and the sizes of the errors are not corrected, so they are fitted again whenever the rows double,
        // unless the model has features.
        if (!has_doubled || self.features().is_some()) && self.takes_corrections(rows, samples.len()) {
            settings.domain = Some(Domain::of_model(settings.domain.as_ref(), samples.schema(), samples.sites())?);
            return self.corrected(samples, settings, places, rows);
        }
        let is_stated = matches!(self.fitted().class, Class::Mix(_) | Class::Matern(_)) && self.features().is_none();
        let class = if is_stated { &self.fitted().class } else { &settings.class };
        let mut model = fit_with(samples, &Settings { class: class.clone(), ..settings.clone() }, monitor)?;
        model.stored.settings.class = self.settings().class.clone();
        Ok(model)
    }

    /// Whether a row lies far outside its bounds, and by much of the target's spread: an outlier, or what the kernel knows nothing of.
    fn is_surprised_by(&self, rows: &Rows) -> Result<bool> {
        if self.calibrated().is_none() || self.counts().is_some() {
            return Ok(false);
        }
        let (values, least) =
            (self.unwrapped_values(rows.sites)?, spread(self.samples().values().iter().copied()) / 2.0);
        let far = Vec::from_iter((0..values.len()).filter(|&row| (rows.values[row] - values[row]).abs() > least));
        if far.is_empty() {
            return Ok(false);
        }
        let found = self.predict(&rows.sites.select(far.iter().copied()))?;
        let is_beyond = |(place, &row): (usize, &usize)| {
            (rows.values[row] - values[row]).abs() > SURPRISE * (found.upper[place] - found.lower[place])
        };
        Ok(least == 0.0 || far.iter().enumerate().any(is_beyond))
    }

    fn takes_corrections(&self, rows: &Rows, count: usize) -> bool {
        let (samples, settings, fit) = (self.samples(), self.settings(), &self.fitted().predictor);
        let is_near = fit.linked().and_then(|own| own.reversion.as_ref()).is_none_or(|reversion| {
            let holds = |(x, [low, high]): (&f64, &[f64; 2])| (x - x.clamp(*low, *high)).abs() <= MARGIN * (high - low);
            self.coded(rows.sites).iter().all(|site| site.iter().zip(reversion.domain.sides()).all(holds))
        });
        self.calibrated()
            .is_some_and(|own| matches!(&own.scale.deviation, Deviation::Kriging(own) if own.support.is_none()))
            && count <= FEW_SITES
            && is_near
            && settings.shape.is_free()
            && settings.loss.is_none()
            && samples.limits() == 0
            && samples.sites().are_points()
            && rows.sites.are_points()
            && is_clean(rows.sites.coordinates())
            && is_clean(&rows.values)
            && rows.levels.as_deref().is_none_or(is_clean)
    }

    fn corrected(&self, samples: Samples, settings: Settings, places: &[usize], rows: &Rows) -> Result<Self> {
        let (ready, sites, old) = (self.ready()?, self.coded(rows.sites), self.samples().len());
        let Ready::Calibrated(intervals) = &*ready else {
            return Err(Error::Numerical("only calibrated fits are corrected"));
        };
        let (mut fitted, mut calibrated) = (self.fitted().clone(), intervals.calibrated.clone());
        let (values, centres) = fitted.predictor.values_and_centres(&sites);
        let deviations =
            intervals.deviations.at(&sites, Some(rows.levels.as_ref().unwrap_or(&vec![0.0; sites.len()])))?;
        let latent = Vec::from_iter(
            rows.values.iter().zip(&centres).map(|(&own, centre)| calibrated.link.transform.apply(own) - centre),
        );
        let new = intervals.scatters(&sites, &centres, &deviations).into_iter().enumerate().map(|(k, scatter)| {
            Scored { row: LeftOut { sample: old + k, error: latent[k], deviation: deviations[k] }, scatter }
        });
        let mut indices = vec![0; places.len()];
        places.iter().enumerate().for_each(|(index, &place)| indices[place] = index);
        let Validation { count, rmse, kept, .. } = &mut calibrated.validation;
        kept.extend(new);
        kept.iter_mut().for_each(|own| own.row.sample = indices.get(own.row.sample).copied().unwrap_or(0));
        let misses = root_mean_square(&Vec::from_iter(rows.values.iter().zip(values).map(|(own, value)| own - value)));
        let share = sites.len() as f64 / (*count + sites.len()) as f64;
        (*kept, *count) = (thinned(kept), *count + sites.len());
        *rmse = Some((rmse.unwrap_or(0.0) * (1.0 - share).sqrt()).hypot(misses * share.sqrt()));
        calibrated.conformal = Conformal::new(kept, settings.level, samples.len() - 1, calibrated.conformal.margin);
        calibrated.scale.extrapolation.iter_mut().for_each(|own| own.add_sites(&sites));
        (fitted.bounds, fitted.least_norm) = (Bounds::Calibrated(calibrated.into()), None);

        let mut model = Self::new(samples, settings, fitted).with_features(self.features().cloned());
        let (ready, coded, before) = (model.ready()?, model.coded_samples().clone(), old + self.samples().left_out());
        let correction = |misses: &[f64]| {
            let own =
                (0..coded.len()).map(|index| coded.row(index).checked_sub(before + 1).map_or(0.0, |new| misses[new]));
            let Ready::Calibrated(intervals) = &*ready else { return None };
            let Deviations::Kriging(kriging) = &intervals.deviations else { return None };
            kriging.posterior.mean_of(&Pooled::new(&coded.with_values(own.collect())).means)
        };
        let domain = Domain::new(coded.sites().extent())?;
        let correct = |function: &mut Function, misses: &[f64]| {
            correction(misses)
                .map(|sum| add(function, sum, &domain))
                .ok_or(Error::Numerical("the process takes no correction"))
        };
        let predictor = &mut model.stored.fitted.predictor;
        match predictor.linked().cloned() {
            Some(mut linked) => {
                correct(&mut linked.inner, &latent)?;
                if let Some(direct) = &mut linked.direct {
                    let misses =
                        Vec::from_iter(rows.values.iter().zip(direct.values(&sites)).map(|(own, value)| own - value));
                    correct(direct, &misses)?;
                }
                *predictor = Formula::Linked(linked).on(&domain);
            }
            None => correct(predictor, &latent)?,
        }
        Ok(model)
    }
}

/// Adds a kernel sum to a function: into a part with the same kernel whose centres it has, or else as a part of its own.
fn add(function: &mut Function, sum: KernelSum, domain: &Domain) {
    fn merge(function: &mut Function, sum: &KernelSum) -> bool {
        match function {
            Function::Kernel(own) if own.kernel == sum.kernel => {
                let mut weights = vec![0.0; sum.weights.len()];
                for (centre, weight) in own.centres.iter().zip(own.weights.iter()) {
                    let Some(place) = sum.centres.find_sorted(centre) else { return false };
                    weights[place] += weight;
                }
                *own = sum.plus(1.0, &KernelSum { weights: weights.into(), ..own.clone() });
                true
            }
            Function::Built(built) => match &mut built.formula {
                Formula::Sum(parts) => parts.iter_mut().any(|part| merge(part, sum)),
                _ => false,
            },
            _ => false,
        }
    }
    if !merge(function, &sum) {
        *function = Formula::Sum(vec![function.clone(), Function::Kernel(sum)]).on(domain);
    }
}
