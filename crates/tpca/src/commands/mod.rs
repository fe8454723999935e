//! The commands. Each has a file with its flags (`Args`) and its work (`run`).

mod completions;
mod eig;
mod fit;
mod generate;
pub(crate) mod reproduce;
mod simulate;
mod study;
mod threshold;

use clap::Subcommand;

use crate::{context::Context, error::Result};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Find the spikes in a tensor, with confidence intervals
    Fit(fit::Args),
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
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(&self, context: &Context) -> Result<()> {
        match self {
            Self::Fit(args) => fit::run(args, context),
            Self::Simulate(args) => simulate::run(args, context),
            Self::Generate(args) => generate::run(args, context),
            Self::Eig(args) => eig::run(args, context),
            Self::Study(args) => study::run(args, context),
            Self::Threshold(args) => threshold::run(args, context),
            Self::Reproduce(args) => reproduce::run(args, context),
            Self::Completions(args) => completions::run(args, context),
        }
    }
}
