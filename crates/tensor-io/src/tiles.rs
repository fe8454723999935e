//! Folding a cube of low order with its last stored mode held: the rows of a Fortran-order file.
//!
//! Each line of the file then belongs to one column, and has a cell for every row. A tile is a
//! small box of columns: its lines are read in a few long stretches, summed in the cache, and
//! written to the rows once. At higher orders the stretches would be too short.

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{Columns, Element, Indices, add_scaled, factorial};

use crate::{Cause, reader::Reader, symmetry::permutation};

/// The highest order at which tiles measured faster than slabs.
pub(crate) const MAX_ORDER: usize = 4;
/// The rows of a tile, at most.
const MAX_ROWS: usize = 2048;
/// With fewer rows than this a tile grows no further, or its list of lines would outgrow its sums.
const MIN_ROWS: usize = 32;
/// The sums of a tile: 1 MB, the size of a second-level cache. Half of it measured slower.
const SUMS: usize = 1 << 17;
/// A tile is this many times longer in its last index, along which the rows are written.
const ASPECT: usize = 2;
/// The `f64`s in a cache line.
const CACHE_LINE: usize = 8;

/// Calls `merge(entry, sum)` with each entry of `rows` and its fold with the last mode held.
pub(crate) fn last_mode<T: Element>(
    reader: &Reader,
    rows: Range<usize>,
    out: &mut [T],
    merge: impl Fn(&mut T, T) + Sync,
) -> Result<(), Cause> {
    let (shape, degree) = (reader.shape, reader.shape.order() - 1);
    let height = rows.len().div_ceil(rows.len().div_ceil(MAX_ROWS));
    let columns = Columns::new(shape);
    let orders: Vec<_> = (0..factorial(degree)).map(|number| permutation(degree, number)).collect();
    let volume = SUMS / height.max(MIN_ROWS);
    let short = ((volume / ASPECT) as f64).powf((degree as f64).recip()) as usize;
    let long = volume / short.pow(degree as u32 - 1);
    let sides: Indices = (1..degree).map(|_| short).chain([long]).collect();

    for (first, out) in rows.step_by(height).zip(out.chunks_mut(height * shape.stride())) {
        // The columns whose first index lies in one side of a tile are a strip of every row.
        let rows = first..first + out.len() / shape.stride();
        let mut rest: Vec<_> = out.chunks_mut(shape.stride()).collect();
        let mut strips = Vec::new();
        for index in (0..shape.n()).step_by(sides[0]).rev() {
            let start = columns.position(&vec![index; degree]);
            let out: Vec<_> =
                rest.iter_mut().filter_map(|row| row.split_off_mut(start..)).collect();
            strips.push((index, start, out));
        }
        let tiling = Tiling { reader, columns: &columns, orders: &orders, sides: &sides, rows };
        let idle = || Strip { start: 0, out: Vec::new(), sums: Vec::new(), lines: Vec::new() };
        // The widest strips go first, so that the threads end together.
        strips.into_iter().rev().par_bridge().try_for_each_init(
            idle,
            |strip, (index, start, out)| {
                (strip.start, strip.out) = (start, out);
                tiling.extend(&[Indices::new()], index, strip, &merge)
            },
        )?;
    }
    Ok(())
}

/// Some columns of some rows, and the buffers of the thread that fills them.
struct Strip<'a, T> {
    start: usize,
    out: Vec<&'a mut [T]>,
    sums: Vec<f64>,
    lines: Vec<f64>,
}

struct Tiling<'a> {
    reader: &'a Reader<'a>,
    columns: &'a Columns,
    /// The permutations of a column's tuple.
    orders: &'a [Indices],
    /// The extent of a tile in each index of the tuple.
    sides: &'a [usize],
    rows: Range<usize>,
}

impl Tiling<'_> {
    /// Fills the tiles whose tuples go on from `prefixes` with an index in the side from `first`.
    fn extend<T: Element>(
        &self,
        prefixes: &[Indices],
        first: usize,
        strip: &mut Strip<T>,
        merge: &impl Fn(&mut T, T),
    ) -> Result<(), Cause> {
        let (n, place) = (self.reader.shape.n(), prefixes[0].len());
        let mut tuples = Vec::new();
        for prefix in prefixes {
            let least = prefix.last().map_or(first, |&last| last.max(first));
            let indices = least..n.min(first + self.sides[place]);
            tuples.extend(
                indices.map(|index| prefix.iter().copied().chain([index]).collect::<Indices>()),
            );
        }
        match self.sides.get(place + 1) {
            Some(&side) => (first..n)
                .step_by(side)
                .try_for_each(|next| self.extend(&tuples, next, strip, merge)),
            None => self.fill(&tuples, strip, merge),
        }
    }

    fn fill<T: Element>(
        &self,
        tuples: &[Indices],
        strip: &mut Strip<T>,
        merge: &impl Fn(&mut T, T),
    ) -> Result<(), Cause> {
        let (n, height) = (self.reader.shape.n(), self.rows.len());
        // Each column's lines are summed in the file's order, whatever the size of the tile.
        let mut lines = Vec::with_capacity(self.orders.len() * tuples.len());
        for order in self.orders {
            let line =
                |tuple: &Indices| order.iter().fold(0, |line, &place| line * n + tuple[place]);
            lines.extend(tuples.iter().map(line).zip(0usize..));
        }
        lines.sort_unstable_by_key(|&(line, _)| line);
        lines.dedup();

        // An odd number of cache lines apart, the sums of one row do not evict each other.
        let pitch = (height.div_ceil(CACHE_LINE) | 1) * CACHE_LINE;
        strip.sums.clear();
        strip.sums.resize(tuples.len() * pitch, 0.0);
        for stretch in lines.chunk_by(|a, b| a.0 + 1 == b.0) {
            strip.lines.resize(strip.lines.len().max(stretch.len() * height), 0.0);
            let cells = &mut strip.lines[..stretch.len() * height];
            self.reader.read_parts(stretch[0].0, &self.rows, cells)?;
            for (&(_, column), line) in stretch.iter().zip(cells.chunks(height)) {
                add_scaled(&mut strip.sums[column * pitch..], 1.0, line);
            }
        }

        let mut sums = &strip.sums[..];
        for run in tuples.chunk_by(|a, b| a[..a.len() - 1] == b[..b.len() - 1]) {
            let start = self.columns.position(&run[0]) - strip.start;
            for (row, out) in strip.out.iter_mut().enumerate() {
                for (out, sums) in
                    out[start..][..run.len()].iter_mut().zip(sums.chunks_exact(pitch))
                {
                    merge(out, T::from_f64(sums[row]));
                }
            }
            sums = &sums[run.len() * pitch..];
        }
        Ok(())
    }
}
