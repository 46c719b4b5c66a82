//! Sites with each coordinate as the place of its bin among the quantiles of its axis.

use optrec_core::data::Sites;
use optrec_core::numeric::parallel;
use optrec_core::numeric::statistics::sorted;

/// The cuts that a node tries at once. Fewer axes than this each get several.
pub const LANES: usize = 32;
/// The most bins along an axis. A step of the function is placed to within one.
const BINS: usize = 4096;
/// The most runs of neighbouring bins, so that a byte holds the place of one.
pub const RUNS: usize = 256;

/// The values along one axis.
pub struct Column {
    /// For each cut, the greatest value below it and the least above it.
    pub cuts: Vec<[f64; 2]>,
    pub bins: Vec<u16>,
    /// The bits that the place of a bin has beyond that of its run.
    pub shift: u32,
}

impl Column {
    pub fn new(values: &[f64]) -> Self {
        let mut tops = sorted(values.iter().copied().step_by(values.len().div_ceil(BINS - 1)));
        tops.dedup();
        // A rare value below all that were drawn, such as one label's, must have a bin of its own too.
        let below = values.iter().copied().filter(|&value| value < tops[0]).reduce(f64::max);
        tops.splice(..0, below.filter(|_| tops.len() < BINS - 1));
        let bins = Vec::from_iter(values.iter().map(|value| tops.partition_point(|top| top < value) as u16));
        let mut bottoms = vec![f64::INFINITY; tops.len() + 1];
        bins.iter().zip(values).for_each(|(&bin, &value)| bottoms[bin as usize] = bottoms[bin as usize].min(value));
        let cuts = tops.into_iter().zip(&bottoms[1..]).filter(|(_, next)| next.is_finite());
        let cuts = Vec::from_iter(cuts.map(|(top, &next)| [top, next]));
        Self { shift: (cuts.len() / RUNS + 1).next_power_of_two().ilog2(), cuts, bins }
    }

    fn of_each_axis(sites: &Sites) -> Vec<Self> {
        parallel::map(0..sites.dimension(), |axis| Self::new(&Vec::from_iter(sites.axis(axis))))
    }
}

/// The runs that every row lies in along some axes, and the last run of each that a cut can follow.
pub struct Lanes {
    pub runs: Vec<[u8; LANES]>,
    pub lasts: [u8; LANES],
}

pub struct Binned {
    pub(crate) columns: Vec<Column>,
    /// They go through the axes in turn, and start again to fill the last.
    pub(crate) lanes: Vec<Lanes>,
}

impl Binned {
    pub fn new(sites: &Sites) -> Self {
        let columns = Column::of_each_axis(sites);
        let lanes = parallel::map(0..columns.len().div_ceil(LANES), |set| {
            let own: [_; LANES] = std::array::from_fn(|lane| &columns[(set * LANES + lane) % columns.len()]);
            Lanes {
                runs: parallel::fill(sites.len(), |row| own.map(|own| (own.bins[row] >> own.shift) as u8)),
                lasts: own.map(|own| (own.cuts.len() >> own.shift).saturating_sub(1) as u8),
            }
        });
        Self { columns, lanes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_value_at_either_end_gets_a_cut() {
        let values = Vec::from_iter((0..20_000).map(|row| f64::from(row == 7) - f64::from(row == 8)));
        assert_eq!(Column::new(&values).cuts, [[-1.0, 0.0], [0.0, 1.0]]);
    }
}
