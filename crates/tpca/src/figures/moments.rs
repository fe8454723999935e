//! The pictures that `moments` leaves in `--out`.

use jobs::{Folder, Mixing, MomentsResult, Result};

use super::plot::{Axis, Figure, Panel, Series, Style};

/// The most columns whose names fit under a panel.
const MOST_NAMES: usize = 24;
/// The most sources whose mixing is drawn.
const MOST_PANELS: usize = 12;

pub(crate) const NAMES: [&str; 2] = ["strengths", "mixing"];

/// What the cumulant of order `k` is called.
pub(crate) fn cumulant(k: usize) -> &'static str {
    if k == 3 { "skewness" } else { "excess kurtosis" }
}

pub(crate) fn write(result: &MomentsResult, folder: &mut Folder) -> Result<()> {
    let shown = result.components.len().min(MOST_PANELS);
    let mut panels: Vec<_> = (0..shown).map(|index| mixing(result, index)).collect();
    if panels.is_empty() {
        panels
            .push(Panel::new(Axis::counting("column"), Axis::linear("mixing")).title("No source"));
    }
    let figures =
        [Figure::new(1, [strengths(result)]), Figure::new((2 * panels.len()).isqrt(), panels)];
    NAMES.iter().zip(figures).try_for_each(|(name, figure)| figure.write(name, folder))
}

fn strengths(result: &MomentsResult) -> Panel {
    let points = result.components.iter().zip(0..).map(|(component, x)| {
        (f64::from(x), component.beta.estimate, component.beta.low, component.beta.high)
    });
    Panel::new(Axis::counting("source"), Axis::linear(cumulant(result.k)))
        .with([Series::new(Style::Markers, points)])
        .level(0.0, "Gaussian")
}

fn mixing(result: &MomentsResult, index: usize) -> Panel {
    let Mixing { estimate, low, high, .. } = &result.components[index].mixing;
    let is_named = result.columns.len() <= MOST_NAMES;
    let points = (0..estimate.len())
        .map(|j| ((j + usize::from(is_named)) as f64, estimate[j], low[j], high[j]));
    let across = if is_named { Axis::linear("") } else { Axis::counting("column") };
    Panel::new(across, Axis::linear("mixing"))
        .title(format!("Source {index}"))
        .names(result.columns.iter().filter(|_| is_named))
        .with([Series::new(Style::Markers, points)])
        .level(0.0, "")
}
