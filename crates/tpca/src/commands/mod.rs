//! The commands. Each has a file with its flags (`Args`) and its work (`run`).

mod completions;
mod generate;

use clap::Subcommand;

use crate::{context::Context, error::Result};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write the tensor that simulate would fit, as a .npy file
    Generate(generate::Args),
    /// Print the script that makes a shell complete commands and flags
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(&self, context: &Context) -> Result<()> {
        match self {
            Self::Generate(args) => generate::run(args, context),
            Self::Completions(args) => completions::run(args, context),
        }
    }
}
