//! The figures that commands leave in `--out`.

mod curves;
pub(crate) mod fit;
pub(crate) mod groups;
pub(crate) mod moments;
pub(crate) mod page;
pub(crate) mod plot;
mod rates;
pub(crate) mod reproduce;
pub(crate) mod study;
pub(crate) mod threshold;
