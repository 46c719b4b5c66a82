//! Linear objectives over linear, second-order and power cones, solved by Clarabel's interior-point method.

use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultSettings, DefaultSolver, IPSolver, SolverStatus, SupportedConeT};

/// constant + Σ coefficient·variable. A variable may appear more than once.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Affine {
    /// Each variable's place, and its coefficient.
    pub terms: Vec<(usize, f64)>,
    /// The constant.
    pub constant: f64,
}

impl Affine {
    /// A constant alone.
    pub fn constant(constant: f64) -> Self {
        Self { terms: Vec::new(), constant }
    }

    /// One variable times a coefficient.
    pub fn term(variable: usize, coefficient: f64) -> Self {
        Self { terms: vec![(variable, coefficient)], constant: 0.0 }
    }

    /// Adds `factor · other`.
    pub fn add(&mut self, factor: f64, other: &Self) {
        self.terms.extend(other.terms.iter().map(|&(variable, coefficient)| (variable, factor * coefficient)));
        self.constant += factor * other.constant;
    }

    /// `self + factor · other`.
    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        let mut sum = self.clone();
        sum.add(factor, other);
        sum
    }

    /// `factor · self`.
    pub fn times(&self, factor: f64) -> Self {
        Self::default().plus(factor, self)
    }

    /// Its value at a point.
    #[inline]
    pub fn at(&self, point: &[f64]) -> f64 {
        self.terms.iter().fold(self.constant, |sum, &(variable, coefficient)| sum + coefficient * point[variable])
    }
}

/// Variables and constraints, added one by one.
#[derive(Debug, Clone, Default)]
pub struct Program {
    variables: usize,
    /// Row, column and value of each entry of A, in A·x + s = b with s in the cones.
    entries: (Vec<usize>, Vec<usize>, Vec<f64>),
    sides: Vec<f64>,
    cones: Vec<SupportedConeT<f64>>,
}

/// Where a solve ended.
#[derive(Debug)]
pub struct Optimum {
    /// The value of each variable.
    pub point: Vec<f64>,
    /// The value of the dual program, which is below the least objective up to the solver's tolerance.
    pub floor: f64,
    /// Whether the solver reached its tolerance, or came near it.
    pub is_solved: bool,
    /// The multiplier of each row of the constraints.
    multipliers: Vec<f64>,
}

/// What a solve proves: at every point x that obeys the constraints, the objective is at least `floor` − `slope`·‖x‖∞.
#[derive(Debug, Clone, Copy)]
pub struct Proof {
    /// The bound at the origin.
    pub floor: f64,
    /// What the residuals of the solve cost.
    pub slope: f64,
}

/// A [`Proof`] still holds if each form was rounded by this share of the sum of the sizes of its numbers.
pub const ROUNDING: f64 = 4e-12;

impl Program {
    /// A program that starts with this many variables, numbered from 0.
    pub fn new(variables: usize) -> Self {
        Self { variables, ..Self::default() }
    }

    /// One more variable.
    pub fn variable(&mut self) -> Affine {
        self.variables += 1;
        Affine::term(self.variables - 1, 1.0)
    }

    fn constrain<'a>(&mut self, cone: SupportedConeT<f64>, forms: impl IntoIterator<Item = &'a Affine>) {
        for form in forms {
            for &(variable, coefficient) in form.terms.iter().filter(|term| term.1 != 0.0) {
                self.entries.0.push(self.sides.len());
                self.entries.1.push(variable);
                self.entries.2.push(-coefficient);
            }
            self.sides.push(form.constant);
        }
        self.cones.push(cone);
    }

    /// Requires `form` = 0.
    pub fn zero(&mut self, form: &Affine) {
        self.constrain(SupportedConeT::ZeroConeT(1), [form]);
    }

    /// Requires `form` ≥ 0.
    pub fn not_negative(&mut self, form: &Affine) {
        self.constrain(SupportedConeT::NonnegativeConeT(1), [form]);
    }

    /// Requires the Euclidean length of `forms` to be at most `bound`.
    pub fn length_at_most(&mut self, forms: &[&Affine], bound: &Affine) {
        match forms {
            [] => self.not_negative(bound),
            [form] => [1.0, -1.0].into_iter().for_each(|sign| self.not_negative(&bound.plus(sign, form))),
            _ => self.constrain(
                SupportedConeT::SecondOrderConeT(1 + forms.len()),
                [bound].into_iter().chain(forms.iter().copied()),
            ),
        }
    }

    /// A form that is at least |`form`|^`power`, for a power of 1 or more.
    pub fn power_of(&mut self, form: &Affine, power: f64) -> Affine {
        let bound = self.variable();
        if power == 1.0 {
            self.length_at_most(&[form], &bound);
        } else if power == 2.0 {
            let [more, less] = [0.25, -0.25].map(|shift| bound.plus(1.0, &Affine::constant(shift)));
            self.length_at_most(&[&less, form], &more);
        } else {
            self.constrain(SupportedConeT::PowerConeT(power.recip()), [&bound, &Affine::constant(1.0), form]);
        }
        bound
    }

    /// A form that is at least the ℓ_p norm, for 1 ≤ p ≤ ∞, of the Euclidean lengths of the blocks.
    pub fn norm_of<'a>(&mut self, blocks: impl IntoIterator<Item = &'a [Affine]>, p: f64) -> Affine {
        let (bound, mut shares) = (self.variable(), Affine::default());
        if p == 2.0 {
            self.length_at_most(&Vec::from_iter(blocks.into_iter().flatten()), &bound);
            return bound;
        }
        for block in blocks {
            let share = if p == f64::INFINITY { bound.clone() } else { self.variable() };
            if p == 1.0 || p == f64::INFINITY {
                self.length_at_most(&Vec::from_iter(block), &share);
            } else {
                let length = if let [form] = block { form.clone() } else { self.norm_of([block], 2.0) };
                self.constrain(SupportedConeT::PowerConeT(p.recip()), [&share, &bound, &length]);
            }
            shares.add(f64::from(p < f64::INFINITY), &share);
        }
        self.not_negative(&bound.plus(-1.0, &shares));
        bound
    }

    /// Minimises a form. `None` if the constraints exclude each other or leave it unbounded.
    pub fn minimise(&self, objective: &Affine) -> Option<Optimum> {
        // The solver holds several copies of the matrix, and dozens of vectors. The fill of its factor is not known yet.
        crate::memory::claim::<f64>(16 * self.entries.2.len() + 48 * (self.variables + self.sides.len()));
        let mut costs = vec![0.0; self.variables];
        objective.terms.iter().for_each(|&(variable, coefficient)| costs[variable] += coefficient);
        let (rows, columns, values) = self.entries.clone();
        if costs.iter().chain(&values).chain(&self.sides).any(|number| !number.is_finite()) {
            return None;
        }
        let matrix = CscMatrix::new_from_triplets(self.sides.len(), self.variables, rows, columns, values);
        let mut best: Option<Optimum> = None;
        // Power cones can stall the solver near their edge, and shorter steps keep it further inside.
        for max_step_fraction in [0.99, 0.8] {
            let (tol_gap_abs, tol_gap_rel, tol_feas) = (1e-10, 1e-9, 1e-9);
            let settings = DefaultSettings {
                verbose: false,
                max_step_fraction,
                tol_gap_abs,
                tol_gap_rel,
                tol_feas,
                ..Default::default()
            };
            let flat = CscMatrix::zeros((self.variables, self.variables));
            let mut solver = DefaultSolver::new(&flat, &costs, &matrix, &self.sides, &self.cones, settings).ok()?;
            solver.solve();
            let solution = solver.solution;
            let is_solved = match solution.status {
                SolverStatus::Solved | SolverStatus::AlmostSolved => true,
                SolverStatus::InsufficientProgress | SolverStatus::MaxIterations | SolverStatus::NumericalError => {
                    false
                }
                _ => return None,
            };
            if solution.x.iter().all(|x| x.is_finite()) {
                best = Some(Optimum {
                    point: solution.x,
                    floor: solution.obj_val_dual + objective.constant,
                    is_solved,
                    multipliers: solution.z,
                });
            }
            if is_solved {
                break;
            }
        }
        best
    }

    /// The number of variables so far.
    pub fn size(&self) -> usize {
        self.variables
    }

    /// What the multipliers of a solve prove, however poor it was (Neumaier and Shcherbina, 2004).
    ///
    /// Once they are moved into the dual cones, z·(b − A·x) ≥ 0, so c·x ≥ (c + Aᵀz)·x − b·z.
    pub fn prove(&self, objective: &Affine, optimum: &Optimum) -> Proof {
        let mut z = optimum.multipliers.clone();
        let mut rest = &mut z[..];
        for cone in &self.cones {
            let count = match *cone {
                SupportedConeT::SecondOrderConeT(count) => count,
                SupportedConeT::PowerConeT(_) => 3,
                _ => 1,
            };
            let own;
            (own, rest) = rest.split_at_mut(count);
            match (cone, own) {
                (SupportedConeT::ZeroConeT(_), _) => {}
                (SupportedConeT::PowerConeT(alpha), [u, v, w]) => {
                    (*u, *v) = (u.max(1e-100), v.max(1e-100));
                    let most = (*u / alpha).powf(*alpha) * (*v / (1.0 - alpha)).powf(1.0 - alpha);
                    *w = w.abs().min(most * (1.0 - ROUNDING)).copysign(*w);
                }
                (_, [first, others @ ..]) => {
                    let share = 1.0 + f64::EPSILON * (count + 2) as f64;
                    *first = first.max(share * others.iter().fold(0.0, |length: f64, x| length.hypot(*x)));
                }
                (_, []) => {}
            }
        }
        let (mut residuals, mut sizes) = (vec![0.0; self.variables], 0.0);
        let (rows, columns, values) = &self.entries;
        let products = rows.iter().zip(columns).zip(values).map(|((&row, &column), value)| (column, value * z[row]));
        for (column, product) in objective.terms.iter().copied().chain(products) {
            residuals[column] += product;
            sizes += product.abs();
        }
        let gains = self.sides.iter().zip(&z).map(|(side, z)| -side * z).chain([objective.constant]);
        let share = ROUNDING + 2.0 * f64::EPSILON * (values.len() + z.len() + objective.terms.len()) as f64;
        Proof {
            floor: gains.clone().sum::<f64>() - share * gains.map(f64::abs).sum::<f64>(),
            slope: (1.0 + share) * residuals.iter().map(|x| x.abs()).sum::<f64>() + share * sizes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// By Hölder's inequality, the least p-norm with c·x = 1 is one over the conjugate norm of c.
    #[test]
    fn least_norms_are_those_of_holder() {
        for (p, dual) in [(1.0, 4.0), (1.5, 91f64.cbrt()), (2.0, 5.0), (f64::INFINITY, 7.0)] {
            let mut program = Program::new(2);
            program.zero(&Affine { terms: vec![(0, 3.0), (1, -4.0)], constant: -1.0 });
            let norm = program.norm_of([Affine::term(0, 1.0), Affine::term(1, 1.0)].chunks(1), p);
            let cube = program.power_of(&norm, 3.0);
            let optimum = program.minimise(&cube).unwrap();
            assert!((optimum.floor * dual.powi(3) - 1.0).abs() < 1e-6, "p = {p}");
            let Proof { floor, slope } = program.prove(&cube, &optimum);
            assert!((1.0 - 1e-5..=1.0).contains(&((floor - slope) * dual.powi(3))), "p = {p}");
        }
    }
}
