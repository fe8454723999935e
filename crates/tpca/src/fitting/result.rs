//! The result of `fit` and `simulate`, as JSON has it. The report, tables and plots read it too.

use inference::{
    Caveat, Fit, Interval, IntervalKind, Level, Quantity, Start, Stopped, mixture_weights,
};
use power_iter::Stop;
use serde::Serialize;
use serde_json::{Value, json};
use spiked_model::{Nearest, Planted, are_orthogonal};
use tensor_core::{Layout, Missing, Precision, Tensor, dot};

use super::{Request, Subject, Trace, trace::Step};

#[derive(Serialize)]
pub(super) struct Outcome<'a> {
    pub n: usize,
    pub k: usize,
    /// The number of the first index.
    pub index_base: usize,
    pub noise: Noise,
    pub intervals: Intervals,
    pub components: Vec<Component<'a>>,
    pub runs: Vec<Run<'a>>,
    pub stopped: Stopped,
    pub could_miss: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planted: Option<Vec<PlantedSpike>>,
    pub storage: Layout,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<&'a [Step]>,
}

#[derive(Serialize)]
pub(super) struct Noise {
    pub sd: f64,
    pub symmetric: bool,
    pub estimated: bool,
    pub hypergraph: bool,
    pub floor: f64,
}

#[derive(Serialize)]
pub(super) struct Intervals {
    pub kind: IntervalKind,
    pub level: Level,
    pub valid: bool,
    pub caveat: Option<Caveat>,
}

#[derive(Serialize)]
pub(super) struct Component<'a> {
    pub eigenvalue: f64,
    pub beta: Interval,
    pub floor: f64,
    pub iterations: usize,
    pub vector: &'a [f64],
    #[serde(serialize_with = "by_column")]
    pub coordinates: Vec<Interval>,
    pub functionals: Vec<Interval>,
    pub contrasts: Vec<Contrast>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truth: Option<Truth>,
}

#[derive(Serialize)]
pub(super) struct Contrast {
    pub i: usize,
    pub j: usize,
    pub difference: Interval,
    pub p_value: f64,
}

/// The nearest planted spike, signed like the component.
#[derive(Serialize)]
pub(super) struct Truth {
    pub spike: usize,
    pub beta: f64,
    pub overlap: f64,
}

#[derive(Serialize)]
pub(super) struct Run<'a> {
    pub eigenvalue: f64,
    pub iterations: usize,
    pub stop: Option<Stop>,
    pub residual: f64,
    pub vector: &'a [f64],
    #[serde(skip_serializing_if = "<[f64]>::is_empty")]
    pub start_overlaps: &'a [f64],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<f64>,
}

#[derive(Serialize)]
pub(super) struct PlantedSpike {
    pub beta: f64,
    /// The paper's (25): how often a random start would lead to it, among orthogonal spikes.
    pub weight: Option<f64>,
}

impl<'a> Outcome<'a> {
    pub(super) fn new(
        tensor: &Tensor,
        subject: &Subject,
        request: &Request,
        fit: &'a Fit,
        trace: &'a Trace,
        traced: bool,
    ) -> Self {
        let (n, k) = (tensor.shape().n(), tensor.shape().order());
        let runs = fit.runs.iter().zip(trace.runs()).map(|(run, steps)| Run {
            eigenvalue: run.eigenvalue,
            iterations: run.iterations,
            stop: run.stop,
            residual: run.residual,
            vector: &run.vector,
            start_overlaps: &steps[0].overlaps,
            overlaps: trace.overlaps(&run.vector),
        });
        let planted = subject.truth.map(|model| {
            let weights = mixture_weights(k, model.strengths());
            let holds = are_orthogonal(model.spikes());
            model
                .strengths()
                .iter()
                .zip(weights)
                .map(|(&beta, weight)| PlantedSpike { beta, weight: holds.then_some(weight) })
                .collect()
        });
        let (kind, symmetric) = (request.options.intervals, tensor.structure().symmetric);
        Self {
            n,
            k,
            index_base: subject.index_base,
            noise: Noise {
                sd: fit.noise_sd,
                symmetric,
                estimated: request.options.noise_sd.is_none(),
                hypergraph: fit.model.missing == Missing::Repeated,
                floor: fit.floor,
            },
            intervals: Intervals {
                kind,
                level: request.level,
                valid: fit.intervals_valid,
                caveat: fit.caveat,
            },
            components: fit
                .components
                .iter()
                .map(|found| Component::new(found, k, subject, request))
                .collect(),
            runs: runs.collect(),
            stopped: fit.stopped,
            could_miss: fit.could_miss,
            planted,
            storage: tensor.layout(),
            trace: traced.then(|| trace.steps()),
        }
    }
}

impl<'a> Component<'a> {
    fn new(
        found: &'a inference::Component,
        order: usize,
        subject: &Subject,
        request: &Request,
    ) -> Self {
        // JSON has null for NaN.
        let lacking = |estimate| Interval { estimate, se: f64::NAN, low: f64::NAN, high: f64::NAN };
        let interval = |x: Quantity| x.interval(request.level).unwrap_or(lacking(x.value));
        let contrast = |&[i, j]: &[usize; 2]| {
            let (difference, base) = (found.contrast(i, j), subject.index_base);
            Contrast {
                i: base + i,
                j: base + j,
                difference: interval(difference),
                p_value: difference.p_value(),
            }
        };
        Self {
            eigenvalue: found.eigenvalue,
            beta: interval(found.strength),
            floor: found.floor,
            iterations: found.iterations,
            vector: &found.vector,
            coordinates: (0..found.vector.len()).map(|i| interval(found.coordinate(i))).collect(),
            functionals: request
                .functionals
                .iter()
                .map(|a| interval(found.functional(a)))
                .collect(),
            contrasts: request.contrasts.iter().map(contrast).collect(),
            truth: subject.truth.and_then(|model| Truth::nearest(model, order, &found.vector)),
        }
    }
}

impl Truth {
    fn nearest(model: &Planted, order: usize, u: &[f64]) -> Option<Self> {
        let overlaps: Vec<_> = model.spikes().iter().map(|v| dot(u, v)).collect();
        let Nearest { spike, overlap, strength } =
            Nearest::find(order, model.strengths(), &overlaps)?;
        Some(Self { spike, beta: strength, overlap: overlap.abs() })
    }
}

fn by_column<S: serde::Serializer>(
    intervals: &[Interval],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let column = |field: fn(&Interval) -> f64| intervals.iter().map(field).collect::<Vec<_>>();
    serializer.collect_map([
        ("estimate", column(|x| x.estimate)),
        ("se", column(|x| x.se)),
        ("low", column(|x| x.low)),
        ("high", column(|x| x.high)),
    ])
}

/// The settings that the flags and their defaults came to.
pub(super) fn method(request: &Request, precision: Precision) -> Value {
    let (options, until) = (&request.options, request.options.until(precision));
    let mut method = json!(**options);
    method["max_iterations"] = json!(until.max_iterations());
    method["tolerance"] = json!(options.tolerance.unwrap_or(until.tolerance()));
    method["patience"] = json!(options.patience());
    if let Start::Given(starts) = &request.options.start {
        // Their checksum stands for them, so that a checkpoint notices other starts.
        method["start"] = json!({"given": crc32fast::hash(bytemuck::cast_slice(starts.as_flat()))});
    }
    method
}
