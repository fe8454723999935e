//! The SIMD kernel: rows of the folded tensor times monomials, over one range of columns.
//!
//! It computes `sums[i][b] = Σ_m rows[i][m] · w_m(u_b)`. Each sum has one fixed order: SIMD lanes
//! run over a chunk in the stored precision, chunks are added lane by lane in `f64`, and the lanes
//! are added last. Neither the tiling nor the other rows and vectors can change a bit of it.

use std::{cell::RefCell, ops::Range};

use bytemuck::{Zeroable, cast_slice};
use pulp::{Simd, WithSimd};

use crate::{
    Element,
    element::{Entry, lanes},
    folded::{
        kernels::{
            monomials::Monomials,
            simd::{Aligned, CACHE_LINE, prefetch_line},
        },
        ranges::pieces,
        streaming::Block,
    },
};

/// The bytes of a row's chunk. Those of a tile, the next ones and a sweep's monomials then share
/// L1, and an `f32` lane adds too few terms to lose accuracy.
pub(crate) const CHUNK_BYTES: usize = 2048;
/// The rows and vectors of the largest tile.
pub(crate) const TILE_ROWS: usize = 6;
pub(crate) const TILE_VECTORS: usize = 4;
/// The bytes of monomials formed at a time: a part of L2.
const PANEL_BYTES: usize = 256 << 10;

thread_local! {
    /// A panel of monomials, and the running sums. Fresh pages would cost as much as a small step.
    static SCRATCH: RefCell<[Aligned; 2]> = RefCell::default();
}

/// One call of the kernel. Its output has the sums of one row after another.
pub(crate) struct Product<'a, E: Entry> {
    pub(crate) block: Block<'a, E>,
    pub(crate) columns: Range<usize>,
    pub(crate) monomials: &'a Monomials<'a, E::Value>,
    pub(crate) vectors: Range<usize>,
}

impl<E: Entry> WithSimd for Product<'_, E> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f64> {
        let mut scratch = SCRATCH.take();
        // A tile's sums, one operand of each vector and one of a row must all fit in registers.
        let sums = if S::REGISTER_COUNT >= 32 {
            self.run::<S, TILE_ROWS>(simd, TILE_VECTORS, &mut scratch)
        } else {
            self.run::<S, 4>(simd, 3, &mut scratch)
        };
        SCRATCH.set(scratch);
        sums
    }
}

impl<T: Element, E: Entry<Value = T>> Product<'_, E> {
    /// Each chunk of a tile of `ROWS` rows is swept once for every `tile_vectors` vectors.
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize>(
        self,
        simd: S,
        tile_vectors: usize,
        [panel, lane_sums]: &mut [Aligned; 2],
    ) -> Vec<f64> {
        let Self { block, columns, monomials, vectors } = self;
        let (height, count, lanes) = (block.rows().len(), vectors.len(), lanes::<T, S>());
        let tile_sums = ROWS * count * lanes;
        let lane_sums: &mut [f64] = lane_sums.take(height.div_ceil(ROWS) * tile_sums);
        lane_sums.fill(0.0);
        let chunk = CHUNK_BYTES / size_of::<T>();
        let panel_width = (PANEL_BYTES / (count * size_of::<T>())).next_multiple_of(chunk);
        let sweeps = count.div_ceil(tile_vectors);
        let pace = if sweeps == 1 { Pace::NONE } else { Pace::new(sweeps, lanes * size_of::<E>()) };

        for first in columns.clone().step_by(panel_width) {
            let width = panel_width.min(columns.end - first);
            let panel = panel.take(count * width / lanes);
            // Several sweeps read a chunk's monomials one after another.
            let part = if sweeps == 1 { width } else { chunk };
            for (first, out) in (first..).step_by(part).zip(panel.chunks_mut(count * part / lanes))
            {
                monomials.fill(simd, vectors.clone(), first, tile_vectors, out);
            }
            for (tile, sums) in lane_sums.chunks_exact_mut(tile_sums).enumerate() {
                // A short tile repeats the last row; those sums are never read.
                let mut rows: [&[E]; ROWS] = [&[]; ROWS];
                for (row, place) in rows.iter_mut().zip(tile * ROWS..) {
                    *row = &block.row(block.rows().start + place.min(height - 1))[first..][..width];
                }
                if count == 1 {
                    // The commonest step waits for memory, and so for anything between its chunks.
                    for (w, columns) in panel.chunks(chunk / lanes).zip(pieces(0..width, chunk)) {
                        Tile::new(rows, columns, 0, Pace::NONE).sweep::<S, 1>(
                            simd,
                            w.as_chunks().0,
                            sums,
                        );
                    }
                    continue;
                }
                for start in (0..width).step_by(chunk) {
                    let end = width.min(start + chunk);
                    let next = if end < width { chunk } else { ROWS * block.stride() - start };
                    let mut tile = Tile::new(rows, start..end, next, pace);
                    let groups =
                        panel[count * start / lanes..].chunks(tile_vectors * (end - start) / lanes);
                    for (w, sums) in groups.zip(sums.chunks_mut(ROWS * tile_vectors * lanes)) {
                        match sums.len() / (ROWS * lanes) {
                            1 => tile.sweep::<S, 1>(simd, w.as_chunks().0, sums),
                            2 => tile.sweep::<S, 2>(simd, w.as_chunks().0, sums),
                            3 => tile.sweep::<S, 3>(simd, w.as_chunks().0, sums),
                            _ => tile.sweep::<S, 4>(simd, w.as_chunks().0, sums),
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

/// Spreads the prefetches of the next chunk evenly over the sweeps of this one, so that the memory
/// works while the arithmetic does.
#[derive(Clone, Copy)]
struct Pace {
    /// How far the prefetches advance in a step.
    bytes: usize,
    /// They are made on the steps whose number has none of these bits: about once a cache line.
    mask: usize,
}

impl Pace {
    /// In a single sweep the loads alone keep the memory busy, and prefetching measured slower.
    const NONE: Self = Self { bytes: 0, mask: usize::MAX };

    fn new(sweeps: usize, register_bytes: usize) -> Self {
        let bytes = register_bytes.div_ceil(sweeps);
        Self { bytes, mask: (1 << (CACHE_LINE / bytes).ilog2()) - 1 }
    }
}

/// One chunk of a few rows.
struct Tile<'a, E, const ROWS: usize> {
    rows: [&'a [E]; ROWS],
    /// The bytes from each of them to its next prefetch.
    ahead: usize,
    pace: Pace,
}

impl<'a, T: Element, E: Entry<Value = T>, const ROWS: usize> Tile<'a, E, ROWS> {
    /// These `columns` of `rows`, whose `next` chunk is so many entries on.
    #[inline(always)]
    fn new(mut rows: [&'a [E]; ROWS], columns: Range<usize>, next: usize, pace: Pace) -> Self {
        rows.iter_mut().for_each(|row| *row = &row[columns.clone()]);
        Self { rows, ahead: next * size_of::<E>(), pace }
    }

    /// Adds its products with `monomials` to `lane_sums`, which is laid out as `[vector][row][lane]`.
    #[inline(always)]
    #[expect(unsafe_code, reason = "bounds checks in the loop cost a third of its speed")]
    #[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    fn sweep<S: Simd, const VECTORS: usize>(
        &mut self,
        simd: S,
        monomials: &[[T::Lanes<S>; VECTORS]],
        lane_sums: &mut [f64],
    ) {
        let (length, lanes) = (self.rows[0].len(), lanes::<T, S>());
        assert!(self.rows.iter().all(|row| row.len() == length));
        let mut sums = [[T::Lanes::<S>::zeroed(); ROWS]; VECTORS];
        for (step, &w) in monomials[..length / lanes].iter().enumerate() {
            if (step + 1) & self.pace.mask == 0 {
                for row in self.rows {
                    prefetch_line(row.as_ptr().wrapping_byte_add(self.ahead));
                }
            }
            self.ahead += self.pace.bytes;
            for r in 0..ROWS {
                // SAFETY: the range ends at most at `length`, and the row is that long.
                let entries =
                    unsafe { self.rows[r].get_unchecked(step * lanes..(step + 1) * lanes) };
                let entries = E::load(simd, entries);
                for b in 0..VECTORS {
                    sums[b][r] = T::mul_add(simd, entries, w[b], sums[b][r]);
                }
            }
        }

        // Each sum is copied out: a reference into `sums` would keep them all in memory.
        let lane_sums = &mut lane_sums[..VECTORS * ROWS * lanes];
        for b in 0..VECTORS {
            for r in 0..ROWS {
                let sum = [sums[b][r]];
                let totals = &mut lane_sums[(b * ROWS + r) * lanes..];
                for (total, &lane) in totals.iter_mut().zip(cast_slice::<_, T>(&sum)) {
                    *total += lane.into();
                }
            }
        }
    }
}
