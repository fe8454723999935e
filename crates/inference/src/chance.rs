//! The one rate of false alarms from which every test of a fit takes its threshold.

use crate::Level;

/// The most often that noise may pass any one test.
const FALSE_ALARM: f64 = 1e-3;
/// A part of a whole that changes no conclusion.
pub(crate) const NEGLIGIBLE: f64 = 0.1;

/// The z = 3.72 with exp(-z²/2) = [`FALSE_ALARM`], which bounds the tail of any sum of terms with
/// random signs.
pub(crate) fn margin() -> f64 {
    margin_among(1)
}

/// The same for the largest of so many statistics.
pub(crate) fn margin_among(count: usize) -> f64 {
    (2.0 * (count as f64 / FALSE_ALARM).ln()).sqrt()
}

/// A sum of squares, as a χ² variable over its mean. Its cube root is nearly normal (Wilson and
/// Hilferty).
#[derive(Debug, Clone, Copy)]
pub(crate) struct MeanSquare {
    /// The variance of the cube root.
    spread: f64,
}

impl MeanSquare {
    /// One with this `variance`, which is 2 over its degrees of freedom.
    pub(crate) fn new(variance: f64) -> Self {
        Self { spread: variance / 9.0 }
    }

    /// How many standard deviations above the usual `ratio` lies.
    pub(crate) fn score(self, ratio: f64) -> f64 {
        (ratio.cbrt() - 1.0 + self.spread) / self.spread.sqrt()
    }

    /// The ratio with this `score`.
    pub(crate) fn quantile(self, score: f64) -> f64 {
        (1.0 - self.spread + score * self.spread.sqrt()).max(0.0).powi(3)
    }
}

/// The factor on a variance with so many degrees of `freedom` that gives an interval at the usual level
/// the width of Student's (Fisher's expansion, which stays finite as they run out).
pub(crate) fn student_factor(freedom: f64) -> f64 {
    (1.0 + (Level::default().quantile().powi(2) + 1.0) / (4.0 * freedom.max(1.0))).powi(2)
}

/// The middle one of `values`, or 0 if there are none.
pub(crate) fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    match values.len() {
        0 => 0.0,
        count => *values.select_nth_unstable_by(count / 2, f64::total_cmp).1,
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ChiSquared, ContinuousCDF};

    use super::*;

    #[test]
    fn quantiles_are_those_of_chi_squared() {
        let (law, exact) = (MeanSquare::new(2.0 / 30.0), ChiSquared::new(30.0).unwrap());
        for (score, chance) in [(-1.96, 0.025), (3.09, 0.999)] {
            let ratio = exact.inverse_cdf(chance) / 30.0;
            approx::assert_relative_eq!(law.quantile(score), ratio, max_relative = 3e-3);
            approx::assert_relative_eq!(law.score(ratio), score, max_relative = 1e-2);
        }
    }
}
