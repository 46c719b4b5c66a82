//! What a summary says of the default's choices.

use optrec_core::data::Input;
use optrec_core::kernel::radial::Radial;
use optrec_core::spec::{Class, Component, Family, Form, Method, Mix, MixMember, Outliers, Transform, ValueRange};
use optrec_core::text::{Digits, counted, listed};

use crate::describe::Summary;

/// The most rows or inputs that are named.
const MOST_NAMED: usize = 12;
/// A warp weaker than this is not worth a word, and nor is an input with a smaller share.
const NOTABLE_WARP: f64 = 1.5;
const NOTABLE_SHARE: f64 = 0.005;

fn name(input: &Input) -> String {
    input.columns().join("/")
}

fn method(method: Method) -> &'static str {
    match method {
        Method::Additive => "a sum of one curve for each input",
        Method::Trees { .. } => "boosted trees",
        Method::Perceptron { .. } => "a deep network",
        Method::Ridges => "a network of ridges",
        Method::Directions => "a process on the few directions that a network found",
    }
}

impl Summary {
    pub(super) fn mixed(&self, mix: &Mix) -> String {
        let mut kinds = Vec::<(String, f64)>::new();
        let processes =
            mix.members.iter().zip(mix.shares()).map(|(own, share)| (self.member(own), share * mix.of_processes()));
        let rivals = mix.rivals.iter().map(|rival| (method(rival.method).into(), rival.weight));
        let all = Vec::from_iter(processes.chain(rivals).filter(|own| own.1 > 0.0));
        for (words, share) in all.iter().cloned() {
            match kinds.iter_mut().find(|kind| kind.0 == words) {
                Some(kind) => kind.1 += share,
                None => kinds.push((words, share)),
            }
        }
        let weighted = Vec::from_iter(kinds.iter().map(|(words, share)| format!("{words} ({:.0}%)", 100.0 * share)));
        let mut text = match &kinds[..] {
            [(only, _)] => only.clone(),
            _ => format!("a mean of {}: {}", counted(all.len(), "fit"), weighted.join("; ")),
        };
        let warps = &mix.members[0].covariance.warps;
        for (sign, end) in [(1.0, "low"), (-1.0, "high")] {
            let bent = (0..warps.len()).filter(|&axis| mix.of_processes() > 0.0 && sign * warps[axis] > NOTABLE_WARP);
            let mut names = Vec::from_iter(
                bent.filter_map(|axis| self.reading.input_of(axis))
                    .filter(|input| !matches!(input, Input::Category { .. }))
                    .map(name),
            );
            names.dedup();
            if (1..=MOST_NAMED).contains(&names.len()) {
                text += &format!(". It changes fastest at {end} {}", listed(&names));
            }
        }
        let scale = match mix.transform {
            _ if self.family != Family::Gaussian && mix.blend > 0.0 => {
                return format!(
                    "{text}. That is fitted to the rates, and has {:.0}% beside a process on the scale of the link",
                    100.0 * mix.blend
                );
            }
            Transform::Logit => "log odds",
            Transform::None => return text,
            Transform::Sqrt => "square root",
            Transform::Log => "logarithm",
        };
        let direct = if mix.direct.is_empty() { "" } else { " and, for large values, to the target itself" };
        let what = if self.family == Family::Gaussian { "the target" } else { "its mean" };
        format!("{text}. It was fitted to the {scale} of {what}{direct}; its value is the mean")
    }

    fn member(&self, MixMember { covariance, trend, .. }: &MixMember) -> String {
        let scales = covariance.components.iter().filter(|one| matches!(one.form, Form::Radial { .. })).count();
        let (first, mut extras) = (&covariance.components[0], Vec::new());
        for Component { form, .. } in &covariance.components {
            extras.extend(match *form {
                Form::Radial { ref shears } if !shears.is_empty() => Some("rotated axes".into()),
                Form::Radial { .. } => None,
                Form::Product { .. } => Some("effects of single inputs and of a few together".into()),
                Form::Cycle { axis, period, .. } => self.reading.input_of(axis).map(|input| {
                    let unit = if let Input::Date { .. } = input { " days" } else { "" };
                    format!("a cycle of {}{unit} in {}", Digits::near(period), name(input))
                }),
                Form::Group => Some("an offset for each group".into()),
            });
        }
        extras.dedup();
        // The two parts of universal kriging read different inputs.
        let is_apart = |other: &Component| {
            other.lengths.iter().zip(&first.lengths).all(|(a, b)| (a / b).max(b / a) > 1e8 || a.min(*b) > 1e14)
        };
        let has_trend = covariance.components.get(1).is_some_and(is_apart);
        extras.extend(
            (scales > 1).then(|| if has_trend { "a trend in the covariates" } else { "detail on two scales" }.into()),
        );
        extras.extend((*trend == optrec_core::spec::Trend::Linear).then(|| "a straight trend".into()));
        let texture = Radial::matern(first.nu).description().split(',').next().unwrap_or_default();
        if extras.is_empty() { texture.into() } else { format!("{texture}, with {}", listed(&extras)) }
    }

    pub(super) fn inputs(&self) -> Option<String> {
        let mut shares = Vec::from_iter(self.importance.as_ref()?.iter().copied().zip(&self.reading.input_types));
        shares.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (main, rest) = shares.split_at(shares.partition_point(|share| share.0 >= NOTABLE_SHARE).min(MOST_NAMED));
        let main = Vec::from_iter(main.iter().map(|(share, input)| format!("{} ({:.0}%)", name(input), 100.0 * share)));
        let rest = match rest.len() {
            0 => String::new(),
            1..=MOST_NAMED => {
                format!(", and little with {}", listed(&Vec::from_iter(rest.iter().map(|share| name(share.1)))))
            }
            count => format!(", and little with {count} others"),
        };
        let ignored = match self.reading.ignored_inputs.len() {
            0 => String::new(),
            count => format!(" It ignores {} that showed no effect.", counted(count, "input")),
        };
        Some(format!("The fit varies with {}{rest}.{ignored}", listed(&main)))
    }

    pub(super) fn walls(&self) -> String {
        match self.range {
            Some(ValueRange(0.0, 1.0)) => " The target is taken for a share, so no answer leaves 0 to 1.".into(),
            Some(ValueRange(0.0, f64::INFINITY)) => {
                " The target is taken never to be negative, so no answer is.".into()
            }
            Some(ValueRange(low, high)) => {
                let ends = [("below", low), ("above", high)].into_iter().filter(|end| end.1.is_finite());
                let ends = Vec::from_iter(ends.map(|(side, end)| format!("{side} {}", Digits::near(end))));
                format!(" Rows pile up at an end of the target's range, so no answer lies {}.", ends.join(" or "))
            }
            None => String::new(),
        }
    }

    pub(super) fn drops_outliers(&self) -> bool {
        !self.outliers.is_empty() && matches!(&self.class, Class::Mix(mix) if mix.outliers != Outliers::Keep)
    }

    pub(super) fn heteroscedasticity(&self) -> &'static str {
        if self.is_uneven {
            " Errors are larger in some places than in others, and the bounds follow them."
        } else {
            ""
        }
    }

    pub(super) fn suspects(&self) -> Option<String> {
        let mut rows = Vec::from_iter(self.outliers.iter().take(MOST_NAMED).map(usize::to_string));
        rows.extend((self.outliers.len() > MOST_NAMED).then(|| format!("{} more", self.outliers.len() - MOST_NAMED)));
        let (noun, verb, they) = if rows.len() == 1 { ("Row", "lies", "it") } else { ("Rows", "lie", "them") };
        let treatment = match self.drops_outliers() {
            true => format!("leaves {they} out. Check {they}; --outliers keep fits every row"),
            false => format!("keeps {they}. Check {they}; --outliers auto leaves mistakes out"),
        };
        let named =
            || format!("{noun} {} {verb} far from what the others say, and the fit {treatment}.", listed(&rows));
        (!rows.is_empty()).then(named)
    }
}
