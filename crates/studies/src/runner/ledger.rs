//! What has been done: a tally for each job, and a log of the trials that are kept.
//!
//! The log only grows, so saving never rewrites it. The checkpoint says which of its bytes count.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use tensor_core::{Communicator, agree};

use crate::{
    Design, Error, Trial,
    checkpoint::{self, Checkpoint, DAMAGED},
    encoding::{decode, encode},
    error::require,
    job::{Job, JobId},
    tally::Tally,
};

/// The state in a study's checkpoint. Later releases must read this layout, and that of [`Trial`].
#[derive(Debug, Default, Serialize, Deserialize)]
struct State {
    trials: u64,
    finished: bool,
    log_bytes: u64,
    entries: BTreeMap<JobId, Entry>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Entry {
    tally: Tally,
    blocks: Vec<Block>,
}

/// Where the log holds the trials of one job from one round.
#[derive(Debug, Serialize, Deserialize)]
struct Block {
    offset: u64,
    length: u64,
    checksum: u32,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    state: State,
    checkpoint: Option<Checkpoint>,
    /// The design of each seed, which is all that a [`JobId`] says of it.
    designs: BTreeMap<u64, Design>,
    /// Only rank 0 has it, and only once there is something in it.
    log: Option<File>,
}

impl Ledger {
    pub(super) fn new(checkpoint: Checkpoint, trials: u64) -> Self {
        Self {
            state: State { trials, ..State::default() },
            checkpoint: Some(checkpoint),
            ..Self::default()
        }
    }

    /// Refuses `job` if the entry under its name is not that of some of its own trials.
    pub(super) fn check(&self, job: &Job) -> Result<(), Error> {
        let tally = self.state.entries.get(&job.id).map(|entry| &entry.tally);
        let is_same = self.designs.get(&job.design.seed).is_none_or(|known| known == job.design)
            && tally.is_none_or(|tally| tally.spikes.len() == job.strengths.len());
        let reason =
            "this runner has another design with that seed: change it, or use a new runner";
        require(is_same, "seed", reason)?;
        let done = self.done(job);
        let reason = format_args!("a cell already has {done} trials: ask for at least as many");
        require(done <= job.trials, "trials", reason)
    }

    /// [Checks](Self::check) `job`, and keeps its seed for its design.
    pub(super) fn admit(&mut self, job: &Job) -> Result<(), Error> {
        self.check(job)?;
        self.designs.entry(job.design.seed).or_insert_with(|| job.design.clone());
        Ok(())
    }

    /// The trials of `job` that have been run: always its first ones.
    pub(super) fn done(&self, job: &Job) -> u64 {
        self.state.entries.get(&job.id).map_or(0, |entry| entry.tally.trials)
    }

    pub(super) fn tally(&self, job: &Job) -> Tally {
        self.state.entries[&job.id].tally.clone()
    }

    pub(super) fn add(&mut self, job: &Job, tally: &Tally) {
        self.state.entries.entry(job.id).or_default().tally.add(tally);
    }

    /// Appends `trials` to the log.
    pub(super) fn keep(&mut self, job: &Job, trials: &[&Trial]) -> Result<(), checkpoint::Error> {
        let (bytes, offset) = (encode(&trials), self.state.log_bytes);
        let appended = self.open_log().and_then(|mut log| {
            log.seek(SeekFrom::Start(offset))?;
            log.write_all(&bytes)
        });
        appended.map_err(|source| self.failure("write", source))?;
        let block = Block { offset, length: bytes.len() as u64, checksum: crc32fast::hash(&bytes) };
        self.state.log_bytes += block.length;
        self.state.entries.entry(job.id).or_default().blocks.push(block);
        Ok(())
    }

    pub(super) fn visit_trials(
        &self,
        job: &Job,
        mut visit: impl FnMut(&Trial) -> io::Result<()>,
    ) -> io::Result<()> {
        self.check(job).map_err(io::Error::other)?;
        let (Some(log), Some(entry)) = (&self.log, self.state.entries.get(&job.id)) else {
            return Ok(());
        };
        entry.blocks.iter().try_for_each(|block| {
            let bytes = read(log, block)?;
            let (trials, _): (Vec<Trial>, _) = decode(&bytes).ok_or(ErrorKind::InvalidData)?;
            trials.iter().try_for_each(&mut visit)
        })
    }

    /// Collective.
    pub(super) fn save(&mut self, finished: bool, ranks: &dyn Communicator) -> Result<(), Error> {
        self.state.finished = finished;
        let Some(checkpoint) = &self.checkpoint else { return Ok(()) };
        let synced = self.log.as_ref().map_or(Ok(()), File::sync_data);
        agree(ranks, synced.map_err(|source| self.failure("write", source)))?;
        Ok(checkpoint.save(&self.state, ranks)?)
    }

    /// Collective.
    pub(super) fn has_finished_before(&self, ranks: &dyn Communicator) -> bool {
        let saved = self.checkpoint.as_ref().and_then(|file| file.load::<State>(ranks).ok()?);
        saved.is_some_and(|saved| saved.finished && saved.trials == self.state.trials)
    }

    /// Collective: takes up the saved state, and says whether there was one. A refusal changes
    /// nothing.
    pub(super) fn load(&mut self, ranks: &dyn Communicator) -> Result<bool, Error> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(false) };
        let Some(saved) = checkpoint.load::<State>(ranks)? else { return Ok(false) };
        let reason = format_args!(
            "the checkpoint {} was made with {} trials: ask for at least as many",
            checkpoint.path().display(),
            saved.trials
        );
        require(saved.trials <= self.state.trials, "trials", reason)?;
        let saved = State { trials: self.state.trials, ..saved };
        let before = std::mem::replace(&mut self.state, saved);
        let has_log = ranks.rank() == 0 && self.state.log_bytes > 0;
        agree(ranks, if has_log { self.reopen_log() } else { Ok(()) })
            .inspect_err(|_| self.state = before)?;
        Ok(true)
    }

    /// Collective.
    pub(super) fn remove(&mut self, ranks: &dyn Communicator) -> Result<(), Error> {
        self.checkpoint.as_ref().map_or(Ok(()), |checkpoint| checkpoint.remove(ranks))?;
        if let Some(path) = self.log_path().filter(|_| ranks.rank() == 0) {
            // Without its checkpoint it is never read, so it does no harm if it stays.
            let _ = fs::remove_file(path);
        }
        Ok(())
    }

    fn log_path(&self) -> Option<PathBuf> {
        Some(self.checkpoint.as_ref()?.path().with_added_extension("trials"))
    }

    fn open_log(&mut self) -> io::Result<&File> {
        let log = match (self.log.take(), self.log_path()) {
            (Some(log), _) => log,
            (None, Some(path)) => {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                File::options().read(true).write(true).create(true).truncate(true).open(path)?
            }
            (None, None) => tempfile::tempfile()?,
        };
        Ok(self.log.insert(log))
    }

    /// Checks the whole log now, rather than at the end of the work.
    fn reopen_log(&mut self) -> Result<(), checkpoint::Error> {
        let path = self.log_path().unwrap_or_default();
        let checked = File::options().read(true).write(true).open(&path).and_then(|log| {
            let mut blocks = self.state.entries.values().flat_map(|entry| &entry.blocks);
            blocks.try_for_each(|block| read(&log, block).map(drop))?;
            log.set_len(self.state.log_bytes).map(|()| log)
        });
        self.log = Some(checked.map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::InvalidData => {
                let checkpoint = path.with_extension("");
                let reason = format!("needs {}, which is missing or {DAMAGED}", path.display());
                checkpoint::Error::Refused { path: checkpoint, reason }
            }
            _ => self.failure("read", error),
        })?);
        Ok(())
    }

    fn failure(&self, action: &'static str, source: io::Error) -> checkpoint::Error {
        let path = self.log_path().unwrap_or_else(std::env::temp_dir);
        checkpoint::Error::Io { action, path, source }
    }
}

fn read(mut log: &File, block: &Block) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    log.seek(SeekFrom::Start(block.offset))?;
    log.take(block.length).read_to_end(&mut bytes)?;
    let is_whole = crc32fast::hash(&bytes) == block.checksum;
    is_whole.then_some(bytes).ok_or(ErrorKind::InvalidData.into())
}
