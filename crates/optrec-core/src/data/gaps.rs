//! Gaps in the inputs of samples, which the default uses and a stated class cannot.

use std::collections::BTreeSet;

use super::{Array, Input, Samples, Sites, is_clean, label_code, label_coordinate};
use crate::numeric::statistics::median;
use crate::{Error, Result};

/// The gaps along one axis.
#[derive(Debug, Clone, PartialEq)]
pub struct Gaps {
    pub axis: usize,
    /// What the sites hold in their place.
    pub fill: f64,
    /// 1 for each row that has one, and 0 for the others.
    pub marks: Array,
}

/// The sites with each gap at the median of these rows, and where the gaps were.
pub(super) fn filled(sites: &Sites, rows: &[usize]) -> (Sites, Vec<Gaps>) {
    if !sites.are_points() || is_clean(sites.coordinates()) {
        return (sites.clone(), Vec::new());
    }
    let (dimension, mut coordinates, mut gaps) = (sites.dimension(), sites.coordinates().to_vec(), Vec::new());
    for axis in (0..dimension).filter(|&axis| sites.axis(axis).any(f64::is_nan)) {
        let mut present = Vec::from_iter(rows.iter().map(|&row| sites.get(row)[axis]).filter(|x| !x.is_nan()));
        let fill = if present.is_empty() { 0.0 } else { median(&mut present) };
        coordinates.iter_mut().skip(axis).step_by(dimension).filter(|x| x.is_nan()).for_each(|x| *x = fill);
        gaps.push(Gaps { axis, fill, marks: sites.axis(axis).map(|x| f64::from(x.is_nan())).collect() });
    }
    (Sites::from_flat(dimension, coordinates), gaps)
}

#[doc(hidden)]
impl Samples {
    /// The sites of some samples as a query has them, with NaN for a gap.
    pub fn queries(&self, indices: impl Iterator<Item = usize> + Clone) -> Sites {
        let sites = self.sites.select(indices.clone());
        if self.gaps.is_empty() {
            return sites;
        }
        let mut coordinates = sites.coordinates().to_vec();
        for (site, index) in coordinates.chunks_mut(sites.dimension()).zip(indices) {
            self.gaps.iter().filter(|own| own.marks[index] > 0.0).for_each(|own| site[own.axis] = f64::NAN);
        }
        Sites::from_flat(sites.dimension(), coordinates)
    }

    /// Whether a stated class can take them as they are.
    pub fn is_strict(&self) -> bool {
        let is_plain = |input: &Input| match input {
            Input::Category { labels, .. } => !labels[0].is_empty() && labels.len() <= super::MOST_ONE_HOT,
            _ => true,
        };
        self.gaps.is_empty() && self.optional.is_empty() && self.schema.inputs.iter().all(is_plain)
    }

    /// The samples for a stated class: the rows that have no gap, the labels of those, and no optional input.
    pub fn strict(self) -> Result<Self> {
        if self.is_strict() {
            return Ok(self);
        }
        let inputs = Vec::from_iter(self.schema.axes().map(|(input, axes)| (input, axes.start)));
        let is_kept = |input: &Input| self.optional.iter().all(|unused| unused.name != input.columns()[0]);
        let is_blank = |place: usize, row: usize| match inputs[place] {
            (input @ Input::Category { labels, .. }, axis) => {
                is_kept(input) && labels[0].is_empty() && label_code(labels.len(), &self.sites.get(row)[axis..]) == 0.0
            }
            (_, axis) => self.gaps.iter().any(|own| own.axis == axis && own.marks[row] > 0.0),
        };
        let rows = Vec::from_iter((0..self.len()).filter(|&row| !(0..inputs.len()).any(|place| is_blank(place, row))));
        let left_out = self.left_out + self.len() - rows.len();
        if rows.is_empty() {
            let worst =
                (0..inputs.len()).max_by_key(|&place| (0..self.len()).filter(|&row| is_blank(place, row)).count());
            return Err(Error::NoRows { left_out, column: inputs[worst.unwrap_or(0)].0.columns()[0].clone() });
        }
        let whole = Self { left_out, optional: Vec::new(), ..self.part(rows) };
        let met = Vec::from_iter(inputs.iter().map(|&(input, axis)| match input {
            Input::Category { labels, .. } => {
                whole.sites.iter().map(|site| label_code(labels.len(), &site[axis..]) as usize).collect()
            }
            _ => BTreeSet::new(),
        }));
        let schema = self.schema.strict(&self.optional, |place, code| met[place].contains(&code))?;
        let pairs = Vec::from_iter(inputs.iter().filter(|(input, _)| is_kept(input)).zip(schema.axes()));
        let recode = |site: &[f64]| {
            let mut own = Vec::with_capacity(site.len());
            for &(&(old, axis), (new, ref axes)) in &pairs {
                if let (Input::Category { labels: all, .. }, Input::Category { labels, .. }) = (old, new) {
                    let label = &all[label_code(all.len(), &site[axis..]) as usize];
                    let code = labels.partition_point(|other| other < label) as f64;
                    own.extend((0..axes.len()).map(|axis| label_coordinate(labels.len(), code, axis)));
                } else {
                    own.extend(&site[axis..][..axes.len()]);
                }
            }
            own
        };
        let axis = |old: usize| pairs.iter().find(|pair| pair.0.1 == old).map_or(0, |pair| pair.1.1.start);
        let sites = whole.sites.mapped(schema.dimension(), recode, axis);
        Ok(whole.moved_with_rows(schema.clone(), sites).0)
    }
}
