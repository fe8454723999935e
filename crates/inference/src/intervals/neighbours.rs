//! What the other spikes add to the uncertainty of one.

use nalgebra::{DMatrix, DVector};
use power_iter::{Coupling, columns};
use tensor_core::Spikes;

/// The root mean square of the sine of a uniform angle: all that can be said of two tied spikes.
const TIED: f64 = std::f64::consts::FRAC_1_SQRT_2;
/// The angle between nearly tied spikes is not normal. Its standard error is the one that makes an
/// interval of this many errors exact.
const TYPICAL_QUANTILE: f64 = 1.96;

/// Factors on, and additions to, the variances that a spike would have alone.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Neighbours {
    /// The factor on the variance of β.
    pub(crate) strength: f64,
    /// The factor on the variance of <a,v>.
    pub(crate) across: f64,
    /// Var <a,v> also gains |Fᵀa|², for this matrix F with n rows.
    drift: DMatrix<f64>,
}

impl Neighbours {
    pub(crate) fn none(n: usize) -> Self {
        Self { strength: 1.0, across: 1.0, drift: DMatrix::zeros(n, 0) }
    }

    /// In a matrix, noise z of variance `along` turns a spike towards each other one by the angle θ
    /// with sin 2θ = 2z / gap, for the gap between their eigenvalues.
    pub(crate) fn in_matrix(spikes: &Spikes, term: usize, along: f64) -> Self {
        let angle = |other: &f64| {
            let sine =
                2.0 * TYPICAL_QUANTILE * along.sqrt() / (spikes.strengths[term] - other).abs();
            if sine < 1.0 { sine.asin() / (2.0 * TYPICAL_QUANTILE) } else { TIED }
        };
        let mut angles: Vec<f64> = spikes.strengths.iter().map(angle).collect();
        angles[term] = 0.0;
        // Each turn also shortens the spike's own part by θ²/2.
        angles[term] = TYPICAL_QUANTILE
            * angles.iter().map(|angle| angle * angle / 2.0).sum::<f64>().min(TIED);
        let drift = columns(&spikes.vectors) * DMatrix::from_diagonal(&angles.into());
        Self { strength: 1.0, across: 1.0, drift }
    }

    /// The variance that the functional with the entries `(i, a_i)` gains.
    pub(crate) fn drift(&self, entries: impl Iterator<Item = (usize, f64)> + Clone) -> f64 {
        let along = |column: &[f64]| entries.clone().map(|(i, a)| a * column[i]).sum::<f64>();
        self.drift.as_slice().chunks(self.drift.nrows()).map(|column| along(column).powi(2)).sum()
    }
}

/// The span of the spikes. Only moves within it are coupled crosswise, so the work is done there.
pub(crate) struct Span<'a> {
    spikes: &'a Spikes,
    order: usize,
    basis: DMatrix<f64>,
    /// The spikes, in that basis.
    vectors: DMatrix<f64>,
}

impl<'a> Span<'a> {
    pub(crate) fn new(spikes: &'a Spikes, order: usize) -> Self {
        let (basis, vectors) = columns(&spikes.vectors).qr().unpack();
        Self { spikes, order, basis, vectors }
    }

    /// In a tensor, the noise E_l = Z[u_l^(k-1)] moves the spikes by δ = M⁻¹ E; see [`Coupling`].
    /// The covariance of E is `along` times M for symmetric noise, and times M's direct part if not.
    pub(crate) fn neighbours(
        &self,
        symmetric: bool,
        term: usize,
        along: f64,
    ) -> Option<Neighbours> {
        let &Self { spikes, order, ref basis, ref vectors } = self;
        let (dim, u) = (vectors.nrows(), vectors.column(term).into_owned());
        let coupling = Coupling::new(vectors.clone(), order);
        let response = |functional: DVector<f64>| {
            let mut target = DMatrix::zeros(dim, spikes.count());
            target.set_column(term, &functional);
            coupling.solve(&target, 0.0)
        };
        let noise =
            |z: &DMatrix<f64>| if symmetric { coupling.apply(z) } else { z * coupling.direct() };

        // dβ = k <δ,u>, whose variance alone is k for symmetric noise, and otherwise 1.
        let of_strength = response(order as f64 * &u);
        let strength =
            of_strength.dot(&noise(&of_strength)) / if symmetric { order as f64 } else { 1.0 };
        let across = coupling.direct().clone().try_inverse()?[(term, term)];

        let tangent = DMatrix::identity(dim, dim) - &u * u.transpose();
        let responses: Vec<_> =
            tangent.column_iter().map(|axis| response(axis.into_owned())).collect();
        let noises: Vec<_> = responses.iter().map(noise).collect();
        let excess =
            DMatrix::from_fn(dim, dim, |a, b| responses[a].dot(&noises[b])) - across * tangent;
        if !excess.iter().all(|x| x.is_finite()) {
            return None;
        }
        let eigen = excess.symmetric_eigen();
        let scale = |variance: f64| (variance.max(0.0) * along).sqrt() / spikes.strengths[term];
        let drift =
            basis * eigen.eigenvectors * DMatrix::from_diagonal(&eigen.eigenvalues.map(scale));
        (strength >= 0.0 && across >= 0.0).then_some(Neighbours { strength, across, drift })
    }
}
