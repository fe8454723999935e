//! `simulate`: plants spikes in noise, fits them, and compares with the truth.

use jobs::{FitSetup, Folder, General, Outcome, Result, Simulate};

use super::Show;
use crate::{
    figures::{self, plot::Figure},
    flags::{
        fitting::{InferenceArgs, IterationArgs},
        model::ModelArgs,
    },
    report::{self, tensor::model_in_words},
};

const EXAMPLES: &str = "\
Examples:
  tpca simulate                                          one spike that is easy to find
  tpca simulate --n 200 --beta 12,-9 --noise symmetric   two spikes, in symmetric noise
  tpca simulate --n 600 --beta 3 --overlap 0.7 --paper   the paper's algorithm, from a warm start
  mpirun -n 64 tpca-dist simulate --n 5000 --beta 100    a terabyte, drawn where it is needed";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    iteration: IterationArgs,

    /// Start at this overlap with the first spike: once, unless --starts is given
    #[arg(long, value_name = "C", allow_negative_numbers = true, help_heading = "Iteration")]
    overlap: Option<f64>,

    /// Multiply that overlap, or else 1, by n^E
    #[arg(long, value_name = "E", allow_negative_numbers = true, help_heading = "Iteration")]
    overlap_exponent: Option<f64>,

    #[command(flatten)]
    inference: InferenceArgs,
}

impl Show for Simulate {
    type Args = Args;

    fn data(_: &Args) {}

    fn set(&mut self, args: &Args, _: &mut General) {
        args.model.set(&mut self.model);
        args.iteration.set(&mut self.fit.iteration);
        args.inference.set(&mut self.fit.inference);
        (self.overlap, self.overlap_exponent) = (args.overlap, args.overlap_exponent);
    }

    fn heading(&self, FitSetup { subject, .. }: &FitSetup) -> String {
        let model = subject.planted.as_ref().expect("a simulation has a model");
        let done = if subject.symmetrized { "; symmetrised" } else { "" };
        format!("Model:  {}{done}\n", model_in_words(model, &self.model))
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
