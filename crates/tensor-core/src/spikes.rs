//! A sum of rank-one terms, as fitted to a tensor.

use serde::{Deserialize, Serialize};

use crate::Vectors;

/// The tensor Σ β_j u_j^⊗k.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spikes {
    /// The β_j.
    pub strengths: Vec<f64>,
    /// The unit vectors u_j.
    pub vectors: Vectors,
}

impl Spikes {
    /// No spikes yet, in `n` dimensions.
    pub fn none(n: usize) -> Self {
        Self { strengths: Vec::new(), vectors: Vectors::new(n) }
    }

    /// The number of terms.
    pub fn count(&self) -> usize {
        self.strengths.len()
    }

    /// Each strength with its vector.
    pub fn iter(&self) -> impl Iterator<Item = (f64, &[f64])> {
        self.strengths.iter().copied().zip(self.vectors.iter())
    }

    /// Adds a term.
    pub fn push(&mut self, strength: f64, vector: &[f64]) {
        self.strengths.push(strength);
        self.vectors.push(vector);
    }

    /// The terms with the given numbers, in that order.
    pub fn select(&self, terms: impl IntoIterator<Item = usize>) -> Self {
        let mut chosen = Self::none(self.vectors.dim());
        terms.into_iter().for_each(|term| chosen.push(self.strengths[term], &self.vectors[term]));
        chosen
    }
}
