//! Proved bounds as C.
//!
//! With bounded noise, each of these is a proof in its own right: a cone about a row, weights on nearby rows that C
//! verifies as the model does, or a table of what holds throughout cells. The model's solver chooses among the same
//! proofs and better ones, so its bounds lie within these, once they are widened for its tolerance.
//!
//! Intervals for Gaussian noise have random centres, and do not nest. C either finds the model's own, or gives one that
//! holds every interval that is no longer than its own.

use optrec_core::Result;
use optrec_core::data::{Array, Domain};
use optrec_core::function::Function;
use optrec_core::function::envelope::{Envelope, Modulus, Side};
use optrec_core::function::formula::{Directed, Formula};
use optrec_core::kernel::Kernel;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::quantile::two_sided_normal;
use optrec_core::numeric::rounding::sum_of_sizes;
use optrec_core::numeric::simd::dot;
use optrec_gp::MOST_SITES;
use optrec_gp::dense::{System, centred};
use optrec_prove::ball::Ball;
use optrec_prove::evidence::{Evidence, Law};
use optrec_prove::kernel::local::ACTIVE_SET_NEIGHBOURS;
use optrec_prove::kernel::power::PowerFunction;
use optrec_prove::lipschitz::{LipschitzBall, floors_and_ceilings};
use optrec_prove::shape::ConeProver;

use super::function::{capped, cones, define, when_outside};
use super::local::{Local, MOST_NEIGHBOURS, Reach};
use super::source::{Source, fragment, number};
use super::{Export, refusal, table, taylor};

/// The share of their width that is added to either end of bounds that the model finds with a solver. It trades width for
/// room for that solver's tolerance.
const TOLERANCE: f64 = 0.01;
/// With up to this many rows, C solves a kernel's system on all of them, and so finds the model's own interval. More
/// would take too much stack.
const MOST_SOLVED_WHOLE: usize = 200;
/// Measured: noise whose own ridge is under this many times the jitter is lost in rounding, and the model's solver is then
/// no longer near the best.
const LEAST_RIDGE: f64 = 100.0;
/// Derived: errors that are bounded together lie within √2 of that bound of any fit that the model centres them on.
const RECENTRING_FACTOR: f64 = 1.5;

impl Export<'_> {
    /// The statements that narrow `ends` from the whole line.
    pub(super) fn proved(&self, source: &mut Source, ball: &Ball, radius: f64) -> Result<String> {
        let evidence = Evidence::new(self.model.samples(), &self.model.settings().noise)?;
        let is_gaussian = evidence.law == Law::Gaussian;
        let table = |source: &mut Source| {
            let reason = "its bounds need a table, which takes a box of up to three inputs. Export it with no bounds";
            table::define(source, self.model, self.monitor)?.ok_or_else(|| refusal(reason))
        };
        let parts = match ball {
            Ball::Shaped { ball, class: _, constraints: _ } if matches!(**ball, Ball::Taylor(_)) => {
                return self.proved(source, ball, radius);
            }
            Ball::Taylor(ball) if !is_gaussian => {
                let outside = when_outside(source, &ball.domain, "return;")?;
                let midway = ball.midway(&evidence, radius, self.model.settings().level);
                vec![format!(
                    "{outside}double unused = 0;\n{};",
                    taylor::call(source, &midway, "ends")?.replace("size,", "&unused,")
                )]
            }
            Ball::Taylor(_) => return Err(no_interval()),
            _ if is_gaussian && !evidence.sites.are_points() => return Err(no_interval()),
            _ if !evidence.sites.are_points() => vec![table(source)?],
            // A shape only narrows the bounds of its class.
            Ball::Shaped { ball, class: _, constraints: _ } => return self.proved(source, ball, radius),
            _ if is_gaussian && !ball.is_for_values() => return Err(no_interval()),
            Ball::Cones { modulus, constraints, domain } => {
                let prover = ConeProver::new(evidence.clone(), modulus, radius, constraints, domain);
                return directed_envelopes(source, &prover, &evidence, domain);
            }
            Ball::Relaxed(_) | Ball::Union(..) => vec![table(source)?],
            Ball::Unbounded => return Err(refusal("it has no bounds. Fit it again")),
            Ball::Set { .. } | Ball::Own(..) => return Err(refusal("its class is a table or Rust code")),
            Ball::Lipschitz(ball) if evidence.law == Law::Each => {
                return Ok(self.outside(source, ball)? + &envelopes(source, &ball.midway(&evidence, radius))?);
            }
            Ball::Lipschitz(ball) if is_gaussian => {
                vec![self.outside(source, ball)? + &self.averages(source, ball, &evidence, radius)?]
            }
            Ball::Kernel(ball) => {
                let is_local = ball.aggregate.is_some();
                let all = if is_gaussian && evidence.len() <= MOST_SOLVED_WHOLE {
                    MOST_SOLVED_WHOLE
                } else {
                    MOST_NEIGHBOURS
                };
                let reach = if is_local { Reach::Anchored(ACTIVE_SET_NEIGHBOURS) } else { Reach::All(all) };
                vec![self.by_weights(source, &ball.kernel, &evidence, radius, reach)?]
            }
            _ if is_gaussian => return Err(no_interval()),
            Ball::Local(ball) => {
                let reach = Reach::Anchored(ball.neighbours.min(MOST_NEIGHBOURS));
                vec![self.by_weights(source, &ball.kernel, &evidence, radius, reach)?]
            }
            Ball::Lipschitz(ball) => {
                let cone = self.outside(source, ball)? + &nearest_row(source, &evidence, radius, &ball.modulus)?;
                [cone].into_iter().chain(table::define(source, self.model, self.monitor)?).collect()
            }
            // Every hinge has a slope of 1.
            Ball::Variation(_) => {
                let cone = nearest_row(source, &evidence, radius, &Modulus::power(1.0))?;
                [cone].into_iter().chain(table::define(source, self.model, self.monitor)?).collect()
            }
            Ball::Domain(_) => vec![table(source)?],
        };
        let slack =
            format!("double slack = {TOLERANCE} * fabs(ends[1] - ends[0]);\nends[0] -= slack, ends[1] += slack;");
        Ok(format!("{}\n{slack}", parts.join("\n")))
    }

    /// Leaves the bounds infinite outside the ball's box, if it has one.
    fn outside(&self, source: &mut Source, ball: &LipschitzBall) -> Result<String> {
        ball.domain.as_ref().map_or(Ok(String::new()), |domain| when_outside(source, domain, "return;"))
    }

    /// The model averages rows with weights that are not negative, at a cost Σ aᵢ·R·dᵢ^α that is under its half-width h.
    /// So its centre is under h + max(wᵢ − R·dᵢ^α). And h is no more than that of the nearest row alone.
    fn averages(&self, source: &mut Source, ball: &LipschitzBall, evidence: &Evidence, radius: f64) -> Result<String> {
        let quantile = two_sided_normal(self.model.settings().level);
        let noise = [-quantile, quantile].map(|times| evidence.levels.iter().map(|level| times * level).collect());
        let mut of = |ends: [Array; 2]| {
            cones(source, &Envelope::new(evidence.sites.clone(), ends, radius, ball.modulus.clone()))
        };
        let (alone, all) = (of(noise)?, of([evidence.values.clone(), evidence.values.clone()])?);
        source.include(&[fragment!("cones"), fragment!("nearest_cone")]);
        Ok(format!(
            "double alone[2], tips[2];\nnearest_cone(s, alone, {alone});\ncones(s, tips, {all});\n\
             ends[0] = fmin(tips[1] - 2 * alone[1], value), ends[1] = fmax(tips[0] + 2 * alone[1], value);"
        ))
    }

    /// The statements that bound a kernel's ball by weights on the rows within reach.
    fn by_weights(
        &self,
        source: &mut Source,
        kernel: &Kernel,
        evidence: &Evidence,
        radius: f64,
        reach: Reach,
    ) -> Result<String> {
        let (power, sites, variances) =
            (PowerFunction::new(kernel, &evidence.sites), &evidence.sites, &evidence.relative_variances());
        let (radius, padding) = ((radius * kernel.norm_factor()).next_up(), power.padding(evidence.len()));
        let (jitter, noise) = (2.0 * padding * power.scale(), evidence.typical_level());
        let is_noise_lost = (noise / radius).powi(2) < LEAST_RIDGE * jitter;
        let is_whole = !is_noise_lost && matches!(reach, Reach::All(count) if count >= evidence.len());
        let widened = match reach {
            _ if !is_noise_lost || evidence.law == Law::Gaussian || evidence.len() > MOST_SITES => radius,
            Reach::Anchored(_) if evidence.is_exact() => radius,
            _ => widened_radius(&power, evidence, radius, jitter)?,
        };
        if !evidence.is_exact() && widened > radius * (1.0 + 1e-4) {
            return Err(refusal(
                "its noise is so small, for so smooth a kernel, that rounding sets its bounds. Fit it with the noise none \
                 or a larger one, or export it with no bounds",
            ));
        }
        let lower = (evidence.law != Law::Gaussian).then(|| self.neighbours_macro());
        Local { kernel, sites, variances, reach, jitter, is_blind: false }.define(source, lower.as_deref())?;
        source.named(&[("values", &evidence.values), ("levels", &evidence.levels)])?;
        source.constants(&[
            ("RADIUS", widened),
            // Where rounding sets the width, fewer weights may be smaller ones, and so be charged less than the model's.
            ("PADDING", padding * if evidence.law == Law::Gaussian { 2.0 } else { 16.0 }),
            // A weight of 1 on one site misses the constant by 1, and so costs at least the leverage to repair.
            ("LEVERAGE", power.size_of(&sites.select([0]), &[1.0]).repair),
            ("LARGEST_VALUE", evidence.largest_value),
            ("LARGEST_LEVEL", evidence.largest_level),
        ]);
        source.include(&[fragment!("verify")]);
        let length = match evidence.law {
            Law::Each => 0.0,
            Law::Together(length) => length,
            Law::Gaussian => {
                source.include(&[fragment!("confident")]);
                let (natural, scale) = (2.0 * (noise / radius).ln(), power.scale().ln());
                let low = number((natural - 16.0).clamp(jitter.ln() - 12.0, scale));
                let (high, level) = (number((natural + 16.0).clamp(scale, scale + 16.2)), self.model.settings().level);
                let around = self.about_centre(evidence, radius, is_whole)?;
                return Ok(format!(
                    "double centre = value, half = shortest(s, {low}, {high}, {level}, &centre);\n{around}"
                ));
            }
        };
        source.constants(&[("TYPICAL_LEVEL", noise)]);
        source.include(&[fragment!("bounded")]);
        Ok(format!("by_weights(s, ends, {}, {});", number(length), if evidence.is_exact() { 1 } else { 3 }))
    }

    /// The statements that set `ends` from a `centre` and a `half`. Only on the whole data are those the model's own.
    fn about_centre(&self, evidence: &Evidence, radius: f64, is_whole: bool) -> Result<String> {
        if is_whole {
            return Ok("ends[0] = fmin(centre - half, value), ends[1] = fmax(centre + half, value);".into());
        }
        let drift = number(self.drift(evidence, radius)?);
        Ok(format!("half *= {drift};\nends[0] = value - half, ends[1] = value + half;"))
    }

    /// How many of its half-widths h an interval can reach from the fit. If that has the norm N, and its errors over their
    /// levels the length ρ, the interval's centre lies within N·P + ρ·spread of it, where R·P ≤ h and z·spread ≤ h.
    fn drift(&self, evidence: &Evidence, radius: f64) -> Result<f64> {
        let Function::Kernel(fit) = &self.model.fitted().predictor else { return Err(no_interval()) };
        let errors = evidence.errors_of(&fit.values(&evidence.sites));
        let noisy = errors.iter().zip(evidence.levels.iter()).filter(|(_, level)| **level > 0.0);
        let length = norm(noisy.map(|(error, level)| error / level), 2.0);
        Ok(1.0 + fit.norm_and_rounding().norm / radius + length / two_sided_normal(self.model.settings().level))
    }
}

/// A radius whose bounds hold the model's, for data that are exact or nearly so.
///
/// The data spend N² of R², and leave S. But the model proves that through coefficients whose norm it can only bound by
/// ν, so its half-width is (R·√(S + ν²) − N²)/√S times the miss, and not √S times. Fewer sites can lose less to rounding.
fn widened_radius(power: &PowerFunction, evidence: &Evidence, radius: f64, jitter: f64) -> Result<f64> {
    let coefficients = System::new(&power.kernel, &evidence.sites, |_| jitter)?.coefficients(&evidence.values);
    let spent = dot(&coefficients, &centred(power.kernel.trend, &evidence.values).1).max(0.0);
    let spare = (radius * radius - spent).max(1e-13 * radius * radius).sqrt();
    // A query's sums are not compensated, so they are padded for every row.
    let padding = power.jitter(evidence.len()).sqrt() * sum_of_sizes(&coefficients);
    let norm = power.size_of(&evidence.sites, &coefficients).norm.hypot(padding);
    let left = (radius * spare.hypot(norm) - spent) / spare;
    Ok(left.hypot(spent.sqrt()).max(radius))
}

fn no_interval() -> optrec_core::Error {
    refusal(
        "with Gaussian noise, this class centres each interval on weights that a solver finds for that site, and no \
         short formula is known to hold them all. Fit it with rms or max noise, or export it with no bounds",
    )
}

/// The exact bounds of a Hölder ball.
fn envelopes(source: &mut Source, envelope: &Envelope) -> Result<String> {
    let cones = cones(source, envelope)?;
    source.include(&[fragment!("cones")]);
    let [low, high] = ["ends[0] - slack", "ends[1] + slack"].map(|end| capped(end, envelope.cap));
    Ok(format!("double slack = 32 * DBL_EPSILON * cones(s, ends, {cones});\nends[0] = {low}, ends[1] = {high};"))
}

/// The same with a shape in the domain, which the model widens for rounding by a share of the size of the data.
fn directed_envelopes(
    source: &mut Source,
    prover: &ConeProver,
    evidence: &Evidence,
    domain: &Domain,
) -> Result<String> {
    let slack = number(4e-12 * (evidence.largest_value + evidence.largest_level));
    let mut between = |cones: &Directed| -> Result<String> {
        let mut envelope =
            |side: Side| define(source, &Formula::Directed(Directed { side, ..cones.clone() }).on(domain));
        let (low, high) = (envelope(Side::Low)?, envelope(Side::High)?);
        Ok(format!("ends[0] = {low}(s, size) - {slack}, ends[1] = {high}(s, size) + {slack};"))
    };
    let (inside, outside) = (between(&prover.cones)?, between(&prover.free)?);
    Ok(when_outside(source, domain, &format!("{{\n        {outside}\n        return;\n    }}"))? + &inside)
}

/// The bounds that the nearest row gives alone, which may hold all of the noise.
fn nearest_row(source: &mut Source, evidence: &Evidence, radius: f64, modulus: &Modulus) -> Result<String> {
    let times = if let Law::Together(length) = evidence.law { RECENTRING_FACTOR * length } else { 1.0 };
    let alone = Evidence { levels: evidence.levels.iter().map(|level| times * level).collect(), ..evidence.clone() };
    let cones =
        cones(source, &Envelope::new(evidence.sites.clone(), floors_and_ceilings(&alone), radius, modulus.clone()))?;
    source.include(&[fragment!("nearest_cone")]);
    Ok(format!("nearest_cone(s, ends, {cones});"))
}
