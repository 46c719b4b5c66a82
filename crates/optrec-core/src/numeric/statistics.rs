//! Summaries of a list of numbers.

/// The least and the greatest, passing over NaN. With no numbers, they are ∞ and −∞.
#[inline]
pub fn extent(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    // Unlike `f64::min` and `f64::max`, these comparisons are one instruction each.
    let widen = |[low, high]: [f64; 2], x: f64| [if x < low { x } else { low }, if x > high { x } else { high }];
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen)
}

/// The arithmetic mean; NaN if there are no numbers.
#[inline]
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0_usize), |(sum, count), x| (sum + x, count + 1));
    sum / count as f64
}

/// The numbers in rising order.
pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// For each number, how many of them are less.
pub fn ranks(values: &[f64]) -> Vec<usize> {
    let all = sorted(values.iter().copied());
    values.iter().map(|value| all.partition_point(|other| other < value)).collect()
}

/// The middle number, or the upper of two. It reorders them.
pub fn median(values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

/// The distinct items, in rising order.
pub fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items.dedup();
    items
}
