//! Runs the whole fit on the tensor of a trial, and judges it against the truth.

use inference::{Component, Options, Quantity, Start, Stopped, fit};
use itertools::iproduct;
use power_iter::Stop;
use tensor_core::{Data, Error, dot, find_largest};

use super::{Fitted, Found, RECOVERY, Scores, Trial, recorder::Truth};
use crate::design::batch::Batch;

/// The trial in which `data` is fitted from `start`. `seed` fixes the fit's own random numbers.
pub(super) fn run(
    batch: &Batch,
    data: &mut dyn Data,
    (start, seed): (Start, u64),
    truth: &Truth,
) -> Result<Trial, Error> {
    let (design, budget) = (batch.design, batch.cell.max_iter);
    let usual = Options::default().until(design.precision).max_iterations();
    let options = Options::default().with(|options| {
        (options.start, options.starts, options.seed) = (start, batch.cell.variant.starts, seed);
        options.max_iterations = (budget != usual).then_some(budget);
        options.tolerance = design.tol;
    })?;
    let found = fit(data, options)?;
    let components = &found.components;
    let overlaps: Vec<Vec<f64>> =
        components.iter().map(|component| truth.overlaps(&component.vector).collect()).collect();
    let partners = pair_off(&overlaps, &batch.strengths);
    let judge = |(spike, partner): (usize, &Option<usize>)| {
        partner.map(|index| Claim::new(batch, truth, &components[index], spike).judge(batch))
    };
    let overlap = |(spike, partner): (usize, &Option<usize>)| match *partner {
        Some(index) => overlaps[index][spike],
        None => find_largest(overlaps.iter().map(|row| row[spike])).map_or(0.0, |(_, x)| x),
    };
    let mut trial = Trial {
        iterations: found.runs.iter().map(|run| run.iterations).sum(),
        stop: if found.stopped == Stopped::Unconverged { Stop::MaxIter } else { Stop::Converged },
        overlaps: partners.iter().enumerate().map(overlap).collect(),
        fit: Some(Fitted {
            rank: components.len(),
            true_rank: batch.strengths.iter().filter(|&&beta| beta != 0.0).count(),
            spikes: partners.iter().enumerate().map(judge).collect(),
        }),
        ..Trial::blank()
    };
    // The strongest component that recovered a spike speaks for the trial.
    let pairs = partners.iter().enumerate().filter_map(|(spike, index)| Some(((*index)?, spike)));
    if let Some((index, spike)) = pairs.min() {
        let component = &components[index];
        let Claim { strength, functional, .. } = Claim::new(batch, truth, component, spike);
        let score = |(quantity, truth): (Quantity, f64)| {
            Some(quantity.estimate().map_or(f64::INFINITY, |estimate| estimate.z_score(truth)))
        };
        (trial.spike, trial.eigenvalue) = (spike, component.eigenvalue);
        (trial.functional, trial.functional_true) =
            (dot(truth.functional, &component.vector), functional.1);
        trial.calibrated = Scores { beta: score(strength), functional: score(functional) };
    }
    Ok(trial)
}

/// For each spike, the component that recovered it. The closest pairs come first, no component
/// recovers two spikes, and one of strength 0 is not there to be recovered.
fn pair_off(overlaps: &[Vec<f64>], strengths: &[f64]) -> Vec<Option<usize>> {
    let closeness = |&(index, spike): &(usize, usize)| overlaps[index][spike].abs();
    let mut pairs: Vec<_> = iproduct!(0..overlaps.len(), 0..strengths.len())
        .filter(|pair| closeness(pair) >= RECOVERY && strengths[pair.1] != 0.0)
        .collect();
    pairs.sort_by(|a, b| closeness(b).total_cmp(&closeness(a)));
    let mut partners = vec![None; strengths.len()];
    for (index, spike) in pairs {
        if partners[spike].is_none() && !partners.contains(&Some(index)) {
            partners[spike] = Some(index);
        }
    }
    partners
}

/// What a component says of a spike, each estimate with its truth.
struct Claim<'a> {
    component: &'a Component,
    strength: (Quantity, f64),
    functional: (Quantity, f64),
}

impl<'a> Claim<'a> {
    fn new(batch: &Batch, truth: &Truth, component: &'a Component, spike: usize) -> Self {
        let v = &truth.spikes[spike];
        let sign = dot(v, &component.vector).signum();
        let beta = batch.strengths[spike] * sign.powi(batch.design.k as i32);
        Self {
            component,
            strength: (component.strength, beta),
            functional: (component.functional(truth.functional), sign * dot(truth.functional, v)),
        }
    }

    fn judge(self, batch: &Batch) -> Found {
        let (level, contrast) = (batch.design.level, batch.design.contrast);
        let covers = |(quantity, truth): (Quantity, f64)| {
            quantity.interval(level).map(|interval| interval.covers(truth))
        };
        let p_value = contrast.map(|[i, j]| self.component.contrast(i, j).p_value());
        Found {
            covers: covers(self.strength).zip(covers(self.functional)).map(Into::into),
            rejected: p_value.is_some_and(|p| p < 1.0 - level.coverage()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_component_recovers_one_spike_at_most() {
        let merged = [vec![0.9, -0.95, 0.0], vec![0.4, 0.1, 0.99]];
        assert_eq!(pair_off(&merged, &[5.0, 5.0, 0.0]), [None, Some(0), None]);
        let both = [vec![0.8, 0.99], vec![0.7, 0.9]];
        assert_eq!(pair_off(&both, &[5.0, 5.0]), [Some(1), Some(0)]);
    }
}
