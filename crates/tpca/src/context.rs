//! What every command is given: its ranks, its resources, and its ways to the user.

use std::{
    env,
    error::Error as _,
    ffi::OsString,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
};

use jobs::Share;
use serde::Serialize;
use serde_json::json;
use tensor_core::{Communicator, Precision, Storage, agree};

use crate::{
    error::{Error, Result},
    flags::Flags,
    output::Output,
    progress::Progress,
    text,
};

/// Unlike /tmp, which is often held in memory, this is on a disk.
const DEFAULT_SCRATCH: &str = "/var/tmp";

pub(crate) struct Context<'a> {
    /// `tpca` or `tpca-dist`.
    pub program: &'static str,
    pub ranks: &'a dyn Communicator,
    pub flags: &'a Flags,
    /// The threads of this rank, which make up rayon's global pool.
    pub threads: usize,
    /// The CPUs that they may run on.
    cpus: usize,
    /// The bytes that each rank may use; the same on all of them.
    pub memory_limit: Option<u64>,
    pub scratch: PathBuf,
    pub output: Output,
    pub progress: Progress,
    /// Raised by a signal.
    pub stop: Arc<AtomicBool>,
}

impl<'a> Context<'a> {
    /// Collective: shares out the machine, starts the threads and checks `--out`.
    pub(crate) fn new(
        program: &'static str,
        arguments: &[OsString],
        command: &str,
        flags: &'a Flags,
        ranks: &'a dyn Communicator,
        stop: Arc<AtomicBool>,
    ) -> Result<Self> {
        // A plan for other ranks says nothing of their CPUs: take the usual one for each.
        let share = Share::find(ranks, flags.threads.or(flags.ranks.and(Some(1))));
        let threads = share.threads;
        let memory_limit = flags.memory_limit.or(share.memory);
        let arguments: Vec<_> = arguments.iter().skip(1).map(|a| a.to_string_lossy()).collect();
        let heading = json!({
            "command": command,
            "arguments": arguments,
            "resources": {"ranks": ranks.size(), "threads": threads, "memory_limit": memory_limit},
        });
        let speaks = ranks.rank() == 0;
        let output = start_threads(threads).and_then(|()| Output::new(flags, speaks, heading));
        let progress = Progress::new(speaks && !flags.quiet);
        if output.as_ref().is_ok_and(Output::is_unguarded) {
            progress.note("the file system of --out has no locks: start no second run there");
        }
        if threads > share.cpus {
            progress.note(&format!(
                "{threads} threads take turns on the {} that this process may use; if mpirun \
                 bound it there, pass --bind-to none",
                text::plural(share.cpus, "CPU")
            ));
        }
        let temporary = || env::var_os("TMPDIR").filter(|path| !path.is_empty()).map(PathBuf::from);
        Ok(Self {
            program,
            ranks,
            flags,
            threads,
            cpus: share.cpus,
            memory_limit,
            scratch: flags.scratch.clone().or_else(temporary).unwrap_or(DEFAULT_SCRATCH.into()),
            output: agree(ranks, output)?,
            progress,
            stop,
        })
    }

    /// How a tensor may be stored: in `precision`, unless `--precision` says otherwise.
    pub(crate) fn storage(&self, precision: Precision) -> Storage {
        Storage {
            precision: self.flags.precision.unwrap_or(precision),
            memory_limit: self.memory_limit,
            scratch: self.scratch.clone(),
        }
    }

    /// The ranks that `--dry-run` plans for.
    pub(crate) fn planned_ranks(&self) -> usize {
        self.flags.ranks.unwrap_or(self.ranks.size())
    }

    /// The threads of each such rank that can run at once. Other ranks have a CPU for each.
    pub(crate) fn planned_cores(&self) -> usize {
        if self.flags.ranks.is_some() { self.threads } else { self.threads.min(self.cpus) }
    }

    /// Collective: fails on every rank if `result` is a failure on any. Whatever may fail on one
    /// rank alone, as opening a file may, goes through here before the next collective call.
    pub(crate) fn agree<T>(&self, result: std::result::Result<T, impl Into<Error>>) -> Result<T> {
        agree(self.ranks, result.map_err(Into::into))
    }

    /// Ends a command: see [`Output::finish`]. Other ranks do not wait for it.
    pub(crate) fn finish(
        &self,
        settings: &impl Serialize,
        timings: &impl Serialize,
        result: &impl Serialize,
        report: impl FnOnce() -> String,
    ) -> Result<()> {
        self.progress.clear();
        self.output.finish(settings, timings, result, report)
    }
}

/// The main thread is one of the pool, so a parallel loop over a small tensor costs no hand-over.
fn start_threads(threads: usize) -> Result<()> {
    match rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global() {
        // An error with no cause says that a pool exists: that of a program which embeds this one.
        Err(error) if error.source().is_some() => Err(Error::failure(format_args!(
            "cannot start {threads} threads: {error}; ask for fewer with --threads"
        ))),
        _ => Ok(()),
    }
}
