//! What work needs, worked out without doing it.

use std::time::Instant;

use itertools::Itertools;
use power_iter::Stop;
use serde::Serialize;
use spiked_model::Laws;
use tensor_core::{Alone, Layout, Precision, Shape, Storage};

use crate::{
    Cell, Design, Engine, Error, Init, Method, Speed, Variant,
    design::{batch::Batch, cost::Cost},
    runner::placement::Placement,
    trial::engine::Worker,
};

/// The cells whose runs are sampled to guess the time; each speaks for those after it.
const SAMPLED_CELLS: usize = 64;
const SAMPLED_TRIALS: u64 = 32;
/// A sampled run that gets this far is taken to use its whole budget.
const SAMPLED_STEPS: usize = 100;
/// The same of one that would take this many core-seconds.
const SAMPLED_SECONDS: f64 = 2e-3;
/// The shares of their budget that runs which succeed at a threshold take: the middles of the four
/// quarters, as measured at k = 3 for a budget of 100. Longer budgets give about the same.
const ESCAPES: [f64; 4] = [0.17, 0.36, 0.58, 0.88];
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

    /// A rough guess at the time on such ranks, with cores like this one. It times a sample of
    /// tensor-free trials, and asks for the `speed` of so many runs on whole tensors of some
    /// shape and precision.
    pub fn seconds(
        &self,
        memory_limit: Option<u64>,
        ranks: usize,
        threads: usize,
        mut speed: impl FnMut(Shape, Precision, usize) -> Result<Speed, tensor_core::Error>,
    ) -> Result<f64, Error> {
        let trials = self.trials();
        let mut seconds = |batch: &Batch, slowness: f64, steps: &[f64]| -> Result<f64, Error> {
            let (cost, placement) = (batch.cost(), Placement::plan(batch, memory_limit, ranks)?);
            let sum: f64 = match batch.shape.zip(placement.layout) {
                Some((shape, Layout { streamed_rows, resident_rows, .. })) => {
                    let redrawn = streamed_rows as f64 / (streamed_rows + resident_rows) as f64;
                    let speed = speed(shape, batch.design.precision, batch.cell.variant.starts)?;
                    steps
                        .iter()
                        .map(|&steps| cost.dense_seconds(shape, steps, speed, redrawn))
                        .sum()
                }
                None => steps.iter().map(|&steps| slowness * cost.simulator_seconds(steps)).sum(),
            };
            let cores = placement.cores(trials, ranks, threads) as f64;
            Ok(batch.trials as f64 * sum / steps.len() as f64 / cores)
        };
        let mut total = 0.0;
        for (batches, is_search) in [(&self.cells, false), (&self.searches, true)] {
            let by_variant = batches.iter().into_group_map_by(|batch| batch.cell.variant.code());
            let length = batches.len().div_ceil(SAMPLED_CELLS).max(1);
            for batches in by_variant.values().flat_map(|batches| batches.chunks(length)) {
                let sample = Sample::take(batches[batches.len() / 2], is_search)?;
                for batch in batches {
                    let most = batch.cost().steps();
                    let steps: Vec<f64> = match batch.cell.variant.method {
                        Method::Fit => vec![most],
                        _ if is_search => ESCAPES.iter().flat_map(|x| [x * most, most]).collect(),
                        _ => sample.steps.iter().map(|steps| steps.unwrap_or(most)).collect(),
                    };
                    total += seconds(batch, sample.slowness, &steps)?;
                }
            }
        }
        Ok(total)
    }
}

/// What some trials showed.
struct Sample {
    /// The steps of each, unless it used its whole budget.
    steps: Vec<Option<f64>>,
    /// Their time, over that on a typical core.
    slowness: f64,
}

impl Sample {
    /// Runs trials like those of `batch`, in the nearest model that is tensor-free. The cost of a
    /// search lies in its long runs, so for one they are made to `fail`.
    fn take(batch: &Batch, fail: bool) -> Result<Self, Error> {
        let own = batch.cell.variant;
        let variant = match (batch.design.needs_dense(own), own.init) {
            (None, _) => Variant { starts: 1, ..own },
            (_, Init::Random) => Variant::PAPER,
            _ => Variant { init: Init::Warm, ..Variant::PAPER },
        };
        let engine = Some(Engine::TensorFree);
        let design = Design { engine, laws: Laws::default(), ..batch.design.clone() };
        let is_quick = |&steps: &usize| {
            let cost = Cost { design: &design, cell: Cell { variant, ..batch.cell } };
            cost.simulator_seconds(steps as f64) <= SAMPLED_SECONDS
        };
        let max_iter = (1..=batch.cell.max_iter.min(SAMPLED_STEPS)).rfind(is_quick).unwrap_or(1);
        let sweep = if fail { 0.0 } else { batch.cell.sweep };
        let cell = Cell { sweep, variant, max_iter, ..batch.cell };
        // With very many spikes, even one step may be past the simulator's limits.
        let Ok(twin) = Batch::new(&design, cell, 0, SAMPLED_TRIALS) else {
            return Ok(Self { steps: vec![None], slowness: 1.0 });
        };
        let (mut steps, mut ratios, mut started) = (Vec::new(), Vec::new(), Instant::now());
        Worker::new(&Storage::default(), &Alone).run(&twin, 0..SAMPLED_TRIALS, |trial| {
            let taken = trial.iterations as f64 + 1.0;
            ratios.push(started.elapsed().as_secs_f64() / twin.core_seconds(taken));
            steps.push((trial.stop != Stop::MaxIter).then_some(taken * own.starts as f64));
            started = Instant::now();
        })?;
        // The median, which a trial that lost its core to another process does not move.
        ratios.sort_by(f64::total_cmp);
        Ok(Self { steps, slowness: ratios[ratios.len() / 2] })
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::{Grid, Study};

    /// For tensors of 4 MB, of which each thread has its own.
    fn seconds(trials: u64, memory_limit: Option<u64>, threads: usize, step: f64) -> f64 {
        let design = Design { engine: Some(Engine::Dense), ..Design::default() };
        let study = Study { design, grid: Grid::over_n([100]), trials };
        let speed = |_, _, _| Ok(Speed { draw: step, step });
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
