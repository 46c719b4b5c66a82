//! A grid's results as files, written a block of rows at a time. See `docs/reference/grids.md`.

mod ascii;
mod covariates;
mod crs;
mod geotiff;
mod mapping;
mod mask;
mod metadata;
mod netcdf;
mod picture;

use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use covariates::Rasters;
pub use crs::Crs;
pub use mask::{parse_mask, read_domain, read_mask};
pub use metadata::{Attribute, Description, Variable};
use optrec::grid::Grid;
use optrec::text::quoted;
use optrec::{Heading, Monitor, Quantity, Wanted};
pub use picture::{Colours, Ramp, write_png};

use crate::error::reject;
use crate::{Format, Output, Result, ResultColumn, TableWriter};

/// A form in which grids are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    GeoTiff,
    NetCdf,
    Ascii,
    Png,
    Table(Format),
}

impl Form {
    fn of(path: &Path) -> optrec::Result<Self> {
        Ok(match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "tif" | "tiff" => Self::GeoTiff,
            "nc" => Self::NetCdf,
            "asc" => Self::Ascii,
            "png" => Self::Png,
            "" | "csv" | "txt" | "tsv" | "tab" | "parquet" | "pq" => Self::Table(Format::of(path)?),
            other => {
                return wrong(format!(
                    "a grid is written as .tif, .nc, .asc, .png, .csv, .tsv or .parquet, not as .{other}"
                ));
            }
        })
    }
}

fn wrong<T>(message: impl Into<String>) -> optrec::Result<T> {
    Err(optrec::Error::Setting(message.into()))
}

/// What to write of a grid.
#[derive(Debug, Clone, Default)]
pub struct RasterOptions {
    /// The results.
    pub wanted: Wanted,
    /// The coordinate system of the first two axes; by default WGS 84 for a place, and else none.
    pub crs: Option<Crs>,
    /// The name of the one result to write. A form that holds only one gets the verdict if there is one, and else the value.
    pub band: Option<String>,
}

impl RasterOptions {
    /// The same with the coordinate system of any covariates, if the file at `path` is of a form that keeps one.
    ///
    /// # Errors
    /// If another system is stated, or that form is not written.
    pub fn beside(self, covariates: Option<&Rasters>, path: &Path) -> optrec::Result<Self> {
        match (self.crs, covariates.and_then(Rasters::crs)) {
            (Some(stated), Some(own)) if stated != own => {
                wrong(format!("the covariates are in {own}, not in {stated}, and nothing is reprojected"))
            }
            (None, crs) if !matches!(Form::of(path)?, Form::Png | Form::Table(_)) => Ok(Self { crs, ..self }),
            _ => Ok(self),
        }
    }
}

/// A grid with its results and the form of its file chosen, and found to go together.
pub struct Raster<'a> {
    grid: &'a Grid<'a>,
    path: &'a Path,
    form: Form,
    wanted: Wanted,
    crs: Option<Crs>,
    headings: Vec<Heading>,
    /// The place of the one result that is written, if the others are not.
    band: Option<usize>,
}

/// What the user of a file should be told.
#[derive(Debug, Clone, Default)]
pub struct Remarks {
    /// What its form could not hold.
    pub losses: Vec<String>,
    /// What the colours of a picture mean.
    pub key: Option<String>,
}

/// Gives the bands at some nodes.
type Source<'a> = &'a mut dyn FnMut(Range<usize>) -> Result<Vec<Vec<f64>>>;

impl<'a> Raster<'a> {
    /// Takes the form from the end of `path`.
    ///
    /// # Errors
    /// An [`optrec::Error::Setting`] if that form is not written, or cannot hold this grid.
    pub fn new(grid: &'a Grid<'a>, path: &'a Path, options: &RasterOptions) -> optrec::Result<Self> {
        let (form, mut wanted) = (Form::of(path)?, options.wanted);
        wanted.check()?;
        if grid.axes().len() != 2 && matches!(form, Form::GeoTiff | Form::Ascii | Form::Png) {
            return wrong(format!("this form holds a grid of 2 axes, not of {}: write .nc or .csv", grid.axes().len()));
        }
        if options.crs.is_some() && matches!(form, Form::Png | Form::Table(_)) {
            return wrong("only .tif, .nc and .asc keep a coordinate system");
        }
        let name = match &options.band {
            None if matches!(form, Form::Ascii | Form::Png) => {
                grid.models().of_target(None)?;
                Some(if grid.has_draws() {
                    "draw_1"
                } else if wanted.threshold.is_some() {
                    "verdict"
                } else {
                    "value"
                })
            }
            name => name.as_deref(),
        };
        let without_bounds = Wanted { bounds: false, ..wanted };
        if grid.headings(without_bounds).iter().any(|heading| Some(&*heading.name) == name) {
            wanted = without_bounds;
        }
        let (mut headings, mut band) = (grid.headings(wanted), None);
        if let Some(name) = name {
            let Some(place) = headings.iter().position(|heading| heading.name == name) else {
                let names = Vec::from_iter(headings.into_iter().map(|heading| heading.name));
                return wrong(format!("there is no band {name:?}, only {}", quoted(&names)));
            };
            (headings, band) = (vec![headings.swap_remove(place)], Some(place));
        }
        Ok(Self { grid, path, form, wanted, crs: Crs::of(grid, options.crs)?, headings, band })
    }

    /// The results that are worked out, which may be fewer than were wanted if only one is written.
    pub fn wanted(&self) -> Wanted {
        self.wanted
    }

    /// The file that is written beside an ESRI ASCII grid for its coordinate system, or removed if it has none.
    pub fn sidecar(&self) -> Option<PathBuf> {
        (self.form == Form::Ascii).then(|| self.path.with_extension("prj"))
    }

    /// Writes the grid. `seen` is shown each block of results. An earlier file survives any failure.
    ///
    /// # Errors
    /// As [`Grid::results`], or if the file cannot be written.
    pub fn save(&self, monitor: Monitor, mut seen: impl FnMut(&[Vec<f64>])) -> Result<Remarks> {
        let earlier = self.sidecar().filter(|path| path.is_file());
        // Only that of an earlier grid is surely ours to replace.
        if let Some(path) = earlier
            .as_ref()
            .filter(|_| self.path.with_extension("shp").exists() || self.crs.is_none() && !self.path.exists())
        {
            reject!(
                "{} would be taken for its coordinate system, but belongs to another file: choose another name",
                path.display()
            );
        }
        let mut file = Output::create(self.path)?;
        let (grid, output) = (self.grid, &mut file);
        let source: Source = &mut |nodes| {
            let results = grid.results(nodes, self.wanted, monitor)?;
            seen(&results);
            Ok(self.chosen(results))
        };
        let description = Description::new(grid, &self.headings, self.wanted, self.crs);
        let mut remarks = Remarks::default();
        match self.form {
            Form::GeoTiff => geotiff::write(output, grid, &description, self.crs, source)?,
            Form::NetCdf => netcdf::write(output, grid, &description, source)?,
            Form::Ascii => remarks.losses = ascii::write(output, grid, source)?,
            Form::Png => remarks.key = Some(picture::write(output, grid, &description, &self.ramp(monitor)?, source)?),
            Form::Table(format) => self.write_table(output, format, source)?,
        }
        if let Some((path, crs)) = self.sidecar().zip(self.crs) {
            Output::save(&path, crs.wkt())?;
        }
        file.commit()?;
        earlier.filter(|_| self.crs.is_none()).map(std::fs::remove_file).transpose()?;
        Ok(remarks)
    }

    /// Those of the results that are written.
    fn chosen(&self, mut results: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
        match self.band {
            Some(band) => vec![results.swap_remove(band)],
            None => results,
        }
    }

    /// The colours of a picture.
    fn ramp(&self, monitor: Monitor) -> Result<Ramp> {
        Ok(match self.headings[0].quantity {
            Quantity::Verdict => Ramp::verdicts(),
            Quantity::Chance => Ramp::new(Colours::Diverging, [0.0, 1.0]),
            _ => {
                let preview = self.grid.with_nodes(|axis| self.grid.axes()[axis].count.min(picture::PREVIEW));
                Ramp::over(Colours::Value, &self.chosen(preview.all_results(self.wanted, monitor)?)[0])
            }
        })
    }

    fn write_table(&self, output: impl Write + Send, format: Format, source: Source) -> Result<()> {
        let results = Vec::from_iter(self.headings.iter().map(ResultColumn::from));
        let mut writer = TableWriter::for_frame(output, format, &self.grid.cells(0..0), &results)?;
        for nodes in self.grid.blocks() {
            writer.write_frame(&self.grid.cells(nodes.clone()), &source(nodes)?)?;
        }
        writer.finish().map(drop)
    }
}
