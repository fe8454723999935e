//! The points that the figures of several commands share.

use jobs::{
    Level,
    studies::{Coverage, Rate, Summary},
};

use super::plot::Point;

/// Picks the coverage of one kind of interval.
pub(crate) type Covered = fn(Coverage) -> Rate;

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
