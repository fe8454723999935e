//! What skewed noise does to the eigenvalues, through T = Σ R³ u^⊗k.
//!
//! - An eigenvalue of a symmetric matrix is μ + q/μ + T/μ², while the squared cells under u show
//!   q + 2T/μ for q, since u has grown where they are large. In a sparse graph the difference exceeds the
//!   standard error. At higher orders, a spike that can be found has too many edges for that.
//! - Scales that are fitted to the noise mute its large cells. If those all have one sign, the eigenvalue
//!   loses a multiple of T.

use tensor_core::{Data, Error, Residual};

use super::{Rest, equalise::muting, wild::has_heavy_tail};

/// The eigenvalues of the spikes as they would be if their `rest` were not skewed. That was `measured`, and
/// may have been `equalised`.
pub(crate) fn unskewed(
    data: &mut dyn Data,
    rest: Rest,
    measured: &Residual,
    equalised: bool,
) -> Result<Vec<f64>, Error> {
    let Rest { noise, spikes } = rest;
    let echoes = noise.model.is_symmetric_matrix() && has_heavy_tail(noise, measured);
    if !echoes && !equalised {
        return Ok(spikes.strengths.clone());
    }
    let muted = if equalised { muting(noise, measured) } else { 0.0 };
    let unskew = |(lambda, cubes): (&f64, f64)| {
        lambda + cubes * (muted + f64::from(echoes) / lambda.powi(2))
    };
    Ok(spikes.strengths.iter().zip(data.cubes(rest.cells())?).map(unskew).collect())
}
