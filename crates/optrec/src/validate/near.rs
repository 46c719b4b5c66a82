//! How far the fit of a process to many sites may be off: its deviation given the sites around a query.
//!
//! Rows left out singly can only check that deviation beside the data. So rows are also left out with holes of growing
//! size about them, and the deviation is stretched, wherever it is as large as theirs, until it holds those too.

use optrec_core::Result;
use optrec_core::data::{Array, QUIETEST, Samples, Sites};
use optrec_core::numeric::parallel;
use optrec_core::spatial::cover::{Cover, UNLIMITED};
use optrec_core::spatial::neighbours::{Hole, Surround};
use optrec_gp::local::patch::Patch;
use optrec_gp::local::{Survey, by_dimension};
use optrec_gp::pooled::Pooled;
use optrec_gp::process::{LeftOut, Process};
use serde::{Deserialize, Serialize};

use super::calibration::{Calibration, rows_needed};

/// Measured: the nearest sites that a deviation rests on.
const NEIGHBOURS: [usize; 4] = [12, 24, 40, 48];
/// The most sizes of hole, the rows that check each, and the share of the data's longest side that the largest spans.
const HOLES: usize = 6;
const ROWS_PER_HOLE: usize = 300;
const LARGEST_HOLE: f64 = 0.3;

/// The deviations of one region, or a blend of those of several.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Near {
    pub cover: Cover,
    pub regions: Vec<Region>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Region {
    pub process: Process,
    /// The sites, or the centroids of their bins, and the relative variance of each value; none if all are 1.
    pub sites: Sites,
    pub variances: Array,
    /// The level of a row whose relative variance is 1, if a column gave levels.
    pub typical_level: Option<f64>,
}

/// A row that is left out, and the site or bin that goes with it.
pub struct Checked {
    pub sample: usize,
    pub bin: usize,
    /// The relative variance of its noise.
    pub noise: f64,
    /// Its error without that bin.
    pub error: f64,
}

impl Near {
    pub fn of(region: Region) -> Self {
        let dimension = region.sites.dimension();
        Self { cover: Cover::new(dimension, UNLIMITED.repeat(dimension).into()), regions: vec![region] }
    }

    pub fn prepare(&self) -> Spread {
        let surround = |region: &Region| Surround::new(&region.sites, region.process.kernel.rates());
        Spread { near: self.clone(), surrounds: self.regions.iter().map(surround).collect() }
    }

    /// Whether deviations read from a file can be used on sites of this dimension.
    pub fn is_sound(&self, dimension: usize) -> bool {
        let is_sound = |Region { process, sites, variances, .. }: &Region| {
            process.ridge >= 0.0
                && process.kernel.is_sound(dimension)
                && sites.dimension() == dimension
                && !sites.is_empty()
                && sites.coordinates().iter().all(|x| x.is_finite())
                && (dimension > 1 || sites.coordinates().is_sorted())
                && (variances.is_empty() || variances.len() == sites.len())
        };
        self.cover.is_sound(dimension) && self.cover.count() == self.regions.len() && self.regions.iter().all(is_sound)
    }
}

impl Region {
    pub fn new(process: Process, data: &Pooled, samples: &Samples) -> Self {
        let variances = data.pools.iter().map(|pool| pool.variance);
        Self {
            process,
            sites: data.sites.clone(),
            variances: if variances.clone().all(|variance| variance == 1.0) {
                Array::default()
            } else {
                variances.collect()
            },
            typical_level: samples.levels().map(|_| data.typical_level).filter(|&level| level > 0.0),
        }
    }

    /// Finds the stretches, and the factor that makes bounds of the deviations.
    pub fn calibrate(
        &mut self,
        survey: &Survey,
        samples: &Samples,
        rows: &[Checked],
        level: f64,
    ) -> Result<Calibration> {
        let neighbours = self.neighbours();
        let variances = parallel::map_indices(rows.len(), 64, |k| {
            let site = samples.sites().get(rows[k].sample);
            let mut members = survey.surround.around(site, neighbours + 1);
            members.retain(|&bin| bin != rows[k].bin);
            Ok(self.patch(&members)?.variance(site))
        });
        let variances = variances.into_iter().collect::<Result<Vec<_>>>()?;
        let left_out = rows.iter().zip(&variances).map(|(row, &variance)| self.left_out(row, row.error, variance));
        let calibration = Calibration::new(&Vec::from_iter(left_out), level, self.sites.len());
        if let Some(factor) = calibration.factor.filter(|&factor| factor > 0.0) {
            self.stretch(survey, samples, rows, variances, [factor, level])?;
        }
        Ok(calibration)
    }

    /// Gives the process the stretches with which bounds of `factor` deviations hold rows in holes at this level.
    /// `variances` are those of the function at the rows, when they are left out alone.
    pub fn stretch(
        &mut self,
        survey: &Survey,
        samples: &Samples,
        rows: &[Checked],
        mut variances: Vec<f64>,
        [factor, level]: [f64; 2],
    ) -> Result<()> {
        variances.sort_by(f64::total_cmp);
        let Some(&usual) = variances.get(variances.len() * 19 / 20) else { return Ok(()) };
        let mut far = self.in_holes(survey, samples, rows)?;
        far.retain(|&(variance, _)| variance > usual && variance.is_finite());
        far.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Each stretch rests on as many rows as a size of hole does, and on enough to check the level.
        let groups = far.len() / ROWS_PER_HOLE.max(5 * rows_needed(level));
        let mut stretches = Vec::from_iter((groups > 0).then_some([usual.ln(), 1.0]));
        for group in (0..groups).map(|group| &far[group * far.len() / groups..(group + 1) * far.len() / groups]) {
            let mut scores = Vec::from_iter(group.iter().map(|(_, row)| row.error.abs() / row.deviation));
            scores.sort_by(f64::total_cmp);
            let stretch = scores[(level * (scores.len() + 1) as f64).ceil() as usize - 1] / factor;
            // Holes that were by chance easy must not make bounds narrower as the data get further away.
            let (variance, [before, was]) = (group[group.len() / 2].0, stretches[stretches.len() - 1]);
            let least = was * self.process.deviation(before.exp(), 1.0) / self.process.deviation(variance, 1.0);
            stretches.push([variance.ln(), stretch.max(least)]);
        }
        self.process.stretches = stretches;
        Ok(())
    }

    /// Rows as predicted from outside a hole about each, with the variance of the function there.
    fn in_holes(
        &self,
        Survey { data, surround, .. }: &Survey,
        samples: &Samples,
        rows: &[Checked],
    ) -> Result<Vec<(f64, LeftOut)>> {
        let point = |row: &Checked| Vec::from_iter(samples.sites().get(row.sample).iter().map(|&x| [x; 2]));
        let mut spacings = Vec::from_iter(rows.iter().take(99).map(|row| {
            let pair = data.sites.select(surround.tree.nearest(data.sites.get(row.bin), 2));
            surround.lengths(&pair.extent()).fold(0.0, f64::max)
        }));
        spacings.sort_by(f64::total_cmp);
        let longest = surround.lengths(surround.tree.sides(0)).fold(0.0, f64::max);
        let [least, most] = [2.5 * spacings[spacings.len() / 2], LARGEST_HOLE * longest / 2.0];
        let sizes = if least < most { ((most / least).log2() as usize + 1).min(HOLES) } else { 0 };
        let found = parallel::map_indices(sizes * ROWS_PER_HOLE, 64, |k| {
            let (row, share) = (&rows[k % rows.len()], (k as f64 + 0.5) / (sizes * ROWS_PER_HOLE) as f64);
            let (core, margin) = (point(row), least * (most / least).powf(share));
            let members = surround.beyond(
                &core,
                Hole { sides: &surround.grown(&core, margin), margin },
                self.neighbours() + surround.distant().max(self.neighbours()),
            );
            if members.is_empty() {
                return Ok(None);
            }
            let (patch, site) = (self.patch(&members)?, samples.sites().get(row.sample));
            let (variance, value) = patch.predict(site, &Vec::from_iter(members.iter().map(|&i| data.pools[i].mean)));
            Ok(Some((variance, self.left_out(row, samples.values()[row.sample] - value, variance))))
        });
        found.into_iter().filter_map(Result::transpose).collect()
    }

    pub fn neighbours(&self) -> usize {
        by_dimension(self.sites.dimension(), NEIGHBOURS)
    }

    fn patch(&self, members: &[usize]) -> Result<Patch<'_>> {
        let noise = |i: usize| self.process.ridge * self.variances.get(i).unwrap_or(&1.0);
        Patch::new(&self.process.kernel, &self.sites, members, noise)
    }

    fn left_out(&self, row: &Checked, error: f64, variance: f64) -> LeftOut {
        LeftOut { sample: row.sample, error, deviation: self.process.deviation(variance, row.noise) }
    }
}

/// The deviations, ready for queries.
pub struct Spread {
    near: Near,
    surrounds: Vec<Surround>,
}

impl Spread {
    /// As [`process::Spread::deviations`](optrec_gp::process::Spread::deviations).
    pub fn deviations(&self, sites: &Sites, levels: Option<&[f64]>) -> Vec<f64> {
        self.near.cover.blend(sites, |region, shares| {
            let (surround, region) = (&self.surrounds[region], &self.near.regions[region]);
            let deviation = |i: usize| {
                let (site, sides) = (sites.get(i), surround.tree.sides(0));
                let is_new = |([low, high], x): (&[f64; 2], &f64)| low == high && x != low;
                if region.process.has_estimated_lengths && sides.iter().zip(site).any(is_new) {
                    return f64::INFINITY;
                }
                let relative =
                    |level: f64| region.typical_level.map_or(1.0, |typical| (level / typical).powi(2).max(QUIETEST));
                let patch = region.patch(&surround.around(site, region.neighbours()));
                let variance = patch.map_or(f64::INFINITY, |patch| patch.variance(site));
                region.process.deviation(variance, levels.map_or(0.0, |levels| relative(levels[i])))
                    * region.process.stretch(variance)
            };
            shares.iter().map(|share| deviation(share.site)).collect()
        })
    }
}
