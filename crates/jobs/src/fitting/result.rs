//! The result of `fit` and `simulate`. Its fields are those of the JSON object.

use inference::{Caveat, Doubt, Interval, IntervalKind, Level, Model, Stopped, mixture_weights};
use power_iter::Stop;
use serde::{Serialize, Serializer};
use spiked_model::{Nearest, are_orthogonal};
use tensor_core::{Layout, Missing, Timings, dot};

pub use super::outliers::Outlier;
use super::{estimator::Estimator, options::FitSetup, stored::Stored, trace::Trace};

/// The spikes of a tensor.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct FitResult {
    /// The length of each mode.
    pub n: usize,
    /// The order.
    pub k: usize,
    /// The number of the first index.
    pub index_base: usize,
    /// What the spikes leave.
    pub noise: NoiseLevel,
    /// What kind of intervals these are.
    pub intervals: Intervals,
    /// The spikes that have passed the test, by falling |eigenvalue|.
    pub components: Vec<Component>,
    /// The terms that were found but are not claimed, likewise.
    pub candidates: Vec<Candidate>,
    /// The cells that were set aside as wild, the largest first.
    pub outliers: Vec<Outlier>,
    /// Every run, also those that failed.
    pub runs: Vec<RunSummary>,
    /// Why the search ended.
    pub stopped: Stopped,
    /// About the strongest spike that it could have missed.
    pub could_miss: Option<f64>,
    /// The spikes of a simulation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planted: Option<Vec<PlantedSpike>>,
    /// The rows that a rank held and streamed.
    pub storage: Layout,
    /// The steps of the runs.
    #[serde(skip_serializing_if = "Trace::is_incidental")]
    pub trace: Trace,
    /// What the tensor was taken to be.
    #[serde(skip)]
    pub model: Model,
    /// Where the time went.
    #[serde(skip)]
    pub timings: Timings,
    /// Gives further contrasts and functionals.
    #[serde(skip)]
    pub estimator: Estimator,
}

/// The noise of a tensor.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct NoiseLevel {
    /// The standard deviation of one entry: as given, or the root mean square.
    pub sd: f64,
    /// Whether it is the same under every ordering of the modes.
    pub symmetric: bool,
    /// Whether `sd` was estimated, and not given.
    pub estimated: bool,
    /// Whether cells with a repeated index count as missing.
    pub hypergraph: bool,
    /// Whether the coordinates were weighted by their noise.
    pub equalised: bool,
    /// The |eigenvalue| that even noise of that `sd` is unlikely to reach. Each term faces its own.
    pub floor: f64,
}

/// What all intervals of a fit share.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct Intervals {
    /// Their formulas.
    pub kind: IntervalKind,
    /// Their confidence level.
    pub level: Level,
    /// Whether they can be taken at their word.
    pub valid: bool,
    /// A reason why not.
    pub caveat: Option<Caveat>,
}

/// One spike.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Component {
    /// X[u^k].
    pub eigenvalue: f64,
    /// Its strength.
    pub beta: Estimate,
    /// Why its estimates have no intervals, if they have none.
    #[serde(serialize_with = "in_words")]
    pub reason: Option<Doubt>,
    /// The |eigenvalue| that it had to exceed.
    pub floor: f64,
    /// The steps of the run that found it.
    pub iterations: usize,
    /// The unit vector u. JSON lacks it if it is long.
    #[serde(skip_serializing_if = "tensor_core::is_long")]
    pub vector: Vec<f64>,
    /// Each coordinate of the spike.
    #[serde(serialize_with = "by_column", skip_serializing_if = "tensor_core::is_long")]
    pub coordinates: Vec<Estimate>,
    /// <a,v> for each of the `functionals`.
    pub functionals: Vec<Estimate>,
    /// The differences that `contrast` asks for.
    pub contrasts: Vec<Contrast>,
    /// In a simulation, the nearest planted spike.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truth: Option<Truth>,
}

/// A term that is not claimed as a spike.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// X[u^k], with the terms before it taken out.
    pub eigenvalue: f64,
    /// The unit vector u. JSON lacks it if it is long.
    #[serde(skip_serializing_if = "tensor_core::is_long")]
    pub vector: Vec<f64>,
    /// The |eigenvalue| that it would have to exceed.
    pub floor: f64,
    /// Why it is no component.
    #[serde(serialize_with = "in_words")]
    pub reason: Doubt,
    /// In a simulation, the nearest planted spike.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truth: Option<Truth>,
}

/// An estimate, corrected for bias. JSON has it as `{estimate, se, low, high}`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    /// The estimate itself.
    pub value: f64,
    /// Its confidence interval, if one can be given.
    pub interval: Option<Interval>,
}

/// `v[i] - v[j]`, and the test of whether it is zero.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct Contrast {
    /// The first index.
    pub i: usize,
    /// The second.
    pub j: usize,
    /// The difference.
    pub difference: Estimate,
    /// The two-sided p-value, if there is an interval.
    pub p_value: Option<f64>,
}

/// The nearest planted spike, signed like the component.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct Truth {
    /// Its number.
    pub spike: usize,
    /// Its strength.
    pub beta: f64,
    /// |<u,v>|.
    pub overlap: f64,
}

/// Where one run ended.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// X[u^k].
    pub eigenvalue: f64,
    /// Its steps.
    pub iterations: usize,
    /// Why it ended.
    pub stop: Option<Stop>,
    /// How far it was from a limit.
    pub residual: f64,
    /// Its last iterate u. A long one is not kept of every run, and JSON lacks it.
    #[serde(skip_serializing_if = "is_left_out")]
    pub vector: Vec<f64>,
    /// <u₀,v> for each planted spike.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub start_overlaps: Vec<f64>,
    /// <u,v> for each planted spike.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<f64>,
}

/// A spike of a simulation.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct PlantedSpike {
    /// Its strength.
    pub beta: f64,
    /// The paper's (25): how often a random start would lead to it, among orthogonal spikes.
    pub weight: Option<f64>,
}

impl FitResult {
    pub(super) fn new(
        tensor: &Stored,
        setup: &FitSetup,
        fit: &inference::Fit,
        outliers: Vec<Outlier>,
        trace: Trace,
    ) -> Self {
        let FitSetup { subject, options, level, .. } = setup;
        let (n, k) = (subject.shape.n(), subject.shape.order());
        let runs = fit.runs.iter().zip(trace.runs()).map(|(run, steps)| RunSummary {
            eigenvalue: run.eigenvalue,
            iterations: run.iterations,
            stop: run.stop,
            residual: run.residual,
            vector: run.vector.clone(),
            start_overlaps: steps[0].overlaps.clone(),
            overlaps: trace.overlaps(&run.vector),
        });
        let planted = subject.planted.as_ref().map(|model| {
            let (weights, holds) =
                (mixture_weights(k, model.strengths()), are_orthogonal(model.spikes()));
            let spike = |(&beta, weight)| PlantedSpike { beta, weight: holds.then_some(weight) };
            model.strengths().iter().zip(weights).map(spike).collect()
        });
        let (spikes, index_base) = (fit.components.clone(), subject.index_base);
        let estimator = Estimator { spikes, n, index_base, level: *level };
        let component = |found| Component::new(found, setup, &estimator);
        Self {
            n,
            k,
            index_base,
            noise: NoiseLevel {
                sd: fit.noise_sd,
                symmetric: tensor.info().structure.symmetric,
                estimated: options.noise_sd.is_none(),
                hypergraph: fit.model.missing == Missing::Repeated,
                equalised: fit.equalised,
                floor: fit.floor,
            },
            intervals: Intervals {
                kind: options.intervals,
                level: *level,
                valid: fit.intervals_valid,
                caveat: fit.caveat,
            },
            components: fit.components.iter().map(component).collect(),
            candidates: fit.candidates.iter().map(|found| Candidate::new(found, setup)).collect(),
            outliers,
            runs: runs.collect(),
            stopped: fit.stopped,
            could_miss: fit.could_miss,
            planted,
            storage: tensor.layout(),
            trace,
            model: fit.model,
            timings: tensor.timings(),
            estimator,
        }
    }
}

impl Component {
    fn new(found: &inference::Component, setup: &FitSetup, estimator: &Estimator) -> Self {
        let estimate = |x| estimator.estimate(x);
        let contrast = |&pair: &[usize; 2]| estimator.contrast_of(found, pair);
        Self {
            eigenvalue: found.eigenvalue,
            beta: estimate(found.strength),
            reason: found.doubt(),
            floor: found.floor,
            iterations: found.iterations,
            vector: found.vector.clone(),
            coordinates: (0..found.vector.len()).map(|i| estimate(found.coordinate(i))).collect(),
            functionals: estimator.functionals_of(found, &setup.functionals),
            contrasts: setup.contrasts.iter().map(contrast).collect(),
            truth: Truth::nearest(setup, &found.vector),
        }
    }
}

impl Candidate {
    fn new(found: &inference::Candidate, setup: &FitSetup) -> Self {
        Self {
            eigenvalue: found.eigenvalue,
            vector: found.vector.clone(),
            floor: found.floor,
            reason: found.reason,
            truth: Truth::nearest(setup, &found.vector),
        }
    }
}

impl Truth {
    fn nearest(setup: &FitSetup, u: &[f64]) -> Option<Self> {
        let model = setup.subject.planted.as_ref()?;
        let overlaps: Vec<_> = model.spikes().iter().map(|v| dot(u, v)).collect();
        let Nearest { spike, overlap, strength } =
            Nearest::find(setup.subject.shape.order(), model.strengths(), &overlaps)?;
        Some(Self { spike, beta: strength, overlap: overlap.abs() })
    }
}

impl Estimate {
    pub(super) const COLUMNS: [&str; 4] = ["estimate", "se", "low", "high"];

    pub(super) fn columns(&self) -> [Option<f64>; 4] {
        let x = self.interval;
        [Some(self.value), x.map(|x| x.se), x.map(|x| x.low), x.map(|x| x.high)]
    }
}

impl Serialize for Estimate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Self::COLUMNS.into_iter().zip(self.columns()))
    }
}

fn in_words<S: Serializer>(
    reason: &(impl Into<Option<Doubt>> + Copy),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    (*reason).into().map(|doubt| doubt.to_string()).serialize(serializer)
}

fn is_left_out(vector: &[f64]) -> bool {
    vector.is_empty() || tensor_core::is_long(vector)
}

fn by_column<S: Serializer>(estimates: &[Estimate], serializer: S) -> Result<S::Ok, S::Error> {
    let column = |index: usize| estimates.iter().map(|x| x.columns()[index]).collect::<Vec<_>>();
    serializer.collect_map(Estimate::COLUMNS.into_iter().zip((0..).map(column)))
}
