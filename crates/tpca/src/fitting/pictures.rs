//! The plots that `fit` and `simulate` leave in `--out`.

use power_iter::Stop;

use super::{
    Trace,
    report::level,
    result::{Component, Outcome},
    trace::Step,
};
use crate::{
    error::Result,
    output::Output,
    plot::{Axis, Figure, Panel, Series, Style},
    text::number,
};

/// Beyond this many coordinates their bars run together, and a band along the sorted ones shows
/// more.
const MOST_BARS: usize = 300;

pub(super) fn write(output: &Output, outcome: &Outcome, trace: &Trace) -> Result<()> {
    let mut panels: Vec<_> = outcome
        .components
        .iter()
        .enumerate()
        .map(|(index, found)| coordinates(outcome, index, found))
        .collect();
    if panels.is_empty() {
        // So that no earlier run's picture is left to pass for this one's.
        panels.push(
            Panel::new(Axis::counting("index"), Axis::linear("coordinate")).title("No spike"),
        );
    }
    let figures = [
        ("coordinates", Figure::new((2 * panels.len()).isqrt(), panels)),
        ("strengths", Figure::new(1, [strengths(outcome)])),
        ("convergence", Figure::new(2, convergence(outcome, trace))),
    ];
    figures.iter().try_for_each(|(name, figure)| output.figure(name, figure))
}

fn coordinates(outcome: &Outcome, index: usize, found: &Component) -> Panel {
    let mut coordinates = found.coordinates.clone();
    let (style, across) = if outcome.n > MOST_BARS {
        coordinates.sort_by(|a, b| a.estimate.total_cmp(&b.estimate));
        (Style::Line, "place in order of size")
    } else {
        (Style::Markers, "index")
    };
    let points =
        (outcome.index_base..).zip(coordinates).map(|(i, x)| (i as f64, x.estimate, x.low, x.high));
    let label = match found.beta.se.is_nan() {
        true => "coordinate".to_owned(),
        false => format!("coordinate, with its {}", level(outcome)),
    };
    Panel::new(Axis::counting(across), Axis::linear(label))
        .title(format!("Spike {index}: β = {}", number(found.beta.estimate, 4)))
        .with([Series::new(style, points)])
        .level(0.0, "")
}

fn strengths(outcome: &Outcome) -> Panel {
    let found =
        || outcome.components.iter().enumerate().map(|(index, found)| (index as f64, found));
    let sizes = found().map(|(index, Component { beta, .. })| {
        let sign = beta.estimate.signum();
        let (a, b) = (sign * beta.low, sign * beta.high);
        (index, beta.estimate.abs(), a.min(b), a.max(b))
    });
    let count = outcome.components.len() as f64;
    let rest = outcome.runs.iter().filter(|run| run.eigenvalue.abs() < outcome.noise.floor);
    let rest = rest.map(|run| (count, run.eigenvalue.abs()));
    let floors =
        found().map(|(index, found)| (index, found.floor)).chain([(count, outcome.noise.floor)]);
    let floors = floors.flat_map(|(index, floor)| [(index - 0.5, floor), (index + 0.5, floor)]);
    Panel::new(Axis::counting("spike").range(-0.5, count + 0.5), Axis::log("strength"))
        .title("Strengths against the noise floor")
        .with([
            Series::new(Style::Guide, floors).label("noise floor"),
            Series::new(Style::Markers, sizes).label("|β|"),
            Series::new(Style::Markers, rest).color(1).label("|λ| of runs below it"),
        ])
}

fn convergence(outcome: &Outcome, trace: &Trace) -> [Panel; 2] {
    let lines = |value: fn(&Step) -> f64| {
        let mut labels = [Some("converged"), Some("did not")];
        let line = |(steps, run): (&[Step], &super::result::Run)| {
            let kind = usize::from(run.stop != Some(Stop::Converged));
            let line =
                Series::new(Style::Line, steps.iter().map(|step| (step.step as f64, value(step))))
                    .color(kind);
            labels[kind].take().into_iter().fold(line, Series::label)
        };
        trace.runs().zip(&outcome.runs).map(line).collect::<Vec<_>>()
    };
    [
        Panel::new(Axis::counting("step"), Axis::log("residual")).with(lines(|step| step.residual)),
        Panel::new(Axis::counting("step"), Axis::log("|λ|"))
            .with(lines(|step| step.eigenvalue.abs()))
            .level(outcome.noise.floor, "noise floor"),
    ]
}
