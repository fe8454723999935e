//! Cuts batches into rounds of about equal length. Every rank is told the same timings, so all of them
//! cut alike; the cuts change no result.

use std::{
    collections::VecDeque,
    ops::Range,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::placement::Placement;
use crate::design::batch::Batch;

/// The seconds of a round: long beside the wait for its slowest rank, short beside a person's.
const ROUND_SECONDS: (f64, f64) = (0.02, 2.0);
/// A stop is noticed between chunks, and Open MPI leaves only a second after its SIGTERM.
const CHUNK_SECONDS: f64 = 0.02;
/// Trials differ in length a thousandfold, so each worker gets several chunks of a batch at a time.
const CHUNKS_PER_WORKER: u64 = 8;
/// Timings are trusted for this many times the trials behind them, which may have met no slow one.
const TRUST: u64 = 16;
/// The numbers that a round may keep, which every rank holds for a moment.
const KEPT_NUMBERS: f64 = 4e5;
/// The room of a kept trial, or of one of its steps, beside its overlaps, in numbers.
const RECORD_NUMBERS: usize = 24;

/// Trials that one thread, or one group of ranks, runs in a row.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub batch: usize,
    pub numbers: Range<u64>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Timing {
    trials: u64,
    core_seconds: f64,
}

impl Timing {
    fn add(&mut self, trials: u64, core_seconds: f64) {
        self.trials += trials;
        self.core_seconds += core_seconds;
    }

    fn mean(self) -> Option<f64> {
        (self.trials > 0).then(|| self.core_seconds / self.trials as f64)
    }
}

#[derive(Debug)]
struct Workload {
    left: Range<u64>,
    /// The core-seconds of a trial that uses its whole budget.
    worst: f64,
    kept_numbers: f64,
    timing: Timing,
}

#[derive(Debug)]
pub(super) struct Pace {
    /// The threads of all ranks.
    cores: u64,
    /// The trials that can run at once.
    workers: u64,
    workloads: Vec<Workload>,
    queue: VecDeque<usize>,
    /// The worst-case core-seconds of batches that have been announced but not yet asked for.
    upcoming: f64,
    /// The same of the trials that have been timed.
    timed: f64,
    timing: Timing,
    started: Instant,
}

impl Pace {
    pub(super) fn new(cores: u64) -> Self {
        Self {
            cores,
            workers: cores,
            workloads: Vec::new(),
            queue: VecDeque::new(),
            upcoming: 0.0,
            timed: 0.0,
            timing: Timing::default(),
            started: Instant::now(),
        }
    }

    pub(super) fn expect(&mut self, batches: &[Batch]) {
        self.upcoming = self.upcoming.max(worst_case(batches));
    }

    /// Turns to `batches`, of which so many trials are `done`.
    pub(super) fn begin(&mut self, batches: &[Batch], done: impl Iterator<Item = u64>) {
        self.upcoming = (self.upcoming - worst_case(batches)).max(0.0);
        let workload = |(batch, done): (&Batch, u64)| {
            let steps = if batch.design.trace { batch.cell.max_iter } else { 0 };
            let records = usize::from(batch.design.keeps()) + steps;
            Workload {
                left: done..batch.trials,
                worst: worst_trial(batch),
                kept_numbers: (records * (RECORD_NUMBERS + 2 * batch.strengths.len())) as f64,
                timing: Timing::default(),
            }
        };
        self.workloads = batches.iter().zip(done).map(workload).collect();
    }

    /// Lets the next rounds take turns among these batches, so that all are timed early.
    pub(super) fn queue(&mut self, batches: &[usize], placement: Placement) {
        self.queue = batches.iter().copied().collect();
        self.workers = placement.most_threads.map_or(placement.groups as u64, |_| self.cores);
    }

    /// The chunks of a round that takes no longer than `interval` if it can, until none are left.
    pub(super) fn next_round(&mut self, interval: Duration) -> Option<Vec<Chunk>> {
        let seconds = interval.as_secs_f64().clamp(ROUND_SECONDS.0, ROUND_SECONDS.1);
        let (mut time, mut room) = (seconds * self.cores as f64, KEPT_NUMBERS);
        let (mut chunks, least) = (Vec::new(), CHUNKS_PER_WORKER * self.workers);
        for _ in 0..self.queue.len() {
            let batch = self.queue.pop_front()?;
            let Workload { left, worst, kept_numbers, timing } = &mut self.workloads[batch];
            let (cost, wanted) = (timing.mean().unwrap_or(*worst), left.end - left.start);
            let fitting = (KEPT_NUMBERS / *kept_numbers) as u64;
            let safe = wanted as f64 * *worst <= time;
            let trusted = if safe { wanted } else { TRUST * timing.trials };
            let affordable = (time / cost).min(room / *kept_numbers) as u64;
            let count = trusted.min(affordable).max(fitting.clamp(self.workers, least)).min(wanted);

            let chunk_seconds = CHUNK_SECONDS * (self.cores / self.workers) as f64;
            let length = (count / least).min((chunk_seconds / cost) as u64).max(1);
            let end = left.start + count;
            let chunk = |start| Chunk { batch, numbers: start..end.min(start + length) };
            chunks.extend((left.start..end).step_by(length as usize).map(chunk));
            left.start = end;
            self.queue.extend((count < wanted).then_some(batch));
            time -= count as f64 * cost;
            room -= count as f64 * *kept_numbers;
            let chunks = chunks.len() as u64;
            if time <= 0.0 && chunks >= least || room <= 0.0 && chunks >= self.workers {
                break;
            }
        }
        (!chunks.is_empty()).then_some(chunks)
    }

    pub(super) fn measure(&mut self, batch: usize, trials: u64, core_seconds: f64) {
        self.workloads[batch].timing.add(trials, core_seconds);
        self.timing.add(trials, core_seconds);
        self.timed += trials as f64 * self.workloads[batch].worst;
    }

    /// The trials run, and the seconds since the start.
    pub(super) fn spent(&self) -> (u64, f64) {
        (self.timing.trials, self.started.elapsed().as_secs_f64())
    }

    /// Batches that have not been timed are taken to beat their worst case as the others did.
    pub(super) fn seconds_left(&self) -> f64 {
        let ratio = self.timing.core_seconds / self.timed;
        let left = |workload: &Workload| {
            let cost = workload.timing.mean().unwrap_or(workload.worst * ratio);
            (workload.left.end - workload.left.start) as f64 * cost
        };
        let left = self.workloads.iter().map(left).sum::<f64>() + self.upcoming * ratio;
        left * self.spent().1 / self.timing.core_seconds
    }
}

fn worst_trial(batch: &Batch) -> f64 {
    batch.core_seconds(batch.cost().steps())
}

fn worst_case(batches: &[Batch]) -> f64 {
    batches.iter().map(|batch| batch.trials as f64 * worst_trial(batch)).sum()
}
