//! The plots that `fit` and `simulate` leave in `--out`.

use jobs::{
    FitResult, Folder, Result, Step,
    fit_result::{Component, Estimate, RunSummary},
    power_iter::Stop,
};

use super::plot::{Axis, Figure, Panel, Series, Style};
use crate::report::{fit::level, text::number};

/// Beyond this many coordinates their bars run together, and a band along the sorted ones shows
/// more.
const MOST_BARS: usize = 300;

pub(crate) const NAMES: [&str; 3] = ["coordinates", "strengths", "convergence"];

pub(crate) fn write(fit: &FitResult, folder: &mut Folder) -> Result<()> {
    let mut panels: Vec<_> = fit
        .components
        .iter()
        .enumerate()
        .map(|(index, found)| coordinates(fit, index, found))
        .collect();
    if panels.is_empty() {
        // So that no earlier run's picture is left to pass for this one's.
        panels.push(
            Panel::new(Axis::counting("index"), Axis::linear("coordinate")).title("No spike"),
        );
    }
    let columns = (2 * panels.len()).isqrt();
    let figures = [
        Figure::new(columns, panels),
        Figure::new(1, [strengths(fit)]),
        Figure::new(2, convergence(fit)),
    ];
    NAMES.iter().zip(figures).try_for_each(|(name, figure)| figure.write(name, folder))
}

/// The ends of its interval, which close on it if it has none.
fn ends(x: &Estimate) -> (f64, f64) {
    x.interval.map_or((x.value, x.value), |interval| (interval.low, interval.high))
}

fn coordinates(fit: &FitResult, index: usize, found: &Component) -> Panel {
    let mut coordinates = found.coordinates.clone();
    let (style, across) = if fit.n > MOST_BARS {
        coordinates.sort_by(|a, b| a.value.total_cmp(&b.value));
        (Style::Line, "place in order of size")
    } else {
        (Style::Markers, "index")
    };
    let points = (fit.index_base..)
        .zip(coordinates)
        .map(|(i, x)| (i as f64, x.value, ends(&x).0, ends(&x).1));
    let label = match found.beta.interval.is_none() {
        true => "coordinate".to_owned(),
        false => format!("coordinate, with its {}", level(fit)),
    };
    Panel::new(Axis::counting(across), Axis::linear(label))
        .title(format!("Spike {index}: β = {}", number(found.beta.value, 4)))
        .with([Series::new(style, points)])
        .level(0.0, "")
}

fn strengths(fit: &FitResult) -> Panel {
    let found = || fit.components.iter().enumerate().map(|(index, found)| (index as f64, found));
    let sizes = found().map(|(index, Component { beta, .. })| {
        let sign = beta.value.signum();
        let (a, b) = (sign * ends(beta).0, sign * ends(beta).1);
        (index, beta.value.abs(), a.min(b), a.max(b))
    });
    let count = fit.components.len() as f64;
    let rest = fit.runs.iter().filter(|run| run.eigenvalue.abs() < fit.noise.floor);
    let rest = rest.map(|run| (count, run.eigenvalue.abs()));
    let floors =
        found().map(|(index, found)| (index, found.floor)).chain([(count, fit.noise.floor)]);
    let floors = floors.flat_map(|(index, floor)| [(index - 0.5, floor), (index + 0.5, floor)]);
    Panel::new(Axis::counting("spike").range(-0.5, count + 0.5), Axis::log("strength"))
        .title("Strengths against the noise floor")
        .with([
            Series::new(Style::Guide, floors).label("noise floor"),
            Series::new(Style::Markers, sizes).label("|β|"),
            Series::new(Style::Markers, rest).color(1).label("|λ| of runs below it"),
        ])
}

fn convergence(fit: &FitResult) -> [Panel; 2] {
    let lines = |value: fn(&Step) -> f64| {
        let mut labels = [Some("converged"), Some("did not")];
        let line = |(steps, run): (&[Step], &RunSummary)| {
            let kind = usize::from(run.stop != Some(Stop::Converged));
            let line =
                Series::new(Style::Line, steps.iter().map(|step| (step.step as f64, value(step))))
                    .color(kind);
            labels[kind].take().into_iter().fold(line, Series::label)
        };
        fit.trace.runs().zip(&fit.runs).map(line).collect::<Vec<_>>()
    };
    [
        Panel::new(Axis::counting("step"), Axis::log("residual")).with(lines(|step| step.residual)),
        Panel::new(Axis::counting("step"), Axis::log("|λ|"))
            .with(lines(|step| step.eigenvalue.abs()))
            .level(fit.noise.floor, "noise floor"),
    ]
}
