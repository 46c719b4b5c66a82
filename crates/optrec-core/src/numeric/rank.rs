//! Which columns of doubles are exactly independent, by elimination modulo primes.
//!
//! Times a power of two, each column holds whole numbers. A minor that vanishes modulo primes whose product passes
//! Hadamard's bound is 0, so a rank that none of them raises is the true one.

use super::parallel;

/// Derived: the primes lie just above this power of two, so a product of two residues fits in 64 bits.
const PRIME_BITS: usize = 30;

/// A double as an odd whole number, or 0, times a power of two.
fn split(x: f64) -> (i64, i32) {
    let (fraction, exponent) = libm::frexp(x);
    let whole = libm::ldexp(fraction, 53) as i64;
    let zeros = whole.trailing_zeros() % 64;
    (whole >> zeros, exponent - 53 + zeros as i32)
}

/// The powers of two of a column's least bit and of a bound on its entries.
fn bit_range(column: &[f64]) -> [i32; 2] {
    let ends = column.iter().filter(|&&x| x != 0.0).map(|&x| [split(x).1, libm::frexp(x).1]);
    ends.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default()
}

fn primes() -> impl Iterator<Item = u64> {
    (1_u64 << PRIME_BITS..).filter(|&n| (2..=n.isqrt()).all(|divisor| n % divisor != 0))
}

fn power(base: u64, exponent: u64, prime: u64) -> u64 {
    (0..64 - exponent.leading_zeros())
        .rev()
        .fold(1, |result, bit| result * result % prime * if exponent >> bit & 1 == 1 { base } else { 1 } % prime)
}

struct Eliminated {
    /// The places of the columns that are independent of those before them.
    kept: Vec<usize>,
    /// Whether each column has a part in some vanishing combination.
    is_involved: Vec<bool>,
}

/// Gaussian elimination modulo a prime.
fn eliminate(columns: &[&[f64]], prime: u64) -> Eliminated {
    let doublings = Vec::from_iter(std::iter::successors(Some(1), |x| Some(2 * x % prime)).take(2100));
    let (mut pivots, mut kept) = (Vec::<(usize, Vec<u64>)>::new(), Vec::new());
    let mut is_involved = vec![false; columns.len()];
    for (place, column) in columns.iter().enumerate() {
        if kept.len() == column.len() {
            return Eliminated { kept, is_involved: vec![true; columns.len()] };
        }
        let least = bit_range(column)[0];
        let residue = |(whole, exponent): (i64, i32)| match whole {
            0 => 0,
            _ => whole.rem_euclid(prime as i64) as u64 * doublings[(exponent - least) as usize] % prime,
        };
        // Below the entries stands the combination of the columns that gives them.
        let mut rest = Vec::from_iter(column.iter().map(|&x| residue(split(x))));
        rest.extend((0..=place).map(|other| u64::from(other == place)));
        for (row, pivot) in &pivots {
            let factor = prime - rest[*row];
            rest.iter_mut().zip(pivot).for_each(|(entry, pivot)| *entry = (*entry + factor * pivot) % prime);
        }
        match rest[..column.len()].iter().position(|&entry| entry != 0) {
            Some(row) => {
                let inverse = power(rest[row], prime - 2, prime);
                pivots.push((row, rest.iter().map(|entry| entry * inverse % prime).collect()));
                kept.push(place);
            }
            None => is_involved.iter_mut().zip(&rest[column.len()..]).for_each(|(is, &share)| *is |= share != 0),
        }
    }
    Eliminated { kept, is_involved }
}

/// The columns that [`eliminate`] keeps, given only some of their rows.
fn eliminate_on(columns: &[&[f64]], rows: &[usize], prime: u64) -> Vec<usize> {
    let parts = Vec::from_iter(columns.iter().map(|column| Vec::from_iter(rows.iter().map(|&row| column[row]))));
    eliminate(&Vec::from_iter(parts.iter().map(Vec::as_slice)), prime).kept
}

/// Whether it is proved that the rank of some columns is under `size`.
fn is_rank_under(columns: &[&[f64]], size: usize) -> bool {
    let cells = |row: usize| columns.iter().map(move |column| column[row]);
    let mut rows = Vec::from_iter(
        (0..columns.first().map_or(0, |column| column.len())).filter(|&row| cells(row).any(|x| x != 0.0)),
    );
    rows.sort_by(|&a, &b| cells(a).partial_cmp(cells(b)).unwrap_or(std::cmp::Ordering::Equal));
    rows.dedup_by(|a, b| cells(*a).eq(cells(*b)));
    let mut bits =
        Vec::from_iter(columns.iter().map(|column| bit_range(column)).map(|[low, high]| (high - low) as usize));
    bits.sort_unstable();
    let hadamard: usize = bits.iter().rev().take(size).map(|bits| bits + size.ilog2() as usize / 2 + 1).sum();
    let is_under = |prime: u64| eliminate_on(columns, &rows, prime).len() < size;
    rows.len() < size || parallel::map(primes().take(hadamard / PRIME_BITS + 1), is_under).into_iter().all(|is| is)
}

/// The places of some columns, in order, that are independent and span the rest. There is at least one column.
pub fn spanning(columns: &[&[f64]]) -> Vec<usize> {
    let found = primes().find_map(|prime| {
        // A few rows are enough to show that rounded columns are independent.
        let height = columns[0].len();
        let some = Vec::from_iter((0..height).step_by((height / (2 * columns.len())).max(1)));
        if some.len() < height && eliminate_on(columns, &some, prime).len() == columns.len() {
            return Some((0..columns.len()).collect());
        }
        // Only the columns that seem to depend on each other need a proof.
        let Eliminated { kept, is_involved } = eliminate(columns, prime);
        let involved = Vec::from_iter(columns.iter().zip(is_involved).filter_map(|(&column, is)| is.then_some(column)));
        is_rank_under(&involved, kept.len() + involved.len() + 1 - columns.len()).then_some(kept)
    });
    found.expect("only so many primes divide a minor")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_bit_decides_the_rank() {
        let (a, b) = ([3.0, 0.75, -6e10, 0.0, 1.5], [1.0, 1e-300, 2.0, 0.1, -7.0]);
        let third = a.map(|x| x / 3.0);
        assert_eq!(spanning(&[&a, &third, &b, &[0.0; 5]]), [0, 2]);
        assert_eq!(spanning(&[&a, &b, &[third[0].next_up(), third[1], third[2], third[3], third[4]]]), [0, 1, 2]);
    }

    /// The determinant is the first prime, which alone would take it for 0.
    #[test]
    fn an_unlucky_prime_proves_nothing() {
        let prime = primes().next().unwrap() as f64;
        assert_eq!(spanning(&[&[1.0, 1.0], &[1.0, prime + 1.0]]), [0, 1]);
    }
}
