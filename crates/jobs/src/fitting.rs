//! What `fit`, `simulate` and `eig` share: from options and a source of rows to a result.

pub(crate) mod estimator;
pub(crate) mod options;
mod outliers;
pub(crate) mod passes;
pub mod result;
pub(crate) mod search;
pub(crate) mod source;
pub(crate) mod stored;
pub(crate) mod tables;
pub(crate) mod trace;
