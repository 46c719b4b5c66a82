//! How much the gaps and the rare labels of a row add to its variance, so that it gets the weight that it deserves.

use optrec_core::Result;
use optrec_core::data::{Feature, Features, Hiding};
use optrec_core::numeric::components::{Source, variances};
use optrec_core::numeric::statistics::mean;
use optrec_ml::cross_fitted;

use super::candidates::{Candidates, PROCESS_ROWS};

/// A gap is first guessed to hide this share of the target's variance. A guess counts as so many rows.
const GUESS: f64 = 0.25;
const TRUST: f64 = 2.0;
/// The most fits of a process. On exact data each finds less noise than the last, and so larger ratios.
const ROUNDS: usize = 5;
const RATIOS: [f64; 2] = [1e-6, 1e10];

/// The features, which are the `chosen` candidates, with the hidings that go with those.
pub fn measured(mut features: Features, all: &Candidates, chosen: &[usize]) -> Result<Features> {
    let mut causes = Vec::from_iter(chosen.iter().filter_map(|&place| all.list[place].hidden_by.as_ref()));
    causes.dedup();
    if causes.is_empty() {
        return Ok(features);
    }
    let (rows, targets) = (all.drawn(), all.targets());
    let amounts = |feature: &Feature, rows: &[usize]| {
        let place = all.list.iter().position(|own| own.feature == *feature);
        let amount =
            |&row: &usize| place.map_or_else(|| feature.of_sample(all.samples, row), |place| all.value(place, row));
        Vec::from_iter(rows.iter().map(amount))
    };
    // The variance of a row that hides nothing, and then what each cause adds.
    let parted = |errors: &[f64], rows: &[usize], guesses: &[f64]| {
        let square = mean(errors.iter().map(|error| error * error)).max(1e-20);
        let whole = Source { amounts: vec![1.0; rows.len()], guess: square, trust: 1e-3 };
        let hidden = causes.iter().zip(guesses).map(|(cause, &guess)| Source {
            amounts: amounts(&cause.0, rows),
            guess,
            trust: TRUST,
        });
        let mut found = variances(errors, &Vec::from_iter([whole].into_iter().chain(hidden)));
        (found.remove(0), found)
    };
    let errors =
        cross_fitted(&all.sites(chosen, &rows), &Vec::from_iter(rows.iter().map(|&row| targets[row])), None, all.seed);
    let square = mean(errors.iter().map(|error| error * error));
    let guesses = Vec::from_iter(causes.iter().map(|cause| cause.1.map_or(GUESS, |ratio| (ratio * square).min(1.0))));
    let (mut noise, mut hidden) = parted(&errors, &rows, &guesses);

    let mut few = rows[..rows.len().min(PROCESS_ROWS)].to_vec();
    few.sort_unstable();
    let some = all.samples.with_values(targets).part(few.clone());
    let with = |noise: f64, hidden: &[f64]| {
        let ratio = |own: f64| (own.max(0.0) / noise.max(f64::MIN_POSITIVE)).clamp(RATIOS[0], RATIOS[1]);
        Vec::from_iter(
            causes.iter().zip(hidden).map(|(cause, &own)| Hiding { feature: cause.0.clone(), ratio: ratio(own) }),
        )
    };
    for _ in 0..ROUNDS {
        features.hiding = with(noise, &hidden);
        let (coded, places) = features.encode(&some, |place, index| all.value(chosen[place], few[index]));
        let (process, left_out) = all.kriged(&coded)?;
        let (errors, rows): (Vec<_>, Vec<_>) = left_out.iter().map(|row| (row.error, few[places[row.sample]])).unzip();
        let (whole, added) = parted(&errors, &rows, &hidden);
        let (own, claimed) =
            (process.noise().powi(2), left_out.iter().map(|row| (row.deviation.powi(2), coded.dilution(row.sample))));
        let less = whole * own / mean(claimed.map(|(claimed, dilution)| claimed - own * (dilution - 1.0))).max(own);
        // The trees saw more rows, so their figures stand unless the process finds clearly less noise.
        if !(less < 0.6 * noise && whole < 2.0 * square) {
            break;
        }
        hidden.iter_mut().zip(added).for_each(|(old, new)| *old = old.min(new));
        noise = less.max(0.02 * whole);
    }
    Ok(Features { hiding: with(noise, &hidden), ..features })
}
