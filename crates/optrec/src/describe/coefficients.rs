//! The numbers inside a model: its coefficients, and the weight of each row in a value.

use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::simd::{add_scaled, dot};
use optrec_core::spec::{Class, Form, Loss, Outliers, Settings, Transform};
use optrec_core::{Error, Result};
use optrec_dense::Matrix;
use optrec_gp::dense::Dense;
use optrec_gp::{MOST_SITES, Pooled, Process};
use optrec_prove::ball::Ball;
use optrec_prove::evidence::{Evidence, Law};

use crate::model::{Bounds, Fitted, Model};

impl Model {
    /// The coefficients of the fitted function in its space: of a kernel at each centre, in the order of
    /// [`Model::centres`]; of each B-spline, with the first input running fastest; of the multilevel B-splines that touch
    /// the data, level after level; the value at each centre that an envelope is drawn through; or a network's outer
    /// weights. A blend of tiles has none, and nor has a mean of several fits, or a fit to features or to a
    /// transformed target.
    pub fn coefficients(&self) -> Vec<f64> {
        match &self.fitted().predictor {
            _ if self.features().is_some() => Vec::new(),
            Function::Kernel(sum) => {
                sum.weights.iter().map(|weight| weight / sum.kernel.norm_factor().powi(2)).collect()
            }

            Function::Spline(spline) => spline.coefficients.to_vec(),
            Function::Network(sum) => sum.outer.to_vec(),
            Function::Built(_) | Function::Tiled(_) | Function::Blend(_) => Vec::new(),
            Function::Wavelet(sum) => sum.levels.iter().flat_map(|level| level.coefficients.iter()).copied().collect(),
            Function::Envelope(envelope) => {
                envelope.floors.iter().zip(envelope.ceilings.iter()).map(|(a, b)| a.midpoint(*b)).collect()
            }
        }
    }

    /// The sites that the coefficients belong to, for a kernel sum or an envelope.
    pub fn centres(&self) -> Option<&Sites> {
        match &self.fitted().predictor {
            Function::Kernel(sum) if self.features().is_none() => Some(&sum.centres),

            Function::Envelope(envelope) => Some(&envelope.sites),
            _ => None,
        }
    }

    /// A network's constant, and for each of its terms φ(A·x + b) the rows of A, each followed by its entry of b, in the
    /// table's units. [`Model::coefficients`] has the outer weights.
    pub fn inner_weights(&self) -> Option<(f64, Vec<Vec<f64>>)> {
        let Function::Network(sum) = &self.fitted().predictor else { return None };
        Some((sum.constant, sum.maps()))
    }

    /// For each site, a weight for each row of the table, such that the value there is the weighted sum of the targets.
    /// A row that was left out has the weight 0.
    ///
    /// # Errors
    /// If the fit is not linear in the targets once its class is known, as only kernel fits with no bound on the noise
    /// are; or as [`Model::values`].
    pub fn weights(&self, sites: &Sites) -> Result<Vec<Vec<f64>>> {
        let (samples, values) = (self.samples(), self.unwrapped_values(sites)?);
        let parts = self.linear_processes(sites)?;
        let data = Pooled::new(samples);
        Error::check_limit("sites", data.len(), MOST_SITES, "weights need fewer")?;
        let mut by_site = Matrix::zeros(data.len(), sites.len());
        for (process, share) in parts {
            let system = Dense::new(&process, &data)?.system;
            let own = system.weights(sites, system.translates.cross(sites));
            by_site.columns_mut().zip(own.columns()).for_each(|(sum, own)| add_scaled(sum, share, own));
        }
        // Rows that were added later are weighed by one member of a mix alone.
        let unit = spread(samples.values().iter().copied()) + 1e-9 * samples.values()[0].abs();
        let is_off =
            |(weights, value): (&[f64], &f64)| (dot(weights, &data.means) - value).abs() > 1e-4 * (unit + value.abs());
        if matches!(self.fitted().class, Class::Mix(_)) && by_site.columns().zip(&values).any(is_off) {
            return Err(Error::Shape(
                "this model's value is no longer that of its class, so it has no weights: fit it again".into(),
            ));
        }
        optrec_core::memory::claim::<f64>(sites.len() * (samples.len() + samples.left_out()));
        let by_row = by_site.columns().zip(values).map(|(weights, value)| {
            let mut all = vec![if value.is_nan() { f64::NAN } else { 0.0 }; samples.len() + samples.left_out()];
            for (site, (run, weight)) in samples.sites().runs().zip(weights).enumerate() {
                for index in run {
                    if let Some(slot) = all.get_mut(samples.row(index).wrapping_sub(1)) {
                        *slot += weight * data.variance(site) / data.row_variance(samples, index);
                    }
                }
            }
            all
        });
        Ok(by_row.collect())
    }

    /// The processes whose kriging means the fit at these sites is a weighted mean of, each with its share.
    fn linear_processes(&self, sites: &Sites) -> Result<Vec<(Process, f64)>> {
        let (samples, Settings { noise, shape, loss, .. }) = (self.samples(), self.settings());
        let Fitted { class, bounds, solve, .. } = self.fitted();
        if bounds.is_local() {
            return Err(Error::Shape("this model has too many rows for one system, so it has no weights".into()));
        }
        let evidence = noise.is_stated().then(|| Evidence::new(samples, noise)).transpose()?;
        let is_gaussian = evidence.is_some_and(|evidence| evidence.is_exact() || evidence.law == Law::Gaussian);
        let mix = if let Class::Mix(mix) = class { Some(mix) } else { None };
        let is_nonlinear = samples.limits() > 0
            || !shape.is_free()
            || self.features().is_some()
            || self.counts().is_some()
            || self.calibrated().is_some_and(|own| own.scale.deviation.combined().is_some())
            || mix.is_some_and(|mix| !mix.rivals.is_empty())
            || mix.is_some_and(|mix| mix.transform != Transform::None || mix.outliers != Outliers::Keep)
            || mix.is_some_and(|mix| mix.components().any(|one| one.form == Form::Group || !sites.are_points()))
            || matches!(loss, Some(Loss::Distance { .. }));
        let process = bounds.calibrated().and_then(|calibrated| calibrated.scale.deviation.process());
        let parts = match (bounds, process, mix) {
            (_, Some(_), Some(mix)) => {
                let process = |member| Process::of_member(member, samples.sites(), noise, false);
                mix.members.iter().map(process).zip(mix.shares()).collect()
            }
            (_, Some(process), None) => vec![(process.clone(), 1.0)],
            (Bounds::Proved { ball: Ball::Kernel(ball), .. }, ..) if is_gaussian && solve.is_none() => {
                vec![(Process::unit(ball.kernel.clone(), ball.ridge), 1.0)]
            }
            _ => Vec::new(),
        };
        if is_nonlinear || parts.is_empty() {
            return Err(Error::Shape(
                "this model's value is not a fixed weighted sum of the targets, so it has no weights: a plain fit of \
                 the class matern has them"
                    .into(),
            ));
        }
        Ok(parts)
    }
}
