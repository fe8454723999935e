//! The options that describe a planted tensor, shared by `simulate` and `generate`.

use serde::Serialize;
use spiked_model::{Key, Laws, Noise, Planted};
use tensor_core::{MAX_ORDER, MIN_ORDER, Shape};

use crate::{
    error::{Error, Result},
    frame::{
        context::Context,
        settings::{require, within},
    },
    starts::Rows,
};

/// With no `n`, the side is this, or less where the tensor would pass [`DEFAULT_CELLS`].
const DEFAULT_SIDE: usize = 100;
/// Few enough to draw and fit in seconds.
const DEFAULT_CELLS: f64 = 1e8;

/// A planted tensor. Each field has the name and the meaning of its flag.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ModelOptions {
    /// The length of each mode; by default that of `signal`, or else 100, or less above order 4.
    pub n: Option<usize>,
    /// The order.
    pub k: usize,
    /// The strength of each spike; by default one that is easy to find.
    pub beta: Vec<f64>,
    /// Each strength, or else 1, is multiplied by n to this power.
    pub beta_exponent: Option<f64>,
    /// The symmetry of the noise.
    pub noise: Noise,
    /// The laws of its entries, and of random spikes.
    #[serde(flatten)]
    pub laws: Laws,
    /// The spikes, which are scaled to unit length; by default random.
    pub signal: Option<Rows>,
}

impl Default for ModelOptions {
    fn default() -> Self {
        Self {
            n: None,
            k: 3,
            beta: Vec::new(),
            beta_exponent: None,
            noise: Noise::Iid,
            laws: Laws::default(),
            signal: None,
        }
    }
}

impl ModelOptions {
    pub(crate) fn check(&self) -> Result<()> {
        require(self.n.is_none_or(|n| n >= 2), "n", "give a side of at least 2")?;
        within(Some(self.k), MIN_ORDER..=MAX_ORDER, "k")
    }

    /// Collective: the tensor that these options and the seed describe. Nothing is drawn yet.
    pub(crate) fn plant(&self, context: &Context) -> Result<Planted> {
        let signal = self.signal.as_ref().map(|rows| rows.read("signal", self.n));
        let signal = context.agree(signal.transpose())?;
        let default_side =
            DEFAULT_SIDE.min(DEFAULT_CELLS.powf(1.0 / self.k as f64).round() as usize);
        let n = signal.as_ref().map(|spikes| spikes.dim()).or(self.n).unwrap_or(default_side);
        let shape = Shape::new(n, self.k)?.foldable()?;
        let strengths = self.strengths(n, signal.as_ref().map_or(1, |spikes| spikes.count()));
        let count = strengths.len();
        let reason =
            format_args!("it gives {count} spikes, but only {n} can be orthogonal: raise `n`");
        require(signal.is_some() || count <= n, "beta", reason)?;
        let Laws { noise_law, signal_law, spike_overlap } = self.laws;
        let refuse = |(name, why)| Error::bad_input(format_args!("`{name}`: {why}"));
        self.laws.check(count, signal.is_some()).map_err(refuse)?;
        // The spikes, and the tables of the noise and of the columns, are held by every rank.
        let needed = ((count + self.k + 2) * n * size_of::<f64>()) as u64;
        context.require_memory(needed, "holding the vectors alone", "`n`")?;
        let key = Key::new(context.general.seed);
        let spikes = signal.map_or_else(|| signal_law.draw(n, count, spike_overlap, key), Ok);
        let model =
            spikes.and_then(|spikes| Planted::new(shape, strengths, spikes, self.noise, key));
        model.and_then(|model| model.with_noise_law(noise_law)).map_err(|error| {
            let names = if self.signal.is_some() { "`signal` and `beta`" } else { "`beta`" };
            Error::bad_input(format_args!("{names}: {error}"))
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
}
