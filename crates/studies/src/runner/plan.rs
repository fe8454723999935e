//! What work needs, worked out without doing it.

use std::time::Instant;

use power_iter::Stop;
use serde::Serialize;
use spiked_model::Noise;
use tensor_core::{Alone, Layout, Shape, Storage};

use crate::{
    Cell, Design, Engine, Error, Init, Speed, design::batch::Batch, runner::placement::Placement,
    trial::engine::Worker,
};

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

    /// A rough guess at the time on such ranks, with cores like this one. It times a sample of
    /// tensor-free trials, and asks for the `speed` of a design on whole tensors of some shape.
    pub fn seconds(
        &self,
        memory_limit: Option<u64>,
        ranks: usize,
        threads: usize,
        mut speed: impl FnMut(&Design, Shape) -> Result<Speed, tensor_core::Error>,
    ) -> Result<f64, Error> {
        let trials = self.trials();
        let mut seconds = |batch: &Batch, sample: Sample| -> Result<f64, Error> {
            let placement = Placement::plan(batch, memory_limit, ranks)?;
            let steps = [batch.steps() as f64, sample.steps];
            let [failure, success] = match batch.shape.zip(placement.layout) {
                Some((shape, Layout { streamed_rows, resident_rows, .. })) => {
                    let redrawn = streamed_rows as f64 / (streamed_rows + resident_rows) as f64;
                    let speed = speed(batch.design, shape)?;
                    steps.map(|steps| batch.dense_seconds(shape, steps, speed, redrawn))
                }
                None => steps.map(|steps| sample.slowness * batch.core_seconds(steps)),
            };
            let mean = sample.failing * failure + (1.0 - sample.failing) * success;
            Ok(batch.trials as f64 * mean / placement.cores(trials, ranks, threads) as f64)
        };
        let mut total = 0.0;
        for (batches, is_search) in [(&self.cells, false), (&self.searches, true)] {
            for batches in batches.chunks(batches.len().div_ceil(SAMPLED_CELLS).max(1)) {
                let sample = Sample::take(&batches[batches.len() / 2])?;
                for batch in batches {
                    let halved =
                        Sample { failing: 0.5, steps: batch.steps() as f64 / 3.0, ..sample };
                    total += seconds(batch, if is_search { halved } else { sample })?;
                }
            }
        }
        Ok(total)
    }
}

/// What some trials showed.
#[derive(Clone, Copy)]
struct Sample {
    /// The share that used their whole budget.
    failing: f64,
    /// The mean steps of the others.
    steps: f64,
    /// Their time, over that on a typical core.
    slowness: f64,
}

impl Sample {
    /// Runs trials like those of `batch`, in the nearest model that is tensor-free.
    fn take(batch: &Batch) -> Result<Self, Error> {
        let init = if batch.design.init == Init::Random { Init::Random } else { Init::Warm };
        let (engine, noise) = (Engine::TensorFree, Noise::Iid);
        let design = Design { engine, noise, init, starts: 1, ..batch.design.clone() };
        let cell = Cell { max_iter: batch.cell.max_iter.min(SAMPLED_STEPS), ..batch.cell };
        let twin = Batch::new(&design, cell, 0, SAMPLED_TRIALS)?;
        let (mut steps, mut ratios, mut started) = (Vec::new(), Vec::new(), Instant::now());
        Worker::new(&Storage::default(), &Alone).run(&twin, 0..SAMPLED_TRIALS, |trial| {
            let taken = trial.iterations + 1;
            ratios.push(started.elapsed().as_secs_f64() / twin.core_seconds(taken as f64));
            steps.extend((trial.stop != Stop::MaxIter).then_some(taken));
            started = Instant::now();
        })?;
        // The median, which a trial that lost its core to another process does not move.
        ratios.sort_by(f64::total_cmp);
        let total = steps.iter().sum::<usize>() * batch.design.runs();
        Ok(Self {
            failing: 1.0 - steps.len() as f64 / SAMPLED_TRIALS as f64,
            steps: total as f64 / steps.len().max(1) as f64,
            slowness: ratios[ratios.len() / 2],
        })
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::{Grid, Study};

    /// For tensors of 4 MB, of which each thread has its own.
    fn seconds(trials: u64, memory_limit: Option<u64>, threads: usize, step: f64) -> f64 {
        let design = Design { engine: Engine::Dense, ..Design::default() };
        let study = Study { design, grid: Grid::over_n([100]), trials };
        let speed = |_: &Design, _| Ok(Speed { draw: step, step });
        study.plan().unwrap().seconds(memory_limit, 1, threads, speed).unwrap()
    }

    #[test]
    fn the_time_follows_the_speed_and_the_threads_that_can_be_used() {
        let alone = seconds(64, None, 1, 1.0);
        for (time, share) in [
            (seconds(64, None, 1, 0.1), 10.0),
            (seconds(64, None, 8, 1.0), 8.0),
            (seconds(64, None, 1000, 1.0), 64.0),
            // Half of the limit is kept free, which leaves room for two.
            (seconds(64, Some(20_000_000), 8, 1.0), 2.0),
        ] {
            assert_relative_eq!(time, alone / share, max_relative = 1e-9);
        }
    }
}
