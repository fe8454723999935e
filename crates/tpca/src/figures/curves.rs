//! Sorts the rows of a grid into curves along one of its axes.

use itertools::Itertools;
use jobs::studies::{Cell, Design};

use super::plot::{Axis, Panel, Point, Series, Style};
use crate::report::{
    axes::{self, Setting},
    trials::power_of_n,
};

/// There are no more colours, so of more curves only some are drawn.
pub(super) const MAX_CURVES: usize = 7;
/// Values that span more than this ratio get a logarithmic axis.
const WIDE: f64 = 30.0;
/// A curve with more points is drawn without its markers.
const MAX_MARKERS: usize = 40;
/// A panel has no more pixels across, so longer curves are thinned.
const MAX_POINTS: usize = 800;

/// Rows that differ in one setting alone, by its rising value.
pub(super) struct Curve<'a, R> {
    pub label: String,
    pub rows: Vec<(f64, &'a R)>,
}

/// Curves over one axis.
pub(super) struct Curves<'a, R> {
    pub axis: Axis,
    pub curves: Vec<Curve<'a, R>>,
    /// Says so if some were left out.
    title: Option<String>,
}

impl<'a, R> Curves<'a, R> {
    /// A curve `along` one setting for each value of the `others`. `place` gives the cell of a row,
    /// and its spike if there is a row for each of several.
    pub(super) fn new(
        design: &Design,
        rows: &'a [R],
        (along, others): (Setting, &[Setting]),
        place: impl Fn(&R) -> (Cell, Option<usize>),
    ) -> Self {
        let keyed = rows.iter().map(|row| {
            let (cell, spike) = place(row);
            let key = others.iter().map(|setting| setting.value(&cell)).collect_vec();
            (((key, spike), along.value(&cell)), row)
        });
        let sorted = keyed.sorted_by(|a, b| a.0.partial_cmp(&b.0).expect("settings are finite"));
        let sorted = sorted.collect_vec();
        let all = sorted.chunk_by(|a, b| a.0.0 == b.0.0).collect_vec();
        let shown = all.len().min(MAX_CURVES);
        let curve = |index: usize| {
            let entries = all[index * (all.len() - 1) / (shown - 1).max(1)];
            let (cell, spike) = place(entries[0].1);
            let words = [Some(axes::label(others, &cell)), spike.map(|j| format!("spike {j}"))];
            let label = words.into_iter().flatten().filter(|words| !words.is_empty()).join(", ");
            Curve { label, rows: entries.iter().map(|((_, x), row)| (*x, *row)).collect() }
        };

        let ends = all[0];
        let (low, high) = (ends[0].0.1, ends[ends.len() - 1].0.1);
        let is_even = ends.len() > 2 && (ends[1].0.1 - low) * 2.0 * ends.len() as f64 > high - low;
        let scale =
            if low > 0.0 && high > WIDE * low && !is_even { Axis::log } else { Axis::linear };
        Self {
            axis: scale(axis_label(design, along)),
            curves: (0..shown).map(curve).collect(),
            title: (shown < all.len()).then(|| format!("{shown} of {} curves", all.len())),
        }
    }

    pub(super) fn series(&self, style: Style, point: impl Fn(f64, &R) -> Point) -> Vec<Series> {
        let series = |(index, curve): (usize, &Curve<R>)| {
            let style = match (style, curve.rows.len()) {
                (Style::Curve, 1) => Style::Markers,
                (Style::Curve, MAX_MARKERS..) => Style::Line,
                _ => style,
            };
            let rows = curve.rows.iter().step_by(curve.rows.len().div_ceil(MAX_POINTS));
            let series = Series::new(style, rows.map(|&(x, row)| point(x, row))).color(index);
            let is_named = style != Style::Guide && !curve.label.is_empty();
            if is_named { series.label(&curve.label) } else { series }
        };
        self.curves.iter().enumerate().map(series).collect()
    }

    /// Whether no curve was left out.
    pub(super) fn is_whole(&self) -> bool {
        self.title.is_none()
    }

    /// A panel with nothing in it yet.
    pub(super) fn frame(&self, y: Axis) -> Panel {
        self.title.iter().fold(Panel::new(self.axis.clone(), y), Panel::title)
    }

    pub(super) fn panel(&self, y: Axis, point: impl Fn(f64, &R) -> Point) -> Panel {
        self.frame(y).with(self.series(Style::Curve, point))
    }
}

fn axis_label(design: &Design, along: Setting) -> String {
    let per_power = |name: &str, exponent: f64| match exponent {
        0.0 => name.to_owned(),
        ..0.0 => format!("{name} × {}", power_of_n(-exponent)),
        _ => format!("{name} / {}", power_of_n(exponent)),
    };
    match along {
        Setting::Sweep if design.beta == [1.0] => per_power("strength β", design.beta_exponent),
        Setting::Sweep => "factor of the strengths".to_owned(),
        Setting::Overlap => per_power("start overlap ⟨u₀,v⟩", design.overlap_exponent),
        Setting::Budget => "budget of steps".to_owned(),
        Setting::Starts => "number of starts".to_owned(),
        _ => "dimension n".to_owned(),
    }
}
