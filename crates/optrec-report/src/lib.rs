//! Pictures of a model, and its report as one page that needs no network and runs no script.
