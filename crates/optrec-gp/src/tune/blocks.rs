//! Parts of the data that are treated as independent, so that their composite likelihood is quick.

use optrec_core::data::Samples;
use optrec_core::numeric::norms::square_distance;
use optrec_core::numeric::random;
use optrec_core::numeric::statistics::distinct;
use optrec_core::spatial::tree::Tree;

use super::spreads;
use crate::Pooled;

/// The rows of a [`pilot`] sample: from everywhere, and about each of two sites. More would steady what it shows, at a
/// cost that grows as their cube.
const SCATTERED: usize = 200;
const CLUSTERED: usize = 80;

/// Up to `whole` sites are one block. More are cut into at most `count` blocks of `size`.
#[derive(Debug, Clone, Copy)]
pub struct Blocks {
    pub whole: usize,
    pub size: usize,
    pub count: usize,
}

impl Blocks {
    /// One block is drawn from everywhere, and sees the long range. The others are of neighbours, and see the short.
    pub fn cut(self, data: &Pooled, lengths: &[f64], seed: u64) -> Vec<Pooled> {
        let Self { whole, size, count } = self;
        if data.len() <= whole {
            return vec![data.clone()];
        }
        let size = size.min(data.len().div_ceil(2));
        let order = random::shuffled(data.len(), seed, "blocks");
        let rest = data.select(&order[size..]);
        let tree = Tree::new(&rest.sites, &Vec::from_iter(lengths.iter().map(|length| length.recip())), size);
        let leaves = Vec::from_iter(tree.leaves());
        let chosen = random::shuffled(leaves.len(), seed, "patches").into_iter().take(count - 1);
        std::iter::once(data.select(&order[..size])).chain(chosen.map(|leaf| rest.select(leaves[leaf]))).collect()
    }
}

/// A pilot sample: a few hundred of these rows, which show both the long range and the short.
pub fn pilot(samples: &Samples, rows: &[usize], seed: u64) -> Samples {
    if rows.len() <= SCATTERED + 2 * CLUSTERED {
        return samples.part(rows.to_vec());
    }
    let drawn = rand::seq::index::sample(&mut random::stream(seed, "glimpse"), rows.len(), SCATTERED);
    let (mut chosen, sites) = (Vec::from_iter(drawn.into_iter().map(|k| rows[k])), samples.sites());
    let rates =
        Vec::from_iter(spreads(&sites.select(chosen.iter().copied())).iter().map(|spread| spread.max(1e-140).recip()));
    for centre in [chosen[0], chosen[1]].map(|row| sites.get(row)) {
        let square = |row: usize| square_distance(sites.get(row), centre, &rates);
        // Single precision, so that rounding breaks no tie on a lattice.
        let mut near = Vec::from_iter(rows.iter().map(|&row| (f64::min(square(row), 1e30) as f32, row)));
        near.select_nth_unstable_by(CLUSTERED, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        chosen.extend(near[..CLUSTERED].iter().map(|&(_, row)| row));
    }
    samples.part(distinct(chosen))
}
