//! From the cells of a tensor to its folded rows: what a source must do, and its tools for that.

mod fold;
mod lines;
mod source;
mod symmetry_check;
mod transpose;

pub use self::{
    fold::{Folding, add_or_assign},
    source::RowSource,
    symmetry_check::{is_symmetric, is_symmetric_within},
    transpose::{ColumnBlock, merge_transposed},
};
