//! The plots that `fit` and `simulate` leave in `--out`.

use itertools::Itertools;
use jobs::{
    FitResult, Folder, Result, Step,
    fit_result::{Component, Estimate, RunSummary},
    power_iter::Stop,
};

use super::plot::{Axis, Figure, Panel, Series, Style};
use crate::report::{
    fit::{largest, level},
    text::number,
};

/// Beyond this many coordinates their bars run together, and a band along the sorted ones shows
/// more. It needs no more points than that either.
const MOST_BARS: usize = 300;
/// The terms whose coordinates are drawn, in rows of so many. Candidates get at least one row.
const MOST_PANELS: usize = 12;
const COLUMNS: usize = 3;

pub(crate) const NAMES: [&str; 3] = ["coordinates", "strengths", "convergence"];

/// A place, a value, and the ends of its interval.
type Bar = (f64, f64, f64, f64);

pub(crate) fn write(fit: &FitResult, folder: &mut Folder) -> Result<()> {
    let panels = coordinates(fit);
    let figures = [
        Figure::new((2 * panels.len()).isqrt().min(COLUMNS), panels),
        Figure::new(COLUMNS, strengths(fit)),
        Figure::new(2, convergence(fit)),
    ];
    NAMES.iter().zip(figures).try_for_each(|(name, figure)| figure.write(name, folder))
}

/// The interval closes on the estimate if there is none.
fn bar(place: usize, x: &Estimate) -> Bar {
    let (low, high) = x.interval.map_or((x.value, x.value), |x| (x.low, x.high));
    (place as f64, x.value, low, high)
}

/// A panel for each of the first components and candidates; or, with none, for the highest run.
fn coordinates(fit: &FitResult) -> Vec<Panel> {
    let (components, candidates) = (&fit.components, &fit.candidates);
    let spikes = components.len().min(MOST_PANELS - candidates.len().min(COLUMNS));
    let others = candidates.len().min(MOST_PANELS - spikes);
    let name = |kind: &str, index: usize, shown: usize, count: usize| match shown < count {
        true => format!("{kind} {index} ({shown} of {count} shown)"),
        false => format!("{kind} {index}"),
    };
    let bare = |vector: &[f64]| {
        let estimates = vector.iter().map(|&value| Estimate { value, interval: None });
        vector_panel(fit, &estimates.collect_vec())
    };
    let mut panels = Vec::new();
    for (index, found) in components[..spikes].iter().enumerate() {
        let name = name("Spike", index, spikes, components.len());
        let title = format!("{name}: β = {}", number(found.beta.value, 4));
        panels.push(vector_panel(fit, &found.coordinates).title(title));
    }
    for (index, found) in candidates[..others].iter().enumerate() {
        let name = name("Candidate", index, others, candidates.len());
        let title = format!("{name}: λ = {}", number(found.eigenvalue, 4));
        panels.push(bare(&found.vector).title(title));
    }
    if panels.is_empty() {
        let kept = fit.runs.iter().filter(|run| !run.vector.is_empty());
        let highest = kept.max_by(|a, b| a.eigenvalue.abs().total_cmp(&b.eigenvalue.abs()));
        let vector = highest.map_or(&[][..], |run| &run.vector);
        panels.push(bare(vector).title("No spike: where the highest run ended"));
    }
    panels
}

/// The `coordinates` of one term. Those that the report names are marked, and named below.
fn vector_panel(fit: &FitResult, coordinates: &[Estimate]) -> Panel {
    let named = largest(coordinates.iter().map(|x| x.value)).collect_vec();
    let names = named.iter().map(|i| format!("v[{}]", fit.index_base + i)).join(", ");
    let (mut indices, is_sorted) = ((0..coordinates.len()).collect_vec(), fit.n > MOST_BARS);
    if is_sorted {
        indices.sort_by(|&a, &b| coordinates[a].value.total_cmp(&coordinates[b].value));
    }
    let bars = (fit.index_base..).zip(&indices).map(|(place, &i)| bar(place, &coordinates[i]));
    let marked = bars.clone().zip(&indices).filter(|(_, i)| named.contains(i)).map(|(bar, _)| bar);
    let (all, across) = match is_sorted {
        true => (Series::new(Style::Line, thinned(&bars.collect_vec())), "in order of size"),
        false => (Series::new(Style::Markers, bars), "index"),
    };
    let label = match coordinates.iter().any(|x| x.interval.is_some()) {
        true => format!("coordinate, with its {}", level(fit)),
        false => "coordinate, with no interval".to_owned(),
    };
    Panel::new(Axis::counting(format!("{across}; largest: {names}")), Axis::linear(label))
        .with([all, Series::new(Style::Markers, marked).color(1)])
        .level(0.0, "")
}

/// The first and the last of each stretch of sorted `bars`, with intervals that hold all of its own.
fn thinned(bars: &[Bar]) -> Vec<Bar> {
    let ends = |stretch: &[Bar]| {
        let below = stretch.iter().map(|bar| bar.1 - bar.2).fold(0.0, f64::max);
        let above = stretch.iter().map(|bar| bar.3 - bar.1).fold(0.0, f64::max);
        [stretch[0], stretch[stretch.len() - 1]].map(|(x, y, ..)| (x, y, y - below, y + above))
    };
    bars.chunks(bars.len().div_ceil(MOST_BARS).max(1)).flat_map(ends).collect()
}

/// The components, the candidates and the runs, each on a scale of their own.
fn strengths(fit: &FitResult) -> Vec<Panel> {
    let spikes = fit.components.iter().map(|found| (found.eigenvalue, found.floor));
    let sizes = fit.components.iter().enumerate().map(|(index, Component { beta, .. })| {
        let ((place, value, low, high), sign) = (bar(index, beta), beta.value.signum());
        (place, value.abs(), (sign * low).min(sign * high), (sign * low).max(sign * high))
    });
    let spikes = against_floors(fit, "spike", spikes.collect())
        .map(|panel| panel.title("Spikes").with([Series::new(Style::Markers, sizes).label("|β|")]));
    let candidates = fit.candidates.iter().map(|found| (found.eigenvalue, found.floor));
    let candidates = against_floors(fit, "candidate", candidates.collect());

    let heights = || fit.runs.iter().map(|run| run.eigenvalue.abs());
    let ends = (0..).map(f64::from).zip(heights());
    let runs = Panel::new(Axis::counting("run"), axis_of_sizes("strength", heights()))
        .title("Where the runs ended")
        .with([eigenvalues(ends)])
        .level(fit.noise.floor, "noise floor");
    [spikes, candidates.map(|panel| panel.title("Candidates")), Some(runs)]
        .into_iter()
        .flatten()
        .collect()
}

/// The eigenvalue of each of some `terms`, if there are any, and the floor that it faced.
fn against_floors(fit: &FitResult, kind: &str, terms: Vec<(f64, f64)>) -> Option<Panel> {
    let placed = || (0..).map(f64::from).zip(&terms);
    let floors = placed().map(|(place, &(_, floor))| {
        let ends = [(place - 0.4, floor), (place + 0.4, floor)];
        Series::new(Style::Line, ends).color(1).label("its own floor")
    });
    let across = Axis::counting(kind).range(-0.5, terms.len() as f64 - 0.5);
    let panel = Panel::new(across, Axis::log("strength"))
        .with(floors)
        .with([eigenvalues(placed().map(|(place, term)| (place, term.0.abs())))])
        .level(fit.noise.floor, "noise floor");
    (!terms.is_empty()).then_some(panel)
}

fn eigenvalues(points: impl Iterator<Item = (f64, f64)>) -> Series {
    Series::new(Style::Markers, points).color(2).label("|λ|")
}

/// A logarithmic axis, unless it could show none of these `sizes`.
fn axis_of_sizes(label: &str, mut sizes: impl Iterator<Item = f64>) -> Axis {
    if sizes.any(|size| size > 0.0) { Axis::log(label) } else { Axis::linear(label) }
}

fn convergence(fit: &FitResult) -> [Panel; 2] {
    let panel = |label, value: fn(&Step) -> f64| {
        let line = |(steps, run): (&[Step], &RunSummary)| {
            let kind = usize::from(run.stop != Some(Stop::Converged));
            let shown = steps.iter().filter(|step| value(step) > 0.0).count();
            let style = if shown > 1 { Style::Line } else { Style::Markers };
            Series::new(style, steps.iter().map(|step| (step.step as f64, value(step))))
                .color(kind)
                .label(["converged", "did not"][kind])
        };
        Panel::new(Axis::counting("step"), axis_of_sizes(label, fit.trace.steps.iter().map(value)))
            .with(fit.trace.runs().zip(&fit.runs).map(line))
    };
    [
        panel("residual", |step| step.residual),
        panel("|λ|", |step| step.eigenvalue.abs()).level(fit.noise.floor, "noise floor"),
    ]
}
