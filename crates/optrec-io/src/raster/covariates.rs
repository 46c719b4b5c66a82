//! Rasters as the covariates of a map. The first gives the cells, and a point takes the value of the cell that it lies in.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use geotiff_reader::GeoTiffFile;
use optrec::grid::Covariates;

use super::Crs;
use crate::Result;
use crate::error::reject;
use crate::table::source::{ascii_grid, geotiff};

/// Some GeoTIFF or ESRI ASCII rasters. A GeoTIFF is unpacked a window at a time.
#[derive(Default)]
pub struct Rasters {
    list: Vec<Layers>,
    stated_names: Vec<String>,
}

struct Layers {
    path: PathBuf,
    names: Vec<String>,
    /// The outer corner of the first cell, the step to the next along each axis, and the number of cells.
    corner: [f64; 2],
    steps: [f64; 2],
    shape: [usize; 2],
    crs: Option<Crs>,
    store: Store,
}

enum Store {
    Packed(Box<geotiff::Bands>),
    Whole(Vec<f64>),
}

impl Rasters {
    /// The name and the file of a text such as `height=dem.tif`, or `dem.tif` alone.
    pub fn named(text: &str) -> (Option<&str>, &Path) {
        match text.split_once('=').filter(|_| !Path::new(text).exists()) {
            Some((name, path)) => (Some(name), Path::new(path)),
            None => (None, Path::new(text)),
        }
    }

    /// Adds the bands of a file under their own names, or its one band under this. One that has no name takes that of its file.
    ///
    /// # Errors
    /// If it is no raster, is rotated, or is in another coordinate system than those before.
    pub fn add(&mut self, name: Option<&str>, path: &Path) -> Result<()> {
        let mut layers = Layers::open(path)?;
        match (name, &mut layers.names[..]) {
            (Some(name), [only]) => *only = name.into(),
            (Some(_), all) => {
                reject!("it has {} bands, so it takes no one name: leave that out, to use their own", all.len())
            }
            (None, [only]) if only == "z" => *only = path.file_stem().unwrap_or_default().to_string_lossy().into(),
            (None, _) => {}
        }
        if let Some((own, other)) = layers.crs.zip(self.crs()).filter(|(own, other)| own != other) {
            reject!("it is in {own}, but an earlier raster is in {other}, and nothing is reprojected");
        }
        self.list.push(layers);
        self.stated_names.extend(name.map(String::from));
        Ok(())
    }

    /// Their coordinate system, if any names one by its EPSG code.
    pub fn crs(&self) -> Option<Crs> {
        self.list.iter().find_map(|own| own.crs)
    }
}

impl Layers {
    fn open(path: &Path) -> Result<Self> {
        let mut start = Vec::new();
        File::open(path)?.take(1024).read_to_end(&mut start)?;
        if geotiff::recognises(&start) {
            let bands = geotiff::bands(|| GeoTiffFile::open(path))?;
            let at =
                |column: f64, row: f64| bands.file.pixel_to_geo(column, row).map_or([f64::NAN; 2], <[f64; 2]>::from);
            let (shape, corner) = ([bands.file.width() as usize, bands.file.height() as usize], at(0.0, 0.0));
            let Some(own) =
                bands.file.transform().filter(|_| at(1e3, 0.0)[1] == corner[1] && at(0.0, 1e3)[0] == corner[0])
            else {
                reject!("this raster is rotated: warp it so that its rows run east");
            };
            let (steps, crs) =
                ([own.pixel_width, own.pixel_height], bands.file.epsg().and_then(|code| code.to_string().parse().ok()));
            return Ok(Self {
                path: path.into(),
                names: bands.names.clone(),
                corner,
                steps,
                shape,
                crs,
                store: Store::Packed(bands.into()),
            });
        }
        if !ascii_grid::recognises(&String::from_utf8_lossy(&start)) {
            reject!(
                "covariates are a GeoTIFF or an ESRI ASCII grid, and this is neither. For a table of them, use predict"
            );
        }
        let mut cells = ascii_grid::cells(Box::new(File::open(path)?))?;
        let values = std::iter::from_fn(|| cells.next_value().transpose()).collect::<Result<_>>()?;
        let ([west, south], [across, up], shape) = (cells.origin, cells.steps, cells.shape);
        let corner = [west - across / 2.0, south + (shape[1] as f64 - 0.5) * up];
        Ok(Self {
            path: path.into(),
            names: vec!["z".into()],
            corner,
            steps: [across, -up],
            shape,
            crs: None,
            store: Store::Whole(values),
        })
    }

    fn window(&self, band: usize, rows: Range<usize>, columns: Range<usize>) -> Result<Vec<f64>> {
        match &self.store {
            Store::Packed(bands) => bands.window(band, rows, columns),
            Store::Whole(all) => {
                Ok(rows.flat_map(|row| &all[row * self.shape[0]..][columns.clone()]).copied().collect())
            }
        }
    }

    fn values(&self, band: usize, points: &[[f64; 2]]) -> Result<Vec<f64>> {
        let index = |point: &[f64; 2], axis: usize| {
            let steps = (point[axis] - self.corner[axis]) / self.steps[axis];
            (0.0..self.shape[axis] as f64).contains(&steps).then_some(steps as usize)
        };
        let cells =
            points.iter().enumerate().filter_map(|(place, point)| Some((index(point, 1)?, index(point, 0)?, place)));
        let (mut cells, mut values, height) =
            (Vec::from_iter(cells), vec![f64::NAN; points.len()], (geotiff::WINDOW / self.shape[0]).max(1));
        cells.sort_unstable();
        for cells in cells.chunk_by(|a, b| a.0 / height == b.0 / height) {
            let (west, east) =
                cells.iter().fold((usize::MAX, 0), |(west, east), cell| (west.min(cell.1), east.max(cell.1 + 1)));
            let window = self.window(band, cells[0].0..cells[cells.len() - 1].0 + 1, west..east)?;
            cells.iter().for_each(|&(row, column, place)| {
                values[place] = window[(row - cells[0].0) * (east - west) + column - west]
            });
        }
        Ok(values)
    }
}

impl std::fmt::Debug for Rasters {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.list.iter().map(|own| &own.path)).finish()
    }
}

impl Covariates for Rasters {
    fn stated_names(&self) -> &[String] {
        &self.stated_names
    }

    fn names(&self) -> Vec<String> {
        self.list.iter().flat_map(|own| own.names.clone()).collect()
    }

    fn cells(&self) -> [(f64, f64, usize); 2] {
        [0, 1].map(|axis| {
            let Some(Layers { corner, steps, shape, .. }) = self.list.first() else { return (0.0, 0.0, 0) };
            let [first, last] = [0.5, shape[axis] as f64 - 0.5].map(|cells| corner[axis] + cells * steps[axis]);
            (first.min(last), first.max(last), shape[axis])
        })
    }

    fn values(&self, layer: usize, points: &[[f64; 2]]) -> optrec::Result<Vec<f64>> {
        let mut bands = self.list.iter().flat_map(|own| (0..own.names.len()).map(move |band| (own, band)));
        let (own, band) =
            bands.nth(layer).ok_or_else(|| optrec::Error::Shape(format!("there is no band {}", layer + 1)))?;
        own.values(band, points).map_err(|cause| optrec::Error::Shape(format!("{}: {cause}", own.path.display())))
    }
}
