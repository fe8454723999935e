//! Spreads trials over threads and ranks, in rounds between which they can be saved and stopped.

mod pace;
mod placement;
pub(crate) mod plan;
mod timing;

use std::{
    collections::BTreeMap,
    ops::ControlFlow,
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tensor_core::{Alone, Communicator, Storage, agree};

use self::{
    pace::{Chunk, Pace},
    placement::Placement,
};
use crate::{
    BatchId, Design, Error, Trial,
    design::batch::Batch,
    error::require,
    trial::{engine::Worker, tally::Tally},
};

/// The sums over the first so many trials of each cell: all that a [`Runner`] needs to go on.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tallies(BTreeMap<BatchId, Tally>);

/// What the observer of a [`Runner`] is shown after each round.
#[derive(Debug)]
#[non_exhaustive]
pub struct Round<'a> {
    /// All that has been done so far.
    pub tallies: &'a Tallies,
    /// This round's trials, in order, of each cell whose design keeps them.
    pub kept: Vec<(BatchId, Vec<Trial>)>,
    /// The seconds spent.
    pub spent: f64,
    /// An estimate of those left.
    pub left: f64,
}

type Observer<'a> = Box<dyn FnMut(Round) -> ControlFlow<()> + 'a>;

/// What came of a chunk.
#[derive(Serialize, Deserialize)]
struct Outcome {
    chunk: Chunk,
    tally: Tally,
    kept: Vec<Trial>,
    core_seconds: f64,
}

/// Runs trials and remembers what came of them, so that none is run twice. Its use is collective.
///
/// It takes one [`Design`](crate::Design) for each seed, and refuses fewer trials than a cell has.
pub struct Runner<'a> {
    ranks: &'a dyn Communicator,
    memory_limit: Option<u64>,
    /// The longest that a round should take.
    interval: Duration,
    observer: Observer<'a>,
    is_stopping: &'a (dyn Fn() -> bool + Sync),
    tallies: Tallies,
    /// The design of each seed, which is all that a [`BatchId`] says of it.
    designs: BTreeMap<u64, Design>,
    pace: Pace,
}

impl<'a> Runner<'a> {
    /// A runner on `ranks`, each with its current rayon pool, that never stops.
    pub fn new(ranks: &'a dyn Communicator) -> Self {
        let mut threads = [rayon::current_num_threads() as f64];
        ranks.sum(&mut threads);
        Self {
            ranks,
            memory_limit: None,
            interval: Duration::MAX,
            observer: Box::new(|_| ControlFlow::Continue(())),
            is_stopping: &|| false,
            tallies: Tallies::default(),
            designs: BTreeMap::new(),
            pace: Pace::new(threads[0] as u64),
        }
    }

    /// Keeps each rank within `memory_limit` bytes.
    pub fn with_memory_limit(self, memory_limit: Option<u64>) -> Self {
        Self { memory_limit, ..self }
    }

    /// Shows `observer` a round about once in each `interval`. If it breaks, as it must on all
    /// ranks or on none, the work ends with [`Error::Stopped`].
    pub fn with_observer(
        self,
        interval: Duration,
        observer: impl FnMut(Round) -> ControlFlow<()> + 'a,
    ) -> Self {
        Self { interval, observer: Box::new(observer), ..self }
    }

    /// Cuts a round short once `is_stopping`. The observer must then break.
    pub fn with_stop(self, is_stopping: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { is_stopping, ..self }
    }

    /// Goes on from the `tallies` of an earlier runner, which had the same designs.
    pub fn with_tallies(self, tallies: Tallies) -> Self {
        Self { tallies, ..self }
    }

    /// All that has been done.
    pub fn into_tallies(self) -> Tallies {
        self.tallies
    }

    /// The trials that this runner has run itself, and the seconds that they took.
    pub fn spent(&self) -> (u64, f64) {
        self.pace.spent()
    }

    /// Announces that work like these `batches` will be asked for, over several calls.
    pub(crate) fn expect(&mut self, batches: &[Batch]) {
        self.pace.expect(batches);
    }

    /// The trials of `batch` that have been run: always its first ones.
    fn done(&self, batch: &Batch) -> u64 {
        self.tallies.0.get(&batch.id).map_or(0, |tally| tally.trials)
    }

    /// Refuses `batch` if the tally under its name is not that of some of its own trials.
    fn admit(&mut self, batch: &Batch) -> Result<(), Error> {
        let known = self.designs.entry(batch.design.seed).or_insert_with(|| batch.design.clone());
        let tally = self.tallies.0.get(&batch.id);
        let is_same = known == batch.design
            && tally.is_none_or(|tally| tally.spikes.len() == batch.strengths.len());
        let reason =
            "this runner has another design with that seed: change it, or use a new runner";
        require(is_same, "seed", reason)?;
        let engine = tally.and_then(|tally| tally.engine).unwrap_or(batch.engine());
        let reason = format_args!("a cell already has {} trials: go on with those", engine.name());
        require(engine == batch.engine(), "engine", reason)?;
        let done = self.done(batch);
        let reason = format_args!("a cell already has {done} trials: ask for at least as many");
        require(done <= batch.trials, "trials", reason)
    }

    /// The tally of each batch, once all of its trials have been run.
    pub(crate) fn run(&mut self, batches: &[Batch]) -> Result<Vec<Tally>, Error> {
        batches.iter().try_for_each(|batch| self.admit(batch))?;
        let place = |batch| Placement::plan(batch, self.memory_limit, self.ranks.size());
        let placements = batches.iter().map(place).collect::<Result<Vec<_>, _>>()?;
        let done: Vec<_> = batches.iter().map(|batch| self.done(batch)).collect();
        self.pace.begin(batches, done.iter().copied());
        let pending: Vec<_> = (0..batches.len()).filter(|&j| done[j] < batches[j].trials).collect();
        let needs = |j: usize| (batches[j].shape, batches[j].storage(None), placements[j].groups);
        let alike = |&a: &usize, &b: &usize| needs(a) == needs(b);
        for stretch in pending.chunk_by(alike) {
            let tightest = stretch.iter().map(|&j| placements[j]).min_by_key(|p| p.most_threads);
            self.run_stretch(batches, stretch, tightest.expect("a stretch is not empty"))?;
        }
        Ok(batches.iter().map(|batch| self.tallies.0[&batch.id].clone()).collect())
    }

    /// Finishes batches that can share their groups of ranks and their tensors.
    fn run_stretch(
        &mut self,
        batches: &[Batch],
        stretch: &[usize],
        placement: Placement,
    ) -> Result<(), Error> {
        let ranks = self.ranks;
        // Neighbours share a node, so a group is a range of ranks.
        let group_number = ranks.rank() * placement.groups / ranks.size();
        let split = (placement.groups < ranks.size()).then(|| ranks.split(group_number));
        let group = split.as_deref().unwrap_or(&Alone);
        let storage = batches[stretch[0]].storage(self.memory_limit);
        let mut worker = Worker::new(&storage, group);

        self.pace.queue(stretch, placement);
        while let Some(mut chunks) = self.pace.next_round(self.interval) {
            chunks = chunks.into_iter().skip(group_number).step_by(placement.groups).collect();
            let outcomes = match placement.most_threads {
                Some(most) => self.side_by_side(batches, &chunks, most, &storage),
                None => self.one_by_one(batches, &chunks, &mut worker, group),
            };
            let mut outcomes = agree(ranks, outcomes)?;
            outcomes.retain(|_| group.rank() == 0);
            self.end_round(batches, gather(ranks, &outcomes))?;
        }
        Ok(())
    }

    /// Each of up to `most` threads takes the next chunk when it is free.
    fn side_by_side(
        &self,
        batches: &[Batch],
        chunks: &[Chunk],
        most: usize,
        storage: &Storage,
    ) -> Result<Vec<Outcome>, tensor_core::Error> {
        let (next, is_stopping) = (AtomicUsize::new(0), self.is_stopping);
        let threads = (0..most.min(rayon::current_num_threads())).into_par_iter().with_max_len(1);
        let outcomes = threads.flat_map_iter(|_| {
            let mut worker = Worker::new(storage, &Alone);
            std::iter::from_fn(|| chunks.get(next.fetch_add(1, Ordering::Relaxed)))
                .take_while(|_| !is_stopping())
                .map(move |chunk| run_chunk(&mut worker, batches, chunk, 1))
        });
        outcomes.collect()
    }

    /// All threads of all ranks of the `group` work on one trial at a time.
    fn one_by_one(
        &self,
        batches: &[Batch],
        chunks: &[Chunk],
        worker: &mut Worker,
        group: &dyn Communicator,
    ) -> Result<Vec<Outcome>, tensor_core::Error> {
        let goes_on = || {
            let mut stopping = [f64::from((self.is_stopping)())];
            group.sum(&mut stopping);
            stopping[0] == 0.0
        };
        let cores = group.size() * rayon::current_num_threads();
        let chunks = chunks.iter().take_while(|_| goes_on());
        chunks.map(|chunk| run_chunk(worker, batches, chunk, cores)).collect()
    }

    fn end_round(&mut self, batches: &[Batch], mut outcomes: Vec<Outcome>) -> Result<(), Error> {
        outcomes.sort_by_key(|outcome| (outcome.chunk.batch, outcome.chunk.numbers.start));
        let mut kept: Vec<(BatchId, Vec<Trial>)> = Vec::new();
        for Outcome { chunk, tally, kept: trials, core_seconds } in outcomes {
            let batch = &batches[chunk.batch];
            // A stop may leave gaps, and a tally is always that of the first so many trials.
            if chunk.numbers.start == self.done(batch) {
                self.tallies.0.entry(batch.id).or_default().add(&tally);
                self.pace.measure(chunk.batch, tally.trials, core_seconds);
                match kept.last_mut() {
                    Some((id, earlier)) if *id == batch.id => earlier.extend(trials),
                    _ => kept.extend(batch.design.keeps().then_some((batch.id, trials))),
                }
            }
        }
        let (spent, left) = (self.pace.spent().1, self.pace.seconds_left());
        let round = Round { tallies: &self.tallies, kept, spent, left };
        (self.observer)(round).continue_value().ok_or(Error::Stopped)
    }
}

/// Collective: the outcomes of all ranks.
fn gather(ranks: &dyn Communicator, outcomes: &[Outcome]) -> Vec<Outcome> {
    let config = bincode::config::standard();
    let own = bincode::serde::encode_to_vec(outcomes, config).expect("outcomes are plain data");
    let decode = |bytes: &Vec<u8>| -> Vec<Outcome> {
        bincode::serde::decode_from_slice(bytes, config).expect("ranks run the same program").0
    };
    ranks.gather(&own).iter().flat_map(decode).collect()
}

fn run_chunk(
    worker: &mut Worker,
    batches: &[Batch],
    chunk: &Chunk,
    cores: usize,
) -> Result<Outcome, tensor_core::Error> {
    let (batch, started) = (&batches[chunk.batch], Instant::now());
    let mut tally = Tally { engine: Some(batch.engine()), ..Tally::default() };
    let mut kept = Vec::new();
    worker.run(batch, chunk.numbers.clone(), |trial| {
        tally.count(trial, batch.design);
        kept.extend(batch.design.keeps().then(|| trial.clone()));
    })?;
    let core_seconds = started.elapsed().as_secs_f64() * cores as f64;
    Ok(Outcome { chunk: chunk.clone(), tally, kept, core_seconds })
}
