//! Figures of one or more panels, drawn as SVG and PNG in one style.

use std::sync::Arc;

use kuva::{
    backend::{png::PngBackend, svg::SvgBackend},
    plot::{BandPlot, LegendEntry, LegendPosition, LegendShape, LinePlot, LineStyle, ScatterPlot},
    render::{
        annotations::ReferenceLine,
        layout::{Layout, TickFormat},
        plots::Plot,
        render::Scene,
        theme::Theme,
    },
};

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLORS: [&str; 7] =
    ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F"];
const GUIDE_COLOR: &str = "#222222";
const GUIDE_DASHES: &str = "8 6";
/// The width and height of a panel, in points.
const PANEL: (f64, f64) = (480.0, 360.0);
/// Pixels to a point: a panel is 3.2 inches wide at 300 dpi.
const PNG_SCALE: f32 = 2.0;
/// The share of an axis that is left free beyond the data at each end.
const MARGIN: f64 = 0.04;
/// The most labels on a logarithmic axis.
const MAX_DECADE_LABELS: i32 = 9;

/// A value and its interval. Made from `(x, y)` or `(x, y, low, high)`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Point {
    x: f64,
    y: f64,
    low: f64,
    high: f64,
}

impl From<(f64, f64)> for Point {
    fn from((x, y): (f64, f64)) -> Self {
        Self { x, y, low: y, high: y }
    }
}

impl From<(f64, f64, f64, f64)> for Point {
    fn from((x, y, low, high): (f64, f64, f64, f64)) -> Self {
        Self { x, y, low, high }
    }
}

/// How a series is drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// A line, with its intervals as a band.
    Line,
    /// Markers, with their intervals as bars.
    Markers,
    /// Markers joined by a line, with their intervals as a band.
    Curve,
    /// A faint outline, filled down to zero.
    Area,
    /// Small, faint dots, for thousands of points.
    Cloud,
    /// A thin dashed line for theory, black unless it is given a colour.
    Guide,
}

/// Points that are drawn alike. Those that an axis cannot show, such as NaN, are left out.
#[derive(Debug, Clone)]
pub(crate) struct Series {
    style: Style,
    points: Vec<Point>,
    color: &'static str,
    label: Option<String>,
}

impl Series {
    pub(crate) fn new(style: Style, points: impl IntoIterator<Item = impl Into<Point>>) -> Self {
        let color = if style == Style::Guide { GUIDE_COLOR } else { COLORS[0] };
        Self { style, points: points.into_iter().map(Into::into).collect(), color, label: None }
    }

    /// Takes colour number `index`; they repeat after seven.
    pub(crate) fn color(self, index: usize) -> Self {
        Self { color: COLORS[index % COLORS.len()], ..self }
    }

    /// Names the series in the legend.
    pub(crate) fn label(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    fn plots(&self) -> Vec<Plot> {
        let points = || self.points.iter();
        let data = || points().map(|p| (p.x, p.y));
        let line = || LinePlot::new().with_data(data()).with_color(self.color);
        let dots =
            |size| ScatterPlot::new().with_data(data()).with_color(self.color).with_size(size);
        let band = || {
            let (low, high) = (points().map(|p| p.low), points().map(|p| p.high));
            let band = BandPlot::new(points().map(|p| p.x), low, high);
            Plot::Band(band.with_color(self.color).with_opacity(0.2))
        };
        match self.style {
            Style::Line => vec![band(), Plot::Line(line().with_stroke_width(1.6))],
            Style::Curve => {
                vec![band(), Plot::Line(line().with_stroke_width(1.4)), Plot::Scatter(dots(2.2))]
            }
            Style::Markers if points().all(|p| p.low == p.high) => vec![Plot::Scatter(dots(3.0))],
            Style::Markers => {
                let bars = points().map(|p| (p.y - p.low, p.high - p.y));
                vec![Plot::Scatter(dots(3.0).with_y_err_asymmetric(bars))]
            }
            Style::Area => {
                let area =
                    BandPlot::new(data().map(|p| p.0), data().map(|_| 0.0), data().map(|p| p.1));
                vec![
                    Plot::Band(area.with_color(self.color).with_opacity(0.25)),
                    Plot::Line(line().with_stroke_width(0.5)),
                ]
            }
            Style::Cloud => vec![Plot::Scatter(dots(1.3).with_marker_opacity(0.4))],
            Style::Guide => {
                let dashes = LineStyle::Custom(GUIDE_DASHES.into());
                vec![Plot::Line(line().with_stroke_width(1.1).with_line_style(dashes))]
            }
        }
    }

    fn legend_entry(&self) -> Option<LegendEntry> {
        Some(LegendEntry {
            label: self.label.clone()?,
            color: self.color.into(),
            shape: match self.style {
                Style::Markers | Style::Cloud => LegendShape::CircleSize(3.0),
                Style::Area => LegendShape::Rect,
                _ => LegendShape::Line,
            },
            dasharray: (self.style == Style::Guide).then(|| GUIDE_DASHES.into()),
        })
    }
}

/// One axis of a panel.
#[derive(Debug, Clone)]
pub(crate) struct Axis {
    label: String,
    logarithmic: bool,
    range: Option<(f64, f64)>,
}

impl Axis {
    pub(crate) fn linear(label: impl Into<String>) -> Self {
        Self { label: label.into(), logarithmic: false, range: None }
    }

    pub(crate) fn log(label: impl Into<String>) -> Self {
        Self { logarithmic: true, ..Self::linear(label) }
    }

    /// Shows this range instead of that of the data.
    pub(crate) fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some((low, high)), ..self }
    }

    fn shows(&self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || !self.logarithmic)
    }

    /// The scale that holds `values`.
    fn scale(&self, values: impl Iterator<Item = f64>) -> Scale {
        let position = |value: f64| if self.logarithmic { value.log10() } else { value };
        let shown = values.filter(|&value| self.shows(value)).map(|value| (value, value));
        let data = || shown.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = self.range.or_else(data).unwrap_or((1.0, 1.0));
        let (low, high) = (position(low), position(high));
        let margin =
            if high > low { MARGIN * (high - low) } else { 0.5f64.max(MARGIN * low.abs()) };
        let (low, high) = (low - margin, high + margin);
        if !self.logarithmic {
            return Scale { unit: 1.0, low, high, format: TickFormat::Auto };
        }
        // kuva's logarithmic axes end at 1e-10, so they are drawn in units of their lowest decade.
        let unit = 10f64.powf(low.floor());
        let (low, high) = (low - low.floor(), high - low.floor());
        let every = high as i32 / MAX_DECADE_LABELS + 1;
        let format = TickFormat::Custom(Arc::new(move |tick| match tick * unit {
            value if (value.log10().round() as i32) % every != 0 => String::new(),
            value if high <= 3.0 && (1e-3..1e4).contains(&value) => TickFormat::Auto.format(value),
            value => power_of_ten(value),
        }));
        Scale { unit, low: 10f64.powf(low), high: 10f64.powf(high), format }
    }
}

/// An axis as kuva is told of it, in multiples of `unit`.
struct Scale {
    unit: f64,
    low: f64,
    high: f64,
    format: TickFormat,
}

/// A value rounded to one digit, as `10⁶` or `2×10⁻³`.
pub(crate) fn power_of_ten(value: f64) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let text = format!("{value:.0e}");
    let (digit, exponent) = text.split_once('e').unwrap_or((&text, ""));
    let raise = |c: char| c.to_digit(10).map_or('⁻', |digit| RAISED[digit as usize]);
    let exponent: String = exponent.chars().map(raise).collect();
    if digit == "1" { format!("10{exponent}") } else { format!("{digit}×10{exponent}") }
}

/// Where a panel's legend stands.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Legend {
    TopLeft,
    TopRight,
    BottomLeft,
    BottomRight,
    /// To the right of the panel, for data that may lie anywhere.
    Beside,
}

/// Series on one pair of axes.
#[derive(Debug, Clone)]
pub(crate) struct Panel {
    x: Axis,
    y: Axis,
    title: Option<String>,
    series: Vec<Series>,
    levels: Vec<(f64, String)>,
    legend: Legend,
}

impl Panel {
    pub(crate) fn new(x: Axis, y: Axis) -> Self {
        Self { x, y, title: None, series: Vec::new(), levels: Vec::new(), legend: Legend::Beside }
    }

    pub(crate) fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    pub(crate) fn legend(self, legend: Legend) -> Self {
        Self { legend, ..self }
    }

    /// Adds series, each drawn over those before it.
    pub(crate) fn with(mut self, series: impl IntoIterator<Item = Series>) -> Self {
        self.series.extend(series);
        self
    }

    /// Adds a dashed line across the panel at height `y`. The label may be empty.
    pub(crate) fn level(mut self, y: f64, label: impl Into<String>) -> Self {
        self.levels.push((y, label.into()));
        self
    }

    fn lay_out(mut self) -> (Vec<Plot>, Layout) {
        for series in &mut self.series {
            series.points.retain(|p| self.x.shows(p.x) && self.y.shows(p.y));
        }
        self.series.retain(|series| !series.points.is_empty());
        self.levels.retain(|level| self.y.shows(level.0));
        let points = || self.series.iter().flat_map(|series| &series.points);
        let heights = points().flat_map(|p| [p.y, p.low, p.high]);
        let x = self.x.scale(points().map(|p| p.x));
        let y = self.y.scale(heights.chain(self.levels.iter().map(|level| level.0)));
        for p in self.series.iter_mut().flat_map(|series| &mut series.points) {
            let (low, high) = ((p.low / y.unit).max(y.low), (p.high / y.unit).min(y.high));
            *p = Point { x: p.x / x.unit, y: p.y / y.unit, low, high };
        }

        let theme = Theme { grid_color: "#EBEBEB".into(), ..Theme::light() };
        let mut layout = Layout::new((x.low, x.high), (y.low, y.high))
            .with_theme(Theme { legend_border: "#CCCCCC".into(), ..theme })
            .with_box_axes()
            .with_ticks(6)
            .with_title_size(14)
            .with_label_size(13)
            .with_tick_size(11)
            .with_body_size(11)
            .with_x_label(self.x.label)
            .with_y_label(self.y.label)
            .with_x_axis_min(x.low)
            .with_x_axis_max(x.high)
            .with_y_axis_min(y.low)
            .with_y_axis_max(y.high)
            .with_x_tick_format(x.format)
            .with_y_tick_format(y.format);
        (layout.log_x, layout.log_y) = (self.x.logarithmic, self.y.logarithmic);
        layout.title = self.title;
        for (height, label) in self.levels {
            let line = ReferenceLine::horizontal(height / y.unit).with_dasharray(GUIDE_DASHES);
            layout = layout.with_reference_line(line.with_color(GUIDE_COLOR).with_label(label));
        }
        let entries: Vec<_> = self.series.iter().filter_map(Series::legend_entry).collect();
        if !entries.is_empty() {
            layout = layout.with_legend_entries(entries).with_legend_position(match self.legend {
                Legend::TopLeft => LegendPosition::InsideTopLeft,
                Legend::TopRight => LegendPosition::InsideTopRight,
                Legend::BottomLeft => LegendPosition::InsideBottomLeft,
                Legend::BottomRight => LegendPosition::InsideBottomRight,
                Legend::Beside => LegendPosition::OutsideRightTop,
            });
        }
        (self.series.iter().flat_map(Series::plots).collect(), layout)
    }
}

/// Panels in a grid, laid out and ready to be written.
pub(crate) struct Figure(Scene);

impl Figure {
    /// Sets `panels`, of which there is at least one, in rows of `columns`.
    pub(crate) fn new(columns: usize, panels: impl IntoIterator<Item = Panel>) -> Self {
        let (plots, layouts): (Vec<_>, Vec<_>) = panels.into_iter().map(Panel::lay_out).unzip();
        let beside = layouts.iter().filter(|layout| {
            layout.show_legend && matches!(layout.legend_position, LegendPosition::OutsideRightTop)
        });
        let legend_width = beside.map(|layout| layout.legend_width).fold(0.0, f64::max);
        let columns = columns.min(plots.len());
        let figure = kuva::render::figure::Figure::new(plots.len().div_ceil(columns), columns)
            .with_structure((0..plots.len()).map(|cell| vec![cell]).collect())
            .with_cell_size(PANEL.0 + legend_width, PANEL.1)
            .with_spacing(4.0)
            .with_padding(6.0);
        Self(figure.with_plots(plots).with_layouts(layouts).render())
    }

    pub(crate) fn svg(&self) -> String {
        SvgBackend::default().render_scene(&self.0)
    }

    /// The SVG, wrapped so that it shrinks to the width of a page.
    pub(crate) fn inline_svg(&self) -> String {
        let Scene { width, height, .. } = self.0;
        format!(r#"<svg viewBox="0 0 {width} {height}">{}</svg>"#, self.svg())
    }

    pub(crate) fn png(&self) -> std::io::Result<Vec<u8>> {
        PngBackend::new().with_scale(PNG_SCALE).render_scene(&self.0).map_err(std::io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powers_of_ten_are_raised() {
        assert_eq!([1e6, 2e-13].map(power_of_ten), ["10⁶", "2×10⁻¹³"]);
    }

    #[test]
    fn awkward_values_are_left_out_and_labels_stay_text() {
        let points = [(1.0, 1e-16), (2.0, f64::NAN), (3.0, 0.0), (4.0, 1.0)];
        let series = Series::new(Style::Curve, points).label("<b>&");
        let empty = Panel::new(Axis::log("x"), Axis::linear("y"));
        let panel = Panel::new(Axis::linear("x"), Axis::log("y")).with([series]);
        let figure = Figure::new(2, [panel, empty.clone(), empty]);
        let svg = figure.svg();
        assert!(svg.contains("10⁻¹⁶") && svg.contains("&lt;b&gt;&amp;") && !svg.contains("NaN"));
        assert!(figure.png().unwrap().starts_with(b"\x89PNG"));
    }
}
