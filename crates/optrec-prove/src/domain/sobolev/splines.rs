//! A spline space with a Sobolev norm.

use optrec_core::function::Function;
use optrec_core::function::spline::{Knots, Mesh, Spline};
use optrec_core::spec::Space;
use optrec_core::{Monitor, Result};
use optrec_dense::conic::{Affine, Program};

use super::energy::{Energy, Rule};
use super::{Class, newton};
use crate::domain::{BYTES_PER_ENTRY, Discrete, Goal, Solution, by_cones, check_memory};
use crate::evidence::Evidence;

pub struct Splines {
    pub class: Class,
    pub mesh: Mesh,
    pub energy: Energy,
}

impl Splines {
    pub fn new(class: &Class, mesh: Mesh, rule: Rule) -> Result<Self> {
        let (size, local) = (mesh.size(), ((mesh.degree + 1) as f64).powi(mesh.axes.len() as i32));
        let per_coefficient = match class.is_smooth() {
            true => 8.0 * (mesh.reach() as f64 + 12.0 * local + 16.0),
            false => BYTES_PER_ENTRY * local * local * mesh.axes.len().pow(class.order as u32) as f64,
        };
        check_memory(size, size as f64 * per_coefficient, "give the space fewer cells, or a lower degree")?;
        Ok(Self { energy: Energy::new(class, &mesh, rule), class: class.clone(), mesh })
    }
}

impl Discrete for Splines {
    fn spec(&self) -> Space {
        let cells = self.mesh.axes.iter().map(|knots| matches!(knots, Knots::Equal { .. }).then(|| knots.cells()));
        Space::Spline { degree: Some(self.mesh.degree), cells: cells.collect() }
    }

    fn size(&self) -> usize {
        self.mesh.size()
    }

    fn derivative_row(&self, site: &[f64], slope: Option<usize>) -> Affine {
        let mut row = Affine::default();
        self.mesh.visit(site, slope, |index, value| row.terms.push((index, value)));
        row
    }

    fn function(&self, coefficients: &[f64]) -> Function {
        Function::Spline(Spline { mesh: self.mesh.clone(), coefficients: coefficients.to_vec().into() })
    }

    fn norm(&self, coefficients: &[f64]) -> f64 {
        let origin = if self.has_constants() { coefficients[0] } else { 0.0 };
        let unit = coefficients.iter().fold(f64::MIN_POSITIVE, |unit, c| (c - origin).abs().max(unit));
        unit * self.energy.norm(&Vec::from_iter(coefficients.iter().map(|c| (c - origin) / unit))) * self.norm_unit()
    }

    fn norm_unit(&self) -> f64 {
        let sides = self.class.sides();
        let volume: f64 = sides.iter().map(|side| side.powf(self.class.p.recip())).product();
        volume / sides.into_iter().fold(0.0, f64::max).powi(self.class.order as i32)
    }

    fn norm_in(&self, program: &mut Program) -> Affine {
        program.norm_of(self.energy.blocks().iter().map(Vec::as_slice), self.class.p)
    }

    fn has_constants(&self) -> bool {
        !self.class.is_full
    }

    fn easiest_power(&self) -> f64 {
        if self.class.is_smooth() { self.class.p } else { 1.0 }
    }

    fn solve(&self, data: &Evidence, goal: Goal, start: Option<&[f64]>, monitor: Monitor) -> Result<Option<Solution>> {
        let is_broken_line = self.mesh.degree == 1 && !self.class.is_full && data.is_exact();
        match (goal, &self.mesh.axes[..]) {
            // With a knot at each site, the broken line through exact data has the least norm.
            (Goal::Least, [Knots::Listed(knots)]) if is_broken_line => {
                let sites = data.sites.coordinates();
                let value = |&x: &f64| {
                    let next = sites.partition_point(|&site| site < x).min(sites.len() - 1);
                    let before = next.saturating_sub(1);
                    let share = if next > 0 { (sites[next] - x).max(0.0) / (sites[next] - sites[before]) } else { 0.0 };
                    data.values[next] + share * (data.values[before] - data.values[next])
                };
                Ok(Some(Solution::new(self, data, knots.iter().map(value).collect(), goal, f64::INFINITY)))
            }
            _ if self.class.is_smooth() => newton::solve(self, data, goal, start, monitor).map(Some),
            _ => by_cones(self, data, goal, monitor),
        }
    }
}
