//! Sums over trials. They are whole numbers, so the order in which they are added changes no bit.

use inference::{Interval, Level};
use power_iter::Stop;
use serde::{Deserialize, Serialize};

use crate::{Design, Engine, Fitted, Trial};

/// Overlaps are summed in units of 2⁻⁶², which is finer than their rounding near 1.
const FIXED_ONE: f64 = (1u64 << 62) as f64;

/// How often something happened.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    /// The times that it did.
    pub hits: u64,
    /// The times that it could have.
    pub trials: u64,
}

impl Rate {
    /// The share of hits, unless there were no trials.
    pub fn share(self) -> Option<f64> {
        (self.trials > 0).then(|| self.hits as f64 / self.trials as f64)
    }

    /// Wilson's interval, which holds near 0 and 1 too. It is NaN if there were no trials.
    pub fn interval(self, level: Level) -> Interval {
        let (trials, z) = (self.trials as f64, level.quantile());
        let estimate = self.hits as f64 / trials;
        let se = (estimate * (1.0 - estimate) / trials).sqrt();
        let added = z * z / trials;
        // The product of the ends is p² / (1 + added), which gives 0 exactly where p is 0.
        let low = |p: f64| p * p / (p + added / 2.0 + (z * se).hypot(added / 2.0));
        Interval { estimate, se, low: low(estimate), high: 1.0 - low(1.0 - estimate) }
    }

    fn once(hit: bool) -> Self {
        Self { hits: hit.into(), trials: 1 }
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.hits += other.hits;
        self.trials += other.trials;
    }
}

/// How often each interval covered the truth.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    /// The calibrated interval for β.
    pub beta: Rate,
    /// The calibrated interval for <a,v>.
    pub functional: Rate,
    /// The paper's interval for β.
    pub beta_paper: Rate,
    /// The paper's interval for <a,v>.
    pub functional_paper: Rate,
}

impl Coverage {
    /// The trials behind them. One rests on fewer only where its standard error is lost in rounding.
    pub fn intervals(self) -> u64 {
        self.beta.trials.max(self.functional.trials)
    }

    fn of(trial: &Trial, level: Level) -> Self {
        let rate = |score: Option<f64>| {
            score.map_or(Rate::default(), |score| Rate::once(score.abs() <= level.quantile()))
        };
        Self {
            beta: rate(trial.calibrated.beta),
            functional: rate(trial.calibrated.functional),
            beta_paper: rate(trial.paper.beta),
            functional_paper: rate(trial.paper.functional),
        }
    }

    fn add(&mut self, other: Self) {
        self.beta.add(other.beta);
        self.functional.add(other.functional);
        self.beta_paper.add(other.beta_paper);
        self.functional_paper.add(other.functional_paper);
    }
}

/// The trials of a cell. Checkpoints hold it by the names of its fields, and lack any that is new.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tally {
    pub trials: u64,
    pub converged: u64,
    pub iterations: u64,
    pub spikes: Vec<SpikeTally>,
    pub fits: FitTally,
    /// What ran them.
    pub engine: Option<Engine>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FitTally {
    /// The sum of the ranks found.
    pub ranks: u64,
    /// The fits with as many components as there are spikes.
    pub rank_right: u64,
    /// Those with a component that recovered no spike.
    pub with_false_spikes: u64,
    /// The spikes that they recovered beyond their first.
    further: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SpikeTally {
    pub recovered: u64,
    /// Of <u,v>, of its magnitude and of its square.
    sums: [i128; 3],
    pub coverage: Coverage,
    /// The trials that would count towards that, had they given an interval.
    pub without_interval: u64,
    pub rejected: u64,
}

impl SpikeTally {
    /// The means of <u,v>, of its magnitude and of its square.
    pub(crate) fn means(&self, trials: u64) -> [f64; 3] {
        self.sums.map(|sum| sum as f64 / FIXED_ONE / trials as f64)
    }
}

impl Tally {
    pub(crate) fn count(&mut self, trial: &Trial, design: &Design) {
        self.trials += 1;
        self.converged += u64::from(trial.stop == Stop::Converged);
        self.iterations += trial.iterations as u64;
        self.spikes.resize_with(trial.overlaps.len(), SpikeTally::default);
        for (spike, &overlap) in self.spikes.iter_mut().zip(&trial.overlaps) {
            let terms = [overlap, overlap.abs(), overlap * overlap];
            for (sum, term) in spike.sums.iter_mut().zip(terms) {
                *sum += i128::from((term * FIXED_ONE) as i64);
            }
        }
        if let Some(fit) = &trial.fit {
            return self.count_fit(fit);
        }
        let nearest = &mut self.spikes[trial.spike];
        nearest.recovered += u64::from(trial.recovered());
        if !trial.is_judged() {
            return;
        }
        if trial.calibrated.beta.is_some_and(f64::is_infinite) && !design.first_rules {
            nearest.without_interval += 1;
        } else {
            nearest.coverage.add(Coverage::of(trial, design.level));
        }
    }

    fn count_fit(&mut self, fit: &Fitted) {
        self.fits.ranks += fit.rank as u64;
        self.fits.rank_right += u64::from(fit.rank == fit.true_rank);
        self.fits.with_false_spikes += u64::from(fit.false_spikes() > 0);
        self.fits.further += fit.recovered().saturating_sub(1) as u64;
        for (spike, found) in self.spikes.iter_mut().zip(&fit.spikes) {
            let Some(found) = found else { continue };
            spike.recovered += 1;
            spike.rejected += u64::from(found.rejected);
            match found.covers.map(|covers| covers.map(Rate::once)) {
                Some([beta, functional]) => {
                    spike.coverage.add(Coverage { beta, functional, ..Coverage::default() });
                }
                None => spike.without_interval += 1,
            }
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.trials += other.trials;
        self.converged += other.converged;
        self.iterations += other.iterations;
        self.spikes.resize_with(other.spikes.len().max(self.spikes.len()), SpikeTally::default);
        for (spike, other) in self.spikes.iter_mut().zip(&other.spikes) {
            spike.recovered += other.recovered;
            spike.sums.iter_mut().zip(other.sums).for_each(|(sum, other)| *sum += other);
            spike.coverage.add(other.coverage);
            spike.without_interval += other.without_interval;
            spike.rejected += other.rejected;
        }
        self.fits.ranks += other.fits.ranks;
        self.fits.rank_right += other.fits.rank_right;
        self.fits.with_false_spikes += other.fits.with_false_spikes;
        self.fits.further += other.fits.further;
        self.engine = other.engine;
    }

    /// The recoveries of all spikes.
    pub(crate) fn recoveries(&self) -> u64 {
        self.spikes.iter().map(|spike| spike.recovered).sum()
    }

    /// How often any spike was recovered.
    pub(crate) fn recovery(&self) -> Rate {
        Rate { hits: self.recoveries() - self.fits.further, trials: self.trials }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    /// The ends are the roots of (p̂ - p)² = z² p (1 - p) / n.
    #[test]
    fn wilson_intervals_invert_the_score_test() {
        let level = Level::default();
        for (hits, trials) in [(81, 263), (0, 20), (29, 29)] {
            let Interval { estimate, low, high, .. } = Rate { hits, trials }.interval(level);
            assert!(0.0 <= low && low < high && high <= 1.0);
            for p in [low, high] {
                let bound = level.quantile().powi(2) * p * (1.0 - p) / trials as f64;
                assert_abs_diff_eq!((estimate - p).powi(2), bound, epsilon = 1e-15);
            }
        }
    }
}
