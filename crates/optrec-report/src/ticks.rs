//! Round places along an axis, with their labels.

use jiff::civil::{DateTime, date};
use jiff::{SignedDuration, ToSpan};
use optrec::grid::{Unit, round_step};

const ORIGIN: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const DAY: f64 = 86_400.0;
/// Round numbers of seconds, up to a week.
const CLOCK_STEPS: [u32; 17] =
    [1, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 172_800, 604_800];

/// No more than about `most` ticks in a range.
pub fn ticks(unit: Unit, range @ [low, high]: [f64; 2], most: usize) -> Vec<(f64, String)> {
    let least = (high - low) / most.max(1) as f64;
    let ticks = match unit {
        Unit::Days => dates(range, least),
        Unit::Hours => clock_step(least * 3600.0).filter(|_| low >= 0.0 && least * 3600.0 > 0.5).map(|step| {
            let label = |s: i64| match format!("{:02}:{:02}", s / 3600, s / 60 % 60) {
                minutes if step < 60.0 => format!("{minutes}:{:02}", s % 60),
                minutes => minutes,
            };
            multiples(range.map(|hours| hours * 3600.0), step).map(|s| (s / 3600.0, label(s as i64))).collect()
        }),
        Unit::Longitude => {
            let step = [15.0, 30.0, 60.0, 90.0].into_iter().find(|&step| least > 10.0 && step >= least);
            let step = step.unwrap_or(round_step(least));
            let turned = |lon: f64| if lon.abs() > 180.0 { lon - 360_f64.copysign(lon) } else { lon };
            Some(multiples(range, step).map(|lon| (lon, label(turned(lon), range, step))).collect())
        }
        _ => None,
    };
    let mut ticks = ticks.unwrap_or_else(|| {
        let step = round_step(least);
        multiples(range, step).map(|x| (x, label(x, range, step))).collect()
    });
    ticks.retain(|(x, _)| (low - 1e-6 * least..=high + 1e-6 * least).contains(x));
    ticks
}

fn multiples([low, high]: [f64; 2], step: f64) -> impl Iterator<Item = f64> {
    let first = (low / step - 1e-6).ceil();
    (0..50).map(move |k| (first + f64::from(k)) * step + 0.0).take_while(move |&x| x <= high + 1e-6 * step)
}

/// A multiple of a step, with as many digits as the others in its range.
fn label(x: f64, range: [f64; 2], step: f64) -> String {
    let (power, size) = (step.log10().floor(), range[1].max(-range[0]));
    let text = match x {
        _ if (1e-4..1e8).contains(&size) => format!("{x:.*}", (-power) as usize),
        0.0 => "0".into(),
        _ => format!("{x:.*e}", (size.log10().floor() - power) as usize),
    };
    text.replacen('-', "−", usize::from(x < 0.0))
}

fn clock_step(least: f64) -> Option<f64> {
    CLOCK_STEPS.into_iter().map(f64::from).find(|&step| step >= least)
}

fn dates(range: [f64; 2], least: f64) -> Option<Vec<(f64, String)>> {
    let moment = |seconds: f64| ORIGIN.checked_add(SignedDuration::from_secs(seconds as i64)).ok();
    if let Some(step) = clock_step(least * DAY) {
        let form = match step {
            ..60.0 => "%H:%M:%S",
            ..DAY => "%d %b %H:%M",
            _ => "%Y-%m-%d",
        };
        let tick = |seconds: f64| Some((seconds / DAY, moment(seconds)?.strftime(form).to_string()));
        return multiples(range.map(|days| days * DAY), step).map(tick).collect();
    }
    let months = [1.0, 2.0, 3.0, 6.0].into_iter().find(|months| months * 30.5 >= least);
    let (step, form) = months.map_or((12.0 * round_step((least / 365.25).max(1.0)), "%Y"), |step| (step, "%b %Y"));
    let tick = |month: f64| {
        let first = date(0, 1, 1).at(0, 0, 0, 0).checked_add((month as i64).months()).ok()?;
        Some((first.duration_since(ORIGIN).as_secs_f64() / DAY, first.strftime(form).to_string()))
    };
    let month = |days: f64| moment(days * DAY).map(|at| f64::from(at.year()) * 12.0 + f64::from(at.month() - 1));
    multiples([month(range[0])?, month(range[1])?], step).map(tick).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_in_every_unit() {
        let labels = |unit, range| Vec::from_iter(ticks(unit, range, 4).into_iter().map(|tick| tick.1)).join("|");
        assert_eq!(labels(Unit::Number, [-0.1, 0.3]), "−0.1|0.0|0.1|0.2|0.3");
        assert_eq!(labels(Unit::Number, [4e6, 4_000_200.0]), "4000000|4000050|4000100|4000150|4000200");
        assert_eq!(labels(Unit::Number, [0.0, 1.7e-9]), "0|5.0e-10|1.0e-9|1.5e-9");
        assert_eq!(labels(Unit::Longitude, [-181.5, -178.5]), "179|−180|−179");
        assert_eq!(labels(Unit::Hours, [8.2, 10.0]), "08:30|09:00|09:30|10:00");
        assert_eq!(labels(Unit::Days, [10.0, 340.0]), "Apr 1970|Jul 1970|Oct 1970");
        assert_eq!(labels(Unit::Days, [-4000.0, 11_000.0]), "1960|1980|2000");
        assert_eq!(labels(Unit::Days, [0.5, 3.0]), "1970-01-02|1970-01-03|1970-01-04");
    }
}
