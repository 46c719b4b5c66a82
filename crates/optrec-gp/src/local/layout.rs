//! Cuts space into overlapping tiles that each hold about the same number of sites.
//!
//! In up to three dimensions tiles are nearly cubes, with margins in proportion. So empty space gets tiles as large as
//! its distance from the data, and those rest on distant sites. In more dimensions a margin of any use would hold all
//! the sites, so each cut leaves a fixed share of them on both sides, as in a spill tree (Liu et al., 2004).

use optrec_core::data::Sites;
use optrec_core::numeric::norms::spread;
use optrec_core::numeric::parallel;
use optrec_core::spatial::cover::{Cover, Ramps, UNLIMITED};
use optrec_core::spatial::neighbours::{Hole, Neighbourhoods, encloses};

use super::by_dimension;

/// A cube's margin, over its side. A wider one makes tiles agree better, and puts each site in more of them.
const MARGIN: f64 = 0.25;
/// Measured: its bump ends this far into the margin, beyond which its fit is poor.
const RAMP: f64 = 0.45;
/// Measured: the fewest and most distant sites of a cube that is not filled.
const DISTANT: [[usize; 2]; 4] = [[48, 200], [110, 400], [160, 400], [0, 0]];
/// Of the sites at a cut, this share on either side also goes to the other. It trades as `MARGIN` does.
const SPILL: f64 = 0.08;

pub struct Layout<'a> {
    pub cover: Cover,
    tiles: Tiles<'a>,
}

enum Tiles<'a> {
    Cubes { cutter: Cutter<'a>, cubes: Vec<Cube> },
    Listed(Vec<Vec<usize>>),
}

/// A cube with its margin, and the sites in that.
pub struct Enclosed {
    pub sides: Vec<[f64; 2]>,
    pub members: Vec<usize>,
}

#[derive(Clone)]
struct Cube {
    sides: Vec<[f64; 2]>,
    /// It has one once it needs no more cuts.
    margin: Option<f64>,
}

impl<'a> Layout<'a> {
    /// Tiles of about `size` of these distinct sites.
    pub fn new(sites: &'a Sites, neighbourhoods: &'a Neighbourhoods, size: usize) -> Self {
        let dimension = sites.dimension();
        let (ramps, tiles) = if dimension <= 3 && sites.len() > size {
            let cutter = Cutter { sites, neighbourhoods, size };
            let (ramps, cubes) = cutter.cubes();
            (ramps, Tiles::Cubes { cutter, cubes })
        } else {
            let (ramps, members): (Vec<_>, _) = spill(sites, &neighbourhoods.rates, size, SPILL).into_iter().unzip();
            (ramps.concat(), Tiles::Listed(members))
        };
        Self { cover: Cover::new(dimension, ramps.into_flattened().into()), tiles }
    }

    /// The sites that a tile rests on. They include all those at which its bump is not zero.
    ///
    /// A cube also rests on distant sites if it `needs_distant` ones, or if the near ones do not fill it.
    pub fn members(&self, tile: usize, needs_distant: bool) -> Vec<usize> {
        match &self.tiles {
            Tiles::Cubes { cutter, cubes } => cutter.members(&cubes[tile], needs_distant),
            Tiles::Listed(members) => members[tile].clone(),
        }
    }

    /// A tile's box and the sites in it, if it is a cube with enough of those and its bump ends within that box.
    pub fn enclosed(&self, tile: usize) -> Option<Enclosed> {
        let Tiles::Cubes { cutter, cubes } = &self.tiles else { return None };
        let cube = cutter.inside(&cubes[tile]);
        let ends = Vec::from_iter(self.cover.ramps(tile).iter().map(|&[start, _, _, end]| [start, end]));
        (encloses(&cube.sides, &ends) && 2 * cube.members.len() > cutter.size).then_some(cube)
    }
}

struct Cutter<'a> {
    sites: &'a Sites,
    neighbourhoods: &'a Neighbourhoods,
    size: usize,
}

impl Cutter<'_> {
    fn cubes(&self) -> (Vec<Ramps>, Vec<Cube>) {
        let (mut cubes, whole) = self.first_cubes();
        while cubes.iter().any(|cube| cube.margin.is_none()) {
            let rounds =
                parallel::map(cubes.chunks(64), |cubes| Vec::from_iter(cubes.iter().flat_map(|cube| self.cut(cube))));
            cubes = rounds.into_iter().flatten().collect();
        }
        let ramps = cubes.iter().flat_map(|Cube { sides, margin }| {
            sides.iter().zip(&whole).zip(&self.neighbourhoods.rates).map(|((&[low, high], whole), rate)| {
                let reach = RAMP * margin.unwrap_or(0.0) / rate;
                let ramp = |face: f64| [(face - reach).next_down(), (face + reach).next_up()];
                let [a, b] = if low > whole[0] { ramp(low) } else { [UNLIMITED[0], UNLIMITED[1]] };
                let [c, d] = if high < whole[1] { ramp(high) } else { [UNLIMITED[2], UNLIMITED[3]] };
                [a, b, c, d]
            })
        });
        (ramps.collect(), cubes)
    }

    /// The box of the data and slabs around it, which keep small tiles from reaching far out; and the hull of them all.
    fn first_cubes(&self) -> (Vec<Cube>, Vec<[f64; 2]>) {
        let mut whole = self.neighbourhoods.tree.sides(0).to_vec();
        let lengths = Vec::from_iter(self.neighbourhoods.lengths(&whole));
        let longest = lengths.iter().copied().fold(0.0, f64::max);
        let (padded, mut cubes) = (self.neighbourhoods.grown(&whole, longest / 2.0), vec![whole.clone()]);
        for axis in (0..whole.len()).filter(|&axis| 8.0 * lengths[axis] > longest) {
            for side in [[padded[axis][0], whole[axis][0]], [whole[axis][1], padded[axis][1]]] {
                cubes.push(with_side(&whole, axis, side));
            }
            whole[axis] = padded[axis];
        }
        (cubes.into_iter().map(|sides| Cube { sides, margin: None }).collect(), whole)
    }

    /// The cube with its margin, or its two parts. They are cut so that even data end in cubes of the full size.
    fn cut(&self, cube: &Cube) -> Vec<Cube> {
        let Cube { sides, margin: None } = cube else { return vec![cube.clone()] };
        let core = self.size as f64 / (1.0 + 2.0 * MARGIN).powi(sides.len() as i32);
        let (lengths, cores) =
            (Vec::from_iter(self.neighbourhoods.lengths(sides)), self.neighbourhoods.count(sides) as f64 / core);
        let axis =
            (0..sides.len()).fold(0, |best, axis| if lengths[axis] > 1.000_001 * lengths[best] { axis } else { best });
        let (side, [low, high]) = (side_of_parts(&lengths, cores), sides[axis]);
        let parts = (lengths[axis] / side).round().max(2.0);
        let cut = low + (high - low) * (parts / 2.0).floor() / parts;
        let is_small = cores < 1.5
            && 2 * self.neighbourhoods.count(&self.neighbourhoods.grown(sides, MARGIN * side)) < 3 * self.size;
        if is_small || cut <= low || cut >= high {
            return vec![Cube { sides: sides.clone(), margin: Some(MARGIN * side) }];
        }
        [[low, cut], [cut, high]].map(|side| Cube { sides: with_side(sides, axis, side), margin: None }).into()
    }

    fn inside(&self, Cube { sides, margin }: &Cube) -> Enclosed {
        let sides = self.neighbourhoods.grown(sides, margin.unwrap_or(0.0));
        Enclosed { members: self.neighbourhoods.inside(&sides), sides }
    }

    fn members(&self, cube @ Cube { sides, margin }: &Cube, needs_distant: bool) -> Vec<usize> {
        let (margin, Enclosed { sides: outer, mut members }) = (margin.unwrap_or(0.0), self.inside(cube));
        if needs_distant || !self.is_filled(&outer, &members) {
            let [fewest, most] = by_dimension(sides.len(), DISTANT);
            let budget = self.size.saturating_sub(members.len()).clamp(fewest, most);
            members.extend(self.neighbourhoods.beyond(sides, Hole { sides: &outer, margin }, budget));
        }
        members
    }

    /// Whether there are sites in every part of a box, which then hide those beyond.
    fn is_filled(&self, sides: &[[f64; 2]], members: &[usize]) -> bool {
        let cuts = [8_u32, 4, 3][sides.len() - 1];
        let rates = Vec::from_iter(sides.iter().map(|[low, high]| f64::from(cuts) / (high - low)));
        let part = |&i: &usize| {
            let along =
                self.sites.get(i).iter().zip(sides).zip(&rates).map(|((x, side), rate)| ((x - side[0]) * rate) as u32);
            along.fold(0, |part, along| cuts * part + along.min(cuts - 1))
        };
        members.iter().fold(0_u32, |seen, i| seen | 1 << part(i)).count_ones() == cuts.pow(sides.len() as u32)
    }
}

fn with_side(sides: &[[f64; 2]], axis: usize, side: [f64; 2]) -> Vec<[f64; 2]> {
    sides.iter().enumerate().map(|(other, &own)| if other == axis { side } else { own }).collect()
}

/// The side of the cubes of which `count` fill a box. Along its short sides, one is enough.
fn side_of_parts(lengths: &[f64], count: f64) -> f64 {
    let mut lengths = lengths.to_vec();
    lengths.sort_by(|a, b| b.total_cmp(a));
    lengths.truncate(lengths.partition_point(|&length| length > 0.0).max(1));
    let using = |axes: usize| {
        let volume: f64 = lengths[..axes].iter().map(|length| length / lengths[0]).product();
        lengths[0] * (volume / count.max(1.0)).powf((axes as f64).recip())
    };
    (2..=lengths.len()).rfind(|&axes| using(axes) <= lengths[axes - 1]).map_or(using(1), using)
}

/// Boxes of at most `size` sites, unless they are all equal, with those sites. Each cut is across the axis along which
/// the sites spread most, and leaves the share `overlap` of them on either side of the median to both boxes.
pub fn spill(sites: &Sites, rates: &[f64], size: usize, overlap: f64) -> Vec<(Vec<Ramps>, Vec<usize>)> {
    let (mut waiting, mut done) = (vec![(vec![UNLIMITED; rates.len()], Vec::from_iter(0..sites.len()))], Vec::new());
    while let Some((ramps, members)) = waiting.pop() {
        let along = |axis: usize| members.iter().map(move |&i| sites.get(i)[axis]);
        let cut = (members.len() > size).then(|| {
            let spreads = (0..rates.len()).map(|axis| (spread(along(axis)) * rates[axis], axis));
            let axis = spreads.reduce(|best, other| if other.0 > 1.000_001 * best.0 { other } else { best })?.1;
            Some((axis, ramp_across(along(axis).collect(), overlap)?))
        });
        let Some((axis, [low, high])) = cut.flatten() else {
            done.push((ramps, members));
            continue;
        };
        let (mut above, mut below) = (ramps.clone(), ramps);
        above[axis][..2].copy_from_slice(&[low, high]);
        below[axis][2..].copy_from_slice(&[low, high]);
        for ramps in [above, below] {
            let [start, _, _, end] = ramps[axis];
            let kept =
                members.iter().zip(along(axis)).filter(|&(_, x)| start < x && x < end).map(|(&i, _)| i).collect();
            waiting.push((ramps, kept));
        }
    }
    done
}

/// Two distinct numbers of these, on either side of their median.
fn ramp_across(mut numbers: Vec<f64>, overlap: f64) -> Option<[f64; 2]> {
    numbers.sort_unstable_by(f64::total_cmp);
    let [low, high] = [0.5 - overlap, 0.5 + overlap].map(|share| numbers[(share * numbers.len() as f64) as usize]);
    if low < high {
        return Some([low, high]);
    }
    let (under, through) = (numbers.partition_point(|&x| x < low), numbers.partition_point(|&x| x <= low));
    if under > numbers.len() - through { Some([numbers[under - 1], low]) } else { Some([low, *numbers.get(through)?]) }
}
