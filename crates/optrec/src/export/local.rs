//! The data of `c/local.c`, which solves a kernel's system on the sites near each query.
//!
//! The best weights on some of the model's sites do no better than the best on all of them, so its bounds hold the model's.

use optrec_core::Result;
use optrec_core::data::Sites;
use optrec_core::kernel::Kernel;
use optrec_core::kernel::trend::trend_anchors;
use optrec_core::spec::Trend;

use super::function::profile;
use super::source::{Source, fragment};
use optrec_dense::{Cholesky, Matrix};

/// The most sites that a query rests on. Their factor takes 70 kB of stack, and under a millisecond.
pub const MOST_NEIGHBOURS: usize = 128;

/// Up to so many sites, the factor of them all is written out, which takes 160 kB.
const MOST_WHOLE: usize = 200;

/// Which sites the model itself uses for a query.
#[derive(Debug, Clone, Copy)]
pub enum Reach {
    /// All of them, of which C then takes this many.
    All(usize),
    /// This many of the nearest, and those of [`trend_anchors`].
    Anchored(usize),
    /// At least this many of the nearest.
    Nearest(usize),
}

pub struct Local<'a> {
    pub kernel: &'a Kernel,
    pub sites: &'a Sites,
    /// The relative variance of the noise at each site.
    pub variances: &'a [f64],
    pub reach: Reach,
    /// What is added to the diagonal beside the noise.
    pub jitter: f64,
    /// Whether nothing is known once an input that never varied has another value.
    pub is_blind: bool,
}

impl Local<'_> {
    /// Defines the `variance` of a process with this ridge. For few sites that needs no solve of its own.
    pub fn define_variance(&self, source: &mut Source, ridge: f64, lower: &str) -> Result<()> {
        let Self { kernel, sites, variances, reach, jitter, is_blind } = *self;
        let is_plain = kernel.radial().is_bounded() && kernel.trend != Trend::Linear && !is_blind;
        let whole = (is_plain && matches!(reach, Reach::All(_)) && sites.len() <= MOST_WHOLE).then(|| {
            let mut gram = kernel.at(sites).gram();
            variances.iter().enumerate().for_each(|(i, own)| gram[(i, i)] += ridge * own + 1.3 * jitter);
            Cholesky::new(gram)
        });
        let Some(factor) = whole.flatten() else {
            return self.define(source, Some(lower)).map(|()| source.include(&[fragment!("variance")]));
        };
        let mut ones = Matrix::from_column(&vec![f64::from(kernel.trend == Trend::Constant); sites.len()]);
        factor.solve_lower(&mut ones);
        source.add(format_args!("enum {{ SITES = {} }};", sites.len()));
        source.constants(&[("JITTER", jitter)]);
        source.named(&[("sites", sites.coordinates()), ("factor", &factor.packed()), ("ones", ones.column(0))])?;
        let value = match &kernel.composite {
            Some(own) => format!("{}(a, b)", super::composite::define(source, own)),
            None => format!("{}(apart(a, b, {}))", profile(source, kernel), source.doubles("rates", &kernel.rates())?),
        };
        source.add(format_args!("static double kernel(const double *a, const double *b) {{ return {value}; }}"));
        source.include(&[fragment!("whole")]);
        Ok(())
    }

    /// `lower` names the macro by which a user may choose fewer neighbours, if the bounds allow that.
    pub fn define(&self, source: &mut Source, lower: Option<&str>) -> Result<()> {
        let Self { kernel, sites, variances, reach, jitter, is_blind } = *self;
        let (Reach::All(count) | Reach::Anchored(count) | Reach::Nearest(count)) = reach;
        let anchors = if let Reach::Nearest(_) = reach { Vec::new() } else { trend_anchors(kernel, sites) };
        let (extent, is_linear) = (sites.extent(), kernel.trend == Trend::Linear);
        // The first term is the constant, whose entries in these arrays are not read.
        let sloped = (0..extent.len()).filter(|&axis| is_linear && extent[axis][0] < extent[axis][1]);
        let axes = Vec::from_iter([0].into_iter().chain(sloped));
        let terms = if kernel.trend == Trend::None { 0 } else { axes.len() };
        let (count, profile) = (count.min(sites.len()), profile(source, kernel));
        let neighbours = format!("enum {{ NEIGHBOURS = {count} }};");
        source.add(lower.map_or(neighbours.clone(), |name| {
            format!(
                "#if defined({name}) && {name} < {count}\nenum {{ NEIGHBOURS = {name} }};\n#else\n{neighbours}\n#endif"
            )
        }));
        source.add(format_args!(
            "enum {{  TERMS = {terms}, ANCHORS = {}, DROPS_TIES = {}, IS_BLIND_OFF_THE_DATA = {} }};\n\
             static const long SITES = {};",
            anchors.len(),
            u8::from(!matches!(reach, Reach::All(_))),
            u8::from(is_blind || is_linear),
            sites.len(),
        ));
        source.add(format_args!("static double radial(double square) {{ return {profile}(square); }}"));
        source.constants(&[("JITTER", jitter), ("PI", std::f64::consts::PI)]);
        for (name, places) in [("anchors", &anchors), ("trend_axes", &axes)] {
            let array = source.longs(name, places.iter().copied())?;
            source.add(format_args!("static const long *const {name} = {array};"));
        }
        let along = |of: fn([f64; 2]) -> f64| Vec::from_iter(axes.iter().map(|&axis| of(extent[axis])));
        source.named(&[
            ("sites", sites.coordinates()),
            ("variances", variances),
            ("rates", &kernel.rates()),
            ("extent", extent.as_flattened()),
            ("trend_centres", &along(|[low, high]| low.midpoint(high))),
            ("trend_reaches", &along(|[low, high]| high - low)),
        ])?;
        let value = match &kernel.composite {
            Some(own) => format!("{}(a, b)", super::composite::define(source, own)),
            None => "radial(apart(a, b, rates))".into(),
        };
        source.add(format_args!("static double kernel(const double *a, const double *b) {{ return {value}; }}"));
        source.include(&[fragment!("keep"), fragment!("local")]);
        Ok(())
    }
}
