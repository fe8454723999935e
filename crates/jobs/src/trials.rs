//! What `study`, `threshold` and `reproduce` share.

pub(crate) mod options;
pub(crate) mod session;
