//! What a model says of itself.

pub mod coefficients;
pub mod importance;
pub mod reading;
pub mod summary;
pub mod suspects;
pub mod words;

pub use reading::Reading;
pub use summary::Summary;
