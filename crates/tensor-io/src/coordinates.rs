//! Tensors that are given as a list of cells.

mod ambiguity;
mod buckets;
mod listing;
mod sparse;

pub(crate) use self::{listing::Listing, sparse::Sparse};
