//! Classes whose norm is at least an ℓ_p norm of weighted differences along the edges of a graph on the sites.
//!
//! The dual field is then a flow on the edges. What flows out of the query and into each site is that site's weight.

use optrec_core::numeric::norms::{conjugate, norm};
use optrec_core::numeric::rounding::{Enclosure, UNIT};
use optrec_dense::conic::Affine;

use crate::field::{Field, Patch};

/// ‖f‖ ≥ ‖stiffness·(f at one end − f at the other)‖_p over all edges. Rows at one site are joined infinitely stiffly.
#[derive(Debug, Clone, Copy)]
pub struct Edge {
    pub ends: [usize; 2],
    pub stiffness: f64,
}

/// How a query joins the graph: its links to sites with their stiffnesses, and the edges that must give way to them.
#[derive(Debug, Default)]
pub struct Star {
    pub links: Vec<(usize, f64)>,
    pub dropped: Vec<usize>,
    /// A box whose part of the norm bounds the links, if one is known.
    pub region: Option<Vec<[f64; 2]>>,
}

pub fn field(edges: &[Edge], sites: usize, p: f64) -> Field {
    let mut weights = vec![Affine::default(); sites];
    for (flow, Edge { ends: [from, to], .. }) in edges.iter().enumerate() {
        weights[*from].terms.push((flow, -1.0));
        weights[*to].terms.push((flow, 1.0));
    }
    let rows = edges.iter().enumerate().map(|(flow, edge)| (0, Affine::term(flow, edge.stiffness.recip()))).collect();
    let exponents = vec![conjugate(p)];
    Field { variables: edges.len(), weights, rows, exponents, across: 1.0, slack: 0.0, has_constants: true }
}

impl Star {
    /// Each link has a flow of its own, but for the first, which takes what is left of 1.
    pub fn patch(&self, edges: usize) -> Option<Patch> {
        let variables = self.links.len().checked_sub(1).filter(|_| self.links[0].1 > 0.0)?;
        let rest = Affine { terms: (edges..edges + variables).map(|flow| (flow, -1.0)).collect(), constant: 1.0 };
        let flows = std::iter::once(rest).chain((edges..edges + variables).map(|flow| Affine::term(flow, 1.0)));
        let links = self.links.iter().zip(flows);
        let rows = links.clone().map(|(&(_, stiffness), flow)| (0, flow.times(stiffness.recip()))).collect();
        let weights = links.map(|(&(site, _), flow)| (site, flow)).collect();
        Some(Patch { variables, weights, rows, dropped: self.dropped.clone(), zeroed: self.dropped.clone() })
    }

    /// The values y with ‖stiffness·(y − value at each link)‖_p ≤ `limit`, for a finite p.
    pub fn range(&self, values: &[f64], limit: f64, p: f64) -> Enclosure {
        let alone = |&(site, stiffness): &(usize, f64)| {
            Enclosure::exact(values[site]).widen((1.0 + 4.0 * UNIT) * limit / stiffness)
        };
        let start = self.links.iter().map(alone).fold(Enclosure::WHOLE, Enclosure::intersect);
        if self.links.len() < 2 || start.low >= start.high || start == Enclosure::WHOLE {
            return start;
        }
        let low = -self.descend(values, -1.0, -start.low, limit, p);
        Enclosure { low, high: self.descend(values, 1.0, start.high, limit, p) }
    }

    /// Newton's method from outside. The norm is convex in y, so each tangent proves that its step passes no solution.
    fn descend(&self, values: &[f64], side: f64, mut y: f64, limit: f64, p: f64) -> f64 {
        for _ in 0..40 {
            let term = |&(site, stiffness): &(usize, f64)| stiffness * (y - side * values[site]);
            let size = norm(self.links.iter().map(term), p);
            let pulls =
                self.links.iter().map(|link| link.1 * (term(link).abs() / size).powf(p - 1.0).copysign(term(link)));
            let (slope, gross) = pulls.fold((0.0, 0.0), |(slope, gross), pull| (slope + pull, gross + pull.abs()));
            let padding = 1e-13 * (p + self.links.len() as f64);
            let step = (size * (1.0 - padding) - limit) / (slope + padding * gross);
            if !(slope > 1e-6 * gross && step > 1e-9 * size / gross) {
                break;
            }
            y = (y - step).next_up();
        }
        y
    }
}

/// A lower bound on ‖stiffness·differences‖_p over the edges, for exact values.
pub fn norm_below(edges: &[Edge], values: &[f64], p: f64) -> f64 {
    let terms = Vec::from_iter(edges.iter().map(|edge| edge.term(values)));
    norm(terms.iter().copied(), p) * (1.0 - 2.0 * UNIT * (terms.len() + 128) as f64)
}

impl Edge {
    /// Its term of the norm.
    pub fn term(&self, values: &[f64]) -> f64 {
        self.stiffness * (values[self.ends[0]] - values[self.ends[1]]).abs()
    }
}
