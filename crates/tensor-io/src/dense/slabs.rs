//! Folding a cube with its first stored mode held: row i is the fold of slab i.

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{Element, Folding};

use super::reader::Reader;
use crate::error::Cause;

/// Overwrites `rows` with the folds of their slabs.
pub(super) fn first_mode<T: Element, C: Element>(
    reader: &Reader,
    rows: Range<usize>,
    out: &mut [T],
) -> Result<(), Cause> {
    let shape = reader.shape;
    let folding = Folding::new(shape.n(), shape.order() - 1);
    let rows = out.par_chunks_mut(shape.stride()).zip(rows).with_max_len(1);
    rows.try_for_each(|(out, row)| fold::<T, C>(reader, &folding, row, &mut out[..shape.columns()]))
}

/// Overwrites `out` with the fold of one `slab`.
pub(super) fn fold<T: Element, C: Element>(
    reader: &Reader,
    folding: &Folding,
    slab: usize,
    out: &mut [T],
) -> Result<(), Cause> {
    let degree = reader.shape.order() - 1;
    let mut next = slab * reader.shape.n().pow(degree as u32);
    let read = |cells: &mut [C]| {
        next += cells.len();
        reader.read(next - cells.len(), cells)
    };
    folding.fold(degree, 1, read, out)
}
