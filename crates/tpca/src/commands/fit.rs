//! `fit`: finds the spikes in the user's tensor.

use jobs::{Fit, FitSetup, Folder, General, Outcome, Result, Source};

use super::Show;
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
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    iteration: IterationArgs,
    #[command(flatten)]
    inference: InferenceArgs,
}

impl Show for Fit {
    type Args = Args;

    fn data(args: &Args) -> Source<'_> {
        args.file.source()
    }

    fn set(&mut self, args: &Args, _: &mut General) {
        args.iteration.set(&mut self.iteration);
        args.inference.set(&mut self.inference);
    }

    fn heading(&self, setup: &FitSetup) -> String {
        report::tensor::heading(&setup.subject, " but for a few cells; symmetrised")
    }

    fn report(outcome: &Outcome<Self>) -> String {
        report::fit::report(outcome)
    }

    fn cautions(outcome: &Outcome<Self>) -> Vec<String> {
        report::fit::caution(&outcome.setup, outcome).into_iter().collect()
    }

    fn pictures() -> Vec<String> {
        Figure::files(&figures::fit::NAMES)
    }

    fn draw(outcome: &Outcome<Self>, folder: &mut Folder) -> Result<()> {
        figures::fit::write(outcome, folder)
    }
}
