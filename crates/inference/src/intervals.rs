//! Confidence levels, and estimates that are normal about the truth.

mod calibration;
mod component;
mod estimated;
mod in_matrix;
mod in_tensor;
mod joint;
mod length;
mod limits;
mod observed;

use std::fmt;

use serde::{Deserialize, Serialize};
use statrs::function::erf::{erf_inv, erfc};

pub use self::{
    calibration::{Calibration, IntervalKind, NoiseMoments, Projection},
    component::{Component, Quantity},
};
pub(crate) use self::{
    estimated::Estimated,
    in_matrix::{Axes, Between},
    limits::{Limits, Outcome, Widening},
    observed::Shares,
};

/// A confidence level outside (0, 1).
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("a confidence level lies between 0 and 1, such as 0.95, but {0} was given")]
pub struct BadLevel(f64);

/// The share of two-sided intervals that should cover the truth.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Level {
    coverage: f64,
    quantile: f64,
}

impl Level {
    /// The level `coverage`, such as 0.95.
    pub fn new(coverage: f64) -> Result<Self, BadLevel> {
        if coverage > 0.0 && coverage < 1.0 {
            Ok(Self { coverage, quantile: std::f64::consts::SQRT_2 * erf_inv(coverage) })
        } else {
            Err(BadLevel(coverage))
        }
    }

    /// The share that should cover.
    pub fn coverage(self) -> f64 {
        self.coverage
    }

    /// z = Φ⁻¹((1 + coverage) / 2).
    pub fn quantile(self) -> f64 {
        self.quantile
    }

    /// The factor on a standard error that makes the usual interval [reach so far](Self::reach_past_cut).
    pub(crate) fn widening_by_cut(self, headroom: f64, most: f64) -> f64 {
        self.reach_past_cut(headroom, most) / self.quantile
    }

    /// How many standard errors an interval must reach towards a cut, beyond which its estimate would
    /// not have been seen. That lies the `headroom` away, and the truth at the `most` so far.
    fn reach_past_cut(self, headroom: f64, most: f64) -> f64 {
        let tail = |z: f64| erfc(z / std::f64::consts::SQRT_2);
        // Whether a truth so many errors away would rarely give this much, among the estimates seen.
        let is_excluded = |z: f64| tail(z) < (1.0 - self.coverage) / 2.0 * tail(z - headroom);
        // Tails vanish beyond this.
        let (mut near, mut far) = (self.quantile, most.min((-f64::MIN_POSITIVE.ln()).sqrt()));
        if !(tail(near - headroom) < 2.0 && near < far) {
            return near;
        }
        while far - near > f64::EPSILON.sqrt() {
            let middle = (near + far) / 2.0;
            *if is_excluded(middle) { &mut far } else { &mut near } = middle;
        }
        if is_excluded(far) { far } else { most }
    }
}

impl Default for Level {
    fn default() -> Self {
        Self::new(0.95).expect("0.95 lies in (0, 1)")
    }
}

/// As a percentage, such as `95%`.
impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // Rounded, so that 0.57 does not come out as 56.99999999999999.
        write!(formatter, "{}%", (1e12 * self.coverage).round() / 1e10)
    }
}

impl TryFrom<f64> for Level {
    type Error = BadLevel;

    fn try_from(coverage: f64) -> Result<Self, BadLevel> {
        Self::new(coverage)
    }
}

impl From<Level> for f64 {
    fn from(level: Level) -> f64 {
        level.coverage
    }
}

/// An estimate and its standard error.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The estimate.
    pub value: f64,
    /// Its standard error.
    pub se: f64,
}

impl Estimate {
    /// The two-sided interval at `level`.
    pub fn interval(self, level: Level) -> Interval {
        let Self { value, se } = self;
        let reach = level.quantile * se;
        Interval { estimate: value, se, low: value - reach, high: value + reach }
    }

    /// How many standard errors the estimate lies above `truth`.
    pub fn z_score(self, truth: f64) -> f64 {
        (self.value - truth) / self.se
    }

    /// The two-sided p-value of the hypothesis that the truth is zero.
    pub fn p_value(self) -> f64 {
        match self.z_score(0.0).abs() {
            z if z.is_nan() => f64::NAN,
            z => erfc(z / std::f64::consts::SQRT_2),
        }
    }
}

/// An estimate with its confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The estimate, corrected for bias.
    pub estimate: f64,
    /// Its standard error.
    pub se: f64,
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Interval {
    /// Whether `truth` lies inside.
    pub fn covers(&self, truth: f64) -> bool {
        (self.low..=self.high).contains(&truth)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn quantiles_and_p_values_match_the_normal_table() {
        assert_relative_eq!(Level::default().quantile(), 1.959_963_985, max_relative = 1e-9);
        let estimate = Estimate { value: -5.151_658_607, se: 2.0 };
        assert_relative_eq!(estimate.p_value(), 0.01, max_relative = 1e-7);
    }

    #[test]
    fn levels_outside_the_unit_interval_are_refused() {
        for coverage in [0.0, 1.0, 95.0, f64::NAN] {
            assert!(Level::new(coverage).is_err());
        }
    }
}
