//! Spikes as dense matrices.

use nalgebra::{DMatrix, DMatrixView};
use tensor_core::{Spikes, Vectors};

/// The vectors as the columns of a matrix.
pub fn columns(vectors: &Vectors) -> DMatrix<f64> {
    DMatrixView::from_slice(vectors.as_flat(), vectors.dim(), vectors.count()).into_owned()
}

/// The same matrix Σ β u uᵀ with orthogonal vectors, each in the place of the one nearest to it.
///
/// A matrix fixes its spikes only through their orthogonality, which refinement does not keep.
pub fn diagonalize(spikes: &Spikes) -> Spikes {
    let (basis, coordinates) = columns(&spikes.vectors).qr().unpack();
    let strengths = DMatrix::from_diagonal(&spikes.strengths.clone().into());
    let eigen = (&coordinates * strengths * coordinates.transpose()).symmetric_eigen();
    let mut unused: Vec<usize> = (0..eigen.eigenvalues.len()).collect();
    let mut orthogonal = spikes.select([]);
    for old in coordinates.column_iter().take(unused.len()) {
        let overlap = |place: usize| eigen.eigenvectors.column(unused[place]).dot(&old).abs();
        let nearest = (0..unused.len()).max_by(|&a, &b| overlap(a).total_cmp(&overlap(b)));
        let new = unused.swap_remove(nearest.expect("one is left for each"));
        orthogonal
            .push(eigen.eigenvalues[new], (&basis * eigen.eigenvectors.column(new)).as_slice());
    }
    orthogonal
}
