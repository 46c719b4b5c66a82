//! Calibrated bounds as C: the value, give or take a multiple of a deviation that is no less than the model's.

use optrec_core::Result;
use optrec_core::data::relative_variance;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::rounding::UNIT;
use optrec_core::numeric::simd::largest;
use optrec_core::spec::Transform;
use optrec_gp::Process;
use optrec_gp::dense::Dense;
use optrec_gp::local::Neighbourhood;

use super::function::{define, profile, undone};
use super::local::{Local, MOST_NEIGHBOURS, Reach};
use super::source::{Source, fragment, number};
use super::{Export, refusal};
use crate::validate::distance::{ByDistance, MOST_LEAVES};
use crate::validate::{Calibrated, Deviation, Heteroscedastic, KrigingDeviation};

/// Derived from `System::new`: its jitter on a hundred sites at the second attempt, over the size of the matrix.
const PATCH_JITTER: f64 = 116.0 * 30.0 * UNIT;

impl Export<'_> {
    /// The statements that set `ends` for a measurement, about a centre.
    pub(super) fn calibrated(
        &self,
        source: &mut Source,
        Calibrated { scale, conformal, link, .. }: &Calibrated,
        centre: &str,
    ) -> Result<String> {
        let deviation = match &scale.deviation {
            Deviation::Distance(by) => self.by_distance(source, by)?,
            deviation if let [kriging] = deviation.krigings() => self.by_kriging(source, kriging)?,
            _ => return Err(refusal("its bounds are a blend of those of several fits. Export it with no bounds")),
        };
        let factor = number(conformal.factor.unwrap_or(f64::INFINITY) * (1.0 + 1e-6));
        let half = format!("{factor} * deviation + {}", number(conformal.margin));
        let mut steps = format!("{deviation}\ndouble own_size = 0, centre = {centre}, middle = centre;\n");
        if let Some(Heteroscedastic { log_size, range: [low, high], scale, skew, reach }) = &scale.heteroscedastic {
            let logarithm = log_size.as_ref().map_or(Ok("0".into()), |sum| error_size(source, sum))?;
            let [low, high, scale, skew, reach] = [*low, *high, *scale, *skew, *reach].map(number);
            steps += &format!(
                "double near = {scale} * exp(fmin(fmax({logarithm}, {low}), {high})) * fmin(deviation, {reach});\n\
                 deviation = hypot(near, sqrt(fmax(deviation - {reach}, 0)) * sqrt(deviation + {reach}));\n\
                 middle += {skew} * near;\n"
            );
        }
        if let Some(imputation) = &scale.imputation {
            steps += &format!("deviation = hypot(deviation, {}(s, &own_size));\n", define(source, imputation)?);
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
        relative_variance(self.model.settings().noise.usual_level(self.model.samples()), typical)
    }

    fn by_kriging(&self, source: &mut Source, kriging: &KrigingDeviation) -> Result<String> {
        let (data, Process { kernel, ridge, amplitude }) = (kriging.data(self.model.samples()), &kriging.process);
        if !data.sites.are_points() {
            return Err(refusal("its bounds rest on means or slopes. Export it with no bounds"));
        }
        let (sites, variances) = (&data.sites, &Vec::from_iter((0..data.len()).map(|site| data.variance(site))));
        let (reach, jitter) = match kriging.neighbourhood(&data) {
            None => (Reach::All(MOST_NEIGHBOURS), Some(Dense::new(&kriging.process, &data)?.system.jitter)),
            Some(rule @ Neighbourhood::Nearest) => (Reach::Anchored(rule.size(sites.dimension())), None),
            Some(rule) => (Reach::Nearest(rule.size(sites.dimension())), None),
        };
        let (noise, knots) = (self.fresh_variance(data.typical_level), &kriging.inflation.0);
        let size = kernel.largest(&sites.extent()) + ridge * largest(variances);
        let (jitter, is_blind) = (jitter.unwrap_or(PATCH_JITTER * size), kriging.has_estimated_lengths);
        Local { kernel, sites, variances, reach, jitter, is_blind }.define(source, Some(&self.neighbours_macro()))?;
        source.include(&[fragment!("variance")]);
        let [ridge, amplitude, noise] = [*ridge, *amplitude, ridge * noise].map(number);
        let deviation = format!("double own = variance(s, {ridge}), deviation = {amplitude} * sqrt(own + {noise});");
        if knots.is_empty() {
            return Ok(deviation);
        }
        // The variance here may be larger than the model's, so the inflation must never fall as it grows.
        let rising = knots.iter().scan(1.0, |most: &mut f64, knot| {
            *most = most.max(knot.factor);
            Some([knot.log_variance, *most])
        });
        let pairs = source.doubles("stretches", &Vec::from_iter(rising.flatten()))?;
        source.include(&[fragment!("stretch")]);
        Ok(format!("{deviation}\ndeviation *= stretch(log(own), {}, {pairs});", knots.len()))
    }

    fn by_distance(&self, source: &mut Source, by: &ByDistance) -> Result<String> {
        let (distances, ByDistance { floor, rate, reach }) = (by.prepare(self.model.samples()), by);
        let (tree, rates) = (&distances.nearest.tree, source.doubles("rates", &distances.nearest.rates)?);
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
        let floor = floor * self.fresh_variance(distances.typical_level).sqrt();
        let [floor, rate, reach, target] = [floor, *rate, *reach, distances.target].map(number);
        Ok(format!(
            "double distance = nearest_in_leaves(s, {rates}, {count}, {boxes}, {starts}, {sites});\n\
             double deviation = hypot(hypot({floor}, {rate} * distance), {target} * fmax(distance - {reach}, 0));"
        ))
    }
}

/// The expression of [`Heteroscedastic::log_size`].
fn error_size(source: &mut Source, KernelSum { kernel, centres, weights, polynomial }: &KernelSum) -> Result<String> {
    let (rates, count) = (source.doubles("rates", &kernel.rates())?, weights.len());
    let (centres, weights) = (source.doubles("sites", centres.coordinates())?, source.doubles("weights", weights)?);
    profile(source, kernel);
    source.include(&[fragment!("uneven")]);
    Ok(format!("error_size(s, centre, {rates}, {count}, {centres}, {weights}, {})", number(polynomial.constant)))
}
