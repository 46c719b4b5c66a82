//! Pictures as rows of charts, each row with its key and its caption.

use optrec::grid::Unit;
use optrec::text::counted;
use optrec_io::Colours;

use crate::chart::{Chart, Scale};
use crate::picture::{extent, range_of};
use crate::words::{cells_in_words, sites_in_words};
use crate::{Curve, Map, Picture};

/// The width of the page's column, in pixels.
pub const PAGE: f64 = 960.0;

/// Some charts side by side.
pub struct Figure {
    pub charts: Vec<Chart>,
    pub columns: usize,
    /// The class of each mark, and what it means.
    pub key: Vec<(&'static str, String)>,
    pub caption: String,
}

/// The class for so many dots, which get smaller and fainter as they crowd.
pub fn dots(count: usize) -> &'static str {
    match count {
        ..150 => "dots",
        150..1200 => "dots many",
        _ => "dots crowd",
    }
}

/// The main picture of a model of so many rows. `next` holds each suggested site's value in each column, by name.
pub fn main(picture: &Picture, rows: usize, next: &dyn Fn(&str) -> Vec<f64>) -> Vec<Figure> {
    let mut figures = Vec::from_iter(picture.map.iter().map(|map| maps(picture, map, rows, next)));
    let Some(first) = picture.curves.first() else { return figures };
    let columns = match picture.curves.len() {
        count @ ..=3 => count,
        4 => 2,
        5 | 6 | 9 => 3,
        _ => 4,
    };
    let charts = picture.curves.iter().enumerate().map(|(index, curve)| {
        chart_of(curve, if index % columns == 0 { &picture.target } else { "" }, picture.range, columns)
    });
    let mut figure = Figure { charts: charts.collect(), columns, key: key_of(picture), caption: String::new() };
    if first.is_whole {
        figure.key.push(("dots", sites_in_words(first.samples.len(), rows, "measurement")));
        let places = if first.unit.is_some() { next(&first.name) } else { Vec::new() };
        figure.key.extend((!places.is_empty()).then(|| ("next", "where to measure next".into())));
        let [floor, top] = figure.charts[0].ranges()[1];
        figure.charts[0].number(places.into_iter().map(|x| [x, floor + 0.035 * (top - floor)]));
    } else {
        figure.key.push(("rug", "where there are data".into()));
        figure.caption = format!(
            "The effect of each input, the strongest first: it varies while the others stay at typical values ({}). \
             Elsewhere its effect may differ.",
            cells_in_words(&picture.held)
        );
        if picture.omitted > 0 {
            figure.caption += &format!(" Not shown: {}.", counted(picture.omitted, "weaker input"));
        }
    }
    figures.push(figure);
    figures
}

fn key_of(picture: &Picture) -> Vec<(&'static str, String)> {
    vec![("fit", format!("fitted {}", picture.target)), ("band", picture.bounds.clone())]
}

fn chart_of(curve: &Curve, target: &str, range: [f64; 2], columns: usize) -> Chart {
    let Curve { name, unit, labels, x, value, lower, upper, samples, is_whole } = curve;
    let along = match unit {
        Some(unit) => Scale::new(name, *unit, extent(x.iter().copied())).padded(if *is_whole { 0.012 } else { 0.0 }),
        None => Scale { labels, ..Scale::new(name, Unit::Number, [-0.5, labels.len() as f64 - 0.5]) },
    };
    let (title, aspect) = (format!("The fit along {name}"), [0.42, 0.6, 0.75, 0.85][columns - 1]);
    let mut chart = Chart::new(&title, PAGE / columns as f64, aspect, [along, Scale::around(target, range)]);
    chart.has_heading = false;
    let line = |y: &[f64]| Vec::from_iter(x.iter().zip(y).map(|(&x, &y)| [x, y]));
    let sides = |k: usize, y: f64| [[x[k] - 0.3, y], [x[k] + 0.3, y]];
    match unit {
        Some(_) => chart.lines("band", [line(lower).into_iter().chain(line(upper).into_iter().rev())]),
        None => chart.lines(
            "band",
            (0..x.len()).map(|k| sides(k, lower[k]).into_iter().chain(sides(k, upper[k]).into_iter().rev())),
        ),
    }
    if *is_whole {
        chart.dots(dots(samples.len()), samples.iter().copied());
    } else {
        chart.rug(samples.iter().map(|sample| sample[0]));
    }
    match unit {
        Some(_) => chart.lines("fit", [line(value)]),
        None => chart.lines("fit", (0..x.len()).map(|k| sides(k, value[k]))),
    }
    chart
}

fn maps(picture: &Picture, map: &Map, rows: usize, next: &dyn Fn(&str) -> Vec<f64>) -> Figure {
    let Map { value, half_width, sites, aspect, is_on_mesh } = map;
    let columns = if *aspect < 0.45 { 1 } else { 2 };
    let width = PAGE / columns as f64;
    let mut fitted = Chart::map(&format!("Fitted {}", picture.target), width, *aspect, value, Colours::Value);
    let mut doubt = Chart::map("Uncertainty (±)", width, *aspect, half_width, Colours::Width);
    doubt.dots(dots(sites.len()), sites.iter().copied());
    if sites.len() < 1200 {
        fitted.dots("halo", sites.iter().copied());
        fitted.dots("dots many", sites.iter().copied());
    }
    let [east, north] = value.axes.each_ref().map(|axis| next(&axis.name));
    let mut key = vec![("dots", sites_in_words(sites.len(), rows, "site"))];
    key.extend((!east.is_empty()).then(|| ("next", "where to measure next".into())));
    key.extend(half_width.numbers.contains(&f64::INFINITY).then(|| ("unknown", "no bound".into())));
    doubt.number(east.into_iter().zip(north).map(<[f64; 2]>::from));
    let mut caption = format!("The uncertainty is half the distance between the {}.", picture.bounds);
    if *is_on_mesh {
        caption += " The function is known only at the rows of its class's table, so each place shows the nearest row.";
    }
    if value.range != extent(value.numbers.iter().copied()) {
        caption += " The fit's colours stop at the range of the measurements, which it leaves in places.";
    }
    let mut held = picture.held.clone();
    held.retain(|(name, _)| value.axes.iter().all(|axis| axis.name != *name));
    if !held.is_empty() {
        caption += &format!(" The maps are a slice where {}; all sites are drawn on it.", cells_in_words(&held));
    }
    Figure { charts: vec![fitted, doubt], columns, key, caption }
}

/// Two witnesses along a curve, which lies where the other inputs are `held`.
pub fn witnesses(
    curve: &Curve,
    pair: &[Vec<f64>; 2],
    target: &str,
    bounds: String,
    held: &[(String, String)],
) -> Figure {
    let range = extent(pair.concat().into_iter().chain(range_of(std::slice::from_ref(curve))));
    let mut chart = chart_of(curve, target, range, 1);
    for (class, values) in ["low", "high"].into_iter().zip(pair) {
        chart.lines(class, [curve.x.iter().zip(values).map(|(&x, &y)| [x, y])]);
    }
    let key = [("high", "one witness"), ("low", "the other"), ("fit", "the fit"), ("band", &bounds)];
    let mut caption = String::from(
        "Two witnesses. Both are of the stated class and both fit the data, so either could be the truth, and no method \
         can be near both.",
    );
    if !held.is_empty() {
        caption += &format!(" This cut passes where they are far apart: {}.", cells_in_words(held));
    }
    Figure { charts: vec![chart], columns: 1, key: key.map(|(class, text)| (class, text.into())).into(), caption }
}
