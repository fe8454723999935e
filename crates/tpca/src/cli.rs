//! The flags that every command takes.

use std::{ffi::OsString, path::PathBuf};

use bytesize::ByteSize;
use clap::{
    Args, CommandFactory, FromArgMatches, Parser,
    builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser},
    error::ErrorKind,
};
use tensor_core::Precision;

use crate::commands::{Command, reproduce};

/// More threads than any node has CPUs: a count above this is a slip of the hand.
const MAX_THREADS: u64 = 4096;
/// MPI counts its ranks in an `int`.
const MAX_RANKS: u64 = i32::MAX as u64;
/// No run fits in less, so a smaller limit has lost its unit.
const MIN_MEMORY: ByteSize = ByteSize::mb(1);
/// Commands list their own flags first, in clap's order from 0.
const LISTED_LAST: usize = 500;

const EXAMPLES: &str = "\
Examples:
  tpca simulate                            plant a spike in noise and find it
  tpca fit tensor.npy --out results        find the spikes in your own tensor
  tpca threshold --k 4 --n 1e3:1e9:x10     how strong a spike must be, for each n
  mpirun -n 64 tpca-dist fit tensor.npy    any command, across a cluster

Exit status: 0 done, 2 bad usage or input, 75 stopped at a checkpoint, 1 any other failure.";

/// Tensor PCA by power iteration: find the spikes in a noisy tensor, with confidence intervals
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub flags: Flags,
    #[arg(skip)]
    pub command_name: String,
}

impl Cli {
    /// The tree of commands and flags, under the name of this binary.
    pub(crate) fn tree(program: &'static str) -> clap::Command {
        Self::command().name(program)
    }

    pub(crate) fn read(program: &'static str, arguments: &[OsString]) -> Result<Self, clap::Error> {
        let matches = Self::tree(program).try_get_matches_from(arguments)?;
        let command_name = matches.subcommand_name().unwrap_or_default().to_owned();
        let mut cli = Self { command_name, ..Self::from_arg_matches(&matches)? };
        if let Command::Reproduce(_) = cli.command {
            cli.flags.out.get_or_insert(reproduce::FOLDER.into());
        }
        if cli.flags.resume && cli.flags.out.is_none() {
            let message = "--resume needs --out DIR, the folder of the checkpoint";
            return Err(Self::tree(program).error(ErrorKind::MissingRequiredArgument, message));
        }
        Ok(cli)
    }
}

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
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_RANKS))]
    pub ranks: Option<usize>,

    /// Threads per rank [default: the rank's share of its node's CPUs]
    #[arg(long, global = true, value_name = "T", help_heading = "Resources")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS))]
    pub threads: Option<usize>,

    /// How the tensor is stored [default: f32 for a file of f32 or narrower floats, else f64]
    #[arg(long, global = true, value_name = "TYPE", help_heading = "Resources")]
    #[arg(value_parser = precision())]
    pub precision: Option<Precision>,

    /// Memory per rank, as 300M or 8G; what does not fit is streamed [default: the rank's share of
    /// what its node, cgroup and Slurm job allow]
    #[arg(long, global = true, value_name = "SIZE", help_heading = "Resources")]
    #[arg(value_parser = memory_size)]
    pub memory_limit: Option<u64>,

    /// The folder for the streamed part of a file [default: $TMPDIR, else /var/tmp]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Resources")]
    pub scratch: Option<PathBuf>,

    /// Go on from the checkpoint in --out, or start afresh if there is none
    #[arg(long, global = true, help_heading = "Resources")]
    pub resume: bool,
}

fn precision() -> impl TypedValueParser<Value = Precision> {
    PossibleValuesParser::new(["f64", "f32"])
        .map(|name| if name == "f32" { Precision::F32 } else { Precision::F64 })
}

fn memory_size(text: &str) -> Result<u64, &'static str> {
    match text.parse::<ByteSize>() {
        Ok(size) if size >= MIN_MEMORY => Ok(size.as_u64()),
        _ => Err("give a size of at least 1M with its unit, as 300M or 8G"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_collide() {
        Cli::tree("tpca").debug_assert();
    }

    #[test]
    fn a_memory_limit_needs_its_unit() {
        assert_eq!(memory_size("300M"), Ok(300_000_000));
        assert_eq!(memory_size("1.5 GiB"), Ok(3 << 29));
        assert!(memory_size("8").is_err());
        assert!(memory_size("lots").is_err());
    }
}
