//! One fit as several that can run on different machines.
//!
//! The sites are cut into overlapping regions. Each is fitted on its own, with a thin sample of all the other rows for
//! the long range, and the fits are blended across the overlaps. Calibrated bounds are blended likewise. Proved bounds
//! do not rest on the fit, so they are those of one machine.

use optrec_core::data::{Coded, Column, Domain, Holdout, Samples, Sites};
use optrec_core::error::refuse;
use optrec_core::function::Function;
use optrec_core::function::formula::{Formula, Link, Linked};
use optrec_core::function::tiled::Blend;
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::random;
use optrec_core::spatial::cover::Cover;
use optrec_core::spec::{Class, Family, Radius, Settings, Transform};
use optrec_core::{Error, Monitor, Result};
use optrec_gp::likelihood::Observations;
use optrec_gp::local::layout::spill;
use optrec_gp::{LeftOut, Process};
use optrec_prove::evidence::Evidence;
use optrec_prove::kernel::local::least::prove;
use optrec_prove::prover::LeastNorm;
use rand::seq::index;

use super::features::{Coding, usable};
use super::job::resolve;
use super::kernel::near_ball;
use super::{estimate, holdout, range, support};
use crate::model::{Bounds, Fitted, Model};
use crate::validate::{Aims, Calibrated, Calibration, Deviation, Errors, KrigingDeviation, calibrate};

/// Of the rows at a cut, this share on either side also goes to the other.
const OVERLAP: f64 = 0.04;
/// A region takes one row from elsewhere for so many of its own, up to a limit.
const DISTANT: [usize; 2] = [50, 1000];
/// Regions of fewer rows would lose accuracy, and save no time.
const FEWEST_ROWS: usize = 5000;

/// Samples cut into overlapping regions.
#[derive(Debug)]
pub struct Regions {
    /// The table and its features, if the samples are those.
    table: Option<(Samples, Settings, Coding)>,
    samples: Samples,
    settings: Settings,
    cover: Cover,
    /// The samples of each region, in order.
    members: Vec<Vec<usize>>,
}

/// The problem of one region, as plain numbers.
#[derive(Debug, Clone)]
pub struct Piece {
    /// The coordinates of its rows.
    pub sites: Sites,
    /// Their targets.
    pub target: Column,
    /// Their noise levels, if a column gave them.
    pub levels: Option<Column>,
    /// What its fit is told.
    pub settings: Settings,
    #[doc(hidden)]
    pub shared_from: Option<usize>,
}

impl Piece {
    /// The model to give to [`Regions::join`].
    ///
    /// # Errors
    /// As [`fit_with`](super::fit_with).
    pub fn fit(self, monitor: Monitor) -> Result<Model> {
        let inputs = (1..=self.sites.dimension()).map(|axis| format!("coordinate {axis}")).collect();
        let samples = Samples::named(inputs, self.sites, self.target, self.levels)?;
        let coded =
            self.shared_from.map(|first| Coded { ratios: Vec::new(), dilutions: None, shared_from: Some(first) });
        let settings = self.settings.check().and_then(|()| support::for_samples(&self.settings, &samples))?;
        super::fit_coordinates(Samples { coded, ..samples.strict()? }, settings, monitor)
    }
}

impl Regions {
    /// Regions of up to about `rows` samples each.
    ///
    /// # Errors
    /// If the settings are refused, ask for more than a kernel class of plain values, or take the radius from the data.
    pub fn new(samples: Samples, settings: &Settings, rows: usize) -> Result<Self> {
        settings.check()?;
        let Settings { class, radius, noise, domain, outliers, level, seed, .. } = settings.clone();
        let is_kernel = matches!(class, Class::Auto | Class::Matern(_) | Class::ThinPlate);
        if !is_kernel
            || domain.as_ref().is_some_and(|domain| domain.outline().is_some())
            || *settings != (Settings { class, radius, noise, domain, outliers, level, seed, ..Settings::default() })
            || !samples.sites().are_points()
            || samples.limits() > 0
        {
            refuse!(
                "a fit by regions takes plain values, and the class auto, matern or thin-plate with no space, loss, shape, polygon, transform or family"
            );
        }
        if let Some(radius @ Radius::Multiple(_)) = radius {
            refuse!(
                "no region can tell the least norm of the whole, so a fit by regions takes a number for the radius, not {radius}"
            );
        }
        if radius.is_some() && samples.holdout().is_some() {
            return Err(holdout::under_a_radius());
        }
        if rows < FEWEST_ROWS {
            refuse!("a region needs at least {FEWEST_ROWS} rows, not {rows}");
        }
        let samples = usable(samples, settings)?;
        let settings = support::for_samples(settings, &samples)?;
        let (samples, settings, table) = match Coding::new(&samples, &settings, Monitor::default())? {
            Some(coding) => (coding.samples.clone(), coding.settings.clone(), Some((samples, settings, coding))),
            None => (samples, settings, None),
        };
        let sites = samples.sites();
        if settings.noise.is_stated() {
            // Rows that clash are named here, where they still have their numbers.
            Evidence::new(&samples, &settings.noise)?;
        }
        let rates = Vec::from_iter((0..sites.dimension()).map(|axis| spread(sites.axis(axis)).max(1e-150).recip()));
        let (ramps, mut members): (Vec<_>, Vec<_>) = spill(sites, &rates, rows, OVERLAP).into_iter().unzip();
        let distant = index::sample(
            &mut random::stream(seed, "distant"),
            sites.len(),
            (rows.min(sites.len()) / DISTANT[0]).min(DISTANT[1]),
        );
        for members in &mut members {
            members.extend(distant.iter());
            members.sort_unstable();
            members.dedup();
        }
        Ok(Self {
            cover: Cover::new(rates.len(), ramps.concat().into_flattened().into()),
            table,
            samples,
            settings,
            members,
        })
    }

    /// The number of regions.
    pub fn count(&self) -> usize {
        self.members.len()
    }

    /// The problem of the region in this place.
    pub fn piece(&self, region: usize) -> Piece {
        let (Self { samples, settings, .. }, members) = (self, &self.members[region]);
        let column = |name: &str, values: &[f64]| Column::new(name, Vec::from_iter(members.iter().map(|&i| values[i])));
        Piece {
            sites: samples.sites().select(members.iter().copied()),
            target: column(samples.target(), samples.values()),
            levels: samples.levels().map(|levels| column(&levels.name, &levels.values)),
            shared_from: samples.coded.as_ref().and_then(|coded| coded.shared_from),
            settings: Settings {
                domain: None,
                // Fits on different scales cannot be blended.
                transform: Some(Transform::None),
                family: Some(Family::Gaussian),
                radius: settings.radius.filter(|_| self.count() == 1),
                ..settings.clone()
            },
        }
    }

    /// One model from that of each region's [`Piece`], in order. Its summary has the estimates of the first.
    ///
    /// # Errors
    /// If the models are not those, or the data contradict the radius.
    pub fn join(&self, models: &[Model], monitor: Monitor) -> Result<Model> {
        if !models.iter().map(|model| model.samples().len()).eq(self.members.iter().map(Vec::len)) {
            return Err(Error::Shape("these are not the models of the regions".into()));
        }
        let mut fitted = models[0].fitted().clone();
        if models.len() > 1 {
            let parts = models.iter().map(|model| model.fitted().predictor.clone()).collect();
            fitted.predictor = Function::Blend(Blend { cover: self.cover.clone(), parts });
            (fitted.least_norm, fitted.bounds) = match self.settings.radius {
                Some(Radius::Number(radius)) => self.proved(radius, &region_of(&models[0])?.0.process, monitor)?,
                _ => (None, self.calibrated(&fitted.predictor, models, monitor)?),
            };
        }
        if let Some(link) =
            fitted.bounds.calibrated().map(|own| own.link).filter(|link| models.len() > 1 && !link.is_identity())
        {
            let linked =
                Linked { inner: fitted.predictor, link, direct: None, share: 0.0, pivot: 1.0, reversion: None };
            fitted.predictor = Formula::Linked(linked).on(&Domain::new(self.samples.sites().extent())?);
        }
        if let Some(holdout) = self.samples.holdout() {
            fitted = self.for_holdout(holdout, fitted, models, monitor)?;
        }
        Ok(match &self.table {
            Some((samples, settings, coding)) => coding.model(samples.clone(), settings.clone(), fitted),
            None => Model::new(self.samples.clone(), self.settings.clone(), fitted),
        })
    }

    /// Calibrates a fit for new groups or later times. The folds take the class of the first region.
    fn for_holdout(&self, holdout: &Holdout, mut fitted: Fitted, models: &[Model], monitor: Monitor) -> Result<Fitted> {
        let Bounds::Calibrated(own) = &mut fitted.bounds else { return Ok(fitted) };
        let settings = Settings { class: fitted.class.clone(), ..self.settings.clone() };
        let refit = |train: &Samples| estimate::fit_fold(train, &settings, None, monitor);
        (own.conformal, own.validation) =
            holdout::validate(holdout, &self.samples, &[], own.conformal.margin, &self.settings, monitor, &refit)?;
        // The deviations of a fold lack the factor that those of a blended region have taken in.
        if models.len() > 1 {
            let taken = region_of(&models[0])?.1.conformal.per_width().recip() / 2.0;
            own.conformal.factor = own.conformal.factor.map(|factor| factor / taken);
        }
        Ok(fitted)
    }

    fn proved(&self, radius: f64, process: &Process, monitor: Monitor) -> Result<(Option<LeastNorm>, Bounds)> {
        let evidence = Evidence::new(&self.samples, &self.settings.noise)?;
        let proof = prove(&process.kernel, &evidence, Radius::Number(radius), process.ridge, monitor)?;
        let least = LeastNorm { lower: proof.lower, upper: None };
        resolve(Radius::Number(radius), least, proof.needed)?;
        let bounds = near_ball(&process.kernel, proof.aggregate, &evidence, radius, self.settings.level, monitor)?;
        Ok((Some(least), bounds))
    }

    /// Each region's own factor goes into its deviations, and their rows left out are then calibrated together.
    fn calibrated(&self, fit: &Function, models: &[Model], monitor: Monitor) -> Result<Bounds> {
        let (mut regions, mut left_out, mut outliers) = (Vec::new(), Vec::new(), Vec::new());
        for (place, (model, members)) in models.iter().zip(&self.members).enumerate() {
            let (region, own) = region_of(model)?;
            let factor =
                own.conformal.factor.ok_or(Error::Numerical("the bounds of a region cannot be calibrated"))? / 2.0;
            let process = Process { amplitude: region.process.amplitude * factor, ..region.process.clone() };
            let support = Some(region.data(model.samples()).without_values());
            regions.push(KrigingDeviation { process, support, is_whole: false, ..region.clone() });
            outliers.extend(own.outliers.iter().map(|&row| self.samples.row(members[row - 1])));
            let rows = own.validation.kept.iter().map(|scored| scored.row);
            let rows =
                rows.map(|row| LeftOut { sample: members[row.sample], deviation: row.deviation * factor, ..row });
            left_out.extend(rows.filter(|row| {
                let mut along = self.cover.ramps(place).iter().zip(self.samples.sites().get(row.sample));
                along.all(|([a, b, c, d], x)| (a.midpoint(*b)..c.midpoint(*d)).contains(x))
            }));
        }
        outliers.sort_unstable();
        outliers.dedup();
        let errors =
            Errors::new(Deviation::Regions { cover: self.cover.clone(), regions }, left_out, self.samples.len());
        let has_holdout = self.samples.holdout().is_some();
        let aims =
            Aims { rmse: errors.rmse(), slope: 1.0, may_vary: self.settings.is_default() && !has_holdout, has_holdout };
        let range =
            self.settings.is_default().then(|| range::of(&self.samples, Transform::None, &errors.left_out)).flatten();
        let Calibration { scale, conformal, validation } =
            calibrate(fit, errors, &Observations::gaussian(&self.samples), aims, &self.settings, monitor)?;
        Ok(Bounds::Calibrated(
            Calibrated {
                scale,
                conformal,
                link: Link { range, ..Link::default() },
                validation,
                outliers,
                counts: None,
            }
            .into(),
        ))
    }
}

fn region_of(model: &Model) -> Result<(&KrigingDeviation, &Calibrated)> {
    let calibrated = model.fitted().bounds.calibrated();
    let found = calibrated.and_then(|calibrated| Some((calibrated.scale.deviation.krigings().first()?, calibrated)));
    found.ok_or_else(|| Error::Shape("these are not the models of the regions".into()))
}
