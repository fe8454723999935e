//! What missing cells do to the errors of a spike. Only the observed cells pull it back, so the same
//! noise moves it further.

use itertools::izip;
use tensor_core::Missing;

/// How much of a spike u lies in cells that are observed.
pub(crate) struct Shares {
    /// The share s of u^⊗k, and the share s_i of each of its slabs.
    pub(crate) whole: f64,
    pub(crate) slabs: Vec<f64>,
    /// The factors on the D_i that would turn a complete spike as far.
    pub(crate) completion: Vec<f64>,
}

impl Shares {
    /// For noise of this `symmetry`.
    pub(crate) fn new(missing: Missing, u: &[f64], order: usize, symmetry: f64) -> Self {
        let (whole, slabs) = (missing.observed_share(u, order), missing.observed_shares(u, order));
        let completion = |(share, u): (&f64, &f64)| {
            if missing == Missing::None {
                return 1.0;
            }
            // A change of u_i shows only against the cells without the index i. The strength makes up for it
            // in the others.
            let without = (1.0 - order as f64 * share * u * u / whole).max(f64::EPSILON);
            let stiffness = share * without / (1.0 - u * u);
            // Symmetric noise is itself weaker where the spike is less stiff.
            (stiffness.powf(2.0 - symmetry) * share.powf(symmetry)).recip()
        };
        Self { whole, completion: slabs.iter().zip(u).map(completion).collect(), slabs }
    }

    /// The cells fix β s, and s changes as the spike turns. So ln β gains k u_i δu_i times these.
    pub(super) fn slopes(&self) -> impl Iterator<Item = f64> {
        self.slabs.iter().map(|share| 1.0 - share / self.whole)
    }

    /// The `completed` variances, as far as they differ through the noise itself.
    pub(super) fn of_noise(&self, completed: &[f64]) -> Vec<f64> {
        izip!(completed, &self.completion, &self.slabs)
            .map(|(variance, factor, share)| variance / (factor * share * self.whole))
            .collect()
    }
}
