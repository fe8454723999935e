//! `simulate`: plants spikes in noise, fits them, and compares with the truth.

use serde::Serialize;
use spiked_model::{Key, Noise, Planted, Purpose, start_with_overlap};
use tensor_core::{RowSource, Vectors};

use crate::{
    context::Context,
    error::{Error, Result},
    fitting::{self, InferenceArgs, IterationArgs, Subject},
    model,
};

const EXAMPLES: &str = "\
Examples:
  tpca simulate                                          one spike that is easy to find
  tpca simulate --n 200 --beta 12,-9 --noise symmetric   two spikes, in symmetric noise
  tpca simulate --n 600 --beta 3 --overlap 0.7 --paper   the paper's algorithm, from a warm start
  mpirun -n 64 tpca-dist simulate --n 5000 --beta 100    a terabyte, drawn where it is needed";

#[derive(clap::Args, Serialize)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    model: model::Args,
    #[command(flatten)]
    #[serde(flatten)]
    pub iteration: IterationArgs,

    /// Start at this overlap with the first spike: once, unless --starts is given
    #[arg(long, value_name = "C", conflicts_with = "init", allow_negative_numbers = true)]
    #[arg(help_heading = "Iteration")]
    overlap: Option<f64>,

    /// Multiply that overlap, or else 1, by n^E
    #[arg(long, value_name = "E", conflicts_with = "init", allow_negative_numbers = true)]
    #[arg(help_heading = "Iteration")]
    overlap_exponent: Option<f64>,

    #[command(flatten)]
    #[serde(flatten)]
    inference: InferenceArgs,
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<()> {
    let Args { iteration, inference, .. } = args;
    let mut model = args.model.plant(context)?;
    let (order, mut description) =
        (model.shape().order(), format!("Model:  {}", args.model.describe(&model)));
    // As `fit` treats the file that `generate` writes.
    let as_it_is = inference.as_it_is(iteration);
    if model.noise() == Noise::Iid && (iteration.symmetrize || order == 2 && !as_it_is) {
        model = model.symmetrized();
        description += "; symmetrised";
    }
    let subject = Subject {
        description,
        precision: context.flags.precision.unwrap_or_default(),
        file_bytes: None,
        index_base: 0,
        truth: Some(&model),
    };
    let starts = args.overlapping_starts(&model, Key::new(context.flags.seed))?;
    fitting::fit(context, args, (iteration, inference), starts, &subject, model.clone())
}

impl Args {
    /// The overlap that was asked for, if one was, and the starts that have it.
    fn overlapping_starts(&self, model: &Planted, key: Key) -> Result<Option<(f64, Vectors)>> {
        if self.overlap.or(self.overlap_exponent).is_none() {
            return Ok(None);
        }
        let n = model.shape().n();
        let overlap =
            self.overlap.unwrap_or(1.0) * (n as f64).powf(self.overlap_exponent.unwrap_or(0.0));
        if !(-1.0..=1.0).contains(&overlap) {
            return Err(Error::bad_input(format_args!(
                "--overlap comes to {overlap}, but must lie between -1 and 1"
            )));
        }
        let start = |index| {
            start_with_overlap(&model.spikes()[0], overlap, &mut key.stream(Purpose::Start, index))
        };
        let starts = (0..self.iteration.starts.unwrap_or(1) as u64).map(start);
        Ok(Some((overlap, Vectors::from_rows(n, starts))))
    }
}
