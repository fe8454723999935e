//! The figures of a study: its rates against whichever setting it varies.

use jobs::{
    Folder, Method, Result,
    studies::{Rate, Study, Summary},
};

use super::{
    curves::Curves,
    plot::{Axis, Figure, Panel, Point, Style},
    rates::{Covered, overlap_point, rate_point, recovery_point},
};
use crate::report::{axes::Setting, trials::is_worth_showing};

pub(crate) const NAMES: [&str; 2] = ["recovery", "coverage"];

pub(crate) fn write(study: &Study, rows: &[Summary], folder: &mut Folder) -> Result<()> {
    let (mut others, several) = (Setting::varied(&study.grid), study.design.beta.len() > 1);
    let has_axis = others.first().is_some_and(|setting| setting.is_number());
    let along = if has_axis { others.remove(0) } else { Setting::Side };
    let place = |row: &Summary| (row.cell, several.then_some(row.spike));
    let curves = Curves::new(&study.design, rows, (along, &others), place);
    Figure::new(2, recovery(study, &curves)).write(NAMES[0], folder)?;
    Figure::new(2, coverage(study, &curves)).write(NAMES[1], folder)
}

fn share(label: &str) -> Axis {
    Axis::linear(label).range(0.0, 1.0)
}

fn recovery(study: &Study, curves: &Curves<Summary>) -> Vec<Panel> {
    let (level, methods) = (study.design.level, &study.grid.method);
    let or_gap = |x, value: Option<f64>| Point::from((x, value.unwrap_or(f64::NAN)));
    let mut panels = vec![
        curves.panel(share("share of trials that recover"), recovery_point),
        curves.panel(share("mean overlap |⟨u,v⟩|"), |x, row| overlap_point(x, row, level)),
    ];
    if *methods != [Method::Fit] {
        let steps = Axis::linear("mean steps").including(&[0.0]);
        panels.push(curves.panel(steps, |x, row| (x, row.mean_iterations).into()));
        panels.push(if study.design.beta.len() > 1 {
            let theory = curves.series(Style::Guide, |x, row| or_gap(x, row.weight_theory));
            let weight = |x, row: &Summary| rate_point(x, row.recoveries, level);
            curves
                .panel(Axis::linear("share of recoveries (thin line: theory)"), weight)
                .with(theory)
        } else {
            let converged = |x, row: &Summary| (x, row.converged).into();
            curves.panel(share("share of trials that converge"), converged)
        });
    }
    if methods.contains(&Method::Fit) {
        let of_fits = |axis, rate: fn(&Summary) -> Option<f64>| {
            curves.panel(axis, |x, row| {
                let counted = rate(row).map(|rate| (rate * row.trials as f64).round() as u64);
                let rate = counted.map(|hits| Rate { hits, trials: row.trials });
                rate_point(x, rate.unwrap_or_default(), level)
            })
        };
        let rare = Axis::linear("share of fits with a false spike").including(&[0.0, 0.05]);
        panels.push(of_fits(share("share of fits with the right rank"), |row| row.rank_right));
        panels.push(of_fits(rare, |row| row.false_spikes));
        if let Some([i, j]) = study.design.contrast {
            let rejecting = share(&format!("share of fits that reject v[{i}] = v[{j}]"));
            panels.push(of_fits(rejecting, |row| row.rejected));
        }
    }
    panels
}

fn coverage(study: &Study, curves: &Curves<Summary>) -> Vec<Panel> {
    let level = study.design.level;
    let intervals: [(_, Covered); 4] = [
        ("β, calibrated", |coverage| coverage.beta),
        ("⟨a,v⟩, calibrated", |coverage| coverage.functional),
        ("β, paper", |coverage| coverage.beta_paper),
        ("⟨a,v⟩, paper", |coverage| coverage.functional_paper),
    ];
    // A fit gives no intervals of the paper's.
    let shown = if study.grid.method == [Method::Fit] { 2 } else { 4 };
    let panel = |&(name, covered): &(&str, Covered)| {
        let point = |x, row: &Summary| {
            let rate = Some(covered(row.coverage)).filter(is_worth_showing);
            rate_point(x, rate.unwrap_or_default(), level)
        };
        let axis = Axis::linear(format!("coverage of {name}"));
        let axis = axis.including(&[2.0 * level.coverage() - 1.0, 1.0]);
        curves.panel(axis, point).level(level.coverage(), "")
    };
    intervals[..shown].iter().map(panel).collect()
}
