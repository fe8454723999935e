//! One spike of a fit, and the estimates that can be asked of it.

use tensor_core::norm;

use super::{Calibration, Estimate, Interval, Level, Neighbours, Projection};

/// What a fit says of one number, such as a strength or a coordinate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quantity {
    /// The estimate.
    pub value: f64,
    /// Its standard error, if one can be given.
    pub se: Option<f64>,
}

impl Quantity {
    /// The estimate with its standard error, if it has one.
    pub fn estimate(self) -> Option<Estimate> {
        self.se.map(|se| Estimate { value: self.value, se })
    }

    /// The two-sided interval at `level`, if there is one.
    pub fn interval(self, level: Level) -> Option<Interval> {
        Some(self.estimate()?.interval(level))
    }

    /// The two-sided p-value of the hypothesis that the truth is zero. Without a standard error it is
    /// NaN, which is below no level.
    pub fn p_value(self) -> f64 {
        self.estimate().map_or(f64::NAN, Estimate::p_value)
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        Self { value: factor * self.value, se: self.se.map(|se| factor * se) }
    }
}

/// A spike that was found. Its estimates are corrected for bias; they have no standard errors
/// where the fit's [`Caveat`](crate::Caveat) leaves none.
#[derive(Debug, Clone, PartialEq)]
pub struct Component {
    /// λ = X[u^k], with the other spikes taken out of X.
    pub eigenvalue: f64,
    /// The unit vector u, signed by [`power_iter::choose_sign`].
    pub vector: Vec<f64>,
    /// The steps of the run that found it.
    pub iterations: usize,
    /// The |λ| that it had to exceed.
    pub floor: f64,
    /// The estimate of β.
    pub strength: Quantity,
    /// `None` where there are no intervals.
    pub(crate) uncertainty: Option<Uncertainty>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Uncertainty {
    pub(crate) calibration: Calibration,
    /// D_i.
    pub(crate) variances: Vec<f64>,
    /// `None` where the spikes are too alike for their errors to be told apart.
    pub(crate) neighbours: Option<Neighbours>,
    /// How far u may be from the exact limit, through rounding and the tolerance.
    pub(crate) numerical: f64,
}

impl Uncertainty {
    /// The estimate of β, for a limit at `eigenvalue`.
    pub(crate) fn strength(&self, eigenvalue: f64) -> Quantity {
        let Estimate { value, se } = self.calibration.strength();
        let se = self.neighbours.as_ref().map(|neighbours| se * neighbours.strength.sqrt());
        Quantity { value, se: se.map(|se| se.hypot(self.numerical * eigenvalue)) }
    }
}

impl Component {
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
        self.estimate(a.iter().map(|a| a / length).enumerate()).times(length)
    }

    fn estimate(&self, entries: impl Iterator<Item = (usize, f64)> + Clone) -> Quantity {
        let Some(Uncertainty { calibration, variances, neighbours, numerical }) = &self.uncertainty
        else {
            return Quantity { value: entries.map(|(i, a)| a * self.vector[i]).sum(), se: None };
        };
        let alone =
            calibration.functional(Projection::of(entries.clone(), variances, &self.vector));
        let variance =
            |others: &Neighbours| others.across * alone.se.powi(2) + others.drift(entries);
        let se =
            neighbours.as_ref().map(variance).map(|variance| variance.sqrt().hypot(*numerical));
        Quantity { value: alone.value, se }
    }
}
