//! Tensors that are given as a list of cells.

mod ambiguity;
mod bands;
mod buckets;
mod in_memory;
mod last_column;
mod listing;
mod sparse;
mod survey;

pub use self::in_memory::{CellList, ListProblem};
pub(crate) use self::{listing::Listing, sparse::Sparse};
