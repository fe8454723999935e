//! What became of one trial.

use inference::{Calibration, Estimate, IntervalKind, NoiseMoments, Projection};
use power_iter::{Iteration, Run, Stop};
use serde::{Deserialize, Serialize};
use spiked_model::{Nearest, Noise};
use tensor_core::{Error, Operator, Vectors, dot, factorial, find_largest};

use crate::job::Job;

/// A trial recovers its nearest spike when |<u,v>| is at least this.
const RECOVERY: f64 = 0.5;
/// No interval is judged whose standard error is less than this many times the bound on rounding.
const RESOLVED: f64 = 2.0;

/// The best run of one trial. Overlaps are signed, and there is one for each spike.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// Its number in its cell, from 0.
    pub number: u64,
    /// The nearest spike: that with the largest |<u,v>|.
    pub spike: usize,
    /// The paper's j*: the spike with the largest |β <u₀,v>^(k-2)|.
    pub predicted_spike: usize,
    /// X[u^k].
    pub eigenvalue: f64,
    /// The steps taken.
    pub iterations: usize,
    /// Why it ended.
    pub stop: Stop,
    /// <u₀,v>.
    pub start_overlaps: Vec<f64>,
    /// <u,v>.
    pub overlaps: Vec<f64>,
    /// <a,u>.
    pub functional: f64,
    /// <a,v> for the nearest spike, taken with the sign that is nearer to u.
    pub functional_true: f64,
    /// How the calibrated estimates fared.
    pub calibrated: Scores,
    /// How the paper's estimates fared.
    pub paper: Scores,
    /// Its steps from u₀ on, if the design asks for them.
    pub trace: Vec<Step>,
}

/// By how many standard errors estimates miss the truth. A score is infinite if the eigenvalue is
/// too weak to give an estimate, and `None` if the standard error is lost in rounding.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// For β.
    pub beta: Option<f64>,
    /// For <a,v>.
    pub functional: Option<f64>,
}

/// The state of a run at one iterate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// X[u^k].
    pub eigenvalue: f64,
    /// |y - <y,u> u| / |y|.
    pub residual: f64,
    /// <u,v> for each spike.
    pub overlaps: Vec<f64>,
}

impl Trial {
    /// Whether it recovered its nearest spike: |<u,v>| ≥ 1/2.
    pub fn recovered(&self) -> bool {
        self.overlaps[self.spike].abs() >= RECOVERY
    }

    /// Whether its intervals count towards coverage: it recovered a spike and converged.
    pub fn is_judged(&self) -> bool {
        self.recovered() && self.stop == Stop::Converged
    }
}

/// What was planted, in the coordinates of the iterates.
pub(crate) struct Truth<'a> {
    pub spikes: &'a Vectors,
    pub functional: &'a [f64],
    /// What 1 stands for in the operator.
    pub unit: f64,
}

impl Truth<'_> {
    fn overlaps(&self, u: &[f64]) -> impl Iterator<Item = f64> {
        self.spikes.iter().map(move |spike| dot(spike, u))
    }
}

/// Runs the iteration and records its best run, in the same memory for trial after trial.
pub(crate) struct Recorder<'a> {
    job: &'a Job<'a>,
    iteration: Iteration,
    traces: Vec<Vec<Step>>,
    /// Whether the best run so far converged, and its |eigenvalue|.
    merit: Option<(bool, f64)>,
    trial: Trial,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(job: &'a Job<'a>) -> Self {
        let trial = Trial {
            number: 0,
            spike: 0,
            predicted_spike: 0,
            eigenvalue: 0.0,
            iterations: 0,
            stop: Stop::Abandoned,
            start_overlaps: Vec::new(),
            overlaps: Vec::new(),
            functional: 0.0,
            functional_true: 0.0,
            calibrated: Scores::default(),
            paper: Scores::default(),
            trace: Vec::new(),
        };
        Self { job, iteration: Iteration::default(), traces: Vec::new(), merit: None, trial }
    }

    /// Adds a run from each of `starts` to the trial.
    pub(crate) fn iterate(
        &mut self,
        operator: &mut impl Operator,
        starts: &Vectors,
        truth: &Truth,
    ) -> Result<(), Error> {
        let Self { job, iteration, traces, merit, trial } = self;
        traces.clear();
        traces.resize(starts.count(), Vec::new());
        iteration.restart(job.settings, starts);
        let runs = iteration.finish(operator, |index, run| {
            if job.design.trace {
                let (eigenvalue, residual) = (run.eigenvalue * truth.unit, run.residual);
                let overlaps = truth.overlaps(&run.vector).collect();
                traces[index].push(Step { eigenvalue, residual, overlaps });
            }
        })?;
        for ((run, start), trace) in runs.iter().zip(starts.iter()).zip(traces) {
            let own = Some((run.converged(), run.eigenvalue.abs()));
            if merit.is_none() || own > *merit {
                *merit = own;
                record(trial, job, truth, start, run);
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

fn record(trial: &mut Trial, job: &Job, truth: &Truth, start: &[f64], run: &Run) {
    let k = job.design.k;
    for (overlaps, u) in [(&mut trial.start_overlaps, start), (&mut trial.overlaps, &run.vector)] {
        overlaps.clear();
        overlaps.extend(truth.overlaps(u));
    }
    let pulls = job.strengths.iter().zip(&trial.start_overlaps);
    let pulls = pulls.map(|(beta, overlap)| beta * overlap.powi(k as i32 - 2));
    trial.predicted_spike = find_largest(pulls).map_or(0, |(spike, _)| spike);
    let Nearest { spike, overlap, strength } =
        Nearest::find(k, &job.strengths, &trial.overlaps).expect("a design has a spike");
    trial.spike = spike;
    trial.eigenvalue = run.eigenvalue * truth.unit;
    trial.iterations = run.iterations;
    trial.stop = run.stop.expect("the run has ended");

    trial.functional = dot(truth.functional, &run.vector);
    trial.functional_true = overlap.signum() * dot(truth.functional, &truth.spikes[spike]);
    trial.calibrated = score(IntervalKind::Calibrated, trial, job, strength);
    trial.paper = score(IntervalKind::Paper, trial, job, strength);
}

/// Judges the estimates of `kind`, which are told the true level of the noise.
fn score(kind: IntervalKind, trial: &Trial, job: &Job, strength: f64) -> Scores {
    let (n, k) = (job.cell.n as f64, job.design.k);
    let symmetric = job.design.noise == Noise::Symmetric;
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
        (estimate.se >= RESOLVED * job.rounding * size).then(|| estimate.z_score(truth))
    };
    let functional = limit.functional(Projection::uniform(trial.functional, variance));
    let size = trial.functional_true.abs().max(n.sqrt().recip());
    Scores {
        beta: judge(limit.strength(), strength, strength.abs()),
        functional: judge(functional, trial.functional_true, size),
    }
}
