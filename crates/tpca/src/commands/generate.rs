//! `generate`: writes the tensor that `simulate` fits.

use std::path::PathBuf;

use jobs::{Generate, Outcome, Result, spiked_model::Planted};

use super::console::{Console, Show};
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
pub(crate) struct Args {
    /// The file to write, on a disk that all ranks share
    #[arg(value_name = "OUT.npy")]
    file: PathBuf,

    /// Also write the planted spikes, one per row
    #[arg(long, value_name = "V.npy")]
    truth: Option<PathBuf>,

    #[command(flatten)]
    model: ModelArgs,
}

impl Args {
    pub(crate) fn run(&self, console: &Console) -> Result<()> {
        console.run(&*self.file, |generate: &mut Generate, _| {
            generate.truth.clone_from(&self.truth);
            self.model.set(&mut generate.model);
        })
    }
}

impl Show for Generate {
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
