//! The flags that every command takes.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use jobs::{General, Precision};

use super::parse;

/// Commands list their own flags first, in clap's order from 0.
const LISTED_LAST: usize = 500;

#[derive(Args)]
#[command(next_help_heading = "General", next_display_order = LISTED_LAST)]
pub(crate) struct Flags {
    /// The seed of every random draw
    #[arg(long, global = true, value_name = "S", default_value_t = General::default().seed)]
    pub seed: u64,

    /// Print one JSON object instead of the report
    #[arg(long, global = true)]
    pub json: bool,

    /// Write result.json, tables and plots to this folder
    #[arg(long, global = true, value_name = "DIR")]
    pub out: Option<PathBuf>,

    /// Print no progress or notes on stderr
    #[arg(long, global = true)]
    pub quiet: bool,

    /// Say how much memory, how many ranks and how long the run would take, and stop
    #[arg(long, global = true)]
    pub dry_run: bool,

    /// The ranks that --dry-run plans for, each of one thread or of --threads
    #[arg(long, global = true, value_name = "P", requires = "dry_run")]
    pub ranks: Option<usize>,

    /// Threads per rank [default: the rank's share of its node's CPUs]
    #[arg(long, global = true, value_name = "T", help_heading = "Resources")]
    pub threads: Option<usize>,

    /// How the tensor is stored [default: f32 for a file of f32 or narrower floats, else f64]
    #[arg(long, global = true, value_name = "TYPE", help_heading = "Resources")]
    #[arg(value_parser = parse::precision())]
    pub precision: Option<Precision>,

    /// Memory per rank, as 300M or 8G; what does not fit is streamed [default: the rank's share of
    /// what its node, cgroup and Slurm job allow]
    #[arg(long, global = true, value_name = "SIZE", help_heading = "Resources")]
    #[arg(value_parser = parse::memory_size)]
    pub memory_limit: Option<u64>,

    /// The folder for the streamed part of a file [default: $TMPDIR, else /var/tmp]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Resources")]
    pub scratch: Option<PathBuf>,

    /// Go on from the checkpoint in --out, or start afresh if there is none
    #[arg(long, global = true, help_heading = "Resources")]
    pub resume: bool,

    /// Save the work this often; SIGUSR1, SIGTERM, SIGHUP and Ctrl-C save it and stop [default: 60
    /// for a fit, 5 for a study]
    #[arg(long, global = true, value_name = "SECONDS", help_heading = "Resources")]
    #[arg(value_parser = parse::seconds)]
    pub checkpoint_every: Option<Duration>,
}

/// The flag of the commands that run trials.
#[derive(Args)]
pub(crate) struct Overwrite {
    /// Replace the results or the checkpoint of other work in --out; with --resume, only if there
    /// is no checkpoint to go on from
    #[arg(long, help_heading = "Resources")]
    pub overwrite: bool,
}

impl Flags {
    pub(crate) fn general(&self) -> General {
        let mut general = General::default();
        (general.seed, general.precision) = (self.seed, self.precision);
        (general.threads, general.memory_limit) = (self.threads, self.memory_limit);
        (general.scratch, general.out) = (self.scratch.clone(), self.out.clone());
        (general.resume, general.checkpoint_every) = (self.resume, self.checkpoint_every);
        general.rescue = true;
        general
    }
}
