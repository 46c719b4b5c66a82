//! Queries of other linear functionals than values: slopes, means and sums.

use std::sync::Arc;

use optrec_core::data::{Kind, Sites};
use optrec_core::numeric::rounding::Enclosure;
use optrec_core::spec::Class;
use optrec_core::{Error, Result};
use optrec_prove::compact::off_mesh;
use optrec_prove::evidence::Evidence;
use optrec_prove::prover::Measurer;

use super::parts::proved;
use super::{Basis, Bounds, Interval, Model, Ready, Stored};
use crate::validate::Bounded;

impl Model {
    /// Refuses a measurement that has no meaning for the model's class. `rows` holds the place of each site in its table.
    pub(super) fn check_kinds(&self, sites: &Sites, rows: &[usize]) -> Result<()> {
        let class = &self.fitted().class;
        for (functional, row) in sites.functionals().zip(rows).take_while(|_| !sites.are_points()) {
            if let Some(reason) = functional.terms().iter().find_map(|term| class.lacks(term.kind, sites.dimension())) {
                let column = self.samples().schema().kind().unwrap_or("kind");
                let fault = match class {
                    Class::Mix(_) => format!(
                        "cannot be asked of this mix: {reason}. Fit the class matern:nu=1.5 to bound slopes, or \
                         ask for the fit's own with --gradient"
                    ),
                    _ => format!("cannot be asked of the class {class}: {reason}"),
                };
                return Err(Error::text(row + 1, column, &functional.to_string(), fault));
            }
        }
        Ok(())
    }

    /// Refuses a site at which a class that is given by a table has no value.
    pub(super) fn check_values(&self, sites: &Sites, rows: &[usize], values: &[f64]) -> Result<()> {
        let table = match &self.fitted().class {
            Class::Union(members) => members.iter().find_map(|member| member.class.snapshots()),
            class => class.snapshots(),
        };
        match table.and_then(|table| Some((table, values.iter().position(|value| value.is_nan())?))) {
            Some((table, place)) => {
                Err(off_mesh(rows[place] + 1, self.samples().inputs(), sites.get(place), &table.name))
            }
            None => Ok(()),
        }
    }

    /// What the bounds for these sites promise. Rows left out cannot check a kind of measurement that the data lack.
    pub fn basis_at(&self, sites: &Sites, interval: Interval) -> Basis {
        let kinds = |sites: &Sites| {
            let rows = 0..if sites.are_points() { sites.len().min(1) } else { sites.len() };
            std::collections::BTreeSet::from_iter(rows.map(|row| sites.kind(row)))
        };
        match self.basis(interval) {
            Basis::Calibrated if !kinds(sites).is_subset(&kinds(self.samples().sites())) => Basis::Uncalibrated,
            basis => basis,
        }
    }

    /// What proves bounds on other kinds than values, if the model's bounds are proved.
    pub(super) fn measurer(&self) -> Result<Option<Arc<Measurer>>> {
        let Stored { samples, settings, fitted, .. } = &self.stored;
        let (Bounds::Proved { radius, ball }, Some(domain)) = (&fitted.bounds, &settings.domain) else {
            return Ok(None);
        };
        if self.measurer.get().is_none() {
            let evidence = Evidence::new(samples, &settings.noise)?;
            let measurer = ball.measurer(&fitted.class, domain, evidence, *radius, settings.level)?;
            _ = self.measurer.set(measurer.into());
        }
        Ok(self.measurer.get().cloned())
    }

    /// The value and the bounds at each site. Values among them get what they would get alone.
    pub(super) fn predict_kinds(&self, ready: &Ready, sites: &Sites, levels: Option<&[f64]>) -> Result<Bounded> {
        let (fit, settings) = (&self.fitted().predictor, self.settings());
        let (mut values, mut ends) = (vec![0.0; sites.len()], vec![Enclosure::WHOLE; sites.len()]);
        let (points, others): (Vec<_>, Vec<_>) =
            (0..sites.len()).partition(|&row| sites.kind(row) == Some(Kind::Value));
        for rows in [points, others].into_iter().filter(|rows| !rows.is_empty()) {
            let sites = sites.select(rows.iter().copied());
            let levels = levels.map(|levels| Vec::from_iter(rows.iter().map(|&row| levels[row])));
            let found = match self.measurer()? {
                Some(measurer) if !sites.are_points() => {
                    proved(measurer(&sites)?, fit.values(&sites), levels.as_deref(), settings)
                }
                _ => ready.predict(fit, &sites, levels.as_deref(), settings)?,
            };
            for (k, &row) in rows.iter().enumerate() {
                (values[row], ends[row]) = (found.values[k], found.ends[k]);
            }
        }
        Ok(Bounded { values, ends })
    }
}
