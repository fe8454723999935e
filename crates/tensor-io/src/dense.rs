//! The folded rows of a stored cube.
//!
//! In C order, row i is the fold of slab i. In Fortran order, or when symmetrising, every slab j
//! of the file adds a term to every row, at the tuples that hold j. Those terms are added in the
//! order of j, so a row's bits do not depend on which rows are filled with it.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use rayon::prelude::*;
use tensor_core::{Element, Folding, Shape, scale};

use crate::{
    Cause,
    array::{Array, CHUNK},
};

/// Folded slabs are held in blocks of this many bytes, and `1 / BLOCK_SHARE` of the rows' size.
const BLOCK_BYTES: usize = 16 << 20;
const BLOCK_SHARE: usize = 25;
/// Rows take their terms in bands, because neighbouring rows' terms share cache lines.
const BAND: usize = 8;
/// A gap of this many bytes costs as much to copy as the system call that would skip it.
const GAP: usize = 4096;

/// One call for rows of a cube.
pub(crate) struct Loader<'a> {
    array: &'a Array<'a>,
    shape: Shape,
    folding: Folding,
    rows: Range<usize>,
    scale: f64,
    /// The bits of the largest magnitude read, which are ordered as the magnitudes are.
    largest: AtomicU64,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(array: &'a Array, shape: Shape, rows: Range<usize>, scale: f64) -> Self {
        let folding = Folding::new(shape.n(), shape.order() - 1);
        Self { array, shape, folding, rows, scale, largest: AtomicU64::new(0) }
    }

    /// The largest unscaled magnitude read so far.
    pub(crate) fn largest(&self) -> f64 {
        f64::from_bits(self.largest.load(Relaxed))
    }

    /// Fills the rows of a cube in C order.
    pub(crate) fn by_slabs<T: Element>(&self, out: &mut [T]) -> Result<(), Cause> {
        let rows = out.par_chunks_mut(self.shape.stride()).zip(self.rows.clone());
        rows.try_for_each(|(out, row)| self.fold_slab(row, &mut out[..self.shape.columns()]))
    }

    /// Fills the rows of a cube in Fortran order, whose lines run across the rows.
    pub(crate) fn by_lines<T: Element>(&self, out: &mut [T]) -> Result<(), Cause> {
        let (middle, width) = (self.shape.order() - 2, self.rows.len());
        let tuples = self.folding.count(middle);
        let fold = |slab: usize, sums: &mut [f64]| {
            let mut line = slab * self.shape.n().pow(middle as u32);
            let mut read = |cells: &mut [f64]| {
                line += cells.len() / width;
                self.read_lines(line - cells.len() / width, cells)
            };
            if middle < 2 { read(sums) } else { self.folding.fold(middle, width, read, sums) }
        };
        self.add_slabs(out, tuples * width, fold, |_, sums, band, _, terms| {
            let lanes = band.start - self.rows.start..band.end - self.rows.start;
            for (tuple, sums) in sums.chunks_exact(width).enumerate() {
                for (lane, &sum) in sums[lanes.clone()].iter().enumerate() {
                    terms[lane * tuples + tuple] = sum;
                }
            }
        })
    }

    /// Fills the rows of the cube's mean over the orderings of its modes, in either memory order.
    ///
    /// Row i is the mean of k folds, each with another mode held at i. The first is slab i's own.
    /// The others add up to the entries of each folded slab that hold i, as often as they hold it.
    pub(crate) fn symmetrized<T: Element>(&mut self, out: &mut [T]) -> Result<(), Cause> {
        self.scale /= self.shape.order() as f64;
        let (degree, stride) = (self.shape.order() - 1, self.shape.stride());
        let tuples = self.folding.count(degree - 1);
        let fold = |slab, sums: &mut [f64]| self.fold_slab(slab, sums);
        self.add_slabs(out, self.shape.columns(), fold, |slab, sums, band, out, terms| {
            if band.contains(&slab) {
                let own = &mut out[(slab - band.start) * stride..];
                own.iter_mut().zip(sums).for_each(|(out, &sum)| *out += T::from_f64(sum));
            }
            for (row, terms) in band.zip(terms.chunks_exact_mut(tuples)) {
                self.folding.extract_counted(degree, row, sums, terms);
            }
        })
    }

    /// `fold`s each slab j into `length` sums. From those, `take(j, sums, band, its rows, terms)`
    /// writes for each row of a band the terms that belong at the tuples that hold j.
    fn add_slabs<T: Element>(
        &self,
        out: &mut [T],
        length: usize,
        fold: impl Fn(usize, &mut [f64]) -> Result<(), Cause> + Sync,
        take: impl Fn(usize, &[f64], Range<usize>, &mut [T], &mut [f64]) + Sync,
    ) -> Result<(), Cause> {
        let (n, degree, stride) = (self.shape.n(), self.shape.order() - 1, self.shape.stride());
        let tuples = self.folding.count(degree - 1);
        let budget = BLOCK_BYTES + size_of_val(out) / BLOCK_SHARE;
        let most = budget.div_ceil(length * size_of::<f64>());
        let count = (most - most % rayon::current_num_threads().min(most)).min(n);
        let mut block = vec![0.0; count * length];
        for first in (0..n).step_by(count) {
            let slabs = block.par_chunks_mut(length).zip(first..n);
            slabs.try_for_each(|(sums, slab)| fold(slab, sums))?;
            let bands = out.par_chunks_mut(BAND * stride).enumerate();
            let terms = || vec![0.0; BAND * tuples];
            bands.for_each_init(terms, |terms, (number, out)| {
                let start = self.rows.start + number * BAND;
                let band = start..start + out.len() / stride;
                if first == 0 {
                    out.fill(T::zeroed());
                }
                for (sums, slab) in block.chunks_exact(length).zip(first..n) {
                    take(slab, sums, band.clone(), out, terms);
                    for (row, terms) in out.chunks_mut(stride).zip(terms.chunks(tuples)) {
                        self.folding.insert(degree, slab, terms, row);
                    }
                }
            });
        }
        Ok(())
    }

    fn fold_slab<T: Element>(&self, slab: usize, out: &mut [T]) -> Result<(), Cause> {
        let degree = self.shape.order() - 1;
        let mut next = slab * self.shape.n().pow(degree as u32);
        let read = |cells: &mut [f64]| {
            next += cells.len();
            self.read(next - cells.len(), cells)
        };
        self.folding.fold(degree, 1, read, out)
    }

    /// Reads the wanted rows' part of each line from `first` on.
    fn read_lines(&self, first: usize, out: &mut [f64]) -> Result<(), Cause> {
        let (n, width) = (self.shape.n(), self.rows.len());
        if width == n {
            return self.read(first * n, out);
        }
        let skip_gaps = (n - width) * self.array.dtype.bytes >= GAP;
        let batch = if skip_gaps { 1 } else { CHUNK.div_ceil(n) };
        let mut span = Vec::new();
        for (line, out) in (first..).step_by(batch).zip(out.chunks_mut(batch * width)) {
            span.resize((out.len() / width - 1) * n + width, 0.0);
            self.read(line * n + self.rows.start, &mut span)?;
            for (out, line) in out.chunks_mut(width).zip(span.chunks(n)) {
                out.copy_from_slice(&line[..width]);
            }
        }
        Ok(())
    }

    fn read(&self, first: usize, cells: &mut [f64]) -> Result<(), Cause> {
        self.largest.fetch_max(self.array.read(first as u64, cells)?.to_bits(), Relaxed);
        if self.scale != 1.0 {
            scale(cells, self.scale);
        }
        Ok(())
    }
}
