//! The two engines, their limits, and the choice between them.

use serde::{Deserialize, Serialize};
use spiked_model::{Noise, NoiseLaw, SignalLaw};
use tensor_core::{MAX_ORDER, Shape};

use super::cost::Cost;
use crate::{
    Cell, Design, Error, Init, Method, Variant,
    error::{refuse, require},
};

/// A tensor-free trial that takes this many steps needs up to 2.4 GB and a minute or two.
const MAX_TENSOR_FREE_STEPS: usize = 10_000;
/// One whose core of symmetric noise has this many entries needs 3.2 GB and up to a minute.
const MAX_CORE: f64 = 2e8;
/// A round holds the traces of a trial for each thread, and each then takes some megabytes.
const MAX_DENSE_STEPS: usize = 100_000;
/// A tensor with more folded entries than this, 80 GB, is drawn only where nothing else was meant.
const MAX_UNASKED: f64 = 1e10;

/// How trials are run. Where both are valid, they have the same law.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    /// Draws only what the iteration looks at, at a cost that does not depend on n.
    TensorFree,
    /// Draws a whole tensor for each trial.
    Dense,
}

impl Engine {
    /// Its name, as JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::TensorFree => "tensor-free",
            Self::Dense => "dense",
        }
    }
}

impl Design {
    /// What, if anything, only the dense engine can run of `variant`.
    pub fn needs_dense(&self, variant: Variant) -> Option<&'static str> {
        match (variant.init, variant.noise) {
            _ if variant.method == Method::Fit => Some("a fit"),
            _ if self.laws.noise_law != NoiseLaw::Gaussian => Some("noise that is not Gaussian"),
            _ if self.laws.signal_law != SignalLaw::Sphere => Some("a spike of signs"),
            (Init::Unfolding, _) => Some("an unfolding start"),
            (Init::Given, _) => Some("a given start"),
            (Init::Trace, Noise::Symmetric) => Some("the trace of symmetric noise"),
            _ => None,
        }
    }

    /// The shape of the tensors of `cell`, if they are drawn whole; or why no engine can run it.
    pub(super) fn choose_engine(&self, cell: Cell) -> Result<Option<Shape>, Error> {
        let cost = Cost { design: self, cell };
        let (free, dense) = (fits_simulator(cost), fits_dense(self, cell));
        match (self.engine, self.needs_dense(cell.variant)) {
            (Some(Engine::TensorFree), Some(cause)) => {
                Err(refuse("engine", format_args!("{cause} needs whole tensors: give dense")))
            }
            (Some(Engine::TensorFree), None) => free.map(|()| None),
            (Some(Engine::Dense), _) | (None, Some(_)) => dense.map(Some),
            // Its cost does not grow with the order, and is never far above that of a tensor.
            (None, None) if cell.variant.noise == Noise::Iid => free.map(|()| None),
            (None, None) => {
                let is_modest = |shape: &Shape| (shape.n() * shape.stride()) as f64 <= MAX_UNASKED;
                let is_cheaper = |&shape: &Shape| {
                    let seconds =
                        cost.dense_seconds(shape, cost.steps(), cost.typical_speed(), 0.0);
                    free.is_err() || seconds < cost.simulator_seconds(cost.steps())
                };
                match dense.ok().filter(is_modest).filter(is_cheaper) {
                    None => free.map(|()| None),
                    shape => Ok(shape),
                }
            }
        }
    }
}

fn fits_simulator(cost: Cost) -> Result<(), Error> {
    check_steps(cost.cell, MAX_TENSOR_FREE_STEPS)?;
    let fits = |cell| Cost { cell, ..cost }.core_entries() <= MAX_CORE;
    if cost.cell.variant.noise == Noise::Iid || fits(cost.cell) {
        return Ok(());
    }
    let (k, Cell { n, variant, .. }) = (cost.design.k, cost.cell);
    let most = (1..).take_while(|&max_iter| fits(Cell { max_iter, ..cost.cell })).count();
    let each = if variant.starts > 1 { " from each of these `starts`" } else { "" };
    let reason = format_args!(
        "without a tensor, symmetric noise of order {k} allows at most {most} steps{each} at \
         n = {n}: give fewer, or `engine` dense if you have the ranks for such tensors"
    );
    Err(refuse("max_iter", reason))
}

fn fits_dense(design: &Design, cell: Cell) -> Result<Shape, Error> {
    check_steps(cell, MAX_DENSE_STEPS)?;
    let name = if design.k > MAX_ORDER { "k" } else { "n" };
    Shape::new(cell.n as usize, design.k).and_then(Shape::foldable).map_err(|error| {
        let cause = design.needs_dense(cell.variant).map(|cause| format!(", which {cause} needs"));
        let cause = cause.unwrap_or_default();
        refuse(name, format_args!("too large for the dense engine{cause}: {error}"))
    })
}

fn check_steps(Cell { variant, max_iter, .. }: Cell, most: usize) -> Result<(), Error> {
    // A fit keeps no steps.
    let runs = if variant.method == Method::Fit { 1 } else { variant.starts };
    let reason =
        format_args!("on this engine, give a trial from 1 to {most} steps over all starts");
    require((1..=most).contains(&max_iter.saturating_mul(runs)), "max_iter", reason)
}
