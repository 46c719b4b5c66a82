//! Corrects the deviation of a local fit away from the data, by buffered leave-one-out cross-validation (Le Rest et al., 2014).
//!
//! Along survey lines or in clusters, a row left out alone still has neighbours all around, so it checks the deviation only
//! beside the data. So rows are also left out with holes of growing size about them, and the deviation is inflated,
//! wherever it is as large as theirs, until the bounds hold those too.

use optrec_core::Result;
use optrec_core::data::Samples;
use optrec_core::numeric::parallel;
use optrec_core::spatial::neighbours::Hole;
use optrec_gp::local::{Indexed, Local, Neighbourhood};
use optrec_gp::{LeftOut, Marginal, Process};

use super::conformal::{rank, rows_needed};

/// The most sizes of hole, the rows that check each, and the share of the data's longest side that the largest spans.
const HOLES: usize = 6;
const ROWS_PER_HOLE: usize = 300;
const LARGEST_HOLE: f64 = 0.3;

/// What a deviation is multiplied by: a broken line in the logarithm of the kriging variance, and 1 before its first knot.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inflation(pub Vec<Knot>);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Knot {
    pub log_variance: f64,
    pub factor: f64,
}

/// A row as predicted from outside a hole about it.
struct InHole {
    variance: f64,
    /// The size of its error, in deviations.
    score: f64,
}

impl Inflation {
    pub fn at(&self, variance: f64) -> f64 {
        let x = variance.ln();
        match self.0.split_at(self.0.partition_point(|knot| knot.log_variance <= x)) {
            ([.., a], [b, ..]) => {
                a.factor + (b.factor - a.factor) * (x - a.log_variance) / (b.log_variance - a.log_variance)
            }
            ([.., last], []) => last.factor,
            ([], _) => 1.0,
        }
    }

    /// The inflation with which bounds of `factor` deviations hold rows in holes. `left_out` are rows of `samples` that
    /// were left out alone, and `support` is that of a local fit.
    pub fn new(
        process: &Process,
        support: Indexed,
        samples: &Samples,
        left_out: &[LeftOut],
        factor: f64,
        level: f64,
    ) -> Result<Self> {
        if factor == 0.0 || left_out.is_empty() {
            return Ok(Self::default());
        }
        let mut variances = Vec::from_iter(left_out.iter().map(|row| {
            let noise = process.ridge * support.data.row_variance(samples, row.sample);
            ((row.deviation / process.amplitude).powi(2) - noise).max(f64::MIN_POSITIVE)
        }));
        let usual = *variances.select_nth_unstable_by(left_out.len() * 19 / 20, f64::total_cmp).1;
        let mut rows = in_holes(process, support, samples, left_out)?;
        rows.retain(|row| row.variance > usual && row.variance.is_finite());
        rows.sort_by(|a, b| a.variance.total_cmp(&b.variance));
        // Each knot rests on as many rows as a size of hole does, and on enough to check the level.
        let groups = rows.len() / ROWS_PER_HOLE.max(5 * rows_needed(level));
        let mut knots = Vec::from_iter((groups > 0).then_some(Knot { log_variance: usual.ln(), factor: 1.0 }));
        for group in (0..groups).map(|group| &rows[group * rows.len() / groups..(group + 1) * rows.len() / groups]) {
            let mut scores = Vec::from_iter(group.iter().map(|row| row.score));
            let needed = *scores.select_nth_unstable_by(rank(group.len(), level), f64::total_cmp).1 / factor;
            // Holes that were by chance easy must not make bounds narrower as the data get further away.
            let (variance, before) = (group[group.len() / 2].variance, knots[knots.len() - 1]);
            let width = before.factor * process.deviation(before.log_variance.exp(), 1.0);
            knots.push(Knot {
                log_variance: variance.ln(),
                factor: needed.max(width / process.deviation(variance, 1.0)),
            });
        }
        Ok(Self(knots))
    }
}

fn in_holes(process: &Process, support: Indexed, samples: &Samples, rows: &[LeftOut]) -> Result<Vec<InHole>> {
    let local = Local::new(process, support, Neighbourhood::Surrounding);
    let (Indexed { data, neighbourhoods, .. }, sites) = (local.support(), samples.sites());
    let longest = |sides: &[[f64; 2]]| neighbourhoods.lengths(sides).fold(0.0, f64::max);
    let nearest_pair = |row: &LeftOut| data.sites.select(neighbourhoods.tree.nearest(sites.get(row.sample), 2));
    let mut spacings = Vec::from_iter(rows.iter().take(99).map(|row| longest(&nearest_pair(row).extent())));
    spacings.sort_by(f64::total_cmp);
    let [least, most] =
        [2.5 * spacings[spacings.len() / 2], LARGEST_HOLE * longest(neighbourhoods.tree.sides(0)) / 2.0];
    let count = ROWS_PER_HOLE * if least < most { ((most / least).log2() as usize + 1).min(HOLES) } else { 0 };
    let near = Neighbourhood::Surrounding.size(sites.dimension());
    let found = parallel::map_indices(count, 64, |k| {
        let (sample, margin) =
            (rows[k % rows.len()].sample, least * (most / least).powf((k as f64 + 0.5) / count as f64));
        let point = Vec::from_iter(sites.get(sample).iter().map(|&x| [x; 2]));
        let hole = Hole { sides: &neighbourhoods.grown(&point, margin), margin };
        let members = neighbourhoods.beyond(&point, hole, near + neighbourhoods.distant().max(near));
        (!members.is_empty()).then(|| {
            let Marginal { mean, variance } = local.given(&members, sites.get(sample))?;
            let deviation = process.deviation(variance, data.row_variance(samples, sample));
            Ok(InHole { variance, score: (samples.values()[sample] - mean).abs() / deviation })
        })
    });
    found.into_iter().flatten().collect()
}
