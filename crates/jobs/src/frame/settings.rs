//! What a job is told: the options of its command, and those that all commands take.

use std::{fmt::Display, ops::RangeInclusive, path::PathBuf, time::Duration};

use tensor_core::Precision;

use crate::error::{Error, Result};

/// More threads than any node has CPUs: a count above this is a slip of the hand.
const MAX_THREADS: usize = 4096;
/// No run fits in less, so a smaller limit has lost its unit.
const MIN_MEMORY: u64 = 1_000_000;

/// The settings that every command takes. Each has the name and the meaning of its flag.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct General {
    /// The seed of every random draw.
    pub seed: u64,
    /// How the tensor is stored; by default `f32` only for data of `f32` or narrower floats.
    pub precision: Option<Precision>,
    /// The threads of a rank; by default its share of its node's CPUs. Several ranks keep those of
    /// their first job.
    pub threads: Option<usize>,
    /// The bytes of a rank, beyond which a tensor is streamed; by default its share of its node.
    pub memory_limit: Option<u64>,
    /// The folder for the streamed part of a tensor; by default `$TMPDIR`, or else `/var/tmp`.
    pub scratch: Option<PathBuf>,
    /// The folder for the checkpoint and the result. It is checked and locked before the work.
    pub out: Option<PathBuf>,
    /// Whether to go on from the checkpoint in `out`, if there is one.
    pub resume: bool,
    /// Whether a study may replace other work in `out`.
    pub overwrite: bool,
    /// How often to save; by default every minute for a fit, and every 5 seconds for a study.
    pub checkpoint_every: Option<Duration>,
    /// Whether a study with no `out` makes a folder for its checkpoint once it is long, or stopped.
    pub rescue: bool,
    /// Whether a fit with no `out` keeps every step, for a picture of its convergence.
    pub keep_steps: bool,
}

impl Default for General {
    fn default() -> Self {
        Self {
            seed: 1,
            precision: None,
            threads: None,
            memory_limit: None,
            scratch: None,
            out: None,
            resume: false,
            overwrite: false,
            checkpoint_every: None,
            rescue: false,
            keep_steps: false,
        }
    }
}

/// Options that can be checked before any data is seen.
pub trait Check: Default {
    /// Fails on a value that no run could follow.
    fn check(&self) -> Result<()>;
}

impl Check for General {
    fn check(&self) -> Result<()> {
        within(self.threads, 1..=MAX_THREADS, "threads")?;
        let is_size = self.memory_limit.is_none_or(|bytes| bytes >= MIN_MEMORY);
        require(
            is_size,
            "memory_limit",
            "give a size of at least 1M with its unit, as 300M or 8G",
        )?;
        let has_folder = self.out.is_some() || !self.resume;
        require(has_folder, "resume", "it needs `out`, the folder of the checkpoint")
    }
}

/// The checked settings of the command `C`. The default is that of the command line.
#[derive(Debug, Clone, Default)]
pub struct Settings<C> {
    pub(crate) command: C,
    pub(crate) general: General,
}

impl<C: Check> Settings<C> {
    /// The defaults as `edit` leaves them, or an error that names the setting at fault.
    pub fn new(edit: impl FnOnce(&mut C, &mut General)) -> Result<Self> {
        let (mut command, mut general): (C, General) = Default::default();
        edit(&mut command, &mut general);
        general.check()?;
        command.check().map(|()| Self { command, general })
    }

    /// The command's own options.
    pub fn command(&self) -> &C {
        &self.command
    }

    /// Those that all commands take.
    pub fn general(&self) -> &General {
        &self.general
    }
}

/// Refuses the setting `name` unless `holds`.
pub(crate) fn require(holds: bool, name: &str, reason: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::bad_input(format_args!("`{name}`: {reason}"))) }
}

/// Refuses the setting `name` if it is given, and lies outside `range`.
pub(crate) fn within(value: Option<usize>, range: RangeInclusive<usize>, name: &str) -> Result<()> {
    let reason = format_args!("give a whole number from {} to {}", range.start(), range.end());
    require(value.is_none_or(|value| range.contains(&value)), name, reason)
}
