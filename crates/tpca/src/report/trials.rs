//! What the reports of `study`, `threshold` and `reproduce` share.

use itertools::Itertools;
use jobs::{
    Command, Engine, Method, Outcome, Spent, TrialOptions,
    studies::{
        Cell, Design, Grid, Init, Plan, Rate, Variant,
        paper::{Comparison, Quantity},
        threshold::{Threshold, ThresholdSearch},
    },
};

use super::{
    tensor::{noise_in_words, spikes_in_words},
    text,
};

/// From fewer intervals than this, even one miss would read as a coverage below 95%.
pub(crate) const LEAST_INTERVALS: u64 = 20;

/// Whether enough intervals are behind a `coverage` for a report or a figure.
pub(crate) fn is_worth_showing(coverage: &Rate) -> bool {
    coverage.trials >= LEAST_INTERVALS
}

/// The lines with which a report begins. `strengths` follows the spikes, as in " with β = 3".
pub(crate) fn heading(
    trial: &TrialOptions,
    (design, grid): (&Design, &Grid),
    plan: &Plan,
    strengths: &str,
) -> String {
    let spikes = spikes_in_words(design.beta.len(), trial.signal.as_ref(), design.laws);
    let noise = grid.noise.iter().map(|&noise| noise_in_words(noise, design.laws.noise_law));
    let averaged = if design.averaged { ", averaged from independent entries" } else { "" };
    let cells = plan.cells();
    let methods = cells.iter().map(|(cell, _)| cell).unique_by(|cell| cell.variant.code());
    let methods = methods.map(|cell| method_in_words(design, cell)).unique().join(";\n        ");
    let engines = cells.iter().map(|(cell, engine)| (*engine, design.needs_dense(cell.variant)));
    let engines = engines.unique_by(|&(engine, cause)| (engine as u8, cause)).collect_vec();
    let rounding = engines.iter().map(|&(engine, _)| design.rounding(engine)).fold(0.0, f64::max);
    let tolerance = match design.tol {
        Some(tol) => format!(", to a tolerance of {tol:e}"),
        None if grid.method == [Method::Fit] => String::new(),
        None if grid.method.contains(&Method::Fit) => ", each to its own tolerance".to_owned(),
        None => format!(", to a tolerance of min(1e-6, 0.01/|β|), at least {rounding:.1e}"),
    };
    format!(
        "Model:  k = {}, {spikes}{strengths}, in {}{averaged}\nMethod: {methods}{tolerance}\nEngine: {}\n",
        design.k,
        noise.format(" or "),
        engines
            .into_iter()
            .map(|(engine, cause)| engine_in_words(design, engine, cause))
            .join("; ")
    )
}

fn method_in_words(design: &Design, Cell { variant, overlap, .. }: &Cell) -> String {
    let Variant { init, starts: runs, .. } = *variant;
    let starts = match init {
        _ if design.overlap_exponent != 0.0 => {
            let exponent = design.overlap_exponent;
            format!("{} with ⟨u₀,v⟩ = overlap × n^{exponent}", text::plural(runs, "start"))
        }
        _ if overlap.is_some() => format!("{} of set overlap", text::plural(runs, "start")),
        Init::Unfolding if runs == 1 => "an unfolding start".to_owned(),
        Init::Trace if runs == 1 => "the trace start".to_owned(),
        Init::Unfolding => format!("an unfolding and {}", text::plural(runs - 1, "random start")),
        Init::Trace => format!("the trace and {}", text::plural(runs - 1, "random start")),
        _ => text::plural(runs, &format!("{} start", init.name())),
    };
    let method = match variant.method {
        Method::Power if design.shifts(*variant) => "shifted power iteration",
        Method::Power => "plain power iteration",
        Method::Amp => "AMP",
        Method::Fit => "the whole fit",
    };
    format!("{method} from {starts}")
}

fn engine_in_words(design: &Design, engine: Engine, cause: Option<&str>) -> String {
    match (engine, cause) {
        (Engine::TensorFree, _) => "tensor-free (the same law as whole tensors)".to_owned(),
        (Engine::Dense, Some(cause)) => format!("dense, as {cause} needs whole tensors"),
        _ if design.engine.is_some() => "dense (a whole tensor for each trial)".to_owned(),
        _ => "dense, where whole tensors cost less".to_owned(),
    }
}

/// The last line of a report.
pub(crate) fn ending<C: Command>(outcome: &Outcome<C>, spent: Spent) -> String {
    let ranks = match (outcome.resources().ranks, spent.groups) {
        (1, _) => text::plural(outcome.resources().threads, "thread"),
        (ranks, groups) if groups == ranks => text::plural(ranks, "rank"),
        (ranks, groups) => format!("{ranks} ranks in {}", text::plural(groups, "group")),
    };
    let folder = outcome.settings.general().out.as_ref();
    format!(
        "Ran {} in {} on {ranks}.{}\n",
        text::plural(spent.trials_run as usize, "trial"),
        text::seconds(spent.seconds),
        folder.map_or(String::new(), |out| format!(" The results are in {}.", out.display()))
    )
}

/// `n^exponent`, as a person would write it.
pub(crate) fn power_of_n(exponent: f64) -> String {
    match exponent {
        0.5 => "√n".to_owned(),
        1.0 => "n".to_owned(),
        2.0 => "n²".to_owned(),
        _ => format!("n^{exponent}"),
    }
}

/// The threshold in the units in which theory holds it fixed: a name, and a factor for each row.
pub(crate) fn scaling(search: &ThresholdSearch) -> (String, impl Fn(&Threshold) -> f64) {
    let inits = search.grid.filled(&search.design).map(|grid| grid.init).unwrap_or_default();
    let theory = inits.into_iter().map(|init| search.theory(init)).all_equal_value().ok();
    let name = match (search.grid.overlap.is_empty(), search.design.k, theory) {
        (true, _, None) => "β / theory's power of n".to_owned(),
        (true, _, Some(0.0)) => "β".to_owned(),
        (true, _, Some(theory)) => format!("β / {}", power_of_n(theory)),
        (false, 3, _) => "β ⟨u₀,v⟩".to_owned(),
        (false, k, _) => format!("β ⟨u₀,v⟩^{}", k - 2),
    };
    (name, |row: &Threshold| match row.criterion.zip(row.beta_half) {
        Some((criterion, beta)) => criterion / beta,
        None => (row.n as f64).powf(-search.theory(row.init)),
    })
}

/// The name of an entry's row in Table 1.
pub(crate) fn row_name(entry: &Comparison) -> String {
    let spike = ["₁", "₂"][entry.spike];
    match entry.quantity {
        Quantity::Weight => format!("weight p{spike}"),
        Quantity::CoverageBeta => format!("coverage of β{spike}"),
        Quantity::CoverageFunctional => format!("coverage of ⟨a,v{spike}⟩"),
    }
}

/// How many entries of Table 1 agree. The two weights of a column are one finding, as p₂ = 1 - p₁.
pub(crate) fn verdict(entries: &[Comparison]) -> String {
    let finding = |entry: &&Comparison| {
        let spike = (entry.quantity != Quantity::Weight).then_some(entry.spike);
        (entry.quantity as u8, spike, entry.n)
    };
    let judged = entries.iter().filter(|entry| entry.agrees.is_some()).into_group_map_by(finding);
    let agrees = |entries: &&Vec<&Comparison>| entries.iter().all(|x| x.agrees == Some(true));
    let (agreeing, judged) = (judged.values().filter(agrees).count(), judged.len());
    format!(
        "{agreeing} of {judged} entries agree within their 95% sampling error, where p₁ and p₂ = 1 - p₁ \
         count as one.\nThe others are marked *. Chance alone would put {:.1} outside.",
        0.05 * judged as f64
    )
}
