//! The page of `reproduce`, which needs no other file. No text of the user's goes into it.

use jobs::studies::paper::{Comparison, Experiments, TABLE_SIDES};

use super::reproduce::Exhibit;
use crate::report::{
    text::rate,
    trials::{row_name, verdict},
};

const STYLE: &str = "\
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
svg { max-width: 100%; height: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; text-align: right }
tbody { border-top: 1px solid #999 }
mark { background: #fdd }";

pub(crate) fn render(
    exhibits: &[Exhibit],
    entries: &[Comparison],
    engine: &str,
    seed: u64,
    most_trials: Option<u64>,
) -> String {
    let trials = most_trials.map_or("the paper's trial counts".to_owned(), |most| {
        let least = Experiments::LEAST_THRESHOLD_TRIALS;
        format!("at most {most} trials a cell (but at least {least} for a threshold)")
    });
    let figure = |(index, exhibit): (usize, &Exhibit)| {
        let Exhibit { name, title, caption, figure } = exhibit;
        format!(
            "<h2>Figure {}: {title}</h2>\n{}\n<p>{caption} Data: {name}.csv.</p>\n",
            index + 1,
            figure.inline_svg()
        )
    };
    let figures: String = exhibits.iter().enumerate().map(figure).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>Power Iteration for Tensor PCA, reproduced</title>\n<style>\n{STYLE}\n</style>\n\
         <h1>Power Iteration for Tensor PCA, reproduced</h1>\n\
         <p>The experiments of Huang, Huang, Yang and Cheng, run by tpca {} on its {engine} engine, \
         with seed {seed} and {trials}. Equation numbers are the paper's.</p>\n{}{figures}</html>\n",
        env!("CARGO_PKG_VERSION"),
        table(entries),
    )
}

fn table(entries: &[Comparison]) -> String {
    let sides: String = TABLE_SIDES.iter().map(|n| format!("<th>n = {n}")).collect();
    let body = |row: &[Comparison]| {
        let cells = |cell: fn(&Comparison) -> String| -> String {
            row.iter().map(|entry| format!("<td>{}", cell(entry))).collect()
        };
        let paper = cells(|entry| match entry.agrees {
            Some(false) => format!("<mark>{:.3}*</mark>", entry.paper),
            _ => format!("{:.3}", entry.paper),
        });
        format!(
            "<tbody><tr><th rowspan=\"3\">{}<td>paper{paper}<tr><td>ours{}<tr><td>precise{}</tbody>\n",
            row_name(&row[0]),
            cells(|entry| rate(entry.ours)),
            cells(|entry| rate(entry.precise)),
        )
    };
    let difference = |entry: &Comparison| {
        format!(
            "<li>At n = {}, the paper's {} is {:.3} against {}: {:+.1} standard errors.\n",
            entry.n,
            row_name(entry),
            entry.paper,
            rate(entry.precise),
            entry.z.unwrap_or_default()
        )
    };
    let differences = entries.iter().filter(|entry| entry.agrees == Some(false));
    format!(
        "<h2>Table 1: two spikes of strengths √n and 1.2 √n</h2>\n\
         <p>“Ours” repeats the paper's experiment, with its intervals. “Precise” has \
         20,000 tensor-free trials, and the paper is judged against it. {}</p>\n\
         <table>\n<thead><tr><th><th>{sides}</thead>\n{}</table>\n<ul>\n{}</ul>\n\
         <p>The paper's (25) gives p₁ = 0.442, the limit for strengths far above √n. As printed, its \
         weights sum to 0.978 at n = 100 and to 1.022 at n = 200, as if two had changed places. \
         Data: table1.csv.</p>\n",
        verdict(entries),
        entries.chunks(TABLE_SIDES.len()).map(body).collect::<String>(),
        differences.map(difference).collect::<String>(),
    )
}
