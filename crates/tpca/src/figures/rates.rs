//! The labels, points and panels that the figures of several commands share.

use jobs::{
    Level,
    studies::{
        Coverage, Rate, Summary,
        threshold::{Threshold, Thresholds},
    },
};

use super::plot::{self, Axis, Panel, Point, Series, Style};
use crate::report::trials::curve_label;

/// Picks the coverage of one kind of interval.
pub(crate) type Covered = fn(Coverage) -> Rate;

/// `n = 600`, `n = 10⁶`.
pub(crate) fn side_label(n: u64) -> String {
    let is_round = n >= 1000 && n.is_multiple_of(10u64.pow(n.ilog10()));
    format!("n = {}", if is_round { plot::power_of_ten(n as f64) } else { n.to_string() })
}

pub(crate) fn rate_point(x: f64, rate: Rate, level: Level) -> Point {
    let interval = rate.interval(level);
    (x, interval.estimate, interval.low, interval.high).into()
}

pub(crate) fn recovery_point(x: f64, row: &Summary) -> Point {
    (x, row.recovered, row.recovered_low, row.recovered_high).into()
}

pub(crate) fn overlap_point(x: f64, row: &Summary, level: Level) -> Point {
    let (mean, reach) = (row.mean_overlap, level.quantile() * row.mean_overlap_se.unwrap_or(0.0));
    (x, mean, (mean - reach).max(0.0), (mean + reach).min(1.0)).into()
}

/// The thresholds of each budget and overlap, by rising n.
pub(crate) fn curves(thresholds: &[Threshold]) -> impl Iterator<Item = Vec<&Threshold>> {
    let count = thresholds.iter().take_while(|row| row.n == thresholds[0].n).count();
    (0..count).map(move |first| {
        let mut rows: Vec<_> = thresholds[first..].iter().step_by(count).collect();
        rows.sort_by_key(|row| row.n);
        rows
    })
}

pub(crate) fn threshold_point(row: &Threshold, factor: f64) -> Point {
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
        let points = Series::new(Style::Markers, rows.iter().map(|row| threshold_point(row, 1.0)));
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
