//! Vecchia's sparse approximate inverse of a kernel matrix, and interpolation by conjugate gradients with it.
//!
//! Put the sites in random order, and let uᵢ be the kernel coefficients of the function that is 1 at site i and 0 at the
//! nearest sites before it, divided by the root of its own. If those were all the sites before it, Σ uᵢ·uᵢᵀ would take
//! values to their coefficients (Vecchia, 1988; Faul, Goodsell and Powell, 2005). Each uᵢ annuls the trend, so conjugate
//! gradients with this preconditioner need no other care for it.

use optrec_core::data::Sites;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::kernel::trend::{Monomials, trend_anchors};
use optrec_core::kernel::{Kernel, Translates};
use optrec_core::numeric::rounding::UNIT;
use optrec_core::numeric::simd::{add_scaled, dot, largest};
use optrec_core::numeric::{parallel, random};
use optrec_core::spatial::tree::Tree;
use optrec_core::{Monitor, Result};

use super::by_dimension;
use super::patch::Patch;
use crate::FEW_SITES;
use crate::dense::projection::{Orthonormal, orthonormalise};
use crate::dense::{System, centred};

/// Measured: the earlier sites that each one is conditioned on, for one, two, three and more inputs.
const NEIGHBOURS: [usize; 4] = [16, 30, 78, 78];
/// The iteration ends after this many steps, or after `PATIENCE` that bring the residual no lower. Each costs n² kernel
/// values, and stopping early only leaves a larger misfit.
const MOST_STEPS: usize = 100;
const PATIENCE: usize = 12;
/// The parts that a product with the kernel matrix is summed in, whatever the threads. Each holds a vector of its own.
const STRIPES: usize = 8;

/// Gives `take(sites, u)` each uᵢ, on this many earlier sites.
pub(super) fn columns(
    kernel: &Kernel,
    sites: &Sites,
    ridge: f64,
    neighbours: usize,
    monitor: Monitor,
    mut take: impl FnMut(Vec<usize>, Vec<f64>),
) -> Result<()> {
    const BATCH: usize = 8192;
    let anchors = trend_anchors(kernel, sites);
    let rest = random::shuffled(sites.len(), 0, "order").into_iter().filter(|i| !anchors.contains(i));
    let order = Vec::from_iter(anchors.iter().copied().chain(rest));
    let column = |members: &[usize]| -> Result<Option<Vec<f64>>> {
        let (patch, last) = (Patch::new(kernel, sites, members, |_| ridge)?, members.len() - 1);
        let u = patch.coefficients(&Vec::from_iter((0..=last).map(|k| f64::from(k == last))));
        Ok((!patch.needs(last) && u[last] > 0.0).then(|| u.iter().map(|x| x / u[last].sqrt()).collect()))
    };
    let mut start = anchors.len();
    while start < order.len() {
        let end = (start + start / 4 + 1).min(order.len());
        let tree = Tree::new(&sites.select(order[..end].iter().copied()), &kernel.rates(), 16);
        let column_at = |place: usize| {
            let site = order[place];
            let near = tree.nearest(sites.get(site), neighbours + 1).into_iter().filter(|&other| other < place);
            let mut members = Vec::from_iter(near.map(|other| order[other]).chain([site]));
            let mut u = column(&members)?;
            if u.is_none() {
                members.retain(|member| !anchors.contains(member));
                members.splice(..0, anchors.iter().copied());
                u = column(&members)?;
            }
            Ok(u.map(|u| (members, u)))
        };
        // In the tree's order, each search finds most of its sites in the cache.
        for batch in Vec::from_iter(tree.order().iter().copied().filter(|&place| place >= start)).chunks(BATCH) {
            monitor.report("ordering the sites", start, Some(order.len()))?;
            let found = parallel::try_map_indices(batch.len(), 64, |k| column_at(batch[k]))?;
            found.into_iter().flatten().for_each(|(members, u)| take(members, u));
        }
        start = end;
    }
    Ok(())
}

pub(super) fn sparse_dot(members: &[usize], u: &[f64], values: &[f64]) -> f64 {
    members.iter().zip(u).map(|(&i, u)| u * values[i]).sum()
}

/// A dense fit to a few of the sites. It takes the smooth part, of which the sparse inverse would make too much.
pub(super) struct Coarse {
    pub few: Vec<usize>,
    pub norm: f64,
    /// What it leaves of each value.
    pub rest: Vec<f64>,
}

impl Coarse {
    pub fn new(kernel: &Kernel, ridge: f64, sites: &Sites, values: &[f64]) -> Result<Self> {
        let mut few = random::shuffled(sites.len(), 0, "coarse");
        few.truncate(FEW_SITES);
        let system =
            System::new(kernel, &sites.select(few.iter().copied()), |_| ridge * few.len() as f64 / sites.len() as f64)?;
        let fit = system.fit(&Vec::from_iter(few.iter().map(|&i| values[i])));
        let rest = Vec::from_iter(values.iter().zip(fit.values(sites)).map(|(value, fit)| value - fit));
        Ok(Self { few, norm: fit.inner(&fit).max(0.0).sqrt(), rest })
    }
}

/// An estimate of the norm of the fit with this ridge to these values at distinct sites, in the kernel's own norm.
pub fn norm_estimate(kernel: &Kernel, ridge: f64, sites: &Sites, values: &[f64], monitor: Monitor) -> Result<f64> {
    let Coarse { mut norm, rest, .. } = Coarse::new(kernel, ridge, sites, values)?;
    let neighbours = by_dimension(sites.dimension(), NEIGHBOURS);
    columns(kernel, sites, ridge, neighbours, monitor, |members, u| {
        norm = norm.hypot(sparse_dot(&members, &u, &rest))
    })?;
    Ok(norm)
}

/// When to end an interpolation: at either of these.
#[derive(Clone, Copy, Default)]
pub struct Tolerance {
    /// The largest misfit.
    pub misfit: f64,
    /// About the norm of what is still to be fitted.
    pub norm: f64,
}

/// The function of least norm with these values, within the tolerance if that can be reached, and its largest misfit. The
/// ridge is raised to the rounding of the kernel matrix.
pub fn interpolate(
    kernel: &Kernel,
    ridge: f64,
    sites: &Sites,
    values: &[f64],
    tolerance: Tolerance,
    monitor: Monitor,
) -> Result<(KernelSum, f64)> {
    let (extent, (centre, values)) = (sites.extent(), centred(kernel.trend, values));
    let ridge = ridge.max((sites.len() + 16) as f64 * UNIT * kernel.largest(&extent));
    let (mut inverse, translates) = (Vec::with_capacity(sites.len()), kernel.at(sites));
    let neighbours = by_dimension(sites.dimension(), NEIGHBOURS);
    columns(kernel, sites, ridge, neighbours, monitor, |members, u| inverse.push((members, u)))?;
    let (monomials, unit) = (Monomials::new(kernel.trend, &extent), largest(&values).max(f64::MIN_POSITIVE));
    let Orthonormal { basis, transform, .. } = orthonormalise(&monomials.at(sites));
    let mut trend = vec![0.0; monomials.count()];
    let mut remove_trend = |misfits: &mut [f64]| {
        for (term, mix) in basis.columns().zip(transform.columns()) {
            let share = dot(term, misfits);
            add_scaled(misfits, -share, term);
            add_scaled(&mut trend, unit * share, mix);
        }
    };
    let mut misfits = Vec::from_iter(values.iter().map(|value| value / unit));
    let (mut weights, mut direction, mut before) = (vec![0.0; sites.len()], vec![0.0; sites.len()], f64::INFINITY);
    let mut best = (f64::INFINITY, 0);
    remove_trend(&mut misfits);
    for step in 0..MOST_STEPS {
        monitor.report("finding the least norm", step, None)?;
        let mut proposed = vec![0.0; sites.len()];
        for (members, u) in &inverse {
            let share = sparse_dot(members, u, &misfits);
            members.iter().zip(u).for_each(|(&i, u)| proposed[i] += share * u);
        }
        let energy = dot(&proposed, &misfits);
        best = if energy < best.0 { (energy, step) } else { best };
        let is_near = step > 0 && unit * energy.sqrt() < tolerance.norm;
        if is_near || unit * largest(&misfits) <= tolerance.misfit / 2.0 || step > best.1 + PATIENCE {
            break;
        }
        add_scaled(&mut proposed, energy / before, &direction);
        (direction, before) = (proposed, energy);
        let mut image = product(&translates, sites, &direction);
        add_scaled(&mut image, ridge, &direction);
        let length = energy / dot(&image, &direction);
        if !(length > 0.0 && length.is_finite()) {
            break;
        }
        add_scaled(&mut weights, unit * length, &direction);
        add_scaled(&mut misfits, -length, &image);
        remove_trend(&mut misfits);
    }
    let misfit = unit * largest(&misfits) + ridge * largest(&weights);
    let polynomial = monomials.polynomial(&trend, centre);
    Ok((KernelSum { kernel: kernel.clone(), centres: sites.clone(), weights: weights.into(), polynomial }, misfit))
}

/// The kernel matrix times a vector. Each entry below the diagonal serves twice.
fn product(translates: &Translates, sites: &Sites, vector: &[f64]) -> Vec<f64> {
    const CHUNK: usize = 512;
    let stripes = parallel::map(0..STRIPES, |stripe| {
        let (mut image, mut buffer) = (vec![0.0; vector.len()], [0.0; CHUNK]);
        for rows in parallel::ranges(vector.len(), CHUNK) {
            for j in (stripe..rows.end).step_by(STRIPES) {
                let rows = rows.start.max(j)..rows.end;
                let entries = &mut buffer[..rows.len()];
                translates.values(sites.get(j), rows.start, entries);
                entries[0] *= if rows.start == j { 0.5 } else { 1.0 };
                image[j] += dot(entries, &vector[rows.clone()]);
                add_scaled(&mut image[rows], vector[j], entries);
            }
        }
        image
    });
    let add = |mut sum: Vec<f64>, part: Vec<f64>| (add_scaled(&mut sum, 1.0, &part), sum).1;
    stripes.into_iter().fold(vec![0.0; vector.len()], add)
}
