//! What skewed noise does to the limits. The corrections use the images C = R³[u^(k-1)] of the cubed rest.

use itertools::izip;
use tensor_core::{Residual, Spikes, Vectors, add_scaled, dot, normalize, orthogonalize};

use super::{NoiseModel, effective_columns};
use crate::chance::margin;

/// Whether events with this `sum` and `variance` are too many to be stray cells, and as many as would
/// cancel an `offset`, but for the chance in a Poisson count.
pub(crate) fn cancels(sum: f64, variance: f64, offset: f64) -> bool {
    let seen = sum * sum / variance;
    let expected = -seen * offset / sum;
    seen > margin() && (seen - expected).powi(2) < margin().powi(2) * expected
}

/// Gives the `spikes` of a symmetric matrix the eigenvalues that they would have without the skew.
///
/// With T = <C,u>, an eigenvalue is μ + q/μ + T/μ², while the squared cells under u show q + 2T/μ for q,
/// since u has grown where they are large. In a sparse graph the difference exceeds the standard error. At
/// higher orders, a spike that can be found has too many edges for that.
pub(crate) fn unskew(spikes: &mut Spikes, cubes: &Vectors) {
    for (lambda, u, cubes) in izip!(&mut spikes.strengths, spikes.vectors.iter(), cubes.iter()) {
        *lambda += dot(cubes, u) / lambda.powi(2);
    }
}

/// For each of the `spikes` that leave `left`, the skewness of a typical entry of R[u^(k-1)], in the
/// direction of u.
pub(crate) fn of_images(
    spikes: &Spikes,
    cubes: &Vectors,
    noise: &NoiseModel,
    left: &Residual,
) -> Vec<f64> {
    let skewness = |(u, cubes, variances): (&[f64], &[f64], &[f64])| {
        let third = dot(cubes, u) / effective_columns(noise, u);
        let scale: f64 = u.iter().zip(variances).map(|(u, d)| u.abs() * d.powf(1.5)).sum();
        // Loud cells that hardly bear on u can inflate that ratio. A sample's own is at most 1.
        if scale > 0.0 { (third / scale).clamp(-1.0, 1.0) } else { 0.0 }
    };
    izip!(spikes.vectors.iter(), cubes.iter(), left.variances.iter()).map(skewness).collect()
}

/// Gives equalised `spikes` the vectors that they would have, had the scales not been fitted to this noise.
///
/// A cell lowers the weight of each of its indices by its share of their energy, which is at this `level`.
/// So the large cells of a skewed noise are muted, and each row loses a multiple of its C.
pub(crate) fn unmute(spikes: &mut Spikes, cubes: &Vectors, noise: &NoiseModel, level: f64) {
    let (k, limits) = (noise.order(), spikes.vectors.clone());
    let muting = (k - 1) as f64 * noise.coherence() / (k as f64 * level);
    for (lambda, u, cubes) in izip!(&spikes.strengths, spikes.vectors.iter_mut(), cubes.iter()) {
        // What the rest has along the spikes is zero, under any weights.
        let mut lost = cubes.to_vec();
        orthogonalize(&mut lost, limits.iter());
        add_scaled(u, muting / lambda, &lost);
        normalize(u);
    }
}
