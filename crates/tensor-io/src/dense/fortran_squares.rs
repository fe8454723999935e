//! Folding a cube of order 4 or more with its last stored mode held: the rows of a Fortran-order
//! file.
//!
//! Each line of the file belongs to one column, and has a cell for every row. So the columns are
//! summed as whole lines, in the rows' own memory: each square of it holds its own transpose, and
//! is turned over at the end.

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{ColumnBlock, Columns, Element, Folding, Instructions, add_or_assign};

use super::{reader::Reader, slabs::block_of_slabs};
use crate::error::Cause;

/// The entries of each row that one task turns over, at least: enough for the memory to stream.
const STRIP: usize = 2048;

/// One slab of the file, folded in all modes but its last.
struct Slab {
    lines: Vec<f64>,
    /// For each row, the lines that are added to it, and the square in which each is.
    places: Vec<Vec<(usize, usize)>>,
    /// The lines from this one on hold no index below the slab's, so they are their columns' first.
    fresh: usize,
}

/// Overwrites `rows` with their folds with the last mode held.
pub(super) fn last_mode<T: Element, C: Element>(
    reader: &Reader,
    rows: Range<usize>,
    out: &mut [T],
) -> Result<(), Cause> {
    let (shape, side) = (reader.shape, rows.len());
    let (n, degree, stride) = (shape.n(), shape.order() - 1, shape.stride());
    let (folding, tuples) = (Folding::new(n, degree), Columns::of_degree(n, degree - 1));
    // The columns after the last whole square have no room for theirs.
    let (squares, mut last) = (shape.columns() / side, vec![T::zeroed(); side * side]);
    let line_bytes = side * size_of::<f64>() + size_of::<(usize, usize)>();
    let count = block_of_slabs(n, tuples.count() * line_bytes, size_of_val(out));
    let slab = |_| Slab {
        lines: vec![0.0; tuples.count() * side],
        places: vec![Vec::new(); side],
        fresh: 0,
    };
    let mut block: Vec<_> = (0..count).map(slab).collect();
    for first in (0..n).step_by(count) {
        let block = &mut block[..count.min(n - first)];
        block.par_iter_mut().zip(first..n).try_for_each(|(slab, index)| {
            slab.fresh = tuples.position(&vec![index; degree - 1]);
            slab.places.iter_mut().for_each(Vec::clear);
            folding.insertions(degree, index).enumerate().for_each(|(line, column)| {
                slab.places[column % side].push((line, column / side));
            });
            let mut next = index * n.pow(degree as u32 - 1);
            let read = |cells: &mut [C]| {
                next += cells.len() / side;
                reader.read_parts(next - cells.len() / side, &rows, cells)
            };
            folding.fold(degree - 1, side, read, &mut slab.lines)
        })?;
        let parts = out.par_chunks_mut(stride).zip(last.par_chunks_mut(side));
        parts.with_max_len(1).enumerate().for_each(|(row, (out, last))| {
            Instructions::best().run(
                #[inline(always)]
                || {
                    for Slab { lines, places, fresh } in &*block {
                        for &(line, square) in &places[row] {
                            let sums = if square < squares {
                                &mut out[square * side..]
                            } else {
                                &mut *last
                            };
                            add_or_assign(sums, &lines[line * side..][..side], line >= *fresh);
                        }
                    }
                },
            );
        });
    }
    turn_over(out, stride, squares, &last[..shape.columns() % side * side]);
    Ok(())
}

/// Transposes each of the whole `squares`, and puts the `last` columns after them.
fn turn_over<T: Element>(out: &mut [T], stride: usize, squares: usize, last: &[T]) {
    let side = out.len() / stride;
    let per_strip = STRIP.div_ceil(side);
    let ends = (0..squares).step_by(per_strip).map(|first| squares.min(first + per_strip) * side);
    let mut strips = ColumnBlock::cut(out, stride, ends.chain([stride]));
    let whole = strips.by_ref().take(squares.div_ceil(per_strip));
    whole
        .par_bridge()
        .for_each_init(Vec::new, |scratch, mut strip| strip.transpose_squares(scratch));
    strips.for_each(|mut strip| strip.merge_transposed(0, last, |entry, sum| *entry = sum));
}
