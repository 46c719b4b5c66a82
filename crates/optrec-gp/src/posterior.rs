//! A Gaussian process given its rows: what every solver answers.

use optrec_core::data::{Samples, Sites};
use optrec_core::function::Function;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::{Monitor, Result};
use optrec_dense::Matrix;

use crate::{Pooled, Process};

/// Universal kriging (Cressie, *Statistics for Spatial Data*, §3.4). Variances and covariances are those of the function,
/// over the square of the process's amplitude. A variance is infinite where the rows do not determine the trend.
pub trait Posterior: Send + Sync {
    fn process(&self) -> &Process;

    fn data(&self) -> &Pooled;

    /// The mean, and the leave-one-out residuals at some sites, less any that the trend cannot do without.
    fn krige(&self, left_out: &[usize], seed: u64, monitor: Monitor) -> Result<Kriged>;

    fn variances(&self, queries: &Sites) -> Result<Vec<f64>>;

    fn covariance(&self, queries: &Sites) -> Result<Matrix>;

    /// The weight of each site in the mean at some points.
    fn weights(&self, queries: &Sites) -> Result<Weights>;

    /// The mean that other values at its sites would have, if it solves for all sites at once.
    fn mean_of(&self, _values: &[f64]) -> Option<KernelSum> {
        None
    }

    fn mean(&self, seed: u64, monitor: Monitor) -> Result<Function> {
        Ok(self.krige(&[], seed, monitor)?.mean)
    }

    /// The residuals of sites as those of their rows, of which each site gives `most` at most.
    fn rows(&self, residuals: &[Residual], samples: &Samples, most: usize) -> Vec<LeftOut> {
        let (process, data) = (self.process(), self.data());
        let of_site = |&Residual { site, error, variance }: &Residual| {
            let rows = data.replicates(site).rows;
            rows.clone().step_by(rows.len().div_ceil(most)).map(move |sample| LeftOut {
                sample,
                error: samples.values()[sample] - data.means[site] + error,
                deviation: process.deviation(variance, data.row_variance(samples, sample)),
            })
        };
        residuals.iter().flat_map(of_site).collect()
    }
}

pub enum Weights {
    /// A row for each site, and a column for each query.
    Dense(Matrix),
    /// For each query, the sites that it rests on and their weights.
    Sparse(Vec<(Vec<usize>, Vec<f64>)>),
}

pub struct Kriged {
    pub mean: Function,
    pub residuals: Vec<Residual>,
}

/// A site as predicted without it: the error of its mean, and the kriging variance there.
#[derive(Debug, Clone, Copy)]
pub struct Residual {
    pub site: usize,
    pub error: f64,
    pub variance: f64,
}

/// A row as predicted without it, by any learner.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LeftOut {
    /// Its place among the samples.
    pub sample: usize,
    /// Its target less the prediction.
    pub error: f64,
    /// The size that the learner expects of that error.
    pub deviation: f64,
}

#[cfg(test)]
mod tests {
    use optrec_core::data::Domain;
    use optrec_core::kernel::{Kernel, Profile};
    use optrec_core::spatial::grid;
    use optrec_core::spec::{Smoothness, Trend};

    use super::*;
    use crate::Normal;
    use crate::dense::Dense;
    use crate::local::{Indexed, Local, Neighbourhood};

    const ROWS: usize = 20;

    fn sites(count: usize, task: &str) -> Sites {
        grid::uniform(&Domain::new(vec![[0.0, 1.0]; 2]).unwrap(), count, 0, task)
    }

    fn data() -> Pooled {
        Pooled::new(&Samples::new(sites(ROWS, "rows"), Vec::from_iter((0..ROWS).map(|k| (k as f64).sin()))).unwrap())
    }

    /// The rows are fewer than a neighbourhood, so each solver is exact.
    fn solvers(data: &Pooled) -> [Box<dyn Posterior>; 3] {
        let kernel = Kernel::new(Profile::Matern(Smoothness::ThreeHalves), vec![0.4, 0.7], Trend::Linear);
        let process = Process { kernel, ridge: 0.01, amplitude: 3.0 };
        let local = |rule| Local::new(&process, Indexed::new(data.clone(), process.kernel.rates()), rule);
        [
            Box::new(Dense::new(&process, data).unwrap()),
            Box::new(local(Neighbourhood::Nearest)),
            Box::new(local(Neighbourhood::Surrounding)),
        ]
    }

    fn joint(posterior: &dyn Posterior, queries: &Sites) -> Normal {
        let mut covariance = posterior.covariance(queries).unwrap();
        covariance.columns_mut().flatten().for_each(|entry| *entry *= 9.0);
        Normal { mean: posterior.mean(0, Monitor::default()).unwrap().values(queries), covariance }
    }

    #[test]
    fn a_residual_is_that_of_a_fit_without_its_site() {
        let (data, others) = (data(), Vec::from_iter((0..ROWS).filter(|&site| site != 7)));
        let without = joint(&*solvers(&data.select(&others))[0], &data.sites.select([7])).marginal(0);
        for solver in solvers(&data) {
            let residual = solver.krige(&[7], 0, Monitor::default()).unwrap().residuals[0];
            assert!((residual.error - (data.means[7] - without.mean)).abs() < 1e-9);
            assert!((9.0 * residual.variance - without.variance).abs() < 1e-9);
        }
    }

    #[test]
    fn every_solver_gives_one_joint_law() {
        let data = data();
        let queries = data.sites.select([ROWS - 1]).joined(&sites(4, "queries"));
        let all = solvers(&data);
        let (expected, variances) = (joint(&*all[0], &queries), all[0].variances(&queries).unwrap());
        for whole in all {
            let law = joint(&*whole, &queries);
            for (i, variance) in whole.variances(&queries).unwrap().into_iter().enumerate() {
                assert!((law.mean[i] - expected.mean[i]).abs() < 1e-9 && (variance - variances[i]).abs() < 1e-9);
                assert!((law.covariance[(i, i)] - 9.0 * variance).abs() < 1e-9);
                assert!((law.covariance[(i, 1)] - expected.covariance[(i, 1)]).abs() < 1e-9);
            }
        }
    }

    #[test]
    fn draws_have_the_covariance() {
        let (law, count) = (joint(&*solvers(&data())[0], &sites(3, "queries")), 20_000);
        let draws = law.centred_draws(count, 0).unwrap();
        for (i, j) in [(0, 0), (1, 0), (2, 1), (2, 2)] {
            let found = draws.columns().map(|draw| draw[i] * draw[j]).sum::<f64>() / count as f64;
            let error = (2.0 * law.covariance[(i, i)] * law.covariance[(j, j)] / count as f64).sqrt();
            assert!((found - law.covariance[(i, j)]).abs() < 4.0 * error);
        }
    }
}
