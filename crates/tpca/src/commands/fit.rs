//! `fit`: finds the spikes in the user's tensor.

use jobs::{Fit, FitSetup, Folder, Outcome, Result};

use super::console::{Console, Show};
use crate::{
    figures::{self, plot::Figure},
    flags::fitting::{FileArgs, InferenceArgs, IterationArgs},
    report,
};

const EXAMPLES: &str = "\
Examples:
  tpca fit x.npy --out results                      every spike, with tables and plots
  tpca fit x.npy --contrast 3,17                    do coordinates 3 and 17 differ?
  tpca fit x.npy --rank 1 --init guess.npy          one spike, from a start of your own
  mpirun -n 64 tpca-dist fit x.npy                  each rank reads only its own slabs";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    iteration: IterationArgs,
    #[command(flatten)]
    inference: InferenceArgs,
}

impl Args {
    pub(crate) fn run(&self, console: &Console) -> Result<()> {
        console.run(self.file.source(), |fit: &mut Fit, _| {
            self.iteration.set(&mut fit.iteration);
            self.inference.set(&mut fit.inference);
        })
    }
}

impl Show for Fit {
    fn heading(&self, setup: &FitSetup) -> String {
        report::tensor::heading(&setup.subject, " but for a few cells; symmetrised")
    }

    fn report(outcome: &Outcome<Self>) -> String {
        report::fit::report(outcome)
    }

    fn pictures() -> Vec<String> {
        Figure::files(&figures::fit::NAMES)
    }

    fn draw(outcome: &Outcome<Self>, folder: &mut Folder) -> Result<()> {
        figures::fit::write(outcome, folder)
    }
}
