//! An initial design, for a function of which nothing is known yet.
//!
//! It is a maximin Latin hypercube: each input alone is covered evenly, whichever of them turn out to matter, and swaps
//! lower the φₚ criterion of Morris and Mitchell (1995). Among candidates, it is a design of small fill distance.

use optrec_core::data::{Domain, Frame, MOST_INPUTS, Notation, Schema, Selection, Sites};
use optrec_core::error::refuse;
use optrec_core::numeric::random;
use optrec_core::text::counted;
use optrec_core::{Error, Monitor, Result};
use rand::RngExt;

use super::points::{distance, no_sites, without_gaps};
use super::region::{Region, halton};
use super::space::DesignSpace;
use super::{Amount, Request, Suggestion, fill_distance};

/// The most coordinates that the swaps compare. It limits the time of a large design, which gets fewer swaps.
const WORK: usize = 200_000_000;

/// The inputs of a function that has not been measured yet.
#[derive(Debug, Clone)]
pub struct Survey {
    schema: Schema,
}

impl Survey {
    /// An input for each side of a domain: a date where its ends are dates, and else a number. The selection may name
    /// them, which is `x1`, `x2`, … by default, and make two of them a place.
    ///
    /// # Errors
    /// If the names are not one for each side, or a side is `*`.
    pub fn of_domain(domain: &Domain, selection: &Selection) -> Result<Self> {
        let ends = domain.ends_as_cells()?;
        let named = selection.inputs.clone().or_else(|| selection.lonlat.clone().map(Vec::from));
        let names = named.unwrap_or_else(|| (1..=ends.len()).map(|axis| format!("x{axis}")).collect());
        let count = ends.len();
        Error::check_limit("inputs", count, MOST_INPUTS, "choose fewer")?;
        if count != 1 && count != names.len() {
            let (sides, inputs) = (counted(count, "side"), counted(names.len(), "input"));
            refuse!("the domain has {sides} for {inputs} ({})", names.join(", "));
        }
        if let Some(name) = selection.categories.first() {
            refuse!("a domain holds no labels for the category {name:?}: list its sites as --candidates");
        }
        let frame = Frame::new(names.iter().cloned().zip(ends.into_iter().cycle()), Notation::default())?;
        Self::of_table(&frame, &Selection { inputs: Some(names), ..selection.clone() })
    }

    /// The inputs that a fit would find in a table of candidates, with these of its parts: inputs, categories and place.
    ///
    /// # Errors
    /// As [`Frame::samples`].
    pub fn of_table(frame: &Frame, selection: &Selection) -> Result<Self> {
        frame.schema_of_inputs(selection).map(|schema| Self { schema })
    }

    /// How its tables are read.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The site of each row of a table, whose columns are matched by name.
    ///
    /// # Errors
    /// If an input has no column, or a cell does not suit its input.
    pub fn read(&self, frame: &Frame) -> Result<Sites> {
        let mut schema = self.schema.clone();
        schema.settle(frame);
        schema.sites(frame)
    }

    /// Sites spread over the request's domain, which is by default that of its candidates.
    ///
    /// # Errors
    /// If there is neither, too few sites are free, or a half-width is asked for.
    pub fn suggest(&self, request: &Request, monitor: Monitor) -> Result<Suggestion> {
        let (schema, count) = (&self.schema, request.checked(&self.schema)?);
        if let Amount::Until(_) = request.amount {
            refuse!("only a model with a radius can say which sites reach a half-width: ask for a number of sites");
        }
        let none = no_sites(schema.dimension());
        let listed = request.candidates.map_or_else(|| none.clone(), without_gaps);
        if request.domain.is_none() && listed.is_empty() {
            return Err(Error::Shape("a first design needs a domain, or candidates with no gap".into()));
        }
        let domain = Domain::of_model(request.domain, schema, &listed)?;
        let region = Region::new(schema, domain.ranges(schema), &none, count).within([&domain]);
        let mut space = DesignSpace::new(region.clone(), region.rates(), none, request, false);
        let mut sites = no_sites(schema.dimension());
        match request.candidates {
            Some(candidates) => space = space.among(candidates, |_| true),
            None if region.is_box() => sites = latin_hypercube(&space, count, request.seed, monitor)?,
            None => {}
        }
        // A polygon, whole days or pending sites may leave no room for some of a hypercube.
        if sites.len() < count {
            sites = fill_distance::choose(&space, None, count, monitor)?;
        }
        if sites.len() < count {
            return Err(space.shortage(sites.len(), count));
        }
        Ok(space.suggestion(sites, request, None))
    }
}

/// The free sites of a hypercube that keeps away from those pending.
fn latin_hypercube(space: &DesignSpace, count: usize, seed: u64, monitor: Monitor) -> Result<Sites> {
    let DesignSpace { region, rates, assumed, .. } = space;
    let (columns, mut rng) = (region.ranges.len(), random::stream(seed, "swaps"));
    let (mut shares, mut order) = (halton(count, columns, seed), Vec::from_iter(0..count));
    let stratify = |column: usize| {
        order.sort_by(|&a, &b| shares[a][column].total_cmp(&shares[b][column]));
        order.iter().enumerate().for_each(|(rank, &row)| shares[row][column] = (rank as f64 + 0.5) / count as f64);
    };
    (0..columns).for_each(stratify);
    let site = |shares: &[f64]| region.schema.site(&region.at(shares));
    let mut sites =
        Vec::from_iter(shares.iter().map(|shares| site(shares)).chain(assumed.sites.iter().map(<[f64]>::to_vec)));
    // A swap leaves the distance between its own two sites as it was.
    let (spacing, power) = (region.spacing(count), (2 + columns).min(16) as i32);
    let criterion = |sites: &[Vec<f64>], pair: [usize; 2], at: [&[f64]; 2]| -> f64 {
        let others = sites.iter().enumerate().filter(|(row, _)| !pair.contains(row));
        others.flat_map(|(_, other)| at.map(|own| (spacing / distance(own, other, rates)).powi(power))).sum()
    };
    let swaps = if columns > 1 { (WORK / (4 * sites.len() * rates.len())).min(200 * count * columns) } else { 0 };
    for swap in 0..swaps {
        if swap % 256 == 0 {
            monitor.report("spreading sites", swap, Some(swaps))?;
        }
        let (pair @ [a, b], column) = ([(); 2].map(|()| rng.random_range(0..count)), rng.random_range(0..columns));
        let mut swapped = pair.map(|row| shares[row].clone());
        (swapped[0][column], swapped[1][column]) = (shares[b][column], shares[a][column]);
        let moved = swapped.each_ref().map(|shares| site(shares));
        if criterion(&sites, pair, [&moved[0], &moved[1]]) < criterion(&sites, pair, [&sites[a], &sites[b]]) {
            ([shares[a], shares[b]], [sites[a], sites[b]]) = (swapped, moved);
        }
    }
    Ok(space.snapped(sites.into_iter().take(count), count))
}
