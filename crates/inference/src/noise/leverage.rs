//! How much of the noise in a cell the fit absorbs.
//!
//! The coordinate u_i of a spike is fitted to row i, where column m has the leverage c_m w_m(u)²:
//! nearly 0 if the spike rests on many cells, and 1 if it rests on that one. Under symmetric noise
//! the coordinates of the cell's other indices are fitted to it as well.

use itertools::izip;
use tensor_core::{Spikes, tuple_sums};

use super::NoiseModel;
use crate::chance::median;

/// The leverage of some spikes, averaged over the cells that bear on an estimate.
pub(crate) struct Leverage<'a> {
    noise: &'a NoiseModel,
    spikes: &'a Spikes,
    /// The share of each spike that lies in observed cells. The others carry none of its leverage.
    observed: Vec<f64>,
}

impl<'a> Leverage<'a> {
    pub(crate) fn new(noise: &'a NoiseModel, spikes: &'a Spikes) -> Self {
        let share = |u| noise.model.missing.observed_share(u, noise.order());
        Self { noise, spikes, observed: spikes.vectors.iter().map(share).collect() }
    }

    /// For each row, the mean leverage of its columns m, weighted by c_m^`power` w_m(`weights`).
    fn by_row(&self, weights: &[f64], power: i32) -> Vec<f64> {
        let (degree, missing) = (self.noise.order() - 1, self.noise.model.missing);
        let whole = tuple_sums(weights.iter().copied(), degree, power, missing);
        let (mut own, mut other) = (0.0, vec![0.0; weights.len()]);
        for (u, observed) in self.spikes.vectors.iter().zip(&self.observed) {
            let products = weights.iter().zip(u).map(|(weight, u)| weight * u * u);
            let sums = tuple_sums(products, degree, power + 1, missing);
            own += sums[degree] / whole[degree] / observed;
            let factor = degree as f64 * sums[degree - 1] / whole[degree - 1] / observed;
            other.iter_mut().zip(u).for_each(|(other, u)| *other += factor * u * u);
        }
        // `min` also makes 1 of the 0/0 of a spike that lies wholly in missing cells.
        let (left, others) = (|h: f64| 1.0 - h.min(1.0), self.noise.coherence() - 1.0);
        let power =
            |x: f64| if others.fract() == 0.0 { x.powi(others as i32) } else { x.powf(others) };
        other.into_iter().map(|other| 1.0 - left(own) * power(left(other))).collect()
    }

    /// For each row, the mean leverage of the cells under the spike `u`.
    pub(crate) fn under(&self, u: &[f64]) -> Vec<f64> {
        self.by_row(&u.iter().map(|u| u * u).collect::<Vec<_>>(), 1)
    }

    /// Restores to sums of squares over each row what the fit took from them, where column m had the
    /// weight w_m(`weights`). A row that the fit has emptied says nothing, and gets the `usual` sum.
    pub(crate) fn restore(&self, sums: &mut [f64], weights: &[f64], usual: f64) {
        for ((sum, h), &is) in
            sums.iter_mut().zip(self.by_row(weights, 1)).zip(&self.noise.occupied)
        {
            // The mean of the sum is 1 - h times the truth, so that of this is the truth.
            *sum = if is { (1.0 + h) * *sum + h * h * usual } else { 0.0 };
        }
    }

    /// The same for the `energies` of the rows, in which all columns count alike.
    pub(crate) fn restore_energies(&self, energies: &mut [f64]) {
        let usual = median(self.noise.over_occupied(energies.iter().copied()));
        let evenly: Vec<f64> =
            self.noise.occupied.iter().map(|&is| f64::from(is) / self.noise.side as f64).collect();
        self.restore(energies, &evenly, usual);
    }

    /// What a `term` adds to the variances D_i under `probe` when it is left in, as far as the fit could
    /// have made it out of noise. A cell gives the fit the share h of its noise, so each entry counts h
    /// times. The `others` count only as far as that h exceeds the mean of all cells.
    pub(crate) fn left_in(
        &self,
        term: (f64, &[f64]),
        others: &[(f64, &[f64])],
        probe: &[f64],
    ) -> Vec<f64> {
        let weights: Vec<f64> = term.1.iter().zip(probe).map(|(u, a)| (u * a).powi(2)).collect();
        let leverages = self.by_row(&weights, 2);
        let mut left_in: Vec<f64> = (variances_of_term(self.noise, term, probe).zip(&leverages))
            .map(|(own, h)| h * h * own)
            .collect();
        let restoring = self.noise.restoring(self.spikes.count());
        for &other in others {
            for (sum, other, h) in
                izip!(&mut left_in, variances_of_term(self.noise, other, probe), &leverages)
            {
                *sum += (1.0 - (1.0 - h) * restoring).max(0.0).powi(2) * other;
            }
        }
        left_in
    }
}

/// The variances D_i under `probe` that the cells of a term would give, were they noise.
pub(crate) fn variances_of_term<'u>(
    noise: &NoiseModel,
    (strength, u): (f64, &'u [f64]),
    probe: &[f64],
) -> impl Iterator<Item = f64> + use<'u> {
    let (degree, weights) = (noise.order() - 1, u.iter().zip(probe).map(|(u, a)| (u * a).powi(2)));
    let row = strength.powi(2) * tuple_sums(weights, degree, 2, noise.model.missing)[degree];
    u.iter().map(move |u| row * u * u)
}

/// Draws the measured `variances` of the spike `u` towards the `energies` of their rows, as far as chance
/// explains the difference. A spike that rests on few cells of each row would otherwise get too many
/// narrow intervals.
pub(crate) fn steady(noise: &NoiseModel, u: &[f64], energies: &[f64], variances: &mut [f64]) {
    let ratio = variances.iter().sum::<f64>() / energies.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let expected = || energies.iter().map(|energy| ratio * energy);
    let scatter: f64 = variances
        .iter()
        .zip(expected())
        .map(|(variance, expected)| (variance - expected).powi(2))
        .sum();
    let by_chance = 2.0 / effective_columns(noise, u)
        * expected().map(|expected| expected * expected).sum::<f64>();
    let weight = (by_chance / scatter).min(1.0);
    variances
        .iter_mut()
        .zip(expected())
        .for_each(|(variance, expected)| *variance += weight * (expected - *variance));
}

/// The number of equal entries that would give a sum over a row the error that it has under `u`.
pub(crate) fn effective_columns(noise: &NoiseModel, u: &[f64]) -> f64 {
    let (degree, missing) = (noise.order() - 1, noise.model.missing);
    let sum =
        |power| tuple_sums(u.iter().map(|u| (u * u).powi(power)), degree, power, missing)[degree];
    sum(1).powi(2) / sum(2)
}
