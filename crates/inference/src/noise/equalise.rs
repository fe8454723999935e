//! Scales d for the coordinates, under which the noise has the same energy in every row.
//!
//! Scaling keeps the model, since β v^⊗k becomes β (d ∘ v)^⊗k, and a fit of the scaled tensor is one
//! by weighted least squares. The scales come from Sinkhorn's iteration on the squared residual.

use tensor_core::{Error, Residual, dot};

use super::{Leverage, NoiseModel};
use crate::chance::{MeanSquare, NEGLIGIBLE, margin, margin_among, median};

/// The scales that even out what a fit with this `leverage` leaves, or `None` if that is even as it
/// stands, or could be by chance. `measure` gives the residual under some
/// scales, and is called at most once more than `passes`.
pub(crate) fn equalise(
    (noise, leverage): (&NoiseModel, &Leverage),
    passes: usize,
    mut measure: impl FnMut(Option<&[f64]>) -> Result<Residual, Error>,
) -> Result<Option<Vec<f64>>, Error> {
    let mut rows = Rows::new(noise, leverage, measure(None)?);
    if rows.agree_within_chance() {
        return Ok(None);
    }
    let mut scales = vec![1.0; noise.occupied.len()];
    let before = rows.unevenness();
    for pass in 0..passes {
        let factors = rows.balancing_factors(&scales);
        if are_alike(noise, factors.iter().copied()) {
            break;
        }
        // A whole step is exact if the variances are products of one number for each index. A loud
        // block responds to all k indices at once, and needs a k-th of it.
        let step = if pass == 0 { 1.0 } else { (noise.order() as f64).recip() };
        scales.iter_mut().zip(factors).for_each(|(scale, factor)| *scale *= factor.powf(step));
        let usual = median(noise.over_occupied(scales.iter().copied()));
        tensor_core::scale(&mut scales, usual.recip());
        rows = Rows::new(noise, leverage, measure(Some(&scales))?);
    }
    // Not every pattern can be evened out: on a bipartite one, the scales only drift apart.
    Ok((rows.unevenness() < before / 2.0).then_some(scales))
}

/// The energy, with its credit, that these `scales` give each row of their `residual`.
pub(crate) fn level(
    (noise, leverage): (&NoiseModel, &Leverage),
    residual: &Residual,
    scales: &[f64],
) -> f64 {
    let factors = Rows::new(noise, leverage, residual.clone()).balancing_factors(scales);
    median(noise.over_occupied(factors.into_iter())).powi(-2)
}

/// The factor on the variances that an equalised `residual` shows. Scales that are fitted to rare large cells
/// add their own relative variance in each later mode, and hide twice as much by muting those cells.
pub(crate) fn cost_of_fitted_scales(noise: &NoiseModel, residual: &Residual) -> f64 {
    let beyond_normal = (relative_variance(noise, residual) - 3.0 / noise.columns()).max(0.0);
    let credit = margin().powi(2) * beyond_normal;
    1.0 + 3.0 * (noise.order() - 1) as f64 * beyond_normal / (1.0 + credit)
}

/// A bound on the relative variance of a typical row's energy.
fn relative_variance(noise: &NoiseModel, residual: &Residual) -> f64 {
    median(noise.typical_squares(residual).map(|(_, energy, square)| square / energy))
}

/// Whether these `factors` of the coordinates would change all variances alike, or nearly so.
pub(crate) fn are_alike(noise: &NoiseModel, factors: impl Iterator<Item = f64>) -> bool {
    let bounds = |(low, high): (f64, f64), x: f64| (low.min(x), high.max(x));
    let (low, high) = noise.over_occupied(factors).fold((f64::INFINITY, 0.0), bounds);
    high * high * (1.0 - NEGLIGIBLE) <= low * low * (1.0 + NEGLIGIBLE)
}

struct Rows<'a> {
    noise: &'a NoiseModel,
    /// The energy of the cells that have each index, as a mean over the modes.
    energies: Vec<f64>,
    residual: Residual,
}

impl<'a> Rows<'a> {
    fn new(noise: &'a NoiseModel, leverage: &Leverage, residual: Residual) -> Self {
        let k = noise.order() as f64;
        let modes = residual.squares.iter().zip(&residual.gram_diagonal);
        let mut energies: Vec<f64> =
            modes.map(|(first, later)| (first + (k - 1.0) * later) / k).collect();
        leverage.restore_energies(&mut energies);
        Self { noise, energies, residual }
    }

    /// The variance of the energies, over the square of their mean.
    fn unevenness(&self) -> f64 {
        let total: f64 = self.energies.iter().sum();
        self.noise.side as f64 * dot(&self.energies, &self.energies) / (total * total) - 1.0
    }

    fn agree_within_chance(&self) -> bool {
        let variance = relative_variance(self.noise, &self.residual);
        let (law, side) = (MeanSquare::new(variance), self.noise.side);
        let mean = self.energies.iter().sum::<f64>() / side as f64;
        let scores = || {
            self.noise.over_occupied(self.energies.iter()).map(|energy| law.score(energy / mean))
        };
        let scatter = scores().map(|z| z * z).sum::<f64>() / side as f64;
        let is_uneven = scores().any(|z| z.abs() > margin_among(side))
            || MeanSquare::new(2.0 / side as f64).score(scatter) > margin();
        variance == 0.0 || !is_uneven
    }

    /// The factor on each of the present `scales` that would even out its own row.
    fn balancing_factors(&self, scales: &[f64]) -> Vec<f64> {
        // A row may be quiet by chance, so each is credited with the z² events that chance could hide.
        let unscaled = |(i, energy): (usize, f64)| energy / scales[i].powi(2);
        let usual = median(
            self.noise.over_occupied(self.energies.iter().copied().enumerate()).map(unscaled),
        );
        let beyond_normal = |(i, energy, square): (usize, f64, f64)| {
            (i, (square - 3.0 * energy / self.noise.columns()).max(0.0))
        };
        let event =
            median(self.noise.typical_squares(&self.residual).map(beyond_normal).map(unscaled));
        let credit = margin().powi(2) * event + NEGLIGIBLE * usual;
        self.energies
            .iter()
            .zip(scales)
            .map(|(energy, d)| (energy + credit * d * d).sqrt().recip())
            .collect()
    }
}
