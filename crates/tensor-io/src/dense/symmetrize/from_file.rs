//! Symmetrising some of the rows: what the other rows would hold is read from the file.

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{Element, Folding, add_or_assign, merge_transposed};

use crate::{
    dense::{array::CHUNK, reader::Reader, slabs, tasks::buffers_at_once},
    error::Cause,
};

/// Rows take their terms in bands, because neighbouring rows' terms share cache lines.
const BAND: usize = 8;
/// The fewest lines that are transposed at once, to write whole cache lines.
const LINES: usize = 16;

/// Adds to each of `rows` the entries of the other slabs' folds that hold its index.
pub(super) fn add_other_slabs<T: Element, C: Element>(
    reader: &Reader,
    folding: &Folding,
    rows: Range<usize>,
    out: &mut [T],
) -> Result<(), Cause> {
    let (shape, threads) = (reader.shape, rayon::current_num_threads());
    let (n, degree, stride) = (shape.n(), shape.order() - 1, shape.stride());
    // At higher orders, the cells that hold an index lie too close together to be read apart.
    let reads_parts = degree == 2;
    let length = if reads_parts { rows.len() * n } else { shape.columns() };
    let count = buffers_at_once(length * size_of::<T>(), size_of_val(out), threads).min(n);
    let height = rows.len().div_ceil(4 * threads).min(BAND);
    let mut block = vec![T::zeroed(); count * length];
    for first in (0..n).step_by(count) {
        block.par_chunks_mut(length).zip(first..n).try_for_each(|(sums, slab)| {
            if reads_parts {
                fold_crossings::<T, C>(reader, slab, &rows, sums)
            } else {
                slabs::fold::<T, C>(reader, folding, slab, sums)
            }
        })?;
        let bands = out.par_chunks_mut(height * stride).with_max_len(1).enumerate();
        let buffer = || vec![T::zeroed(); folding.count(degree - 1)];
        bands.for_each_init(buffer, |extracted, (band, out)| {
            for (sums, slab) in block.chunks_exact(length).zip(first..n) {
                let band = out.chunks_mut(stride).zip(rows.start + band * height..);
                for (out, row) in band.filter(|&(_, row)| row != slab) {
                    let terms = if reads_parts {
                        &sums[(row - rows.start) * n..][..n]
                    } else {
                        folding.extract(degree, row, sums, extracted);
                        &extracted[..]
                    };
                    folding.insert(degree, slab, terms, out);
                }
            }
        });
    }
    Ok(())
}

/// At order 3, the entries of a `slab`'s fold that hold each of `rows`: that row of the slab plus
/// that column.
fn fold_crossings<T: Element, C: Element>(
    reader: &Reader,
    slab: usize,
    rows: &Range<usize>,
    sums: &mut [T],
) -> Result<(), Cause> {
    let (n, mut cells) = (reader.shape.n(), Vec::new());
    for (first, sums) in ((slab * n + rows.start) * n..).step_by(CHUNK).zip(sums.chunks_mut(CHUNK))
    {
        cells.resize(sums.len(), C::zeroed());
        reader.read(first, &mut cells)?;
        add_or_assign(sums, &cells, true);
    }
    let mut sums: Vec<_> = sums.chunks_mut(n).collect();
    let lines = (CHUNK / rows.len()).max(1).next_multiple_of(LINES);
    for first in (0..n).step_by(lines) {
        cells.resize(lines.min(n - first) * rows.len(), C::zeroed());
        reader.read_parts(slab * n + first, rows, &mut cells)?;
        merge_transposed(&mut sums, first, &cells, |sum, cell| *sum += cell);
    }
    for (sums, row) in sums.iter_mut().zip(rows.clone()) {
        // The row and the column cross in one cell.
        sums[row] = sums[row] * T::from_f64(0.5);
    }
    Ok(())
}
