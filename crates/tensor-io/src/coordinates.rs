//! Tensors that are given as a list of cells.

mod ambiguity;
mod buckets;
mod list;
mod listing;
mod sparse;

pub use self::list::{CellList, ListProblem};
pub(crate) use self::{listing::Listing, sparse::Sparse};
