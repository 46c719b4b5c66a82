//! Linear finite elements on a triangulation of a polygon that has a node at each site, with the norm of order 1.

use optrec_core::data::{Facets, Sites};
use optrec_core::function::Function;
use optrec_core::function::formula::Formula;
use optrec_core::numeric::norms::norm;
use optrec_core::numeric::simd::dot;
use optrec_core::plane::{Mesh, Outline, Point, plan};
use optrec_core::spatial::grid::Cubature;
use optrec_core::spec::Space;
use optrec_core::{Error, Monitor, Result};
use optrec_dense::Sparse;
use optrec_dense::conic::{Affine, Program};

use super::Class;
use crate::domain::{Discrete, Goal, Solution, by_cones};
use crate::evidence::Evidence;
use crate::penalty::Penalty;

/// The triangles that the first mesh has beside those at its sites, and the most that a finer one has.
const TRIANGLES: [usize; 2] = [600, 6000];
const MOST_STEPS: usize = 100;

pub struct Elements {
    class: Class,
    mesh: Mesh,
    facets: Facets,
    /// The polygon's area. For each triangle, its share of that, and the gradients of its hats times the root of that.
    area: f64,
    hats: Vec<(f64, [Point; 3])>,
}

impl Elements {
    pub fn new(class: &Class, outline: &Outline, sites: &Sites, count: usize) -> Result<Self> {
        let (mesh, area) = (outline.mesh(sites.iter().map(plan), count)?, outline.area());
        let scaled =
            |(own, gradients): (f64, [Point; 3])| (own / area, gradients.map(|own| own.map(|x| x * area.sqrt())));
        let hats = mesh.triangles.iter().map(|&triangle| scaled(mesh.hats(triangle))).collect();
        let facets = Facets::on(&mesh).ok_or(Error::Numerical("the polygon could not be meshed"))?;
        Ok(Self { class: class.clone(), mesh, facets, area, hats })
    }

    /// None once a finer mesh would cost too much.
    pub fn refined(class: &Class, outline: &Outline, sites: &Sites, refinement: usize) -> Result<Option<Self>> {
        let count = (TRIANGLES[0] + 2 * sites.len()) << (2 * refinement);
        (refinement == 0 || count <= TRIANGLES[1]).then(|| Self::new(class, outline, sites, count)).transpose()
    }

    pub fn rule(&self) -> Cubature {
        let mut volumes = vec![0.0; self.size()];
        for (triangle, (share, _)) in self.mesh.triangles.iter().zip(&self.hats) {
            triangle.iter().for_each(|&node| volumes[node] += share * self.area / 3.0);
        }
        Cubature { sites: Sites::from_flat(2, self.mesh.nodes.concat()), volumes }
    }

    /// Each triangle's nodes, its share of the area, its hats and the gradient of a function.
    fn gradients<'a>(&'a self, c: &'a [f64]) -> impl Iterator<Item = ([usize; 3], f64, [Point; 3], Point)> + Clone {
        self.mesh.triangles.iter().zip(&self.hats).map(|(&nodes, &(share, hats))| {
            (nodes, share, hats, [0, 1].map(|axis| (1..3).map(|k| (c[nodes[k]] - c[nodes[0]]) * hats[k][axis]).sum()))
        })
    }

    /// Minimises the squared misfit plus μ times the p-th power of the norm, by damped Newton steps.
    fn penalised(
        &self,
        data: &Evidence,
        penalty: Penalty,
        start: Option<&[f64]>,
        monitor: Monitor,
    ) -> Result<Solution> {
        let ((centre, unit), p) = (data.centre_and_unit(true), self.class.p);
        let price = (penalty.mu.ln() + p * (unit * self.norm_unit()).ln() - 2.0 * unit.ln()).exp();
        let row = |((site, value), weight): ((&[f64], &f64), f64)| {
            Affine { constant: (centre - value) / unit, ..self.row(site) }.times((weight / data.len() as f64).sqrt())
        };
        let rows = Vec::from_iter(data.sites.iter().zip(data.values.iter()).zip(data.weights()).map(row));
        let loss = |c: &[f64]| {
            let energy: f64 = self.gradients(c).map(|(_, share, _, [x, y])| share * x.hypot(y).powf(p)).sum();
            rows.iter().map(|row| row.at(c).powi(2)).sum::<f64>() + price * energy
        };
        let mut c = start.map_or(vec![0.0; self.size()], |start| start.iter().map(|c| (c - centre) / unit).collect());
        let (mut least, mut promised, mut damping) =
            (loss(&c), f64::INFINITY, if start.is_some() { 0.01 } else { 1.0_f64 });
        for count in 0..MOST_STEPS {
            monitor.report("solving", count, None)?;
            let (mut gradient, mut entries) = (vec![0.0; c.len()], Vec::new());
            for (nodes, share, hats, g) in self.gradients(&c) {
                // Where the function is flat the power has no curvature, so the Hessian is that at a gentle slope.
                let (square, size) = (dot(&g, &g), price * share * p);
                let (stiffness, pull) =
                    (size * (square + damping * damping).powf(p / 2.0 - 1.0), size * square.powf(p / 2.0 - 1.0));
                for (a, hat) in nodes.into_iter().zip(&hats) {
                    gradient[a] += pull * dot(&g, hat);
                    let bend = |other: &Point| {
                        dot(hat, other) + (p - 2.0) * dot(&g, hat) * dot(&g, other) / (square + damping * damping)
                    };
                    entries.extend(
                        nodes
                            .into_iter()
                            .zip(&hats)
                            .map(|(b, other)| (a, b, stiffness * bend(other) * if a == b { 1.0 + 1e-12 } else { 1.0 })),
                    );
                }
            }
            for (row, &(a, share)) in rows.iter().flat_map(|row| row.terms.iter().map(move |term| (row, term))) {
                gradient[a] += 2.0 * share * row.at(&c);
                entries.extend(row.terms.iter().map(|&(b, other)| (a, b, 2.0 * share * other)));
            }
            let (Some(mut factored), mut step) = (Sparse::new(c.len(), &entries), gradient.clone()) else { break };
            factored.solve(&mut step);
            (promised, damping) = (dot(&gradient, &step), (damping / 3.0).max(1e-3));
            let moved =
                (0..40).map(|k| Vec::from_iter(c.iter().zip(&step).map(|(c, step)| c - step * 0.5_f64.powi(k))));
            let Some(next) = moved.map(|c| (loss(&c), c)).find(|next| next.0 < least) else { break };
            (least, c) = next;
            if promised < 1e-6 * least {
                break;
            }
        }
        let coefficients = c.into_iter().map(|c| centre + unit * c).collect();
        Ok(Solution::new(self, data, coefficients, Goal::Penalty(penalty), (least - promised).max(0.0) * unit * unit))
    }
}

impl Discrete for Elements {
    fn spec(&self) -> Space {
        Space::Triangles
    }

    fn size(&self) -> usize {
        self.mesh.nodes.len()
    }

    /// Only values are measured on a polygon.
    fn derivative_row(&self, site: &[f64], _: Option<usize>) -> Affine {
        Affine { terms: self.facets.shares(plan(site)).into(), constant: 0.0 }
    }

    fn function(&self, coefficients: &[f64]) -> Function {
        Formula::Facets(self.facets.with_values(coefficients.to_vec().into())).on(&self.class.domain)
    }

    fn norm(&self, coefficients: &[f64]) -> f64 {
        let sizes =
            self.gradients(coefficients).map(|(_, share, _, [x, y])| share.powf(self.class.p.recip()) * x.hypot(y));
        self.norm_unit() * norm(sizes, self.class.p)
    }

    fn norm_unit(&self) -> f64 {
        self.area.powf(self.class.p.recip() - 0.5)
    }

    fn norm_in(&self, program: &mut Program) -> Affine {
        let blocks = Vec::from_iter(self.mesh.triangles.iter().zip(&self.hats).map(|(nodes, (share, hats))| {
            let terms =
                |axis: usize| (0..3).map(|k| (nodes[k], share.powf(self.class.p.recip()) * hats[k][axis])).collect();
            [0, 1].map(|axis| Affine { terms: terms(axis), constant: 0.0 })
        }));
        program.norm_of(blocks.iter().map(|block| &block[..]), self.class.p)
    }

    fn has_constants(&self) -> bool {
        true
    }

    fn easiest_power(&self) -> f64 {
        if self.class.is_smooth() { self.class.p } else { 1.0 }
    }

    fn solve(&self, data: &Evidence, goal: Goal, start: Option<&[f64]>, monitor: Monitor) -> Result<Option<Solution>> {
        match goal {
            Goal::Penalty(penalty)
                if self.class.is_smooth() && (penalty.alpha, penalty.beta) == (2.0, self.class.p) =>
            {
                self.penalised(data, penalty, start, monitor).map(Some)
            }
            _ => by_cones(self, data, goal, monitor),
        }
    }
}
