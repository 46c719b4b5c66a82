//! Draws of the error of kriging, as functions of the site: Matheron's rule with a prior of random waves (Wilson et al., 2020).
//!
//! A draw from the prior is measured at the sites, with noise, and kriged with the posterior's own weights. What that misses
//! is a draw of the error. It needs no other query, so any number of them may be asked, in any order.

mod doubt;
mod waves;

use std::sync::Arc;

use optrec_core::Result;
use optrec_core::data::{Domain, Sites};
use optrec_core::numeric::random;
use optrec_core::numeric::simd::{add_scaled, dot, inline_dot, vectorised};
use optrec_core::numeric::statistics::{distinct, mean};
use optrec_dense::Matrix;
use rand::RngExt;
use rand_distr::StandardNormal;
use waves::Waves;

use crate::{Posterior, Weights};

/// So many waves are drawn, and so many are kept: mostly those that kriging misses at some probes.
const DRAWN: usize = 8192;
const KEPT: usize = 1024;
const PROBES: usize = 32;
/// Sites whose waves are held at once while they are chosen.
const BATCH: usize = 64;

pub struct Paths {
    posterior: Arc<dyn Posterior>,
    waves: Waves,
    /// A column for each draw, with its coefficient of each cosine and sine; and its factor on the noise.
    coefficients: Matrix,
    noises: Vec<f64>,
    /// The variance of each coefficient over the draws, and the same of the noise.
    powers: Vec<f64>,
    noise: f64,
    /// What all the sites measure, where every query rests on them all.
    measured: Option<[Matrix; 2]>,
    seed: u64,
}

/// Errors in the units of the values: a column for each query with a row for each draw, and the variance of each column's law.
pub struct Drawn {
    pub errors: Matrix,
    pub variances: Vec<f64>,
}

impl Paths {
    /// So many. Each is the same however many follow it.
    pub fn new(posterior: Arc<dyn Posterior>, count: usize, seed: u64) -> Result<Self> {
        let sites = &posterior.data().sites;
        let (waves, probes) = (Waves::new(&posterior.process().kernel, sites.extent(), DRAWN, seed), probes(sites)?);
        let weights = posterior.weights(&probes)?;
        let scores = scores(&waves, sites, &probes, &weights);
        let waves = waves.thinned(&random::systematic(&scores, KEPT));
        let variants = doubt::variants(&waves, &*posterior, seed);
        let mut coefficients = Matrix::zeros(2 * waves.powers.len(), count);
        for (draw, (column, variant)) in coefficients.columns_mut().zip(variants.iter().cycle()).enumerate() {
            let mut rng = random::substream(seed, "coefficients", draw as u64);
            for (coefficient, power) in column.iter_mut().zip(variant.powers.iter().cycle()) {
                *coefficient = power.sqrt() * rng.sample::<f64, _>(StandardNormal);
            }
        }
        let powers =
            Vec::from_iter((0..waves.powers.len()).map(|wave| mean(variants.iter().map(|own| own.powers[wave]))));
        let mut paths = Self {
            noises: variants.iter().cycle().take(count).map(|own| own.noise.sqrt()).collect(),
            noise: mean(variants.iter().map(|own| own.noise)),
            powers: powers.repeat(2),
            measured: None,
            posterior,
            waves,
            coefficients,
            seed,
        };
        if let Weights::Dense(weights) = weights {
            paths.measured = Some(paths.measure(&Vec::from_iter(0..weights.height())));
        }
        Ok(paths)
    }

    /// The variance of the noise at a site.
    fn variance(&self, site: usize) -> f64 {
        self.posterior.process().ridge * self.posterior.data().variance(site)
    }

    /// The waves at some of the sites, and their noise in each draw.
    fn measure(&self, sites: &[usize]) -> [Matrix; 2] {
        let mut noises = Matrix::zeros(self.noises.len(), sites.len());
        for (column, &site) in noises.columns_mut().zip(sites) {
            let (mut rng, deviation) = (random::substream(self.seed, "noise", site as u64), self.variance(site).sqrt());
            for (noise, factor) in column.iter_mut().zip(&self.noises) {
                *noise = deviation * factor * rng.sample::<f64, _>(StandardNormal);
            }
        }
        [self.waves.at(&self.posterior.data().sites.select(sites.iter().copied())), noises]
    }

    /// The draws at a few points.
    pub fn at(&self, queries: &Sites) -> Result<Drawn> {
        let (mut missed, mut errors) = (self.waves.at(queries), Matrix::zeros(self.noises.len(), queries.len()));
        let noise = |site: usize, weight: &f64| self.noise * self.variance(site) * weight * weight;
        let mut variances: Vec<f64> = match (self.posterior.weights(queries)?, &self.measured) {
            (Weights::Dense(weights), Some([waves, noises])) => {
                missed.add_product(-1.0, waves, &weights);
                errors.add_product(-1.0, noises, &weights);
                weights
                    .columns()
                    .map(|own| own.iter().enumerate().map(|(site, weight)| noise(site, weight)).sum())
                    .collect()
            }
            (weights, _) => {
                let lists = listed(weights);
                let sites = distinct(lists.iter().flat_map(|own| own.0.iter().copied()));
                let [waves, noises] = self.measure(&sites);
                for (query, (members, weights)) in lists.iter().enumerate() {
                    for (member, weight) in members.iter().zip(weights) {
                        let place = sites.partition_point(|site| site < member);
                        add_scaled(missed.column_mut(query), -weight, waves.column(place));
                        add_scaled(errors.column_mut(query), -weight, noises.column(place));
                    }
                }
                lists
                    .iter()
                    .map(|(sites, own)| sites.iter().zip(own).map(|(&site, weight)| noise(site, weight)).sum())
                    .collect()
            }
        };
        let (amplitude, sums) = (self.posterior.process().amplitude, self.coefficients.transposed_times(&missed));
        for (((errors, sums), missed), variance) in
            errors.columns_mut().zip(sums.columns()).zip(missed.columns_mut()).zip(&mut variances)
        {
            errors.iter_mut().zip(sums).for_each(|(error, sum)| *error = amplitude * (*error + sum));
            let own = vectorised!({
                missed.iter_mut().for_each(|own| *own *= *own);
                inline_dot(missed, &self.powers)
            });
            *variance = amplitude * amplitude * (*variance + own);
        }
        Ok(Drawn { errors, variances })
    }
}

fn listed(weights: Weights) -> Vec<(Vec<usize>, Vec<f64>)> {
    match weights {
        Weights::Dense(all) => all.columns().map(|own| ((0..own.len()).collect(), own.to_vec())).collect(),
        Weights::Sparse(lists) => lists,
    }
}

/// Points where queries may lie: half in the box of the sites, and half near those.
fn probes(sites: &Sites) -> Result<Sites> {
    let drawn = optrec_core::spatial::grid::uniform(&Domain::new(sites.extent())?, PROBES, 0, "probes");
    let probe = |(place, point): (usize, &[f64])| {
        let (near, share) = (sites.get(place * sites.len() / PROBES), [1.0, 0.3, 1.0, 0.03][place % 4]);
        Vec::from_iter(near.iter().zip(point).map(|(near, far)| near + share * (far - near)))
    };
    Ok(Sites::from_flat(sites.dimension(), drawn.iter().enumerate().flat_map(probe).collect()))
}

/// How much each wave matters: by its share of the error at the probes, of the prior, and of a scale between those.
fn scores(waves: &Waves, sites: &Sites, probes: &Sites, weights: &Weights) -> Vec<f64> {
    let mut missed = waves.at(probes);
    match weights {
        Weights::Dense(weights) => {
            for rows in optrec_core::numeric::parallel::ranges(sites.len(), BATCH) {
                let own = Matrix::from_fn(rows.len(), PROBES, |i, j| weights[(rows.start + i, j)]);
                missed.add_product(-1.0, &waves.at(&sites.select(rows)), &own);
            }
        }
        Weights::Sparse(lists) => {
            for (missed, (members, weights)) in missed.columns_mut().zip(lists) {
                let own = waves.at(&sites.select(members.iter().copied()));
                add_scaled(missed, -1.0, own.times(&Matrix::from_column(weights)).column(0));
            }
        }
    }
    let shares = |mut numbers: Vec<f64>| {
        let total = numbers.iter().sum::<f64>().max(1e-300);
        numbers.iter_mut().for_each(|number| *number /= total);
        numbers
    };
    let (count, mut errors) = (waves.powers.len(), vec![0.0; waves.powers.len()]);
    for missed in missed.columns() {
        let square = |wave: usize| [missed[wave], missed[count + wave]];
        let own = (0..count).map(|wave| waves.powers[wave] * dot(&square(wave), &square(wave)));
        add_scaled(&mut errors, 1.0 / PROBES as f64, &shares(own.collect()));
    }
    let prior = shares(waves.powers.clone());
    let between = shares(errors.iter().zip(&prior).map(|(error, prior)| (error * prior).sqrt()).collect());
    (0..count).map(|wave| errors[wave] + between[wave] / 2.0 + prior[wave] / 4.0).collect()
}

#[cfg(test)]
mod tests {
    use optrec_core::data::Samples;
    use optrec_core::kernel::{Kernel, Profile};
    use optrec_core::spatial::grid::uniform;
    use optrec_core::spec::{Smoothness, Trend};

    use super::*;
    use crate::dense::Dense;
    use crate::local::{Indexed, Local, Neighbourhood};
    use crate::{Pooled, Process};

    #[test]
    fn draws_have_about_the_correlations_and_the_variances_of_kriging() {
        let sites = uniform(&Domain::new(vec![[0.0, 1.0]; 2]).unwrap(), 200, 0, "rows");
        let data = Pooled::new(&Samples::new(sites.clone(), vec![0.0; 200]).unwrap());
        let queries = Sites::from_flat(2, vec![0.5, 0.5, 0.52, 0.51, 0.6, 0.45, 0.1, 0.9]);
        let matern = |nu| Kernel::new(Profile::Matern(nu), vec![0.2, 0.3], Trend::Constant);
        let kernels = [matern(Smoothness::Half), matern(Smoothness::FiveHalves), Kernel::thin_plate(&sites)];
        for (kernel, ridge) in kernels.into_iter().zip([0.1, 0.0, 1e-5]) {
            let process = Process { kernel, ridge, amplitude: 3.0 };
            let local =
                Local::new(&process, Indexed::new(data.clone(), process.kernel.rates()), Neighbourhood::Nearest);
            let solvers: [Arc<dyn Posterior>; 2] = [Arc::new(Dense::new(&process, &data).unwrap()), Arc::new(local)];
            let exact = solvers[0].covariance(&queries).unwrap();
            for solver in solvers {
                let Drawn { errors, variances } = Paths::new(solver, 4000, 0).unwrap().at(&queries).unwrap();
                for query in 0..4 {
                    let found =
                        dot(errors.column(0), errors.column(query)) / 4000.0 / (variances[0] * variances[query]).sqrt();
                    let correlation = exact[(0, query)] / (exact[(0, 0)] * exact[(query, query)]).sqrt();
                    assert!((found - correlation).abs() < 0.15, "{found} for {correlation}");
                    assert!((variances[query] / 9.0 / exact[(query, query)]).ln().abs() < 0.4, "{variances:?}");
                }
            }
        }
    }
}
