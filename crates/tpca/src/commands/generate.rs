//! `generate`: writes the tensor that `simulate` fits.

use std::path::{Path, PathBuf};

use jobs::{General, Generate, Outcome, spiked_model::Planted};

use super::Show;
use crate::{
    flags::model::ModelArgs,
    report::{tensor::model_in_words, text::bytes},
};

const EXAMPLES: &str = "\
Examples:
  tpca generate x.npy --n 200 --beta 8 --truth v.npy    one spike, and the vector that was planted
  tpca generate x.npy --k 4 --n 50 --beta 20,-15        two spikes, one of them negative
  mpirun -n 64 tpca-dist generate x.npy --n 3000        each rank writes its own slabs";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to write, on a disk that all ranks share
    #[arg(value_name = "OUT.npy")]
    file: PathBuf,

    /// Also write the planted spikes, one per row
    #[arg(long, value_name = "V.npy")]
    truth: Option<PathBuf>,

    #[command(flatten)]
    model: ModelArgs,
}

impl Show for Generate {
    type Args = Args;

    fn data(args: &Args) -> &Path {
        &args.file
    }

    fn set(&mut self, args: &Args, _: &mut General) {
        self.truth.clone_from(&args.truth);
        args.model.set(&mut self.model);
    }

    fn heading(&self, model: &Planted) -> String {
        format!("Model: {}\n", model_in_words(model, &self.model))
    }

    fn report(outcome: &Outcome<Self>) -> String {
        let truth = outcome.settings.command().truth.as_ref();
        let spikes =
            truth.map_or(String::new(), |path| format!(", and its spikes to {}", path.display()));
        format!(
            "Wrote the tensor to {} ({}){spikes}.\n",
            outcome.file.display(),
            bytes(outcome.bytes)
        )
    }
}
