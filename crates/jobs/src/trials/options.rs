//! The options that say what a trial is.

use std::path::PathBuf;

use inference::Level;
use serde::Serialize;
use spiked_model::Noise;
use studies::{Design, Engine, Grid};

use crate::{
    error::Result,
    frame::context::Context,
    starts::{Init, Rows, Shift, check_runs},
};

/// What a trial is. Each field has the name and the meaning of its flag.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct TrialOptions {
    /// The lengths of a mode; by default that of `signal`, or else the command's own.
    pub n: Option<Vec<u64>>,
    /// The order.
    pub k: usize,
    /// The strength of each spike; by default n^((k-2)/2).
    pub beta: Vec<f64>,
    /// Each strength, or else 1, is multiplied by n to this power.
    pub beta_exponent: Option<f64>,
    /// The law of the noise.
    pub noise: Noise,
    /// The spikes of every trial; by default each draws orthonormal ones.
    pub signal: Option<Rows>,
    /// Where runs start.
    pub init: Init,
    /// The overlaps of the start with the first spike.
    pub overlap: Option<Vec<f64>>,
    /// Each overlap, or else 1, is multiplied by n to this power.
    pub overlap_exponent: Option<f64>,
    /// The runs of a trial, of which the best counts; by default 1, or those that `init` gives.
    pub starts: Option<usize>,
    /// The budgets of steps.
    pub max_iter: Vec<u64>,
    /// The residual at which a run has converged; see [`Design::tol`].
    pub tol: Option<f64>,
    /// Whether to shift the iteration on symmetric tensors.
    pub shift: Shift,
    /// Whether to average each tensor over the orderings of its modes.
    pub symmetrize: bool,
    /// The level of all intervals.
    pub level: Level,
    /// How trials are run; by default tensor-free, unless only the dense engine is valid.
    pub engine: Option<Engine>,
}

impl Default for TrialOptions {
    fn default() -> Self {
        Self {
            n: None,
            k: 3,
            beta: Vec::new(),
            beta_exponent: None,
            noise: Noise::Iid,
            signal: None,
            init: Init::Random,
            overlap: None,
            overlap_exponent: None,
            starts: None,
            max_iter: vec![100],
            tol: None,
            shift: Shift::None,
            symmetrize: false,
            level: Level::default(),
            engine: None,
        }
    }
}

impl TrialOptions {
    /// `plan` checks the design and its grid. If they depend on files, that waits for the job.
    pub(crate) fn check(&self, plan: impl FnOnce(&Context) -> Result<()>) -> Result<()> {
        check_runs(self.starts, self.tol)?;
        if self.reads().is_empty() { plan(&Context::bare(&Default::default())) } else { Ok(()) }
    }

    pub(crate) fn reads(&self) -> Vec<PathBuf> {
        Rows::files([self.signal.as_ref(), self.init.given()])
    }

    /// Collective: the design, and a grid with a sweep of 1.
    pub(crate) fn resolve(
        &self,
        default_sides: &[u64],
        context: &Context,
    ) -> Result<(Design, Grid)> {
        let side = self.n.iter().flatten().next().map(|&n| n as usize);
        let signal = self.signal.as_ref().map(|rows| rows.read("signal", side));
        let signal = context.agree(signal.transpose())?;
        let (init, starts) = match &self.init {
            Init::Random => (studies::Init::Random, self.starts),
            Init::Unfolding => (studies::Init::Unfolding, self.starts),
            Init::Given(rows) => {
                (studies::Init::Given(context.agree(rows.read_starts(side, self.starts))?), None)
            }
        };
        let n = match (&self.n, &signal, &init) {
            (Some(sides), ..) => sides.clone(),
            (_, Some(vectors), _) | (.., studies::Init::Given(vectors)) => {
                vec![vectors.dim() as u64]
            }
            _ => default_sides.to_vec(),
        };
        let (beta, default_exponent) = match &self.beta[..] {
            [] => (vec![1.0; signal.as_ref().map_or(1, |v| v.count())], self.k as f64 / 2.0 - 1.0),
            given => (given.to_vec(), 0.0),
        };
        let mut design = Design {
            seed: context.general.seed,
            k: self.k,
            beta,
            beta_exponent: self.beta_exponent.unwrap_or(default_exponent),
            noise: if self.symmetrize { Noise::Symmetric } else { self.noise },
            signal,
            init,
            starts: starts.unwrap_or(1),
            overlap_exponent: self.overlap_exponent.unwrap_or(0.0),
            tol: self.tol,
            shift: self.shift == Shift::Auto,
            level: self.level,
            precision: context.precision(),
            ..Design::default()
        };
        let valid = design.needs_dense().map_or(Engine::TensorFree, |_| Engine::Dense);
        design.engine = self.engine.unwrap_or(valid);
        let grid = Grid {
            overlap: self
                .overlap
                .clone()
                .or(self.overlap_exponent.map(|_| vec![1.0]))
                .unwrap_or_default(),
            max_iter: self.max_iter.iter().map(|&steps| steps as usize).collect(),
            ..Grid::over_n(n)
        };
        Ok((design, grid))
    }
}
