//! What work needs, worked out without doing it.

use itertools::Itertools;
use serde::Serialize;

use super::placement::Placement;
use crate::{Cell, Engine, Error, design::batch::Batch};

/// The settings, tally and results of one spike in one cell, as measured on 100,000 cells.
const ROW_BYTES: u64 = 3000;

/// Work whose settings have been checked.
#[derive(Debug, Clone, Default)]
pub struct Plan<'a> {
    /// Cells at known strengths.
    pub(crate) cells: Vec<Batch<'a>>,
    /// Searches, in which half the trials fail.
    pub(crate) searches: Vec<Batch<'a>>,
}

/// What the most demanding cell of a [`Plan`] needs on some number of ranks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Needs {
    /// The most memory of a rank.
    pub bytes_per_rank: u64,
    /// The groups of ranks that run its trials side by side.
    pub groups: usize,
    /// The fewest ranks that hold one of its tensors. With fewer, rows are drawn anew at each step.
    pub ranks_to_hold_all: usize,
}

impl Plan<'_> {
    fn batches(&self) -> impl Iterator<Item = &Batch<'_>> {
        self.cells.iter().chain(&self.searches)
    }

    /// Its cells, each with the engine that runs it.
    pub fn cells(&self) -> Vec<(Cell, Engine)> {
        self.batches().map(|batch| (batch.cell, batch.engine())).collect()
    }

    /// The engine of all of its cells, unless they differ in that.
    pub fn engine(&self) -> Option<Engine> {
        self.batches().map(Batch::engine).all_equal_value().ok()
    }

    /// The trials in all; roughly, for a search.
    pub fn trials(&self) -> u64 {
        self.batches().map(|batch| batch.trials).sum()
    }

    /// What `ranks` with so many `threads` need, or why `memory_limit` is too low for the work.
    pub fn needs(
        &self,
        memory_limit: Option<u64>,
        ranks: usize,
        threads: usize,
    ) -> Result<Needs, Error> {
        let least = Needs { bytes_per_rank: 0, groups: ranks, ranks_to_hold_all: 1 };
        let rows: u64 = self.batches().map(|batch| batch.strengths.len() as u64).sum();
        self.batches().try_fold(least, |needs, batch| {
            let placement = Placement::plan(batch, memory_limit, ranks)?;
            let holding = placement.layout.map_or(1, |layout| layout.ranks_to_hold_all);
            Ok(Needs {
                bytes_per_rank: needs
                    .bytes_per_rank
                    .max(placement.bytes_per_rank(threads) + rows * ROW_BYTES),
                groups: needs.groups.min(placement.groups),
                ranks_to_hold_all: needs.ranks_to_hold_all.max(holding),
            })
        })
    }
}
