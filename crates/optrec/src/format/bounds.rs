//! What a model's bounds rest on.

use std::sync::Arc;

use optrec_core::Result;
use optrec_core::function::envelope::Modulus;
use optrec_core::plane::Outline;
use optrec_core::spec::{Class, Family, Terms};
use optrec_gp::{LeftOut, Pooled};
use optrec_prove::ball::{self, Ball as Of};
use optrec_prove::compact::{self, NearPolynomial};
use optrec_prove::kernel::{local, prover};
use optrec_prove::{domain, general, lipschitz, taylor, variation};
use serde::{Deserialize, Serialize};

use super::function::{Cover, Function, Kernel, Link, Network, Points, Shape, WithOneMore};
use super::record::{Array, PerAxis, Reader, Record, Sides, Writer, check, choice, damaged, object};
use super::samples::{Projected, Sites};
use crate::model;
use crate::validate::{self, Scatter, Scored, distance};

choice!(Bounds: model::Bounds {
    Proved { radius: f64, ball: Ball } = (model::Bounds::Proved { radius, ball }) if radius >= 0.0,
    Calibrated(calibrated: Box<Calibrated>) = (model::Bounds::Calibrated(calibrated)),
});

choice!(Ball: Of {
    Kernel { kernel: Kernel, ridge: f64, aggregate: Option<Array> }
        = (Of::Kernel(prover::KernelBall { kernel, ridge, aggregate })) if ridge >= 0.0,
    LocalKernel { kernel: Kernel, neighbours: usize, ridge: f64, pooling: f64, aggregate: Aggregate }
        = (Of::Local(local::LocalBall { kernel, neighbours, ridge, pooling, aggregate }))
        if ridge >= 0.0 && (1..=local::NEIGHBOURS[6]).contains(&neighbours),
    Lipschitz { exponent: f64, slopes: Option<PerAxis>, polygon: Option<Outline>, domain: Option<Sides>, is_capped: bool }
        = (Of::Lipschitz(lipschitz::LipschitzBall { modulus: Modulus { exponent, slopes, outline: polygon }, domain, is_capped }))
        if exponent > 0.0 && exponent <= 1.0,
    Taylor { order: usize, domain: Sides } = (Of::Taylor(taylor::TaylorBall { order, domain }))
        if optrec_core::function::formula::Taylor::suits(order, domain.sides().len()),
    Domain { class: Class, domain: Sides, aggregate: Array } = (Of::Domain(domain::DomainBall { class, domain, aggregate })),
    Variation { least_norm_fit: Network, exactness: Exactness }
        = (Of::Variation(variation::VariationBall { flattest: least_norm_fit, exactness }))
        if least_norm_fit.terms == Terms::Relu,
    Relaxation(class: Relaxation) = (Of::Relaxed(class)),
    Cones { exponent: f64, slopes: Option<PerAxis>, polygon: Option<Outline>, shape: Shape, domain: Sides }
        = (Of::Cones { modulus: Modulus { exponent, slopes, outline: polygon }, constraints: shape, domain })
        if exponent > 0.0 && polygon.is_none(),
    Shaped { ball: Box<Ball>, class: Relaxation, shape: Shape } = (Of::Shaped { ball, class, constraints: shape }),
    Set { dictionary: Dictionary, domain: Sides } = (Of::Set { dictionary, domain }),
    Union { members: Vec<Member>, refuted: Vec<Refuted> } = (Of::Union(members, refuted)) if !members.is_empty(),
    Unbounded = (Of::Unbounded),
} refusing Of::Own(..));

object!(Aggregate: local::Weighted { rows: Array, weights: Array } = (local::Weighted { rows, weights }));

choice!(Exactness: variation::Exactness {
    Exact = (variation::Exactness::Exact),
    Within(ratio: f64) = (variation::Exactness::Within(ratio)),
    Unknown = (variation::Exactness::Unknown),
});

object!(Relaxation: general::RelaxedBall { class: Class, domain: Sides, shape: Shape, dictionary: Option<Dictionary> }
    = (general::RelaxedBall { class, domain, constraints: shape, dictionary })
    if |dimension| !matches!(class, Class::Near { degree } if NearPolynomial::check(degree, dimension).is_err()));

object!(Dictionary: compact::Dictionary { mesh: Points, columns: Vec<Array> }
    = (compact::Dictionary { mesh, columns, span: _ }) else (compact::Dictionary { mesh, columns, span: Default::default() })
    if |_| !columns.is_empty() && columns.iter().all(|column| column.len() == mesh.sites.len()));

object!(Member: ball::Part { class: Class, radius: f64, ball: Ball } = (ball::Part { class, radius, ball })
    if |_| radius >= 0.0);

object!(Refuted: ball::Refuted { class: Class, radius: Option<f64>, dictionary: Option<Dictionary> }
    = (ball::Refuted { class, radius, dictionary }));

object!(Calibrated: validate::Calibrated {
    deviation: Deviation, heteroscedastic: Option<Heteroscedastic>, imputation: Option<Function>,
    spikes: Option<Function>, extrapolation: Option<Extrapolation>, link: Link, factor: Option<f64>, is_enough: bool,
    margin: f64, count: usize, rmse: Option<f64>, rmse_between: Option<f64>, residuals: Residuals, outliers: Vec<usize>,
    counts: Option<Counts>,
} = (validate::Calibrated {
    scale: validate::Scale { deviation, heteroscedastic, imputation, spikes, extrapolation },
    conformal: validate::Conformal { factor, is_enough, margin },
    validation: validate::Validation { count, rmse, rmse_between, kept: residuals },
    link,
    outliers,
    counts,
}));

object!(Counts: validate::Counts { family: Family, dispersion: f64, stretch: f64, hiding: Option<f64> }
    = (validate::Counts { family, dispersion, stretch, hiding })
    if |_| dispersion >= 0.0 && hiding.is_none_or(|own| own >= 0.0) && stretch > 0.0);

choice!(Deviation: validate::Deviation {
    Kriging(kriging: Kriging) = (validate::Deviation::Kriging(kriging)),
    Regions { cover: Cover, regions: Vec<Kriging> } = (validate::Deviation::Regions { cover, regions })
        if cover.count() == regions.len(),
    Combined(combined: Combined) = (validate::Deviation::Combined(combined)),
    Distance { floor: f64, rate: f64, reach: f64 }
        = (validate::Deviation::Distance(distance::ByDistance { floor, rate, reach })),
});

object!(Kriging: validate::KrigingDeviation {
    kernel: Kernel, ridge: f64, amplitude: f64, is_blind: bool, inflation: Vec<Knot>,
    excess: Option<Excess>, support: Option<Support>, is_whole: bool,
} = (validate::KrigingDeviation {
    process: optrec_gp::Process { kernel, ridge, amplitude },
    inflation: validate::Inflation(inflation),
    is_blind,
    excess,
    support,
    is_whole,
}) if |_| ridge >= 0.0);

object!(Excess: validate::Excess { floor: f64, hidden: PerAxis } = (validate::Excess { floor, hidden }));

object!(Extrapolation: validate::Extrapolation { usual: f64, least: f64, terms: Vec<Term> } = (validate::Extrapolation { usual, least, terms }));

object!(Term: validate::Term {
    axes: Vec<usize>, rates: Vec<f64>, seen: Seen, size: f64, power: f64, checked: f64, cap: f64,
} = (validate::Term { axes, rates, seen, size, power, checked, cap })
    if |dimension| axes.iter().all(|&axis| axis < dimension)
        && rates.iter().all(|&rate| rate > 0.0)
        && [rates.len(), if let validate::Seen::Points(points) = &seen { points.dimension() } else { 1 }] == [axes.len(); 2]);

choice!(Seen: validate::Seen {
    Points(points: Projected) = (validate::Seen::Points(points))
        if !points.is_empty() && points.coordinates().iter().all(|x| x.is_finite()),
    Range(ends: [f64; 2]) = (validate::Seen::Range(ends)),
});

object!(Knot: validate::Knot { log_variance: f64, factor: f64 } = (validate::Knot { log_variance, factor }));

object!(Support: Pooled { sites: Sites, variances: Array, typical_level: Option<f64> }
    = (Pooled { sites, variances, typical_level, .. }) else (Pooled::design(sites, variances, typical_level))
    if |dimension| !sites.is_empty()
        && sites.are_points()
        && sites.coordinates().iter().all(|x| x.is_finite())
        && (dimension > 1 || sites.coordinates().is_sorted())
        && (variances.is_empty() || variances.len() == sites.len()));

object!(Heteroscedastic: validate::Heteroscedastic {
    log_size: Option<WithOneMore>, range: [f64; 2], scale: f64, skew: f64, reach: f64,
} = (validate::Heteroscedastic { log_size, range, scale, skew, reach }) if |_| scale >= 0.0 && reach >= 0.0);

/// The rows left out, column by column.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Residuals {
    places: Array,
    errors: Array,
    deviations: Array,
    offsets: Array,
    scales: Array,
}

impl Record for Residuals {
    type Value = Vec<Scored>;

    fn write(rows: &Vec<Scored>, writer: &mut Writer) -> Result<Self> {
        let mut column = |number: fn(&Scored) -> f64| Array::write(&rows.iter().map(number).collect(), writer);
        Ok(Self {
            places: column(|scored| scored.row.sample as f64)?,
            errors: column(|scored| scored.row.error)?,
            deviations: column(|scored| scored.row.deviation)?,
            offsets: column(|scored| scored.scatter.offset)?,
            scales: column(|scored| scored.scatter.deviation)?,
        })
    }

    fn read(self, reader: &Reader) -> Result<Vec<Scored>> {
        let columns = vec![self.places, self.errors, self.deviations, self.offsets, self.scales].read(reader)?;
        check(columns.iter().all(|column| column.len() == columns[0].len()), "Residuals")?;
        let scored = |k: usize| {
            let [place, error, deviation, offset, scale] = std::array::from_fn(|column| columns[column][k]);
            Scored {
                row: LeftOut { sample: place as usize, error, deviation },
                scatter: Scatter { offset, deviation: scale },
            }
        };
        Ok((0..columns[0].len()).map(scored).collect())
    }
}

object!(Combined: validate::Combined { parts: Parts, factors: Vec<f64>, floor: f64, noise: f64, sources: Vec<String> }
    = (validate::Combined { parts, factors, floor, noise, sources })
    if |_| factors.len() == parts.list.len() && sources.len() < factors.len());

/// The deviations of a sum's parts, or none if they are those of the model before.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parts(Option<Vec<Kriging>>);

fn parts_of(model: Option<&model::Model>) -> Option<&Arc<validate::Parts>> {
    Some(&model?.calibrated()?.scale.deviation.combined()?.parts)
}

impl Record for Parts {
    type Value = Arc<validate::Parts>;

    fn write(parts: &Self::Value, writer: &mut Writer) -> Result<Self> {
        let is_new = parts_of(writer.earlier.as_ref()).is_none_or(|earlier| !Arc::ptr_eq(earlier, parts));
        is_new.then(|| Vec::write(&parts.list, writer)).transpose().map(Self)
    }

    fn read(self, reader: &Reader) -> Result<Self::Value> {
        let is_alike = |model: &&model::Model| {
            model.features().is_none() && model.samples().sites().dimension() == reader.dimension
        };
        let earlier = || parts_of(reader.earlier.filter(is_alike)).cloned();
        self.0.read(reader)?.map(validate::Parts::new).or_else(earlier).ok_or_else(|| damaged("Parts"))
    }
}
