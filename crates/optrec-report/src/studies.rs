//! The pictures of studies: a variogram, Sobol's indices, and the law of the function's value.

use optrec::grid::Unit;
use optrec::text::percent;
use optrec::{Direction, Propagation, Sensitivity, Variogram};

use crate::chart::{Chart, Scale};
use crate::figures::{Figure, PAGE};
use crate::picture::extent;

/// The most inputs whose indices are drawn.
const MOST_INPUTS: usize = 20;

/// A result that has a picture.
#[derive(Debug, Clone, Copy)]
pub enum Study<'a> {
    /// The semivariance by distance and direction.
    Variogram(&'a Variogram),
    /// The share of each input.
    Sensitivity(&'a Sensitivity),
    /// The chance that the function lies below each value.
    Propagation(&'a Propagation),
}

impl Study<'_> {
    /// The target, what is shown of it, and the result in words.
    pub(crate) fn words(self) -> (String, &'static str, String) {
        match self {
            Self::Variogram(own) => (own.target.clone(), "Variogram", own.to_string()),
            Self::Sensitivity(own) => (own.target.clone(), "Sensitivity", own.to_string()),
            Self::Propagation(own) => (own.target.clone(), "Distribution", own.to_string()),
        }
    }

    pub(crate) fn figures(self) -> Vec<Figure> {
        match self {
            Self::Variogram(own) => variogram(own),
            Self::Sensitivity(own) => vec![sensitivity(own)],
            Self::Propagation(own) => vec![propagation(own)],
        }
    }
}

fn key(marks: &[(&'static str, &str)]) -> Vec<(&'static str, String)> {
    marks.iter().map(|&(class, words)| (class, words.into())).collect()
}

fn variogram(study: &Variogram) -> Vec<Figure> {
    let all = |of: fn(&Direction) -> &Vec<f64>| study.directions.iter().flat_map(of).copied();
    let (furthest, highest) =
        (extent(all(|own| &own.distance))[1], extent(all(|own| &own.semivariance).chain(all(|own| &own.model)))[1]);
    let (along, subject) = (
        if study.is_in_kilometres { "distance (km)" } else { "distance" },
        format!("semivariance of {}", study.subject()),
    );
    let chart = |own: &Direction, columns: usize| {
        let title = own.azimuth.map_or("All directions".into(), |azimuth| format!("{azimuth}° from the north"));
        let scales = [
            Scale::new(along, Unit::Number, [0.0, 1.04 * furthest]),
            Scale::new(if columns > 1 { "" } else { &subject }, Unit::Number, [0.0, 1.06 * highest]),
        ];
        let mut chart = Chart::new(&title, PAGE / columns as f64, if columns > 1 { 0.85 } else { 0.36 }, scales);
        let points = |heights: &[f64]| Vec::from_iter(own.distance.iter().zip(heights).map(|(&x, &y)| [x, y]));
        chart.lines("aim", study.sill.map(|sill| [[0.0, sill], [1.04 * furthest, sill]]));
        chart.lines("aim", own.range.zip(study.sill).map(|(range, sill)| [[range, 0.0], [range, sill]]));
        chart.lines("fit", [[[0.0, study.nugget]].into_iter().chain(points(&own.model))]);
        chart.dots("dots", points(&own.semivariance));
        chart
    };
    let (whole, each) = study.directions.split_at(1);
    let caption = format!("{} The dashed lines are the sill and the range.", study.in_words());
    let first = Figure {
        charts: vec![chart(&whole[0], 1)],
        columns: 1,
        key: key(&[("dots", "the data"), ("fit", "the model")]),
        caption,
    };
    let charts = Vec::from_iter(each.iter().map(|own| chart(own, each.len())));
    let rest = Figure {
        columns: charts.len(),
        charts,
        key: Vec::new(),
        caption: "Each direction has the pairs within 22.5° of it.".into(),
    };
    [first].into_iter().chain((!each.is_empty()).then_some(rest)).collect()
}

fn sensitivity(study: &Sensitivity) -> Figure {
    let mut order = Vec::from_iter(0..study.inputs.len());
    order.sort_by(|&a, &b| study.total[b][0].total_cmp(&study.total[a][0]));
    order.truncate(MOST_INPUTS);
    let labels = Vec::from_iter(order.iter().map(|&input| study.inputs[input].clone()));
    let highest =
        extent(study.first.iter().chain(&study.total).map(|own| own[if study.level.is_some() { 2 } else { 0 }]))[1];
    let chart = |(title, indices): (&str, &Vec<[f64; 3]>)| {
        let along = Scale { labels: &labels, ..Scale::new("", Unit::Number, [-0.6, labels.len() as f64 - 0.4]) };
        let mut chart = Chart::new(
            title,
            PAGE / 2.0,
            0.6,
            [along, Scale::new("share of the variance", Unit::Number, [0.0, 1.05 * highest])],
        );
        let each = || order.iter().zip(0..).map(|(&input, place)| (f64::from(place), indices[input]));
        chart.lines(
            "band",
            each().map(|(x, [top, ..])| [[x - 0.3, 0.0], [x - 0.3, top], [x + 0.3, top], [x + 0.3, 0.0]]),
        );
        chart.lines("fit", each().map(|(x, [top, ..])| [[x - 0.3, top], [x + 0.3, top]]));
        chart.lines(
            "whisker",
            each().filter(|_| study.level.is_some()).map(|(x, [_, low, high])| [[x, low], [x, high]]),
        );
        chart
    };
    let charts =
        [("Alone (first order)", &study.first), ("With its interactions (total)", &study.total)].map(chart).into();
    let caption = study.level.map_or(String::new(), |level| {
        format!("The whiskers are {} bounds, from the fit's own doubt.", percent(level))
    });
    Figure { charts, columns: 2, key: Vec::new(), caption }
}

fn propagation(study: &Propagation) -> Figure {
    let line = |end: usize| Vec::from_iter(study.curve.iter().map(|(share, own)| [own[end], *share]));
    let range = extent(study.curve.iter().flat_map(|own| own.1).chain(study.threshold));
    let scales = [Scale::around(&study.target, range), Scale::new("share that lies below", Unit::Number, [0.0, 1.0])];
    let mut chart = Chart::new("The distribution of the function", PAGE, 0.42, scales);
    chart.lines("band", [line(1).into_iter().chain(line(2).into_iter().rev())]);
    chart.lines("fit", [line(0)]);
    chart.lines("aim", study.threshold.map(|limit| [[limit, 0.0], [limit, 1.0]]));
    let caption = study.threshold.map_or("", |_| "The dashed line is the threshold.").into();
    Figure {
        charts: vec![chart],
        columns: 1,
        key: key(&[("fit", "by the fit"), ("band", "bounds on each quantile")]),
        caption,
    }
}
