//! The error at a query that lacks what every row had: a level, a station or a line that it shares with other rows, or rows on
//! both sides of it.
//!
//! The kriging variance grows there too, but only as the kernel says, and the rows can say little of the kernel between
//! three levels or beyond the last row. So each [`Term`] is measured by `blocked` cross-validation, and the deviation is raised
//! to it wherever the kernel claims less.

use optrec_core::data::Sites;
use optrec_core::numeric::norms::square_distance;
use optrec_core::numeric::statistics::extent;
use optrec_core::spatial::tree::Tree;

#[derive(Debug, Clone, PartialEq)]
pub struct Extrapolation {
    /// The learner's largest usual deviation at a row left out. What it has beyond that counts towards the terms.
    pub usual: f64,
    /// That part is multiplied by at least this.
    pub least: f64,
    pub terms: Vec<Term>,
}

/// A deviation of size·distanceᵖᵒʷᵉʳ, where the distance from what was seen is taken along some axes only.
#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    pub axes: Vec<usize>,
    /// What each of them is multiplied by in that distance.
    pub rates: Vec<f64>,
    pub seen: Seen,
    pub size: f64,
    pub power: f64,
    /// The largest distance at which rows were predicted, and the one past which the deviation stops growing.
    pub checked: f64,
    pub cap: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Seen {
    /// The levels, stations or tracks, with a coordinate for each of the term's axes.
    Points(Sites),
    /// The range of its one axis.
    Range([f64; 2]),
}

impl Term {
    fn tree(&self) -> Option<Tree> {
        if let Seen::Points(points) = &self.seen { Some(Tree::new(points, &self.rates, 16)) } else { None }
    }

    fn distance(&self, tree: Option<&Tree>, site: &[f64]) -> f64 {
        match (&self.seen, tree) {
            (Seen::Points(points), Some(tree)) => {
                let point = Vec::from_iter(self.axes.iter().map(|&axis| site[axis]));
                square_distance(points.get(tree.nearest(&point, 1)[0]), &point, &self.rates).sqrt()
            }
            (&Seen::Range([low, high]), _) => {
                (low - site[self.axes[0]]).max(site[self.axes[0]] - high).max(0.0) * self.rates[0]
            }
            _ => 0.0,
        }
    }

    pub fn at(&self, distance: f64) -> f64 {
        if distance > 0.0 { self.size * distance.min(self.cap).powf(self.power) } else { 0.0 }
    }
}

impl Extrapolation {
    /// Takes these sites as seen too.
    pub fn add_sites(&mut self, more: &Sites) {
        for Term { axes, seen, .. } in &mut self.terms {
            let own = more.iter().flat_map(|site| axes.iter().map(|&axis| site[axis]));
            *seen = match seen {
                Seen::Points(points) => Seen::Points(points.joined(&Sites::from_flat(axes.len(), own.collect()))),
                Seen::Range(ends) => Seen::Range(extent(own.chain(*ends))),
            };
        }
    }

    pub fn prepare(&self) -> Extrapolator {
        Extrapolator { trees: self.terms.iter().map(Term::tree).collect(), extrapolation: self.clone() }
    }
}

/// The same, ready for queries.
pub struct Extrapolator {
    extrapolation: Extrapolation,
    trees: Vec<Option<Tree>>,
}

impl Extrapolator {
    fn distances<'a>(&'a self, site: &'a [f64]) -> impl Iterator<Item = (&'a Term, f64)> {
        self.extrapolation.terms.iter().zip(&self.trees).map(|(term, tree)| (term, term.distance(tree.as_ref(), site)))
    }

    /// What the learner's own deviation at a site lacks, to be added in quadrature.
    pub fn lack(&self, site: &[f64], own: f64) -> f64 {
        let needed = self.distances(site).fold(0.0, |sum: f64, (term, distance)| sum.hypot(term.at(distance)));
        let usual = self.extrapolation.usual;
        let claimed = (own - usual).max(0.0).sqrt() * (own + usual).sqrt();
        let needed = needed.max(self.extrapolation.least * claimed);
        (needed - claimed).max(0.0).sqrt() * (needed + claimed).min(f64::MAX).sqrt()
    }

    /// Whether a site lies further from what was seen than any row that was predicted.
    pub fn is_unchecked(&self, site: &[f64]) -> bool {
        self.distances(site).any(|(term, distance)| distance > term.checked)
    }
}
