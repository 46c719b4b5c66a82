//! Where to measure, and how much: the calls behind `suggest` and `study`.

use optrec::{
    Amount, Cells, Domain, Frame, LearningStudy, PerTarget, QueryReader, Request, Sites, Suggestion, Survey,
    WidthsStudy,
};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use std::fmt::Display;
use std::path::PathBuf;

use optrec::grid::Mask;
use optrec::{Constraint, Outcome, Search, Selection};
use optrec_report::Study;
use serde::Serialize;

use crate::frame::{Parts, Table};
use crate::model::Models;
use crate::values::{self, Numbers, Report, parsed, parsed_if};
use crate::work::{self, Threads};

/// The fields of a [`Request`], from a dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Asked {
    count: usize,
    until: Option<f64>,
    /// The candidates, and the sites pending and failed.
    tables: (Option<Table>, Option<Table>, Option<Table>),
    domain: Option<String>,
    seed: u64,
    #[pyo3(default)]
    goal: Goal,
}

/// The flags of `optrec suggest` for another goal than narrow bounds, and whether to keep to the hull of the sites.
#[derive(Default, FromPyObject)]
#[pyo3(from_item_all)]
struct Goal {
    is_maximum: Option<bool>,
    subject_to: Vec<String>,
    whole: Vec<String>,
    runs_left: Option<usize>,
    threshold: Option<f64>,
    is_in_hull: bool,
}

impl Goal {
    fn search<'a>(&'a self, constraints: &'a [Constraint]) -> Search<'a> {
        Search { is_maximum: self.is_maximum == Some(true), constraints, whole: &self.whole, runs_left: self.runs_left }
    }
}

impl Asked {
    fn answer(
        &self,
        domain: Option<&Domain>,
        read: impl Fn(&Frame) -> optrec::Result<Sites>,
        suggest: impl FnOnce(Request) -> optrec::Result<Suggestion>,
    ) -> optrec::Result<Suggestion> {
        let sites = |table: &Option<Table>| table.as_ref().map(|table| read(&table.0)).transpose();
        let lists = [sites(&self.tables.0)?, sites(&self.tables.1)?, sites(&self.tables.2)?];
        let [candidates, pending, failed] = lists.each_ref().map(Option::as_ref);
        let amount = self.until.map_or(Amount::Sites(self.count), Amount::Until);
        suggest(Request { amount, candidates, pending, failed, domain, seed: self.seed })
    }
}

/// The name, kind and cells of each input column, and the report.
type Suggested<'py> = (Vec<(String, &'static str, Bound<'py, PyAny>)>, Report<'py>);

fn suggested<'py>(py: Python<'py>, suggestion: &Suggestion) -> PyResult<Suggested<'py>> {
    let column = |(place, name): (usize, &String)| {
        let (kind, cells) = match suggestion.cells.cells(place) {
            Cells::Numbers(numbers) => ("numbers", Numbers(numbers.to_vec()).into_bound_py_any(py)?),
            Cells::Times(seconds) => ("times", Numbers(seconds.to_vec()).into_bound_py_any(py)?),
            Cells::Durations(seconds) => ("durations", Numbers(seconds.to_vec()).into_bound_py_any(py)?),
            Cells::Booleans(values) => ("booleans", Numbers(values.to_vec()).into_bound_py_any(py)?),
            Cells::Text(cells) => ("text", cells.into_bound_py_any(py)?),
            Cells::Labels(cells) => ("labels", cells.into_bound_py_any(py)?),
        };
        Ok((name.clone(), kind, cells))
    };
    Ok((
        suggestion.cells.names().iter().enumerate().map(column).collect::<PyResult<_>>()?,
        values::report(py, suggestion)?,
    ))
}

/// Sites for one target's model to measure next.
#[pyfunction]
pub fn suggest<'py>(
    py: Python<'py>,
    models: &Models,
    target: Option<String>,
    asked: Asked,
    threads: Threads,
) -> PyResult<Suggested<'py>> {
    let (models, domain) = (models.0.clone(), parsed_if(py, asked.domain.as_deref())?);
    let suggestion = work::run(py, threads, move |stop| {
        let (goal, target) = (&asked.goal, target.as_deref());
        let constraints = goal.subject_to.iter().map(|own| own.parse()).collect::<optrec::Result<Vec<_>>>()?;
        let model = models.objective(target, &constraints)?;
        let domain = if goal.is_in_hull { Some(Mask::Hull.domain(model)?) } else { domain };
        let read = |frame: &Frame| Ok(QueryReader::new(model).read(frame)?.query(0, None).sites.clone());
        asked.answer(domain.as_ref(), read, |request| {
            stop.watch(|monitor| match (goal.is_maximum, goal.threshold) {
                (Some(_), _) => models.seek(target, &request, goal.search(&constraints), monitor),
                (None, Some(threshold)) => model.settle(threshold, &request, monitor),
                (None, None) => model.suggest(request, monitor),
            })
        })
    })?;
    suggested(py, &suggestion)
}

/// Sites for a function that has not been measured.
#[pyfunction]
pub fn first_design<'py>(py: Python<'py>, parts: Parts, asked: Asked, threads: Threads) -> PyResult<Suggested<'py>> {
    let domain: Option<Domain> = parsed_if(py, asked.domain.as_deref())?;
    let suggestion = work::run(py, threads, move |stop| {
        let survey = match (&asked.tables.0, &domain) {
            (Some(candidates), _) => Survey::of_table(&candidates.0, &parts.into())?,
            (None, Some(domain)) => Survey::of_domain(domain, &parts.into())?,
            (None, None) => return Err(optrec::Error::Setting("a first design needs a domain or candidates".into())),
        };
        asked.answer(
            domain.as_ref(),
            |frame| survey.read(frame),
            |request| stop.watch(|monitor| survey.suggest(&request, monitor)),
        )
    })?;
    suggested(py, &suggestion)
}

/// Sites that seek the least of the first outcome of some runs, where no other exceeds 0. The first table shows each input's
/// type and labels, and the second has the runs.
#[pyfunction]
pub fn seek<'py>(
    py: Python<'py>,
    tables: (Table, Table),
    outcomes: Vec<Numbers>,
    asked: Asked,
    threads: Threads,
) -> PyResult<Suggested<'py>> {
    let domain: Option<Domain> = parsed_if(py, asked.domain.as_deref())?;
    let suggestion = work::run(py, threads, move |stop| {
        let survey = Survey::of_table(
            &tables.0.0,
            &Selection { inputs: Some(tables.0.0.names().into()), ..Selection::default() },
        )?;
        let sites = survey.read(&tables.1.0)?;
        let all = Vec::from_iter(outcomes.into_iter().map(|own| Outcome { sites: sites.clone(), values: own.0 }));
        let seek = |request: Request| {
            stop.watch(|monitor| survey.seek(&all[0], &all[1..], &request, asked.goal.search(&[]), monitor))
        };
        asked.answer(domain.as_ref(), |frame| survey.read(frame), seek)
    })?;
    suggested(py, &suggestion)
}

/// Whether each of some values marks a run that failed.
#[pyfunction]
pub fn failures(values: Numbers) -> Vec<bool> {
    Outcome::failures(&values.0)
}

/// What `optrec study variogram`, `sensitivity` or `propagate` prints, given that word, the target and the threshold. Its picture
/// goes to `plot`.
#[pyfunction]
pub fn study_model<'py>(
    py: Python<'py>,
    models: &Models,
    study: (String, Option<String>, Option<f64>),
    measure: Option<Table>,
    plot: Option<PathBuf>,
    threads: Threads,
) -> PyResult<Report<'py>> {
    let (models, (name, target, threshold)) = (models.0.clone(), study);
    let (fields, words, page) = work::run(py, threads, move |stop| {
        let model = models.of_target(target.as_deref())?;
        let asked = measure.map(|table| QueryReader::new(model).read(&table.0)).transpose()?;
        let sites = asked.as_ref().map(|asked| asked.query(0, None).sites);
        fn shown(result: &(impl Serialize + Display), study: Study) -> (serde_json::Value, String, String) {
            (serde_json::to_value(result).unwrap_or_default(), result.to_string(), optrec_report::study_page(study))
        }
        stop.watch(|monitor| match &*name {
            "variogram" => model.variogram().map(|own| shown(&own, Study::Variogram(&own))),
            "sensitivity" => model.sensitivity(sites, monitor).map(|own| shown(&own, Study::Sensitivity(&own))),
            _ => model.propagate(sites, threshold, monitor).map(|own| shown(&own, Study::Propagation(&own))),
        })
    })?;
    plot.map(|path| crate::outputs::write_text(py, &path, &page)).transpose()?;
    Ok((pythonize::pythonize(py, &fields)?, words))
}

/// The fields of a [`WidthsStudy`], from a dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Widths {
    class: String,
    radius: f64,
    domain: String,
    norm: String,
    sizes: Vec<usize>,
    repeats: Option<usize>,
    seed: u64,
}

/// What `optrec study widths` prints.
#[pyfunction]
pub fn study_widths(py: Python<'_>, study: Widths, threads: Threads) -> PyResult<Report<'_>> {
    let Widths { class, radius, domain, norm, sizes, repeats, seed } = study;
    let (class, domain, norm) = (parsed(py, &class)?, parsed(py, &domain)?, parsed(py, &norm)?);
    let study = WidthsStudy { class, radius, domain, norm, sizes, repeats, seed };
    values::report(py, &work::run(py, threads, move |stop| stop.watch(|monitor| study.run(monitor)))?)
}

/// What `optrec study learning` prints, given the sizes, the repeats and the error.
#[pyfunction]
pub fn study_learning<'py>(
    table: Table,
    mut parts: Parts,
    settings: &Bound<'py, PyAny>,
    study: (Vec<usize>, Option<usize>, Option<f64>),
    threads: Threads,
) -> PyResult<Report<'py>> {
    let (py, mut settings, (sizes, repeats, error)) = (settings.py(), values::settings(settings)?, study);
    parts.load(py, &mut settings.class, &table, threads)?;
    let each = work::run(py, threads, move |stop| {
        let (study, targets) = (LearningStudy { sizes, repeats, error }, table.0.samples(&parts.into())?);
        stop.watch(|monitor| targets.iter().map(|samples| study.run(samples, &settings, monitor)).collect())
    })?;
    values::report(py, &PerTarget(each))
}
