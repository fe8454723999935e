//! The flags that every command takes.

use std::path::PathBuf;

use clap::Args;
use tensor_core::Precision;

use crate::parse;

/// More threads than any node has CPUs: a count above this is a slip of the hand.
const MAX_THREADS: u64 = 4096;
/// MPI counts its ranks in an `int`.
const MAX_RANKS: u64 = i32::MAX as u64;
/// Commands list their own flags first, in clap's order from 0.
const LISTED_LAST: usize = 500;

#[derive(Args)]
#[command(next_help_heading = "General", next_display_order = LISTED_LAST)]
pub(crate) struct Flags {
    /// The seed of every random draw
    #[arg(long, global = true, value_name = "S", default_value_t = 1)]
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
    #[arg(value_parser = parse::within(1..=MAX_RANKS))]
    pub ranks: Option<usize>,

    /// Threads per rank [default: the rank's share of its node's CPUs]
    #[arg(long, global = true, value_name = "T", help_heading = "Resources")]
    #[arg(value_parser = parse::within(1..=MAX_THREADS))]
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
}
