//! Finds two axes that some residuals vary with together, by the analysis of variance of the cells of a grid.

use crate::data::Sites;
use crate::numeric::statistics::{mean, ranks};

/// The rows in a cell on average. With fewer, the cells show finer patterns, but less surely.
const ROWS_PER_CELL: usize = 4;
/// The standard errors by which a pair must stand out. Derived: chance gives the best of a thousand pairs about four.
const SIGNIFICANCE: f64 = 6.0;
/// The most pairs that are tried, neighbouring axes first, and the most rows. They take a few milliseconds.
const MOST_PAIRS: usize = 1000;
const MOST_ROWS: usize = 1600;

/// The pair among these axes whose cells explain the most, if that is more than chance does, and the cells along each side.
/// Many rows must be in random order.
pub fn patterned_pair(sites: &Sites, axes: &[usize], residuals: &[f64]) -> Option<([usize; 2], usize)> {
    let residuals = &residuals[..residuals.len().min(MOST_ROWS)];
    let (count, bins) = (residuals.len(), (residuals.len() / ROWS_PER_CELL).isqrt());
    let places = Vec::from_iter(axes.iter().map(|&axis| {
        Vec::from_iter(ranks(&Vec::from_iter(sites.axis(axis).take(count))).into_iter().map(|rank| rank * bins / count))
    }));
    // Ranks keep a few large residuals from making a pattern.
    let ranks = ranks(residuals);
    let centre = mean(ranks.iter().map(|&rank| rank as f64));
    let scores = Vec::from_iter(ranks.iter().map(|&rank| rank as f64 - centre));
    let variance = mean(scores.iter().map(|score| score * score));
    let significance = |[a, b]: [usize; 2]| {
        let mut cells = vec![[0.0; 2]; bins * bins];
        for ((row, column), score) in places[a].iter().zip(&places[b]).zip(&scores) {
            let [rows, sum] = &mut cells[row * bins + column];
            (*rows, *sum) = (*rows + 1.0, *sum + score);
        }
        cells.retain(|cell| cell[0] > 0.0);
        let explained = cells.iter().map(|[rows, sum]| sum * sum / rows / variance).sum::<f64>();
        (explained - cells.len() as f64) / (2.0 * cells.len() as f64).sqrt()
    };
    let pairs = (1..axes.len())
        .filter(|_| bins > 2)
        .flat_map(|gap| (gap..axes.len()).map(move |b| [b - gap, b]))
        .take(MOST_PAIRS);
    let sure = pairs.map(|pair| (significance(pair), pair)).filter(|own| own.0 > SIGNIFICANCE);
    sure.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, pair)| (pair.map(|place| axes[place]), bins))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spatial::grid;

    #[test]
    fn a_chequerboard_is_found_and_noise_is_not() {
        let sites = grid::uniform(&"0:1,0:1,0:1,0:1,0:1".parse().unwrap(), 400, 0, "sites");
        let board = Vec::from_iter(sites.iter().map(|x| (13.0 * x[1]).sin() * (13.0 * x[3]).sin()));
        assert_eq!(patterned_pair(&sites, &[0, 1, 2, 3], &board), Some(([1, 3], 10)));
        assert_eq!(patterned_pair(&sites, &[0, 1, 2, 3], &Vec::from_iter(sites.axis(4))), None);
    }
}
