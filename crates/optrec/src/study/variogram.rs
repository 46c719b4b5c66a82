//! The semivariogram of the data, by Matheron's estimator, beside what the model's processes give for the same pairs.

use std::fmt;
use std::ops::Range;

use optrec_core::data::{Input, Sites};
use optrec_core::numeric::search::bisect;
use optrec_core::numeric::{parallel, random};
use optrec_core::spec::{Class, Transform};
use optrec_core::text::{Digits, listed};
use optrec_core::{Error, Result};
use optrec_gp::{Pooled, Process};
use serde::Serialize;

use super::table;
use crate::grid::{Slice, plane_of};
use crate::model::Model;
use crate::zones::KILOMETRES;
use optrec_core::numeric::simd::add_scaled;

/// The most rows whose pairs are taken, the bins of distance, and the share of the data's diagonal that those span.
const MOST_ROWS: usize = 3000;
const BINS: usize = 15;
const CUTOFF: f64 = 1.0 / 3.0;
/// Degrees clockwise from the north. Each takes the pairs that lie nearer to it than to the others.
const AZIMUTHS: [f64; 4] = [0.0, 45.0, 90.0, 135.0];
/// The practical range is where the process reaches this share of its sill.
const REACHED: f64 = 0.95;

/// Half the mean squared difference of two rows, by their distance.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Variogram {
    /// The name of the target.
    pub target: String,
    /// The scale that it is taken on, which is the fit's.
    pub transform: Transform,
    /// The inputs that distances are measured in.
    pub axes: Vec<String>,
    /// Whether those are a place on the globe, so that distances are kilometres.
    pub is_in_kilometres: bool,
    /// Whether the effect of other inputs was first taken out of the data.
    pub is_adjusted: bool,
    /// The model's semivariance at no distance: the variance of the noise.
    pub nugget: f64,
    /// That at great distances, with the nugget. A thin plate has none.
    pub sill: Option<f64>,
    /// The distance at which it has risen 95% of the way, as a geometric mean over the directions.
    pub range: Option<f64>,
    /// All pairs, and then on a map those of each direction.
    pub directions: Vec<Direction>,
}

/// The pairs of one direction, in bins of distance.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Direction {
    /// Degrees clockwise from the north; none for all directions.
    pub azimuth: Option<f64>,
    /// The model's range along it.
    pub range: Option<f64>,
    /// The mean distance in each bin that has pairs.
    pub distance: Vec<f64>,
    /// Their number.
    pub pairs: Vec<usize>,
    /// Their semivariance.
    pub semivariance: Vec<f64>,
    /// What the model expects of that.
    pub model: Vec<f64>,
}

/// Sums over pairs: of 1, the distance, the semivariance, and the model's.
type Bins = [[[f64; 4]; BINS]; 1 + AZIMUTHS.len()];

/// The model's processes, each with its weight.
struct Processes(Vec<(f64, Process)>);

impl Processes {
    /// The semivariances of their function between a site and some others.
    fn semivariances(&self, sites: &Sites) -> impl Fn(&[f64]) -> Vec<f64> + Sync {
        let (translates, count) = (Vec::from_iter(self.0.iter().map(|own| own.1.kernel.at(sites))), sites.len());
        move |site| {
            let (mut sums, mut values) = (vec![0.0; count], vec![0.0; count]);
            for ((weight, Process { kernel, amplitude, .. }), translates) in self.0.iter().zip(&translates) {
                translates.values(site, 0, &mut values);
                sums.iter_mut()
                    .zip(&values)
                    .for_each(|(sum, own)| *sum += weight * amplitude * amplitude * (kernel.diagonal() - own));
            }
            sums
        }
    }
}

impl Model {
    /// The variogram over a place on the globe, or else over the first two inputs that are numbers, or along the first input.
    ///
    /// # Errors
    /// If the model is no stationary process of the target's own values.
    pub fn variogram(&self) -> Result<Variogram> {
        let (samples, (processes, transform)) = (self.samples(), self.processes()?);
        let (schema, seed) = (samples.schema(), self.settings().seed);
        let (axes, names, is_in_kilometres) = self.map_axes()?;
        let unit = if is_in_kilometres { KILOMETRES } else { 1.0 };
        let rows = random::shuffled(samples.len(), seed, "variogram")
            .into_iter()
            .filter(|&row| samples.reach(row) == 0.0)
            .take(MOST_ROWS);
        let some = samples.part(rows.collect());
        let (sites, pooled, typical) = (some.sites(), Pooled::new(samples), schema.site(Slice::typical(self).values()));
        // Each row is moved to the typical value of any other input, by what the fit gives that.
        let held = sites
            .iter()
            .flat_map(|site| (0..site.len()).map(|axis| if axes.contains(&axis) { site[axis] } else { typical[axis] }));
        let (coded, mut values) = (
            self.coded(&Sites::from_flat(typical.len(), held.collect())),
            Vec::from_iter(some.values().iter().map(|&own| transform.apply(own))),
        );
        let is_adjusted = axes.len() < typical.len();
        for (sign, sites) in [(1.0, &coded), (-1.0, &self.coded(sites))].into_iter().filter(|_| is_adjusted) {
            add_scaled(&mut values, sign, &self.fitted().predictor.values_and_centres(sites).1);
        }
        let (extent, expected) = (sites.extent(), processes.semivariances(&coded));
        let cutoff = CUTOFF * axes.iter().fold(0.0, |sum, &axis| f64::hypot(sum, extent[axis][1] - extent[axis][0]));
        let nugget: f64 = processes.0.iter().map(|(weight, own)| weight * own.noise().powi(2)).sum();
        let parts = parallel::map(parallel::ranges(some.len(), 256), |rows| {
            let mut bins = Bins::default();
            for i in rows {
                let (site, expected) = (sites.get(i), expected(coded.get(i)));
                for (j, other) in sites.iter().enumerate().take(i) {
                    let offset = |place: usize| axes.get(place).map_or(0.0, |&axis| other[axis] - site[axis]);
                    let distance = (0..3).map(|place| offset(place).powi(2)).sum::<f64>().sqrt();
                    if distance < cutoff {
                        let (a, b) = (values[i], values[j]);
                        let noise = nugget * pooled.row_variance(&some, i).midpoint(pooled.row_variance(&some, j));
                        let direction =
                            (offset(0).atan2(offset(1)).to_degrees() / 45.0).round().rem_euclid(4.0) as usize;
                        for own in [0, 1 + direction] {
                            let sums = &mut bins[own][((distance / cutoff * BINS as f64) as usize).min(BINS - 1)];
                            sums.iter_mut()
                                .zip([1.0, unit * distance, (a - b).powi(2) / 2.0, noise + expected[j]])
                                .for_each(|(sum, own)| *sum += own);
                        }
                    }
                }
            }
            bins
        });

        let from_typical = |azimuth: f64, distance: f64| {
            let (mut moved, (east, north)) =
                (typical.clone(), if axes.len() > 1 { azimuth.to_radians().sin_cos() } else { (1.0, 0.0) });
            axes.iter().zip([east, north]).for_each(|(&axis, share)| moved[axis] += share * distance);
            let both = self.coded(&Sites::from_flat(typical.len(), [&typical[..], &moved].concat()));
            processes.semivariances(&both)(both.get(0))[1]
        };
        let far = cutoff.max(1e-100).ln() + 20.0;
        let partial = processes.0[0].1.kernel.radial().is_bounded().then(|| from_typical(30.0, far.exp()));
        let range = |azimuth: f64| {
            let is_reached = |x: f64| from_typical(azimuth, x.exp()) >= REACHED * partial.unwrap_or(0.0);
            partial.filter(|&own| own > 0.0).map(|_| unit * bisect(is_reached, [far - 40.0, far]).exp())
        };
        let ranges = AZIMUTHS.map(range);
        let range =
            ranges.iter().map(|own| own.map(f64::ln)).sum::<Option<f64>>().map(|sum| (sum / ranges.len() as f64).exp());
        let direction = |place: usize| {
            let sums =
                (0..BINS).map(|bin| [0, 1, 2, 3].map(|k| parts.iter().map(|part| part[place][bin][k]).sum::<f64>()));
            let sums = Vec::from_iter(sums.filter(|own| own[0] > 0.0));
            let [distance, semivariance, model] = [1, 2, 3].map(|k| sums.iter().map(|own| own[k] / own[0]).collect());
            let (azimuth, range) = place.checked_sub(1).map_or((None, range), |own| (Some(AZIMUTHS[own]), ranges[own]));
            Direction {
                azimuth,
                range,
                distance,
                pairs: sums.iter().map(|own| own[0] as usize).collect(),
                semivariance,
                model,
            }
        };
        let directions = (0..if axes.len() > 1 { 1 + AZIMUTHS.len() } else { 1 }).map(direction).collect();
        let (target, sill) = (samples.target().into(), partial.map(|own| nugget + own));
        Ok(Variogram { target, transform, axes: names, is_in_kilometres, is_adjusted, nugget, sill, range, directions })
    }

    fn processes(&self) -> Result<(Processes, Transform)> {
        let is_plain = self.samples().sites().are_points() && self.counts().is_none();
        let own = self.calibrated().filter(|own| is_plain && own.scale.deviation.combined().is_none());
        let Some((process, transform)) = own.and_then(|own| Some((own.scale.deviation.process()?, own.link.transform)))
        else {
            return Err(Error::Shape(
                "a variogram is that of a process that was fitted to the target's own values: it takes no radius, no class but auto, \
                 matern and thin-plate, and no counts, means, slopes or other targets".into(),
            ));
        };
        let of_member =
            |member| Process::of_member(member, self.coded_samples().sites(), &self.settings().noise, false);
        Ok((
            Processes(match &self.fitted().class {
                Class::Mix(mix) => mix.shares().into_iter().zip(mix.members.iter().map(of_member)).collect(),
                _ => vec![(1.0, process.clone())],
            }),
            transform,
        ))
    }

    /// The coordinates that distances are taken in, east and north first; their columns; and whether they are on the globe.
    fn map_axes(&self) -> Result<(Vec<usize>, Vec<String>, bool)> {
        let schema = self.samples().schema();
        let is_line = |input: &Input| matches!(input, Input::Number { .. } | Input::Date { .. } | Input::Clock { .. });
        let columns = plane_of(schema, &[])
            .map(Vec::from)
            .or_else(|| schema.column_inputs().position(is_line).map(|own| vec![own]));
        let columns =
            columns.ok_or_else(|| Error::Shape("a variogram needs an input along which rows lie apart".into()))?;
        let names = Vec::from_iter(columns.iter().map(|&column| schema.columns().swap_remove(column)));
        let own: Vec<(&Input, Range<usize>)> =
            schema.axes().filter(|(input, _)| names.contains(&input.columns()[0])).collect();
        Ok((own.iter().flat_map(|own| own.1.clone()).collect(), names, matches!(own[0].0, Input::Place { .. })))
    }
}

impl Variogram {
    /// Its nugget, sill and range in a sentence.
    pub fn in_words(&self) -> String {
        let (nugget, unit) = (Digits::near(self.nugget), if self.is_in_kilometres { " km" } else { "" });
        let Some((sill, range)) = self.sill.zip(self.range) else {
            return format!("The model has a nugget of {nugget}, and no sill or range.");
        };
        let each =
            self.directions.iter().filter_map(|own| Some(format!("{} at {}°", Digits::near(own.range?), own.azimuth?)));
        let each = Some(Vec::from_iter(each))
            .filter(|own| !own.is_empty())
            .map(|own| format!(" ({}, clockwise from the north)", listed(&own)));
        let furthest = self.directions[0].distance.last().map_or(0.0, |own| own / CUTOFF);
        let beyond = if range > furthest { " That is wider than the data, so they do not show the sill." } else { "" };
        let adjusted = if self.is_adjusted {
            " The other inputs are held at typical values, and the data are adjusted to those."
        } else {
            ""
        };
        let (sill, range) = (Digits::near(sill), Digits::near(range));
        format!(
            "The model has a nugget of {nugget}, a sill of {sill} with that, and a practical range of {range}{unit}{}.{beyond}{adjusted}",
            each.unwrap_or_default()
        )
    }

    /// What its semivariances are of.
    pub fn subject(&self) -> String {
        if self.transform == Transform::None {
            self.target.clone()
        } else {
            format!("{}({})", self.transform, self.target)
        }
    }
}

impl fmt::Display for Variogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "The semivariance of {} by distance in {}.", self.subject(), listed(&self.axes))?;
        let mut rows = vec![["azimuth", "distance", "pairs", "data", "model"].map(String::from).to_vec()];
        for Direction { azimuth, distance, pairs, semivariance, model, .. } in &self.directions {
            rows.extend((0..pairs.len()).map(|bin| {
                let [distance, data, model] =
                    [distance, semivariance, model].map(|own| Digits::near(own[bin]).to_string());
                vec![azimuth.map_or("all".into(), |own| own.to_string()), distance, pairs[bin].to_string(), data, model]
            }));
        }
        table(f, &rows)?;
        writeln!(f, "{}", self.in_words())
    }
}
