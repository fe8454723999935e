//! Folded rows from a cube that is read slab by slab.
//!
//! In C order, row i is the fold of slab i. When symmetrising, every slab j adds a term to every
//! row, at the tuples that hold j. Those terms are added in the order of j, so a row's bits do not
//! depend on which rows are filled with it.

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{Element, Folding, Instructions};

use super::reader::Reader;
use crate::error::Cause;

/// Buffers take this many bytes, and `1 / SPARE_SHARE` of the rows' size. More measured no faster.
const SPARE_BYTES: usize = 6 << 20;
const SPARE_SHARE: usize = 25;
/// They may take this much more for one further slab, which keeps one further thread busy.
const OVERDRAFT: usize = 24 << 20;
/// Rows take their terms in bands, because neighbouring rows' terms share cache lines.
const BAND: usize = 8;

/// Ways to overwrite `rows`.
pub(super) struct Slabs<'a> {
    reader: &'a Reader<'a>,
    folding: Folding,
    rows: Range<usize>,
    n: usize,
    /// The length k - 1 of a column's tuple.
    degree: usize,
}

impl<'a> Slabs<'a> {
    pub(super) fn new(reader: &'a Reader, rows: Range<usize>) -> Self {
        let (n, degree) = (reader.shape.n(), reader.shape.order() - 1);
        Self { reader, folding: Folding::new(n, degree), rows, n, degree }
    }

    /// The folds with the first stored mode held at the row's index.
    pub(super) fn first_mode<T: Element, C: Element>(&self, out: &mut [T]) -> Result<(), Cause> {
        self.each_row(out, |row, out| self.fold_slab::<T, C>(row, out))
    }

    /// At order 3, the sum of the folds with the first and with the second mode held.
    pub(super) fn first_two_modes<T: Element, C: Element>(
        &self,
        out: &mut [T],
    ) -> Result<(), Cause> {
        let n = self.n;
        self.each_row(out, |row, out| {
            let (mut next, mut crosswise) = (0, vec![C::zeroed(); n]);
            let read = |lines: &mut [C]| {
                self.reader.read((row * n + next) * n, lines)?;
                for line in lines.chunks_mut(n) {
                    self.reader.read((next * n + row) * n, &mut crosswise)?;
                    Instructions::best().add_scaled(line, C::from_f64(1.0), &crosswise);
                    next += 1;
                }
                Ok(())
            };
            self.folding.fold(2, 1, read, out)
        })
    }

    /// The sum of the k folds that each hold one mode at the row's index i. The first is slab i's
    /// own. The others add up to the entries of each folded slab that hold i, as often as they do.
    pub(super) fn all_modes<T: Element>(&self, out: &mut [T]) -> Result<(), Cause> {
        let (n, stride, length) = (self.n, self.reader.shape.stride(), self.reader.shape.columns());
        let count = block_of_slabs(n, length * size_of::<f64>(), size_of_val(out));
        let height = self.rows.len().div_ceil(4 * rayon::current_num_threads()).min(BAND);
        let mut block = vec![0.0; count * length];
        for first in (0..n).step_by(count) {
            let slabs = block.par_chunks_mut(length).zip(first..n);
            slabs.try_for_each(|(sums, slab)| self.fold_slab::<f64, f64>(slab, sums))?;
            let bands = out.par_chunks_mut(height * stride).with_max_len(1).enumerate();
            let terms = || vec![0.0; self.folding.count(self.degree - 1)];
            bands.for_each_init(terms, |terms, (band, out)| {
                if first == 0 {
                    out.fill(T::zeroed());
                }
                for (sums, slab) in block.chunks_exact(length).zip(first..n) {
                    for (out, row) in out.chunks_mut(stride).zip(self.rows.start + band * height..)
                    {
                        if row == slab {
                            out.iter_mut()
                                .zip(sums)
                                .for_each(|(out, &sum)| *out += T::from_f64(sum));
                        }
                        self.folding.extract_counted(self.degree, row, sums, terms);
                        self.folding.insert(self.degree, slab, terms, out);
                    }
                }
            });
        }
        Ok(())
    }

    fn each_row<T: Element>(
        &self,
        out: &mut [T],
        fill: impl Fn(usize, &mut [T]) -> Result<(), Cause> + Sync,
    ) -> Result<(), Cause> {
        let rows = out.par_chunks_mut(self.reader.shape.stride()).zip(self.rows.clone());
        rows.with_max_len(1)
            .try_for_each(|(out, row)| fill(row, &mut out[..self.reader.shape.columns()]))
    }

    fn fold_slab<T: Element, C: Element>(&self, slab: usize, out: &mut [T]) -> Result<(), Cause> {
        let mut next = slab * self.n.pow(self.degree as u32);
        let read = |cells: &mut [C]| {
            next += cells.len();
            self.reader.read(next - cells.len(), cells)
        };
        self.folding.fold(self.degree, 1, read, out)
    }
}

/// The memory that buffers may take beside rows of `row_bytes` in all.
pub(super) fn spare_bytes(row_bytes: usize) -> usize {
    SPARE_BYTES + row_bytes / SPARE_SHARE
}

/// How many of the `n` slabs to hold at once, at `bytes` each, beside rows of `row_bytes` in all.
pub(super) fn block_of_slabs(n: usize, bytes: usize, row_bytes: usize) -> usize {
    let most = ((spare_bytes(row_bytes) + bytes.min(OVERDRAFT)) / bytes).max(1);
    (most - most % rayon::current_num_threads().min(most)).min(n)
}
