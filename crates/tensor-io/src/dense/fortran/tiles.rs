//! At orders 2 and 3, the columns are summed in tiles. A tile is a small box of columns: its lines
//! are read in a few long stretches, summed in the cache, and written to the rows once. At higher
//! orders the stretches would be too short.

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{ColumnBlock, Columns, Element, Instructions, add_or_assign};

use crate::{
    dense::{reader::Reader, tasks::spare_bytes},
    error::Cause,
};

/// The sums of a tile: 2 MB. Smaller tiles write the rows in shorter pieces, and measured slower.
const SUMS: usize = 1 << 18;
/// A tile of order 3 is this many times longer in its last index, along which the rows are written.
const ASPECT: usize = 4;
/// The columns of a matrix's tile, which has as many rows as there is room for.
const MATRIX_COLUMNS: usize = 32;
/// The most tiles in a matrix's strip. Threads that write side by side prefetch each other's lines.
const MATRIX_TILES: usize = 16;
/// One entry in so many lies in each huge page.
const HUGE_PAGE: usize = 1 << 18;

/// Overwrites `rows` with their folds with the last mode held.
pub(in crate::dense) fn last_mode<T: Element, C: Element>(
    reader: &Reader,
    rows: Range<usize>,
    out: &mut [T],
) -> Result<(), Cause> {
    // Every tile reaches every row. Threads that first touched a page together would each clear it.
    out.par_chunks_mut(HUGE_PAGE).for_each(|page| page[0] = T::zeroed());
    merge_last_mode::<T, C>(reader, rows, out, |entry, sum| *entry = sum)
}

/// Adds those folds to `rows`.
pub(in crate::dense) fn add_last_mode<T: Element, C: Element>(
    reader: &Reader,
    rows: Range<usize>,
    out: &mut [T],
) -> Result<(), Cause> {
    merge_last_mode::<T, C>(reader, rows, out, |entry, sum| *entry += sum)
}

fn merge_last_mode<T: Element, C: Element>(
    reader: &Reader,
    rows: Range<usize>,
    out: &mut [T],
    merge: impl Fn(&mut T, T) + Sync,
) -> Result<(), Cause> {
    let (shape, n) = (reader.shape, reader.shape.n());
    let threads = rayon::current_num_threads();
    let sums = spare_bytes(size_of_val(out), threads) / size_of::<f64>() / threads;
    let height = rows.len().div_ceil(rows.len().div_ceil(sums / MATRIX_COLUMNS));
    // The extents of a strip in the first index of its columns and of a tile in the last, and the
    // columns of a tile.
    let (short, long, width) = match (shape.order(), sums.min(SUMS) / height) {
        (2, _) => {
            let tiles = n.div_ceil(4 * threads * MATRIX_COLUMNS).min(MATRIX_TILES);
            (tiles * MATRIX_COLUMNS, MATRIX_COLUMNS, MATRIX_COLUMNS)
        }
        (_, volume) => {
            let short = (volume / ASPECT).isqrt().clamp(1, n.div_ceil(4 * threads));
            let long = (volume / short).clamp(short, n);
            (short, long, short * long)
        }
    };
    let columns = Columns::new(shape);
    let start = |index| columns.position(&[index; 2][..shape.order() - 1]);

    for (first, out) in rows.step_by(height).zip(out.chunks_mut(height * shape.stride())) {
        let rows = first..first + out.len() / shape.stride();
        let strips = ColumnBlock::cut(
            out,
            shape.stride(),
            (short..n).step_by(short).map(start).chain([shape.columns()]),
        );
        let tile = || Tile {
            reader,
            rows: &rows,
            sums: vec![C::zeroed(); width * height],
            lines: Vec::new(),
        };
        // The widest strips go first, so that the threads end together.
        let strips = strips.zip((0..n).step_by(short)).par_bridge();
        strips.try_for_each_init(tile, |tile, (mut strip, index)| {
            let firsts = index..n.min(index + short);
            if shape.order() == 2 {
                for from in firsts.clone().step_by(long) {
                    let sums = &mut tile.sums[..long.min(firsts.end - from) * rows.len()];
                    reader.read_parts(from, &rows, sums)?;
                    strip.merge_transposed(from - index, sums, &merge);
                }
                return Ok(());
            }
            (index..n).step_by(long).try_for_each(|from| {
                let lasts = from..n.min(from + long);
                tile.read(&firsts, &lasts)?;
                for (j, sums) in firsts.clone().zip(tile.sums.chunks(lasts.len() * rows.len())) {
                    let place = columns.position(&[j, j.max(from)]) - start(index);
                    strip.merge_transposed(
                        place,
                        &sums[j.saturating_sub(from) * rows.len()..],
                        &merge,
                    );
                }
                Ok::<_, Cause>(())
            })
        })?;
    }
    Ok(())
}

/// The buffers of one thread.
struct Tile<'a, C> {
    reader: &'a Reader<'a>,
    rows: &'a Range<usize>,
    sums: Vec<C>,
    lines: Vec<C>,
}

impl<C: Element> Tile<'_, C> {
    /// Sums the lines (j, l) and (l, j) into `sums[j][l]`, for j ≤ l.
    fn read(&mut self, firsts: &Range<usize>, lasts: &Range<usize>) -> Result<(), Cause> {
        let (n, height) = (self.reader.shape.n(), self.rows.len());
        let run = lasts.len() * height;
        for (j, sums) in firsts.clone().zip(self.sums.chunks_mut(run)) {
            self.reader.read_parts(j * n + lasts.start, self.rows, sums)?;
        }
        self.lines.resize(self.lines.len().max(firsts.len() * height), C::zeroed());
        for (place, l) in lasts.clone().enumerate() {
            let lines = &mut self.lines[..(firsts.end.min(l) - firsts.start) * height];
            self.reader.read_parts(l * n + firsts.start, self.rows, lines)?;
            Instructions::best().run(
                #[inline(always)]
                || {
                    for (sums, line) in self.sums.chunks_mut(run).zip(lines.chunks(height)) {
                        add_or_assign(&mut sums[place * height..], line, false);
                    }
                },
            );
        }
        Ok(())
    }
}
