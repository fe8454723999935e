//! The figure of `threshold`.

use inference::Level;
use studies::threshold::{Search, Threshold, Thresholds};

use super::{curve_label, scaling};
use crate::{
    commands::study::plots::rate_point,
    plot::{Axis, Figure, Panel, Point, Series, Style},
};

/// The thresholds of each budget and overlap, by rising n.
fn curves(thresholds: &[Threshold]) -> impl Iterator<Item = Vec<&Threshold>> {
    let count = thresholds.iter().take_while(|row| row.n == thresholds[0].n).count();
    (0..count).map(move |first| {
        let mut rows: Vec<_> = thresholds[first..].iter().step_by(count).collect();
        rows.sort_by_key(|row| row.n);
        rows
    })
}

fn point(row: &Threshold, factor: f64) -> Point {
    let beta = row.beta_half.unwrap_or(f64::NAN);
    let [beta, low, high] = [Some(beta), row.low, row.high].map(|x| factor * x.unwrap_or(beta));
    (row.n as f64, beta, low, high).into()
}

/// The thresholds against n, each curve with a line of the slope `theory` through its last point.
pub(crate) fn growth(found: &Thresholds, theory: f64) -> Panel {
    let mut panel = Panel::new(Axis::log("dimension n"), Axis::log("threshold β"));
    let mut guides = Vec::new();
    for (index, rows) in curves(&found.thresholds).enumerate() {
        let Threshold { max_iter, overlap, .. } = *rows[0];
        let fit = found.exponents.iter().find(|e| (e.max_iter, e.overlap) == (max_iter, overlap));
        let slope = fit.map_or(String::new(), |fit| {
            let power = fit.exponent;
            format!(": slope {:.3} ± {:.3}", power.estimate, power.high - power.estimate)
        });
        let points = Series::new(Style::Markers, rows.iter().map(|row| point(row, 1.0)));
        panel = panel.with([points.color(index).label(curve_label(max_iter, overlap) + &slope)]);
        if let Some((n, beta)) = rows.iter().rev().find_map(|row| Some((row.n, row.beta_half?))) {
            let line =
                [rows[0].n, n].map(|x| (x as f64, beta * (x as f64 / n as f64).powf(theory)));
            guides.push(Series::new(Style::Guide, line));
        }
    }
    let named = guides.pop().map(|guide| guide.label(format!("theory: slope {theory}")));
    panel.with(guides).with(named)
}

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

pub(super) fn figure(search: &Search, found: &Thresholds) -> Figure {
    if search.grid.n.len() == 1 {
        return Figure::new(1, [probes(&found.thresholds, search.design.level)]);
    }
    let (scaled, factor) = scaling(search);
    let series = curves(&found.thresholds).enumerate().map(|(index, rows)| {
        Series::new(Style::Curve, rows.iter().map(|row| point(row, factor(row)))).color(index)
    });
    let scaled = Panel::new(
        Axis::log("dimension n"),
        Axis::linear(format!("threshold {scaled}")).including(&[0.0]),
    );
    Figure::new(2, [growth(found, search.theory()), scaled.with(series)])
}
