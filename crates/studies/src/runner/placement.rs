//! How ranks and threads divide themselves among trials.

use tensor_core::Layout;

use crate::{
    Error,
    design::batch::Batch,
    error::{refuse, require},
};

/// A step on a smaller tensor is too short to share among threads, so each thread has its own.
const SMALL_TENSOR: u64 = 32 << 20;
/// For the program, and the trials that a round keeps.
const RESERVE: u64 = 32 << 20;

/// Where the trials of a cell run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Placement {
    /// The groups of ranks that run trials side by side. Each is just large enough for a tensor.
    pub groups: usize,
    /// If each thread runs trials of its own, the most threads of a rank that memory allows.
    pub most_threads: Option<usize>,
    /// The most memory that a trial takes on one rank.
    trial_bytes: u64,
    /// How a group holds its tensor, if there is one.
    pub layout: Option<Layout>,
}

impl Placement {
    pub(crate) fn plan(
        batch: &Batch,
        memory_limit: Option<u64>,
        ranks: usize,
    ) -> Result<Self, Error> {
        let limit = memory_limit.unwrap_or(u64::MAX);
        let room = limit - RESERVE.min(limit / 2);
        let fitting = |bytes: u64| usize::try_from(room / bytes).unwrap_or(usize::MAX);
        let Some(shape) = batch.shape else {
            let trial_bytes = batch.cost().simulator_bytes() as u64;
            let reason = format_args!(
                "a trial of so many steps needs {} MB: give fewer, or raise `memory_limit`",
                trial_bytes.div_ceil(1_000_000)
            );
            require(trial_bytes <= room, "max_iter", reason)?;
            let most_threads = Some(fitting(trial_bytes));
            return Ok(Self { groups: ranks, most_threads, trial_bytes, layout: None });
        };
        let storage = batch.storage(memory_limit);
        let plan = |ranks| Layout::plan(shape, &storage, ranks).map_err(|error| refuse("n", error));
        let groups = (ranks / plan(ranks)?.ranks_to_hold_all).max(1);
        let layout = plan(ranks / groups)?;
        let whole = layout.row_bytes.saturating_mul(shape.n() as u64);
        let is_small = layout.ranks_to_hold_all == 1 && whole <= SMALL_TENSOR;
        let whole =
            whole + if layout.rough_copy { whole / storage.precision.bytes() as u64 } else { 0 };
        Ok(Self {
            groups,
            most_threads: is_small.then(|| fitting(whole).max(1)),
            trial_bytes: if is_small { whole } else { layout.bytes_per_rank },
            layout: Some(layout),
        })
    }

    /// The cores that so many `trials` keep busy, on `ranks` with so many `threads`.
    pub(crate) fn cores(&self, trials: u64, ranks: usize, threads: usize) -> u64 {
        match self.most_threads {
            Some(most) => trials.min((ranks * most.min(threads)) as u64),
            None => trials.min(self.groups as u64) * (ranks / self.groups * threads) as u64,
        }
    }

    /// The most memory that a rank with `threads` needs.
    pub(crate) fn bytes_per_rank(&self, threads: usize) -> u64 {
        let side_by_side = |most: usize| RESERVE + self.trial_bytes * most.min(threads) as u64;
        self.most_threads.map_or(self.trial_bytes, side_by_side)
    }
}
