//! The fit of a tuned process to many sites, with its calibrated deviations.

use optrec_core::data::Samples;
use optrec_core::function::Function;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::random;
use optrec_core::spec::Settings;
use optrec_core::{Monitor, Result};
use optrec_gp::local::Survey;
use optrec_gp::local::tiles::Smoother;
use optrec_gp::process::Process;
use optrec_gp::tune::multiscale::FEWEST_BINS;
use rand::seq::index;

use super::calibration::{Calibration, rows_needed};
use super::near::{Checked, Near, Region};

/// The sites that are left out in turn, and the most rows of each that count.
const CHECKED: usize = 2000;
const ROWS_PER_SITE: usize = 16;

/// The sites that a fit rests on: bins, where those are fewer by enough to be worth it.
struct Reduced<'a> {
    whole: &'a Survey<'a>,
    bins: Option<(Vec<&'a [usize]>, Survey<'static>)>,
}

impl<'a> Reduced<'a> {
    fn new(whole: &'a Survey, kernel: &Kernel, ridge: f64) -> Self {
        let bins = whole.bins(kernel, ridge, whole.data.len() / FEWEST_BINS, whole.data.len() * 3 / 4);
        Self { whole, bins: bins.map(|bins| (whole.pooled(&bins, kernel), bins)).map(|(survey, bins)| (bins, survey)) }
    }

    fn survey(&self) -> &Survey<'_> {
        self.bins.as_ref().map_or(self.whole, |(_, survey)| survey)
    }

    fn smoother<'b>(&'b self, kernel: &'b Kernel, ridge: f64, seed: u64, monitor: Monitor<'b>) -> Smoother<'b> {
        Smoother { kernel, ridge, survey: self.survey(), rows: self.whole.data.len(), seed, monitor }
    }

    /// Sites drawn at random, each with its bin.
    fn draw(&self, count: usize, seed: u64) -> Vec<(usize, usize)> {
        let places = index::sample(&mut random::stream(seed, "left out"), self.whole.data.len(), count).into_iter();
        let Some((bins, _)) = &self.bins else { return places.map(|site| (site, site)).collect() };
        let ends = Vec::from_iter(bins.iter().scan(0, |end, bin| Some((*end += bin.len(), *end).1)));
        let located = places.map(|place| (place, ends.partition_point(|&end| end <= place)));
        located.map(|(place, bin)| (bins[bin][ends[bin] - 1 - place], bin)).collect()
    }
}

/// The fit alone.
pub fn smooth(survey: &Survey, kernel: &Kernel, ridge: f64, seed: u64, monitor: Monitor) -> Result<Function> {
    Ok(Reduced::new(survey, kernel, ridge).smoother(kernel, ridge, seed, monitor).fit(&[])?.0)
}

/// The fit, its deviations, and their check on rows left out. A row's whole bin is left out with it.
pub fn regress(
    process: Process,
    whole: &Survey,
    samples: &Samples,
    &Settings { seed, level, .. }: &Settings,
    monitor: Monitor,
) -> Result<(Function, Near, Calibration)> {
    let reduced = Reduced::new(whole, &process.kernel, process.ridge);
    let count = CHECKED.max(2 * rows_needed(level)).min(whole.data.len() / 2);
    let (survey, drawn) = (reduced.survey(), reduced.draw(count, seed));
    let mut bins = Vec::from_iter(drawn.iter().map(|&(_, bin)| bin));
    bins.sort_unstable();
    bins.dedup();
    let (function, errors) = reduced.smoother(&process.kernel, process.ridge, seed, monitor).fit(&bins)?;

    monitor.report("checking on rows left out", 0, None)?;
    // What the fit gains from a site to its bin's centroid. Without the bin it would gain about the same.
    let steps = reduced.bins.as_ref().map(|_| {
        let from = function.values(&whole.data.sites.select(drawn.iter().map(|&(site, _)| site)));
        let to = function.values(&survey.data.sites.select(drawn.iter().map(|&(_, bin)| bin)));
        Vec::from_iter(from.iter().zip(to).map(|(from, to)| to - from))
    });
    let rows = drawn.iter().enumerate().flat_map(|(k, &(site, bin))| {
        let error = errors[bins.partition_point(|&other| other < bin)] + steps.as_ref().map_or(0.0, |steps| steps[k]);
        let rows = whole.data.pools[site].rows.clone();
        rows.clone().step_by(rows.len().div_ceil(ROWS_PER_SITE)).map(move |sample| Checked {
            sample,
            bin,
            noise: whole.data.row_variance(samples, sample),
            error: samples.values()[sample] - survey.data.pools[bin].mean + error,
        })
    });
    let rows = Vec::from_iter(rows.filter(|row| row.error.is_finite()));
    let mut region = Region::new(process, &survey.data, samples);
    let calibration = region.calibrate(survey, samples, &rows, level)?;
    Ok((function, Near::of(region), calibration))
}
