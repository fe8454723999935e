//! The commands. Each has a file with its flags (`Args`) and its work (`run`).

mod completions;

use clap::Subcommand;

use crate::{context::Context, error::Result};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print the script that makes a shell complete commands and flags
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(&self, context: &Context) -> Result<()> {
        match self {
            Self::Completions(args) => completions::run(args, context),
        }
    }
}
