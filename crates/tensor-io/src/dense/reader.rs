//! The reads of one call for rows: scaled, and with a record of the largest entry.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use tensor_core::{Element, Instructions, Shape};

use super::array::{Array, CHUNK};
use crate::error::Cause;

/// A gap of this many bytes costs as much to copy as the system call that would skip it.
const GAP: usize = 4096;

/// A cube as it is stored: a slab is n^(k-2) lines, and a line is n cells side by side.
pub(super) struct Reader<'a> {
    array: &'a Array<'a>,
    pub(super) shape: Shape,
    scale: f64,
    /// The bits of the largest magnitude read, which are ordered as the magnitudes are.
    largest: AtomicU64,
}

impl<'a> Reader<'a> {
    pub(super) fn new(array: &'a Array, shape: Shape, scale: f64) -> Self {
        Self { array, shape, scale, largest: AtomicU64::new(0) }
    }

    /// The largest unscaled magnitude read so far.
    pub(super) fn largest(&self) -> f64 {
        f64::from_bits(self.largest.load(Relaxed))
    }

    /// Reads the cells from place `first` on.
    pub(super) fn read<C: Element>(&self, first: usize, out: &mut [C]) -> Result<(), Cause> {
        let largest = self.array.read(first as u64, out)?;
        if largest > self.largest() {
            self.largest.fetch_max(largest.to_bits(), Relaxed);
        }
        if self.scale != 1.0 {
            let scale = self.scale;
            Instructions::best().run(
                #[inline(always)]
                move || out.iter_mut().for_each(|x| *x = C::from_f64((*x).into() * scale)),
            );
        }
        Ok(())
    }

    /// Reads the cells `part` of each line from line `first` on.
    pub(super) fn read_parts<C: Element>(
        &self,
        first: usize,
        part: &Range<usize>,
        out: &mut [C],
    ) -> Result<(), Cause> {
        let (n, width) = (self.shape.n(), part.len());
        if width == n {
            return self.read(first * n, out);
        }
        if (n - width) * self.array.dtype.bytes >= GAP {
            let mut lines = (first..).zip(out.chunks_mut(width));
            return lines.try_for_each(|(line, out)| self.read(line * n + part.start, out));
        }
        let (batch, mut span) = (CHUNK.div_ceil(n), Vec::new());
        for (line, out) in (first..).step_by(batch).zip(out.chunks_mut(batch * width)) {
            span.resize((out.len() / width - 1) * n + width, C::zeroed());
            self.read(line * n + part.start, &mut span)?;
            for (out, line) in out.chunks_mut(width).zip(span.chunks(n)) {
                out.copy_from_slice(&line[..width]);
            }
        }
        Ok(())
    }
}
