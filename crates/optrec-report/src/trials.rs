//! How a model did on rows whose targets are known, as a row of charts.

use optrec::Trial;
use optrec::grid::Unit;
use optrec::text::percent;

use crate::chart::{Chart, Scale};
use crate::figures::{Figure, PAGE, dots};
use crate::picture::{extent, thinned};

/// Coverage is shown in up to this many groups, of at least this many rows.
const GROUPS: usize = 5;
const LEAST_GROUP: usize = 10;

/// How many lie within their bounds.
pub fn held(trials: &[Trial]) -> usize {
    trials.iter().filter(|trial| trial.reach().abs() <= 1.0).count()
}

/// Predictions against measurements, and the record of the bounds, whose aim is to hold this share of them.
pub fn figure(trials: &[Trial], aim: f64, bounds: String, caption: String) -> Figure {
    let is_missed = |trial: &Trial| trial.reach().abs() > 1.0;
    let range = extent(trials.iter().flat_map(|trial| [trial.measured, trial.value]));
    let scales = [Scale::around("predicted", range), Scale::around("measured", range)];
    let mut scatter = Chart::new("Measured against predicted", PAGE / 3.0, 0.9, scales);
    scatter.lines("aim", [scatter.ranges()[0].map(|x| [x, x])]);
    let (missed, held): (Vec<_>, Vec<_>) = thinned(trials.len()).map(|k| trials[k]).partition(is_missed);
    let points = |trials: Vec<Trial>| trials.into_iter().map(|trial| [trial.value, trial.measured]);
    scatter.dots(dots(trials.len()), points(held));
    scatter.dots(if trials.len() < 150 { "dots missed" } else { "dots many missed" }, points(missed));
    let key = vec![("dots", format!("within the {bounds}")), ("missed", "outside them".into())];
    Figure { charts: vec![scatter, reaches(trials), coverage(trials, aim)], columns: 3, key, caption }
}

/// A histogram of the errors, on the scale that has the bounds at ±1. Its outer bars hold all that lies beyond.
fn reaches(trials: &[Trial]) -> Chart {
    let per_unit: usize = if trials.len() < 300 { 4 } else { 8 };
    let mut counts = vec![0.0; 4 * per_unit];
    for reach in trials.iter().map(Trial::reach) {
        let out = ((reach.abs() * per_unit as f64).ceil() as usize).clamp(1, 2 * per_unit);
        counts[if reach < 0.0 { 2 * per_unit - out } else { 2 * per_unit + out - 1 }] += 1.0;
    }
    let top = 1.08 * extent(counts.iter().copied())[1].max(5.0);
    let scales =
        [Scale::around("error, with the bounds at ±1", [-2.0, 2.0]), Scale::new("rows", Unit::Number, [0.0, top])];
    let mut chart = Chart::new("Errors beside the bounds", PAGE / 3.0, 0.9, scales);
    let bar = |k: usize| {
        let [left, right] = [0.06, 0.94].map(|side| (k as f64 + side) / per_unit as f64 - 2.0);
        [[left, 0.0], [left, counts[k]], [right, counts[k]], [right, 0.0]]
    };
    chart.lines("bar", (per_unit..3 * per_unit).map(bar));
    chart.lines("bar missed", (0..per_unit).chain(3 * per_unit..4 * per_unit).map(bar));
    chart.lines("aim", [-1.0, 1.0].map(|x| [[x, 0.0], [x, top]]));
    chart
}

/// The share of rows within their bounds, from the lowest predictions to the highest, with Wilson's 95% interval.
fn coverage(trials: &[Trial], aim: f64) -> Chart {
    let mut sorted = trials.to_vec();
    sorted.sort_by(|a, b| a.value.total_cmp(&b.value));
    let count = (sorted.len() / LEAST_GROUP).clamp(1, GROUPS);
    let groups = Vec::from_iter((0..count).map(|k| {
        let group = &sorted[k * sorted.len() / count..(k + 1) * sorted.len() / count];
        let (rows, square) = (group.len() as f64, 1.96_f64.powi(2));
        let held = held(group) as f64;
        let margin = (square * (held * (rows - held) / rows + square / 4.0)).sqrt();
        let [low, high] = [-margin, margin].map(|margin| 100.0 * (held + square / 2.0 + margin) / (rows + square));
        (group[group.len() / 2].value, 100.0 * held / rows, [low, high])
    }));
    let least = groups.iter().fold(100.0 * aim - 15.0, |least, group| group.2[0].min(least));
    let predicted = Scale::around("predicted", extent(trials.iter().map(|trial| trial.value)));
    let title = format!("Calibration: the aim is {}", percent(aim));
    let mut chart = Chart::new(&title, PAGE / 3.0, 0.9, [predicted, Scale::around("% within bounds", [least, 100.0])]);
    chart.lines("aim", [chart.ranges()[0].map(|x| [x, 100.0 * aim])]);
    chart.lines("whisker", groups.iter().map(|&(x, _, ends)| ends.map(|y| [x, y])));
    chart.dots("dots share", groups.iter().map(|&(x, y, _)| [x, y]));
    chart
}
