//! Figures of one or more panels, drawn as SVG and PNG in one style.

mod axis;

use jobs::{Folder, Result};
use kuva::{
    backend::{png::PngBackend, svg::SvgBackend},
    plot::{BandPlot, LegendEntry, LegendPosition, LegendShape, LinePlot, LineStyle, ScatterPlot},
    render::{
        annotations::ReferenceLine, layout::Layout, plots::Plot, render::Scene, theme::Theme,
    },
};

pub(crate) use self::axis::Axis;
use crate::report::text::printable;

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLORS: [&str; 7] =
    ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F"];
const GUIDE_COLOR: &str = "#222222";
const GUIDE_DASHES: &str = "8 6";
/// The width and height of a panel, in points.
const PANEL: (f64, f64) = (480.0, 360.0);
/// Pixels to a point: a panel is 3.2 inches wide at 300 dpi.
const PNG_SCALE: f32 = 2.0;

/// The characters of a name that fit under an axis.
const NAME: usize = 16;

/// kuva's PNG starts the dashes anew in each segment, so a guide with more points is solid.
const MAX_DASHED_POINTS: usize = 25;

/// A value and its interval. Made from `(x, y)` or `(x, y, low, high)`. An end that is NaN is
/// missing, and not drawn.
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
        let [low, high] = [low, high].map(|end| if end.is_nan() { y } else { end });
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
    /// A thin line for theory, black unless it is given a colour.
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

    /// Leaves it out of the legend.
    pub(crate) fn unnamed(self) -> Self {
        Self { label: None, ..self }
    }

    fn dashes(&self) -> Option<String> {
        let is_dashed = self.style == Style::Guide && self.points.len() <= MAX_DASHED_POINTS;
        is_dashed.then(|| GUIDE_DASHES.into())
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
                let dashes = self.dashes().map_or(LineStyle::Solid, LineStyle::Custom);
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
            dasharray: self.dashes(),
        })
    }
}

/// Where a panel's legend stands.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Legend {
    TopLeft,
    TopRight,
    BottomRight,
    /// To the right of the figure, for data that may lie anywhere. Panels share it, so in all of
    /// them a label must mean the same colour.
    Beside,
}

impl Legend {
    fn corner(self) -> Option<LegendPosition> {
        match self {
            Self::TopLeft => Some(LegendPosition::InsideTopLeft),
            Self::TopRight => Some(LegendPosition::InsideTopRight),
            Self::BottomRight => Some(LegendPosition::InsideBottomRight),
            Self::Beside => None,
        }
    }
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
    names: Vec<String>,
}

impl Panel {
    pub(crate) fn new(x: Axis, y: Axis) -> Self {
        let (series, levels, names) = Default::default();
        Self { x, y, title: None, series, levels, legend: Legend::Beside, names }
    }

    pub(crate) fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    pub(crate) fn legend(self, legend: Legend) -> Self {
        Self { legend, ..self }
    }

    /// Puts `names` under x = 1, 2 and so on, in the place of numbers.
    pub(crate) fn names(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self {
            names: names.into_iter().map(|name| printable(name.as_ref(), NAME)).collect(),
            ..self
        }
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

    /// Adds to `shared` what belongs in the legend beside the figure.
    fn lay_out(mut self, shared: &mut Vec<LegendEntry>) -> (Vec<Plot>, Layout) {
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
            .with_ticks(axis::TICKS)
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
        (layout.x_tick_step, layout.y_tick_step) = (x.step, y.step);
        layout.title = self.title;
        if !self.names.is_empty() {
            let end = self.names.len() as f64 + 0.5;
            layout = layout.with_x_axis_min(0.5).with_x_axis_max(end);
            layout = layout.with_x_categories(self.names).with_x_tick_rotate(-45.0);
        }
        for (height, label) in self.levels {
            let line = ReferenceLine::horizontal(height / y.unit).with_dasharray(GUIDE_DASHES);
            layout = layout.with_reference_line(line.with_color(GUIDE_COLOR).with_label(label));
        }
        let entries: Vec<_> = self.series.iter().filter_map(Series::legend_entry).collect();
        match self.legend.corner() {
            Some(_) if entries.is_empty() => {}
            Some(corner) => {
                layout = layout.with_legend_entries(entries).with_legend_position(corner)
            }
            None => {
                for entry in entries {
                    shared
                        .extend(shared.iter().all(|old| old.label != entry.label).then_some(entry));
                }
            }
        }
        (self.series.iter().flat_map(Series::plots).collect(), layout)
    }
}

/// Panels in a grid, laid out and ready to be written.
pub(crate) struct Figure(Scene);

impl Figure {
    /// The files of figures with these `names`.
    pub(crate) fn files(names: &[impl std::fmt::Display]) -> Vec<String> {
        names.iter().flat_map(|name| [format!("{name}.svg"), format!("{name}.png")]).collect()
    }

    /// Writes it as `name`.svg and `name`.png.
    pub(crate) fn write(&self, name: &str, folder: &mut Folder) -> Result<()> {
        folder.write(&format!("{name}.svg"), |file| file.write_all(self.svg().as_bytes()))?;
        folder.write(&format!("{name}.png"), |file| file.write_all(&self.png()?))
    }

    /// Sets `panels`, of which there is at least one, in rows of `columns`.
    pub(crate) fn new(columns: usize, panels: impl IntoIterator<Item = Panel>) -> Self {
        let mut shared = Vec::new();
        let laid_out = panels.into_iter().map(|panel| panel.lay_out(&mut shared));
        let (plots, layouts): (Vec<_>, Vec<_>) = laid_out.unzip();
        let columns = columns.min(plots.len());
        let figure = kuva::render::figure::Figure::new(plots.len().div_ceil(columns), columns)
            .with_structure((0..plots.len()).map(|cell| vec![cell]).collect())
            .with_cell_size(PANEL.0, PANEL.1)
            .with_shared_legend()
            .with_shared_legend_entries(shared)
            .with_keep_panel_legends()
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

    #[test]
    fn a_missing_interval_is_not_drawn() {
        for style in [Style::Markers, Style::Line] {
            let png = |series| {
                Figure::new(1, [Panel::new(Axis::linear("x"), Axis::linear("y")).with([series])])
                    .png()
                    .unwrap()
            };
            let bare = [(1.0, 2.0), (2.0, 5.0)];
            let missing = bare.map(|(x, y)| (x, y, f64::NAN, f64::NAN));
            assert!(png(Series::new(style, missing)) == png(Series::new(style, bare)));
        }
    }
}
