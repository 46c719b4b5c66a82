//! The Gaussian prior, or else the metric, that stands for a model's bounds while sites are chosen. It affects how good
//! the sites are, and never what is promised of them.

use optrec_core::data::{Feature, Kind, Samples, Term};
use optrec_core::function::formula::Chebyshev;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::simd::largest;
use optrec_core::numeric::statistics::mean;
use optrec_core::spec::Class;
use optrec_prove::compact::Dictionary;

use super::differences::Differences;
use super::preposterior::Preposterior;
use super::region::Region;

/// The most functions of a table that are used as features, whose cost grows as their cube.
const MOST_FEATURES: usize = 1000;
/// The noise variance of an exact measurement, beside features of size 1. It limits the condition number to about 1e8.
const LEAST_RIDGE: f64 = 1e-8;

/// The length of a coordinate that has no effect, in its ranges.
const IGNORED: f64 = 1e3;

/// A process whose posterior deviation is about in proportion to the half-width of the bounds.
pub enum Prior {
    Kernel(KernelPrior),
    Linear(LinearPrior),
}

pub struct KernelPrior {
    pub kernel: Kernel,
    /// The variance of the noise in a typical row, in the kernel's units.
    pub ridge: f64,
    /// The half-width where the variance is 1.
    pub unit: f64,
}

/// The values of some functions at a site.
type Features = Box<dyn Fn(&[f64]) -> Vec<f64> + Send + Sync>;

/// Bayesian linear regression, with a standard normal weight for each feature.
pub struct LinearPrior {
    pub features: Features,
    /// The variance of the noise.
    pub ridge: f64,
}

impl Prior {
    /// None for bounds that only grow with the distance to the sites, or of which nothing is known.
    pub fn of(preposterior: &Preposterior) -> Option<Self> {
        let (model, noise) = (preposterior.model, preposterior.noise());
        if let Some(calibrated) = model.fitted().bounds.calibrated() {
            let (process, values, link) =
                (calibrated.scale.deviation.process()?, model.samples().values(), calibrated.link);
            let slope = link.slope(link.transform.apply(mean(values.iter().copied())));
            let unit = slope * calibrated.conformal.half_width(process.amplitude);
            let kernel = model
                .features()
                .map_or_else(|| process.kernel.clone(), |own| lifted(&process.kernel, own, model.samples()));
            return Some(Self::Kernel(KernelPrior { kernel, ridge: process.ridge, unit }));
        }
        let Differences { class, radius, dictionary } = preposterior.differences.as_ref()?;
        if let Some(kernel) = Kernel::of(class, model.samples().sites()) {
            let unit = (radius * kernel.norm_factor()).max(1e-150);
            return Some(Self::Kernel(KernelPrior { kernel, ridge: (noise / unit).powi(2).min(1e4), unit }));
        }
        if let &Class::Near { degree } = class {
            let basis = Chebyshev::new(degree, model.settings().domain.as_ref()?.sides());
            let features = Box::new(move |site: &[f64]| basis.measure(&Term::new(Kind::Value, site, site)));
            return Some(Self::Linear(LinearPrior { features, ridge: LEAST_RIDGE }));
        }
        Some(Self::Linear(LinearPrior::of(dictionary.as_ref()?, class.is_near(), noise)))
    }
}

/// A plain kernel of the samples' coordinates that is like one of their features. It all but ignores those that are none.
fn lifted(kernel: &Kernel, features: &optrec_core::data::Features, samples: &Samples) -> Kernel {
    let length = |(axis, [low, high]): (usize, [f64; 2])| {
        let reads = |own: &(&Feature, &f64)| matches!(own.0, Feature::Barrier { projection, .. } if projection.axes().contains(&axis));
        let own = features.place_of(axis).map_or(IGNORED * (high - low).max(1e-100), |place| kernel.lengths[place]);
        features.list.iter().zip(&kernel.lengths).filter(reads).fold(own, |least, barrier| least.min(*barrier.1))
    };
    Kernel::new(kernel.profile, samples.sites().extent().into_iter().enumerate().map(length).collect(), kernel.trend)
}

/// What each coordinate is multiplied by in a distance. Where the bounds know no metric, it is in shares of the sides.
pub fn metric(preposterior: &Preposterior, prior: Option<&Prior>, region: &Region) -> Vec<f64> {
    let sites = preposterior.model.samples().sites();
    match (prior, preposterior.differences.as_ref().map(|differences| &differences.class)) {
        (Some(Prior::Kernel(prior)), _) => prior.kernel.rates(),
        (_, Some(Class::Slopes(slopes))) => slopes.clone(),
        (_, Some(Class::Lipschitz { .. } | Class::Sobolev(_) | Class::Variation)) => vec![1.0; sites.dimension()],
        _ if !preposterior.is_proved() && sites.extent().iter().all(|[low, high]| low < high) => {
            sites.standardising_rates()
        }
        _ => region.rates(),
    }
}

impl LinearPrior {
    /// A table's functions as features. Those of a span have any weights, so each is scaled alone and noise is ignored.
    /// Those of a set or a hull are centred and share one scale.
    fn of(Dictionary { mesh, columns, .. }: &Dictionary, is_span: bool, noise: f64) -> Self {
        let columns = Vec::from_iter(columns.iter().step_by(columns.len().div_ceil(MOST_FEATURES)));
        let row = |row: usize| {
            let values = columns.iter().map(|column| column[row]);
            let centre = if is_span { 0.0 } else { mean(values.clone()) };
            Vec::from_iter(values.map(|value| value - centre))
        };
        let (mesh, rows) = (mesh.clone(), Vec::from_iter((0..mesh.sites.len()).map(row)));
        let size = rows.iter().fold(1e-150, |most, row| norm(row.iter().copied(), 2.0).max(most));
        let units =
            Vec::from_iter(columns.iter().map(|column| if is_span { largest(column).max(1e-150) } else { size }));
        let ridge = LEAST_RIDGE + if is_span { 0.0 } else { (noise / size).powi(2).min(1e4) };
        let features = move |site: &[f64]| {
            let row = mesh.find(site).map(|row| &rows[row]);
            units.iter().enumerate().map(|(k, unit)| row.map_or(0.0, |row| row[k] / unit)).collect()
        };
        Self { features: Box::new(features), ridge }
    }
}
