//! What a kriging deviation lacks: the errors of rivals, which do not vanish where those of a process do, and what a gap or a
//! rare label hides.

use optrec_core::data::Samples;
use optrec_core::numeric::components::{Source, variances};
use optrec_core::numeric::simd::dot;
use optrec_core::numeric::statistics::mean;
use optrec_gp::{LeftOut, Process};

use super::conformal::sharpest;

/// In rows: how far the sizes that the fit assumed are trusted.
const TRUST: f64 = 4.0;
/// The least share of the errors' variance that is left to the process.
const LEAST_SHARE: f64 = 0.3;

/// What a hidden variance may be multiplied by, since what a gap hides is seldom normal.
const MULTIPLES: [f64; 6] = [1.0, 0.65, 0.75, 0.85, 1.3, 1.7];

/// Variances that are added to that of kriging, in the same unit.
#[derive(Debug, Clone, PartialEq)]
pub struct Excess {
    pub floor: f64,
    /// For each axis, what it adds where it is 1.
    pub hidden: Vec<f64>,
}

impl Excess {
    pub fn at(&self, site: &[f64]) -> f64 {
        (self.floor + dot(&self.hidden, site)).max(0.0)
    }

    /// The likeliest for some rows, if there are rivals or anything is hidden. The process gets the amplitude that goes with it,
    /// and the rows their deviations.
    pub fn measure(
        process: &mut Process,
        rows: &mut [LeftOut],
        samples: &Samples,
        has_rivals: bool,
        level: f64,
    ) -> Option<Self> {
        let ratios = samples.coded.as_ref().map_or(&[][..], |coded| &coded.ratios);
        let axes = Vec::from_iter((0..ratios.len()).filter(|&axis| ratios[axis] > 0.0));
        let site = |row: &LeftOut| samples.sites().get(row.sample);
        let own = |row: &LeftOut| {
            let whole = (row.deviation / process.amplitude).powi(2);
            (whole - process.ridge * dot(ratios, site(row))).max(whole / samples.dilution(row.sample))
        };
        let (owns, errors): (Vec<_>, Vec<_>) = rows.iter().map(|row| (own(row), row.error / process.amplitude)).unzip();
        let square = mean(errors.iter().map(|error| error * error));
        let usual = square / mean(rows.iter().map(|row| (row.deviation / process.amplitude).powi(2)));
        if !has_rivals && axes.is_empty() || !usual.is_normal() {
            return None;
        }
        let floor = if has_rivals { usual * mean(owns.iter().copied()) / 2.0 } else { 0.0 };
        let mut sources = vec![
            Source { amounts: owns.clone(), guess: if has_rivals { usual } else { 1.0 }, trust: TRUST },
            Source { amounts: vec![1.0; rows.len()], guess: floor, trust: 0.0 },
        ];
        sources.extend(axes.iter().map(|&axis| Source {
            amounts: rows.iter().map(|row| site(row)[axis]).collect(),
            guess: process.ridge * ratios[axis] * usual.min(1.0),
            trust: TRUST,
        }));
        let found = variances(&errors, &sources);
        let (factor, mut hidden) =
            (found[0].max(LEAST_SHARE * found[1] / mean(owns.iter().copied())), vec![0.0; samples.sites().dimension()]);
        axes.iter().zip(&found[2..]).for_each(|(&axis, own)| hidden[axis] = own / factor);
        let mut excess = Self { floor: found[1] / factor, hidden };
        for axis in axes {
            let (known, scaled) = (
                Vec::from_iter(rows.iter().zip(&owns).map(|(row, own)| own + excess.at(site(row)))),
                excess.hidden[axis],
            );
            let with = |multiple: f64| {
                rows.iter()
                    .zip(&known)
                    .map(|(row, own)| (own + (multiple - 1.0) * scaled * site(row)[axis]).sqrt())
                    .collect()
            };
            excess.hidden[axis] *= MULTIPLES[sharpest(&errors, &MULTIPLES.map(with), level)];
        }
        process.amplitude *= factor.sqrt();
        rows.iter_mut()
            .zip(owns)
            .for_each(|(row, own)| row.deviation = process.amplitude * (own + excess.at(site(row))).sqrt());
        Some(excess)
    }
}
