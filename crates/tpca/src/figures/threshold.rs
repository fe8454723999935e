//! The figures of thresholds.

use itertools::Itertools;
use jobs::studies::threshold::{Threshold, ThresholdSearch, Thresholds};

use super::{
    curves::{Curves, MAX_CURVES},
    plot::{Axis, Figure, Panel, Point, Series, Style},
    rates::rate_point,
};
use crate::report::{
    axes::{self, Setting},
    trials::scaling,
};

/// Against n if that varies, or else against another number that does. With none, it shows the
/// rates that the searches met.
pub(crate) fn figure(search: &ThresholdSearch, found: &Thresholds) -> Figure {
    let varied = Setting::varied(&search.grid);
    let is_axis = |setting: &Setting| setting.is_number();
    let along = varied.iter().copied().filter(is_axis).find_or_first(|&x| x == Setting::Side);
    let Some(along) = along else { return Figure::new(1, [probes(search, &found.thresholds)]) };
    let (curves, (scaled, factor)) = (curves(search, found, along), scaling(search));
    let scaled = Axis::linear(format!("threshold {scaled}")).including(&[0.0]);
    let scaled_point = |x, row: &Threshold| point(x, row, factor(row));
    if along != Setting::Side {
        let title = axes::side_label(search.grid.n[0]);
        let panel = curves.panel(scaled, scaled_point);
        return Figure::new(1, [if curves.is_whole() { panel.title(title) } else { panel }]);
    }
    let unnamed = curves.series(Style::Curve, scaled_point).into_iter().map(Series::unnamed);
    Figure::new(2, [growth(search, found), curves.frame(scaled).with(unnamed)])
}

fn curves<'a>(
    search: &ThresholdSearch,
    found: &'a Thresholds,
    along: Setting,
) -> Curves<'a, Threshold> {
    let mut others = axes::of_threshold(&search.grid);
    others.retain(|&setting| setting != along);
    if others.len() > 1 && search.grid.max_iter.len() <= 1 {
        others.retain(|&setting| setting != Setting::Budget);
    }
    let mut curves =
        Curves::new(&search.design, &found.thresholds, (along, &others), |row| (row.cell, None));
    if along == Setting::Side {
        curves.axis = Axis::log("dimension n");
    }
    curves
}

fn point(x: f64, row: &Threshold, factor: f64) -> Point {
    let beta = row.beta_half.unwrap_or(f64::NAN);
    let [beta, low, high] = [Some(beta), row.low, row.high].map(|x| factor * x.unwrap_or(beta));
    (x, beta, low, high).into()
}

/// The thresholds against n, each curve with a line of theory's slope through its last point.
pub(crate) fn growth(search: &ThresholdSearch, found: &Thresholds) -> Panel {
    let curves = curves(search, found, Setting::Side);
    let mut panel = curves.frame(Axis::log("threshold β"));
    let (mut guides, mut slopes) = (Vec::new(), Vec::new());
    for (index, curve) in curves.curves.iter().enumerate() {
        let (first, row) = curve.rows[0];
        let slope = found.exponent(row.cell).map_or(String::new(), |fit| {
            let power = fit.exponent;
            format!(": slope {:.4} ± {:.4}", power.estimate, power.high - power.estimate)
        });
        let points =
            Series::new(Style::Markers, curve.rows.iter().map(|&(n, row)| point(n, row, 1.0)));
        panel = panel.with([points.color(index).label(format!("{}{slope}", curve.label))]);
        let last = curve.rows.iter().rev().find_map(|(n, row)| Some((*n, row.beta_half?)));
        if let Some((n, beta)) = last {
            let theory = search.theory(row.init);
            guides.push(Series::new(
                Style::Guide,
                [first, n].map(|x| (x, beta * (x / n).powf(theory))),
            ));
            slopes.push(theory.to_string());
        }
    }
    let label = format!("theory: slope {}", slopes.iter().unique().join(" and "));
    let named = guides.pop().map(|guide| guide.label(label));
    panel.with(guides).with(named)
}

/// The thresholds against n, over the power of n that theory gives them.
pub(crate) fn prefactors(search: &ThresholdSearch, found: &Thresholds) -> Panel {
    let (scaled, factor) = scaling(search);
    let axis = Axis::linear(format!("threshold {scaled}")).including(&[0.0]);
    curves(search, found, Setting::Side).panel(axis, |n, row| point(n, row, factor(row)))
}

/// The rates that the searches met, but for 0 and 1, which may lie far away.
fn probes(search: &ThresholdSearch, thresholds: &[Threshold]) -> Panel {
    let (level, names) = (search.design.level, axes::of_threshold(&search.grid));
    let series = thresholds.iter().take(MAX_CURVES).enumerate().map(|(index, row)| {
        let near = row.probes.iter().filter(|(_, rate)| (1..rate.trials).contains(&rate.hits));
        Series::new(Style::Markers, near.map(|&(beta, rate)| rate_point(beta, rate, level)))
            .color(index)
            .label(axes::label(&names, &row.cell))
    });
    let event = if search.design.contrast.is_some() { "reject the contrast" } else { "recover" };
    let share = Axis::linear(format!("share of trials that {event}")).range(0.0, 1.0);
    let panel = Panel::new(Axis::log("strength β"), share).with(series).level(search.target, "");
    match thresholds.len() {
        ..=MAX_CURVES => panel,
        all => panel.title(format!("{MAX_CURVES} of {all} searches")),
    }
}
