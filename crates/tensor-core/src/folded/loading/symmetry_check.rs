//! A test of symmetry that sees every cell, in one pass.
//!
//! X is symmetric if and only if u ↦ X[u^(k-1)] is a gradient, and then it does no work around any
//! loop. Around a circle the work is a trigonometric polynomial of degree k, which k + 1 equally
//! spaced points integrate exactly.

use std::f64::consts::TAU;

use crate::{Data, Error, Missing, Spikes, Vectors, dot, norm};

/// The work of a symmetric tensor is a few roundings of a typical term. This allows for a rare sum.
const ROUNDINGS: f64 = 32.0;
/// The terms that are added in one go: a longer sum would round more than the tensor does.
const TERMS: usize = 256;

/// Whether `data` is the same under every ordering of its modes, but for rounding.
pub fn is_symmetric(data: &mut dyn Data) -> Result<bool, Error> {
    let rounding = ROUNDINGS * data.info().precision.epsilon();
    is_symmetric_within(data, rounding)
}

/// Whether the orderings of `data` differ by no more than about this `share` of its entries, in
/// root mean square.
pub fn is_symmetric_within(data: &mut dyn Data, share: f64) -> Result<bool, Error> {
    let shape = data.info().shape;
    let (n, points) = (shape.n(), shape.order() + 1);
    let (places, velocities) = (circle(n, points, 1.0, 0.0), circle(n, points, 0.0, 0.25));
    let mut images = Vectors::default();
    data.apply(&places, &mut images)?;
    let terms = velocities.as_flat().chunks(TERMS).zip(images.as_flat().chunks(TERMS));
    let work: f64 = terms.map(|(velocity, image)| dot(velocity, image)).sum();
    let least_size = work.abs() * (n as f64).sqrt() / share;
    if norm(images.as_flat()) >= least_size {
        return Ok(true);
    }
    // The images may be small by cancellation, which the squares of their terms are not.
    let probes = Spikes { strengths: vec![0.0; points], vectors: places };
    let squares: f64 = data.residual(&probes, Missing::None)?.variances.as_flat().iter().sum();
    Ok(squares.sqrt() >= least_size)
}

/// Points of a circle that bears no relation to any data, from a part of a `turn` on. Its centre is
/// multiplied by `centre`.
fn circle(n: usize, points: usize, centre: f64, turn: f64) -> Vectors {
    let scattered = |j: usize| ((j + 1) as f64).powi(2).sin() / (n as f64).sqrt();
    let entries = (0..points).flat_map(|point| {
        let (sin, cos) = (TAU * (point as f64 / points as f64 + turn)).sin_cos();
        (0..n).map(move |j| {
            centre * scattered(j) + cos * scattered(n + j) + sin * scattered(2 * n + j)
        })
    });
    Vectors::from_flat(n, entries.collect())
}
