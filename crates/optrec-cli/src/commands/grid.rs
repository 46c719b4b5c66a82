//! `optrec grid`

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use optrec::grid::GridSpec;
use optrec::text::{Exact, listed};
use optrec::{Domain, Wanted};
use optrec_io::{Crs, Raster, RasterOptions, Rasters, Remarks};

use crate::files::{self, InFile};
use crate::print;
use crate::progress::Line;
use crate::results::{Results, Tally};

const EXAMPLES: &str = "\
Examples:
  optrec grid f.optrec -o map.tif --step 10 --crs EPSG:32633   Value and bounds for a GIS, every 10 m
  optrec grid f.optrec -o map.png --shape 300x200 --mask hull  A picture of the value where there are data
  optrec grid f.optrec -o limit.asc --threshold 50             1 where surely above 50, -1 below, 0 undecided
  optrec grid f.optrec -o slice.nc --axes x,z --at y=40        A slice through a model of more inputs
  optrec grid f.optrec -o map.tif --covariates height=dem.tif  A map on the cells of a raster, which gives an input";

/// Write the value and its bounds on a regular grid, north up
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Grid {
    /// A model that `optrec fit` wrote
    model: PathBuf,
    /// Where to write the grid, as .tif, .nc, .asc, .png, .csv, .tsv or .parquet; - for CSV on standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The nodes along each axis, east first [default: about 250]
    #[arg(long, value_name = "300x200", value_delimiter = 'x')]
    shape: Vec<usize>,
    /// Instead, the distance between nodes, for all axes or for each; days for a date and hours for a time
    #[arg(long, value_name = "D[,D]", value_delimiter = ',', conflicts_with = "shape", allow_negative_numbers = true)]
    step: Vec<f64>,
    /// The ends of each axis, which are nodes; or FILE.geojson, which also masks [default: the model's]
    #[arg(long, value_name = "LO:HI,...", allow_hyphen_values = true, value_parser = optrec_io::read_domain)]
    domain: Option<Domain>,
    /// The inputs that run east, north and further [default: the first ones]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    axes: Vec<String>,
    /// Where to hold other inputs [default: at their median, or their commonest label]
    #[arg(long, value_name = "A=VALUE,...", value_delimiter = ',', value_parser = name_and_cell)]
    at: Vec<(String, String)>,
    /// Blank what lies outside the convex hull of the sites, or the polygons of a GeoJSON file
    #[arg(long, value_name = "hull|FILE")]
    mask: Option<PathBuf>,
    /// A GeoTIFF or ESRI ASCII raster, whose bands give the inputs of their names. The first gives the grid. NAME=FILE names a band. Repeatable
    #[arg(long, value_name = "[NAME=]FILE", conflicts_with_all = ["shape", "step", "domain"])]
    covariates: Vec<String>,
    /// Write so many joint draws as the bands, in place of the value and its bounds
    #[arg(long, value_name = "K", conflicts_with_all = ["threshold", "no_bounds", "gradient", "joint"])]
    draws: Option<usize>,
    /// Seeds the draws
    #[arg(long, value_name = "N", default_value_t = 0, requires = "draws")]
    seed: u64,
    /// The coordinate system that the axes are in [default: that of the covariates, or EPSG:4326 for longitude and latitude]
    #[arg(long, value_name = "EPSG:CODE")]
    crs: Option<Crs>,
    /// Write only this result, such as upper [default: all; in .asc and .png the verdict, or else the value]
    #[arg(long, value_name = "NAME")]
    band: Option<String>,
    /// Only this target, if the model has several
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,
    #[command(flatten)]
    results: Results,
}

fn name_and_cell(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, cell)| (name.into(), cell.into())).ok_or("write it as INPUT=VALUE")
}

impl Grid {
    pub fn run(self) -> anyhow::Result<()> {
        let Self {
            model,
            output,
            shape,
            step,
            domain,
            axes,
            at,
            mask,
            covariates,
            draws,
            seed,
            crs,
            band,
            target,
            results,
        } = self;
        let rasters = files::rasters(&covariates)?;
        let options = RasterOptions { wanted: results.wanted()?, crs, band }.beside(rasters.as_ref(), &output)?;
        let models = files::models(&model)?.narrowed(target.as_deref())?;
        let inputs = Vec::from_iter(
            mask.iter().chain([&model]).map(PathBuf::as_path).chain(covariates.iter().map(|own| Rasters::named(own).1)),
        );
        let mask = mask.as_ref().map(|path| optrec_io::read_mask(path).in_file(path)).transpose()?;
        let (covariates, draws) = (rasters.map(|own| Arc::new(own) as _), draws.map(|count| (count, seed)));
        let spec = GridSpec { axes, shape, step, domain, at, mask, covariates, draws };
        let grid = optrec::grid::Grid::new(&models, &spec)?;
        let raster = Raster::new(&grid, &output, &options)?;
        for path in raster.sidecar().iter().chain([&output]).filter(|path| path.is_file()) {
            files::results_output(path, &inputs)?;
        }
        let (line, mut tally) = (
            Line::new(),
            Tally::new(&models, Wanted { bounds: raster.wanted().bounds && draws.is_none(), ..raster.wanted() }),
        );
        tally.add_kinds(&grid.asked(&mut vec![0])?);
        let saved = line.watch(|monitor| Ok(raster.save(monitor, |results| tally.add(results))))?;
        drop(line);
        let Remarks { losses, key } = saved.in_file(&output)?;
        remark_on(&grid, &spec);
        losses.iter().chain(&key).for_each(print::remark);
        tally.remark("node", None);
        Ok(())
    }
}

/// Says what was chosen for the user.
fn remark_on(grid: &optrec::grid::Grid, spec: &GridSpec) {
    let held = grid.held();
    if held.len() > spec.at.len() {
        let held = Vec::from_iter(held.iter().map(|(name, cell)| format!("{name:?} is {}", cell.escape_debug())));
        print::remark(format_args!("the grid is a slice where {}; --at moves it", listed(&held)));
    }
    for (axis, step) in grid.axes().iter().zip(spec.step.iter().cycle()) {
        if (axis.step() / step - 1.0).abs() > 1e-6 {
            let (name, step) = (&axis.name, Exact(axis.step()));
            print::remark(format_args!("the step along {name:?} is {step}, so that both ends of the domain are nodes"));
        }
    }
}
