//! The linear algebra of long, narrow matrices, and of the small ones that they reduce to.

mod block;
mod lines;

use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use tensor_core::share;

pub(crate) use self::{
    block::{Block, Panel},
    lines::{HalfLine, LANES, Lanes, Line, Sums, accumulate, combine, flat, panels_of},
};

/// A sum is split in at most this many parts.
const MOST_PARTS: usize = 64;

/// Σ `part(range)` over ranges that cover `0..count`, of at least `least` items each. The ranges and
/// the order of the sum do not depend on the threads, so neither does its rounding.
pub(crate) fn sum_in_order(
    count: usize,
    least: usize,
    part: impl Fn(Range<usize>) -> DMatrix<f64> + Sync,
) -> DMatrix<f64> {
    let parts = (count / least).clamp(1, MOST_PARTS);
    let terms: Vec<_> = (0..parts).into_par_iter().map(|p| part(share(count, p, parts))).collect();
    terms.into_iter().reduce(|sum, term| sum + term).expect("there is a part")
}

/// The eigenvalues of the symmetric part of `matrix`, the largest first, and their vectors.
pub(crate) fn eigen(matrix: &DMatrix<f64>) -> (DVector<f64>, DMatrix<f64>) {
    let eigen = ((matrix + matrix.transpose()) / 2.0).symmetric_eigen();
    let mut order: Vec<usize> = (0..matrix.nrows()).collect();
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    (eigen.eigenvalues.select_rows(&order), eigen.eigenvectors.select_columns(&order))
}

/// `matrix` with column c multiplied by `factor(c)`.
pub(crate) fn scale_columns(
    mut matrix: DMatrix<f64>,
    factor: impl Fn(usize) -> f64,
) -> DMatrix<f64> {
    matrix.column_iter_mut().enumerate().for_each(|(c, mut column)| column *= factor(c));
    matrix
}

/// The inverse square root of a positive matrix. Eigenvalues count as at least `least` times the
/// largest.
pub(crate) fn inverse_root(matrix: &DMatrix<f64>, least: f64) -> DMatrix<f64> {
    let (values, vectors) = eigen(matrix);
    let least = (least * values[0]).max(f64::MIN_POSITIVE);
    scale_columns(vectors.clone(), |c| values[c].max(least).sqrt().recip()) * vectors.transpose()
}

/// The orthonormal columns that are nearest to those of `matrix`: its polar factor.
pub(crate) fn nearest_orthonormal(matrix: &DMatrix<f64>) -> DMatrix<f64> {
    matrix * inverse_root(&(matrix.transpose() * matrix), f64::EPSILON)
}
