//! The command line: a command, and the flags that all of them take.

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;
use jobs::{Error, Result};

use crate::{
    commands::{
        console::Console, eig, fit, generate, groups, moments, reproduce, simulate, study,
        threshold,
    },
    flags::general::Flags,
};

const EXAMPLES: &str = "\
Examples:
  tpca simulate                            plant a spike in noise and find it
  tpca fit tensor.npy --out results        find the spikes in your own tensor
  tpca groups edges.txt --pair Ana,Ben     find groups: are these two in one?
  tpca moments table.csv                   unmix the columns of a table
  tpca threshold --k 4 --n 1e3:1e9:x10     how strong a spike must be, for each n
  mpirun -n 64 tpca-dist fit tensor.npy    any command, across a cluster

Exit status: 0 done, 2 bad usage or input, 75 stopped at a checkpoint, 1 any other failure.";

const COMPLETIONS_EXAMPLE: &str = "\
Example:
  tpca completions bash > ~/.local/share/bash-completion/completions/tpca";

/// Tensor PCA by power iteration: find the spikes in a noisy tensor, with confidence intervals
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Find the spikes in a tensor, with confidence intervals
    Fit(fit::Args),
    /// Find overlapping groups in a hypergraph, or topics in documents
    Groups(groups::Args),
    /// Find the independent components of a table of samples
    Moments(moments::Args),
    /// Plant spikes in noise, fit them, and compare with the truth
    Simulate(simulate::Args),
    /// Write the tensor that simulate would fit, as a .npy file
    Generate(generate::Args),
    /// Run the bare iteration from many starts, and list the eigenpairs that it reaches
    Eig(eig::Args),
    /// Run trials over a grid: recovery, mixture weights and coverage
    Study(study::Args),
    /// Find for each n the strength at which half the trials recover the spike
    Threshold(threshold::Args),
    /// Redo the paper's Figures 1 to 6 and Table 1 [default --out: reproduction]
    Reproduce(reproduce::Args),
    /// Print the script that makes a shell complete commands and flags
    #[command(after_help = COMPLETIONS_EXAMPLE)]
    Completions {
        /// The shell
        shell: Shell,
    },
}

impl Cli {
    /// The tree of commands and flags, under the name of this binary.
    fn tree(program: &'static str) -> clap::Command {
        Self::command().name(program)
    }

    pub(crate) fn read(program: &'static str, arguments: &[OsString]) -> Result<Self, clap::Error> {
        let matches = Self::tree(program).try_get_matches_from(arguments)?;
        let mut cli = Self::from_arg_matches(&matches)?;
        if let Command::Reproduce(_) = cli.command {
            cli.flags.out.get_or_insert(reproduce::FOLDER.into());
        }
        Ok(cli)
    }

    /// Collective: runs the command.
    pub(crate) fn run(&self, program: &'static str, console: &Console) -> Result<()> {
        match &self.command {
            Command::Fit(args) => console.run::<jobs::Fit>(args),
            Command::Groups(args) => console.run::<jobs::Groups>(args),
            Command::Moments(args) => console.run::<jobs::Moments>(args),
            Command::Simulate(args) => console.run::<jobs::Simulate>(args),
            Command::Generate(args) => console.run::<jobs::Generate>(args),
            Command::Eig(args) => console.run::<jobs::Eig>(args),
            Command::Study(args)
                if args.needs_folder() && self.flags.out.is_none() && !self.flags.dry_run =>
            {
                Err(Error::bad_input("--keep-trials and --trace write files: add --out DIR"))
            }
            Command::Study(args) => console.run::<jobs::Study>(args),
            Command::Threshold(args) => console.run::<jobs::Threshold>(args),
            Command::Reproduce(args) => console.run::<jobs::Reproduce>(args),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut Self::tree(program), program, &mut script);
                // For bash, clap_complete 4.6 spells the hyphen of `tpca-dist` in two ways.
                let script =
                    String::from_utf8_lossy(&script).replace("tpca__subcmd__dist", "tpca__dist");
                console.print(|stdout| stdout.write_all(script.as_bytes()))
            }
        }
    }

    /// Whether the command has work to save, or a file to remove, when a signal asks it to stop.
    pub(crate) fn stops_by_itself(&self) -> bool {
        match self.command {
            _ if self.flags.dry_run => false,
            Command::Completions { .. } | Command::Groups(_) | Command::Moments(_) => false,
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
