//! A matrix with a row for each node and a few columns.

use std::ops::{Deref, DerefMut};

use bytemuck::{cast_slice, cast_slice_mut};
use memmap2::MmapMut;
use nalgebra::DMatrix;
use rayon::prelude::*;
use tensor_core::Instructions;

use super::{LANES, Lanes, Line, Sums, accumulate, combine, flat, panels_of, sum_in_order};

/// The rows that a thread takes at once.
const CHUNK: usize = 2048;
/// The bytes in a huge page.
const HUGE_PAGE: usize = 1 << 21;

/// A few columns, a line for each row.
pub(crate) enum Panel<L = Line> {
    Small(Vec<L>),
    /// In huge pages, since edges visit their nodes' lines in no order.
    Mapped(MmapMut),
}

impl<L: Lanes> Panel<L> {
    pub(crate) fn zeros(rows: usize) -> Self {
        if rows * size_of::<L>() >= HUGE_PAGE
            && let Ok(map) = MmapMut::map_anon(rows * size_of::<L>())
        {
            #[cfg(target_os = "linux")]
            let _ = map.advise(memmap2::Advice::HugePage);
            return Self::Mapped(map);
        }
        Self::Small(vec![L::ZERO; rows])
    }

    /// Replaces each line with a function of its row's number and itself.
    pub(crate) fn update(&mut self, new: impl Fn(usize, L) -> L + Sync) {
        self.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, lines)| {
            Instructions::best().run(
                #[inline(always)]
                || {
                    for (row, line) in lines.iter_mut().enumerate() {
                        *line = new(chunk * CHUNK + row, *line);
                    }
                },
            );
        });
    }

    /// For each lane, the sum over the rows of `term`.
    pub(crate) fn sum(rows: usize, term: impl Fn(usize) -> L + Sync) -> DMatrix<f64> {
        sum_in_order(rows, CHUNK, |range| {
            let mut sums = [0.0; LANES];
            Instructions::best().run(
                #[inline(always)]
                || {
                    for row in range {
                        term(row).add_to(&mut sums);
                    }
                },
            );
            DMatrix::from_row_slice(1, LANES, &sums)
        })
    }
}

impl<L: Lanes> Deref for Panel<L> {
    type Target = [L];

    #[inline(always)]
    fn deref(&self) -> &[L] {
        match self {
            Self::Small(lines) => lines,
            Self::Mapped(map) => cast_slice(map),
        }
    }
}

impl<L: Lanes> DerefMut for Panel<L> {
    fn deref_mut(&mut self) -> &mut [L] {
        match self {
            Self::Small(lines) => lines,
            Self::Mapped(map) => cast_slice_mut(map),
        }
    }
}

/// Panels side by side. The lanes past the last column hold zeros.
pub(crate) struct Block {
    pub(crate) panels: Vec<Panel>,
    pub(crate) columns: usize,
}

impl Block {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        Self { panels: (0..columns.div_ceil(LANES)).map(|_| Panel::zeros(rows)).collect(), columns }
    }

    pub(crate) fn rows(&self) -> usize {
        self.panels[0].len()
    }

    /// The entries of a row.
    #[inline]
    pub(crate) fn row(&self, row: usize, out: &mut [f64]) {
        for (out, panel) in out.chunks_mut(LANES).zip(&self.panels) {
            out.iter_mut().zip(panel[row].0).for_each(|(out, x)| *out = x.into());
        }
    }

    /// Σ_i `weight(i)` x_i, as a row.
    pub(crate) fn column_sums(&self, weight: impl Fn(usize) -> f32 + Sync) -> DMatrix<f64> {
        let sum = |lines: &[Line]| Panel::sum(lines.len(), |i| lines[i] * weight(i));
        let sums: Vec<_> = self.panels.iter().map(|panel| sum(panel)).collect();
        DMatrix::from_fn(1, self.columns, |_, c| sums[c / LANES][c % LANES])
    }

    /// Xᵀ diag(`masses`) Y.
    pub(crate) fn inner(&self, masses: &[f32], other: &Self) -> DMatrix<f64> {
        sum_in_order(self.rows(), CHUNK, |range| {
            let (mut sums, mut weighted) = (Sums::new(self.columns, other.columns), Vec::new());
            for first in range.clone().step_by(CHUNK / 8) {
                let rows = first..range.end.min(first + CHUNK / 8);
                for (p, right) in other.panels.iter().enumerate() {
                    let terms = right[rows.clone()].iter().zip(&masses[rows.clone()]);
                    weighted.clear();
                    weighted.extend(terms.map(|(&line, &mass)| line * mass));
                    for (left, sums) in self.panels.iter().zip(sums.panel(p).chunks_mut(LANES)) {
                        accumulate(flat(&left[rows.clone()]), LANES, &weighted, sums);
                    }
                }
            }
            sums.into_matrix()
        })
    }

    /// X += Y `matrix`.
    pub(crate) fn add_product(&mut self, other: &Self, matrix: &DMatrix<f64>) {
        for (out, matrix) in self.panels.iter_mut().zip(panels_of(matrix)) {
            out.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, out)| {
                for (rows, matrix) in other.panels.iter().zip(matrix.chunks(LANES)) {
                    combine(flat(&rows[chunk * CHUNK..]), LANES, matrix, out);
                }
            });
        }
    }

    /// X `matrix`.
    pub(crate) fn times(&self, matrix: &DMatrix<f64>) -> Self {
        let mut product = Self::zeros(self.rows(), matrix.ncols());
        product.add_product(self, matrix);
        product
    }
}

#[cfg(test)]
impl Block {
    pub(crate) fn from_matrix(matrix: &DMatrix<f64>) -> Self {
        let panels = panels_of(matrix).into_iter().map(Panel::Small).collect();
        Self { panels, columns: matrix.ncols() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_agree_with_dense_ones_at_ragged_sizes() {
        let wave = |rows, columns| {
            DMatrix::from_fn(rows, columns, |i, j| ((i * (j + 3) + j * j) as f64).sin())
        };
        for (rows, left, right) in [(1, 1, 1), (7, 5, 18), (4999, 35, 3)] {
            let (x, small) = (wave(rows, left), wave(left, right));
            let masses: Vec<f32> = (0..rows).map(|i| 1.0 + (i % 3) as f32).collect();
            let weighted = super::super::scale_columns(x.transpose(), |i| masses[i].into());
            let (block, expected) = (Block::from_matrix(&x), weighted * (&x * &small));
            let found = block.inner(&masses, &block.times(&small));
            assert!((found - &expected).amax() <= 1e-5 * expected.amax());
        }
    }
}
