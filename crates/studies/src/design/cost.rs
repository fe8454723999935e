//! What a trial costs on either engine.

use power_iter::trace_steps;
use spiked_model::Noise;
use tensor_core::Shape;

use crate::{Cell, Design, Init, Method};

// Rough core-seconds, measured on one AMD EPYC. They pace work until it has been timed, and carry
// a timing over to other sizes. They also choose the engine for symmetric noise, so a change of
// theirs changes seeded results.
/// A step, beside its arithmetic.
const STEP: f64 = 2e-7;
/// A normal number.
const DRAW: f64 = 2e-9;
/// An entry of the simulator's matrices, in one step.
const PRODUCT: f64 = 1.1e-10;
/// An entry of the core of symmetric noise, or of its queries, in one sweep.
const SWEEP: f64 = 3e-10;
/// A row of that core, beside its entries.
const ROW: f64 = 1e-8;
/// An entry of a stored tensor, in one step.
const PASS: f64 = 4e-10;
/// The same, for each of many runs that share the pass.
const SHARED_PASS: f64 = 6e-11;
/// The cost of an unfolding start, in steps.
const UNFOLDING_PASSES: f64 = 60.0;
/// The cost of a round of a fit, in steps of all its runs. A dry run times real fits instead.
const ROUND_PASSES: f64 = 25.0;

/// The seconds that one core spends on an entry of a folded tensor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Speed {
    /// To draw it.
    pub draw: f64,
    /// In a step of one run, when all the runs of a trial share a pass.
    pub step: f64,
}

/// The trials of one cell.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cost<'a> {
    pub design: &'a Design,
    pub cell: Cell,
}

impl Cost<'_> {
    /// The most contractions of a trial; for a fit, the usual number.
    pub(crate) fn steps(self) -> f64 {
        let Cell { n, variant, max_iter, .. } = self.cell;
        let start = if variant.init == Init::Trace { trace_steps(self.design.k, n) } else { 0 };
        let each = match variant.method {
            Method::Fit => self.rounds() * ROUND_PASSES,
            Method::Power | Method::Amp => max_iter as f64 + 1.0,
        };
        start as f64 + each * variant.starts as f64
    }

    /// The times that a trial finds starts.
    fn rounds(self) -> f64 {
        let is_fit = self.cell.variant.method == Method::Fit;
        if is_fit { self.design.beta.len() as f64 + 1.0 } else { 1.0 }
    }

    /// The directions that the simulator has after so many `steps` that each bring one.
    fn directions(self, steps: f64) -> f64 {
        let given = self.design.beta.len() + 1 + self.cell.variant.starts;
        (steps + given as f64).min(self.cell.n as f64)
    }

    /// The rows of the simulator of independent noise after so many `steps`. Each is a new symmetric
    /// tensor of order k - 1, or a bridge to one.
    fn rows(self, steps: f64) -> f64 {
        steps.min(2.0 * symmetric_entries(self.cell.n as f64, self.design.k - 1))
    }

    /// The most entries that the core of symmetric noise comes to have.
    pub(crate) fn core_entries(self) -> f64 {
        symmetric_entries(self.directions(self.steps()), self.design.k)
    }

    /// The most memory of a tensor-free trial.
    pub(crate) fn simulator_bytes(self) -> f64 {
        let (steps, k) = (self.steps(), self.design.k);
        let numbers = match self.cell.variant.noise {
            // Three triangles, in vectors that grow by doubling.
            Noise::Iid => {
                let rows = self.rows(steps);
                rows * (rows + 2.0 * self.directions(rows))
            }
            // The core, its queries, and a few lists of the monomials of all lower degrees.
            Noise::Symmetric => {
                let monomials = symmetric_entries(self.directions(steps) + 2.0, k - 1);
                2.0 * self.core_entries() + 5.0 * monomials
            }
        };
        numbers * size_of::<f64>() as f64
    }

    /// A guess at the core-seconds of a tensor-free trial of so many `steps`, on a typical core.
    pub(crate) fn simulator_seconds(self, steps: f64) -> f64 {
        let (k, dim) = (self.design.k, self.directions(steps));
        if self.cell.variant.noise == Noise::Iid {
            let (rows, dim) = (self.rows(steps), self.directions(self.rows(steps)));
            return steps * (STEP + dim * DRAW + rows * (rows + 2.0 * dim) / 6.0 * PRODUCT);
        }
        // While the basis grows, a step sweeps the core once and the queries twice.
        let (core, growing) = (symmetric_entries(dim, k), symmetric_entries(dim, k + 1));
        let sweeps = 3.0 * growing + (steps - dim).max(0.0) * core;
        steps * (STEP + k as f64 * dim * ROW) + core * DRAW + sweeps * SWEEP
    }

    /// The speed of a typical core on the tensors of these trials.
    pub(crate) fn typical_speed(self) -> Speed {
        Speed { draw: DRAW, step: (PASS / self.cell.variant.starts as f64).max(SHARED_PASS) }
    }

    /// The core-seconds of a dense trial of so many `steps` at this `speed`, if a share of it is
    /// `redrawn` on each pass.
    pub(crate) fn dense_seconds(self, shape: Shape, steps: f64, speed: Speed, redrawn: f64) -> f64 {
        let unfolds = self.cell.variant.init == Init::Unfolding;
        let unfolding = if unfolds { self.rounds() * UNFOLDING_PASSES } else { 0.0 };
        let draws = 1.0 + redrawn * (unfolding + steps / self.cell.variant.starts as f64);
        let entries = (shape.n() * shape.stride()) as f64;
        (steps + unfolding) * (STEP + entries * speed.step) + draws * entries * speed.draw
    }
}

/// The distinct entries of a symmetric tensor of this `side` and `order`.
fn symmetric_entries(side: f64, order: usize) -> f64 {
    (1..=order).map(|j| (side - 1.0 + j as f64) / j as f64).product()
}
