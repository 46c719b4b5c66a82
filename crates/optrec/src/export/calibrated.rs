//! Calibrated bounds as C: the value, give or take a multiple of a deviation that is no less than the model's.

use optrec_core::Result;
use optrec_core::data::relative_variance;
use optrec_core::function::Function;
use optrec_core::function::formula::Reversion;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::rounding::UNIT;
use optrec_core::numeric::simd::largest;
use optrec_gp::Process;
use optrec_gp::dense::Dense;
use optrec_gp::local::Neighbourhood;

use super::function::{define, profile};
use super::linked::{clamped, reverted, undone};
use super::local::{Local, MOST_NEIGHBOURS, Reach};
use super::source::{Source, fragment, number};
use super::{Export, refusal};
use crate::validate::distance::{ByDistance, MOST_LEAVES};
use crate::validate::{Calibrated, Deviation, Excess, Extrapolation, Heteroscedastic, KrigingDeviation, Seen, Term};

/// Derived from `System::new`: its jitter on a hundred sites at the second attempt, over the size of the matrix.
const PATCH_JITTER: f64 = 116.0 * 30.0 * UNIT;

impl Export<'_> {
    /// The statements that set `ends` for a measurement, about a centre.
    pub(super) fn calibrated(
        &self,
        source: &mut Source,
        Calibrated { scale, conformal, link, counts, .. }: &Calibrated,
        fit: &Function,
        centre: &str,
    ) -> Result<String> {
        let deviation = match &scale.deviation {
            Deviation::Distance(by) => self.by_distance(source, by)?,
            deviation if let ([kriging], None) = (deviation.krigings(), deviation.combined()) => {
                self.by_kriging(source, kriging)?
            }
            _ => return Err(refusal("its bounds are a blend of those of several fits. Export it with no bounds")),
        };
        let factor = number(conformal.factor.unwrap_or(f64::INFINITY) * (1.0 + 1e-6));
        let half = format!("{factor} * deviation + {}", number(conformal.margin));
        let mut steps = format!("{deviation}\ndouble own_size = 0, centre = {centre}, middle = centre;\n");
        if let Some(extrapolation) = &scale.extrapolation {
            steps += &lack(source, extrapolation)?;
        }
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
        if scale.extrapolation.is_some() {
            steps += "deviation = hypot(deviation, lack);\n";
        }
        if let Some(spikes) = &scale.spikes {
            let (spikes, share) = (define(source, spikes)?, number(conformal.per_width()));
            steps += &format!("deviation += {share} * fabs({spikes}(s, &own_size));\n");
        }
        if link.is_identity() {
            return Ok(
                steps + &format!("*size += own_size;\nends[0] = middle - ({half}), ends[1] = middle + ({half});")
            );
        }
        let reversion = fit.linked().and_then(|linked| linked.reversion.as_ref());
        let mut end = |side: usize| {
            // The bounds of counts are those of their rate, which lies between its latent value and that with all the lift.
            let lift = counts
                .filter(|_| side == 1)
                .map_or(String::new(), |_| format!(" + {}", number(link.lifts[0].max(0.0))));
            let mut near = clamped(&undone(&format!("middle {} half{lift}", ['-', '+'][side]), link.transform), *link);
            if let Some(Reversion { mean, ends, .. }) = reversion.filter(|_| side == 1) {
                near = format!("fmin({near}, {} * fmax(value / {}, 1))", number(ends[1] * (1.0 + 1e-6)), number(*mean));
            }
            reverted(source, reversion, Reversion::OF_BOUNDS, near, |own| own.ends[side])
        };
        let (low, high) = (end(0)?, end(1)?);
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
        let (data, Process { kernel, ridge, amplitude }) = (kriging.data(self.model.coded_samples()), &kriging.process);
        if !data.sites.are_points() {
            return Err(refusal("its bounds rest on means or slopes. Export it with no bounds"));
        }
        let (sites, variances) = (&data.sites, &Vec::from_iter((0..data.len()).map(|site| data.variance(site))));
        let (reach, jitter) = match kriging.neighbourhood(&data) {
            None => (Reach::All(MOST_NEIGHBOURS), Some(Dense::new(&kriging.process, &data)?.system.jitter)),
            Some(rule @ Neighbourhood::Nearest) => (Reach::Anchored(rule.size(sites.dimension())), None),
            Some(rule) => (Reach::Nearest(rule.size(sites.dimension())), None),
        };
        let (noise, knots) =
            (self.model.counts().map_or(self.fresh_variance(data.typical_level), |_| 0.0), &kriging.inflation.0);
        let size = kernel.largest(&sites.extent()) + ridge * largest(variances);
        let (jitter, is_blind) = (jitter.unwrap_or(PATCH_JITTER * size), kriging.is_blind);
        Local { kernel, sites, variances, reach, jitter, is_blind }.define_variance(
            source,
            *ridge,
            &self.neighbours_macro(),
        )?;
        let [ridge, amplitude, noise] = [*ridge, *amplitude, ridge * noise].map(number);
        let mut excess = String::new();
        for Excess { floor, hidden } in kriging.excess.iter() {
            let terms = hidden
                .iter()
                .enumerate()
                .filter(|own| *own.1 != 0.0)
                .map(|(axis, own)| format!(" + {} * s[{axis}]", number(*own)));
            excess = format!(" + {}{}", number(*floor), String::from_iter(terms));
        }
        let deviation =
            format!("double own = variance(s, {ridge}), deviation = {amplitude} * sqrt(own + {noise}{excess});");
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

/// The statements that set `lack` to what an extrapolation adds to `deviation`. Their sum in quadrature never falls as that grows.
fn lack(source: &mut Source, Extrapolation { usual, least, terms }: &Extrapolation) -> Result<String> {
    let mut steps = String::from("double lack = 0;\n");
    for Term { axes, rates, seen, size, power, cap, checked: _ } in terms.iter().filter(|term| term.size > 0.0) {
        let distance = match seen {
            &Seen::Range([low, high]) => {
                let ([low, high, rate], axis) = ([low, high, rates[0]].map(number), axes[0]);
                format!("fmax(fmax({low} - s[{axis}], s[{axis}] - ({high})), 0) * {rate}")
            }
            Seen::Points(points) => {
                let (width, count) = (axes.len(), points.len());
                let (axes, rates) = (source.longs("axes", axes.iter().copied())?, source.doubles("rates", rates)?);
                let points = source.doubles("points", points.coordinates())?;
                source.include(&[fragment!("projected")]);
                format!("projected(s, {width}, {axes}, {rates}, {count}, {points})")
            }
        };
        let [size, power, cap] = [*size, *power, *cap].map(number);
        steps += &format!("lack = hypot(lack, {size} * pow(fmin({distance}, {cap}), {power}));\n");
    }
    let [usual, least] = [*usual, *least].map(number);
    Ok(steps
        + &format!(
            "double claimed = sqrt(fmax(deviation - {usual}, 0)) * sqrt(deviation + {usual});\n\
             lack = fmax(lack, {least} * claimed);\n\
             lack = claimed < lack ? sqrt(lack - claimed) * sqrt(lack + claimed) : 0;\n"
        ))
}
