//! What work needs, worked out without doing it.

use power_iter::Stop;
use serde::Serialize;
use spiked_model::Noise;
use tensor_core::{Alone, Storage};

use crate::{Cell, Design, Engine, Error, Init, engine::Worker, job::Job, runner::Placement};

/// The cells whose runs are sampled to guess the time; each speaks for those after it.
const SAMPLED_CELLS: usize = 64;
const SAMPLED_TRIALS: u64 = 32;
/// A sampled run that gets this far is taken to use its whole budget.
const SAMPLED_STEPS: usize = 100;
/// The settings, tally and results of one spike in one cell, as measured on 100,000 cells.
const ROW_BYTES: u64 = 3000;

/// Work whose settings have been checked.
#[derive(Debug, Clone, Default)]
pub struct Plan<'a> {
    /// Cells at known strengths.
    pub(crate) cells: Vec<Job<'a>>,
    /// Searches, in which half the trials fail.
    pub(crate) searches: Vec<Job<'a>>,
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
    fn jobs(&self) -> impl Iterator<Item = &Job<'_>> {
        self.cells.iter().chain(&self.searches)
    }

    /// The trials in all; roughly, for a search.
    pub fn trials(&self) -> u64 {
        self.jobs().map(|job| job.trials).sum()
    }

    /// What `ranks` with so many `threads` need, or why `memory_limit` is too low for the work.
    pub fn needs(
        &self,
        memory_limit: Option<u64>,
        ranks: usize,
        threads: usize,
    ) -> Result<Needs, Error> {
        let least = Needs { bytes_per_rank: 0, groups: ranks, ranks_to_hold_all: 1 };
        let rows: u64 = self.jobs().map(|job| job.strengths.len() as u64).sum();
        self.jobs().try_fold(least, |needs, job| {
            let placement = Placement::plan(job, memory_limit, ranks)?;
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

    /// A rough guess at the time on such ranks, from a sample of tensor-free trials.
    pub fn seconds(
        &self,
        memory_limit: Option<u64>,
        ranks: usize,
        threads: usize,
    ) -> Result<f64, Error> {
        let seconds = |job: &Job, failing: f64, steps: f64| -> Result<f64, Error> {
            let placement = Placement::plan(job, memory_limit, ranks)?;
            let redrawn = placement.layout.map_or(0.0, |layout| {
                layout.streamed_rows as f64 / (layout.streamed_rows + layout.resident_rows) as f64
            });
            let [failure, success] =
                [job.steps() as f64, steps].map(|steps| job.core_seconds(steps, redrawn));
            let mean = failing * failure + (1.0 - failing) * success;
            Ok(job.trials as f64 * mean / (ranks * threads) as f64)
        };
        let mut total = 0.0;
        for jobs in self.cells.chunks(self.cells.len().div_ceil(SAMPLED_CELLS).max(1)) {
            let (failing, steps) = sample(&jobs[jobs.len() / 2])?;
            total += jobs.iter().map(|job| seconds(job, failing, steps)).sum::<Result<f64, _>>()?;
        }
        let searches = self.searches.iter().map(|job| seconds(job, 0.5, job.steps() as f64 / 3.0));
        Ok(total + searches.sum::<Result<f64, _>>()?)
    }
}

/// The share of trials that use their whole budget, and the mean steps of the others, in the
/// nearest model that is tensor-free.
fn sample(job: &Job) -> Result<(f64, f64), Error> {
    let init = if job.design.init == Init::Random { Init::Random } else { Init::Warm };
    let (engine, noise) = (Engine::TensorFree, Noise::Iid);
    let design = Design { engine, noise, init, starts: 1, ..job.design.clone() };
    let cell = Cell { max_iter: job.cell.max_iter.min(SAMPLED_STEPS), ..job.cell };
    let mut steps = Vec::new();
    let twin = Job::new(&design, cell, 0, SAMPLED_TRIALS)?;
    Worker::new(&Storage::default(), &Alone).run(&twin, 0..SAMPLED_TRIALS, |trial| {
        steps.extend((trial.stop != Stop::MaxIter).then_some(trial.iterations + 1));
    })?;
    let total = steps.iter().sum::<usize>() * job.design.runs();
    let failing = 1.0 - steps.len() as f64 / SAMPLED_TRIALS as f64;
    Ok((failing, total as f64 / steps.len().max(1) as f64))
}
