//! Closed forms for ‖f′‖_p ≤ 1 on an interval, with the error in L_q.
//!
//! On a piece of length l with a zero at one end, ‖f‖_q ≤ C·l^(1 + 1/q − 1/p)·‖f′‖_p, and the constant is attained
//! (Schmidt, 1940). A gap between two zeros is two such pieces, which share its norm evenly.

use optrec_core::data::{Domain, Sites};
use optrec_core::numeric::elementary::ln_beta;
use optrec_core::numeric::norms::{conjugate, norm};
use optrec_core::spec::{Class, Sobolev};

use super::LowerBounds;

#[derive(Debug, Clone, Copy)]
pub struct Line {
    p: f64,
    q: f64,
    ends: [f64; 2],
}

impl Line {
    /// None for another class, or in more dimensions.
    pub fn new(class: &Class, domain: &Domain, q: f64) -> Option<Self> {
        let &[ends] = domain.sides() else { return None };
        match *class {
            Class::Lipschitz { exponent: 1.0 } => Some(Self { p: f64::INFINITY, q, ends }),
            Class::Sobolev(Sobolev { order: Some(1), p: Some(p), is_full: false }) => Some(Self { p, q, ends }),
            _ => None,
        }
    }

    fn excess(self) -> f64 {
        self.q.recip() - self.p.recip()
    }

    /// The largest norm on a piece of this length.
    fn piece(self, length: f64) -> f64 {
        let (r, q) = (conjugate(self.p), self.q);
        let (a, b) = (r.recip(), q.recip());
        let beta = ln_beta(a, b);
        let constant = if a * b == 0.0 { 1.0 } else { (r + q).powf(1.0 - a - b) * r.powf(b) * q.powf(a) / beta.exp() };
        if length > 0.0 { constant * length.powf(1.0 + self.excess()) } else { 0.0 }
    }

    /// The largest norm of a function that vanishes at these sites. For p > q it spreads over all gaps.
    pub fn radius(self, sites: &Sites) -> f64 {
        let mut sites = sites.coordinates().to_vec();
        sites.sort_by(f64::total_cmp);
        let outer = [sites[0] - self.ends[0], self.ends[1] - sites[sites.len() - 1]].map(|length| self.piece(length));
        let inner = sites.windows(2).map(|gap| self.excess().exp2() * self.piece((gap[1] - gap[0]) / 2.0));
        norm(inner.chain(outer), if self.excess() > 0.0 { self.excess().recip() } else { f64::INFINITY })
    }

    /// For p ≥ q both are the radius of the midpoints: by Borsuk's theorem, any m functionals vanish on some function
    /// that rises or falls as steeply as it can on each of m intervals. For p < q the norm in L_p bounds that in L_q,
    /// and any sites leave a piece as long as the midpoints do.
    pub fn lower(self, size: usize) -> LowerBounds {
        let (side, pieces, excess) = (self.ends[1] - self.ends[0], 2.0 * size as f64, self.excess());
        if excess >= 0.0 {
            return LowerBounds::both(self.piece(side / pieces) * pieces.powf(excess));
        }
        let gelfand = Self { q: self.p, ..self }.piece(side / pieces) * side.powf(excess);
        LowerBounds { gelfand, sampling: self.piece(side / pieces) * excess.exp2() }
    }
}
