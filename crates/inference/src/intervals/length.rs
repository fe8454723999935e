//! The strength of a spike that was fitted under scales, or without some cells.
//!
//! What is fitted is then β over the k-th power of a length L, which depends on the direction. So the
//! error of v adds to that of β.

use itertools::izip;
use tensor_core::{add_scaled, dot, multiply};

use super::{Estimate, Estimated, Level, Shares};
use crate::Doubt;

impl Estimated {
    /// The estimate u/m of v.
    fn estimate(&self) -> Vec<f64> {
        self.vector.iter().map(|u| u / self.overlap).collect()
    }

    /// A spike β' v'^⊗k of a tensor with these `scales` d has v = v'/(d L) and β = β' L^k in the tensor as it
    /// stands. This gives the length L of v'/d, and the factors 1/(d L).
    pub(super) fn unscaling(&self, scales: &[f64]) -> (f64, Vec<f64>) {
        let squares = izip!(self.estimate(), &self.variances, scales);
        let length = squares.map(|(v, noise, d)| (v * v - noise) / (d * d)).sum::<f64>().sqrt();
        (length, scales.iter().map(|d| (d * length).recip()).collect())
    }

    /// Adds the error of a factor L^k on the strength, where ln L moves by Σ `slopes`_i v_i δv_i as the spike
    /// turns. It has these `shares`. The noise has this `symmetry`, and that in the entries of v this `skew`.
    pub(super) fn add_error_of_turning(
        &mut self,
        slopes: &[f64],
        shares: &Shares,
        order: usize,
        (symmetry, skew): (f64, f64),
    ) {
        if slopes.iter().all(|&slope| slope == 0.0) {
            return;
        }
        let (k, noise, v) = (order as f64, &self.variances, self.estimate());
        // ln L moves by <t, δv>, and by the chance in the noise that was subtracted from L².
        let t: Vec<f64> = slopes.iter().zip(&v).map(|(slope, v)| slope * v).collect();
        let sum =
            |term: &dyn Fn(usize) -> f64| (0..v.len()).map(|i| noise[i] * term(i)).sum::<f64>();
        // Only noise that is itself uneven turns the spike and changes its strength at once.
        let mut pull = shares.of_noise(noise);
        multiply(&mut pull, &v);
        let (along, crossed) = (dot(&pull, &v), dot(&pull, &t));
        let (chance, echo) = (sum(&|i| noise[i] * slopes[i].powi(2)), symmetry * (k - 1.0));
        let of_length = (sum(&|i| t[i] * t[i]) - chance).max(0.0)
            + chance / 2.0
            + echo * crossed.powi(2) / along.max(f64::MIN_POSITIVE)
            + self.drift_along(t.iter().copied().enumerate());
        let shared = (1.0 + echo) * crossed + dot(&self.tilt, &t)
            - (1.0 - symmetry) * (k - 2.0) / 2.0 * sum(&|i| noise[i] * slopes[i]);
        let Estimate { value, se } = self.strength;
        let of_scaled = (se / value).powi(2);
        let most_shared = (of_scaled * of_length).sqrt();
        let variance =
            of_scaled + k * k * of_length + 2.0 * k * shared.max(-most_shared).min(most_shared);
        // It is ln L that is normal, so an interval needs the error that holds half way to its far end.
        let z = Level::default().quantile();
        let half_way = (z / 2.0 * k * of_length.sqrt()).exp();
        // Where L rests on a few rows of skewed noise, its estimate and its error are low together. A
        // symmetric interval then needs to be so much longer (Hall).
        let third = skew * sum(&|i| t[i].abs().powi(3).copysign(slopes[i]) * noise[i].sqrt());
        let skewness = third * (k * k / variance.max(f64::MIN_POSITIVE.sqrt())).powf(1.5);
        let lopsided =
            1.0 + skewness.powi(2).min(skew * skew) * (z.powi(4) + 2.0 * z * z - 3.0) / 18.0;
        self.strength.se = value.abs() * variance.sqrt() * half_way * lopsided;
    }

    /// Multiplies β by `growth`, and v by the `factors` of its [`unscaling`](Self::unscaling).
    pub(super) fn unscale(&mut self, growth: f64, factors: &[f64]) -> Result<(), Doubt> {
        self.rescale(growth, 1.0);
        let (mut estimate, before) = (self.estimate(), self.overlap);
        multiply(&mut estimate, factors);
        for mut column in self.drift.column_iter_mut() {
            multiply(column.as_mut_slice(), factors);
            let along = dot(column.as_slice(), &estimate);
            add_scaled(column.as_mut_slice(), -along, &estimate);
        }
        self.unseen.iter_mut().zip(factors).for_each(|(unseen, factor)| *unseen *= factor * factor);
        self.aim(estimate);
        self.set_variances(
            self.variances.iter().zip(factors).map(|(variance, f)| variance * f * f).collect(),
        );
        // Once the noise is most of the length, what is left of that is no longer normal.
        if 2.0 * self.overlap.powi(2) > before.powi(2) {
            Ok(())
        } else {
            Err(Doubt::LoudCoordinates)
        }
    }
}
