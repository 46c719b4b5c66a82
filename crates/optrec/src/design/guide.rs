//! What each kind of bounds supplies to steer the choice of sites. It affects how good they are, and never what is
//! promised of them.

use optrec_core::data::{Kind, Term};
use optrec_core::function::formula::Chebyshev;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::simd::largest;
use optrec_core::spec::Class;
use optrec_prove::compact::Dictionary;

use super::outlook::Outlook;
use super::region::Region;
use crate::model::Bounds;

/// The most functions of a table that steer a choice.
const MOST_FUNCTIONS: usize = 1000;
/// The noise of an exact measurement, beside functions of size 1. Less would be lost to rounding.
const FAINTEST: f64 = 1e-8;

pub enum Guide {
    /// The bounds go as the deviation of a Gaussian process.
    Kernel(Prior),
    /// They go as that of a random mix of some functions.
    Span(Span),
    /// They grow with the distance to the sites, once each axis is multiplied by its rate.
    Distance(Vec<f64>),
    /// Nothing more is known, so distances are taken in shares of the domain's sides.
    Unknown,
}

pub struct Prior {
    pub kernel: Kernel,
    /// The variance of the noise in a typical row, in the kernel's units.
    pub ridge: f64,
    /// The half-width where the variance is 1.
    pub unit: f64,
}

/// The values of some functions at a site.
type Features = Box<dyn Fn(&[f64]) -> Vec<f64> + Sync>;

pub struct Span {
    pub features: Features,
    /// The variance of the noise, where the weight of each function has the variance 1.
    pub ridge: f64,
}

impl Guide {
    pub fn of(outlook: &Outlook) -> Self {
        let (model, sites) = (outlook.model, outlook.model.samples().sites());
        match &model.fitted().bounds {
            Bounds::Calibrated(calibrated) if let Some(process) = calibrated.scale.deviation.process() => {
                let (values, link) = (model.samples().values(), calibrated.link);
                let slope = link.slope(link.transform.apply(values.iter().sum::<f64>() / values.len() as f64));
                let unit = slope * calibrated.conformal.half_width(process.amplitude);
                Self::Kernel(Prior { kernel: process.kernel.clone(), ridge: process.ridge, unit })
            }
            Bounds::Calibrated(_) if sites.extent().iter().all(|[low, high]| low < high) => {
                Self::Distance(sites.standardising_rates())
            }
            _ => Self::of_differences(outlook).unwrap_or(Self::Unknown),
        }
    }

    fn of_differences(outlook: &Outlook) -> Option<Self> {
        let (differences, sites) = (outlook.differences.as_ref()?, outlook.model.samples().sites());
        if let Some(kernel) = Kernel::of(&differences.class, sites) {
            let unit = (differences.radius * kernel.norm_factor()).max(1e-150);
            return Some(Self::Kernel(Prior { kernel, ridge: (outlook.noise() / unit).powi(2).min(1e4), unit }));
        }
        match (&differences.class, &differences.dictionary) {
            (Class::Lipschitz { .. } | Class::Sobolev(_) | Class::Variation, _) => {
                Some(Self::Distance(vec![1.0; sites.dimension()]))
            }
            (&Class::Near { degree }, _) => {
                let basis = Chebyshev::new(degree, outlook.model.settings().domain.as_ref()?.sides());
                let features = Box::new(move |site: &[f64]| basis.measure(&Term::new(Kind::Value, site, site)));
                Some(Self::Span(Span { features, ridge: FAINTEST }))
            }
            (class, Some(dictionary)) => Some(Self::Span(Span::of(dictionary, class.is_near(), outlook.noise()))),
            _ => None,
        }
    }

    /// What each coordinate is multiplied by in a distance.
    pub fn rates(&self, region: &Region) -> Vec<f64> {
        match self {
            Self::Kernel(prior) => prior.kernel.rates(),
            Self::Distance(rates) => rates.clone(),
            Self::Span(_) | Self::Unknown => region.rates(),
        }
    }
}

impl Span {
    /// With `is_free` any mix of a table's functions may be the one, and otherwise they differ as much as it can.
    fn of(Dictionary { mesh, columns, .. }: &Dictionary, is_free: bool, noise: f64) -> Self {
        let columns = Vec::from_iter(columns.iter().step_by(columns.len().div_ceil(MOST_FUNCTIONS)));
        let row = |row: usize| {
            let mean = if is_free {
                0.0
            } else {
                columns.iter().map(|column| column[row]).sum::<f64>() / columns.len() as f64
            };
            Vec::from_iter(columns.iter().map(|column| column[row] - mean))
        };
        let (mesh, rows) = (mesh.clone(), Vec::from_iter((0..mesh.sites.len()).map(row)));
        let size = rows.iter().fold(1e-150, |most, row| norm(row.iter().copied(), 2.0).max(most));
        let units =
            Vec::from_iter(columns.iter().map(|column| if is_free { largest(column).max(1e-150) } else { size }));
        let ridge = FAINTEST + if is_free { 0.0 } else { (noise / size).powi(2).min(1e4) };
        let features = move |site: &[f64]| {
            let row = mesh.find(site).map(|row| &rows[row]);
            units.iter().enumerate().map(|(k, unit)| row.map_or(0.0, |row| row[k] / unit)).collect()
        };
        Self { features: Box::new(features), ridge }
    }
}
