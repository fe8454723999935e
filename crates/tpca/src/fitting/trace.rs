//! The steps of the runs, as they were taken.

use power_iter::Run;
use serde::{Deserialize, Serialize};
use tensor_core::{Vectors, dot};

use super::tables::{cell, numbered};
use crate::{
    error::Result,
    output::Output,
    text::{Table, number},
};

pub(crate) struct Trace {
    /// The planted spikes, if there are any.
    spikes: Vectors,
    /// Whether to keep more than each run's start.
    every_step: bool,
    pub(super) steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Step {
    pub run: usize,
    pub step: usize,
    pub eigenvalue: f64,
    pub residual: f64,
    pub overlaps: Vec<f64>,
}

impl Trace {
    pub(crate) fn new(spikes: Option<&Vectors>, every_step: bool) -> Self {
        Self { spikes: spikes.cloned().unwrap_or_default(), every_step, steps: Vec::new() }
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

    /// Puts each run's steps together, once they are all there.
    pub(super) fn sort(&mut self) {
        self.steps.sort_by_key(|step| step.run);
    }

    /// <u,v> for each planted spike v.
    pub(super) fn overlaps(&self, u: &[f64]) -> Vec<f64> {
        self.spikes.iter().map(|v| dot(u, v)).collect()
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The steps of one run after another.
    pub(super) fn runs(&self) -> impl Iterator<Item = &[Step]> {
        self.steps.chunk_by(|a, b| a.run == b.run)
    }

    pub(crate) fn write(&self, output: &Output) -> Result<()> {
        output.csv("trace.csv", self.rows(cell))
    }

    /// The steps for the report: none unless they were `asked` for, and have no file to go to.
    pub(crate) fn table(&self, asked: bool, output: &Output) -> String {
        if !asked || output.keeps_files() {
            return String::new();
        }
        let mut rows = self.rows(|value| number(value, 6));
        let mut table = Table::new(rows.next().expect("the header"));
        rows.for_each(|row| table.row(row));
        format!("\n{table}")
    }

    fn rows(&self, format: impl Fn(f64) -> String) -> impl Iterator<Item = Vec<String>> {
        let names = ["run", "step", "eigenvalue", "residual"].map(String::from);
        let header = names.into_iter().chain(numbered("overlap", self.spikes.count())).collect();
        std::iter::once(header).chain(self.steps.iter().map(move |step| {
            let values =
                [step.eigenvalue, step.residual].into_iter().chain(step.overlaps.iter().copied());
            [step.run.to_string(), step.step.to_string()]
                .into_iter()
                .chain(values.map(&format))
                .collect()
        }))
    }
}
