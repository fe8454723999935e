//! The SIMD kernel: rows of the folded tensor times monomials, over one range of columns.
//!
//! It computes `sums[i][b] = Σ_m rows[i][m] · w_m(u_b)`. Each sum has one fixed order: SIMD lanes
//! run over a chunk in the stored precision, chunks are added lane by lane in `f64`, and the lanes
//! are added last. Neither the tiling nor the other rows and vectors can change a bit of it.

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice};
use pulp::{Simd, WithSimd};

use crate::{
    Element, Monomials,
    element::lanes,
    rows::Block,
    share,
    simd::{Aligned, prefetch},
};

/// The columns of a chunk. A tile of rows then stays in L1 while the vectors pass over it, and
/// an `f32` lane adds too few terms to lose accuracy.
pub(crate) const CHUNK: usize = 512;
/// The rows of the tallest tile.
pub(crate) const TILE_ROWS: usize = 6;
/// The bytes of monomials formed at a time: a part of L2.
const PANEL_BYTES: usize = 256 << 10;
/// With fewer sweeps over a chunk than this, the loads alone keep the memory busy, and prefetching
/// measured up to 40% slower.
const PREFETCHING_SWEEPS: usize = 3;

/// The buffers of one thread.
pub(crate) struct Scratch<T> {
    panel: Aligned<T>,
    lane_sums: Aligned<f64>,
}

impl<T: Element> Scratch<T> {
    pub(crate) fn new() -> Self {
        Self { panel: Aligned::new(), lane_sums: Aligned::new() }
    }
}

/// One call of the kernel. Its output has the sums of one row after another.
pub(crate) struct Product<'a, T> {
    pub(crate) block: Block<'a, T>,
    pub(crate) columns: Range<usize>,
    pub(crate) monomials: &'a Monomials<'a, T>,
    pub(crate) vectors: Range<usize>,
    pub(crate) scratch: &'a mut Scratch<T>,
}

impl<T: Element> WithSimd for Product<'_, T> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f64> {
        // A tile's sums, one operand of each vector and one of a row must all fit in registers.
        if S::REGISTER_COUNT >= 32 {
            self.run::<S, TILE_ROWS>(simd, 4)
        } else {
            self.run::<S, 4>(simd, 3)
        }
    }
}

impl<T: Element> Product<'_, T> {
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize>(self, simd: S, tile_vectors: usize) -> Vec<f64> {
        let Self { block, columns, monomials, vectors, scratch } = self;
        let (height, count, lanes) = (block.rows().len(), vectors.len(), lanes::<T, S>());
        let first_row = block.rows().start;
        let tile_sums = ROWS * count * lanes;
        let lane_sums = scratch.lane_sums.take(height.div_ceil(ROWS) * tile_sums);
        lane_sums.fill(0.0);
        let panel_width = (PANEL_BYTES / (count * size_of::<T>())).next_multiple_of(CHUNK);
        let sweeps = count.div_ceil(tile_vectors);
        let fetched = if sweeps < PREFETCHING_SWEEPS { 0 } else { ROWS };
        let shares: Vec<_> = (0..sweeps).map(|sweep| share(fetched, sweep, sweeps)).collect();

        for first in columns.clone().step_by(panel_width) {
            let width = panel_width.min(columns.end - first);
            let panel = scratch.panel.take(count * width);
            monomials.fill(vectors.start, first, width, panel);
            for (tile, sums) in lane_sums.chunks_exact_mut(tile_sums).enumerate() {
                // A short tile repeats the last row; those sums are never read.
                let mut rows: [&[T]; ROWS] = [&[]; ROWS];
                for (row, place) in rows.iter_mut().zip(tile * ROWS..) {
                    *row = &block.row(first_row + place.min(height - 1))[first..][..width];
                }
                for start in (0..width).step_by(CHUNK) {
                    let end = width.min(start + CHUNK);
                    let next = if end < width { CHUNK } else { ROWS * block.stride() - start };
                    let mut rows = rows;
                    rows.iter_mut().for_each(|row| *row = &row[start..end]);
                    let upcoming = rows.map(|row| row.as_ptr().wrapping_add(next));
                    for (sweep, sums) in sums.chunks_mut(ROWS * tile_vectors * lanes).enumerate() {
                        let tile = Tile {
                            rows,
                            monomials: &panel[sweep * tile_vectors * width + start..],
                            width,
                            // Each sweep over this chunk fetches its share of the next one.
                            fetched: &upcoming[shares[sweep].clone()],
                        };
                        match sums.len() / (ROWS * lanes) {
                            1 => tile.add_to::<S, 1>(simd, sums),
                            2 => tile.add_to::<S, 2>(simd, sums),
                            3 => tile.add_to::<S, 3>(simd, sums),
                            _ => tile.add_to::<S, 4>(simd, sums),
                        }
                    }
                }
            }
        }

        let mut sums = Vec::with_capacity(height * count);
        for row in 0..height {
            let tile = &lane_sums[row / ROWS * tile_sums..];
            let of_vector = |b| &tile[(b * ROWS + row % ROWS) * lanes..][..lanes];
            sums.extend((0..count).map(|b| of_vector(b).iter().sum::<f64>()));
        }
        sums
    }
}

/// One chunk of a few rows, and the monomials of a few vectors, `width` apart.
struct Tile<'a, T, const ROWS: usize> {
    rows: [&'a [T]; ROWS],
    monomials: &'a [T],
    width: usize,
    /// Chunks to prefetch meanwhile.
    fetched: &'a [*const T],
}

impl<T: Element, const ROWS: usize> Tile<'_, T, ROWS> {
    /// Adds to `lane_sums`, which is laid out as `[vector][row][lane]`.
    #[inline(always)]
    #[expect(unsafe_code, reason = "bounds checks in the loop cost a third of its speed")]
    #[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    fn add_to<S: Simd, const VECTORS: usize>(&self, simd: S, lane_sums: &mut [f64]) {
        let length = self.rows[0].len();
        assert!(self.rows.iter().all(|row| row.len() == length));
        assert!((VECTORS - 1) * self.width + length <= self.monomials.len());
        let load = |entries: &[T], start: usize| {
            debug_assert!(start + lanes::<T, S>() <= entries.len());
            // SAFETY: every load ends at most `length` past the start of a row or of a vector's
            // monomials, which the assertions above keep in bounds. Any bits are valid lanes.
            unsafe { entries.as_ptr().add(start).cast::<T::Lanes<S>>().read_unaligned() }
        };

        let mut sums = [[T::Lanes::<S>::zeroed(); ROWS]; VECTORS];
        let mut w = [T::Lanes::<S>::zeroed(); VECTORS];
        for step in 0..length / lanes::<T, S>() {
            let start = step * lanes::<T, S>();
            self.fetched.iter().for_each(|chunk| prefetch(chunk.wrapping_add(start)));
            for b in 0..VECTORS {
                w[b] = load(self.monomials, b * self.width + start);
            }
            for r in 0..ROWS {
                let entries = load(self.rows[r], start);
                for b in 0..VECTORS {
                    sums[b][r] = T::mul_add(simd, entries, w[b], sums[b][r]);
                }
            }
        }

        // Each sum is copied out: a reference into `sums` would keep them all in memory.
        let lane_sums = &mut lane_sums[..VECTORS * ROWS * lanes::<T, S>()];
        for b in 0..VECTORS {
            for r in 0..ROWS {
                let sum = [sums[b][r]];
                let totals = &mut lane_sums[(b * ROWS + r) * lanes::<T, S>()..];
                for (total, &lane) in totals.iter_mut().zip(cast_slice::<_, T>(&sum)) {
                    *total += lane.into();
                }
            }
        }
    }
}
