//! The flags that choose results, and the remarks that go with those.

use clap::Args;
use optrec::text::counted;
use optrec::{Asked, Basis, Heading, Interval, Models, Quantity, Wanted};

use crate::print;

#[derive(Args)]
pub struct Results {
    /// Bound the `function` or a new `measurement` [default: the function if the model has a radius]
    #[arg(long, value_name = "KIND", conflicts_with = "no_bounds")]
    interval: Option<Interval>,
    /// Add the bounds' verdict on this limit (above, below or undecided), and chance_above if they are calibrated. With a class and bounded noise, predict adds holds_to
    #[arg(long, value_name = "T", conflicts_with = "no_bounds", allow_hyphen_values = true)]
    threshold: Option<f64>,
    /// Widen the bounds to hold all of a row's targets at once, such as the whole of a curve
    #[arg(long, conflicts_with = "no_bounds")]
    joint: bool,
    /// Give the value only, which is quicker
    #[arg(long)]
    no_bounds: bool,
    /// Add the slope along each input, as d_INPUT
    #[arg(long)]
    gradient: bool,
}

impl Results {
    pub fn wanted(&self) -> optrec::Result<Wanted> {
        let Self { interval, threshold, joint, no_bounds, gradient } = *self;
        let wanted = Wanted { bounds: !no_bounds, interval, gradient, threshold, joint };
        wanted.check().map(|()| wanted)
    }
}

/// Counts the results that deserve a remark.
pub struct Tally<'a> {
    models: &'a Models,
    wanted: Wanted,
    headings: Vec<Heading>,
    is_curve: bool,
    gaps: usize,
    unbounded: usize,
    /// For each model, how many sites lay beyond anything that its bounds were checked on.
    beyond: Vec<usize>,
    /// For each model, whether it was asked for a kind of measurement that its bounds were not calibrated on.
    is_unchecked: Vec<bool>,
}

impl<'a> Tally<'a> {
    pub fn new(models: &'a Models, wanted: Wanted) -> Self {
        Self {
            models,
            wanted,
            headings: models.headings(wanted),
            is_curve: models.modes().is_some(),
            gaps: 0,
            unbounded: 0,
            beyond: vec![0; models.len()],
            is_unchecked: vec![false; models.len()],
        }
    }

    /// Takes note of what some rows measure.
    pub fn add_kinds(&mut self, asked: &Asked) {
        for (target, model) in self.models.iter().enumerate().filter(|_| self.wanted.bounds) {
            let interval = self.wanted.interval.unwrap_or(model.default_interval());
            self.is_unchecked[target] |=
                model.basis_at(asked.query(target, None).sites, interval) != model.basis(interval);
        }
    }

    /// Takes note of where they lie.
    pub fn add_sites(&mut self, asked: &Asked) -> optrec::Result<()> {
        for (target, model) in self.models.iter().enumerate().filter(|_| self.wanted.bounds && !self.is_curve) {
            self.beyond[target] += model.unchecked(asked.query(target, None).sites)?;
        }
        Ok(())
    }

    pub fn add(&mut self, results: &[Vec<f64>]) {
        let count = |quantities: &[Quantity], test: fn(f64) -> bool| {
            let columns = results.iter().zip(&self.headings).filter(|(_, h)| quantities.contains(&h.quantity));
            let columns = Vec::from_iter(columns.map(|(column, _)| column));
            (0..results[0].len()).filter(|&row| columns.iter().any(|column| test(column[row]))).count()
        };
        self.gaps += count(&[Quantity::Value], f64::is_nan);
        self.unbounded += count(&[Quantity::Lower, Quantity::Upper], f64::is_infinite);
    }

    /// `noun` is what each result is for, and `cause` why some have none, if that needs saying.
    pub fn remark(&self, noun: &str, cause: Option<&str>) {
        for (model, &is_unchecked) in self
            .models
            .iter()
            .zip(&self.is_unchecked)
            .take(self.models.modes().map_or(usize::MAX, |_| 1))
            .filter(|_| self.wanted.bounds)
        {
            let whose = self.models.modes().map_or_else(
                || format!("the bounds of {:?}", model.samples().target()),
                |_| "the bounds of the curve".into(),
            );
            match model.basis(self.wanted.interval.unwrap_or(model.default_interval())) {
                _ if is_unchecked => print::remark(format_args!(
                    "{whose} are uncalibrated for kinds of measurement that the data do not hold"
                )),
                Basis::Uncalibrated => print::remark(format_args!(
                    "{whose} are uncalibrated: the model's own, which rows left out could not check"
                )),
                basis if basis != model.basis(model.default_interval()) => {
                    print::remark(format_args!("the basis of {whose} is {basis}"))
                }
                _ => {}
            }
        }
        if let Some(&beyond) = self.beyond.iter().max().filter(|&&beyond| beyond > 0) {
            let some = counted(beyond, noun);
            print::remark(format_args!(
                "the bounds are a guess for {some} beyond anything that rows left out could check"
            ));
        }
        if let Some(cause) = cause.filter(|_| self.gaps > 0) {
            print::remark(format_args!("no result for {} {cause}", counted(self.gaps, noun)));
        }
        if self.unbounded > 0 {
            let some = counted(self.unbounded, noun);
            print::remark(format_args!("infinite bounds for {some}, outside the domain or where the data say nothing"));
        }
    }
}
