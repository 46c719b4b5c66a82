//! The commands that give the same model and the same page.

use optrec::grid::Slice;
use optrec::{Holdout, Input, Models, Settings};
use serde_json::Value;

use crate::Sources;

/// The characters of a command that fit across the page.
const LINE: usize = 105;

/// `optrec fit` and `optrec report`, for a POSIX shell.
pub fn commands(models: &Models, sources: &Sources) -> String {
    let (schema, mut flags) = (models[0].samples().schema(), Vec::new());
    let mut add =
        |flag: &str, words: &[String]| flags.extend((!words.is_empty()).then(|| pair(flag, &words.join(","))));
    let columns = |test: fn(&Input) -> bool| {
        Vec::from_iter(schema.inputs().iter().filter(|input| test(input)).flat_map(Input::columns).cloned())
    };
    add("target", &models.targets());
    add("inputs", &schema.columns());
    add("categories", &columns(|input| matches!(input, Input::Category { .. })));
    add("lonlat", &columns(|input| matches!(input, Input::Place { .. })));
    let inputs = schema.inputs().iter().filter_map(|input| match input {
        Input::Cycle { name, period } => Some(format!("{name}={period}")),
        _ => None,
    });
    let targets = models
        .iter()
        .map(|model| model.samples())
        .filter_map(|own| Some(format!("{}={}", own.target(), own.schema().period?)));
    add("periodic", &Vec::from_iter(inputs.chain(targets)));
    add("exposure", schema.exposure.as_slice());
    add("kind", &Vec::from_iter(schema.kind().map(String::from)));
    match models[0].samples().holdout() {
        Some(Holdout::Groups { columns, .. }) => add("group", columns),
        Some(Holdout::Forecast { column, .. }) => add("forecast", std::slice::from_ref(column)),
        Some(Holdout::Splits(_)) | None => {}
    }
    add("missing", &schema.notation(&Default::default()).missing);
    let order =
        schema.inputs().iter().find_map(|input| if let Input::Date { order, .. } = input { *order } else { None });
    add("dates", &Vec::from_iter(order.map(|order| order.to_string())));

    let mut stated = models[0].settings().clone();
    let is_needed = stated.class.needs_domain();
    stated.domain.take_if(|_| !is_needed && Slice::typical(&models[0]).has_domain_of(models[0].samples().sites()));
    if schema.exposure.is_some() {
        stated.noise = optrec::Noise::Auto;
    }
    flags.extend(settings(&stated));
    let model = match sources.model.as_deref().unwrap_or("model.optrec") {
        like_flag if like_flag.starts_with('-') => word(&format!("./{like_flag}")),
        name => word(name),
    };
    let mut lines = vec![format!("optrec fit DATA -o {model}")];
    for flag in flags {
        lines.extend(lines.last().is_some_and(|line| line.len() + flag.len() > LINE).then(|| "   ".into()));
        lines.last_mut().into_iter().for_each(|line| line.extend([" ", &flag]));
    }
    let test = sources.test.iter().map(|test| format!(" {}", pair("test", test)));
    format!("{}\noptrec report {model} -o report.html{}", lines.join(" \\\n"), String::from_iter(test))
}

/// A flag for each setting that is not the default. A setting serialises as it is typed, under the name of its flag.
fn settings(stated: &Settings) -> Vec<String> {
    let [stated, usual] =
        [stated, &Settings::default()].map(|settings| serde_json::to_value(settings).unwrap_or_default());
    let fields = stated.as_object().into_iter().flatten().filter(|(key, value)| usual[key] != **value);
    fields.flat_map(|(key, value)| flags(key, value)).collect()
}

fn flags(key: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Null | Value::Bool(false) => Vec::new(),
        Value::Bool(true) => vec![format!("--{key}")],
        Value::String(text) => vec![pair(key, text)],
        Value::Number(number) => vec![pair(key, &number.to_string())],
        Value::Array(values) => values.iter().flat_map(|value| flags(key, value)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, value)| flags(key, value)).collect(),
    }
}

fn pair(flag: &str, value: &str) -> String {
    format!("--{flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, word(value))
}

/// Text that a shell takes as one word. Control characters, which a paste would act on, become spaces: names match so too.
fn word(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+.,:=/".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
