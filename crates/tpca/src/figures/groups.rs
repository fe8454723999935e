//! The pictures that `groups` leaves in `--out`.

use jobs::{Folder, GroupsResult, Result};

use super::plot::{Axis, Figure, Legend, Panel, Series, Style};

/// The most nodes that are drawn; of more, an even selection is.
const MOST_NODES: usize = 1200;
/// The most groups whose top nodes are drawn.
const MOST_PANELS: usize = 12;

pub(crate) const NAMES: [&str; 3] = ["spectrum", "memberships", "top_nodes"];

pub(crate) fn write(result: &GroupsResult, folder: &mut Folder) -> Result<()> {
    let shown = result.groups.len().min(MOST_PANELS);
    let figures = [
        Figure::new(1, [spectrum(result)]),
        Figure::new(1, [memberships(result)]),
        Figure::new(
            (2 * shown).isqrt().max(shown.min(2)),
            (0..shown).map(|group| top_nodes(result, group)),
        ),
    ];
    NAMES.iter().zip(figures).try_for_each(|(name, figure)| figure.write(name, folder))
}

fn spectrum(result: &GroupsResult) -> Panel {
    let points = || result.spectrum.eigenvalues.iter().zip(1..).map(|(&y, x)| (f64::from(x), y));
    let fitted = result.groups.len() + result.spectrum.unsupported;
    Panel::new(Axis::counting("number of groups"), Axis::linear("eigenvalue of the pairs"))
        .with([
            Series::new(Style::Markers, points().take(fitted)).label("fitted"),
            Series::new(Style::Markers, points().skip(fitted)).color(6).label("not fitted"),
        ])
        .with([Series::new(
            Style::Guide,
            [1, points().count()].map(|x| (x as f64, result.spectrum.floor)),
        )
        .label("floor")])
        .legend(Legend::TopRight)
}

/// Each node's largest membership, group after group.
fn memberships(result: &GroupsResult) -> Panel {
    let step = result.nodes.div_ceil(MOST_NODES);
    let point = |node: usize| {
        let group = result.memberships.likeliest(node);
        (result.main_groups[node].unwrap_or(u32::MAX), result.memberships.interval(node, group))
    };
    let mut nodes: Vec<_> = (0..result.nodes).step_by(step).map(point).collect();
    nodes.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.estimate.total_cmp(&a.1.estimate)));
    let mut place = 0;
    let series = nodes.chunk_by(|a, b| a.0 == b.0).map(|nodes| {
        let points = nodes.iter().map(|(_, x)| {
            place += step;
            (place as f64, x.estimate, x.low, x.high)
        });
        let series = Series::new(Style::Curve, points);
        match nodes[0].0 {
            u32::MAX => series.color(6).label("unassigned"),
            group if result.groups.len() <= 6 => {
                series.color(group as usize).label(format!("group {group}"))
            }
            group => series.color(group as usize % 6),
        }
    });
    Panel::new(Axis::counting("nodes, by main group"), Axis::linear("largest membership"))
        .with(series)
}

fn top_nodes(result: &GroupsResult, index: usize) -> Panel {
    let group = &result.groups[index];
    let points = group.top_nodes.iter().zip(1..).map(|(&node, x)| {
        let membership = result.memberships.interval(node, index);
        (f64::from(x), membership.estimate, membership.low, membership.high)
    });
    Panel::new(Axis::linear(""), Axis::linear("membership"))
        .title(format!("Group {index}: {:.0}% of the edges", 100.0 * group.share.estimate))
        .names(&group.top)
        .with([Series::new(Style::Markers, points).color(index % 6)])
        .level(0.0, "")
}
