//! Calibrated bounds as C: the value, give or take a multiple of a deviation that is no less than the model's.

use optrec_core::Result;
use optrec_core::data::{QUIETEST, Sites};
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::norms::root_mean_square;
use optrec_core::numeric::rounding::UNIT;
use optrec_core::numeric::simd::largest;
use optrec_core::spec::{Noise, Transform};
use optrec_gp::FEW_SITES;
use optrec_gp::dense::System;
use optrec_gp::pooled::Pooled;
use optrec_gp::process::{NEIGHBOURS, Process};

use super::function::{define, profile, undone};
use super::local::{Local, MOST_NEIGHBOURS, Reach};
use super::source::{Source, fragment, number};
use super::{Export, refusal};
use crate::model::Deviation;
use crate::validate::calibration::Calibration;
use crate::validate::distance::{ByDistance, MOST_LEAVES};
use crate::validate::heteroscedastic::Uneven;
use crate::validate::near::{Near, Region};

/// Derived from [`System::new`]: its jitter on a hundred sites at the second attempt, over the size of the matrix.
const PATCH_JITTER: f64 = 116.0 * 30.0 * UNIT;

impl Export<'_> {
    /// The statements that set `ends` for a measurement, about a centre.
    pub(super) fn calibrated(
        &self,
        source: &mut Source,
        deviation: &Deviation,
        calibration: &Calibration,
        centre: &str,
    ) -> Result<String> {
        let deviation = match deviation {
            Deviation::Process(process) => self.of_process(source, process)?,
            Deviation::Near(near) => self.of_near(source, near)?,
            Deviation::ByDistance(by) => self.by_distance(source, by)?,
        };
        let factor = number(calibration.factor.unwrap_or(f64::INFINITY) * (1.0 + 1e-6));
        let half = format!("{factor} * deviation + {}", number(calibration.slack));
        let (mut steps, link) =
            (format!("{deviation}\ndouble own_size = 0, centre = {centre}, middle = centre;\n"), calibration.link);
        if let Some(Uneven { sizes, range: [low, high], scale, lean, reach }) = calibration.uneven.as_deref() {
            let logarithm = sizes.as_ref().map_or(Ok("0".into()), |sizes| error_size(source, sizes))?;
            let [low, high, scale, lean, reach] = [*low, *high, *scale, *lean, *reach].map(number);
            steps += &format!(
                "double near = {scale} * exp(fmin(fmax({logarithm}, {low}), {high})) * fmin(deviation, {reach});\n\
                 deviation = hypot(near, sqrt(fmax(deviation - {reach}, 0)) * sqrt(deviation + {reach}));\n\
                 middle += {lean} * near;\n"
            );
        }
        if let Some(doubt) = &calibration.doubt {
            steps += &format!("deviation = hypot(deviation, {}(s, &own_size));\n", define(source, doubt)?);
        }
        if link.transform == Transform::None {
            return Ok(
                steps + &format!("*size += own_size;\nends[0] = middle - ({half}), ends[1] = middle + ({half});")
            );
        }
        let [low, high] = ['-', '+'].map(|sign| undone(&format!("middle {sign} half"), link.transform));
        Ok(steps
            + &format!(
                "double half = {half} + 8 * DBL_EPSILON * own_size;\nends[0] = fmin({low}, value), ends[1] = fmax({high}, value);"
            ))
    }

    /// The relative variance of a new measurement, where a column gave levels and one of this level has the variance 1.
    fn fresh_variance(&self, typical: Option<f64>) -> f64 {
        let (Some(column), Some(typical)) = (self.model.samples().levels(), typical.filter(|&level| level > 0.0))
        else {
            return 1.0;
        };
        let usual = if let Noise::Max(_) = self.model.settings().noise { largest } else { root_mean_square };
        (usual(&column.values) / typical).powi(2).max(QUIETEST)
    }

    fn of_process(&self, source: &mut Source, process: &Process) -> Result<String> {
        let (samples, data) = (self.model.samples(), Pooled::new(self.model.samples()));
        if !data.sites.are_points() {
            return Err(refusal("its bounds rest on means or slopes. Export it with no bounds"));
        }
        let variances = Vec::from_iter(data.pools.iter().map(|pool| pool.variance));
        let (reach, jitter) = match data.len() {
            ..=FEW_SITES => {
                let system = System::new(&process.kernel, &data.sites, |i| process.ridge * variances[i])?;
                (Reach::All(MOST_NEIGHBOURS), Some(system.jitter))
            }
            _ => (Reach::Anchored(NEIGHBOURS), None),
        };
        let noise = self.fresh_variance(samples.levels().map(|_| data.typical_level));
        self.of_variance(source, process, (&data.sites, &variances), reach, jitter, noise)
    }

    fn of_near(&self, source: &mut Source, Near { regions, cover: _ }: &Near) -> Result<String> {
        let [region @ Region { process, sites, variances, typical_level }] = &regions[..] else {
            return Err(refusal("its bounds are a blend of those of several fits. Export it with no bounds"));
        };
        let variances = if variances.is_empty() { vec![1.0; sites.len()] } else { variances.to_vec() };
        let (reach, noise) = (Reach::Nearest(region.neighbours()), self.fresh_variance(*typical_level));
        self.of_variance(source, process, (sites, &variances), reach, None, noise)
    }

    fn of_variance(
        &self,
        source: &mut Source,
        Process { kernel, ridge, amplitude, has_estimated_lengths, stretches }: &Process,
        (sites, variances): (&Sites, &[f64]),
        reach: Reach,
        jitter: Option<f64>,
        noise: f64,
    ) -> Result<String> {
        let size = kernel.largest(&sites.extent()) + ridge * largest(variances);
        let (jitter, is_blind) = (jitter.unwrap_or(PATCH_JITTER * size), *has_estimated_lengths);
        Local { kernel, sites, variances, reach, jitter, is_blind }.define(source, Some(&self.neighbours_macro()))?;
        source.include(&[fragment!("variance")]);
        let [ridge, amplitude, noise] = [*ridge, *amplitude, ridge * noise].map(number);
        let deviation = format!("double own = variance(s, {ridge}), deviation = {amplitude} * sqrt(own + {noise});");
        if stretches.is_empty() {
            return Ok(deviation);
        }
        // The variance here may be larger than the model's, so the stretch must never fall as it grows.
        let rising = stretches.iter().scan(1.0, |most: &mut f64, &[place, stretch]| {
            *most = most.max(stretch);
            Some([place, *most])
        });
        let pairs = source.doubles("stretches", &Vec::from_iter(rising.flatten()))?;
        source.include(&[fragment!("stretch")]);
        Ok(format!("{deviation}\ndeviation *= stretch(log(own), {}, {pairs});", stretches.len()))
    }

    fn by_distance(&self, source: &mut Source, by: &ByDistance) -> Result<String> {
        let (spread, ByDistance { floor, rate, reach }) = (by.prepare(self.model.samples()), by);
        let (tree, rates) = (&spread.ruler.tree, source.doubles("rates", &spread.ruler.rates)?);
        let mut leaves = Vec::from_iter((0..tree.nodes().len()).filter(|&node| tree.nodes()[node].second == 0));
        leaves.sort_by_key(|&leaf| tree.nodes()[leaf].points.start);
        let boxes = Vec::from_iter(leaves.iter().flat_map(|&leaf| tree.sides(leaf).as_flattened()).copied());
        let starts =
            Vec::from_iter(leaves.iter().map(|&leaf| tree.nodes()[leaf].points.start).chain([tree.sites().len()]));
        let (count, boxes) = (leaves.len(), source.doubles("boxes", &boxes)?);
        let (starts, sites) =
            (source.longs("starts", starts.into_iter())?, source.doubles("sites", tree.sites().coordinates())?);
        source.add(format_args!("enum {{ LEAVES = {MOST_LEAVES} }};"));
        source.include(&[fragment!("distance"), fragment!("keep"), fragment!("leaves")]);
        let floor = floor * self.fresh_variance(spread.typical_level).sqrt();
        let [floor, rate, reach, target] = [floor, *rate, *reach, spread.target].map(number);
        Ok(format!(
            "double distance = nearest_in_leaves(s, {rates}, {count}, {boxes}, {starts}, {sites});\n\
             double deviation = hypot(hypot({floor}, {rate} * distance), {target} * fmax(distance - {reach}, 0));"
        ))
    }
}

/// The expression of [`Uneven::logarithms`].
fn error_size(source: &mut Source, KernelSum { kernel, centres, weights, polynomial }: &KernelSum) -> Result<String> {
    let (rates, count) = (source.doubles("rates", &kernel.rates())?, weights.len());
    let (centres, weights) = (source.doubles("sites", centres.coordinates())?, source.doubles("weights", weights)?);
    profile(source, kernel);
    source.include(&[fragment!("uneven")]);
    Ok(format!("error_size(s, centre, {rates}, {count}, {centres}, {weights}, {})", number(polynomial.constant)))
}
