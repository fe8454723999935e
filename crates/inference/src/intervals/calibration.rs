//! From a limit (λ, u) of the iteration to estimates of β and of <a,v>.
//!
//! Everything rests on the noise that the limit sees, g = Z[u^(k-1)], and on D_i = Var g_i.

use serde::{Deserialize, Serialize};

use crate::Estimate;

/// Which formulas give the intervals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IntervalKind {
    /// The fixed point solved in full, which holds at any n.
    #[default]
    Calibrated,
    /// The paper's (16) and Corollary 2.11: right to first order in 1/β, on i.i.d. noise.
    Paper,
}

/// Sums of the variances D_i.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NoiseMoments {
    /// q = Σ D_i, the squared length of g.
    pub total: f64,
    /// d = Σ u_i² D_i, the variance of g along u.
    pub along: f64,
    /// Q = 2 Σ D_i², the variance of |g|².
    pub spread: f64,
    /// The correlation of folded entries that differ only in which index comes first: 0 for
    /// independent noise, and 1 for symmetric noise.
    pub symmetry: f64,
}

impl NoiseMoments {
    /// The moments when each of the `n` variances D_i is `variance`. In the paper's model it is
    /// 1/n, and 1/(kn) once that noise is symmetrised.
    pub fn uniform(n: f64, variance: f64, symmetric: bool) -> Self {
        Self {
            total: n * variance,
            along: variance,
            spread: 2.0 * n * variance.powi(2),
            symmetry: symmetric.into(),
        }
    }

    /// The moments of the `variances` D_i, seen from the unit vector `u`.
    pub fn of(variances: &[f64], u: &[f64], symmetry: f64) -> Self {
        Self {
            total: variances.iter().sum(),
            along: variances.iter().zip(u).map(|(d, u)| d * u * u).sum(),
            spread: 2.0 * variances.iter().map(|d| d * d).sum::<f64>(),
            symmetry,
        }
    }
}

/// What the formulas need to know of a functional a.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Projection {
    /// <a,u>.
    pub value: f64,
    /// Σ D_i a_i².
    pub variance: f64,
    /// Σ D_i a_i u_i.
    pub covariance: f64,
}

impl Projection {
    /// For a unit functional with <a,u> = `value`, when every D_i is `variance`.
    pub fn uniform(value: f64, variance: f64) -> Self {
        Self { value, variance, covariance: variance * value }
    }

    /// For the functional with the entries `(i, a_i)`, and zeros elsewhere.
    pub fn of(
        entries: impl IntoIterator<Item = (usize, f64)>,
        variances: &[f64],
        u: &[f64],
    ) -> Self {
        entries.into_iter().fold(Self::default(), |sum, (i, a)| Self {
            value: sum.value + a * u[i],
            variance: sum.variance + variances[i] * a * a,
            covariance: sum.covariance + variances[i] * a * u[i],
        })
    }
}

/// The estimates at one limit.
///
/// ```
/// use inference::{Calibration, IntervalKind, Level, NoiseMoments, Projection};
///
/// // A run on the paper's model, with n = 10⁴ and k = 3, ended at λ = 2.8.
/// let noise = NoiseMoments::uniform(1e4, 1e-4, false);
/// let limit = Calibration::new(IntervalKind::Calibrated, 3, 2.8, noise).expect("above the noise");
/// assert!(limit.strength().interval(Level::default()).covers(3.0));
/// assert!(limit.functional(Projection::uniform(0.467, 1e-4)).z_score(0.5).abs() < 0.1);
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Calibration {
    pub(super) kind: IntervalKind,
    pub(super) strength: Estimate,
    /// m = <u,v>.
    pub(super) overlap: f64,
    /// μ: the part of |λ| that is not the noise's echo of the iterate.
    pub(super) pull: f64,
    /// d.
    pub(super) along: f64,
    /// The relative variance of the estimate of m. The paper leaves it out.
    pub(super) overlap_variance: f64,
}

impl Calibration {
    /// Calibrates a limit of a tensor of order `order`. Gives `None` if `eigenvalue` is so weak
    /// beside the noise that no spike would have such a limit.
    pub fn new(
        kind: IntervalKind,
        order: usize,
        eigenvalue: f64,
        noise: NoiseMoments,
    ) -> Option<Self> {
        let (k, lambda) = (order as f64, eigenvalue.abs());
        let mut limit = match kind {
            IntervalKind::Calibrated => Self::in_full(k, lambda, noise),
            IntervalKind::Paper => Self::to_first_order(k, lambda, noise),
        };
        limit.strength.value *= eigenvalue.signum();
        (limit.overlap > 0.0 && limit.strength.se.is_finite()).then_some(limit)
    }

    fn in_full(k: f64, lambda: f64, noise: NoiseMoments) -> Self {
        let NoiseMoments { total: q, along: d, spread, symmetry } = noise;
        // Symmetric noise echoes the iterate: λ = μ + s²/μ.
        let echo = symmetry * (k - 1.0) * q;
        let mu = lambda * (1.0 + (1.0 - 4.0 * echo / lambda / lambda).sqrt()) / 2.0;
        let over_mu2 = |x: f64| x / mu / mu;
        let m2 = 1.0 - over_mu2(q);
        let m = m2.sqrt();
        // How much the echo widens the scatter of m about its estimate.
        let amplification = (1.0 + over_mu2(echo)) / (1.0 - over_mu2(echo));
        let m_to_k = m.powi(k as i32);
        let symmetric = k * d * (1.0 - k * over_mu2(q) / 2.0);
        let independent = d * m2 + (k - 2.0).powi(2) * over_mu2(spread) / 4.0;
        let variance = symmetry * symmetric + (1.0 - symmetry) * independent;
        Self {
            kind: IntervalKind::Calibrated,
            strength: Estimate { value: mu * m2 / m_to_k, se: variance.sqrt() / m_to_k },
            overlap: m,
            pull: mu,
            along: d,
            overlap_variance: over_mu2(over_mu2(spread)) / (2.0 * m2).powi(2) * amplification,
        }
    }

    /// Corollary 2.11, on a tensor whose noise has the length √q instead of 1.
    fn to_first_order(k: f64, lambda: f64, noise: NoiseMoments) -> Self {
        let bias = noise.total / lambda;
        Self {
            kind: IntervalKind::Paper,
            strength: Estimate { value: lambda + (k / 2.0 - 1.0) * bias, se: noise.along.sqrt() },
            overlap: 1.0 - bias / lambda / 2.0,
            pull: lambda,
            along: noise.along,
            overlap_variance: 0.0,
        }
    }

    /// The estimate of β.
    pub fn strength(&self) -> Estimate {
        self.strength
    }

    /// The estimate of <a,v>, where v has the sign that is nearer to u.
    pub fn functional(&self, a: Projection) -> Estimate {
        let (m, theta) = (self.overlap, a.value / self.overlap);
        // The noise moves u across v. The paper projects a off u, and we off the estimate of v.
        let across = if self.kind == IntervalKind::Paper {
            a.variance - 2.0 * a.value * a.covariance + a.value.powi(2) * self.along
        } else {
            a.variance - 2.0 * theta * a.covariance / m + theta.powi(2) * self.along
        };
        let se =
            (across.max(0.0).sqrt() / (self.pull * m)).hypot(theta * self.overlap_variance.sqrt());
        Estimate { value: theta, se }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    fn limit(kind: IntervalKind, eigenvalue: f64, variance: f64) -> Option<Calibration> {
        Calibration::new(kind, 4, eigenvalue, NoiseMoments::uniform(100.0, variance, false))
    }

    #[test]
    fn the_papers_intervals_are_its_corollary() {
        let limit = limit(IntervalKind::Paper, -5.0, 0.01).unwrap();
        assert_relative_eq!(limit.strength().value, -5.2);
        assert_relative_eq!(limit.strength().se, 0.1);
        let functional = limit.functional(Projection::uniform(0.6, 0.01));
        assert_relative_eq!(functional.value, 0.6 / 0.98);
        assert_relative_eq!(functional.se, 0.8 / (10.0 * 5.0) / 0.98);
    }

    #[test]
    fn calibration_inverts_the_fixed_point() {
        // λu = β m^(k-1) v + g with |g| = 1 gives m² = 1 - 1/λ² and λ = β m^(k-2).
        let limit = limit(IntervalKind::Calibrated, 2.0, 0.01).unwrap();
        assert_relative_eq!(limit.overlap, 0.75_f64.sqrt());
        assert_relative_eq!(limit.strength().value, 2.0 / 0.75, max_relative = 1e-14);
    }

    #[test]
    fn a_limit_inside_the_noise_has_no_calibration() {
        assert_eq!(limit(IntervalKind::Calibrated, 0.9, 0.01), None);
        assert_eq!(limit(IntervalKind::Calibrated, 0.0, 0.0), None);
    }
}
