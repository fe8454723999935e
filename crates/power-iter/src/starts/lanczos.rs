//! The Lanczos process: the outer eigenpairs of a symmetric matrix, from its products alone.

use nalgebra::{DMatrix, SymmetricEigen};
use tensor_core::{Vectors, add_scaled, dot, norm, normalize, orthogonalize};

/// What is left of a vector after orthogonalising is rounding, if it is this much shorter.
const BREAKDOWN: f64 = 1e-12;
/// A basis holds at most this many numbers, 256 MB, or else [`LEAST_ROOM`] vectors.
const BASIS_VALUES: usize = 1 << 25;
/// Enough to lift a spike out of a guess in 10⁸ dimensions, if it is a quarter above the edge of the noise.
const LEAST_ROOM: usize = 24;

/// A Krylov basis, orthogonal to some given vectors.
#[derive(Debug, Clone)]
pub(crate) struct Lanczos {
    /// The directions to avoid, the vectors already multiplied, and the next one, if there is one.
    basis: Vectors,
    avoided: usize,
    diagonal: Vec<f64>,
    off_diagonal: Vec<f64>,
}

/// An approximate eigenpair.
#[derive(Debug)]
pub(crate) struct Ritz {
    pub(crate) value: f64,
    /// |A x - value x|.
    pub(crate) residual: f64,
    coefficients: Vec<f64>,
}

impl Ritz {
    /// About the share of all eigenvalues that lie near this one.
    pub(crate) fn weight(&self) -> f64 {
        self.coefficients[0].powi(2)
    }
}

impl Lanczos {
    pub(crate) fn new(guess: &[f64], avoid: &Vectors) -> Self {
        let basis = Vectors::new(guess.len());
        let (diagonal, off_diagonal) = (Vec::new(), Vec::new());
        let mut this = Self { basis, avoided: 0, diagonal, off_diagonal };
        avoid.iter().for_each(|vector| _ = this.extend(vector.to_vec()));
        this.avoided = this.basis.count();
        this.extend(guess.to_vec());
        this
    }

    pub(crate) fn steps(&self) -> usize {
        self.diagonal.len()
    }

    /// The vector to multiply next; `None` once the space is invariant, or the basis has no more room.
    pub(crate) fn next(&self) -> Option<&[f64]> {
        let held = self.steps();
        let room = LEAST_ROOM.max(BASIS_VALUES / self.basis.dim().max(1));
        self.basis.iter().nth(self.avoided + held).filter(|_| held < room)
    }

    /// Takes the product with [`next`](Self::next).
    pub(crate) fn absorb(&mut self, image: Vec<f64>) {
        let Some(last) = self.next() else { return };
        self.diagonal.push(dot(last, &image));
        let length = self.extend(image);
        self.off_diagonal.push(length);
    }

    /// Adds what is new in `vector` to the basis, and returns its length.
    fn extend(&mut self, mut vector: Vec<f64>) -> f64 {
        let before = norm(&vector);
        orthogonalize(&mut vector, self.basis.iter());
        let length = normalize(&mut vector);
        if length <= BREAKDOWN * before {
            return 0.0;
        }
        self.basis.push(&vector);
        length
    }

    /// The Ritz pairs, in no order.
    pub(crate) fn ritz_pairs(&self) -> Vec<Ritz> {
        let Some(last) = self.steps().checked_sub(1) else { return Vec::new() };
        let tridiagonal = DMatrix::from_fn(last + 1, last + 1, |i, j| match i.abs_diff(j) {
            0 => self.diagonal[i],
            1 => self.off_diagonal[i.min(j)],
            _ => 0.0,
        });
        let SymmetricEigen { eigenvalues, eigenvectors } = tridiagonal.symmetric_eigen();
        (eigenvalues.iter().zip(eigenvectors.column_iter()))
            .map(|(&value, column)| Ritz {
                value,
                residual: (self.off_diagonal[last] * column[last]).abs(),
                // Signed by the guess, so that rounding cannot flip a start.
                coefficients: column.iter().map(|c| c * column[0].signum()).collect(),
            })
            .collect()
    }

    pub(crate) fn vector(&self, pair: &Ritz) -> Vec<f64> {
        let mut vector = vec![0.0; self.basis.dim()];
        for (&coefficient, known) in
            pair.coefficients.iter().zip(self.basis.iter().skip(self.avoided))
        {
            add_scaled(&mut vector, coefficient, known);
        }
        vector
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn it_finds_the_spectrum_outside_the_avoided_direction() {
        let spectrum = [9.0, -4.0, 1.0, 1.0, 2.5];
        let mut lanczos =
            Lanczos::new(&[1.0; 5], &Vectors::from_rows(5, [[2.0, 0.0, 0.0, 0.0, 0.0]]));
        while let Some(x) = lanczos.next() {
            lanczos.absorb(x.iter().zip(spectrum).map(|(x, value)| x * value).collect());
        }
        let mut pairs = lanczos.ritz_pairs();
        pairs.sort_by(|a, b| a.value.total_cmp(&b.value));
        let values: Vec<f64> = pairs.iter().map(|pair| pair.value).collect();
        assert_abs_diff_eq!(values[..], [-4.0, 1.0, 2.5], epsilon = 1e-12);
        assert_abs_diff_eq!(
            lanczos.vector(&pairs[0])[..],
            [0.0, 1.0, 0.0, 0.0, 0.0],
            epsilon = 1e-12
        );
    }
}
