//! Folding a cube with its last stored mode held, which gives the rows of a Fortran-order file.
//!
//! Each line of the file then belongs to one column, and has a cell for every row.

pub(super) mod squares;
pub(super) mod tiles;
