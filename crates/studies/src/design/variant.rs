//! What a study can compare: starts, methods, noises and numbers of starts.

use serde::{Deserialize, Serialize};
use spiked_model::Noise;

/// Where runs start, in cells that set no overlap.
// Checkpoints hold the numbers of these, and of the methods.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Init {
    /// Uniformly on the sphere.
    Random = 0,
    /// At (v + w) / |v + w| for the first spike v and a random unit vector w, as in the paper.
    Warm = 1,
    /// At the leading vector of an unfolding. Any further starts are random.
    Unfolding = 2,
    /// At each of the design's [`given`](crate::Design::given) vectors.
    #[serde(rename = "file")]
    Given = 3,
    /// At the leading vector of the trace. Any further starts are random.
    Trace = 4,
}

impl Init {
    /// Its name, as reports have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Random => "random",
            Self::Warm => "warm",
            Self::Unfolding => "unfolding",
            Self::Given => "given",
            Self::Trace => "trace",
        }
    }
}

/// What is done with the tensor of a trial.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// The paper's iteration.
    Power = 0,
    /// Approximate message passing, which is that same iteration under independent noise.
    Amp = 1,
    /// The whole of [`inference::fit`], which is told nothing of the model.
    Fit = 2,
}

impl Method {
    /// Its name, as flags and tables have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Power => "power",
            Self::Amp => "amp",
            Self::Fit => "fit",
        }
    }
}

/// One of the things that a study compares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    /// Where runs start.
    pub init: Init,
    /// What is run.
    pub method: Method,
    /// The symmetry of the noise.
    pub noise: Noise,
    /// The runs of a trial, of which that with the largest |eigenvalue| counts; or of each round of
    /// a fit.
    pub starts: usize,
}

impl Variant {
    /// The paper's experiment.
    pub const PAPER: Self =
        Self { init: Init::Random, method: Method::Power, noise: Noise::Iid, starts: 1 };

    /// Its part of a [`BatchId`](crate::BatchId).
    pub fn code(self) -> u64 {
        let symmetric = u64::from(self.noise == Noise::Symmetric);
        (self.starts as u64) << 12 | (self.init as u64) << 8 | (self.method as u64) << 4 | symmetric
    }
}
