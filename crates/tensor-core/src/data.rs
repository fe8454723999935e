//! What a fit asks of a tensor, however it is stored.

use serde::{Deserialize, Serialize};

use crate::{Error, FibrePass, Missing, Operator, Precision, Shape, Spikes, Vectors};

/// A tensor that can be fitted. Each method that can fail is one pass over it, and is collective
/// where it is [`Distributed`](crate::Distributed).
///
/// No pass tells apart the orderings of the last k - 1 indices. Below, X̄ is the mean of X over them,
/// and S_i is slab i of X̄, unfolded to n rows.
pub trait Data: Operator {
    /// What is known of it without a pass.
    fn info(&self) -> Info;

    /// From now on X is the tensor as it was given, with this `amendment` in place of the earlier one,
    /// which is returned.
    fn amend(&mut self, amendment: Amendment) -> Amendment;

    /// Measures R = X - `spikes`, which counts as zero in the `missing` cells.
    fn residual(&mut self, spikes: &Spikes, missing: Missing) -> Result<Residual, Error>;

    /// G x, for the Gram matrix G = Σ_i S_i S_iᵀ.
    fn apply_gram(&mut self, x: &[f64]) -> Result<Vec<f64>, Error>;

    /// The entries of X̄ in some cells. `indices` has the k indices of one cell after another.
    fn cells(&mut self, indices: &[usize]) -> Result<Vec<f64>, Error>;

    /// Shows `pass` every slab of X̄, and returns its results. A storage can do this faster than
    /// through its [`cells`](Self::cells).
    fn sweep(&mut self, pass: &dyn FibrePass) -> Result<Vec<f64>, Error> {
        crate::fibres::sweep_cells(self, pass)
    }
}

/// A change to what the passes over a tensor see. The default changes nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    /// The indices of some cells of X̄, all but the first in rising order, and their new values.
    pub replaced: Vec<(Vec<usize>, f64)>,
    /// After that, each cell is multiplied by these numbers d at each of its indices: X ∘ d^⊗k.
    pub scales: Option<Vec<f64>>,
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
/// c_m orderings of the sorted tuple m, and `w_m(u)` is the product of u over that tuple. The entry
/// `z[i,m] = R[i,m] / √c_m` has the variance of one cell, if the cells are independent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Residual {
    /// For each spike u, `D_i = Σ_m R[i,m]² w_m(u)²`: the variance of R[u^(k-1)]_i, were R noise.
    pub variances: Vectors,
    /// The diagonal of R's Gram matrix; see [`Data::apply_gram`].
    pub gram_diagonal: Vec<f64>,
    /// For each i, the sum of the `z[i,m]²`.
    pub squares: Vec<f64>,
    /// For each i, the sum of the `z[i,m]⁴`.
    pub fourth_powers: Vec<f64>,
    /// For each i, the largest `|z[i,m]|`.
    pub peaks: Vec<f64>,
    /// The part of the [`energy`](Self::energy) in cells with a repeated index. It need be measured
    /// only where there are no spikes and no scales.
    pub repeated: f64,
}

impl Residual {
    /// The sums over no cells, for a side of `n` and so many `spikes`.
    pub fn zeros(n: usize, spikes: usize) -> Self {
        let [gram_diagonal, squares, fourth_powers, peaks] = [n; 4].map(|n| vec![0.0; n]);
        let variances = Vectors::zeros(n, spikes);
        Self { variances, gram_diagonal, squares, fourth_powers, peaks, repeated: 0.0 }
    }

    /// The sum of the squares of R, symmetrised in all modes but the first.
    pub fn energy(&self) -> f64 {
        self.gram_diagonal.iter().sum()
    }

    /// All of its numbers, in a fixed order.
    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        let Self { variances, gram_diagonal, squares, fourth_powers, peaks, repeated } = self;
        let by_index = [gram_diagonal, squares, fourth_powers, peaks].into_iter().flatten();
        variances.as_flat_mut().iter_mut().chain(by_index).chain([repeated])
    }
}
