//! The SIMD kernel of the residual: the squares of what some spikes leave in a few rows.

use std::{array::from_fn, ops::Range};

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Simd;

use crate::{
    Element,
    element::{lanes, load_as_f64},
    folded::{
        kernels::simd::{CACHE_LINE, prefetch_line},
        ranges::pieces,
    },
};

/// The rows that share one pass over the spikes' monomials and the columns' sums.
pub(crate) const ROWS: usize = 4;

/// The columns of a [`Piece`].
const PIECE: usize = 256;

/// The same columns of a few rows, and what the spikes put there.
pub(crate) struct Tile<'a, T> {
    pub(crate) rows: [&'a [T]; ROWS],
    /// The entries from each of these rows to the one that will take its place.
    pub(crate) ahead: usize,
    /// The scale d_i of each row.
    pub(crate) row_scales: [f64; ROWS],
    /// The scale of each column, over the root of its number of cells.
    pub(crate) scales: &'a [f64],
    /// For each spike, -β u_i in each row.
    pub(crate) factors: &'a [[f64; ROWS]],
    /// For one spike after another, the fold of u^⊗(k-1), over those roots.
    pub(crate) folded: &'a [f64],
    /// The squares of those.
    pub(crate) weights: &'a [f64],
    /// For one row after another: 0 for the entries that are missing, and otherwise 1. It is empty
    /// if none is.
    pub(crate) kept: &'a [f64],
}

impl<T: Element> Tile<'_, T> {
    /// Adds the squares to the `sums` of their columns, and to the `variances` under the weights of
    /// each spike. Returns for each row their sum, the sum of their squares, and the largest.
    #[inline(always)]
    pub(crate) fn square<S: Simd>(
        &self,
        simd: S,
        sums: &mut [f64],
        variances: &mut [[S::f64s; ROWS]],
    ) -> [[f64; ROWS]; 3] {
        let (width, mut piece) = (sums.len(), Piece([[0.0; PIECE]; ROWS]));
        let mut moments = [[simd.splat_f64s(0.0); ROWS]; 3];
        for columns in pieces(0..width, PIECE) {
            let mut left = piece.registers::<S>(columns.len());
            self.subtract(simd, columns.clone(), &mut left);
            let sums = cast_slice_mut(&mut sums[columns.clone()]);
            add_squares(
                simd,
                &mut left,
                (sums, &mut moments),
                self.upcoming(columns.start, ROWS / 2),
            );
            for (variances, weights) in variances.iter_mut().zip(self.weights.chunks(width)) {
                add_weighted(simd, &left, cast_slice(&weights[columns.clone()]), variances);
            }
        }
        let ([squares, fourths, peaks], mut results) = (moments, [[0.0; ROWS]; 3]);
        for r in 0..ROWS {
            results[0][r] = simd.reduce_sum_f64s(squares[r]);
            results[1][r] = simd.reduce_sum_f64s(fourths[r]);
            results[2][r] = simd.reduce_max_f64s(peaks[r]);
        }
        results
    }

    /// What will take the place of half of the rows, from `first_row` on. Each of two loops prefetches
    /// such a half, so that the memory works during both.
    #[inline(always)]
    fn upcoming(&self, column: usize, first_row: usize) -> Upcoming<T> {
        Upcoming(from_fn(|r| self.rows[first_row + r].as_ptr().wrapping_add(column + self.ahead)))
    }

    /// Scales these `columns` of the rows, takes the spikes out, and clears the missing entries.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    fn subtract<S: Simd>(&self, simd: S, columns: Range<usize>, left: &mut Registers<S>) {
        let (lanes, width) = (lanes::<f64, S>(), self.scales.len());
        let upcoming = self.upcoming(columns.start, 0);
        // Two registers of each row give enough sums that none waits for its last addition.
        for (pair, first) in columns.step_by(2 * lanes).enumerate() {
            let mut sums = [[simd.splat_f64s(0.0); 2]; ROWS];
            let scales: &[S::f64s] = cast_slice(&self.scales[first..][..2 * lanes]);
            for i in 0..2 {
                upcoming.prefetch((2 * pair + i) * lanes);
            }
            for r in 0..ROWS {
                let (row, d) =
                    (&self.rows[r][first..][..2 * lanes], simd.splat_f64s(self.row_scales[r]));
                for i in 0..2 {
                    let entries = load_as_f64::<T, S>(&row[i * lanes..]);
                    sums[r][i] = simd.mul_f64s(entries, simd.mul_f64s(d, scales[i]));
                }
            }
            for (spike, factors) in self.factors.iter().enumerate() {
                let w: &[S::f64s] = cast_slice(&self.folded[spike * width + first..][..2 * lanes]);
                for r in 0..ROWS {
                    let factor = simd.splat_f64s(factors[r]);
                    for i in 0..2 {
                        sums[r][i] = simd.mul_add_e_f64s(factor, w[i], sums[r][i]);
                    }
                }
            }
            for r in 0..ROWS {
                if !self.kept.is_empty() {
                    let kept: &[S::f64s] = cast_slice(&self.kept[r * width + first..][..2 * lanes]);
                    sums[r] =
                        [simd.mul_f64s(sums[r][0], kept[0]), simd.mul_f64s(sums[r][1], kept[1])];
                }
                left[r].as_chunks_mut().0[pair] = sums[r];
            }
        }
    }
}

struct Upcoming<T>([*const T; ROWS / 2]);

impl<T> Upcoming<T> {
    /// Prefetches this `column` of each row, if a cache line could begin there.
    #[inline(always)]
    fn prefetch(&self, column: usize) {
        if column.is_multiple_of(CACHE_LINE / size_of::<T>()) {
            self.0.iter().for_each(|row| prefetch_line(row.wrapping_add(column)));
        }
    }
}

/// Some columns of each row, which stay in L1 between the loops over them.
#[repr(align(64))]
struct Piece([[f64; PIECE]; ROWS]);

type Registers<'a, S> = [&'a mut [<S as Simd>::f64s]; ROWS];

impl Piece {
    #[inline(always)]
    fn registers<S: Simd>(&mut self, width: usize) -> Registers<'_, S> {
        let [a, b, c, d] = &mut self.0;
        [
            cast_slice_mut(&mut a[..width]),
            cast_slice_mut(&mut b[..width]),
            cast_slice_mut(&mut c[..width]),
            cast_slice_mut(&mut d[..width]),
        ]
    }
}

/// Squares what is `left`, and adds that to the `sums` of the columns and to the `moments` of the rows.
#[inline(always)]
fn add_squares<S: Simd, T>(
    simd: S,
    left: &mut Registers<S>,
    (sums, moments): (&mut [S::f64s], &mut [[S::f64s; ROWS]; 3]),
    upcoming: Upcoming<T>,
) {
    assert!(left.iter().all(|row| row.len() == sums.len()));
    let [mut squares, mut fourths, mut peaks] = *moments;
    for step in 0..sums.len() {
        upcoming.prefetch(step * lanes::<f64, S>());
        let mut sum = sums[step];
        for r in 0..ROWS {
            let square = simd.mul_f64s(left[r][step], left[r][step]);
            (left[r][step], sum) = (square, simd.add_f64s(sum, square));
            squares[r] = simd.add_f64s(squares[r], square);
            fourths[r] = simd.mul_add_e_f64s(square, square, fourths[r]);
            peaks[r] = simd.max_f64s(peaks[r], square);
        }
        sums[step] = sum;
    }
    *moments = [squares, fourths, peaks];
}

/// Adds each row's `values`, times the `weights` of their columns, to its one of the `sums`.
#[inline(always)]
fn add_weighted<S: Simd>(
    simd: S,
    values: &Registers<S>,
    weights: &[S::f64s],
    sums: &mut [S::f64s; ROWS],
) {
    assert!(values.iter().all(|row| row.len() == weights.len()));
    let (mut even, mut odd) = (*sums, [simd.splat_f64s(0.0); ROWS]);
    for (pair, &[first, second]) in weights.as_chunks().0.iter().enumerate() {
        for r in 0..ROWS {
            let [a, b] = values[r].as_chunks().0[pair];
            even[r] = simd.mul_add_e_f64s(a, first, even[r]);
            odd[r] = simd.mul_add_e_f64s(b, second, odd[r]);
        }
    }
    for r in 0..ROWS {
        sums[r] = simd.add_f64s(even[r], odd[r]);
    }
}
