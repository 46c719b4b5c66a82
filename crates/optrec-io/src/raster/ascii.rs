//! ESRI's ASCII grid: a few lines of header, then one band as rows of numbers.

use std::io::Write;

use optrec::grid::Grid;
use optrec::text::Exact;

use super::Source;
use crate::Result;

/// The usual mark of a raster of floats. Unlike -9999, it is no depth or balance that a model could predict.
const NO_DATA: &str = "-3.4028234663852886e+38";

/// Returns remarks on what the format could not hold.
pub fn write(mut output: impl Write, grid: &Grid, source: Source) -> Result<Vec<String>> {
    let (east, north, mut remarks) = (&grid.axes()[0], &grid.axes()[1], Vec::new());
    writeln!(output, "ncols {}\nnrows {}", east.count, north.count)?;
    writeln!(output, "xllcenter {}\nyllcenter {}", Exact(east.low), Exact(north.low))?;
    if (east.step() / north.step() - 1.0).abs() * (north.count as f64) < 1e-6 {
        writeln!(output, "cellsize {}", Exact(east.step()))?;
    } else {
        writeln!(output, "dx {}\ndy {}", Exact(east.step()), Exact(north.step()))?;
        remarks.push("the cells are not square, which GDAL and QGIS read but ArcGIS does not".into());
    }
    writeln!(output, "NODATA_value {NO_DATA}")?;
    let (mut digits, mut has_infinity) = (zmij::Buffer::new(), false);
    for nodes in grid.blocks() {
        for (node, number) in nodes.clone().zip(source(nodes)?.swap_remove(0)) {
            has_infinity |= number.is_infinite();
            output.write_all(if number.is_finite() { digits.format_finite(number) } else { NO_DATA }.as_bytes())?;
            output.write_all(if (node + 1) % east.count == 0 { b"\n" } else { b" " })?;
        }
    }
    remarks.extend(has_infinity.then(|| "this form has no infinity, so such nodes are written as no data".into()));
    Ok(remarks)
}
