//! The bias of spikes that overlap, which lean away from each other in noise.
//!
//! The limits U of a joint refinement solve U M = W + G. Here M is diag(λ) times the matrix of the
//! ρ^(k-1), less the echo of symmetric noise; column l of W is Σ_j β_j <u_l,v_j>^(k-1) v_j; and the
//! noise G is at right angles to the true spikes, with GᵀG known. That gives the part of U within their
//! span, and leaves a small system for the β_j and v_j. For one spike this is [`Calibration`].
//!
//! [`Calibration`]: super::Calibration

use nalgebra::{DMatrix, DVector};
use power_iter::Coupling;

use crate::options::WANDERING_PATIENCE as MOST_STEPS;

/// Spikes with their bias removed.
pub(super) struct Unbiased {
    pub(super) strengths: Vec<f64>,
    /// Column j holds the weight of each limit in the estimate of v_j.
    pub(super) weights: DMatrix<f64>,
    /// The inner products of the noise in the limits.
    pub(super) noise: DMatrix<f64>,
}

/// Solves for the spikes behind limits with these `eigenvalues` and `overlaps`, whose noise has the
/// squared lengths `totals`. Gives `None` if no spikes would have such limits.
pub(super) fn unbiased(
    (eigenvalues, overlaps): (&[f64], &DMatrix<f64>),
    (totals, symmetry): (&[f64], f64),
    order: usize,
) -> Option<Unbiased> {
    let (count, k) = (eigenvalues.len(), order as i32);
    let shared = |power| {
        DMatrix::from_fn(count, count, |l, m| {
            (totals[l] * totals[m]).sqrt() * overlaps[(l, m)].powi(power)
        })
    };
    let plain =
        DMatrix::from_fn(count, count, |m, l| eigenvalues[m] * overlaps[(m, l)].powi(k - 1));
    let echo = symmetry * f64::from(k - 1) * shared(k - 2);
    let mut pulls = plain.clone();
    repeat(|| {
        let next = &plain - pulls.clone().try_inverse()?.component_mul(&echo);
        Some((std::mem::replace(&mut pulls, next) - &pulls).norm() / pulls.norm())
    })?;
    let response = pulls.clone().try_inverse()?;
    let noise = response.transpose() * shared(k - 1) * response;

    let eigen = (overlaps - &noise).symmetric_eigen();
    let roots = eigen.eigenvalues.map(|value| value.max(0.0).sqrt());
    let within = DMatrix::from_diagonal(&roots) * eigen.eigenvectors.transpose();
    let lengths = DVector::from_iterator(count, within.column_iter().map(|column| column.norm()));
    let alone = DMatrix::from_diagonal(&lengths.map(f64::recip));
    let (images, mut vectors) = (&within * &pulls, &within * &alone);
    let mut strengths: Vec<f64> = eigenvalues.to_vec();
    repeat(|| {
        let seen = vectors.tr_mul(&within);
        let fitted = &vectors
            * DMatrix::from_fn(count, count, |j, l| strengths[j] * seen[(j, l)].powi(k - 1));
        let misfit = (&images - fitted) * alone.map(|x| x.powi(k - 1));
        let moves = Coupling::new(vectors.clone(), order).solve(&misfit, f64::EPSILON.sqrt());
        let mut largest: f64 = 0.0;
        for ((mut v, strength), step) in
            vectors.column_iter_mut().zip(&mut strengths).zip(moves.column_iter())
        {
            let along = v.dot(&step);
            largest = largest.max(step.norm() / strength.abs());
            let moved = (&v * (1.0 - along / *strength) + step / *strength).normalize();
            v.copy_from(&moved);
            *strength += f64::from(k) * along;
        }
        Some(largest)
    })?;

    let least = f64::EPSILON.powf(0.25);
    let inverse = &eigen.eigenvectors
        * DMatrix::from_diagonal(&roots.map(|root| if root > least { root.recip() } else { 0.0 }));
    let weights = &alone + inverse * (vectors - within * &alone);
    weights.iter().all(|x| x.is_finite()).then_some(Unbiased { strengths, weights, noise })
}

/// Takes `step`s until the change that one reports is no more than rounding could explain.
fn repeat(mut step: impl FnMut() -> Option<f64>) -> Option<()> {
    for _ in 0..MOST_STEPS {
        if step()? < f64::EPSILON.sqrt() {
            return Some(());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::{Calibration, IntervalKind, NoiseMoments};

    #[test]
    fn orthogonal_spikes_are_calibrated_one_by_one() {
        for symmetric in [false, true] {
            let found = unbiased(
                (&[5.0, -4.0], &DMatrix::identity(2, 2)),
                (&[0.5; 2], symmetric.into()),
                4,
            )
            .unwrap();
            let noise = NoiseMoments::uniform(50.0, 0.01, symmetric);
            let alone = Calibration::new(IntervalKind::Calibrated, 4, -4.0, noise).unwrap();
            assert_relative_eq!(found.strengths[1], alone.strength().value, max_relative = 1e-6);
            assert_relative_eq!(found.weights[(1, 1)], alone.overlap.recip(), max_relative = 1e-6);
        }
    }
}
