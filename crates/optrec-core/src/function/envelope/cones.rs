//! Finds the lowest cone over some ceilings and the highest under some floors, by branch and bound in a k-d tree.
//!
//! A box is passed over if its lowest height is too far away to matter, or a plane under its heights is: over a plane
//! with slope g, a cone of steepness K from the box is no lower at x than the plane, plus K − |g| times the distance.
//! Nearby queries go down the tree together, one in each lane of a vector, since walking costs more than the leaves do.
//! No path inside a polygon is shorter than a straight line, so only the sites that pass that test need theirs.

use std::sync::Arc;

use super::Modulus;
use crate::data::Sites;
use crate::numeric::elementary::power;
use crate::numeric::parallel;
use crate::numeric::simd::{inline_dot, vectorised};
use crate::plane::plan;
use crate::spatial::tree::{Tree, outside};

/// Sites in a leaf: a few vector registers' worth. Larger leaves mean a shorter walk but more distances.
const LEAF: usize = 32;
/// Queries that are searched for together. More would share the walk further, but each would visit more nodes.
pub const PACKET: usize = 16;

const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// The value of an envelope, and the site whose cone gives it.
#[derive(Debug, Clone, Copy, Default)]
pub struct End {
    pub value: f64,
    pub site: usize,
}

/// Floors and ceilings in a tree. Heights come in pairs: minus the floor, and the ceiling.
#[derive(Debug)]
pub struct Cones {
    tree: Arc<Tree>,
    /// For each leaf, rows of `LEAF` numbers: the two heights, then each coordinate.
    leaves: Vec<[f64; LEAF]>,
    nodes: Vec<Minorants>,
    /// For each node, the slope g of its planes along each axis.
    slopes: Vec<f64>,
}

/// Lower bounds on a node's heights: constants, and planes.
#[derive(Debug, Clone, Copy, Default)]
struct Minorants {
    least: [f64; 2],
    /// At the box's near corner, the planes with slopes −g and g.
    planes: [f64; 2],
    /// |g|.
    steepness: f64,
    /// Where a leaf's rows start.
    rows: usize,
}

impl Cones {
    pub fn tree(sites: &Sites, modulus: &Modulus) -> Arc<Tree> {
        Arc::new(Tree::new(sites, &Vec::from_iter((0..sites.dimension()).map(|axis| modulus.rate(axis))), LEAF))
    }

    pub fn new(tree: Arc<Tree>, floors: &[f64], ceilings: &[f64]) -> Self {
        let dimension = tree.sites().dimension();
        let mut leaves = vec![[0.0; LEAF]; tree.leaves().count() * (2 + dimension)];
        let (mut nodes, mut slopes) =
            (vec![Minorants::default(); tree.nodes().len()], vec![0.0; tree.nodes().len() * dimension]);
        let mut used = leaves.len();
        for (index, node) in tree.nodes().iter().enumerate().rev() {
            let ((own, later), sides) = (slopes[index * dimension..].split_at_mut(dimension), tree.sides(index));
            nodes[index] = if node.second == 0 {
                used -= 2 + dimension;
                let rows = &mut leaves[used..][..2 + dimension];
                // A short leaf repeats its last site.
                for (lane, point) in
                    node.points.clone().chain(std::iter::repeat(node.points.end - 1)).take(LEAF).enumerate()
                {
                    (rows[0][lane], rows[1][lane]) = (-floors[tree.order()[point]], ceilings[tree.order()[point]]);
                    rows[2..].iter_mut().zip(tree.sites().get(point)).for_each(|(row, &x)| row[lane] = x);
                }
                Minorants { rows: used, ..vectorised!(leaf_minorants(rows, sides, own)) }
            } else {
                let children = [index + 1, node.second]
                    .map(|child| (nodes[child], tree.sides(child), &later[(child - index - 1) * dimension..]));
                merged_minorants(children, sides, own)
            };
        }
        Self { tree, leaves, nodes, slopes }
    }

    pub fn search<'a>(&'a self, constant: f64, modulus: &'a Modulus) -> Search<'a> {
        Search { cones: self, constant, modulus, is_straight: modulus.exponent == 1.0 && modulus.slopes.is_none() }
    }
}

/// Finds a slope by two sweeps of least squares, one axis at a time. Any would do, since the planes are then lowered.
#[inline(always)]
fn leaf_minorants(rows: &[[f64; LEAF]], sides: &[[f64; 2]], slopes: &mut [f64]) -> Minorants {
    let (mut tilts, mut offsets, mut left) = ([0.0; LEAF], [0.0; LEAF], [0.0; LEAF]);
    for _ in 0..2 {
        for ((slope, row), [corner, _]) in slopes.iter_mut().zip(&rows[2..]).zip(sides) {
            for point in 0..LEAF {
                offsets[point] = row[point] - corner;
                left[point] = (rows[1][point] - rows[1][0] - (rows[0][point] - rows[0][0])) / 2.0 - tilts[point];
            }
            let mean = inline_dot(&offsets, &[1.0 / LEAF as f64; LEAF]);
            let mut centred = offsets;
            for offset in &mut centred {
                *offset -= mean;
            }
            let change = inline_dot(&centred, &left) / inline_dot(&centred, &centred).max(1e-300);
            *slope += change;
            for point in 0..LEAF {
                tilts[point] += change * offsets[point];
            }
        }
    }
    let [mut below, mut above] = [rows[0], rows[1]];
    for point in 0..LEAF {
        below[point] += tilts[point];
        above[point] -= tilts[point];
    }
    Minorants {
        least: [least(rows[0]), least(rows[1])],
        planes: [least(below), least(above)],
        steepness: inline_dot(slopes, slopes).sqrt(),
        rows: 0,
    }
}

/// A node's bounds, its sides, and its slopes.
type Child<'a> = (Minorants, &'a [[f64; 2]], &'a [f64]);

/// Takes the mean slope of two boxes, with planes that lie under each one's throughout its box.
fn merged_minorants(children: [Child; 2], sides: &[[f64; 2]], slopes: &mut [f64]) -> Minorants {
    slopes.iter_mut().enumerate().for_each(|(axis, slope)| *slope = children[0].2[axis].midpoint(children[1].2[axis]));
    let plane = |side: usize, sign: f64| {
        let each = children.map(|(minorants, inner, own)| {
            let axes = inner.iter().zip(own).zip(sides.iter().zip(&*slopes));
            let shifts = axes.map(|(([low, high], own), ([corner, _], slope))| {
                (sign * (own - slope) * (high - low)).min(0.0) - sign * slope * (low - corner)
            });
            minorants.planes[side] + shifts.sum::<f64>()
        });
        lesser(each[0], each[1])
    };
    let least = [0, 1].map(|side| lesser(children[0].0.least[side], children[1].0.least[side]));
    Minorants {
        least,
        planes: [plane(0, -1.0), plane(1, 1.0)],
        steepness: slopes.iter().map(|slope| slope * slope).sum::<f64>().sqrt(),
        rows: 0,
    }
}

#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// Adds an offset to a squared distance or, if it has a rate, to a weighted sum of offsets.
#[inline(always)]
fn summed(offset: f64, rate: Option<f64>, sum: f64) -> f64 {
    offset.mul_add(rate.unwrap_or(offset), sum)
}

/// The place of the least sum, to within its last five bits. With the place in those bits, one minimum finds it.
#[inline(always)]
fn lowest(heights: &[f64; LEAF], rises: &[f64; LEAF]) -> usize {
    let mut sums = [0.0; LEAF];
    for point in 0..LEAF {
        let sum = lesser(heights[point] + rises[point], f64::MAX);
        sums[point] = f64::from_bits(sum.to_bits() & !(LEAF as u64 - 1) | point as u64);
    }
    least(sums).to_bits() as usize % LEAF
}

#[inline(always)]
fn least(mut numbers: [f64; LEAF]) -> f64 {
    for half in [16, 8, 4, 2, 1] {
        for point in 0..half {
            numbers[point] = lesser(numbers[point], numbers[point + half]);
        }
    }
    numbers[0]
}

/// Cones of one steepness.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    cones: &'a Cones,
    constant: f64,
    modulus: &'a Modulus,
    /// Whether they rise in proportion to the Euclidean distance, or faster round a bend.
    is_straight: bool,
}

/// A box in each lane, with minus the lower envelope and the upper one as found so far.
struct Packet {
    /// For each axis, the near ends and the far ends.
    sides: Vec<[[f64; PACKET]; 2]>,
    best: [[f64; PACKET]; 2],
    points: [[usize; PACKET]; 2],
    /// Whether planes may rule boxes out, as they can for straight cones at points.
    uses_planes: bool,
    /// A bit for each lane whose distances are along paths in a polygon.
    bent_lanes: u64,
}

impl Search<'_> {
    /// The lower and upper envelope at a site.
    pub fn ends(self, site: &[f64]) -> [End; 2] {
        self.run(1, |_, axis| [site[axis]; 2], |_| UNBOUNDED)[0]
    }

    /// The same with distances taken from a box: the most that the lower and the least that the upper can be in it.
    pub(super) fn ends_from(self, cell: &[[f64; 2]]) -> [End; 2] {
        self.run(1, |_, axis| cell[axis], |_| UNBOUNDED)[0]
    }

    /// The same at many sites, up to 2³².
    pub fn all_ends(self, sites: &Sites) -> Vec<[End; 2]> {
        let mut order = parallel::map_indices(sites.len(), 4096, |row| {
            (self.cones.tree.leaf_of(sites.get(row)) as u64) << 32 | row as u64
        });
        order.sort_unstable();
        let order = Vec::from_iter(order.into_iter().map(|key| key as u32 as usize));
        let found = parallel::map(order.chunks(32 * PACKET), |rows| {
            let mut found = Vec::with_capacity(rows.len());
            rows.chunks(PACKET).for_each(|rows| found.extend(self.beyond(sites, rows, |_| UNBOUNDED)));
            found
        });
        let mut ends = vec![[End::default(); 2]; sites.len()];
        order.into_iter().zip(found.into_iter().flatten()).for_each(|(row, found)| ends[row] = found);
        ends
    }

    /// For up to [`PACKET`] sites that lie close together: the lower envelope where it is above the first limit and the
    /// upper where it is below the second; otherwise those limits.
    pub fn beyond<L: Fn(usize) -> [f64; 2]>(
        self,
        sites: &Sites,
        rows: &[usize],
        limits: L,
    ) -> impl Iterator<Item = [End; 2]> + use<L> {
        self.run(rows.len(), |lane, axis| [sites.get(rows[lane])[axis]; 2], |lane| limits(rows[lane]))
            .into_iter()
            .take(rows.len())
    }

    fn run(
        self,
        count: usize,
        side: impl Fn(usize, usize) -> [f64; 2],
        limits: impl Fn(usize) -> [f64; 2],
    ) -> [[End; 2]; PACKET] {
        let tree = &self.cones.tree;
        // An idle lane has found the best that there can be.
        let (sides, best) = (vec![[[0.0; PACKET]; 2]; tree.sites().dimension()], [[f64::NEG_INFINITY; PACKET]; 2]);
        let mut packet = Packet { sides, best, points: [[0; PACKET]; 2], uses_planes: self.is_straight, bent_lanes: 0 };
        for lane in 0..count {
            for (axis, [lows, highs]) in packet.sides.iter_mut().enumerate() {
                [lows[lane], highs[lane]] = side(lane, axis);
                packet.uses_planes &= lows[lane] == highs[lane];
            }
            let is_inside = |outline: &crate::plane::Outline| outline.contains([0, 1].map(|axis| side(lane, axis)[0]));
            packet.bent_lanes |= u64::from(self.modulus.outline.as_ref().is_some_and(is_inside)) << lane;
            (packet.best[0][lane], packet.best[1][lane]) = (-limits(lane)[0], limits(lane)[1]);
        }
        vectorised!(self.walk(&mut packet));
        let end = |side: usize, lane: usize, sign: f64| End {
            value: sign * packet.best[side][lane],
            site: tree.order()[packet.points[side][lane]],
        };
        std::array::from_fn(|lane| [end(0, lane, -1.0), end(1, lane, 1.0)])
    }

    #[inline(always)]
    fn walk(self, packet: &mut Packet) {
        let (mut waiting, mut count) = ([0; 64], 1);
        while count > 0 {
            count -= 1;
            let index = waiting[count];
            let (mut open_lanes, node) = (self.open_lanes(packet, index), &self.cones.tree.nodes()[index]);
            if open_lanes != 0 && node.second > 0 {
                let is_below = packet.sides[node.axis][0][open_lanes.trailing_zeros() as usize % PACKET] < node.cut;
                (waiting[count], waiting[count + 1]) =
                    if is_below { (node.second, index + 1) } else { (index + 1, node.second) };
                count += 2;
                continue;
            }
            while open_lanes != 0 {
                self.search_leaf(packet, open_lanes.trailing_zeros() as usize % PACKET, index);
                open_lanes &= open_lanes - 1;
            }
        }
    }

    /// A bit for each lane that a node may still improve.
    #[inline(always)]
    fn open_lanes(self, packet: &Packet, node: usize) -> u64 {
        let (Cones { tree, nodes, slopes, .. }, mut squares, mut tilts) = (self.cones, [0.0; PACKET], [0.0; PACKET]);
        for (axis, (([start, end], slope), [lows, highs])) in
            tree.sides(node).iter().zip(&slopes[node * packet.sides.len()..]).zip(&packet.sides).enumerate()
        {
            let rate = self.rate(axis);
            for lane in 0..PACKET {
                let (before, beyond) = (start - highs[lane], lows[lane] - end);
                squares[lane] = summed(outside(before, beyond), rate, squares[lane]);
                tilts[lane] = before.mul_add(-slope, tilts[lane]);
            }
        }
        let (Minorants { least, planes, steepness, .. }, [lower, upper], mut rooms) =
            (nodes[node], &packet.best, [0.0; PACKET]);
        if self.is_straight {
            // Comparing squared distances spares a root on the way to the next branch.
            let is_gentle = packet.uses_planes && steepness < self.constant;
            let (planes, spare) =
                if is_gentle { (planes, self.constant - steepness) } else { ([f64::NEG_INFINITY; 2], 1.0) };
            let (reach, slant) = (lesser(self.constant.recip(), 1e300), spare.recip());
            for lane in 0..PACKET {
                let below = lesser((lower[lane] - planes[0] + tilts[lane]) * slant, (lower[lane] - least[0]) * reach);
                let above = lesser((upper[lane] - planes[1] - tilts[lane]) * slant, (upper[lane] - least[1]) * reach);
                rooms[lane] = outside(below, above).powi(2);
            }
        } else {
            self.raise(&mut squares);
            for lane in 0..PACKET {
                rooms[lane] = outside(lower[lane] - least[0], upper[lane] - least[1]);
            }
        }
        const BITS: [u64; PACKET] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768];
        let mut bits = 0;
        for lane in 0..PACKET {
            bits |= u64::from(squares[lane] < rooms[lane]).wrapping_neg() & BITS[lane];
        }
        bits
    }

    #[inline(always)]
    fn search_leaf(self, packet: &mut Packet, lane: usize, leaf: usize) {
        let Cones { tree, leaves, nodes, .. } = self.cones;
        let (rows, points, mut rises) = (&leaves[nodes[leaf].rows..], &tree.nodes()[leaf].points, [0.0; LEAF]);
        for (axis, (row, [lows, highs])) in rows[2..].iter().zip(&packet.sides).enumerate() {
            let rate = self.rate(axis);
            for point in 0..LEAF {
                let offset = outside(row[point] - highs[lane], lows[lane] - row[point]);
                rises[point] = summed(offset, rate, rises[point]);
            }
        }
        if self.is_straight {
            // Half the leaves improve nothing, which their squared distances show without a root.
            let (reach, best, mut signs) =
                (lesser(self.constant.recip(), 1e300), [packet.best[0][lane], packet.best[1][lane]], 0);
            for ((square, below), above) in rises.iter().zip(&rows[0]).zip(&rows[1]) {
                let room = outside(best[0] - below, best[1] - above) * reach;
                signs |= room.mul_add(-room, *square).to_bits();
            }
            if signs >> 63 == 0 {
                return;
            }
        }
        self.raise(&mut rises);
        if packet.bent_lanes >> lane & 1 == 1 {
            return self.follow_paths(packet, lane, leaf, &rises);
        }
        let [lower, upper] = &mut packet.best;
        let (low, high) = (lowest(&rows[0], &rises), lowest(&rows[1], &rises));
        for (side, best, point) in [(0, &mut lower[lane], low), (1, &mut upper[lane], high)] {
            let (found, place) = (rows[side][point] + rises[point], &mut packet.points[side][lane]);
            *place = std::hint::select_unpredictable(found < *best, (points.start + point).min(points.end - 1), *place);
            *best = lesser(found, *best);
        }
    }

    /// Tries the sites of a leaf whose `straight` rises would improve a lane, the best first.
    #[inline(never)]
    fn follow_paths(self, packet: &mut Packet, lane: usize, leaf: usize, straight: &[f64; LEAF]) {
        let Cones { tree, leaves, nodes, .. } = self.cones;
        let (points, site) =
            (&tree.nodes()[leaf].points, Vec::from_iter(packet.sides.iter().map(|side| side[0][lane])));
        for (side, heights) in leaves[nodes[leaf].rows..][..2].iter().enumerate() {
            let mut hopeful = *straight;
            hopeful[points.len()..].fill(f64::INFINITY);
            loop {
                let (point, best) = (lowest(heights, &hopeful), &mut packet.best[side][lane]);
                if (heights[point] + hopeful[point]).partial_cmp(best) != Some(std::cmp::Ordering::Less) {
                    break;
                }
                let other = tree.sites().get(points.start + point);
                let is_seen =
                    self.modulus.outline.as_ref().is_none_or(|outline| outline.sees(plan(&site), plan(other)));
                let found = heights[point]
                    + if is_seen { straight[point] } else { self.constant * self.modulus.reach(&site, other) };
                if found < *best {
                    (*best, packet.points[side][lane]) = (found, points.start + point);
                }
                hopeful[point] = f64::INFINITY;
            }
        }
    }

    #[inline(always)]
    fn rate(self, axis: usize) -> Option<f64> {
        self.modulus.slopes.as_ref().map(|slopes| slopes[axis])
    }

    /// Turns what [`summed`] gives into the rise of a cone.
    #[inline(always)]
    fn raise<const N: usize>(self, squares: &mut [f64; N]) {
        if self.is_straight {
            for square in squares {
                *square = self.constant * square.sqrt();
            }
        } else if self.modulus.slopes.is_some() {
            for length in squares {
                *length *= self.constant;
            }
        } else {
            for square in squares {
                *square = if *square > 0.0 {
                    self.constant * power(*square + f64::MIN_POSITIVE, self.modulus.exponent / 2.0)
                } else {
                    0.0
                };
            }
        }
    }
}
