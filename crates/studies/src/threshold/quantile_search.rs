//! The search for the x = ln β at which one rising curve of rates meets a target.
//!
//! Small probes first find a point on each flank of the curve, however steep it is. Fresh trials
//! there give its slope. The rest are run at the best guess so far, where the shape of the curve
//! no longer matters. Rates are judged by their odds over those of the target, so that every search
//! is like one for a rate of 1/2.

use std::ops::RangeInclusive;

use inference::{Interval, Level};

use crate::Rate;

/// The trials of a probe that looks for a flank: enough to tell a rate of 1/4 from one of 1/2.
const PILOT_TRIALS: u64 = 48;
/// The rates that count as the lower flank; the upper one is their mirror image.
const FLANK: RangeInclusive<f64> = 0.06..=0.25;
/// Enough doublings and halvings to find a step anywhere, to the rounding of x.
const MAX_PILOTS: usize = 60;
/// The first stride in x.
const STRIDE: f64 = 1.0;
/// The share of the trials for each flank.
const FLANK_SHARE: f64 = 1.0 / 8.0;
/// The shares for the probes at the centre. The first is too far off to enter the estimate.
const CENTRE_SHARES: [f64; 3] = [1.0 / 16.0, 3.0 / 16.0, 1.0 / 2.0];

/// About this many trials go into finding the flanks.
pub(super) fn bracketing_trials(target: f64) -> u64 {
    7 * pilot_trials(target)
}

/// As many as see the rarer outcome as often as [`PILOT_TRIALS`] do at a rate of 1/2.
fn pilot_trials(target: f64) -> u64 {
    (PILOT_TRIALS as f64 * 0.5 / target.min(1.0 - target)).round() as u64
}

/// The recovery rate at one x.
#[derive(Debug, Clone, Copy)]
pub(super) struct Probe {
    pub x: f64,
    pub rate: Rate,
}

impl Probe {
    /// The rate whose odds are its own over those of `target`.
    fn share(&self, target: f64) -> f64 {
        let (hits, misses) = (self.rate.hits as f64, (self.rate.trials - self.rate.hits) as f64);
        hits * (1.0 - target) / (hits * (1.0 - target) + misses * target)
    }
}

/// The log-odds of a rate and their variance, with Haldane's half added to both counts.
fn log_odds(rate: Rate) -> (f64, f64) {
    let (hits, misses) = (rate.hits as f64 + 0.5, (rate.trials - rate.hits) as f64 + 0.5);
    ((hits / misses).ln(), hits.recip() + misses.recip())
}

enum Bracketing {
    Try(f64),
    Flanks(f64, f64),
    /// The curve has no lower or no upper flank in the range.
    Hopeless,
}

#[derive(Debug)]
pub(super) struct QuantileSearch {
    guess: f64,
    range: RangeInclusive<f64>,
    target: f64,
    trials: u64,
    /// By rising x.
    pilots: Vec<Probe>,
    /// At the two flanks, and then at the centre.
    measures: Vec<Probe>,
}

impl QuantileSearch {
    pub(super) fn new(guess: f64, range: RangeInclusive<f64>, target: f64, trials: u64) -> Self {
        Self { guess, range, target, trials, pilots: Vec::new(), measures: Vec::new() }
    }

    /// Where to probe next, and with how many trials; `None` at the end.
    pub(super) fn next(&self) -> Option<(f64, u64)> {
        let (x, share) = match (self.bracket(), self.measures.len()) {
            (Bracketing::Hopeless, _) => return None,
            (Bracketing::Try(x), _) => return Some((x, pilot_trials(self.target))),
            (Bracketing::Flanks(low, _), 0) => (low, FLANK_SHARE),
            (Bracketing::Flanks(_, high), 1) => (high, FLANK_SHARE),
            (Bracketing::Flanks(..), taken) => {
                (self.fit().crossing, *CENTRE_SHARES.get(taken - 2)?)
            }
        };
        Some((x, (self.trials as f64 * share).ceil() as u64))
    }

    /// Takes what came of the probe that [`next`](Self::next) asked for.
    pub(super) fn record(&mut self, probe: Probe) {
        if matches!(self.bracket(), Bracketing::Try(_)) {
            self.pilots.insert(self.pilots.partition_point(|other| other.x < probe.x), probe);
        } else {
            self.measures.push(probe);
        }
    }

    pub(super) fn probes(&self) -> impl Iterator<Item = &Probe> {
        self.pilots.iter().chain(&self.measures)
    }

    /// The x of a finished search, with Fieller's interval, which allows for the error of the
    /// slope. Its ends are NaN if the slope could be zero.
    pub(super) fn quantile(&self, level: Level) -> Option<Interval> {
        let Fit { x, height, slope, crossing } = (!self.measures.is_empty()).then(|| self.fit())?;
        // The shifts d at which (height + slope d)² = z² (Var height + d² Var slope).
        let z = level.quantile();
        let a = slope.0.powi(2) - z * z * slope.1;
        let (b, c) = (height.0 * slope.0, height.0.powi(2) - z * z * height.1);
        let reach = if a > 0.0 && slope.0 > 0.0 { (b * b - a * c).sqrt() / a } else { f64::NAN };
        let (low, high) = (x - b / a - reach, x - b / a + reach);
        Some(Interval { estimate: crossing, se: reach / z, low, high })
    }

    fn bracket(&self) -> Bracketing {
        let (pilots, share) = (&self.pilots, |probe: &Probe| probe.share(self.target));
        let (Some(first), Some(last)) = (pilots.first(), pilots.last()) else {
            return Bracketing::Try(self.guess.clamp(*self.range.start(), *self.range.end()));
        };
        let stride = STRIDE.max(last.x - first.x);
        let beyond =
            |from: f64, by: f64| match (from + by).clamp(*self.range.start(), *self.range.end()) {
                x if x == from => Bracketing::Hopeless,
                x => Bracketing::Try(x),
            };
        let Some(high) = pilots.iter().position(|probe| 1.0 - share(probe) <= *FLANK.end()) else {
            return beyond(last.x, stride);
        };
        let Some(low) = pilots[..high].iter().rposition(|probe| share(probe) <= *FLANK.end())
        else {
            return beyond(first.x, -stride);
        };
        let after = |index: usize| Bracketing::Try(pilots[index].x.midpoint(pilots[index + 1].x));
        match [share(&pilots[low]), 1.0 - share(&pilots[high])].map(|tail| FLANK.contains(&tail)) {
            [false, _] if pilots.len() < MAX_PILOTS => after(low),
            [_, false] if pilots.len() < MAX_PILOTS => after(high - 1),
            _ => Bracketing::Flanks(pilots[low].x, pilots[high].x),
        }
    }

    /// The line in log-odds with the slope of the flanks, through the best probes so far.
    fn fit(&self) -> Fit {
        let (low, high) = (self.measures[0], self.measures[1]);
        let (below, above, width) = (log_odds(low.rate), log_odds(high.rate), high.x - low.x);
        let slope = ((above.0 - below.0) / width, (above.1 + below.1) / width.powi(2));
        let best = match self.measures.len() {
            2 => &self.measures[..],
            taken => &self.measures[(taken - 1).min(3)..],
        };
        let mut pooled = Rate::default();
        best.iter().for_each(|probe| pooled.add(probe.rate));
        let weight = |probe: &Probe| probe.rate.trials as f64 / pooled.trials as f64;
        let x = low.x + best.iter().map(|probe| weight(probe) * (probe.x - low.x)).sum::<f64>();
        // Rates can be pooled only about 1/2, where the log-odds do not bend.
        let mut height = log_odds(pooled);
        if self.target != 0.5 {
            height = (-(self.target / (1.0 - self.target)).ln(), 0.0);
            for probe in best {
                let (own, weight) = (log_odds(probe.rate), weight(probe));
                height = (height.0 + weight * own.0, height.1 + weight * weight * own.1);
            }
        }
        let shift = if slope.0 > 0.0 { -height.0 / slope.0 } else { 0.0 };
        Fit { x, height, slope, crossing: x + shift.clamp(-width, width) }
    }
}

/// A line through `x`. Its `height` there and its `slope` come with their variances.
struct Fit {
    x: f64,
    height: (f64, f64),
    slope: (f64, f64),
    /// Where it meets the target.
    crossing: f64,
}

#[cfg(test)]
mod tests {
    use rand_distr::{Binomial, Distribution};
    use spiked_model::{Key, Purpose};

    use super::*;

    fn search(curve: impl Fn(f64) -> f64, target: f64, trials: u64, seed: u64) -> Option<Interval> {
        let mut stream = Key::new(seed).stream(Purpose::Noise, 0);
        let mut search = QuantileSearch::new(0.0, -10.0..=300.0, target, trials);
        while let Some((x, trials)) = search.next() {
            let hits = Binomial::new(trials, curve(x)).unwrap().sample(&mut stream);
            search.record(Probe { x, rate: Rate { hits, trials } });
        }
        search.quantile(Level::default())
    }

    /// A rate of 0.95 over 2,000 searches leaves these bounds with a chance of 4e-5.
    #[test]
    fn intervals_cover_the_quantiles_of_skewed_and_of_steep_curves() {
        for (target, truth, width, trials) in [
            (0.5, 3.0, 1.0, 2000),
            (0.5, -2.0, 1.0, 1_000_000),
            (0.5, 40.0, 1e-6, 1000),
            (0.8, 3.0, 1.0, 2000),
            (0.95, 40.0, 1e-3, 10_000),
            (0.1, 3.0, 0.3, 4000),
        ] {
            let gumbel = |x: f64| 1.0 - f64::powf(1.0 - target, ((x - truth) / width).exp());
            let covers = |&seed: &u64| search(gumbel, target, trials, seed).unwrap().covers(truth);
            let covered = (0..2000).filter(covers).count();
            assert!((1860..=1940).contains(&covered), "{covered} for {target} at {truth}");
        }
    }

    #[test]
    fn a_curve_that_never_crosses_has_no_quantile() {
        assert!(search(|_| 0.02, 0.5, 1000, 1).is_none());
        assert!(search(|_| 0.9, 0.5, 1000, 1).is_none());
    }
}
