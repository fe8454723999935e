//! The spikes of a matrix, which are told apart only by their strengths and by being orthogonal.

use std::f64::consts::FRAC_1_SQRT_2;

use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};
use power_iter::{columns, diagonalize};
use tensor_core::{Spikes, Vectors, scale};

use super::{
    Estimated, Level,
    limits::{Outcome, revise},
};
use crate::{Doubt, chance::margin};

/// The spikes of a matrix as it stands, as mixtures of its limits under some scales. Each has a column.
pub(crate) struct Axes {
    /// The weight of each limit.
    pub(crate) weights: DMatrix<f64>,
    /// The variance of the noise in each entry, over what it would be if that of the limits were independent.
    pub(crate) loudness: DMatrix<f64>,
}

/// Spikes that are orthogonal under some `scales` are not so without them. This mixes them into
/// those that are, with the same sum, and in the order of the `axes` that they are near.
pub(super) fn orthogonalise(outcomes: &mut [Outcome], axes: &Axes, scales: &[f64]) {
    let (terms, old): (Vec<usize>, Vec<Estimated>) = outcomes
        .iter()
        .cloned()
        .enumerate()
        .filter_map(|(term, spike)| Some((term, spike.ok()?)))
        .unzip();
    let (n, count) = (scales.len(), old.len());
    if count < 2 {
        return;
    }
    let scaled = DMatrix::from_fn(n, count, |i, l| old[l].vector[i] / old[l].overlap);
    let plain = DMatrix::from_fn(n, count, |i, l| scaled[(i, l)] / scales[i]);
    let (near, loudness) = (
        axes.weights.select_rows(&terms).select_columns(&terms),
        axes.loudness.select_columns(&terms),
    );
    let variances = DMatrix::from_fn(n, count, |i, l| old[l].variances[i]);
    let noise = (&variances * near.map(|weight| weight * weight)).component_mul(&loudness);
    let noise =
        DMatrix::from_diagonal(&noise.tr_mul(&DVector::from_fn(n, |i, _| scales[i].powi(-2))));
    let products =
        near.clone().try_inverse().map(|back| plain.tr_mul(&plain) - back.tr_mul(&noise) * back);
    let Some(factor) =
        products.and_then(DMatrix::cholesky).map(|cholesky| cholesky.l().transpose())
    else {
        return revise(outcomes, |_, _| Err(Doubt::LoudCoordinates));
    };
    // The same spikes without their noise, in as many dimensions as there are of them. The axes come first,
    // with no strength, and fix the order.
    let mut small = Spikes::none(count);
    (&factor * near).column_iter().for_each(|axis| small.push(0.0, axis.normalize().as_slice()));
    for (column, spike) in factor.column_iter().zip(&old) {
        small.push(spike.strength.value * column.norm_squared(), column.normalize().as_slice());
    }
    let small = diagonalize(&small);
    let weights = factor
        .solve_upper_triangular(&columns(&small.vectors))
        .expect("Cholesky's factor is regular");

    let errors =
        DVector::from_fn(count, |l, _| (old[l].strength.se / old[l].strength.value).powi(2));
    for (term, weights, loudness, strength) in
        izip!(terms, weights.column_iter(), loudness.column_iter(), small.strengths)
    {
        let Ok(spike) = &mut outcomes[term] else { continue };
        let unit = weights.normalize();
        let shares = unit.map(|weight| weight * weight);
        spike.aim((&scaled * unit).data.into());
        let apart = &variances * &shares;
        spike.set_variances(apart.as_slice().to_vec());
        let along = spike.variance_along(&spike.vector).max(f64::MIN_POSITIVE);
        spike.set_variances(apart.component_mul(&loudness).data.into());
        let error = errors.dot(&shares) * spike.variance_along(&spike.vector) / along;
        spike.strength.value = strength * weights.norm_squared();
        spike.strength.se = spike.strength.value.abs() * error.sqrt();
    }
}

/// The relative variance of a spike's strength, from the noise within the spikes' span.
pub(super) fn own_variance(outcome: &Outcome) -> f64 {
    outcome.as_ref().map_or(0.0, |spike| (spike.strength.se / spike.strength.value).powi(2))
}

/// The variance of the noise that turns two spikes into each other, over that of the noise under either.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Between {
    /// For the spikes as they were found.
    pub(crate) here: f64,
    /// For any pair in their plane, at the most.
    pub(crate) most: f64,
}

impl Between {
    pub(crate) const EVEN: Self = Self { here: 1.0, most: 1.0 };
}

/// Noise z between two spikes turns them into each other by the angle θ with sin 2θ = 2z / gap, for
/// the gap between their eigenvalues, and pushes those apart by z² / gap.
pub(super) fn couple(outcomes: &mut [Outcome], own_variances: &[f64], between: Between) {
    let all = outcomes.iter().cloned().zip(own_variances).enumerate();
    let all = all.filter_map(|(term, (spike, own))| Some((term, spike.ok()?, own))).collect_vec();
    // The angle is not normal. Its standard error is the one that makes the usual interval exact.
    let quantile = Level::default().quantile();
    revise(outcomes, |term, spike| {
        let beta = spike.strength.value;
        let (mut drift, mut shortening, mut push) = (Vectors::new(spike.vector.len()), 0.0, 0.0);
        let (mut is_exact_tie, mut others) = (false, vec![(beta, 0.0)]);
        for (_, other, own) in all.iter().filter(|(other, ..)| *other != term) {
            let gamma = other.strength.value;
            let both = beta * beta * spike.variance_along(&other.vector)
                + gamma * gamma * other.variance_along(&spike.vector);
            // The noise within their span is in both, but turns them only once.
            let within = (beta * gamma).abs() * (own_variances[term] * **own).sqrt() / 2.0;
            let (here, most) =
                (between.here * (both - within).max(both / 2.0), between.most * within);
            // The nearer they are to a tie, the further the true pair may lie from this one.
            let gap = beta - gamma;
            let noise = here
                + (most - here).max(0.0) * (4.0 * margin().powi(2) * most / gap.powi(2)).min(1.0);
            let rounding = (beta * spike.numerical).abs() + (gamma * other.numerical).abs();
            let reach = 2.0 * quantile * noise.sqrt().hypot(rounding);
            // A uniform angle has a sine of this root mean square.
            let angle = if reach < gap.abs() {
                (reach / gap.abs()).asin() / (2.0 * quantile)
            } else {
                FRAC_1_SQRT_2
            };
            is_exact_tie |= gap.abs() <= 2.0 * quantile * rounding;
            // This is the push of a z at the interval's end. In a tie it is z itself.
            push += (quantile.powi(2) * noise / gap.abs()).min(noise.sqrt()).copysign(gap);
            others.push((gamma, noise.sqrt().hypot(rounding)));
            shortening += angle * angle / 2.0;
            let mut turn = other.vector.clone();
            scale(&mut turn, angle);
            drift.push(&turn);
        }
        // With one tie, either spike is still nearer to its own estimate. With two it need not be.
        let luck = apart_from_ties(beta, others, Level::default()).ok_or(Doubt::Tied)?;
        // Each turn also shortens the spike's own part by θ²/2; under an exact tie it may be reversed.
        let mut own = spike.vector.clone();
        scale(&mut own, if is_exact_tie { 2.0 / quantile } else { quantile * shortening });
        drift.push(&own);
        spike.drift = luck * columns(&drift);
        spike.strength.se = luck * spike.strength.se.hypot(push);
        Ok(())
    });
}

/// The factor on the standard error of the eigenvalue `own` among all `eigenvalues`, each given with the
/// noise between them; or `None` if it and two or more others could be equal.
///
/// One that only just stands apart from such a tie may do so by luck, so its interval reaches further.
fn apart_from_ties(own: f64, mut eigenvalues: Vec<(f64, f64)>, level: Level) -> Option<f64> {
    eigenvalues.sort_by(|a, b| a.0.total_cmp(&b.0));
    // In standard errors of a gap. Noise pushes equal eigenvalues apart, so that those of several may be
    // wider than that of a pair.
    let gap = |a: &(f64, f64), b: &(f64, f64)| (b.0 - a.0) / (2.0 * a.1.max(b.1));
    let cut = (margin() + level.quantile()) / 2.0;
    let chains = eigenvalues.chunk_by(|a, b| a.0 == b.0 || gap(a, b) <= cut).collect_vec();
    let has_own = |chain: &[(f64, f64)]| chain.iter().any(|(value, _)| *value == own);
    if chains.iter().any(|chain| chain.len() > 2 && has_own(chain)) {
        return None;
    }
    let neighbours = chains.iter().tuple_windows();
    let factors = neighbours
        .filter(|(low, high)| low.len() + high.len() > 2 && (has_own(low) || has_own(high)))
        .map(|(low, high)| gap(&low[low.len() - 1], &high[0]))
        .map(|gap| level.widening_by_cut(gap - cut, gap));
    Some(factors.fold(1.0, f64::max))
}
