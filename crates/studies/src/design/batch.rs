//! The trials of one cell, with all that they share worked out and checked.

use std::sync::OnceLock;

use nalgebra::DMatrix;
use power_iter::{Settings, Shift, Until};
use spiked_model::{Key, paper_functional};
use tensor_core::{Shape, Storage, Vectors, dot, largest_magnitude, normalize};

use super::{cost::Cost, grid::bits};
use crate::{Cell, Design, Engine, Error, Init, Method, error::require};

/// Up to here, χ²(n) has ten digits left for its fluctuation.
const MAX_N: u64 = 1_000_000_000_000;
/// Up to here, the square of a strength is a finite number.
const MAX_STRENGTH: f64 = 1e150;
/// Years of work for a core, and far from any overflow of a tally.
const MAX_TRIALS: u64 = 1_000_000_000_000;
/// The default tolerance, in units of the noise of an iterate, 1/|β|.
const SETTLED: f64 = 0.01;

/// Names the trials of one cell: by their seed, n, sweep, overlap, probe, budget and the
/// [`code`](crate::Variant::code) of their variant.
pub type BatchId = [u64; 7];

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
                cell.variant.init == Init::Random,
                "overlap",
                "it sets the start: leave `init` at its default",
            )?;
        }

        let shape = design.choose_engine(cell)?;
        let rounding = design.rounding(engine_for(shape));
        let strongest = largest_magnitude(&strengths);
        let tolerance =
            design.tol.unwrap_or((SETTLED / strongest).min(Until::PAPER.tolerance()).max(rounding));
        let shift = if design.shifts(cell.variant) { Shift::Outward } else { Shift::None };
        let settings =
            Settings { until: Until::new(tolerance, cell.max_iter), shift, ..Settings::default() };

        let start = cell.overlap.map_or(u64::MAX, bits);
        let (budget, variant) = (cell.max_iter as u64, cell.variant.code());
        let id = [design.seed, cell.n, bits(cell.sweep), start, probe, budget, variant];
        // The budget and the variant are left out, so that they are compared on the same draws.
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

    pub(crate) fn engine(&self) -> Engine {
        engine_for(self.shape)
    }

    /// How its tensors are stored. Only a fit reads a rough copy.
    pub(crate) fn storage(&self, memory_limit: Option<u64>) -> Storage {
        let (precision, rough_copy) =
            (self.design.precision, self.cell.variant.method == Method::Fit);
        Storage { precision, memory_limit, rough_copy, ..Storage::default() }
    }

    pub(crate) fn cost(&self) -> Cost<'a> {
        Cost { design: self.design, cell: self.cell }
    }

    /// A guess at the core-seconds of a trial of so many `steps`, on a typical core.
    pub(crate) fn core_seconds(&self, steps: f64) -> f64 {
        let cost = self.cost();
        match self.shape {
            Some(shape) => cost.dense_seconds(shape, steps, cost.typical_speed(), 0.0),
            None => cost.simulator_seconds(steps),
        }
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
        let functional = self.design.functional_in_frame().map(|mut part| {
            part.push((1.0 - dot(&part, &part)).max(0.0).sqrt());
            part
        });
        let mut spikes = Vectors::zeros(functional.as_ref().map_or(count, Vec::len), count);
        for (spike, within) in spikes.iter_mut().zip(self.design.spike_frame().iter()) {
            spike[..count].copy_from_slice(within);
        }
        (spikes, functional)
    }
}

fn engine_for(shape: Option<Shape>) -> Engine {
    shape.map_or(Engine::TensorFree, |_| Engine::Dense)
}

fn check_sizes(design: &Design, Cell { n, variant, .. }: Cell, trials: u64) -> Result<(), Error> {
    require((1..=MAX_TRIALS).contains(&trials), "trials", "give a count from 1 to 1e12")?;
    require((2..=MAX_N).contains(&n), "n", format_args!("give sides from 2 to 1e12, not {n}"))?;
    let least = design.beta.len() + usize::from(design.functional_overlap.is_some());
    let reason = format_args!("these spikes need a side of at least {least}, not {n}");
    require(least as u64 <= n, "n", reason)?;
    for (name, vectors) in [("signal", &design.signal), ("init", &design.given)] {
        let length = vectors.as_ref().map_or(n, |vectors| vectors.dim() as u64);
        let reason = format_args!("its vectors have {length} entries, but n is {n}");
        require(length == n, name, reason)?;
    }
    require(variant.starts > 0, "starts", "a trial needs at least one start")?;
    let given = design.given.as_ref().map_or(0, Vectors::count);
    let reason = format_args!("{given} are given: leave it out");
    require(variant.init != Init::Given || variant.starts == given, "starts", reason)
}
