//! Spreads trials over threads and ranks, in rounds between which it can save and stop.

mod ledger;
mod pace;
mod placement;

use std::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
    time::Instant,
};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tensor_core::{Alone, Communicator, Storage, agree};

pub(crate) use self::placement::Placement;
use self::{ledger::Ledger, pace::Pace};
use crate::{
    Error, Trial,
    checkpoint::{Action, Checkpoint, Schedule},
    encoding::gather,
    engine::Worker,
    job::Job,
    tally::Tally,
};

/// Trials that one thread, or one group of ranks, runs in a row.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Chunk {
    job: usize,
    numbers: Range<u64>,
}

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
    schedule: Schedule,
    progress: Box<dyn Fn(f64, f64) + 'a>,
    ledger: Ledger,
    pace: Pace,
}

impl<'a> Runner<'a> {
    /// A runner on `ranks`, each with its current rayon pool, that saves nothing and never stops.
    pub fn new(ranks: &'a dyn Communicator) -> Self {
        let mut threads = [rayon::current_num_threads() as f64];
        ranks.sum(&mut threads);
        Self {
            ranks,
            memory_limit: None,
            schedule: Schedule::never(),
            progress: Box::new(|_, _| {}),
            ledger: Ledger::default(),
            pace: Pace::new(threads[0] as u64),
        }
    }

    /// Keeps each rank within `memory_limit` bytes.
    pub fn with_memory_limit(self, memory_limit: Option<u64>) -> Self {
        Self { memory_limit, ..self }
    }

    /// Tells `progress` after each round the seconds spent, and an estimate of those left.
    pub fn with_progress(self, progress: impl Fn(f64, f64) + 'a) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Saves to `checkpoint`, and stops, as `schedule` says. Kept trials go to a file beside it.
    /// `trials` is the size of the work: it may be resumed with more, but not with fewer. Only the
    /// checkpoint's settings tell saved work from other work, so they must fix every design.
    pub fn with_checkpoint(self, checkpoint: Checkpoint, trials: u64, schedule: Schedule) -> Self {
        Self { ledger: Ledger::new(checkpoint, trials), schedule, ..self }
    }

    /// Goes on from the checkpoint, and says whether there was one.
    pub fn resume(&mut self) -> Result<bool, Error> {
        self.ledger.load(self.ranks)
    }

    /// Whether the checkpoint is that of this very work, finished.
    pub fn has_finished_before(&self) -> bool {
        self.ledger.has_finished_before(self.ranks)
    }

    /// Saves what has been done, and whether that is all.
    pub fn save(&mut self, finished: bool) -> Result<(), Error> {
        self.ledger.save(finished, self.ranks)
    }

    /// Deletes the checkpoint and the kept trials.
    pub fn discard(&mut self) -> Result<(), Error> {
        self.ledger.remove(self.ranks)
    }

    /// The trials that this runner has run itself, and the seconds that they took.
    pub fn spent(&self) -> (u64, f64) {
        self.pace.spent()
    }

    pub(crate) fn ranks(&self) -> &dyn Communicator {
        self.ranks
    }

    /// Announces that work like these `jobs` will be asked for, over several calls.
    pub(crate) fn expect(&mut self, jobs: &[Job]) {
        self.pace.expect(jobs);
    }

    pub(crate) fn visit_trials(
        &self,
        job: &Job,
        visit: impl FnMut(&Trial) -> std::io::Result<()>,
    ) -> std::io::Result<()> {
        self.ledger.visit_trials(job, visit)
    }

    /// The tally of each job, once all of its trials have been run.
    pub(crate) fn run(&mut self, jobs: &[Job]) -> Result<Vec<Tally>, Error> {
        jobs.iter().try_for_each(|job| self.ledger.admit(job))?;
        let place = |job| Placement::plan(job, self.memory_limit, self.ranks.size());
        let placements = jobs.iter().map(place).collect::<Result<Vec<_>, _>>()?;
        self.pace.begin(jobs, jobs.iter().map(|job| self.ledger.done(job)));
        let pending: Vec<_> =
            (0..jobs.len()).filter(|&j| self.ledger.done(&jobs[j]) < jobs[j].trials).collect();
        let alike = |&a: &usize, &b: &usize| {
            jobs[a].shape == jobs[b].shape && placements[a].groups == placements[b].groups
        };
        for stretch in pending.chunk_by(alike) {
            let tightest = stretch.iter().map(|&j| placements[j]).min_by_key(|p| p.most_threads);
            self.run_stretch(jobs, stretch, tightest.expect("a stretch is not empty"))?;
        }
        Ok(jobs.iter().map(|job| self.ledger.tally(job)).collect())
    }

    /// Finishes jobs that can share their groups of ranks and their tensors.
    fn run_stretch(
        &mut self,
        jobs: &[Job],
        stretch: &[usize],
        placement: Placement,
    ) -> Result<(), Error> {
        let ranks = self.ranks;
        // Neighbours share a node, so a group is a range of ranks.
        let group_number = ranks.rank() * placement.groups / ranks.size();
        let split = (placement.groups < ranks.size()).then(|| ranks.split(group_number));
        let group = split.as_deref().unwrap_or(&Alone);
        let precision = jobs[stretch[0]].design.precision;
        let storage = Storage { precision, memory_limit: self.memory_limit, ..Storage::default() };
        let mut worker = Worker::new(&storage, group);

        self.pace.queue(stretch, placement);
        while let Some(mut chunks) = self.pace.next_round(self.schedule.interval()) {
            chunks = chunks.into_iter().skip(group_number).step_by(placement.groups).collect();
            let outcomes = match placement.most_threads {
                Some(most) => self.side_by_side(jobs, &chunks, most, &storage),
                None => self.one_by_one(jobs, &chunks, &mut worker, group),
            };
            let mut outcomes = agree(ranks, outcomes)?;
            outcomes.retain(|_| group.rank() == 0);
            self.end_round(jobs, gather(ranks, &outcomes).into_iter().flatten().collect())?;
        }
        Ok(())
    }

    /// Each of up to `most` threads takes the next chunk when it is free.
    fn side_by_side(
        &self,
        jobs: &[Job],
        chunks: &[Chunk],
        most: usize,
        storage: &Storage,
    ) -> Result<Vec<Outcome>, tensor_core::Error> {
        let (next, schedule) = (AtomicUsize::new(0), &self.schedule);
        let threads = (0..most.min(rayon::current_num_threads())).into_par_iter().with_max_len(1);
        let outcomes = threads.flat_map_iter(|_| {
            let mut worker = Worker::new(storage, &Alone);
            std::iter::from_fn(|| chunks.get(next.fetch_add(1, Ordering::Relaxed)))
                .take_while(|_| !schedule.is_stopping())
                .map(move |chunk| run_chunk(&mut worker, jobs, chunk, 1))
        });
        outcomes.collect()
    }

    /// All threads of all ranks of the `group` work on one trial at a time.
    fn one_by_one(
        &self,
        jobs: &[Job],
        chunks: &[Chunk],
        worker: &mut Worker,
        group: &dyn Communicator,
    ) -> Result<Vec<Outcome>, tensor_core::Error> {
        let goes_on = || {
            let mut stopping = [f64::from(self.schedule.is_stopping())];
            group.sum(&mut stopping);
            stopping[0] == 0.0
        };
        let cores = group.size() * rayon::current_num_threads();
        let chunks = chunks.iter().take_while(|_| goes_on());
        chunks.map(|chunk| run_chunk(worker, jobs, chunk, cores)).collect()
    }

    fn end_round(&mut self, jobs: &[Job], mut outcomes: Vec<Outcome>) -> Result<(), Error> {
        outcomes.sort_by_key(|outcome| (outcome.chunk.job, outcome.chunk.numbers.start));
        let mut written = Ok(());
        for outcomes in outcomes.chunk_by(|a, b| a.chunk.job == b.chunk.job) {
            let (index, mut kept) = (outcomes[0].chunk.job, Vec::new());
            let job = &jobs[index];
            // A stop may leave gaps, and a tally is always that of the first so many trials.
            for outcome in outcomes {
                if outcome.chunk.numbers.start == self.ledger.done(job) {
                    self.ledger.add(job, &outcome.tally);
                    self.pace.measure(index, outcome.tally.trials, outcome.core_seconds);
                    kept.extend(&outcome.kept);
                }
            }
            if self.ranks.rank() == 0 && !kept.is_empty() {
                written = written.and_then(|()| self.ledger.keep(job, &kept));
            }
        }
        agree(self.ranks, written)?;
        (self.progress)(self.pace.spent().1, self.pace.seconds_left());
        match self.schedule.decide(self.ranks) {
            Action::Continue => Ok(()),
            Action::Save => self.save(false),
            Action::Stop => self.save(false).and(Err(Error::Stopped)),
        }
    }
}

fn run_chunk(
    worker: &mut Worker,
    jobs: &[Job],
    chunk: &Chunk,
    cores: usize,
) -> Result<Outcome, tensor_core::Error> {
    let (job, started) = (&jobs[chunk.job], Instant::now());
    let (mut tally, mut kept) = (Tally::default(), Vec::new());
    worker.run(job, chunk.numbers.clone(), |trial| {
        tally.count(trial, job.design.level);
        kept.extend(job.design.keeps().then(|| trial.clone()));
    })?;
    let core_seconds = started.elapsed().as_secs_f64() * cores as f64;
    Ok(Outcome { chunk: chunk.clone(), tally, kept, core_seconds })
}
