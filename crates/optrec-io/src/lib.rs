//! Files for optrec: tables in, tables and rasters out, and the model file.

mod error;
mod geojson;
mod model_file;
mod output;
mod raster;
mod table;

pub use error::{Error, Result};
pub use model_file::{FORMAT_VERSION, is_model_file, load, read_model, save, write_model};
pub use output::{Output, Outputs};
pub use raster::*;
pub use table::*;
