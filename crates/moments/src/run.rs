//! What a fit is asked for, and where it runs.

use inference::Level;
use tensor_core::{Alone, Communicator};

use crate::Error;

/// With fewer replicates, a standard error is little more than a guess.
const LEAST_REPLICATES: usize = 5;

/// The choices that both methods share.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Settings {
    /// The number of groups or components; `None` for as many as stand above the noise.
    pub rank: Option<usize>,
    /// The most that are sought when no rank is given.
    pub max_rank: usize,
    /// The level of the intervals.
    pub level: Level,
    /// The reweighted fits behind the intervals. With 0 there are no intervals.
    pub replicates: usize,
    /// The seed of every random choice.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { rank: None, max_rank: 60, level: Level::default(), replicates: 50, seed: 0 }
    }
}

impl Settings {
    /// Refuses values that cannot be followed.
    pub fn check(&self) -> Result<(), Error> {
        if self.rank == Some(0) {
            Err(Error::setting("rank", "be at least 1"))
        } else if self.max_rank == 0 {
            Err(Error::setting("max_rank", "be at least 1"))
        } else if (1..LEAST_REPLICATES).contains(&self.replicates) {
            let rule = format!("be at least {LEAST_REPLICATES}, or 0 for no intervals");
            Err(Error::setting("replicates", rule))
        } else {
            Ok(())
        }
    }
}

/// What a fit is about to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// A pass that measures the noise.
    Floor,
    /// A pass that whitens the samples.
    Whitening,
    /// A step of the power iteration.
    Iteration,
    /// Some more replicates.
    Replicates {
        /// How many are finished.
        done: usize,
        /// How many there will be.
        total: usize,
    },
}

/// The ranks that share a fit, and who watches it.
///
/// Every rank holds all the samples and computes the same estimate. They share out the replicates.
pub struct Run<'a> {
    /// The ranks.
    pub ranks: &'a dyn Communicator,
    /// The bytes that replicates in flight may take on this rank. It limits how many run at once.
    pub memory: u64,
    /// Called between passes, equally often on every rank. Its error ends the fit.
    pub observe: &'a mut dyn FnMut(Stage) -> Result<(), tensor_core::Error>,
}

impl<'a> Run<'a> {
    /// One process, with no limit on its memory.
    pub fn alone(observe: &'a mut dyn FnMut(Stage) -> Result<(), tensor_core::Error>) -> Self {
        Self { ranks: &Alone, memory: u64::MAX, observe }
    }
}
