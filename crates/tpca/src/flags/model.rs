//! The flags that describe a planted tensor, shared by `simulate` and `generate`.

use jobs::{Laws, ModelOptions, Noise, NoiseLaw, Rows, SignalLaw};

use super::parse;

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub(crate) struct ModelArgs {
    /// The length of each mode [default: that of --signal, else 100, or less above order 4]
    #[arg(long, value_name = "N", value_parser = parse::side)]
    n: Option<usize>,

    /// The order: the number of modes
    #[arg(long, value_name = "K", default_value_t = ModelOptions::default().k)]
    k: usize,

    /// The strengths, one for each spike, of either sign [default: one that is easy to find]
    #[arg(long, value_name = "B1,B2,...", value_delimiter = ',', allow_hyphen_values = true)]
    beta: Vec<f64>,

    /// Multiply each strength, or else 1, by n^E
    #[arg(long, value_name = "E", allow_hyphen_values = true)]
    beta_exponent: Option<f64>,

    /// Independent N(0, 1/n) entries, or their mean over the orderings of the modes [default: iid]
    #[arg(long, value_name = "KIND", value_parser = parse::noise())]
    noise: Option<Noise>,

    /// Plant these spikes, one per row, scaled to unit length [default: random and orthonormal]
    #[arg(long, value_name = "V.npy", value_parser = parse::rows())]
    signal: Option<Rows>,

    #[command(flatten)]
    laws: LawArgs,
}

/// The flags for other laws than the paper's, which studies share.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct LawArgs {
    /// The law of the noise's entries, scaled to the same variance [default: gaussian]
    #[arg(long, value_name = "gaussian|signs|t:DF", help_heading = "Model")]
    noise_law: Option<NoiseLaw>,

    /// The law of random spikes; a sparse one has signs on that share of its entries [default: sphere]
    #[arg(long, value_name = "sphere|signs|sparse:SHARE", help_heading = "Model")]
    signal_law: Option<SignalLaw>,

    /// The inner product of any two random spikes [default: 0]
    #[arg(long, value_name = "C", allow_negative_numbers = true, help_heading = "Model")]
    spike_overlap: Option<f64>,
}

impl From<LawArgs> for Laws {
    fn from(flags: LawArgs) -> Self {
        Self {
            noise_law: flags.noise_law.unwrap_or_default(),
            signal_law: flags.signal_law.unwrap_or_default(),
            spike_overlap: flags.spike_overlap.unwrap_or_default(),
        }
    }
}

impl ModelArgs {
    pub(crate) fn set(&self, options: &mut ModelOptions) {
        (options.n, options.k, options.signal) = (self.n, self.k, self.signal.clone());
        (options.beta, options.beta_exponent) = (self.beta.clone(), self.beta_exponent);
        options.laws = self.laws.into();
        options.noise = self.noise.unwrap_or(options.noise);
    }
}
