//! Features that keep a process's correlations inside a polygon.
//!
//! Two places that are near in a straight line may be far apart by any path inside. The features are the functions that differ
//! most between such places for their Dirichlet energy: generalised eigenvectors, on a mesh. A convex polygon has none.

use optrec_core::data::{Domain, Facets, Feature};
use optrec_core::numeric::simd::dot;
use optrec_core::numeric::{parallel, random};
use optrec_core::plane::{Mesh, Outline, distance, shortest_paths};
use optrec_core::{Error, Result};
use optrec_dense::{Eigen, Matrix, Sparse};
use rand::RngExt;

/// The triangles of the mesh for each row and within limits, beside those that its corners need. More follow the polygon
/// more closely, in a larger model.
const TRIANGLES_PER_ROW: usize = 10;
const TRIANGLES: [usize; 2] = [400, 4000];
/// The nodes that pairs are made of.
const LANDMARKS: usize = 300;
/// A path along the mesh counts as a detour from this many times the straight distance.
const DETOUR: f64 = 1.5;
/// The most features, and the share of the first one's eigenvalue that each must have.
const MOST: usize = 10;
const LEAST_SHARE: f64 = 0.04;

const UNSOLVED: Error = Error::Numerical("the polygon could not be meshed");

pub fn of(domain: Option<&Domain>, rows: usize) -> Result<Vec<Feature>> {
    let Some((outline, projection)) = domain.and_then(|domain| Some((domain.outline()?, domain.projection()))) else {
        return Ok(Vec::new());
    };
    let mesh = outline.mesh(std::iter::empty(), (TRIANGLES_PER_ROW * rows).clamp(TRIANGLES[0], TRIANGLES[1]))?;
    let (mut entries, mut masses, area) = (Vec::new(), vec![0.0; mesh.nodes.len()], outline.area());
    for &nodes in &mesh.triangles {
        let (own, hats) = mesh.hats(nodes);
        for (a, hat) in nodes.into_iter().zip(&hats) {
            masses[a] += own / 3.0 / area;
            entries.extend(nodes.into_iter().zip(&hats).map(|(b, other)| (a, b, own * dot(hat, other))));
        }
    }
    let landmarks = landmarks(&masses);
    let Some(jumps) = jumps(outline, &mesh, &entries, &landmarks) else { return Ok(Vec::new()) };
    // A little of the function's own size is added to its energy, so that parts which do not join lie a finite way apart.
    entries.extend(masses.iter().enumerate().map(|(node, mass)| (node, node, 1e-2 * mass)));
    let mut energy = Sparse::new(masses.len(), &entries).ok_or(UNSOLVED)?;
    let mut response = |loads: &[f64]| {
        let mut values = vec![0.0; masses.len()];
        landmarks.iter().zip(loads).for_each(|(&node, load)| values[node] += load);
        energy.solve(&mut values);
        values
    };
    let mut green = Matrix::zeros(LANDMARKS, LANDMARKS);
    for (k, column) in green.columns_mut().enumerate() {
        let values = response(&Vec::from_iter((0..LANDMARKS).map(|other| f64::from(other == k))));
        column.iter_mut().zip(&landmarks).for_each(|(entry, &node)| *entry = values[node]);
    }
    let Eigen { values, vectors } = Eigen::new(&green).ok_or(UNSOLVED)?;
    let root = Matrix::from_fn(LANDMARKS, LANDMARKS, |i, j| vectors[(i, j)] * values[j].max(0.0).sqrt());
    let pulled = jumps.times(&root);
    let Eigen { values, vectors } = Eigen::new(&root.transposed_times(&pulled)).ok_or(UNSOLVED)?;
    let (loads, facets) = (pulled.times(&vectors), Facets::on(&mesh).ok_or(UNSOLVED)?);
    let leading = (0..LANDMARKS).rev().take(MOST).filter(|&k| values[k] > LEAST_SHARE * values[LANDMARKS - 1]);
    // Each has a slope of 1 in root mean square, as a coordinate does.
    let feature = |k: usize| {
        let own = response(loads.column(k)).into_iter().map(|value| value * area.sqrt() / values[k]);
        Feature::Barrier { facets: facets.with_values(own.collect()), projection }
    };
    Ok(leading.map(feature).collect())
}

/// Nodes that are drawn evenly from the area, by systematic sampling in a random order.
fn landmarks(masses: &[f64]) -> Vec<usize> {
    let (order, start) =
        (random::shuffled(masses.len(), 0, "landmarks"), random::stream(0, "landmark").random::<f64>());
    let totals =
        Vec::from_iter(order.iter().scan(0.0, |total, &node| Some(std::mem::replace(total, *total + masses[node]))));
    (0..LANDMARKS)
        .map(|k| order[totals.partition_point(|&total| total <= (k as f64 + start) / LANDMARKS as f64) - 1])
        .collect()
}

/// The quadratic form of the squared slopes along the detours between landmarks, if there are any. The mesh's edges are the
/// places of these entries.
fn jumps(outline: &Outline, mesh: &Mesh, entries: &[(usize, usize, f64)], landmarks: &[usize]) -> Option<Matrix> {
    let (mut links, size) = (vec![Vec::new(); mesh.nodes.len()], outline.area().sqrt());
    entries.iter().for_each(|&(a, b, _)| links[a].push(b));
    let links = Vec::from_iter(links.into_iter().enumerate().map(|(a, own)| {
        Vec::from_iter(
            optrec_core::numeric::statistics::distinct(own)
                .into_iter()
                .map(|b| (b, distance(mesh.nodes[a], mesh.nodes[b]))),
        )
    }));
    let weights = parallel::map(landmarks, |&from| {
        let paths = shortest_paths(links.len(), [(from, 0.0)], |node| links[node].iter().copied());
        Vec::from_iter(landmarks.iter().map(|&to| {
            let ([a, b], path) = ([from, to].map(|node| mesh.nodes[node]), paths[to].0);
            // Parts that do not join count as if a way round of the polygon's own size did.
            let path = if path.is_finite() { path } else { DETOUR * distance(a, b) + size };
            let excess = 1.0 - DETOUR * distance(a, b) / path;
            if excess > 0.0 && !outline.sees(a, b) { (excess * size / path).powi(2) } else { 0.0 }
        }))
    });
    let weight = |i: usize, j: usize| weights[i][j].min(weights[j][i]);
    let degrees = Vec::from_iter((0..LANDMARKS).map(|i| (0..LANDMARKS).map(|j| weight(i, j)).sum::<f64>()));
    degrees
        .iter()
        .any(|&own| own > 0.0)
        .then(|| Matrix::from_fn(LANDMARKS, LANDMARKS, |i, j| if i == j { degrees[i] } else { -weight(i, j) }))
}
