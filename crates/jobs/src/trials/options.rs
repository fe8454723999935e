//! The options that say what a trial is.

use std::path::PathBuf;

use inference::Level;
use serde::{Serialize, Serializer};
use serde_json::json;
use spiked_model::{Laws, Noise, NoiseLaw};
use studies::{Design, Engine, Grid, Method};

use super::session::Ways;
use crate::{
    error::Result,
    frame::{context::Context, settings::require},
    model::ModelOptions,
    starts::{Init, Rows, Shift, check_runs},
};

/// What a trial is. Each field has the name and the meaning of its flag.
///
/// Where `init`, `starts` or `max_iter` is empty, each method has its own; see [`Grid`].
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
    /// The symmetries of the noise.
    #[serde(serialize_with = "one_or_many")]
    pub noise: Vec<Noise>,
    /// The laws of its entries, and of random spikes.
    #[serde(flatten)]
    pub laws: Laws,
    /// The spikes of every trial; by default each draws its own.
    pub signal: Option<Rows>,
    /// What is run on each tensor.
    #[serde(serialize_with = "one_or_many")]
    pub method: Vec<Method>,
    /// The kinds of start.
    #[serde(serialize_with = "one_or_many")]
    pub init: Vec<Init>,
    /// The overlaps of the start with the first spike.
    pub overlap: Option<Vec<f64>>,
    /// Each overlap, or else 1, is multiplied by n to this power.
    pub overlap_exponent: Option<f64>,
    /// The numbers of runs of a trial, of which the best counts.
    #[serde(serialize_with = "one_or_many")]
    pub starts: Vec<usize>,
    /// The budgets of steps.
    pub max_iter: Vec<u64>,
    /// The residual at which a run has converged; see [`Design::tol`].
    pub tol: Option<f64>,
    /// Whether to shift the iteration on symmetric tensors.
    pub shift: Shift,
    /// Whether to average each tensor over the orderings of its modes.
    pub symmetrize: bool,
    /// The two coordinates, from 0, whose equality a fit tests in each spike.
    pub contrast: Option<[usize; 2]>,
    /// The level of all intervals.
    pub level: Level,
    /// How trials are run; see [`Design::engine`]. Work that is resumed keeps the engine it had.
    pub engine: Option<Engine>,
}

impl Default for TrialOptions {
    fn default() -> Self {
        let ModelOptions { k, beta, beta_exponent, noise, laws, signal, .. } = Default::default();
        Self {
            n: None,
            k,
            beta,
            beta_exponent,
            noise: vec![noise],
            laws,
            signal,
            method: vec![Method::Power],
            init: Vec::new(),
            overlap: None,
            overlap_exponent: None,
            starts: Vec::new(),
            max_iter: Vec::new(),
            tol: None,
            shift: Shift::None,
            symmetrize: false,
            contrast: None,
            level: Level::default(),
            engine: None,
        }
    }
}

impl TrialOptions {
    pub(crate) fn check(&self) -> Result<()> {
        check_runs(None, self.tol)?;
        self.starts.iter().try_for_each(|&starts| check_runs(Some(starts), None))?;
        let reason = "it leaves no independent noise to compare: give one `noise`";
        require(!self.symmetrize || self.noise.len() == 1, "symmetrize", reason)
    }

    pub(crate) fn reads(&self) -> Vec<PathBuf> {
        Rows::files([self.signal.as_ref(), self.given_starts()])
    }

    fn given_starts(&self) -> Option<&Rows> {
        self.init.iter().find_map(Init::given)
    }

    /// Collective: the design, and a grid with a sweep of 1, for work that keeps these `ways`.
    pub(crate) fn resolve(
        &self,
        default_sides: &[u64],
        ways: Ways,
        context: &Context,
    ) -> Result<(Design, Grid)> {
        let side = self.n.iter().flatten().next().map(|&n| n as usize);
        let signal = self.signal.as_ref().map(|rows| rows.read("signal", side));
        let signal = context.agree(signal.transpose())?;
        let given =
            self.given_starts().map(|rows| rows.read_starts(side, self.starts.first().copied()));
        let given = context.agree(given.transpose())?;
        let n = match (&self.n, signal.as_ref().or(given.as_ref())) {
            (Some(sides), _) => sides.clone(),
            (_, Some(vectors)) => vec![vectors.dim() as u64],
            _ => default_sides.to_vec(),
        };
        let (beta, default_exponent) = match &self.beta[..] {
            [] => (vec![1.0; signal.as_ref().map_or(1, |v| v.count())], self.k as f64 / 2.0 - 1.0),
            given => (given.to_vec(), 0.0),
        };
        let is_gaussian = self.laws.noise_law == NoiseLaw::Gaussian;
        let design = Design {
            seed: context.general.seed,
            k: self.k,
            beta,
            beta_exponent: self.beta_exponent.unwrap_or(default_exponent),
            laws: self.laws,
            averaged: self.symmetrize && self.noise == [Noise::Iid] && !is_gaussian,
            signal,
            contrast: self.contrast,
            given,
            overlap_exponent: self.overlap_exponent.unwrap_or(0.0),
            tol: self.tol,
            shift: self.shift == Shift::Auto,
            level: self.level,
            engine: self.engine.or(ways.engine),
            first_rules: ways.first_rules,
            precision: context.precision(),
            ..Design::default()
        };
        let kind = |init: &Init| match init {
            Init::Random => studies::Init::Random,
            Init::Unfolding => studies::Init::Unfolding,
            Init::Trace => studies::Init::Trace,
            Init::Given(_) => studies::Init::Given,
        };
        let overlap = self.overlap.clone().or(self.overlap_exponent.map(|_| vec![1.0]));
        let grid = Grid {
            overlap: overlap.unwrap_or_default(),
            noise: if self.symmetrize { vec![Noise::Symmetric] } else { self.noise.clone() },
            method: self.method.clone(),
            init: self.init.iter().map(kind).collect(),
            starts: self.starts.clone(),
            max_iter: self.max_iter.iter().map(|&steps| steps as usize).collect(),
            ..Grid::over_n(n)
        };
        Ok((design, grid))
    }

    /// Puts in the result's settings what these options came to, and says so if one does nothing.
    pub(crate) fn record(&self, design: &Design, grid: &Grid, context: &mut Context) -> Result<()> {
        let filled = grid.filled(design)?;
        context.settings["max_iter"] = json!(filled.max_iter);
        if self.init.is_empty() {
            let init = one_or_many(&filled.init, serde_json::value::Serializer);
            context.settings["init"] = init.unwrap_or_default();
        }
        if design.shift && !grid.cells(design)?.iter().any(|cell| design.shifts(cell.variant)) {
            context.observer.note(
                "the shift does nothing here: it applies to the power iteration under symmetric \
                 noise, with a tolerance above 0",
            );
        }
        Ok(())
    }
}

/// An axis with one value is written as that value, and one with none as null.
fn one_or_many<S: Serializer>(values: &[impl Serialize], out: S) -> Result<S::Ok, S::Error> {
    match values {
        [] | [_] => values.first().serialize(out),
        _ => values.serialize(out),
    }
}
