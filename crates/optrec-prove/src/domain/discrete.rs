//! The finite problems of a linear space with a norm, and their solution as conic programs.

use optrec_core::function::Function;
use optrec_core::numeric::simd::{add_scaled, dot};
use optrec_core::spec::Space;
use optrec_core::{Monitor, Result};
use optrec_dense::conic::{Affine, Program};

use crate::evidence::{Evidence, Law};
use crate::penalty::{Penalty, Solve};

/// A space of functions, each given by its coefficients, and a class's norm on it.
pub trait Discrete: Send + Sync {
    fn spec(&self) -> Space;

    /// The number of coefficients.
    fn size(&self) -> usize;

    /// The value at a site, as a form in the coefficients.
    fn row(&self, site: &[f64]) -> Affine {
        self.derivative_row(site, None)
    }

    /// The same for the value, or for the slope along an axis.
    fn derivative_row(&self, site: &[f64], slope: Option<usize>) -> Affine;

    fn function(&self, coefficients: &[f64]) -> Function;

    fn norm(&self, coefficients: &[f64]) -> f64;

    /// The norm of a function that varies by about 1 over the domain.
    fn norm_unit(&self) -> f64;

    /// A form that is at least the norm over that unit, in a program whose first variables are the coefficients.
    fn norm_in(&self, program: &mut Program) -> Affine;

    /// Whether adding a number to every coefficient adds it to the function and nothing to the norm.
    fn has_constants(&self) -> bool;

    /// The power of the norm that the solver finds easiest as a penalty.
    fn easiest_power(&self) -> f64 {
        1.0
    }

    /// Solves a problem, perhaps starting from some coefficients. None if no function of the space fits.
    fn solve(&self, data: &Evidence, goal: Goal, start: Option<&[f64]>, monitor: Monitor) -> Result<Option<Solution>>;
}

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// Minimise the loss, with each row's error divided by its relative level.
    Penalty(Penalty),
    /// Minimise the norm among the functions that fit within the noise.
    Least,
    /// Among those, and within the radius, maximise the product of the coefficients with `pull`.
    Extreme { pull: &'a [f64], radius: f64 },
}

#[derive(Debug, Clone)]
pub struct Solution {
    pub coefficients: Vec<f64>,
    /// The data less the function.
    pub errors: Vec<f64>,
    /// The weights on the data that balance the norm's gradient, if the solver gives them.
    pub multipliers: Vec<f64>,
    pub report: Solve,
}

impl Solution {
    /// `floor` is a lower bound on the goal's objective.
    pub fn new(space: &dyn Discrete, data: &Evidence, coefficients: Vec<f64>, goal: Goal, floor: f64) -> Self {
        let errors = data.errors_of(&space.function(&coefficients).values(&data.sites));
        let penalty = if let Goal::Penalty(penalty) = goal { Some(penalty) } else { None };
        let report = Solve::new(penalty, data.misfit(&errors), space.norm(&coefficients), floor);
        Self { coefficients, errors, multipliers: Vec::new(), report }
    }
}

/// Solves any goal in any space, by the general solver.
pub fn by_cones(space: &dyn Discrete, data: &Evidence, goal: Goal, monitor: Monitor) -> Result<Option<Solution>> {
    monitor.report("solving", 0, None)?;
    let (mut program, (centre, unit)) = (Program::new(space.size()), data.centre_and_unit(space.has_constants()));
    let (norm, norm_unit) = (space.norm_in(&mut program), unit * space.norm_unit());
    let rows = data.sites.iter().zip(data.values.iter());
    let errors = rows.map(|(site, value)| Affine { constant: (centre - value) / unit, ..space.row(site) });
    let (objective, size) = match goal {
        Goal::Penalty(Penalty { mu, alpha, beta }) => {
            let misfit = misfit_in(&mut program, data, errors);
            let weight = (mu.ln() + beta * norm_unit.ln() - alpha * unit.ln()).exp();
            // The loss is scaled so that neither term falls below the solver's tolerance.
            let size = weight.clamp(1e-8, 1.0).sqrt();
            let loss = program.power_of(&misfit, alpha).plus(weight, &program.power_of(&norm, beta));
            (loss.times(size.recip()), size * unit.powf(alpha))
        }
        Goal::Least => {
            require_fit(&mut program, data, errors, unit);
            (norm, norm_unit)
        }
        Goal::Extreme { pull, radius } => {
            require_fit(&mut program, data, errors, unit);
            program.not_negative(&Affine::constant(radius / norm_unit).plus(-1.0, &norm));
            let size: f64 = pull.iter().map(|x| x.abs()).sum();
            (Affine { terms: pull.iter().map(|x| -x / size).enumerate().collect(), constant: 0.0 }, 0.0)
        }
    };
    Ok(program.minimise(&objective).map(|optimum| {
        let coefficients = optimum.point[..space.size()].iter().map(|c| centre + unit * c).collect();
        Solution::new(space, data, coefficients, goal, if optimum.is_solved { size * optimum.floor } else { 0.0 })
    }))
}

/// A form that is at least the weighted root mean square of the errors of the data's rows.
pub fn misfit_in(program: &mut Program, data: &Evidence, errors: impl Iterator<Item = Affine>) -> Affine {
    let shares = data.weights().into_iter().map(|weight| (weight / data.len() as f64).sqrt());
    program.norm_of(Vec::from_iter(errors.zip(shares).map(|(error, share)| error.times(share))).chunks(1), 2.0)
}

/// Requires errors, which are in this unit, to obey the data's bounded law.
pub fn require_fit(program: &mut Program, data: &Evidence, errors: impl Iterator<Item = Affine>, unit: f64) {
    let (mut together, typical) = (Vec::new(), data.typical_level());
    for (error, &level) in errors.zip(data.levels.iter()) {
        match data.law {
            _ if level == 0.0 => program.zero(&error),
            Law::Together(_) => together.push(error.times(typical / level)),
            _ => program.length_at_most(&[&error], &Affine::constant(level / unit)),
        }
    }
    if let Law::Together(length) = data.law {
        program.length_at_most(&Vec::from_iter(&together), &Affine::constant(length * typical / unit));
    }
}

/// The least-squares fit with the smallest coefficients, by CGLS, which from zero never leaves the span of the rows.
/// Its floor is the misfit less what the remaining gradient could still gain at the smallest curvature that was seen.
pub fn least_squares(space: &dyn Discrete, data: &Evidence, penalty: Penalty, monitor: Monitor) -> Result<Solution> {
    let (unit, shares) = (data.centre_and_unit(false).1, Vec::from_iter(data.weights().into_iter().map(f64::sqrt)));
    let rows = Vec::from_iter(data.sites.iter().zip(&shares).map(|(site, &share)| space.row(site).times(share)));
    let transposed = |errors: &[f64]| {
        let mut sum = vec![0.0; space.size()];
        for (row, error) in rows.iter().zip(errors) {
            row.terms.iter().for_each(|&(j, value)| sum[j] += value * error);
        }
        sum
    };
    let mut errors = Vec::from_iter(data.values.iter().zip(&shares).map(|(value, share)| share * value / unit));
    let (mut coefficients, mut direction) = (vec![0.0; space.size()], transposed(&errors));
    let (first, mut least_curvature) = (dot(&direction, &direction), f64::INFINITY);
    let mut square = first;
    for step in 0..1000 + 2_000_000_000 / (space.size() + rows.len() * rows[0].terms.len()).max(20_000) {
        if square <= 1e-28 * first {
            break;
        }
        monitor.report("solving", step, None)?;
        let image = Vec::from_iter(rows.iter().map(|row| row.at(&direction)));
        least_curvature = least_curvature.min(dot(&image, &image) / dot(&direction, &direction));
        let length = square / dot(&image, &image);
        add_scaled(&mut coefficients, length, &direction);
        add_scaled(&mut errors, -length, &image);
        let mut gradient = transposed(&errors);
        let before = std::mem::replace(&mut square, dot(&gradient, &gradient));
        add_scaled(&mut gradient, square / before, &direction);
        direction = gradient;
    }
    let least = unit * ((dot(&errors, &errors) - square / least_curvature).max(0.0) / rows.len() as f64).sqrt();
    let coefficients = coefficients.into_iter().map(|c| unit * c).collect();
    Ok(Solution::new(space, data, coefficients, Goal::Penalty(penalty), penalty.at(least, 0.0)))
}
