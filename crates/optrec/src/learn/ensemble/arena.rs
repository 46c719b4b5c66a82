//! The folds that every rival is trained on and judged by.

use std::collections::HashMap;

use optrec_core::Result;
use optrec_core::data::Holdout;
use optrec_core::numeric::parallel;
use optrec_core::numeric::statistics::distinct;
use optrec_gp::LeftOut;
use optrec_ml::{Binned, Rows, Squashed};

use crate::learn::job::Job;
use crate::learn::kernel;
use crate::validate::{Fold, Folds};

/// The fewest folds and the most. Between them, each leaves out about a tenth of the sites.
const FOLDS: [usize; 2] = [2, 6];
/// The most rows that a fold of a holdout fits, since each process is one dense system there.
const HOLDOUT_ROWS: usize = 1500;

pub struct Arena<'a> {
    pub job: &'a Job<'a>,
    pub folds: Folds,
    /// The rows that the folds leave out, one fold after another. Lists of errors follow it.
    pub tested: Vec<usize>,
    pub rows: Rows,
    pub binned: Binned,
    pub squashed: Squashed,
}

impl<'a> Arena<'a> {
    /// Its folds leave out, between them, the sites that a process is checked on.
    pub fn new(job: &'a Job<'a>) -> Self {
        let (checked, runs) = (kernel::checked_sites(job), Vec::from_iter(job.samples.sites().runs()));
        // An even number keeps two threads busy.
        let count = (2 * (5 * checked.len()).div_ceil(runs.len())).clamp(FOLDS[0], FOLDS[1]).min(checked.len());
        let mut dealt = vec![count; job.samples.len()];
        checked.iter().enumerate().for_each(|(place, &site)| dealt[runs[site].clone()].fill(place % count));
        Self::on(job, Folds((0..count).map(|fold| Fold::of(dealt.len(), |row| dealt[row] == fold)).collect()))
    }

    /// The same, unless the samples have a holdout, whose folds then show what will hold for new groups or later times.
    pub fn for_choice(job: &'a Job<'a>) -> Self {
        let folds = job.samples.holdout().map(|holdout| Folds::of_holdout(holdout, HOLDOUT_ROWS, job.settings.seed));
        folds.map_or_else(|| Self::new(job), |folds| Self::on(job, folds))
    }

    fn on(job: &'a Job<'a>, folds: Folds) -> Self {
        let (samples, sites) = (job.samples, job.samples.sites());
        Self {
            job,
            tested: folds.0.iter().flat_map(|fold| &fold.test).copied().collect(),
            folds,
            rows: Rows::new(sites, samples.values(), |row| job.pooled().row_variance(samples, row)),
            binned: Binned::new(sites),
            squashed: Squashed::new(sites),
        }
    }

    /// How many of the tested rows err independently.
    pub fn independent(&self) -> usize {
        match self.job.samples.holdout() {
            Some(Holdout::Groups { codes, .. }) => distinct(codes.iter().map(|code| code.to_bits())).len(),
            Some(Holdout::Forecast { .. }) => self.folds.0.len(),
            _ => self.tested.len(),
        }
    }

    /// Something for each fold, made from its rows and a seed of its own.
    pub fn each<T: Send>(&self, make: impl Fn(&Fold, u64) -> T + Sync) -> Vec<T> {
        let seed = |place: u64| self.job.settings.seed.wrapping_mul(64).wrapping_add(place);
        parallel::map(self.folds.0.iter().zip(0..), |(fold, place)| make(fold, seed(place)))
    }

    /// The errors that some work on each fold's learner leaves.
    pub fn errors<T: Send>(
        &self,
        learners: &mut [T],
        work: impl Fn(&mut T, &Fold) -> Result<Vec<f64>> + Sync,
    ) -> Result<Vec<f64>> {
        Ok(self.folds.map_with(learners, self.job.monitor, |fold, own| work(own, fold))?.concat())
    }

    /// The errors of rows that were left out otherwise, with NaN where there is none.
    pub fn aligned(&self, rows: &[LeftOut]) -> Vec<f64> {
        let errors = HashMap::<_, _>::from_iter(rows.iter().map(|row| (row.sample, row.error)));
        self.tested.iter().map(|row| errors.get(row).copied().unwrap_or(f64::NAN)).collect()
    }
}
