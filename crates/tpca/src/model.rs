//! The flags that describe a planted tensor, shared by `simulate` and `generate`.

use std::path::{Path, PathBuf};

use serde::Serialize;
use spiked_model::{Key, Noise, Planted, random_spikes};
use tensor_core::{MAX_ORDER, MIN_ORDER, RowSource, Shape};

use crate::{
    context::Context,
    error::{Error, Result},
    parse, text,
};

/// With no `--n`, the side is this, or less where the tensor would pass [`DEFAULT_CELLS`].
const DEFAULT_SIDE: usize = 100;
/// Few enough to draw and fit in seconds.
const DEFAULT_CELLS: f64 = 1e8;

#[derive(clap::Args, Serialize)]
#[group(id = "model")]
#[command(next_help_heading = "Model")]
pub(crate) struct Args {
    /// The length of each mode [default: that of --signal, else 100, or less above order 4]
    #[arg(long, value_name = "N", value_parser = parse::side)]
    n: Option<usize>,

    /// The order: the number of modes
    #[arg(long, value_name = "K", default_value_t = 3)]
    #[arg(value_parser = parse::within(MIN_ORDER as u64..=MAX_ORDER as u64))]
    k: usize,

    /// The strengths, one for each spike, of either sign [default: one that is easy to find]
    #[arg(long, value_name = "B1,B2,...", value_delimiter = ',', allow_hyphen_values = true)]
    beta: Vec<f64>,

    /// Multiply each strength, or else 1, by n^E
    #[arg(long, value_name = "E", allow_hyphen_values = true)]
    beta_exponent: Option<f64>,

    /// Independent N(0, 1/n) entries, or their mean over the orderings of the modes
    #[arg(long, value_name = "KIND", default_value = "iid", value_parser = parse::noise())]
    noise: Noise,

    /// Plant these spikes, one per row, scaled to unit length [default: random and orthonormal]
    #[arg(long, value_name = "V.npy")]
    pub signal: Option<PathBuf>,
}

impl Args {
    /// Collective: the tensor that these flags and `--seed` describe. Nothing is drawn yet.
    pub(crate) fn plant(&self, context: &Context) -> Result<Planted> {
        let read = self.signal.as_ref().map(|path| tensor_io::read_vectors(path, self.n));
        let signal = context.agree(read.transpose())?;
        let default_side =
            DEFAULT_SIDE.min(DEFAULT_CELLS.powf(1.0 / self.k as f64).round() as usize);
        let n = signal.as_ref().map(|spikes| spikes.dim()).or(self.n).unwrap_or(default_side);
        let shape = Shape::new(n, self.k)?.foldable()?;
        let strengths = self.strengths(n, signal.as_ref().map_or(1, |spikes| spikes.count()));
        if signal.is_none() && strengths.len() > n {
            return Err(Error::bad_input(format_args!(
                "--beta gives {} spikes, but only {n} can be orthogonal: raise --n",
                strengths.len()
            )));
        }
        // The spikes, and the tables of the noise and of the columns, are held by every rank.
        let needed = ((strengths.len() + self.k + 2) * n * size_of::<f64>()) as u64;
        if let Some(limit) = context.memory_limit.filter(|&limit| needed > limit) {
            return Err(Error::bad_input(format_args!(
                "--n {n} needs {} for its vectors alone, but a rank may use {}",
                text::bytes(needed),
                text::bytes(limit)
            )));
        }
        let key = Key::new(context.flags.seed);
        let spikes = signal.unwrap_or_else(|| random_spikes(n, strengths.len(), key));
        Planted::new(shape, strengths, spikes, self.noise, key).map_err(|error| {
            let flags = if self.signal.is_some() { "--signal and --beta" } else { "--beta" };
            Error::bad_input(format_args!("{flags}: {error}"))
        })
    }

    /// The strengths given, or else `count` equal ones.
    fn strengths(&self, n: usize, count: usize) -> Vec<f64> {
        let power = |exponent| (n as f64).powf(exponent);
        match (&self.beta[..], self.beta_exponent) {
            // An unfolding needs about n^((k-2)/4), and no start converges below a few units.
            ([], None) => vec![(2.0 * power((self.k as f64 - 2.0) / 4.0)).round() + 2.0; count],
            ([], Some(exponent)) => vec![power(exponent); count],
            (given, exponent) => {
                given.iter().map(|beta| beta * exponent.map_or(1.0, power)).collect()
            }
        }
    }

    /// The `model` that [`plant`](Self::plant) gave, in words that can follow "Model: ".
    pub(crate) fn describe(&self, model: &Planted) -> String {
        let (n, k, count) = (model.shape().n(), model.shape().order(), model.strengths().len());
        let strengths: Vec<_> =
            model.strengths().iter().map(|&beta| text::number(beta, 4)).collect();
        let strengths = format!(" with β = {}", strengths.join(" and "));
        let words = in_words(count, self.signal.as_deref(), &strengths, self.noise);
        format!("n = {n}, k = {k}, {words}")
    }
}

/// `count` spikes, from the file `signal` or else random, in words. `strengths` follows them, as
/// in " with β = 3".
pub(crate) fn in_words(
    count: usize,
    signal: Option<&Path>,
    strengths: &str,
    noise: Noise,
) -> String {
    let spikes = match signal {
        Some(path) => format!("{} from {}", text::plural(count, "spike"), path.display()),
        None if count == 1 => "1 random spike".to_owned(),
        None => text::plural(count, "random orthonormal spike"),
    };
    let noise = match noise {
        Noise::Iid => "i.i.d. N(0, 1/n) noise",
        Noise::Symmetric => "symmetric noise",
    };
    format!("{spikes}{strengths}, in {noise}")
}
