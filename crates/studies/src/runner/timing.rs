//! How long a plan would take, from a sample of its trials.

use std::time::Instant;

use itertools::Itertools;
use power_iter::Stop;
use spiked_model::Laws;
use tensor_core::{Alone, Layout, Precision, Shape, Storage};

use super::{placement::Placement, plan::Plan};
use crate::{
    Cell, Design, Engine, Error, Init, Method, Speed, Variant,
    design::{batch::Batch, cost::Cost},
    trial::engine::Worker,
};

/// The cells whose runs are sampled; each speaks for its neighbours.
const SAMPLED_CELLS: usize = 64;
/// The same for fits, of each variant and size.
const SAMPLED_FITS: usize = 3;
const SAMPLED_TRIALS: u64 = 32;
/// A sampled run that gets this far is taken to use its whole budget.
const SAMPLED_STEPS: usize = 100;
/// The same of one that would take this many core-seconds.
const SAMPLED_SECONDS: f64 = 2e-3;
/// A sample of fits ends with the first that ends after so many seconds.
const FITTING_SECONDS: f64 = 0.2;
/// Fits are timed on up to about so many folded entries. From there on, their time follows the entries.
const FITTED_ENTRIES: usize = 4 << 20;
/// The shares of their budget that runs which succeed at a threshold take: the middles of the four
/// quarters, as measured at k = 3 for a budget of 100. Longer budgets give about the same.
const ESCAPES: [f64; 4] = [0.17, 0.36, 0.58, 0.88];

impl Plan<'_> {
    /// A rough guess at the time on such ranks, with cores like this one; call it in a pool of one
    /// thread. It times a sample of tensor-free trials and of fits, and asks for the `speed` of so
    /// many runs on whole tensors of some shape and precision.
    pub fn seconds(
        &self,
        memory_limit: Option<u64>,
        ranks: usize,
        threads: usize,
        mut speed: impl FnMut(Shape, Precision, usize) -> Result<Speed, tensor_core::Error>,
    ) -> Result<f64, Error> {
        let (trials, mut total) = (self.trials(), 0.0);
        for (batches, is_search) in [(&self.cells, false), (&self.searches, true)] {
            for neighbours in neighbourhoods(batches) {
                let middle = neighbours[neighbours.len() / 2];
                let sample = match fitted_shape(middle) {
                    Some(shape) => Sample::of_fits(middle, shape)?,
                    None => Sample::of_runs(middle, is_search)?,
                };
                for batch in neighbours {
                    let placement = Placement::plan(batch, memory_limit, ranks)?;
                    let each = sample.core_seconds(batch, placement.layout, &mut speed)?;
                    let cores = placement.cores(trials, ranks, threads);
                    total += batch.trials as f64 * each / cores as f64;
                }
            }
        }
        Ok(total)
    }
}

/// The `batches`, in groups for which one sample can speak.
fn neighbourhoods<'a>(batches: &'a [Batch<'a>]) -> Vec<Vec<&'a Batch<'a>>> {
    let octave = |batch| fitted_shape(batch).map(|shape| entries(shape).ilog2());
    let kinds =
        batches.iter().into_group_map_by(|&batch| (batch.cell.variant.code(), octave(batch)));
    let cut = |((_, octave), alike): (&(u64, Option<u32>), &Vec<&'a Batch<'a>>)| {
        let length = match octave {
            Some(_) => alike.len().div_ceil(SAMPLED_FITS),
            None => batches.len().div_ceil(SAMPLED_CELLS),
        };
        alike.chunks(length).map(<[_]>::to_vec).collect_vec()
    };
    kinds.iter().flat_map(cut).collect()
}

fn entries(shape: Shape) -> usize {
    shape.n() * shape.stride()
}

/// If `batch` is one of fits, the shape on which they are timed.
fn fitted_shape(batch: &Batch) -> Option<Shape> {
    let own = batch.shape.filter(|_| batch.cell.variant.method == Method::Fit)?;
    let least = own.n().min(batch.strengths.len() + 1);
    let shapes = (least..=own.n()).flat_map(|n| Shape::new(n, own.order()));
    shapes.take_while_inclusive(|&shape| entries(shape) < FITTED_ENTRIES).last()
}

/// What some trials showed.
struct Sample {
    lengths: Vec<Length>,
    /// Their time, over what [`Cost`] gives for a typical core.
    slowness: f64,
}

/// How long a trial is.
#[derive(Clone, Copy)]
enum Length {
    Steps(f64),
    ShareOfBudget(f64),
}

impl Sample {
    const WHOLE_BUDGET: Length = Length::ShareOfBudget(1.0);

    /// Runs trials like those of `batch`, in the nearest model that is tensor-free. The cost of a
    /// search lies in its long runs, so for one they are made to fail.
    fn of_runs(batch: &Batch, is_search: bool) -> Result<Self, Error> {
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
        let sweep = if is_search { 0.0 } else { batch.cell.sweep };
        let cell = Cell { sweep, variant, max_iter, ..batch.cell };
        // With very many spikes, even one step may be past the simulator's limits.
        let Ok(twin) = Batch::new(&design, cell, 0, SAMPLED_TRIALS) else {
            return Ok(Self { lengths: vec![Self::WHOLE_BUDGET], slowness: 1.0 });
        };
        let (mut lengths, mut ratios, mut started) = (Vec::new(), Vec::new(), Instant::now());
        Worker::new(&Storage::default(), &Alone).run(&twin, 0..SAMPLED_TRIALS, |trial| {
            let taken = trial.iterations as f64 + 1.0;
            ratios.push(started.elapsed().as_secs_f64() / twin.core_seconds(taken));
            lengths.push(match trial.stop {
                Stop::MaxIter => Self::WHOLE_BUDGET,
                _ => Length::Steps(taken * own.starts as f64),
            });
            started = Instant::now();
        })?;
        if is_search {
            let both = |share| [Length::ShareOfBudget(share), Self::WHOLE_BUDGET];
            lengths = ESCAPES.into_iter().flat_map(both).collect();
        }
        // The median, which a trial that lost its core to another process does not move.
        ratios.sort_by(f64::total_cmp);
        Ok(Self { lengths, slowness: ratios[ratios.len() / 2] })
    }

    /// Runs fits like those of `batch` on tensors of this `shape`, with spikes that are as far above
    /// the threshold of an unfolding.
    fn of_fits(batch: &Batch, shape: Shape) -> Result<Self, Error> {
        let (n, own) = (shape.n() as u64, batch.cell);
        let factor = (n as f64 / own.n as f64).powf((shape.order() as f64 - 2.0) / 4.0);
        let mut design = Design {
            beta: batch.strengths.iter().map(|beta| beta * factor).collect(),
            beta_exponent: 0.0,
            overlap_exponent: 0.0,
            ..batch.design.clone()
        };
        let mut cell = Cell { n, sweep: 1.0, overlap: batch.overlap, ..own };
        if n < own.n {
            // The user's vectors and coordinates belong to the longer side.
            (design.signal, design.given, design.contrast) = (None, None, None);
            if own.variant.init == Init::Given {
                cell.variant.init = Init::Warm;
            }
        }
        let twin = Batch::new(&design, cell, 0, SAMPLED_TRIALS)?;
        let storage = twin.storage(None);
        let (started, mut trials) = (Instant::now(), 0.0);
        let has_time = |_: &u64| started.elapsed().as_secs_f64() < FITTING_SECONDS;
        let numbers = (0..1).chain((1..SAMPLED_TRIALS).take_while(has_time));
        Worker::new(&storage, &Alone).run(&twin, numbers, |_| trials += 1.0)?;
        let typical = trials * twin.core_seconds(twin.cost().steps());
        let slowness = started.elapsed().as_secs_f64() / typical;
        Ok(Self { lengths: vec![Self::WHOLE_BUDGET], slowness })
    }

    /// The mean for a trial of `batch`, whose tensor has this `layout` if it is drawn.
    fn core_seconds(
        &self,
        batch: &Batch,
        layout: Option<Layout>,
        speed: impl FnOnce(Shape, Precision, usize) -> Result<Speed, tensor_core::Error>,
    ) -> Result<f64, Error> {
        let (cost, Variant { method, starts, .. }) = (batch.cost(), batch.cell.variant);
        let steps = self.lengths.iter().map(|length| match *length {
            Length::Steps(steps) => steps,
            Length::ShareOfBudget(share) => share * cost.steps(),
        });
        let sum: f64 = match batch.shape.zip(layout) {
            Some((shape, Layout { streamed_rows, resident_rows, .. })) => {
                let redrawn = streamed_rows as f64 / (streamed_rows + resident_rows) as f64;
                let (slowness, speed) = match method {
                    Method::Fit => (self.slowness, cost.typical_speed()),
                    _ => (1.0, speed(shape, batch.design.precision, starts)?),
                };
                steps.map(|steps| slowness * cost.dense_seconds(shape, steps, speed, redrawn)).sum()
            }
            None => steps.map(|steps| self.slowness * cost.simulator_seconds(steps)).sum(),
        };
        Ok(sum / self.lengths.len() as f64)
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
