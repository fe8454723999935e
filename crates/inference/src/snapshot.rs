//! What long work has achieved, apart from how it got there.

use power_iter::Run;
use serde::{Deserialize, Serialize};
use tensor_core::{Error, Spikes};

use crate::options::require;

/// Where a fit or an [`eig`](crate::eig) stands. The default is the beginning.
///
/// It holds spikes and iterates, in the tensor's [`unit`](tensor_core::Info::unit), and nothing that
/// can be measured again. Work that goes on from it, with the same tensor and options on any ranks,
/// measures the noise anew and may repeat one unfolding. It ends at the same answer to the tolerance;
/// plain steps go through the same iterates.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// The spikes that stand above the noise.
    pub accepted: SpikeSet,
    /// Those with some more, which are kept until the floor has had the chance to fall below them.
    pub provisional: Option<SpikeSet>,
    /// The spikes that are being refined or tested.
    pub pending: Option<Pending>,
    /// The runs of the rounds that have ended.
    pub runs: Vec<Run>,
    /// The runs of the round under way, each at the iterate that it goes on from.
    pub live: Vec<Run>,
}

/// Spikes that are fitted together.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SpikeSet {
    /// Their strengths and vectors.
    pub spikes: Spikes,
    /// For each spike, the steps of the run that found it.
    pub iterations: Vec<usize>,
    /// For each spike, how far it is from a limit, relative to its strength.
    pub errors: Vec<f64>,
    /// How they came to be where they are.
    pub origin: Origin,
    /// Whether to keep them for now even if they are below the floor, because the floor may be
    /// made of spikes that are yet to be found.
    pub provisional: bool,
}

/// How some spikes came to be where they are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// As limits of the tensor itself.
    #[default]
    Single,
    /// By joint refinement.
    Joint,
    /// One after another, since a joint refinement has failed to converge.
    Greedy,
}

/// Spikes that have yet to pass the noise floor.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pending {
    /// As they were before their refinement, which is what is left if it does not converge.
    pub proposed: SpikeSet,
    /// Where the refinement has moved them.
    pub refined: Spikes,
    /// The steps that it has taken.
    pub steps: usize,
}

impl From<SpikeSet> for Pending {
    fn from(proposed: SpikeSet) -> Self {
        Self { refined: proposed.spikes.clone(), proposed, steps: 0 }
    }
}

impl Snapshot {
    /// Fails unless it could have been taken of a tensor of side `n`.
    pub(crate) fn check(&self, n: usize) -> Result<(), Error> {
        let has = |spikes: &Spikes, count: usize| {
            (spikes.count(), spikes.vectors.as_flat().len()) == (count, count * n)
                && (count == 0 || spikes.vectors.dim() == n)
        };
        let is_whole = |set: &SpikeSet| {
            has(&set.spikes, set.errors.len()) && set.iterations.len() == set.errors.len()
        };
        let holds = is_whole(&self.accepted)
            && self.provisional.iter().all(is_whole)
            && self.pending.iter().all(|Pending { proposed, refined, .. }| {
                is_whole(proposed) && has(refined, proposed.errors.len())
            })
            && self.runs.iter().chain(&self.live).all(|run| run.vector.len() == n);
        require(holds, "snapshot", "be one that was taken of this tensor")
    }
}
