//! The trials of one cell, with all that they share worked out and checked.

use std::sync::OnceLock;

use nalgebra::DMatrix;
use power_iter::{Settings, Shift, Until};
use spiked_model::{Key, paper_functional};
use tensor_core::{MAX_ORDER, Shape, Vectors, dot, largest_magnitude, normalize};

use crate::{
    Cell, Design, Engine, Error, Init,
    design::grid::bits,
    error::{refuse, require},
};

/// Up to here, χ²(n) has ten digits left for its fluctuation.
const MAX_N: u64 = 1_000_000_000_000;
/// Up to here, the square of a strength is a finite number.
const MAX_STRENGTH: f64 = 1e150;
/// A tensor-free trial that takes this many steps needs up to 2.4 GB and a minute or two.
const MAX_TENSOR_FREE_STEPS: usize = 10_000;
/// A round holds the traces of a trial for each thread, and each then takes some megabytes.
const MAX_DENSE_STEPS: usize = 100_000;
/// Years of work for a core, and far from any overflow of a tally.
const MAX_TRIALS: u64 = 1_000_000_000_000;
/// The default tolerance, in units of the noise of an iterate, 1/|β|.
const SETTLED: f64 = 0.01;

// Rough core-seconds, measured on one AMD EPYC. They pace work until it has been timed, and carry
// a timing over to other sizes.
/// A step, beside its arithmetic.
const STEP: f64 = 2e-7;
/// A normal number.
const DRAW: f64 = 2e-9;
/// An entry of the simulator's matrices, in one step.
const PRODUCT: f64 = 1.1e-10;
/// An entry of a stored tensor, in one step.
const PASS: f64 = 4e-10;
/// The cost of an unfolding start, in steps.
const UNFOLDING_PASSES: f64 = 60.0;

/// The seconds that one core spends on an entry of a folded tensor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Speed {
    /// To draw it.
    pub draw: f64,
    /// In a step of one run, when all the runs of a trial share a pass.
    pub step: f64,
}

/// Names the trials of one cell: by their seed, n, sweep, overlap, probe and budget.
pub type BatchId = [u64; 6];

/// The spikes, and the functional unless it is uniform beside them, in a basis of their span.
type Frame = (Vectors, Option<Vec<f64>>);

#[derive(Debug, Clone)]
pub(crate) struct Batch<'a> {
    pub design: &'a Design,
    pub cell: Cell,
    pub trials: u64,
    pub id: BatchId,
    key: Key,
    pub strengths: Vec<f64>,
    /// <u₀,v> for the first spike, where it is set.
    pub overlap: Option<f64>,
    pub settings: Settings,
    /// A bound on the relative rounding of a step.
    pub rounding: f64,
    /// The shape of the tensors, if they are drawn whole.
    pub shape: Option<Shape>,
    frame: OnceLock<Frame>,
}

impl<'a> Batch<'a> {
    /// The `design` has been checked. Batches with another `probe` number have independent trials.
    pub(crate) fn new(
        design: &'a Design,
        cell: Cell,
        probe: u64,
        trials: u64,
    ) -> Result<Self, Error> {
        check_sizes(design, cell, trials)?;
        let n = cell.n as f64;
        let factor = cell.sweep * n.powf(design.beta_exponent);
        let strengths: Vec<f64> = design.beta.iter().map(|beta| beta * factor).collect();
        let finite = strengths.iter().all(|beta| beta.abs() <= MAX_STRENGTH);
        let reason =
            format_args!("at n = {n}, a strength is not a number within ±{MAX_STRENGTH:e}");
        require(finite, "beta", reason)?;
        let overlap = cell.overlap.map(|overlap| overlap * n.powf(design.overlap_exponent));
        if let Some(overlap) = overlap {
            let reason = format_args!("at n = {n} it is {overlap}, but must lie between -1 and 1");
            require(overlap.abs() <= 1.0, "overlap", reason)?;
            require(
                design.init == Init::Random,
                "overlap",
                "it sets the start: leave `init` at its default",
            )?;
        }

        let is_dense = design.engine == Engine::Dense;
        let shape = is_dense.then(|| dense_shape(design, cell)).transpose()?;
        let rounding = design.rounding();
        let strongest = largest_magnitude(&strengths);
        let tolerance =
            design.tol.unwrap_or((SETTLED / strongest).min(Until::PAPER.tolerance()).max(rounding));
        let shift = if design.shifts() { Shift::Outward } else { Shift::None };
        let settings =
            Settings { until: Until::new(tolerance, cell.max_iter), shift, ..Settings::default() };

        let start = cell.overlap.map_or(u64::MAX, bits);
        let id = [design.seed, cell.n, bits(cell.sweep), start, probe, cell.max_iter as u64];
        // The budget is left out, so that cells which differ only in it follow the same runs.
        let key = id[1..5].iter().fold(Key::new(design.seed), |key, &label| key.with(label));
        Ok(Self {
            design,
            cell,
            trials,
            id,
            key,
            strengths,
            overlap,
            settings,
            rounding,
            shape,
            frame: OnceLock::new(),
        })
    }

    pub(crate) fn key(&self, trial: u64) -> Key {
        self.key.with(trial)
    }

    /// The most contractions of a trial.
    pub(crate) fn steps(&self) -> usize {
        (self.cell.max_iter + 1) * self.design.runs()
    }

    /// The most rows and directions that the tensor-free simulator comes to hold.
    pub(crate) fn simulator_size(&self) -> (f64, f64) {
        let (n, steps) = (self.cell.n as f64, self.steps() as f64);
        // Each row is a new symmetric tensor of order k - 1, or a bridge to one.
        let tensors: f64 = (1..self.design.k).map(|j| (n - 1.0 + j as f64) / j as f64).product();
        let rows = steps.min(2.0 * tensors);
        (rows, n.min(rows + self.strengths.len() as f64))
    }

    /// A guess at the core-seconds of a trial of so many `steps`, on a typical core.
    pub(crate) fn core_seconds(&self, steps: f64) -> f64 {
        if let Some(shape) = self.shape {
            return self.dense_seconds(shape, steps, Speed { draw: DRAW, step: PASS }, 0.0);
        }
        let (rows, dim) = self.simulator_size();
        let (rows, dim) = (rows.min(steps), dim.min(steps + self.strengths.len() as f64));
        steps * (STEP + dim * DRAW + rows * (rows + 2.0 * dim) / 6.0 * PRODUCT)
    }

    /// The same of a dense trial at this `speed`, if a share of it is `redrawn` on each pass.
    pub(crate) fn dense_seconds(
        &self,
        shape: Shape,
        steps: f64,
        speed: Speed,
        redrawn: f64,
    ) -> f64 {
        let unfolding = if self.design.init == Init::Unfolding { UNFOLDING_PASSES } else { 0.0 };
        let draws = 1.0 + redrawn * (unfolding + steps / self.design.runs() as f64);
        let entries = (shape.n() * shape.stride()) as f64;
        (steps + unfolding) * (STEP + entries * speed.step) + draws * entries * speed.draw
    }

    pub(crate) fn frame(&self) -> Frame {
        self.frame.get_or_init(|| self.find_frame()).clone()
    }

    fn find_frame(&self) -> Frame {
        let count = self.strengths.len();
        if let Some(signal) = &self.design.signal {
            let columns = [signal.as_flat(), &paper_functional(signal.dim())].concat();
            let mut triangle = DMatrix::from_vec(signal.dim(), count + 1, columns).qr().unpack_r();
            let dim = triangle.nrows();
            triangle.as_mut_slice().chunks_mut(dim).for_each(|column| _ = normalize(column));
            let (spikes, functional) = triangle.as_slice().split_at(dim * count);
            return (Vectors::from_flat(dim, spikes.to_vec()), Some(functional.to_vec()));
        }
        let functional = self.design.functional_overlap.as_deref().map(|overlaps| {
            [overlaps, &[(1.0 - dot(overlaps, overlaps)).max(0.0).sqrt()]].concat()
        });
        let mut spikes = Vectors::zeros(functional.as_ref().map_or(count, Vec::len), count);
        spikes.iter_mut().enumerate().for_each(|(axis, spike)| spike[axis] = 1.0);
        (spikes, functional)
    }
}

fn check_sizes(design: &Design, cell: Cell, trials: u64) -> Result<(), Error> {
    let n = cell.n;
    require((1..=MAX_TRIALS).contains(&trials), "trials", "give a count from 1 to 1e12")?;
    require((2..=MAX_N).contains(&n), "n", format_args!("give sides from 2 to 1e12, not {n}"))?;
    let least = design.beta.len() + usize::from(design.functional_overlap.is_some());
    let reason = format_args!("these spikes need a side of at least {least}, not {n}");
    require(least as u64 <= n, "n", reason)?;
    let starts = if let Init::Given(starts) = &design.init { Some(starts) } else { None };
    for (name, vectors) in [("signal", design.signal.as_ref()), ("init", starts)] {
        let length = vectors.map_or(n, |vectors| vectors.dim() as u64);
        require(
            length == n,
            name,
            format_args!("its vectors have {length} entries, but n is {n}"),
        )?;
    }
    let most = match design.engine {
        Engine::TensorFree => MAX_TENSOR_FREE_STEPS,
        Engine::Dense => MAX_DENSE_STEPS,
    };
    let steps = cell.max_iter.saturating_mul(design.runs());
    let reason =
        format_args!("on this engine, give a trial from 1 to {most} steps over all starts");
    require((1..=most).contains(&steps), "max_iter", reason)
}

fn dense_shape(design: &Design, cell: Cell) -> Result<Shape, Error> {
    let name = if design.k > MAX_ORDER { "k" } else { "n" };
    Shape::new(cell.n as usize, design.k)
        .and_then(Shape::foldable)
        .map_err(|error| refuse(name, format_args!("too large for the dense engine: {error}")))
}
