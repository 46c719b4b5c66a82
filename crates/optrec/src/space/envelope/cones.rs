//! Finds the lowest cone over some ceilings and the highest under some floors, in one search of a k-d tree.
//!
//! A box is passed over if even its extreme height is too far away to matter, and a leaf also if the plane under its
//! heights is.
//!
//! Nearby queries go down the tree together,
//! one in each lane of a vector, since walking the tree costs more than its leaves do.

use std::sync::Arc;

use crate::Sites;
use crate::numeric::elementary::power;
use crate::numeric::parallel;
use crate::numeric::simd::{inline_dot, vectorised};
use crate::numeric::tree::{Tree, outside};

/// Sites in a leaf: a few vector registers' worth.
const LEAF: usize = 32;
/// Queries that are searched for together.
pub const PACKET: usize = 16;

/// The value of an envelope, and the site whose cone gives it.
#[derive(Debug, Clone, Copy, Default)]
pub struct End {
    pub value: f64,
    pub site: usize,
}

/// Floors and ceilings in a tree.
#[derive(Debug)]
pub struct Cones {
    tree: Arc<Tree>,
    /// For each leaf, rows of `LEAF` numbers: minus the floors, the ceilings, then each coordinate.
    leaves: Vec<[f64; LEAF]>,
    /// For each node, the least of minus its floors and of its ceilings, and where its rows start if it is a leaf.
    nodes: Vec<([f64; 2], usize)>,
    /// For each leaf, a slope g along each axis, then its length, then the least of minus the floors plus g·(x − o) and
    /// of the ceilings less it, where o is its first site.
    planes: Vec<f64>,
}

impl Cones {
    pub fn tree(sites: &Sites) -> Arc<Tree> {
        Arc::new(Tree::new(sites, &vec![1.0; sites.dimension()], LEAF))
    }

    pub fn new(tree: Arc<Tree>, floors: &[f64], ceilings: &[f64]) -> Self {
        let mut leaves = Vec::with_capacity(tree.leaves().count() * (2 + tree.sites().dimension()));
        let mut nodes = vec![([0.0; 2], 0); tree.nodes().len()];
        for (index, node) in tree.nodes().iter().enumerate().rev() {
            if node.second > 0 {
                nodes[index].0 = [0, 1].map(|side| f64::min(nodes[index + 1].0[side], nodes[node.second].0[side]));
                continue;
            }
            // A short leaf repeats its last site.
            let point = |lane: usize| (node.points.start + lane).min(node.points.end - 1);
            let heights: [[f64; LEAF]; 2] = [(floors, -1.0), (ceilings, 1.0)]
                .map(|(heights, sign)| std::array::from_fn(|lane| sign * heights[tree.order()[point(lane)]]));
            nodes[index] = (heights.map(|row| row.into_iter().fold(f64::INFINITY, f64::min)), leaves.len());
            leaves.extend(heights);
            leaves.extend(
                (0..tree.sites().dimension())
                    .map(|axis| std::array::from_fn(|lane| tree.sites().get(point(lane))[axis])),
            );
        }
        let dimension = tree.sites().dimension();
        let mut planes = vec![0.0; leaves.len() / (2 + dimension) * (3 + dimension)];
        vectorised!(
            for (rows, plane) in leaves.chunks_exact(2 + dimension).zip(planes.chunks_exact_mut(3 + dimension)) {
                fit_plane(rows, plane);
            }
        );
        Self { tree, leaves, nodes, planes }
    }

    pub fn search(&self, constant: f64, exponent: f64) -> Search<'_> {
        Search { cones: self, constant, exponent }
    }
}

/// A bit for each lane in which the first number is below the second.
#[inline(always)]
fn lanes_below(a: &[f64; PACKET], b: &[f64; PACKET]) -> u64 {
    let mut bits = 0;
    for lane in 0..PACKET {
        bits |= u64::from(a[lane] < b[lane]).wrapping_neg() & LANE_BITS[lane];
    }
    bits
}

/// A few sweeps of least squares, one axis at a time. Any slope would do: the offsets make the plane a bound.
#[inline(always)]
fn fit_plane(rows: &[[f64; LEAF]], plane: &mut [f64]) {
    let (slopes, rest) = plane.split_at_mut(rows.len() - 2);
    let (mut tilts, mut offsets, mut left) = ([0.0; LEAF], [0.0; LEAF], [0.0; LEAF]);
    for _ in 0..2 {
        for (slope, row) in slopes.iter_mut().zip(&rows[2..]) {
            for point in 0..LEAF {
                offsets[point] = row[point] - row[0];
                left[point] = (rows[1][point] - rows[1][0] - (rows[0][point] - rows[0][0])) / 2.0 - tilts[point];
            }
            let mean = inline_dot(&offsets, &[1.0 / LEAF as f64; LEAF]);
            let centred = offsets.map(|offset| offset - mean);
            let change = inline_dot(&centred, &left) / inline_dot(&centred, &centred).max(1e-300);
            *slope += change;
            for point in 0..LEAF {
                tilts[point] += change * offsets[point];
            }
        }
    }
    rest[0] = inline_dot(slopes, slopes).sqrt();
    for (side, sign) in [(0, 1.0), (1, -1.0)] {
        rest[1 + side] = (0..LEAF).map(|point| rows[side][point] + sign * tilts[point]).fold(f64::INFINITY, f64::min);
    }
}

/// Cones of one steepness.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    cones: &'a Cones,
    constant: f64,
    exponent: f64,
}

/// A box in each lane, with minus the lower envelope and the upper one as found so far.
struct Packet {
    /// For each axis, the near ends and the far ends.
    sides: Vec<[[f64; PACKET]; 2]>,
    best: [[f64; PACKET]; 2],
    points: [[usize; PACKET]; 2],
    /// Whether every box is a point.
    has_points: bool,
}

const LANE_BITS: [u64; PACKET] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768];
const OPEN: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

impl Search<'_> {
    /// The lower and upper envelope at a site.
    pub fn ends(self, site: &[f64]) -> [End; 2] {
        self.run(1, |_, axis| [site[axis]; 2], |_| OPEN)[0]
    }

    /// The same with distances taken from a box: the most that the lower and the least that the upper can be in it.
    pub fn ends_from(self, cell: &[[f64; 2]]) -> [End; 2] {
        self.run(1, |_, axis| cell[axis], |_| OPEN)[0]
    }

    /// The same at many sites.
    pub fn all_ends(self, sites: &Sites) -> Vec<[End; 2]> {
        let mut order = parallel::map_indices(sites.len(), 4096, |row| (self.cones.tree.leaf_of(sites.get(row)), row));
        order.sort_unstable_by_key(|(leaf, _)| *leaf);
        let (order, mut ends) =
            (Vec::from_iter(order.into_iter().map(|(_, row)| row)), vec![[End::default(); 2]; sites.len()]);
        let found = parallel::map(order.chunks(32 * PACKET), |rows| {
            Vec::from_iter(rows.chunks(PACKET).flat_map(|rows| self.beyond(sites, rows, |_| OPEN)))
        });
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
        let (tree, dimension) = (&self.cones.tree, self.cones.tree.sites().dimension());
        // An idle lane has found the best that there can be.
        let mut packet = Packet {
            sides: vec![[[0.0; PACKET]; 2]; dimension],
            best: [[f64::NEG_INFINITY; PACKET]; 2],
            points: [[0; PACKET]; 2],
            has_points: true,
        };
        let (mut homes, mut site) = ([None; PACKET], vec![0.0; dimension]);
        for (lane, home) in homes.iter_mut().enumerate().take(count) {
            for (axis, (sides, x)) in packet.sides.iter_mut().zip(&mut site).enumerate() {
                [sides[0][lane], sides[1][lane]] = side(lane, axis);
                *x = sides[0][lane];
                packet.has_points &= sides[0][lane] == sides[1][lane];
            }
            let limits = limits(lane);
            (packet.best[0][lane], packet.best[1][lane]) = (-limits[0], limits[1]);
            *home = (limits == OPEN).then(|| tree.leaf_of(&site));
        }
        vectorised!(self.walk(&mut packet, &homes[..count]));
        let end = |side: usize, lane: usize, sign: f64| End {
            value: sign * packet.best[side][lane],
            site: tree.order()[packet.points[side][lane]],
        };
        std::array::from_fn(|lane| [end(0, lane, -1.0), end(1, lane, 1.0)])
    }

    /// Each lane that has no limits first searches the leaf that it lies in, which leaves most boxes out of reach.
    #[inline(always)]
    fn walk(self, packet: &mut Packet, homes: &[Option<usize>]) {
        let Cones { tree, nodes, .. } = self.cones;
        for (lane, home) in homes.iter().enumerate() {
            if let Some(home) = home {
                self.search_leaf(packet, lane, *home);
            }
        }
        let (mut waiting, mut count, reach) = ([0; 64], 1, self.constant.recip().min(1e300));
        while count > 0 {
            count -= 1;
            let (index, mut rises) = (waiting[count], [0.0; PACKET]);
            for ([start, end], [lows, highs]) in tree.sides(index).iter().zip(&packet.sides) {
                for lane in 0..PACKET {
                    let offset = outside(start - highs[lane], lows[lane] - end);
                    rises[lane] = offset.mul_add(offset, rises[lane]);
                }
            }
            let ((least, _), node) = (nodes[index], &tree.nodes()[index]);
            // With straight cones, comparing squares spares a root on the way to the next branch.
            let (is_straight, mut rooms) = (self.exponent == 1.0, [0.0; PACKET]);
            if !is_straight {
                self.raise(&mut rises);
            }
            for lane in 0..PACKET {
                let room = outside(packet.best[0][lane] - least[0], packet.best[1][lane] - least[1]);
                rooms[lane] = if is_straight { (room * reach).powi(2) } else { room };
            }
            let mut hopeful = lanes_below(&rises, &rooms);
            if hopeful != 0 && node.second > 0 {
                let is_below = packet.sides[node.axis][0][hopeful.trailing_zeros() as usize % PACKET] < node.cut;
                (waiting[count], waiting[count + 1]) =
                    if is_below { (node.second, index + 1) } else { (index + 1, node.second) };
                count += 2;
                continue;
            }
            if hopeful != 0 && is_straight {
                self.raise(&mut rises);
                hopeful &= self.beats_plane(packet, index, &rises);
            }
            while hopeful != 0 {
                let lane = hopeful.trailing_zeros() as usize % PACKET;
                hopeful &= hopeful - 1;
                if homes[lane] != Some(index) {
                    self.search_leaf(packet, lane, index);
                }
            }
        }
    }

    /// A bit for each lane that a leaf may still improve. Under a plane with slope g, a cone from the leaf is no lower
    /// at x than the plane is, plus (K − |g|) times the distance.
    #[inline(always)]
    fn beats_plane(self, packet: &Packet, leaf: usize, rises: &[f64; PACKET]) -> u64 {
        let (Cones { leaves, nodes, planes, .. }, dimension) = (self.cones, packet.sides.len());
        let (slopes, rest) = planes[nodes[leaf].1 / (2 + dimension) * (3 + dimension)..].split_at(dimension);
        let share = 1.0 - rest[0] / self.constant;
        if !(share > 0.0 && packet.has_points) {
            return u64::MAX;
        }
        let (mut tilts, mut rooms, stretch) = ([0.0; PACKET], [0.0; PACKET], share.recip());
        for ((slope, row), [sites, _]) in slopes.iter().zip(&leaves[nodes[leaf].1 + 2..]).zip(&packet.sides) {
            for lane in 0..PACKET {
                tilts[lane] += slope * (sites[lane] - row[0]);
            }
        }
        for lane in 0..PACKET {
            let (lower, upper) = (rest[1] - tilts[lane], rest[2] + tilts[lane]);
            rooms[lane] = outside(packet.best[0][lane] - lower, packet.best[1][lane] - upper) * stretch;
        }
        lanes_below(rises, &rooms)
    }

    #[inline(always)]
    fn search_leaf(self, packet: &mut Packet, lane: usize, leaf: usize) {
        let Cones { tree, leaves, nodes, .. } = self.cones;
        let (rows, mut rises) = (&leaves[nodes[leaf].1..], [0.0; LEAF]);
        for (row, [lows, highs]) in rows[2..].iter().zip(&packet.sides) {
            for point in 0..LEAF {
                let offset = outside(row[point] - highs[lane], lows[lane] - row[point]);
                rises[point] = offset.mul_add(offset, rises[point]);
            }
        }
        self.raise(&mut rises);
        for (side, heights) in rows[..2].iter().enumerate() {
            let mut is_better = false;
            for point in 0..LEAF {
                is_better |= heights[point] + rises[point] < packet.best[side][lane];
            }
            if !is_better {
                continue;
            }
            // As whole numbers in the same order, with the point in the last five bits, one minimum finds both.
            let mut least = i64::MAX;
            for point in 0..LEAF {
                let bits = (heights[point] + rises[point]).to_bits() as i64;
                least = least.min((bits ^ ((bits >> 63) & i64::MAX)) & !(LEAF as i64 - 1) | point as i64);
            }
            let point = least as usize % LEAF;
            let (value, best) = (heights[point] + rises[point], packet.best[side][lane]);
            let found = (value, tree.nodes()[leaf].points.start + point.min(tree.nodes()[leaf].points.len() - 1));
            (packet.best[side][lane], packet.points[side][lane]) =
                std::hint::select_unpredictable(value < best, found, (best, packet.points[side][lane]));
        }
    }

    /// Turns squared distances into the rise of a cone over them.
    #[inline(always)]
    fn raise<const N: usize>(self, squares: &mut [f64; N]) {
        if self.exponent == 1.0 {
            for square in squares {
                *square = self.constant * square.sqrt();
            }
        } else {
            for square in squares {
                *square = if *square > 0.0 {
                    self.constant * power(*square + f64::MIN_POSITIVE, self.exponent / 2.0)
                } else {
                    0.0
                };
            }
        }
    }
}
