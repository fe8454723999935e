//! The flags that say what a trial is, and the same in words.

use std::path::PathBuf;

use inference::Level;
use serde::Serialize;
use spiked_model::Noise;
use studies::{Design, Engine, Grid, Init};

use crate::{
    context::Context,
    error::Result,
    model,
    parse::{self, ShiftFlag, Values},
    starts::{self, MAX_STARTS, read_starts},
    text,
};

#[derive(clap::Args, Serialize)]
#[group(id = "trial")]
pub(crate) struct Flags {
    /// The lengths of a mode, from 2 to 1e12 [default: that of --signal, else 600 for a study and
    /// 1e3:1e9:x10 for a threshold]
    #[arg(long, value_name = "GRID", value_parser = parse::wholes, help_heading = "Model")]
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
    #[arg(long, value_name = "KIND", default_value = "iid", value_parser = parse::noise())]
    #[arg(help_heading = "Model")]
    noise: Noise,

    /// Plant these spikes in every trial, one per row [default: random and orthonormal]
    #[arg(long, value_name = "V.npy", help_heading = "Model")]
    signal: Option<PathBuf>,

    /// Where runs start; a file has one start per row
    #[arg(long, value_name = "random|unfolding|FILE", default_value = "random")]
    #[arg(help_heading = "Iteration")]
    init: starts::Init,

    /// Start at these overlaps with the first spike
    #[arg(long, value_name = "GRID", value_parser = parse::reals, allow_hyphen_values = true)]
    #[arg(help_heading = "Iteration")]
    overlap: Option<Values<f64>>,

    /// Multiply each overlap, or else 1, by n^E
    #[arg(long, value_name = "E", allow_hyphen_values = true, help_heading = "Iteration")]
    overlap_exponent: Option<f64>,

    /// The runs of a trial, of which the best counts [default: 1, or those in the file of --init]
    #[arg(long, value_name = "B", value_parser = parse::within(1..=MAX_STARTS))]
    #[arg(help_heading = "Iteration")]
    starts: Option<usize>,

    /// The budgets of steps
    #[arg(long, value_name = "GRID", value_parser = parse::wholes, default_value = "100")]
    #[arg(help_heading = "Iteration")]
    max_iter: Values<u64>,

    /// The relative residual at which a run has converged; 0 takes every step [default: 1e-6, or
    /// 0.01/|beta| if that is smaller, but not below the rounding of a step]
    #[arg(long, value_name = "X", value_parser = parse::tolerance, allow_hyphen_values = true)]
    #[arg(help_heading = "Iteration")]
    tol: Option<f64>,

    /// Whether to shift the iteration on symmetric tensors
    #[arg(long, value_name = "WHEN", default_value = "none", help_heading = "Iteration")]
    shift: ShiftFlag,

    /// Average each tensor over the orderings of its modes
    #[arg(long, help_heading = "Iteration")]
    symmetrize: bool,

    /// The level of all intervals
    #[arg(long, value_name = "P", default_value = "0.95", value_parser = parse::level)]
    #[arg(help_heading = "Trials")]
    level: Level,

    /// How trials are run [default: tensor-free, unless only dense is valid]
    #[arg(long, value_name = "ENGINE", value_parser = parse::engine(), help_heading = "Trials")]
    engine: Option<Engine>,
}

impl Flags {
    /// Collective: the design, and a grid with a sweep of 1.
    pub(crate) fn read(&self, default_sides: &[u64], context: &Context) -> Result<(Design, Grid)> {
        let side = self.n.as_ref().map(|sides| sides.0[0] as usize);
        let signal = self.signal.as_ref().map(|path| tensor_io::read_vectors(path, side));
        let signal = context.agree(signal.transpose())?;
        let (init, starts) = match &self.init {
            starts::Init::Random => (Init::Random, self.starts),
            starts::Init::Unfolding => (Init::Unfolding, self.starts),
            starts::Init::File(path) => {
                (Init::Given(context.agree(read_starts(path, side, self.starts))?), None)
            }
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
        let mut design = Design {
            seed: context.flags.seed,
            k: self.k,
            beta,
            beta_exponent: self.beta_exponent.unwrap_or(default_exponent),
            noise: if self.symmetrize { Noise::Symmetric } else { self.noise },
            signal,
            init,
            starts: starts.unwrap_or(1),
            overlap_exponent: self.overlap_exponent.unwrap_or(0.0),
            tol: self.tol,
            shift: self.shift == ShiftFlag::Auto,
            level: self.level,
            precision: context.flags.precision.unwrap_or_default(),
            ..Design::default()
        };
        let valid = design.needs_dense().map_or(Engine::TensorFree, |_| Engine::Dense);
        design.engine = self.engine.unwrap_or(valid);
        let grid = Grid {
            overlap: match (&self.overlap, self.overlap_exponent) {
                (Some(overlaps), _) => overlaps.0.clone(),
                (None, Some(_)) => vec![1.0],
                (None, None) => Vec::new(),
            },
            max_iter: self.max_iter.0.iter().map(|&steps| steps as usize).collect(),
            ..Grid::over_n(n)
        };
        Ok((design, grid))
    }

    /// The lines with which a report begins. `strengths` follows the spikes, as in " with β = 3".
    pub(crate) fn describe(&self, design: &Design, grid: &Grid, strengths: &str) -> String {
        let model =
            model::in_words(design.beta.len(), self.signal.as_deref(), strengths, design.noise);
        let runs = design.runs();
        let starts = match design.init {
            _ if design.overlap_exponent != 0.0 => {
                let exponent = design.overlap_exponent;
                format!("{} with ⟨u₀,v⟩ = overlap × n^{exponent}", text::plural(runs, "start"))
            }
            _ if !grid.overlap.is_empty() => {
                format!("{} of set overlap", text::plural(runs, "start"))
            }
            Init::Random => text::plural(runs, "random start"),
            Init::Warm => text::plural(runs, "warm start"),
            Init::Given(_) => text::plural(runs, "given start"),
            Init::Unfolding if runs == 1 => "an unfolding start".to_owned(),
            Init::Unfolding => {
                format!("an unfolding and {}", text::plural(runs - 1, "random start"))
            }
        };
        let step = if design.shifts() { "shifted" } else { "plain" };
        let tolerance = match design.tol {
            Some(tol) => format!("{tol:e}"),
            None => format!("min(1e-6, 0.01/|β|), at least {:.1e}", design.rounding()),
        };
        let engine = design.engine.name().to_owned()
            + &match (design.engine, design.needs_dense()) {
                (Engine::TensorFree, _) => " (the same law as whole tensors)".to_owned(),
                (Engine::Dense, None) => " (a whole tensor for each trial)".to_owned(),
                (Engine::Dense, Some(cause)) => format!(", as {cause} needs whole tensors"),
            };
        format!(
            "Model:  k = {}, {model}\n\
             Method: {step} power iteration from {starts}, to a tolerance of {tolerance}\n\
             Engine: {engine}\n",
            design.k
        )
    }
}
