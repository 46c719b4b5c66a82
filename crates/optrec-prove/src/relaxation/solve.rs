//! Fits and extreme functions in a subspace of a class, as conic programs.

use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::numeric::simd::largest;
use optrec_core::spec::Space;
use optrec_core::{Monitor, Result};
use optrec_dense::conic::{Affine, Program};

use super::{ConicSet, Parametrisation, Scale, Subspace};
use crate::domain::{misfit_in, require_fit};
use crate::evidence::Evidence;
use crate::penalty::Penalty;

/// The most rounds of cutting planes. Each solves the whole program again.
const MOST_ROUNDS: usize = 25;
/// The most defect corrections, where a parametrisation's rule for a mean is coarser than that of its function.
const MOST_CORRECTIONS: usize = 6;
/// Both stop at this share of the size of the data, as [`Evidence::tolerance`] does.
const TOLERANCE: f64 = 1e-7;

/// Each site measures at least its floor.
pub struct Inequalities {
    pub sites: Sites,
    pub floors: Vec<f64>,
}

/// A separation oracle: some inequalities that a function breaks by more than a tolerance.
pub type Separator<'a> = dyn Fn(&Function, f64) -> Inequalities + Sync + 'a;

/// Radii are in the table's units.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// The least norm among the functions that fit within the noise.
    Least,
    /// Among those within the radius too, a small misfit and a norm near `least`.
    Central {
        radius: f64,
        least: f64,
    },
    /// Among those, the greatest weighted sum of the values at some sites. It obeys the separator's inequalities too.
    Extreme {
        radius: f64,
        probes: &'a Sites,
        pull: &'a [f64],
        separator: Option<&'a Separator<'a>>,
    },
    /// The least misfit within the radius.
    Nearest {
        radius: f64,
    },
    /// The least τ·misfit + t, for a function within the radius that may then move by t at each site.
    Distance {
        radius: f64,
        tau: f64,
    },
    Penalty(Penalty),
}

#[derive(Debug, Clone)]
pub struct Found {
    pub function: Function,
    pub spec: Space,
    pub norm: f64,
    /// A lower bound on the goal's objective in the subspace, to the solver's tolerance.
    pub floor: f64,
}

/// None if no function of the subspace meets the goal's conditions.
pub fn solve(space: &dyn Subspace, data: &Evidence, goal: Goal, monitor: Monitor) -> Result<Option<Found>> {
    let scale = Scale::of(data, space.has_constants());
    let sites = if let Goal::Extreme { probes, .. } = goal { data.sites.joined(probes) } else { data.sites.clone() };
    let Parametrisation { mut set, spec, function, forms, cuts } = space.parametrise(&sites, scale)?;
    let (norm_unit, mut found, mut corrections) = (scale.unit * space.norm_unit(), None, 0);
    for round in 0..MOST_ROUNDS {
        monitor.report("solving", round, None)?;
        let Posed { program, objective, size } = pose(&set, data, goal, scale, norm_unit);
        let Some(optimum) = program.minimise(&objective) else { return Ok(found.filter(|_| corrections > 0)) };
        let (function, norm) = function(&optimum.point);
        let mut broken = cuts.as_ref().map_or_else(Vec::new, |cuts| cuts(&optimum.point));
        if let (Goal::Extreme { separator: Some(separator), .. }, Some(forms)) = (goal, &forms) {
            let Inequalities { sites, floors } = separator(&function, 10.0 * TOLERANCE * scale.unit);
            let floor = |k: usize| Affine::constant((floors[k] - scale.centre * sites.mass(k)) / scale.unit);
            broken.extend(forms(&sites).iter().enumerate().map(|(k, form)| form.plus(-1.0, &floor(k))));
        }
        broken.iter().for_each(|cut| set.program.not_negative(cut));
        let mut shifts = Vec::new();
        if broken.is_empty() && !data.sites.are_points() && corrections < MOST_CORRECTIONS {
            let measured = data.with_values(function.values(&data.sites));
            shifts.extend(scale.errors(&measured, &set.forms).iter().map(|error| -error.at(&optimum.point)));
            set.forms.iter_mut().zip(&shifts).for_each(|(form, shift)| form.constant += shift);
            corrections += 1;
        }
        let floor = if optimum.is_solved { size * optimum.floor } else { 0.0 };
        found = Some(Found { function, spec: spec.clone(), norm: norm * norm_unit, floor });
        if broken.is_empty() && largest(&shifts) <= TOLERANCE {
            break;
        }
    }
    Ok(found)
}

struct Posed {
    program: Program,
    objective: Affine,
    /// The unit of the objective, or 0 if its value is of no interest.
    size: f64,
}

fn pose(set: &ConicSet, data: &Evidence, goal: Goal, scale: Scale, norm_unit: f64) -> Posed {
    let (ConicSet { norm, forms, .. }, mut program) = (set, set.program.clone());
    let mut errors = scale.errors(data, forms);
    let misfit = |program: &mut Program, errors: &[Affine]| misfit_in(program, data, errors.iter().cloned());
    if let Goal::Central { radius, .. }
    | Goal::Extreme { radius, .. }
    | Goal::Nearest { radius }
    | Goal::Distance { radius, .. } = goal
    {
        program.not_negative(&Affine::constant(radius / norm_unit).plus(-1.0, norm));
    }
    if let Goal::Least | Goal::Central { .. } | Goal::Extreme { .. } = goal {
        require_fit(&mut program, data, errors.iter().cloned(), scale.unit);
    }
    let (objective, size) = match goal {
        Goal::Least => (norm.clone(), norm_unit),
        Goal::Central { .. } if data.is_exact() => (norm.clone(), norm_unit),
        Goal::Central { radius, least } => {
            let shares = [least.max(1e-2 * radius) / norm_unit, data.typical_level() / scale.unit]
                .map(|size| size.max(1e-6).recip());
            (norm.times(shares[0]).plus(shares[1], &misfit(&mut program, &errors)), 0.0)
        }
        Goal::Extreme { pull, .. } => {
            let (mut objective, size) = (Affine::default(), pull.iter().map(|x| x.abs()).sum::<f64>().max(1e-300));
            forms[data.len()..].iter().zip(pull).for_each(|(form, pull)| objective.add(-pull / size, form));
            (objective, 0.0)
        }
        // A faint penalty picks the flattest of equally near functions.
        Goal::Nearest { radius } => {
            (misfit(&mut program, &errors).plus(1e-7 / (radius / norm_unit).max(1.0), norm), scale.unit)
        }
        Goal::Distance { tau, .. } => {
            let distance = program.variable();
            for run in data.sites.runs().filter(|_| tau > 1.0) {
                let bump = program.variable();
                program.length_at_most(&[&bump], &distance);
                errors[run].iter_mut().for_each(|error| error.add(1.0, &bump));
            }
            program.not_negative(&distance);
            (distance.plus(tau, &misfit(&mut program, &errors)), scale.unit)
        }
        Goal::Penalty(Penalty { mu, alpha, beta }) => {
            let misfit = misfit(&mut program, &errors);
            let weight = (mu.ln() + beta * norm_unit.ln() - alpha * scale.unit.ln()).exp();
            let loss = program.power_of(&misfit, alpha).plus(weight.max(1e-9), &program.power_of(norm, beta));
            (loss, scale.unit.powf(alpha))
        }
    };
    Posed { program, objective, size }
}
