//! The flags that say what a trial is.

use jobs::{Engine, Init, Level, Method, Noise, Rows, Shift, TrialOptions};

use super::{
    grid::{self, Values},
    model::LawArgs,
    parse,
};

#[derive(Clone, clap::Args)]
pub(crate) struct TrialArgs {
    /// The lengths of a mode, from 2 to 1e12 [default: that of --signal, else 600 for a study and
    /// 1e3:1e9:x10 for a threshold]
    #[arg(long, value_name = "GRID", value_parser = grid::wholes, help_heading = "Model")]
    n: Option<Values<u64>>,

    /// The order, from 2 to 16 (8 on the dense engine)
    #[arg(long, value_name = "K", default_value_t = TrialOptions::default().k, help_heading = "Model")]
    k: usize,

    /// The strengths, one for each spike, of either sign; no grid [default: n^((k-2)/2)]
    #[arg(long, value_name = "B1,B2,...", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(help_heading = "Model")]
    beta: Vec<f64>,

    /// Multiply each strength, or else 1, by n^E
    #[arg(long, value_name = "E", allow_hyphen_values = true, help_heading = "Model")]
    beta_exponent: Option<f64>,

    /// Independent N(0, 1/n) entries, or their mean over the orderings of the modes; or both
    /// [default: iid]
    #[arg(long, value_name = "KINDS", value_parser = parse::noise(), value_delimiter = ',')]
    #[arg(help_heading = "Model")]
    noise: Option<Vec<Noise>>,

    /// Plant these spikes in every trial, one per row [default: random and orthonormal]
    #[arg(long, value_name = "V.npy", value_parser = parse::rows(), help_heading = "Model")]
    signal: Option<Rows>,

    #[command(flatten)]
    laws: LawArgs,

    /// What to run on each tensor: the paper's iteration, approximate message passing, or the whole
    /// of tpca fit; or several [default: power]
    #[arg(long, value_name = "METHODS", value_parser = parse::method(), value_delimiter = ',')]
    #[arg(help_heading = "Iteration")]
    method: Option<Vec<Method>>,

    /// Where runs start: some of random, trace and unfolding, or a file with one start per row
    /// [default: random, or unfolding for a fit]
    #[arg(long, value_name = "STARTS|FILE", value_parser = parse::inits())]
    #[arg(help_heading = "Iteration")]
    init: Option<Values<Init>>,

    /// Start at these overlaps with the first spike
    #[arg(long, value_name = "GRID", value_parser = grid::reals, allow_hyphen_values = true)]
    #[arg(help_heading = "Iteration")]
    overlap: Option<Values<f64>>,

    /// Multiply each overlap, or else 1, by n^E
    #[arg(long, value_name = "E", allow_hyphen_values = true, help_heading = "Iteration")]
    overlap_exponent: Option<f64>,

    /// The runs of a trial, of which that with the largest |eigenvalue| counts [default: 1, or 8 for
    /// a fit, or those in the file of --init]
    #[arg(long, value_name = "GRID", value_parser = grid::wholes, help_heading = "Iteration")]
    starts: Option<Values<u64>>,

    /// The budgets of steps [default: 100, or 1000 for a fit]
    #[arg(long, value_name = "GRID", value_parser = grid::wholes, help_heading = "Iteration")]
    max_iter: Option<Values<u64>>,

    /// The relative residual at which a run has converged; 0 takes every step [default: 1e-6, or
    /// 0.01/|beta| if that is smaller, but not below the rounding of a step]
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    #[arg(help_heading = "Iteration")]
    tol: Option<f64>,

    /// Whether to shift the power iteration under symmetric noise; runs then converge, but from a
    /// random start fewer recover [default: none]
    #[arg(long, value_name = "WHEN", value_parser = parse::shift(), help_heading = "Iteration")]
    shift: Option<Shift>,

    /// Average each tensor over the orderings of its modes
    #[arg(long, help_heading = "Iteration")]
    symmetrize: bool,

    /// With --method fit: test whether these two coordinates of a spike, counted from 0, are equal
    #[arg(long, value_name = "I,J", value_parser = parse::pair, help_heading = "Trials")]
    contrast: Option<[usize; 2]>,

    /// The level of all intervals [default: 0.95]
    #[arg(long, value_name = "P", value_parser = parse::level, help_heading = "Trials")]
    level: Option<Level>,

    /// How trials are run [default: tensor-free, unless dense is cheaper or alone valid]
    #[arg(long, value_name = "ENGINE", value_parser = parse::engine(), help_heading = "Trials")]
    engine: Option<Engine>,
}

impl TrialArgs {
    pub(crate) fn set(&self, options: &mut TrialOptions) {
        let Self { n, signal, beta, init, overlap, max_iter, starts, noise, method, .. } =
            self.clone();
        (options.n, options.k, options.signal) = (n.map(|sides| sides.0), self.k, signal);
        (options.beta, options.beta_exponent) = (beta, self.beta_exponent);
        (options.overlap, options.overlap_exponent) =
            (overlap.map(|all| all.0), self.overlap_exponent);
        (options.laws, options.tol, options.contrast) = (self.laws.into(), self.tol, self.contrast);
        options.starts = starts.iter().flat_map(|all| &all.0).map(|&runs| runs as usize).collect();
        (options.symmetrize, options.engine) = (self.symmetrize, self.engine);
        options.init = init.map(|all| all.0).unwrap_or_default();
        options.max_iter = max_iter.map(|budgets| budgets.0).unwrap_or_default();
        options.noise = noise.unwrap_or(options.noise.clone());
        options.method = method.unwrap_or(options.method.clone());
        options.shift = self.shift.unwrap_or(options.shift);
        options.level = self.level.unwrap_or(options.level);
    }
}
