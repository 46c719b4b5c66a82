//! The coordinates that the default learns from, where they are not just those of the sites.
//!
//! They are the inputs that matter, a mark for each gap that is common, and the effects of labels that are too many to have an
//! axis each.

use super::{Array, Facets, Input, Projection, Samples, Schema, Sites, label_code};

/// The share of a core over which a tail loses half its slope.
pub const TAIL: f64 = 0.125;

/// One number of a site. It is NaN where the site lacks what it needs.
#[derive(Debug, Clone, PartialEq)]
pub enum Feature {
    /// A coordinate, with what stands for a gap in it if gaps have a feature too. Beyond its `core`, if it has one, it grows
    /// only as a logarithm.
    Number { axis: usize, fill: Option<f64>, core: Option<[f64; 2]> },
    /// 1 if a coordinate has a gap, and else 0.
    Gap { axis: usize },
    /// A number for each label of the category whose coordinates start at this axis.
    Label { axis: usize, table: Array },
    /// A function on a polygon that sets apart places which are near only across its boundary.
    Barrier { facets: Facets, projection: Projection },
}

/// A feature that says how much of a row is unknown: a gap, or the doubt about a label's effect.
#[derive(Debug, Clone, PartialEq)]
pub struct Hiding {
    pub feature: Feature,
    /// The variance that it adds where it is 1, over that of the noise.
    pub ratio: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Features {
    pub list: Vec<Feature>,
    pub hiding: Vec<Hiding>,
    /// The first of the list that shares one length scale with all after it, if they are too many for one each.
    pub shared_from: Option<usize>,
}

/// What learners are told of samples whose coordinates are features.
#[derive(Debug, Clone, PartialEq)]
pub struct Coded {
    /// For each axis, the ratio of its [`Hiding`], or 0.
    pub ratios: Vec<f64>,
    /// For each row, what its hidings multiply its variance by.
    pub dilutions: Option<Array>,
    pub shared_from: Option<usize>,
}

impl Feature {
    /// A coordinate as it is.
    pub fn plain(axis: usize) -> Self {
        Self::Number { axis, fill: None, core: None }
    }

    /// Adds its slope along each axis, times a factor.
    pub fn add_slopes(&self, site: &[f64], factor: f64, slopes: &mut [f64]) {
        match *self {
            Self::Number { axis, core, .. } => {
                let tail =
                    |[low, high]: [f64; 2]| (site[axis] - site[axis].clamp(low, high)).abs() / (TAIL * (high - low));
                slopes[axis] += factor / (1.0 + core.map_or(0.0, tail));
            }
            Self::Barrier { ref facets, projection } => {
                let [a, b] = [0, 1].map(|k| facets.nodes.as_chunks::<2>().0[facets.triangles[k] as usize]);
                let step = 1e-4 * crate::plane::distance(a, b);
                for axis in projection.axes() {
                    let at = |step: f64| {
                        self.value(&Vec::from_iter(
                            site.iter().enumerate().map(|(k, x)| if k == axis { x + step } else { *x }),
                        ))
                    };
                    slopes[axis] += factor * (at(step) - at(-step)) / (2.0 * step);
                }
            }
            Self::Gap { .. } | Self::Label { .. } => {}
        }
    }

    /// The first coordinate that it reads.
    pub fn axis(&self) -> usize {
        match self {
            Self::Number { axis, .. } | Self::Gap { axis } | Self::Label { axis, .. } => *axis,
            Self::Barrier { .. } => 0,
        }
    }

    #[inline]
    pub fn value(&self, site: &[f64]) -> f64 {
        match *self {
            Self::Number { axis, fill, core } => {
                let x = fill.filter(|_| site[axis].is_nan()).unwrap_or(site[axis]);
                core.map_or(x, |[low, high]| {
                    let (inside, unit) = (x.clamp(low, high), TAIL * (high - low));
                    inside + (unit * ((x - inside).abs() / unit).ln_1p()).copysign(x - inside)
                })
            }
            Self::Gap { axis } => site[axis].is_nan().into(),
            Self::Label { axis, ref table } => match label_code(table.len(), &site[axis..]) {
                code if code.is_nan() => code,
                code => table[code as usize],
            },
            Self::Barrier { ref facets, projection } => facets.value(projection.of(site)),
        }
    }

    /// Its value at a sample, whose gaps are filled.
    #[inline]
    pub fn of_sample(&self, samples: &Samples, index: usize) -> f64 {
        match self {
            Self::Gap { axis } => samples.gaps.iter().find(|own| own.axis == *axis).map_or(0.0, |own| own.marks[index]),
            _ => self.value(samples.sites().get(index)),
        }
    }
}

impl Features {
    /// Whether each reads coordinates that a schema has.
    pub fn suit(&self, schema: &Schema) -> bool {
        let has_labels = |axis: usize, count: usize| {
            schema.axes().any(|(input, axes)| {
                matches!(input, Input::Category { labels, .. } if labels.len() == count && axes.start == axis)
            })
        };
        let suits = |feature: &Feature| match feature {
            Feature::Label { axis, table } => has_labels(*axis, table.len()),
            Feature::Number { core: Some([low, high]), .. } if low >= high => false,
            Feature::Barrier { projection, .. } => projection.axes().end <= schema.dimension(),
            _ => feature.axis() < schema.dimension(),
        };
        !self.list.is_empty() && self.list.iter().chain(self.hiding.iter().map(|own| &own.feature)).all(suits)
    }

    /// The place of the first that is this very coordinate.
    pub fn place_of(&self, axis: usize) -> Option<usize> {
        self.list.iter().position(|feature| matches!(feature, Feature::Number { axis: own, .. } if *own == axis))
    }

    /// What the gaps and the rare labels of a row add to its dilution, given the value of each feature there.
    pub fn hidden(&self, value: impl Fn(&Feature) -> f64) -> f64 {
        self.hiding.iter().map(|own| (own.ratio * value(&own.feature)).max(0.0)).sum()
    }

    /// Those of a query.
    pub fn of_sites(&self, sites: &Sites) -> Sites {
        let point = |site: &[f64]| self.list.iter().map(|feature| feature.value(site)).collect();
        sites.mapped(self.list.len(), point, |axis| self.place_of(axis).unwrap_or(0))
    }

    /// The samples at their features, and the place of each among the samples that were given. `value` gives the feature in
    /// a place of the list, for a sample.
    pub fn encode(&self, samples: &Samples, value: impl Fn(usize, usize) -> f64) -> (Samples, Vec<usize>) {
        let (count, value) = (self.list.len(), &value);
        let all = (0..samples.len() * count).map(|k| value(k % count, k / count));
        let sites = Sites::from_flat(count, crate::memory::collected(all));
        let (mut ratios, mut dilutions) = (vec![0.0; count], vec![1.0; samples.len()]);
        for Hiding { feature, ratio } in &self.hiding {
            let place = self.list.iter().position(|other| other == feature);
            place.into_iter().for_each(|place| ratios[place] = *ratio);
            for (index, dilution) in dilutions.iter_mut().enumerate() {
                *dilution +=
                    ratio * place.map_or_else(|| feature.of_sample(samples, index), |place| value(place, index));
            }
        }
        let dilutions = (!self.hiding.is_empty()).then(|| dilutions.into());
        let coded =
            Samples { coded: Some(Coded { ratios, dilutions, shared_from: self.shared_from }), ..samples.clone() };
        coded.moved_with_rows(self.schema(samples), sites)
    }

    /// A number for each, which counts as true or false unless a query can lie between its values or beyond them.
    fn schema(&self, samples: &Samples) -> Schema {
        let (old, mut schema) = (samples.schema(), Schema::of_numbers(&[]));
        let inputs = Vec::from_iter(old.axes().flat_map(|(input, axes)| axes.map(move |_| input)));
        for (place, feature) in self.list.iter().enumerate() {
            let (input, name) = (inputs[feature.axis()], &samples.inputs()[feature.axis()]);
            let is_number = matches!(feature, Feature::Number { .. });
            let name = if is_number { name.clone() } else { format!("{name} (feature {})", place + 1) };
            if !is_number || matches!(input, Input::Category { .. }) || old.is_boolean(input) {
                schema.booleans.push(name.clone());
            }
            schema.inputs.push(Input::Number { name });
        }
        schema
    }
}

#[doc(hidden)]
impl Samples {
    /// What its gaps and rare labels multiply the variance of a sample by.
    #[inline]
    pub fn dilution(&self, index: usize) -> f64 {
        self.coded.as_ref().and_then(|coded| coded.dilutions.as_ref()).map_or(1.0, |all| all[index])
    }
}
