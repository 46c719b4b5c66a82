//! Searches along a line: Brent's minimisation, and bisection.

/// The place of the least value of a function with one dip on `[low, high]`, to within `tolerance`.
///
/// A scan in steps of about `stride` finds the dip even where the function is flat to rounding elsewhere. Brent's
/// mix of parabolas and golden sections then refines it.
pub fn minimise(mut function: impl FnMut(f64) -> f64, [low, high]: [f64; 2], stride: f64, tolerance: f64) -> f64 {
    const GOLDEN: f64 = 0.381_966_011_250_105;
    let mut at = |x: f64| (x, Some(function(x)).filter(|value| !value.is_nan()).unwrap_or(f64::INFINITY));
    let steps = ((high - low) / stride).ceil().max(1.0);
    let stride = (high - low) / steps;
    let scan = (0..=steps as usize).map(|step| at(low + stride * step as f64));
    let mut best = scan.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((low, 0.0));
    let (mut low, mut high) = ((best.0 - stride).max(low), (best.0 + stride).min(high));
    let (mut second, mut third, mut step, mut step_before) = (best, best, 0.0, 0.0_f64);
    while (best.0 - low).max(high - best.0) > 2.0 * tolerance {
        let (r, q) = ((best.0 - second.0) * (best.1 - third.1), (best.0 - third.0) * (best.1 - second.1));
        let to_vertex = ((best.0 - second.0) * r - (best.0 - third.0) * q) / (2.0 * (q - r));
        let inside = (low + tolerance..high - tolerance).contains(&(best.0 + to_vertex));
        (step_before, step) = if inside && to_vertex.abs() < step_before.abs() / 2.0 {
            (step, to_vertex)
        } else {
            let room = if best.0 < low.midpoint(high) { high - best.0 } else { low - best.0 };
            (room, GOLDEN * room)
        };
        let next = at(best.0 + step.abs().max(tolerance).copysign(step));
        let (kept, cut) = if next.1 < best.1 { (next.0, best.0) } else { (best.0, next.0) };
        *(if cut < kept { &mut low } else { &mut high }) = cut;
        if next.1 < best.1 {
            (third, second, best) = (second, best, next);
        } else if next.1 <= second.1 || second.0 == best.0 {
            (third, second) = (second, next);
        } else if next.1 <= third.1 || third.0 == best.0 || third.0 == second.0 {
            third = next;
        }
    }
    best.0
}

/// The place in `[low, high]`, to the last digit, before which a condition fails and after which it holds.
pub fn bisect(mut holds: impl FnMut(f64) -> bool, [mut low, mut high]: [f64; 2]) -> f64 {
    for _ in 0..60 {
        let middle = low.midpoint(high);
        *(if holds(middle) { &mut high } else { &mut low }) = middle;
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_smooth_kinked_and_end_minima() {
        let find = |function: fn(f64) -> f64| minimise(function, [-20.0, 20.0], 2.0, 1e-7);
        assert!((find(|x| x.exp() - 3.0 * x) - 3f64.ln()).abs() < 1e-6);
        assert!((find(|x| (x + 7.3).abs().min(4.0)) + 7.3).abs() < 1e-6);
        assert!((find(|x| -x) - 20.0).abs() < 1e-6);
    }
}
