//! Linear spaces of the smooth classes that are small enough for the general solver.

use std::rc::Rc;

use optrec_core::Result;
use optrec_core::data::{Array, Domain, Sites};
use optrec_core::function::Function;
use optrec_core::function::network::{Chart, NetworkSum};
use optrec_core::kernel::Kernel;
use optrec_core::kernel::nodes::{Fineness, Nodes};
use optrec_core::kernel::sum::KernelSum;
use optrec_core::numeric::simd::{add_scaled, dot};
use optrec_core::numeric::{parallel, random, rounding};
use optrec_core::spatial::grid;
use optrec_core::spec::{Network, Space, Terms, Trend};
use optrec_dense::Matrix;
use optrec_dense::conic::{Affine, Program};
use optrec_gp::dense::System;

use super::pieces::Pieces;
use super::{ConicSet, Parametrisation, Scale, Scaled, Subspace, check_rows};
use crate::bumps::random_direction;
use crate::domain::{Discrete, OnDomain};

/// The most sites of a space whose forms are dense, since each step of the solver costs their cube.
const MOST_DENSE: usize = 1000;
/// The fewest hinges in more than one input. More reach further into the class, in a slower program.
const HINGES: usize = 600;

fn dense(coefficients: impl IntoIterator<Item = f64>) -> Affine {
    Affine { terms: coefficients.into_iter().enumerate().collect(), constant: 0.0 }
}

/// A program of so many variables, and the ℓ_p norm of the first `count` of them.
fn normed(size: usize, count: usize, p: f64) -> (Program, Affine) {
    let mut program = Program::new(size);
    let norm = program.norm_of(Vec::from_iter((0..count).map(|j| Affine::term(j, 1.0))).chunks(1), p);
    (program, norm)
}

/// Each site's form, from that of a value or a slope at a node. The rule is the one that functions use.
fn by_nodes(sites: &Sites, size: usize, add: impl Fn(&[f64], Option<usize>, f64, &mut [f64]) + Sync) -> Vec<Affine> {
    parallel::map_indices(sites.len(), 16, |row| {
        let (nodes, mut sums) = (Nodes::new(&sites.select([row]), Fineness::USUAL), vec![0.0; size]);
        for (node, point) in nodes.points.iter().enumerate() {
            add(point, nodes.slope(node), nodes.weights[node], &mut sums);
        }
        Affine { terms: sums.into_iter().enumerate().filter(|term| term.1 != 0.0).collect(), constant: 0.0 }
    })
}

/// The ends and centres of the pieces of some sites.
fn corners(sites: &Sites) -> Sites {
    let pieces = Pieces::new(sites, 200).pieces;
    let points = pieces.iter().flat_map(|piece| [piece.from.clone(), piece.centre(), piece.to.clone()]);
    let points = Sites::from_flat(sites.dimension(), points.flatten().collect());
    points.select(points.runs().map(|run| run.start))
}

/// Splines or multilevel splines.
pub struct Splines {
    class: Box<dyn OnDomain>,
    wanted: Option<Space>,
    /// A space on no sites, which knows the units.
    bare: Box<dyn Discrete>,
}

impl Splines {
    pub fn new(class: Box<dyn OnDomain>, wanted: Option<Space>, domain: &Domain) -> Result<Self> {
        Ok(Self { bare: class.small_space(None, &grid::corners(domain.sides()), 1)?, class, wanted })
    }
}

impl Scaled for Splines {
    fn has_constants(&self) -> bool {
        self.bare.has_constants()
    }

    fn norm_unit(&self) -> f64 {
        self.bare.norm_unit()
    }
}

impl Subspace for Splines {
    fn parametrise(&self, sites: &Sites, Scale { centre, unit }: Scale) -> Result<Parametrisation<'_>> {
        let space =
            Rc::<dyn Discrete>::from(self.class.small_space(self.wanted.as_ref(), &corners(sites), sites.len())?);
        let (mut program, for_forms) = (Program::new(space.size()), space.clone());
        let forms = move |sites: &Sites| {
            let space = &*for_forms;
            by_nodes(sites, space.size(), |point, slope, weight, sums| {
                space.derivative_row(point, slope).terms.into_iter().for_each(|(j, value)| sums[j] += weight * value);
            })
        };
        Ok(Parametrisation {
            set: ConicSet { norm: space.norm_in(&mut program), program, forms: forms(sites) },
            spec: space.spec(),
            function: Box::new(move |point| {
                let coefficients = Vec::from_iter(point[..space.size()].iter().map(|c| centre + unit * c));
                (space.function(&coefficients), space.norm(&coefficients) / unit / space.norm_unit())
            }),
            forms: Some(Box::new(forms)),
            cuts: None,
        })
    }
}

impl Scaled for Kernel {
    fn has_constants(&self) -> bool {
        self.trend != Trend::None
    }

    fn norm_unit(&self) -> f64 {
        self.norm_factor().recip()
    }
}

/// The kernel at each site, in coordinates whose length is at least the norm, and then the trend.
impl Subspace for Kernel {
    fn parametrise(&self, sites: &Sites, Scale { centre, unit }: Scale) -> Result<Parametrisation<'_>> {
        check_rows(sites.len(), MOST_DENSE)?;
        let ridge = 1e-10 * self.largest(&sites.extent());
        let system = Rc::new(System::new(self, &sites.scaled(&self.normalisers(sites)), |_| ridge)?);
        let (count, for_forms) = (sites.len(), system.clone());
        let forms = move |sites: &Sites| {
            let (mut cross, terms) = (for_forms.translates.cross(sites), for_forms.monomials.at(sites));
            for_forms.projection.remove_trend(&mut cross);
            for_forms.factor.solve_lower(&mut cross);
            let form =
                |(row, own): (usize, &[f64])| dense(own.iter().copied().chain(terms.columns().map(|term| term[row])));
            Vec::from_iter(cross.columns().enumerate().map(form))
        };
        let (program, norm) = normed(count + system.monomials.count(), count, 2.0);
        Ok(Parametrisation {
            set: ConicSet { program, norm, forms: forms(sites) },
            spec: Space::Kernel,
            function: Box::new(move |point| {
                let scaled = Vec::from_iter(point[..count + system.monomials.count()].iter().map(|x| unit * x));
                let mut weights = Matrix::from_column(&scaled[..count]);
                system.factor.solve_upper(&mut weights);
                system.projection.remove_trend(&mut weights);
                let weights = weights.column(0).to_vec().into();
                let polynomial = system.monomials.polynomial(&scaled[count..], centre);
                let sum = KernelSum { kernel: self.clone(), centres: system.sites.clone(), weights, polynomial };
                (Function::Kernel(sum), rounding::length(point[..count].iter().copied()))
            }),
            forms: Some(Box::new(forms)),
            cuts: None,
        })
    }
}

/// A constant and some ReLU neurons: on a line, two at each site, and otherwise a random choice through the sites.
pub struct Hinges {
    chart: Chart,
    diameter: f64,
}

impl Hinges {
    pub fn new(domain: &Domain) -> Self {
        let centre = grid::centre_and_reaches(domain.sides()).0;
        let diameter = rounding::length(domain.sides().iter().map(|[low, high]| high - low));
        Self { chart: Chart { scales: vec![1.0; centre.len()], centre }, diameter }
    }
}

impl Scaled for Hinges {
    fn has_constants(&self) -> bool {
        true
    }

    fn norm_unit(&self) -> f64 {
        self.diameter.max(1e-150).recip()
    }
}

impl Subspace for Hinges {
    fn parametrise(&self, sites: &Sites, Scale { centre, unit }: Scale) -> Result<Parametrisation<'_>> {
        check_rows(sites.len(), MOST_DENSE)?;
        let (through, dimension, mut rng) =
            (self.chart.map(&corners(sites)), sites.dimension(), random::stream(0, "hinges"));
        let count = if dimension == 1 { 2 * through.len() } else { HINGES.max(2 * sites.len()) };
        let hinge = |k: usize| {
            let normal = if dimension == 1 { vec![[1.0, -1.0][k % 2]] } else { random_direction(&mut rng, dimension) };
            [&normal[..], &[-dot(&normal, through.get(k * through.len() / count))]].concat()
        };
        let (inner, size) = (Array::from_iter((0..count).flat_map(hinge)), self.norm_unit());
        let table = Matrix::from_fn(count, dimension + 1, |k, entry| inner[k * (dimension + 1) + entry]);
        let forms = move |sites: &Sites| {
            by_nodes(sites, count + 1, |point, _, weight, sums| {
                let mut inputs = table.column(dimension).to_vec();
                (0..dimension)
                    .for_each(|axis| add_scaled(&mut inputs, self.chart.coordinate(point, axis), table.column(axis)));
                sums.iter_mut().zip(inputs).for_each(|(sum, input)| *sum += weight * size * input.max(0.0));
                sums[count] += weight;
            })
        };
        let (program, norm) = normed(count + 1, count, 1.0);
        Ok(Parametrisation {
            set: ConicSet { program, norm, forms: forms(sites) },
            spec: Space::Network(Network { terms: Terms::Relu, width: None }),
            function: Box::new(move |point| {
                let kept = Vec::from_iter((0..count).filter(|&k| point[k].abs() > 1e-10));
                let sum = NetworkSum {
                    terms: Terms::Relu,
                    chart: self.chart.clone(),
                    inner: kept.iter().flat_map(|k| &inner[k * (dimension + 1)..][..=dimension]).copied().collect(),
                    outer: kept.iter().map(|&k| unit * size * point[k]).collect(),
                    constant: centre + unit * point[count],
                    cap: None,
                };
                (Function::Network(sum), rounding::sum_of_sizes(&point[..count]) * (1.0 + 1e-12))
            }),
            forms: Some(Box::new(forms)),
            cuts: None,
        })
    }
}
