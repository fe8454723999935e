//! A block of vectors, and the little algebra that is done on single ones.

use serde::{Deserialize, Serialize};

use crate::{Element, folded::kernels::simd::add_multiple};

/// The most entries of a vector that is not [long](is_long). A dense matrix of this side takes 80 GB.
pub const LONG: usize = 100_000;

/// Vectors of one length, stored one after another: a C-order `count` x `dim` array.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Vectors {
    dim: usize,
    values: Vec<f64>,
}

impl Vectors {
    /// An empty block for vectors of length `dim`.
    pub fn new(dim: usize) -> Self {
        Self { dim, values: Vec::new() }
    }

    /// `count` vectors of zeros.
    pub fn zeros(dim: usize, count: usize) -> Self {
        Self { dim, values: vec![0.0; dim * count] }
    }

    /// Cuts `values` into vectors of length `dim`.
    ///
    /// # Panics
    /// If they do not divide evenly.
    pub fn from_flat(dim: usize, values: Vec<f64>) -> Self {
        assert!(values.len().is_multiple_of(dim), "{} values, in vectors of {dim}", values.len());
        Self { dim, values }
    }

    /// Copies `vectors`, each of length `dim`, into a block.
    pub fn from_rows(dim: usize, vectors: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Self {
        let mut block = Self::new(dim);
        vectors.into_iter().for_each(|vector| block.push(vector.as_ref()));
        block
    }

    /// The length of each vector.
    #[inline]
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The number of vectors.
    #[inline]
    pub fn count(&self) -> usize {
        self.values.len().checked_div(self.dim).unwrap_or(0)
    }

    /// Whether there are no vectors.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Appends a vector.
    ///
    /// # Panics
    /// If its length is not [`dim`](Self::dim).
    #[inline]
    pub fn push(&mut self, vector: &[f64]) {
        assert_eq!(vector.len(), self.dim, "a vector of the wrong length");
        self.values.extend_from_slice(vector);
    }

    /// Becomes `count` vectors of `dim` zeros, in the memory that it already has.
    #[inline]
    pub fn reset(&mut self, dim: usize, count: usize) {
        self.dim = dim;
        self.values.clear();
        self.values.resize(dim * count, 0.0);
    }

    /// The vectors, in order.
    #[inline]
    pub fn iter(&self) -> std::slice::Chunks<'_, f64> {
        self.values.chunks(self.dim.max(1))
    }

    /// The vectors, in order, to be changed.
    #[inline]
    pub fn iter_mut(&mut self) -> std::slice::ChunksMut<'_, f64> {
        self.values.chunks_mut(self.dim.max(1))
    }

    /// All entries, vector after vector.
    #[inline]
    pub fn as_flat(&self) -> &[f64] {
        &self.values
    }

    /// All entries, vector after vector, to be changed.
    #[inline]
    pub fn as_flat_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }
}

impl std::ops::Index<usize> for Vectors {
    type Output = [f64];

    #[inline]
    fn index(&self, vector: usize) -> &[f64] {
        &self.values[vector * self.dim..][..self.dim]
    }
}

impl std::ops::IndexMut<usize> for Vectors {
    #[inline]
    fn index_mut(&mut self, vector: usize) -> &mut [f64] {
        &mut self.values[vector * self.dim..][..self.dim]
    }
}

/// Whether there are more of these `values`, one for each coordinate, than are kept of every run or
/// written into JSON.
pub fn is_long<T>(values: &[T]) -> bool {
    values.len() > LONG
}

/// The inner product. A shorter vector counts as padded with zeros.
#[inline(always)]
pub fn dot<T: Element>(a: &[T], b: &[T]) -> T {
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..length].as_chunks::<8>(), b[..length].as_chunks::<8>());
    // Independent sums, which the compiler may keep in SIMD lanes without reordering anything.
    let mut sums = [T::zeroed(); 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    let rest = a_rest.iter().zip(b_rest).fold(T::zeroed(), |sum, (&a, &b)| sum + a * b);
    (sums[0] + sums[4] + (sums[2] + sums[6])) + (sums[1] + sums[5] + (sums[3] + sums[7])) + rest
}

/// y += factor x, over the entries that both have.
#[inline(always)]
pub fn add_scaled<T: Element>(y: &mut [T], factor: T, x: &[T]) {
    add_multiple(y, factor, x);
}

/// x *= factor.
#[inline(always)]
pub fn scale(x: &mut [f64], factor: f64) {
    x.iter_mut().for_each(|x| *x *= factor);
}

/// x *= factors, entry by entry.
#[inline(always)]
pub fn multiply(x: &mut [f64], factors: &[f64]) {
    x.iter_mut().zip(factors).for_each(|(x, factor)| *x *= factor);
}

/// The Euclidean length, also where the squares would overflow or vanish.
#[inline]
pub fn norm(x: &[f64]) -> f64 {
    let squares = dot(x, x);
    if (1e-280..1e280).contains(&squares) {
        squares.sqrt()
    } else {
        x.iter().fold(0.0, |length, &x| x.hypot(length))
    }
}

/// Scales `x` to unit length, unless it is zero, and returns the length that it had.
#[inline]
pub fn normalize(x: &mut [f64]) -> f64 {
    let length = norm(x);
    if length > 0.0 {
        x.iter_mut().for_each(|x| *x /= length);
    }
    length
}

/// Takes out of `x` its parts along the orthonormal `basis`.
pub fn orthogonalize<'a>(x: &mut [f64], basis: impl Iterator<Item = &'a [f64]> + Clone) {
    // The second sweep removes what rounding left from the first.
    for direction in basis.clone().chain(basis) {
        add_scaled(x, -dot(direction, x), direction);
    }
}

/// The largest |x|, or 0 if there is none.
pub fn largest_magnitude(x: &[f64]) -> f64 {
    x.iter().fold(0.0, |largest, x| x.abs().max(largest))
}

/// The value of largest magnitude, after its index; the first, among equals.
#[inline]
pub fn find_largest(values: impl Iterator<Item = f64>) -> Option<(usize, f64)> {
    values.enumerate().min_by(|a, b| b.1.abs().total_cmp(&a.1.abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dot_pads_the_shorter_vector() {
        let counting: Vec<f64> = (1..=30).map(f64::from).collect();
        assert_eq!(dot(&counting, &[1.0; 19]), 190.0);
    }

    #[test]
    fn norm_survives_huge_and_tiny_entries() {
        for unit in [0.0, 1e-300, 1.0, 1e300] {
            approx::assert_relative_eq!(
                norm(&[3.0 * unit, -4.0 * unit]),
                5.0 * unit,
                epsilon = 0.0
            );
        }
    }
}
