//! A rough copy of a rank's rows: one byte for each entry, so that a pass reads an eighth as much.
//!
//! Each row is rounded to 127 steps on either side of zero, up or down at random and without bias.
//! The copy is thus the tensor plus a little independent noise, also where many entries are equal.

use bytemuck::cast_slice;
use itertools::izip;
use rand::{RngExt, seq::SliceRandom};
use rayon::prelude::*;

use super::{
    kernels::simd::{CACHE_LINE, prefetch_line},
    ranges::pieces,
    streaming::{Block, Pages, Rows, ScratchFile},
};
use crate::{
    Element, Error, Instructions, Key, Purpose, Residual, Shape, folded::index::ROW_ALIGNMENT,
};

/// Adding this rounds a small `f32` to an integer, which is then its lowest byte.
const ROUNDER: f32 = (3 << 22) as f32;
/// The entries that are rounded between two bursts of prefetches.
const PIECE: usize = 64;

/// Where a copy is to be kept.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Place {
    Memory,
    /// Beside the rows that are streamed. It comes back in the room of so many of them.
    Disk {
        block_rows: usize,
    },
}

pub(crate) struct RoughCopy {
    shape: Shape,
    entries: Entries,
    /// What 1 stands for in each row of the whole tensor; 0 for those of other ranks.
    steps: Vec<f64>,
}

enum Entries {
    Memory { first_row: usize, pages: Pages<i8> },
    Disk { file: ScratchFile, block_rows: usize },
}

impl RoughCopy {
    /// Rounds these `rows` of a tensor.
    pub(crate) fn new<T: Element>(
        rows: &mut Rows<'_, T>,
        (shape, place): (Shape, Place),
        instructions: Instructions,
    ) -> Result<Self, Error> {
        let (owned, stride, mut steps) = (rows.owned(), shape.stride(), vec![0.0; shape.n()]);
        // Every row takes the same evenly spread offsets, from a random place on.
        let mut random = Key::new(0).stream(Purpose::Rounding, 0);
        let mut offsets: Vec<i8> = (0..stride).map(|m| m as i8).collect();
        offsets.shuffle(&mut random);
        offsets.extend_from_within(..);
        let firsts: Vec<usize> = (0..owned.end).map(|_| random.random_range(0..stride)).collect();
        let mut round_block = |block: Block<'_, T>, out: &mut [i8]| {
            let each = (block.rows(), out.par_chunks_mut(stride), &mut steps[block.rows()]);
            each.into_par_iter().for_each(|(row, out, step)| {
                *step = instructions.run(
                    #[inline(always)]
                    || round(block.row(row), &offsets[firsts[row]..], out),
                );
            });
        };

        let entries = match place {
            Place::Memory => {
                let (first_row, mut pages) = (owned.start, Pages::new(owned.len() * stride)?);
                rows.visit(|block| {
                    let out = &mut pages.entries_mut()[(block.rows().start - first_row) * stride..];
                    round_block(block, out);
                })?;
                Entries::Memory { first_row, pages }
            }
            Place::Disk { block_rows } => {
                let mut file = ScratchFile::new(rows.scratch(), owned, stride)?;
                let (mut staged, mut written) = (Vec::new(), Ok(()));
                rows.visit(|block| {
                    for piece in pieces(block.rows(), block_rows) {
                        staged.resize(piece.len() * stride, 0);
                        round_block(block.narrow(piece), &mut staged);
                        if written.is_ok() {
                            written = file.append(cast_slice(&staged));
                        }
                    }
                })?;
                written?;
                Entries::Disk { file, block_rows: block_rows * size_of::<T>() }
            }
        };
        Ok(Self { shape, entries, steps })
    }

    /// Calls `visit` on every row once, in order.
    pub(crate) fn visit(&self, mut visit: impl FnMut(Block<'_, i8>)) -> Result<(), Error> {
        let mut visit = |first_row, entries: &[i8]| {
            visit(Block::new(first_row, self.shape.stride(), entries));
            Ok(())
        };
        match &self.entries {
            Entries::Memory { first_row, pages } => visit(*first_row, pages.entries()),
            Entries::Disk { file, block_rows } => {
                file.stream(*block_rows, |rows, window| visit(rows.start, cast_slice(&window)))
            }
        }
    }

    /// What 1 stands for in each row, under these `scales`.
    pub(crate) fn factors(&self, scales: &[f64]) -> Vec<f64> {
        self.steps.iter().zip(scales).map(|(step, scale)| step * scale).collect()
    }

    /// The most that the rounding adds to the variance of a row of `rest`, as a share.
    pub(crate) fn share_of(&self, rest: &Residual) -> f64 {
        let columns = self.shape.columns() as f64;
        let cells_per_entry = (self.shape.cells() / self.shape.n() as u64) as f64 / columns;
        // An error of either -p or 1 - p steps has a variance of at most a quarter of a step squared.
        let share = |(step, squares): (&f64, &f64)| {
            step * step / 4.0 / (squares * cells_per_entry / columns)
        };
        self.steps
            .iter()
            .zip(&rest.squares)
            .filter(|row| *row.0 > 0.0)
            .map(share)
            .fold(0.0, f64::max)
    }
}

/// Writes `row` in steps, each entry moved by its one of the `offsets` / 256 first. Returns the step.
#[inline(always)]
fn round<T: Element>(row: &[T], offsets: &[i8], out: &mut [i8]) -> f64 {
    let mut peaks = [0.0; ROW_ALIGNMENT];
    for group in row.as_chunks::<ROW_ALIGNMENT>().0 {
        for (peak, &entry) in peaks.iter_mut().zip(group) {
            let size = Into::<f64>::into(entry).abs();
            *peak = if size > *peak { size } else { *peak };
        }
    }
    let step = crate::largest_magnitude(&peaks) / f64::from(i8::MAX);
    let inverse = T::from_f64(if step > 0.0 { step.recip() } else { 0.0 });
    for (out, piece, offsets) in
        izip!(out.chunks_mut(PIECE), row.chunks(PIECE), offsets.chunks(PIECE))
    {
        // The next row is usually this thread's too, and the search for its peak would wait for memory.
        let upcoming = piece.as_ptr().wrapping_add(row.len());
        let lines = (0..size_of_val(piece)).step_by(CACHE_LINE);
        lines.for_each(|line| prefetch_line(upcoming.wrapping_byte_add(line)));
        for (out, &entry, &offset) in izip!(out, piece, offsets) {
            let moved =
                Into::<f64>::into(entry * inverse) as f32 + (f32::from(offset) + 0.5) / 256.0;
            *out = (moved + ROUNDER).to_bits() as i8;
        }
    }
    step
}
