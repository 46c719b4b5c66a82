//! Finds the structure of a design: the sets of inputs in which the rows gather in levels, stations or lines.
//!
//! Such rows have much nearer neighbours than a place between them has. As in nearest-neighbour distance matching (Milà et
//! al., 2022), the two distances are compared, here in projections of the sites onto a few axes.

use optrec_core::data::{Input, Samples, Sites};
use optrec_core::numeric::norms::square_distance;
use optrec_core::numeric::quantile::nearest_rank;
use optrec_core::numeric::{parallel, random};
use optrec_core::spatial::tree::Tree;
use rand::RngExt;

/// The sites that are looked at. Up to a quarter as many stations then still show their repeats.
const MOST_SITES: usize = 4000;
/// The rows, and the places between two, whose distances are compared.
const PROBES: usize = 100;
/// Derived: among uniform sites the places lie no deeper than the rows lie apart, so this ratio is far from chance.
const CLUSTERED: f64 = 1.8;
/// Derived: of a random eighth of a lattice in the plane, about half share a level with a neighbour.
const JOINED: f64 = 0.75;
/// With more inputs, sites are far apart whatever their design, and only single inputs are looked at.
pub const MOST_JOINT: usize = 4;
/// An input goes with another if it has no more than this share of its variance within that one's levels.
const WITHIN: f64 = 0.01;

/// Some axes, with the rates that standardise them.
#[derive(Debug, Clone, PartialEq)]
pub struct Projection {
    pub axes: Vec<usize>,
    pub rates: Vec<f64>,
}

pub struct Structure {
    pub projection: Projection,
    /// The distances from the rows of some places among them.
    pub depths: Vec<f64>,
    /// Their upper quartile.
    pub depth: f64,
}

impl Structure {
    /// What gives distances in depths.
    pub fn rates(&self) -> Vec<f64> {
        self.projection.rates.iter().map(|rate| rate / self.depth).collect()
    }

    /// Whether most of these sites share their level, station or line with one of their [`neighbours`]. A sparse sample of a
    /// fine lattice has levels too, but they help no row.
    pub fn joins(&self, sites: &Sites, near: &[Vec<usize>]) -> bool {
        let is_joined = |near: &&Vec<usize>| {
            let points = self.projection.of(&sites.select(near.iter().copied()));
            points.iter().skip(1).any(|other| self.projection.distance(points.get(0), other) <= self.depth)
        };
        near.iter().filter(is_joined).count() as f64 >= JOINED * near.len() as f64
    }
}

/// The first few of the `drawn` sites, each followed by as many of its nearest as a node of a lattice has.
pub fn neighbours(sites: &Sites, rates: &[f64], drawn: &[usize]) -> Vec<Vec<usize>> {
    let (tree, count) = (Tree::new(sites, rates, 16), (2 * sites.dimension() + 1).min(sites.len()));
    drawn.iter().take(PROBES).map(|&site| tree.nearest(sites.get(site), count)).collect()
}

impl Projection {
    pub fn of(&self, sites: &Sites) -> Sites {
        let coordinates = sites.iter().flat_map(|site| self.axes.iter().map(|&axis| site[axis]));
        Sites::from_flat(self.axes.len(), coordinates.collect())
    }

    pub fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        square_distance(a, b, &self.rates).sqrt()
    }

    /// Its structure, if the sites leave gaps in it. They are in random order.
    fn structure(self, sites: &Sites, seed: u64) -> Option<Structure> {
        let points = self.of(sites);
        let tree = Tree::new(&points, &self.rates, 16);
        let distance =
            |point: &[f64], rank: usize| self.distance(point, points.get(tree.nearest(point, rank + 1)[rank]));
        let spacings = Vec::from_iter(points.iter().take(PROBES).map(|point| distance(point, 1)));
        let depths = Vec::from_iter(between(&points, seed).iter().map(|place| distance(place, 0)));
        let depth = nearest_rank(&depths, 0.75);
        (depth > CLUSTERED * nearest_rank(&spacings, 0.8)).then_some(Structure { projection: self, depths, depth })
    }
}

/// Places on the lines between random pairs of points.
pub fn between(points: &Sites, seed: u64) -> Sites {
    let mut rng = random::stream(seed, "between");
    let places = (0..PROBES).flat_map(|_| {
        let ([a, b], share) = ([(); 2].map(|()| points.get(rng.random_range(0..points.len()))), rng.random::<f64>());
        a.iter().zip(b).map(move |(a, b)| a + share * (b - a))
    });
    Sites::from_flat(points.dimension(), places.collect())
}

/// The axes along which a query can lie between or beyond the rows: all but those of labels and of yes or no.
pub fn continuous_axes(samples: &Samples) -> Vec<usize> {
    let is_continuous = |input: &Input| match input {
        Input::Category { .. } => false,
        input => !samples.schema().booleans.contains(&input.columns()[0]),
    };
    samples.schema().axes().filter(|(input, _)| is_continuous(input)).flat_map(|(_, axes)| axes).collect()
}

/// The structures of some different sites, along axes that vary. With `has_holes_checked`, gaps among all the axes at once are
/// left out.
pub fn structures(sites: &Sites, axes: &[usize], has_holes_checked: bool, seed: u64) -> Vec<Structure> {
    let drawn =
        rand::seq::index::sample(&mut random::stream(seed, "structure"), sites.len(), sites.len().min(MOST_SITES));
    let sites = &sites.select(drawn.into_vec());
    let rates = sites.standardising_rates();
    let onto = |axes: Vec<usize>| Projection { rates: axes.iter().map(|&axis| rates[axis]).collect(), axes };
    let singles = parallel::map(axes, |&axis| {
        let single = onto(vec![axis]).structure(sites, seed)?;
        Some(companions(sites, axis, single.depth / 4.0, axes, &rates))
    });
    let mut sets = Vec::from_iter(singles.into_iter().flatten());
    sets.sort();
    sets.dedup();
    let all = sets.clone();
    sets.retain(|set| all.iter().all(|other| other == set || !set.iter().all(|axis| other.contains(axis))));
    if sets.is_empty() && (2..=MOST_JOINT).contains(&axes.len()) {
        // Stations whose positions are too many to repeat along one axis, and then oblique or curved lines.
        let without = |one: &usize| Vec::from_iter(axes.iter().copied().filter(|axis| axis != one));
        let stations = axes.iter().filter(|_| axes.len() > 2).map(without);
        let all = (!has_holes_checked).then(|| axes.to_vec());
        return Vec::from_iter(stations.chain(all).find_map(|set| onto(set).structure(sites, seed)));
    }
    parallel::map(sets, |set| onto(set).structure(sites, seed)).into_iter().flatten().collect()
}

/// An axis and those that hardly vary among the sites that lie `near` each other along it, as a station's northing does
/// among the rows of one easting.
fn companions(sites: &Sites, axis: usize, near: f64, axes: &[usize], rates: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..sites.len());
    order.sort_by(|&a, &b| sites.get(a)[axis].total_cmp(&sites.get(b)[axis]));
    let step = |pair: &[usize], axis: usize| (sites.get(pair[1])[axis] - sites.get(pair[0])[axis]) * rates[axis];
    let pairs = Vec::from_iter(order.windows(2).filter(|pair| step(pair, axis) <= near));
    let is_companion = |&other: &usize| {
        let mut sums = pairs.iter().scan(0.0, |sum, pair| Some((*sum += step(pair, other).powi(2), *sum).1));
        other == axis || sums.all(|sum| sum <= 2.0 * WITHIN * pairs.len() as f64)
    };
    axes.iter().copied().filter(is_companion).collect()
}

#[cfg(test)]
mod tests {
    use optrec_core::data::Domain;
    use optrec_core::spatial::grid;

    use super::*;

    fn found(count: usize, site: impl Fn(usize, &[f64]) -> Vec<f64>) -> Vec<Vec<usize>> {
        let uniform = grid::uniform(&Domain::new(vec![[0.0, 1.0]; 3]).unwrap(), count, 1, "sites");
        let coordinates = Vec::from_iter(uniform.iter().enumerate().flat_map(|(k, own)| site(k, own)));
        let sites = Sites::from_flat(coordinates.len() / count, coordinates);
        let axes = Vec::from_iter(0..sites.dimension());
        structures(&sites, &axes, false, 0).into_iter().map(|structure| structure.projection.axes).collect()
    }

    #[test]
    fn levels_stations_and_lines_are_found_and_scattered_sites_have_none() {
        let station = |k: usize, step: f64| ((k % 12) as f64 * step).fract();
        assert_eq!(found(300, |_, x| x.to_vec()), Vec::<Vec<usize>>::new());
        assert_eq!(found(300, |k, x| vec![x[0], (k % 3) as f64, x[2]]), [[1]]);
        assert_eq!(found(300, |k, x| vec![station(k, 0.618), x[0], station(k, 0.414)]), [[0, 2]]);
        assert_eq!(found(1200, |k, x| vec![x[0] + (k % 6) as f64 / 6.0, x[0] - (k % 6) as f64 / 6.0]), [[0, 1]]);
    }
}
