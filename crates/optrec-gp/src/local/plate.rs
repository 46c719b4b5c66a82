//! A thin-plate spline through the sites of a tile in the plane, with a quartic trend.
//!
//! A plate that rests on one tile alone is straight at its rim, while the plate through all the sites is bent there by
//! those beyond. They act as a smooth field, and the quartic stands in for it. So a tile of half the sites does as well.
//!
//! With W the whitened terms and y the whitened values, the quartic is the least-squares solution of W·a = y, and the
//! patch then fits what it leaves. WᵀW is the energy of the plates through the terms.

use optrec_core::data::Sites;
use optrec_core::function::quartic::{POWERS, Quartic, TERMS};
use optrec_core::numeric::simd::{combined, dot, vectorised};

use super::panels::{PANEL, Panels};
use super::patch::Patch;

/// The plate through any quartic must have this share of that quartic's own energy over the box. Otherwise the sites
/// miss some of it, and a fitted one could swing between them. Measured: 70 to 96 uniform sites show 0.3 to 0.4, and
/// four lines 0.2.
const SEEN: f64 = 0.2;
const PADDED: usize = TERMS.next_multiple_of(PANEL);

pub struct Correction<'a> {
    patch: &'a Patch<'a>,
    frame: Quartic,
    /// The terms at each site, and whitened.
    terms: Vec<[f64; TERMS]>,
    whitened: Vec<[f64; TERMS]>,
    factor: Panels,
}

impl<'a> Correction<'a> {
    /// `sites` are those of the patch, and lie in the box. There is none if they do not settle a quartic.
    pub fn new(patch: &'a Patch, sites: &Sites, sides: &[[f64; 2]]) -> Option<Self> {
        let middle = [0, 1].map(|axis| sides[axis][0].midpoint(sides[axis][1]));
        let reach = [0, 1].map(|axis| (sides[axis][1] - middle[axis]).max(middle[axis] - sides[axis][0]));
        let frame = Quartic { middle, reach, ..Quartic::NONE };
        let terms = Vec::from_iter(sites.iter().map(|site| frame.terms(site)));
        let whitened = patch.whiten_each(&terms);
        let gram: [_; TERMS] =
            std::array::from_fn(|j| vectorised!(combined(whitened.iter().map(|row| row[j]), &whitened)));
        let halves = reach.map(|reach| reach / patch.unit());
        factor(|i, j| gram[j][i] - SEEN * energy(POWERS[i], POWERS[j], halves))?;
        Some(Self { patch, frame, terms, whitened, factor: factor(|i, j| gram[j][i])? })
    }

    /// The quartic of the fit to a value for each site. It is taken off those values.
    pub fn take_from(&self, values: &mut [f64]) -> Quartic {
        let mut solution = self.along_terms(values);
        self.factor.solve_upper(&mut solution);
        let coefficients = std::array::from_fn(|term| solution[term]);
        for (value, terms) in values.iter_mut().zip(&self.terms) {
            *value -= terms.iter().zip(&coefficients).map(|(term, coefficient)| term * coefficient).sum::<f64>();
        }
        Quartic { coefficients, ..self.frame }
    }

    /// As [`Patch::precision`], when the quartic too must come from the others.
    pub fn precision(&self, member: usize) -> f64 {
        let taken = self.along_terms(&Vec::from_iter((0..self.terms.len()).map(|k| f64::from(k == member))));
        self.patch.precision(member) - self.patch.ratio() * dot(&taken, &taken)
    }

    /// The whitened values, in an orthonormal basis of the whitened terms.
    fn along_terms(&self, values: &[f64]) -> [f64; PADDED] {
        let values = self.patch.whiten(values);
        let mut products = [0.0; PADDED];
        products[..TERMS].copy_from_slice(&vectorised!(combined(values.iter().copied(), &self.whitened)));
        self.factor.solve_lower(&mut products);
        products
    }
}

/// The factor of a matrix with a row for each term, from its lower triangle.
fn factor(entry: impl Fn(usize, usize) -> f64) -> Option<Panels> {
    Panels::factor_of(PADDED, |i, j| if j <= i && i < TERMS { entry(i, j) } else { f64::from(i == j) })
}

/// ∫ fₓₓgₓₓ + 2fₓᵧgₓᵧ + fᵧᵧgᵧᵧ over a box with these half sides, for two terms.
fn energy([i, j]: [usize; 2], [k, l]: [usize; 2], [a, b]: [f64; 2]) -> f64 {
    if (i + k) % 2 == 1 || (j + l) % 2 == 1 {
        return 0.0;
    }
    // The integral from −1 to 1 of the product of two powers' derivatives of one order.
    let along = |p: usize, q: usize, order: usize| match p.min(q) >= order {
        true => 2.0 * (0..order).map(|n| (p - n) * (q - n)).product::<usize>() as f64 / (p + q + 1 - 2 * order) as f64,
        false => 0.0,
    };
    let aspect = (b / a).powi(2);
    let [xx, xy, yy] = [2, 1, 0].map(|order| along(i, k, order) * along(j, l, 2 - order));
    (xx * aspect + 2.0 * xy + yy / aspect) / (a * b)
}

#[cfg(test)]
mod tests {
    use optrec_core::data::Domain;
    use optrec_core::kernel::Kernel;
    use optrec_core::spatial::grid;

    use super::*;

    const SIDES: [[f64; 2]; 2] = [[5.0, 5.1], [0.0, 0.08]];

    /// The value at a site of the fit to some others, the weight of the last of those, and its precision.
    fn fitted(sites: &Sites, truth: impl Fn(&[f64]) -> f64, site: &Sites) -> Option<[f64; 3]> {
        let (kernel, last) = (Kernel::thin_plate(&Sites::from_flat(2, vec![0.0, 0.0, 9.0, 9.0])), sites.len() - 1);
        let patch = Patch::new(&kernel, sites, &Vec::from_iter(0..=last), |_| 0.0).unwrap();
        let (correction, mut values) =
            (Correction::new(&patch, sites, &SIDES)?, Vec::from_iter(sites.iter().map(truth)));
        let quartic = correction.take_from(&mut values);
        let sum = patch.fit(&values, sites.clone());
        Some([sum.values(site)[0] + quartic.value(site.get(0)), sum.weights[last], correction.precision(last)])
    }

    #[test]
    fn a_quartic_is_reproduced_and_leaving_out_matches_a_refit() {
        let all = grid::uniform(&Domain::new(SIDES.to_vec()).unwrap(), 101, 0, "sites");
        let (rest, last) = (all.select(0..100), all.select([100]));
        let quartic = |site: &[f64]| (10.0 * (site[0] - 5.0) + 20.0 * site[1]).powi(4);
        assert!((fitted(&rest, quartic, &last).unwrap()[0] - quartic(last.get(0))).abs() < 1e-9);

        let wave = |site: &[f64]| (150.0 * site[0] + 90.0 * site[1]).sin();
        let ([without, ..], [_, weight, precision]) =
            (fitted(&rest, wave, &last).unwrap(), fitted(&all, wave, &last).unwrap());
        assert!((wave(last.get(0)) - without - weight / precision).abs() < 1e-8);
    }

    #[test]
    fn four_lines_settle_no_quartic() {
        let sites = (0..120).flat_map(|k| [5.0 + f64::from(k / 4) / 290.0, 0.01 + 0.02 * f64::from(k % 4)]);
        let sites = Sites::from_flat(2, sites.collect());
        assert!(fitted(&sites, |site| site[0], &sites).is_none());
    }
}
