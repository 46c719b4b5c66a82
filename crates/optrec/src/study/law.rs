//! The law of the inputs that a study averages over: the rows of a table, or else uniform on the domain.

use optrec_core::data::{Kind, Sites};
use optrec_core::{Error, Monitor, Result};

use crate::design::Region;
use crate::model::{Model, Repeats};

/// The draws behind the bounds of a study.
const DRAWS: usize = 400;

impl Model {
    pub(super) fn region(&self) -> Region {
        let (samples, domain) = (self.samples(), self.settings().domain.as_ref());
        let ranges =
            domain.map_or_else(|| samples.schema().extent(samples.sites()), |own| own.ranges(samples.schema()));
        Region::new(samples.schema(), ranges, samples.sites(), 0).within(domain)
    }

    /// The rows of a measure once they are checked, or so many sites of the domain.
    pub(super) fn law(&self, measure: Option<&Sites>, count: usize) -> Result<Sites> {
        if self.samples().schema().period.is_some() {
            return Err(Error::Shape(
                "a target that wraps has no mean and no variance: fit its sine and its cosine".into(),
            ));
        }
        let Some(sites) = measure else {
            let region = self.region();
            return Ok(region.sites(&region.sample(count, false, self.settings().seed)));
        };
        self.check_dimension(sites, "measure")?;
        let is_faulty =
            |row: &usize| sites.kind(*row) != Some(Kind::Value) || sites.get(*row).iter().any(|x| x.is_nan());
        match (0..sites.len()).find(is_faulty) {
            Some(row) => {
                Err(Error::Shape(format!("row {} of the measure has a gap or a new label, or is no point", row + 1)))
            }
            None if sites.len() < 2 => Err(Error::Shape("a measure needs at least 2 rows".into())),
            None => Ok(sites.points()),
        }
    }

    /// Joint draws of the function at some sites, each in a column; or none, if the model has a radius.
    pub(super) fn draws_for_study(&self, sites: &Sites, monitor: Monitor) -> Result<Vec<Vec<f64>>> {
        if self.calibrated().is_none() {
            return Ok(Vec::new());
        }
        self.simulation(DRAWS, self.settings().seed)?.draws(sites.into(), &mut Repeats::default(), monitor)
    }
}

/// A value and its bounds as three cells, in few digits.
pub(super) fn cells([value, lower, upper]: [f64; 3]) -> [String; 3] {
    use optrec_core::text::Digits;
    [Digits::near(value), Digits::down(lower), Digits::up(upper)].map(|own| own.to_string())
}
