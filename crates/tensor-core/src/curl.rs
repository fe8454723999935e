//! A test of symmetry that sees every cell, in one pass.
//!
//! X is symmetric if and only if u ↦ X[u^(k-1)] is a gradient, and then it does no work around any
//! loop. Around a circle the work is a trigonometric polynomial of degree k, which k + 1 equally
//! spaced points integrate exactly.

use std::f64::consts::TAU;

use crate::{Error, Operator, Tensor, Vectors, dot, norm};

/// The work of a symmetric tensor is a few roundings of a typical term. This allows for a rare sum.
const ROUNDINGS: f64 = 32.0;

impl Tensor<'_> {
    /// Whether it is the same under every ordering of its modes, but for rounding.
    pub(crate) fn is_symmetric(&mut self) -> Result<bool, Error> {
        let (n, points) = (self.shape().n(), self.shape().order() + 1);
        // Any circle will do that bears no relation to the data.
        let scattered = |j: usize, axis: usize| (((3 * j + axis + 1) as f64).powi(2)).sin();
        let circle = |centre: f64, turn: f64| {
            let entries = (0..points).flat_map(|point| {
                let (sin, cos) = (TAU * (point as f64 / points as f64 + turn)).sin_cos();
                (0..n).map(move |j| {
                    centre * scattered(j, 0) + cos * scattered(j, 1) + sin * scattered(j, 2)
                })
            });
            Vectors::from_flat(n, entries.map(|x| x / (n as f64).sqrt()).collect())
        };
        let (places, velocities, mut images) =
            (circle(1.0, 0.0), circle(0.0, 0.25), Vectors::default());
        self.apply(&places, &mut images)?;
        let work = dot(velocities.as_flat(), images.as_flat());
        let typical = norm(images.as_flat()) / (n as f64).sqrt();
        Ok(work.abs() <= ROUNDINGS * self.precision().epsilon() * typical)
    }
}
