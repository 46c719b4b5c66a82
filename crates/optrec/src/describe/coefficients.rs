//! The numbers inside a model: its coefficients, and the weight of each row in a value.

use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::numeric::simd::add_scaled;
use optrec_core::spec::{Class, Form, Loss, Outliers, Transform};
use optrec_core::{Error, Result};
use optrec_dense::Matrix;
use optrec_gp::dense::Dense;
use optrec_gp::{MOST_SITES, Pooled, Process};
use optrec_prove::ball::Ball;
use optrec_prove::evidence::{Evidence, Law};

use crate::model::{Bounds, Model};

impl Model {
    /// The coefficients of the fitted function in its space: of a kernel at each centre, in the order of
    /// [`Model::centres`]; of each B-spline, with the first input running fastest; of the multilevel B-splines that touch
    /// the data, level after level; the value at each centre that an envelope is drawn through; or a network's outer
    /// weights. A blend of tiles has none, and nor has a mean of several processes or a fit to a transformed target.
    pub fn coefficients(&self) -> Vec<f64> {
        match &self.fitted().predictor {
            Function::Kernel(sum) => {
                sum.weights.iter().map(|weight| weight / sum.kernel.norm_factor().powi(2)).collect()
            }
            Function::Built(_) => Vec::new(),
            Function::Spline(spline) => spline.coefficients.to_vec(),
            Function::Network(sum) => sum.outer.to_vec(),
            Function::Tiled(_) | Function::Blend(_) => Vec::new(),
            Function::Wavelet(sum) => sum.levels.iter().flat_map(|level| level.coefficients()).copied().collect(),
            Function::Envelope(envelope) => {
                envelope.floors.iter().zip(envelope.ceilings.iter()).map(|(a, b)| a.midpoint(*b)).collect()
            }
        }
    }

    /// The sites that the coefficients belong to, for a kernel sum or an envelope.
    pub fn centres(&self) -> Option<&Sites> {
        match &self.fitted().predictor {
            Function::Kernel(sum) => Some(&sum.centres),
            Function::Built(_) => None,
            Function::Envelope(envelope) => Some(&envelope.sites),
            Function::Spline(_) | Function::Wavelet(_) | Function::Network(_) => None,
            Function::Tiled(_) | Function::Blend(_) => None,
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
        let (samples, fitted, values) = (self.samples(), self.fitted(), self.values(sites)?);
        let evidence =
            self.settings().noise.is_stated().then(|| Evidence::new(samples, &self.settings().noise)).transpose()?;
        let is_moved = samples.limits() > 0
            || !self.settings().shape.is_free()
            || matches!(&fitted.class, Class::Mix(mix) if mix.transform != Transform::None || mix.outliers != Outliers::Keep)
            || matches!(&fitted.class, Class::Mix(mix) if mix.components().any(|one| one.form == Form::Group || !sites.are_points()))
            || matches!(self.settings().loss, Some(Loss::Distance { .. }));
        let is_linear = evidence.is_some_and(|evidence| evidence.is_exact() || evidence.law == Law::Gaussian)
            && fitted.solve.is_none();
        let parts = match &fitted.bounds {
            Bounds::Calibrated(calibrated)
                if let Some(process) = calibrated.scale.deviation.process()
                    && !is_moved
                    && !fitted.bounds.is_local() =>
            {
                match &fitted.class {
                    Class::Mix(mix) => {
                        let process =
                            |member| Process::of_member(member, samples.sites(), &self.settings().noise, false);
                        mix.members.iter().map(process).zip(mix.shares()).collect()
                    }
                    _ => vec![(process.clone(), 1.0)],
                }
            }
            Bounds::Proved { ball: Ball::Kernel(ball), .. } if is_linear && !is_moved => {
                vec![(Process::unit(ball.kernel.clone(), ball.ridge), 1.0)]
            }
            bounds if bounds.is_local() => {
                return Err(Error::Shape("this model has too many rows for one system, so it has no weights".into()));
            }
            _ => {
                return Err(Error::Shape(
                    "this model's value is not a fixed weighted sum of the targets, so it has no weights: a plain fit of \
                     the class matern has them".into(),
                ));
            }
        };
        let data = Pooled::new(samples);
        Error::check_limit("sites", data.len(), MOST_SITES, "weights need fewer")?;
        let mut by_site = Matrix::zeros(data.len(), sites.len());
        for (process, share) in parts {
            let system = Dense::new(&process, &data)?.system;
            let own = system.weights(sites, system.translates.cross(sites));
            by_site.columns_mut().zip(own.columns()).for_each(|(sum, own)| add_scaled(sum, share, own));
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
}
