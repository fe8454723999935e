//! What every command is given: its ranks, its share of the machine, its folder and its observer.

use std::{
    fmt::Display,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use bytesize::ByteSize;
use serde::Serialize;
use serde_json::Value;
use tensor_core::{Alone, Communicator, Precision, Storage, agree};

use super::{
    observer::{Observer, Request},
    settings::General,
    watch::Watched,
};
use crate::{
    error::{Error, ErrorKind, Result},
    folder::LockedFolder,
    machine::system,
};

/// What a job ran on.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct Resources {
    /// The number of ranks.
    pub ranks: usize,
    /// The threads of this one.
    pub threads: usize,
    /// The bytes that each may use; `None` if the system does not say.
    pub memory_limit: Option<u64>,
}

/// A job under way.
pub struct Context<'a> {
    pub(crate) ranks: &'a dyn Communicator,
    pub(crate) observer: &'a dyn Observer,
    pub(crate) general: &'a General,
    pub(crate) resources: Resources,
    /// The CPUs that its threads may run on.
    pub(crate) cpus: usize,
    pub(crate) scratch: PathBuf,
    /// Whether its work has a use for a rough copy of the tensor.
    pub(crate) rough_copy: bool,
    /// Raised during [`watch`](Self::watch), to cut short the reading of a file.
    pub(crate) stop: Arc<AtomicBool>,
    pub(super) watched: Arc<Watched>,
    /// The folder of `out`, on rank 0.
    pub(crate) folder: Option<LockedFolder>,
    /// The `settings` and the `timings` of the result, which a command may add to.
    pub(crate) settings: Value,
    pub(crate) timings: Value,
}

impl<'a> Context<'a> {
    /// That of a job on one thread, with no limits, which nobody watches.
    pub(crate) fn bare(general: &'a General) -> Self {
        Self {
            ranks: &Alone,
            observer: &(),
            general,
            resources: Resources { ranks: 1, threads: 1, memory_limit: None },
            cpus: 1,
            scratch: general.scratch.clone().unwrap_or_else(system::scratch_folder),
            rough_copy: false,
            stop: Arc::default(),
            watched: Arc::default(),
            folder: None,
            settings: Value::Null,
            timings: Value::Null,
        }
    }

    /// How a tensor is stored in `precision`.
    pub(crate) fn storage(&self, precision: Precision) -> Storage {
        let Self { resources, scratch, .. } = self;
        Storage {
            precision,
            memory_limit: resources.memory_limit,
            scratch: scratch.clone(),
            rough_copy: self.rough_copy,
        }
    }

    /// The precision of a tensor that is drawn.
    pub(crate) fn precision(&self) -> Precision {
        self.general.precision.unwrap_or_default()
    }

    /// Whether this rank has been asked to stop. Others may not have been. Any thread may ask.
    pub(crate) fn is_stopping(&self) -> impl Fn() -> bool + Sync + Copy + use<'a> {
        let observer = self.observer;
        move || observer.request() == Request::Stop
    }

    /// Collective: fails on every rank if `result` is a failure on any. Whatever may fail on one
    /// rank alone, as opening a file may, goes through here before the next collective call.
    pub(crate) fn agree<T>(&self, result: Result<T, impl Into<Error>>) -> Result<T> {
        agree(self.ranks, result.map_err(Into::into))
    }

    /// The end of work that was stopped on request.
    pub(crate) fn stopped(&self) -> Error {
        let resumable = "stopped at a checkpoint: run the same command with `resume` to go on";
        let message = if self.general.out.is_some() { resumable } else { "stopped on request" };
        Error::new(ErrorKind::Stopped, message)
    }

    /// Collective: counts the seconds of some `work`, and passes on to it a request to stop.
    pub(crate) fn watch<T, E: Into<Error>>(
        &self,
        stage: &str,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T> {
        let done = self.watched.during(stage, &self.stop, work);
        let mut stops = [f64::from(self.stop.swap(false, Ordering::Relaxed))];
        self.ranks.sum(&mut stops);
        if stops[0] > 0.0 { Err(self.stopped()) } else { done.map_err(Into::into) }
    }

    /// Collective: fails unless a rank may use the bytes `needed` for some `work`.
    pub(crate) fn require_memory(&self, needed: u64, work: &str, lower: &str) -> Result<()> {
        let exceeded = self.resources.memory_limit.filter(|&limit| needed > limit);
        self.agree(exceeded.map_or(Ok(()), |limit| {
            let (needed, limit) = (size(needed), size(limit));
            let cause = format!("{work} needs {needed} per rank, but a rank may use {limit}");
            Err(Error::bad_input(format_args!("{cause}: lower {lower}")))
        }))
    }

    /// Collective: does `work` in the folder of `out`, if there is one.
    pub(crate) fn in_folder(
        &mut self,
        work: impl FnOnce(&mut LockedFolder) -> Result<()>,
    ) -> Result<()> {
        agree(self.ranks, self.folder.as_mut().map_or(Ok(()), work))
    }
}

/// A size in decimal units: `8.0 GB`.
pub(crate) fn size(bytes: u64) -> impl Display {
    ByteSize(bytes).display().si()
}
