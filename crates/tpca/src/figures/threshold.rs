//! The figure of `threshold`.

use jobs::{
    Level,
    studies::threshold::{Threshold, ThresholdSearch, Thresholds},
};

use super::{
    plot::{Axis, Figure, Panel, Series, Style},
    rates::{curves, growth, rate_point, threshold_point},
};
use crate::report::trials::{curve_label, scaling};

/// The rates that the searches met, but for 0 and 1, which may lie far away.
fn probes(thresholds: &[Threshold], level: Level) -> Panel {
    let series = thresholds.iter().enumerate().map(|(index, row)| {
        let near = row.probes.iter().filter(|(_, rate)| (1..rate.trials).contains(&rate.hits));
        Series::new(Style::Markers, near.map(|&(beta, rate)| rate_point(beta, rate, level)))
            .color(index)
            .label(curve_label(row.max_iter, row.overlap))
    });
    let share = Axis::linear("share of trials that recover").range(0.0, 1.0);
    Panel::new(Axis::log("strength β"), share).with(series).level(0.5, "")
}

pub(crate) fn figure(search: &ThresholdSearch, found: &Thresholds) -> Figure {
    if search.grid.n.len() == 1 {
        return Figure::new(1, [probes(&found.thresholds, search.design.level)]);
    }
    let (scaled, factor) = scaling(search);
    let series = curves(&found.thresholds).enumerate().map(|(index, rows)| {
        Series::new(Style::Curve, rows.iter().map(|row| threshold_point(row, factor(row))))
            .color(index)
    });
    let scaled = Panel::new(
        Axis::log("dimension n"),
        Axis::linear(format!("threshold {scaled}")).including(&[0.0]),
    );
    Figure::new(2, [growth(found, search.theory()), scaled.with(series)])
}
