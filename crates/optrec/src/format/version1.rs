//! The migration from format version 1.
//!
//! Its samples and settings have today's keys, and what was fitted has others. Some of its files also hold a proof that is
//! wrong, or a function that cannot be evaluated. Those parts are worked out again from the samples.

use optrec_core::Result;
use optrec_core::data::{Array, Domain};
use optrec_core::function::formula::DIRECT_SHARE;
use optrec_core::spec::{Class, Radius};
use optrec_prove::ball::Ball;
use optrec_prove::compact::Dictionary;
use serde_json::{Map, Value, json};

use super::record::{Reader, Record};
use crate::learn::fit;
use crate::model::{Bounds, Fitted, Model};

/// Keys that have only changed their names.
const RENAMED: [(&str, &str); 20] = [
    ("bend", "curvature"),
    ("by-distance", "distance"),
    ("contour", "shape"),
    ("credit", "aggregate"),
    ("discounted", "outliers"),
    ("doubt", "imputation"),
    ("flattest", "least_norm_fit"),
    ("has_estimated_lengths", "is_blind"),
    ("kept", "residuals"),
    ("lean", "skew"),
    ("library", "dictionary"),
    ("near", "local-kernel"),
    ("outline", "relaxation"),
    ("pins", "envelopes"),
    ("predictor", "function"),
    ("process", "kriging"),
    ("sizes", "log_size"),
    ("slack", "margin"),
    ("stretches", "inflation"),
    ("uneven", "heteroscedastic"),
];

/// Rewrites the JSON of a model with the keys of version 2. Whatever is damaged stays so, and is refused when it is read.
pub fn upgrade(model: &mut Value, arrays: &mut Vec<Array>) {
    if let Some(Value::Object(schema)) = model.pointer_mut("/samples/schema") {
        schema.extend(["booleans", "durations"].map(|key| (key.into(), json!([]))));
    }
    if let Some(Value::Object(samples)) = model.get_mut("samples") {
        samples.insert("gaps".into(), json!([]));
    }
    model.get_mut("fitted").into_iter().for_each(|fitted| rewrite(fitted, arrays));
}

/// From the leaves up, so that each step finds those below it done.
fn rewrite(value: &mut Value, arrays: &mut Vec<Array>) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(|entry| rewrite(entry, arrays)),
        Value::Object(object) => {
            for (old, mut entry) in std::mem::take(object) {
                rewrite(&mut entry, arrays);
                let key = RENAMED.iter().find(|pair| pair.0 == old).map_or(&*old, |pair| pair.1);
                object.insert(key.into(), reshaped(key, &entry, arrays).unwrap_or(entry));
            }
            // Version 1 had one value for each of these keys.
            for (beside, key, value) in
                [("pivot", "share", json!(DIRECT_SHARE)), ("is_blind", "is_whole", json!(false))]
            {
                object.extend(object.contains_key(beside).then(|| (key.into(), value)));
            }
        }
        _ => {}
    }
}

/// The value of a key, if it is one whose form has changed.
fn reshaped(key: &str, old: &Value, arrays: &mut Vec<Array>) -> Option<Value> {
    let named = |tuple: &Value, keys: &[&str]| {
        Some(Value::Object(keys.iter().map(|&key| key.into()).zip(tuple.as_array()?.clone()).collect()))
    };
    let each = |list: &Value, change: &dyn Fn(&Value) -> Option<Value>| list.as_array()?.iter().map(change).collect();
    let with = |object: &Value, more: Value| {
        Some(Value::Object(object.as_object()?.clone().into_iter().chain(more.as_object()?.clone()).collect()))
    };
    match key {
        "ball" => old.get("general").cloned(),
        "union" => named(old, &["members", "refuted"]),
        "on-mesh" => named(old, &["mesh", "values"]),
        "axes" => each(old, &|axis| named(axis, &["axis", "sign", "knots"])),
        "inflation" => each(old, &|knot| named(knot, &["log_variance", "factor"])),
        "tiled" if old.get("quartics").is_none() => with(old, json!({ "quartics": [] })),
        "regions" => each(old, &|region| {
            let mut support = region.as_object()?.clone();
            with(&support.remove("kriging")?, json!({ "support": support }))
        }),
        "deviation" => match &old.pointer("/local-kernel/regions")?.as_array()?[..] {
            [only] => Some(json!({ "kriging": only })),
            _ => Some(json!({ "regions": old["local-kernel"] })),
        },
        "residuals" => {
            let packed = arrays.get(usize::try_from(old.get("array")?.as_u64()?).ok()?)?.clone();
            let keys = ["places", "errors", "deviations", "offsets", "scales"].into_iter().enumerate();
            Some(Value::Object(Map::from_iter(keys.map(|(column, key)| {
                arrays.push(packed.as_chunks::<5>().0.iter().map(|row| row[column]).collect());
                (key.into(), json!({ "array": arrays.len() - 1 }))
            }))))
        }
        "calibrated" => {
            let mut calibration = old.get("calibration")?.as_object()?.clone();
            let count = calibration.remove("rows")?;
            with(&calibration.into(), json!({ "count": count, "deviation": old.get("deviation")? }))
        }
        _ => None,
    }
}

/// The model, with any part that version 1 had wrong worked out again.
pub fn mended(record: super::model::Model, reader: &Reader) -> Result<Model> {
    match record.clone().read(reader) {
        Ok(model) if is_suspect(&model) => proved_again(&model),
        Ok(model) => Ok(model),
        // The tiles of a large table were not boxes if an input was constant.
        Err(damage) => match record.problem(reader)? {
            (samples, settings) if samples.sites().extent().iter().any(|[low, high]| low == high) => {
                fit(samples, &settings)
            }
            _ => Err(damage),
        },
    }
}

/// Whether its proof may have left out functions: by a nearly dependent column, by a site that was taken for another row of
/// a table, by a shape outside the domain, or by a member of a union that was refuted for one of those or for a limit.
fn is_suspect(model: &Model) -> bool {
    let (samples, settings) = (model.samples(), model.settings());
    let Bounds::Proved { ball, .. } = &model.fitted().bounds else { return false };
    let is_rounded = |dictionary: &Dictionary| {
        let is_row = |site: &[f64]| dictionary.mesh.sites.find_sorted(site).is_some();
        !samples.sites().functionals().all(|one| one.terms().iter().all(|term| is_row(&term.from)))
    };
    let has_doubtful_table =
        |class: &Class, ball: &Ball| matches!(class, Class::NearSpan(_)) || ball.dictionary().is_some_and(is_rounded);
    let is_in_box = |domain: &Domain| {
        samples.schema().curved_input().is_none() && samples.sites().functionals().all(|one| domain.encloses(&one))
    };
    has_doubtful_table(&settings.class, ball)
        || !settings.shape.is_free() && !settings.domain.as_ref().is_some_and(is_in_box)
        || matches!(ball, Ball::Union(parts, refuted)
            if !refuted.is_empty() || parts.iter().any(|part| has_doubtful_table(&part.class, &part.ball)))
}

/// The function is fitted again too, since it lay in the smaller set; but one that a stated space or loss gave stays. If
/// today's fit refuses the problem, the model keeps its function and has infinite bounds.
fn proved_again(model: &Model) -> Result<Model> {
    let ((samples, restated), settings, old) = (model.restated()?, model.settings(), model.fitted());
    let (samples, fitted) = match fit(samples, &restated) {
        Ok(new) => {
            let (samples, fitted) = (new.samples(), new.fitted().clone());
            let reaches = (0..samples.len()).map(|row| samples.reach(row)).collect();
            let fitted = match settings.space.is_none() && settings.loss.is_none() {
                true => Fitted { class: old.class.clone(), ..fitted },
                false => Fitted { bounds: fitted.bounds, least_norm: fitted.least_norm, ..old.clone() },
            };
            (model.samples().with_reaches(reaches), fitted)
        }
        Err(_) => {
            let radius = if let Some(Radius::Number(radius)) = restated.radius { radius } else { 0.0 };
            let bounds = Bounds::Proved { radius, ball: Ball::Unbounded };
            (model.samples().clone(), Fitted { bounds, least_norm: None, ..old.clone() })
        }
    };
    Ok(Model::new(samples, settings.clone(), fitted))
}
