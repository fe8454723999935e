//! The SIMD kernel of the residual: the squares of what some spikes leave in a few rows.

use std::array::from_fn;

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Simd;

use crate::{
    Element,
    folded::{
        index::ROW_ALIGNMENT,
        kernels::simd::{CACHE_LINE, prefetch_line},
    },
};

/// The rows that share one pass over the spikes' monomials and the columns' sums.
pub(crate) const ROWS: usize = 4;

/// The columns that are taken at once. A row is a whole number of them.
type Group<T> = [T; ROW_ALIGNMENT];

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
        let sums: &mut [Group<f64>] = sums.as_chunks_mut().0;
        let groups = sums.len();
        let rows: [&[Group<T>]; ROWS] = from_fn(|r| &self.rows[r].as_chunks().0[..groups]);
        let [scales, folded, weights, kept]: [&[Group<f64>]; 4] =
            [self.scales, self.folded, self.weights, self.kept].map(|values| values.as_chunks().0);
        let [mut squares, mut fourths, mut peaks] = [[simd.splat_f64s(0.0); ROWS]; 3];
        for (group, sums) in sums.iter_mut().enumerate() {
            let mut left = [[0.0; ROW_ALIGNMENT]; ROWS];
            for ((left, row), scale) in left.iter_mut().zip(rows).zip(self.row_scales) {
                for entry in row[group].iter().step_by(CACHE_LINE / size_of::<T>()) {
                    prefetch_line(std::ptr::from_ref(entry).wrapping_add(self.ahead));
                }
                *left = from_fn(|i| row[group][i].into() * (scale * scales[group][i]));
            }
            for (spike, factors) in self.factors.iter().enumerate() {
                for (left, &factor) in left.iter_mut().zip(factors) {
                    for (left, &w) in pairs::<S>(left, &folded[spike * groups + group]) {
                        *left = simd.mul_add_e_f64s(simd.splat_f64s(factor), w, *left);
                    }
                }
            }
            if !kept.is_empty() {
                for (r, left) in left.iter_mut().enumerate() {
                    for (left, &kept) in pairs::<S>(left, &kept[r * groups + group]) {
                        *left = simd.mul_f64s(*left, kept);
                    }
                }
            }
            let mut total = *sums;
            for (r, left) in left.iter_mut().enumerate() {
                let totals: &mut [S::f64s] = cast_slice_mut(&mut total);
                for (left, total) in cast_slice_mut(left).iter_mut().zip(totals) {
                    *left = simd.mul_f64s(*left, *left);
                    *total = simd.add_f64s(*total, *left);
                    squares[r] = simd.add_f64s(squares[r], *left);
                    fourths[r] = simd.mul_add_e_f64s(*left, *left, fourths[r]);
                    peaks[r] = simd.max_f64s(peaks[r], *left);
                }
            }
            *sums = total;
            for (spike, variances) in variances.iter_mut().enumerate() {
                add_weighted(simd, variances, &mut left, weights[spike * groups + group]);
            }
        }
        let mut results = [[0.0; ROWS]; 3];
        for r in 0..ROWS {
            results[0][r] = simd.reduce_sum_f64s(squares[r]);
            results[1][r] = simd.reduce_sum_f64s(fourths[r]);
            results[2][r] = simd.reduce_max_f64s(peaks[r]);
        }
        results
    }
}

/// Adds each row's `values`, times the `weights` of their columns, to its one of the `sums`.
#[inline(always)]
fn add_weighted<S: Simd>(
    simd: S,
    sums: &mut [S::f64s; ROWS],
    values: &mut [Group<f64>; ROWS],
    weights: Group<f64>,
) {
    for (values, sum) in values.iter_mut().zip(sums) {
        for (value, &w) in pairs::<S>(values, &weights) {
            *sum = simd.mul_add_e_f64s(*value, w, *sum);
        }
    }
}

/// The registers of two groups, side by side.
#[inline(always)]
fn pairs<'a, S: Simd>(
    a: &'a mut Group<f64>,
    b: &'a Group<f64>,
) -> impl Iterator<Item = (&'a mut S::f64s, &'a S::f64s)> {
    cast_slice_mut(a).iter_mut().zip(cast_slice(b))
}
