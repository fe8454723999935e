//! What some spikes leave of a tensor, and the sums by which that is judged.

use crate::{Instructions, Missing, Precision, Residual, Spikes, Vectors};

/// R = X̄ - `spikes`, which counts as zero in the `missing` cells. Its fibres are the vectors R[i, c, ·],
/// for a slab i and a sorted tuple c of k - 2 indices that has `o_c` orderings.
#[derive(Debug, Clone, Copy)]
pub struct Rest<'a> {
    /// The spikes that are taken out.
    pub spikes: &'a Spikes,
    /// The cells that the tensor lacks.
    pub missing: Missing,
}

/// What [`Data::examine`](crate::Data::examine) is asked of a [`Rest`].
#[derive(Debug, Clone, Copy)]
pub struct Probes<'a> {
    /// What [`Data::residual`](crate::Data::residual) gives for it.
    pub measured: &'a Residual,
    /// How alike its noise is in cells that differ only in which index comes first, from 0 to 1.
    pub symmetry: f64,
    /// Vectors for its Gram matrix G.
    pub of_gram: &'a Vectors,
    /// Vectors for the matrix of the variances that G's entries have if the cells' signs are flipped
    /// at random. That is `Σ ω f² f²ᵀ` over the fibres f, off its diagonal, with ω = `o_c²` for
    /// independent noise.
    pub of_flips: &'a Vectors,
    /// Vectors to contract it with.
    pub under: &'a Vectors,
    /// The least precision in which its spikes may be taken out, and the sums be taken.
    pub precision: Precision,
}

impl Probes<'_> {
    /// ω over `o_c²`, for a tensor of this `order` and a slab that stands so many `times` in c.
    /// Symmetric noise puts the same fibre in other slabs, where it flips along.
    #[inline(always)]
    pub(crate) fn echo(&self, order: usize, times: usize) -> f64 {
        1.0 + self.symmetry.powi(2) * ((order - 1) as f64 / (1 + times) as f64 - 1.0)
    }
}

/// The answers to some [`Probes`], in their order.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Examined {
    /// The images under the Gram matrix.
    pub of_gram: Vectors,
    /// The images under its variances.
    pub of_flips: Vectors,
    /// The contractions.
    pub under: Vec<Contraction>,
}

/// The matrix M = R[·, u^(k-2), ·], and the variances `V[i,j] = Σ_c (o_c w_c(u) R[i,c,j])²` of its entries.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Contraction {
    /// The rows of M, if the storage forms it. Otherwise its products come from
    /// [`Data::apply_contraction`](crate::Data::apply_contraction).
    pub matrix: Option<Vectors>,
    /// The sum of M's squares.
    pub squares: f64,
    /// The sum of V's squares.
    pub spread: f64,
    /// The sum of each row of V.
    pub row_variances: Vec<f64>,
    /// Vᵀ u²: the variances of Mᵀ u.
    pub later_variances: Vec<f64>,
}

impl Contraction {
    /// M x and Mᵀ x, if M is formed.
    pub fn apply(&self, x: &[f64]) -> Option<Vectors> {
        let (matrix, mut images) = (self.matrix.as_ref()?, Vectors::zeros(x.len(), 2));
        let instructions = Instructions::best();
        for (i, row) in matrix.iter().enumerate() {
            images[0][i] = instructions.dot(row, x);
            instructions.add_scaled(&mut images[1], x[i], row);
        }
        Some(images)
    }
}

/// Results of a pass to which each rank adds its share.
pub(crate) trait Sums {
    /// All of its numbers, in a fixed order.
    fn parts(&mut self) -> Vec<&mut [f64]>;
}

impl Sums for Vec<f64> {
    fn parts(&mut self) -> Vec<&mut [f64]> {
        vec![self]
    }
}

impl Sums for Vectors {
    fn parts(&mut self) -> Vec<&mut [f64]> {
        vec![self.as_flat_mut()]
    }
}

impl Sums for Residual {
    fn parts(&mut self) -> Vec<&mut [f64]> {
        let Self { variances, gram_diagonal, squares, fourth_powers, peaks, repeated } = self;
        let repeated = std::slice::from_mut(repeated);
        vec![variances.as_flat_mut(), gram_diagonal, squares, fourth_powers, peaks, repeated]
    }
}

impl Sums for Examined {
    fn parts(&mut self) -> Vec<&mut [f64]> {
        let mut parts = vec![self.of_gram.as_flat_mut(), self.of_flips.as_flat_mut()];
        for under in &mut self.under {
            let Contraction { matrix, squares, spread, row_variances, later_variances } = under;
            parts.extend(matrix.as_mut().map(Vectors::as_flat_mut));
            parts.extend([squares, spread].map(std::slice::from_mut));
            parts.extend([&mut row_variances[..], later_variances]);
        }
        parts
    }
}

/// Keeps the largest entries of one slab, as [`Data::largest_entries`](crate::Data::largest_entries) lists them.
pub(crate) struct Largest {
    slab: usize,
    symmetric: bool,
    count: usize,
    kept: Vec<(f64, crate::Indices)>,
    /// No entry up to this size will be among them.
    pub(crate) least: f64,
}

impl Largest {
    pub(crate) fn new(slab: usize, symmetric: bool, count: usize) -> Self {
        Self { slab, symmetric, count, kept: Vec::new(), least: 0.0 }
    }

    /// Offers the cell of R that has these `later` indices and this `value`.
    pub(crate) fn offer(&mut self, later: crate::Indices, value: f64) {
        let mut alike = later.clone();
        alike.extend(self.symmetric.then_some(self.slab));
        alike.sort_unstable();
        self.kept.push((value.abs() * (crate::orderings(&alike) as f64).sqrt(), later));
        if self.kept.len() == 2 * self.count {
            self.shorten();
            self.least = self.kept[self.count - 1].0;
        }
    }

    fn shorten(&mut self) {
        if self.kept.len() >= self.count {
            self.kept.select_nth_unstable_by(self.count - 1, |a, b| b.0.total_cmp(&a.0));
            self.kept.truncate(self.count);
        }
    }

    pub(crate) fn write(mut self, out: &mut [f64]) {
        self.shorten();
        let width = out.len() / self.count;
        for (out, (size, later)) in out.chunks_mut(width).zip(self.kept) {
            out[0] = size;
            out[1..].iter_mut().zip(later).for_each(|(out, j)| *out = j as f64);
        }
    }
}
