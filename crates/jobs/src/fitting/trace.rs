//! The steps of the runs, as they were taken.

use std::iter::once;

use power_iter::Run;
use serde::{Deserialize, Serialize};
use tensor_core::{Vectors, dot};

/// The steps of all runs; or their starts alone, if there was neither a `trace` nor an `out`.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Trace {
    /// One run after another.
    pub steps: Vec<Step>,
    /// The planted spikes, if there are any.
    #[serde(skip)]
    spikes: Vectors,
    #[serde(skip)]
    every_step: bool,
    #[serde(skip)]
    pub(crate) is_asked_for: bool,
}

/// A run at one iterate.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The number of the run.
    pub run: usize,
    /// The steps that it has taken.
    pub step: usize,
    /// X[u^k].
    pub eigenvalue: f64,
    /// How far it is from a limit.
    pub residual: f64,
    /// <u,v> for each planted spike v.
    pub overlaps: Vec<f64>,
}

impl Trace {
    /// A trace that is `asked_for` has every step, and another only if a picture `needs_steps`.
    pub(crate) fn new(spikes: Option<&Vectors>, is_asked_for: bool, needs_steps: bool) -> Self {
        let (spikes, every_step) =
            (spikes.cloned().unwrap_or_default(), is_asked_for || needs_steps);
        Self { steps: Vec::new(), spikes, every_step, is_asked_for }
    }

    /// Whether it was kept without being asked for, and so is no part of the JSON.
    pub fn is_incidental(&self) -> bool {
        !self.is_asked_for
    }

    /// Notes where run number `index` stands, on a tensor stored in `unit`.
    pub(super) fn record(&mut self, index: usize, run: &Run, unit: f64) {
        if self.every_step || run.iterations == 0 {
            self.steps.push(Step {
                run: index,
                step: run.iterations,
                eigenvalue: unit * run.eigenvalue,
                residual: run.residual,
                overlaps: self.overlaps(&run.vector),
            });
        }
    }

    /// <u,v> for each planted spike v.
    pub(super) fn overlaps(&self, u: &[f64]) -> Vec<f64> {
        self.spikes.iter().map(|v| dot(u, v)).collect()
    }

    /// The steps of one run after another.
    pub fn runs(&self) -> impl Iterator<Item = &[Step]> {
        self.steps.chunk_by(|a, b| a.run == b.run)
    }

    /// The header and the rows of its table, with each number in some `format`.
    pub fn rows(&self, format: impl Fn(f64) -> String) -> impl Iterator<Item = Vec<String>> {
        let names = ["run", "step", "eigenvalue", "residual"].map(String::from);
        let overlaps = (0..self.spikes.count()).map(|spike| format!("overlap_{spike}"));
        once(names.into_iter().chain(overlaps).collect()).chain(self.steps.iter().map(
            move |step| {
                let values = [&step.eigenvalue, &step.residual].into_iter().chain(&step.overlaps);
                let counts = [step.run, step.step].map(|count| count.to_string());
                counts.into_iter().chain(values.map(|&value| format(value))).collect()
            },
        ))
    }
}
