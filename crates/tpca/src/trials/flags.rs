//! The flags that say what a trial is, and the same in words.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use inference::Level;
use serde::Serialize;
use spiked_model::Noise;
use studies::{Design, Engine, Grid, Init};

use super::grid::{Values, reals, wholes};
use crate::{
    context::Context,
    error::{Error, Result},
    model, text,
};

#[derive(clap::Args, Serialize)]
#[group(id = "trial")]
pub(crate) struct Flags {
    /// The lengths of a mode, from 2 to 1e12 [default: that of --signal, else 600 for a study and
    /// 1e3:1e9:x10 for a threshold]
    #[arg(long, value_name = "GRID", value_parser = wholes, help_heading = "Model")]
    n: Option<Values<u64>>,

    /// The order, from 2 to 16 (8 on the dense engine)
    #[arg(long, value_name = "K", default_value_t = 3, help_heading = "Model")]
    k: usize,

    /// The strengths, one for each spike, of either sign; no grid [default: n^((k-2)/2)]
    #[arg(long, value_name = "B1,B2,...", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(help_heading = "Model")]
    beta: Vec<f64>,

    /// Multiply each strength, or else 1, by n^E
    #[arg(long, value_name = "E", allow_hyphen_values = true, help_heading = "Model")]
    beta_exponent: Option<f64>,

    /// Independent N(0, 1/n) entries, or their mean over the orderings of the modes
    #[arg(long, value_name = "KIND", default_value = "iid", value_parser = model::noise())]
    #[arg(help_heading = "Model")]
    noise: Noise,

    /// Plant these spikes in every trial, one per row [default: random and orthonormal]
    #[arg(long, value_name = "V.npy", help_heading = "Model")]
    signal: Option<PathBuf>,

    /// Where runs start; a file has one start per row
    #[arg(long, value_name = "random|unfolding|FILE", default_value = "random")]
    #[arg(help_heading = "Iteration")]
    init: PathBuf,

    /// Start at these overlaps with the first spike
    #[arg(long, value_name = "GRID", value_parser = reals, allow_hyphen_values = true)]
    #[arg(help_heading = "Iteration")]
    overlap: Option<Values<f64>>,

    /// Multiply each overlap by n^E
    #[arg(long, value_name = "E", allow_hyphen_values = true, requires = "overlap")]
    #[arg(help_heading = "Iteration")]
    overlap_exponent: Option<f64>,

    /// The runs of a trial, of which the best counts
    #[arg(long, value_name = "B", default_value_t = 1, help_heading = "Iteration")]
    starts: u16,

    /// The budgets of steps
    #[arg(long, value_name = "GRID", value_parser = wholes, default_value = "100")]
    #[arg(help_heading = "Iteration")]
    max_iter: Values<u64>,

    /// The relative residual at which a run has converged; 0 takes every step [default: 1e-6, or
    /// 0.01/|beta| if that is smaller]
    #[arg(long, value_name = "X", allow_hyphen_values = true, help_heading = "Iteration")]
    tol: Option<f64>,

    /// Whether to shift the iteration on symmetric tensors
    #[arg(long, value_name = "KIND", default_value = "none", value_parser = ["auto", "none"])]
    #[arg(help_heading = "Iteration")]
    shift: String,

    /// Average each tensor over the orderings of its modes
    #[arg(long, help_heading = "Iteration")]
    symmetrize: bool,

    /// The level of all intervals
    #[arg(long, value_name = "P", default_value_t = 0.95, help_heading = "Trials")]
    level: f64,

    /// How trials are run [default: tensor-free, unless only dense is valid]
    #[arg(long, value_name = "ENGINE", value_parser = engine(), help_heading = "Trials")]
    engine: Option<Engine>,
}

pub(crate) fn engine() -> impl TypedValueParser<Value = Engine> {
    PossibleValuesParser::new(["tensor-free", "dense"])
        .map(|name| if name == "dense" { Engine::Dense } else { Engine::TensorFree })
}

impl Flags {
    /// Collective: the design, and a grid with a sweep of 1.
    pub(crate) fn read(&self, default_sides: &[u64], context: &Context) -> Result<(Design, Grid)> {
        let side = self.n.as_ref().map(|sides| sides.0[0] as usize);
        let read = |path: &Path| context.agree(tensor_io::read_vectors(path, side));
        let signal = self.signal.as_deref().map(read).transpose()?;
        let init = match self.init.to_str() {
            Some("random") => Init::Random,
            Some("unfolding") => Init::Unfolding,
            _ if self.starts != 1 => {
                return Err(Error::bad_input("--starts: the file of --init gives the starts"));
            }
            _ => Init::Given(read(&self.init)?),
        };
        let n = match (&self.n, &signal, &init) {
            (Some(sides), ..) => sides.0.clone(),
            (_, Some(vectors), _) | (.., Init::Given(vectors)) => vec![vectors.dim() as u64],
            _ => default_sides.to_vec(),
        };
        let (beta, default_exponent) = match &self.beta[..] {
            [] => (vec![1.0; signal.as_ref().map_or(1, |v| v.count())], self.k as f64 / 2.0 - 1.0),
            given => (given.to_vec(), 0.0),
        };
        let level = Level::new(self.level);
        let mut design = Design {
            seed: context.flags.seed,
            k: self.k,
            beta,
            beta_exponent: self.beta_exponent.unwrap_or(default_exponent),
            noise: if self.symmetrize { Noise::Symmetric } else { self.noise },
            signal,
            init,
            starts: self.starts.into(),
            overlap_exponent: self.overlap_exponent.unwrap_or(0.0),
            tol: self.tol,
            shift: self.shift == "auto",
            level: level.map_err(|error| Error::bad_input(format_args!("--level: {error}")))?,
            precision: context.flags.precision.unwrap_or_default(),
            ..Design::default()
        };
        let valid = design.needs_dense().map_or(Engine::TensorFree, |_| Engine::Dense);
        design.engine = self.engine.unwrap_or(valid);
        let grid = Grid {
            overlap: self.overlap.clone().map_or_else(Vec::new, |overlaps| overlaps.0),
            max_iter: self.max_iter.0.iter().map(|&steps| steps as usize).collect(),
            ..Grid::over_n(n)
        };
        Ok((design, grid))
    }
}

/// The lines with which a report begins. `strengths` follows the spikes, as in " with β = 3".
pub(crate) fn describe(design: &Design, grid: &Grid, strengths: &str) -> String {
    let spikes = match (&design.signal, design.beta.len()) {
        (Some(_), count) => text::plural(count, "fixed spike"),
        (None, 1) => "1 random spike".to_owned(),
        (None, count) => text::plural(count, "random orthonormal spike"),
    };
    let noise = match design.noise {
        Noise::Iid => "i.i.d. N(0, 1/n) noise",
        Noise::Symmetric => "symmetric noise",
    };
    let runs = design.runs();
    let starts = match design.init {
        _ if design.overlap_exponent != 0.0 => {
            let exponent = design.overlap_exponent;
            format!("{} with ⟨u₀,v⟩ = overlap × n^{exponent}", text::plural(runs, "start"))
        }
        _ if !grid.overlap.is_empty() => format!("{} of set overlap", text::plural(runs, "start")),
        Init::Random => text::plural(runs, "random start"),
        Init::Warm => text::plural(runs, "warm start"),
        Init::Given(_) => text::plural(runs, "given start"),
        Init::Unfolding if runs == 1 => "an unfolding start".to_owned(),
        Init::Unfolding => format!("an unfolding and {}", text::plural(runs - 1, "random start")),
    };
    let shifted = design.shift && design.noise == Noise::Symmetric && design.tol != Some(0.0);
    let step = if shifted { "shifted" } else { "plain" };
    let tolerance = design.tol.map_or("min(1e-6, 0.01/|β|)".to_owned(), |tol| format!("{tol:e}"));
    let engine = match (design.engine, design.needs_dense()) {
        (Engine::TensorFree, _) => "tensor-free (the same law as whole tensors)".to_owned(),
        (Engine::Dense, None) => "dense (a whole tensor for each trial)".to_owned(),
        (Engine::Dense, Some(cause)) => format!("dense, as {cause} needs whole tensors"),
    };
    format!(
        "Model:  k = {}, {spikes}{strengths}, in {noise}\n\
         Method: {step} power iteration from {starts}, to a tolerance of {tolerance}\n\
         Engine: {engine}\n",
        design.k
    )
}
