//! What a fit asks of a tensor, however it is stored.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Examined, FibrePass, Missing, Operator, Precision, Probes, Rest, Shape, Spikes, Vectors,
    fibres::{self, Cubes, LargestEntries, Step},
};

/// A tensor that can be fitted. Each method that can fail is one pass over it, and is collective
/// where it is [`Distributed`](crate::Distributed).
///
/// No pass tells apart the orderings of the last k - 1 indices. Below, X̄ is the mean of X over them,
/// and S_i is slab i of X̄, unfolded to n rows.
///
/// A storage needs only the first five methods. The others then visit all n^k cells in a
/// [`sweep`](Self::sweep), so one that lists few of them supplies those sums itself.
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
        fibres::sweep_cells(self, pass)
    }

    /// The indices of those [`listed`](Info::listed) entries that the caller would `keep`, each with all
    /// but the first in rising order.
    fn listed_cells(&mut self, _keep: &dyn Fn(&[usize]) -> bool) -> Vec<usize> {
        Vec::new()
    }

    /// A storage may keep a rough copy of the tensor as it was given, whose errors are independent noise,
    /// for the passes that ask for it in an [`Amendment`]. This makes the copy if it is due, and gives the
    /// most that it adds to the variance of a slab of some `rest`, as a share. Without a copy that is infinite.
    fn roughness(&mut self, _rest: &Residual) -> Result<f64, Error> {
        Ok(f64::INFINITY)
    }

    /// The images of `vectors`, summed in `f64`. The free mode is the `first` with that weight, and the
    /// later ones share the rest.
    fn apply_modes(&mut self, vectors: &Vectors, first: f64) -> Result<Vectors, Error> {
        let images = self.sweep(&Step { order: self.order(), first, vectors })?;
        Ok(Vectors::from_flat(vectors.dim(), images))
    }

    /// The sums that show whether a `rest` is noise.
    fn examine(&mut self, rest: Rest, probes: Probes) -> Result<Examined, Error> {
        fibres::examine(self.info().shape, rest, probes, |pass| self.sweep(pass))
    }

    /// M x and Mᵀ x, for the [`Contraction`](crate::Contraction) M of a `rest` with `u`.
    fn apply_contraction(&mut self, rest: Rest, u: &[f64], x: &[f64]) -> Result<Vectors, Error> {
        let (none, under) = (&Vectors::new(u.len()), &Vectors::from_rows(u.len(), [u]));
        let measured = &Residual::default();
        let (of_gram, of_flips, precision) = (none, none, Precision::F64);
        let probes = Probes { measured, symmetry: 0.0, of_gram, of_flips, under, precision };
        let examined = fibres::examine(self.info().shape, rest, probes, |pass| self.sweep(pass))?;
        Ok(examined.under[0].apply(x).unwrap_or_default())
    }

    /// For each slab, the `count` largest entries of a `rest` among the cells that are not zero in X,
    /// with the least of them last; or as many as there are, and then zeros. Each is k numbers: its size,
    /// in units that give all entries the same variance, and its later indices in rising order.
    fn largest_entries(&mut self, rest: Rest, count: usize) -> Result<Vec<f64>, Error> {
        let Info { shape, structure: Structure { symmetric, .. }, .. } = self.info();
        self.sweep(&LargestEntries { shape, symmetric, rest, count })
    }

    /// The images of the spikes of a `rest`, under the cubes of its entries: `Σ_m √c_m z[i,m]³ w_m(u)`, in
    /// the terms of [`Residual`].
    fn cubes(&mut self, rest: Rest) -> Result<Vectors, Error> {
        let images = self.sweep(&Cubes { order: self.order(), rest })?;
        Ok(Vectors::from_flat(rest.spikes.vectors.dim(), images))
    }
}

/// A change to what the passes over a tensor see. The default changes nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    /// The indices of some cells of X̄, all but the first in rising order, and their new values.
    pub replaced: Vec<(Vec<usize>, f64)>,
    /// After that, each cell is multiplied by these numbers d at each of its indices: X ∘ d^⊗k.
    pub scales: Option<Vec<f64>>,
    /// Whether steps, Gram products and examinations may read a [rough copy](Data::roughness) instead.
    pub rough: bool,
}

impl Amendment {
    /// A rough copy has the cells as they were given.
    pub(crate) fn allows_rough(&self) -> bool {
        self.rough && self.replaced.is_empty()
    }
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
    /// The number of its folded entries, if it lists only those that are not zero.
    pub listed: Option<u64>,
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
    /// For each i, the largest `|z[i,m]|`, or a bound on it.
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
}
