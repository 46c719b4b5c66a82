//! The quick Gaussian processes that a search chooses its next run by. They are tuned anew for every batch.

use optrec_core::data::{Samples, Sites};
use optrec_core::kernel::Profile;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::parallel;
use optrec_core::numeric::quantile::{nearest_rank, normal_below};
use optrec_core::numeric::statistics::extent;
use optrec_core::spec::{Smoothness, Trend};
use optrec_core::{Error, Monitor, Result};
use optrec_gp::dense::Dense;
use optrec_gp::tune::candidates::Candidates;
use optrec_gp::tune::{self, Family, NoiseRule};
use optrec_gp::{Marginal, Pooled, Posterior};

/// A rising map of the values, under which they may be more like a Gaussian process.
#[derive(Debug, Clone, Copy)]
enum Warp {
    None,
    /// The logarithm of the distance above a floor, for a valley between steep walls.
    Above(f64),
    /// Minus that of the distance below a ceiling, for wells in a plain.
    Below(f64),
}

impl Warp {
    /// The warped value, and the logarithm of the slope there.
    fn of(self, value: f64) -> [f64; 2] {
        match self {
            Self::None => [value, 0.0],
            Self::Above(floor) => [(value - floor).ln(), -(value - floor).ln()],
            Self::Below(ceiling) => [-(ceiling - value).ln(); 2],
        }
    }

    fn all(values: &[f64]) -> Vec<Self> {
        let ([least, most], middle) = (extent(values.iter().copied()), nearest_rank(values, 0.5));
        let floors = [1.0, 0.01].map(|share| least - share * (middle - least)).into_iter().filter(|&own| own < least);
        let ceilings = [1.0, 0.1].map(|share| most + share * (most - middle)).into_iter().filter(|&own| own > most);
        [Self::None].into_iter().chain(floors.map(Self::Above)).chain(ceilings.map(Self::Below)).collect()
    }
}

pub struct Surrogate {
    posterior: Dense,
    mean: KernelSum,
}

impl Surrogate {
    /// The likeliest process for some values, on their own scale or, if they `may_warp`, on the likeliest one.
    pub fn new(sites: &Sites, values: &[f64], may_warp: bool, seed: u64) -> Result<Self> {
        let family = |nu| Family {
            profile: Profile::Matern(nu),
            lengths: None,
            trend: Trend::Constant,
            noise: NoiseRule::Estimated,
        };
        let families = [Smoothness::FiveHalves, Smoothness::Infinite].map(family);
        let warps = if may_warp { Warp::all(values) } else { vec![Warp::None] };
        let found = parallel::map(warps, |warp| {
            let (own, slopes): (Vec<_>, Vec<_>) =
                values.iter().map(|&value| <(f64, f64)>::from(warp.of(value))).unzip();
            let data = Pooled::new(&Samples::new(sites.clone(), own)?);
            let tuned = tune::tune(&families, &data, seed, Monitor::default())?;
            // The cost is that of values over their spread, one of which the trend uses up.
            let unit =
                spread(data.means.iter().copied()).max(1e-150).ln() - slopes.iter().sum::<f64>() / values.len() as f64;
            Ok::<_, Error>((tuned.cost + (values.len() - 1) as f64 * unit, tuned, data))
        });
        let best = found.into_iter().flatten().min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, plain, data) = best.ok_or(Error::Numerical("no process fits the runs"))?;
        let others = Candidates::new(&plain, &data, std::slice::from_ref(&data), Monitor::default()).for_search()?;
        let tuned =
            others.into_iter().fold(plain, |best, own| if own.criterion() < best.criterion() { own } else { best });
        Dense::new(&tuned.process, &data).map(|posterior| Self { mean: posterior.sum(), posterior })
    }

    /// The same once some more sites have shown what it expects: the kriging believer.
    pub fn believing(&self, more: &Sites) -> Result<Self> {
        let data = self.posterior.data();
        let posterior = Dense::new(
            self.posterior.process(),
            &Pooled::design(data.sites.joined(more), data.variances.clone(), None),
        )?;
        Ok(Self { posterior, mean: self.mean.clone() })
    }

    pub fn means(&self, sites: &Sites) -> Vec<f64> {
        self.mean.values(sites)
    }

    pub fn laws(&self, sites: &Sites) -> Vec<Marginal> {
        let (square, variances) = (self.posterior.process().amplitude.powi(2), self.posterior.system.variances(sites));
        self.means(sites)
            .into_iter()
            .zip(variances)
            .map(|(mean, own)| Marginal { mean, variance: (square * own).max(1e-300) })
            .collect()
    }

    /// The standard deviation of what it takes for noise.
    pub fn noise(&self) -> f64 {
        self.posterior.process().noise()
    }
}

/// Below this many deviations, the asymptotic forms lose less than the exact ones.
const TAIL: f64 = -20.0;

fn ln_density(z: f64) -> f64 {
    -(z * z + std::f64::consts::TAU.ln()) / 2.0
}

/// The logarithm of the chance of a value below a limit.
pub fn ln_chance(Marginal { mean, variance }: Marginal, limit: f64) -> f64 {
    let z = (limit - mean) / variance.sqrt();
    if z > TAIL { normal_below(z).ln() } else { ln_density(z) - (-z).ln() }
}

/// The logarithm of the expected improvement on the best value (Jones et al., 1998), which keeps its slope where that underflows.
pub fn ln_improvement(Marginal { mean, variance }: Marginal, best: f64) -> f64 {
    let z = (best - mean) / variance.sqrt();
    variance.ln() / 2.0
        + if z > TAIL { (ln_density(z).exp() + z * normal_below(z)).ln() } else { ln_density(z) - 2.0 * (-z).ln() }
}
