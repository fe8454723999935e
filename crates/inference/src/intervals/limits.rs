//! From the limits of a search to estimates of the spikes in the tensor as it stands.

use power_iter::columns;
use tensor_core::{Spikes, Vectors};

use super::{
    Axes, Between, Calibration, Estimated, IntervalKind, NoiseMoments, Shares, in_matrix, in_tensor,
};
use crate::Doubt;

/// Some limits of a joint refinement, and the noise that each of them saw.
pub(crate) struct Limits<'a> {
    pub(crate) spikes: &'a Spikes,
    pub(crate) order: usize,
    pub(crate) kind: IntervalKind,
    pub(crate) shares: Vec<Shares>,
    /// The variances D_i of each, which turn it.
    pub(crate) variances: Vec<Vec<f64>>,
    /// The variance d of the noise along each, which moves its strength.
    pub(crate) along: Vec<f64>,
    pub(crate) widenings: Vec<Widening>,
    /// For each, the skewness of the entries of its noise, where that is equalised.
    pub(crate) skews: Vec<f64>,
    pub(crate) between: Between,
    pub(crate) axes: Option<Axes>,
    /// How a term that is not fitted has moved each, if there is one: by β δv + δβ v / k.
    pub(crate) biases: Vectors,
    /// For each, what one loud cell adds to a D_i.
    pub(crate) grains: Vec<f64>,
    /// See [`NoiseMoments::symmetry`].
    pub(crate) symmetry: f64,
    /// How far each may be from the exact limit, through rounding and the tolerance.
    pub(crate) numerical: Vec<f64>,
    /// The scales of the coordinates, if the noise was equalised.
    pub(crate) scales: Option<&'a [f64]>,
    /// The energy that the noise then has in each row.
    pub(crate) energies: &'a [f64],
}

/// Factors on the variances of a spike's estimates, for noise that the D_i may lack. They change no estimate.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Widening {
    pub(crate) of_direction: f64,
    pub(crate) of_strength: f64,
}

/// The estimate of a spike, or why there is none.
pub(crate) type Outcome = Result<Estimated, Doubt>;

impl Limits<'_> {
    /// An outcome for each limit.
    pub(crate) fn estimate(&self) -> Vec<Outcome> {
        let alone = |term: usize| {
            let (u, variances) = (&self.spikes.vectors[term], &self.variances[term]);
            let noise = NoiseMoments {
                along: self.along[term],
                ..NoiseMoments::of(variances, u, self.symmetry)
            };
            let limit = Calibration::new(self.kind, self.order, self.spikes.strengths[term], noise);
            Ok(Estimated::alone(
                limit.ok_or(Doubt::TooWeak)?,
                u,
                (variances, self.grains[term]),
                self.numerical[term],
            ))
        };
        let mut outcomes: Vec<Outcome> = (0..self.spikes.count()).map(alone).collect();
        if self.order > 2 && outcomes.len() > 1 {
            in_tensor::couple(self, &columns(&self.spikes.vectors), &mut outcomes);
        } else if let (Some(axes), Some(scales)) = (&self.axes, self.scales) {
            in_matrix::orthogonalise(&mut outcomes, axes, scales);
        }
        if self.scales.is_some() {
            revise(&mut outcomes, |term, spike| {
                let total: f64 = self.variances[term].iter().sum();
                let echo = self.symmetry * (self.order - 1) as f64 * total
                    / self.spikes.strengths[term].powi(2);
                spike.even_out_echo(echo, self.energies);
                Ok(())
            });
        }
        let own_variances: Vec<f64> = (outcomes.iter().zip(&self.widenings))
            .map(|(outcome, widening)| widening.of_direction * in_matrix::own_variance(outcome))
            .collect();
        revise(&mut outcomes, |term, spike| {
            if let Some(bias) = self.biases.iter().nth(term) {
                spike.allow_for(bias, self.order);
            }
            let (shares, noise) = (&self.shares[term], (self.symmetry, self.skews[term]));
            let mut slopes: Vec<f64> = shares.slopes().collect();
            let unscaling = self.scales.map(|scales| spike.unscaling(scales));
            if let Some((_, factors)) = &unscaling {
                slopes.iter_mut().zip(factors).for_each(|(slope, f)| *slope += f * f - 1.0);
            }
            spike.add_error_of_turning(&slopes, shares, self.order, noise);
            if let Some((length, factors)) = unscaling {
                spike.unscale(length.powi(self.order as i32), &factors)?;
            }
            spike.widen(self.widenings[term]);
            Ok(())
        });
        if self.order == 2 {
            in_matrix::couple(&mut outcomes, &own_variances, self.between);
        }
        revise(&mut outcomes, |_, spike| {
            spike.strength.se = spike.strength.se.hypot(spike.numerical * spike.strength.value);
            if spike.strength.se.is_finite() { Ok(()) } else { Err(Doubt::TooWeak) }
        });
        outcomes
    }
}

/// Applies a `change` to each estimate with its number. A doubt takes the estimate's place.
pub(super) fn revise(
    outcomes: &mut [Outcome],
    mut change: impl FnMut(usize, &mut Estimated) -> Result<(), Doubt>,
) {
    for (term, outcome) in outcomes.iter_mut().enumerate() {
        if let Ok(spike) = outcome
            && let Err(doubt) = change(term, spike)
        {
            *outcome = Err(doubt);
        }
    }
}
