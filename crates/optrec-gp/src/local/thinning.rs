//! The sites whose values need most of the norm that all of them do, by backward elimination.
//!
//! With Q the inverse of the kernel matrix, leaving out site i lowers the square of the least norm by (Q·y)ᵢ²/Qᵢᵢ. Vecchia's
//! sparse inverse gives that for every site at once. Those that cost least are dropped, a share at a time.

use optrec_core::data::Sites;
use optrec_core::kernel::Kernel;
use optrec_core::numeric::simd::largest;
use optrec_core::{Monitor, Result};

use super::by_dimension;
use super::vecchia::{Coarse, columns, sparse_dot};

/// Measured: the earlier sites that each one is conditioned on, by the number of inputs. A ranking needs few.
const NEIGHBOURS: [usize; 4] = [7, 15, 23, 23];
/// Measured: the share of the sites that each round keeps. A larger one chooses little better, and takes more rounds.
const KEPT: f64 = 0.7;
/// A round keeps only this share if that costs under half of what can still be spared, as with smooth data.
const LEAP: f64 = 0.08;

/// Norms are estimates, in the kernel's own norm.
pub struct Thinned {
    pub kept: Vec<usize>,
    /// The least norm for all the sites.
    pub norm: f64,
}

/// Keeps from `fewest` to `most` sites, of which a few are spread at random. Given the least norm for all of them,
/// `spare` gives that of the part of the function which may be left out.
pub fn thin(
    kernel: &Kernel,
    ridge: f64,
    sites: &Sites,
    values: &[f64],
    [fewest, most]: [usize; 2],
    spare: impl Fn(f64) -> f64,
    monitor: Monitor,
) -> Result<Thinned> {
    let Coarse { few, norm, rest } = Coarse::new(kernel, ridge, sites, values)?;
    let (unit, neighbours) = (largest(&rest).max(f64::MIN_POSITIVE), by_dimension(sites.dimension(), NEIGHBOURS));
    let mut is_spread = vec![false; sites.len()];
    few.iter().for_each(|&site| is_spread[site] = true);
    // The square of the norm that these sites need beyond the coarse fit, and the sites in falling order of their share.
    let ranked = |kept: &[usize]| -> Result<(f64, Vec<usize>)> {
        let values = Vec::from_iter(kept.iter().map(|&site| rest[site] / unit));
        let (mut square, mut sums) = (0.0, vec![[0.0, f64::MIN_POSITIVE]; kept.len()]);
        columns(kernel, &sites.select(kept.iter().copied()), ridge, neighbours, monitor, |members, u| {
            let innovation = sparse_dot(&members, &u, &values);
            square += innovation * innovation;
            for (member, u) in members.into_iter().zip(u) {
                let [coefficient, diagonal] = sums[member];
                sums[member] = [coefficient + innovation * u, diagonal + u * u];
            }
        })?;
        let cost = |(&site, [coefficient, diagonal]): (&usize, [f64; 2])| {
            (if is_spread[site] { f64::INFINITY } else { coefficient * coefficient / diagonal }, site)
        };
        let mut costs = Vec::from_iter(kept.iter().zip(sums).map(cost));
        costs.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        Ok((square, costs.into_iter().map(|(_, site)| site).collect()))
    };
    let (mut square, mut kept) = ranked(&Vec::from_iter(0..sites.len()))?;
    let norm = norm.hypot(unit * square.sqrt());
    let needed = square - (spare(norm) / unit).powi(2);
    while kept.len() > fewest {
        let round = |share: f64, floor: usize| ranked(&kept[..floor.max((share * kept.len() as f64) as usize)]);
        let mut next = round(LEAP, fewest)?;
        if next.0 < square.midpoint(needed).max(needed) {
            next = round(KEPT, if kept.len() > most { most } else { fewest })?;
            if next.0 < needed && kept.len() <= most {
                break;
            }
        }
        (square, kept) = next;
    }
    Ok(Thinned { kept, norm })
}
