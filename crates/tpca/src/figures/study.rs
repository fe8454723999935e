//! The figures of a study: its rates against whichever setting it varies.

use jobs::{
    Folder, Result,
    studies::{Study, Summary},
};

use super::{
    plot::{Axis, Figure, Panel, Point, Series, Style},
    rates::{Covered, overlap_point, rate_point, recovery_point, side_label},
};
use crate::report::trials::power_of_n;

/// There are no more colours, so of more curves only some are drawn.
const MAX_CURVES: usize = 7;
/// Values that span more than this ratio get a logarithmic axis.
const WIDE: f64 = 30.0;
/// A curve with more points is drawn without its markers.
const MAX_MARKERS: usize = 40;
/// A panel has no more pixels across, so longer curves are thinned.
const MAX_POINTS: usize = 800;

/// The settings that a grid can vary, in the order in which they claim the horizontal axis.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    Sweep,
    Overlap,
    Side,
    Budget,
    Spike,
}

impl Setting {
    fn value(self, row: &Summary) -> f64 {
        match self {
            Self::Sweep => row.sweep,
            Self::Overlap => row.overlap.unwrap_or(0.0),
            Self::Side => row.n as f64,
            Self::Budget => row.max_iter as f64,
            Self::Spike => row.spike as f64,
        }
    }

    fn label(self, row: &Summary) -> String {
        let value = self.value(row);
        match self {
            Self::Sweep => format!("sweep {value}"),
            Self::Overlap => format!("overlap {value}"),
            Self::Side => side_label(row.n),
            Self::Budget => format!("{value} steps"),
            Self::Spike => format!("spike {value}"),
        }
    }
}

/// Rows that differ in one setting alone, by its rising value.
struct Curve<'a> {
    label: String,
    rows: Vec<&'a Summary>,
}

/// All curves of a study, over one axis.
struct Curves<'a> {
    along: Setting,
    axis: Axis,
    curves: Vec<Curve<'a>>,
    /// Says so if some were left out.
    title: Option<String>,
}

impl<'a> Curves<'a> {
    fn new(study: &Study, rows: &'a [Summary]) -> Self {
        use Setting::{Budget, Overlap, Side, Spike, Sweep};
        let varies =
            |setting: &Setting| rows.iter().any(|r| setting.value(r) != setting.value(&rows[0]));
        let mut others: Vec<_> =
            [Sweep, Overlap, Side, Budget, Spike].into_iter().filter(varies).collect();
        let along =
            if others.first().is_none_or(|&s| s == Spike) { Side } else { others.remove(0) };

        let key = |row: &Summary| -> Vec<f64> { others.iter().map(|s| s.value(row)).collect() };
        let mut sorted: Vec<_> =
            rows.iter().map(|row| ((key(row), along.value(row)), row)).collect();
        sorted.sort_by(|a, b| a.0.partial_cmp(&b.0).expect("settings are finite"));
        let all: Vec<_> = sorted.chunk_by(|a, b| a.0.0 == b.0.0).collect();
        let shown = all.len().min(MAX_CURVES);
        let curve = |index: usize| {
            let entries = all[index * (all.len() - 1) / (shown - 1).max(1)];
            let labels: Vec<_> = others.iter().map(|setting| setting.label(entries[0].1)).collect();
            Curve { label: labels.join(", "), rows: entries.iter().map(|entry| entry.1).collect() }
        };

        let ends = all[0];
        let (low, high) = (ends[0].0.1, ends[ends.len() - 1].0.1);
        let is_even = ends.len() > 2 && (ends[1].0.1 - low) * 2.0 * ends.len() as f64 > high - low;
        let scale =
            if low > 0.0 && high > WIDE * low && !is_even { Axis::log } else { Axis::linear };
        Self {
            along,
            axis: scale(axis_label(study, along)),
            curves: (0..shown).map(curve).collect(),
            title: (shown < all.len()).then(|| format!("{shown} of {} curves", all.len())),
        }
    }

    fn series(&self, style: Style, point: impl Fn(f64, &Summary) -> Point) -> Vec<Series> {
        let series = |(index, curve): (usize, &Curve)| {
            let style = match (style, curve.rows.len()) {
                (Style::Curve, 1) => Style::Markers,
                (Style::Curve, MAX_MARKERS..) => Style::Line,
                _ => style,
            };
            let rows = curve.rows.iter().step_by(curve.rows.len().div_ceil(MAX_POINTS));
            let points = rows.map(|row| point(self.along.value(row), row));
            let series = Series::new(style, points).color(index);
            let is_named = style != Style::Guide && !curve.label.is_empty();
            if is_named { series.label(&curve.label) } else { series }
        };
        self.curves.iter().enumerate().map(series).collect()
    }

    fn panel(&self, y: Axis, point: impl Fn(f64, &Summary) -> Point) -> Panel {
        let panel = Panel::new(self.axis.clone(), y).with(self.series(Style::Curve, point));
        self.title.iter().fold(panel, Panel::title)
    }
}

fn axis_label(study: &Study, along: Setting) -> String {
    let per_power = |name: &str, exponent: f64| match exponent {
        0.0 => name.to_owned(),
        ..0.0 => format!("{name} × {}", power_of_n(-exponent)),
        _ => format!("{name} / {}", power_of_n(exponent)),
    };
    match along {
        Setting::Sweep if study.design.beta == [1.0] => {
            per_power("strength β", study.design.beta_exponent)
        }
        Setting::Sweep => "factor of the strengths".to_owned(),
        Setting::Overlap => per_power("start overlap ⟨u₀,v⟩", study.design.overlap_exponent),
        Setting::Budget => "budget of steps".to_owned(),
        Setting::Side | Setting::Spike => "dimension n".to_owned(),
    }
}

pub(crate) const NAMES: [&str; 2] = ["recovery", "coverage"];

pub(crate) fn write(study: &Study, rows: &[Summary], folder: &mut Folder) -> Result<()> {
    let (curves, level) = (Curves::new(study, rows), study.design.level);
    let share = |label| Axis::linear(label).range(0.0, 1.0);
    let mut recovery = vec![
        curves.panel(share("share of trials that recover"), recovery_point),
        curves.panel(share("mean overlap |⟨u,v⟩|"), |x, row| overlap_point(x, row, level)),
        curves.panel(Axis::linear("mean steps").including(&[0.0]), |x, row| {
            (x, row.mean_iterations).into()
        }),
    ];
    let or_gap = |x, value: Option<f64>| Point::from((x, value.unwrap_or(f64::NAN)));
    recovery.push(if study.design.beta.len() > 1 {
        let theory = curves.series(Style::Guide, |x, row| or_gap(x, row.weight_theory));
        let weight = |x, row: &Summary| rate_point(x, row.recoveries, level);
        curves.panel(Axis::linear("share of recoveries (thin line: theory)"), weight).with(theory)
    } else {
        let converged = |x, row: &Summary| (x, row.converged).into();
        curves.panel(share("share of trials that converge"), converged)
    });

    let intervals: [(_, Covered); 4] = [
        ("β, calibrated", |coverage| coverage.beta),
        ("⟨a,v⟩, calibrated", |coverage| coverage.functional),
        ("β, paper", |coverage| coverage.beta_paper),
        ("⟨a,v⟩, paper", |coverage| coverage.functional_paper),
    ];
    let coverage = intervals.map(|(name, covered)| {
        let point = |x, row: &Summary| rate_point(x, covered(row.coverage), level);
        curves
            .panel(
                Axis::linear(format!("coverage of {name}"))
                    .including(&[2.0 * level.coverage() - 1.0, 1.0]),
                point,
            )
            .level(level.coverage(), "")
    });
    Figure::new(2, recovery).write(NAMES[0], folder)?;
    Figure::new(2, coverage).write(NAMES[1], folder)
}
