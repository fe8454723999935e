//! One spike of a fit, and the estimates that can be asked of it.

use tensor_core::norm;

use crate::{Calibration, Estimate, Projection, neighbours::Neighbours};

/// A spike that was found. Its estimates are corrected for bias; their standard errors are NaN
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
    pub strength: Estimate,
    /// `None` where there are no intervals.
    pub(crate) uncertainty: Option<Uncertainty>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Uncertainty {
    pub(crate) calibration: Calibration,
    /// D_i.
    pub(crate) variances: Vec<f64>,
    pub(crate) neighbours: Neighbours,
    /// How far u may be from the exact limit, through rounding and the tolerance.
    pub(crate) numerical: f64,
}

impl Component {
    /// The estimate of v_i.
    pub fn coordinate(&self, i: usize) -> Estimate {
        self.estimate([(i, 1.0)].into_iter())
    }

    /// The estimate of v_i - v_j, for i ≠ j. Its p-value tests whether the two are equal.
    pub fn contrast(&self, i: usize, j: usize) -> Estimate {
        self.estimate([(i, 1.0), (j, -1.0)].into_iter())
    }

    /// The estimate of <a,v>, for `a` of any length.
    ///
    /// # Panics
    /// If `a` does not have n entries.
    pub fn functional(&self, a: &[f64]) -> Estimate {
        assert_eq!(a.len(), self.vector.len(), "a functional with the wrong number of entries");
        let length = norm(a).max(f64::MIN_POSITIVE);
        let Estimate { value, se } = self.estimate(a.iter().map(|a| a / length).enumerate());
        Estimate { value: length * value, se: length * se }
    }

    fn estimate(&self, entries: impl Iterator<Item = (usize, f64)> + Clone) -> Estimate {
        let Some(Uncertainty { calibration, variances, neighbours, numerical }) = &self.uncertainty
        else {
            return Estimate {
                value: entries.map(|(i, a)| a * self.vector[i]).sum(),
                se: f64::NAN,
            };
        };
        let alone =
            calibration.functional(Projection::of(entries.clone(), variances, &self.vector));
        let variance = neighbours.across * alone.se.powi(2) + neighbours.drift(entries);
        Estimate { value: alone.value, se: variance.sqrt().hypot(*numerical) }
    }
}
