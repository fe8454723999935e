//! What `study`, `threshold` and `reproduce` share.

pub(crate) mod options;
pub(crate) mod over_grid;
pub(crate) mod session;
pub(crate) mod tables;
