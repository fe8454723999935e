//! Folded rows from a cube that is read slab by slab.
//!
//! In C order, row i is the fold of slab i. In Fortran order, or when symmetrising, every slab j
//! adds a term to every row, at the tuples that hold j. Those terms are added in the order of j,
//! so a row's bits do not depend on which rows are filled with it.

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{Element, Folding, add_scaled};

use crate::{Cause, reader::Reader};

/// Folded slabs are held in blocks of this many bytes, and `1 / BLOCK_SHARE` of the rows' size.
/// Larger blocks measured no faster.
const BLOCK_BYTES: usize = 6 << 20;
const BLOCK_SHARE: usize = 25;
/// Rows take their terms in bands, because neighbouring rows' terms share cache lines.
const BAND: usize = 8;

/// Ways to overwrite `rows`.
pub(crate) struct Slabs<'a> {
    reader: &'a Reader<'a>,
    folding: Folding,
    rows: Range<usize>,
    n: usize,
    /// The length k - 1 of a column's tuple.
    degree: usize,
}

impl<'a> Slabs<'a> {
    pub(crate) fn new(reader: &'a Reader, rows: Range<usize>) -> Self {
        let (n, degree) = (reader.shape.n(), reader.shape.order() - 1);
        Self { reader, folding: Folding::new(n, degree), rows, n, degree }
    }

    /// The folds with the first stored mode held at the row's index.
    pub(crate) fn first_mode<T: Element>(&self, out: &mut [T]) -> Result<(), Cause> {
        self.each_row(out, |row, out| self.fold_slab(row, out))
    }

    /// At order 3, the sum of the folds with the first and with the second mode held.
    pub(crate) fn first_two_modes<T: Element>(&self, out: &mut [T]) -> Result<(), Cause> {
        let n = self.n;
        self.each_row(out, |row, out| {
            let (mut next, mut crosswise) = (0, vec![0.0; n]);
            let read = |lines: &mut [f64]| {
                self.reader.read((row * n + next) * n, lines)?;
                for line in lines.chunks_mut(n) {
                    self.reader.read((next * n + row) * n, &mut crosswise)?;
                    add_scaled(line, 1.0, &crosswise);
                    next += 1;
                }
                Ok(())
            };
            self.folding.fold(2, 1, read, out)
        })
    }

    /// From order 3 on, the folds with the last stored mode held.
    pub(crate) fn last_mode<T: Element>(&self, out: &mut [T]) -> Result<(), Cause> {
        let (middle, width) = (self.degree - 1, self.rows.len());
        let tuples = self.folding.count(middle);
        let fold = |slab: usize, sums: &mut [f64]| {
            let mut next = slab * self.n.pow(middle as u32);
            let read = |cells: &mut [f64]| {
                next += cells.len() / width;
                self.reader.read_parts(next - cells.len() / width, &self.rows, cells)
            };
            self.folding.fold(middle, width, read, sums)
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

    /// The sum of the k folds that each hold one mode at the row's index i. The first is slab i's
    /// own. The others add up to the entries of each folded slab that hold i, as often as they do.
    pub(crate) fn all_modes<T: Element>(&self, out: &mut [T]) -> Result<(), Cause> {
        let (shape, tuples) = (self.reader.shape, self.folding.count(self.degree - 1));
        let fold = |slab, sums: &mut [f64]| self.fold_slab(slab, sums);
        self.add_slabs(out, shape.columns(), fold, |slab, sums, band, out, terms| {
            if band.contains(&slab) {
                let own = &mut out[(slab - band.start) * shape.stride()..];
                own.iter_mut().zip(sums).for_each(|(out, &sum)| *out += T::from_f64(sum));
            }
            for (row, terms) in band.zip(terms.chunks_exact_mut(tuples)) {
                self.folding.extract_counted(self.degree, row, sums, terms);
            }
        })
    }

    fn each_row<T: Element>(
        &self,
        out: &mut [T],
        fill: impl Fn(usize, &mut [T]) -> Result<(), Cause> + Sync,
    ) -> Result<(), Cause> {
        let rows = out.par_chunks_mut(self.reader.shape.stride()).zip(self.rows.clone());
        rows.try_for_each(|(out, row)| fill(row, &mut out[..self.reader.shape.columns()]))
    }

    fn fold_slab<T: Element>(&self, slab: usize, out: &mut [T]) -> Result<(), Cause> {
        let mut next = slab * self.n.pow(self.degree as u32);
        let read = |cells: &mut [f64]| {
            next += cells.len();
            self.reader.read(next - cells.len(), cells)
        };
        self.folding.fold(self.degree, 1, read, out)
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
        let (n, stride, threads) =
            (self.n, self.reader.shape.stride(), rayon::current_num_threads());
        let tuples = self.folding.count(self.degree - 1);
        let budget = BLOCK_BYTES + size_of_val(out) / BLOCK_SHARE;
        let most = budget.div_ceil(length * size_of::<f64>());
        let count = (most - most % threads.min(most)).min(n);
        let height = self.rows.len().div_ceil(4 * threads).min(BAND);
        let mut block = vec![0.0; count * length];
        for first in (0..n).step_by(count) {
            let slabs = block.par_chunks_mut(length).zip(first..n);
            slabs.try_for_each(|(sums, slab)| fold(slab, sums))?;
            let bands = out.par_chunks_mut(height * stride).enumerate();
            let terms = || vec![0.0; height * tuples];
            bands.for_each_init(terms, |terms, (number, out)| {
                let start = self.rows.start + number * height;
                let band = start..start + out.len() / stride;
                if first == 0 {
                    out.fill(T::zeroed());
                }
                for (sums, slab) in block.chunks_exact(length).zip(first..n) {
                    take(slab, sums, band.clone(), out, terms);
                    for (row, terms) in out.chunks_mut(stride).zip(terms.chunks(tuples)) {
                        self.folding.insert(self.degree, slab, terms, row);
                    }
                }
            });
        }
        Ok(())
    }
}
