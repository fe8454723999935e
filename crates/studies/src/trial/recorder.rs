//! Runs the iteration of a trial, and judges it against the truth.

use inference::{Calibration, Estimate, IntervalKind, NoiseMoments, Projection};
use power_iter::{Iteration, Rule, Run};
use spiked_model::{Nearest, Noise};
use tensor_core::{Error, Operator, Vectors, dot, factorial, find_largest};

use super::{Scores, Step, Trial};
use crate::{Method, design::batch::Batch};

/// No interval is judged whose standard error is less than this many times the bound on rounding.
const RESOLVED: f64 = 2.0;

/// What was planted, in the coordinates of the iterates.
pub(crate) struct Truth<'a> {
    pub spikes: &'a Vectors,
    pub functional: &'a [f64],
    /// What 1 stands for in the operator.
    pub unit: f64,
}

impl Truth<'_> {
    pub(super) fn overlaps(&self, u: &[f64]) -> impl Iterator<Item = f64> {
        self.spikes.iter().map(move |spike| dot(spike, u))
    }
}

/// Runs the iteration and records its best run, in the same memory for trial after trial.
pub(crate) struct Recorder<'a> {
    batch: &'a Batch<'a>,
    iteration: Iteration,
    traces: Vec<Vec<Step>>,
    /// What the best run so far is ranked by.
    merit: Option<(bool, f64)>,
    trial: Trial,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(batch: &'a Batch<'a>) -> Self {
        let trial = Trial::blank();
        Self { batch, iteration: Iteration::default(), traces: Vec::new(), merit: None, trial }
    }

    /// Adds a run from each of `starts` to the trial.
    pub(crate) fn iterate(
        &mut self,
        operator: &mut impl Operator,
        starts: &Vectors,
        truth: &Truth,
    ) -> Result<(), Error> {
        let Self { batch, iteration, traces, merit, trial } = self;
        traces.clear();
        traces.resize(starts.count(), Vec::new());
        let (k, variant) = (batch.design.k as f64, batch.cell.variant);
        if variant.method == Method::Amp && variant.noise == Noise::Symmetric {
            let echo = (k - 1.0) / k / truth.unit / truth.unit;
            *iteration = std::mem::take(iteration).with_rule(Rule::Amp { echo });
        }
        iteration.restart(batch.settings, starts);
        let runs = iteration.finish(operator, |index, run| {
            if batch.design.trace {
                let (eigenvalue, residual) = (run.eigenvalue * truth.unit, run.residual);
                let overlaps = truth.overlaps(&run.vector).collect();
                traces[index].push(Step { eigenvalue, residual, overlaps });
            }
        })?;
        for ((run, start), trace) in runs.iter().zip(starts.iter()).zip(traces) {
            // A run that is still on its way to the spike already stands above any spurious limit.
            let own = Some((batch.design.first_rules && run.converged(), run.eigenvalue.abs()));
            if merit.is_none() || own > *merit {
                *merit = own;
                record(trial, batch, truth, start, run);
                trial.trace = std::mem::take(trace);
            }
        }
        Ok(())
    }

    /// Ends the trial. The next run begins another.
    pub(crate) fn finish(&mut self, number: u64) -> &Trial {
        (self.merit, self.trial.number) = (None, number);
        &self.trial
    }
}

fn record(trial: &mut Trial, batch: &Batch, truth: &Truth, start: &[f64], run: &Run) {
    let k = batch.design.k;
    for (overlaps, u) in [(&mut trial.start_overlaps, start), (&mut trial.overlaps, &run.vector)] {
        overlaps.clear();
        overlaps.extend(truth.overlaps(u));
    }
    let pulls = batch.strengths.iter().zip(&trial.start_overlaps);
    let pulls = pulls.map(|(beta, overlap)| beta * overlap.powi(k as i32 - 2));
    trial.predicted_spike = find_largest(pulls).map_or(0, |(spike, _)| spike);
    let Nearest { spike, overlap, strength } =
        Nearest::find(k, &batch.strengths, &trial.overlaps).expect("a design has a spike");
    trial.spike = spike;
    trial.eigenvalue = run.eigenvalue * truth.unit;
    trial.iterations = run.iterations;
    trial.stop = run.stop.expect("the run has ended");

    trial.functional = dot(truth.functional, &run.vector);
    trial.functional_true = overlap.signum() * dot(truth.functional, &truth.spikes[spike]);
    trial.calibrated = score(IntervalKind::Calibrated, trial, batch, strength);
    trial.paper = score(IntervalKind::Paper, trial, batch, strength);
}

/// Judges the estimates of `kind`, which are told the true level of the noise.
fn score(kind: IntervalKind, trial: &Trial, batch: &Batch, strength: f64) -> Scores {
    let (n, k) = (batch.cell.n as f64, batch.design.k);
    let symmetric = batch.cell.variant.noise == Noise::Symmetric;
    // Symmetrising divides the variance of a contraction by k. The paper knows only the variance
    // of an entry, which it divides by k!.
    let averaged = match kind {
        _ if !symmetric => 1,
        IntervalKind::Calibrated => k,
        IntervalKind::Paper => factorial(k),
    };
    let variance = 1.0 / (n * averaged as f64);
    let noise = NoiseMoments::uniform(n, variance, symmetric);
    let Some(limit) = Calibration::new(kind, k, trial.eigenvalue, noise) else {
        return Scores { beta: Some(f64::INFINITY), functional: Some(f64::INFINITY) };
    };
    let judge = |estimate: Estimate, truth: f64, size: f64| {
        (estimate.se >= RESOLVED * batch.rounding * size).then(|| estimate.z_score(truth))
    };
    let functional = limit.functional(Projection::uniform(trial.functional, variance));
    let size = trial.functional_true.abs().max(n.sqrt().recip());
    Scores {
        beta: judge(limit.strength(), strength, strength.abs()),
        functional: judge(functional, trial.functional_true, size),
    }
}
