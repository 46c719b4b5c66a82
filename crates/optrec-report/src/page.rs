//! The report's words, and the order of its parts.

use askama::Template;
use optrec::grid::{Grid, GridSpec, Slice, Unit, is_map};
use optrec::text::{Digits, counted, listed, paragraphs, percent};
use optrec::{
    Basis, Error, Interval, Model, Models, Monitor, Norm, Result, Scorer, Scores, Sites, Suggestion, Summary, Trial,
    Witnesses,
};

use crate::figures::{self, Figure};
use crate::picture::{along, varying};
use crate::studies::Study;
use crate::words::{bounds_in_words, brief, share_held};
use crate::{Curve, Picture, command, trials};

const SUGGESTED: usize = 5;
/// The points of a curve that get an article.
const POINTS: usize = 4;
/// The most suspect rows that are listed, and the most input columns that are given with them or in the title.
const MOST_SUSPECTS: usize = 15;
const MOST_COLUMNS: usize = 8;

/// The names of the files behind a report, for the commands that reproduce it.
#[derive(Debug, Clone, Default)]
pub struct Sources {
    /// The model file.
    pub model: Option<String>,
    /// The table of test rows.
    pub test: Option<String>,
}

/// How one target's model did on test rows.
#[derive(Debug, Clone)]
pub struct Test {
    /// The scores of all the rows.
    scores: Scores,
    /// The rows, or some of very many.
    trials: Vec<Trial>,
}

impl Test {
    /// What a scorer has seen.
    ///
    /// # Errors
    /// As [`Scorer::finish`].
    pub fn of(scorer: Scorer) -> Result<Self> {
        Ok(Self { trials: scorer.trials().to_vec(), scores: scorer.finish()? })
    }
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page {
    title: String,
    articles: Vec<Article>,
    commands: String,
    version: &'static str,
}

/// All that is said of one target.
struct Article {
    target: String,
    inputs: String,
    /// The headline figures, each with its meaning.
    facts: Vec<(String, String)>,
    promise: String,
    sections: Vec<Section>,
}

struct Section {
    title: &'static str,
    parts: Vec<Part>,
}

enum Part {
    Words(String),
    Terms(Vec<(String, String)>),
    /// The headings, then the rows.
    Table(Vec<Vec<String>>),
    Figure(Figure),
    /// Text whose columns line up.
    Printed(String),
}

/// The report as HTML. `tests` is empty, or has an entry for each target. Its size does not grow with the rows.
///
/// # Errors
/// [`Error::Cancelled`] if the monitor stops the work. A part that the model cannot give is replaced by the reason.
pub fn page(models: &Models, tests: &[Test], sources: &Sources, monitor: Monitor) -> Result<String> {
    let stride = models.modes().map_or(1, |_| models.len().div_ceil(POINTS));
    let articles =
        models.iter().enumerate().skip(stride / 2).step_by(stride).map(|(target, model)| {
            Author { model, summary: model.summary(), test: tests.get(target), monitor }.article()
        });
    let page = Page {
        title: models.modes().map_or_else(|| listed(&models.targets()), |_| counted(models.len(), "target")),
        articles: articles.collect::<Result<_>>()?,
        commands: command::commands(models, sources),
        version: env!("CARGO_PKG_VERSION"),
    };
    Ok(page.to_string())
}

/// The picture of a study as HTML, above its figures.
pub fn study_page(study: Study) -> String {
    let (target, title, words) = study.words();
    let parts = study.figures().into_iter().map(Part::Figure).chain([Part::Printed(words)]).collect();
    let article = Article {
        target: target.clone(),
        inputs: String::new(),
        facts: Vec::new(),
        promise: String::new(),
        sections: vec![Section { title, parts }],
    };
    Page { title: target, articles: vec![article], commands: String::new(), version: env!("CARGO_PKG_VERSION") }
        .to_string()
}

struct Author<'a> {
    model: &'a Model,
    summary: Summary,
    test: Option<&'a Test>,
    monitor: Monitor<'a>,
}

impl Author<'_> {
    fn article(&self) -> Result<Article> {
        let model = self.model;
        let next = model.suggest(SUGGESTED, self.monitor);
        let next_sites = next.as_ref().ok().map(|next| &next.sites);
        let mut sections = vec![
            section("The fit", self.picture(next_sites))?,
            section("How well it predicts", self.accuracy())?,
            section("Suspect rows", self.suspects())?,
            section("Where to measure next", next.clone().map(|next| self.suggestions(&next)))?,
        ];
        if let Some(variogram) = model.variogram().ok().filter(|own| self.is_map(&own.axes)) {
            sections.insert(
                1,
                Section {
                    title: "Variogram",
                    parts: Study::Variogram(&variogram).figures().into_iter().map(Part::Figure).collect(),
                },
            );
        }
        if model.settings().is_proved() {
            sections.insert(1, section("Certificate", self.certificate())?);
        }
        let (promise, terms): (Vec<_>, _) =
            paragraphs(&self.summary).into_iter().partition(|(term, _)| term == "Bounds");
        sections.push(Section { title: "What was read and assumed", parts: vec![Part::Terms(terms)] });
        let inputs = &self.summary.reading.inputs;
        Ok(Article {
            target: model.samples().target().into(),
            inputs: if inputs.len() > MOST_COLUMNS / 2 { counted(inputs.len(), "input") } else { listed(inputs) },
            facts: self.facts(),
            promise: promise.iter().map(|(_, words)| format!("The bounds are {words}")).collect(),
            sections,
        })
    }

    /// Whether some inputs are likely to be places.
    fn is_map(&self, axes: &[String]) -> bool {
        let models = Models::from(self.model.clone());
        let grid = Grid::new(&models, &GridSpec { axes: axes.into(), shape: vec![2], ..GridSpec::default() });
        grid.is_ok_and(|grid| matches!(grid.axes(), [east, north] if is_map(east, north)))
    }

    fn facts(&self) -> Vec<(String, String)> {
        let Summary { reading, basis, level, expected_error, .. } = &self.summary;
        let mut facts = vec![(counted(reading.samples, "row"), "were fitted".into())];
        facts.extend(expected_error.map(|error| (Digits::near(error).to_string(), "error to expect (rms)".into())));
        let bounds = if basis.has_level() { format!("bounds, at {}", percent(*level)) } else { "bounds".into() };
        facts.push((basis.to_string(), bounds));
        if let Some(Test { scores, .. }) = self.test {
            facts.push((Digits::near(scores.rmse).to_string(), "error on the test (rms)".into()));
            facts.push((share_held(scores.coverage), "test rows in bounds".into()));
        }
        facts
    }

    fn picture(&self, next: Option<&Sites>) -> Result<Vec<Part>> {
        let (slice, names) = (Slice::typical(self.model), &self.summary.reading.inputs);
        let places = |name: &str| {
            let column = names.iter().position(|other| other == name).unwrap_or(0);
            next.into_iter().flat_map(Sites::iter).map(|site| slice.values_of(site)[column]).collect()
        };
        let figures = figures::main(&Picture::of(self.model, self.monitor)?, self.model.samples().len(), &places);
        if figures.is_empty() {
            return Ok(vec![Part::Words("No input varies, so there is nothing to draw.".into())]);
        }
        Ok(figures.into_iter().map(Part::Figure).collect())
    }

    fn accuracy(&self) -> Result<Vec<Part>> {
        let (model, mut parts) = (self.model, Vec::new());
        let aim = if model.basis(Interval::Measurement).has_level() { self.summary.level } else { 1.0 };
        let figure = |trials: &[Trial], caption: &str| {
            Part::Figure(trials::figure(trials, aim, bounds_in_words(model, Interval::Measurement), caption.into()))
        };
        if let Some(Test { scores, trials }) = self.test {
            let Scores { rows, rmse, mae, coverage, width, interval_score, .. } = *scores;
            let [rmse, mae, width, score] = [rmse, mae, width, interval_score].map(|x| Digits::near(x).to_string());
            let headings =
                ["test rows", "rms error", "mean absolute error", "within bounds", "mean width", "interval score"];
            let cells = [rows.to_string(), rmse, mae, share_held(coverage), width, score];
            parts.push(Part::Words("On the test rows:".into()));
            parts.push(Part::Table(vec![headings.map(String::from).into(), cells.into()]));
            parts.push(figure(trials, "The whiskers show how far a share may be off by chance."));
        }
        let trials = model.trials(self.monitor)?;
        if !trials.is_empty() {
            let held = trials::held(&trials) as f64 / trials.len() as f64;
            let (rows, held) = (counted(trials.len(), "row"), share_held(held));
            parts.push(Part::Words(format!(
                "On {rows} of the data, predicted without them, {held} lie within their bounds:"
            )));
            parts.push(figure(&trials, match self.summary.basis {
                Basis::Calibrated | Basis::Uncalibrated => {
                    "These rows set the width of the bounds, so their overall share is no test. Shares that differ from \
                     group to group by more than their whiskers show bounds that are too narrow in some places."
                }
                _ => "These bounds rest on what was stated, so misses beyond the aim speak against that.",
            }));
        }
        if parts.is_empty() {
            parts.push(Part::Words(
                "No row was left out of this fit. Test rows would show how well it predicts.".into(),
            ));
        }
        Ok(parts)
    }

    fn suspects(&self) -> Result<Vec<Part>> {
        let suspects = self.model.suspects(self.monitor)?;
        if suspects.is_empty() {
            return Ok(vec![Part::Words("None: no row was found further from the fit than chance explains.".into())]);
        }
        let shown = &suspects[..suspects.len().min(MOST_SUSPECTS)];
        let mut table = self.table(&self.model.samples().sites().select(shown.iter().map(|suspect| suspect.0)), "row");
        table.iter_mut().for_each(|row| row.truncate(1 + MOST_COLUMNS));
        table[0].splice(1..1, ["measured", "predicted", "lower", "upper"].map(String::from));
        for (cells, (_, trial)) in table[1..].iter_mut().zip(shown) {
            cells[0] = trial.row.to_string();
            cells.splice(1..1, [trial.measured, trial.value, trial.lower, trial.upper].map(brief));
        }
        let count = counted(suspects.len(), "row");
        let rest =
            if shown.len() < suspects.len() { format!(" These are the worst {}.", shown.len()) } else { String::new() };
        let words = format!(
            "The fit misses {count} by more than chance explains. Each may be a mistake, or real detail that its \
             neighbours do not show. Rows are counted from 1, after the header.{rest}"
        );
        Ok(vec![Part::Words(words), Part::Table(table)])
    }

    fn suggestions(&self, next: &Suggestion) -> Vec<Part> {
        vec![Part::Words(next.to_string()), Part::Table(self.table(&next.sites, "site"))]
    }

    /// Sites in the user's terms, after a column that counts them.
    fn table(&self, sites: &Sites, counter: &str) -> Vec<Vec<String>> {
        let frame = self.model.samples().schema().cells(sites);
        let cell = |column: usize, row: usize| match frame.cells(column) {
            optrec::Cells::Numbers(numbers) => brief(numbers[row]),
            _ => frame.text(column, row).into_owned(),
        };
        let row = |row: usize| {
            [(row + 1).to_string()].into_iter().chain((0..frame.names().len()).map(|k| cell(k, row))).collect()
        };
        [[&[counter.into()], frame.names()].concat()].into_iter().chain((0..frame.rows()).map(row)).collect()
    }

    fn certificate(&self) -> Result<Vec<Part>> {
        let certificate = self.model.certify(Norm::SUP, &[], self.monitor)?;
        let words =
            "How near this model comes to the best that these data allow, in its largest error over the domain:";
        let mut parts = vec![Part::Words(words.into()), Part::Terms(paragraphs(&certificate))];
        if let Some(witnesses) = &certificate.witnesses {
            parts.extend(self.witnesses(witnesses)?.map(Part::Figure));
        }
        Ok(parts)
    }

    /// The witnesses along a cut through the site where the bounds are widest.
    fn witnesses(&self, witnesses: &Witnesses) -> Result<Option<Figure>> {
        let (model, schema, typical) = (self.model, self.model.samples().schema(), Slice::typical(self.model));
        let Some(column) = varying(&typical).into_iter().find(|&column| Unit::of(schema, column).is_some()) else {
            return Ok(None);
        };
        if model.mesh().is_some() && varying(&typical).len() > 1 {
            return Ok(None);
        }
        let slice = typical.through(witnesses.peak());
        let curve = Curve::of(model, &slice, column, (model.effort()? / 2).clamp(21, 401), self.monitor)?;
        let pair = witnesses.values(&along(model, &slice, column, &curve.x)?)?;
        let held = if curve.is_whole { Vec::new() } else { slice.held(&[column]) };
        Ok(Some(figures::witnesses(
            &curve,
            &pair,
            model.samples().target(),
            bounds_in_words(model, Interval::Function),
            &held,
        )))
    }
}

fn section(title: &'static str, parts: Result<Vec<Part>>) -> Result<Section> {
    match parts {
        Ok(parts) => Ok(Section { title, parts }),
        Err(Error::Cancelled) => Err(Error::Cancelled),
        Err(reason) => Ok(Section { title, parts: vec![Part::Words(format!("This cannot be shown: {reason}."))] }),
    }
}
