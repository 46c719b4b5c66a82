//! Trees that are being written down as a function.

use std::collections::HashMap;

use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::function::formula::{Built, Formula, Trees};
use optrec_core::numeric::norms::spread;

/// Trees are flat between their cuts, so their slope is that of a chord which reaches this many standard deviations each way.
const CHORD: f64 = 0.2;

#[derive(Default)]
pub struct Forest {
    places: HashMap<(usize, [u64; 2]), usize>,
    cuts: Vec<f64>,
    nodes: Vec<f64>,
    leaves: Vec<f64>,
}

impl Forest {
    /// Adds a node that cuts between two values of an axis. Its two subtrees follow.
    pub(crate) fn split(&mut self, axis: usize, ends: [f64; 2]) {
        let place = self.places.entry((axis, ends.map(f64::to_bits))).or_insert_with(|| {
            self.cuts.extend([axis as f64, ends[0], ends[1]]);
            self.cuts.len() / 3 - 1
        });
        self.nodes.push(*place as f64);
    }

    pub(crate) fn leaf(&mut self, value: f64) {
        self.nodes.push(-1.0);
        self.leaves.push(value);
    }

    /// Their sum, for data at these sites.
    pub fn function(self, sites: &Sites) -> Function {
        let trees = Trees::new(self.cuts.into(), self.nodes.into(), self.leaves.into(), sites.dimension());
        let some = sites.select((0..sites.len()).step_by(sites.len().div_ceil(4000)));
        let steps = (0..sites.dimension())
            .map(|axis| (CHORD * spread(some.axis(axis))).max(1e-9 * some.get(0)[axis].abs()).max(1e-100));
        let formula = Formula::Trees(trees.expect("the trees that were written are whole"));
        Function::Built(Built { formula, steps: steps.collect() }.into())
    }
}
