//! The command line: a command, and the flags that all of them take.

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, error::ErrorKind};

use crate::{
    commands::{Command, reproduce},
    flags::Flags,
};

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

    /// Whether the command has work to save, or a file to remove, when a signal asks it to stop.
    pub(crate) fn stops_by_itself(&self) -> bool {
        match self.command {
            _ if self.flags.dry_run => false,
            Command::Completions(_) => false,
            Command::Fit(_) | Command::Simulate(_) | Command::Eig(_) => self.flags.out.is_some(),
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_collide() {
        Cli::tree("tpca").debug_assert();
    }
}
