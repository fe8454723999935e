//! What skewed noise does to the eigenvalues of a symmetric matrix.
//!
//! With T = Σ R_ij³ u_i u_j, an eigenvalue is μ + q/μ + T/μ², while the squared cells under u show
//! q + 2T/μ for q, since u has grown where they are large. In a sparse graph the difference exceeds the
//! standard error. At higher orders, a spike that can be found has too many edges for that.

use tensor_core::{Data, Error};

use super::Rest;

/// The eigenvalues of the spikes of a matrix, as they would be if its `rest` were not skewed.
pub(crate) fn unskewed(data: &mut dyn Data, rest: Rest) -> Result<Vec<f64>, Error> {
    let cubes = data.cubes(rest.cells())?;
    Ok(rest
        .spikes
        .strengths
        .iter()
        .zip(cubes)
        .map(|(lambda, cubes)| lambda + cubes / lambda.powi(2))
        .collect())
}
