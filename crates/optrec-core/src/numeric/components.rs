//! Variance components: the sizes of several sources of error, from errors that each have a known amount of every source.

/// Multiplicative steps, each of which raises the likelihood (Févotte and Idier, 2011).
const STEPS: usize = 60;
/// No error counts for more than this many times its variance.
const CLIP: f64 = 25.0;

pub struct Source {
    /// How much of it each error has.
    pub amounts: Vec<f64>,
    /// Its variance for each unit, as a first guess; and as how many errors that guess counts.
    pub guess: f64,
    pub trust: f64,
}

/// The likeliest variance of each source, for normal errors.
pub fn variances(errors: &[f64], sources: &[Source]) -> Vec<f64> {
    let mut found = Vec::from_iter(sources.iter().map(|source| source.guess));
    for _ in 0..STEPS {
        let total = |row: usize| sources.iter().zip(&found).map(|(source, own)| own * source.amounts[row]).sum::<f64>();
        let totals = Vec::from_iter((0..errors.len()).map(total));
        for (Source { amounts, guess, trust }, own) in sources.iter().zip(&mut found).filter(|(_, own)| **own > 0.0) {
            let (mut seen, mut expected) = (trust * guess / *own, *trust);
            for ((error, total), amount) in
                errors.iter().zip(&totals).zip(amounts).filter(|((_, total), _)| total.is_normal())
            {
                let share = *own * amount / total;
                (seen, expected) = (seen + share * (error * error / total).min(CLIP), expected + share);
            }
            *own *= if expected > 0.0 { (seen / expected).powf(0.75) } else { 1.0 };
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_that_only_some_errors_have_takes_their_excess() {
        let source = |amounts: [f64; 4]| Source { amounts: amounts.into(), guess: 1.0, trust: 0.0 };
        let found = variances(&[2.0, -2.0, 3.0, -3.0], &[source([1.0; 4]), source([0.0, 0.0, 0.5, 0.5])]);
        assert!((found[0] - 4.0).abs() < 1e-3 && (found[1] - 10.0).abs() < 1e-2, "{found:?}");
    }
}
