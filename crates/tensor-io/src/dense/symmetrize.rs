//! The rows of a symmetrised cube, from the folds of its slabs.
//!
//! The cells of a set of k indices lie in the slabs of those indices, and each slab's fold has one
//! entry for them. The symmetrised entry in row i is the sum of these entries, times the share of
//! the k indices that are i. It is always summed in one order, first the row's own and then the
//! others by rising index, so its bits do not depend on which rows are filled with it.

mod from_file;
mod in_place;

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{Element, Folding};

use super::{fortran::tiles, reader::Reader, slabs};
use crate::error::Cause;

/// Overwrites `rows` with k times their symmetrised folds.
pub(super) fn all_modes<T: Element, C: Element>(
    reader: &Reader,
    rows: Range<usize>,
    out: &mut [T],
) -> Result<(), Cause> {
    let (shape, degree) = (reader.shape, reader.shape.order() - 1);
    let folding = Folding::new(shape.n(), degree);
    slabs::first_mode::<T, C>(reader, rows.clone(), out)?;
    if rows.len() == shape.n() {
        in_place::add_other_rows(shape, out);
    } else if degree == 1 {
        // This also counts the diagonal twice.
        return tiles::add_last_mode::<T, C>(reader, rows, out);
    } else {
        from_file::add_other_slabs::<T, C>(reader, &folding, rows.clone(), out)?;
    }
    let buffer = || vec![T::zeroed(); folding.count(degree - 1)];
    out.par_chunks_mut(shape.stride()).zip(rows).for_each_init(buffer, |repeats, (out, row)| {
        folding.extract_counted(degree, row, out, repeats);
        folding.insert(degree, row, repeats, out);
    });
    Ok(())
}
