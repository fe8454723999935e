//! `fit`: finds the spikes in the user's tensor.

use serde::Serialize;

use crate::{
    context::Context,
    error::Result,
    fitting::{self, FileArgs, InferenceArgs, IterationArgs},
};

const EXAMPLES: &str = "\
Examples:
  tpca fit x.npy --out results                      every spike, with tables and plots
  tpca fit edges.tns --symmetrize --contrast 3,17   a hypergraph: are nodes 3 and 17 alike?
  tpca fit x.npy --rank 1 --init guess.npy          one spike, from a start of your own
  mpirun -n 64 tpca-dist fit x.npy                  each rank reads only its own slabs";

#[derive(clap::Args, Serialize)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    file: FileArgs,
    #[command(flatten)]
    #[serde(flatten)]
    pub iteration: IterationArgs,
    #[command(flatten)]
    #[serde(flatten)]
    inference: InferenceArgs,
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<()> {
    let Args { file, iteration, inference } = args;
    let as_it_is = inference.as_it_is(iteration);
    let (input, subject) = file.open(context, iteration.symmetrize, as_it_is)?;

    fitting::fit(context, args, (iteration, inference), None, &subject, input)
}
