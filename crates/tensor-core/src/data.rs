//! What a fit asks of a tensor, however it is stored.

use serde::{Deserialize, Serialize};

use crate::{Error, Missing, Operator, Precision, Shape, Spikes, Vectors};

/// A tensor that can be fitted. Each method but [`info`](Self::info) is one pass over it, and is
/// collective where it is [`Distributed`](crate::Distributed).
///
/// No pass tells apart the orderings of the last k - 1 indices. Below, X̄ is the mean of X over them,
/// and S_i is slab i of X̄, unfolded to n rows.
pub trait Data: Operator {
    /// What is known of it without a pass.
    fn info(&self) -> Info;

    /// Measures R = X - `spikes`, which counts as zero in the `missing` cells.
    fn residual(&mut self, spikes: &Spikes, missing: Missing) -> Result<Residual, Error>;

    /// G x, for the Gram matrix G = Σ_i S_i S_iᵀ.
    fn apply_gram(&mut self, x: &[f64]) -> Result<Vec<f64>, Error>;

    /// The entries of X̄ in some cells. `indices` has the k indices of one cell after another.
    fn cells(&mut self, indices: &[usize]) -> Result<Vec<f64>, Error>;
}

/// What is known of a tensor without a pass over it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Info {
    /// Its side and order.
    pub shape: Shape,
    /// Its symmetry.
    pub structure: Structure,
    /// The rounding of its passes.
    pub precision: Precision,
    /// What 1 stands for in the results of its passes. A storage divides entries that are too large
    /// or too small to be squared by this.
    pub unit: f64,
}

/// The symmetry of a tensor, which decides the law of its noise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Structure {
    /// Whether the rows are those of a tensor that is the same under every ordering of its modes.
    pub symmetric: bool,
    /// How many orderings left it the same before any symmetrising, from 1 to k!. This relates the
    /// noise in the rows to that of one entry.
    pub copies: usize,
}

impl Structure {
    /// The paper's model, in which every entry has noise of its own.
    pub const INDEPENDENT: Self = Self { symmetric: false, copies: 1 };
}

/// What is left of a tensor once some spikes are taken out. `R[i,m]` is the sum of R[i, …] over the
/// orderings of the sorted tuple m, and `w_m(u)` is the product of u over that tuple.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Residual {
    /// For each spike u, `D_i = Σ_m R[i,m]² w_m(u)²`: the variance of R[u^(k-1)]_i, were R noise.
    pub variances: Vectors,
    /// The diagonal of R's Gram matrix; see [`Data::apply_gram`].
    pub gram_diagonal: Vec<f64>,
    /// For each i, the largest `|R[i,m]|`.
    pub peaks: Vec<f64>,
    /// The part of the [`energy`](Self::energy) in cells with a repeated index. It need be measured
    /// only where there are no spikes.
    pub repeated: f64,
}

impl Residual {
    /// The sums over no cells, for a side of `n` and so many `spikes`.
    pub fn zeros(n: usize, spikes: usize) -> Self {
        let variances = Vectors::zeros(n, spikes);
        Self { variances, gram_diagonal: vec![0.0; n], peaks: vec![0.0; n], repeated: 0.0 }
    }

    /// The sum of the squares of R, symmetrised in all modes but the first.
    pub fn energy(&self) -> f64 {
        self.gram_diagonal.iter().sum()
    }

    /// All of its numbers, in a fixed order.
    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        let Self { variances, gram_diagonal, peaks, repeated } = self;
        variances.as_flat_mut().iter_mut().chain(gram_diagonal).chain(peaks).chain([repeated])
    }
}
