//! Tests of which axes some residuals still depend on, for iterated sure independence screening (Fan and Lv, 2008).
//!
//! An axis can show in their mean, in their size, or in a product with another axis. Axes that are each too weak to show can
//! matter together, which the global test of Goeman et al. (2006) tells. All are tests on ranks.

use optrec_core::data::Sites;
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::parallel;
use optrec_core::numeric::quantile::two_sided_normal;
use optrec_core::numeric::statistics::mean;
use optrec_dense::single::Factor;

use crate::bins::Column;

/// The most groups of neighbouring rows along an axis, and the fewest rows for each.
const GROUPS: usize = 16;
const ROWS_PER_GROUP: usize = 10;
/// The chance that a round of tests takes in an axis that does not matter.
const FALSE_ALARM: f64 = 0.1;
/// No residual counts for more than so many standard deviations.
const CLIP: f64 = 4.0;
/// In standard deviations: what the global tests of single axes and of pairs must reach.
const JOINT: [f64; 2] = [2.7, 4.0];
/// The squared correlation at which two axes go together.
const CORRELATED: f32 = 0.4;
/// The most multiplications for the pairs, and the most axes that have any.
const PAIR_WORK: usize = 2_000_000_000;
const MOST_PAIRED: usize = 1000;

/// An axis as groups of rows.
struct Ranks {
    groups: Vec<u8>,
    counts: [f64; GROUPS],
    /// A straight line and a parabola in the rank of each group, with mean 0 and variance 1 over the rows, and orthogonal.
    contrasts: [[f64; GROUPS]; 2],
}

pub struct Screen {
    axes: Vec<Ranks>,
}

/// What some residuals depend on.
pub struct Findings {
    /// For each axis, the strength of its evidence in standard deviations, less what chance could give.
    pub margins: Vec<f64>,
    /// Whether the axes that are neither known nor significant matter together.
    pub is_diffuse: bool,
    /// Those of them that go with one that is. Such an axis can matter by how it differs from that, which no test of it alone
    /// shows.
    pub companions: Vec<usize>,
}

impl Ranks {
    fn new(values: &[f64]) -> Self {
        let Column { cuts, bins, .. } = Column::new(values);
        let count = (values.len() / ROWS_PER_GROUP).clamp(3, GROUPS).min(cuts.len() + 1);
        let groups = Vec::from_iter(bins.iter().map(|&bin| (usize::from(bin) * count / (cuts.len() + 1)) as u8));
        let (mut counts, mut before) = ([0.0; GROUPS], 0.0);
        groups.iter().for_each(|&group| counts[usize::from(group)] += 1.0);
        let average =
            |term: &dyn Fn(usize) -> f64| (0..GROUPS).map(|k| counts[k] * term(k)).sum::<f64>() / values.len() as f64;
        let standardised = |raw: [f64; GROUPS]| {
            let centre = average(&|k| raw[k]);
            let size = average(&|k| (raw[k] - centre).powi(2)).sqrt();
            raw.map(|own| if size > 1e-6 { (own - centre) / size } else { 0.0 })
        };
        let line = standardised(counts.map(|count| (before + count / 2.0, before += count).0));
        let skew = average(&|k| line[k].powi(3));
        Self { groups, counts, contrasts: [line, standardised(line.map(|x| x * x - skew * x))] }
    }

    /// For standardised numbers: the χ² of the line, that of the parabola, and that of all the groups with its freedom.
    fn squares(&self, numbers: &[f64]) -> ([f64; 2], (f64, usize)) {
        let mut sums = [0.0; GROUPS];
        self.groups.iter().zip(numbers).for_each(|(&group, number)| sums[usize::from(group)] += number);
        let along = |contrast: [f64; GROUPS]| sums.iter().zip(contrast).map(|(sum, own)| sum * own).sum::<f64>();
        let filled = || sums.iter().zip(self.counts).filter(|(_, count)| *count > 0.0);
        let all = (filled().map(|(sum, count)| sum * sum / count).sum(), filled().count() - 1);
        (self.contrasts.map(|contrast| along(contrast).powi(2) / numbers.len() as f64), all)
    }
}

/// A χ² in standard deviations of a normal law, after Wilson and Hilferty.
fn normalised(square: f64, freedom: f64) -> f64 {
    let variance = 2.0 / (9.0 * freedom.max(1.0));
    ((square / freedom.max(1.0)).cbrt() - 1.0 + variance) / variance.sqrt()
}

fn standardised(numbers: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let once = |numbers: &[f64]| {
        let (centre, size) = (mean(numbers.iter().copied()), spread(numbers.iter().copied()).max(1e-300));
        Vec::from_iter(numbers.iter().map(|own| ((own - centre) / size).clamp(-CLIP, CLIP)))
    };
    once(&once(&Vec::from_iter(numbers)))
}

impl Screen {
    /// The sites are in random order.
    pub fn new(sites: &Sites) -> Self {
        Self { axes: parallel::map(0..sites.dimension(), |axis| Ranks::new(&Vec::from_iter(sites.axis(axis)))) }
    }

    /// Tests the residuals, at its sites, of a fit to the axes that are `known`.
    pub fn test(&self, residuals: &[f64], known: &[usize]) -> Findings {
        let residuals = standardised(residuals.iter().copied());
        let (sizes, count) = (standardised(residuals.iter().map(|own| own.abs())), self.axes.len());
        let chance = |tests: usize| two_sided_normal(1.0 - FALSE_ALARM / tests as f64);
        let single = chance(4 * count);
        let (mut margins, lines): (Vec<_>, Vec<_>) = parallel::map_indices(count, 64, |axis| {
            let ([line, parabola], (all, freedom)) = self.axes[axis].squares(&residuals);
            let size = self.axes[axis].squares(&sizes).0.iter().sum();
            let tests = [(line, 1), (line + parabola, 2), (all, freedom), (size, 2)];
            (
                tests.into_iter().fold(0.0, |most, (square, freedom)| normalised(square, freedom as f64).max(most))
                    - single,
                line,
            )
        })
        .into_iter()
        .unzip();

        let [pairs, correlations] = self.pairs(&residuals);
        let paired = pairs.len().isqrt();
        let (double, places) = (chance(paired * paired), || (0..paired).flat_map(|a| (0..a).map(move |b| (a, b))));
        for (a, b) in places().filter(|(a, b)| f64::from(pairs[a * paired + b]) > double * double) {
            // A pair is a weaker reason than an axis alone, so it comes after those.
            [a, b].into_iter().for_each(|axis| margins[axis] = margins[axis].max(1e-3));
        }
        let mut is_open = Vec::from_iter(margins.iter().map(|&margin| margin <= 0.0));
        known.iter().for_each(|&axis| is_open[axis] = false);
        let varies = |axis: usize| self.axes[axis].contrasts[0] != [0.0; GROUPS];
        let open = Vec::from_iter((0..count).filter(|&axis| is_open[axis] && varies(axis)));
        // Correlated axes count as fewer, by Satterthwaite's rule.
        let shared =
            places().filter(|&(a, b)| is_open[a] && is_open[b]).map(|(a, b)| f64::from(correlations[a * paired + b]));
        let inflation = 1.0 + 2.0 * shared.sum::<f64>().max(0.0) / open.len().clamp(1, paired) as f64;
        let together = |squares: &mut dyn Iterator<Item = f64>, inflation: f64| {
            let (sum, count) = squares.fold((0.0, 0.0), |(sum, count), square| (sum + square, count + 1.0));
            normalised(sum / inflation, count / inflation)
        };
        let products = places().filter(|&(a, b)| (is_open[a] || is_open[b]) && varies(a) && varies(b));
        let is_diffuse = together(&mut open.iter().map(|&axis| lines[axis]), inflation) > JOINT[0]
            || together(&mut products.map(|(a, b)| pairs[a * paired + b].into()), inflation * inflation) > JOINT[1];
        let goes_with = |a: usize, b: usize| !is_open[b] && correlations[a * paired + b] > CORRELATED;
        let companions = open.iter().copied().filter(|&a| a < paired && (0..paired).any(|b| goes_with(a, b))).collect();
        Findings { margins, is_diffuse, companions }
    }

    /// For each pair of the first axes: the χ² of their product, and their squared correlation beyond what chance gives.
    fn pairs(&self, residuals: &[f64]) -> [Vec<f32>; 2] {
        let axes = &self.axes[..self.axes.len().min(MOST_PAIRED)];
        let rows = residuals.len().min(PAIR_WORK / axes.len().pow(2));
        let line = |own: &Ranks, row: usize| own.contrasts[0][usize::from(own.groups[row])];
        let table = |term: &dyn Fn(f64, f64) -> f64| {
            Vec::from_iter(axes.iter().flat_map(|own| (0..rows).map(|row| term(line(own, row), residuals[row]) as f32)))
        };
        let (lines, squares) = (table(&|x, _| x), table(&|x, residual| x * x * residual.abs()));
        let factors = [(&lines, &table(&|x, residual| x * residual)), (&squares, &squares), (&lines, &lines)];
        let products = parallel::map(factors, |(left, right)| {
            let mut product = vec![0.0; axes.len().pow(2)];
            Factor::new(left, rows).times(Factor::new(right, rows).transposed(), &mut product);
            product
        });
        let count = rows as f32;
        [
            products[0].iter().zip(&products[1]).map(|(sum, variance)| sum * sum / variance.max(1e-6)).collect(),
            products[2].iter().map(|sum| (sum / count).powi(2) - count.recip()).collect(),
        ]
    }
}

#[cfg(test)]
mod tests {
    use optrec_core::data::Domain;
    use optrec_core::spatial::grid;

    use super::*;

    fn found(truth: impl Fn(&[f64]) -> f64) -> (Vec<usize>, bool) {
        let all = grid::uniform(&Domain::new(vec![[-1.0, 1.0]; 101]).unwrap(), 600, 3, "sites");
        let sites = Sites::from_flat(100, all.iter().flat_map(|site| &site[..100]).copied().collect());
        let values = Vec::from_iter(all.iter().map(truth));
        let Findings { margins, is_diffuse, .. } = Screen::new(&sites).test(&values, &[]);
        ((0..100).filter(|&axis| margins[axis] > 0.0).collect(), is_diffuse)
    }

    #[test]
    fn a_wave_a_product_a_size_and_a_diffuse_sum_are_each_found_and_noise_is_not() {
        assert_eq!(found(|x| x[100]), (vec![], false));
        assert_eq!(found(|x| (14.0 * x[3]).cos() + x[100]), (vec![3], false));
        assert_eq!(found(|x| x[5] * x[8] + x[100]), (vec![5, 8], false));
        assert_eq!(found(|x| x[9].exp() * x[100]), (vec![9], false));
        assert!(found(|x| x[..100].iter().sum::<f64>() / 12.0 + x[100]).1);
    }
}
