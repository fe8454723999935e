//! One spike of a fit, and the estimates that can be asked of it.

use serde::{Deserialize, Serialize};
use tensor_core::norm;

use super::{Estimate, Estimated, Interval, Level};
use crate::Doubt;

/// What a fit says of one number, such as a strength or a coordinate.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Quantity {
    /// The estimate.
    pub value: f64,
    /// Its standard error, if one can be given.
    pub se: Option<f64>,
    /// It would not have been seen at all, had it been this many standard errors nearer to zero.
    pub(crate) headroom: f64,
}

impl Quantity {
    pub(crate) fn new(value: f64, se: Option<f64>) -> Self {
        Self { value, se, headroom: f64::INFINITY }
    }

    /// The estimate with its standard error, if it has one.
    pub fn estimate(self) -> Option<Estimate> {
        self.se.map(|se| Estimate { value: self.value, se })
    }

    /// The two-sided interval at `level`, if there is one. That of a strength just above the floor
    /// reaches further towards zero: only its lucky estimates are seen.
    pub fn interval(self, level: Level) -> Option<Interval> {
        let mut interval = self.estimate()?.interval(level);
        let to_zero = self.value.abs() / interval.se;
        let reach = level.reach_past_cut(self.headroom, to_zero);
        if reach > level.quantile() {
            let end = if reach < to_zero { self.value.abs() - reach * interval.se } else { 0.0 };
            *if self.value > 0.0 { &mut interval.low } else { &mut interval.high } =
                end.copysign(self.value);
        }
        Some(interval)
    }

    /// The two-sided p-value of the hypothesis that the truth is zero. Without a standard error it is
    /// NaN, which is below no level.
    pub fn p_value(self) -> f64 {
        self.estimate().map_or(f64::NAN, Estimate::p_value)
    }
}

/// A spike that has passed the test. Its estimates are corrected for bias, unless there is a
/// [`doubt`](Self::doubt).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Component {
    /// λ = X[u^k], with the other spikes taken out of X. Where the noise was equalised, it is the
    /// strength of the term that the weighted fit gave.
    pub eigenvalue: f64,
    /// The unit vector u, signed by [`power_iter::choose_sign`].
    pub vector: Vec<f64>,
    /// The steps of the run that found it.
    pub iterations: usize,
    /// The |λ| that it had to exceed.
    pub floor: f64,
    /// The estimate of β.
    pub strength: Quantity,
    pub(crate) estimated: Result<Estimated, Doubt>,
}

impl Component {
    /// Why its estimates have no standard errors, if they have none.
    pub fn doubt(&self) -> Option<Doubt> {
        self.estimated.as_ref().err().copied()
    }

    /// The estimate of v_i.
    pub fn coordinate(&self, i: usize) -> Quantity {
        self.estimate([(i, 1.0)].into_iter())
    }

    /// The estimate of v_i - v_j, for i ≠ j. Its p-value tests whether the two are equal.
    pub fn contrast(&self, i: usize, j: usize) -> Quantity {
        self.estimate([(i, 1.0), (j, -1.0)].into_iter())
    }

    /// The estimate of <a,v>, for `a` of any length.
    ///
    /// # Panics
    /// If `a` does not have n entries.
    pub fn functional(&self, a: &[f64]) -> Quantity {
        assert_eq!(a.len(), self.vector.len(), "a functional with the wrong number of entries");
        let length = norm(a).max(f64::MIN_POSITIVE);
        let Quantity { value, se, .. } = self.estimate(a.iter().map(|a| a / length).enumerate());
        Quantity::new(length * value, se.map(|se| length * se))
    }

    fn estimate(&self, entries: impl Iterator<Item = (usize, f64)> + Clone) -> Quantity {
        match &self.estimated {
            Ok(spike) => {
                let Estimate { value, se } = spike.functional(entries);
                Quantity::new(value, Some(se))
            }
            Err(_) => Quantity::new(entries.map(|(i, a)| a * self.vector[i]).sum(), None),
        }
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    #[test]
    fn a_strength_that_is_seen_only_above_a_cut_is_still_covered() {
        // The truth is 10, one error below the cut, and the estimates are the quantiles of those seen.
        let (law, cut) = (Normal::new(10.0, 1.0).unwrap(), 11.0);
        let seen =
            (0..1000).map(|i| law.inverse_cdf(1.0 - law.sf(cut) * (f64::from(i) + 0.5) / 1000.0));
        let interval = |value: f64| {
            Quantity { value, se: Some(1.0), headroom: value - cut }.interval(Level::default())
        };
        assert_eq!(seen.filter(|&value| interval(value).unwrap().covers(10.0)).count(), 975);
    }
}
