//! Random streams that belong to a piece of work, never to a thread or a rank.

use rand::Rng;
use rand_distr::{Distribution, StandardNormal};
use rand_pcg::Pcg64Dxsm;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Vectors, normalize};

/// The generator behind every random number. It is portable and does not change between releases.
pub type Stream = Pcg64Dxsm;

/// What a stream is drawn for. The numbers are part of what a seed means: never change them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The planted spikes.
    Spikes = 1,
    /// The folded noise.
    Noise = 2,
    /// The spread of each folded sum over its cells.
    Spread = 3,
    /// The starts of the iteration.
    Start = 4,
    /// The first guess of an unfolding.
    Unfolding = 5,
    /// A whole tensor-free trial.
    TensorFree = 6,
    /// Which way the entries of a rough copy are rounded.
    Rounding = 15,
    /// The signs that reweight samples.
    Reweighting = 16,
}

/// Names a piece of work, such as one trial of a study, by a hash of the seed and of its labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key(u128);

impl Key {
    /// The key of a whole run.
    pub fn new(seed: u64) -> Self {
        Self(0).with(seed)
    }

    /// The key of the part of this work that `label` names.
    pub fn with(self, label: u64) -> Self {
        let mut bytes = [0; 24];
        bytes[..16].copy_from_slice(&self.0.to_le_bytes());
        bytes[16..].copy_from_slice(&label.to_le_bytes());
        Self(xxh3_128(&bytes))
    }

    /// Stream number `index` for `purpose`.
    pub fn stream(self, purpose: Purpose, index: u64) -> Stream {
        // PCG streams that share a state are correlated, so both halves are hashes.
        let state = self.with(purpose as u64).with(index);
        Stream::new(state.0, state.with(0).0)
    }

    /// Vectors uniform on the unit sphere, one from each of the streams `indices`.
    pub fn unit_vectors(
        self,
        purpose: Purpose,
        n: usize,
        indices: std::ops::Range<u64>,
    ) -> Vectors {
        Vectors::from_rows(n, indices.map(|i| unit_vector(n, &mut self.stream(purpose, i))))
    }
}

/// A vector uniform on the unit sphere.
pub fn unit_vector(n: usize, stream: &mut impl Rng) -> Vec<f64> {
    let mut vector: Vec<f64> = StandardNormal.sample_iter(stream).take(n).collect();
    normalize(&mut vector);
    vector
}
