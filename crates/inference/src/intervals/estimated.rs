//! An estimated spike with its errors, on the way from a limit to a component.

use itertools::Itertools;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};
use tensor_core::{add_scaled, dot, normalize, scale};

use super::{Calibration, Estimate, IntervalKind, NoiseMoments, Projection, Widening};

/// The estimates of β and v, and the errors of the latter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Estimated {
    pub(crate) strength: Estimate,
    /// The unit vector u along the estimate of v.
    pub(super) vector: Vec<f64>,
    /// m = <u,v>, so that u/m is the estimate.
    pub(super) overlap: f64,
    /// The variance of the independent noise in each of its entries.
    pub(super) variances: Vec<f64>,
    /// What each of those may lack: a row in which no event fell shows no variance at all.
    pub(super) unseen: Vec<f64>,
    /// The mean of the `variances` under the squares of u.
    along: f64,
    /// The relative variance of the estimate of m.
    pub(super) overlap_variance: f64,
    /// It also moves by this matrix times standard normal numbers, as the other spikes pull on it.
    #[serde(with = "by_columns")]
    pub(super) drift: DMatrix<f64>,
    /// The covariance of that move with the relative error of β.
    pub(super) tilt: Vec<f64>,
    /// How far u may be from the exact limit, through rounding and the tolerance.
    pub(super) numerical: f64,
    pub(super) kind: IntervalKind,
}

/// A matrix as its shape and its entries.
mod by_columns {
    use nalgebra::DMatrix;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    pub(super) fn serialize<S: Serializer>(
        matrix: &DMatrix<f64>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        (matrix.shape(), matrix.as_slice()).serialize(to)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<DMatrix<f64>, D::Error> {
        let ((rows, columns), entries): ((usize, usize), Vec<f64>) =
            Deserialize::deserialize(from)?;
        let fits = rows.checked_mul(columns) == Some(entries.len());
        fits.then(|| DMatrix::from_vec(rows, columns, entries)).ok_or(Error::custom("no matrix"))
    }
}

impl Estimated {
    /// The spike behind the limit `u` if it were alone, where the D_i are `variances`, and one
    /// event adds `grain` to them.
    pub(super) fn alone(
        limit: Calibration,
        u: &[f64],
        (variances, grain): (&[f64], f64),
        numerical: f64,
    ) -> Self {
        let reach = (limit.pull * limit.overlap).powi(2);
        // Two events more, as in Agresti and Coull's interval, unless many were seen.
        let events = 2.0 * grain;
        let unseen = |variance: &f64| {
            events * (events / (events + variance).max(f64::MIN_POSITIVE)).powi(2) / reach
        };
        Self {
            unseen: variances.iter().map(unseen).collect(),
            strength: limit.strength(),
            vector: u.to_vec(),
            overlap: limit.overlap,
            variances: variances.iter().map(|variance| variance / reach).collect(),
            along: NoiseMoments::of(variances, u, 0.0).along / reach,
            overlap_variance: limit.overlap_variance,
            drift: DMatrix::zeros(u.len(), 0),
            tilt: vec![0.0; u.len()],
            numerical,
            kind: limit.kind,
        }
    }

    /// Makes `estimate`, whose noise makes it longer than 1, that of v.
    pub(super) fn aim(&mut self, mut estimate: Vec<f64>) {
        self.overlap = normalize(&mut estimate).recip();
        self.vector = estimate;
    }

    /// Gives the noise in the entries other `variances`.
    pub(super) fn set_variances(&mut self, variances: Vec<f64>) {
        let before = dot(&self.variances, &self.variances);
        self.overlap_variance *=
            if before > 0.0 { dot(&variances, &variances) / before } else { 1.0 };
        self.variances = variances;
        self.along = self.variance_along(&self.vector);
    }

    pub(super) fn widen(&mut self, Widening { of_direction, of_strength }: Widening) {
        self.set_variances(self.variances.iter().map(|variance| of_direction * variance).collect());
        self.drift *= of_direction.sqrt();
        self.strength.se *= of_strength.sqrt();
    }

    /// The variance of the noise along the unit vector `x`.
    pub(super) fn variance_along(&self, x: &[f64]) -> f64 {
        self.variances.iter().zip(x).map(|(variance, x)| variance * x * x).sum()
    }

    /// Symmetric noise sends back a share `echo` of a limit. Rows with more than the usual `energies`
    /// send back more, which draws the limit towards them.
    pub(super) fn even_out_echo(&mut self, echo: f64, energies: &[f64]) {
        let usual: f64 = energies.iter().zip(&self.vector).map(|(energy, u)| energy * u * u).sum();
        self.vector
            .iter_mut()
            .zip(energies)
            .for_each(|(u, energy)| *u *= 1.0 - echo * (energy / usual - 1.0));
        normalize(&mut self.vector);
    }

    /// Adds a `bias` β δv + δβ v / k to the errors, as if it were chance.
    pub(super) fn allow_for(&mut self, bias: &[f64], order: usize) {
        let (beta, along) = (self.strength.value, dot(bias, &self.vector));
        let turn =
            bias.iter().zip(&self.vector).map(|(bias, u)| (bias - along * u) / beta).collect_vec();
        let growth = order as f64 * along;
        self.strength.se = self.strength.se.hypot(growth);
        add_scaled(&mut self.tilt, growth / beta, &turn);
        self.drift.extend(turn);
    }

    /// Multiplies β by `factor`, and v by `sign`.
    pub(crate) fn rescale(&mut self, factor: f64, sign: f64) {
        self.strength =
            Estimate { value: factor * self.strength.value, se: factor.abs() * self.strength.se };
        scale(&mut self.vector, sign);
    }

    pub(crate) fn vector(&self) -> &[f64] {
        &self.vector
    }

    /// The estimate of <a,v>, for the functional with the entries `(i, a_i)`.
    pub(super) fn functional(
        &self,
        entries: impl Iterator<Item = (usize, f64)> + Clone,
    ) -> Estimate {
        let &Self { kind, strength, overlap, along, overlap_variance, .. } = self;
        let limit =
            Calibration { kind, strength, overlap, pull: overlap.recip(), along, overlap_variance };
        let alone =
            limit.functional(Projection::of(entries.clone(), &self.variances, &self.vector));
        let unseen: f64 = entries.clone().map(|(i, a)| self.unseen[i] * a * a).sum();
        Estimate {
            value: alone.value,
            se: (alone.se.powi(2) + unseen + self.drift_along(entries))
                .sqrt()
                .hypot(self.numerical),
        }
    }

    pub(super) fn drift_along(&self, entries: impl Iterator<Item = (usize, f64)> + Clone) -> f64 {
        let along = |column: &[f64]| entries.clone().map(|(i, a)| a * column[i]).sum::<f64>();
        self.drift.as_slice().chunks(self.drift.nrows()).map(|column| along(column).powi(2)).sum()
    }
}
