//! Loops that the compiler vectorises for the processor found at run time.

/// Derived: independent running sums that fill two 512-bit registers.
pub const LANES: usize = 16;

/// The numbers in the widest register.
pub const VECTOR: usize = 8;

/// How many of so many numbers a plain loop should take: whole rounds of four vectors, or all if they fill not even one.
#[inline(always)]
pub fn bulk(count: usize) -> usize {
    if count < VECTOR { count } else { count - count % (4 * VECTOR) }
}

/// Compiles a block once for each instruction set, and runs the best one. Whatever the block calls must be
/// `#[inline(always)]`, or that part falls back to the baseline instructions.
#[macro_export]
#[doc(hidden)]
macro_rules! vectorised {
    ($body:expr) => {
        $crate::numeric::simd::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub use crate::vectorised;

/// The `FnOnce` bound matters: a closure of another kind is called through a shim that is not inlined.
#[inline(always)]
pub fn dispatch<T>(body: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(body)
}

/// Σ aᵢ·bᵢ, for use inside [`vectorised!`].
#[inline(always)]
pub fn inline_dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] = a[lane].mul_add(b[lane], sums[lane]);
        }
    }
    let mut sum = add_lanes(sums);
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum = a.mul_add(*b, sum);
    }
    sum
}

#[inline(always)]
pub fn add_lanes(sums: [f64; LANES]) -> f64 {
    let eight: [f64; 8] = std::array::from_fn(|lane| sums[lane] + sums[lane + 8]);
    let four: [f64; 4] = std::array::from_fn(|lane| eight[lane] + eight[lane + 4]);
    (four[0] + four[2]) + (four[1] + four[3])
}

/// aᵢ·bᵢ + cᵢ in each place, for use inside [`vectorised!`].
#[inline(always)]
pub fn fused<const N: usize>(a: &[f64; N], b: &[f64; N], c: &[f64; N]) -> [f64; N] {
    let mut sum = *c;
    for i in 0..N {
        sum[i] = a[i].mul_add(b[i], c[i]);
    }
    sum
}

/// The sum of the rows, each times its factor, for use there too.
#[inline(always)]
pub fn combined<const N: usize>(factors: impl IntoIterator<Item = f64>, rows: &[[f64; N]]) -> [f64; N] {
    let mut sums = [0.0; N];
    for (row, factor) in rows.iter().zip(factors) {
        sums = fused(row, &[factor; N], &sums);
    }
    sums
}

/// Σ aᵢ·bᵢ over the length of `a`.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    vectorised!(inline_dot(a, b))
}

/// Adds `factor · x` to `y`.
pub fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    vectorised!(for (y, x) in y.iter_mut().zip(x) {
        *y = x.mul_add(factor, *y);
    });
}

/// The largest magnitude, or 0 if there are no numbers.
#[inline]
pub fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, value| value.abs().max(largest))
}
